//! When each slot next needs the flush: now, because it has changed, or at a deadline.

use crate::base::id::Key;
use crate::base::time::Instant;
use crate::collections::heap::Heap;
use crate::collections::index_queue::IndexQueue;

#[derive(Default)]
pub(crate) struct Schedule {
    changed: IndexQueue,
    deadlines: Heap,
}

impl Schedule {
    pub fn new(changed: IndexQueue, deadlines: Heap) -> Self {
        Self { changed, deadlines }
    }

    #[inline]
    pub fn mark_changed(&mut self, key: Key) {
        self.changed.push(key.0);
    }

    #[inline]
    pub fn changed_len(&self) -> u32 {
        self.changed.len()
    }

    #[inline]
    pub fn pop_changed(&mut self) -> Option<Key> {
        self.changed.pop().map(Key)
    }

    /// Every request moves an idle timeout later. Such a deadline stays where it is in the heap,
    /// and is found to be too early when it comes, so traffic costs the heap nothing.
    #[inline(never)]
    pub(super) fn wake_by(&mut self, key: Key, deadline: Instant) {
        if deadline == Instant::NEVER {
            self.deadlines.remove(key.0);
        } else if self.deadlines.deadline_of(key.0).is_none_or(|armed| deadline < armed) {
            self.deadlines.set(key.0, deadline);
        }
    }

    #[inline]
    pub fn pop_due(&mut self, now: Instant) -> Option<Key> {
        let due = (self.deadlines.next_deadline() <= now).then(|| self.deadlines.first())??;
        self.deadlines.remove(due.index);
        Some(Key(due.index))
    }

    /// When the next flush is needed: `Instant::ZERO` if at once.
    #[inline]
    pub fn next_deadline(&self) -> Instant {
        if self.changed.len() > 0 { Instant::ZERO } else { self.deadlines.next_deadline() }
    }
}
