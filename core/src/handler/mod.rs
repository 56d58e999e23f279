//! The handler, and the context through which its callbacks act.

pub(crate) mod compose;
mod context;
pub(crate) mod dispatch;

pub use self::context::Context;

use crate::base::error::Error;
use crate::base::failure::Failure;
use crate::base::id::{Id, TimerId};
use crate::base::network_status::NetworkStatus;
use crate::base::part::PartPath;
use crate::connection::event::{Accepted, Datagram};
use crate::connection::timeouts::Idle;
use crate::inbox::signals::Flag;
use crate::reactor::keys::Ready;
use core::any::{Any, TypeId};
use core::net::IpAddr;

/// A program's reaction to everything that happens on its loop.
///
/// Callbacks run on the loop's thread, one at a time, and never nest. Each has a default, so a
/// handler names three types and writes only the callbacks that it needs.
///
/// A callback that returns an error (or, with std, panics) is reported to
/// [`on_failure`](Self::on_failure). Its own stream or raw source closes, or its own timer stops,
/// and everything else goes on, a datagram socket too. The stream's peer gets what was written and
/// then a reset, so that it cannot take half a reply for a whole one.
///
/// Handlers share a loop as a tuple, which is itself a handler: see [`HasPart`](crate::HasPart).
/// A [`Wrapper`](crate::Wrapper) is a handler around another.
///
/// ```
/// use ioratio_core::{Accepted, Context, Error, Handler, Id};
///
/// struct Echo;
///
/// impl Handler for Echo {
///     type State = ();
///     type Task = ();
///     type Timer = ();
///
///     fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<(), Error> {
///         Ok(())
///     }
///
///     fn on_read(
///         &mut self,
///         cx: &mut Context<Self>,
///         id: Id,
///         _: &mut (),
///         bytes: &[u8],
///     ) -> Result<usize, Error> {
///         cx.write_some(id, bytes)
///     }
/// }
/// ```
#[expect(unused_variables, reason = "the names are for the docs")]
pub trait Handler: Sized {
    /// What is kept for each connection.
    type State: 'static;
    /// What is submitted, usually an enum.
    type Task: 'static;
    /// What a timer carries.
    type Timer: 'static;

    /// The first callback. An error ends the loop, and is what running it returns.
    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        Ok(())
    }

    /// Runs a task.
    fn on_task(&mut self, cx: &mut Context<Self>, task: Self::Task) -> Result<(), Error> {
        Ok(())
    }

    /// A timer is due. It keeps its slot until this returns, so it can be reset from here.
    fn on_timer(
        &mut self,
        cx: &mut Context<Self>,
        id: TimerId,
        timer: &mut Self::Timer,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// A flag was raised, once or more, since its last callback.
    fn on_flag(&mut self, cx: &mut Context<Self>, flag: Flag) -> Result<(), Error> {
        Ok(())
    }

    /// The link or the address has come, changed or gone. On bare metal, with the feature
    /// `network-status`, the first call says how the network starts. Under an operating system
    /// there is none.
    fn on_network(&mut self, cx: &mut Context<Self>, status: NetworkStatus) -> Result<(), Error> {
        Ok(())
    }

    /// A raw source is ready. This repeats every turn until it no longer is.
    fn on_ready(&mut self, cx: &mut Context<Self>, id: Id, ready: Ready) -> Result<(), Error> {
        Err(Error::Unsupported)
    }

    /// A listener accepted a connection: return its state. On an error it closes after whatever
    /// was written to it, and having no state it gets no more callbacks.
    fn on_accept(
        &mut self,
        cx: &mut Context<Self>,
        accepted: Accepted,
    ) -> Result<Self::State, Error> {
        Err(Error::Unsupported)
    }

    /// An outgoing connection is established. One that fails goes to [`on_close`](Self::on_close).
    fn on_connect(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// The TLS handshake of a connection that was accepted, or that has started TLS, is over. It is
    /// the first moment at which the peer's certificate is known. An outgoing connection gets
    /// [`on_connect`](Self::on_connect) at that moment instead.
    fn on_handshake(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// A lookup that `Context::resolve` began has found these addresses: at least one, the best
    /// first. [`on_close`](Self::on_close) follows, and is all that a lookup which fails gets.
    fn on_resolve(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
        addresses: &[IpAddr],
    ) -> Result<(), Error> {
        Ok(())
    }

    /// Bytes have arrived: return how many were taken. By default they are dropped.
    ///
    /// The callback repeats while it takes some. The rest are offered again, in front of the next
    /// bytes to arrive. If it leaves bytes after a short or refused write, to any connection,
    /// reading stops until that one has room or closes, and they are offered again then.
    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        Ok(bytes.len())
    }

    /// The peer will send nothing more. `rest` is what [`on_read`](Self::on_read) left. Writing
    /// is still possible; by default the connection closes, after its queued output. With bytes
    /// left it also fails, with [`Error::Incomplete`].
    fn on_end(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
        rest: &[u8],
    ) -> Result<(), Error> {
        if rest.is_empty() {
            return cx.close(id);
        }
        cx.close_with(id, Error::Incomplete).and(Err(Error::Incomplete))
    }

    /// A child process has ended, and its output has been delivered. [`on_close`](Self::on_close)
    /// follows. `Child::spawn` of `ioratio-std` starts one.
    #[cfg(feature = "std")]
    fn on_exit(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
        status: std::process::ExitStatus,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// A [pulled](Context::pull) stream may have input, its end or an error to
    /// [read](Context::read). This comes again only once a read has emptied the stream, so the
    /// handler can leave the reading for later.
    fn on_readable(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// The peer of a connection that is [paused and watched](Context::pause_watching) has ended its
    /// output, or is gone. The connection stays paused. Once resumed, it gets the rest of its input
    /// and then [`on_end`](Self::on_end) or the failure, as usual.
    fn on_hang_up(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// A datagram has arrived.
    fn on_datagram(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
        datagram: Datagram<'_>,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// The connection turned unwritable, by its high water mark or a short or refused write, or
    /// writable again. The two alternate, starting with `false`.
    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
        writable: bool,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// All output has left, as [`Context::watch_drain`] asked to be told.
    fn on_drained(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// An idle timeout has passed, and starts again. By default the connection ends with
    /// [`Error::Idle`]: aborted if its output is stuck, and closed otherwise.
    fn on_idle(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: &mut Self::State,
        kind: Idle,
    ) -> Result<(), Error> {
        if cx.core.find(id)?.has_room() && cx.queued_bytes(id) == 0 {
            cx.close_with(id, Error::Idle)
        } else {
            cx.abort(id, Error::Idle)
        }
    }

    /// A connection is gone, and `id` is already stale. Every connection that has a state gets
    /// this exactly once. `cause` is `None` after an orderly close.
    fn on_close(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        state: Self::State,
        cause: Option<Error>,
    ) {
    }

    /// A callback, the selector or a listener failed. The loop has already dealt with it. By default
    /// it is [reported](Context::report).
    fn on_failure(&mut self, cx: &mut Context<Self>, failure: Failure) {
        cx.report(failure);
    }

    /// A shutdown has begun, and the listeners are closed. By default each connection
    /// [closes once it is quiet](Context::close_when_quiet). Those left open are served until the
    /// timeout, and then reset.
    fn on_shutdown(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        cx.for_each_connection(|cx, id| {
            let _ = cx.close_when_quiet(id);
        });
        Ok(())
    }

    /// The last callback. The queues are closed and every connection is gone.
    fn on_terminate(&mut self, cx: &mut Context<Self>) {}

    // What follows is how tuples find their parts. The defaults are right for any other handler.

    /// How many tuples deep it is. At zero, all routing compiles to nothing.
    #[doc(hidden)]
    const NESTING: u32 = 0;

    /// How many handlers that are no tuples it is made of. They are numbered as they are written.
    #[doc(hidden)]
    const PARTS: usize = 1;

    /// Whether it can do without a buffer for offers, by reading every connection itself.
    #[doc(hidden)]
    const PULLS: bool = false;

    #[doc(hidden)]
    #[inline(always)]
    fn part_of_task(task: &Self::Task) -> usize {
        0
    }

    #[doc(hidden)]
    #[inline(always)]
    fn part_of_timer(timer: &Self::Timer) -> usize {
        0
    }

    /// The first part whose tasks have this type.
    #[doc(hidden)]
    fn part_taking(task_type: TypeId) -> Option<usize> {
        (task_type == TypeId::of::<Self::Task>()).then_some(0)
    }

    /// An executor's own wake-up, which no wrapper sees.
    #[doc(hidden)]
    fn on_wake(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        Ok(())
    }

    /// The part that a state belongs to, given this handler's own path.
    #[doc(hidden)]
    #[inline(always)]
    fn owner_of(state: &Self::State, own: PartPath) -> PartPath {
        own
    }

    #[doc(hidden)]
    fn count_parts_taking(task_type: TypeId) -> usize {
        usize::from(task_type == TypeId::of::<Self::Task>())
    }

    /// Takes the task out of `task`, if that is an `Option` of some part's task type.
    #[doc(hidden)]
    fn wrap_task(task: &mut dyn Any) -> Option<Self::Task> {
        task.downcast_mut::<Option<Self::Task>>()?.take()
    }
}
