//! The deadlines that futures wait for. They all stand behind one timer of the loop.
//!
//! Each future has room for its earliest deadline, so a plain sleep cannot be refused. When that
//! comes, the future polls its other sleeps too, and they enter theirs. A sleep that is dropped
//! leaves its deadline behind, which costs one needless poll, but spares the heap an update for
//! each timeout that is met.
//!
//! A combinator that gives each child a waker of its own polls only the child that was woken. Such
//! *nested* sleeps take an entry each in a second table. The combinator has allocated for each
//! child, so where there is an allocator that table grows to match.

use super::{FutureIndex, Futures};
use crate::base::error::Error;
use crate::base::id::{Id, Ids};
use crate::base::slots::Slots;
use crate::base::time::Instant;
use crate::collections::heap::Heap;
use core::task::Waker;

/// An entry of the second table. It is refused once it has fired.
#[derive(Clone, Copy, Debug)]
pub(in crate::futures) struct NestedSleep(Id);

pub(in crate::futures) struct Sleeps {
    own: Heap,
    nested: Heap,
    nested_ids: Ids,
    nested_wakers: Slots<Option<Waker>>,
}

impl Sleeps {
    pub fn new(
        own: Heap,
        nested: Heap,
        nested_ids: Ids,
        nested_wakers: Slots<Option<Waker>>,
    ) -> Self {
        Self { own, nested, nested_ids, nested_wakers }
    }

    pub fn next_deadline(&self) -> Instant {
        self.own.next_deadline().min(self.nested.next_deadline())
    }

    pub fn wake_future_by(&mut self, future: FutureIndex, deadline: Instant) {
        if deadline < self.own.deadline_of(future.0).unwrap_or(Instant::NEVER) {
            self.own.set(future.0, deadline);
        }
    }

    pub fn forget_future(&mut self, future: FutureIndex) {
        self.own.remove(future.0);
    }

    /// Has `waker` woken at `deadline`, in the entry that its sleep has, or else in a new one.
    pub fn wake_nested_at(
        &mut self,
        entry: Option<NestedSleep>,
        waker: &Waker,
        deadline: Instant,
    ) -> Result<NestedSleep, Error> {
        let own = entry.map(|entry| entry.0).filter(|&id| self.nested_ids.is_live(id));
        let id = own.or_else(|| self.issue_nested()).ok_or(Error::Full)?;
        self.nested_wakers[id.index as usize] = Some(waker.clone());
        if self.nested.deadline_of(id.index) != Some(deadline) {
            self.nested.set(id.index, deadline);
        }
        Ok(NestedSleep(id))
    }

    /// For a sleep that keeps no entry: all those with one waker share the earliest deadline.
    #[cfg(feature = "embassy-time")]
    pub fn wake_nested_by(&mut self, waker: &Waker, deadline: Instant) -> Result<(), Error> {
        let is_same = |&index: &u32| {
            self.nested_wakers[index as usize].as_ref().is_some_and(|it| it.will_wake(waker))
        };
        let index = (0..self.nested_ids.reach()).find(is_same);
        let earlier = index.and_then(|index| self.nested.deadline_of(index));
        let entry = index.and_then(|index| self.nested_ids.at(index)).map(NestedSleep);
        self.wake_nested_at(entry, waker, deadline.min(earlier.unwrap_or(deadline))).map(drop)
    }

    pub fn forget_nested(&mut self, NestedSleep(id): NestedSleep) {
        if self.nested_ids.is_live(id) {
            self.take_nested(id.index);
        }
    }

    /// Wakes all whose deadline has come at `now`.
    pub fn fire(&mut self, now: Instant, futures: &mut Futures) {
        while let Some(entry) = self.own.first().filter(|entry| entry.deadline <= now) {
            self.own.remove(entry.index);
            futures.make_due(FutureIndex(entry.index));
        }
        while let Some(entry) = self.nested.first().filter(|entry| entry.deadline <= now) {
            if let Some(waker) = self.take_nested(entry.index) {
                waker.wake();
            }
        }
    }

    /// Wakes the nested waits that have no deadline.
    pub fn wake_unending(&mut self) {
        for index in 0..self.nested_ids.reach() {
            if self.nested.deadline_of(index) == Some(Instant::NEVER) {
                self.take_nested(index).into_iter().for_each(Waker::wake);
            }
        }
    }

    fn issue_nested(&mut self) -> Option<Id> {
        let id = self.nested_ids.issue();
        #[cfg(feature = "alloc")]
        if id.is_none() {
            let len = (2 * self.nested_wakers.len()).max(16);
            self.nested.grow(len);
            self.nested_ids.grow(len);
            self.nested_wakers.grow(len);
            return self.nested_ids.issue();
        }
        id
    }

    fn take_nested(&mut self, index: u32) -> Option<Waker> {
        self.nested.remove(index);
        self.nested_ids.retire(index);
        self.nested_wakers[index as usize].take()
    }
}
