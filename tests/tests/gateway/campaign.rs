//! Seeded runs of every function over a bad line: dead devices, damaged, late and cut-up replies,
//! noise on both sides of them, an echoing adapter, and vanishing clients.
//!
//! Every reply carries data of its own, so one that goes astray shows.
//! `GATEWAY_SEEDS` sets how many runs there are, and `GATEWAY_FIRST_SEED` where they begin.

use crate::frames::*;
use crate::rig::*;
use ioratio_std::Instant;
use ioratio_std::sim::{Faults, Peer, Random, SerialLine, TimedByte};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const DEAD_UNIT: u8 = 4;
const UNITS: usize = DEAD_UNIT as usize + 1;
const OWN_FUNCTION: u8 = 0x41;

struct Client {
    peer: Peer,
    received: Vec<u8>,
    /// Each with its transaction id.
    unanswered: VecDeque<(u16, Vec<u8>)>,
    vanishes_at: Option<Instant>,
    has_vanished: bool,
}

/// A request that crossed the line.
struct Exchange {
    start: Instant,
    end: Instant,
    /// What a device sent back, intact and in time.
    reply: Option<Vec<u8>>,
    /// The gateway may be unable to tell where that reply begins or ends.
    is_doubtful: bool,
    /// When its device was asked two exchanges earlier. A miss since then leaves it in doubt.
    previous_start: Instant,
    /// All that followed the request and its echo.
    line: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Echo {
    None,
    Declared,
    /// The gateway is not told.
    Undeclared,
}

struct Run {
    seed: u64,
    random: Random,
    has_perfect_network: bool,
    echo: Echo,
    line: SerialLine,
    clients: Vec<Client>,
    /// What a healthy device says to each request. No two requests of a run are alike.
    replies: BTreeMap<Vec<u8>, Vec<u8>>,
    exchanges: BTreeMap<Vec<u8>, Exchange>,
    /// When each unit's last two exchanges began, and its latest with no sure reply.
    asked_at: [[Instant; 2]; UNITS],
    missed_at: [Option<Instant>; UNITS],
    /// The request that is crossing the line.
    arriving: Vec<TimedByte>,
    /// The bytes that the gateway has heard.
    heard: Vec<TimedByte>,
    /// The bus is taken until then.
    busy_until: Instant,
    /// A late reply may be on the line until then.
    late_until: Instant,
    /// The same for noise that follows a reply after a gap.
    noise_until: Instant,
}

/// How often each kind of thing came up.
type Tally = BTreeMap<&'static str, usize>;

impl Run {
    fn some_time(&mut self, longest: Duration) -> Duration {
        Duration::from_micros(self.random.pick(0..=longest.as_micros() as usize) as u64)
    }

    fn new_request(&mut self) -> Vec<u8> {
        let unit = self.random.pick(1..=DEAD_UNIT.into()) as u8;
        // At these addresses, the echo of a short read begins as its reply does.
        let (tag, words) = (self.random.pick(0..=0x06FF) as u16, self.random.pick(1..=3));
        let data = self.random.bytes(words * 2);
        let (request, reply) = if self.random.one_in(5) {
            let request = [&[unit, OWN_FUNCTION][..], &tag.to_be_bytes()].concat();
            let extra = if self.random.one_in(4) { &[][..] } else { &data[1..] };
            (request.clone(), [&request, extra].concat())
        } else {
            let mut all = public_exchanges(unit, tag, &data);
            all.swap_remove(self.random.pick(0..=all.len() - 1))
        };
        let (frame, frames) = (rtu(&request), || self.replies.keys().map(|other| rtu(other)));
        let is_alike = |other: Vec<u8>| other.starts_with(&frame) || frame.starts_with(&other);
        if self.replies.keys().any(|it| it[..2] == request[..2]) && frames().any(is_alike) {
            return self.new_request();
        }
        self.replies.insert(request.clone(), reply);
        request
    }

    fn add_client(&mut self, peer: Peer, now: Instant) {
        let (mut unanswered, mut delay) = (VecDeque::new(), Duration::ZERO);
        // Each client uses the same transaction ids.
        for transaction in 0..self.random.pick(1..=10) as u16 {
            let request = self.new_request();
            if self.random.one_in(4) {
                delay += self.some_time(TIMEOUT * 3);
            }
            peer.send_after(delay, &tcp(transaction, &request));
            unanswered.push_back((transaction, request));
        }
        peer.end_output();
        let vanishes_at = self.random.one_in(4).then(|| now + self.some_time(TIMEOUT * 4));
        let received = Vec::new();
        self.clients.push(Client { peer, received, unanswered, vanishes_at, has_vanished: false });
    }

    /// Nothing, what a transmitter that is switched leaves on the line, or anything.
    fn noise(&mut self) -> Vec<u8> {
        let len = self.random.pick(1..=6);
        match self.random.pick(0..=9) {
            0 => vec![0],
            1 => vec![0xFF],
            2 => (0..len).map(|_| (0xFF_u16 << self.random.pick(0..=8)) as u8).collect(),
            3 => self.random.bytes(len),
            _ => Vec::new(),
        }
    }

    /// Sends the bytes in pieces, with gaps that a USB adapter could make. Returns when they end.
    fn send_cut_up(&mut self, mut delay: Duration, mut bytes: &[u8]) -> Duration {
        let one_cut_in = [1, 4, 1000][self.random.pick(0..=2)];
        let mut gaps_left = ms(90);
        while !bytes.is_empty() {
            let len = (1..bytes.len()).find(|_| self.random.one_in(one_cut_in));
            let piece = bytes.split_off(..len.unwrap_or(bytes.len())).unwrap();
            self.line.send_after(delay, piece);
            let gap = if bytes.is_empty() { ms(0) } else { self.some_time(gaps_left.min(ms(30))) };
            gaps_left -= gap;
            delay += self.line.byte_time() * piece.len() as u32 + gap;
        }
        delay
    }

    /// What a device does with a request: the bytes it sends, and their message if they are right.
    fn draw_reply(&mut self, request: &[u8], may_damage: bool) -> (Vec<u8>, Option<Vec<u8>>) {
        let is_refused = self.random.one_in(10);
        let healthy = self.replies.get(request).cloned().unwrap_or_else(|| reply(request));
        let message = if is_refused { exception(request, 2) } else { healthy };
        let mut frame = rtu(&message);
        let place = self.random.pick(0..=frame.len() - 1);
        let fate = self.random.pick(0..=14);
        match fate {
            0 => frame.clear(),
            1 if may_damage => frame[place] ^= 1 << self.random.pick(0..=7),
            2 if may_damage => frame.truncate(place),
            3 => frame = rtu(&[&[9], &message[1..]].concat()),
            _ => return (frame, Some(message)),
        }
        (frame, None)
    }

    fn play_devices(&mut self, now: Instant, tally: &mut Tally) {
        self.heard.extend(self.line.take_sent());
        if self.line.available() == 0 {
            return;
        }
        self.arriving.extend(self.line.take_timed());
        let frame: Vec<u8> = self.arriving.iter().map(TimedByte::value).collect();
        let request = &frame[..frame.len().saturating_sub(2)];
        if !(is_table_read(&frame) || self.replies.contains_key(request) && frame == rtu(request)) {
            return;
        }
        let (seed, bytes) = (self.seed, std::mem::take(&mut self.arriving));
        let (start, end) = (bytes[0].start(), bytes[bytes.len() - 1].end());
        assert!(start >= self.busy_until, "seed {seed}: two exchanges at once");
        let before = self.heard.iter().rfind(|byte| byte.end() <= start);
        assert!(before.is_none_or(|byte| start >= byte.end() + GAP), "seed {seed}: no gap");

        // A late reply could fill up a damaged one, and a CRC passes one such mixture in 65,536.
        let meets_noise = start <= self.noise_until;
        let is_clear = start > self.late_until && !meets_noise;
        let is_late = is_clear && self.random.one_in(8);
        let (mut sent, mut reply) = self.draw_reply(request, is_clear && !is_late);
        if request[0] == DEAD_UNIT {
            (sent, reply) = (Vec::new(), None);
        }
        let (before, mut after) = (self.noise(), self.noise());
        let mut line = [&before[..], &sent, &after].concat();
        if holds_another_frame(&line, request, reply.as_deref()) {
            *tally.entry("damage that no CRC could show, left out").or_default() += 1;
            (line, after) = (reply.as_deref().map_or(Vec::new(), rtu), Vec::new());
        }

        if self.echo != Echo::None {
            self.line.send(&frame);
        }
        let echoed = self.line.byte_time() * frame.len() as u32;
        // Even behind the longest noise, with all the gaps in that, the reply begins in time.
        let mut delay = echoed + GAP + self.some_time(TIMEOUT * 2 / 5);
        if is_late {
            // The device has not been asked again by the time that this ends.
            (delay, reply) = (TIMEOUT + ms(70) + self.some_time(TIMEOUT / 3), None);
            self.line.send_after(delay, &sent);
            self.late_until = now + delay + ms(40);
        } else if is_clear {
            let ends_after = self.send_cut_up(delay, &line);
            self.noise_until = now + if after.is_empty() { ms(0) } else { ends_after };
        } else {
            self.line.send_after(delay, &line);
        }
        self.busy_until = end + if reply.is_some() { delay } else { TIMEOUT };

        let is_doubtful = reply.as_ref().is_some_and(|reply| {
            let has_no_end = reply[1] == OWN_FUNCTION
                && (!is_clear || !after.iter().all(|&it| it == 0xFF) || rtu(reply).ends_with(&[0]));
            let has_false_start = before.contains(&request[0]);
            // By chance, two bytes of its data are the CRC of those in front.
            let has_two_ends =
                reply[1] == OWN_FUNCTION && holds_another_frame(&line, request, Some(reply));
            // On a line that is not known yet, that is an echo with a zero behind it.
            let looks_echoed = rtu(reply) == [&frame[..], &[0]].concat();
            has_no_end || has_two_ends || looks_echoed || has_false_start || meets_noise
        });
        let unit = usize::from(request[0]);
        if reply.is_none() || is_doubtful {
            self.missed_at[unit] = Some(start);
        }
        let [previous_start, latest_start] = self.asked_at[unit];
        self.asked_at[unit] = [latest_start, start];
        let exchange = Exchange { start, end, reply, is_doubtful, previous_start, line };
        let earlier = self.exchanges.insert(request.to_vec(), exchange);
        assert!(earlier.is_none() || is_table_read(&frame), "seed {seed}: it was sent twice");
    }

    fn play_clients(&mut self, now: Instant, tally: &mut Tally) {
        let seed = self.seed;
        for client in &mut self.clients {
            if client.vanishes_at.take_if(|at| now >= *at).is_some() {
                client.has_vanished = true;
                if self.random.one_in(2) { client.peer.reset() } else { client.peer.close() }
            }
            client.received.extend(client.peer.take());
            while let Some((transaction, answer)) = take_tcp(&mut client.received) {
                let (due, request) = client.unanswered.pop_front().expect("a second answer");
                assert_eq!(transaction, due, "seed {seed}: answers out of order");
                let exchange = self.exchanges.get(&request);
                let reply = exchange.and_then(|it| it.reply.as_ref());
                let is_refusal = answer == exception(&request, NO_RESPONSE);
                let is_beside_a_miss = exchange.is_some_and(|it| {
                    self.missed_at[usize::from(request[0])] >= Some(it.previous_start)
                });
                let kind = match reply {
                    Some(reply) if answer == *reply => "the device's reply",
                    None if is_refusal => "0x0B for no reply",
                    Some(_) if is_refusal && exchange.unwrap().is_doubtful => "0x0B for a doubt",
                    Some(_) if is_refusal && is_beside_a_miss => "0x0B for a reply that is owed",
                    _ => panic!(
                        "seed {seed}: {answer:02X?} for {request:02X?}, not {reply:02X?}, in {:02X?}",
                        exchange.map(|it| &it.line)
                    ),
                };
                *tally.entry(kind).or_default() += 1;

                // A read on the line may have been the gateway's own, in front of another request.
                if let Some(&Exchange { start, end, reply: None, .. }) = exchange
                    && !is_table_read(&rtu(&request))
                {
                    assert!(now >= end + TIMEOUT, "seed {seed}: an early timeout");
                    let was_silent = self.heard.last().is_none_or(|byte| byte.end() < start);
                    if was_silent && self.has_perfect_network {
                        assert_eq!(now, end + TIMEOUT, "seed {seed}: a late timeout");
                    }
                }
            }
        }
    }
}

/// Whether noise or damage has made, by chance, a frame with a right CRC that could answer the
/// request. The true reply with more or fewer zeros at its end does not count: the gateway must
/// cope with those.
fn holds_another_frame(line: &[u8], request: &[u8], reply: Option<&[u8]>) -> bool {
    let without_zeros = |frame: &[u8]| {
        frame[..frame.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)].to_vec()
    };
    let true_frame = reply.map(|reply| without_zeros(&rtu(reply)));
    let starts = (0..line.len().saturating_sub(3)).map(|start| &line[start..]);
    starts.filter(|rest| [rest[0], rest[1] & 0x7F] == request[..2]).any(|rest| {
        let mut frames = (4..=rest.len()).map(|len| &rest[..len]);
        frames.any(|it| it == rtu(&it[..it.len() - 2]) && Some(without_zeros(it)) != true_frame)
    })
}

fn run(seed: u64, tally: &mut Tally) {
    let has_perfect_network = seed.is_multiple_of(2);
    let faults = if has_perfect_network { Faults::NONE } else { Faults::ALL };
    let echo = [Echo::None, Echo::Declared, Echo::Undeclared][seed as usize % 3];
    // A short write would put a gap inside a frame, which no real port does.
    let setup = SETUP.seed(seed).faults(faults.short_writes(false));
    let options = OPTIONS.adapter_echo(echo == Echo::Declared);
    let Rig { mut sim, line, .. } = Rig::build(setup, SETTINGS, |it| it.with_options(options));
    let mut run = Run {
        seed,
        random: Random::new(seed),
        has_perfect_network,
        echo,
        line,
        clients: Vec::new(),
        replies: BTreeMap::new(),
        exchanges: BTreeMap::new(),
        asked_at: [[Instant::ZERO; 2]; UNITS],
        missed_at: [None; UNITS],
        arriving: Vec::new(),
        heard: Vec::new(),
        busy_until: Instant::ZERO,
        late_until: Instant::ZERO,
        noise_until: Instant::ZERO,
    };
    // More than fit, so that some take the slots of those that leave.
    for _ in 0..CLIENTS + 2 {
        run.add_client(sim.connect(ADDRESS), sim.now());
    }
    sim.run_until(|sim| {
        run.play_devices(sim.now(), tally);
        run.play_clients(sim.now(), tally);
        run.clients.iter().all(|client| client.peer.is_finished())
            && sim.context().metrics().connections() == 1
    });
    for Client { peer, unanswered, has_vanished, .. } in &run.clients {
        let is_live = !has_vanished && !peer.was_cut_short();
        assert!(!is_live || unanswered.is_empty(), "seed {seed}: no answer to {unanswered:?}");
    }
}

#[test]
fn every_request_of_a_live_client_gets_exactly_one_answer_and_it_is_its_own() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = number("GATEWAY_FIRST_SEED", 0);
    let mut tally = Tally::new();
    (first..first + number("GATEWAY_SEEDS", 300)).for_each(|seed| run(seed, &mut tally));
    println!("{tally:#?}");
    for kind in ["the device's reply", "0x0B for no reply"] {
        assert!(tally.contains_key(kind), "{kind} never came up");
    }
}
