//! Queues of slot indices, any member of which can leave at once. An index is in one at most.
//!
//! They are doubly linked. The last member's `next` names the queue itself, and the first one's
//! `previous` is the last. So a queue needs only its first member, and a member need not store
//! which queue it is in.

use crate::base::id::NONE;
use crate::base::slots::Slots;

/// Marks a link that names the queue in its other bits.
const QUEUE: u32 = 1 << 31;

/// Where an index joins a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    First,
    Last,
}

#[derive(Clone, Copy)]
pub(crate) struct Links {
    /// `NONE` while it is in no queue.
    next: u32,
    previous: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct First(u32);

impl Default for Links {
    fn default() -> Self {
        Self { next: NONE, previous: NONE }
    }
}

impl Default for First {
    fn default() -> Self {
        Self(NONE)
    }
}

#[derive(Default)]
pub(crate) struct Lists {
    links: Slots<Links>,
    firsts: Slots<First>,
}

impl Lists {
    /// `links` has an element for each index, and `firsts` one for each queue.
    pub fn new(links: Slots<Links>, firsts: Slots<First>) -> Self {
        Self { links, firsts }
    }

    #[inline]
    pub fn first(&self, queue: u32) -> Option<u32> {
        self.firsts.get(queue as usize).map(|first| first.0).filter(|&first| first != NONE)
    }

    pub fn contains(&self, index: u32) -> bool {
        self.links[index as usize].next != NONE
    }

    #[inline(never)]
    pub fn join(&mut self, queue: u32, index: u32, place: Place) {
        debug_assert!(!self.contains(index));
        let first = *self.first_of(queue);
        let (mut previous, mut next) = (index, QUEUE | queue);
        if first != NONE {
            previous = core::mem::replace(&mut self.at(first).previous, index);
        }
        if first == NONE || place == Place::First {
            *self.first_of(queue) = index;
            next = if first == NONE { next } else { first };
        } else {
            self.at(previous).next = index;
        }
        *self.at(index) = Links { previous, next };
    }

    #[inline(never)]
    pub fn leave(&mut self, index: u32) {
        debug_assert!(self.contains(index));
        let Links { previous, next } = *self.at(index);
        let (link_here, is_last) = (self.at(previous).next, next & QUEUE != 0);
        if link_here & QUEUE == 0 {
            self.at(previous).next = next;
        } else {
            *self.first_of(link_here) = if is_last { NONE } else { next };
        }
        let successor = if is_last { *self.first_of(next) } else { next };
        if successor != NONE {
            self.at(successor).previous = previous;
        }
        self.at(index).next = NONE;
    }

    #[inline(never)]
    fn first_of(&mut self, queue: u32) -> &mut u32 {
        &mut self.firsts[(queue & !QUEUE) as usize].0
    }

    #[inline(never)]
    fn at(&mut self, index: u32) -> &mut Links {
        &mut self.links[index as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::VecDeque;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn members_keep_their_order_whoever_joins_and_leaves(
            steps in prop::collection::vec((0..8u32, 0..3u32, any::<bool>()), 0..100),
        ) {
            let mut lists = Lists::new(Slots::for_test(8), Slots::for_test(3));
            let mut model = [(); 3].map(|()| VecDeque::new());
            for (index, queue, goes_first) in steps {
                if lists.contains(index) {
                    lists.leave(index);
                    model.iter_mut().for_each(|queue| queue.retain(|&it| it != index));
                } else if goes_first {
                    lists.join(queue, index, Place::First);
                    model[queue as usize].push_front(index);
                } else {
                    lists.join(queue, index, Place::Last);
                    model[queue as usize].push_back(index);
                }
            }
            for (queue, members) in (0..).zip(model) {
                for index in members {
                    prop_assert_eq!(lists.first(queue), Some(index));
                    lists.leave(index);
                }
                prop_assert_eq!(lists.first(queue), None);
            }
        }
    }
}
