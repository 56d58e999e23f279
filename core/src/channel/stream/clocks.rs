//! The idle and stall clocks of an open connection.

use crate::base::time::{Instant, Nanos};
use crate::base::used;
use crate::channel::timeouts::{Idle, Timeouts};

/// A time that is kept in a slot of the table. It is packed, so that it adds no padding there.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub(in crate::channel) struct Stamp(Instant);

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
pub(in crate::channel) enum Holding {
    Nothing,
    /// The start of a frame, whose rest the peer has yet to send.
    Input,
    /// Output that the peer has yet to take.
    Output,
}

/// Three stopwatches, one for each idle timeout. One that runs holds the time at which it would
/// have started had it never stopped. One that stands holds what it has counted.
#[derive(Clone, Copy)]
pub(in crate::channel) struct IdleClocks {
    stamps: [Stamp; 3],
    standing: Standing,
}

/// Which idle clocks stand, because the silence is the loop's and not the peer's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::channel) struct Standing(u8);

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

const KINDS: [Idle; 3] = [Idle::Read, Idle::Write, Idle::All];

impl IdleClocks {
    pub const NEW: Self = Self { stamps: [Stamp::PENDING; 3], standing: Standing::NONE };

    /// Restarts the clock of one direction, and that of both.
    #[inline]
    pub fn restart(&mut self, direction: Idle) {
        self.stamps[direction as usize] = Stamp::PENDING;
        self.stamps[Idle::All as usize] = Stamp::PENDING;
    }

    /// Like `restart`, for traffic that has only now come to light.
    pub fn advance(&mut self, direction: Idle, time: Instant) {
        for kind in [direction, Idle::All].into_iter().filter(|&kind| !self.standing.has(kind)) {
            self.stamps[kind as usize].advance_to(time);
        }
    }

    /// Gives the clocks that were restarted their time, and stops or starts the others.
    #[inline]
    pub fn resolve(&mut self, now: Instant, standing: Standing) {
        if !used::IDLE_TIMEOUTS.is_set()
            || (standing, self.standing) == (Standing::NONE, Standing::NONE)
        {
            return self.stamps.iter_mut().for_each(|stamp| stamp.resolve(now));
        }
        let mirrored = |time| Instant::from_nanos(now.since(time).0);
        for (kind, stamp) in KINDS.into_iter().zip(&mut self.stamps) {
            let counted = match stamp.time() {
                Instant::NEVER => Instant::ZERO,
                counted if self.standing.has(kind) => counted,
                started => mirrored(started),
            };
            *stamp = Stamp(if standing.has(kind) { counted } else { mirrored(counted) });
        }
        self.standing = standing;
    }

    #[inline]
    fn due(&self, kind: Idle, timeouts: &Timeouts) -> Instant {
        match self.standing.has(kind) {
            true => Instant::NEVER,
            false => self.stamps[kind as usize].after(timeouts.idle[kind as usize]),
        }
    }

    #[inline]
    pub fn next_due(&self, timeouts: &Timeouts) -> Instant {
        if !used::IDLE_TIMEOUTS.is_set() {
            return Instant::NEVER;
        }
        KINDS.into_iter().map(|kind| self.due(kind, timeouts)).fold(Instant::NEVER, Instant::min)
    }

    /// Finds a timeout that has passed at `time`, and starts it again.
    pub fn take_due(&mut self, timeouts: &Timeouts, time: Instant) -> Option<Idle> {
        let kind = KINDS.into_iter().find(|&kind| self.due(kind, timeouts) <= time)?;
        self.stamps[kind as usize] = Stamp::PENDING;
        Some(kind)
    }
}
