//! What a descriptor in the table is, and how each kind is read and written.

#[cfg(posix)]
use super::{blocking_mode::without_blocking, marked_input::Marked, raw, stdin, terminal};
use crate::error::os_error;
use ioratio_core::Error;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::Socket;

/// An adopted socket may be blocking, so each call says that it must not.
#[cfg(posix)]
pub(super) const RECEIVE: RecvFlags = RecvFlags::DONTWAIT;
#[cfg(not(posix))]
pub(super) const RECEIVE: RecvFlags = RecvFlags::empty();
/// The flag against SIGPIPE also covers a socket on which macOS has refused the option.
#[cfg(posix)]
pub(super) const SEND: SendFlags =
    SendFlags::DONTWAIT.union(SendFlags::from_bits_retain(libc::MSG_NOSIGNAL as _));
#[cfg(not(posix))]
pub(super) const SEND: SendFlags = SendFlags::empty();

/// One byte for each slot. A listener has the kind of its connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Tcp,
    /// TCP whose end of output has been sent.
    TcpEnded,
    Udp,
    /// Only watched: its owner reads and writes it.
    Raw,
    #[cfg(posix)]
    Unix,
    #[cfg(posix)]
    Pipe,
    /// A serial port or a pseudo-terminal. The input of one that the loop has opened is marked.
    #[cfg(posix)]
    Terminal(Option<Marked>),
    /// Standard input on a terminal, whose output is not the loop's to wait for or to drop.
    #[cfg(posix)]
    TerminalInput,
    /// Standard input from a file. The descriptor only stands in for it, by being always ready.
    #[cfg(posix)]
    FileInput,
    /// It turns readable when a child process exits.
    #[cfg(posix)]
    Process,
}

impl Kind {
    #[cfg(target_os = "linux")]
    pub(super) fn is_tcp(self) -> bool {
        matches!(self, Self::Tcp | Self::TcpEnded)
    }

    #[inline(always)]
    pub(super) fn read(self, descriptor: &Socket, buffer: &mut [u8]) -> Result<usize, Error> {
        match self {
            #[cfg(posix)]
            Self::Pipe => without_blocking(descriptor, || rustix::io::read(descriptor, buffer))
                .map_err(os_error),
            #[cfg(posix)]
            Self::Terminal(_) | Self::TerminalInput => terminal::read(descriptor, buffer),
            #[cfg(posix)]
            Self::FileInput => stdin::read_file(buffer),
            _ => Ok(recv(descriptor, buffer, RECEIVE).map_err(os_error)?.0),
        }
    }

    #[inline(always)]
    pub(super) fn write(self, descriptor: &Socket, bytes: &[u8]) -> Result<usize, Error> {
        match self {
            Self::Tcp => send(descriptor, bytes, SEND).map_err(os_error),
            _ => self.write_any(descriptor, bytes),
        }
    }

    fn write_any(self, descriptor: &Socket, bytes: &[u8]) -> Result<usize, Error> {
        match self {
            #[cfg(posix)]
            Self::Pipe => without_blocking(descriptor, || raw::write_pipe(descriptor, bytes))
                .map_err(os_error),
            #[cfg(posix)]
            Self::Terminal(_) => terminal::write(descriptor, bytes),
            #[cfg(posix)]
            Self::Process => Err(Error::Unsupported),
            _ => send(descriptor, bytes, SEND).map_err(os_error),
        }
    }
}
