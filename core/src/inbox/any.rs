//! What every inbox provides, and the sending that is built on it.

use super::queue::{InboxQueue, Queue, Shutdown};
use super::signals::{Flag, InboxSignals, LoopState, Pending};
use crate::base::error::{Error, Refused};
use crate::base::part::PartPath;

/// An inbox of any platform: its signals, its queue under a lock, and the way to wake its loop.
///
/// [`Inbox`](crate::Inbox) is the one for bare metal. An adapter for an operating system writes
/// its own, and gets the senders' side from [`InboxExt`].
pub trait AnyInbox {
    /// What is submitted.
    type Task;
    /// What holds it: a [`Ring`](crate::port::Ring), or a `heapless::Deque`.
    type Queue: Queue<Task = Self::Task>;

    /// The same signals on every call.
    fn signals(&self) -> &InboxSignals;

    /// Runs `access` with the queue locked. It is short and runs no user code.
    fn lock<R>(&self, access: impl FnOnce(&mut InboxQueue<Self::Queue>) -> R) -> R;

    /// Ends the selector's current wait, or else its next. Called at most once a sleep, perhaps
    /// from an interrupt or a signal handler.
    fn wake(&self);

    /// Called after the inbox gained room or the state changed, for threads that wait on either.
    fn notify(&self) {}

    /// Called when a turn has run a large batch from the inbox and has nothing else to do, before
    /// it looks for more. The place to give a sender in full flow a moment undisturbed.
    fn expect_more(&self) {}

    /// A request to shut down that a signal handler, which can take no lock, has left with the
    /// inbox. The loop asks after [`InboxExt::signal_shutdown`].
    fn signalled_shutdown(&self) -> Option<Shutdown> {
        None
    }

    /// The part whose job has panicked in making its task, if one has yet to be told. The loop asks
    /// after [`InboxExt::release`].
    fn take_failed_job(&self) -> Option<PartPath> {
        None
    }

    /// Called when a request begins the shutdown or hastens its end, for loops that end together.
    fn shutting_down(&self, _request: Shutdown) {}
}

/// A slot of the inbox, set aside for the result of a job. A graceful shutdown waits for it.
///
/// It must go back through [`InboxExt::fulfil`] or [`InboxExt::release`] of the inbox that gave it.
#[derive(Debug)]
#[must_use]
pub struct Reservation(());

/// The senders' side of every [`AnyInbox`].
pub trait InboxExt: AnyInbox {
    /// Queues a task, and wakes the loop if it sleeps.
    #[inline]
    fn enqueue(&self, task: Self::Task) -> Result<(), Refused<Self::Task>> {
        self.lock(|queue| queue.push(task))?;
        announce(self, Pending::TASKS);
        Ok(())
    }

    /// Queues a task, to run when the loop is next awake.
    #[inline]
    fn enqueue_lazy(&self, task: Self::Task) -> Result<(), Refused<Self::Task>> {
        self.lock(|queue| queue.push(task))?;
        announce(self, Pending::LAZY_TASKS);
        Ok(())
    }

    /// Raises a flag, taking no lock.
    #[inline]
    fn raise_flag(&self, flag: Flag) {
        if self.signals().raise(flag) {
            self.wake();
        }
    }

    /// Asks the loop to shut down.
    fn request_shutdown(&self, shutdown: Shutdown) {
        self.lock(|queue| {
            shutdown.merge_into(&mut queue.request);
            self.signals().advance(LoopState::ShuttingDown);
        });
        announce(self, Pending::SHUTDOWN);
    }

    /// Has the loop ask for [`AnyInbox::signalled_shutdown`], taking no lock.
    fn signal_shutdown(&self) {
        if self.signals().announce(Pending::SHUTDOWN) {
            self.wake();
        }
    }

    /// Sets a slot aside.
    fn reserve(&self) -> Result<Reservation, Error> {
        self.lock(|queue| match queue.refusal() {
            Some(reason) => Err(reason),
            None => {
                queue.reserved += 1;
                Ok(Reservation(()))
            }
        })
    }

    /// Queues a task in a slot that was set aside. Only a loop that has ended refuses it.
    fn fulfil(&self, _: Reservation, task: Self::Task) -> Result<(), Refused<Self::Task>> {
        self.lock(|queue| {
            queue.reserved = queue.reserved.saturating_sub(1);
            queue.push(task)
        })?;
        announce(self, Pending::TASKS);
        Ok(())
    }

    /// Gives a slot back unused.
    fn release(&self, _: Reservation) {
        self.lock(|queue| queue.reserved = queue.reserved.saturating_sub(1));
        self.notify();
        // A shutdown may be waiting for this job alone.
        announce(self, Pending::SHUTDOWN);
    }

    /// Refuses further tasks, unless one is queued. Returns whether it does.
    fn close_if_empty(&self) -> bool {
        self.lock(|queue| {
            queue.closed |= queue.held() == 0;
            queue.closed
        })
    }

    /// For a loop that died without shutting down: refuses further tasks, drops those that are
    /// queued, and shows the loop as terminated.
    fn abandon(&self) {
        self.lock(|queue| {
            queue.closed = true;
            self.signals().advance(LoopState::Terminated);
        });
        self.notify();
        while self.lock(InboxQueue::pop).is_some() {}
    }
}

impl<L: AnyInbox + ?Sized> InboxExt for L {}

#[inline(always)]
fn announce(inbox: &(impl AnyInbox + ?Sized), pending: Pending) {
    if inbox.signals().announce_queued(pending) {
        inbox.wake();
    }
}
