//! The context's ways from a composed handler to its parts, and from one part to another.

use super::scope::ScopeOfPart;
use super::{Context, Scope};
use crate::base::error::{Error, Refused};
use crate::base::id::{Id, Key};
use crate::base::part::PartPath;
use crate::handler::Handler;
use crate::handler::compose::{HasPart, Wrapper};
use core::any::TypeId;
use core::time::Duration;

/// # Parts
impl<H: Handler> Context<'_, H> {
    /// Lends the context of part number `N` of a tuple. What is opened, submitted or armed through
    /// it is that part's, and only that part gets its callbacks.
    #[inline(always)]
    pub fn part<const N: usize, R>(&mut self, access: impl FnOnce(&mut Context<H::Part>) -> R) -> R
    where
        H: HasPart<N>,
    {
        let mut scope = ScopeOfPart::<H, N>::new(self.scope.reborrow());
        access(&mut Context {
            core: self.core,
            memory: self.memory.reborrow(),
            scope: Scope::Part(&mut scope),
        })
    }

    /// Queues a task for the part whose [`Task`](Handler::Task) type is `T`. The caller's own tuple
    /// is searched first, then the tuples around it.
    ///
    /// The task is handed back with [`Error::NotFound`] if no part takes its type, with
    /// [`Error::InvalidArgument`] if two parts that are equally near do, and otherwise as by
    /// [`submit`](Self::submit). To have the compiler check that the part is there, give the sender
    /// that part's handle instead.
    pub fn submit_to<T: 'static>(&mut self, task: T) -> Result<(), Refused<T>> {
        let mut task = Some(task);
        let result = (self.check_not_ended())
            .and_then(|()| self.scope.push_to_part::<H>(&mut task, TypeId::of::<T>()));
        match (result, task) {
            (Err(reason), Some(task)) => {
                self.core.control.metrics.tasks_refused += 1;
                Err(Refused::new(task, reason))
            }
            _ => Ok(()),
        }
    }

    /// Sets this part's weight, from 1 to 255. Busy parts get task time in proportion to their
    /// weights, which are 1 by default. On a tuple it sets the weight of each part inside.
    ///
    /// ```
    /// # use ioratio_core::{Context, Error, Handler};
    /// fn favour_the_first<A: Handler, B: Handler>(cx: &mut Context<(A, B)>) -> Result<(), Error> {
    ///     cx.part::<0, _>(|cx| cx.set_weight(4))
    /// }
    /// ```
    pub fn set_weight(&mut self, weight: u8) -> Result<(), Error> {
        if weight == 0 {
            return Err(Error::InvalidArgument);
        }
        for part in 0..H::PARTS {
            if let Some((own, _)) = self.scope.standing(part) {
                *own = weight;
            }
        }
        Ok(())
    }

    /// How long this part's tasks and timers have run.
    pub fn task_time(&mut self) -> Duration {
        let times = (0..H::PARTS).map(|part| Some(self.scope.standing(part)?.1.0));
        match times.sum() {
            Some(nanos) => Duration::from_nanos(nanos),
            None => self.core.control.metrics.task_time(),
        }
    }

    /// The context of the handler that a wrapper wraps, which has the same types.
    #[inline(always)]
    pub(in crate::handler) fn as_inner<W>(&mut self) -> Context<'_, W::Inner>
    where
        W: Wrapper<Inner: Handler<Task = H::Task, Timer = H::Timer, State = H::State>>,
    {
        Context { core: self.core, memory: self.memory.reborrow(), scope: self.scope.reborrow() }
    }

    #[inline(always)]
    pub(crate) fn path(&self) -> PartPath {
        self.scope.path()
    }

    /// Whether `id`, which is live, belongs to this handler or to a part inside it.
    pub(super) fn owns(&self, id: Id) -> bool {
        match &self.scope {
            Scope::Loop(..) => true,
            Scope::Part(part) => part.path().contains(self.core.keys.owner(Key::of(id))),
        }
    }

    #[inline(always)]
    pub(super) fn take_state(&mut self, id: Id) -> Option<H::State> {
        self.scope.take_state(Key::of(id))
    }

    #[inline(always)]
    pub(super) fn put_state(&mut self, id: Id, state: H::State) {
        self.scope.put_state(Key::of(id), state);
    }
}
