//! Handlers made of other handlers: tuples, side by side, and wrappers, one around another.

mod tuple;
mod wrapper;

pub use self::wrapper::Wrapper;

use super::Handler;
use crate::base::part::Variant;

/// A handler that has a part number `N`: a tuple of handlers, or a [`Wrapper`] around one. Sealed.
///
/// A tuple of two to six handlers is a handler, and tuples nest, up to five deep. Each part behaves
/// as it would alone. It gets the callbacks of its own listeners, connections, tasks, timers and
/// failures, and no others. Each has a task queue of its own, and busy parts share the task time
/// by their [weights](crate::Context::set_weight). The other capacities and the pool are shared.
///
/// ```
/// use ioratio_core::{Context, Error, Handler};
///
/// /// Counts the words that it is sent.
/// struct Counter(usize);
///
/// impl Handler for Counter {
///     type State = ();
///     type Task = &'static str;
///     type Timer = ();
///
///     fn on_task(&mut self, _: &mut Context<Self>, _word: &str) -> Result<(), Error> {
///         self.0 += 1;
///         Ok(())
///     }
/// }
///
/// /// Knows nothing of the loop that it is on, but that some part takes words.
/// struct Greeter;
///
/// impl Handler for Greeter {
///     type State = ();
///     type Task = ();
///     type Timer = ();
///
///     fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
///         Ok(cx.submit_to("hello")?)
///     }
/// }
///
/// # #[cfg(feature = "sim")] {
/// let mut sim = ioratio_core::sim::Setup::new().build((Greeter, Counter(0))).unwrap();
/// sim.context().part::<1, _>(|cx| cx.submit("world")).unwrap();
/// sim.settle();
/// assert_eq!(sim.handler().1.0, 2);
/// # }
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not a tuple of handlers with a part {N}")]
pub trait HasPart<const N: usize>:
    Handler<
        State: Variant<N, Value = <Self::Part as Handler>::State>,
        Task: Variant<N, Value = <Self::Part as Handler>::Task>,
        Timer: Variant<N, Value = <Self::Part as Handler>::Timer>,
    > + sealed::Sealed
{
    /// The type of that part.
    type Part: Handler;

    #[doc(hidden)]
    const PARTS_BEFORE: usize;
}

mod sealed {
    pub trait Sealed {}
}
