//! How a context reaches the tasks, timers and states of its handler.
//!
//! A loop has task queues, a timer heap and a table of states, all of the whole handler's
//! types. A part knows only its own types. So its scope is a link on the stack to the scope of the
//! tuple around it, which wraps each value in a [`OneOf`](crate::OneOf) on the way in.

use crate::base::error::{Error, Refused};
use crate::base::id::{Key, TimerId};
use crate::base::part::{PartPath, Variant, offer_wrapped};
use crate::base::time::{Instant, Nanos};
use crate::handler::Handler;
use crate::handler::compose::HasPart;
use crate::reactor::queues::Queues;
use crate::reactor::schedule::Repeat;
use core::any::{Any, TypeId};

pub(crate) enum Scope<'a, Task: 'static, Timer: 'static, State> {
    /// A state is absent while it is lent to a callback.
    Loop(&'a mut Queues<Task, Timer>, &'a mut [Option<State>]),
    Part(&'a mut dyn PartScope<Task, Timer, State>),
}

/// Which of the loop's own queues a task goes to.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Local,
    Tail,
    /// That of the part with this number.
    Part(usize),
}

impl Lane {
    /// The queue of `H`'s part with this number.
    #[inline(always)]
    pub fn of<H: Handler>(part: usize) -> Self {
        if H::NESTING > 0 { Self::Part(part) } else { Self::Local }
    }

    /// The same queue for the tuple around, which has so many parts before this one.
    #[inline(always)]
    fn behind(self, parts: usize) -> Self {
        match self {
            Self::Local => Self::Part(parts),
            Self::Part(part) => Self::Part(parts + part),
            Self::Tail => Self::Tail,
        }
    }
}

/// [`Scope`]'s methods, with the types of the tuple around the part erased.
pub(crate) trait PartScope<Task, Timer, State> {
    fn path(&self) -> PartPath;
    fn tasks_held(&self) -> usize;
    fn has_room(&self, lane: Lane) -> bool;
    fn standing(&mut self, part: usize) -> Option<(&mut u8, Nanos)>;
    fn push(&mut self, task: Task, lane: Lane) -> Result<(), Refused<Task>>;
    fn push_to_part(&mut self, task: &mut dyn Any, task_type: TypeId) -> Result<(), Error>;
    fn arm(
        &mut self,
        due: Instant,
        repeat: Option<Repeat>,
        timer: Timer,
    ) -> Result<TimerId, Refused<Timer>>;
    fn reset(&mut self, id: TimerId, due: Instant) -> Result<(), Error>;
    fn repeats(&self, id: TimerId) -> bool;
    fn cancel(&mut self, id: TimerId) -> Result<(), Error>;
    fn take_state(&mut self, key: Key) -> Option<State>;
    fn put_state(&mut self, key: Key, state: State);
}

impl<Task, Timer, State> Scope<'_, Task, Timer, State> {
    #[inline(always)]
    pub fn reborrow(&mut self) -> Scope<'_, Task, Timer, State> {
        match self {
            Self::Loop(queues, states) => Scope::Loop(queues, states),
            Self::Part(part) => Scope::Part(*part),
        }
    }

    #[inline(always)]
    pub fn path(&self) -> PartPath {
        match self {
            Self::Loop(..) => PartPath::ROOT,
            Self::Part(part) => part.path(),
        }
    }

    #[inline]
    pub fn tasks_held(&self) -> usize {
        match self {
            Self::Loop(queues, _) => queues.tasks_held(),
            Self::Part(part) => part.tasks_held(),
        }
    }

    fn has_room(&self, lane: Lane) -> bool {
        let queue = match (self, lane) {
            (Self::Loop(queues, _), Lane::Part(part)) => &queues.shares.parts[part].local,
            (Self::Loop(queues, _), _) => &queues.local,
            (Self::Part(part), _) => return part.has_room(lane),
        };
        queue.len() < queue.capacity()
    }

    /// The weight and the task time of the part with this number. A lone handler has neither.
    pub fn standing(&mut self, part: usize) -> Option<(&mut u8, Nanos)> {
        match self {
            Self::Loop(queues, _) => {
                queues.shares.parts.get_mut(part).map(|it| (&mut it.weight, it.time))
            }
            Self::Part(scope) => scope.standing(part),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, task: Task, lane: Lane) -> Result<(), Refused<Task>> {
        let queue = match (self, lane) {
            (Self::Loop(queues, _), Lane::Local) => &mut queues.local,
            (Self::Loop(queues, _), Lane::Tail) => &mut queues.tail,
            (Self::Loop(queues, _), Lane::Part(part)) => {
                let pushed = queues.shares.parts[part].local.push(task);
                queues.shares.held += usize::from(pushed.is_ok());
                return pushed.map_err(|task| Refused::new(task, Error::Full));
            }
            (Self::Part(part), _) => return part.push(task, lane),
        };
        queue.push(task).map_err(|task| Refused::new(task, Error::Full))
    }

    /// Queues `task`, an `Option` of `task_type`, for the part of `H` that takes that type, or else
    /// for the nearest one around `H`.
    pub fn push_to_part<H>(&mut self, task: &mut dyn Any, task_type: TypeId) -> Result<(), Error>
    where
        H: Handler<Task = Task, Timer = Timer, State = State>,
    {
        match (H::count_parts_taking(task_type), self) {
            (0, Self::Loop(..)) => Err(Error::NotFound),
            (0, Self::Part(part)) => part.push_to_part(task, task_type),
            (1, scope) => {
                let lane = Lane::of::<H>(H::part_taking(task_type).ok_or(Error::NotFound)?);
                // First, since a task that is wrapped could not be handed back.
                scope.has_room(lane).then_some(()).ok_or(Error::Full)?;
                Ok(scope.push(H::wrap_task(task).ok_or(Error::NotFound)?, lane)?)
            }
            _ => Err(Error::InvalidArgument),
        }
    }

    #[inline(always)]
    pub fn arm(
        &mut self,
        due: Instant,
        repeat: Option<Repeat>,
        timer: Timer,
    ) -> Result<TimerId, Refused<Timer>> {
        match self {
            Self::Loop(queues, _) => queues.timers.schedule(due, repeat, timer),
            Self::Part(part) => part.arm(due, repeat, timer),
        }
    }

    #[inline(always)]
    pub fn reset(&mut self, id: TimerId, due: Instant) -> Result<(), Error> {
        match self {
            Self::Loop(queues, _) => queues.timers.reset(id, due),
            Self::Part(part) => part.reset(id, due),
        }
    }

    #[inline]
    pub fn repeats(&self, id: TimerId) -> bool {
        match self {
            Self::Loop(queues, _) => queues.timers.repeats(id),
            Self::Part(part) => part.repeats(id),
        }
    }

    #[inline(always)]
    pub fn cancel(&mut self, id: TimerId) -> Result<(), Error> {
        match self {
            Self::Loop(queues, _) => queues.timers.cancel(id),
            Self::Part(part) => part.cancel(id),
        }
    }

    #[inline(always)]
    pub fn take_state(&mut self, key: Key) -> Option<State> {
        match self {
            Self::Loop(_, states) => states.get_mut(key.index())?.take(),
            Self::Part(part) => part.take_state(key),
        }
    }

    #[inline(always)]
    pub fn put_state(&mut self, key: Key, state: State) {
        match self {
            Self::Loop(_, states) => {
                _ = states.get_mut(key.index()).map(|slot| *slot = Some(state))
            }
            Self::Part(part) => part.put_state(key, state),
        }
    }
}

/// The scope of part number `N` of `H`.
pub(super) struct ScopeOfPart<'a, H: Handler, const N: usize> {
    path: PartPath,
    outer: Scope<'a, H::Task, H::Timer, H::State>,
}

impl<'a, H: Handler, const N: usize> ScopeOfPart<'a, H, N> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn new(outer: Scope<'a, H::Task, H::Timer, H::State>) -> Self {
        Self { path: outer.path().child(N), outer }
    }
}

type Task<H, const N: usize> = <<H as HasPart<N>>::Part as Handler>::Task;
type Timer<H, const N: usize> = <<H as HasPart<N>>::Part as Handler>::Timer;
type State<H, const N: usize> = <<H as HasPart<N>>::Part as Handler>::State;

impl<H: HasPart<N>, const N: usize> PartScope<Task<H, N>, Timer<H, N>, State<H, N>>
    for ScopeOfPart<'_, H, N>
{
    #[inline]
    fn path(&self) -> PartPath {
        self.path
    }

    fn tasks_held(&self) -> usize {
        self.outer.tasks_held()
    }

    fn has_room(&self, lane: Lane) -> bool {
        self.outer.has_room(lane.behind(H::PARTS_BEFORE))
    }

    fn standing(&mut self, part: usize) -> Option<(&mut u8, Nanos)> {
        self.outer.standing(H::PARTS_BEFORE + part)
    }

    #[inline]
    fn push(&mut self, task: Task<H, N>, lane: Lane) -> Result<(), Refused<Task<H, N>>> {
        offer_wrapped::<H::Task, N, _>(task, |task| {
            self.outer.push(task, lane.behind(H::PARTS_BEFORE))
        })
    }

    fn push_to_part(&mut self, task: &mut dyn Any, task_type: TypeId) -> Result<(), Error> {
        self.outer.push_to_part::<H>(task, task_type)
    }

    fn arm(
        &mut self,
        due: Instant,
        repeat: Option<Repeat>,
        timer: Timer<H, N>,
    ) -> Result<TimerId, Refused<Timer<H, N>>> {
        offer_wrapped::<H::Timer, N, _>(timer, |it| self.outer.arm(due, repeat, it))
    }

    fn reset(&mut self, id: TimerId, due: Instant) -> Result<(), Error> {
        self.outer.reset(id, due)
    }

    fn repeats(&self, id: TimerId) -> bool {
        self.outer.repeats(id)
    }

    fn cancel(&mut self, id: TimerId) -> Result<(), Error> {
        self.outer.cancel(id)
    }

    fn take_state(&mut self, key: Key) -> Option<State<H, N>> {
        let state = <H::State as Variant<N>>::unwrap(self.outer.take_state(key)?);
        state.map_err(|another_parts| self.outer.put_state(key, another_parts)).ok()
    }

    fn put_state(&mut self, key: Key, state: State<H, N>) {
        self.outer.put_state(key, <H::State as Variant<N>>::wrap(state));
    }
}
