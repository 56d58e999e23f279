//! Every record, and the books that all of them share.

#[cfg(feature = "names")]
use super::dial::Dials;
use super::listener::Listener;
use super::profiles::Profiles;
use super::record::{Fact, Record};
use super::schedule::Schedule;
use super::timeouts::Timeouts;
use crate::base::id::Key;
use crate::base::slots::Slots;
use crate::base::time::Instant;
use crate::collections::lists::Lists;
use crate::metrics::Metrics;

/// What a connection may hold.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub input: usize,
    pub output: usize,
    pub low_water: usize,
    pub high_water: usize,
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct Table {
    pub records: Slots<Record>,
    pub listeners: Slots<Option<Listener>>,
    pub profiles: Profiles,
    pub schedule: Schedule,
    /// For each key, the readers that wait for it to have room.
    pub blocked: Lists,
    #[cfg(feature = "names")]
    pub dials: Dials,
    pub limits: Limits,
    pub turn: TurnNotes,
    pub counts: Counts,
}

/// What is noted in passing, and never needed for longer than a turn.
#[derive(Default)]
pub(crate) struct TurnNotes {
    /// The clock's latest reading, unless a callback may have taken time since.
    pub now: Option<Instant>,
    /// The stream whose input is with `on_read`.
    pub(super) offered: Option<Key>,
    /// The target of the last write that was short or refused.
    pub refused_by: Option<Key>,
    /// Whether the connection that was freed last had lost output.
    pub has_lost_output: bool,
}

#[derive(Default)]
pub(crate) struct Counts {
    /// The slots that connections have, and how many of those are not over.
    pub(super) taken: usize,
    pub(super) open: usize,
    /// How many of the open ones were accepted or adopted.
    pub(super) servers: usize,
    /// The connections that were cut off, and the bytes that were written to one that had failed.
    pub(super) cuts: usize,
    pub(super) dropped_bytes: usize,
    /// In a shutdown, the time from which silence counts. It is never while a job runs.
    pub(super) quiet_since: Instant,
}

impl Table {
    // Called from so many places that inlining it costs a microcontroller too much flash.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn record(&mut self, key: Key) -> &mut Record {
        &mut self.records[key.index()]
    }

    /// How many connections fit.
    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.records.len() - self.listeners.len()
    }

    #[inline]
    pub fn has_connections(&self) -> bool {
        self.counts.open > 0
    }

    #[inline]
    pub fn measure(&self, metrics: &mut Metrics) {
        metrics.connections = self.counts.open as u32;
        metrics.connection_capacity = self.capacity() as u32;
    }

    /// Checks what must hold between any two turns, for the first `used_keys` records.
    #[cfg(feature = "sim")]
    pub fn assert_invariants(&self, used_keys: usize) {
        let mut connections = 0;
        for (key, record) in (0..used_keys as u32).zip(self.records.iter()) {
            connections += usize::from(record.is_connection());
            let is_blocked = record.input == super::record::InputState::Blocked;
            assert_eq!(self.blocked.contains(key), is_blocked, "a reader that waits is in a queue");
            let is_settled = self.schedule.changed_len() == 0;
            let has_reason = record.is_connection() && !(record.has_room() && is_settled);
            assert!(
                has_reason || self.blocked.first(key).is_none(),
                "readers are blocked for nothing"
            );
        }
        assert_eq!(connections, self.counts.taken, "the count of connections");
        assert!(self.turn.offered.is_none(), "an offer ends in the step after it");
    }
}

impl Profiles {
    /// A datagram socket serves every peer, so the loop's own timeouts do not apply to it.
    #[inline]
    pub(super) fn of(&self, record: &Record) -> &Timeouts {
        let has_none = record.is_datagrams() && !record.has(Fact::OwnTimeouts);
        if has_none { &const { Timeouts::new() } } else { self.timeouts(record.profile) }
    }
}
