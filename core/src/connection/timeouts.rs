//! A connection's timeouts.

use crate::base::time::Nanos;
use core::time::Duration;

/// Which idle timeout passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Idle {
    /// Nothing was received.
    Read,
    /// Nothing was sent.
    Write,
    /// Nothing was received or sent.
    All,
}

/// A connection's timeouts. [`Duration::MAX`] turns one off.
///
/// A timeout counts only time in which the loop waits for that peer. By default there is no idle
/// timeout, and the other three are 30 s. A pipe or a terminal gets the default stall and close
/// timeouts only while other connections wait for its buffers.
///
/// ```
/// # use ioratio_core::{Idle, Timeouts};
/// # use core::time::Duration;
/// let timeouts = Timeouts::new().idle(Idle::All, Duration::from_secs(60));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Timeouts {
    pub(crate) idle: [Nanos; 3],
    pub(crate) stall: Nanos,
    pub(crate) connect: Nanos,
    pub(crate) close: Nanos,
    /// Only a timeout that was asked for applies to a pipe or a terminal that is in nobody's way.
    pub(crate) is_stall_set: bool,
    pub(crate) is_close_set: bool,
}

impl Timeouts {
    /// The defaults.
    pub const fn new() -> Self {
        let default = Nanos::millis(30_000);
        Self {
            idle: [Nanos::FOREVER; 3],
            stall: default,
            connect: default,
            close: default,
            is_stall_set: false,
            is_close_set: false,
        }
    }

    /// Calls [`on_idle`](crate::Handler::on_idle) each time this long passes with no such traffic.
    pub const fn idle(mut self, kind: Idle, timeout: Duration) -> Self {
        self.idle[kind as usize] = Nanos::of(timeout);
        self
    }

    /// Aborts a connection whose peer takes none of the output that waits for it for this long, or
    /// leaves a frame unfinished.
    pub const fn stall(mut self, timeout: Duration) -> Self {
        (self.stall, self.is_stall_set) = (Nanos::of(timeout), true);
        self
    }

    /// Fails a connect that takes this long.
    pub const fn connect(mut self, timeout: Duration) -> Self {
        self.connect = Nanos::of(timeout);
        self
    }

    /// Aborts a closing connection whose peer takes none of its output for this long.
    pub const fn close(mut self, timeout: Duration) -> Self {
        (self.close, self.is_close_set) = (Nanos::of(timeout), true);
        self
    }

    /// A timeout of zero would fire in every turn, or before anything could happen.
    pub(crate) fn are_positive(&self) -> bool {
        let [read, write, all] = self.idle;
        read.min(write).min(all).min(self.stall).min(self.connect).min(self.close) > Nanos::ZERO
    }
}

impl Default for Timeouts {
    fn default() -> Self {
        Self::new()
    }
}
