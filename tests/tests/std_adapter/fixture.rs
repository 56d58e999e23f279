//! An echo server that also runs closures, and keeps notes.

use ioratio_std::*;
use std::net::SocketAddr;
use std::time::Duration;
use support::PATIENCE;
use support::net::ANY_PORT;

pub type Cx<'a> = Context<'a, Probe>;
pub type Task = Closure<Probe>;

#[derive(Default)]
pub struct Probe {
    pub trace: Vec<String>,
    pub count: u64,
    pub accepted: Vec<Accepted>,
    pub closed: Vec<Option<Error>>,
    pub failures: Vec<Failure>,
}

impl Handler for Probe {
    type State = ();
    type Task = Task;
    type Timer = Option<Task>;

    fn on_task(&mut self, cx: &mut Cx, task: Task) -> Result<(), Error> {
        task.run(self, cx)
    }

    fn on_timer(&mut self, cx: &mut Cx, _: TimerId, task: &mut Option<Task>) -> Result<(), Error> {
        task.take().map_or(Ok(()), |task| task.run(self, cx))
    }

    fn on_flag(&mut self, _: &mut Cx, _: Flag) -> Result<(), Error> {
        self.note("flag")
    }

    fn on_ready(&mut self, _: &mut Cx, _: Id, ready: Ready) -> Result<(), Error> {
        self.note(&format!("ready {} {}", ready.is_readable(), ready.is_writable()))
    }

    fn on_accept(&mut self, _: &mut Cx, accepted: Accepted) -> Result<(), Error> {
        self.accepted.push(accepted);
        Ok(())
    }

    fn on_connect(&mut self, _: &mut Cx, _: Id, (): &mut ()) -> Result<(), Error> {
        self.note("connect")
    }

    fn on_read(&mut self, cx: &mut Cx, id: Id, (): &mut (), bytes: &[u8]) -> Result<usize, Error> {
        match bytes {
            b"panic" => panic!("as the test asked"),
            b"fail" => cx.write(id, &[b"sorry"]).and(Err(Error::Application(7))),
            _ => cx.write_some(id, bytes),
        }
    }

    fn on_close(&mut self, _: &mut Cx, _: Id, (): (), cause: Option<Error>) {
        self.closed.push(cause);
    }

    fn on_failure(&mut self, _: &mut Cx, failure: Failure) {
        self.failures.push(failure);
    }
}

impl Probe {
    pub fn note(&mut self, event: &str) -> Result<(), Error> {
        self.trace.push(event.to_owned());
        Ok(())
    }
}

pub fn count() -> Task {
    Closure::new(|probe: &mut Probe, _| {
        probe.count += 1;
        Ok(())
    })
}

pub fn listening(builder: &Builder, options: &Options) -> (EventLoop<Probe>, SocketAddr) {
    let mut event_loop = builder.build(Probe::default()).unwrap();
    let listener = event_loop.context().listen_with(ANY_PORT, options).unwrap();
    let address = event_loop.context().local_address(listener).unwrap();
    (event_loop, address)
}

pub fn serving(builder: &Builder) -> (Spawned<Probe>, SocketAddr) {
    let (event_loop, address) = listening(builder, &Options::new());
    (event_loop.spawn().unwrap(), address)
}

/// Its thread starts with the first submission.
pub fn spawned(builder: &Builder) -> Spawned<Probe> {
    builder.build(Probe::default()).unwrap().spawn_lazy().unwrap()
}

/// Runs a closure on the loop, and waits for its result.
pub fn ask<R: Send + 'static>(
    handle: &Handle<Task>,
    question: impl FnOnce(&mut Probe, &mut Cx) -> R + Send + 'static,
) -> R {
    handle.call(question).unwrap().wait(PATIENCE).unwrap()
}

pub fn finish(spawned: Spawned<Probe>) -> (Probe, Report) {
    spawned.handle().shut_down(Shutdown::within(PATIENCE));
    spawned.join().unwrap()
}

/// Takes turns until something holds.
#[track_caller]
pub fn turn_until<H: Handler>(event_loop: &mut EventLoop<H>, holds: impl Fn(&H) -> bool) {
    let start = std::time::Instant::now();
    while !holds(event_loop.handler()) {
        assert!(start.elapsed() < PATIENCE, "gave up");
        event_loop.turn(Duration::from_millis(20));
    }
}
