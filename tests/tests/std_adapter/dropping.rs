//! Loops that are dropped before they have taken a turn.

use ioratio_std::*;
use std::sync::mpsc;
use support::PATIENCE;
use support::net::ANY_PORT;

/// Says which of its callbacks run. The channel closes when it is dropped.
struct Witness {
    events: mpsc::Sender<&'static str>,
    _own: Option<Handle<()>>,
}

impl Handler for Witness {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_start(&mut self, _: &mut Context<Self>) -> Result<(), Error> {
        self.events.send("start").map_err(|_| Error::Closed)
    }

    fn on_task(&mut self, _: &mut Context<Self>, (): ()) -> Result<(), Error> {
        self.events.send("task").map_err(|_| Error::Closed)
    }

    fn on_terminate(&mut self, _: &mut Context<Self>) {
        let _ = self.events.send("terminate");
    }
}

type Events = mpsc::Receiver<&'static str>;

fn witnessed(keeps_its_handle: bool) -> (EventLoop<Witness>, Events) {
    let (events, seen) = mpsc::channel();
    let witness =
        |own: &Handle<()>| Witness { events, _own: keeps_its_handle.then(|| own.clone()) };
    (Builder::new().build_with(witness).unwrap(), seen)
}

#[track_caller]
fn assert_gone_after(seen: &Events, expected: &[&str]) {
    assert_eq!(Vec::from_iter(seen.try_iter()), expected);
    assert_eq!(seen.try_recv(), Err(mpsc::TryRecvError::Disconnected), "the handler has leaked");
}

#[test]
fn a_loop_that_never_ran_runs_nothing_and_frees_its_port() {
    let (mut event_loop, seen) = witnessed(true);
    let listener = event_loop.context().listen(ANY_PORT).unwrap();
    let address = event_loop.context().local_address(listener).unwrap();
    let handle = event_loop.handle().clone();
    drop(event_loop);
    assert_gone_after(&seen, &[]);
    assert_eq!(handle.loop_state(), LoopState::Terminated);
    assert_eq!(handle.submit(()).unwrap_err().reason(), Error::Closed);
    // A child that another test is starting has a copy of the listener for a moment.
    support::eventually("the port is free", || std::net::TcpListener::bind(address).is_ok());
}

#[test]
fn a_loop_that_never_ran_still_runs_a_task_that_it_accepted() {
    for through_handle in [false, true] {
        let (mut event_loop, seen) = witnessed(false);
        match through_handle {
            true => event_loop.handle().submit(()).unwrap(),
            false => event_loop.context().submit(()).unwrap(),
        }
        drop(event_loop);
        assert_gone_after(&seen, &["start", "task", "terminate"]);
    }
}

#[test]
fn a_group_that_never_ran_runs_nothing() {
    let (events, seen) = mpsc::channel();
    let witness = move |_: Worker<_>| Witness { events: events.clone(), _own: None };
    let mut group = Builder::new().build_group(2, witness).unwrap();
    group.listen(ANY_PORT).unwrap();
    drop(group);
    assert_gone_after(&seen, &[]);
}

#[test]
fn a_lazy_loop_that_never_started_goes_with_the_last_handle_that_could_start_it() {
    let (event_loop, seen) = witnessed(false);
    let early = event_loop.handle().clone();
    let spawned = event_loop.spawn_lazy().unwrap();
    let late = spawned.handle().clone();
    drop((spawned, late));
    assert_eq!(seen.try_recv(), Err(mpsc::TryRecvError::Empty));
    drop(early);
    assert_gone_after(&seen, &[]);
}

#[test]
fn a_handle_still_starts_a_loop_whose_spawned_is_gone() {
    let (event_loop, seen) = witnessed(true);
    let handle = event_loop.spawn_lazy().unwrap().handle().clone();
    handle.submit(()).unwrap();
    assert_eq!([(); 2].map(|()| seen.recv_timeout(PATIENCE).unwrap()), ["start", "task"]);
    handle.shut_down(Shutdown::NOW);
}

#[cfg(target_os = "linux")]
#[test]
fn a_lazy_loop_that_never_started_leaks_no_descriptor() {
    use support::process::{in_own_process, open_descriptors};
    in_own_process("never_started_leaks_no_descriptor", || {
        let before = open_descriptors();
        drop(witnessed(false).0.spawn_lazy().unwrap());
        assert_eq!(open_descriptors(), before);
    });
}
