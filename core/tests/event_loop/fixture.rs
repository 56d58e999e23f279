//! A loop whose clock, selector and handler do as a test says.

use core::any::Any;
use ioratio_core::port::*;
use ioratio_core::*;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

pub type Cx<'a> = Context<'a, Probe>;
pub type Outcome = Result<(), Error>;
pub type Task = Box<dyn FnOnce(&mut Probe, &mut Cx) -> Outcome>;
pub type Timer = Box<dyn FnMut(&mut Probe, &mut Cx, TimerId) -> Outcome>;
type OnReady = dyn Fn(&mut Probe, &mut Cx, Id) -> Outcome;

pub const TASKS: usize = 200;
pub const TIMERS: usize = 4;
pub const KEYS: usize = 8;
pub const INBOX: usize = 8;
pub const BOOM: Error = Error::Application(7);

pub const fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn at(time: Duration) -> Instant {
    Instant::ZERO + time
}

/// What the next select does, in place of behaving.
pub enum Step {
    Fail,
    ReturnEarly,
    Interrupt,
    /// Something happens while it waits.
    Meanwhile(Box<dyn FnOnce()>),
}

/// A source, by name.
pub struct Named(pub &'static str);

impl Source for Named {}

#[derive(Default)]
pub struct World {
    pub now: Instant,
    pub clock_readings: u64,
    pub poll_cost: Duration,
    pub script: VecDeque<Step>,
    pub waits: Vec<Wait>,
    /// Each report that a select makes, by the source's name. They last until the test clears them.
    pub ready: Vec<(&'static str, Ready)>,
    pub sources: BTreeMap<Key, (&'static str, Interest)>,
    /// Sources that the selector refuses to watch.
    pub refused: Vec<&'static str>,
    pub always_fails: bool,
    pub rebuild_fails: bool,
}

pub struct Scripted(pub Rc<RefCell<World>>);

impl Clock for Scripted {
    fn now(&self) -> Instant {
        let mut world = self.0.borrow_mut();
        world.clock_readings += 1;
        world.now
    }
}

impl Selector for Scripted {
    fn select(&mut self, selection: &mut Selection<'_>) -> Result<Selected, Error> {
        let world = &mut *self.0.borrow_mut();
        world.waits.push(selection.wait());
        world.now = world.now + world.poll_cost;
        match world.script.pop_front() {
            _ if world.always_fails => return Err(Error::Os(9)),
            Some(Step::Fail) => return Err(Error::Os(9)),
            Some(Step::ReturnEarly) => return Ok(Selected::Normally),
            Some(Step::Interrupt) => return Ok(Selected::Interrupted),
            Some(Step::Meanwhile(event)) => event(),
            None => {}
        }
        let fitted = world.ready.iter().take_while(|&&(name, ready)| {
            let found = world.sources.iter().find(|(_, source)| source.0 == name);
            found.is_none_or(|(&key, source)| {
                source.1 == Interest::NONE || selection.add(key, ready)
            })
        });
        let fitted = fitted.count();
        world.ready.rotate_left(fitted);
        if selection.is_empty() && !selection.is_woken() {
            match selection.wait() {
                Wait::Poll => {}
                Wait::Until(deadline) => world.now = world.now.max(deadline),
                // Nothing will ever come. Returning lets the test see the wait.
                Wait::Forever => return Ok(Selected::Interrupted),
            }
        }
        Ok(Selected::Normally)
    }

    fn attach(&mut self, key: Key, source: &mut dyn Any) -> Outcome {
        let named = source.downcast_mut::<Option<Named>>().and_then(Option::take);
        let name = named.ok_or(Error::Unsupported)?.0;
        assert!(self.0.borrow_mut().sources.insert(key, (name, Interest::NONE)).is_none());
        Ok(())
    }

    fn set_interest(&mut self, key: Key, from: Interest, to: Interest) -> Outcome {
        let world = &mut *self.0.borrow_mut();
        let (name, interest) = world.sources.get_mut(&key).unwrap();
        assert!(*interest == from && from != to);
        if world.refused.contains(name) && to != Interest::NONE {
            return Err(Error::Os(28));
        }
        *interest = to;
        Ok(())
    }

    fn detach(&mut self, key: Key) {
        assert_eq!(self.0.borrow_mut().sources.remove(&key).unwrap().1, Interest::NONE);
    }

    fn rebuild(&mut self) -> Outcome {
        let mut world = self.0.borrow_mut();
        if world.rebuild_fails {
            return Err(Error::Exhausted);
        }
        world.sources.values_mut().for_each(|source| source.1 = Interest::NONE);
        Ok(())
    }

    fn pause(&mut self, deadline: Instant) {
        let mut world = self.0.borrow_mut();
        world.now = world.now.max(deadline);
    }
}

/// Notes each callback in a trace.
pub struct Probe {
    world: Rc<RefCell<World>>,
    pub trace: Vec<String>,
    pub names: BTreeMap<Id, &'static str>,
    pub on_start: Option<Task>,
    pub on_ready: Option<Rc<OnReady>>,
    pub failures: Vec<Failure>,
    /// Time that tasks and timers have said they took.
    pub task_time: Duration,
}

impl Probe {
    pub fn new(world: Rc<RefCell<World>>) -> Self {
        Self {
            world,
            trace: Vec::new(),
            names: BTreeMap::new(),
            on_start: None,
            on_ready: None,
            failures: Vec::new(),
            task_time: Duration::ZERO,
        }
    }

    pub fn note(&mut self, event: impl Into<String>) -> Outcome {
        self.trace.push(event.into());
        Ok(())
    }

    /// Lets time pass inside a callback.
    pub fn spend(&mut self, time: Duration) {
        let mut world = self.world.borrow_mut();
        world.now = world.now + time;
    }

    pub fn work(&mut self, time: Duration) {
        self.task_time += time;
        self.spend(time);
    }

    pub fn register(&mut self, cx: &mut Cx, name: &'static str, interest: Interest) -> Id {
        let id = cx.register(Named(name), interest).unwrap();
        self.names.insert(id, name);
        id
    }
}

impl Handler for Probe {
    type State = ();
    type Task = Task;
    type Timer = Timer;

    fn on_start(&mut self, cx: &mut Cx) -> Outcome {
        self.on_start.take().map_or(Ok(()), |task| task(self, cx))
    }

    fn on_task(&mut self, cx: &mut Cx, task: Task) -> Outcome {
        task(self, cx)
    }

    fn on_timer(&mut self, cx: &mut Cx, id: TimerId, timer: &mut Timer) -> Outcome {
        timer(self, cx, id)
    }

    fn on_flag(&mut self, _: &mut Cx, flag: Flag) -> Outcome {
        self.note(format!("{flag:?}"))
    }

    fn on_ready(&mut self, cx: &mut Cx, id: Id, ready: Ready) -> Outcome {
        if let Some(on_ready) = self.on_ready.clone() {
            return on_ready(self, cx, id);
        }
        let directions = [(ready.is_readable(), "r"), (ready.is_writable(), "w")];
        let directions: String = directions.iter().filter(|it| it.0).map(|it| it.1).collect();
        self.note(format!("{}:{directions}", self.names[&id]))
    }

    fn on_failure(&mut self, _: &mut Cx, failure: Failure) {
        self.failures.push(failure);
    }

    fn on_shutdown(&mut self, _: &mut Cx) -> Outcome {
        self.note("shutdown")
    }

    fn on_terminate(&mut self, _: &mut Cx) {
        let _ = self.note("terminate");
    }
}

/// A task that notes its name.
pub fn task(name: &'static str) -> Task {
    Box::new(move |probe, _| probe.note(name))
}

/// A timer that notes its name.
pub fn timer(name: &'static str) -> Timer {
    Box::new(move |probe, _, _| probe.note(name))
}

/// A task that takes `cost`, and submits itself again while it can.
pub fn busy(cost: Duration) -> Task {
    Box::new(move |probe, cx| {
        probe.work(cost);
        let _ = cx.submit(busy(cost));
        Ok(())
    })
}

thread_local!(static WAKES: Cell<u32> = const { Cell::new(0) });

/// How often senders on this thread have made a wake-up call.
pub fn wakes() -> u32 {
    WAKES.get()
}

pub type InboxRef = &'static Inbox<Task, INBOX>;

pub struct Fixture {
    pub event_loop: EventLoop<Probe, ioratio_core::port::SelectorOnly<Scripted>, InboxRef>,
    pub inbox: InboxRef,
    pub world: Rc<RefCell<World>>,
}

impl Fixture {
    pub fn new() -> Self {
        Self::with(Config::new())
    }

    pub fn at_ratio(percent: u8) -> Self {
        Self::with(Config::new().io_ratio(IoRatio::new(percent).unwrap()))
    }

    pub fn with(config: Config) -> Self {
        let storage: Storage![Probe, tasks: TASKS, tail_tasks: 2, timers: TIMERS, connections: KEYS] =
            Storage::new();
        Self::on(|probe, selector, inbox| {
            EventLoop::without_channels(
                probe,
                selector,
                inbox,
                Box::leak(Box::new(storage)),
                &config,
            )
        })
    }

    #[cfg(feature = "alloc")]
    pub fn allocated(capacity: Capacity, config: Config) -> Self {
        Self::on(|probe, selector, inbox| {
            EventLoop::without_channels(probe, selector, inbox, capacity, &config)
        })
    }

    fn on(
        build: impl FnOnce(
            Probe,
            Scripted,
            InboxRef,
        ) -> Result<
            EventLoop<Probe, ioratio_core::port::SelectorOnly<Scripted>, InboxRef>,
            ConfigError,
        >,
    ) -> Self {
        let world = Rc::new(RefCell::new(World::default()));
        let inbox = Inbox::new().waking_with(|| WAKES.set(WAKES.get() + 1));
        let inbox: InboxRef = Box::leak(Box::new(inbox));
        let probe = Probe::new(world.clone());
        let selector = Scripted(world.clone());
        let event_loop = build(probe, selector, inbox);
        Self { event_loop: event_loop.unwrap(), inbox, world }
    }

    pub fn cx(&mut self) -> Cx<'_> {
        self.event_loop.context()
    }

    pub fn probe(&mut self) -> &mut Probe {
        self.event_loop.split().0
    }

    pub fn world(&self) -> std::cell::RefMut<'_, World> {
        self.world.borrow_mut()
    }

    pub fn now(&self) -> Duration {
        self.world().now - Instant::ZERO
    }

    pub fn register(&mut self, name: &'static str, interest: Interest) -> Id {
        let (probe, mut cx) = self.event_loop.split();
        probe.register(&mut cx, name, interest)
    }

    /// Registers a source that is always readable.
    pub fn readable(&mut self, name: &'static str) -> Id {
        self.world().ready.push((name, Ready::READ));
        self.register(name, Interest::READ)
    }

    /// Keeps I/O always ready, at `cost` a turn.
    pub fn saturate_io(&mut self, cost: Duration) {
        self.readable("socket");
        self.probe().on_ready = Some(Rc::new(move |probe, _, _| {
            probe.spend(cost);
            Ok(())
        }));
    }

    pub fn submit(&mut self, task: Task) {
        self.cx().submit(task).unwrap();
    }

    pub fn schedule(&mut self, due: impl Into<Due>, timer: Timer) -> TimerId {
        self.cx().schedule(due, timer).unwrap()
    }

    pub fn step(&mut self) -> Turn {
        self.event_loop.turn(Duration::MAX)
    }

    /// Takes a turn, and returns what it did.
    pub fn turn(&mut self) -> String {
        self.step();
        self.trace()
    }

    pub fn trace(&mut self) -> String {
        std::mem::take(&mut self.probe().trace).join(" ")
    }

    pub fn last_wait(&self) -> Wait {
        *self.world().waits.last().unwrap()
    }

    pub fn metrics(&mut self) -> Metrics {
        self.cx().metrics()
    }
}
