//! Monotonic time.

use core::ops::{Add, Sub};
use core::time::Duration;

/// A reading of the loop's monotonic clock, in nanoseconds from an arbitrary start.
///
/// Arithmetic saturates, so adding [`Duration::MAX`] gives a time that never comes.
///
/// ```
/// # use ioratio_core::Instant;
/// # use core::time::Duration;
/// let later = Instant::ZERO + Duration::from_millis(5);
/// assert_eq!(later - Instant::ZERO, Duration::from_millis(5));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Instant(u64);

impl Instant {
    /// The start of the clock.
    pub const ZERO: Self = Self(0);
    /// A time that never comes, later than any other.
    pub const NEVER: Self = Self(u64::MAX);

    /// The instant `nanos` nanoseconds after the start of the clock.
    #[inline]
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// When the clock of every real loop in this process was at [`ZERO`](Self::ZERO).
    #[cfg(feature = "std")]
    pub fn origin() -> std::time::Instant {
        static ORIGIN: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
        *ORIGIN.get_or_init(std::time::Instant::now)
    }

    /// Nanoseconds since the start of the clock.
    #[inline]
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) const fn after(self, span: Nanos) -> Self {
        Self(self.0.saturating_add(span.0))
    }

    #[inline]
    pub(crate) const fn since(self, earlier: Self) -> Nanos {
        Nanos(self.0.saturating_sub(earlier.0))
    }

    #[inline]
    pub(crate) fn unless_never(self) -> Option<Self> {
        (self != Self::NEVER).then_some(self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    // Some sixty bytes of a microcontroller's flash wherever it is inlined.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn add(self, duration: Duration) -> Self {
        self.after(Nanos::of(duration))
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.since(earlier).duration()
    }
}

/// A span of time inside the loop. Making a `Duration` takes a 64-bit division, which costs a
/// microcontroller about a kilobyte of flash, so only the surface does it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(crate) struct Nanos(pub u64);

impl Nanos {
    pub const ZERO: Self = Self(0);
    pub const FOREVER: Self = Self(u64::MAX);

    #[inline]
    pub const fn of(duration: Duration) -> Self {
        let whole = duration.as_secs().saturating_mul(1_000_000_000);
        Self(whole.saturating_add(duration.subsec_nanos() as u64))
    }

    pub const fn micros(micros: u64) -> Self {
        Self(micros * 1_000)
    }

    pub const fn millis(millis: u64) -> Self {
        Self(millis * 1_000_000)
    }

    /// At most 4.29 s.
    #[inline]
    pub fn as_u32(self) -> u32 {
        u32::try_from(self.0).unwrap_or(u32::MAX)
    }

    #[inline]
    pub const fn duration(self) -> Duration {
        Duration::from_nanos(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_saturates_at_both_ends() {
        assert_eq!(Instant::from_nanos(7) + Duration::MAX, Instant::NEVER);
        assert_eq!(Instant::ZERO - Instant::from_nanos(7), Duration::ZERO);
    }
}
