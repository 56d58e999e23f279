//! A tuple of handlers is a handler. It passes each callback to the part that it is for.
//!
//! A state, a task or a timer says by its variant whose it is. The other callbacks go by the
//! [routing](crate::base::part::Routing) that the dispatcher has set.

use super::{HasPart, sealed};
use crate::base::error::Error;
use crate::base::failure::Failure;
use crate::base::id::{Id, TimerId};
use crate::base::network_status::NetworkStatus;
use crate::base::part::{DEEPEST_NESTING, OneOf, PartPath};
use crate::connection::event::{Accepted, Datagram};
use crate::connection::timeouts::Idle;
use crate::handler::{Context, Handler};
use crate::inbox::signals::Flag;
use crate::reactor::keys::Ready;
use core::any::{Any, TypeId};
use core::net::IpAddr;

/// Calls part number `N`, and notes that it is the one running.
#[inline(always)]
fn enter<H: HasPart<N>, const N: usize, R>(
    cx: &mut Context<H>,
    call: impl FnOnce(&mut Context<H::Part>) -> R,
) -> R {
    cx.part::<N, R>(
        #[inline(always)]
        |cx| {
            cx.core.control.routing.running = cx.path();
            call(cx)
        },
    )
}

fn is_addressed<H: Handler>(cx: &Context<H>, index: usize) -> bool {
    cx.core.control.routing.includes(cx.path().child(index))
}

const fn deepest(nestings: &[u32]) -> u32 {
    match nestings {
        [] => 0,
        [first, rest @ ..] if *first > deepest(rest) => *first,
        [_, rest @ ..] => deepest(rest),
    }
}

/// Callbacks that go to the part whose state they carry.
macro_rules! by_state {
    ($parts:tt $($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        #[inline(always)]
        fn $name(
            &mut self,
            cx: &mut Context<Self>,
            id: Id,
            state: &mut Self::State,
            $($argument: $type),*
        ) -> Result<$output, Error> {
            by_variant!($parts self cx state, $name(id, state $(, $argument)*))
        }
    )*};
}

/// Callbacks that go to each part that is addressed, up to one that fails.
macro_rules! to_each {
    ($indices:tt $($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $name(&mut self, cx: &mut Context<Self>, $($argument: $type),*) -> Result<(), Error> {
            to_each!(@call $indices self cx, $name($($argument),*));
            Ok(())
        }
    )*};
    (@call [$($index:tt)*] $tuple:ident $cx:ident, $name:ident $arguments:tt) => {$(
        if is_addressed($cx, $index) {
            enter::<Self, $index, _>($cx, |cx| call!($tuple.$index, $name, cx, $arguments))?;
        }
    )*};
}

macro_rules! by_variant {
    (
        [$($index:tt $variant:ident $part:ident)*]
        $tuple:ident $cx:ident $value:ident, $name:ident $arguments:tt
    ) => {
        match $value {
            $(OneOf::$variant($value) => {
                enter::<Self, $index, _>($cx, #[inline(always)] |cx| call!($tuple.$index, $name, cx, $arguments))
            })*
            #[allow(unreachable_patterns, reason = "a tuple of six has no spare variant")]
            _ => unreachable!("the spare variants hold a type that has no values"),
        }
    };
}

macro_rules! call {
    ($part:expr, $name:ident, $cx:ident, ($($argument:expr),*)) => {
        Handler::$name(&mut $part, $cx, $($argument),*)
    };
}

macro_rules! has_part {
    ([$($all:ident)*] [$($before:ident)*]) => {};
    ([$($all:ident)*] [$($before:ident)*] $index:tt $part:ident $($rest:tt)*) => {
        impl<$($all: Handler),*> HasPart<$index> for ($($all,)*) {
            type Part = $part;

            const PARTS_BEFORE: usize = 0 $(+ $before::PARTS)*;
        }
        has_part!([$($all)*] [$($before)* $part] $($rest)*);
    };
}

/// The number of the part that a task or a timer is for.
macro_rules! part_of {
    ([$($index:tt $variant:ident $part:ident)*] $name:ident($type:ty)) => {
        #[inline]
        fn $name(value: &$type) -> usize {
            match value {
                $(OneOf::$variant(it) => <Self as HasPart<$index>>::PARTS_BEFORE + $part::$name(it),)*
                #[allow(unreachable_patterns, reason = "a tuple of six has no spare variant")]
                _ => 0,
            }
        }
    };
}

macro_rules! tuple {
    ($($index:tt $variant:ident $part:ident),*) => {
        impl<$($part: Handler),*> sealed::Sealed for ($($part,)*) {}

        has_part!([$($part)*] [] $($index $part)*);

        impl<$($part: Handler),*> Handler for ($($part,)*) {
            type State = OneOf<$($part::State),*>;
            type Task = OneOf<$($part::Task),*>;
            type Timer = OneOf<$($part::Timer),*>;

            const NESTING: u32 = {
                let nesting = 1 + deepest(&[$($part::NESTING),*]);
                assert!(nesting <= DEEPEST_NESTING, "tuples of handlers nest at most five deep");
                nesting
            };

            const PARTS: usize = 0 $(+ $part::PARTS)*;
            const PULLS: bool = true $(&& $part::PULLS)*;

            part_of!([$($index $variant $part)*] part_of_task(Self::Task));
            part_of!([$($index $variant $part)*] part_of_timer(Self::Timer));

            fn part_taking(task_type: TypeId) -> Option<usize> {
                None$(.or_else(|| {
                    Some(<Self as HasPart<$index>>::PARTS_BEFORE + $part::part_taking(task_type)?)
                }))*
            }

            fn owner_of(state: &Self::State, own: PartPath) -> PartPath {
                match state {
                    $(OneOf::$variant(state) => $part::owner_of(state, own.child($index)),)*
                    #[allow(unreachable_patterns, reason = "a tuple of six has no spare variant")]
                    _ => own,
                }
            }

            fn count_parts_taking(task_type: TypeId) -> usize {
                0 $(+ $part::count_parts_taking(task_type))*
            }

            fn wrap_task(task: &mut dyn Any) -> Option<Self::Task> {
                None$(.or_else(|| $part::wrap_task(task).map(OneOf::$variant)))*
            }

            to_each! {
                [$($index)*]
                on_start();
                on_flag(flag: Flag);
                on_wake();
                on_network(status: NetworkStatus);
                on_shutdown();
            }

            fn on_failure(&mut self, cx: &mut Context<Self>, failure: Failure) {
                $(if is_addressed(cx, $index) {
                    enter::<Self, $index, _>(cx, |cx| self.$index.on_failure(cx, failure));
                })*
            }

            fn on_terminate(&mut self, cx: &mut Context<Self>) {
                $(if is_addressed(cx, $index) {
                    enter::<Self, $index, _>(cx, |cx| self.$index.on_terminate(cx));
                })*
            }

            fn on_ready(
                &mut self,
                cx: &mut Context<Self>,
                id: Id,
                ready: Ready,
            ) -> Result<(), Error> {
                $(if is_addressed(cx, $index) {
                    return enter::<Self, $index, _>(cx, |cx| self.$index.on_ready(cx, id, ready));
                })*
                Err(Error::NotFound)
            }

            fn on_accept(
                &mut self,
                cx: &mut Context<Self>,
                accepted: Accepted,
            ) -> Result<Self::State, Error> {
                $(if is_addressed(cx, $index) {
                    return enter::<Self, $index, _>(cx, |cx| self.$index.on_accept(cx, accepted))
                        .map(OneOf::$variant);
                })*
                Err(Error::NotFound)
            }

            #[inline(always)]
            fn on_task(&mut self, cx: &mut Context<Self>, task: Self::Task) -> Result<(), Error> {
                by_variant!([$($index $variant $part)*] self cx task, on_task(task))
            }

            fn on_timer(
                &mut self,
                cx: &mut Context<Self>,
                id: TimerId,
                timer: &mut Self::Timer,
            ) -> Result<(), Error> {
                by_variant!([$($index $variant $part)*] self cx timer, on_timer(id, timer))
            }

            fn on_close(
                &mut self,
                cx: &mut Context<Self>,
                id: Id,
                state: Self::State,
                cause: Option<Error>,
            ) {
                by_variant!([$($index $variant $part)*] self cx state, on_close(id, state, cause))
            }

            by_state! {
                [$($index $variant $part)*]
                on_connect() -> ();
                on_handshake() -> ();
                on_resolve(addresses: &[IpAddr]) -> ();
                on_read(bytes: &[u8]) -> usize;
                on_readable() -> ();
                on_end(rest: &[u8]) -> ();
                on_hang_up() -> ();
                on_datagram(datagram: Datagram<'_>) -> ();
                on_writability(writable: bool) -> ();
                on_drained() -> ();
                on_idle(kind: Idle) -> ();
            }

            #[cfg(feature = "std")]
            by_state! {
                [$($index $variant $part)*]
                on_exit(status: std::process::ExitStatus) -> ();
            }
        }
    };
}

tuple!(0 Part0 A, 1 Part1 B);
tuple!(0 Part0 A, 1 Part1 B, 2 Part2 C);
tuple!(0 Part0 A, 1 Part1 B, 2 Part2 C, 3 Part3 D);
tuple!(0 Part0 A, 1 Part1 B, 2 Part2 C, 3 Part3 D, 4 Part4 E);
tuple!(0 Part0 A, 1 Part1 B, 2 Part2 C, 3 Part3 D, 4 Part4 E, 5 Part5 F);
