//! The executor as a handler: what each callback means for the futures.

use super::scheduler::Scheduler;
use super::tables::{Direction, Loss, SocketId};
use super::{Executor, Runtime};
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::{Id, TimerId};
use crate::base::time::Instant;
use crate::channel::event::Accepted;
use crate::handler::{Context, Handler};
use crate::inbox::signals::Flag;
use core::fmt;

/// What the loop keeps for each of an [`Executor`]'s connections.
#[derive(Debug)]
pub struct State {
    socket: SocketId,
    is_accepted: bool,
    /// Its future knew that it had failed, and has dropped it.
    pub(super) is_told: bool,
}

impl State {
    pub(super) fn opened(socket: SocketId) -> Self {
        Self { socket, is_accepted: false, is_told: false }
    }

    fn accepted(socket: SocketId) -> Self {
        Self { is_accepted: true, ..Self::opened(socket) }
    }
}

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
#[inline]
fn callback<R>(
    runtime: Runtime,
    cx: &mut Context<Executor>,
    body: impl FnOnce(&Scheduler, &mut Context<Executor>) -> Result<R, Error>,
) -> Result<R, Error> {
    let scheduler = runtime.scheduler()?;
    #[cfg(feature = "std")]
    let _running = runtime.0.enter(scheduler.clone());
    scheduler.callback(cx, |cx| body(&scheduler, cx))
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

/// What has happened to a socket.
#[derive(Clone, Copy)]
enum Change {
    Readable,
    Writable,
    Connected,
    Drained,
    Closed(Option<Error>),
}

impl Executor {
    fn on_change(
        &self,
        cx: &mut Context<Self>,
        state: &mut State,
        change: Change,
    ) -> Result<(), Error> {
        let result = callback(self.runtime, cx, |scheduler, cx| {
            let mut tables = scheduler.tables.borrow_mut();
            let Some(index) = tables.sockets.find(state.socket) else { return Ok(()) };
            let directions: &[_] = match change {
                Change::Readable => &[Direction::Read],
                Change::Writable => &[Direction::Write],
                Change::Connected => {
                    tables.sockets.note_connected(index);
                    &[Direction::Write]
                }
                Change::Drained => {
                    tables.sockets.set_draining(index, false);
                    &[Direction::Write]
                }
                Change::Closed(cause) => {
                    tables.sockets.note_closed(cx, index, cause);
                    &[Direction::Read, Direction::Write]
                }
            };
            drop(tables);
            scheduler.serve(cx, index, directions, self.polls_at_once);
            Ok(())
        });
        if let Ok(scheduler) = self.runtime.scheduler() {
            let sockets = &mut scheduler.tables.borrow_mut().sockets;
            state.is_told |= core::mem::take(&mut sockets.is_running_one_told);
        }
        result
    }

    /// Takes a connection of a listener that no future has opened.
    #[cfg(feature = "std")]
    fn serve_accepted(
        &mut self,
        scheduler: &Scheduler,
        cx: &mut Context<Self>,
        id: Id,
    ) -> Result<State, Error> {
        let &mut (ref mut acceptor, origin) = self.acceptor.as_mut().ok_or(Error::Unsupported)?;
        let mut tables = scheduler.tables.borrow_mut();
        if tables.futures.is_full() {
            return Err(Error::Full);
        }
        let socket = tables.sockets.open_accepted(cx, id)?;
        drop(tables);
        let stream = super::Stream::new(self.runtime, scheduler, socket.index(), id);
        let served = scheduler.run_user_code(cx, || acceptor(self.runtime, stream));
        if let Err(error) = served.flatten() {
            scheduler.report(cx, error, origin, None);
        }
        Ok(State::accepted(socket))
    }

    #[cfg(not(feature = "std"))]
    fn serve_accepted(&self, _: &Scheduler, _: &mut Context<Self>, _: Id) -> Result<State, Error> {
        Err(Error::Unsupported)
    }
}

impl Handler for Executor {
    type State = State;
    type Task = Task;
    type Timer = Timer;

    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        #[cfg(feature = "std")]
        let starters = self.allocate(cx)?;
        reporting(self.runtime, cx, |scheduler, cx| {
            scheduler.arm_timer(cx, Instant::NEVER)?;
            #[cfg(feature = "std")]
            for start in starters {
                scheduler.run_user_code(cx, || start(self.runtime))??;
            }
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

    fn on_flag(&mut self, cx: &mut Context<Self>, _: Flag) -> Result<(), Error> {
        reporting(self.runtime, cx, Scheduler::run_flag)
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
            let id = accepted.id();
            let mut tables = scheduler.tables.borrow_mut();
            let Some(listener) = tables.sockets.find_listener(accepted.listener()) else {
                drop(tables);
                return self.serve_accepted(scheduler, cx, id);
            };
            let socket = tables.sockets.open_accepted(cx, id)?;
            tables.sockets.enqueue(listener, (socket.index(), id));
            drop(tables);
            scheduler.serve(cx, listener, &[Direction::Read], self.polls_at_once);
            Ok(State::accepted(socket))
        })
    }

    fn on_connect(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        state: &mut State,
    ) -> Result<(), Error> {
        self.on_change(cx, state, Change::Connected)
    }

    fn on_handshake(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        state: &mut State,
    ) -> Result<(), Error> {
        self.on_change(cx, state, Change::Connected)
    }

    fn on_drained(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        state: &mut State,
    ) -> Result<(), Error> {
        self.on_change(cx, state, Change::Drained)
    }

    fn on_readable(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        state: &mut State,
    ) -> Result<(), Error> {
        self.on_change(cx, state, Change::Readable)
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        state: &mut State,
        writable: bool,
    ) -> Result<(), Error> {
        if writable { self.on_change(cx, state, Change::Writable) } else { Ok(()) }
    }

    fn on_close(&mut self, cx: &mut Context<Self>, id: Id, mut state: State, cause: Option<Error>) {
        let has_lost = cx.channels().is_ok_and(|channels| channels.table().has_last_lost_output);
        if has_lost
            && !state.is_told
            && let Ok(scheduler) = self.runtime.scheduler()
        {
            let loss =
                Loss { id, cause: cause.unwrap_or(Error::Closed), is_accepted: state.is_accepted };
            let sockets = &mut scheduler.tables.borrow_mut().sockets;
            match sockets.find(state.socket) {
                Some(index) => sockets.note_loss(index, loss),
                None => scheduler.report_loss(cx, loss),
            }
        }
        let _ = self.on_change(cx, &mut state, Change::Closed(cause));
    }

    /// A listener has no close callback, so this is where the loss of one is told.
    fn on_failure(&mut self, cx: &mut Context<Self>, failure: Failure) {
        // With std a task fails only to count what the scheduler has reported in more words.
        if cfg!(not(feature = "std"))
            || !matches!(failure.activity(), Activity::Task | Activity::Flag)
        {
            cx.report(failure);
        }
        let _ = callback(self.runtime, cx, |scheduler, cx| {
            let lost = failure.id().filter(|_| failure.activity() == Activity::Select);
            let mut tables = scheduler.tables.borrow_mut();
            if let Some(listener) = lost.and_then(|id| tables.sockets.find_listener(id)) {
                tables.sockets.note_closed(cx, listener, Some(failure.error()));
                drop(tables);
                scheduler.serve(cx, listener, &[Direction::Read], false);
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
        self.untold_loss = scheduler.as_ref().ok().and_then(|it| it.untold_loss.get());
        // The executor may move to another thread now, and could not clean up from there.
        #[cfg(feature = "std")]
        self.runtime.0.unregister();
        if let Ok(scheduler) = scheduler {
            scheduler.resume_panic();
        }
    }
}
