//! The inbox for bare metal, which lives in a `static`.

use super::any::{AnyInbox, InboxExt};
use super::queue::{InboxQueue, Shutdown};
use super::sender::{PartInbox, Permit};
use super::signals::{Flag, InboxSignals, LoopState};
use crate::base::error::{Error, Refused};
use crate::base::part::Variant;
use core::cell::RefCell;
use heapless::Deque;

/// How an [`Inbox`] is locked.
pub trait Lock {
    type Cell<T>;

    fn with<T, R>(cell: &Self::Cell<T>, access: impl FnOnce(&mut T) -> R) -> R;
}

/// Locks with the `critical-section` crate. Right wherever that excludes every sender.
#[derive(Debug)]
pub enum CriticalSection {}

impl Lock for CriticalSection {
    type Cell<T> = critical_section::Mutex<RefCell<T>>;

    #[inline]
    fn with<T, R>(cell: &Self::Cell<T>, access: impl FnOnce(&mut T) -> R) -> R {
        critical_section::with(|section| access(&mut cell.borrow_ref_mut(section)))
    }
}

/// Locks with a spin lock inside a critical section, for chips whose critical section masks only
/// the core that enters it. See [`Inbox::with_spin_lock`].
#[cfg(all(feature = "spin", target_has_atomic = "8"))]
#[derive(Debug)]
pub enum Spin {}

#[cfg(all(feature = "spin", target_has_atomic = "8"))]
impl Lock for Spin {
    type Cell<T> = spin::mutex::SpinMutex<T>;

    #[inline]
    fn with<T, R>(cell: &Self::Cell<T>, access: impl FnOnce(&mut T) -> R) -> R {
        // The section comes first, or an interrupt could spin on a lock that its own core holds.
        critical_section::with(|_| access(&mut cell.lock()))
    }
}

/// Takes up to `N` tasks from interrupts and other cores. A reference to it is the loop's handle.
///
/// ```
/// # use ioratio_core::Inbox;
/// static INBOX: Inbox<u8, 1> = Inbox::new();
///
/// assert!(INBOX.submit(1).is_ok());
/// assert_eq!(INBOX.submit(2).unwrap_err().into_inner(), 2);
/// ```
pub struct Inbox<T, const N: usize, L: Lock = CriticalSection> {
    queue: L::Cell<InboxQueue<Deque<T, N>>>,
    signals: InboxSignals,
    wake: Option<fn()>,
}

impl<T, const N: usize> Inbox<T, N> {
    /// An empty inbox under a critical section.
    pub const fn new() -> Self {
        let queue = critical_section::Mutex::new(RefCell::new(InboxQueue::new(Deque::new())));
        Self { queue, signals: InboxSignals::new(), wake: None }
    }
}

#[cfg(all(feature = "spin", target_has_atomic = "8"))]
impl<T, const N: usize> Inbox<T, N, Spin> {
    /// An empty inbox that several cores can submit to.
    ///
    /// ```
    /// # use ioratio_core::{Inbox, Spin};
    /// # fn interrupt_the_loops_core() {}
    /// static INBOX: Inbox<u8, 8, Spin> =
    ///     Inbox::with_spin_lock().waking_with(interrupt_the_loops_core);
    /// ```
    pub const fn with_spin_lock() -> Self {
        let queue = spin::mutex::SpinMutex::new(InboxQueue::new(Deque::new()));
        Self { queue, signals: InboxSignals::new(), wake: None }
    }
}

impl<T, const N: usize, L: Lock> Inbox<T, N, L> {
    /// Has senders call `wake` when the loop sleeps, at most once a sleep. An interrupt on the
    /// loop's own core wakes it anyway; this is for signalling from another core.
    pub const fn waking_with(mut self, wake: fn()) -> Self {
        self.wake = Some(wake);
        self
    }

    /// Queues a task and wakes the loop. A full or closed inbox gives the task back.
    #[inline]
    pub fn submit(&self, task: T) -> Result<(), Refused<T>> {
        self.enqueue(task)
    }

    /// Like [`submit`](Self::submit), but the task waits until the loop wakes for another reason.
    #[inline]
    pub fn submit_lazy(&self, task: T) -> Result<(), Refused<T>> {
        self.enqueue_lazy(task)
    }

    /// Raises a flag. Raises that come together give one callback.
    #[inline]
    pub fn raise(&self, flag: Flag) {
        self.raise_flag(flag);
    }

    /// Has the loop's executors look for futures that were woken. It is never refused, and takes
    /// none of the flags. Give it to [`Executor::with_storage`](crate::futures::Executor::with_storage).
    #[cfg(feature = "futures")]
    pub fn wake_futures(&self) {
        if self.signals.announce(super::signals::Pending::FUTURES) {
            self.wake();
        }
    }

    /// Sets a slot aside, for a task that must not be refused for lack of room.
    pub fn reserve(&self) -> Result<Permit<&Self>, Error> {
        Permit::new(self)
    }

    /// The way in for part number `PART`, when the loop's handler is a tuple.
    pub const fn part<const PART: usize>(&self) -> PartInbox<&Self, PART>
    where
        T: Variant<PART>,
    {
        PartInbox::of(self)
    }

    /// Asks the loop to shut down. It needs no room in the inbox.
    pub fn shut_down(&self, shutdown: Shutdown) {
        self.request_shutdown(shutdown);
    }

    /// Where the loop is in its life.
    pub fn loop_state(&self) -> LoopState {
        self.signals.state()
    }
}

impl<T, const N: usize> Default for Inbox<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, const N: usize, L: Lock> core::fmt::Debug for Inbox<T, N, L> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Inbox").field("state", &self.loop_state()).finish_non_exhaustive()
    }
}

impl<T, const N: usize, L: Lock> AnyInbox for Inbox<T, N, L> {
    type Task = T;
    type Queue = Deque<T, N>;

    #[inline]
    fn signals(&self) -> &InboxSignals {
        &self.signals
    }

    #[inline]
    fn lock<R>(&self, access: impl FnOnce(&mut InboxQueue<Self::Queue>) -> R) -> R {
        L::with(&self.queue, access)
    }

    #[inline]
    fn wake(&self) {
        if let Some(wake) = self.wake {
            wake();
        }
    }
}

#[cfg(all(test, feature = "spin"))]
mod tests {
    use super::*;
    use std::thread;

    /// The spin lock as several cores meet it. The host's critical section is one global lock,
    /// which would hide it, while a core's own excludes no other core.
    enum AcrossCores {}

    impl Lock for AcrossCores {
        type Cell<T> = <Spin as Lock>::Cell<T>;

        fn with<T, R>(cell: &Self::Cell<T>, access: impl FnOnce(&mut T) -> R) -> R {
            access(&mut cell.lock())
        }
    }

    fn every_task_arrives_in_its_senders_order<L: Lock>(inbox: &Inbox<(usize, u32), 256, L>)
    where
        Inbox<(usize, u32), 256, L>: Sync,
    {
        const EACH: u32 = 5_000;
        let mut next = [0; 3];
        thread::scope(|scope| {
            for sender in 0..next.len() {
                scope.spawn(move || {
                    for number in 0..EACH {
                        while inbox
                            .submit((sender, number))
                            .is_err_and(|it| it.reason() == crate::Error::Full)
                        {
                            thread::yield_now();
                        }
                    }
                });
            }
            while next != [EACH; 3] {
                match inbox.lock(InboxQueue::pop) {
                    Some((sender, number)) if number == next[sender] => next[sender] += 1,
                    Some(_) => return inbox.abandon(),
                    None => thread::yield_now(),
                }
            }
        });
        assert_eq!(next, [EACH; 3]);
    }

    #[test]
    fn threads_share_the_spin_lock_with_and_without_a_common_critical_section() {
        every_task_arrives_in_its_senders_order(&Inbox::with_spin_lock());
        let Inbox { queue, signals, wake } = Inbox::with_spin_lock();
        every_task_arrives_in_its_senders_order::<AcrossCores>(&Inbox { queue, signals, wake });
    }
}
