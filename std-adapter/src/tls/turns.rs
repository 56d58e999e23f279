//! Which handshake takes the next step, and for how long handshakes go on in one turn.

use ioratio_core::Instant;
use ioratio_core::port::Key;
use std::collections::{TryReserveError, VecDeque};

/// Even a turn that did nothing else has this many steps.
const FEWEST_STEPS: u8 = 2;
/// A handshake needs no more than this unless its peer trickles, and then it must not go first.
const MOST_STEPS_AHEAD: u8 = 3;

/// After the rest of a turn, handshakes get half as much time as they have waited for that. So they
/// have a third of a busy loop, and a flood of them leaves the other two thirds to its connections.
pub(super) struct Turns {
    waiting: VecDeque<Key>,
    round: Round,
}

#[derive(Clone, Copy)]
enum Round {
    Awaited { since: Instant },
    Running { until: Instant, steps: u8 },
}

impl Turns {
    pub fn new(keys: usize) -> Result<Self, TryReserveError> {
        let mut waiting = VecDeque::new();
        waiting.try_reserve_exact(keys)?;
        Ok(Self { waiting, round: Round::Awaited { since: Instant::ZERO } })
    }

    /// One that is under way goes first, since the work already done for it is lost if it times out.
    pub fn join(&mut self, key: Key, steps_taken: u8, now: Instant) {
        if let (true, Round::Awaited { since }) = (self.waiting.is_empty(), &mut self.round) {
            *since = now;
        }
        match steps_taken {
            1..MOST_STEPS_AHEAD => self.waiting.push_front(key),
            _ => self.waiting.push_back(key),
        }
    }

    pub fn leave(&mut self, key: Key) {
        self.waiting.retain(|&waiting| waiting != key);
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn next(&mut self, now: Instant) -> Option<Key> {
        let (until, steps) = match self.round {
            Round::Awaited { since } => (now + (now - since) / 2, 0),
            Round::Running { until, steps } => (until, steps),
        };
        let next =
            (steps < FEWEST_STEPS || now < until).then(|| self.waiting.pop_front()).flatten();
        self.round = match next {
            Some(_) => Round::Running { until, steps: steps.saturating_add(1) },
            None => Round::Awaited { since: now },
        };
        next
    }
}
