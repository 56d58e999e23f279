//! The key table, and the array of keys that are ready this turn.

use crate::base::id::{Id, Ids, Key};
use crate::base::part::PartPath;
use crate::base::slots::Slots;

const READ: u8 = 1;
const WRITE: u8 = 2;
/// The key has an entry in the ready array.
const LISTED: u8 = 1 << 2;
/// The handler has registered it, and does its reading and writing itself.
const RAW: u8 = 1 << 3;
/// A rebuilt selector has refused it.
const LOST: u8 = 1 << 4;

macro_rules! direction_set {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name(u8);

        impl $name {
            /// Neither direction.
            pub const NONE: Self = Self(0);
            /// Reading or accepting.
            pub const READ: Self = Self(READ);
            /// Writing, or the end of a connect.
            pub const WRITE: Self = Self(WRITE);
            /// Both directions.
            pub const BOTH: Self = Self(READ | WRITE);

            /// The set of the chosen directions.
            #[inline]
            pub const fn new(readable: bool, writable: bool) -> Self {
                Self(readable as u8 * READ + writable as u8 * WRITE)
            }

            /// Whether it includes [`READ`](Self::READ).
            #[inline]
            pub const fn is_readable(self) -> bool {
                self.0 & READ != 0
            }

            /// Whether it includes [`WRITE`](Self::WRITE).
            #[inline]
            pub const fn is_writable(self) -> bool {
                self.0 & WRITE != 0
            }
        }
    };
}

direction_set! {
    /// The directions in which a source is watched.
    Interest
}
direction_set! {
    /// The directions in which a source is ready. A hang-up or an error counts as both.
    Ready
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    pub interest: Interest,
    /// What it is ready for in this turn, and `LISTED`, `RAW` and `LOST`.
    bits: u8,
    /// The part of the handler that gets its callbacks.
    owner: PartPath,
}

/// An entry of the ready array.
#[derive(Clone, Copy, Default)]
pub(crate) struct Listed(u32);

pub(crate) struct Keys {
    pub ids: Ids,
    marks: Slots<Mark>,
    listed: Slots<Listed>,
    listed_len: usize,
    unused: u32,
    /// How many of the unused keys listeners keep for their own connections.
    kept: u32,
}

impl Keys {
    pub fn new(ids: Ids, marks: Slots<Mark>, listed: Slots<Listed>) -> Self {
        Self { ids, unused: marks.len() as u32, marks, listed, listed_len: 0, kept: 0 }
    }

    /// Hands out a key, but none of those that are kept.
    pub fn issue(&mut self) -> Option<Id> {
        self.unused = self.unused.checked_sub(1).filter(|&left| left >= self.kept)?;
        self.ids.issue()
    }

    pub fn issue_raw(&mut self) -> Option<Id> {
        self.issue().inspect(|id| self.mark(id.index).bits = RAW)
    }

    #[cfg(all(feature = "futures", feature = "std"))]
    pub fn capacity(&self) -> usize {
        self.marks.len()
    }

    /// How many keys can be issued.
    #[inline]
    pub fn available(&self) -> usize {
        (self.unused - self.kept) as usize
    }

    #[inline]
    pub fn kept(&self) -> usize {
        self.kept as usize
    }

    /// Records that a listener which kept `before` keys now keeps `after`.
    #[inline]
    pub fn change_kept(&mut self, before: usize, after: usize) {
        self.kept = self.kept + after as u32 - before as u32;
        debug_assert!(self.kept <= self.unused);
    }

    #[inline]
    pub fn is_raw(&self, key: Key) -> bool {
        self.marks.get(key.index()).is_some_and(|mark| mark.bits & RAW != 0)
    }

    /// What each raw source is watched for.
    #[cfg(feature = "std")]
    pub fn raw_interests(&self) -> impl Iterator<Item = Interest> {
        let used = self.marks.iter().take(self.ids.reach() as usize);
        used.filter(|mark| mark.bits & RAW != 0).map(|mark| mark.interest)
    }

    #[inline]
    pub fn owner(&self, key: Key) -> PartPath {
        self.marks.get(key.index()).map_or(PartPath::ROOT, |mark| mark.owner)
    }

    #[inline]
    pub fn set_owner(&mut self, key: Key, owner: PartPath) {
        if let Some(mark) = self.marks.get_mut(key.index()) {
            mark.owner = owner;
        }
    }

    pub fn note_lost(&mut self, key: Key) {
        self.mark(key.0).bits |= LOST;
    }

    pub fn take_lost(&mut self, key: Key) -> bool {
        let bits = &mut self.mark(key.0).bits;
        core::mem::replace(bits, *bits & !LOST) & LOST != 0
    }

    /// Frees the key. Readiness found for it this turn goes too, so its successor gets none.
    pub fn retire(&mut self, index: u32) {
        *self.mark(index) = Mark::default();
        self.ids.retire(index);
        self.unused += 1;
    }

    #[inline]
    pub fn mark(&mut self, index: u32) -> &mut Mark {
        &mut self.marks[index as usize]
    }

    /// Records readiness. Returns false if the key needs an entry and the array is full.
    #[inline]
    pub fn list(&mut self, key: Key, ready: Ready) -> bool {
        let Some(mark) = self.marks.get_mut(key.index()) else { return true };
        let (ready, bits) = (ready.0.max(READ), mark.bits);
        if ready & mark.interest.0 == 0 {
            return true;
        }
        if bits & LISTED == 0 {
            let Some(entry) = self.listed.get_mut(self.listed_len) else { return false };
            *entry = Listed(key.0);
            self.listed_len += 1;
        }
        mark.bits = bits | LISTED | ready;
        true
    }

    #[inline]
    pub fn listed_len(&self) -> usize {
        self.listed_len
    }

    /// Takes what the entry's key is ready for and still wants.
    #[inline]
    pub fn take_listed(&mut self, position: usize) -> Option<(Id, Ready)> {
        let Listed(index) = *self.listed.get(position)?;
        let mark = self.marks.get_mut(index as usize)?;
        let ready = Ready(mark.bits & mark.interest.0);
        mark.bits &= !(READ | WRITE | LISTED);
        Some((self.ids.at(index).filter(|_| ready != Ready::NONE)?, ready))
    }

    /// Call once every entry has been taken.
    #[inline]
    pub fn clear_listed(&mut self) {
        self.listed_len = 0;
    }
}
