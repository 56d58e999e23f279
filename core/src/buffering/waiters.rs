//! The streams that wait for the pool, in order.

use crate::base::error::ConfigError;
use crate::base::id::Key;
use crate::base::log::log;
use crate::base::tally::Tally;
use crate::collections::index_queue::IndexQueue;
use crate::collections::lists::{Lists, Place};

/// The one queue of `readers`.
const QUEUE: u32 = 0;

#[derive(Default)]
pub(super) struct Waiters {
    readers: Lists,
    /// A writer that stops waiting stays in this queue, and is passed over when it comes first.
    pub writers: IndexQueue,
    /// A stream that must hear that others have begun to wait for its buffer.
    pub hoarder: Option<Key>,
    /// The reader that was last put first, since other connections wait for it.
    pub awaited: Option<Key>,
    count: u32,
    waits_begun: u32,
}

impl Waiters {
    pub fn new(keys: usize, tally: &mut Tally) -> Result<Self, ConfigError> {
        let readers = Lists::new(tally.slots(keys, "connections")?, tally.slots(1, "connections")?);
        Ok(Self {
            readers,
            writers: IndexQueue::new(tally.slots(keys, "connections")?),
            ..Self::default()
        })
    }

    pub fn add_reader(&mut self, reader: Key) {
        self.count_wait();
        self.readers.join(QUEUE, reader.0, Place::Last);
    }

    pub fn put_reader_first(&mut self, reader: Key) {
        self.awaited = Some(reader);
        self.readers.leave(reader.0);
        self.readers.join(QUEUE, reader.0, Place::First);
    }

    pub fn remove_reader(&mut self, reader: Key) {
        self.count -= 1;
        self.readers.leave(reader.0);
    }

    #[inline]
    pub fn first_reader(&self) -> Option<Key> {
        self.readers.first(QUEUE).map(Key)
    }

    #[cfg(feature = "sim")]
    pub fn has_reader(&self, reader: Key) -> bool {
        self.readers.contains(reader.0)
    }

    pub fn add_writer(&mut self, writer: Key) {
        self.count_wait();
        self.writers.push(writer.0);
    }

    pub fn note_writer_gone(&mut self) {
        self.count -= 1;
    }

    /// How many readers and writers wait now.
    #[inline]
    pub fn count(&self) -> u32 {
        self.count
    }

    #[inline]
    pub fn waits_begun(&self) -> u32 {
        self.waits_begun
    }

    fn count_wait(&mut self) {
        self.count += 1;
        self.waits_begun = self.waits_begun.wrapping_add(1);
        // A pool that stays short would otherwise flood the log.
        if self.waits_begun.is_power_of_two() {
            log!(warn, "a connection waits for the buffer pool; {} so far", self.waits_begun);
        }
    }
}
