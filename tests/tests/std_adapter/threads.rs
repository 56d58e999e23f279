//! Handles, wake-ups, closures, timers and the loop's life.

use crate::fixture::*;
use ioratio_std::*;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;
use support::{PATIENCE, eventually};

support::through_both_waits!(
    a_million_submissions_from_callbacks_and_four_threads_each_run_once_and_in_order,
    no_round_of_submit_and_wait_stalls,
    a_shutdown_that_races_the_first_turn_always_ends_the_loop,
    senders_that_race_a_shutdown_have_each_accepted_task_run,
    a_spawned_loop_starts_with_nothing_submitted,
    a_lazy_loop_starts_its_named_thread_only_when_needed,
    a_lazy_loop_that_was_given_a_timer_or_a_failed_connect_starts_at_once,
    a_loop_that_never_started_ends_too,
    a_thread_can_wait_for_room_but_the_loop_cannot,
    a_thread_that_waits_for_room_gets_its_task_back_when_the_loop_dies,
    a_full_inbox_refuses_a_task_but_not_a_flag_or_a_shutdown,
    a_lazy_submission_does_not_wake_the_loop,
    a_flag_wakes_the_loop,
    a_panic_is_confined_to_its_task,
    a_loop_that_dies_shows_as_terminated_and_hands_tasks_back,
    dropping_a_loop_runs_the_tasks_that_it_accepted,
    sub_millisecond_timers_are_never_early_and_take_few_turns,
    a_timer_fires_after_an_earlier_one_is_cancelled_and_beside_the_largest_delay,
);

/// A loop that is quick to build.
fn small(builder: Builder) -> Builder {
    let capacity = Capacity::new().connections(1).pool_bytes(64).timers(1).tail_tasks(1);
    builder.capacity(capacity.tasks(1).inbox(4))
}

fn a_million_submissions_from_callbacks_and_four_threads_each_run_once_and_in_order(
    builder: Builder,
) {
    const EACH: u32 = 125_000;

    /// Senders 0 to 3 are threads, and 4 to 7 are their echoes from the callback.
    struct Tally([u32; 8]);

    impl Handler for Tally {
        type State = ();
        type Task = (usize, u32);
        type Timer = ();

        fn on_task(
            &mut self,
            cx: &mut Context<Self>,
            (sender, n): Self::Task,
        ) -> Result<(), Error> {
            self.0[sender] += u32::from(self.0[sender] == n);
            if sender < 4 {
                cx.submit((sender + 4, n))?;
            } else if self.0 == [EACH; 8] {
                cx.shut_down(Shutdown::NOW);
            }
            Ok(())
        }
    }

    // The two queues take turns in strides of varying length, so the echoes can fall far behind.
    let builder = builder.capacity(Capacity::new().tasks(4 * EACH as usize));
    let spawned = builder.build(Tally([0; 8])).unwrap().spawn().unwrap();
    let handle = spawned.handle();
    thread::scope(|scope| {
        for sender in 0..4 {
            scope.spawn(move || {
                (0..EACH).for_each(|n| handle.submit_timeout((sender, n), PATIENCE).unwrap());
            });
        }
    });
    handle.wait_for_end(PATIENCE).unwrap();
    assert_eq!(handle.metrics().tasks_run(), 1_000_000);
    assert_eq!(spawned.join().unwrap().0.0, [EACH; 8]);
}

fn no_round_of_submit_and_wait_stalls(builder: Builder) {
    let spawned = spawned(&builder);
    for round in 0..5_000u32 {
        assert_eq!(ask(spawned.handle(), move |_, _| round), round);
        // Gaps of up to some microseconds, to land on every step of falling asleep.
        (0..round.wrapping_mul(2_654_435_761) >> 23).for_each(|_| std::hint::spin_loop());
    }
    let metrics = spawned.handle().metrics();
    assert!(metrics.wake_ups() <= 5_000 && metrics.rebuilds() == 0);
    finish(spawned);
}

fn a_shutdown_that_races_the_first_turn_always_ends_the_loop(builder: Builder) {
    let builder = small(builder);
    let (loops, to_run) = mpsc::channel::<EventLoop<Probe>>();
    let runner =
        thread::spawn(move || to_run.into_iter().filter_map(|mut it| it.run().ok()).count());
    for round in 0..10_000 {
        let event_loop = builder.build(Probe::default()).unwrap();
        let handle = event_loop.handle().clone();
        loops.send(event_loop).unwrap();
        (0..round % 2_000).for_each(|_| std::hint::spin_loop());
        handle.shut_down(Shutdown::default());
        handle.wait_for_end(PATIENCE).unwrap();
    }
    drop(loops);
    assert_eq!(runner.join().unwrap(), 10_000);
}

fn senders_that_race_a_shutdown_have_each_accepted_task_run(builder: Builder) {
    let builder = small(builder);
    for round in 0..50 {
        let spawned = spawned(&builder);
        let handle = spawned.handle();
        let send =
            || (0..).take_while(|_| handle.submit_timeout(count(), PATIENCE).is_ok()).count();
        let accepted: usize = thread::scope(|scope| {
            let senders = [(); 4].map(|()| scope.spawn(send));
            eventually("tasks run", || handle.metrics().tasks_run() >= round);
            handle.shut_down(Shutdown::NOW);
            senders.into_iter().map(|sender| sender.join().unwrap()).sum()
        });
        assert_eq!(handle.submit(count()).unwrap_err().reason(), Error::Closed);
        assert_eq!(spawned.join().unwrap().0.count, accepted as u64);
    }
}

fn a_spawned_loop_starts_with_nothing_submitted(builder: Builder) {
    let spawned = builder.build(Probe::default()).unwrap().spawn().unwrap();
    eventually("it runs", || spawned.handle().loop_state() == LoopState::Running);
    finish(spawned);
}

fn a_lazy_loop_starts_its_named_thread_only_when_needed(builder: Builder) {
    let builder = builder.name("worker-7");
    let lazy = spawned(&builder);
    let told = spawned(&builder);
    told.start().unwrap();
    let (listening, _) = serving(&builder);
    for eager in [told, listening] {
        eventually("it runs", || eager.handle().loop_state() == LoopState::Running);
        finish(eager);
    }

    assert_eq!(lazy.handle().loop_state(), LoopState::NotStarted);
    let handle = lazy.handle().clone();
    let seen = ask(lazy.handle(), move |_, _| {
        (thread::current().name().map(str::to_owned), handle.is_on_loop())
    });
    assert_eq!((seen, lazy.handle().is_on_loop()), ((Some("worker-7".to_owned()), true), false));
    finish(lazy);
}

fn a_lazy_loop_that_was_given_a_timer_or_a_failed_connect_starts_at_once(builder: Builder) {
    let preparations: [fn(&mut Cx); 2] = [
        |cx| assert!(cx.schedule(Duration::ZERO, Some(count())).is_ok()),
        |cx| assert!(cx.connect(Endpoint::Unix(""), ()).is_ok()),
    ];
    for prepare in preparations {
        let mut event_loop = builder.build(Probe::default()).unwrap();
        prepare(&mut event_loop.context());
        let spawned = event_loop.spawn_lazy().unwrap();
        eventually("it has taken a turn", || spawned.handle().metrics().turns() > 0);
        let (probe, _) = finish(spawned);
        assert_eq!(probe.count + probe.closed.len() as u64, 1);
    }
}

fn a_loop_that_never_started_ends_too(builder: Builder) {
    let spawned = spawned(&builder);
    assert_eq!(spawned.handle().wait_for_end(Duration::from_millis(1)), Err(Error::TimedOut));
    spawned.handle().shut_down(Shutdown::default());
    assert_eq!(spawned.handle().wait_for_end(PATIENCE), Ok(()));
}

fn a_thread_can_wait_for_room_but_the_loop_cannot(builder: Builder) {
    let spawned = spawned(&small(builder));
    let handle = spawned.handle().clone();
    let (filled, is_filled) = mpsc::channel();
    let (release, released) = mpsc::channel();
    let on_loop = spawned.handle().call(move |_: &mut Probe, _| {
        let receipt = handle.call(|_: &mut Probe, _| ()).unwrap();
        while handle.submit(count()).is_ok() {}
        filled.send(()).unwrap();
        released.recv().unwrap();
        let submitted = handle.submit_timeout(count(), PATIENCE).map_err(Error::from);
        [submitted, handle.wait_for_end(PATIENCE), receipt.wait(PATIENCE)]
    });
    is_filled.recv().unwrap();
    assert_eq!(spawned.handle().metrics().tasks_pending(), 4);
    let refused = spawned.handle().submit_timeout(count(), Duration::from_millis(1)).unwrap_err();
    assert_eq!(refused.reason(), Error::TimedOut);
    release.send(()).unwrap();
    spawned.handle().submit_timeout(refused.into_inner(), PATIENCE).unwrap();
    assert_eq!(on_loop.unwrap().wait(PATIENCE), Ok([Err(Error::WouldDeadlock); 3]));
    assert_eq!(finish(spawned).0.count, 4);
}

fn a_thread_that_waits_for_room_gets_its_task_back_when_the_loop_dies(builder: Builder) {
    let fatal = SelectStrategy::Custom(|_, _| panic!("as the test asked"));
    let builder = builder.capacity(Capacity::new().inbox(1));
    let spawned = spawned(&builder.config(Config::new().select_strategy(fatal)));
    let handle = spawned.handle().clone();
    // The job holds the only slot, and leaves the loop unstarted.
    let (_gate, opened) = mpsc::channel::<()>();
    BlockingPool::new(1, 0).unwrap().submit(&handle, move || opened.recv(), |_| count()).unwrap();
    let sender = thread::spawn(move || handle.submit_timeout(count(), Duration::MAX));
    eventually("the sender is refused", || spawned.handle().metrics().tasks_refused() > 0);
    spawned.start().unwrap();
    eventually("the sender is let go", || sender.is_finished());
    assert_eq!(sender.join().unwrap().unwrap_err().reason(), Error::Closed);
}

fn a_full_inbox_refuses_a_task_but_not_a_flag_or_a_shutdown(builder: Builder) {
    let mut event_loop = small(builder).build(Probe::default()).unwrap();
    let handle = event_loop.handle().clone();
    (0..4).for_each(|_| handle.submit(count()).unwrap());
    assert_eq!(handle.submit(count()).unwrap_err().reason(), Error::Full);
    (0..3).for_each(|_| handle.raise(Flag::new(0).unwrap()));
    assert_eq!(handle.loop_state(), LoopState::NotStarted);
    handle.shut_down(Shutdown::default());
    assert_eq!(handle.loop_state(), LoopState::ShuttingDown);
    event_loop.run().unwrap();
    assert_eq!(handle.loop_state(), LoopState::Terminated);
    assert_eq!(event_loop.handler().trace, ["flag"]);

    let seen = thread::spawn(move || handle.metrics()).join().unwrap();
    assert_eq!((seen.tasks_pending(), seen.tasks_peak()), (0, 4));
    assert_eq!((seen.tasks_run(), seen.tasks_refused()), (4, 1));
}

fn a_lazy_submission_does_not_wake_the_loop(builder: Builder) {
    let mut event_loop = builder.build(Probe::default()).unwrap();
    event_loop.turn(Duration::ZERO);
    event_loop.handle().submit_lazy(count()).unwrap();
    let start = std::time::Instant::now();
    event_loop.turn(Duration::from_millis(20));
    assert!(start.elapsed() >= Duration::from_millis(20));
    assert_eq!((event_loop.handler().count, event_loop.handle().metrics().wake_ups()), (1, 0));
}

fn a_flag_wakes_the_loop(builder: Builder) {
    let mut event_loop = builder.build(Probe::default()).unwrap();
    event_loop.turn(Duration::ZERO);
    let handle = event_loop.handle().clone();
    thread::spawn(move || handle.raise(Flag::new(3).unwrap()));
    event_loop.turn(PATIENCE);
    assert_eq!(event_loop.handler().trace, ["flag"]);
}

fn a_panic_is_confined_to_its_task(builder: Builder) {
    let spawned = spawned(&builder);
    let receipt = spawned.handle().call(|_: &mut Probe, _| panic!("as the test asked")).unwrap();
    spawned.handle().submit(count()).unwrap();
    assert_eq!(receipt.wait(PATIENCE), Err::<(), _>(Error::Panicked));
    let (probe, _) = finish(spawned);
    let failures: Vec<_> = probe.failures.iter().map(|it| (it.activity(), it.error())).collect();
    assert_eq!((failures, probe.count), (vec![(Activity::Task, Error::Panicked)], 1));
}

fn a_loop_that_dies_shows_as_terminated_and_hands_tasks_back(builder: Builder) {
    let fatal = SelectStrategy::Custom(|_, _| panic!("as the test asked"));
    let spawned = spawned(&builder.config(Config::new().select_strategy(fatal)));
    spawned.start().unwrap();
    spawned.handle().wait_for_end(PATIENCE).unwrap();
    assert_eq!(spawned.handle().submit(count()).unwrap_err().reason(), Error::Closed);
    assert_eq!(spawned.join().err(), Some(Error::Panicked));
}

fn dropping_a_loop_runs_the_tasks_that_it_accepted(builder: Builder) {
    let event_loop = builder.build(Probe::default()).unwrap();
    let handle = event_loop.handle().clone();
    let receipt = handle.call(|_: &mut Probe, _| 7).unwrap();
    drop(event_loop);
    assert_eq!((receipt.wait(Duration::ZERO), handle.loop_state()), (Ok(7), LoopState::Terminated));
}

fn sub_millisecond_timers_are_never_early_and_take_few_turns(builder: Builder) {
    let mut event_loop = builder.build(Probe::default()).unwrap();
    for (round, micros) in (1..).zip([500, 1_500].repeat(20)) {
        let (delay, start) = (Duration::from_micros(micros), std::time::Instant::now());
        event_loop.context().schedule(delay, Some(count())).unwrap();
        let turns = (1..).find(|_| {
            event_loop.turn(Duration::MAX);
            event_loop.handler().count == round
        });
        assert!(start.elapsed() >= delay && turns <= Some(3), "{turns:?} turns");
    }
}

fn a_timer_fires_after_an_earlier_one_is_cancelled_and_beside_the_largest_delay(builder: Builder) {
    let mut event_loop = builder.build(Probe::default()).unwrap();
    let mut cx = event_loop.context();
    let stop = Closure::new(|_, cx: &mut Cx| {
        cx.shut_down(Shutdown::NOW);
        Ok(())
    });
    let first = cx.schedule(Duration::from_millis(20), None).unwrap();
    cx.schedule(Duration::from_millis(30), Some(stop)).unwrap();
    cx.schedule(Duration::MAX, Some(count())).unwrap();
    cx.schedule(Duration::from_secs(500 * 365 * 86_400), Some(count())).unwrap();
    let handle = event_loop.handle().clone();
    // The loop is asleep until the first deadline when it is cancelled, unless that has passed.
    thread::spawn(move || _ = handle.call(move |_: &mut Probe, cx| cx.cancel_timer(first)));
    event_loop.run().unwrap();
    assert_eq!(event_loop.handler().count, 0);
    assert!(event_loop.handle().metrics().turns() <= 8);
}

#[test]
fn a_receipt_tells_a_result_that_was_taken_from_one_that_a_panic_lost() {
    let spawned = spawned(&Builder::new());
    let taken = spawned.handle().call(|_: &mut Probe, _| 7).unwrap();
    assert_eq!(
        [(); 3].map(|()| taken.wait(PATIENCE)),
        [Ok(7), Err(Error::Closed), Err(Error::Closed)]
    );
    let lost = spawned.handle().call(|_: &mut Probe, _| -> u8 { panic!("as intended") }).unwrap();
    assert_eq!([(); 2].map(|()| lost.wait(PATIENCE)), [Err(Error::Panicked); 2]);
    finish(spawned);
}
