//! Which devices have failed to answer, and when each may be asked again.

use crate::bus::after_times;
use crate::doubt::Doubt;
use core::time::Duration;
use ioratio_core::Instant;

/// After each timeout in a row, for how many response timeouts beyond its rest a device's requests
/// are refused.
const BACK_OFFS: [u8; 6] = [0, 0, 0, 3, 7, 15];

/// Arrays side by side, since a struct for each unit would be padded to 16 bytes.
pub struct Devices {
    timeouts_in_a_row: [u8; 256],
    /// The functions that those timeouts were for, each as its [`function_bit`].
    ignored_functions: [u8; 256],
    rests_until: [Instant; 256],
    pub doubts: [Doubt; 256],
}

impl Devices {
    pub const fn new() -> Self {
        Self {
            timeouts_in_a_row: [0; 256],
            ignored_functions: [0; 256],
            rests_until: [Instant::ZERO; 256],
            doubts: [Doubt::UNMET; 256],
        }
    }

    /// The earliest time for its next request. The rest leaves the line to its late reply.
    pub fn rests_until(&self, unit: u8) -> Instant {
        self.rests_until[usize::from(unit)]
    }

    /// Until when such requests are refused without using the bus, if they ever were. A function
    /// that the device has not ignored is always tried.
    #[inline(never)]
    pub fn backed_off_until(
        &self,
        [unit, function]: [u8; 2],
        timeout: &Duration,
    ) -> Option<Instant> {
        let &timeouts = BACK_OFFS.get(usize::from(self.timeouts_in_a_row[usize::from(unit)]))?;
        let is_ignored = self.ignored_functions[usize::from(unit)] & function_bit(function) != 0;
        (is_ignored && timeouts > 0)
            .then(|| after_times(self.rests_until(unit), timeout, timeouts.into()))
    }

    pub fn replied(&mut self, unit: u8) {
        self.timeouts_in_a_row[usize::from(unit)] = 0;
        self.ignored_functions[usize::from(unit)] = 0;
    }

    /// Counts a timeout towards backing off.
    pub fn ignored(&mut self, [unit, function]: [u8; 2]) {
        let count = &mut self.timeouts_in_a_row[usize::from(unit)];
        *count = (*count + 1).min(BACK_OFFS.len() as u8 - 1);
        self.ignored_functions[usize::from(unit)] |= function_bit(function);
    }

    pub fn rest(&mut self, unit: u8, until: Instant) {
        self.rests_until[usize::from(unit)] = until;
    }
}

/// The four reads and the two single writes have a bit each. The multiple writes share one, and so
/// do all other functions.
fn function_bit(function: u8) -> u8 {
    match function {
        0x01..=0x06 => 1 << function,
        0x0F | 0x10 => 1 << 7,
        _ => 1,
    }
}
