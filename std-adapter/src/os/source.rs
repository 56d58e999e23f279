//! Things that are already open, on their way into a loop.

use super::kind::Kind;
use ioratio_core::Error;
use ioratio_core::port::{self, Medium};
use socket2::Socket;
use std::any::Any;
use std::io;
use std::net::{TcpListener, TcpStream, UdpSocket};
#[cfg(unix)]
use std::os::fd::OwnedFd as Owned;
#[cfg(windows)]
use std::os::windows::io::OwnedSocket as Owned;

/// Something open that a loop can take in.
///
/// [`Context::adopt`](crate::Context::adopt) and [`adopt_listener`](crate::Context::adopt_listener)
/// take the types below as they are, and a [`Group`](crate::Group) takes them converted into this.
/// For [`register`](crate::Context::register), use [`watch`](Self::watch).
///
/// | From | Becomes |
/// |---|---|
/// | `TcpStream`, `UnixStream` | A stream |
/// | `TcpListener`, `UnixListener` | A listener |
/// | `UdpSocket` | A datagram socket |
/// | `PipeReader`, `ChildStdout`, `ChildStderr` | A stream that can only be read |
/// | `PipeWriter`, `ChildStdin` | A stream that can only be written |
/// | `File`, `OwnedFd` | Whichever of those it is, or a stream if it is a terminal |
///
/// `adopt` also takes `std::io::stdin()`, even if that is a file. Windows has only the TCP and UDP
/// ones.
///
/// A blocking descriptor stays blocking for whoever else has it, and still cannot block the loop.
/// The exceptions are made non-blocking: a listener, and outside Linux any socket.
#[derive(Debug)]
pub struct Source {
    /// On Unix this holds any descriptor.
    pub(super) socket: Socket,
    /// What it can be adopted as.
    pub(super) role: Option<(Kind, Medium)>,
}

impl port::Source for Source {}

impl Source {
    /// A raw source for a descriptor that you keep, and go on reading and writing yourself. The
    /// loop watches a duplicate, so deregister it for the descriptor to close.
    #[cfg(unix)]
    pub fn watch(descriptor: &impl std::os::fd::AsFd) -> io::Result<Self> {
        Ok(Self { socket: descriptor.as_fd().try_clone_to_owned()?.into(), role: None })
    }

    /// A raw source for a socket that you keep, and go on reading and writing yourself. The loop
    /// watches a duplicate, so deregister it for the socket to close.
    #[cfg(windows)]
    pub fn watch(socket: &impl std::os::windows::io::AsSocket) -> io::Result<Self> {
        Ok(Self { socket: socket.as_socket().try_clone_to_owned()?.into(), role: None })
    }

    /// The core knows no operating system, so it cannot convert the standard library's types. It
    /// offers a source as it was given, and each type that it may be is tried.
    pub(super) fn take(offered: &mut dyn Any) -> Result<Self, Error> {
        let source = take(offered).or_else(|| take_known(offered));
        #[cfg(posix)]
        let source = source
            .or_else(|| take::<std::fs::File>(offered).map(Self::from))
            .or_else(|| take::<Owned>(offered).map(Self::from));
        source.ok_or(Error::Unsupported)
    }
}

/// What is offered, if it is a `T`.
pub(super) fn take<T: 'static>(offered: &mut dyn Any) -> Option<T> {
    offered.downcast_mut::<Option<T>>()?.take()
}

/// Lists the types that tell what they are, with no system call.
macro_rules! known {
    ($($(#[$only:meta])? $type:ty => $kind:ident, $medium:ident;)*) => {
        fn take_known(offered: &mut dyn Any) -> Option<Source> {
            $($(#[$only])?
            if let Some(open) = take::<$type>(offered) {
                return Some(open.into());
            })*
            None
        }

        $($(#[$only])?
        impl From<$type> for Source {
            fn from(open: $type) -> Self {
                Self { socket: Owned::from(open).into(), role: Some((Kind::$kind, Medium::$medium)) }
            }
        })*
    };
}

known! {
    TcpStream => Tcp, Socket;
    TcpListener => Tcp, Listener;
    UdpSocket => Udp, Datagrams;
    #[cfg(posix)] std::os::unix::net::UnixStream => Unix, Socket;
    #[cfg(posix)] std::os::unix::net::UnixListener => Unix, Listener;
    #[cfg(posix)] io::PipeReader => Pipe, Reader;
    #[cfg(posix)] io::PipeWriter => Pipe, Writer;
    #[cfg(posix)] std::process::ChildStdin => Pipe, Writer;
    #[cfg(posix)] std::process::ChildStdout => Pipe, Reader;
    #[cfg(posix)] std::process::ChildStderr => Pipe, Reader;
}

#[cfg(posix)]
impl From<std::fs::File> for Source {
    fn from(file: std::fs::File) -> Self {
        Owned::from(file).into()
    }
}

#[cfg(posix)]
impl From<std::os::fd::OwnedFd> for Source {
    fn from(descriptor: std::os::fd::OwnedFd) -> Self {
        let socket = descriptor.into();
        Self { role: role(&socket), socket }
    }
}

/// Asks the system what a descriptor is.
#[cfg(posix)]
pub(super) fn role(descriptor: &Socket) -> Option<(Kind, Medium)> {
    use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};

    let kind = match FileType::from_raw_mode(fstat(descriptor).ok()?.st_mode) {
        FileType::Fifo => Kind::Pipe,
        FileType::CharacterDevice if rustix::termios::isatty(descriptor) => Kind::Terminal(None),
        FileType::Socket => return socket_role(descriptor),
        _ => return None,
    };
    let medium = match fcntl_getfl(descriptor).ok()? & OFlags::RWMODE {
        OFlags::RDONLY => Medium::Reader,
        OFlags::WRONLY => Medium::Writer,
        _ => Medium::Device,
    };
    Some((kind, medium))
}

#[cfg(posix)]
fn socket_role(socket: &Socket) -> Option<(Kind, Medium)> {
    use super::blocking_mode::events_now;
    use rustix::event::PollFlags;
    use socket2::Type;

    let local = socket.local_addr().ok()?;
    let kind = match (socket.r#type().ok()?, local.as_socket()) {
        (Type::DGRAM, Some(_)) => return Some((Kind::Udp, Medium::Datagrams)),
        (Type::STREAM, Some(_)) => Kind::Tcp,
        (Type::STREAM, None) if local.is_unix() => Kind::Unix,
        _ => return None,
    };
    let peer = socket.peer_addr();
    #[cfg(any(target_os = "linux", target_os = "freebsd"))]
    let listens = socket.is_listener().ok()?;
    // macOS will not say. There a socket that has lost its peer gives another error.
    #[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
    let listens = peer.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotConnected);
    if listens {
        return Some((kind, Medium::Listener));
    }
    // One that has lost its peer still has its input or its error to read.
    let was_connected = peer.is_ok()
        || events_now(socket, PollFlags::IN).is_ok_and(|it| it.contains(PollFlags::IN));
    was_connected.then_some((kind, Medium::Socket))
}
