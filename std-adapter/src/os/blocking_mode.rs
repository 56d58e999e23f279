//! Reading and writing a pipe or a terminal without blocking, and without changing it for others.
//!
//! Being non-blocking is shared by all duplicates of a descriptor. A shell gives one terminal to a
//! program as both its input and its output, and then to the next program. Making the input
//! non-blocking would make printing fail.

use super::kind::Kind;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{Result, ioctl_fionbio, retry_on_intr};
use socket2::Socket;
use std::os::fd::AsFd;

/// Which of the `wanted` events a descriptor has, without waiting. A hang-up and an error always count.
pub(super) fn events_now(descriptor: impl AsFd, wanted: PollFlags) -> Result<PollFlags> {
    let mut polled = [PollFd::new(&descriptor, wanted)];
    retry_on_intr(|| poll(&mut polled, Some(&Timespec::default())))?;
    Ok(polled[0].revents())
}

/// Makes one call in non-blocking mode. A descriptor that is blocking is so again afterwards.
pub(super) fn without_blocking<R>(
    descriptor: impl AsFd,
    call: impl FnOnce() -> Result<R>,
) -> Result<R> {
    if fcntl_getfl(&descriptor)?.contains(OFlags::NONBLOCK) {
        return call();
    }
    ioctl_fionbio(&descriptor, true)?;
    let result = call();
    // The call's bytes must not be lost for this.
    let _ = ioctl_fionbio(&descriptor, false);
    result
}

/// The same pipe or terminal, opened afresh as non-blocking, so that not even the moment of a call
/// shows to others.
#[cfg(target_os = "linux")]
pub(super) fn reopen(shared: &Socket, kind: Kind) -> Option<Socket> {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    if kind != Kind::Pipe && !is_for_people(shared) {
        return None;
    }
    let mut path = [0; 32];
    write!(&mut path[..], "/proc/self/fd/{}", shared.as_raw_fd()).ok()?;
    let path = std::ffi::CStr::from_bytes_until_nul(&path).ok()?;
    let flags = fcntl_getfl(shared).ok()? | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let own = rustix::fs::open(path, flags, rustix::fs::Mode::empty()).ok()?;
    // A named pipe tells no newcomer that its last writer has left, and a terminal that has hung
    // up would be a new one.
    events_now(shared, PollFlags::empty()).ok()?.is_empty().then(|| own.into())
}

/// Elsewhere `/dev/fd` only duplicates a descriptor.
#[cfg(not(target_os = "linux"))]
pub(super) fn reopen(_: &Socket, _: Kind) -> Option<Socket> {
    None
}

/// Whether a terminal is a pseudo-terminal's user end or a virtual console. Opening a serial port
/// again would raise its modem lines, and opening `/dev/ptmx` again would make a new terminal.
#[cfg(target_os = "linux")]
fn is_for_people(terminal: &Socket) -> bool {
    use rustix::fs::{fstat, major, minor};

    fstat(terminal).is_ok_and(|it| {
        matches!((major(it.st_rdev), minor(it.st_rdev)), (136..=143, _) | (4, 1..=63))
    })
}
