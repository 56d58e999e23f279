//! The network's answers to the loop.

use super::storage::{Listener, Role, Stream, Tuning};
use super::tcp::{expects_input, is_connecting};
use super::{Network, address};
use crate::bare_metal::driver::{Behind, Condition, Driver, Rings};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::connection::endpoint::Endpoint;
use crate::connection::options::SocketOptions;
use crate::connection::transport::{Link, Medium, Open, Side};
use crate::reactor::keys::Ready;
use crate::reactor::selector::{Clock, Selection};
use core::net::SocketAddr;
use smoltcp::phy::Device;
use smoltcp::socket::tcp::{RecvError, Socket, State};

impl<D: Device> Network<D> {
    fn listen(&mut self, key: Key, at: SocketAddr, options: &SocketOptions) -> Result<(), Error> {
        let mut endpoint = address::local(at, self.interface)?;
        endpoint.port = self.claim_port(endpoint.port)?;
        let (backlog, tuning) = (options.backlog.max(1), Tuning::of(options));
        let listener = Listener { key, endpoint, backlog, tuning };
        self.tables.listeners.push(listener).map_err(|_| Error::Exhausted)
    }

    fn connect(&mut self, key: Key, to: SocketAddr, options: &SocketOptions) -> Result<(), Error> {
        let remote = address::remote(to)?;
        let port = self.claim_port(0)?;
        let socket = self.tables.claim(Role::Connection(key), Tuning::of(options), Instant::ZERO);
        let socket = socket.ok_or(Error::Exhausted)?;
        let started = socket.connect(self.interface.context(), remote, port);
        started.map_err(|_| {
            self.tables.release(key, Instant::ZERO);
            Error::Unreachable
        })
    }

    #[inline(never)]
    fn claim_port(&mut self, wanted: u16) -> Result<u16, Error> {
        self.ports.claim(wanted, |port| self.tables.uses_tcp_port(port, wanted == 0))
    }

    /// A connection, for a change that may give smoltcp something to send.
    fn change(&mut self, key: Key) -> Option<(&mut Stream, &mut Socket<'static>)> {
        self.next_poll = Instant::ZERO;
        self.tables.connection(key)
    }
}

impl<D: Device + 'static> Driver for Network<D> {
    const HAS_DATAGRAMS: bool = cfg!(feature = "smoltcp-udp");

    fn rings(&self) -> Rings {
        self.rings
    }

    fn poll(&mut self, clock: &impl Clock, selection: &mut Selection<'_>) {
        self.readiness.clear(Ready::BOTH);
        let now = clock.now();
        #[cfg(feature = "network-status")]
        if self.sense_link() {
            #[cfg(feature = "smoltcp-dhcp")]
            self.confirm_lease(now);
        }
        self.exchange_frames(now);
        #[cfg(feature = "network-status")]
        self.report_status(selection);
        #[cfg(feature = "smoltcp-dns")]
        self.resolver.report(selection);
        self.tables.report_listeners(selection);
        #[cfg(feature = "smoltcp-udp")]
        self.tables.report_datagrams(now, selection);
    }

    fn is_marked(&self) -> bool {
        self.readiness.is_marked()
    }

    fn next_poll(&self) -> Instant {
        self.next_poll
    }

    fn holds(&self, key: Key) -> bool {
        #[cfg(feature = "smoltcp-dns")]
        if self.resolver.holds(key) {
            return true;
        }
        #[cfg(feature = "smoltcp-udp")]
        if self.tables.bound(key).is_some() {
            return true;
        }
        self.tables.listener(key).is_some()
            || self.tables.streams.iter().any(|stream| stream.role == Role::Connection(key))
    }

    fn open(
        &mut self,
        key: Key,
        open: &Open<'_>,
        options: &SocketOptions,
    ) -> Option<Result<Medium, Error>> {
        self.next_poll = Instant::ZERO;
        Some(match *open {
            Open::Listen(Endpoint::Tcp(at)) => {
                self.listen(key, at, options).map(|()| Medium::Listener)
            }
            Open::Connect(Endpoint::Tcp(to)) => {
                self.connect(key, to, options).map(|()| Medium::Socket)
            }
            #[cfg(feature = "smoltcp-udp")]
            Open::Bind(at) => address::local(at, self.interface)
                .and_then(|endpoint| self.tables.bind(key, endpoint, &mut self.ports))
                .map(|()| Medium::Datagrams),
            #[cfg(feature = "smoltcp-dns")]
            Open::Resolve(name) => self.start_lookup(key, name).map(|()| Medium::Socket),
            _ => return None,
        })
    }

    fn detach(&mut self, key: Key, clock: &impl Clock) {
        let now = clock.now();
        self.tables.release(key, now);
        #[cfg(feature = "smoltcp-dns")]
        self.resolver.cancel(key, &mut self.tables.set);
        // Now, since a loop that is ending polls no more.
        for _ in 0..super::FRAMES_A_POLL {
            if !self.send_frames(now) {
                break;
            }
        }
        #[cfg(feature = "smoltcp-udp")]
        self.tables.unbind(key);
        self.next_poll = Instant::ZERO;
    }

    fn abandon(&mut self, key: Key) {
        if let Some((_, socket)) = self.change(key) {
            socket.abort();
        }
    }

    fn accept(&mut self, listener: Key, key: Key) -> Result<Option<SocketAddr>, Error> {
        let socket = self.tables.accept(listener, key).ok_or(Error::WouldBlock)?;
        self.next_poll = Instant::ZERO;
        Ok(socket.remote_endpoint().map(Into::into))
    }

    #[cfg(feature = "smoltcp-dns")]
    fn finish_lookup(
        &mut self,
        key: Key,
        addresses: &mut [core::net::IpAddr],
    ) -> Result<usize, Error> {
        self.resolver.finish(key, addresses)
    }

    fn condition(&mut self, key: Key) -> Condition {
        let (has_ended_output, socket) = match self.tables.connection(key) {
            Some((stream, socket)) if !is_connecting(socket) => (stream.has_ended_output, socket),
            _ => return Condition::CONNECTING,
        };
        // Once it is closed, smoltcp tells the peer's end from a reset only when no bytes are left.
        let (behind, is_reset) = match (socket.state(), socket.peek(0).err()) {
            (_, Some(RecvError::InvalidState)) => (Behind::More, true),
            (State::Closed, None) if !has_ended_output => (Behind::More, true),
            (State::Closed, None) => (Behind::More, false),
            (state, _) if !expects_input(socket) => (
                Behind::End,
                state == State::Closed && (!has_ended_output || socket.send_queue() > 0),
            ),
            _ => (Behind::More, false),
        };
        let link = if is_reset { Link::Failed(Error::ConnectionReset) } else { Link::Open };
        let queued = socket.send_queue();
        Condition {
            link,
            input: socket.recv_queue(),
            behind,
            queued,
            room: socket.send_capacity() - queued,
        }
    }

    fn peek(&mut self, key: Key, buffer: &mut [u8]) {
        let _ = self.tables.connection(key).map(|(_, socket)| socket.peek_slice(buffer));
    }

    fn consume(&mut self, key: Key, count: usize) {
        let Some(Some((stream, socket))) = (count > 0).then(|| self.change(key)) else { return };
        // The ring may wrap around.
        let mut left = count;
        for _ in 0..2 {
            left -=
                socket.recv(|bytes| (bytes.len().min(left), bytes.len().min(left))).unwrap_or(0);
        }
        stream.input.note_read(count);
    }

    fn write(&mut self, key: Key, bytes: &[u8]) {
        let _ = self.change(key).map(|(_, socket)| socket.send_slice(bytes));
    }

    fn end_output(&mut self, key: Key) {
        // The next poll sends it.
        let _ = self.change(key).map(|(stream, _)| stream.has_ended_output = true);
    }

    fn address(&mut self, key: Key, side: Side) -> Result<SocketAddr, Error> {
        #[cfg(feature = "smoltcp-udp")]
        if let Some(socket) = self.tables.bound(key) {
            let mut endpoint = socket.endpoint();
            if let Side::Toward(peer) = side {
                let peer = address::remote((peer, endpoint.port).into())?.addr;
                endpoint.addr =
                    Some(self.interface.get_source_address(&peer).ok_or(Error::Unreachable)?);
            }
            return (side != Side::Peer).then(|| address::of(endpoint)).ok_or(Error::Unsupported);
        }
        if let (Some(listener), Side::Local) = (self.tables.listener(key), side) {
            return Ok(address::of(listener.endpoint));
        }
        let (_, socket) = self.tables.connection(key).ok_or(Error::Unsupported)?;
        let endpoint = if matches!(side, Side::Peer) {
            socket.remote_endpoint()
        } else {
            socket.local_endpoint()
        };
        endpoint.map(Into::into).ok_or(Error::Closed)
    }

    #[cfg(feature = "smoltcp-udp")]
    fn receive_from(
        &mut self,
        key: Key,
        buffer: &mut [u8],
    ) -> Result<crate::connection::transport::Received, Error> {
        self.tables.receive_from(key, buffer)
    }

    #[cfg(feature = "smoltcp-udp")]
    fn send_to(&mut self, key: Key, bytes: &[u8], receiver: SocketAddr) -> Result<(), Error> {
        super::reach::check_size(&self.monitor.capabilities(), receiver.ip(), bytes.len())?;
        if !super::reach::has_route(self.interface, address::remote(receiver)?.addr) {
            return Err(Error::Unreachable);
        }
        self.next_poll = Instant::ZERO;
        self.tables.send_to(key, bytes, receiver)
    }
}
