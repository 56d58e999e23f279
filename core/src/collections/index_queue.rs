//! A queue of slot indices in which each stands at most once, so it can never be full.

use crate::base::id::NONE;
use crate::base::slots::Slots;

/// The index that follows in the queue, plus one. Zero means "not queued".
#[derive(Clone, Copy, Default)]
pub(crate) struct Next(u32);

pub(crate) struct IndexQueue {
    next: Slots<Next>,
    head: u32,
    tail: u32,
    len: u32,
}

impl Default for IndexQueue {
    fn default() -> Self {
        Self::new(Slots::default())
    }
}

impl IndexQueue {
    pub fn new(next: Slots<Next>) -> Self {
        Self { next, head: NONE, tail: NONE, len: 0 }
    }

    /// Appends `index`, unless it is queued already.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn push(&mut self, index: u32) {
        let Some(own @ Next(0)) = self.next.get_mut(index as usize) else { return };
        *own = Next(NONE);
        match self.next.get_mut(self.tail as usize) {
            Some(last) => *last = Next(index + 1),
            None => self.head = index,
        }
        self.tail = index;
        self.len += 1;
    }

    #[cfg(any(test, feature = "alloc"))]
    #[inline]
    pub fn front(&self) -> Option<u32> {
        (self.len > 0).then_some(self.head)
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn pop(&mut self) -> Option<u32> {
        let index = self.head;
        let Next(next) = core::mem::take(self.next.get_mut(index as usize)?);
        self.len -= 1;
        if self.len == 0 {
            (self.head, self.tail) = (NONE, NONE);
        } else {
            self.head = next - 1;
        }
        Some(index)
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.len
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_is_queued_once_and_can_come_back() {
        let mut queue = IndexQueue::new(Slots::for_test(3));
        [2, 0, 2, 1, 0].into_iter().for_each(|index| queue.push(index));
        assert_eq!((queue.len(), queue.front()), (3, Some(2)));
        assert_eq!(queue.pop(), Some(2));
        queue.push(2);
        let rest = [(); 4].map(|()| queue.pop());
        assert_eq!(rest, [Some(0), Some(1), Some(2), None]);
    }
}
