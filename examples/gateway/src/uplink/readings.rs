//! The readings that the broker has not confirmed, as a ring of records of one size.

use ioratio_core::Instant;

/// In front of the values: the poll's number, and the time in four words.
pub const HEADER_WORDS: usize = 5;

pub struct Readings<'a> {
    words: &'a mut [u16],
    record_words: usize,
    /// The sequence numbers of the oldest reading, and of the next to be taken.
    oldest: u64,
    next: u64,
}

pub struct Reading<'a> {
    pub sequence: u64,
    pub poll: u16,
    pub taken_at: Instant,
    /// As many as the longest poll has. Its own come first.
    pub words: &'a [u16],
}

impl Reading<'_> {
    /// A reply has the first of each eight bits lowest in its byte.
    pub fn bit(&self, place: usize) -> u16 {
        self.words[place / 16].swap_bytes() >> (place % 16) & 1
    }
}

impl<'a> Readings<'a> {
    /// Gives `None` if not even one record fits.
    pub fn new(words: &'a mut [u16], record_words: usize) -> Option<Self> {
        (words.len() >= record_words).then_some(Self { words, record_words, oldest: 0, next: 0 })
    }

    pub fn len(&self) -> usize {
        (self.next - self.oldest) as usize
    }

    /// Returns whether the oldest had to make room.
    pub fn push(&mut self, poll: u16, now: Instant, values: &[u8]) -> bool {
        let is_full = self.len() == self.capacity();
        self.oldest += u64::from(is_full);
        let start = self.start_of(self.next);
        let (header, words) = self.words[start..][..self.record_words].split_at_mut(HEADER_WORDS);
        let time = |shift: u32| (now.as_nanos() >> shift) as u16;
        header.copy_from_slice(&[poll, time(48), time(32), time(16), time(0)]);
        for (word, pair) in words.iter_mut().zip(values.chunks(2)) {
            *word = u16::from_be_bytes([pair[0], *pair.get(1).unwrap_or(&0)]);
        }
        self.next += 1;
        is_full
    }

    /// The oldest reading whose sequence number is at least `sequence`.
    pub fn first_from(&self, sequence: u64) -> Option<Reading<'_>> {
        let sequence = Some(sequence.max(self.oldest)).filter(|&it| it < self.next)?;
        let record = self.words.get(self.start_of(sequence)..)?.get(..self.record_words)?;
        let ([poll, time @ ..], words) = record.split_first_chunk::<HEADER_WORDS>()?;
        let nanos = time.iter().fold(0, |nanos, &word| nanos << 16 | u64::from(word));
        Some(Reading { sequence, poll: *poll, taken_at: Instant::from_nanos(nanos), words })
    }

    /// Removes the oldest reading if it has this number, which it has unless it was dropped.
    pub fn remove(&mut self, sequence: u64) -> bool {
        debug_assert!(sequence <= self.oldest, "readings leave in order");
        let is_here = sequence == self.oldest;
        self.oldest += u64::from(is_here);
        is_here
    }

    fn capacity(&self) -> usize {
        self.words.len() / self.record_words
    }

    fn start_of(&self, sequence: u64) -> usize {
        (sequence % self.capacity() as u64) as usize * self.record_words
    }
}
