//! A handler around another, which sees each callback first.

use super::{HasPart, sealed};
use crate::base::error::Error;
use crate::base::failure::Failure;
use crate::base::id::{Id, TimerId};
use crate::base::network_status::NetworkStatus;
use crate::base::part::PartPath;
use crate::connection::event::{Accepted, Datagram};
use crate::connection::timeouts::Idle;
use crate::handler::{Context, Handler};
use crate::inbox::signals::Flag;
use crate::reactor::keys::Ready;
use core::any::{Any, TypeId};
use core::net::IpAddr;

type State<W> = <<W as Wrapper>::Inner as Handler>::State;
type Task<W> = <<W as Wrapper>::Inner as Handler>::Task;
type Timer<W> = <<W as Wrapper>::Inner as Handler>::Timer;

/// Declares `Wrapper` and makes each one a `Handler`, from one list of the callbacks.
macro_rules! wrapper {
    (
        $(#[$doc:meta])*
        $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? $(where $feature:literal)?;)*
    ) => {
        $(#[$doc])*
        pub trait Wrapper: Sized {
            /// The handler inside. The wrapper has its state, task and timer types.
            type Inner: Handler;

            /// The handler inside.
            fn inner(&mut self) -> &mut Self::Inner;

            $(
                #[doc = concat!("By default the inner handler's [`Handler::", stringify!($name), "`].")]
                $(#[cfg(feature = $feature)])?
                #[inline(always)]
                fn $name(&mut self, cx: &mut Context<Self::Inner>, $($argument: $type),*) $(-> $output)? {
                    Handler::$name(self.inner(), cx, $($argument),*)
                }
            )*
        }

        #[diagnostic::do_not_recommend]
        impl<W: Wrapper> Handler for W {
            type State = State<W>;
            type Task = Task<W>;
            type Timer = Timer<W>;

            const NESTING: u32 = W::Inner::NESTING;
            const PARTS: usize = W::Inner::PARTS;
            const PULLS: bool = W::Inner::PULLS;

            fn part_of_task(task: &Task<W>) -> usize {
                W::Inner::part_of_task(task)
            }

            fn part_of_timer(timer: &Timer<W>) -> usize {
                W::Inner::part_of_timer(timer)
            }

            fn part_taking(task_type: TypeId) -> Option<usize> {
                W::Inner::part_taking(task_type)
            }

            fn on_wake(&mut self, cx: &mut Context<W>) -> Result<(), Error> {
                self.inner().on_wake(&mut cx.as_inner::<W>())
            }

            fn owner_of(state: &State<W>, own: PartPath) -> PartPath {
                W::Inner::owner_of(state, own)
            }

            fn count_parts_taking(task_type: TypeId) -> usize {
                W::Inner::count_parts_taking(task_type)
            }

            fn wrap_task(task: &mut dyn Any) -> Option<Task<W>> {
                W::Inner::wrap_task(task)
            }

            $(
                $(#[cfg(feature = $feature)])?
                #[inline(always)]
                fn $name(&mut self, cx: &mut Context<W>, $($argument: $type),*) $(-> $output)? {
                    Wrapper::$name(self, &mut cx.as_inner::<W>(), $($argument),*)
                }
            )*
        }
    };
}

wrapper! {
    /// A handler around another. It writes only the callbacks that it wants to see, and the rest go
    /// straight to the inner handler. Every wrapper is a [`Handler`], so wrappers stack.
    ///
    /// To own several handlers, or to have tasks and timers of its own, wrap a tuple and reach its
    /// parts with [`Context::part`]. If one part fails in a callback that goes to all of them, such
    /// as `on_shutdown`, the wrapper gets that callback once more, for the parts behind it.
    ///
    /// ```
    /// use ioratio_core::{Accepted, Context, Error, Handler, Wrapper};
    ///
    /// /// Lets only this machine's own clients through to any handler.
    /// struct LocalOnly<H>(H);
    ///
    /// impl<H: Handler> Wrapper for LocalOnly<H> {
    ///     type Inner = H;
    ///
    ///     fn inner(&mut self) -> &mut H {
    ///         &mut self.0
    ///     }
    ///
    ///     fn on_accept(&mut self, cx: &mut Context<H>, new: Accepted) -> Result<H::State, Error> {
    ///         match new.peer() {
    ///             Some(peer) if !peer.ip().is_loopback() => Err(Error::PermissionDenied),
    ///             _ => self.0.on_accept(cx, new),
    ///         }
    ///     }
    /// }
    /// ```
    fn on_start() -> Result<(), Error>;
    fn on_task(task: Task<Self>) -> Result<(), Error>;
    fn on_timer(id: TimerId, timer: &mut Timer<Self>) -> Result<(), Error>;
    fn on_flag(flag: Flag) -> Result<(), Error>;
    fn on_network(status: NetworkStatus) -> Result<(), Error>;
    fn on_ready(id: Id, ready: Ready) -> Result<(), Error>;
    fn on_accept(accepted: Accepted) -> Result<State<Self>, Error>;
    fn on_connect(id: Id, state: &mut State<Self>) -> Result<(), Error>;
    fn on_handshake(id: Id, state: &mut State<Self>) -> Result<(), Error>;
    fn on_resolve(id: Id, state: &mut State<Self>, addresses: &[IpAddr]) -> Result<(), Error>;
    fn on_read(id: Id, state: &mut State<Self>, bytes: &[u8]) -> Result<usize, Error>;
    fn on_readable(id: Id, state: &mut State<Self>) -> Result<(), Error>;
    fn on_end(id: Id, state: &mut State<Self>, rest: &[u8]) -> Result<(), Error>;
    fn on_exit(id: Id, state: &mut State<Self>, status: std::process::ExitStatus) -> Result<(), Error> where "std";
    fn on_hang_up(id: Id, state: &mut State<Self>) -> Result<(), Error>;
    fn on_datagram(id: Id, state: &mut State<Self>, datagram: Datagram<'_>) -> Result<(), Error>;
    fn on_writability(id: Id, state: &mut State<Self>, writable: bool) -> Result<(), Error>;
    fn on_drained(id: Id, state: &mut State<Self>) -> Result<(), Error>;
    fn on_idle(id: Id, state: &mut State<Self>, kind: Idle) -> Result<(), Error>;
    fn on_close(id: Id, state: State<Self>, cause: Option<Error>);
    fn on_failure(failure: Failure);
    fn on_shutdown() -> Result<(), Error>;
    fn on_terminate();
}

impl<W: Wrapper> sealed::Sealed for W {}

#[diagnostic::do_not_recommend]
impl<W: Wrapper<Inner: HasPart<N>>, const N: usize> HasPart<N> for W {
    type Part = <W::Inner as HasPart<N>>::Part;

    const PARTS_BEFORE: usize = W::Inner::PARTS_BEFORE;
}
