//! **Stand-ins that are unfit for use.** The emulated board has no source of randomness and no
//! calendar, so these ask the machine that runs QEMU, through semihosting.
//!
//! On a chip that call is a fault, or goes to whoever has a debugger attached. A real board needs a
//! hardware generator that is fit for keys, and a clock that has a battery or is set by a source
//! that it can trust.

use core::time::Duration;

use ioratio_core::bare_metal::tls::rand_core::{CryptoRng, Error, RngCore, impls};
use semihosting::experimental::random;
use semihosting::sys::arm_compat::sys_time;

/// The host's random numbers. It panics if there are none, since nothing else is safe for a key.
pub struct HostRandom;

impl RngCore for HostRandom {
    fn next_u32(&mut self) -> u32 {
        impls::next_u32_via_fill(self)
    }

    fn next_u64(&mut self) -> u64 {
        impls::next_u64_via_fill(self)
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        assert!(random::fill_bytes(bytes).is_ok(), "the host gives no random numbers");
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        self.fill_bytes(bytes);
        Ok(())
    }
}

impl CryptoRng for HostRandom {}

/// The host's time since 1970.
pub fn host_date() -> Option<Duration> {
    sys_time().ok().map(|seconds| Duration::from_secs(seconds as u64))
}
