//! By default a failure is one line on standard error that names its cause.

use crate::scene::*;
use ioratio_std::futures::{Executor, Stream, spawn};
use ioratio_std::sim::Setup;
use ioratio_std::{Builder, Context, Error, Handler, Repeat, TimerId};
use support::process::{command_for, is_own};

/// Runs `body` in a process of its own, and returns the reports. In that process it returns nothing.
fn reports_of(test: &str, body: impl FnOnce()) -> Option<Vec<String>> {
    if is_own() {
        body();
        return None;
    }
    let ended = command_for(test).arg("--nocapture").output().unwrap();
    let said = String::from_utf8(ended.stderr).unwrap();
    assert!(ended.status.success(), "{said}");
    Some(said.lines().filter(|line| line.starts_with("ioratio: ")).map(String::from).collect())
}

#[track_caller]
fn assert_name(reports: Option<Vec<String>>, causes: &[&str]) {
    let Some(reports) = reports else { return };
    let are_named = reports.iter().zip(causes).all(|(line, cause)| line.contains(cause));
    assert!(reports.len() == causes.len() && are_named, "{reports:#?}");
}

/// It has no `on_accept`.
struct Failing;

impl Handler for Failing {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_task(&mut self, _: &mut Context<Self>, (): ()) -> Result<(), Error> {
        Err(Error::Application(1))
    }

    fn on_timer(&mut self, _: &mut Context<Self>, _: TimerId, _: &mut ()) -> Result<(), Error> {
        Err(Error::Application(2))
    }
}

#[test]
fn a_task_a_timer_a_missing_callback_and_a_lack_of_descriptors_are_reported() {
    let reports = reports_of("a_task_a_timer_a_missing_callback", || {
        let mut sim = Setup::new().build(Failing).unwrap();
        sim.context().listen(ADDRESS).unwrap();
        sim.submit(()).unwrap();
        sim.context().schedule_repeating(ms(1), Repeat::fixed_rate(ms(1)), ()).unwrap();
        sim.run_for(ms(1000));
        sim.connect(ADDRESS);
        sim.run_for(ms(1000));
        sim.limit_descriptors(1);
        sim.connect(ADDRESS);
        sim.run_for(ms(1));
    });
    let exhausted = Error::Exhausted.to_string();
    let causes =
        ["on_task failed: application error 1", "application error 2", "on_accept", &exhausted];
    assert_name(reports, &causes);
}

#[test]
fn a_real_loop_reports_too() {
    let reports = reports_of("a_real_loop_reports_too", || {
        let mut event_loop = Builder::new().build(Failing).unwrap();
        event_loop.context().submit(()).unwrap();
        event_loop.turn(ms(0));
    });
    assert_name(reports, &["on_task failed: application error 1"]);
}

#[test]
fn a_start_that_fails_is_reported() {
    struct Stillborn;

    impl Handler for Stillborn {
        type State = ();
        type Task = ();
        type Timer = ();

        fn on_start(&mut self, _: &mut Context<Self>) -> Result<(), Error> {
            Err(Error::AddressInUse)
        }
    }

    let reports = reports_of("a_start_that_fails_is_reported", || {
        assert!(Builder::new().build(Stillborn).unwrap().spawn().unwrap().join().is_err());
    });
    assert_name(reports, &[&format!("on_start failed: {}", Error::AddressInUse)]);
}

#[test]
fn the_err_of_a_future_that_nobody_joins_is_reported_whatever_its_type() {
    struct Opaque;

    let reports = reports_of("the_err_of_a_future_that_nobody_joins", || {
        let executor = Executor::new().serve(async |_: Stream| Err::<(), _>(Error::Malformed));
        let mut sim = Setup::new().build(executor).unwrap();
        sim.context().listen(ADDRESS).unwrap();
        sim.connect(ADDRESS);
        sim.settle();
        let spawning = async {
            spawn(async { Err::<(), _>(std::io::Error::other("its own words")) }).unwrap();
            spawn(async { Err::<Vec<u8>, _>(Opaque) }).unwrap();
            spawn(async { Ok::<_, Opaque>(()) }).unwrap();
            spawn(async { None::<()> }).unwrap();
            let joined = spawn(async { Err::<(), _>(Error::Full) }).unwrap().await;
            assert_eq!(joined, Ok(Err(Error::Full)));
        };
        sim.handler().runtime().spawn(spawning).unwrap();
        sim.settle();
        assert_eq!(sim.context().metrics().failures(), 3);
    });
    assert!(reports.iter().flatten().all(|line| line.contains("reports.rs")), "{reports:#?}");
    assert_name(reports, &[&Error::Malformed.to_string(), "its own words", "Opaque"]);
}

#[test]
fn after_ten_lines_there_is_one_a_second_and_it_counts_the_rest() {
    let reports = reports_of("after_ten_lines_there_is_one_a_second", || {
        let mut sim = Setup::new().build(Failing).unwrap();
        for _ in 0..3 {
            (0..100).for_each(|_| sim.context().submit(()).unwrap());
            sim.run_for(ms(1000));
        }
        assert_eq!(sim.context().metrics().failures(), 300);
    });
    assert_name(reports, &[&["on_task"; 10][..], &["90 more", "99 more"]].concat());
}
