use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::{vec, vec::Vec};

/// Blocks are 64 bytes in a pool this small.
struct Bench {
    pool: Pool,
    bytes: Vec<u8>,
}

impl Bench {
    fn new(input_limit: usize, output_limit: usize, shared: usize) -> Self {
        let geometry = Geometry::new(input_limit, output_limit, shared);
        let pool = Pool::new(geometry, Slots::for_test(geometry.tree_len()));
        Self { pool, bytes: vec![0; geometry.memory_len()] }
    }

    fn filled(&mut self, side: Side, len: usize) -> Buffer {
        let mut buffer = Buffer::default();
        let (pool, memory) = (&mut self.pool, &mut Memory::new(&mut self.bytes));
        assert!(
            pool.grow(memory, &mut buffer, side, len)
                || pool.take_reserve(memory, &mut buffer, side, Key(7))
        );
        buffer.extend(len);
        buffer
    }

    fn trim(&mut self, buffer: &mut Buffer, side: Side) {
        self.pool.trim(&mut Memory::new(&mut self.bytes), buffer, side);
    }
}

#[test]
fn an_empty_buffer_remembers_what_it_wants_until_it_is_released() {
    let mut empty = Buffer::default();
    empty.want(300);
    assert_eq!((empty.is_lent(), empty.len(), empty.wanted()), (false, 0, 300));

    let mut bench = Bench::new(256, 256, 1024);
    bench.pool.release(&mut empty, Side::Output);
    assert_eq!((empty.wanted(), bench.filled(Side::Output, 10).wanted()), (0, 0));
}

#[test]
fn plain_reads_stop_at_a_quarter_of_the_shared_blocks_and_grants_at_half() {
    let mut bench = Bench::new(256, 256, 2048);
    let shares = [(); 5].map(|()| {
        let shares =
            (bench.pool.has_plenty_for(Buffer::default()), bench.pool.has_input_share_left());
        bench.filled(Side::Input, 256);
        shares
    });
    assert_eq!(shares, [(true, true), (true, true), (false, true), (false, true), (false, false)]);
}

#[test]
fn a_small_pool_has_plenty_for_one_reader_at_a_time() {
    let mut bench = Bench::new(256, 256, 512);
    assert!(bench.pool.has_plenty_for(Buffer::default()));
    let own = bench.filled(Side::Input, 1);
    assert!(bench.pool.has_plenty_for(own) && !bench.pool.has_plenty_for(Buffer::default()));
    bench.filled(Side::Output, 256);
    assert!(!bench.pool.has_plenty_for(own));
}

#[test]
fn the_capacity_is_both_reserves_and_the_whole_blocks() {
    assert_eq!(Bench::new(100, 300, 1000).pool.capacity(), 100 + 300 + 15 * 64);
}

#[test]
fn a_buffer_takes_the_smallest_run_that_holds_it() {
    for (megabytes, block) in [(1, 64), (2, 128), (8, 512), (16, 512)] {
        let mut bench = Bench::new(4096, 4096, megabytes << 20);
        for (len, blocks) in [(1, 1), (block, 1), (block + 1, 2), (2 * block + 1, 4)] {
            let mut buffer = bench.filled(Side::Output, len);
            assert_eq!(bench.pool.used(), blocks * block, "{len} bytes of {megabytes} MiB");
            assert_eq!(bench.pool.spare(buffer, Side::Output), blocks * block - len);
            bench.pool.release(&mut buffer, Side::Output);
        }
    }
}

#[test]
fn trimming_shrinks_a_run_only_when_a_quarter_of_it_would_do() {
    for (left, run) in [(257, 512), (129, 512), (128, 128), (1, 64)] {
        let mut bench = Bench::new(512, 512, 2048);
        let mut buffer = bench.filled(Side::Input, 512);
        bench.pool.consume(&mut buffer, Side::Input, 512 - left);
        bench.trim(&mut buffer, Side::Input);
        assert_eq!((buffer.len(), bench.pool.used()), (left, run));
    }
}

#[test]
fn trimming_frees_the_reserve_once_the_shared_blocks_have_room() {
    let mut bench = Bench::new(256, 256, 256);
    let mut shared = bench.filled(Side::Output, 256);
    let mut reserved = bench.filled(Side::Input, 10);
    bench.trim(&mut reserved, Side::Input);
    assert_eq!(bench.pool.reserve_holder(Side::Input), Some(Key(7)));

    bench.pool.release(&mut shared, Side::Output);
    bench.trim(&mut reserved, Side::Input);
    assert_eq!((bench.pool.reserve_holder(Side::Input), bench.pool.used()), (None, 64));
}

#[test]
fn consuming_the_last_byte_gives_the_run_back() {
    let mut bench = Bench::new(256, 256, 1024);
    let mut buffer = bench.filled(Side::Input, 10);
    bench.pool.consume(&mut buffer, Side::Input, 10);
    assert_eq!((buffer.is_lent(), bench.pool.used()), (false, 0));
}

#[test]
fn bytes_move_to_the_front_of_their_run_only_when_more_would_not_fit_behind_them() {
    for (total, offset) in [(54, 10), (55, 0), (64, 0)] {
        let mut bench = Bench::new(256, 256, 1024);
        let mut buffer = bench.filled(Side::Input, 20);
        let front = buffer.range().start;
        bench.pool.consume(&mut buffer, Side::Input, 10);
        let mut memory = Memory::new(&mut bench.bytes);
        assert!(bench.pool.grow(&mut memory, &mut buffer, Side::Input, total));
        assert_eq!(buffer.range().start, front + offset);
    }
}

#[test]
fn a_released_run_is_kept_for_the_next_buffer_only_while_room_is_plentiful() {
    for (shared, is_kept) in [(512, true), (256, false)] {
        let mut bench = Bench::new(256, 256, shared);
        let mut buffer = bench.filled(Side::Input, 10);
        bench.pool.release(&mut buffer, Side::Input);
        assert_eq!(bench.pool.kept.len(), usize::from(is_kept));
        assert_eq!(bench.pool.room(buffer, Side::Input), 256);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

    #[test]
    fn buffers_keep_their_bytes_and_the_pool_ends_whole(
        shared in 0..3000usize,
        steps in prop::collection::vec((0..6usize, 0..3u8, 1..400usize), 0..200),
    ) {
        let geometry = Geometry::new(700, 1000, shared);
        let mut pool = Pool::new(geometry, Slots::for_test(geometry.tree_len()));
        let mut bytes = vec![0; geometry.memory_len()];
        let mut memory = Memory::new(&mut bytes);
        let mut buffers = vec![(Buffer::default(), Vec::new()); 6];
        let side_of = |index: usize| [Side::Input, Side::Output][index % 2];
        for (step, (index, action, count)) in steps.into_iter().enumerate() {
            let (side, (buffer, model)) = (side_of(index), &mut buffers[index]);
            let total = buffer.len() + count;
            match action {
                0 if total <= pool.limit(side) => {
                    let promised =
                        count <= pool.room(*buffer, side) || pool.reserve_holder(side).is_none();
                    let grown = pool.grow(&mut memory, buffer, side, total) || pool.take_reserve(&mut memory, buffer, side, Key(index as u32));
                    prop_assert_eq!(grown, promised);
                    if grown {
                        memory.get(buffer.extend(count)).fill(step as u8);
                        model.resize(total, step as u8);
                    }
                }
                1 => {
                    pool.consume(buffer, side, count);
                    model.drain(..count.min(model.len()));
                }
                _ => pool.trim(&mut memory, buffer, side),
            }
            for (buffer, model) in &buffers {
                prop_assert_eq!(&*memory.get(buffer.range()), &model[..]);
            }
            prop_assert!(pool.used() <= pool.capacity());
        }
        for (index, (buffer, _)) in buffers.iter_mut().enumerate() {
            pool.release(buffer, side_of(index));
        }
        prop_assert_eq!((pool.used(), pool.reserve_holders), (0, [None; 2]));
    }
}
