//! The loop's clock.

use ioratio_core::Instant;
use std::time::Duration;

/// Longer waits are cut into pieces, since some kernels refuse a very long timeout.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// The clock behind `std::time::Instant`, read with less in between: a turn reads it several times.
#[cfg(target_os = "linux")]
#[derive(Clone, Copy)]
pub(super) struct Monotonic(u64);

#[cfg(target_os = "linux")]
impl Monotonic {
    pub fn start() -> Self {
        static ORIGIN: std::sync::OnceLock<u64> = std::sync::OnceLock::new();
        Self(*ORIGIN.get_or_init(|| {
            // In this order the loop's clock is never ahead of the standard library's.
            let elapsed = Instant::origin().elapsed().as_nanos() as u64;
            Self(0).now().as_nanos() - elapsed
        }))
    }

    #[inline]
    pub fn now(self) -> Instant {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        Instant::from_nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64 - self.0)
    }
}

#[cfg(not(target_os = "linux"))]
#[derive(Clone, Copy)]
pub(super) struct Monotonic(std::time::Instant);

#[cfg(not(target_os = "linux"))]
impl Monotonic {
    pub fn start() -> Self {
        Self(Instant::origin())
    }

    #[inline]
    pub fn now(self) -> Instant {
        Instant::ZERO + self.0.elapsed()
    }
}

impl Monotonic {
    pub fn time_until(self, deadline: Instant) -> Duration {
        (deadline - self.now()).min(LONGEST_WAIT)
    }
}
