//! The division of time between I/O and tasks.

use crate::fixture::*;
use ioratio_core::port::Wait;
use ioratio_core::*;
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

/// I/O's share of the next `span`, in percent, by the test's own books.
fn io_share(f: &mut Fixture, span: Duration) -> f64 {
    let (start, tasks_before) = (f.now(), f.probe().task_time);
    while f.now() - start < span {
        f.step();
        f.world().waits.clear();
    }
    100.0 - 100.0 * (f.probe().task_time - tasks_before).div_duration_f64(f.now() - start)
}

/// How much task time the next turn has.
fn task_time_of_turn(f: &mut Fixture) -> Duration {
    let before = f.probe().task_time;
    f.step();
    f.probe().task_time - before
}

#[test]
fn ratios_outside_1_to_100_are_refused_and_the_default_is_50() {
    assert_eq!([0, 101].map(IoRatio::new), [Err(Error::InvalidArgument); 2]);
    assert!([1, 100].map(IoRatio::new).iter().all(Result::is_ok));
    assert_eq!(Fixture::new().cx().io_ratio().percent(), 50);
}

#[test]
fn the_measured_share_is_within_5_points_for_every_ratio_and_task_cost() {
    for ratio in [10, 30, 50, 70, 90] {
        for (task_cost, span) in [(100, ms(10)), (10_000, ms(100)), (1_000_000, ms(150))] {
            for io_cost in [us(2), us(40), us(500)] {
                let mut f = Fixture::at_ratio(ratio);
                f.world().poll_cost = us(1);
                f.saturate_io(io_cost);
                (0..128).for_each(|_| f.submit(busy(Duration::from_nanos(task_cost))));
                let share = io_share(&mut f, span);
                let case =
                    format!("ratio {ratio}, tasks {task_cost} ns, I/O {io_cost:?}: {share:.2}");
                println!("{case}");
                assert!((share - f64::from(ratio)).abs() <= 5.0, "{case}");
                let reported = f64::from(f.metrics().io_share()) * 100.0;
                assert!((reported - share).abs() < 0.1, "{case}, but {reported} is reported");
            }
        }
    }
}

#[test]
fn the_ratio_holds_for_one_task_that_resubmits_itself_and_can_change_while_running() {
    let mut f = Fixture::at_ratio(10);
    f.saturate_io(us(100));
    f.submit(busy(us(1)));
    assert!((io_share(&mut f, ms(20)) - 10.0).abs() < 1.0);
    f.cx().set_io_ratio(IoRatio::new(80).unwrap());
    assert!((io_share(&mut f, ms(20)) - 80.0).abs() < 1.0);
}

#[test]
fn the_ratio_holds_when_every_other_poll_is_empty() {
    let mut f = Fixture::at_ratio(50);
    f.saturate_io(us(100));
    f.submit(busy(ms(1)));
    let with_io = (0..200).map(|_| {
        let ready = std::mem::take(&mut f.world().ready);
        assert_eq!(task_time_of_turn(&mut f), ms(1), "tasks run whatever the debt");
        f.world().ready = ready;
        task_time_of_turn(&mut f)
    });
    // What 20 ms of I/O earned, and one task on credit.
    assert_eq!(with_io.sum::<Duration>(), ms(21));
}

#[test]
fn a_poll_that_finds_work_is_io_time() {
    let mut f = Fixture::at_ratio(20);
    f.world().poll_cost = us(100);
    f.saturate_io(us(150));
    f.submit(busy(us(50)));
    assert_eq!(task_time_of_turn(&mut f), us(1_000));
}

#[test]
fn time_asleep_earns_nothing() {
    let mut f = Fixture::new();
    f.step();
    f.world().poll_cost = ms(1_000);
    f.readable("key");
    f.probe().on_ready = Some(Rc::new(|probe, cx, _| {
        probe.spend(us(100));
        Ok(cx.submit(busy(us(50)))?)
    }));
    assert_eq!(task_time_of_turn(&mut f), us(100));
    assert_eq!(f.last_wait(), Wait::Forever);
}

#[test]
fn unused_time_is_not_saved_up() {
    let mut f = Fixture::new();
    f.saturate_io(us(100));
    (0..50).for_each(|_| _ = f.step());
    f.submit(busy(us(50)));
    assert_eq!(task_time_of_turn(&mut f), us(100));
}

#[test]
fn an_overrun_is_repaid_up_to_the_cap() {
    for (config, turns_without_tasks) in [(Config::new(), 19), (Config::new().max_debt(us(500)), 4)]
    {
        let mut f = Fixture::with(config);
        f.saturate_io(us(100));
        f.submit(busy(ms(1_000)));
        f.step();
        let waited = (0..100).position(|_| !task_time_of_turn(&mut f).is_zero());
        assert_eq!(waited, Some(turns_without_tasks));
    }
}

#[test]
fn only_sleeping_clears_the_debt() {
    for (time_in_select, runs_at_once) in [(Duration::ZERO, false), (ms(1), true)] {
        let mut f = Fixture::new();
        f.saturate_io(us(10));
        f.submit(Box::new(|probe, _| {
            probe.work(ms(1));
            Ok(())
        }));
        f.step();
        f.world().poll_cost = time_in_select;
        f.inbox.submit(task("task")).unwrap();
        assert_eq!(f.turn() == "task", runs_at_once);
        assert_eq!(f.last_wait(), Wait::Forever);
    }
}

#[test]
fn with_no_io_tasks_run_in_slices_with_a_poll_between() {
    for (config, slice) in [(Config::new(), us(100)), (Config::new().task_slice(us(500)), us(500))]
    {
        let mut f = Fixture::with(config);
        f.submit(busy(us(20)));
        assert_eq!([(); 3].map(|()| task_time_of_turn(&mut f)), [slice; 3]);
        assert_eq!(f.world().waits, [Wait::Poll; 3]);
    }
}

#[test]
fn cheap_tasks_do_not_pay_for_a_clock_reading_each() {
    let mut f = Fixture::new();
    f.submit(busy(Duration::from_nanos(100)));
    (0..20).for_each(|_| _ = f.step());
    let readings = f.world().clock_readings;
    assert!(f.metrics().tasks_run() > 50 * readings);
}

#[test]
fn the_stride_bounds_the_overrun_when_slow_tasks_follow_cheap_ones() {
    fn changing(cost: Rc<Cell<Duration>>) -> Task {
        Box::new(move |probe, cx| {
            probe.work(cost.get());
            Ok(cx.submit(changing(cost))?)
        })
    }
    for (config, stride) in [(Config::new(), 64), (Config::new().max_stride(3), 3)] {
        let mut f = Fixture::with(config);
        let cost = Rc::new(Cell::new(Duration::from_nanos(50)));
        f.submit(changing(cost.clone()));
        f.step();
        cost.set(ms(1));
        assert_eq!([(); 2].map(|()| task_time_of_turn(&mut f)), [ms(stride), ms(1)]);
    }
}

#[test]
fn at_100_a_turn_runs_what_was_due_and_queued_and_nothing_else() {
    let mut f = Fixture::at_ratio(100);
    let inbox = f.inbox;
    f.readable("key");
    f.probe().on_ready = Some(Rc::new(move |probe, cx, id| {
        probe.spend(ms(1));
        inbox.submit(task("sent-during-io"))?;
        cx.deregister(id)
    }));
    f.schedule(
        us(10),
        Box::new(|probe, cx, _| {
            probe.spend(ms(50));
            cx.submit(task("by-timer"))?;
            probe.note("slow-timer")
        }),
    );
    f.schedule(us(20), timer("timer"));
    f.schedule(ms(2), timer("due-later"));
    f.submit(Box::new(move |probe, cx| {
        cx.submit(task("by-task"))?;
        inbox.submit(task("sent-by-task"))?;
        probe.note("task")
    }));
    (0..6).for_each(|_| f.inbox.submit(task("sent")).unwrap());
    assert_eq!(f.turn(), "slow-timer timer task sent sent sent sent sent sent sent-during-io");
    assert_eq!(f.turn(), "due-later by-timer by-task sent-by-task");
}

#[test]
fn a_resubmitting_task_a_zero_timer_the_inbox_and_a_busy_socket_all_advance_at_every_ratio() {
    fn counting(count: Rc<Cell<u32>>, cost: Duration, inbox: Option<InboxRef>) -> Task {
        Box::new(move |probe, cx| {
            probe.spend(cost);
            count.set(count.get() + 1);
            let again = counting(count, cost, inbox);
            Ok(if let Some(inbox) = inbox { inbox.submit(again) } else { cx.submit(again) }?)
        })
    }
    // With a cost of zero the clock is frozen.
    for (ratio, cost) in (1..=100).flat_map(|ratio| [(ratio, us(10)), (ratio, Duration::ZERO)]) {
        let mut f = Fixture::at_ratio(ratio);
        let [local, sent, timers, reads] = [(); 4].map(|()| Rc::new(Cell::new(0)));
        f.submit(counting(local.clone(), cost, None));
        f.inbox.submit(counting(sent.clone(), cost, Some(f.inbox))).unwrap();
        let (fired, read) = (timers.clone(), reads.clone());
        f.schedule(
            Duration::ZERO,
            Box::new(move |probe, cx, id| {
                probe.spend(cost);
                fired.set(fired.get() + 1);
                cx.reset_timer(id, Duration::ZERO)
            }),
        );
        f.readable("socket");
        f.probe().on_ready = Some(Rc::new(move |probe, _, _| {
            probe.spend(cost * 10);
            read.set(read.get() + 1);
            Ok(())
        }));
        (0..100).for_each(|_| _ = f.step());
        let counts = [&local, &sent, &timers].map(|count| count.get());
        assert!(counts.iter().all(|&count| count >= 2), "ratio {ratio}: {counts:?}");
        assert_eq!(reads.get(), 100);
    }
}

#[test]
fn a_turn_ends_under_a_frozen_clock_with_no_io() {
    let mut f = Fixture::new();
    f.submit(busy(Duration::ZERO));
    assert!(f.step().work_remains());
    assert!((1..5_000).contains(&f.metrics().tasks_run()));
}

#[test]
fn the_metrics_follow_a_change_of_ratio() {
    let mut f = Fixture::at_ratio(20);
    f.step();
    assert_eq!(f.metrics().target_io_share(), 0.2);
    f.cx().set_io_ratio(IoRatio::new(75).unwrap());
    f.step();
    assert_eq!(f.metrics().target_io_share(), 0.75);
}

#[test]
fn time_that_the_host_spends_between_turns_is_not_io_time() {
    let mut f = Fixture::new();
    f.saturate_io(us(10));
    f.submit(busy(us(1)));
    f.step();
    f.probe().spend(ms(5));
    f.step();
    assert_eq!(f.metrics().io_time(), us(20));
}

#[test]
fn a_turn_of_io_alone_reads_the_clock_twice_and_counts_its_time() {
    let mut f = Fixture::new();
    f.saturate_io(us(10));
    f.step();
    f.world().clock_readings = 0;
    f.step();
    assert_eq!(f.world().clock_readings, 2);
    assert_eq!(f.metrics().io_time(), us(20));
}

/// `cheap` tasks and then `slow` ones, again and again.
fn mixed(count: Rc<Cell<u64>>, [cheap, slow]: [u64; 2], costs: [Duration; 2]) -> Task {
    Box::new(move |probe, cx| {
        probe.work(costs[usize::from(count.replace(count.get() + 1) % (cheap + slow) >= cheap)]);
        Ok(cx.submit(mixed(count, [cheap, slow], costs))?)
    })
}

#[test]
fn the_ratio_holds_for_128_mixes_of_cheap_and_slow_tasks() {
    for cheap in [63, 127, 130, 200, 1000, 4099, 10_000, 30_011] {
        for (slow, cost) in
            [2, 3, 8, 64].into_iter().flat_map(|it| [100, 500, 1000, 1900].map(|cost| (it, cost)))
        {
            let mut f = Fixture::at_ratio(70);
            f.saturate_io(us(20));
            f.submit(mixed(Rc::default(), [cheap, slow], [Duration::from_nanos(100), us(cost)]));
            // Three seconds, or as long as a million tasks take.
            let round = us(cheap / 10 + slow * cost) * 100 / 30;
            let share = io_share(&mut f, (round * (1_000_000 / cheap as u32)).min(ms(3_000)));
            assert!(
                (share - 70.0).abs() <= 5.0,
                "{cheap} cheap, then {slow} of {cost} µs: {share:.1}"
            );
        }
    }
}

#[test]
fn preemptions_do_not_make_every_task_cost_a_clock_reading() {
    let (mut f, count) = (Fixture::new(), Rc::<Cell<u64>>::default());
    f.submit(mixed(count.clone(), [30_000, 1], [Duration::from_nanos(100), ms(3)]));
    while count.get() < 300_000 {
        f.step();
    }
    assert!(f.world().clock_readings < count.get() / 10);
}

#[test]
fn the_ratio_holds_for_bursts_of_slow_tasks_however_rare() {
    for (cheap, slow) in [(200, 8), (200, 64), (5_000, 8), (30_000, 8), (70_000, 64)] {
        let mut f = Fixture::at_ratio(70);
        f.saturate_io(us(200));
        f.submit(mixed(Rc::default(), [cheap, slow], [us(1), ms(1)]));
        let share = io_share(&mut f, ms(2_000));
        assert!((share - 70.0).abs() <= 5.0, "{cheap} cheap, then {slow} slow: {share:.1}");
    }
}

#[test]
fn the_default_slice_follows_what_a_poll_costs_and_one_that_is_set_does_not() {
    let set = Config::new().task_slice(us(100));
    for (config, poll_cost, slice) in
        [(Config::new(), 1, 24), (Config::new(), 3, 72), (Config::new(), 50, 100), (set, 1, 100)]
    {
        let mut f = Fixture::with(config);
        f.world().poll_cost = us(poll_cost);
        f.submit(busy(us(4)));
        f.step();
        assert_eq!(task_time_of_turn(&mut f), us(slice));
    }
}
