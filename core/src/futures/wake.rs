//! How wakers and dropped handles reach the executor, from any thread or interrupt, with no lock.
//!
//! Each future and each socket has a cell. The first event in a cell links it into a stack, and
//! later ones only add their bits, so the stack cannot be full. Whoever pushes onto an empty stack
//! wakes the executor, and the executor takes the whole stack at once. Both sides change the
//! one word at the top, so either the executor takes the cell, or the sender finds the stack empty.
//!
//! With std, what one of the executor's own futures sends goes straight into its tables instead,
//! which costs no atomic operation.

use super::raw::{StaticWake, static_waker};
use super::tables::FutureIndex;
use crate::base::id::Key;
use crate::base::word::Word;
use core::ops::{BitOr, Deref};
use core::task::Waker;
#[cfg(feature = "std")]
use {
    super::Runtime,
    crate::inbox::remote::Remote,
    alloc::{boxed::Box, sync::Arc},
};

/// What has happened to a future or a socket since the executor last looked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Events(u32);

impl Events {
    pub const WAKE: Self = Self(1);
    pub const CANCEL: Self = Self(1 << 1);
    /// The future's join handle is dropped.
    pub const DETACH: Self = Self(1 << 2);
    pub const DROP_READER: Self = Self(1 << 3);
    pub const DROP_WRITER: Self = Self(1 << 4);
    pub const DROP_BOTH: Self = Self(Self::DROP_READER.0 | Self::DROP_WRITER.0);
    /// The socket was dropped by a panic.
    pub const UNWIND: Self = Self(1 << 5);
    /// The `embassy-time` driver has deadlines to hand over.
    #[cfg(all(feature = "embassy-time", not(feature = "std")))]
    pub const DEADLINES: Self = Self(1 << 6);

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Events {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Whose a cell is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Future(FutureIndex),
    Socket(Key),
}

/// An entry of the stack, packed into a word: the bottom, or an owner.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry(u32);

impl Entry {
    const BOTTOM: Self = Self(0);
    const FIRST_OWNER: u32 = 1;

    fn of(owner: Owner) -> Self {
        Self(match owner {
            Owner::Future(index) => Self::FIRST_OWNER + 2 * index.0,
            Owner::Socket(index) => Self::FIRST_OWNER + 2 * index.0 + 1,
        })
    }

    fn owner(self) -> Option<Owner> {
        self.0.checked_sub(Self::FIRST_OWNER).map(|number| match number % 2 {
            0 => Owner::Future(FutureIndex(number / 2)),
            _ => Owner::Socket(Key(number / 2)),
        })
    }
}

/// How the executor is woken.
pub(super) enum Notify {
    Function(fn()),
    #[cfg(feature = "std")]
    Remote(Arc<dyn Remote>, Runtime),
}

pub(super) struct WakeStack {
    top: Word,
    pub notify: Notify,
}

impl WakeStack {
    pub fn new(notify: Notify) -> Self {
        Self { top: Word::new(), notify }
    }

    pub fn wake_executor(&self) {
        match &self.notify {
            Notify::Function(raise) => raise(),
            #[cfg(feature = "std")]
            Notify::Remote(remote, _) => remote.wake_futures(),
        }
    }
}

pub(super) struct WakeCell {
    /// Not zero from just before the cell is pushed until the executor has read `next`.
    events: Word,
    next: Word,
    owner: Owner,
    stack: Shared<WakeStack>,
}

impl WakeCell {
    pub fn new(owner: Owner, stack: Shared<WakeStack>) -> Self {
        Self { events: Word::new(), next: Word::new(), owner, stack }
    }

    pub fn signal(&self, events: Events) {
        if self.events.or(events.0) != 0 {
            return;
        }
        let mut below = self.stack.top.get();
        // It repeats only if another sender, or the executor, has got through meanwhile.
        loop {
            self.next.set(below);
            match self.stack.top.set_if(below, Entry::of(self.owner).0) {
                found if found == below => break,
                found => below = found,
            }
        }
        if Entry(below) == Entry::BOTTOM {
            self.stack.wake_executor();
        }
    }
}

impl StaticWake for WakeCell {
    fn wake(&self) {
        self.signal(Events::WAKE);
    }
}

#[cfg(feature = "std")]
impl alloc::task::Wake for WakeCell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    #[inline(always)]
    fn wake_by_ref(self: &Arc<Self>) {
        if let (Owner::Future(index), Notify::Remote(.., runtime)) =
            (self.owner, &self.stack.notify)
            && runtime.deliver(index, Events::WAKE)
        {
            return;
        }
        self.signal(Events::WAKE);
    }
}

/// A value that outlives every waker and handle, even one whose executor is gone.
pub(super) enum Shared<T: 'static> {
    Static(&'static T),
    #[cfg(feature = "std")]
    Counted(Arc<T>),
}

impl Shared<WakeCell> {
    pub fn into_waker(self) -> Waker {
        match self {
            Self::Static(cell) => static_waker(cell),
            #[cfg(feature = "std")]
            Self::Counted(cell) => Waker::from(cell),
        }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Static(value) => Self::Static(value),
            #[cfg(feature = "std")]
            Self::Counted(value) => Self::Counted(value.clone()),
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Static(value) => value,
            #[cfg(feature = "std")]
            Self::Counted(value) => value,
        }
    }
}

pub(super) enum CellTable {
    Static(&'static [WakeCell]),
    #[cfg(feature = "std")]
    Counted(Box<[Arc<WakeCell>]>),
}

/// The executor's side of the stack.
pub(super) struct Cells {
    pub stack: Shared<WakeStack>,
    pub futures: CellTable,
    pub sockets: CellTable,
    /// A waker for each counted cell of a future, so that a poll need not touch the count.
    #[cfg(feature = "std")]
    pub wakers: Box<[Waker]>,
}

impl Cells {
    #[inline]
    pub fn share(&self, owner: Owner) -> Shared<WakeCell> {
        match self.locate(owner) {
            (CellTable::Static(cells), index) => Shared::Static(&cells[index]),
            #[cfg(feature = "std")]
            (CellTable::Counted(cells), index) => Shared::Counted(cells[index].clone()),
        }
    }

    /// A future's own waker. That of a static cell costs nothing to make, and goes into `made`.
    #[inline(always)]
    pub fn waker<'a>(&'a self, future: FutureIndex, made: &'a mut Option<Waker>) -> &'a Waker {
        #[cfg(feature = "std")]
        if let Some(waker) = self.wakers.get(future.0 as usize) {
            return waker;
        }
        made.insert(self.share(Owner::Future(future)).into_waker())
    }

    /// Whether a future's own wakes come through the stack, like those of interrupts.
    #[inline]
    pub fn are_static(&self) -> bool {
        matches!(self.futures, CellTable::Static(_))
    }

    /// A cell that is pushed just after this says no will wake the executor.
    #[inline]
    pub fn has_events(&self) -> bool {
        Entry(self.stack.top.get()) != Entry::BOTTOM
    }

    /// Empties the stack, and visits each cell in the order in which they were pushed.
    pub fn take_all(&self, mut visit: impl FnMut(Owner, Events)) {
        let mut newest = Entry(self.stack.top.take());
        let mut oldest = Entry::BOTTOM;
        while let Some(owner) = newest.owner() {
            let next = &self.get(owner).next;
            let below = Entry(next.get());
            next.set(oldest.0);
            (oldest, newest) = (newest, below);
        }
        while let Some(owner) = oldest.owner() {
            let cell = self.get(owner);
            // First, since a cell with no events can be pushed again at once.
            oldest = Entry(cell.next.get());
            visit(owner, Events(cell.events.take()));
        }
    }

    fn get(&self, owner: Owner) -> &WakeCell {
        match self.locate(owner) {
            (CellTable::Static(cells), index) => &cells[index],
            #[cfg(feature = "std")]
            (CellTable::Counted(cells), index) => &cells[index],
        }
    }

    #[inline]
    fn locate(&self, owner: Owner) -> (&CellTable, usize) {
        match owner {
            Owner::Future(index) => (&self.futures, index.0 as usize),
            Owner::Socket(index) => (&self.sockets, index.0 as usize),
        }
    }
}
