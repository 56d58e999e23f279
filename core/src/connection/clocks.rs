//! The idle and stall clocks of an open connection.

use super::timeouts::{Idle, Timeouts};
use crate::base::time::{Instant, Nanos};

/// A time that is kept in a slot of the table. It is packed, so that it adds no padding there.
#[derive(Clone, Copy)]
#[repr(Rust, packed(2))]
pub(super) struct Stamp(Instant);

impl Stamp {
    /// Stands for "now" until the flush, where one reading of the clock serves all of a
    /// connection's reads and writes in the turn.
    pub const PENDING: Self = Self(Instant::NEVER);
    pub const LONG_AGO: Self = Self(Instant::ZERO);

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn resolve(&mut self, now: Instant) {
        if self.time() == Instant::NEVER {
            self.0 = now;
        }
    }

    #[inline]
    pub fn time(self) -> Instant {
        self.0
    }

    #[inline]
    pub fn after(self, span: Nanos) -> Instant {
        self.time().after(span)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn advance_to(&mut self, time: Instant) {
        self.0 = self.time().max(time);
    }
}

/// What the loop needs from a peer, and the stall timeout therefore times.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holding {
    Nothing,
    /// The start of a frame, whose rest the peer has yet to send.
    Input,
    /// Output that the peer has yet to take.
    Output,
}

/// An open connection's clocks. The idle ones are stopwatches: one that runs holds the time at
/// which it would have started had it never stopped, and one that stands holds what it has counted.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Clocks {
    pub holding: Holding,
    standing: Standing,
    idle: [Stamp; 3],
    /// When the peer last did what the loop is `holding` bytes for; with none held, when any moved.
    pub progress: Stamp,
}

/// Which idle clocks stand, because the silence is the loop's and not the peer's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Standing(u8);

impl Standing {
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn new(read: bool, write: bool, all: bool) -> Self {
        Self(u8::from(read) | u8::from(write) << 1 | u8::from(all) << 2)
    }

    #[inline]
    fn has(self, kind: Idle) -> bool {
        self.0 >> kind as u8 & 1 != 0
    }
}

const KINDS: &[Idle] = &[Idle::Read, Idle::Write, Idle::All];

impl Clocks {
    pub const NEW: Self = Self {
        idle: [Stamp::PENDING; 3],
        progress: Stamp::PENDING,
        holding: Holding::Nothing,
        standing: Standing::NONE,
    };

    /// Whether all idle clocks run, and the stall clock does not.
    #[inline]
    pub fn only_count_silence(&self) -> bool {
        (self.holding == Holding::Nothing) & (self.standing == Standing::NONE)
    }

    /// Bytes have moved in this direction.
    #[inline]
    pub fn restart(&mut self, direction: Idle) {
        self.idle[direction as usize] = Stamp::PENDING;
        self.idle[Idle::All as usize] = Stamp::PENDING;
        // Input counts only when it is taken, or a peer could trickle a frame for ever.
        if direction == Idle::Write || self.holding == Holding::Nothing {
            self.progress = Stamp::PENDING;
        }
    }

    /// Restarts idle clocks for traffic that has only now come to light.
    #[inline(never)]
    pub fn advance(&mut self, direction: Idle, time: Instant) {
        for &kind in KINDS {
            if (kind == direction || kind == Idle::All) && !self.standing.has(kind) {
                self.idle[kind as usize].advance_to(time);
            }
        }
    }

    /// Gives the clocks that were restarted their time. None of them stands.
    #[inline]
    pub fn resolve(&mut self, now: Instant) {
        self.progress.resolve(now);
        self.idle.iter_mut().for_each(|stamp| stamp.resolve(now));
    }

    /// The same, when what the loop waits for may have changed.
    pub fn update(&mut self, now: Instant, holding: Holding, standing: Standing) {
        if core::mem::replace(&mut self.holding, holding) != holding {
            self.progress = Stamp::PENDING;
        }
        self.progress.resolve(now);
        for &kind in KINDS {
            let stamp = &mut self.idle[kind as usize];
            let stood = self.standing.has(kind) && stamp.time() != Instant::NEVER;
            stamp.resolve(now);
            if stood != standing.has(kind) {
                stamp.0 = Instant::from_nanos(now.since(stamp.time()).0);
            }
        }
        self.standing = standing;
    }

    /// The idle timeout that passes first, and when.
    pub fn next_idle(&self, timeouts: &Timeouts) -> (Idle, Instant) {
        let mut first = (Idle::All, Instant::NEVER);
        for &kind in KINDS {
            let due = self.idle[kind as usize].after(timeouts.idle[kind as usize]);
            if due < first.1 && !self.standing.has(kind) {
                first = (kind, due);
            }
        }
        first
    }

    /// Finds an idle timeout that has passed at `time`, and starts it again.
    pub fn take_idle(&mut self, timeouts: &Timeouts, time: Instant) -> Option<Idle> {
        let (kind, due) = self.next_idle(timeouts);
        (due <= time).then(|| {
            self.idle[kind as usize] = Stamp::PENDING;
            kind
        })
    }
}
