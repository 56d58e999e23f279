//! Taking in a descriptor that was opened elsewhere, and that others may still be using.

use super::Os;
use super::accept_queue::AcceptQueue;
use super::kind::Kind;
use super::options::{configure, keep_urgent_bytes_in_line};
use super::source::{Source, take};
use crate::error::os_error;
use ioratio_core::Error;
use ioratio_core::port::{self, Key, Medium, SocketOptions};
use socket2::Socket;
use std::any::Any;
use std::io;
use std::sync::Arc;

/// What this crate has opened itself, and so shares with nobody.
pub(crate) enum Own {
    /// One of a group's listeners on a shared port.
    Listener(Socket, Kind),
    /// A worker's listener, behind the queue's descriptor.
    Queue(Socket, Arc<AcceptQueue>),
    /// With the descriptor that turns readable when it exits.
    #[cfg(posix)]
    Process(super::process::Process, std::os::fd::OwnedFd),
    /// A child's, and the process whose output it is.
    #[cfg(posix)]
    Pipe(std::os::fd::OwnedFd, Option<ioratio_core::Id>),
}

impl port::Source for Own {}

impl Os {
    pub(super) fn adopt(
        &mut self,
        key: Key,
        offered: &mut dyn Any,
        options: &SocketOptions,
    ) -> Result<Medium, Error> {
        if let Some(own) = take(offered) {
            return match own {
                Own::Listener(socket, kind) => {
                    self.put(key, socket, kind).and(Ok(Medium::Listener))
                }
                Own::Queue(ready, queue) => {
                    self.adopt_queue(key, ready, queue).and(Ok(Medium::Listener))
                }
                #[cfg(posix)]
                Own::Process(child, exit) => {
                    self.adopt_process(key, child, exit).and(Ok(Medium::Socket))
                }
                #[cfg(posix)]
                Own::Pipe(pipe, output_of) => self.adopt_pipe(key, pipe, output_of),
            };
        }
        #[cfg(posix)]
        if offered.is::<Option<io::Stdin>>() {
            let (descriptor, kind) = super::stdin::open().map_err(os_error)?;
            return self.put(key, descriptor, kind).map(|()| Medium::Reader);
        }
        let Source { socket, role } = Source::take(offered)?;
        let (kind, medium) = role.ok_or(Error::Unsupported)?;
        let descriptor = match medium {
            #[cfg(posix)]
            Medium::Device | Medium::Reader | Medium::Writer => prepare_device(socket, kind),
            _ => prepare_socket(&socket, kind, medium, options).map(|()| socket),
        };
        self.put(key, descriptor.map_err(os_error)?, kind).map(|()| medium)
    }
}

#[cfg(posix)]
fn prepare_device(device: Socket, kind: Kind) -> io::Result<Socket> {
    #[cfg(target_vendor = "apple")]
    if kind == Kind::Pipe {
        super::raw::forbid_sigpipe(&device)?;
    }
    Ok(super::blocking_mode::reopen(&device, kind).unwrap_or(device))
}

fn prepare_socket(
    socket: &Socket,
    kind: Kind,
    medium: Medium,
    options: &SocketOptions,
) -> io::Result<()> {
    // `accept` has no flag that keeps one call from blocking, and macOS ignores that of `send`. A
    // listener is not set back when it closes, since a successor may be accepting on it by then.
    if medium == Medium::Listener || cfg!(not(target_os = "linux")) {
        socket.set_nonblocking(true)?;
    }
    match set_options(socket, kind, options) {
        // macOS refuses every option once the peer has closed. The input is still there to read.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && medium == Medium::Socket => {
            Ok(())
        }
        result => result,
    }
}

fn set_options(socket: &Socket, kind: Kind, options: &SocketOptions) -> io::Result<()> {
    #[cfg(target_vendor = "apple")]
    socket.set_nosigpipe(true)?;
    if !options.keeps_own_options {
        configure(socket, kind, options)?;
        if kind == Kind::Tcp && options.keep_alive.is_none() {
            socket.set_keepalive(false)?;
        }
    }
    if kind == Kind::Udp {
        super::raw::ask_for_local_addresses(socket, socket.local_addr()?.is_ipv6())?;
        return super::datagrams::configure(socket, options);
    }
    keep_urgent_bytes_in_line(socket);
    // With a linger, closing waits for the peer. One of zero waits for nothing.
    if socket.linger().is_ok_and(|linger| linger.is_some_and(|time| !time.is_zero())) {
        socket.set_linger(None)?;
    }
    #[cfg(target_os = "linux")]
    if kind == Kind::Tcp {
        super::buffers::set_low_water(socket, kind, 1);
        // A `TCP_NOTSENT_LOWAT` that its owner has set stays.
        if socket.tcp_notsent_lowat().is_ok_and(|mark| mark == 0) {
            super::options::limit_unsent_bytes(socket, options);
        }
    }
    Ok(())
}
