//! Sending to a whole loop or to one part of its handler, and reserving room first.

use super::any::{AnyInbox, InboxExt, Reservation};
use super::signals::Flag;
use crate::base::error::{Error, Refused};
use crate::base::part::{PartPath, Variant, offer_wrapped};
use core::fmt;

/// How a task enters an inbox.
#[derive(Debug)]
pub enum Delivery {
    /// It wakes the loop.
    Urgent,
    /// It waits until the loop wakes for another reason.
    Lazy,
    /// It wakes the loop, and takes a slot that was set aside for it.
    Reserved(Reservation),
}

/// A way into an inbox, for the tasks of a whole handler or of one part.
pub trait Sender {
    /// What is submitted.
    type Task;

    /// The part that it sends to.
    fn path(&self) -> PartPath;
    /// Queues a task.
    fn deliver(&self, task: Self::Task, how: Delivery) -> Result<(), Refused<Self::Task>>;
    /// Raises a flag for `part`, taking no lock.
    fn raise_for(&self, part: PartPath, flag: Flag);
    /// Sets a slot aside.
    fn reserve_slot(&self) -> Result<Reservation, Error>;
    /// Gives a slot back unused.
    fn release_slot(&self, slot: Reservation);
}

impl<L: AnyInbox> Sender for &L {
    type Task = L::Task;

    fn path(&self) -> PartPath {
        PartPath::ROOT
    }

    #[inline]
    fn deliver(&self, task: L::Task, how: Delivery) -> Result<(), Refused<L::Task>> {
        match how {
            Delivery::Urgent => self.enqueue(task),
            Delivery::Lazy => self.enqueue_lazy(task),
            Delivery::Reserved(slot) => self.fulfil(slot, task),
        }
    }

    #[inline]
    fn raise_for(&self, part: PartPath, flag: Flag) {
        if self.signals().raise_for(part, flag) {
            self.wake();
        }
    }

    fn reserve_slot(&self) -> Result<Reservation, Error> {
        InboxExt::reserve(*self)
    }

    fn release_slot(&self, slot: Reservation) {
        self.release(slot);
    }
}

/// The way into an [`Inbox`](crate::Inbox) for part number `N` of a tuple of handlers. It takes
/// that part's own tasks, and its flags reach that part alone.
///
/// ```
/// # use ioratio_core::{Inbox, OneOf};
/// // The loop's handler is a pair, whose parts take a `char` and a `u16`.
/// static INBOX: Inbox<OneOf<char, u16>, 8> = Inbox::new();
///
/// // In an interrupt:
/// assert!(INBOX.part::<1>().submit(512).is_ok());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct PartInbox<S, const N: usize>(S);

type TaskOf<S, const N: usize> = <<S as Sender>::Task as Variant<N>>::Value;

impl<S: Sender<Task: Variant<N>>, const N: usize> PartInbox<S, N> {
    /// The part's share of a way to its whole loop.
    pub const fn of(whole: S) -> Self {
        Self(whole)
    }

    /// The same for a part of this part, which is itself a tuple.
    pub const fn part<const INNER: usize>(self) -> PartInbox<Self, INNER>
    where
        TaskOf<S, N>: Variant<INNER>,
    {
        PartInbox(self)
    }

    /// Queues a task and wakes the loop. A full or closed inbox gives the task back.
    #[inline]
    pub fn submit(&self, task: TaskOf<S, N>) -> Result<(), Refused<TaskOf<S, N>>> {
        self.deliver(task, Delivery::Urgent)
    }

    /// Like [`submit`](Self::submit), but the task waits until the loop wakes for another reason.
    #[inline]
    pub fn submit_lazy(&self, task: TaskOf<S, N>) -> Result<(), Refused<TaskOf<S, N>>> {
        self.deliver(task, Delivery::Lazy)
    }

    /// Raises a flag for this part.
    #[inline]
    pub fn raise(&self, flag: Flag) {
        self.raise_for(self.path(), flag);
    }

    /// Sets a slot of the inbox aside, for a task that must not be refused for lack of room.
    pub fn reserve(self) -> Result<Permit<Self>, Error> {
        Permit::new(self)
    }
}

impl<S: Sender<Task: Variant<N>>, const N: usize> Sender for PartInbox<S, N> {
    type Task = TaskOf<S, N>;

    fn path(&self) -> PartPath {
        self.0.path().child(N)
    }

    #[inline]
    fn deliver(&self, task: Self::Task, how: Delivery) -> Result<(), Refused<Self::Task>> {
        offer_wrapped::<S::Task, N, _>(task, |task| self.0.deliver(task, how))
    }

    #[inline]
    fn raise_for(&self, part: PartPath, flag: Flag) {
        self.0.raise_for(part, flag);
    }

    fn reserve_slot(&self) -> Result<Reservation, Error> {
        self.0.reserve_slot()
    }

    fn release_slot(&self, slot: Reservation) {
        self.0.release_slot(slot);
    }
}

/// A slot of an inbox that is set aside for one task, such as the answer to a request. Dropping it
/// frees the slot. A graceful shutdown waits for it, as it does for a job.
#[must_use]
pub struct Permit<S: Sender> {
    sender: S,
    /// Absent only while `submit` uses it up.
    slot: Option<Reservation>,
}

impl<S: Sender> Permit<S> {
    /// Reserves a slot through `sender`.
    pub fn new(sender: S) -> Result<Self, Error> {
        Ok(Self { slot: Some(sender.reserve_slot()?), sender })
    }

    /// Queues the task and wakes the loop. Only a loop that has ended gives it back.
    pub fn submit(mut self, task: S::Task) -> Result<(), Refused<S::Task>> {
        self.sender.deliver(task, self.slot.take().map_or(Delivery::Urgent, Delivery::Reserved))
    }
}

impl<S: Sender> Drop for Permit<S> {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take() {
            self.sender.release_slot(slot);
        }
    }
}

impl<S: Sender> fmt::Debug for Permit<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Permit")
    }
}
