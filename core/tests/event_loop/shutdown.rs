//! The loop's life, and its end.

use crate::fixture::*;
use ioratio_core::port::InboxExt;
use ioratio_core::*;
use std::rc::Rc;
use std::time::Duration;

#[test]
fn the_states_follow_one_another() {
    let mut f = Fixture::new();
    assert_eq!(f.inbox.loop_state(), LoopState::NotStarted);
    f.step();
    assert_eq!(
        (f.inbox.loop_state(), f.cx().loop_state()),
        (LoopState::Running, LoopState::Running)
    );
    f.inbox.shut_down(Shutdown::default());
    assert_eq!((f.inbox.loop_state(), wakes()), (LoopState::ShuttingDown, 1));
    assert_eq!(f.event_loop.run(), Ok(Report::default()));
    assert_eq!(
        (f.inbox.loop_state(), f.trace()),
        (LoopState::Terminated, "shutdown terminate".into())
    );

    f.inbox.shut_down(Shutdown::NOW);
    assert!(f.step().is_terminated());
    assert_eq!((f.inbox.loop_state(), f.trace()), (LoopState::Terminated, String::new()));
}

#[test]
fn a_loop_that_never_started_ends_too() {
    let mut f = Fixture::new();
    f.inbox.submit(task("task")).unwrap();
    f.inbox.shut_down(Shutdown::NOW);
    assert_eq!(f.event_loop.run(), Ok(Report::default()));
    assert_eq!(f.trace(), "task shutdown terminate");
}

#[test]
fn a_failed_start_ends_the_loop_with_its_error() {
    let mut f = Fixture::new();
    f.probe().on_start = Some(Box::new(|_, _| Err(BOOM)));
    assert_eq!(f.event_loop.run(), Err(BOOM));
    assert_eq!(f.trace(), "shutdown terminate");
}

#[test]
fn each_task_restarts_the_quiet_period_and_timers_go_on() {
    let mut f = Fixture::new();
    f.schedule(ms(70), Box::new(|_, cx, _| Ok(cx.submit(task("task"))?)));
    f.schedule(ms(150), timer("timer"));
    f.schedule(ms(171), timer("dropped"));
    f.cx().shut_down(Shutdown::within(ms(1_000)).quiet_period(ms(100)));
    assert!(!f.event_loop.run().unwrap().timed_out());
    assert_eq!((f.now(), f.trace()), (ms(170), "shutdown task timer terminate".into()));
}

#[test]
fn a_task_that_resubmits_itself_cannot_defeat_the_timeout_even_in_debt() {
    for ratio in [1, 50, 99, 100] {
        let mut f = Fixture::at_ratio(ratio);
        f.saturate_io(us(1));
        f.submit(busy(us(200)));
        f.cx().shut_down(Shutdown::within(ms(10)).quiet_period(ms(1)));
        assert!(f.event_loop.run().unwrap().timed_out());
        assert!((ms(10)..ms(11)).contains(&f.now()), "ratio {ratio} ended at {:?}", f.now());
    }
}

#[test]
fn a_second_request_can_hasten_the_end_but_not_put_it_off() {
    for (second, end) in [(ms(5), ms(15)), (ms(500), ms(100))] {
        let mut f = Fixture::new();
        let patient = |timeout| Shutdown::within(timeout).quiet_period(Duration::MAX);
        f.schedule(
            ms(10),
            Box::new(move |_, cx, _| {
                cx.shut_down(patient(second));
                Ok(())
            }),
        );
        f.inbox.shut_down(patient(ms(100)));
        f.event_loop.run().unwrap();
        assert_eq!((f.now(), f.trace()), (end, "shutdown terminate".into()));
    }
}

#[test]
fn a_shutdown_waits_for_a_job_whose_slot_no_one_else_can_take() {
    let mut f = Fixture::new();
    let (job, unneeded) =
        (InboxExt::reserve(f.inbox).unwrap(), InboxExt::reserve(f.inbox).unwrap());
    f.inbox.shut_down(Shutdown::within(ms(100)));
    (0..3).for_each(|_| _ = f.event_loop.turn(ms(1)));
    let accepted = (0..INBOX).filter(|_| f.inbox.submit(Box::new(|_, _| Ok(()))).is_ok()).count();
    assert_eq!(accepted, INBOX - 2);
    f.inbox.fulfil(job, task("result")).unwrap();
    assert!(!f.step().is_terminated());
    f.inbox.release(unneeded);
    assert!(!f.event_loop.run().unwrap().timed_out());
    assert_eq!((f.now(), f.trace()), (ms(1), "shutdown result terminate".into()));
}

#[test]
fn at_the_end_accepted_tasks_run_later_ones_are_handed_back_and_timers_are_dropped() {
    let mut f = Fixture::new();
    let (inbox, witness) = (f.inbox, Rc::new(()));
    let held = witness.clone();
    f.schedule(ms(1_000), Box::new(move |probe, _, _| probe.note(format!("{held:?}"))));
    // The debt keeps everything that follows queued until the end.
    f.saturate_io(us(1));
    f.submit(Box::new(|probe, _| {
        probe.spend(ms(5));
        Ok(())
    }));
    f.step();
    f.submit(Box::new(move |probe, cx| {
        let reasons = [cx.submit(task("x")), cx.submit_tail(task("x")), inbox.submit(task("x"))];
        assert_eq!(reasons.map(|it| it.unwrap_err().reason()), [Error::Closed; 3]);
        assert_eq!(cx.schedule(ms(1), timer("x")).unwrap_err().reason(), Error::Closed);
        probe.note("own")
    }));
    (0..INBOX).for_each(|_| f.inbox.submit(task("sent")).unwrap());
    f.inbox.shut_down(Shutdown::NOW);
    f.event_loop.run().unwrap();
    assert_eq!(f.trace(), "shutdown sent own sent sent sent sent sent sent sent terminate");
    assert_eq!((Rc::strong_count(&witness), f.metrics().tasks_pending()), (1, 0));
}
