//! The operating system's errors, as the loop's.

use ioratio_core::{ConfigError, Error};
use std::{fmt, io};

/// The numbers that have no kind of their own.
#[cfg(unix)]
mod code {
    pub const EXHAUSTED: &[i32] = &[libc::EMFILE, libc::ENFILE, libc::ENOBUFS, libc::ENOMEM];
    pub const TOO_LARGE: i32 = libc::EMSGSIZE;
}

/// `WSAEMFILE` and `WSAENOBUFS`, and `WSAEMSGSIZE`.
#[cfg(not(unix))]
mod code {
    pub const EXHAUSTED: &[i32] = &[10024, 10055];
    pub const TOO_LARGE: i32 = 10040;
}

/// The error of a system call, as the loop's own.
#[inline(never)]
pub(crate) fn os_error(error: impl Into<io::Error>) -> Error {
    let error = error.into();
    match error.raw_os_error() {
        Some(code) if code::EXHAUSTED.contains(&code) => Error::Exhausted,
        Some(code::TOO_LARGE) => Error::TooLarge,
        _ => error.into(),
    }
}

/// Why a loop could not be built or started.
#[derive(Debug)]
#[non_exhaustive]
pub enum BuildError {
    /// A setting cannot work.
    Config(ConfigError),
    /// The system refused a selector or a thread.
    Io(io::Error),
}

impl From<ConfigError> for BuildError {
    fn from(error: ConfigError) -> Self {
        Self::Config(error)
    }
}

impl From<io::Error> for BuildError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(error) => write!(f, "the setting {error}"),
            Self::Io(error) => write!(f, "cannot set up the event loop: {error}"),
        }
    }
}

impl std::error::Error for BuildError {}
