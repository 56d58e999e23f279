//! The futures, and the queue of those that are due for a poll.
//!
//! ```text
//!          1            2         3
//! Vacant ────▶ Running ────▶ Done ────▶ Vacant
//!                 └───────── 4 ────────────▲
//! ```
//!
//! 1. A future is spawned.
//! 2. It finishes or fails, and its join handle still lives.
//! 3. The handle takes the outcome, or is dropped.
//! 4. It finishes or fails with its handle dropped, or it is cancelled.

use super::{FutureIndex, Memory};
use crate::base::error::{Error, Refused};
use crate::base::id::Ids;
use crate::base::slots::Slots;
use crate::collections::index_queue::IndexQueue;
use crate::futures::wake::Events;
use core::panic::Location;
use core::task::{Poll, Waker};

/// Whom to wake. A future that waits with its own waker needs no copy of it.
pub(in crate::futures) struct Waiter {
    pub future: FutureIndex,
    /// The waker of a combinator inside that future.
    pub nested: Option<Waker>,
}

pub(in crate::futures) struct FutureSlot {
    phase: Phase,
    handle: HandleState,
    is_due: bool,
    origin: &'static Location<'static>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Vacant,
    Running,
    Done(Result<(), Error>),
}

enum HandleState {
    Held(Option<Waiter>),
    Detached,
    Cancelled,
}

/// What a future that is due needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::futures) enum Step {
    Poll,
    /// Nobody wants its output.
    Drop,
    Cancel,
}

impl Default for FutureSlot {
    fn default() -> Self {
        let (phase, handle, origin) = (Phase::Vacant, HandleState::Detached, Location::caller());
        Self { phase, handle, is_due: false, origin }
    }
}

pub(in crate::futures) struct Futures {
    ids: Ids,
    slots: Slots<FutureSlot>,
    /// A future that was polled out of turn keeps its place here, but is no longer due.
    queue: IndexQueue,
    due: usize,
}

/// # Coming and going
impl Futures {
    pub fn new(ids: Ids, slots: Slots<FutureSlot>, queue: IndexQueue) -> Self {
        Self { ids, slots, queue, due: 0 }
    }

    #[cfg(feature = "std")]
    pub fn is_full(&self) -> bool {
        self.ids.is_full()
    }

    pub fn insert<F: Future<Output: 'static> + 'static>(
        &mut self,
        memory: &Memory,
        future: F,
        origin: &'static Location<'static>,
    ) -> Result<FutureIndex, Refused<F>> {
        let Some(id) = self.ids.issue() else { return Err(Refused::new(future, Error::Full)) };
        let slot = &mut self.slots[id.index as usize];
        debug_assert!(slot.phase == Phase::Vacant);
        if let Err(future) = memory.of(FutureIndex(id.index)).put(future) {
            self.ids.retire(id.index);
            return Err(Refused::new(future, Error::TooLarge));
        }
        (slot.phase, slot.handle, slot.origin) = (Phase::Running, HandleState::Held(None), origin);
        self.make_due(FutureIndex(id.index));
        Ok(FutureIndex(id.index))
    }

    /// What a future needs and where it was spawned, if it is due.
    #[inline]
    pub fn begin_step(&mut self, index: FutureIndex) -> Option<(Step, &'static Location<'static>)> {
        if !self.clear_due(index) {
            return None;
        }
        let slot = self.slot(index);
        let step = match (slot.phase, &slot.handle) {
            (Phase::Vacant, _) | (Phase::Done(_), HandleState::Held(_)) => return None,
            (_, HandleState::Cancelled) => Step::Cancel,
            (Phase::Done(_), _) => Step::Drop,
            (Phase::Running, _) => Step::Poll,
        };
        Some((step, slot.origin))
    }

    /// Whether a join handle is there to take the future's outcome.
    pub fn is_awaited(&self, index: FutureIndex) -> bool {
        matches!(self.slots[index.0 as usize].handle, HandleState::Held(_))
    }

    /// The future has ended. Unless it is awaited, its memory is empty.
    pub fn finish(&mut self, index: FutureIndex, outcome: Result<(), Error>) {
        let slot = self.slot(index);
        let HandleState::Held(waiter) = &mut slot.handle else { return self.free(index) };
        let waiter = waiter.take();
        slot.phase = Phase::Done(outcome);
        self.wake(waiter);
    }

    /// Gives a future's outcome to its handle and frees the slot, or else notes who waits for it.
    pub fn join<T: 'static>(
        &mut self,
        memory: &Memory,
        index: FutureIndex,
        waiter: Waiter,
    ) -> Poll<Result<T, Error>> {
        let slot = self.slot(index);
        let Phase::Done(outcome) = slot.phase else {
            slot.handle = HandleState::Held(Some(waiter));
            return Poll::Pending;
        };
        let (mut memory, mut output) = (memory.of(index), None);
        if let Some(spawned) = memory.get() {
            spawned.take_output(&mut output);
        }
        memory.clear();
        self.free(index);
        Poll::Ready(outcome.and(output.ok_or(Error::UnknownId)))
    }

    /// Acts on what its waker and its join handle have sent.
    #[inline(always)]
    pub fn apply(&mut self, index: FutureIndex, events: Events) {
        if events.contains(Events::CANCEL) {
            self.cancel(index);
        } else if events.contains(Events::DETACH) {
            self.detach(index);
        }
        if events.contains(Events::WAKE) {
            self.make_due(index);
        }
    }

    /// Its join handle is dropped.
    fn detach(&mut self, index: FutureIndex) {
        let slot = self.slot(index);
        slot.handle = HandleState::Detached;
        if slot.phase != Phase::Running {
            self.make_due(index);
        }
    }

    pub fn cancel(&mut self, index: FutureIndex) {
        self.slot(index).handle = HandleState::Cancelled;
        self.make_due(index);
    }

    /// Every slot that has ever been used.
    pub fn indices(&self) -> impl Iterator<Item = FutureIndex> + use<> {
        (0..self.ids.reach()).map(FutureIndex)
    }

    #[inline]
    fn free(&mut self, index: FutureIndex) {
        self.clear_due(index);
        self.slot(index).phase = Phase::Vacant;
        self.ids.retire(index.0);
    }

    #[inline]
    fn slot(&mut self, index: FutureIndex) -> &mut FutureSlot {
        &mut self.slots[index.0 as usize]
    }
}

/// # Waking
impl Futures {
    #[inline]
    pub fn make_due(&mut self, index: FutureIndex) {
        let slot = self.slot(index);
        if slot.phase != Phase::Vacant && !core::mem::replace(&mut slot.is_due, true) {
            self.due += 1;
            self.queue.push(index.0);
        }
    }

    /// Returns the future that this is expected to make due.
    pub fn wake(&mut self, waiter: Option<Waiter>) -> Option<FutureIndex> {
        let Waiter { future, nested } = waiter?;
        match nested {
            Some(waker) => waker.wake(),
            None => self.make_due(future),
        }
        Some(future)
    }

    #[inline]
    pub fn due_count(&self) -> usize {
        self.due
    }

    #[inline]
    pub fn next_due(&mut self) -> Option<FutureIndex> {
        let slots = &self.slots;
        let mut queued = core::iter::from_fn(|| self.queue.pop());
        queued.find(|&index| slots[index as usize].is_due).map(FutureIndex)
    }

    #[inline]
    fn clear_due(&mut self, index: FutureIndex) -> bool {
        let was_due = core::mem::take(&mut self.slot(index).is_due);
        self.due -= usize::from(was_due);
        was_due
    }
}
