//! What the loop asks of its inbox, and when.

// Static storage takes tasks from the inbox in small batches.
#![cfg(feature = "alloc")]

use crate::fixture::{Cx, Probe, Scripted, Task, World, ms, task, us};
use ioratio_core::port::*;
use ioratio_core::*;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

const LARGE_BATCH: usize = 16;

type Inner = Inbox<Task, LARGE_BATCH>;

#[derive(Default)]
struct Spy {
    inner: Inner,
    locks: Cell<u32>,
    pauses: Cell<u32>,
    shutdowns: RefCell<Vec<Shutdown>>,
}

impl Supervisor for Spy {}

impl AnyInbox for Spy {
    type Task = Task;
    type Queue = <Inner as AnyInbox>::Queue;

    fn signals(&self) -> &InboxSignals {
        self.inner.signals()
    }

    fn lock<R>(&self, access: impl FnOnce(&mut InboxQueue<Self::Queue>) -> R) -> R {
        self.locks.update(|locks| locks + 1);
        self.inner.lock(access)
    }

    fn wake(&self) {}

    fn expect_more(&self) {
        self.pauses.update(|pauses| pauses + 1);
    }

    fn shutting_down(&self, request: Shutdown) {
        self.shutdowns.borrow_mut().push(request);
    }
}

type Watched = EventLoop<Probe, ioratio_core::port::SelectorOnly<Scripted>, Rc<Spy>>;

fn started() -> (Watched, Rc<Spy>, Rc<RefCell<World>>) {
    let (spy, world) = (Rc::<Spy>::default(), Rc::<RefCell<World>>::default());
    let (probe, selector) = (Probe::new(world.clone()), Scripted(world.clone()));
    let storage = Capacity::new();
    let mut event_loop =
        EventLoop::without_channels(probe, selector, spy.clone(), storage, &Config::new()).unwrap();
    event_loop.turn(us(0));
    (event_loop, spy, world)
}

fn make_a_source_ready(event_loop: &mut Watched, world: &RefCell<World>) {
    let (probe, mut cx) = event_loop.split();
    probe.register(&mut cx, "socket", Interest::READ);
    world.borrow_mut().ready.push(("socket", Ready::READ));
    // I/O time earns the tasks theirs.
    world.borrow_mut().poll_cost = us(10);
}

#[test]
fn a_turn_with_an_empty_inbox_takes_no_lock() {
    let (mut event_loop, spy, world) = started();
    make_a_source_ready(&mut event_loop, &world);
    spy.locks.set(0);
    event_loop.context().submit(task("local")).unwrap();
    event_loop.turn(us(0));
    assert_eq!(event_loop.handler().trace, ["socket:r", "local"]);
    assert_eq!(spy.locks.get(), 0);
}

#[test]
fn the_loop_pauses_for_a_sender_only_after_a_large_batch_and_with_nothing_else_to_do() {
    let pauses = |batch, prepare: &dyn Fn(&mut Watched, &RefCell<World>)| {
        let (mut event_loop, spy, world) = started();
        prepare(&mut event_loop, &world);
        (0..batch).for_each(|_| spy.enqueue(task("sent")).unwrap());
        event_loop.turn(us(0));
        assert_eq!(event_loop.context().metrics().tasks_run(), batch as u64);
        spy.pauses.get()
    };
    assert_eq!(pauses(LARGE_BATCH, &|_, _| {}), 1);
    assert_eq!(pauses(LARGE_BATCH - 1, &|_, _| {}), 0);
    assert_eq!(pauses(LARGE_BATCH, &make_a_source_ready), 0);
    let keep_a_timer_due = |event_loop: &mut Watched, _: &RefCell<World>| {
        let again = Box::new(|_: &mut Probe, cx: &mut Cx, id| cx.reset_timer(id, us(0)));
        event_loop.context().schedule(us(0), again).unwrap();
    };
    assert_eq!(pauses(LARGE_BATCH, &keep_a_timer_due), 0);
}

#[test]
fn the_link_hears_of_the_first_shutdown_and_of_each_that_hastens_it() {
    let (mut event_loop, spy, _) = started();
    let within = |millis| Shutdown::within(ms(millis)).quiet_period(ms(1_000));
    for millis in [50, 80, 20] {
        spy.request_shutdown(within(millis));
        event_loop.turn(us(0));
    }
    assert_eq!(*spy.shutdowns.borrow(), [within(50), within(20)]);
}
