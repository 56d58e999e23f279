//! The buffer pool.
//!
//! ```text
//! | scratch | input reserve | output reserve | shared blocks ...
//! ```
//!
//! A buffer is one contiguous run, which doubles when it must grow. So a handler gets its input as
//! one slice, a frame that trickles in costs linear time, and output leaves in one system call.
//! When the shared blocks run out, each reserve serves one connection at a time, up to the limit.
//! Input takes only a share of the blocks, so that output, which frees input, can always be queued.

mod buddy;
#[cfg(test)]
mod tests;

use self::buddy::Buddy;
use crate::base::id::Key;
use crate::base::slots::Slots;
use crate::connection::memory::Memory;
use core::ops::Range;

/// The length of a buffer, which is at most 64 MiB, fits below.
const ORDER_SHIFT: u32 = 27;
const RESERVE: u8 = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Input,
    Output,
}

/// Bytes that wait in the pool. Packed, since every connection has two.
#[derive(Clone, Copy, Default)]
pub(crate) struct Buffer {
    /// The offset of the first byte. With no run: how many bytes a refused write needed.
    start: u32,
    /// The length, under the order of the run, which has 2 to that power of bytes. That is zero for
    /// no run, or `RESERVE`.
    order_and_len: u32,
}

impl Buffer {
    #[inline]
    pub fn len(self) -> usize {
        (self.order_and_len & ((1 << ORDER_SHIFT) - 1)) as usize
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len()
    }

    #[inline]
    pub fn is_lent(self) -> bool {
        self.order_and_len >> ORDER_SHIFT != 0
    }

    /// Whether it has no run, and notes no refused write.
    #[inline]
    pub fn is_unused(self) -> bool {
        self.start | self.order_and_len == 0
    }

    #[inline]
    pub fn is_reserve(self) -> bool {
        self.order() == RESERVE
    }

    /// Notes the size of a refused write, until the buffer is lent or released.
    pub fn want(&mut self, bytes: usize) {
        debug_assert!(!self.is_lent());
        self.start = bytes as u32;
    }

    #[inline]
    pub fn wanted(self) -> usize {
        if self.is_lent() { 0 } else { self.start as usize }
    }

    /// Adds `count` bytes, for which there is room, and returns where they go.
    #[inline]
    pub fn extend(&mut self, count: usize) -> Range<usize> {
        let end = self.range().end;
        self.order_and_len += count as u32;
        end..end + count
    }

    #[inline]
    fn order(self) -> u8 {
        (self.order_and_len >> ORDER_SHIFT) as u8
    }
}

/// How the memory is divided.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    limits: [usize; 2],
    block_len: usize,
    shared_len: usize,
    shared_start: usize,
}

impl Geometry {
    pub fn new(input_limit: usize, output_limit: usize, shared_bytes: usize) -> Self {
        // Small blocks suit a small pool, and larger ones keep a large pool's tree shallow.
        let block_len = 1 << (shared_bytes >> 14).clamp(64, 512).ilog2();
        Self {
            limits: [input_limit, output_limit],
            block_len,
            shared_len: shared_bytes / block_len * block_len,
            shared_start: 2 * input_limit + output_limit,
        }
    }

    pub fn tree_len(&self) -> usize {
        Buddy::tree_len(self.shared_len / self.block_len)
    }

    #[inline]
    pub fn memory_len(&self) -> usize {
        self.shared_start + self.shared_len
    }

    #[inline]
    fn reserve_start(&self, side: Side) -> usize {
        self.limits[0] << side as usize
    }

    /// The order of the smallest run that holds `bytes`, which is not zero.
    #[inline]
    fn order_for(&self, bytes: usize) -> u8 {
        ((bytes - 1) | (self.block_len - 1) | 1).ilog2() as u8 + 1
    }

    /// The tree counts in blocks, and its ranks start at 1.
    fn tree_rank(&self, order: u8) -> u8 {
        order + 1 - self.block_len.ilog2() as u8
    }
}

pub(crate) struct Pool {
    geometry: Geometry,
    buddy: Buddy,
    reserve_holders: [Option<Key>; 2],
    /// How much of the output reserve its holder's transport has promised to take. It lapses with
    /// a send or a new holder.
    pub promised_output: usize,
    /// The bytes that each side has, its reserve included.
    used: [usize; 2],
    /// The starts of runs of one order that were released lately. A server takes and releases
    /// the same ones in every turn, and this saves it two walks of the tree for each.
    kept: heapless::Vec<u32, 256>,
    kept_order: u8,
    /// Whether the tree has a run that holds either limit.
    is_plentiful: bool,
}

impl Pool {
    pub fn new(geometry: Geometry, tree: Slots<u8>) -> Self {
        let mut pool = Self {
            geometry,
            buddy: Buddy::new(tree, geometry.shared_len / geometry.block_len),
            reserve_holders: [None; 2],
            promised_output: 0,
            used: [0; 2],
            kept: heapless::Vec::new(),
            kept_order: 0,
            is_plentiful: false,
        };
        pool.note_tree_changed();
        pool
    }

    #[inline]
    pub fn limit(&self, side: Side) -> usize {
        self.geometry.limits[side as usize]
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.used[0] + self.used[1]
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.geometry.memory_len() - self.limit(Side::Input)
    }

    #[inline]
    pub fn reserve_holder(&self, side: Side) -> Option<Key> {
        self.reserve_holders[side as usize]
    }

    /// How many more bytes fit in the buffer's own run.
    #[inline]
    pub fn spare(&self, buffer: Buffer, side: Side) -> usize {
        self.run(buffer, side).len().min(self.limit(side)) - buffer.len()
    }

    /// How many more bytes the buffer could take without moving to the reserve.
    #[inline]
    pub fn room(&self, buffer: Buffer, side: Side) -> usize {
        let largest = self.largest_run().min(self.limit(side));
        self.spare(buffer, side).max(largest.saturating_sub(buffer.len()))
    }

    /// Whether no stream holds input, and any could have a whole limit.
    #[inline]
    pub fn is_free_of_input(&self) -> bool {
        self.used[Side::Input as usize] == 0 && self.is_plentiful
    }

    /// Whether input that is in `buffer` could grow to the limit within a quarter of the shared
    /// blocks. The quarter leaves the rest of input's share to frames that no socket can hold.
    pub fn has_plenty_for(&self, buffer: Buffer) -> bool {
        let limit = self.limit(Side::Input);
        let others = self.used[Side::Input as usize] - self.lent_bytes(buffer, Side::Input);
        (others == 0 || others + limit <= self.geometry.shared_len / 4)
            && buffer.len() + self.room(buffer, Side::Input) == limit
    }

    /// Whether input would stay within half of the shared blocks with one more whole limit.
    pub fn has_input_share_left(&self) -> bool {
        let limit = self.limit(Side::Input);
        let in_reserve = self.reserve_holder(Side::Input).map_or(0, |_| limit);
        self.used[Side::Input as usize] - in_reserve + limit <= self.geometry.shared_len / 2
    }

    /// How much of the pool the buffer takes up.
    #[inline]
    pub fn lent_bytes(&self, buffer: Buffer, side: Side) -> usize {
        self.run(buffer, side).len()
    }

    /// Makes the buffer able to hold `total` bytes, which is within the limit: in its own run, or
    /// in a larger one of the shared blocks.
    #[inline(always)]
    pub fn grow(
        &mut self,
        memory: &mut Memory<'_>,
        buffer: &mut Buffer,
        side: Side,
        total: usize,
    ) -> bool {
        if buffer.is_lent() || total == 0 {
            return self.regrow(&mut memory.reborrow(), buffer, side, total);
        }
        let order = self.geometry.order_for(total);
        let Some(start) = self.take(order) else { return false };
        *buffer = Buffer { start: start as u32, order_and_len: u32::from(order) << ORDER_SHIFT };
        self.used[side as usize] += 1 << order;
        true
    }

    #[inline(never)]
    fn regrow(
        &mut self,
        memory: &mut Memory<'_>,
        buffer: &mut Buffer,
        side: Side,
        total: usize,
    ) -> bool {
        let run = self.run(*buffer, side);
        if total <= run.len() {
            if buffer.start as usize + total > run.end && buffer.is_lent() {
                memory.copy(buffer.range(), run.start);
                buffer.start = run.start as u32;
            }
            return true;
        }
        self.move_to_shared(memory, buffer, side, total)
    }

    /// Makes the buffer able to hold the whole limit, in the reserve, unless another has that.
    pub fn take_reserve(
        &mut self,
        memory: &mut Memory<'_>,
        buffer: &mut Buffer,
        side: Side,
        holder: Key,
    ) -> bool {
        if buffer.is_reserve() {
            return self.grow(memory, buffer, side, self.limit(side));
        } else if self.reserve_holder(side).is_some() {
            return false;
        }
        self.relocate(memory, buffer, side, self.geometry.reserve_start(side), RESERVE);
        self.reserve_holders[side as usize] = Some(holder);
        if side == Side::Output {
            self.promised_output = 0;
        }
        true
    }

    /// Moves the bytes to a run that fits them, if they sit in a reserve or in a far larger one.
    #[inline]
    pub fn trim(&mut self, memory: &mut Memory<'_>, buffer: &mut Buffer, side: Side) {
        let len = buffer.len();
        if len > 0
            && buffer.order() > self.geometry.order_for(len) + 1
            && !(side == Side::Input && buffer.is_reserve() && self.would_crowd_out_output(len))
        {
            self.move_to_shared(memory, buffer, side, len);
        }
    }

    /// Whether input would have more than its half of the shared blocks, if `len` bytes left
    /// its reserve. Blocked readers could otherwise pass through it one by one, until no answer
    /// that would unblock them can be queued.
    fn would_crowd_out_output(&self, len: usize) -> bool {
        let others = self.used[Side::Input as usize] - self.limit(Side::Input);
        let moved = 1 << self.geometry.order_for(len);
        others > 0 && others + moved > self.geometry.shared_len / 2
    }

    /// Drops bytes from the front. A buffer that is left empty goes back to the pool.
    #[inline]
    pub fn consume(&mut self, buffer: &mut Buffer, side: Side, count: usize) {
        if count < buffer.len() {
            buffer.start += count as u32;
            buffer.order_and_len -= count as u32;
        } else {
            self.release(buffer, side);
        }
    }

    #[inline(always)]
    pub fn release(&mut self, buffer: &mut Buffer, side: Side) {
        let (run, order) = (self.run(*buffer, side), core::mem::take(buffer).order());
        self.used[side as usize] -= run.end - run.start;
        match order {
            0 => {}
            RESERVE => self.reserve_holders[side as usize] = None,
            order => self.give_back(run.start, order),
        }
    }

    fn move_to_shared(
        &mut self,
        memory: &mut Memory<'_>,
        buffer: &mut Buffer,
        side: Side,
        total: usize,
    ) -> bool {
        let order = self.geometry.order_for(total);
        let Some(start) = self.take(order) else { return false };
        self.relocate(memory, buffer, side, start, order);
        true
    }

    fn relocate(
        &mut self,
        memory: &mut Memory<'_>,
        buffer: &mut Buffer,
        side: Side,
        start: usize,
        order: u8,
    ) {
        let order_and_len = u32::from(order) << ORDER_SHIFT | buffer.len() as u32;
        if buffer.is_lent() {
            memory.copy(buffer.range(), start);
            self.release(buffer, side);
        }
        *buffer = Buffer { start: start as u32, order_and_len };
        self.used[side as usize] += self.lent_bytes(*buffer, side);
    }

    /// Returns where the run starts.
    #[inline]
    fn take(&mut self, order: u8) -> Option<usize> {
        if order == self.kept_order
            && let Some(start) = self.kept.pop()
        {
            return Some(start as usize);
        }
        self.take_from_tree(order)
    }

    #[inline(never)]
    fn take_from_tree(&mut self, order: u8) -> Option<usize> {
        while let Some(start) = self.kept.pop() {
            self.give_to_tree(start as usize, self.kept_order);
        }
        let block = self.buddy.take(self.geometry.tree_rank(order))?;
        self.note_tree_changed();
        Some(self.geometry.shared_start + block * self.geometry.block_len)
    }

    #[inline(always)]
    fn give_back(&mut self, start: usize, order: u8) {
        // Only while any buffer could be had without it, so that keeping it shows nowhere.
        let may_keep = self.is_plentiful && (order == self.kept_order || self.kept.is_empty());
        if may_keep && self.kept.push(start as u32).is_ok() {
            self.kept_order = order;
        } else {
            self.give_to_tree(start, order);
        }
    }

    #[inline(never)]
    fn give_to_tree(&mut self, start: usize, order: u8) {
        let block = (start - self.geometry.shared_start) / self.geometry.block_len;
        self.buddy.give_back(block, self.geometry.tree_rank(order));
        self.note_tree_changed();
    }

    fn note_tree_changed(&mut self) {
        let [input, output] = self.geometry.limits;
        self.is_plentiful = self.largest_run() >= input.max(output);
    }

    fn largest_run(&self) -> usize {
        (1 << self.buddy.largest_rank() >> 1) * self.geometry.block_len
    }

    #[inline(always)]
    fn run(&self, buffer: Buffer, side: Side) -> Range<usize> {
        let (start, len) = match buffer.order() {
            0 => (0, 0),
            RESERVE => (self.geometry.reserve_start(side), self.limit(side)),
            order => {
                let (base, len) = (self.geometry.shared_start, 1 << order);
                (base + ((buffer.start as usize - base) & !(len - 1)), len)
            }
        };
        start..start + len
    }
}
