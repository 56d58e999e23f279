//! Waiting for the loop's clock, and for its shutdown.

use super::Runtime;
use super::raw::Pair;
use super::scheduler::Scheduler;
use super::tables::{Line, NestedSleep, Sleeps, Waiter};
use crate::base::error::Error;
use crate::base::time::{Instant, Nanos};
use crate::inbox::signals::LoopState;
use crate::reactor::schedule::{Due, Repeat};
use core::future::poll_fn;
use core::pin::Pin;
use core::task::{self, Poll, Waker};

/// What a sleep that is over when it begins counts for, among the operations of a poll. So an
/// interval that has fallen behind yields after four ticks.
const OPERATIONS_A_LATE_SLEEP: u8 = 16;

/// Not `expect`, which would link the code that prints an error into firmware.
#[track_caller]
fn on_loop<T>(result: Result<T, Error>) -> T {
    let Ok(value) = result else {
        #[cfg(feature = "tokio")]
        panic!("the loop's clock was {}", Error::NotOnLoop);
        #[cfg(not(feature = "tokio"))]
        panic!("the loop's clock is only for the futures that it polls");
    };
    value
}

/// # Time
///
/// These have no error to return, so they panic if anything but the executor polls them.
impl Runtime {
    /// A fresh reading of the loop's clock.
    #[track_caller]
    pub fn now(self) -> Instant {
        on_loop(self.with_context(|cx| cx.now()))
    }

    /// Waits for a `Duration`, or until an [`Instant`]. It is never early. A future can have any number
    /// of sleeps.
    ///
    /// ```
    /// # use ioratio_core::futures::Runtime;
    /// # use core::time::Duration;
    /// async fn pause(runtime: Runtime) {
    ///     let start = runtime.now();
    ///     runtime.sleep(Duration::from_millis(20)).await;
    ///     runtime.sleep(start + Duration::from_millis(50)).await;
    /// }
    /// ```
    pub fn sleep(self, due: impl Into<Due>) -> Sleep {
        let due = due.into();
        let deadline = self.with_context(|cx| cx.deadline(due));
        Sleep { due: deadline.map_or(due, Due::At), is_new: true, entry: NestedEntry::new(self) }
    }

    /// Runs `future`, and drops it with [`Error::TimedOut`] if it is not done in time.
    ///
    /// ```
    /// # use ioratio_core::{Error, futures::{Runtime, Stream}};
    /// # use core::time::Duration;
    /// async fn greeting(runtime: Runtime, stream: &mut Stream) -> Result<usize, Error> {
    ///     runtime.timeout(Duration::from_secs(5), stream.read(&mut [0; 64])).await?
    /// }
    /// ```
    pub fn timeout<D: Into<Due>, F: Future>(
        self,
        due: D,
        future: F,
    ) -> impl Future<Output = Result<F::Output, Error>> + use<D, F> {
        let mut sleep = self.sleep(due);
        Pair(future, poll_fn(move |task| Pin::new(&mut sleep).poll(task).map(|()| Error::TimedOut)))
    }

    /// Ticks first at `first`, and then as `repeat` says. A period of zero is refused.
    ///
    /// ```
    /// # use ioratio_core::{Error, Repeat, futures::Runtime};
    /// # use core::time::Duration;
    /// async fn sample(runtime: Runtime) -> Result<(), Error> {
    ///     let period = Duration::from_millis(100);
    ///     let mut interval = runtime.interval(period, Repeat::fixed_rate(period))?;
    ///     loop {
    ///         interval.tick().await;
    ///     }
    /// }
    /// ```
    pub fn interval(self, first: impl Into<Due>, repeat: Repeat) -> Result<Interval, Error> {
        if repeat.period == Nanos::ZERO {
            return Err(Error::InvalidArgument);
        }
        let first = self.with_context(|cx| cx.first_of_many(first.into()))?;
        Ok(Interval { runtime: self, repeat, tick: Tick::Next(first) })
    }

    /// Waits until a graceful shutdown begins.
    pub async fn shutting_down(self) {
        // The shutdown wakes every sleep, so one that never ends keeps the waker for it.
        let mut never = self.sleep(Instant::NEVER);
        poll_fn(|task| match self.with_context(|cx| cx.loop_state() >= LoopState::ShuttingDown) {
            Ok(true) => Poll::Ready(()),
            _ => Pin::new(&mut never).poll(task),
        })
        .await;
    }

    /// Runs `future`, and drops it with [`Error::Shutdown`] if a graceful shutdown begins first.
    /// Around the wait for a request, it lets an idle connection go at once.
    pub fn until_shutdown<F: Future>(
        self,
        future: F,
    ) -> impl Future<Output = Result<F::Output, Error>> + use<F> {
        Pair(future, async move {
            self.shutting_down().await;
            Error::Shutdown
        })
    }
}

/// The output of the first future, or the error of the second if that comes sooner.
impl<F: Future, Limit: Future<Output = Error>> Future for Pair<F, Limit> {
    type Output = Result<F::Output, Error>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let (future, limit) = self.pinned();
        match future.poll(task) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => limit.poll(task).map(Err),
        }
    }
}

/// The future of [`Runtime::sleep`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep {
    /// A delay only if it was made off the loop, and only until its first poll.
    due: Due,
    is_new: bool,
    entry: NestedEntry,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<()> {
        let polled = self.entry.runtime.enter(|scheduler, tables, cx| {
            let (deadline, is_new) = (cx.deadline(self.due), core::mem::take(&mut self.is_new));
            self.due = Due::At(deadline);
            if deadline != Instant::NEVER && cx.now() >= deadline {
                if is_new && scheduler.must_yield() {
                    task.waker().wake_by_ref();
                    return Ok(Poll::Pending);
                }
                scheduler.count_operations(if is_new { OPERATIONS_A_LATE_SLEEP } else { 0 });
                return Ok(Poll::Ready(()));
            }
            match scheduler.waiter(task.waker())? {
                Waiter { future, nested: None } => tables.sleeps.wake_future_by(future, deadline),
                Waiter { nested: Some(waker), .. } => {
                    self.entry.wake_at(scheduler, &mut tables.sleeps, &waker, deadline);
                }
            }
            Ok(Poll::Pending)
        });
        on_loop(polled)
    }
}

/// The entry that a wait has among the nested sleeps, if it needs one. Dropping the wait frees it.
#[derive(Debug)]
pub(super) struct NestedEntry {
    runtime: Runtime,
    entry: Option<NestedSleep>,
}

impl NestedEntry {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, entry: None }
    }

    pub fn join(
        &mut self,
        scheduler: &Scheduler,
        line: &mut Line,
        sleeps: &mut Sleeps,
        waiter: Waiter,
    ) {
        let Some(waker) = waiter.nested else { return line.futures.push(waiter.future.0) };
        line.has_nested = true;
        self.wake_at(scheduler, sleeps, &waker, Instant::NEVER);
    }

    fn wake_at(
        &mut self,
        scheduler: &Scheduler,
        sleeps: &mut Sleeps,
        waker: &Waker,
        deadline: Instant,
    ) {
        match sleeps.wake_nested_at(self.entry, waker, deadline) {
            Ok(entry) => (self.runtime, self.entry) = (self.runtime.resolve(), Some(entry)),
            Err(_) => scheduler.poll_again(waker),
        }
    }
}

impl Drop for NestedEntry {
    fn drop(&mut self) {
        // Off the loop's thread the entry stays until its deadline.
        if let Some(entry) = self.entry
            && let Ok(scheduler) = self.runtime.scheduler()
            && let Ok(mut tables) = scheduler.tables.try_borrow_mut()
        {
            tables.sleeps.forget_nested(entry);
        }
    }
}

/// The ticks of [`Runtime::interval`].
#[derive(Debug)]
pub struct Interval {
    runtime: Runtime,
    repeat: Repeat,
    tick: Tick,
}

#[derive(Clone, Copy, Debug)]
enum Tick {
    Next(Instant),
    /// The next depends on when the work after this one ends.
    Last(Instant),
}

impl Interval {
    /// Waits for the next tick, and returns when that was due. Dropping the wait loses no tick.
    pub async fn tick(&mut self) -> Instant {
        let due = match self.tick {
            Tick::Next(due) => due,
            Tick::Last(due) => self.repeat.next(due, self.runtime.now()),
        };
        self.tick = Tick::Next(due);
        self.runtime.sleep(due).await;
        self.tick = Tick::Last(due);
        due
    }
}
