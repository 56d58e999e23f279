//! The inbox that a loop shares with its handles.

use super::room::{RoomWatchers, Watcher};
use super::untyped::{Apart, Untyped};
use crate::os::Waker;
use ioratio_core::port::{AnyInbox, InboxExt, InboxQueue, InboxSignals, PartPath, Ring};
use ioratio_core::{Error, LoopState, Metrics, Shutdown};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// No user code runs under these locks, so a poisoned one guards nothing half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Costs about as much as going to sleep and being woken would.
const GATHERING: Duration = Duration::from_micros(10);

/// Starts the thread of a spawned loop.
pub(crate) type Starter = Box<dyn FnOnce() -> io::Result<()> + Send>;

/// Passes a request to shut down on to every loop of a group.
pub(crate) type Relay = Arc<dyn Fn(Shutdown) + Send + Sync>;

pub(crate) struct SharedInbox<T: 'static> {
    pub starter: Mutex<Option<Starter>>,
    /// The shutdown that a signal asks for. A group's worker has none, and heeds only impatience.
    pub on_signal: OnceLock<Option<Shutdown>>,
    is_signalled: AtomicBool,
    /// Ctrl-C has come after an earlier signal.
    is_impatient: AtomicBool,
    pub group: OnceLock<Relay>,
    queue: Apart<Mutex<InboxQueue<Ring<T>>>>,
    pub untyped: Arc<Untyped>,
    /// Threads in `wait_until`. Notifying a condition variable is a system call even with none.
    waiters: AtomicUsize,
    changed: Condvar,
    room_watchers: RoomWatchers,
    pub(super) metrics: Mutex<Metrics>,
}

impl<T> SharedInbox<T> {
    pub fn new(name: String, inbox: Ring<T>, waker: Waker) -> Self {
        Self {
            starter: Mutex::new(None),
            on_signal: OnceLock::new(),
            is_signalled: AtomicBool::new(false),
            is_impatient: AtomicBool::new(false),
            group: OnceLock::new(),
            queue: Apart(Mutex::new(InboxQueue::new(inbox))),
            untyped: Arc::new(Untyped::new(name, waker)),
            waiters: AtomicUsize::new(0),
            changed: Condvar::new(),
            room_watchers: RoomWatchers::new(),
            metrics: Mutex::default(),
        }
    }

    /// What it allocates besides itself and the queue.
    pub const EXTRA_BYTES: usize = size_of::<Untyped>()
        + align_of::<Untyped>()
        + RoomWatchers::CAPACITY * size_of::<Watcher>();

    /// For the handler of a signal that shuts the loop down. It neither waits, allocates nor panics.
    #[cfg(feature = "signals")]
    pub fn note_signal(&self, is_ctrl_c: bool) {
        // A person who presses Ctrl-C again wants out. A supervisor may just repeat itself.
        if self.is_signalled.swap(true, Relaxed) && is_ctrl_c {
            self.is_impatient.store(true, Relaxed);
        }
        self.signal_shutdown();
    }

    /// Waits for something that only the loop brings about.
    fn wait_until(
        &self,
        timeout: Duration,
        holds: impl Fn(&InboxQueue<Ring<T>>) -> bool,
    ) -> Result<(), Error> {
        let queue = lock(&self.queue.0);
        if holds(&queue) {
            return Ok(());
        } else if self.untyped.is_on_loop() {
            return Err(Error::WouldDeadlock);
        }
        // The loop changes things under this lock and reads the count afterwards, so it sees this.
        self.waiters.fetch_add(1, Relaxed);
        let waited = self.changed.wait_timeout_while(queue, timeout, |queue| !holds(queue));
        self.waiters.fetch_sub(1, Relaxed);
        let (_queue, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
        if outcome.timed_out() { Err(Error::TimedOut) } else { Ok(()) }
    }
}

/// All that a handle needs of its loop, but for the tasks. A part's handle holds its loop as this,
/// since it does not know the loop's task type.
pub(crate) trait AnyLoop {
    fn untyped(&self) -> &Arc<Untyped>;
    fn state(&self) -> LoopState;
    /// The last published metrics, with the inbox as it is now: a loop that is stuck publishes
    /// nothing, and that is when its backlog matters most.
    fn metrics(&self) -> Metrics;
    /// Starts a spawned loop's thread, if it has none yet.
    fn start(&self) -> io::Result<()>;
    fn shut_down(&self, shutdown: Shutdown);
    fn wait_for_end(&self, timeout: Duration) -> Result<(), Error>;
    fn wait_for_room(&self, timeout: Duration) -> Result<(), Error>;
    /// Returns whether there is room already, in which case the watcher is not kept.
    fn watch_for_room(&self, watcher: Watcher) -> Result<bool, Error>;
}

impl<T> AnyLoop for SharedInbox<T> {
    fn untyped(&self) -> &Arc<Untyped> {
        &self.untyped
    }

    #[inline]
    fn state(&self) -> LoopState {
        self.signals().state()
    }

    fn metrics(&self) -> Metrics {
        let mut metrics = *lock(&self.metrics);
        self.lock(|queue| queue.measure(&mut metrics));
        metrics
    }

    fn start(&self) -> io::Result<()> {
        if self.untyped.is_on_loop() {
            return Ok(());
        }
        // The lock is held throughout, so whoever comes second finds the thread there.
        lock(&self.starter).take().map_or(Ok(()), |start| start())
    }

    fn shut_down(&self, shutdown: Shutdown) {
        self.request_shutdown(shutdown);
        // The loop would pass it on too, but it may be stuck or dead.
        self.shutting_down(shutdown);
        // A loop that never started ends too. If no thread can be had, it ends here.
        let _ = self.start();
    }

    fn wait_for_end(&self, timeout: Duration) -> Result<(), Error> {
        self.wait_until(timeout, |_| self.state() == LoopState::Terminated)
    }

    fn wait_for_room(&self, timeout: Duration) -> Result<(), Error> {
        self.wait_until(timeout, |queue| !is_full(queue))
    }

    fn watch_for_room(&self, watcher: Watcher) -> Result<bool, Error> {
        self.lock(|queue| match is_full(queue) {
            true => self.room_watchers.add(watcher).map(|()| false),
            false => Ok(true),
        })
    }
}

/// An inbox that has closed is not full: whoever waits for it must find that out.
fn is_full<T>(queue: &InboxQueue<Ring<T>>) -> bool {
    queue.refusal() == Some(Error::Full)
}

impl<T> AnyInbox for SharedInbox<T> {
    type Task = T;
    type Queue = Ring<T>;

    #[inline]
    fn signals(&self) -> &InboxSignals {
        &self.untyped.signals.0
    }

    #[inline]
    fn lock<R>(&self, access: impl FnOnce(&mut InboxQueue<Ring<T>>) -> R) -> R {
        access(&mut lock(&self.queue.0))
    }

    fn wake(&self) {
        (self.untyped.waker)();
    }

    #[inline]
    fn notify(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.changed.notify_all();
        }
        if !self.room_watchers.is_empty() && !self.lock(|queue| is_full(queue)) {
            self.room_watchers.tell_all();
        }
    }

    /// Each look at the inbox takes the sender's cache lines away, and each sleep costs it a system
    /// call. Looking too eagerly halves the rate at which it can submit.
    fn expect_more(&self) {
        let start = Instant::now();
        while start.elapsed() < GATHERING {
            std::hint::spin_loop();
        }
    }

    fn signalled_shutdown(&self) -> Option<Shutdown> {
        // The signal handler stores this before it announces the shutdown, so the loop sees it.
        let shutdown = self.on_signal.get()?;
        if self.is_impatient.load(Relaxed) {
            return Some(Shutdown::NOW);
        }
        shutdown.filter(|_| self.is_signalled.load(Relaxed))
    }

    fn take_failed_job(&self) -> Option<PartPath> {
        lock(&self.untyped.failed_jobs).pop()
    }

    fn shutting_down(&self, request: Shutdown) {
        if let Some(relay) = self.group.get() {
            relay(request);
        }
    }
}
