//! A loop on static storage, whose handler records what it is told.

use ioratio_core::bare_metal::{BareMetal, Driver};
use ioratio_core::{
    Accepted, Activity, Config, Context, Datagram, Error, EventLoop, Failure, Flag, Handler, Id,
    Inbox, NetworkStatus, Ready, Storage, TimerId,
};
use std::time::Duration;
use support::chip::{Chip, leak};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    Task(u8),
    Flag(Flag),
    Timer,
    Ready(Id, Ready),
    Accept(Id),
    Connect(Id),
    Datagram(usize),
    Writable(bool),
    Drained,
    Failure(Option<Id>, Error),
    Close(Id, Option<Error>),
}

#[derive(Default)]
pub struct Recorder {
    pub seen: Vec<Seen>,
    pub input: Vec<u8>,
    pub statuses: Vec<NetworkStatus>,
}

/// The task that fails.
pub const BAD_TASK: u8 = 255;

type Done = Result<(), Error>;

impl Recorder {
    fn note(&mut self, seen: Seen) -> Done {
        self.seen.push(seen);
        Ok(())
    }
}

impl Handler for Recorder {
    type State = ();
    type Task = u8;
    type Timer = ();

    fn on_task(&mut self, _: &mut Context<Self>, task: u8) -> Done {
        if task == BAD_TASK { Err(Error::Application(7)) } else { self.note(Seen::Task(task)) }
    }

    fn on_flag(&mut self, _: &mut Context<Self>, flag: Flag) -> Done {
        self.note(Seen::Flag(flag))
    }

    fn on_timer(&mut self, _: &mut Context<Self>, _: TimerId, _: &mut ()) -> Done {
        self.note(Seen::Timer)
    }

    fn on_network(&mut self, _: &mut Context<Self>, status: NetworkStatus) -> Done {
        self.statuses.push(status);
        Ok(())
    }

    fn on_ready(&mut self, _: &mut Context<Self>, id: Id, ready: Ready) -> Done {
        self.note(Seen::Ready(id, ready))
    }

    fn on_accept(&mut self, _: &mut Context<Self>, accepted: Accepted) -> Done {
        self.note(Seen::Accept(accepted.id()))
    }

    fn on_connect(&mut self, _: &mut Context<Self>, id: Id, _: &mut ()) -> Done {
        self.note(Seen::Connect(id))
    }

    fn on_read(
        &mut self,
        _: &mut Context<Self>,
        _: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        self.input.extend(bytes);
        Ok(bytes.len())
    }

    fn on_datagram(&mut self, _: &mut Context<Self>, _: Id, _: &mut (), it: Datagram) -> Done {
        self.note(Seen::Datagram(it.bytes().len()))
    }

    fn on_writability(&mut self, _: &mut Context<Self>, _: Id, _: &mut (), is: bool) -> Done {
        self.note(Seen::Writable(is))
    }

    fn on_drained(&mut self, _: &mut Context<Self>, _: Id, _: &mut ()) -> Done {
        self.note(Seen::Drained)
    }

    fn on_failure(&mut self, cx: &mut Context<Self>, failure: Failure) {
        cx.report(failure);
        if failure.activity() == Activity::Receive {
            self.seen.push(Seen::Failure(failure.id(), failure.error()));
        }
    }

    fn on_close(&mut self, _: &mut Context<Self>, id: Id, _: (), cause: Option<Error>) {
        self.seen.push(Seen::Close(id, cause));
    }
}

pub type InboxRef = &'static Inbox<u8, 4>;
pub type Loop<D> = EventLoop<Recorder, BareMetal<Chip, D>, InboxRef>;

pub fn start<D: Driver>(devices: D) -> (Loop<D>, InboxRef) {
    start_on(Chip::default(), devices)
}

pub fn start_on<D: Driver>(chip: Chip, devices: D) -> (Loop<D>, InboxRef) {
    let inbox = &*leak(Inbox::new());
    let storage = leak(<Storage![
        Recorder, tasks: 4, timers: 4, connections: 10, listeners: 2, buffer_bytes: 4096, lookups: 2
    ]>::new());
    let platform = BareMetal::new(chip, devices);
    let config = Config::new().input_limit(1024).output_limit(1024);
    let built = EventLoop::new(Recorder::default(), platform, inbox, storage, &config);
    let mut event_loop = built.unwrap();
    event_loop.turn(Duration::ZERO);
    (event_loop, inbox)
}

/// Runs for this long on the chip's clock, and takes what was seen.
pub fn run_for<D: Driver>(event_loop: &mut Loop<D>, time: Duration) -> Vec<Seen> {
    let end = event_loop.context().now() + time;
    for _ in 0..10_000 {
        let left = end - event_loop.context().now();
        if left.is_zero() {
            return std::mem::take(&mut event_loop.split().0.seen);
        }
        event_loop.turn(left);
    }
    panic!("the loop spins");
}

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}
