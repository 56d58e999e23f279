//! The network's answers to the loop.

use super::storage::{Listener, Role, Tuning};
use super::tcp::{expects_input, is_connecting};
use super::{Network, address};
use crate::bare_metal::driver::Driver;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::{Instant, Nanos};
use crate::channel::endpoint::Endpoint;
use crate::channel::options::SocketOptions;
use crate::channel::transport::{Medium, Open, WriteRoom};
use crate::reactor::keys::Ready;
use crate::reactor::selector::{Clock, Selection};
use core::net::SocketAddr;
use smoltcp::phy::Device;
use smoltcp::socket::tcp::{RecvError, Socket, State};

/// How often to look whether the peer has acknowledged the output, while the loop waits for that.
const DELIVERY_CHECK: Nanos = Nanos::millis(10);

impl<D: Device> Network<D> {
    fn listen(&mut self, key: Key, at: SocketAddr, options: &SocketOptions) -> Result<(), Error> {
        let mut endpoint = address::local(at, self.interface)?;
        let is_used = |port| self.tables.uses_tcp_port(port, endpoint.port == 0);
        endpoint.port = self.ports.claim(endpoint.port, is_used)?;
        let (backlog, tuning) = (options.backlog.max(1), Tuning::of(options));
        let listener = Listener { key, endpoint, backlog, tuning };
        self.tables.listeners.push(listener).map_err(|_| Error::Exhausted)
    }

    fn connect(&mut self, key: Key, to: SocketAddr, options: &SocketOptions) -> Result<(), Error> {
        let remote = address::remote(to)?;
        let port = self.ports.claim(0, |port| self.tables.uses_tcp_port(port, true))?;
        let socket = self.tables.claim(Role::Connection(key), Tuning::of(options), Instant::ZERO);
        let socket = socket.ok_or(Error::Exhausted)?;
        let started = socket.connect(self.interface.context(), remote, port);
        started.map_err(|_| {
            self.tables.release(key, Instant::ZERO);
            Error::Unreachable
        })
    }

    /// A connection's socket, for a change that may give smoltcp something to send.
    fn change(&mut self, key: Key) -> Result<&mut Socket<'static>, Error> {
        self.next_poll = Instant::ZERO;
        self.tables.connection(key)
    }
}

impl<D: Device + 'static> Driver for Network<D> {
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
        self.tables.report_streams(selection);
        #[cfg(feature = "smoltcp-udp")]
        self.tables.report_datagrams(now, selection);
    }

    #[inline]
    fn is_marked(&self) -> bool {
        self.readiness.is_marked()
    }

    #[inline]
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

    #[inline]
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
        if let Ok(socket) = self.change(key) {
            socket.abort();
        }
    }

    fn accept(&mut self, listener: Key, key: Key) -> Result<Option<SocketAddr>, Error> {
        self.tables.accept(listener, key)?;
        Ok(self.change(key)?.remote_endpoint().map(Into::into))
    }

    fn finish_connect(&mut self, key: Key) -> Result<(), Error> {
        match self.tables.connection(key)? {
            socket if is_connecting(socket) => Err(Error::WouldBlock),
            socket if socket.state() == State::Closed && !socket.can_recv() => {
                Err(Error::ConnectionRefused)
            }
            _ => Ok(()),
        }
    }

    #[cfg(feature = "smoltcp-dns")]
    fn finish_lookup(
        &mut self,
        key: Key,
        addresses: &mut [core::net::IpAddr],
    ) -> Result<usize, Error> {
        self.resolver.finish(key, addresses)
    }

    #[cfg(feature = "smoltcp-dns")]
    fn dials(&mut self) -> &mut [Option<crate::channel::dial::Dial>] {
        self.resolver.dials
    }

    #[inline(never)]
    fn read(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error> {
        match self.change(key)?.recv_slice(buffer) {
            Ok(0) => Err(Error::WouldBlock),
            Ok(count) => {
                self.tables.stream(key)?.input.note_read(count);
                Ok(count)
            }
            Err(RecvError::Finished) => Ok(0),
            Err(RecvError::InvalidState) => Err(Error::ConnectionReset),
        }
    }

    fn peek(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error> {
        match self.tables.connection(key)?.peek_slice(buffer) {
            Ok(count @ 1..) => Ok(count),
            // With nothing to take, a read says why.
            _ => self.read(key, buffer),
        }
    }

    fn write(&mut self, key: Key, bytes: &[u8], _: &impl Clock) -> Result<usize, Error> {
        let socket = self.change(key)?;
        match socket.send_slice(bytes) {
            Ok(count @ 1..) => Ok(count),
            Err(_) if !is_connecting(socket) => Err(Error::ConnectionReset),
            _ => Err(Error::WouldBlock),
        }
    }

    fn end_output(&mut self, key: Key) -> Result<(), Error> {
        // The next poll sends it.
        self.tables.stream(key)?.has_ended_output = true;
        if self.change(key)?.state() == State::Closed {
            Err(Error::ConnectionReset)
        } else {
            Ok(())
        }
    }

    fn undelivered(&mut self, key: Key, clock: &impl Clock) -> Option<Instant> {
        let socket = self.tables.connection(key).ok()?;
        (socket.is_open() && socket.send_queue() > 0).then(|| clock.now().after(DELIVERY_CHECK))
    }

    fn set_low_water(&mut self, key: Key, bytes: usize) {
        // A lower mark can make the socket readable, which a host that sleeps must learn.
        self.next_poll = Instant::ZERO;
        if let Ok(stream) = self.tables.stream(key) {
            stream.low_water = bytes;
        }
    }

    fn has_peer_ended(&mut self, key: Key) -> Result<bool, Error> {
        let has_ended_output = self.tables.stream(key)?.has_ended_output;
        let socket = self.tables.connection(key)?;
        // Once both ends could have closed, smoltcp tells a reset only when no bytes are left.
        if socket.state() == State::Closed
            && (!has_ended_output || socket.peek(0) == Err(RecvError::InvalidState))
        {
            return Err(Error::ConnectionReset);
        }
        Ok(!expects_input(socket) && !is_connecting(socket))
    }

    fn write_room(&mut self, key: Key) -> Option<WriteRoom> {
        let socket = self.tables.connection(key).ok()?;
        let held = if socket.may_send() { socket.send_queue() } else { 0 };
        Some(WriteRoom::new(socket.send_capacity() - held, socket.send_capacity()))
    }

    fn local_address(&mut self, key: Key) -> Result<SocketAddr, Error> {
        #[cfg(feature = "smoltcp-udp")]
        if let Some(socket) = self.tables.bound(key) {
            return Ok(address::of(socket.endpoint()));
        }
        match self.tables.listener(key) {
            Some(listener) => Ok(address::of(listener.endpoint)),
            None => Ok(self.tables.connection(key)?.local_endpoint().ok_or(Error::Closed)?.into()),
        }
    }

    fn peer_address(&mut self, key: Key) -> Result<SocketAddr, Error> {
        Ok(self.tables.connection(key)?.remote_endpoint().ok_or(Error::Closed)?.into())
    }

    #[cfg(feature = "smoltcp-udp")]
    fn receive_from(
        &mut self,
        key: Key,
        buffer: &mut [u8],
    ) -> Result<crate::channel::transport::Received, Error> {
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
