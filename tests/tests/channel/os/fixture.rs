//! A handler that records what it is told, on a loop that the test turns.

use ioratio_std::*;
use std::net::{SocketAddr, TcpStream};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use support::PATIENCE;
pub use support::net::pattern;
use support::net::{ANY_PORT, connect};

pub type Cx<'a> = Context<'a, Recorder>;
pub type Loop = EventLoop<Recorder>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Told {
    Connect,
    End,
    HangUp,
    Drained,
    Close(Option<Error>),
    Failure(Error),
}

pub struct Recorder {
    /// Says how many bytes to take. By default, all.
    pub take: fn(&mut Cx, Id, &[u8]) -> Result<usize, Error>,
    pub closes_at_end: bool,
    pub accepted: Vec<Id>,
    pub received: Vec<u8>,
    pub told: Vec<Told>,
    /// How many bytes had been received at each failure.
    pub received_at_failures: Vec<usize>,
    /// Each with whether it was truncated.
    pub datagrams: Vec<(Vec<u8>, SocketAddr, bool)>,
    pub writability: Vec<bool>,
    /// Sent by `pump`, and again whenever the connection turns writable.
    pub outgoing: Vec<u8>,
    pub sent: usize,
}

impl Recorder {
    /// Writes until the connection turns unwritable, and half-closes after the last byte.
    pub fn pump(&mut self, cx: &mut Cx, id: Id) -> Result<(), Error> {
        while cx.is_writable(id) && self.sent < self.outgoing.len() {
            let rest = &self.outgoing[self.sent..];
            self.sent += cx.write_some(id, &rest[..rest.len().min(1000)])?;
            if self.sent == self.outgoing.len() {
                cx.end_output(id)?;
            }
        }
        Ok(())
    }

    pub fn has_closed(&self) -> bool {
        self.told.iter().any(|told| matches!(told, Told::Close(_)))
    }

    fn note(&mut self, told: Told) -> Result<(), Error> {
        self.told.push(told);
        Ok(())
    }
}

impl Handler for Recorder {
    type State = ();
    type Task = ();
    /// The connection to resume.
    type Timer = Id;

    fn on_timer(&mut self, cx: &mut Cx, _: TimerId, id: &mut Id) -> Result<(), Error> {
        cx.resume(*id)
    }

    fn on_accept(&mut self, _: &mut Cx, accepted: Accepted) -> Result<(), Error> {
        self.accepted.push(accepted.id());
        Ok(())
    }

    fn on_connect(&mut self, _: &mut Cx, _: Id, (): &mut ()) -> Result<(), Error> {
        self.note(Told::Connect)
    }

    fn on_read(&mut self, cx: &mut Cx, id: Id, (): &mut (), bytes: &[u8]) -> Result<usize, Error> {
        let taken = (self.take)(cx, id, bytes)?;
        self.received.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn on_end(&mut self, cx: &mut Cx, id: Id, (): &mut (), _: &[u8]) -> Result<(), Error> {
        self.note(Told::End)?;
        if self.closes_at_end { cx.close(id) } else { Ok(()) }
    }

    fn on_hang_up(&mut self, _: &mut Cx, _: Id, (): &mut ()) -> Result<(), Error> {
        self.note(Told::HangUp)
    }

    fn on_datagram(&mut self, _: &mut Cx, _: Id, (): &mut (), it: Datagram) -> Result<(), Error> {
        self.datagrams.push((it.bytes().to_vec(), it.sender(), it.is_truncated()));
        Ok(())
    }

    fn on_writability(&mut self, cx: &mut Cx, id: Id, (): &mut (), is: bool) -> Result<(), Error> {
        self.writability.push(is);
        self.pump(cx, id)
    }

    fn on_drained(&mut self, _: &mut Cx, _: Id, (): &mut ()) -> Result<(), Error> {
        self.note(Told::Drained)
    }

    fn on_close(&mut self, _: &mut Cx, _: Id, (): (), cause: Option<Error>) {
        self.told.push(Told::Close(cause));
    }

    fn on_failure(&mut self, _: &mut Cx, failure: Failure) {
        self.told.push(Told::Failure(failure.error()));
        self.received_at_failures.push(self.received.len());
    }
}

pub fn recording(builder: &Builder) -> Loop {
    let recorder = Recorder {
        take: |_, _, bytes| Ok(bytes.len()),
        closes_at_end: true,
        accepted: Vec::new(),
        received: Vec::new(),
        told: Vec::new(),
        received_at_failures: Vec::new(),
        datagrams: Vec::new(),
        writability: Vec::new(),
        outgoing: Vec::new(),
        sent: 0,
    };
    builder.build(recorder).unwrap()
}

pub fn echoing(builder: &Builder) -> Loop {
    let mut event_loop = recording(builder);
    event_loop.split().0.take = |cx, id, bytes| cx.write_some(id, bytes);
    event_loop
}

pub fn listen(event_loop: &mut Loop, options: &Options) -> SocketAddr {
    let listener = event_loop.context().listen_with(ANY_PORT, options).unwrap();
    event_loop.context().local_address(listener).unwrap()
}

/// A TCP client, and the loop's end of its connection.
pub fn accept(event_loop: &mut Loop, options: &Options) -> (TcpStream, Id) {
    let client = connect(listen(event_loop, options));
    turn_until(event_loop, |it| !it.accepted.is_empty());
    (client, event_loop.split().0.accepted.remove(0))
}

pub fn adopt(event_loop: &mut Loop, source: impl Into<Source>) -> Id {
    event_loop.context().adopt(source.into(), ()).unwrap()
}

pub fn send(event_loop: &mut Loop, id: Id, bytes: Vec<u8>) {
    let (recorder, mut cx) = event_loop.split();
    recorder.outgoing = bytes;
    recorder.pump(&mut cx, id).unwrap();
}

/// Writes until the kernel and the queue are both full. Returns how many bytes that took.
pub fn fill(event_loop: &mut Loop, id: Id) -> usize {
    let mut total = 0;
    loop {
        match event_loop.context().write_some(id, &[0; 4096]).unwrap() {
            0 => return total,
            count => total += count,
        }
        event_loop.turn(Duration::ZERO);
    }
}

#[track_caller]
pub fn turn_until(event_loop: &mut Loop, holds: impl Fn(&Recorder) -> bool) {
    let start = Instant::now();
    while !holds(event_loop.handler()) {
        assert!(start.elapsed() < PATIENCE, "gave up after {:?}", event_loop.handler().told);
        event_loop.turn(Duration::from_millis(10));
    }
}

/// Serves a peer on another thread until it is done.
#[track_caller]
pub fn serve<R>(event_loop: &mut Loop, peer: JoinHandle<R>) -> R {
    turn_until(event_loop, |_| peer.is_finished());
    peer.join().unwrap()
}

/// A loop that spins takes thousands of turns in this time. A slow machine only makes it fewer.
#[track_caller]
pub fn assert_sleeps(event_loop: &mut Loop) {
    const WINDOW: Duration = Duration::from_millis(100);
    let start = Instant::now();
    let mut turns = 0;
    while start.elapsed() < WINDOW {
        event_loop.turn(WINDOW);
        turns += 1;
    }
    assert!(turns <= 10, "{turns} turns with nothing to do");
}
