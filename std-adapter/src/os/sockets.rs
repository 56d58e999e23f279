//! Making sockets: listening, accepting, connecting and binding.

use super::kind::Kind;
use super::options::{configure, keep_urgent_bytes_in_line};
#[cfg(posix)]
use super::socket_file::SocketFile;
use super::{datagrams, raw};
use crate::error::os_error;
use ioratio_core::Error;
use ioratio_core::port::SocketOptions;
use rustix::io::Errno;
use socket2::{Domain, SockAddr, Socket, Type};
use std::io;
use std::net::SocketAddr;
#[cfg(posix)]
use std::path::Path;
use std::time::Duration;

pub(super) fn listen(address: SocketAddr, options: &SocketOptions) -> io::Result<Socket> {
    let socket = new_socket(Domain::for_address(address), Kind::Tcp, options)?;
    // On Windows that option would let another program take over a port in use.
    #[cfg(posix)]
    socket.set_reuse_address(options.reuse_address)?;
    bind_port(&socket, address, options)?;
    socket.listen(backlog(options))?;
    Ok(socket)
}

pub(super) fn connect(address: SocketAddr, options: &SocketOptions) -> io::Result<Socket> {
    let socket = new_socket(Domain::for_address(address), Kind::Tcp, options)?;
    start_connect(socket, &address.into())
}

/// `reuse_address` is not applied: for UDP that would let a second program take the datagrams.
pub(super) fn bind(address: SocketAddr, options: &SocketOptions) -> io::Result<Socket> {
    let socket = new_socket(Domain::for_address(address), Kind::Udp, options)?;
    if options.share_port {
        // Linux shares only among sockets that have set the same one of these, and programs differ.
        socket.set_reuse_address(true)?;
        #[cfg(posix)]
        socket.set_reuse_port(true)?;
    }
    raw::ask_for_local_addresses(&socket, address.is_ipv6())?;
    bind_port(&socket, address, options)?;
    datagrams::configure(&socket, options)?;
    Ok(socket)
}

#[cfg(posix)]
pub(super) fn listen_unix(
    path: &Path,
    options: &SocketOptions,
) -> io::Result<(Socket, Option<SocketFile>)> {
    let (socket, address) = (new_socket(Domain::UNIX, Kind::Unix, options)?, unix_address(path)?);
    socket.bind(&address).or_else(|error| {
        let is_in_use = error.kind() == io::ErrorKind::AddrInUse;
        if !(is_in_use && options.replace_stale_socket && is_stale(path, &address, options)) {
            return Err(error);
        }
        std::fs::remove_file(path)?;
        socket.bind(&address)
    })?;
    let file = SocketFile::made_at(path);
    socket.listen(backlog(options))?;
    Ok((socket, file))
}

/// Whether the file is a socket that nobody listens on. Linux refuses a connect to any other file too.
#[cfg(posix)]
fn is_stale(path: &Path, address: &SockAddr, options: &SocketOptions) -> bool {
    use std::os::unix::fs::FileTypeExt;

    path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket())
        && new_socket(Domain::UNIX, Kind::Unix, options)
            .and_then(|probe| probe.connect(address))
            .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

#[cfg(posix)]
pub(super) fn connect_unix(path: &Path, options: &SocketOptions) -> io::Result<Socket> {
    let socket = new_socket(Domain::UNIX, Kind::Unix, options)?;
    start_connect(socket, &unix_address(path)?).map_err(|error| match error.kind() {
        // The backlog is full. Unlike with TCP, nothing is under way.
        io::ErrorKind::WouldBlock => io::ErrorKind::ConnectionRefused.into(),
        _ => error,
    })
}

/// How a TCP connect has ended, or `WouldBlock`.
pub(super) fn finish_connect(socket: &Socket) -> io::Result<()> {
    let peer = socket.peer_addr();
    // A server that has already replied and gone leaves no peer, but its reply proves the connect.
    #[cfg(posix)]
    if peer.is_err() {
        use rustix::net::{RecvFlags, recv};
        match recv(socket, &mut [0], RecvFlags::PEEK) {
            Ok(_) => return Ok(()),
            Err(Errno::AGAIN | Errno::NOTCONN) => {}
            Err(error) => return Err(error.into()),
        }
    }
    if (peer.is_err() || cfg!(not(posix)))
        && let Some(error) = socket.take_error()?
    {
        return Err(error);
    }
    match peer {
        // No error yet is not the same as connected.
        Err(error) if error.kind() == io::ErrorKind::NotConnected => {
            Err(io::ErrorKind::WouldBlock.into())
        }
        // With nobody on a local port, the kernel can pick that very port to connect from. A reset
        // frees it for its server at once.
        Ok(peer) if socket.local_addr().is_ok_and(|own| own.as_socket() == peer.as_socket()) => {
            socket.set_linger(Some(Duration::ZERO))?;
            Err(io::ErrorKind::ConnectionRefused.into())
        }
        peer => peer.map(drop),
    }
}

/// One system call for TCP, whose sockets inherit every option from their listener.
#[cfg(target_os = "linux")]
pub(super) fn accept(listener: &Socket, kind: Kind) -> io::Result<(Socket, Option<SocketAddr>)> {
    use rustix::net::{SocketFlags, acceptfrom_with};

    let (socket, peer) = acceptfrom_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK)?;
    let socket = Socket::from(socket);
    if kind == Kind::Unix {
        // It has only this buffer, and does not inherit it. The kernel doubles what it is given.
        socket.set_send_buffer_size(listener.send_buffer_size()? / 2)?;
        keep_urgent_bytes_in_line(&socket);
    }
    Ok((socket, peer.and_then(|peer| peer.try_into().ok())))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn accept(listener: &Socket, kind: Kind) -> io::Result<(Socket, Option<SocketAddr>)> {
    #[cfg(target_vendor = "apple")]
    let (socket, peer) = accept_given_a_descriptor(listener, Socket::try_clone)?;
    #[cfg(not(target_vendor = "apple"))]
    let (socket, peer) = listener.accept()?;
    socket.set_nonblocking(true)?;
    keep_urgent_bytes_in_line(&socket);
    if kind == Kind::Tcp {
        // It fails only for a connection that is already reset, which its first read will show.
        let _ = super::options::inherit_options(listener, &socket);
    }
    Ok((socket, peer.as_socket()))
}

/// macOS drops a waiting client when it has no descriptor for it, so `duplicate` looks for one first.
#[cfg(any(target_vendor = "apple", all(test, target_os = "linux")))]
fn accept_given_a_descriptor(
    listener: &Socket,
    duplicate: fn(&Socket) -> io::Result<Socket>,
) -> io::Result<(Socket, SockAddr)> {
    drop(duplicate(listener)?);
    let (socket, peer) = listener.accept_raw()?;
    // `Socket::accept` would also set an option, and fail for a client that has already closed.
    socket.set_cloexec(true)?;
    Ok((socket, peer))
}

/// Linux hands a new connection's pending network error to `accept`; the listener is fine.
pub(super) fn accept_error(error: io::Error) -> Error {
    const OF_THE_CONNECTION: &[Errno] = &[
        #[cfg(posix)]
        Errno::PROTO,
        #[cfg(target_os = "linux")]
        Errno::NONET,
        #[cfg(target_os = "linux")]
        Errno::OPNOTSUPP,
        Errno::NOPROTOOPT,
        Errno::HOSTDOWN,
        Errno::HOSTUNREACH,
        Errno::NETDOWN,
        Errno::NETUNREACH,
        Errno::TIMEDOUT,
    ];
    match Errno::from_io_error(&error) {
        Some(errno) if OF_THE_CONNECTION.contains(&errno) => Error::ConnectionReset,
        _ => os_error(error),
    }
}

fn new_socket(domain: Domain, kind: Kind, options: &SocketOptions) -> io::Result<Socket> {
    let socket_type = if kind == Kind::Udp { Type::DGRAM } else { Type::STREAM };
    let socket = Socket::new(domain, socket_type, None)?;
    socket.set_nonblocking(true)?;
    configure(&socket, kind, options)?;
    Ok(socket)
}

fn bind_port(socket: &Socket, address: SocketAddr, options: &SocketOptions) -> io::Result<()> {
    if options.reuse_port {
        #[cfg(posix)]
        socket.set_reuse_port(true)?;
        #[cfg(not(posix))]
        return Err(io::ErrorKind::Unsupported.into());
    }
    if let Some(only) = options.ipv6_only.filter(|_| address.is_ipv6()) {
        socket.set_only_v6(only)?;
    }
    socket.bind(&address.into())
}

fn start_connect(socket: Socket, address: &SockAddr) -> io::Result<Socket> {
    let under_way = if cfg!(windows) { Errno::WOULDBLOCK } else { Errno::INPROGRESS };
    match socket.connect(address) {
        Err(error) if Errno::from_io_error(&error) != Some(under_way) => Err(error),
        _ => Ok(socket),
    }
}

fn backlog(options: &SocketOptions) -> i32 {
    i32::try_from(options.backlog).unwrap_or(i32::MAX)
}

/// A leading NUL names an abstract socket on Linux. Any other would cut the path short, and with
/// no path at all the kernel would make up a name.
#[cfg(posix)]
fn unix_address(path: &Path) -> io::Result<SockAddr> {
    let bytes = path.as_os_str().as_encoded_bytes();
    if bytes.is_empty() || bytes.iter().position(|&byte| byte == 0).is_some_and(|place| place > 0) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    SockAddr::unix(path)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_client_is_left_waiting_while_there_is_no_descriptor_for_it() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let listener = Socket::from(listener);
        let refused = accept_given_a_descriptor(&listener, |_| Err(Errno::MFILE.into()));
        assert_eq!(accept_error(refused.unwrap_err()), Error::Exhausted);
        let (_, peer) = accept_given_a_descriptor(&listener, Socket::try_clone).unwrap();
        assert_eq!(peer.as_socket(), client.local_addr().ok());
    }

    #[test]
    fn a_new_connections_error_does_not_pause_the_listener() {
        use Errno as E;
        let pending = [E::NETDOWN, E::PROTO, E::NOPROTOOPT, E::HOSTDOWN, E::NONET];
        let more = [E::HOSTUNREACH, E::OPNOTSUPP, E::NETUNREACH, E::CONNABORTED];
        for errno in pending.into_iter().chain(more) {
            assert_eq!(accept_error(errno.into()), Error::ConnectionReset, "{errno}");
        }
        for errno in [E::MFILE, E::NFILE, E::NOBUFS, E::NOMEM] {
            assert_eq!(accept_error(errno.into()), Error::Exhausted, "{errno}");
        }
    }
}
