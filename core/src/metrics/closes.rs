//! Closed connections, counted by cause.

use crate::base::error::Error;

/// The label of each count.
pub(super) const CAUSES: [&str; 8] =
    ["orderly", "idle", "stalled", "timed_out", "input_limit", "overrun", "reset", "other"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(crate) struct Closes([u32; CAUSES.len()]);

impl Closes {
    pub const NONE: Self = Self([0; _]);

    pub fn count(&mut self, cause: Option<Error>) {
        let count = &mut self.0[place(cause)];
        *count = count.wrapping_add(1);
    }

    pub(super) fn get(&self, cause: Option<Error>) -> u32 {
        self.0[place(cause)]
    }

    pub(super) fn counts(&self) -> [u32; CAUSES.len()] {
        self.0
    }
}

fn place(cause: Option<Error>) -> usize {
    match cause {
        None => 0,
        Some(Error::Idle) => 1,
        Some(Error::Stalled) => 2,
        Some(Error::TimedOut) => 3,
        Some(Error::InputLimit) => 4,
        Some(Error::Overrun) => 5,
        Some(Error::ConnectionReset) => 6,
        Some(_) => 7,
    }
}
