//! A listener. It accepts while there is room, and goes on by itself when there is room again.
//!
//! ```text
//!              1                       2
//! Accepting ───────▶ BackingOff ◀─────────▶ Retrying
//!     ▲                                        │
//!     └─────────────────── 3 ──────────────────┘
//! ```
//!
//! 1. The system refuses a connection, as when it is out of descriptors. The handler is told.
//! 2. A connection closes, or 100 ms pass; and back, the system refuses again, which is not reported twice.
//! 3. A connection is accepted.

use super::clocks::Stamp;
use super::options::Options;
use crate::base::id::Key;
use crate::base::time::{Instant, Nanos};
use core::num::NonZeroU8;

const BACK_OFF: Nanos = Nanos::millis(100);

/// A place in the table of listeners.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ListenerIndex(NonZeroU8);

impl ListenerIndex {
    pub(super) fn new(place: usize) -> Self {
        Self(NonZeroU8::MIN.saturating_add(place as u8))
    }

    pub(super) fn place(self) -> usize {
        usize::from(self.0.get() - 1)
    }
}

/// What a listener has besides its record.
#[derive(Clone, Copy)]
pub(crate) struct Listener {
    pub(super) key: Key,
    pub(super) name: &'static str,
    state: State,
    /// How many of its connections are open, and how many may be.
    open: usize,
    limit: usize,
    /// How many of them no other listener or connect can crowd out.
    reserved: usize,
}

#[derive(Clone, Copy)]
enum State {
    Accepting,
    BackingOff { since: Stamp },
    Retrying,
}

impl Listener {
    pub(super) fn new(key: Key, options: &Options) -> Self {
        let (limit, name) = (options.max_connections, options.name);
        let reserved = options.reserved_connections.min(limit);
        Self { key, name, state: State::Accepting, open: 0, limit, reserved }
    }

    /// How many of its reserved slots it is not using.
    pub(super) fn kept(&self) -> usize {
        self.reserved.saturating_sub(self.open)
    }

    pub(super) fn accepts(&self, table_has_room: bool) -> bool {
        (table_has_room || self.kept() > 0)
            && self.open < self.limit
            && !matches!(self.state, State::BackingOff { .. })
    }

    pub(super) fn note_accepted(&mut self) {
        self.state = State::Accepting;
        self.open += 1;
    }

    pub(super) fn note_closed(&mut self) {
        self.open -= 1;
    }

    /// Returns whether the failure should be reported.
    pub(super) fn back_off(&mut self) -> bool {
        let before =
            core::mem::replace(&mut self.state, State::BackingOff { since: Stamp::PENDING });
        matches!(before, State::Accepting)
    }

    pub(super) fn retry(&mut self) {
        if matches!(self.state, State::BackingOff { .. }) {
            self.state = State::Retrying;
        }
    }

    /// Ends a back-off whose time is up, or else returns when that is.
    pub(super) fn retry_at(&mut self, now: Instant) -> Instant {
        let State::BackingOff { since } = &mut self.state else { return Instant::NEVER };
        since.resolve(now);
        let retry_at = since.after(BACK_OFF);
        if retry_at > now {
            return retry_at;
        }
        self.state = State::Retrying;
        Instant::NEVER
    }
}
