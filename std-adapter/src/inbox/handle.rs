//! Reaching a loop from other threads.

use super::room::RaisesFlags;
use super::{AnyLoop, SharedInbox};
use ioratio_core::port::{Delivery, InboxExt, PartPath, Reservation, Sender};
use ioratio_core::{
    Error, Flag, LoopState, Metrics, PartInbox, Permit, Refused, Shutdown, Variant,
};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Reaches a loop whose tasks are `T`, from any thread. Cloning it is cheap.
///
/// Tasks from one thread run in order, each exactly once. A sleeping loop is woken at most once a
/// sleep, and one that is awake costs a sender no system call.
pub struct Handle<T: 'static>(Arc<Target<T>>);

enum Target<T: 'static> {
    Loop(Arc<SharedInbox<T>>),
    /// One part of a loop's handler. The sender wraps its tasks into the loop's own type.
    Part {
        sender: Box<dyn Sender<Task = T> + Send + Sync>,
        of: Arc<dyn AnyLoop + Send + Sync>,
    },
}

impl<T> Handle<T> {
    /// Queues a task and wakes the loop. A full or closed inbox gives the task back.
    #[inline]
    pub fn submit(&self, task: T) -> Result<(), Refused<T>> {
        self.deliver(task, Delivery::Urgent)
    }

    /// Like [`submit`](Self::submit), but the task waits until the loop wakes for another reason.
    #[inline]
    pub fn submit_lazy(&self, task: T) -> Result<(), Refused<T>> {
        self.deliver(task, Delivery::Lazy)
    }

    /// Like [`submit`](Self::submit), but waits for room. It gives the task back with
    /// [`Error::TimedOut`], or with [`Error::WouldDeadlock`] on the loop's own thread.
    #[inline]
    pub fn submit_timeout(&self, task: T, timeout: Duration) -> Result<(), Refused<T>> {
        self.submit(task).or_else(|refused| self.submit_again(refused, timeout))
    }

    /// Sets a slot of the inbox aside, for a task that must not be refused for lack of room. A loop
    /// that asks another for something can send a permit for its own inbox along, for the answer.
    pub fn reserve(&self) -> Result<Permit<Self>, Error> {
        Permit::new(self.clone())
    }

    /// Raises `flag` through `sender`, once, when this inbox has room or has closed; at once if that
    /// is so now. It is how a loop, which must not block, waits for room. Another sender may take
    /// the room first, and then it asks again.
    ///
    /// Keep `sender`, or a clone, until the flag comes. An inbox keeps 256 different requests, and
    /// one more is [`Error::Full`].
    pub fn raise_when_room<U: Send>(&self, sender: &Handle<U>, flag: Flag) -> Result<(), Error> {
        if self.any_loop().watch_for_room((Arc::downgrade(&sender.0) as _, flag))? {
            sender.raise(flag);
        }
        Ok(())
    }

    /// Raises a flag. It never waits and is never refused, so a signal handler can call it. For
    /// the same reason it does not start a [lazy](crate::EventLoop::spawn_lazy) loop's thread.
    #[inline]
    pub fn raise(&self, flag: Flag) {
        self.0.raise(flag);
    }

    /// The handle of part number `N`, when the loop's handler is a tuple. It takes that part's own
    /// tasks, and its flags reach that part alone. All else concerns the whole loop.
    ///
    /// ```
    /// # use ioratio_std::{Builder, Handle, Handler};
    /// # struct Other;
    /// # impl Handler for Other { type State = (); type Task = (); type Timer = (); }
    /// struct Doubler {
    ///     own: Handle<u32>,
    /// }
    /// # impl Handler for Doubler { type State = (); type Task = u32; type Timer = (); }
    ///
    /// let event_loop = Builder::new().build_with(|it| (Other, Doubler { own: it.part::<1>() }))?;
    /// event_loop.handle().part::<1>().submit(21)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn part<const N: usize>(&self) -> Handle<T::Value>
    where
        T: Variant<N> + Send,
    {
        let sender = Box::new(PartInbox::<_, N>::of(self.clone()));
        let of = match &*self.0 {
            Target::Loop(shared) => shared.clone(),
            Target::Part { of, .. } => of.clone(),
        };
        Handle(Arc::new(Target::Part { sender, of }))
    }

    /// Asks the loop to shut down. It needs no room in the inbox, and asking again can only hasten
    /// the end. A loop of a [`Group`](crate::Group) takes the others with it.
    pub fn shut_down(&self, shutdown: Shutdown) {
        self.any_loop().shut_down(shutdown);
    }

    /// Waits for the loop to end: [`Error::TimedOut`] if it does not, and
    /// [`Error::WouldDeadlock`] on its own thread.
    pub fn wait_for_end(&self, timeout: Duration) -> Result<(), Error> {
        self.any_loop().wait_for_end(timeout)
    }

    /// Where the loop is in its life.
    pub fn loop_state(&self) -> LoopState {
        self.any_loop().state()
    }

    /// Whether the caller is on the thread that runs the loop.
    pub fn is_on_loop(&self) -> bool {
        self.any_loop().untyped().is_on_loop()
    }

    /// The loop's metrics, as of its last turn. The inbox is counted as it is now.
    pub fn metrics(&self) -> Metrics {
        self.any_loop().metrics()
    }

    /// The loop's name.
    pub fn name(&self) -> &str {
        &self.any_loop().untyped().name
    }

    #[cold]
    fn submit_again(&self, mut refused: Refused<T>, timeout: Duration) -> Result<(), Refused<T>> {
        let start = Instant::now();
        // Another sender may take the room first.
        while refused.reason() == Error::Full {
            let left = timeout.checked_sub(start.elapsed()).ok_or(Error::TimedOut);
            let waited = left.and_then(|left| self.any_loop().wait_for_room(left));
            let task = refused.into_inner();
            if let Err(reason) = waited {
                return Err(Refused::new(task, reason));
            }
            let Err(again) = self.submit(task) else { return Ok(()) };
            refused = again;
        }
        Err(refused)
    }

    /// What it allocates.
    pub(crate) const BYTES: usize = size_of::<Target<T>>();

    pub(crate) fn of_loop(shared: Arc<SharedInbox<T>>) -> Self {
        Self(Arc::new(Target::Loop(shared)))
    }

    /// What a loop's own handle shares with it.
    #[inline]
    pub(crate) fn shared(&self) -> &Arc<SharedInbox<T>> {
        match &*self.0 {
            Target::Loop(shared) => shared,
            Target::Part { .. } => unreachable!("a loop keeps the handle that it was built with"),
        }
    }

    pub(crate) fn any_loop(&self) -> &dyn AnyLoop {
        match &*self.0 {
            Target::Loop(shared) => &**shared,
            Target::Part { of, .. } => &**of,
        }
    }

    #[inline]
    fn deliver_to_loop(shared: &SharedInbox<T>, task: T, how: Delivery) -> Result<(), Refused<T>> {
        shared.deliver(task, how)?;
        if shared.state() == LoopState::NotStarted {
            // If no thread can be had, the loop ends here, and runs its tasks as it does.
            let _ = shared.start();
        }
        Ok(())
    }
}

#[doc(hidden)]
impl<T> Sender for Handle<T> {
    type Task = T;

    fn path(&self) -> PartPath {
        match &*self.0 {
            Target::Loop(_) => PartPath::ROOT,
            Target::Part { sender, .. } => sender.path(),
        }
    }

    #[inline(always)]
    fn deliver(&self, task: T, how: Delivery) -> Result<(), Refused<T>> {
        match &*self.0 {
            Target::Loop(shared) => Self::deliver_to_loop(shared, task, how),
            Target::Part { sender, .. } => sender.deliver(task, how),
        }
    }

    fn raise_for(&self, part: PartPath, flag: Flag) {
        match &*self.0 {
            Target::Loop(shared) => (&**shared).raise_for(part, flag),
            Target::Part { sender, .. } => sender.raise_for(part, flag),
        }
    }

    fn reserve_slot(&self) -> Result<Reservation, Error> {
        match &*self.0 {
            Target::Loop(shared) => shared.reserve(),
            Target::Part { sender, .. } => sender.reserve_slot(),
        }
    }

    fn release_slot(&self, slot: Reservation) {
        match &*self.0 {
            Target::Loop(shared) => shared.release(slot),
            Target::Part { sender, .. } => sender.release_slot(slot),
        }
    }
}

impl<T> RaisesFlags for Target<T> {
    #[inline]
    fn raise(&self, flag: Flag) {
        match self {
            Self::Loop(shared) => shared.raise_flag(flag),
            Self::Part { sender, .. } => sender.raise_for(sender.path(), flag),
        }
    }
}

/// Until its thread starts, a lazy loop is kept by its own inbox. With the last handle gone,
/// nobody is left to start it.
impl<T> Drop for Target<T> {
    fn drop(&mut self) {
        if let Self::Loop(shared) = self {
            // Whoever has the lock is starting the thread.
            let starter = shared.starter.try_lock().ok().and_then(|mut starter| starter.take());
            drop(starter);
        }
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("name", &self.name())
            .field("state", &self.loop_state())
            .finish()
    }
}
