//! Timers.

use crate::fixture::*;
use ioratio_core::port::Wait;
use ioratio_core::*;
use std::rc::Rc;
use std::time::Duration;

/// A timer that notes the millisecond at which it fires, and takes the next of `costs`.
fn stamping(costs: &'static [u64]) -> Timer {
    let mut costs = costs.iter();
    Box::new(move |probe, cx, _| {
        let millis = (cx.now() - Instant::ZERO).as_millis();
        probe.spend(ms(costs.next().copied().unwrap_or(0)));
        probe.note(millis.to_string())
    })
}

fn firings(repeat: Repeat, costs: &'static [u64]) -> String {
    let mut f = Fixture::new();
    f.cx().schedule_repeating(ms(10), repeat, stamping(costs)).unwrap();
    (0..5).for_each(|_| _ = f.step());
    f.trace()
}

#[test]
fn a_fixed_rate_timer_keeps_its_phase_and_catches_up() {
    assert_eq!(firings(Repeat::fixed_rate(ms(10)), &[3, 25]), "10 20 45 45 50");
}

#[test]
fn a_skipping_timer_keeps_its_phase_and_drops_what_it_missed() {
    assert_eq!(firings(Repeat::fixed_rate_skipping(ms(10)), &[3, 25]), "10 20 50 60 70");
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_the_callback() {
    assert_eq!(firings(Repeat::fixed_delay(ms(10)), &[3, 25]), "10 23 58 68 78");
}

#[test]
fn timers_fire_by_deadline_and_equal_ones_in_the_order_of_arming() {
    let mut f = Fixture::new();
    let first = f.schedule(ms(5), timer("reset"));
    f.schedule(ms(5), timer("a"));
    f.schedule(ms(5), timer("b"));
    f.schedule(ms(4), timer("early"));
    f.cx().reset_timer(first, ms(5)).unwrap();
    f.world().now = at(ms(5));
    assert_eq!(f.turn(), "early a b reset");
}

#[test]
fn a_timer_never_fires_early_and_takes_one_wait() {
    let mut f = Fixture::new();
    f.schedule(us(500), timer("500"));
    f.schedule(us(1_500), timer("1500"));
    f.world().now = Instant::from_nanos(499_999);
    f.event_loop.turn(Duration::ZERO);
    assert_eq!([f.trace(), f.turn(), f.turn()], ["", "500", "1500"]);
    assert_eq!(f.world().waits[1..], [Wait::Until(at(us(500))), Wait::Until(at(us(1_500)))]);
}

#[test]
fn a_delay_counts_from_a_fresh_reading() {
    let mut f = Fixture::new();
    f.submit(Box::new(|probe, cx| {
        probe.spend(ms(30));
        cx.schedule(ms(10), stamping(&[]))?;
        Ok(())
    }));
    assert_eq!([f.turn(), f.turn()], ["", "40"]);
}

#[test]
fn cancelling_the_first_timer_leaves_the_second_to_fire_unaided() {
    let mut f = Fixture::new();
    let first = f.schedule(ms(20), timer("first"));
    f.schedule(ms(30), stamping(&[]));
    f.event_loop.turn(ms(1));
    f.cx().cancel_timer(first).unwrap();
    assert_eq!(f.turn(), "30");
}

#[test]
fn the_largest_delay_and_period_never_fire_and_cause_no_spin() {
    let mut f = Fixture::new();
    f.world().now = at(ms(1));
    f.schedule(Duration::MAX, timer("never"));
    for repeat in [Repeat::fixed_rate(Duration::MAX), Repeat::fixed_rate_skipping(Duration::MAX)] {
        f.cx().schedule_repeating(Duration::ZERO, repeat, timer("once")).unwrap();
    }
    f.schedule(ms(10), timer("short"));
    assert_eq!([f.turn(), f.turn(), f.turn()], ["once once", "short", ""]);
    assert_eq!(f.last_wait(), Wait::Forever);
}

#[test]
fn a_period_of_zero_and_a_full_queue_give_the_value_back() {
    let mut f = Fixture::new();
    let zero = Repeat::fixed_rate(Duration::ZERO);
    let refused = f.cx().schedule_repeating(ms(1), zero, timer("value")).unwrap_err();
    assert_eq!(refused.reason(), Error::InvalidArgument);
    let ids = [(); TIMERS].map(|()| f.schedule(ms(9), timer("filler")));
    let refused = f.cx().schedule(ms(1), refused.into_inner()).unwrap_err();
    assert_eq!(refused.reason(), Error::Full);
    f.cx().cancel_timer(ids[2]).unwrap();
    f.schedule(Duration::ZERO, refused.into_inner());
    assert_eq!(f.turn(), "value");
}

#[test]
fn a_timer_can_cancel_or_reset_itself() {
    let mut f = Fixture::new();
    let every = Repeat::fixed_rate(ms(10));
    let mut stamp = stamping(&[]);
    let mut firings = 0;
    let periodic: Timer = Box::new(move |probe, cx, id| {
        firings += 1;
        match firings {
            1 => cx.reset_timer(id, ms(3))?,
            3 => cx.cancel_timer(id)?,
            _ => {}
        }
        stamp(probe, cx, id)
    });
    let id = f.cx().schedule_repeating(ms(10), every, periodic).unwrap();
    (0..6).for_each(|_| _ = f.step());
    assert_eq!(f.trace(), "10 13 23");
    assert_eq!(f.cx().cancel_timer(id), Err(Error::UnknownId));
}

#[test]
fn a_timer_that_takes_the_slot_of_the_one_now_firing_keeps_its_own_value() {
    let mut f = Fixture::new();
    let old = f.schedule(
        Duration::ZERO,
        Box::new(|_, cx, id| {
            cx.cancel_timer(id)?;
            cx.schedule(ms(1), timer("successor"))?;
            Ok(())
        }),
    );
    f.step();
    assert_eq!(f.cx().reset_timer(old, ms(9)), Err(Error::UnknownId));
    assert_eq!(f.turn(), "successor");
}

#[test]
fn a_due_timer_that_an_earlier_one_cancels_does_not_fire() {
    let mut f = Fixture::new();
    let victim = f.schedule(ms(2), timer("victim"));
    f.schedule(ms(1), Box::new(move |_, cx, _| cx.cancel_timer(victim)));
    f.world().now = at(ms(2));
    assert_eq!((f.turn(), f.metrics().timers_fired()), (String::new(), 1));
}

#[test]
fn a_million_arm_and_cancel_rounds_fit_in_a_queue_of_four() {
    let mut f = Fixture::new();
    let mut cx = f.cx();
    let mut ids = [(); TIMERS].map(|()| cx.schedule(ms(1), Box::new(|_, _, _| Ok(()))).unwrap());
    for round in 0..1_000_000 {
        cx.cancel_timer(ids[round % TIMERS]).unwrap();
        ids[round % TIMERS] = cx.schedule(at(ms(1)), Box::new(|_, _, _| Ok(()))).unwrap();
    }
    f.world().now = at(ms(1));
    f.step();
    assert_eq!(f.metrics().timers_fired(), 4);
}

#[test]
fn due_timers_fire_ahead_of_a_full_task_queue() {
    let mut f = Fixture::new();
    while f.cx().submit(task("task")).is_ok() {}
    f.schedule(Duration::ZERO, timer("a"));
    f.schedule(Duration::ZERO, timer("b"));
    assert!(f.turn().starts_with("a b task"));
}

#[test]
fn out_of_debt_one_timer_and_one_task_run_and_both_are_charged() {
    let mut f = Fixture::new();
    f.saturate_io(us(500));
    f.schedule(Duration::ZERO, stamping(&[1]));
    f.schedule(Duration::ZERO, timer("second"));
    f.submit(Box::new(|probe, _| {
        probe.spend(us(500));
        probe.note("task")
    }));
    f.submit(task("next"));
    assert_eq!([f.turn(), f.turn(), f.turn()], ["0 task", "", "second next"]);
}

#[test]
fn a_timer_armed_during_a_turn_waits_for_the_next() {
    let mut f = Fixture::new();
    f.readable("key");
    f.probe().on_ready = Some(Rc::new(|probe, cx, id| {
        cx.schedule(Duration::ZERO, timer("timer"))?;
        probe.spend(ms(1));
        cx.deregister(id)
    }));
    assert_eq!([f.turn(), f.turn()], ["", "timer"]);
}

#[test]
fn a_timer_that_rearms_at_zero_under_a_frozen_clock_fires_once_a_turn() {
    let mut f = Fixture::new();
    f.readable("key");
    f.schedule(
        Duration::ZERO,
        Box::new(|probe, cx, id| cx.reset_timer(id, Duration::ZERO).and(probe.note("timer"))),
    );
    assert_eq!([(); 3].map(|()| f.turn()), ["key:r timer"; 3]);
}

#[test]
fn a_timer_that_keeps_rearming_in_the_past_does_not_starve_the_others() {
    let mut f = Fixture::new();
    f.schedule(
        Instant::ZERO,
        Box::new(|probe, cx, id| {
            probe.spend(ms(1));
            cx.reset_timer(id, Instant::ZERO)
        }),
    );
    f.schedule(ms(3), timer("other"));
    (0..6).for_each(|_| _ = f.step());
    assert_eq!(f.trace(), "other");
}

#[test]
fn a_repeating_timer_that_starts_in_the_past_does_not_fire_for_the_periods_before() {
    let mut f = Fixture::new();
    f.probe().spend(ms(1_005));
    let repeat = Repeat::fixed_rate(ms(10));
    let id = f.cx().schedule_repeating(Instant::ZERO, repeat, stamping(&[])).unwrap();
    (0..3).for_each(|_| _ = f.step());
    assert_eq!(f.trace(), "1005 1015 1025");

    f.probe().spend(ms(3));
    f.cx().reset_timer(id, Instant::ZERO).unwrap();
    (0..3).for_each(|_| _ = f.step());
    assert_eq!(f.trace(), "1028 1038 1048");
}

#[cfg(feature = "alloc")]
#[test]
fn a_due_timer_fires_in_the_first_turn_behind_any_number_that_were_pushed_back() {
    let mut f = Fixture::allocated(Capacity::new().timers(1_002), Config::new());
    let first = f.schedule(ms(1), timer("pushed-back"));
    let others: Vec<_> = (0..1_000).map(|_| f.schedule(ms(2), timer("pushed-back"))).collect();
    f.schedule(ms(3), timer("due"));
    for id in others.into_iter().chain([first]) {
        f.cx().reset_timer(id, ms(1_000)).unwrap();
    }
    f.probe().spend(ms(4));
    assert_eq!(f.turn(), "due");
}

#[test]
fn input_that_arrives_during_a_slow_callback_is_seen_before_a_timer_that_comes_due_in_it() {
    let mut f = Fixture::new();
    f.register("reply", Interest::READ);
    f.readable("slow");
    let world = f.world.clone();
    f.probe().on_ready = Some(Rc::new(move |probe, cx, id| {
        if probe.names[&id] == "slow" {
            world.borrow_mut().ready = vec![("reply", Ready::READ)];
            probe.spend(ms(50));
            // With a task waiting, the turn has a task phase.
            cx.submit(task("task"))?;
        }
        probe.note(probe.names[&id])
    }));
    f.schedule(ms(10), timer("timeout"));
    assert_eq!([f.turn(), f.turn()], ["slow task", "reply timeout"]);
}
