//! Deadlines of slots in an indexed heap: any one can be moved or removed at once.

use crate::base::slots::Slots;
use crate::base::time::Instant;

/// Four children fill one cache line, and halve the depth.
const ARITY: usize = 4;

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    pub deadline: Instant,
    /// Counts armings, so that equal deadlines keep their order.
    pub sequence: u32,
    pub index: u32,
}

impl Entry {
    #[inline]
    fn precedes(&self, other: &Self) -> bool {
        if self.deadline == other.deadline {
            other.sequence.wrapping_sub(self.sequence) as i32 > 0
        } else {
            self.deadline < other.deadline
        }
    }
}

/// Where a slot's entry sits in the heap, plus one. Zero means "not armed".
#[derive(Clone, Copy, Default)]
pub(crate) struct Position(u32);

pub(crate) struct Heap {
    /// That of the first entry, which a turn asks for several times.
    next_deadline: Instant,
    entries: Slots<Entry>,
    positions: Slots<Position>,
    len: usize,
    sequence: u32,
}

impl Default for Heap {
    fn default() -> Self {
        Self::new(Slots::default(), Slots::default())
    }
}

impl Heap {
    /// Both tables have one element for each slot.
    pub fn new(entries: Slots<Entry>, positions: Slots<Position>) -> Self {
        Self { next_deadline: Instant::NEVER, entries, positions, len: 0, sequence: 0 }
    }

    #[cfg(all(feature = "futures", feature = "alloc"))]
    pub fn grow(&mut self, len: usize) {
        self.entries.grow(len);
        self.positions.grow(len);
    }

    #[inline]
    pub fn first(&self) -> Option<Entry> {
        self.entries.first().filter(|_| self.len > 0).copied()
    }

    #[inline]
    pub fn next_deadline(&self) -> Instant {
        self.next_deadline
    }

    /// The sequence number that the next arming will get.
    #[inline]
    pub fn sequence(&self) -> u32 {
        self.sequence
    }

    #[inline]
    pub fn deadline_of(&self, index: u32) -> Option<Instant> {
        Some(self.entries.get(self.position(index)?)?.deadline)
    }

    /// Takes a place in the order of arming.
    #[inline]
    pub fn next_sequence(&mut self) -> u32 {
        self.sequence = self.sequence.wrapping_add(1);
        self.sequence.wrapping_sub(1)
    }

    /// Arms the slot, or moves its deadline.
    #[inline]
    pub fn set(&mut self, index: u32, deadline: Instant) {
        let sequence = self.next_sequence();
        self.place(Entry { deadline, sequence, index });
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn place(&mut self, entry: Entry) {
        let hole = self.position(entry.index).unwrap_or_else(|| {
            self.len += 1;
            self.len - 1
        });
        self.sift(hole, entry);
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn remove(&mut self, index: u32) {
        let Some(hole) = self.position(index) else { return };
        self.positions[index as usize] = Position(0);
        self.len -= 1;
        if hole < self.len {
            self.sift(hole, self.entries[self.len]);
        } else if self.len == 0 {
            self.next_deadline = Instant::NEVER;
        }
    }

    #[inline]
    fn position(&self, index: u32) -> Option<usize> {
        (self.positions.get(index as usize)?.0 as usize).checked_sub(1)
    }

    /// Moves the hole up or down to where `entry` belongs, and puts it there.
    fn sift(&mut self, mut hole: usize, entry: Entry) {
        let entries = &mut self.entries[..self.len];
        let positions = &mut *self.positions;
        loop {
            let parent = hole.wrapping_sub(1) / ARITY;
            let source = if entries.get(parent).is_some_and(|above| entry.precedes(above)) {
                parent
            } else {
                let mut least = (hole, &entry);
                for child in entries.iter().enumerate().skip(hole * ARITY + 1).take(ARITY) {
                    if child.1.precedes(least.1) {
                        least = child;
                    }
                }
                least.0
            };
            // By fields, since a copy between two places of one slice would link `memmove`.
            let Entry { deadline, sequence, index } =
                if source == hole { entry } else { entries[source] };
            entries[hole] = Entry { deadline, sequence, index };
            positions[index as usize] = Position(hole as u32 + 1);
            if hole == 0 {
                self.next_deadline = deadline;
            }
            if source == hole {
                return;
            }
            hole = source;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::vec::Vec;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn entries_leave_by_deadline_then_by_order_of_arming(
            steps in prop::collection::vec((0..40u32, prop::option::weighted(0.8, 0..12u64)), 0..200),
        ) {
            let mut heap = Heap::new(Slots::for_test(40), Slots::for_test(40));
            heap.sequence = u32::MAX - 50;
            let mut model = Vec::new();
            for (index, deadline) in steps {
                model.retain(|&(armed, _)| armed != index);
                match deadline.map(Instant::from_nanos) {
                    Some(deadline) => {
                        heap.set(index, deadline);
                        model.push((index, deadline));
                    }
                    None => heap.remove(index),
                }
            }
            model.sort_by_key(|&(_, deadline)| deadline);
            for (index, deadline) in model {
                prop_assert_eq!(heap.first().map(|entry| entry.index), Some(index));
                prop_assert_eq!(heap.deadline_of(index), Some(deadline));
                heap.remove(index);
            }
            prop_assert!(heap.first().is_none());
        }
    }
}
