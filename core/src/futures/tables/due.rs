//! The futures that are due for a poll, in two queues.
//!
//! An event from outside, such as input, a deadline or a thread's wake, makes a future *prompt*.
//! What a prompt future wakes or spawns is prompt too, so priority follows a request. It wears off
//! with each hop, and a future that wakes itself is *ordinary*, so nothing stays prompt by itself.

use super::FutureIndex;
use crate::base::slots::Slots;
use crate::collections::index_queue::IndexQueue;

/// For how many wakes or spawns in a row an event from outside holds.
const HOPS: u8 = 16;
/// With so many prompt futures waiting, a poll can add just one, in its own place. Otherwise a tree
/// of spawns would fill the queue.
const CROWD: u32 = 64;
/// What a wake gets that may be an interrupt's, or may be the ordinary poll's that it interrupted.
const DOUBTFUL_HOPS: u8 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::futures) enum Urgency {
    #[default]
    NotDue,
    Ordinary,
    Prompt {
        hops_left: u8,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::futures) enum Queue {
    Ordinary,
    Prompt,
}

/// Why a future is looked at.
#[derive(Clone, Copy)]
pub(in crate::futures) enum Turn {
    IfDue,
    /// Its own socket has woken it, so it is prompt and need not queue.
    AtOnce,
}

/// To what a wake or a spawn is put down.
#[derive(Clone, Copy)]
enum Cause {
    /// What is spawned before the loop runs is no request.
    Start,
    Outside,
    Poll {
        future: FutureIndex,
        is_prompt: bool,
        hops_left: u8,
        has_passed_on: bool,
    },
}

pub(in crate::futures) struct Due {
    urgency: Slots<Urgency>,
    /// A future that was polled out of turn keeps its place here, and is skipped.
    queues: [IndexQueue; 2],
    counts: [u32; 2],
    cause: Cause,
}

impl Urgency {
    #[inline]
    fn queue(self) -> Option<Queue> {
        match self {
            Self::NotDue => None,
            Self::Ordinary => Some(Queue::Ordinary),
            Self::Prompt { .. } => Some(Queue::Prompt),
        }
    }
}

impl Due {
    pub fn new(urgency: Slots<Urgency>, queues: [IndexQueue; 2]) -> Self {
        Self { urgency, queues, counts: [0; 2], cause: Cause::Start }
    }

    #[inline]
    pub fn count(&self, queue: Queue) -> u32 {
        self.counts[queue as usize]
    }

    #[inline]
    pub fn total(&self) -> usize {
        (self.counts[0] + self.counts[1]) as usize
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn add(&mut self, index: FutureIndex) {
        let own = &mut self.urgency[index.0 as usize];
        let (urgency, queue) = match (*own, &mut self.cause) {
            (Urgency::Prompt { .. }, _) => return,
            (_, Cause::Outside) => (Urgency::Prompt { hops_left: HOPS - 1 }, Queue::Prompt),
            (_, Cause::Poll { future, hops_left: hops @ 1.., has_passed_on, .. })
                if *future != index
                    && (self.counts[Queue::Prompt as usize] < CROWD || !*has_passed_on) =>
            {
                *has_passed_on = true;
                (Urgency::Prompt { hops_left: *hops - 1 }, Queue::Prompt)
            }
            (Urgency::Ordinary, _) => return,
            (Urgency::NotDue, _) => (Urgency::Ordinary, Queue::Ordinary),
        };
        if core::mem::replace(own, urgency) == Urgency::Ordinary {
            self.counts[Queue::Ordinary as usize] -= 1;
        }
        self.counts[queue as usize] += 1;
        self.queues[queue as usize].push(index.0);
    }

    #[inline]
    pub fn remove(&mut self, index: FutureIndex) -> Urgency {
        let urgency = core::mem::take(&mut self.urgency[index.0 as usize]);
        if let Some(queue) = urgency.queue() {
            self.counts[queue as usize] -= 1;
        }
        urgency
    }

    #[inline]
    pub fn next(&mut self, queue: Queue) -> Option<FutureIndex> {
        let mut queued = core::iter::from_fn(|| self.queues[queue as usize].pop());
        queued.find(|&index| self.urgency[index as usize].queue() == Some(queue)).map(FutureIndex)
    }

    /// From now on wakes are put down to this future. Returns false if it was not due.
    #[inline]
    pub fn begin_poll(&mut self, future: FutureIndex, turn: Turn) -> bool {
        let (hops_left, is_prompt) = match (self.remove(future), turn) {
            (_, Turn::AtOnce) => (HOPS - 1, true),
            (Urgency::NotDue, _) => return false,
            (Urgency::Ordinary, _) => (0, false),
            (Urgency::Prompt { hops_left }, _) => (hops_left, true),
        };
        self.cause = Cause::Poll { future, is_prompt, hops_left, has_passed_on: false };
        true
    }

    /// A static waker does not tell who has called it. So what is woken during an ordinary poll is
    /// prompt for a short way, which interrupts need, and futures cannot keep up between them.
    pub fn allow_for_interrupts(&mut self) {
        if let Cause::Poll { is_prompt: false, hops_left, .. } = &mut self.cause {
            *hops_left = DOUBTFUL_HOPS;
        }
    }

    #[inline]
    pub fn end_poll(&mut self) {
        self.cause = Cause::Outside;
    }

    /// The future whose poll is under way.
    #[inline]
    pub fn polling(&self) -> Option<FutureIndex> {
        if let Cause::Poll { future, .. } = self.cause { Some(future) } else { None }
    }
}
