//! The table of futures.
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

use super::{Due, FutureIndex, Memory, Queue, Turn};
use crate::base::error::{Error, Refused};
use crate::base::id::Ids;
use crate::base::slots::Slots;
use crate::futures::raw::Stage;
use crate::futures::wake::Events;
use core::alloc::Layout;
use core::panic::Location;
use core::task::{Poll, Waker};

/// How many spawns are expected of a future that a request has made due.
const HELPERS: usize = 2;

/// Whom to wake. A future that waits with its own waker needs no copy of it.
pub(in crate::futures) struct Waiter {
    pub future: FutureIndex,
    /// The waker of a combinator inside that future.
    pub nested: Option<Waker>,
}

impl Waiter {
    pub fn is(&self, other: &Self) -> bool {
        match (&self.nested, &other.nested) {
            (Some(own), Some(others)) => own.will_wake(others),
            (None, None) => self.future == other.future,
            _ => false,
        }
    }
}

pub(in crate::futures) struct FutureSlot {
    phase: Phase,
    handle: HandleState,
    habit: Habit,
    origin: &'static Location<'static>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Phase {
    Vacant,
    Running,
    Done(Result<(), Error>),
}

/// What a new future is for. The last slots go to work that is already under way, so that it can end.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only a backlog has the first two"))]
pub(in crate::futures) enum Claim {
    /// It may take the last slot.
    Helper,
    /// It leaves half of the headroom.
    Request,
    /// It leaves all of it.
    Client,
}

/// What a future has done about the last client that it accepted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Habit {
    AcceptsNone,
    ServesItself,
    Spawns,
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
        Self { phase, handle, habit: Habit::AcceptsNone, origin }
    }
}

pub(in crate::futures) struct Futures {
    ids: Ids,
    slots: Slots<FutureSlot>,
    pub due: Due,
    live: usize,
    /// So many slots are kept from new clients, for what the present ones spawn.
    headroom: usize,
    /// The memory that the last future for a client took.
    client: Layout,
    /// A future has come or gone since the last look at who waits for room.
    pub has_changed: bool,
    pub has_freed: bool,
}

/// # Room
impl Futures {
    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    pub fn live(&self) -> usize {
        self.live
    }

    pub fn vacant(&self) -> usize {
        self.slots.len() - self.live
    }

    pub fn has_room(&mut self, claim: Claim, memory: &Memory) -> bool {
        let kept = self.headroom * claim as usize / Claim::Client as usize;
        // A burst is accepted before its futures have run, and so before they have spawned theirs.
        let foreseen = if kept > 0 { HELPERS * self.due.count(Queue::Prompt) as usize } else { 0 };
        let has_slots = self.vacant() > kept + foreseen;
        // Their polls may free that room with no future coming or going.
        self.has_changed |= !has_slots && foreseen > 0;
        has_slots && (claim != Claim::Client || memory.has_room(self.client))
    }

    /// Whether the future that is being polled may take a client. Firmware often has just the room
    /// that it uses, and a future that serves its clients itself must not wait for more.
    pub fn begin_accept(&mut self, memory: &Memory) -> bool {
        let Some(index) = self.due.polling() else { return true };
        let needs_room = self.headroom > 0 || self.slot(index).habit == Habit::Spawns;
        let may_accept = !needs_room || self.has_room(Claim::Client, memory);
        if may_accept {
            self.slot(index).habit = Habit::ServesItself;
        }
        may_accept
    }
}

/// # Coming and going
impl Futures {
    pub fn new(ids: Ids, slots: Slots<FutureSlot>, due: Due, headroom: usize) -> Self {
        let client = Layout::new::<()>();
        Self { ids, slots, due, live: 0, headroom, client, has_changed: true, has_freed: false }
    }

    pub fn insert<F: Future<Output: 'static> + 'static>(
        &mut self,
        memory: &Memory,
        future: F,
        origin: &'static Location<'static>,
    ) -> Result<FutureIndex, Refused<F>> {
        let Some(id) = self.ids.issue() else { return Err(Refused::new(future, Error::Full)) };
        let index = FutureIndex(id.index);
        if let Err(refused) = memory.put(index, future) {
            self.ids.retire(id.index);
            return Err(refused);
        }
        self.begin(index, Layout::new::<Stage<F>>(), origin);
        Ok(index)
    }

    fn begin(&mut self, index: FutureIndex, layout: Layout, origin: &'static Location<'static>) {
        debug_assert!(self.slot(index).phase == Phase::Vacant);
        let (phase, handle) = (Phase::Running, HandleState::Held(None));
        *self.slot(index) = FutureSlot { phase, handle, habit: Habit::AcceptsNone, origin };
        (self.live, self.has_changed) = (self.live + 1, true);
        self.due.add(index);
        if let Some(parent) = self.due.polling()
            && self.slot(parent).habit == Habit::ServesItself
        {
            (self.slot(parent).habit, self.client) = (Habit::Spawns, layout);
        }
    }

    /// What a future needs and where it was spawned, if it is due.
    #[inline(always)]
    pub fn begin_step(
        &mut self,
        index: FutureIndex,
        turn: Turn,
    ) -> Option<(Step, &'static Location<'static>)> {
        if !self.due.begin_poll(index, turn) {
            return None;
        }
        let slot = &self.slots[index.0 as usize];
        let step = match (slot.phase, &slot.handle) {
            (Phase::Running, HandleState::Held(_) | HandleState::Detached) => Step::Poll,
            (Phase::Vacant, _) | (Phase::Done(_), HandleState::Held(_)) => {
                self.due.end_poll();
                return None;
            }
            (_, HandleState::Cancelled) => Step::Cancel,
            (Phase::Done(_), _) => Step::Drop,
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
        self.due.remove(index);
        (self.live, self.has_changed, self.has_freed) = (self.live - 1, true, true);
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
    /// Returns false if the future is gone.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn make_due(&mut self, index: FutureIndex) -> bool {
        let is_there = self.slot(index).phase != Phase::Vacant;
        if is_there {
            self.due.add(index);
        }
        is_there
    }

    /// Returns the future that this is expected to make due.
    pub fn wake(&mut self, waiter: Option<Waiter>) -> Option<FutureIndex> {
        let Waiter { future, nested } = waiter?;
        match nested {
            Some(waker) => waker.wake(),
            None => _ = self.make_due(future),
        }
        Some(future)
    }
}
