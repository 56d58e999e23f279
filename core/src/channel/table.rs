//! What each key is, and the books that all of them share.

use super::datagram::DatagramSocket;
use super::listener::{Listener, ListenerIndex};
use super::pool::Pool;
use super::profiles::{ProfileId, Profiles};
use super::schedule::Schedule;
use super::stream::{Phase, Stream};
use super::tls::{OptionalTls, Tls};
use super::waiters::Waiters;
use crate::base::id::Key;
use crate::base::slots::Slots;
use crate::base::time::Instant;
use crate::metrics::Metrics;
use crate::metrics::closes::Closes;

/// The table has one for each key.
#[derive(Clone, Copy, Default)]
pub(crate) enum Slot {
    /// The key is unused, or is a raw source.
    #[default]
    Vacant,
    Listener(ListenerIndex),
    Stream(Stream),
    Datagrams(DatagramSocket),
}

/// What a stream has from where it was opened.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub profile: ProfileId,
    /// The listener that accepted it, for as long as that is open.
    pub listener: Option<ListenerIndex>,
}

/// A stream and a datagram socket are both *connections*. A listener is not.
impl Slot {
    #[inline]
    pub(super) fn phase(&self) -> Option<&Phase> {
        match self {
            Self::Stream(stream) => Some(stream.phase()),
            Self::Datagrams(socket) => Some(&socket.phase),
            Self::Vacant | Self::Listener(_) => None,
        }
    }

    #[inline]
    pub(super) fn phase_mut(&mut self) -> Option<&mut Phase> {
        match self {
            Self::Stream(stream) => Some(stream.phase_mut()),
            Self::Datagrams(socket) => Some(&mut socket.phase),
            Self::Vacant | Self::Listener(_) => None,
        }
    }

    #[inline]
    pub fn is_connection(&self) -> bool {
        self.phase().is_some()
    }

    /// Whether it is a connection that is closing or aborted.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.phase().is_some_and(Phase::is_closed)
    }

    #[cfg(feature = "futures")]
    pub fn is_connecting(&self) -> bool {
        self.phase().is_some_and(Phase::is_connecting)
    }

    pub fn is_writable(&self) -> bool {
        match self {
            Self::Stream(stream) => {
                stream.takes_writes() && stream.has_room() && !stream.phase().is_failing()
            }
            Self::Datagrams(socket) => socket.takes_writes() && socket.has_room(),
            Self::Listener(_) => true,
            Self::Vacant => false,
        }
    }

    /// Whether no refused write and no water mark holds its writers back.
    #[inline]
    pub fn has_room(&self) -> bool {
        match self {
            Self::Stream(stream) => stream.has_room(),
            Self::Datagrams(socket) => socket.has_room(),
            Self::Vacant | Self::Listener(_) => true,
        }
    }

    pub fn queued_bytes(&self) -> usize {
        if let Self::Stream(stream) = self { stream.queued_bytes() } else { 0 }
    }

    pub fn waits_for_pool(&self) -> bool {
        matches!(self, Self::Stream(stream) if stream.waits_for_pool())
    }
}

/// Each field keeps its own state private. [`ChannelSet`](super::ChannelSet) works them together.
pub(crate) struct Table {
    pub(super) slots: Slots<Slot>,
    pub(super) listeners: Slots<Option<Listener>>,
    pub(super) profiles: Profiles,
    pub(super) schedule: Schedule,
    pub(super) pool: Pool,
    pub(super) waiters: Waiters,
    pub(super) tls: OptionalTls,
    /// How many slots are connections.
    pub(super) connections: usize,
    pub(super) closes: Closes,
    /// How many connections were cut off, since a shutdown last asked.
    pub(super) cuts: usize,
    /// Whether the connection that was removed last had lost output.
    pub(crate) has_last_lost_output: bool,
}

impl Table {
    #[inline(always)]
    pub fn new(
        slots: Slots<Slot>,
        listeners: Slots<Option<Listener>>,
        profiles: Profiles,
        schedule: Schedule,
        pool: Pool,
        waiters: Waiters,
    ) -> Self {
        let (tls, closes) = (OptionalTls::default(), Closes::NONE);
        Self {
            slots,
            listeners,
            profiles,
            schedule,
            pool,
            waiters,
            tls,
            connections: 0,
            closes,
            cuts: 0,
            has_last_lost_output: false,
        }
    }

    // Called from so many places that inlining it costs a microcontroller too much flash.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn slot(&mut self, key: Key) -> &mut Slot {
        &mut self.slots[key.index()]
    }

    #[inline]
    pub(super) fn listener(&mut self, index: ListenerIndex) -> Option<&mut Listener> {
        self.listeners.get_mut(index.place())?.as_mut()
    }

    /// How many connections fit.
    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.slots.len() - self.listeners.len()
    }

    #[inline]
    pub fn has_connections(&self) -> bool {
        self.connections > 0
    }

    #[inline]
    pub fn next_deadline(&self) -> Instant {
        if self.tls.get().is_some_and(Tls::has_waiting) {
            Instant::ZERO
        } else {
            self.schedule.next_deadline()
        }
    }

    #[inline]
    pub fn measure(&self, metrics: &mut Metrics) {
        metrics.connections = self.connections as u32;
        metrics.connection_capacity = self.capacity() as u32;
        metrics.pool_used = self.pool.used() as u32;
        metrics.pool_capacity = self.pool.capacity() as u32;
        metrics.pool_waiters = self.waiters.waiting_for_pool();
        metrics.pool_waits = self.waiters.pool_waits();
        metrics.closes = self.closes;
        if let Some(tls) = self.tls.get() {
            tls.measure(metrics);
        }
    }

    /// Checks what must hold between any two turns, for the first `used_keys` slots.
    #[cfg(feature = "sim")]
    pub fn assert_invariants(&self, used_keys: usize) {
        let (mut connections, mut lent, mut waiting) = (0, 0, 0);
        for (key, slot) in (0..used_keys).map(Key::from_index).zip(self.slots.iter()) {
            connections += usize::from(slot.is_connection());
            if let Slot::Stream(stream) = slot {
                lent += stream.assert_invariants(key, &self.pool, &self.waiters);
                waiting += stream.pool_waits();
            }
            let is_settled = self.schedule.changed_len() == 0;
            let has_reason = slot.is_connection() && !(slot.has_room() && is_settled);
            assert!(
                has_reason || !self.waiters.has_blocked(key),
                "readers are blocked for nothing"
            );
        }
        assert_eq!(connections, self.connections, "the count of connections");
        assert_eq!(lent, self.pool.used(), "every lent buffer belongs to a stream");
        assert_eq!(waiting, self.waiters.waiting_for_pool(), "the count of waiters");
    }
}
