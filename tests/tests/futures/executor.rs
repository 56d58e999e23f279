//! Spawning, joining, cancelling and waking.

use crate::fixture::*;
use ioratio_std::futures::{Executor, FutureStorage, Runtime, Task, sleep, spawn, yield_now};
use ioratio_std::sim::Setup;
use ioratio_std::{Activity, Capacity, Context, Error, Flag, Handler, Prometheus};
use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;
use support::chip::leak;

#[test]
fn a_join_handle_gives_the_output_whether_it_is_awaited_early_or_late() {
    let sum = run(&mut simulation(), async {
        let (early, late) = (spawn(async { String::from("4") })?, spawn(async { 2 })?);
        let early = nested(early).await?;
        sleep(millis(1)).await;
        Ok::<_, Error>(format!("{early}{}", late.await?))
    });
    assert_eq!(sum.unwrap(), "42");
}

#[test]
fn one_future_too_many_is_handed_back_and_a_joined_one_frees_its_room_at_once() {
    let outcome = run(&mut start(Setup::new(), Executor::new().capacity(2)), async {
        let first = spawn(async { 1 }).unwrap();
        let refused = spawn(async { 2 }).unwrap_err();
        assert_eq!(refused.reason(), Error::Full);
        (first.await, spawn(refused.into_inner()).unwrap().await)
    });
    assert_eq!(outcome, (Ok(1), Ok(2)));
}

#[test]
fn a_capacity_that_cannot_work_fails_the_start() {
    for (capacity, error) in [(0, Error::InvalidArgument), (usize::MAX, Error::Exhausted)] {
        let mut sim = start(Setup::new(), Executor::new().capacity(capacity));
        assert_eq!(sim.outcome(), Some(Err(error)));
    }
}

#[test]
fn a_cancelled_future_is_dropped_unpolled_and_an_unwanted_output_is_dropped_too() {
    let mut sim = start(Setup::new(), Executor::new().capacity(2));
    let runtime = sim.handler().runtime();
    let ((held, was_held_dropped), (output, was_output_dropped)) = (Guard::new(), Guard::new());
    let waiting = runtime.spawn(async move { (pending::<()>().await, held) }).unwrap();
    let finished = runtime.spawn(async move { output }).unwrap();
    sim.settle();
    assert!(!was_held_dropped.get() && !was_output_dropped.get());
    waiting.cancel();
    drop(finished);
    sim.settle();
    assert!(was_held_dropped.get() && was_output_dropped.get());
    assert_eq!(sim.context().metrics().polls(), 2);
    assert!(runtime.spawn(async {}).is_ok() && runtime.spawn(async {}).is_ok());
}

#[test]
fn futures_that_yield_take_turns_and_each_poll_is_a_task_that_the_metrics_count() {
    let (mut sim, order) = (simulation(), Rc::new(RefCell::new(String::new())));
    for name in ['a', 'b', 'c'] {
        let order = order.clone();
        let _ = sim.handler().runtime().spawn(async move {
            for _ in 0..3 {
                order.borrow_mut().push(name);
                yield_now().await;
            }
        });
    }
    sim.settle();
    assert_eq!(order.take(), "abcabcabc");
    let metrics = sim.context().metrics();
    assert_eq!((metrics.polls(), metrics.tasks_run(), metrics.tasks_refused()), (12, 12, 0));
    let text = Prometheus::new([("main", metrics)]).to_string();
    assert!(text.contains("ioratio_polls_total{loop=\"main\"} 12\n"));
}

#[test]
fn a_waker_outlives_its_future_and_its_loop() {
    let (mut sim, gate) = (simulation(), Gate::default());
    let output = begin(&mut sim, gate.clone().wait());
    gate.open();
    output.wait(&mut sim);
    gate.open();
    sim.settle();
    assert_eq!(sim.context().metrics().polls(), 2);
    drop(sim);
    gate.open();
}

/// Keeps the loop's task queue full, and spawns a future for each flag.
struct Neighbour(Runtime, Rc<Cell<u32>>);

impl Handler for Neighbour {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_task(&mut self, cx: &mut Context<Self>, (): ()) -> Result<(), Error> {
        if self.1.get() < 10 { Ok(cx.submit(())?) } else { Ok(()) }
    }

    fn on_flag(&mut self, _: &mut Context<Self>, _: Flag) -> Result<(), Error> {
        let count = self.1.clone();
        self.0.spawn(async move {
            for _ in 0..10 {
                yield_now().await;
                count.update(|count| count + 1);
            }
        })?;
        Ok(())
    }
}

#[test]
fn a_future_that_a_callback_spawns_runs_though_another_part_keeps_the_task_queue_full() {
    let (executor, count) = (Executor::new(), Rc::new(Cell::new(0)));
    let parts = (Neighbour(executor.runtime(), count.clone()), executor);
    let mut sim = Setup::new().capacity(Capacity::new().tasks(1)).build(parts).unwrap();
    sim.context().part::<0, _>(|cx| cx.submit(())).unwrap();
    sim.raise(Flag::new(5).unwrap());
    sim.settle();
    // The executor's own flags do not reach its neighbour, which would spawn again.
    assert_eq!(count.get(), 10);
}

#[test]
fn a_spawn_by_task_that_finds_no_room_is_a_failure() {
    let setup = Setup::new().record_callbacks(true);
    let mut sim = start(setup, Executor::new().capacity(1).start_with(|_| pending::<()>()));
    sim.submit(Task::spawn(|_| async {})).unwrap();
    sim.settle();
    assert_eq!(sim.context().metrics().failures(), 1);
    assert!(sim.take_callbacks().contains(&(Activity::Failure, None)));
}

#[test]
#[should_panic(expected = "a test's own assertion")]
fn the_simulator_does_not_hide_a_futures_panic() {
    begin(&mut simulation(), async { panic!("a test's own assertion") });
}

#[test]
fn static_storage_refuses_a_future_that_is_too_large_and_aligns_one_that_fits() {
    #[repr(align(64))]
    struct Aligned(u8);

    let executor = Executor::with_storage(leak(FutureStorage::<2, 512>::new()), || {});
    let (runtime, (guard, was_dropped)) = (executor.runtime(), Guard::new());
    let large = std::future::ready([0u8; 1025]);
    assert_eq!(runtime.spawn(large).unwrap_err().reason(), Error::TooLarge);
    let output = Output::of(runtime, async move {
        let child = spawn(async move {
            let (aligned, _guard) = (Aligned(7), guard);
            yield_now().await;
            (std::ptr::from_ref(&aligned).addr() % 64, aligned.0)
        });
        child.unwrap().await
    });
    assert_eq!(output.wait(&mut Setup::new().build(executor).unwrap()), Ok((0, 7)));
    assert!(was_dropped.get());
}

#[test]
fn what_belongs_to_one_loop_is_refused_on_another_and_outside_any() {
    let (mut first, mut second) = (simulation(), simulation());
    let (mut stream, peer) = connected(&mut first);
    assert_eq!(stream.peer_address(), Err(Error::NotOnLoop));
    assert_eq!(spawn(async {}).unwrap_err().reason(), Error::NotOnLoop);
    assert_eq!(run(&mut second, async move { stream.write(b"x").await }), Err(Error::NotOnLoop));
    first.run_until(|_| peer.has_ended());
}

#[test]
fn a_future_that_yields_takes_turns_with_another_part_a_stride_at_a_time() {
    let (executor, count) = (Executor::new(), Rc::new(Cell::new(0)));
    let runtime = executor.runtime();
    let mut sim = Setup::new().build((Counter(count.clone()), executor)).unwrap();
    let seen = Rc::new(RefCell::new(Vec::new()));
    let (counted, log) = (count.clone(), seen.clone());
    sim.settle();
    let _ = runtime.spawn(async move {
        for _ in 0..1000 {
            log.borrow_mut().push(counted.get());
            yield_now().await;
        }
    });
    sim.context().part::<0, _>(|cx| cx.submit(())).unwrap();
    sim.settle();
    let seen = seen.take();
    assert_eq!(seen.len(), 1000);
    assert!(seen.chunk_by(|a, b| a == b).all(|run| run.len() <= 64), "{seen:?}");
}

#[test]
fn an_executor_raises_none_of_its_users_flags() {
    struct Flagged(Executor, u32);

    impl ioratio_std::Wrapper for Flagged {
        type Inner = Executor;

        fn inner(&mut self) -> &mut Executor {
            &mut self.0
        }

        fn on_flag(&mut self, _: &mut Context<Executor>, _: Flag) -> Result<(), Error> {
            self.1 += 1;
            Ok(())
        }
    }

    let (mut sim, gate) =
        (Setup::new().build(Flagged(Executor::new(), 0)).unwrap(), Gate::default());
    sim.settle();
    let output = Output::of(sim.handler().0.runtime(), gate.clone().wait());
    sim.settle();
    gate.open();
    output.wait(&mut sim);
    assert_eq!(sim.handler().1, 0);
}

/// Counts its tasks, each of which submits the next.
struct Counter(Rc<Cell<u32>>);

impl Handler for Counter {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_task(&mut self, cx: &mut Context<Self>, (): ()) -> Result<(), Error> {
        self.0.update(|count| count + 1);
        if self.0.get() < 2000 { Ok(cx.submit(())?) } else { Ok(()) }
    }
}

#[test]
fn a_future_of_an_inner_loop_can_use_the_runtime_that_polls_that_loop() {
    let mut sim = simulation();
    let outer = sim.handler().runtime();
    let times = run(&mut sim, async move {
        sleep(millis(5)).await;
        run(&mut simulation(), async move { (outer.now(), Runtime::current().now()) })
    });
    assert_eq!(times, (at(5), at(0)));
}
