//! The settings of a serial port that are not in its termios.

use rustix::io::Result;
use std::os::fd::OwnedFd;

/// Returns whether the driver now turns the transmitter on for each write. A port that did so
/// already keeps its polarity and delays, which a device tree may set.
#[cfg(target_os = "linux")]
pub(in crate::os) fn turn_rs485_on(port: &OwnedFd) -> Result<bool> {
    use rustix::ioctl::{Getter, Opcode, Updater, ioctl};

    /// `struct serial_rs485`, whose first word holds the flags.
    type Settings = [u32; 8];
    const ENABLED: u32 = 1;
    const RTS_ON_SEND: u32 = 2;
    /// `TIOCGRS485` and `TIOCSRS485`. libc has those of MIPS only with musl.
    #[cfg(any(target_arch = "mips", target_arch = "mips64"))]
    const CALLS: [Opcode; 2] = [0x4020_542e, 0xc020_542f_u32 as _];
    #[cfg(not(any(target_arch = "mips", target_arch = "mips64")))]
    const CALLS: [Opcode; 2] = [libc::TIOCGRS485 as _, libc::TIOCSRS485 as _];

    // SAFETY: the call stores one such structure, and does nothing else.
    let is_on =
        || Ok(unsafe { ioctl(port, Getter::<{ CALLS[0] }, Settings>::new()) }?[0] & ENABLED != 0);
    if !is_on()? {
        let mut settings: Settings = [ENABLED | RTS_ON_SEND, 0, 0, 0, 0, 0, 0, 0];
        // SAFETY: the call reads one such structure, and writes back what it has taken.
        unsafe { ioctl(port, Updater::<{ CALLS[1] }, Settings>::new(&mut settings)) }?;
    }
    is_on()
}

#[cfg(not(target_os = "linux"))]
pub(in crate::os) fn turn_rs485_on(_: &OwnedFd) -> Result<bool> {
    Ok(false)
}

#[cfg(target_vendor = "apple")]
pub(in crate::os) fn set_any_speed(port: &OwnedFd, baud: u32) -> Result<()> {
    use rustix::ioctl::{Opcode, Setter, ioctl};

    const IOSSIOSPEED: Opcode = 0x8004_5402;

    // SAFETY: the call reads one 32-bit speed, and does nothing else.
    unsafe { ioctl(port, Setter::<IOSSIOSPEED, u32>::new(baud)) }
}
