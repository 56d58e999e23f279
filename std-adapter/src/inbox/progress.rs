//! Which callback a loop is in, where a watchdog can see it.

use ioratio_core::{Activity, Id};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
#[cfg(feature = "futures")]
use {ioratio_core::port::AtomicLocation, std::panic::Location};

const ACTIVITY: usize = 0xff;
const INSIDE: usize = 1 << 8;
const HAS_ID: usize = 1 << 9;
/// The rest of the word counts callbacks.
const ONE_CALLBACK: usize = 1 << 10;

/// Only the loop writes it, so plain stores do. It has its cache lines to itself.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Progress {
    word: AtomicUsize,
    /// In halves, since not every target has atomics of 64 bits.
    id: [AtomicU32; 2],
    /// One callback can poll several futures, and each of them is progress.
    polls: AtomicUsize,
    /// The latest callback to poll a future, and where that was spawned.
    #[cfg(feature = "futures")]
    poll: (AtomicUsize, AtomicLocation),
}

/// One reading of a [`Progress`]. Two are equal only if no callback or poll began, and no callback
/// ended, between them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    word: usize,
    polls: usize,
}

/// The word as it will be when the running callback has returned.
#[derive(Clone, Copy)]
pub(crate) struct Outside(usize);

impl Progress {
    /// Returns what to [`leave`](Self::leave) with.
    #[inline(always)]
    pub fn enter(&self, activity: Activity, id: Option<Id>) -> Outside {
        let count = self.word.load(Relaxed).wrapping_add(ONE_CALLBACK);
        if let Some(id) = id {
            self.id[0].store(id.to_bits() as u32, Relaxed);
            self.id[1].store((id.to_bits() >> 32) as u32, Relaxed);
        }
        let flags = if id.is_some() { INSIDE | HAS_ID } else { INSIDE };
        self.word.store(count | flags | activity as usize, Relaxed);
        Outside(count)
    }

    #[inline(always)]
    pub fn leave(&self, outside: Outside) {
        self.word.store(outside.0, Relaxed);
    }

    #[cfg(feature = "futures")]
    #[inline]
    pub fn note_poll(&self, origin: &'static Location<'static>) {
        self.polls.store(self.polls.load(Relaxed).wrapping_add(1), Relaxed);
        self.poll.0.store(self.word.load(Relaxed), Relaxed);
        self.poll.1.set(origin);
    }

    /// Where the future that the callback of `reading` polled last was spawned.
    #[cfg(feature = "futures")]
    pub fn future_in(&self, reading: Reading) -> Option<&'static Location<'static>> {
        // In this order, a location that a later callback has set comes with that one's reading.
        self.poll.1.get().filter(|_| self.poll.0.load(Relaxed) == reading.word)
    }

    /// The reading, and the callback that is running. The id is stored apart, so trust it only if the
    /// reading is the same before and after.
    pub fn read(&self) -> (Reading, Option<(Activity, Option<Id>)>) {
        let word = self.word.load(Relaxed);
        let [low, high] = self.id.each_ref().map(|half| u64::from(half.load(Relaxed)));
        let id = (word & HAS_ID != 0).then(|| Id::from_bits(high << 32 | low));
        let activity = Activity::from_code((word & ACTIVITY) as u8).filter(|_| word & INSIDE != 0);
        (Reading { word, polls: self.polls.load(Relaxed) }, activity.map(|activity| (activity, id)))
    }
}
