//! Futures that wait for the same thing: room to spawn, or a socket that they share.

use super::{FutureIndex, Futures, Sleeps};
use crate::collections::index_queue::IndexQueue;

pub(in crate::futures) struct Line {
    /// Those that wait with their own wakers. One that has given up keeps its place.
    pub futures: IndexQueue,
    /// Others are among the nested sleeps, with no deadline.
    pub has_nested: bool,
    /// How many are still to be woken.
    owed: u32,
}

impl Line {
    pub fn new(futures: IndexQueue) -> Self {
        Self { futures, has_nested: false, owed: 0 }
    }

    /// What they wait for has come, so each is owed a try.
    pub fn open(&mut self, sleeps: &mut Sleeps) {
        self.owed = self.futures.len();
        if core::mem::take(&mut self.has_nested) {
            sleeps.wake_unending();
        }
    }

    /// Wakes up to `most` of those that are owed a try. Returns whether some are left.
    pub fn wake(&mut self, futures: &mut Futures, mut most: usize) -> bool {
        while most > 0 && self.owed > 0 {
            self.owed -= 1;
            let first = self.futures.pop().map(FutureIndex);
            most -= usize::from(first.is_some_and(|first| futures.make_due(first)));
        }
        self.owed > 0
    }
}
