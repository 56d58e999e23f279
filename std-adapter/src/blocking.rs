//! Threads for work that would stall a loop.

use crate::inbox::{Handle, lock};
use crate::resolver::ask_system;
use ioratio_core::port::Sender;
use ioratio_core::{ConfigError, Error, Id, Refused};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::{fmt, thread};

/// A bounded pool of threads whose results come back to a loop as tasks.
///
/// A job takes its slot in the loop's inbox when it is accepted, so its result is never refused,
/// and a graceful shutdown waits for it. Clones share the threads, among several loops too. Threads
/// start as they are needed, and end when the last clone is dropped and their work is done.
///
/// ```
/// use ioratio_std::{BlockingPool, Builder, Context, Error, Handler, Shutdown};
///
/// struct Sizes(Vec<Result<usize, Error>>);
///
/// impl Handler for Sizes {
///     type State = ();
///     type Task = Result<usize, Error>;
///     type Timer = ();
///
///     fn on_task(&mut self, _: &mut Context<Self>, size: Self::Task) -> Result<(), Error> {
///         self.0.push(size);
///         Ok(())
///     }
/// }
///
/// let pool = BlockingPool::new(4, 64)?;
/// let mut event_loop = Builder::new().build(Sizes(Vec::new()))?;
/// pool.submit(event_loop.handle(), || "slow".len(), |size| size)?;
/// event_loop.handle().shut_down(Shutdown::default());
/// event_loop.run()?;
/// assert_eq!(event_loop.handler().0, [Ok(4)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct BlockingPool(Arc<Owner>);

/// Held by the pool's clones and not by its threads.
struct Owner(Arc<Pool>);

struct Pool {
    most_threads: usize,
    most_jobs: usize,
    state: Mutex<State>,
    changed: Condvar,
}

/// A connection of one loop. A job holds its loop's handle, so the address is not used again
/// while the job waits.
type Lane = (usize, Id);

struct Job {
    lane: Option<Lane>,
    run: Box<dyn FnOnce(&Pool) + Send>,
}

#[derive(Default)]
struct State {
    ready: VecDeque<Job>,
    /// For each lane with a job ready or running, those behind it.
    lanes: HashMap<Lane, VecDeque<Job>>,
    unfinished: usize,
    threads: usize,
    idle_threads: usize,
    closed: bool,
}

impl BlockingPool {
    /// A pool of at most `threads` threads, with room for `queue` more jobs to wait.
    pub fn new(threads: usize, queue: usize) -> Result<Self, ConfigError> {
        if threads == 0 {
            return Err(ConfigError::new("threads", "must be at least 1"));
        }
        Ok(Self(Arc::new(Owner(Arc::new(Pool {
            most_threads: threads,
            most_jobs: threads.saturating_add(queue),
            state: Mutex::default(),
            changed: Condvar::new(),
        })))))
    }

    /// Runs `job` on the pool, and submits what `into_task` makes of its result to `handle`'s loop.
    /// A job that panics has the result [`Error::Panicked`]. A panic in `into_task` leaves no task,
    /// and goes to [`on_failure`](crate::Handler::on_failure).
    ///
    /// The job is handed back with [`Error::Full`] if the pool or the inbox is, [`Error::Closed`]
    /// if the loop has ended, and [`Error::Exhausted`] if no thread can be had.
    pub fn submit<T: Send, R, J: FnOnce() -> R + Send + 'static>(
        &self,
        handle: &Handle<T>,
        job: J,
        into_task: impl FnOnce(Result<R, Error>) -> T + Send + 'static,
    ) -> Result<(), Refused<J>> {
        self.enqueue(handle, None, job, into_task)
    }

    /// Like [`submit`](Self::submit), but the jobs for one connection run one at a time, and their
    /// results arrive in order. A result arrives even if the connection has closed since.
    pub fn submit_for<T: Send, R, J: FnOnce() -> R + Send + 'static>(
        &self,
        handle: &Handle<T>,
        connection: Id,
        job: J,
        into_task: impl FnOnce(Result<R, Error>) -> T + Send + 'static,
    ) -> Result<(), Refused<J>> {
        let lane = (std::ptr::from_ref(handle.any_loop()).addr(), connection);
        self.enqueue(handle, Some(lane), job, into_task)
    }

    /// Looks a host name up on the pool. The result is the addresses to
    /// [connect](crate::Context::connect) to, at least one and the best first, or
    /// [`Error::NotFound`].
    pub fn resolve<T: Send>(
        &self,
        handle: &Handle<T>,
        host: &str,
        port: u16,
        into_task: impl FnOnce(Result<Vec<SocketAddr>, Error>) -> T + Send + 'static,
    ) -> Result<(), Error> {
        let host = host.to_owned();
        let look_up = move || ask_system(&host, port);
        Ok(self.submit(handle, look_up, |result| into_task(result.flatten()))?)
    }

    fn enqueue<T: Send, R, J: FnOnce() -> R + Send + 'static>(
        &self,
        handle: &Handle<T>,
        lane: Option<Lane>,
        job: J,
        into_task: impl FnOnce(Result<R, Error>) -> T + Send + 'static,
    ) -> Result<(), Refused<J>> {
        let pool = &self.0.0;
        let mut state = lock(&pool.state);
        let permit = match pool.make_room(&mut state, lane).and_then(|()| handle.reserve()) {
            Ok(permit) => permit,
            Err(reason) => return Err(Refused::new(job, reason)),
        };
        let handle = handle.clone();
        let run = Box::new(move |pool: &Pool| {
            let result = catch_unwind(AssertUnwindSafe(job)).map_err(|_| Error::Panicked);
            let task = catch_unwind(AssertUnwindSafe(|| into_task(result)));
            // Before the loop hears of it, so that the next job finds the room.
            lock(&pool.state).unfinished -= 1;
            match task {
                // Only a loop that has ended refuses it.
                Ok(task) => _ = permit.submit(task),
                Err(_) => lock(&handle.any_loop().untyped().failed_jobs).push(handle.path()),
            }
        });
        pool.push(&mut state, Job { lane, run });
        Ok(())
    }

    /// Runs `job`, and gives `finish` its result on the same thread.
    #[cfg(feature = "futures")]
    pub(crate) fn run_then<R>(
        &self,
        job: impl FnOnce() -> R + Send + 'static,
        finish: impl FnOnce(Result<R, Error>) + Send + 'static,
    ) -> Result<(), Error> {
        let pool = &self.0.0;
        let mut state = lock(&pool.state);
        pool.make_room(&mut state, None)?;
        let run = Box::new(move |pool: &Pool| {
            let result = catch_unwind(AssertUnwindSafe(job)).map_err(|_| Error::Panicked);
            lock(&pool.state).unfinished -= 1;
            finish(result);
        });
        pool.push(&mut state, Job { lane: None, run });
        Ok(())
    }
}

impl Pool {
    fn push(&self, state: &mut State, job: Job) {
        state.unfinished += 1;
        match job.lane.map(|lane| state.lanes.entry(lane)) {
            Some(Entry::Occupied(mut behind)) => behind.get_mut().push_back(job),
            first => {
                first.map(Entry::or_default);
                state.ready.push_back(job);
                self.changed.notify_one();
            }
        }
    }

    /// Checks the bound, and starts a thread if the job would otherwise wait for one.
    fn make_room(self: &Arc<Self>, state: &mut State, lane: Option<Lane>) -> Result<(), Error> {
        if state.unfinished >= self.most_jobs {
            return Err(Error::Full);
        }
        let waits_its_turn = lane.is_some_and(|lane| state.lanes.contains_key(&lane));
        let has_thread = state.idle_threads > state.ready.len();
        if !waits_its_turn && !has_thread && state.threads < self.most_threads {
            let pool = self.clone();
            let thread = thread::Builder::new().name("ioratio-blocking".to_owned());
            if thread.spawn(move || pool.work()).is_ok() {
                state.threads += 1;
                state.idle_threads += 1;
            }
        }
        if state.threads > 0 { Ok(()) } else { Err(Error::Exhausted) }
    }

    fn work(&self) {
        let mut state = lock(&self.state);
        loop {
            let woken = self.changed.wait_while(state, |it| it.ready.is_empty() && !it.closed);
            state = woken.unwrap_or_else(PoisonError::into_inner);
            let Some(Job { lane, run }) = state.ready.pop_front() else { return };
            state.idle_threads -= 1;
            drop(state);
            // Dropping a result that came too late runs the user's code too.
            let _ = catch_unwind(AssertUnwindSafe(|| run(self)));
            state = lock(&self.state);
            state.idle_threads += 1;
            if let Some(lane) = lane {
                match state.lanes.get_mut(&lane).and_then(VecDeque::pop_front) {
                    // At the back, so that one connection cannot keep a thread to itself.
                    Some(next) => state.ready.push_back(next),
                    None => drop(state.lanes.remove(&lane)),
                }
            }
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        lock(&self.0.state).closed = true;
        self.0.changed.notify_all();
    }
}

impl fmt::Debug for BlockingPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let State { unfinished, threads, .. } = *lock(&self.0.0.state);
        f.debug_struct("BlockingPool")
            .field("jobs", &unfinished)
            .field("threads", &threads)
            .finish()
    }
}
