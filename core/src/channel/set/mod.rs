//! A loop's channels as a whole: whatever concerns more than one slot, or starts from an id.

#[cfg(feature = "names")]
mod dialing;
mod requests;
mod serving;
mod shutdown;
mod slots;
mod tls;

pub(crate) use self::shutdown::Look;
pub(crate) use self::slots::Arrival;

use super::pool::Memory;
use super::schedule::Schedule;
use super::stream::{ActiveStream, Resources};
use super::table::{Slot, Table};
use super::transport::Transport;
use super::waiters::Waiters;
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::reactor::keys::Keys;
use crate::reactor::registry::Registry;
use core::ops::Range;

/// The table, the pool's bytes and the transport, borrowed together.
pub(crate) struct ChannelSet<'a> {
    table: &'a mut Table,
    keys: &'a mut Keys,
    transport: &'a mut dyn Transport,
    memory: Memory<'a>,
}

impl<'a> ChannelSet<'a> {
    #[inline(always)]
    pub fn new(
        table: &'a mut Table,
        keys: &'a mut Keys,
        transport: &'a mut dyn Transport,
        memory: &'a mut [u8],
    ) -> Self {
        Self { table, keys, transport, memory: Memory::new(memory) }
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> ChannelSet<'_> {
        let Self { table, keys, transport, memory } = self;
        ChannelSet { table, keys, transport: &mut **transport, memory: memory.reborrow() }
    }

    /// Lends bytes of the pool, beside a set that can do everything else.
    #[inline]
    pub fn lend(&mut self, range: Range<usize>) -> (&[u8], ChannelSet<'_>) {
        let (bytes, memory) = self.memory.lend(range);
        let Self { table, keys, transport, .. } = self;
        (bytes, ChannelSet { table, keys, transport: &mut **transport, memory })
    }

    #[inline]
    pub fn table(&self) -> &Table {
        self.table
    }

    #[inline]
    pub fn keys(&self) -> &Keys {
        self.keys
    }

    #[inline]
    pub fn transport(&self) -> &dyn Transport {
        self.transport
    }

    #[inline]
    pub fn registry(&mut self) -> Registry<'_, dyn Transport> {
        Registry { keys: self.keys, selector: self.transport }
    }

    #[inline]
    pub fn schedule(&mut self) -> &mut Schedule {
        &mut self.table.schedule
    }

    #[inline]
    pub fn waiters(&mut self) -> &mut Waiters {
        &mut self.table.waiters
    }

    /// The slot behind an id, unless it is stale or a raw source.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn find(&self, id: Id) -> Result<&Slot, Error> {
        let slot = self.table.slots.get(id.index as usize);
        slot.filter(|slot| !matches!(slot, Slot::Vacant) && self.keys.ids.is_live(id))
            .ok_or(Error::UnknownId)
    }

    /// The first connection from slot `from` on, closing or not.
    pub fn next_connection(&self, from: u32) -> Option<Id> {
        (from..self.keys.ids.reach())
            .filter_map(|index| self.keys.ids.at(index))
            .find(|&id| self.find(id).is_ok_and(Slot::is_connection))
    }

    /// The stream under `key`, which is one.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn stream(&mut self, key: Key) -> ActiveStream<'_, 'a> {
        let Table { slots, pool, waiters, profiles, tls, .. } = &mut *self.table;
        let Slot::Stream(stream) = &mut slots[key.index()] else {
            unreachable!("a stream's slot is freed only by its last step")
        };
        let (transport, memory) = (&mut *self.transport, &mut self.memory);
        stream.activate(key, Resources { transport, tls, pool, memory, waiters, profiles })
    }
}
