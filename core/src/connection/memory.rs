//! A transport's bytes, of which one range can be lent to a callback while the rest stay writable.

use core::ops::Range;

/// The bytes that a transport has [prepared](super::room::Prepared). The loop keeps them, so that
/// it can lend input to a handler in place while that handler writes.
#[derive(Debug)]
pub struct Memory<'a> {
    low: &'a mut [u8],
    high: &'a mut [u8],
    high_start: usize,
}

impl<'a> Memory<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a mut [u8]) -> Self {
        Self { low: &mut [], high: bytes, high_start: 0 }
    }

    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> Memory<'_> {
        Memory { low: self.low, high: self.high, high_start: self.high_start }
    }

    #[cfg(feature = "futures")]
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.high_start == 0 && self.high.is_empty()
    }

    /// Splits `range` off.
    #[inline(always)]
    pub(crate) fn lending(bytes: &'a mut [u8], range: Range<usize>) -> (&'a [u8], Self) {
        let (front, high) = bytes.split_at_mut(range.end);
        let (low, lent) = front.split_at_mut(range.start);
        (lent, Memory { low, high, high_start: range.end })
    }

    /// Whether `bytes` are the very ones that are lent, and all of them.
    pub(crate) fn lends(&self, bytes: &[u8]) -> bool {
        !bytes.is_empty()
            && bytes.as_ptr_range() == (self.low.as_ptr_range().end..self.high.as_ptr())
    }

    /// The bytes in `range`, which must not be lent.
    #[inline(always)]
    pub fn get(&mut self, range: Range<usize>) -> &mut [u8] {
        match range.start.checked_sub(self.high_start) {
            Some(start) => &mut self.high[start..range.end - self.high_start],
            None => &mut self.low[range],
        }
    }

    /// Copies bytes. The two ranges may overlap.
    pub fn copy(&mut self, from: Range<usize>, to: usize) {
        let len = from.len();
        match (from.start.checked_sub(self.high_start), to.checked_sub(self.high_start)) {
            (Some(start), Some(to)) => self.high.copy_within(start..start + len, to),
            (None, None) => self.low.copy_within(from, to),
            (Some(start), None) => {
                self.low[to..][..len].copy_from_slice(&self.high[start..][..len])
            }
            (None, Some(to)) => self.high[to..][..len].copy_from_slice(&self.low[from]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_move_on_and_across_both_sides_of_a_lent_range() {
        let mut bytes = *b"abcd--wxyz";
        let (lent, mut rest) = Memory::lending(&mut bytes, 4..6);
        rest.copy(0..1, 9);
        rest.copy(6..7, 1);
        rest.copy(0..3, 1);
        rest.copy(7..9, 6);
        assert_eq!((lent, &*rest.get(8..10)), (&b"--"[..], &b"ya"[..]));
        assert_eq!(&bytes, b"aawc--xyya");
    }
}
