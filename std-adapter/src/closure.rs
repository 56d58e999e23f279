//! Closures as tasks.

use crate::inbox::{Handle, Untyped};
use ioratio_core::{Context, Error, Handler, Refused};
use std::cell::Cell;
use std::fmt;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

type Body<H> = dyn FnOnce(&mut H, &mut Context<H>) -> Result<(), Error> + Send;

/// A closure as a task. It allocates, where a task that is a plain value does not.
///
/// Make it the handler's task type, or one variant of it with a `From`.
///
/// ```
/// use ioratio_std::{Builder, Closure, Context, Error, Handler};
/// use std::time::Duration;
///
/// struct Counter(u32);
///
/// impl Handler for Counter {
///     type State = ();
///     type Task = Closure<Self>;
///     type Timer = ();
///
///     fn on_task(&mut self, cx: &mut Context<Self>, task: Closure<Self>) -> Result<(), Error> {
///         task.run(self, cx)
///     }
/// }
///
/// let spawned = Builder::new().build(Counter(41))?.spawn()?;
/// let receipt = spawned.handle().call(|counter: &mut Counter, _| counter.0 + 1)?;
/// assert_eq!(receipt.wait(Duration::from_secs(60))?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Closure<H: Handler>(Box<Body<H>>);

impl<H: Handler> Closure<H> {
    /// Wraps a closure, to be submitted like any task.
    pub fn new(
        body: impl FnOnce(&mut H, &mut Context<H>) -> Result<(), Error> + Send + 'static,
    ) -> Self {
        Self(Box::new(body))
    }

    /// Runs it. Call this from [`Handler::on_task`].
    pub fn run(self, handler: &mut H, cx: &mut Context<H>) -> Result<(), Error> {
        (self.0)(handler, cx)
    }
}

impl<H: Handler> fmt::Debug for Closure<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Closure")
    }
}

impl<T> Handle<T> {
    /// Submits a [`Closure`], whose result can be waited for.
    pub fn call<H, R>(
        &self,
        body: impl FnOnce(&mut H, &mut Context<H>) -> R + Send + 'static,
    ) -> Result<Receipt<R>, Refused<T>>
    where
        H: Handler<Task = T>,
        T: From<Closure<H>>,
        R: Send + 'static,
    {
        let (sender, result) = mpsc::sync_channel(1);
        self.submit(T::from(Closure::new(move |handler, cx| {
            // The caller need not wait.
            let _ = sender.send(body(handler, cx));
            Ok(())
        })))?;
        let of = Arc::downgrade(self.any_loop().untyped());
        Ok(Receipt { result, of, is_taken: Cell::new(false) })
    }
}

/// The coming result of [`Handle::call`]. Dropping it does not cancel the closure.
pub struct Receipt<R> {
    result: mpsc::Receiver<R>,
    of: Weak<Untyped>,
    is_taken: Cell<bool>,
}

impl<R> Receipt<R> {
    /// Takes the result, waiting for it if need be.
    ///
    /// After [`Error::TimedOut`], or [`Error::WouldDeadlock`] on the loop's own thread, it can be
    /// called again. [`Error::Panicked`] means that no result is coming, and [`Error::Closed`] that
    /// an earlier call took it.
    pub fn wait(&self, timeout: Duration) -> Result<R, Error> {
        if self.is_taken.get() {
            return Err(Error::Closed);
        }
        let is_on_loop = self.of.upgrade().is_some_and(|it| it.is_on_loop());
        let timeout = if is_on_loop { Duration::ZERO } else { timeout };
        let result = self.result.recv_timeout(timeout);
        self.is_taken.set(result.is_ok());
        result.map_err(|error| match error {
            mpsc::RecvTimeoutError::Disconnected => Error::Panicked,
            mpsc::RecvTimeoutError::Timeout if is_on_loop => Error::WouldDeadlock,
            mpsc::RecvTimeoutError::Timeout => Error::TimedOut,
        })
    }
}

impl<R> fmt::Debug for Receipt<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Receipt")
    }
}
