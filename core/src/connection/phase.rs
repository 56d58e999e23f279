//! A connection's life, from its connect to its close, and the timeout of each phase.
//!
//! ```text
//!             1           2              3           7
//! Connecting ───▶ Open ─────▶ Closing ─────▶ Over ─────▶ Vacant
//!     │            │ 4           │             ▲
//!     │            ▼             │ 5           │ 6
//!     │         Failing ──5──▶ Aborted ────────┘
//!     └── 2: to Closing, and 5: to Aborted, as from Open
//! ```
//!
//! 1. The connect succeeds, and so does the handshake if there is one. A plain connection that is
//!    accepted or adopted starts out open, and goes back to connecting if it starts a handshake.
//! 2. The handler closes it or fails, or both directions have ended. From here on the handler
//!    hears nothing more until `on_close`.
//! 3. The output is delivered. [`closing`](super::closing) has the steps.
//! 4. A write fails. The input that had arrived is still delivered, since it often says why.
//! 5. A read fails, a timeout passes, the handler aborts, or a failing one has no more input.
//! 6. At the next flush. Output is dropped, and the peer is reset.
//! 7. At once, or when the future that holds it lets go. `on_close` gets the first cause.

use super::clocks::{Clocks, Holding, Stamp, Standing};
use super::timeouts::{Idle, Timeouts};
use crate::base::error::Error;
use crate::base::time::{Instant, Nanos};

/// How long a peer must say nothing to count as having finished.
pub(super) const SILENCE: Nanos = Nanos::millis(500);

// A tag of its own needs no decoding, and fits in front of the clocks.
#[derive(Clone, Copy, Default)]
#[repr(u8)]
pub(super) enum Phase {
    /// The key is unused, or is a raw source.
    #[default]
    Vacant,
    Listening,
    Connecting {
        since: Stamp,
        last_traffic: Stamp,
    },
    Open(Clocks),
    Failing {
        since: Stamp,
        cause: Error,
    },
    Closing {
        since: Stamp,
        last_traffic: Stamp,
        cause: Option<Error>,
        manner: Manner,
    },
    Aborted {
        cause: Error,
    },
    Over {
        cause: Option<Error>,
    },
}

/// How a close ends for the peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    Orderly,
    /// Its handler has failed, so a reset follows the output.
    Broken,
}

/// # Transitions
impl Phase {
    pub const CONNECTING: Self =
        Self::Connecting { since: Stamp::PENDING, last_traffic: Stamp::PENDING };
    pub const OPEN: Self = Self::Open(Clocks::NEW);

    #[inline(never)]
    pub fn close(&mut self, new_cause: Option<Error>, manner: Manner) {
        let last_traffic = match self {
            Self::Open(clocks) if clocks.holding == Holding::Nothing => clocks.progress,
            Self::Connecting { .. } | Self::Open { .. } => Stamp::PENDING,
            Self::Closing { cause, .. } => return *cause = cause.or(new_cause),
            // No output can be delivered any more.
            &mut Self::Failing { cause, .. } => return self.abort(cause),
            Self::Vacant | Self::Listening | Self::Aborted { .. } | Self::Over { .. } => return,
        };
        *self = Self::Closing { since: Stamp::PENDING, last_traffic, cause: new_cause, manner };
    }

    pub fn fail_output(&mut self, cause: Error) {
        match self {
            Self::Open { .. } => *self = Self::Failing { since: Stamp::PENDING, cause },
            Self::Failing { .. } => {}
            _ => self.abort(cause),
        }
    }

    #[inline(never)]
    pub fn abort(&mut self, cause: Error) {
        if !matches!(self, Self::Vacant | Self::Over { .. }) {
            *self = Self::Aborted { cause: self.cause().unwrap_or(cause) };
        }
    }
}

/// # Questions
impl Phase {
    #[inline]
    pub fn is_connecting(&self) -> bool {
        matches!(self, Self::Connecting { .. })
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Open { .. })
    }

    #[inline]
    pub fn is_failing(&self) -> bool {
        matches!(self, Self::Failing { .. })
    }

    #[inline]
    pub fn delivers_input(&self) -> bool {
        self.is_open() || self.is_failing()
    }

    /// Whether the handler is done with it.
    #[inline]
    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Closing { .. } | Self::Aborted { .. } | Self::Over { .. })
    }

    #[inline]
    pub fn is_aborted(&self) -> bool {
        matches!(self, Self::Aborted { .. })
    }

    #[inline]
    pub fn is_broken(&self) -> bool {
        matches!(self, Self::Closing { manner: Manner::Broken, .. })
    }

    #[inline(never)]
    pub fn cause(&self) -> Option<Error> {
        match *self {
            Self::Vacant | Self::Listening | Self::Connecting { .. } | Self::Open { .. } => None,
            Self::Failing { cause, .. } | Self::Aborted { cause } => Some(cause),
            Self::Closing { cause, .. } | Self::Over { cause } => cause,
        }
    }
}

/// # Timeouts
impl Phase {
    /// Bytes have moved in this direction.
    #[inline]
    pub fn note_traffic(&mut self, direction: Idle) {
        match self {
            Self::Open(clocks) => clocks.restart(direction),
            Self::Closing { since, last_traffic, .. } if direction == Idle::Write => {
                (*since, *last_traffic) = (Stamp::PENDING, Stamp::PENDING);
            }
            Self::Connecting { last_traffic, .. } | Self::Closing { last_traffic, .. } => {
                *last_traffic = Stamp::PENDING;
            }
            _ => {}
        }
    }

    /// The handler has taken input. That does not excuse a peer that takes no output.
    #[inline]
    pub fn note_input_taken(&mut self) {
        if let Self::Open(Clocks { holding: Holding::Input, progress, .. }) = self {
            *progress = Stamp::PENDING;
        }
    }

    /// The peer took output at `time`, though nothing moved in the loop.
    pub fn note_delivery(&mut self, time: Instant) {
        if let Self::Open(clocks) = self {
            clocks.advance(Idle::Write, time);
        }
        self.excuse(time);
    }

    /// Has the timeout that would abort it count from `time` at the earliest.
    pub fn excuse(&mut self, time: Instant) {
        if let Self::Open(Clocks {
            progress: since,
            holding: Holding::Input | Holding::Output,
            ..
        })
        | Self::Connecting { since, .. }
        | Self::Failing { since, .. }
        | Self::Closing { since, .. } = self
        {
            since.advance_to(time);
        }
    }

    /// For a connection that is read only once its peer has taken its output.
    pub fn count_output_as_input(&mut self) {
        if let Self::Open(clocks @ Clocks { holding: Holding::Output, .. }) = self {
            clocks.advance(Idle::Read, clocks.progress.time());
        }
    }

    /// Ends a closing connection's wait for its peer's silence.
    pub fn stop_lingering(&mut self) {
        if let Self::Closing { last_traffic, .. } = self {
            *last_traffic = Stamp::LONG_AGO;
        }
    }

    /// Gives this turn's traffic its time, stops and starts the idle clocks, and restarts the stall
    /// clock if the holding has changed.
    #[inline]
    pub fn stamp(&mut self, now: Instant, now_holding: Holding, standing: Standing) {
        match self {
            Self::Open(clocks) => clocks.update(now, now_holding, standing),
            Self::Connecting { since, last_traffic }
            | Self::Closing { since, last_traffic, .. } => {
                since.resolve(now);
                last_traffic.resolve(now);
            }
            Self::Failing { since, .. } => since.resolve(now),
            _ => {}
        }
    }

    /// When bytes last moved, as far as the phase keeps track.
    #[inline(never)]
    pub fn last_traffic(&self) -> Instant {
        match self {
            Self::Open(Clocks { progress: last_traffic, .. })
            | Self::Connecting { last_traffic, .. }
            | Self::Closing { last_traffic, .. }
            | Self::Failing { since: last_traffic, .. } => last_traffic.time(),
            _ => Instant::ZERO,
        }
    }

    /// When the timeout passes that would abort it.
    #[inline(never)]
    pub fn time_limit(&self, timeouts: &Timeouts) -> Instant {
        let (since, timeout) = match self {
            Self::Open(Clocks { progress, holding: Holding::Input | Holding::Output, .. }) => {
                (progress, timeouts.stall)
            }
            Self::Connecting { since, .. } => (since, timeouts.connect),
            Self::Failing { since, .. } | Self::Closing { since, .. } => (since, timeouts.close),
            _ => return Instant::NEVER,
        };
        since.after(timeout)
    }

    /// When the next timeout of any kind passes.
    #[inline(never)]
    pub fn deadline(&self, timeouts: &Timeouts) -> Instant {
        let limit = self.time_limit(timeouts);
        if let Self::Open(clocks) = self { limit.min(clocks.next_idle(timeouts).1) } else { limit }
    }

    /// Finds an idle timeout that has passed at `time`, and starts it again.
    pub fn take_idle(&mut self, timeouts: &Timeouts, time: Instant) -> Option<Idle> {
        if let Self::Open(clocks) = self { clocks.take_idle(timeouts, time) } else { None }
    }
}
