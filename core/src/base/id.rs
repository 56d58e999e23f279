//! Generation-checked ids, and the table that hands them out.

use super::slots::Slots;
use core::fmt;

/// Stands for "no slot" in tables of indices.
pub(crate) const NONE: u32 = u32::MAX;

/// Names a connection, listener, datagram socket or raw source of one loop.
///
/// An id is refused once its owner has closed, even when something new has taken its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Id {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl Id {
    /// The id as one number, to keep in an atomic or hand to foreign code.
    #[inline]
    pub const fn to_bits(self) -> u64 {
        (self.generation as u64) << 32 | self.index as u64
    }

    /// The reverse of [`to_bits`](Self::to_bits).
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.index, self.generation)
    }
}

/// Names a timer. It is refused once the timer has ended or been cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TimerId(pub(crate) Id);

/// A slot of the loop's key table: how the loop names a source to its selector.
///
/// A key is used again only after its source has been detached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Key(pub(crate) u32);

impl Key {
    /// The slot of a source, for as long as its id is live.
    #[inline]
    pub const fn of(id: Id) -> Self {
        Self(id.index)
    }

    /// The key with this [`index`](Self::index).
    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// A number below the capacity of the key table, fit for indexing an array.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct IdSlot {
    generation: u32,
    /// The next free slot, or `LIVE`.
    next: u32,
}

const LIVE: u32 = NONE - 1;

/// Hands out slots, the most recently freed first.
pub(crate) struct Ids {
    slots: Slots<IdSlot>,
    free: u32,
    /// Slots from here on have never been used, so no scan need visit them.
    reach: u32,
}

impl Ids {
    pub fn new(slots: Slots<IdSlot>) -> Self {
        Self { slots, free: NONE, reach: 0 }
    }

    #[inline]
    pub fn issue(&mut self) -> Option<Id> {
        let fresh = self.free == NONE;
        let index = if fresh { self.reach } else { self.free };
        let slot = self.slots.get_mut(index as usize)?;
        if fresh {
            self.reach += 1;
        } else {
            self.free = slot.next;
        }
        slot.next = LIVE;
        Some(Id { index, generation: slot.generation })
    }

    /// Frees a live slot.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn retire(&mut self, index: u32) {
        if let Some(slot) = self.slots.get_mut(index as usize) {
            *slot = IdSlot { generation: slot.generation.wrapping_add(1), next: self.free };
            self.free = index;
        }
    }

    /// The id of whatever lives in the slot now.
    #[inline]
    pub fn at(&self, index: u32) -> Option<Id> {
        let slot = self.slots.get(index as usize)?;
        (slot.next == LIVE).then_some(Id { index, generation: slot.generation })
    }

    #[inline]
    pub fn is_live(&self, id: Id) -> bool {
        self.at(id.index) == Some(id)
    }

    #[cfg(all(feature = "futures", feature = "alloc"))]
    pub fn grow(&mut self, len: usize) {
        self.slots.grow(len);
    }

    pub fn reach(&self) -> u32 {
        self.reach
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_slot_refuses_its_old_id() {
        let mut ids = Ids::new(Slots::for_test(1));
        let old = ids.issue().unwrap();
        assert!(ids.issue().is_none());
        ids.retire(old.index);
        assert!(!ids.is_live(old));
        let new = ids.issue().unwrap();
        assert_eq!(new.index, old.index);
        assert!(ids.is_live(new) && !ids.is_live(old));
        assert_eq!(Id::from_bits(new.to_bits()), new);
    }
}
