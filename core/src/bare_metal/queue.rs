//! The bytes of one direction of a serial port.

use crate::connection::room::Buffer;

/// A queue that is always in one piece, as a device's `read` and `write` want it.
#[derive(Debug)]
pub(super) struct Queue {
    buffer: Buffer,
    start: usize,
    end: usize,
}

impl Queue {
    pub const fn new(buffer: Buffer) -> Self {
        Self { buffer, start: 0, end: 0 }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn len(&self) -> usize {
        self.end - self.start
    }

    pub fn room(&self) -> usize {
        self.buffer.len() - self.len()
    }

    /// All of its room, to fill from the front and then [`extend`](Self::extend) into.
    pub fn spare(&mut self) -> &mut [u8] {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.len());
        }
        &mut self.buffer[self.end..]
    }

    pub fn extend(&mut self, count: usize) {
        self.end += count.min(self.buffer.len() - self.end);
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count.min(self.len());
    }
}
