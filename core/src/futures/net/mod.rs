//! Streams, listeners, datagram sockets and raw sources, as futures hold them.

mod datagram;
mod listener;
mod raw_source;
mod stream;

pub use self::datagram::DatagramSocket;
pub use self::listener::Listener;
pub use self::raw_source::RawSource;
pub use self::stream::{ReadHalf, Stream, WriteHalf};

use super::scheduler::Scheduler;
use super::tables::{Direction, Role, Tables};
use super::time::NestedEntry;
use super::wake::{Events, Owner, Shared, WakeCell};
use super::{Executor, Runtime};
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::handler::Context;
use core::fmt;
use core::future::poll_fn;
use core::net::SocketAddr;
use core::task::{self, Poll};

/// A future's hold on one of the loop's records. It can be dropped anywhere: the drop only signals
/// the key's cell, and the executor does the closing.
pub(super) struct Socket {
    runtime: Runtime,
    id: Id,
    cell: Shared<WakeCell>,
    on_drop: Events,
}

impl Socket {
    fn new(runtime: Runtime, scheduler: &Scheduler, id: Id) -> Self {
        let cell = scheduler.cells.share(Owner::Socket(Key::of(id)));
        Self { runtime: runtime.resolve(), id, cell, on_drop: Events::DROP_BOTH }
    }

    fn open(
        runtime: Runtime,
        role: Role,
        open: impl FnOnce(&mut Context<Executor>) -> Result<Id, Error>,
    ) -> Result<Self, Error> {
        let scheduler = runtime.scheduler()?;
        // A listener that this poll has dropped must let go of its address first.
        runtime.with_context(|cx| scheduler.take_events(cx))?;
        let id = runtime.enter(|_, tables, cx| match tables.holds.0.len() {
            0 => Err(Error::Full),
            _ => open(cx).inspect(|&id| tables.holds.begin(cx, id, role)),
        })?;
        Ok(Self::new(runtime, &scheduler, id))
    }

    /// Makes an attempt, and waits for `direction` if that gives nothing.
    #[inline(always)]
    fn poll<T>(
        &self,
        task: &mut task::Context<'_>,
        direction: Direction,
        attempt: impl FnOnce(&mut Tables, &mut Context<Executor>) -> Result<Option<T>, Error>,
    ) -> Poll<Result<T, Error>> {
        self.poll_as(task, direction, None, attempt)
    }

    /// Attempts until that gives something, where other futures may be doing the same.
    async fn share<T>(
        &self,
        direction: Direction,
        mut attempt: impl FnMut(&mut Tables, &mut Context<Executor>) -> Result<Option<T>, Error>,
    ) -> Result<T, Error> {
        let mut entry = NestedEntry::new(self.runtime);
        poll_fn(|task| self.poll_as(task, direction, Some(&mut entry), &mut attempt)).await
    }

    #[inline(always)]
    fn poll_as<T>(
        &self,
        task: &mut task::Context<'_>,
        direction: Direction,
        sharer: Option<&mut NestedEntry>,
        attempt: impl FnOnce(&mut Tables, &mut Context<Executor>) -> Result<Option<T>, Error>,
    ) -> Poll<Result<T, Error>> {
        let outcome = self.runtime.enter(
            #[inline(always)]
            |scheduler, tables, cx| {
                if scheduler.must_yield() {
                    task.waker().wake_by_ref();
                    return Ok(None);
                }
                match attempt(tables, cx) {
                    Ok(None) => {
                        self.wait(scheduler, tables, task.waker(), direction, sharer).map(|()| None)
                    }
                    Ok(Some(value)) => {
                        scheduler.count_operations(1);
                        Ok(Some(value))
                    }
                    Err(error) => Err(self.note_failure(scheduler, tables, error)),
                }
            },
        );
        outcome.transpose().map_or(Poll::Pending, Poll::Ready)
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn wait(
        &self,
        scheduler: &Scheduler,
        tables: &mut Tables,
        waker: &task::Waker,
        direction: Direction,
        sharer: Option<&mut NestedEntry>,
    ) -> Result<(), Error> {
        let (hold, waiter) = (tables.holds.of(Key::of(self.id)), scheduler.waiter(waker)?);
        let place = &mut hold.waiters[direction as usize];
        match sharer.filter(|_| place.as_ref().is_some_and(|other| !other.is(&waiter))) {
            Some(entry) => {
                hold.has_sharers = true;
                entry.join(scheduler, &mut tables.sharers, &mut tables.sleeps, waiter);
            }
            None => *place = Some(waiter),
        }
        Ok(())
    }

    #[cold]
    fn note_failure(&self, scheduler: &Scheduler, tables: &mut Tables, error: Error) -> Error {
        scheduler.count_operations(1);
        tables.holds.of(Key::of(self.id)).is_told |=
            !matches!(error, Error::Closed | Error::DamagedInput);
        at_the_end(error)
    }

    /// Calls on the loop for something that does not wait.
    pub(super) fn call<T>(
        &self,
        call: impl FnOnce(&mut Context<Executor>, Id) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.runtime.enter(|_, tables, cx| {
            let state = cx.core.is_established(self.id).map_err(at_the_end);
            tables.holds.of(Key::of(self.id)).is_told |=
                state.is_err_and(|cause| cause != Error::Closed);
            state
        })?;
        self.runtime.with_context(|cx| call(cx, self.id))?
    }

    fn local_address(&self) -> Result<SocketAddr, Error> {
        self.call(|cx, id| cx.local_address(id))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        #[cfg(feature = "std")]
        if std::thread::panicking() {
            return self.cell.signal(self.on_drop | Events::UNWIND);
        }
        self.cell.signal(self.on_drop);
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

/// Turns the error that means "not now" into nothing.
fn unless<T>(not_now: Error, result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error == not_now => Ok(None),
        other => other.map(Some),
    }
}

/// The id of a socket that is held goes stale only when the loop ends.
fn at_the_end(error: Error) -> Error {
    if error == Error::UnknownId { Error::Shutdown } else { error }
}
