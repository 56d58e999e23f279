//! Whether each poll last gave a reading, and whether the broker has been told.

const UNKNOWN: u16 = 0;
const ONLINE: u16 = 1;
const OFFLINE: u16 = 2;
/// Set beside one of those two.
const TOLD: u16 = 4;

/// A word for each poll, so that it can share the readings' memory.
pub struct Availability<'a>(&'a mut [u16]);

impl<'a> Availability<'a> {
    pub fn new(words: &'a mut [u16]) -> Self {
        words.fill(UNKNOWN);
        Self(words)
    }

    pub fn set(&mut self, poll: u16, is_online: bool) {
        let state = if is_online { ONLINE } else { OFFLINE };
        if let Some(word) = self.0.get_mut(usize::from(poll)).filter(|it| **it & !TOLD != state) {
            *word = state;
        }
    }

    /// The first poll that the broker is to be told of, and whether it is online.
    pub fn first_untold(&self) -> Option<(u16, bool)> {
        let (&word, poll) =
            self.0.iter().zip(0..).find(|(word, _)| matches!(**word, ONLINE | OFFLINE))?;
        Some((poll, word == ONLINE))
    }

    /// The poll may have changed while the broker was being told this.
    pub fn told(&mut self, poll: u16, is_online: bool) {
        let state = if is_online { ONLINE } else { OFFLINE };
        if let Some(word) = self.0.get_mut(usize::from(poll)).filter(|it| **it == state) {
            *word |= TOLD;
        }
    }

    pub fn tell_again(&mut self, poll: u16) {
        if let Some(word) = self.0.get_mut(usize::from(poll)) {
            *word &= !TOLD;
        }
    }
}
