//! Everything outside the loop: the clock, the network, and the events that are on their way.

mod datagram;
mod listener;
mod names;
pub(super) mod script;
pub(super) mod serial;
mod stream;

use self::datagram::Socket;
use self::listener::Listener;
use self::names::Lookup;
use self::serial::{Direction, Line, Port};
use self::stream::{Packet, Stream};
use super::faults::Dice;
use crate::base::time::Instant;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use core::ops::{Index, IndexMut};

pub(super) type Shared = Rc<RefCell<World>>;

const FIRST_EPHEMERAL_PORT: u16 = 32_768;

/// Who holds a socket.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Loop,
    Script,
}

enum Event {
    /// A client's connect reaches its destination.
    Knock(StreamId, listener::Place),
    Packet(StreamId, Packet),
    /// A peer's delayed send comes due.
    Send(StreamId, Vec<u8>),
    /// A peer may be able to go on.
    Wake(StreamId),
    Datagram {
        bytes: Vec<u8>,
        sender: SocketAddr,
        receiver: SocketAddr,
    },
    /// A name server's answer arrives.
    Answer(LookupId),
    LineSend(LineId, Vec<u8>),
    /// The byte in front may have reached the end of its wire.
    LineTick(LineId, Direction),
}

pub(super) struct World {
    pub now: Instant,
    pub dice: Dice,
    /// Counts everything that has happened, to tell a busy loop from a spinning one.
    pub moves: u64,
    /// Events wait for the first select, so that a client can be scripted before `on_start` listens.
    pub has_started: bool,
    /// A sleep without limit had no event to wait for.
    pub found_nothing: bool,
    window: usize,
    /// By time, then in the order of scheduling.
    events: BTreeMap<(Instant, u64), Event>,
    next_port: u16,
    streams: Vec<Stream>,
    listeners: Vec<Listener>,
    sockets: Vec<Socket>,
    lines: Vec<Line>,
    ports: Vec<Port>,
    lookups: Vec<Lookup>,
    names: BTreeMap<String, Vec<IpAddr>>,
}

/// Nothing is ever removed from these tables, so a handle stays good.
macro_rules! tables {
    ($($id:ident: $table:ident of $item:ty,)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) struct $id(pub usize);

        impl Index<$id> for World {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.0]
            }
        }

        impl IndexMut<$id> for World {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$table[id.0]
            }
        }
    )*};
}

tables! {
    StreamId: streams of Stream,
    ListenerId: listeners of Listener,
    SocketId: sockets of Socket,
    LineId: lines of Line,
    PortId: ports of Port,
    LookupId: lookups of Lookup,
}

impl World {
    pub fn new(dice: Dice, window: usize) -> Self {
        Self {
            now: Instant::ZERO,
            dice,
            moves: 0,
            has_started: false,
            found_nothing: false,
            window,
            events: BTreeMap::new(),
            next_port: FIRST_EPHEMERAL_PORT,
            streams: Vec::new(),
            listeners: Vec::new(),
            sockets: Vec::new(),
            lines: Vec::new(),
            ports: Vec::new(),
            lookups: Vec::new(),
            names: BTreeMap::new(),
        }
    }

    pub fn next_event(&self) -> Option<Instant> {
        self.events.first_key_value().map(|(&(at, _), _)| at)
    }

    /// Moves the clock to the next event or the deadline, whichever is first.
    pub fn sleep(&mut self, deadline: Option<Instant>) {
        match self.next_event().into_iter().chain(deadline).min() {
            Some(until) => self.now = self.now.max(until),
            None => self.found_nothing = true,
        }
        self.run_due();
    }

    /// Lets happen what is due, and what that brings about. Returns whether anything did.
    pub fn run_due(&mut self) -> bool {
        let moves = self.moves;
        while self.has_started
            && let Some(due) = self.events.first_entry().filter(|it| it.key().0 <= self.now)
        {
            self.moves += 1;
            match due.remove() {
                Event::Knock(client, place) => self.knock(client, &place),
                Event::Packet(stream, packet) => self.arrive(stream, packet),
                Event::Send(stream, bytes) => self.send_now(stream, bytes),
                Event::Wake(stream) => self.play(stream),
                Event::Datagram { bytes, sender, receiver } => self.land(bytes, sender, receiver),
                Event::Answer(lookup) => self.answer_lookup(lookup),
                Event::LineSend(line, bytes) => self.send_on_line(line, &bytes),
                Event::LineTick(line, direction) => self.tick(line, direction),
            }
        }
        self.moves > moves
    }

    fn schedule(&mut self, at: Instant, event: Event) {
        self.moves += 1;
        if at != Instant::NEVER {
            self.events.insert((at, self.moves), event);
        }
    }

    fn ephemeral_port(&mut self) -> u16 {
        let port = self.next_port;
        self.next_port = port.checked_add(1).unwrap_or(FIRST_EPHEMERAL_PORT);
        port
    }
}

/// Whether what is bound to `bound` gets what is sent to `address`.
fn covers(bound: SocketAddr, address: SocketAddr) -> bool {
    bound.port() == address.port() && (bound.ip() == address.ip() || bound.ip().is_unspecified())
}

fn overlap(one: SocketAddr, other: SocketAddr) -> bool {
    covers(one, other) || covers(other, one)
}

/// The source address of a socket that has not chosen one.
pub(super) fn loopback_for(destination: IpAddr) -> IpAddr {
    if destination.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() }
}

/// Fills `buffer` from the front of the queue, which holds enough.
fn copy_front(queue: &VecDeque<u8>, buffer: &mut [u8]) {
    let (front, back) = queue.as_slices();
    let (first, second) = buffer.split_at_mut(front.len().min(buffer.len()));
    first.copy_from_slice(&front[..first.len()]);
    second.copy_from_slice(&back[..second.len()]);
}
