//! Allocating tables, after a dry run that finds out whether all of them can be had.

use super::error::ConfigError;
use super::slots::Slots;

/// Makes the tables, or only adds up their sizes. One code path does both, so the two agree.
#[derive(Default)]
pub(crate) struct Tally {
    pub allocates: bool,
    pub bytes: usize,
    /// The largest table's size, and its setting.
    pub largest: (usize, &'static str),
}

impl Tally {
    pub fn count_then_allocate<T>(
        tables: impl Fn(&mut Self) -> Result<T, ConfigError>,
    ) -> Result<T, ConfigError> {
        let mut tally = Self::default();
        tables(&mut tally)?;
        tally.check_available()?;
        tables(&mut Self { allocates: true, ..Self::default() })
    }

    /// A system that overcommits would grant the tables one by one, then kill the process as they
    /// are filled. Asked for all at once, it refuses.
    pub fn check_available(&self) -> Result<(), ConfigError> {
        let mut probe = alloc::vec::Vec::<u8>::new();
        let fits = probe.try_reserve_exact(self.bytes).is_ok();
        drop(core::hint::black_box(probe));
        fits.then_some(()).ok_or(ConfigError::too_much(self.largest.1))
    }

    pub fn count<T>(&mut self, len: usize, setting: &'static str) -> Result<(), ConfigError> {
        let too_much = ConfigError::too_much(setting);
        let bytes = len.checked_mul(size_of::<T>()).ok_or(too_much)?;
        self.bytes = self.bytes.checked_add(bytes).ok_or(too_much)?;
        self.largest = self.largest.max((bytes, setting));
        Ok(())
    }

    pub fn slots<T: Default>(
        &mut self,
        len: usize,
        setting: &'static str,
    ) -> Result<Slots<T>, ConfigError> {
        self.count::<T>(len, setting)?;
        let slots = if self.allocates { Slots::allocate(len) } else { Some(Slots::default()) };
        slots.ok_or(ConfigError::too_much(setting))
    }
}
