//! Which callback a loop is in, where a watchdog can see it.

use ioratio_core::{Activity, Id};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
#[cfg(feature = "futures")]
use {ioratio_core::port::AtomicLocation, std::panic::Location};

const ACTIVITY: u64 = 0xff;
const INSIDE: u64 = 1 << 8;
const HAS_ID: u64 = 1 << 9;
/// The rest of the word counts callbacks.
const ONE_CALLBACK: u64 = 1 << 10;

/// Only the loop writes it, so plain stores do. It has its cache lines to itself.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Progress {
    word: AtomicU64,
    id: AtomicU64,
    /// One callback can poll several futures, and each of them is progress.
    polls: AtomicU64,
    /// The latest callback to poll a future, and where that was spawned.
    #[cfg(feature = "futures")]
    poll: (AtomicU64, AtomicLocation),
}

/// One reading of a [`Progress`]. Two are equal only if no callback or poll began, and no callback
/// ended, between them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    word: u64,
    polls: u64,
}

/// The word as it will be when the running callback has returned.
#[derive(Clone, Copy)]
pub(crate) struct Outside(u64);

impl Progress {
    /// Returns what to [`leave`](Self::leave) with.
    #[inline(always)]
    pub fn enter(&self, activity: Activity, id: Option<Id>) -> Outside {
        let count = self.word.load(Relaxed).wrapping_add(ONE_CALLBACK);
        if let Some(id) = id {
            self.id.store(id.to_bits(), Relaxed);
        }
        let flags = if id.is_some() { INSIDE | HAS_ID } else { INSIDE };
        self.word.store(count | flags | activity as u64, Relaxed);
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
        let id = (word & HAS_ID != 0).then(|| Id::from_bits(self.id.load(Relaxed)));
        let activity = Activity::from_code((word & ACTIVITY) as u8).filter(|_| word & INSIDE != 0);
        (Reading { word, polls: self.polls.load(Relaxed) }, activity.map(|activity| (activity, id)))
    }
}
