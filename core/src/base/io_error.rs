//! Between the loop's errors and the standard library's.

use super::error::{Error, Refused};
use super::tls_error::TlsError;
use std::io::{self, ErrorKind};

/// So `?` works on an I/O error in a callback. One that was made from an [`Error`] turns back into
/// it. Any other keeps its kind or its number, and loses its message.
///
/// ```
/// # use ioratio_core::Error;
/// fn size(path: &str) -> Result<u64, Error> {
///     Ok(std::fs::metadata(path)?.len())
/// }
/// assert_eq!(size("no such file"), Err(Error::NotFound));
/// ```
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if let Some(own) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
            return *own;
        }
        let named = match error.kind() {
            // Readiness is level-triggered, so an interrupted call is simply made again later.
            ErrorKind::WouldBlock | ErrorKind::Interrupted => Self::WouldBlock,
            ErrorKind::ConnectionReset
            | ErrorKind::ConnectionAborted
            | ErrorKind::BrokenPipe
            | ErrorKind::NotConnected => Self::ConnectionReset,
            ErrorKind::ConnectionRefused => Self::ConnectionRefused,
            ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable | ErrorKind::NetworkDown => {
                Self::Unreachable
            }
            ErrorKind::AddrInUse => Self::AddressInUse,
            ErrorKind::AddrNotAvailable => Self::AddressUnavailable,
            ErrorKind::NotFound => Self::NotFound,
            ErrorKind::PermissionDenied => Self::PermissionDenied,
            ErrorKind::TimedOut => Self::TimedOut,
            ErrorKind::InvalidInput => Self::InvalidArgument,
            ErrorKind::Unsupported => Self::Unsupported,
            kind => error.raw_os_error().map_or(Self::Io(kind), Self::Os),
        };
        // Only the system's own errors are grouped under one name.
        let keeps_kind = error.raw_os_error().is_some() || named.io_kind() == error.kind();
        if keeps_kind { named } else { Self::Io(error.kind()) }
    }
}

/// It has the nearest kind, and the [`Error`] inside. [`Error::Os`] becomes that number.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Os(code) => Self::from_raw_os_error(code),
            _ => Self::new(error.io_kind(), error),
        }
    }
}

impl Error {
    fn io_kind(self) -> ErrorKind {
        match self {
            Error::Io(kind) => kind,
            Error::FileEnded | Error::Incomplete | Error::Tls(TlsError::Truncated) => {
                ErrorKind::UnexpectedEof
            }
            Error::Closed => ErrorKind::BrokenPipe,
            Error::TooLarge | Error::InvalidArgument => ErrorKind::InvalidInput,
            Error::Malformed | Error::InputLimit | Error::Tls(_) => ErrorKind::InvalidData,
            Error::Unsupported => ErrorKind::Unsupported,
            Error::Busy => ErrorKind::ResourceBusy,
            Error::WouldDeadlock => ErrorKind::Deadlock,
            Error::WouldBlock => ErrorKind::WouldBlock,
            Error::TimedOut | Error::Idle | Error::Stalled => ErrorKind::TimedOut,
            Error::Shutdown | Error::Overrun => ErrorKind::ConnectionAborted,
            Error::ConnectionReset => ErrorKind::ConnectionReset,
            Error::ConnectionRefused => ErrorKind::ConnectionRefused,
            Error::Unreachable => ErrorKind::HostUnreachable,
            Error::AddressInUse => ErrorKind::AddrInUse,
            Error::AddressUnavailable => ErrorKind::AddrNotAvailable,
            Error::NotFound => ErrorKind::NotFound,
            Error::PermissionDenied => ErrorKind::PermissionDenied,
            Error::Full | Error::Exhausted => ErrorKind::OutOfMemory,
            _ => ErrorKind::Other,
        }
    }
}

impl<T> From<Refused<T>> for io::Error {
    fn from(refused: Refused<T>) -> Self {
        refused.reason().into()
    }
}
