//! Streams, listeners and datagram sockets, as futures hold them.

mod datagram;
mod listener;
mod stream;

pub use self::datagram::DatagramSocket;
pub use self::listener::Listener;
pub use self::stream::{ReadHalf, Stream, WriteHalf};

use super::scheduler::Scheduler;
use super::tables::{Direction, SocketId, SocketIndex, Sockets};
use super::wake::{Events, Owner, Shared, WakeCell};
use super::{Executor, Runtime};
use crate::base::error::Error;
use crate::base::id::Id;
use crate::handler::Context;
use core::fmt;
use core::net::SocketAddr;
use core::task::{self, Poll};

/// The claim on a slot of the table of sockets. It can be dropped anywhere: the drop only signals
/// the slot's cell, and the executor does the closing.
pub(super) struct Socket {
    runtime: Runtime,
    index: SocketIndex,
    id: Id,
    cell: Shared<WakeCell>,
    on_drop: Events,
}

impl Socket {
    fn new(runtime: Runtime, scheduler: &Scheduler, index: SocketIndex, id: Id) -> Self {
        let cell = scheduler.cells.share(Owner::Socket(index));
        Self { runtime: runtime.resolve(), index, id, cell, on_drop: Events::DROP_BOTH }
    }

    fn open(
        runtime: Runtime,
        open: impl FnOnce(&mut Sockets, &mut Context<Executor>) -> Result<(SocketId, Id), Error>,
    ) -> Result<Self, Error> {
        let scheduler = runtime.scheduler()?;
        // A listener that this poll has dropped must let go of its address first.
        runtime.with_context(|cx| scheduler.take_events(cx))?;
        let (socket, id) = runtime.enter(|_, tables, cx| open(&mut tables.sockets, cx))?;
        Ok(Self::new(runtime, &scheduler, socket.index(), id))
    }

    /// Makes an attempt, and waits for `direction` if that gives nothing. On a socket that has
    /// closed in order, the result is `closed`.
    #[inline]
    fn poll<T>(
        &self,
        task: &mut task::Context<'_>,
        direction: Direction,
        closed: Result<T, Error>,
        attempt: impl FnOnce(&mut Sockets, &mut Context<Executor>) -> Result<Option<T>, Error>,
    ) -> Poll<Result<T, Error>> {
        let outcome = self.runtime.enter(|scheduler, tables, cx| {
            if scheduler.must_yield() {
                task.waker().wake_by_ref();
                return Ok(None);
            }
            let done = match tables.sockets.check_open(self.index) {
                Ok(()) => attempt(&mut tables.sockets, cx),
                Err(cause) => cause.map_or(closed, Err).map(Some),
            };
            if let Ok(None) = done {
                tables.sockets.wait(self.index, direction, scheduler.waiter(task.waker())?);
            } else {
                scheduler.count_operation();
                if done.is_err() {
                    tables.sockets.note_told(self.index);
                }
            }
            done
        });
        outcome.transpose().map_or(Poll::Pending, Poll::Ready)
    }

    /// Calls on the loop for something that does not wait.
    fn call<T>(
        &self,
        call: impl FnOnce(&mut Context<Executor>, Id) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let state = self.runtime.enter(|_, tables, _| Ok(tables.sockets.check_open(self.index)))?;
        state.map_err(|cause| cause.unwrap_or(Error::Closed))?;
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
