//! The operating system's descriptors, as the sockets that the core buffers.

use super::buffers;
use super::kind::{Kind, RECEIVE};
use super::lookups::Lookups;
#[cfg(all(posix, feature = "serial"))]
use super::marked_input::Marked;
use super::{Os, raw, sockets};
#[cfg(posix)]
use super::{blocking_mode::without_blocking, terminal};
use crate::error::os_error;
use ioratio_core::port::{
    Clock, Key, Medium, Open, Received, Side, SocketOptions, Sockets, WriteRoom,
};
use ioratio_core::{Endpoint, Error, Instant};
use rustix::net::{RecvFlags, recv};
use socket2::{SockAddr, Socket};
use std::io;
use std::net::{IpAddr, Shutdown, SocketAddr};
#[cfg(posix)]
use std::path::Path;
use std::time::Duration;

/// No event says that a peer has acknowledged everything, so a socket is asked this often.
const DELIVERY_POLL: Duration = Duration::from_millis(100);

impl Sockets for Os {
    fn open(&mut self, key: Key, open: Open<'_>, options: &SocketOptions) -> Result<Medium, Error> {
        let (socket, kind, medium) = match open {
            Open::Listen(Endpoint::Tcp(address)) => {
                (sockets::listen(address, options), Kind::Tcp, Medium::Listener)
            }
            Open::Connect(Endpoint::Tcp(address)) => {
                (sockets::connect(address, options), Kind::Tcp, Medium::Socket)
            }
            Open::Bind(address) => (sockets::bind(address, options), Kind::Udp, Medium::Datagrams),
            #[cfg(posix)]
            Open::Listen(Endpoint::Unix(path)) => {
                return self.listen_unix(key, path.as_ref(), options);
            }
            #[cfg(posix)]
            Open::Connect(Endpoint::Unix(path)) => {
                (sockets::connect_unix(path.as_ref(), options), Kind::Unix, Medium::Socket)
            }
            #[cfg(all(posix, feature = "serial"))]
            Open::Connect(Endpoint::Serial(port)) => (
                Ok(super::serial::open(port)?),
                Kind::Terminal(Some(Marked::Plain)),
                Medium::Device,
            ),
            Open::Resolve(name) => (Ok(self.begin_lookup(key, name)?), Kind::Raw, Medium::Socket),
            Open::Adopt(offered) => return self.adopt(key, offered, options),
            _ => return Err(Error::Unsupported),
        };
        self.put(key, socket.map_err(os_error)?, kind)?;
        Ok(medium)
    }

    fn accept(&mut self, listener: Key, key: Key) -> Result<Option<SocketAddr>, Error> {
        if self.accept_queue(listener).is_some() {
            return self.accept_from_queue(listener, key);
        }
        let (listener, kind) = self.entry(listener)?;
        let (socket, peer) = sockets::accept(listener, kind).map_err(sockets::accept_error)?;
        self.put(key, socket, kind)?;
        Ok(peer)
    }

    fn finish_connect(&mut self, key: Key) -> Result<(), Error> {
        match self.entry(key)? {
            // It connected within the call, and an error now belongs behind the peer's last bytes.
            #[cfg(posix)]
            (_, Kind::Terminal(_) | Kind::Unix) => Ok(()),
            (socket, _) => sockets::finish_connect(socket).map_err(os_error),
        }
    }

    fn finish_lookup(&mut self, key: Key, addresses: &mut [IpAddr]) -> Result<usize, Error> {
        self.lookups.as_ref().ok_or(Error::UnknownId)?.finish(key, addresses, |it| it.ip())
    }

    fn lookup_scopes(&mut self, key: Key, scopes: &mut [u32]) {
        let scope =
            |address| if let SocketAddr::V6(address) = address { address.scope_id() } else { 0 };
        let _ = self.lookups.as_ref().map(|lookups| lookups.finish(key, scopes, scope));
    }

    #[inline(always)]
    fn read(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error> {
        match self.entry(key)? {
            (socket, Kind::Tcp) => Kind::Tcp.read(socket, buffer),
            _ => self.read_any(key, buffer),
        }
    }

    #[cfg(target_os = "linux")]
    fn can_peek(&mut self, key: Key) -> bool {
        let pipe =
            self.sockets[key.index()].as_ref().filter(|_| self.kinds[key.index()] == Kind::Pipe);
        pipe.is_some_and(|pipe| self.mirror.prepare_for(pipe).is_ok())
    }

    fn peek(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error> {
        match self.entry(key)? {
            #[cfg(target_os = "linux")]
            (pipe, Kind::Pipe) => self.mirror.peek(pipe, buffer).map_err(os_error),
            #[cfg(posix)]
            (_, Kind::Process) => self.read_process(key),
            (socket, _) => Ok(recv(socket, buffer, RECEIVE | RecvFlags::PEEK).map_err(os_error)?.0),
        }
    }

    #[inline(always)]
    fn write(&mut self, key: Key, bytes: &[u8]) -> Result<usize, Error> {
        let (descriptor, kind) = self.entry(key)?;
        kind.write(descriptor, bytes)
    }

    #[cfg(posix)]
    fn send_file(
        &mut self,
        key: Key,
        file: &std::fs::File,
        at: u64,
        len: usize,
    ) -> Result<usize, Error> {
        let (socket, Kind::Tcp | Kind::Unix) = self.entry(key)? else {
            return Err(Error::Unsupported);
        };
        without_blocking(socket, || raw::send_file(socket, file, at, len)).map_err(os_error)
    }

    #[cfg(target_os = "linux")]
    fn can_splice(&mut self) -> bool {
        self.mirror.open().is_ok()
    }

    #[cfg(target_os = "linux")]
    fn splice(
        &mut self,
        from: Key,
        to: Key,
        unsent: &mut [u8],
    ) -> Option<(usize, Result<usize, Error>)> {
        let socket = |key| self.entry(key).ok().filter(|it| it.1.is_tcp() || it.1 == Kind::Unix);
        self.mirror.relay(socket(from)?.0, socket(to)?.0, unsent)
    }

    #[cfg(posix)]
    fn exit_status(&mut self, key: Key) -> Option<std::process::ExitStatus> {
        self.status_of(key)
    }

    fn end_output(&mut self, key: Key) -> Result<(), Error> {
        let (socket, kind) = self.entry(key)?;
        #[cfg(posix)]
        if kind == Kind::Process {
            return self.ask_to_end(key);
        }
        socket.shutdown(Shutdown::Write).map_err(os_error)?;
        if kind == Kind::Tcp {
            self.kinds[key.index()] = Kind::TcpEnded;
        }
        Ok(())
    }

    fn abandon(&mut self, key: Key) {
        match self.entry(key) {
            Ok((socket, Kind::Tcp | Kind::TcpEnded)) => {
                let _ = socket.set_linger(Some(Duration::ZERO));
            }
            #[cfg(posix)]
            Ok((port, Kind::Terminal(_))) => terminal::drop_output(port),
            // The others have no way to take bytes back or to signal a reset.
            _ => {}
        }
    }

    fn undelivered(&mut self, key: Key) -> Option<Instant> {
        match self.entry(key).ok()? {
            (socket, kind @ (Kind::Tcp | Kind::TcpEnded)) => {
                // The end of the stream counts as one byte, and is not worth waiting for.
                if raw::output_queue_len(socket).ok()? <= usize::from(kind == Kind::TcpEnded) {
                    return None;
                }
                // After a reset the count stays where it was.
                let is_alive = socket.peer_addr().is_ok();
                Some(self.now() + if is_alive { DELIVERY_POLL } else { Duration::MAX })
            }
            #[cfg(posix)]
            (port, Kind::Terminal(_)) => Some(self.now() + terminal::time_to_drain(port)?),
            // So a close waits for it to exit.
            #[cfg(posix)]
            (_, Kind::Process) => self.is_running(key).then(|| self.now() + DELIVERY_POLL),
            // What a pipe or a Unix socket has taken is with its reader, and survives a close.
            _ => None,
        }
    }

    fn hides_delivery(&mut self, key: Key) -> bool {
        !cfg!(target_os = "linux") && matches!(self.entry(key), Ok((_, Kind::Tcp | Kind::TcpEnded)))
    }

    fn undelivered_bytes(&mut self, key: Key) -> usize {
        match self.entry(key) {
            Ok((socket, Kind::Tcp | Kind::TcpEnded)) => raw::output_queue_len(socket).unwrap_or(0),
            _ => 0,
        }
    }

    fn set_low_water(&mut self, key: Key, bytes: usize) {
        if let Ok((stream, kind)) = self.entry(key) {
            buffers::set_low_water(stream, kind, bytes);
        }
    }

    fn has_peer_ended(&mut self, key: Key) -> Result<bool, Error> {
        let (stream, kind) = self.entry(key)?;
        buffers::has_peer_ended(stream, kind)
    }

    fn write_room(&mut self, key: Key, wanted: usize) -> Option<WriteRoom> {
        let (stream, kind) = self.entry(key).ok()?;
        buffers::write_room(stream, kind, wanted)
    }

    fn last_delivery(&mut self, key: Key) -> Option<Instant> {
        let (stream, kind) = self.entry(key).ok()?;
        let age = buffers::time_since_delivery(stream, kind)?;
        self.now().as_nanos().checked_sub(age.as_nanos() as u64).map(Instant::from_nanos)
    }

    fn address(&mut self, key: Key, side: Side) -> Result<SocketAddr, Error> {
        match (side, self.accept_queue(key)) {
            (Side::Local, Some(queue)) => queue.address.ok_or(Error::Unsupported),
            (Side::Local, None) => ip_address(self.ip_socket(key)?.local_addr()),
            (Side::Peer, _) => ip_address(self.ip_socket(key)?.peer_addr()),
            (Side::Toward(peer), _) => {
                super::datagrams::source_toward(peer, self.address(key, Side::Local)?)
            }
        }
    }

    fn receive_from(&mut self, key: Key, buffer: &mut [u8]) -> Result<Received, Error> {
        self.receive_datagram(key, buffer)
    }

    fn send_to(
        &mut self,
        key: Key,
        bytes: &[u8],
        local: Option<IpAddr>,
        receiver: SocketAddr,
    ) -> Result<(), Error> {
        self.send_datagram(key, bytes, local, receiver)
    }
}

impl Os {
    fn read_any(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error> {
        match self.entry(key)? {
            #[cfg(posix)]
            (_, Kind::Process) => self.read_process(key),
            #[cfg(posix)]
            (_, Kind::Terminal(Some(next))) => self.read_marked(key, next, buffer),
            (descriptor, kind) => kind.read(descriptor, buffer),
        }
    }

    #[cfg(posix)]
    fn listen_unix(
        &mut self,
        key: Key,
        path: &Path,
        options: &SocketOptions,
    ) -> Result<Medium, Error> {
        let (socket, file) = sockets::listen_unix(path, options).map_err(os_error)?;
        self.put(key, socket, Kind::Unix)?;
        self.socket_files.extend(file.map(|file| (key, file)));
        Ok(Medium::Listener)
    }

    fn begin_lookup(&mut self, key: Key, name: &str) -> Result<Socket, Error> {
        let lookups = match self.lookups.take() {
            Some(lookups) => lookups,
            None => Lookups::start(&crate::Resolver::new()).map_err(os_error)?,
        };
        self.lookups.insert(lookups).begin(key, name)
    }

    fn ip_socket(&self, key: Key) -> Result<&Socket, Error> {
        match self.entry(key)? {
            (socket, Kind::Tcp | Kind::TcpEnded | Kind::Udp) => Ok(socket),
            _ => Err(Error::Unsupported),
        }
    }
}

fn ip_address(address: io::Result<SockAddr>) -> Result<SocketAddr, Error> {
    address.map_err(os_error)?.as_socket().ok_or(Error::Unsupported)
}
