//! Clients of a protocol of requests and answers, well-behaved and not, and what each is owed.

use super::crowd::{Crowd, STALL};
use crate::puppet::ms;
use ioratio_std::codec::{LengthField, LengthPrefixed};
use ioratio_std::sim::Peer;
use ioratio_std::{Id, Instant};
use std::time::Duration;

pub const FRAMES: LengthPrefixed = LengthPrefixed::new(LengthField::U16Be, 30_000);
pub const HEADER: usize = 2;
/// A request's body starts with the client's number and the length of the answer that it wants.
const SHORTEST: usize = HEADER + 3;

fn never() -> Instant {
    Instant::ZERO + Duration::MAX
}

pub fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u16).to_be_bytes(), body].concat()
}

/// The body of the first frame, if that is whole.
pub fn first_body(bytes: &[u8]) -> Option<&[u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.get(..u16::from_be_bytes(*len).into())
}

/// The request's body from its start, and then again, for as long as it asks.
pub fn answer_to(body: &[u8]) -> Vec<u8> {
    let len = usize::from(u16::from_be_bytes([body[1], body[2]]));
    let mut answer = body.repeat(len.div_ceil(body.len()));
    answer.truncate(len);
    answer
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    /// Its frames fit its socket's buffers, so each answer is owed within the bound.
    Prompt,
    /// Its frames are as large as the limits allow, so it may have to wait for the pool.
    Bulky,
    /// Asks for much at once, and reads a little every second for twice the stall timeout.
    Slow,
    /// Stops in mid-frame.
    Stopped,
    /// Sends a frame a byte at a time, too slowly to finish it.
    Trickling,
    /// Asks for much, and never reads.
    Deaf,
    /// Stops in mid-frame, and resets a little later.
    Resetting,
    /// Asks for much, never reads, and resets a little later.
    Quitting,
    /// Sends a frame past the input limit.
    Oversized,
}

/// The longest request and the longest answer.
pub type Sizes = (usize, usize);

pub struct Client {
    peer: Peer,
    id: Id,
    number: u8,
    manner: Manner,
    sizes: Sizes,
    bound: Duration,
    /// Every answer that it has asked for.
    expected: Vec<u8>,
    /// Requests, or for a slow client reads, that are left.
    rounds: usize,
    /// When the answer, or the close after a reset, is overdue.
    deadline: Instant,
    /// When it acts next of its own accord.
    pub wake: Instant,
    pub is_done: bool,
}

impl Client {
    pub fn start(
        crowd: &mut Crowd,
        (number, (peer, id)): (usize, (Peer, Id)),
        manner: Manner,
        sizes: Sizes,
        bound: Duration,
    ) -> Self {
        let mut it = Self {
            peer,
            id,
            number: number as u8,
            manner,
            sizes,
            bound,
            expected: Vec::new(),
            rounds: crowd.random.pick(1..=3),
            deadline: never(),
            wake: never(),
            is_done: false,
        };
        it.open(crowd);
        it
    }

    fn open(&mut self, crowd: &mut Crowd) {
        let delay = ms(crowd.random.pick(0..=2) as u64 * 100);
        let unfinished = frame(&vec![0; self.sizes.0 - HEADER]);
        let part = &unfinished[..crowd.random.pick(1..=unfinished.len() - 1)];
        match self.manner {
            Manner::Prompt | Manner::Bulky => {}
            Manner::Slow | Manner::Deaf | Manner::Quitting => {
                self.peer.pause();
                let mut requests = Vec::new();
                while self.expected.len() < 2 * crowd.window + crowd.output_limit {
                    requests.extend(self.request(crowd));
                }
                self.peer.send_after(delay, &requests);
                (self.rounds, self.wake) = (8, crowd.sim.now() + STALL / 4);
            }
            Manner::Stopped => self.peer.send_after(delay, part),
            Manner::Trickling => {
                let bytes = (0..4).zip(part);
                bytes.for_each(|(n, byte)| self.peer.send_after(delay + STALL / 3 * n, &[*byte]));
            }
            Manner::Resetting => self.peer.send_after(delay, part),
            Manner::Oversized => self.peer.send_after(delay, &frame(&vec![0; crowd.input_limit])),
        }
        if self.resets() {
            self.wake = crowd.sim.now() + ms(crowd.random.pick(0..=1500) as u64);
        } else if !self.is_well_behaved() {
            (self.is_done, self.wake) = (true, never());
        }
    }

    /// Does what is due, and checks that the loop has too.
    pub fn act(&mut self, crowd: &mut Crowd) {
        let now = crowd.sim.now();
        let (id, manner) = (self.id, self.manner);
        assert!(now <= self.deadline, "unfair: {id}, {manner:?}, waited over {:?}", self.bound);
        if self.resets() {
            if now >= self.wake {
                self.peer.reset();
                // One that waits for the pool, or for more room, is looked at on a timer.
                let may_wait = manner == Manner::Quitting || self.peer.bytes_sent() >= crowd.window;
                self.bound += ms(500) * may_wait.into();
                (self.wake, self.deadline) = (never(), now + self.bound);
            }
            self.is_done = crowd.sim.handler().closes.contains_key(&id);
            return;
        }
        crowd.check_open(id);
        if self.peer.available() < self.expected.len() {
            if now >= self.wake {
                self.read_a_little(crowd);
            }
        } else if self.rounds > 0 && manner != Manner::Slow {
            self.ask(crowd);
        } else {
            self.peer.resume();
            self.peer.end_output();
            self.is_done = true;
        }
    }

    pub fn check_answers(&self) {
        if self.is_well_behaved() {
            assert!(self.peer.take() == self.expected, "wrong bytes: sent to {}", self.id);
            assert!(self.peer.has_ended(), "cut off: {} got {:?}", self.id, self.peer.error());
        }
    }

    fn resets(&self) -> bool {
        matches!(self.manner, Manner::Resetting | Manner::Quitting)
    }

    fn is_well_behaved(&self) -> bool {
        matches!(self.manner, Manner::Prompt | Manner::Bulky | Manner::Slow)
    }

    /// Sends one request or two, in up to three pieces, after a moment's thought.
    fn ask(&mut self, crowd: &mut Crowd) {
        self.rounds -= 1;
        let mut bytes = self.request(crowd);
        if crowd.random.one_in(4) {
            bytes.extend(self.request(crowd));
        }
        let mut delay = ms([0, 0, 250, 1500][crowd.random.pick(0..=3)]);
        for _ in 0..crowd.random.pick(0..=2) {
            let rest = bytes.split_off(crowd.random.pick(0..=bytes.len() - 1));
            self.peer.send_after(delay, &std::mem::replace(&mut bytes, rest));
            delay += ms(crowd.random.pick(1..=50) as u64);
        }
        self.peer.send_after(delay, &bytes);
        if self.manner == Manner::Prompt {
            self.deadline = crowd.sim.now() + delay + self.bound;
        }
    }

    /// On TCP it is too slow to make its socket writable within the stall timeout. A Unix socket
    /// does not show what its peer reads, so there it empties the socket within the idle timeout.
    fn read_a_little(&mut self, crowd: &mut Crowd) {
        self.rounds = self.rounds.saturating_sub(1);
        if self.rounds == 0 {
            self.peer.resume();
        } else {
            self.peer.allow(crowd.window.div_ceil(if crowd.is_unix { 4 } else { 16 }));
        }
        // Reading what the socket already holds wakes nobody, so it looks again by itself.
        self.wake = crowd.sim.now() + STALL / 4;
    }

    fn request(&mut self, crowd: &mut Crowd) -> Vec<u8> {
        let [len, wanted] = [self.sizes.0, self.sizes.1].map(|most| {
            let least = [SHORTEST, SHORTEST.max(most / 2), most][crowd.random.pick(0..=2)];
            crowd.random.pick(least..=most) - HEADER
        });
        let mut body = crowd.random.bytes(len);
        body[0] = self.number;
        body[1..3].copy_from_slice(&(wanted as u16).to_be_bytes());
        self.expected.extend(frame(&answer_to(&body)));
        frame(&body)
    }
}

/// Runs until each client is done. `others` plays the other peers, after every turn.
pub fn serve(crowd: &mut Crowd, clients: &mut [Client], mut others: impl FnMut(&mut Crowd)) {
    let mut busy = Vec::from_iter(clients.iter_mut().filter(|client| !client.is_done));
    loop {
        others(crowd);
        let mut wake = never();
        busy.retain_mut(|client| {
            client.act(crowd);
            wake = wake.min(client.wake);
            !client.is_done
        });
        if busy.is_empty() {
            return;
        }
        crowd.turn(wake);
    }
}
