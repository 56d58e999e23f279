//! Seeded runs of devices that are slow, stall, lose requests and buffer them, on a line that may
//! echo and through a port that may be lost.
//!
//! No two replies of a run carry the same values. An answer is either the gateway's own exception,
//! or what the device said to that very request after the client had made it.

use crate::frames::*;
use crate::rig::*;
use ioratio_std::Instant;
use ioratio_std::sim::{Peer, Random, for_each_seed};
use std::collections::VecDeque;
use std::time::Duration;

const UNITS: u8 = 2;
const TROUBLE: Duration = Duration::from_secs(40);
/// Where the registers are that clients ask for.
const ADDRESSES: [u8; 3] = [10, 20, 30];

/// What a device does with requests while it is busy with one.
#[derive(Clone, Copy, Debug)]
enum Backlog {
    Buffers,
    IsDeaf,
    KeepsTheFirst,
    KeepsTheLast,
    /// It is behind a link, which delays each request by itself and keeps their order.
    Overlaps,
}

/// What a device does with a request that it was not made for.
#[derive(Clone, Copy, Debug)]
enum Manners {
    AnswersAll,
    /// It has single holding registers, and gives an exception for all else.
    Refuses,
    IgnoresOtherFunctions,
    /// It has single holding registers, and is silent for all else.
    IgnoresAll,
}

#[derive(Clone, Copy, Debug)]
enum Pace {
    /// Once in so many requests.
    Stalls(usize),
    Steady(Duration),
    /// Anything up to this.
    Erratic(Duration),
}

#[derive(Debug)]
struct Job {
    request: Vec<u8>,
    reply: Vec<u8>,
    asked_at: Instant,
    takes: Duration,
}

#[derive(Debug)]
struct Device {
    backlog: Backlog,
    manners: Manners,
    pace: Pace,
    jobs: VecDeque<Job>,
    last_reply_at: Instant,
}

fn some_time(random: &mut Random, longest: Duration) -> Duration {
    Duration::from_micros(random.pick(0..=longest.as_micros() as usize) as u64)
}

fn one_of<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.pick(0..=choices.len() - 1)]
}

impl Device {
    fn new(random: &mut Random) -> Self {
        use {Backlog::*, Manners::*};
        let (time, rarity) = (some_time(random, TIMEOUT * 6), random.pick(2..=20));
        Self {
            backlog: one_of(random, &[Buffers, IsDeaf, KeepsTheFirst, KeepsTheLast, Overlaps]),
            manners: one_of(random, &[AnswersAll, Refuses, IgnoresOtherFunctions, IgnoresAll]),
            pace: one_of(random, &[Pace::Stalls(rarity), Pace::Steady(time), Pace::Erratic(time)]),
            jobs: VecDeque::new(),
            last_reply_at: Instant::ZERO,
        }
    }

    fn some_request(&self, random: &mut Random, unit: u8) -> Vec<u8> {
        let (function, most) = match self.manners {
            Manners::AnswersAll | Manners::Refuses => (one_of(random, &[1, 2, 3, 3, 3, 4]), 4),
            Manners::IgnoresOtherFunctions => (3, 4),
            Manners::IgnoresAll => (3, 1),
        };
        let address = one_of(random, &ADDRESSES);
        match random.pick(0..=9) {
            0 => write(unit, address.into(), 1),
            1..=3 => vec![unit, function, 0, address, 0, random.pick(1..=most) as u8],
            _ => read(unit, address.into(), 1),
        }
    }

    fn reply_to(&self, request: &[u8], serial: u16) -> Option<Vec<u8>> {
        let &[_, function, _, address, _, count] = request else { unreachable!() };
        let is_known = function == 6 || function == 3 && ADDRESSES.contains(&address) && count == 1;
        match self.manners {
            Manners::Refuses if !is_known => return Some(exception(request, 2)),
            Manners::IgnoresOtherFunctions if !matches!(function, 3 | 6) => return None,
            Manners::IgnoresAll if !is_known => return None,
            _ if function == 6 => return Some(request.to_vec()),
            _ => {}
        }
        let mut reply = reply(request);
        reply[3..].iter_mut().zip(serial.to_le_bytes()).for_each(|(to, byte)| *to = byte);
        Some(reply)
    }

    fn some_delay(&self, random: &mut Random) -> Duration {
        match self.pace {
            Pace::Stalls(rarity) if random.one_in(rarity as _) => some_time(random, TIMEOUT * 30),
            Pace::Stalls(_) => some_time(random, TIMEOUT / 4),
            Pace::Steady(time) => time,
            Pace::Erratic(longest) => some_time(random, longest),
        }
    }

    fn take(&mut self, job: Job) {
        match (self.backlog, self.jobs.len()) {
            (Backlog::IsDeaf, 1..) | (Backlog::KeepsTheFirst, 2..) => {}
            (Backlog::KeepsTheLast, 2..) => self.jobs[1] = job,
            _ => self.jobs.push_back(job),
        }
    }

    fn finished_job(&mut self, now: Instant) -> Option<Job> {
        let job = self.jobs.front()?;
        let start = match self.backlog {
            Backlog::Overlaps => job.asked_at,
            _ => job.asked_at.max(self.last_reply_at),
        };
        (now >= start + job.takes).then(|| self.last_reply_at = now)?;
        self.jobs.pop_front()
    }
}

struct Client {
    peer: Peer,
    /// Its request, and when it made it.
    waiting: Option<(Vec<u8>, Instant)>,
    asks_at: Instant,
}

/// Returns how many answers were a device's, and how many the gateway's.
fn run(seed: u64) -> [usize; 2] {
    let random = &mut Random::new(seed);
    let mut rig = Rig::just_opened(SETUP, SETTINGS);
    let (echoes, loses_port) = (random.one_in(3), random.one_in(4));
    let mut devices = Vec::from_iter((0..UNITS).map(|_| Device::new(random)));
    let mut clients =
        rig.clients::<2>().map(|peer| Client { peer, waiting: None, asks_at: Instant::ZERO });
    let longest_pause = one_of(random, &[TIMEOUT / 2, TIMEOUT * 5]);
    let (mut said, mut serial, mut counts) = (Vec::<Job>::new(), 0, [0; 2]);
    let (mut arriving, mut has_recovered) = (Vec::new(), [false; UNITS as usize]);

    while has_recovered.contains(&false) {
        rig.sim.run_for(ms(10));
        let now = rig.sim.now();
        let is_troubled = now < Instant::ZERO + TROUBLE;
        assert!(now < Instant::ZERO + TROUBLE * 3, "no recovery: {devices:?}");
        if loses_port && is_troubled && random.one_in(500) {
            rig.line.unplug();
            rig.line.plug_in();
            rig.line.take();
            arriving.clear();
        }

        arriving.extend(rig.line.take());
        while arriving.len() >= 8 {
            let frame = Vec::from_iter(arriving.drain(..8));
            if echoes {
                rig.line.send(&frame);
            }
            let (request, device) = (frame[..6].to_vec(), &mut devices[usize::from(frame[0] - 1)]);
            assert_eq!(frame, rtu(&request));
            serial += 1;
            if let Some(reply) = device.reply_to(&request, serial)
                && !(is_troubled && random.one_in(20))
            {
                let takes = device.some_delay(random);
                device.take(Job { request, reply, asked_at: now, takes });
            }
        }
        for device in &mut devices {
            if !is_troubled {
                device.pace = Pace::Steady(ms(10));
            }
            if let Some(job) = device.finished_job(now) {
                rig.line.send(&rtu(&job.reply));
                said.push(job);
            }
        }

        for client in &mut clients {
            if client.peer.available() > 0 {
                let (request, since) = client.waiting.take().expect("a second answer");
                let (_, answer) = take_tcp(&mut client.peer.take()).unwrap();
                let unit = usize::from(request[0] - 1);
                let is_refusal =
                    [NO_RESPONSE, NO_PATH].iter().any(|&code| answer == exception(&request, code));
                let is_its_own = |job: &Job| {
                    job.request == request && job.asked_at > since && job.reply == answer
                };
                assert!(
                    is_refusal || said.iter().rev().any(is_its_own),
                    "{answer:02X?} for {request:02X?} at {now:?}, from {:?}",
                    devices[unit]
                );
                counts[usize::from(is_refusal)] += 1;
                has_recovered[unit] |= !is_refusal && since > Instant::ZERO + TROUBLE;
                client.asks_at = now + some_time(random, longest_pause);
            }
            if client.waiting.is_none() && now >= client.asks_at {
                let unit = random.pick(1..=UNITS.into());
                let request = devices[unit - 1].some_request(random, unit as u8);
                client.peer.send(&tcp(1, &request));
                client.waiting = Some((request, now));
            }
        }
    }
    counts
}

#[test]
fn no_answer_is_another_requests_and_every_device_is_reached_again() {
    let (mut replies, mut refusals) = (0, 0);
    for_each_seed(60, |seed| {
        let counts = run(seed);
        (replies, refusals) = (replies + counts[0], refusals + counts[1]);
    });
    println!("{replies} replies and {refusals} exceptions");
    assert!(replies > 0 && refusals > 0);
}
