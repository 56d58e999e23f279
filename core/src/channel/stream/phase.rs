//! A connection's life, from its connect to its close, and the timeout of each phase.
//!
//! ```text
//!             1           2              3
//! Connecting ───▶ Open ─────▶ Closing ─────▶ (gone)
//!     │            │ 4           │              ▲
//!     │            ▼             │ 5            │ 6
//!     │         Failing ──5──▶ Aborted ─────────┘
//!     └── 2: to Closing, and 5: to Aborted, as from Open
//! ```
//!
//! 1. The connect succeeds, and so does the TLS handshake if there is one. A plain connection that
//!    is accepted or adopted starts out open, and goes back to connecting if it starts TLS.
//! 2. The handler closes it or fails, or both directions have ended. From here on the handler
//!    hears nothing more until `on_close`.
//! 3. The queued output has gone to the transport, and the peer has closed too or stayed silent.
//!    [`closing`](super::closing) has the steps.
//! 4. A write fails. The input that had arrived is still delivered, since it often says why.
//! 5. A read fails, a timeout passes, the handler aborts, or a failing one has no more input.
//! 6. At the next flush. Queued output is dropped, and the peer is reset.
//!
//! When it is gone, its slot is free and the handler gets `on_close` with the first cause.

use super::clocks::{Holding, IdleClocks, Stamp, Standing};
use crate::base::error::Error;
use crate::base::time::{Instant, Nanos};
use crate::base::used;
use crate::channel::timeouts::{Idle, Timeouts};

#[derive(Clone, Copy)]
pub(in crate::channel) struct Phase(State);

#[derive(Clone, Copy)]
enum State {
    Connecting {
        since: Stamp,
    },
    Open {
        idle: IdleClocks,
        holding: Holding,
        stalled_since: Stamp,
    },
    Failing {
        since: Stamp,
        cause: Error,
    },
    Closing {
        since: Stamp,
        last_traffic: Stamp,
        cause: Option<Error>,
        is_connected: bool,
        is_broken: bool,
    },
    Aborted {
        cause: Error,
    },
}

/// What excuses a connection from a timeout that has passed.
#[derive(Clone, Copy)]
pub(in crate::channel) struct Excuses {
    /// When the peer last took bytes from the transport's own buffer.
    pub last_delivery: Option<Instant>,
    /// It is read only once the peer has taken its output, so that counts as input too.
    pub input_follows_output: bool,
    /// The stall or the close timeout, whichever is running, does not apply for now.
    pub may_take_its_time: bool,
}

/// # Transitions
impl Phase {
    pub const CONNECTING: Self = Self(State::Connecting { since: Stamp::PENDING });
    pub const OPEN: Self = Self(State::Open {
        idle: IdleClocks::NEW,
        holding: Holding::Nothing,
        stalled_since: Stamp::PENDING,
    });

    pub fn begin_handshake(&mut self) {
        debug_assert!(matches!(self.0, State::Connecting { .. } | State::Open { .. }));
        used::CONNECTS.set();
        *self = Self::CONNECTING;
    }

    pub fn finish_connect(&mut self) {
        debug_assert!(self.is_connecting());
        match &mut self.0 {
            State::Closing { is_connected, .. } => *is_connected = true,
            _ => *self = Self::OPEN,
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn close(&mut self, new_cause: Option<Error>) {
        let (last_traffic, is_connected) = match &mut self.0 {
            State::Connecting { .. } => (Stamp::PENDING, false),
            State::Open { holding: Holding::Nothing, stalled_since, .. } => (*stalled_since, true),
            State::Open { .. } => (Stamp::PENDING, true),
            State::Closing { cause, .. } => return *cause = cause.or(new_cause),
            // No output can be delivered any more.
            &mut (State::Failing { cause, .. } | State::Aborted { cause }) => {
                return self.abort(cause);
            }
        };
        self.0 = State::Closing {
            since: Stamp::PENDING,
            last_traffic,
            cause: new_cause,
            is_connected,
            is_broken: false,
        };
    }

    /// Has a closing connection end in a reset, once its output is delivered.
    pub fn break_off(&mut self) {
        if let State::Closing { is_broken, .. } = &mut self.0 {
            *is_broken = true;
        }
    }

    pub fn fail_output(&mut self, cause: Error) {
        match self.0 {
            State::Open { .. } => self.0 = State::Failing { since: Stamp::PENDING, cause },
            State::Failing { .. } => {}
            _ => self.abort(cause),
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn abort(&mut self, cause: Error) {
        self.0 = State::Aborted { cause: self.cause().unwrap_or(cause) };
    }
}

/// # Questions
impl Phase {
    #[inline]
    pub fn is_connecting(&self) -> bool {
        used::CONNECTS.is_set()
            && matches!(
                self.0,
                State::Connecting { .. } | State::Closing { is_connected: false, .. }
            )
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        matches!(self.0, State::Open { .. })
    }

    #[inline]
    pub fn is_failing(&self) -> bool {
        matches!(self.0, State::Failing { .. })
    }

    #[inline]
    pub fn delivers_input(&self) -> bool {
        self.is_open() || self.is_failing()
    }

    /// Whether the handler is done with it: it is closing or aborted.
    #[inline]
    pub fn is_closed(&self) -> bool {
        matches!(self.0, State::Closing { .. } | State::Aborted { .. })
    }

    #[inline]
    pub fn is_aborted(&self) -> bool {
        matches!(self.0, State::Aborted { .. })
    }

    #[inline]
    pub fn is_broken(&self) -> bool {
        matches!(self.0, State::Closing { is_broken: true, .. })
    }

    pub fn cause(&self) -> Option<Error> {
        match self.0 {
            State::Connecting { .. } | State::Open { .. } => None,
            State::Failing { cause, .. } | State::Aborted { cause } => Some(cause),
            State::Closing { cause, .. } => cause,
        }
    }
}

/// # Timeouts
impl Phase {
    /// Bytes have moved in this direction.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn note_traffic(&mut self, direction: Idle) {
        match &mut self.0 {
            State::Open { idle, holding, stalled_since } => {
                idle.restart(direction);
                // Input counts only when it is taken, or a peer could trickle a frame for ever.
                if direction == Idle::Write || *holding == Holding::Nothing {
                    *stalled_since = Stamp::PENDING;
                }
            }
            State::Closing { since, last_traffic, .. } => {
                *last_traffic = Stamp::PENDING;
                if direction == Idle::Write {
                    *since = Stamp::PENDING;
                }
            }
            _ => {}
        }
    }

    /// For a connection that is read only once its peer has taken its output.
    pub fn count_output_as_input(&mut self) {
        if let State::Open { idle, holding: Holding::Output, stalled_since } = &mut self.0 {
            idle.advance(Idle::Read, stalled_since.time());
        }
    }

    /// Ends a closing connection's wait for its peer's silence.
    pub fn stop_lingering(&mut self) {
        if let State::Closing { last_traffic, .. } = &mut self.0 {
            *last_traffic = Stamp::LONG_AGO;
        }
    }

    /// The handler has taken input. That does not excuse a peer that takes no output.
    #[inline]
    pub fn note_input_taken(&mut self) {
        if let State::Open { holding: Holding::Input, stalled_since, .. } = &mut self.0 {
            *stalled_since = Stamp::PENDING;
        }
    }

    /// Gives this turn's traffic its time, and starts the stall clock if the holding has changed.
    #[inline]
    pub fn stamp(&mut self, now: Instant, now_holding: Holding, standing: Standing) {
        match &mut self.0 {
            State::Connecting { since } | State::Failing { since, .. } => since.resolve(now),
            State::Open { idle, holding, stalled_since } => {
                if core::mem::replace(holding, now_holding) != now_holding {
                    *stalled_since = Stamp::PENDING;
                }
                stalled_since.resolve(now);
                idle.resolve(now, standing);
            }
            State::Closing { since, last_traffic, .. } => {
                since.resolve(now);
                last_traffic.resolve(now);
            }
            State::Aborted { .. } => {}
        }
    }

    /// When bytes last moved, as far as the phase keeps track.
    pub fn last_traffic(&self) -> Instant {
        match &self.0 {
            State::Open { stalled_since, .. } => stalled_since.time(),
            State::Closing { last_traffic, .. } => last_traffic.time(),
            State::Connecting { since } | State::Failing { since, .. } => since.time(),
            State::Aborted { .. } => Instant::ZERO,
        }
    }

    /// When the next timeout passes.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn deadline(&self, timeouts: &Timeouts) -> Instant {
        match &self.0 {
            State::Connecting { since } => since.after(timeouts.connect),
            State::Open { idle, holding, stalled_since } => {
                let stall =
                    if *holding == Holding::Nothing { Nanos::FOREVER } else { timeouts.stall };
                idle.next_due(timeouts).min(stalled_since.after(stall))
            }
            State::Failing { since, .. } | State::Closing { since, .. } => {
                since.after(timeouts.close)
            }
            State::Aborted { .. } => Instant::ZERO,
        }
    }

    /// Moves the clocks on by what has come to light only now, at `time`.
    pub fn excuse(&mut self, time: Instant, why: Excuses) {
        let progress = if why.may_take_its_time { Some(time) } else { why.last_delivery };
        let since = match &mut self.0 {
            State::Open { idle, stalled_since, .. } => {
                if let Some(delivery) = why.last_delivery.filter(|_| used::IDLE_TIMEOUTS.is_set()) {
                    if why.input_follows_output {
                        idle.advance(Idle::Read, delivery);
                    }
                    idle.advance(Idle::Write, delivery);
                }
                stalled_since
            }
            State::Failing { since, .. } | State::Closing { since, .. } => since,
            State::Connecting { .. } | State::Aborted { .. } => return,
        };
        since.advance_to(progress.unwrap_or(Instant::ZERO));
    }

    /// If the [deadline](Self::deadline) has passed at `time`, aborts the connection or returns the
    /// idle timeout to report.
    pub fn time_out(&mut self, timeouts: &Timeouts, time: Instant) -> Option<Idle> {
        let is_overdue = self.deadline(timeouts) <= time;
        match &mut self.0 {
            _ if !is_overdue => {}
            State::Open { holding: Holding::Input | Holding::Output, stalled_since, .. }
                if stalled_since.after(timeouts.stall) <= time =>
            {
                self.abort(Error::Stalled);
            }
            State::Open { idle, .. } if used::IDLE_TIMEOUTS.is_set() => {
                return idle.take_due(timeouts, time);
            }
            _ => self.abort(Error::TimedOut),
        }
        None
    }
}
