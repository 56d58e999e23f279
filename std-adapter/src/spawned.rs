//! A loop on a thread of its own.

use crate::event_loop::EventLoop;
use crate::inbox::{AnyLoop, Handle, lock};
use ioratio_core::port::AnyInbox;
use ioratio_core::{Error, Handler, LoopState, Report};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

type Thread<H> = JoinHandle<Result<(H, Report), Error>>;

/// A loop on a thread of its own. Dropping this leaves the loop running until it is shut down.
/// A [lazy](EventLoop::spawn_lazy) one that has not started is dropped with its last [`Handle`].
pub struct Spawned<H: Handler> {
    handle: Handle<H::Task>,
    thread: Arc<Mutex<Option<Thread<H>>>>,
}

impl<H> EventLoop<H>
where
    H: Handler<State: Send, Task: Send, Timer: Send> + Send + 'static,
{
    /// Runs the loop on a new thread that bears its name.
    pub fn spawn(self) -> io::Result<Spawned<H>> {
        let spawned = self.spawn_lazy()?;
        spawned.start()?;
        Ok(spawned)
    }

    /// Like [`spawn`](Self::spawn), but as in Netty the thread starts with the first submission, or
    /// with [`Spawned::start`]. Until then not even [`Handler::on_start`] runs.
    ///
    /// It starts at once if the loop's [`context`](Self::context) has been used, as to listen or to
    /// arm a timer, or if the loop waits for a signal.
    pub fn spawn_lazy(mut self) -> io::Result<Spawned<H>> {
        let spawned = Spawned { handle: self.take_handle(), thread: Arc::default() };
        let shared = spawned.handle.shared();
        let has_work = self.is_prepared || !self.hooks.is_empty();
        shared.untyped.leave_thread();
        let (builder, slot) =
            (thread::Builder::new().name(shared.untyped.name.clone()), spawned.thread.clone());
        *lock(&shared.starter) = Some(Box::new(move || {
            let body = move || self.run().map(|report| (self.into_handler(), report));
            *lock(&slot) = Some(builder.spawn(body)?);
            Ok(())
        }));
        // A thread that submitted before the starter was in place found nothing to start.
        let was_reached = shared.lock(|queue| queue.held()) > 0
            || spawned.handle.loop_state() != LoopState::NotStarted;
        if has_work || was_reached {
            spawned.start()?;
        }
        Ok(spawned)
    }
}

impl<H: Handler> Spawned<H> {
    /// The handle through which threads reach this loop.
    pub fn handle(&self) -> &Handle<H::Task> {
        &self.handle
    }

    /// Starts a [lazy](EventLoop::spawn_lazy) loop's thread, if it has not started.
    pub fn start(&self) -> io::Result<()> {
        self.handle.shared().start()
    }

    /// Starts the thread if need be, and waits for the loop to end.
    ///
    /// The error is [`Handler::on_start`]'s; or [`Error::Exhausted`] if no thread could be had,
    /// [`Error::Panicked`] if it died, and [`Error::WouldDeadlock`] on the loop's own thread.
    pub fn join(self) -> Result<(H, Report), Error> {
        if self.handle.is_on_loop() {
            return Err(Error::WouldDeadlock);
        }
        let thread = self.start().ok().and_then(|()| lock(&self.thread).take());
        thread.ok_or(Error::Exhausted)?.join().unwrap_or(Err(Error::Panicked))
    }
}

impl<H: Handler> fmt::Debug for Spawned<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Spawned").field(&self.handle).finish()
    }
}
