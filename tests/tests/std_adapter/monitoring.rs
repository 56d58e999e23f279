//! The watchdog, Prometheus text and the alert rules.

use ioratio_std::*;
use std::io::Write;
use std::sync::mpsc;
use std::time::Duration;
use support::example::promtool;
use support::net::{ANY_PORT, connect};
use support::{PATIENCE, allocations, eventually, through_both_waits};

through_both_waits!(the_watchdog_names_a_callback_while_it_sleeps_and_says_nothing_of_an_idle_loop);

/// Tells of each read and task, and then sleeps in it until it is woken.
struct Sleeper(mpsc::Sender<Option<Id>>, mpsc::Receiver<()>);

impl Sleeper {
    fn new() -> (Self, mpsc::Receiver<Option<Id>>, mpsc::Sender<()>) {
        let ((tell, told), (wake, woken)) = (mpsc::channel(), mpsc::channel());
        (Self(tell, woken), told, wake)
    }

    fn sleep(&self, id: Option<Id>) {
        let _ = self.0.send(id);
        let _ = self.1.recv();
    }
}

impl Handler for Sleeper {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_task(&mut self, _: &mut Context<Self>, _: ()) -> Result<(), Error> {
        self.sleep(None);
        Ok(())
    }

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<(), Error> {
        Ok(())
    }

    fn on_read(
        &mut self,
        _: &mut Context<Self>,
        id: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        self.sleep(Some(id));
        Ok(bytes.len())
    }
}

fn the_watchdog_names_a_callback_while_it_sleeps_and_says_nothing_of_an_idle_loop(
    builder: Builder,
) {
    const THRESHOLD: Duration = Duration::from_millis(20);
    let mut idle = builder.clone().name("idle").build(Sleeper::new().0).unwrap();
    idle.turn(Duration::ZERO);
    let idle = idle.spawn().unwrap();
    let (sleeper, asleep, wake) = Sleeper::new();
    let builder = builder.name("stuck").config(Config::new().long_stretch(THRESHOLD));
    let mut event_loop = builder.build(sleeper).unwrap();
    let listener = event_loop.context().listen(ANY_PORT).unwrap();
    let mut client = connect(event_loop.context().local_address(listener).unwrap());
    let stuck = event_loop.spawn().unwrap();
    // On a busy machine any callback can be slow, so this one is over before the watch begins.
    eventually("the client is accepted", || stuck.handle().metrics().connections() == 1);

    let (report, reports) = mpsc::channel();
    let watchdog = Watchdog::start([idle.handle(), stuck.handle()], THRESHOLD, move |stall| {
        let _ =
            report.send((stall.name().to_owned(), stall.activity(), stall.id(), stall.to_string()));
    });
    client.write_all(b"x").unwrap();
    let id = asleep.recv_timeout(PATIENCE).unwrap().unwrap();
    let line = format!("loop \"stuck\" has been in on_read for connection {id} longer than 20ms");
    assert_eq!(
        reports.recv_timeout(PATIENCE),
        Ok(("stuck".into(), Activity::Read, Some(id), line))
    );

    stuck.handle().submit(()).unwrap();
    assert_eq!(stuck.handle().metrics().tasks_pending(), 1, "a stuck loop's backlog shows");
    wake.send(()).unwrap();
    let line = "loop \"stuck\" has been in on_task longer than 20ms".to_owned();
    assert_eq!(reports.recv_timeout(PATIENCE), Ok(("stuck".into(), Activity::Task, None, line)));

    drop(watchdog.unwrap());
    assert_eq!(reports.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
    wake.send(()).unwrap();
    eventually("both stalls are counted", || stuck.handle().metrics().long_stretches() >= 2);
    assert_eq!(idle.handle().metrics().turns(), 1, "the watchdog wakes no loop");
    for spawned in [idle, stuck] {
        spawned.handle().shut_down(Shutdown::NOW);
        spawned.join().unwrap();
    }
}

#[test]
fn a_threshold_that_would_spin_the_watchdog_is_refused() {
    let refused = Watchdog::start::<()>([], Duration::ZERO, |_| {}).unwrap_err();
    assert_eq!(refused.kind(), std::io::ErrorKind::InvalidInput);
}

/// An idle loop's first turn can last for ever.
#[test]
fn capacities_and_the_ratio_show_before_the_first_turn_is_over() {
    let event_loop = Builder::new().build(Sleeper::new().0).unwrap();
    let metrics = event_loop.handle().metrics();
    assert_eq!((metrics.connection_capacity(), metrics.target_io_share()), (1024, 0.5));
}

#[test]
fn prometheus_text_for_a_group_is_written_without_allocating() {
    let group = Builder::new().build_group(2, |_| Sleeper::new().0).unwrap();
    let mut text = Vec::with_capacity(16 * 1024);
    let before = allocations::counts();
    let loops = group.handles().iter().map(|handle| (handle.name(), handle.metrics()));
    write!(text, "{}", Prometheus::new(loops)).unwrap();
    assert_eq!(allocations::counts(), before);
    assert!(str::from_utf8(&text).unwrap().contains("ioratio_turns_total{loop=\"ioratio-1\"} 0\n"));
}

#[test]
#[cfg(target_os = "linux")] // elsewhere `polling` allocates when it starts to watch the client
fn the_metrics_endpoint_answers_without_allocating() {
    use ioratio_std::monitoring::MetricsEndpoint;
    let endpoint = MetricsEndpoint::new(|page| {
        page.this_loop("main");
        page.gauge("level", "A level.").sample(&[("tank", &7)], 0.5);
    });
    let mut event_loop = Builder::new().build(endpoint).unwrap();
    let listener = event_loop.context().listen_with(ANY_PORT, &MetricsEndpoint::OPTIONS).unwrap();
    let mut client = connect(event_loop.context().local_address(listener).unwrap());
    client.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    client.shutdown(std::net::Shutdown::Write).unwrap();
    let before = allocations::counts();
    eventually("the response has left", || {
        event_loop.turn(Duration::ZERO);
        event_loop.context().metrics().closes(None) == 1
    });
    assert_eq!(allocations::counts(), before);
    assert!(std::io::read_to_string(client).unwrap().ends_with("level{tank=\"7\"} 0.5\n"));
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_whatever_a_loop_is_called() {
    let loops = ["plain", "a \"quoted\\\"} 1\nname é"].map(|name| (name, Metrics::default()));
    promtool(&["check", "metrics"], &Prometheus::new(loops).to_string());
}

#[test]
#[ignore = "needs promtool"]
fn the_alert_rules_are_accepted_and_fire_only_when_they_should() {
    promtool(&["check", "rules", "../docs/alerts.yml"], "");
    promtool(&["test", "rules", "tests/std_adapter/alerts_test.yml"], "");
}

#[test]
fn the_alert_rules_name_only_metrics_that_exist() {
    let text = Prometheus::new([("any", Metrics::default())]).to_string();
    let words =
        include_str!("../../../docs/alerts.yml").split(|it: char| !it.is_alphabetic() && it != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("ioratio_")).collect();
    assert_eq!(names.len(), 3);
    names.iter().for_each(|name| assert!(text.contains(&format!("\n{name}{{")), "{name}"));
}
