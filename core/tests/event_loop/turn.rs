//! The order of a turn, its waiting, and its ready keys.

use crate::fixture::*;
use ioratio_core::port::Wait;
use ioratio_core::*;
use std::rc::Rc;
use std::time::Duration;

#[test]
fn a_turn_serves_keys_then_flags_timers_tasks_and_tail_tasks_then_shutdown() {
    let mut f = Fixture::at_ratio(100);
    f.cx().shut_down(Shutdown::default());
    f.cx().submit_tail(task("tail")).unwrap();
    f.submit(task("task"));
    f.schedule(Duration::ZERO, timer("timer"));
    f.inbox.raise(Flag::new(0).unwrap());
    f.readable("key");
    assert_eq!(f.turn(), "key:r Flag(0) timer task tail shutdown");
}

#[test]
fn it_polls_with_work_pending_and_otherwise_blocks_until_the_deadline_or_for_ever() {
    let mut f = Fixture::new();
    f.schedule(ms(5), timer("timer"));
    f.submit(task("task"));
    assert_eq!([f.turn(), f.turn(), f.turn()], ["task", "timer", ""]);
    assert_eq!(f.world().waits, [Wait::Poll, Wait::Until(at(ms(5))), Wait::Forever]);
}

#[test]
fn a_turn_reports_remaining_work_and_the_next_deadline() {
    let mut f = Fixture::at_ratio(100);
    f.submit(Box::new(|_, cx| Ok(cx.submit(task("second"))?)));
    let turn = f.step();
    assert!(turn.work_remains() && turn.next_deadline() == Some(at(f.now())));
    let turn = f.step();
    assert!(!turn.work_remains() && turn.next_deadline().is_none());
    f.schedule(ms(7), timer("timer"));
    let outlook = f.event_loop.outlook();
    assert!(!outlook.work_remains() && outlook.next_deadline() == Some(at(ms(7))));
}

#[test]
fn the_longest_wait_counts_from_a_fresh_reading_and_zero_never_blocks() {
    let mut f = Fixture::new();
    f.schedule(ms(100), timer("timer"));
    f.event_loop.turn(Duration::ZERO);
    f.world().now = at(ms(30));
    f.event_loop.turn(ms(10));
    f.event_loop.turn(ms(500));
    let expected = [Wait::Poll, Wait::Until(at(ms(40))), Wait::Until(at(ms(100)))];
    assert_eq!(f.world().waits, expected);
}

#[test]
fn busy_polling_lasts_its_time_after_the_last_work() {
    let mut f = Fixture::with(Config::new().select_strategy(SelectStrategy::BusyPoll(us(50))));
    f.world().poll_cost = us(10);
    for _ in 0..2 {
        f.submit(task("task"));
        (0..7).for_each(|_| _ = f.step());
        let waits = std::mem::take(&mut f.world().waits);
        assert_eq!(waits[..6], [Wait::Poll; 6]);
        assert_eq!(waits[6], Wait::Forever);
    }
}

#[test]
fn a_custom_strategy_decides_when_to_block() {
    let strategy = SelectStrategy::Custom(|_, now| now >= at(us(20)));
    let mut f = Fixture::with(Config::new().select_strategy(strategy));
    f.world().poll_cost = us(10);
    (0..3).for_each(|_| _ = f.step());
    assert_eq!(f.world().waits, [Wait::Poll, Wait::Poll, Wait::Forever]);
}

#[test]
fn two_reports_of_one_key_give_one_callback() {
    let mut f = Fixture::new();
    f.register("key", Interest::BOTH);
    f.world().ready = vec![("key", Ready::READ), ("key", Ready::WRITE)];
    assert_eq!(f.turn(), "key:rw");
}

#[test]
fn an_empty_ready_set_counts_as_readable() {
    let mut f = Fixture::new();
    f.register("key", Interest::BOTH);
    f.world().ready = vec![("key", Ready::NONE)];
    assert_eq!(f.turn(), "key:r");
}

#[cfg(feature = "alloc")]
#[test]
fn keys_that_do_not_fit_come_in_later_turns() {
    let mut f = Fixture::allocated(Capacity::new().ready_keys(2), Config::new());
    ["a", "b", "c", "d", "e"].into_iter().for_each(|name| _ = f.readable(name));
    assert_eq!([f.turn(), f.turn(), f.turn()], ["a:r b:r", "c:r d:r", "e:r a:r"]);
}

#[test]
fn a_source_that_takes_a_ready_keys_slot_gets_nothing_meant_for_it() {
    let mut f = Fixture::new();
    f.readable("a");
    let b = f.readable("b");
    f.probe().on_ready = Some(Rc::new(move |probe, cx, id| {
        if cx.deregister(b).is_ok() {
            let c = probe.register(cx, "c", Interest::READ);
            assert_eq!(c.to_bits() as u32, b.to_bits() as u32, "the test needs the same slot");
        }
        probe.note(probe.names[&id])
    }));
    assert_eq!(f.turn(), "a");
    assert_eq!(f.cx().set_interest(b, Interest::NONE), Err(Error::UnknownId));
    f.world().ready.push(("c", Ready::READ));
    assert_eq!(f.turn(), "a c");
}

#[test]
fn an_interest_can_change_even_after_the_select() {
    let mut f = Fixture::new();
    let key = f.register("key", Interest::NONE);
    f.world().ready = vec![("key", Ready::BOTH)];
    assert_eq!(f.turn(), "");
    f.cx().set_interest(key, Interest::WRITE).unwrap();
    assert_eq!(f.turn(), "key:w");

    f.readable("first");
    f.world().ready.reverse();
    f.probe().on_ready = Some(Rc::new(move |probe, cx, id| {
        cx.set_interest(key, Interest::NONE)?;
        probe.note(probe.names[&id])
    }));
    assert_eq!(f.turn(), "first");
}

#[test]
fn a_source_that_the_selector_refuses_leaks_no_slot() {
    struct Foreign;
    impl port::Source for Foreign {}

    let mut f = Fixture::new();
    f.world().refused.push("file");
    for interest in [Interest::READ, Interest::NONE].repeat(KEYS) {
        assert_eq!(f.cx().register(Named("file"), interest), Err(Error::Os(28)));
        assert_eq!(f.cx().register(Foreign, interest), Err(Error::Unsupported));
    }
    (0..KEYS).for_each(|_| _ = f.register("key", Interest::READ));
    assert_eq!(f.cx().register(Named("key"), Interest::READ), Err(Error::Full));
}

#[test]
fn a_failing_callback_is_reported_and_ends_only_its_own_source_or_timer() {
    let mut f = Fixture::at_ratio(100);
    let bad = f.readable("bad");
    f.readable("good");
    f.probe().on_ready =
        Some(Rc::new(move |probe, _, id| if id == bad { Err(BOOM) } else { probe.note("good") }));
    let every = Repeat::fixed_delay(us(1));
    f.cx().schedule_repeating(Duration::ZERO, every, Box::new(|_, _, _| Err(BOOM))).unwrap();
    f.cx().schedule_repeating(Duration::ZERO, every, timer("timer")).unwrap();
    f.submit(Box::new(|_, _| Err(BOOM)));
    f.submit(task("task"));
    assert_eq!(f.turn(), "good timer task");
    f.world().now = at(ms(1));
    assert_eq!(f.turn(), "good timer");

    let failures: Vec<_> = f.probe().failures.iter().map(|it| (it.activity(), it.id())).collect();
    assert_eq!(
        failures,
        [(Activity::Ready, Some(bad)), (Activity::Timer, None), (Activity::Task, None)]
    );
    assert_eq!(f.metrics().failures(), 3);
}

#[test]
fn a_loop_without_channels_refuses_connections() {
    let mut f = Fixture::new();
    assert_eq!(f.cx().listen(([127, 0, 0, 1], 0)), Err(Error::Unsupported));
    assert_eq!(f.cx().connect(([127, 0, 0, 1], 1), ()).unwrap_err().reason(), Error::Unsupported);
}

#[test]
fn metrics_count_tasks_turns_lateness_and_long_stretches_but_not_sleep() {
    let mut f = Fixture::at_ratio(100);
    f.schedule(
        ms(5_000),
        Box::new(|probe, _, _| {
            probe.spend(ms(1_500));
            Ok(())
        }),
    );
    f.schedule(ms(5_000), timer("late"));
    let refused = (0..INBOX + 2).filter(|_| f.inbox.submit(task("task")).is_err()).count();
    f.submit(task("task"));
    (0..2).for_each(|_| _ = f.step());
    let metrics = f.metrics();
    assert_eq!((refused, metrics.tasks_refused()), (2, 2));
    assert_eq!((metrics.tasks_run(), metrics.tasks_peak(), metrics.tasks_pending()), (9, 9, 0));
    assert_eq!((metrics.turns(), metrics.timers_fired()), (2, 2));
    assert_eq!((metrics.timer_lateness(), metrics.worst_timer_lateness()), (ms(1_500), ms(1_500)));
    assert_eq!((metrics.longest_stretch(), metrics.long_stretches()), (ms(1_500), 1));
}
