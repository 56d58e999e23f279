//! A device of one's own, written against the public API alone: a modem that keeps its own sockets.
//! Its network leads back to itself, and moves a few bytes for each poll.

use super::probe::Probe;
use super::rig::Platform;
use super::subject::Subject;
use ioratio_core::bare_metal::{BareMetal, Behind, Condition, Driver, RawSources, Rings};
use ioratio_core::port::{Clock, Key, Link, Medium, Open, Selection, Side, SocketOptions};
use ioratio_core::{Capacity, Config, Context, Endpoint, Error, EventLoop, Inbox, Ready};
use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use support::chip::{Chip, leak};

/// Of each socket, each way.
const BUFFER: usize = 2048;
const BYTES_A_POLL: usize = 700;

#[derive(Default)]
struct Modem {
    listeners: Vec<(Key, SocketAddr)>,
    /// The two ends of a connection are neighbours, the one that dialled first.
    sockets: Vec<Socket>,
    ports_given: u16,
}

struct Socket {
    owner: Owner,
    address: SocketAddr,
    input: VecDeque<u8>,
    output: VecDeque<u8>,
    has_ended_output: bool,
    error: Option<Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Listener(Key),
    Stream(Key),
    Nobody,
}

impl Modem {
    fn assign_port(&mut self, mut address: SocketAddr) -> SocketAddr {
        if address.port() == 0 {
            self.ports_given += 1;
            address.set_port(50_000 + self.ports_given);
        }
        address
    }

    fn listen(&mut self, key: Key, address: SocketAddr) -> Result<Medium, Error> {
        if self.listeners.iter().any(|&(_, taken)| taken == address) {
            return Err(Error::AddressInUse);
        }
        let address = self.assign_port(address);
        self.listeners.push((key, address));
        Ok(Medium::Listener)
    }

    fn dial(&mut self, key: Key, peer: SocketAddr) -> Medium {
        let own = self.assign_port((Ipv4Addr::LOCALHOST, 0).into());
        let listener = self.listeners.iter().find(|&&(_, address)| address == peer);
        let error = listener.is_none().then_some(Error::ConnectionRefused);
        let answerer = listener.map_or(Owner::Nobody, |&(key, _)| Owner::Listener(key));
        for (owner, address) in [(Owner::Stream(key), own), (answerer, peer)] {
            let (input, output) = Default::default();
            let socket = Socket { owner, address, input, output, has_ended_output: false, error };
            self.sockets.push(socket);
        }
        Medium::Socket
    }

    fn find(&self, owner: Owner) -> Option<usize> {
        self.sockets.iter().position(|socket| socket.owner == owner)
    }

    fn place(&self, key: Key) -> usize {
        self.find(Owner::Stream(key)).expect("the loop names a key that is not a stream")
    }

    fn socket(&mut self, key: Key) -> &mut Socket {
        let place = self.place(key);
        &mut self.sockets[place]
    }

    fn has_input_ended(&self, place: usize) -> bool {
        let peer = &self.sockets[place ^ 1];
        peer.has_ended_output && peer.output.is_empty()
    }

    fn bytes_to_move(&self, from: usize) -> usize {
        let room = BUFFER - self.sockets[from ^ 1].input.len();
        self.sockets[from].output.len().min(room).min(BYTES_A_POLL)
    }

    fn reset(&mut self, place: usize) {
        for end in [place, place ^ 1] {
            self.sockets[end].output.clear();
            self.sockets[end].error.get_or_insert(Error::ConnectionReset);
        }
    }
}

impl Driver for Modem {
    fn rings(&self) -> Rings {
        Rings { input: BUFFER, output: BUFFER, borrowers: 0 }
    }

    fn poll(&mut self, _: &impl Clock, selection: &mut Selection<'_>) {
        for from in 0..self.sockets.len() {
            let count = self.bytes_to_move(from);
            let bytes: Vec<u8> = self.sockets[from].output.drain(..count).collect();
            self.sockets[from ^ 1].input.extend(bytes);
            if count > 0 && self.sockets[from ^ 1].owner == Owner::Nobody {
                self.reset(from);
            }
        }
        for socket in &self.sockets {
            if let Owner::Listener(key) = socket.owner {
                selection.add(key, Ready::READ);
            }
        }
    }

    fn is_marked(&self) -> bool {
        (0..self.sockets.len()).any(|from| self.bytes_to_move(from) > 0)
    }

    fn holds(&self, key: Key) -> bool {
        self.find(Owner::Stream(key)).is_some() || self.listeners.iter().any(|it| it.0 == key)
    }

    fn open(
        &mut self,
        key: Key,
        open: &Open<'_>,
        _: &SocketOptions,
    ) -> Option<Result<Medium, Error>> {
        match *open {
            Open::Listen(Endpoint::Tcp(address)) => Some(self.listen(key, address)),
            Open::Connect(Endpoint::Tcp(address)) => Some(Ok(self.dial(key, address))),
            _ => None,
        }
    }

    fn detach(&mut self, key: Key, _: &impl Clock) {
        self.listeners.retain(|&(listener, _)| listener != key);
        while let Some(waiting) = self.find(Owner::Listener(key)) {
            self.reset(waiting);
            self.sockets[waiting].owner = Owner::Nobody;
        }
        if let Some(place) = self.find(Owner::Stream(key)) {
            let socket = &mut self.sockets[place];
            (socket.owner, socket.has_ended_output) = (Owner::Nobody, true);
        }
    }

    fn abandon(&mut self, key: Key) {
        self.reset(self.place(key));
    }

    fn accept(&mut self, listener: Key, key: Key) -> Result<Option<SocketAddr>, Error> {
        let place = self.find(Owner::Listener(listener)).ok_or(Error::WouldBlock)?;
        self.sockets[place].owner = Owner::Stream(key);
        self.address(key, Side::Peer).map(Some)
    }

    fn condition(&mut self, key: Key) -> Condition {
        let has_ended = self.has_input_ended(self.place(key));
        let Socket { input, output, error, .. } = self.socket(key);
        Condition {
            link: error.map_or(Link::Open, Link::Failed),
            input: input.len(),
            behind: if has_ended && error.is_none() { Behind::End } else { Behind::More },
            queued: output.len(),
            room: BUFFER - output.len(),
        }
    }

    fn peek(&mut self, key: Key, buffer: &mut [u8]) {
        buffer.copy_from_slice(&self.socket(key).input.make_contiguous()[..buffer.len()]);
    }

    fn consume(&mut self, key: Key, count: usize) {
        self.socket(key).input.drain(..count);
    }

    fn write(&mut self, key: Key, bytes: &[u8]) {
        self.socket(key).output.extend(bytes);
    }

    fn end_output(&mut self, key: Key) {
        self.socket(key).has_ended_output = true;
    }

    fn address(&mut self, key: Key, side: Side) -> Result<SocketAddr, Error> {
        let listener = self.listeners.iter().find(|it| it.0 == key).map(|it| it.1);
        Ok(listener.unwrap_or_else(|| {
            self.sockets[self.place(key) ^ usize::from(side == Side::Peer)].address
        }))
    }
}

/// Beside another device, so that each call has to find its way to the modem.
type Board = BareMetal<Chip, (RawSources<1>, Modem)>;

struct OnModem<S: Subject = Probe>(EventLoop<S, Board, &'static Inbox<S::Task, 1>>);

impl<S: Subject> Platform for OnModem<S> {
    type Handler = S;

    fn build(handler: S, capacity: Capacity, config: Config) -> Self {
        let platform = BareMetal::new(Chip::default(), (RawSources::new(), Modem::default()));
        Self(EventLoop::new(handler, platform, &*leak(Inbox::new()), capacity, &config).unwrap())
    }

    fn turn(&mut self, longest_wait: Duration) {
        self.0.turn(longest_wait);
    }

    fn split(&mut self) -> (&mut S, Context<'_, S>) {
        self.0.split()
    }

    fn free_address(&mut self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, 0).into()
    }

    fn dead_address(&mut self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, 9).into()
    }
}

conformance!(OnModem, without datagrams);

mod futures {
    conformance!(super::OnModem<crate::conformance::awaiting::Awaiting>, futures without datagrams);
}
