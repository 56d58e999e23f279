//! The inbox that a loop shares with its handles.

use super::progress::Progress;
use super::room::{RoomWatchers, Watcher};
use crate::os::Waker;
use ioratio_core::port::{AnyInbox, InboxExt, InboxQueue, InboxSignals, PartPath, Ring};
use ioratio_core::{Error, LoopState, Metrics, Shutdown};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{io, ptr};

/// No user code runs under these locks, so a poisoned one guards nothing half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Costs about as much as going to sleep and being woken would.
const GATHERING: Duration = Duration::from_micros(10);

/// Keeps a value that senders use off the cache lines that the loop writes in every turn.
#[repr(align(128))]
struct Apart<T>(T);

/// Which thread is running a loop.
#[derive(Default)]
pub(crate) struct LoopThread(AtomicUsize);

impl LoopThread {
    #[inline]
    pub fn claim(&self) {
        self.0.store(Self::current(), Relaxed);
    }

    pub fn clear(&self) {
        self.0.store(0, Relaxed);
    }

    #[inline]
    pub fn is_current(&self) -> bool {
        self.0.load(Relaxed) == Self::current()
    }

    /// Unlike `thread::current`, this neither allocates nor counts references.
    #[inline]
    fn current() -> usize {
        thread_local!(static MARKER: u8 = const { 0 });
        MARKER.with(|marker| ptr::from_ref(marker).addr())
    }
}

/// Starts the thread of a spawned loop.
pub(crate) type Starter = Box<dyn FnOnce() -> io::Result<()> + Send>;

/// Passes a request to shut down on to every loop of a group.
pub(crate) type Relay = Arc<dyn Fn(Shutdown) + Send + Sync>;

/// What the signals that shut a loop down have asked for.
#[derive(Default)]
pub(crate) struct Signalled {
    pub has_come: AtomicBool,
    /// Ctrl-C has come after an earlier signal.
    pub is_impatient: AtomicBool,
}

/// What holds no task, and so can go to any thread inside a future's waker.
pub(crate) struct Untyped {
    pub(super) progress: Progress,
    signals: Apart<InboxSignals>,
    waker: Waker,
}

#[cfg(feature = "futures")]
impl ioratio_core::port::Remote for Untyped {
    fn signals(&self) -> &InboxSignals {
        &self.signals.0
    }

    fn wake(&self) {
        self.waker.wake();
    }

    fn note_poll(&self, origin: &'static std::panic::Location<'static>) {
        self.progress.note_poll(origin);
    }
}

pub(crate) struct SharedInbox<T: 'static> {
    name: String,
    pub thread: Arc<LoopThread>,
    pub starter: Mutex<Option<Starter>>,
    /// The shutdown that a signal asks for, and whether one has come.
    pub on_signal: OnceLock<(Option<Shutdown>, Arc<Signalled>)>,
    pub group: OnceLock<Relay>,
    queue: Apart<Mutex<InboxQueue<Ring<T>>>>,
    pub untyped: Arc<Untyped>,
    /// Threads in `wait_until`. Notifying a condition variable is a system call even with none.
    waiters: AtomicUsize,
    changed: Condvar,
    room_watchers: RoomWatchers,
    failed_jobs: Mutex<Vec<PartPath>>,
    pub(super) metrics: Mutex<Metrics>,
}

impl<T> SharedInbox<T> {
    pub fn new(name: String, inbox: Ring<T>, waker: Waker) -> Self {
        Self {
            name,
            thread: Arc::default(),
            starter: Mutex::new(None),
            on_signal: OnceLock::new(),
            group: OnceLock::new(),
            queue: Apart(Mutex::new(InboxQueue::new(inbox))),
            untyped: Arc::new(Untyped {
                progress: Progress::default(),
                signals: Apart(InboxSignals::new()),
                waker,
            }),
            waiters: AtomicUsize::new(0),
            changed: Condvar::new(),
            room_watchers: RoomWatchers::new(),
            failed_jobs: Mutex::default(),
            metrics: Mutex::default(),
        }
    }

    /// What it allocates besides itself and the queue.
    pub const EXTRA_BYTES: usize = size_of::<Untyped>()
        + align_of::<Untyped>()
        + RoomWatchers::CAPACITY * size_of::<Watcher>();

    /// Waits for something that only the loop brings about.
    fn wait_until(
        &self,
        timeout: Duration,
        holds: impl Fn(&InboxQueue<Ring<T>>) -> bool,
    ) -> Result<(), Error> {
        let queue = lock(&self.queue.0);
        if holds(&queue) {
            return Ok(());
        } else if self.thread.is_current() {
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
    fn name(&self) -> &str;
    fn thread(&self) -> &Arc<LoopThread>;
    fn progress(&self) -> &Progress;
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
    /// Has `part` told of a panic. The loop looks once the job has given up its slot.
    fn note_failed_job(&self, part: PartPath);
}

impl<T> AnyLoop for SharedInbox<T> {
    fn name(&self) -> &str {
        &self.name
    }

    fn thread(&self) -> &Arc<LoopThread> {
        &self.thread
    }

    fn progress(&self) -> &Progress {
        &self.untyped.progress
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
        if self.thread.is_current() {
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

    fn note_failed_job(&self, part: PartPath) {
        lock(&self.failed_jobs).push(part);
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
        self.untyped.waker.wake();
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
        let (shutdown, signalled) = self.on_signal.get()?;
        if signalled.is_impatient.load(Relaxed) {
            return Some(Shutdown::NOW);
        }
        shutdown.filter(|_| signalled.has_come.load(Relaxed))
    }

    fn take_failed_job(&self) -> Option<PartPath> {
        lock(&self.failed_jobs).pop()
    }

    fn shutting_down(&self, request: Shutdown) {
        if let Some(relay) = self.group.get() {
            relay(request);
        }
    }
}
