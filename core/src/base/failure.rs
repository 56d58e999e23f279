//! Reports of what failed, and where.

use crate::base::error::Error;
use crate::base::id::Id;
use core::fmt;

macro_rules! activities {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// What a loop was doing: one of the handler's callbacks, or work of its own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        pub enum Activity {
            $($(#[$doc])* #[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl Activity {
            /// The activity for which `as u8` gives `code`, to pass one through an atomic.
            pub fn from_code(code: u8) -> Option<Self> {
                [$(Self::$variant),*].get(usize::from(code)).copied()
            }
        }

        impl fmt::Display for Activity {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }
    };
}

activities! {
    Start "on_start",
    Task "on_task",
    Timer "on_timer",
    Flag "on_flag",
    Ready "on_ready",
    Accept "on_accept",
    Connect "on_connect",
    Read "on_read",
    End "on_end",
    Datagram "on_datagram",
    Writability "on_writability",
    Drained "on_drained",
    Idle "on_idle",
    Close "on_close",
    Failure "on_failure",
    Shutdown "on_shutdown",
    Terminate "on_terminate",
    /// Waiting in the selector, rebuilding it, or watching a source with it:
    Select "select",
    /// Taking a connection from a listener, a datagram from a socket, or bytes from a serial line:
    Receive "receive",
    HangUp "on_hang_up",
    Readable "on_readable",
    Handshake "on_handshake",
    Resolve "on_resolve",
    Network "on_network",
    Exit "on_exit",
    /// Moving a stream's bytes:
    Transfer "the transfer",
}

/// Something that failed, as [`Handler::on_failure`](crate::Handler::on_failure) gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Failure {
    pub(crate) activity: Activity,
    pub(crate) id: Option<Id>,
    pub(crate) error: Error,
}

impl Failure {
    /// What the loop was doing.
    pub fn activity(&self) -> Activity {
        self.activity
    }

    /// The connection, listener or source concerned, if there is one.
    pub fn id(&self) -> Option<Id> {
        self.id
    }

    /// What went wrong.
    pub fn error(&self) -> Error {
        self.error
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id {
            Some(id) => write!(f, "{} failed for {id}: {}", self.activity, self.error),
            None => write!(f, "{} failed: {}", self.activity, self.error),
        }
    }
}
