//! A first-in, first-out queue of fixed capacity.

use crate::base::slots::Slots;

/// A queue whose capacity was fixed when it was made.
pub struct Ring<T: 'static> {
    slots: Slots<Option<T>>,
    head: usize,
    len: usize,
}

impl<T> Ring<T> {
    pub(crate) fn new(slots: Slots<Option<T>>) -> Self {
        Self { slots, head: 0, len: 0 }
    }

    /// Allocates a queue, or returns `None` if the memory cannot be had.
    #[cfg(feature = "alloc")]
    pub fn allocate(capacity: usize) -> Option<Self> {
        Slots::allocate(capacity).map(Self::new)
    }

    #[inline]
    pub(crate) fn push(&mut self, value: T) -> Result<(), T> {
        let capacity = self.slots.len();
        let tail = self.head + self.len;
        let tail = if tail >= capacity { tail - capacity } else { tail };
        match self.slots.get_mut(tail) {
            Some(slot @ None) => *slot = Some(value),
            _ => return Err(value),
        }
        self.len += 1;
        Ok(())
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let value = self.slots.get_mut(self.head)?.take()?;
        self.head = if self.head + 1 == self.slots.len() { 0 } else { self.head + 1 };
        self.len -= 1;
        Some(value)
    }

    #[inline]
    pub(crate) fn front(&self) -> Option<&T> {
        self.slots.get(self.head)?.as_ref()
    }

    /// Pushes what `next` gives, while there is room.
    #[inline]
    pub(crate) fn fill_with(&mut self, next: impl FnMut() -> Option<T>) {
        for value in core::iter::from_fn(next).take(self.capacity() - self.len) {
            let _ = self.push(value);
        }
    }

    /// Starts an empty queue over at its first slot, which is likely still in the cache.
    #[inline]
    pub(crate) fn rewind(&mut self) {
        self.head = 0;
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.slots.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_queues_know_full_from_empty_across_every_wrap() {
        for capacity in 0..=3 {
            let mut ring = Ring::new(Slots::for_test(capacity));
            for round in 0..70_000 {
                // An uneven fill moves the head through every position.
                let fill = capacity.min(1 + round % 4);
                (0..fill).for_each(|n| ring.push(round + n).unwrap());
                if fill == capacity {
                    assert_eq!(ring.push(7), Err(7));
                }
                assert_eq!(ring.len(), fill);
                (0..fill).for_each(|n| assert_eq!(ring.pop(), Some(round + n)));
                assert_eq!(ring.pop(), None);
            }
        }
    }
}
