//! The platform under test, and a way to hold a conversation on it.

use super::probe::{End, Probe};
use super::subject::{Opening, Order, Subject};
use ioratio_std::{Capacity, Config, Context, Error, Id, Options, SerialPort};
use std::net::SocketAddr;
use std::ops::{Index, IndexMut};
use std::time::Duration;
use support::PATIENCE;

/// No case has more connections open at once, counting both ends, or more than two listeners.
pub const CONNECTIONS: usize = 8;

/// A loop around a [`Subject`], on which it can connect to itself.
pub trait Platform {
    type Handler: Subject;

    fn build(handler: Self::Handler, capacity: Capacity, config: Config) -> Self;

    /// Takes a turn that sleeps for at most this long on the platform's own clock.
    fn turn(&mut self, longest_wait: Duration);

    fn split(&mut self) -> (&mut Self::Handler, Context<'_, Self::Handler>);

    /// An address to listen on or bind. The port may be zero, for the platform to choose.
    fn free_address(&mut self) -> SocketAddr;

    /// An address that refuses connections and datagrams.
    fn dead_address(&mut self) -> SocketAddr;

    /// Two unused ports that are wired to each other, on a platform that has no sockets.
    fn wired_ports(&mut self) -> Option<[SerialPort<'static>; 2]> {
        None
    }

    fn for_listener(&self, options: Options) -> Options {
        options
    }

    fn for_connect(&self, options: Options) -> Options {
        options
    }
}

/// One end of a connection, or a datagram socket: its place among the probe's ends.
#[derive(Clone, Copy)]
pub struct Side(usize);

pub struct Rig<P> {
    pub platform: P,
}

impl<P: Platform> Rig<P> {
    pub fn new() -> Self {
        Self::with(64 << 10, Config::new())
    }

    pub fn with(pool_bytes: usize, config: Config) -> Self {
        let capacity = Capacity::new().connections(CONNECTIONS).listeners(2).pool_bytes(pool_bytes);
        let mut platform = P::build(Subject::new(), capacity, config);
        platform.turn(Duration::ZERO);
        Self { platform }
    }

    /// The whole loop's context, for what takes an id.
    pub fn cx(&mut self) -> Context<'_, P::Handler> {
        self.platform.split().1
    }

    pub fn probe(&mut self) -> &mut Probe {
        self.platform.split().0.probe()
    }

    pub fn end(&mut self, side: Side) -> &mut End {
        &mut self.probe()[side]
    }

    pub fn id(&mut self, side: Side) -> Id {
        self.end(side).id.expect("its connect has not ended")
    }

    pub fn listen(&mut self, options: Options) -> SocketAddr {
        let (address, number) = (self.platform.free_address(), self.probe().listeners.len());
        let options = self.platform.for_listener(small_buffers(options));
        let (subject, mut cx) = self.platform.split();
        subject.open(&mut cx, Opening::Listen(address, options));
        self.until("it listens", |probe| probe.listeners.len() > number);
        self.probe().listeners[number].1
    }

    pub fn close_listener(&mut self, address: SocketAddr) {
        let number = self.probe().listeners.iter().position(|it| it.1 == address).unwrap();
        let (subject, mut cx) = self.platform.split();
        subject.close_listener(&mut cx, number);
    }

    /// Opens anything but a listener.
    pub fn open(&mut self, opening: Opening) -> Side {
        let (subject, mut cx) = self.platform.split();
        subject.open(&mut cx, opening);
        Side(self.probe().ends.len() - 1)
    }

    pub fn connect(&mut self, address: SocketAddr) -> Side {
        let options = self.platform.for_connect(small_buffers(Options::new()));
        self.open(Opening::Connect(address.into(), options))
    }

    pub fn bind(&mut self) -> (Side, SocketAddr) {
        let address = self.platform.free_address();
        let side = self.open(Opening::Bind(address));
        self.until("it is bound", |probe| probe[side].address.is_some());
        (side, self.end(side).address.unwrap())
    }

    /// Waits for the next accepted connection that no case has seen yet.
    #[track_caller]
    pub fn accepted(&mut self) -> Side {
        self.until("a connection is accepted", |probe| !probe.unclaimed.is_empty());
        Side(self.probe().unclaimed.remove(0))
    }

    /// A client and the server's end of its connection, both open.
    #[track_caller]
    pub fn pair(&mut self) -> (Side, Side) {
        if let Some(ports) = self.platform.wired_ports() {
            let sides = ports.map(|port| self.open(Opening::Connect(port.into(), Options::new())));
            self.until("both open", |probe| sides.iter().all(|&side| probe[side].connects > 0));
            return sides.into();
        }
        let address = self.listen(Options::new());
        self.pair_at(address)
    }

    #[track_caller]
    pub fn pair_at(&mut self, address: SocketAddr) -> (Side, Side) {
        let client = self.connect(address);
        let server = self.accepted();
        self.until("the connect ends", |probe| probe[client].connects > 0);
        (client, server)
    }

    /// Sends the bytes as fast as the connection takes them.
    pub fn send(&mut self, side: Side, bytes: &[u8]) {
        self.end(side).unsent.extend(bytes);
        self.order(side, Order::Pump);
    }

    #[track_caller]
    pub fn order(&mut self, side: Side, order: Order) {
        self.try_order(side, order).unwrap();
    }

    pub fn try_order(&mut self, side: Side, order: Order) -> Result<(), Error> {
        let (subject, mut cx) = self.platform.split();
        subject.order(&mut cx, side.0, order)
    }

    pub fn send_to(&mut self, side: Side, bytes: &[u8], to: SocketAddr) -> Result<(), Error> {
        self.order(side, Order::SendTo(bytes, to));
        self.until("the send ends", |probe| probe[side].sent.is_some());
        self.end(side).sent.take().unwrap()
    }

    pub fn turn(&mut self, longest_wait: Duration) {
        let (subject, mut cx) = self.platform.split();
        subject.before_turn(&mut cx);
        self.platform.turn(longest_wait);
    }

    /// Each turn may sleep for all the time that is left, so a lost event fails the case.
    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Probe) -> bool) {
        let deadline = self.cx().now() + PATIENCE;
        while !holds(self.probe()) {
            let left = deadline - self.cx().now();
            self.turn(left);
            assert!(self.cx().now() < deadline, "gave up waiting until {what}");
        }
    }

    /// Gives what must not happen a chance to. Returns how many turns that took.
    pub fn idle(&mut self) -> usize {
        let deadline = self.cx().now() + Duration::from_millis(30);
        let mut turns = 0;
        while self.cx().now() < deadline {
            let left = deadline - self.cx().now();
            self.turn(left);
            turns += 1;
        }
        turns
    }

    /// Closes what is still open, and checks what must hold at the end of every case.
    #[track_caller]
    pub fn finish(mut self) {
        for side in (0..self.probe().ends.len()).map(Side) {
            if !self.end(side).is_closed() {
                // One that is closing already may refuse.
                let _ = self.try_order(side, Order::Close);
            }
        }
        self.until("everything is closed", |probe| probe.ends.iter().all(End::is_closed));
        assert!(self.probe().ends.iter().all(|end| end.closes.len() == 1));
        let metrics = self.cx().metrics();
        assert_eq!((metrics.connections(), metrics.pool_used_bytes()), (0, 0));
    }
}

/// So that a megabyte is sure to fill them.
fn small_buffers(options: Options) -> Options {
    options.send_buffer_bytes(64 << 10).receive_buffer_bytes(64 << 10)
}

/// Bytes in which a loss, a repeat or a swap shows.
pub fn pattern(len: usize, salt: u32) -> Vec<u8> {
    (0..len as u32).map(|n| ((n ^ salt).wrapping_mul(0x9e37_79b1) >> 23) as u8).collect()
}

impl Index<Side> for Probe {
    type Output = End;

    fn index(&self, side: Side) -> &End {
        &self.ends[side.0]
    }
}

impl IndexMut<Side> for Probe {
    fn index_mut(&mut self, side: Side) -> &mut End {
        &mut self.ends[side.0]
    }
}
