//! A buddy allocator that keeps its books apart from the memory, in a binary tree of bytes.
//!
//! A run of rank `r` is `2^(r - 1)` blocks. Each node holds the rank of the largest free run below
//! it, so the root says at once what can be had.

use crate::base::slots::Slots;

pub(crate) struct Buddy {
    /// Node `n` has the children `2n` and `2n + 1`. The second half are the blocks.
    tree: Slots<u8>,
}

impl Buddy {
    pub const fn tree_len(blocks: usize) -> usize {
        if blocks == 0 { 0 } else { 2 * blocks.next_power_of_two() }
    }

    /// `tree` is zeroed and [`tree_len`](Self::tree_len) long.
    #[inline(always)]
    pub fn new(tree: Slots<u8>, blocks: usize) -> Self {
        let mut buddy = Self { tree };
        (0..blocks).for_each(|block| buddy.give_back(block, 1));
        buddy
    }

    #[inline]
    pub fn largest_rank(&self) -> u8 {
        self.tree.get(1).copied().unwrap_or(0)
    }

    /// Returns the first block of a run.
    pub fn take(&mut self, rank: u8) -> Option<usize> {
        if rank > self.largest_rank() {
            return None;
        }
        let level = self.level(rank);
        let mut node = 1;
        while node < level {
            node *= 2;
            let (left, right) = (self.tree[node], self.tree[node + 1]);
            // The tighter fit keeps large runs whole.
            node += usize::from(left < rank || (rank..left).contains(&right));
        }
        self.record(node, rank, 0);
        Some((node - level) << (rank - 1))
    }

    pub fn give_back(&mut self, block: usize, rank: u8) {
        self.record(self.level(rank) + (block >> (rank - 1)), rank, rank);
    }

    /// The first node among those that stand for runs of this rank.
    #[inline]
    fn level(&self, rank: u8) -> usize {
        self.tree.len() >> rank
    }

    fn record(&mut self, mut node: usize, mut rank: u8, mut free: u8) {
        let tree = &mut *self.tree;
        while node > 0 && tree[node] != free {
            tree[node] = free;
            let buddy = tree[node ^ 1];
            free = if free == rank && buddy == rank { rank + 1 } else { free.max(buddy) };
            node /= 2;
            rank += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::{vec, vec::Vec};

    #[test]
    fn a_small_run_comes_from_the_tightest_gap() {
        let mut buddy = Buddy::new(Slots::for_test(Buddy::tree_len(8)), 8);
        assert_eq!([buddy.take(3), buddy.take(1)], [Some(0), Some(4)]);
        buddy.give_back(0, 3);
        assert_eq!([buddy.take(1), buddy.take(3)], [Some(5), Some(0)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn runs_never_overlap_and_merge_back_into_one(
            blocks in 0..70usize,
            steps in prop::collection::vec((1..6u8, any::<bool>(), any::<usize>()), 0..150),
        ) {
            let mut buddy = Buddy::new(Slots::for_test(Buddy::tree_len(blocks)), blocks);
            let untouched = buddy.tree.to_vec();
            let mut lent = vec![false; blocks];
            let mut runs = Vec::new();
            for (rank, takes, pick) in steps {
                let len = 1 << (rank - 1);
                if takes || runs.is_empty() {
                    let fits = lent.chunks_exact(len).any(|run| !run.contains(&true));
                    let first = buddy.take(rank);
                    prop_assert_eq!(first.is_some(), fits);
                    if let Some(first) = first {
                        prop_assert!(!lent[first..first + len].contains(&true));
                        lent[first..first + len].fill(true);
                        runs.push((first, rank));
                    }
                } else {
                    let (first, rank) = runs.swap_remove(pick % runs.len());
                    lent[first..first + (1 << (rank - 1))].fill(false);
                    buddy.give_back(first, rank);
                }
            }
            runs.into_iter().for_each(|(first, rank)| buddy.give_back(first, rank));
            prop_assert_eq!(&*buddy.tree, &untouched[..]);
        }
    }
}
