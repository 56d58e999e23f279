//! What can go wrong.

use super::tls_error::TlsError;
use core::fmt;

/// Why an operation failed, or a connection closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
// With a whole word for its tag, it is copied in two words and not byte by byte.
#[repr(u32)]
pub enum Error {
    /// A queue, a table or the buffer pool has no room now.
    Full,
    /// The connection, that direction of it, or the loop has closed or is closing.
    Closed,
    /// The id names nothing any more, or something of another kind.
    UnknownId,
    /// More bytes than the output limit, a datagram or a frame can ever hold.
    TooLarge,
    /// The bytes break the rules of a codec or a protocol.
    Malformed,
    /// An argument is out of range.
    InvalidArgument,
    /// The platform cannot do this, or not with this source.
    Unsupported,
    /// The connection's state is already lent to a running callback.
    Busy,
    /// Waiting on the loop's own thread would never end.
    WouldDeadlock,
    /// From a transport: the source is not ready.
    WouldBlock,
    /// A connect, a close or a wait passed its deadline.
    TimedOut,
    /// An idle timeout passed.
    Idle,
    /// For the whole stall timeout, the peer took no output or left a frame unfinished.
    Stalled,
    /// A full input limit was offered, and the handler took none of it.
    InputLimit,
    /// The loop ended with the connection still open.
    Shutdown,
    /// A callback or a job panicked.
    Panicked,
    /// The peer reset the connection, or is gone.
    ConnectionReset,
    /// Nothing listens at the address, or its backlog is full.
    ConnectionRefused,
    /// There is no route to the address.
    Unreachable,
    /// Something else is bound to the address.
    AddressInUse,
    /// The address does not belong to this machine.
    AddressUnavailable,
    /// The path or name does not exist.
    NotFound,
    /// The system denied the operation.
    PermissionDenied,
    /// The system is out of descriptors, sockets or memory.
    Exhausted,
    /// Any other error of the operating system, by its number.
    Os(i32),
    /// A cause of the application's own, by a code that it chooses.
    Application(u32),
    /// With the pool empty, a socket took less of a write than it had promised to.
    Overrun,
    /// A TLS handshake or session failed.
    Tls(TlsError),
    /// A serial port lost or damaged input: a framing or parity error, a break, or an overrun. The
    /// port stays open.
    DamagedInput,
    /// The input ended in the middle of a frame.
    Incomplete,
    /// From [`Decoder::take`](crate::codec::Decoder::take): the frame met something full, and stays
    /// untaken. Return it from [`Handler::on_read`](crate::Handler::on_read).
    Untaken,
    /// The future that held the stream was cancelled.
    Cancelled,
    /// An I/O error that has no number, by its kind.
    #[cfg(feature = "std")]
    Io(#[cfg_attr(feature = "defmt", defmt(Debug2Format))] std::io::ErrorKind),
    /// A future's stream, sleep or runtime was used where its own executor is not polling.
    #[cfg(feature = "futures")]
    NotOnLoop,
    /// A file is shorter than the range of it that was to be sent.
    #[cfg(feature = "std")]
    FileEnded,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "no room",
            Self::Closed => "closed",
            Self::UnknownId => "the id is stale or of another kind",
            Self::TooLarge => "larger than the limit",
            Self::Malformed => "malformed frame",
            Self::InvalidArgument => "invalid argument",
            Self::Unsupported => "not supported by this platform or source",
            Self::Busy => "the connection's state is in use by a running callback",
            Self::WouldDeadlock => "cannot wait on the loop's own thread",
            Self::WouldBlock => "not ready",
            Self::TimedOut => "timed out",
            Self::Idle => "idle for too long",
            Self::Stalled => "the peer made no progress for too long",
            Self::InputLimit => "input reached its limit with none taken",
            Self::Shutdown => "cut off by the end of the loop",
            Self::Panicked => "panicked",
            Self::ConnectionReset => "connection reset",
            Self::ConnectionRefused => "connection refused",
            Self::Unreachable => "address unreachable",
            Self::AddressInUse => "address already in use",
            Self::AddressUnavailable => "address not available",
            Self::NotFound => "not found",
            Self::PermissionDenied => "permission denied",
            Self::Exhausted => "out of descriptors, sockets or memory",
            Self::Overrun => "no buffer for the rest of a write",
            Self::DamagedInput => "the serial line lost or damaged input",
            Self::Tls(error) => return error.fmt(f),
            #[cfg(all(feature = "futures", not(feature = "tokio")))]
            Self::NotOnLoop => "used outside its executor",
            #[cfg(feature = "tokio")]
            Self::NotOnLoop => "used outside its executor (tokio's tasks are inside it only with `--cfg tokio_unstable`)",
            #[cfg(feature = "std")]
            Self::FileEnded => "the file ended before all of it was sent",
            Self::Incomplete => "the input ended in the middle of a frame",
            Self::Untaken => "no room, so the frame was not taken",
            Self::Cancelled => "cancelled",
            #[cfg(feature = "std")]
            Self::Io(kind) => return kind.fmt(f),
            #[cfg(feature = "std")]
            Self::Os(code) => return std::io::Error::from_raw_os_error(*code).fmt(f),
            #[cfg(not(feature = "std"))]
            Self::Os(code) => return write!(f, "os error {code}"),
            Self::Application(code) => return write!(f, "application error {code}"),
        })
    }
}

impl core::error::Error for Error {}

#[cfg(feature = "embedded-io")]
impl embedded_io::Error for Error {
    fn kind(&self) -> embedded_io::ErrorKind {
        use embedded_io::ErrorKind;
        match self {
            Self::Closed => ErrorKind::BrokenPipe,
            Self::TooLarge | Self::InvalidArgument => ErrorKind::InvalidInput,
            Self::Malformed | Self::InputLimit | Self::Tls(_) => ErrorKind::InvalidData,
            Self::Unsupported => ErrorKind::Unsupported,
            Self::TimedOut | Self::Idle | Self::Stalled => ErrorKind::TimedOut,
            Self::Shutdown | Self::Overrun => ErrorKind::ConnectionAborted,
            Self::ConnectionReset => ErrorKind::ConnectionReset,
            Self::ConnectionRefused => ErrorKind::ConnectionRefused,
            Self::AddressInUse => ErrorKind::AddrInUse,
            Self::AddressUnavailable => ErrorKind::AddrNotAvailable,
            Self::NotFound => ErrorKind::NotFound,
            Self::PermissionDenied => ErrorKind::PermissionDenied,
            Self::Full | Self::Exhausted => ErrorKind::OutOfMemory,
            _ => ErrorKind::Other,
        }
    }
}

/// A value that was not accepted, handed back with the reason.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Refused<T> {
    value: T,
    reason: Error,
}

impl<T> Refused<T> {
    /// Hands `value` back because of `reason`.
    pub const fn new(value: T, reason: Error) -> Self {
        Self { value, reason }
    }

    /// Why: usually [`Error::Full`] or [`Error::Closed`].
    pub const fn reason(&self) -> Error {
        self.reason
    }

    /// The value that was offered.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.reason
    }
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("reason", &self.reason).finish_non_exhaustive()
    }
}

impl<T> fmt::Display for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "refused: {}", self.reason)
    }
}

#[cfg(feature = "defmt")]
impl<T> defmt::Format for Refused<T> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "refused: {}", self.reason);
    }
}

impl<T> core::error::Error for Refused<T> {}

/// A setting with which no loop can be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ConfigError {
    setting: &'static str,
    remedy: &'static str,
}

impl ConfigError {
    /// Blames `setting`. `remedy` continues the sentence: "must be at least 1".
    pub const fn new(setting: &'static str, remedy: &'static str) -> Self {
        Self { setting, remedy }
    }

    /// The name of the setting, as its method or const parameter spells it.
    pub const fn setting(&self) -> &'static str {
        self.setting
    }

    /// Blames `setting` for needing more memory than can be had.
    pub const fn too_much(setting: &'static str) -> Self {
        Self::new(setting, "needs more memory than can be had; lower it")
    }

    #[inline(always)]
    pub(crate) fn unless(
        holds: bool,
        setting: &'static str,
        remedy: &'static str,
    ) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::new(setting, remedy)) }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.setting, self.remedy)
    }
}

impl core::error::Error for ConfigError {}
