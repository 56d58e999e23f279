//! Sleeps, timeouts and intervals, on the simulated clock.

use crate::fixture::*;
use ioratio_std::futures::{Executor, interval, now, sleep, timeout};
use ioratio_std::sim::Setup;
use ioratio_std::{Capacity, Error, Repeat};
use std::future::pending;
use std::time::Duration;

#[test]
fn any_number_of_sleeps_end_on_time_behind_one_timer_of_the_loop() {
    let mut sim = start(Setup::new().capacity(Capacity::new().timers(1)), Executor::new());
    let sleeper = |delay| async move {
        if delay % 2 == 0 {
            sleep(millis(delay)).await
        } else {
            nested(sleep(at(delay))).await
        }
        now()
    };
    let outputs: Vec<_> = (1..500).rev().map(|it| (it, begin(&mut sim, sleeper(it)))).collect();
    for (delay, output) in outputs {
        assert_eq!(output.wait(&mut sim), at(delay));
    }
}

#[test]
fn a_timeout_drops_a_future_that_is_late_and_passes_on_one_that_is_not() {
    let (guard, was_dropped) = Guard::new();
    run(&mut simulation(), async move {
        let late = async move { (pending::<()>().await, guard) };
        assert!(matches!(timeout(millis(30), late).await, Err(Error::TimedOut)));
        assert!(now() == at(30) && was_dropped.get());
        assert_eq!(timeout(millis(5), sleep(millis(4))).await, Ok(()));
        assert_eq!(timeout(Duration::MAX, sleep(millis(6))).await, Ok(()));
        assert_eq!(timeout(Duration::ZERO, async { 1 }).await, Ok(1));
        assert_eq!(now(), at(40));
    });
}

#[test]
fn a_timeout_holds_its_future_only_once() {
    assert!(size_of_val(&timeout(millis(1), std::future::ready([0u8; 1000]))) < 1100);
}

#[test]
fn an_interval_that_falls_behind_catches_up_skips_or_delays_as_chosen() {
    let period = millis(10);
    for (repeat, expected) in [
        (Repeat::fixed_rate(period), [35, 35, 40]),
        (Repeat::fixed_rate_skipping(period), [40, 50, 60]),
        (Repeat::fixed_delay(period), [45, 55, 65]),
    ] {
        run(&mut simulation(), async move {
            assert!(interval(period, Repeat::fixed_rate(Duration::ZERO)).is_err());
            let mut ticks = interval(period, repeat).unwrap();
            assert_eq!(timeout(millis(3), ticks.tick()).await, Err(Error::TimedOut));
            assert_eq!(ticks.tick().await, at(10));
            sleep(millis(25)).await;
            for time in expected {
                ticks.tick().await;
                assert_eq!(now(), at(time));
            }
        });
    }
}

#[test]
fn a_sleep_that_is_already_over_is_ready_but_a_loop_of_them_lets_the_others_run() {
    let mut sim = simulation();
    run(&mut sim, sleep(Duration::ZERO));
    assert_eq!(sim.context().metrics().polls(), 1);
    run(&mut sim, async {
        for _ in 0..100 {
            sleep(Duration::ZERO).await;
        }
    });
    assert!(sim.context().metrics().polls() > 20);
}

#[test]
fn a_timeout_ends_a_future_that_uses_up_every_poll() {
    let busy = async {
        loop {
            sleep(Duration::ZERO).await;
        }
    };
    assert_eq!(
        run(&mut simulation(), timeout(Duration::ZERO, busy)),
        Err::<(), _>(Error::TimedOut)
    );
}

#[test]
fn one_future_can_have_more_nested_sleeps_than_there_is_room_for_futures() {
    let mut sim = start(Setup::new(), Executor::new().capacity(1));
    let end = run(&mut sim, async {
        all((0..3000).map(|delay| timeout(millis(9000), sleep(millis(1 + delay))))).await;
        now()
    });
    assert_eq!((end, sim.context().metrics().failures()), (at(3000), 0));
}
