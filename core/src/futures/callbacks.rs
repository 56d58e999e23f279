//! The executor as a handler: what each callback means for the futures.

use super::scheduler::Scheduler;
use super::tables::{Direction, Role};
use super::{Executor, Runtime};
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::{Id, Key, TimerId};
use crate::base::time::Instant;
use crate::connection::event::Accepted;
use crate::handler::{Context, Handler};
use crate::inbox::signals::{Flag, LoopState};
use crate::reactor::keys::Ready;
use core::fmt;

/// What the loop keeps for each of an [`Executor`]'s connections.
#[derive(Debug)]
pub struct State(pub(super) ());

/// What an [`Executor`]'s one timer carries.
#[derive(Debug)]
pub struct Timer(pub(super) ());

/// An [`Executor`]'s task.
pub struct Task(Work);

enum Work {
    Poll,
    #[cfg(feature = "std")]
    Spawn(super::executor::Starter),
}

impl Task {
    pub(super) const POLL: Self = Self(Work::Poll);

    /// A task that spawns the future which `make` returns: the way to spawn from another thread.
    /// With no room for the future, the task fails with [`Error::Full`].
    #[cfg(feature = "std")]
    #[track_caller]
    pub fn spawn<F>(make: impl FnOnce(Runtime) -> F + Send + 'static) -> Self
    where
        F: Future<Output: 'static> + 'static,
    {
        Self(Work::Spawn(super::executor::starter(make)))
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}

/// Runs `body` as a callback of the executor that `runtime` names.
#[inline(always)]
fn callback<R>(
    runtime: Runtime,
    cx: &mut Context<Executor>,
    body: impl FnOnce(&Scheduler, &mut Context<Executor>) -> Result<R, Error>,
) -> Result<R, Error> {
    runtime.run(
        #[inline(always)]
        |scheduler| {
            scheduler.take_events(cx);
            let result = body(scheduler, cx);
            scheduler.finish_callback(cx);
            result
        },
    )
}

/// Like `callback`, for one whose failure closes nothing, so that it can pass a panic on.
fn reporting(
    runtime: Runtime,
    cx: &mut Context<Executor>,
    body: impl FnOnce(&Scheduler, &mut Context<Executor>) -> Result<(), Error>,
) -> Result<(), Error> {
    let result = callback(runtime, cx, body);
    if result == Err(Error::Panicked) {
        runtime.scheduler()?.resume_panic();
    }
    result
}

impl Executor {
    #[inline(never)]
    fn wake(&self, cx: &mut Context<Self>, id: Id, directions: &[Direction]) -> Result<(), Error> {
        callback(self.runtime, cx, |scheduler, cx| {
            directions
                .iter()
                .for_each(|&it| scheduler.serve(cx, Key::of(id), it, self.polls_at_once));
            Ok(())
        })
    }

    /// Takes a connection of a listener that no future has opened.
    #[cfg(feature = "std")]
    fn serve_accepted(
        &mut self,
        scheduler: &Scheduler,
        cx: &mut Context<Self>,
        accepted: Accepted,
    ) -> Result<State, Error> {
        let &mut (ref mut acceptor, origin) = self.acceptor.as_mut().ok_or(Error::Unsupported)?;
        scheduler.tables.borrow_mut().holds.begin(cx, accepted.id(), Role::Accepted);
        let stream = super::Stream::new(self.runtime, scheduler, accepted.id());
        let served =
            scheduler.run_user_code(cx, || acceptor(self.runtime, stream, accepted.listener()));
        if let Err(error) = served.flatten() {
            scheduler.report(cx, origin, super::outcome::Failed::of(error));
        }
        Ok(State(()))
    }

    #[cfg(not(feature = "std"))]
    fn serve_accepted(
        &self,
        _: &Scheduler,
        _: &mut Context<Self>,
        _: Accepted,
    ) -> Result<State, Error> {
        Err(Error::Unsupported)
    }
}

impl Handler for Executor {
    type State = State;
    type Task = Task;
    type Timer = Timer;

    const PULLS: bool = true;

    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        #[cfg(feature = "std")]
        let starters = self.allocate(cx)?;
        reporting(self.runtime, cx, |scheduler, cx| {
            if (1..cx.core.table.records.len()).contains(&scheduler.tables.borrow().holds.0.len()) {
                return Err(Error::InvalidArgument);
            }
            scheduler.arm_timer(cx, Instant::NEVER)?;
            #[cfg(feature = "std")]
            for start in starters {
                scheduler.run_user_code(cx, || start(self.runtime))??;
            }
            scheduler.tables.borrow_mut().futures.due.end_poll();
            Ok(())
        })
    }

    fn on_task(&mut self, cx: &mut Context<Self>, task: Task) -> Result<(), Error> {
        reporting(self.runtime, cx, |scheduler, cx| match task.0 {
            Work::Poll => scheduler.run_task(cx),
            #[cfg(feature = "std")]
            Work::Spawn(start) => (scheduler.run_user_code(cx, || start(self.runtime)).flatten())
                .inspect_err(|error| {
                    cx.report_line(format_args!("a task could not spawn its future: {error}"))
                }),
        })
    }

    fn on_wake(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        reporting(self.runtime, cx, Scheduler::run_wake)
    }

    fn on_flag(&mut self, cx: &mut Context<Self>, _: Flag) -> Result<(), Error> {
        self.on_wake(cx)
    }

    fn on_ready(&mut self, cx: &mut Context<Self>, id: Id, ready: Ready) -> Result<(), Error> {
        callback(self.runtime, cx, |scheduler, cx| {
            scheduler.serve_raw(cx, id, ready, self.polls_at_once)
        })
    }

    fn on_timer(
        &mut self,
        cx: &mut Context<Self>,
        id: TimerId,
        _: &mut Timer,
    ) -> Result<(), Error> {
        callback(self.runtime, cx, |scheduler, cx| {
            scheduler.fire_timer(cx, id);
            Ok(())
        })
    }

    fn on_accept(&mut self, cx: &mut Context<Self>, accepted: Accepted) -> Result<State, Error> {
        callback(self.runtime, cx, |scheduler, cx| {
            let (id, listener) = (accepted.id(), Key::of(accepted.listener()));
            let mut tables = scheduler.tables.borrow_mut();
            if tables.holds.0.is_empty() {
                return Err(Error::Full);
            }
            let Some(client) = tables.holds.client_of(listener) else {
                drop(tables);
                return self.serve_accepted(scheduler, cx, accepted);
            };
            *client = Some(Key::of(id));
            tables.holds.begin(cx, id, Role::Accepted);
            drop(tables);
            cx.pause(accepted.listener())?;
            scheduler.serve(cx, listener, Direction::Read, self.polls_at_once);
            Ok(State(()))
        })
    }

    fn on_connect(&mut self, cx: &mut Context<Self>, id: Id, _: &mut State) -> Result<(), Error> {
        self.wake(cx, id, &[Direction::Write])
    }

    fn on_handshake(&mut self, cx: &mut Context<Self>, id: Id, _: &mut State) -> Result<(), Error> {
        self.wake(cx, id, &[Direction::Write])
    }

    fn on_drained(&mut self, cx: &mut Context<Self>, id: Id, _: &mut State) -> Result<(), Error> {
        self.wake(cx, id, &[Direction::Write])
    }

    fn on_readable(&mut self, cx: &mut Context<Self>, id: Id, _: &mut State) -> Result<(), Error> {
        callback(self.runtime, cx, |scheduler, cx| {
            scheduler.serve_inline(cx, Key::of(id), Direction::Read, self.polls_at_once);
            Ok(())
        })
    }

    /// Only a future that is in a lending read gets offers.
    #[inline]
    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut State,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        callback(self.runtime, cx, |scheduler, cx| {
            let key = Key::of(id);
            scheduler.input.lend(
                key,
                bytes,
                #[inline(always)]
                || scheduler.serve_inline(cx, key, Direction::Read, true),
            );
            if scheduler.tables.borrow_mut().holds.of(key).waiters[Direction::Read as usize]
                .is_none()
            {
                cx.core.stop_offers(id);
            }
            Ok(scheduler.input_taken.take())
        })
    }

    fn on_end(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut State,
        rest: &[u8],
    ) -> Result<(), Error> {
        self.runtime.scheduler()?.tables.borrow_mut().holds.of(Key::of(id)).has_incomplete_input =
            !rest.is_empty();
        cx.core.stop_offers(id);
        self.wake(cx, id, &[Direction::Read])
    }

    /// It has closed, and its record stays for its future to learn the cause.
    fn on_hang_up(&mut self, cx: &mut Context<Self>, id: Id, _: &mut State) -> Result<(), Error> {
        self.wake(cx, id, &[Direction::Read, Direction::Write])
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut State,
        writable: bool,
    ) -> Result<(), Error> {
        if writable { self.wake(cx, id, &[Direction::Write]) } else { Ok(()) }
    }

    /// Its future has let go of it, or else the loop is ending.
    fn on_close(&mut self, cx: &mut Context<Self>, id: Id, _: State, cause: Option<Error>) {
        let has_lost_output = cx.core.table.turn.has_lost_output;
        if cx.loop_state() == LoopState::Terminated {
            let _ = self.wake(cx, id, &[Direction::Read, Direction::Write]);
        }
        let Some(scheduler) = self.runtime.scheduler().ok().filter(|_| has_lost_output) else {
            return;
        };
        let mut tables = scheduler.tables.borrow_mut();
        let (hold, error) = (tables.holds.of(Key::of(id)), cause.unwrap_or(Error::Closed));
        if !hold.is_told {
            cx.report(Failure { activity: Activity::Transfer, id: Some(id), error });
            // A client that left before its reply is no failure of a server that ends days later.
            if hold.role != Role::Accepted || cx.loop_state() >= LoopState::ShuttingDown {
                self.untold_loss = Some(error);
            }
        }
    }

    /// A listener has no close callback, so this is where the loss of one is told.
    fn on_failure(&mut self, cx: &mut Context<Self>, failure: Failure) {
        // With std a task fails only to count what the scheduler has reported in more words.
        if cfg!(not(feature = "std"))
            || !matches!(failure.activity(), Activity::Task | Activity::Flag)
        {
            cx.report(failure);
        }
        let lost = failure.id().filter(|_| failure.activity() == Activity::Select);
        if let (Some(id), Ok(scheduler)) = (lost, self.runtime.scheduler()) {
            scheduler.lose_raw(cx, Key::of(id), failure.error());
        }
        let _ = callback(self.runtime, cx, |scheduler, cx| {
            let is_held = |&key: &Key| scheduler.tables.borrow_mut().holds.client_of(key).is_some();
            if let Some(listener) = lost.map(Key::of).filter(is_held) {
                scheduler.serve(cx, listener, Direction::Read, false);
            }
            Ok(())
        });
    }

    fn on_shutdown(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        callback(self.runtime, cx, |scheduler, cx| {
            scheduler.begin_shutdown(cx);
            Ok(())
        })
    }

    fn on_terminate(&mut self, cx: &mut Context<Self>) {
        let _ = callback(self.runtime, cx, |scheduler, cx| {
            scheduler.terminate(cx);
            Ok(())
        });
        let scheduler = self.runtime.scheduler();
        // The executor may move to another thread now, and could not clean up from there.
        #[cfg(feature = "std")]
        self.runtime.0.unregister();
        if let Ok(scheduler) = scheduler {
            scheduler.resume_panic();
        }
    }
}
