//! Making an executor.

use super::Runtime;
use super::storage::FutureStorage;
use super::wake::Notify;
use crate::base::error::Error;
use core::fmt;
#[cfg(feature = "std")]
use {
    super::{Stream, thread::Key},
    crate::base::id::Id,
    crate::handler::Context,
    alloc::{boxed::Box, vec::Vec},
    core::panic::Location,
};

/// Makes a future on the loop's thread, and spawns it.
#[cfg(feature = "std")]
pub(super) type Starter = Box<dyn FnOnce(Runtime) -> Result<(), Error> + Send>;
#[cfg(feature = "std")]
type Acceptor = Box<dyn FnMut(Runtime, Stream, Id) -> Result<(), Error> + Send>;

/// What all of an executor's futures run inside, as [`Executor::prepare_with`] sets it. It must
/// call its argument once.
#[cfg(feature = "std")]
pub type Surroundings = Box<dyn Fn(&mut dyn FnMut())>;

/// A handler that runs futures, alone on a loop or as a part of a tuple.
///
/// It keeps one of the loop's timers, and usually one place in its task queue. Once it has started,
/// its loop must stay on one thread; the futures need not be `Send`.
///
/// A panic ends only its own future, and aborts the streams that the future held. A graceful
/// shutdown closes the listeners, closes each stream once it is quiet and owes no reply, and then
/// drops the futures that are left.
pub struct Executor {
    pub(super) runtime: Runtime,
    pub(super) polls_at_once: bool,
    pub(super) untold_loss: Option<Error>,
    #[cfg(feature = "std")]
    capacity: Option<usize>,
    #[cfg(feature = "std")]
    starters: Vec<Starter>,
    #[cfg(feature = "std")]
    pub(super) acceptor: Option<(Acceptor, &'static Location<'static>)>,
}

impl Executor {
    /// An executor that needs no allocator. `wake` calls [`Inbox::wake_futures`](crate::Inbox::wake_futures);
    /// wakers call it, from interrupts too. Its loop must run on the thread that makes it.
    /// With too few `SOCKETS` for that loop, its start fails with [`Error::InvalidArgument`].
    ///
    /// ```
    /// use ioratio_core::futures::{Executor, FutureStorage, Task};
    /// use ioratio_core::Inbox;
    ///
    /// static INBOX: Inbox<Task, 1> = Inbox::new();
    ///
    /// // Two futures of 256 bytes. Firmware takes this from a `ConstStaticCell`.
    /// let storage: &mut FutureStorage<2, 256> = Box::leak(Box::new(FutureStorage::new()));
    /// let executor = Executor::with_storage(storage, || INBOX.wake_futures());
    /// assert!(executor.runtime().spawn(async {}).is_ok());
    /// ```
    pub fn with_storage<
        const FUTURES: usize,
        const BYTES: usize,
        const SOCKETS: usize,
        const SLEEPS: usize,
    >(
        storage: &'static mut FutureStorage<FUTURES, BYTES, SOCKETS, SLEEPS>,
        wake: fn(),
    ) -> Self {
        let scheduler = storage.build(Notify::Function(wake));
        #[cfg(feature = "std")]
        {
            let executor = Self::new();
            executor.runtime.0.register(scheduler);
            executor
        }
        #[cfg(not(feature = "std"))]
        Self { runtime: Runtime(scheduler), polls_at_once: true, untold_loss: None }
    }

    /// The way to this executor, for its futures and for other handlers on its loop.
    pub fn runtime(&self) -> Runtime {
        self.runtime
    }

    /// Once the loop has ended: why a stream lost output that no future was told of, if one did.
    /// A client that went away before the shutdown does not count.
    pub fn lost_output(&self) -> Option<Error> {
        self.untold_loss
    }

    /// Whether a future that its own socket woke is polled in that callback, as I/O. On by default.
    ///
    /// Off, every poll is a task. That holds slow request handling to the tasks' share, but a
    /// socket whose future has to wait a turn costs two more system calls.
    pub fn poll_at_once(mut self, at_once: bool) -> Self {
        self.polls_at_once = at_once;
        self
    }

    /// Gives the `embassy-time` driver its clock, which must be the board's, and has this executor
    /// keep its deadlines. With std the driver finds the running loop itself, and ignores this.
    #[cfg(feature = "embassy-time")]
    pub fn drive_embassy_time(self, now: fn() -> crate::base::time::Instant) -> Self {
        super::traits::embassy::install(self.runtime, now);
        self
    }
}

#[cfg(feature = "std")]
impl Executor {
    /// Fewer than this would save little.
    const FEWEST_BY_DEFAULT: usize = 1024;
    const SPARE: usize = 64;
    /// A cell's number has to fit a word.
    const MOST_FUTURES: usize = 1 << 30;

    /// An executor that boxes its futures, for a loop of `ioratio-std` or of the simulator. It
    /// allocates its tables when the loop starts.
    pub fn new() -> Self {
        let runtime = Runtime(Key::new());
        Self {
            runtime,
            polls_at_once: true,
            untold_loss: None,
            capacity: None,
            starters: Vec::new(),
            acceptor: None,
        }
    }

    /// How many futures fit. By default that is two and a quarter for each of the loop's connections,
    /// and at least 1,024. New clients wait while no more than a sixteenth is free.
    ///
    /// With zero the loop's start fails with [`Error::InvalidArgument`], and with too many with
    /// [`Error::Exhausted`].
    pub fn capacity(mut self, futures: usize) -> Self {
        self.capacity = Some(futures);
        self
    }

    /// Spawns the future that `make` returns when the loop starts, on the loop's thread.
    ///
    /// ```
    /// # use ioratio_core::futures::Executor;
    /// # use core::time::Duration;
    /// let executor = Executor::new().start_with(async |runtime| {
    ///     runtime.sleep(Duration::from_secs(1)).await;
    /// });
    /// ```
    #[track_caller]
    pub fn start_with<F>(mut self, make: impl FnOnce(Runtime) -> F + Send + 'static) -> Self
    where
        F: Future<Output: 'static> + 'static,
    {
        self.starters.push(starter(make));
        self
    }

    /// Runs `prepare` when the loop starts, ahead of all else, and then every poll inside what it
    /// returns. This is how another runtime's context is entered. An executor takes only one.
    pub fn prepare_with(
        mut self,
        prepare: impl FnOnce(Runtime) -> Result<Surroundings, Error> + Send + 'static,
    ) -> Self {
        let starter = move |runtime: Runtime| {
            runtime.scheduler()?.surroundings.set(prepare(runtime)?).or(Err(Error::InvalidArgument))
        };
        self.starters.insert(0, Box::new(starter));
        self
    }

    /// Spawns a future for each connection of the listeners that were opened outside any future: a
    /// group's, or one opened through the loop's context. While futures are short, clients
    /// wait.
    #[track_caller]
    pub fn serve<F>(mut self, mut make: impl FnMut(Stream) -> F + Send + 'static) -> Self
    where
        F: Future<Output: 'static> + 'static,
    {
        let origin = Location::caller();
        self.acceptor = Some((
            Box::new(move |runtime, stream, listener| {
                runtime.spawn_or_queue(
                    origin,
                    make(stream),
                    super::tables::Claim::Client,
                    Some(listener),
                )
            }),
            origin,
        ));
        self
    }

    /// Allocates the tables, unless they are static, and returns what is to be spawned first.
    pub(super) fn allocate(&mut self, cx: &mut Context<Self>) -> Result<Vec<Starter>, Error> {
        if self.runtime.scheduler().is_err() {
            let connections = cx.metrics().connection_capacity();
            let futures = match self.capacity {
                Some(0) => return Err(Error::InvalidArgument),
                Some(futures) => futures,
                None => {
                    (2 * connections + connections / 4 + Self::SPARE).max(Self::FEWEST_BY_DEFAULT)
                }
            };
            let notify = Notify::Remote(cx.remote().ok_or(Error::Unsupported)?, self.runtime);
            let sockets = cx.core.keys.capacity();
            let allocate = || super::storage::allocate(futures, sockets, notify);
            let scheduler = (futures <= Self::MOST_FUTURES).then(allocate).flatten();
            self.runtime.0.register(scheduler.ok_or(Error::Exhausted)?);
        }
        Ok(core::mem::take(&mut self.starters))
    }
}

#[cfg(feature = "std")]
#[track_caller]
pub(super) fn starter<F>(make: impl FnOnce(Runtime) -> F + Send + 'static) -> Starter
where
    F: Future<Output: 'static> + 'static,
{
    let origin = Location::caller();
    Box::new(move |runtime| Ok(runtime.spawn_from(origin, make(runtime)).map(drop)?))
}

#[cfg(feature = "std")]
impl Default for Executor {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(feature = "std")]
impl Drop for Executor {
    fn drop(&mut self) {
        self.runtime.0.unregister();
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").finish_non_exhaustive()
    }
}
