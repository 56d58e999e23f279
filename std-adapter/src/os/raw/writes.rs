//! Writes that have no flag against SIGPIPE: to a pipe, and from a file or a pipe.

use rustix::io::Result;
use socket2::Socket;
use std::fs::File;

pub(in crate::os) fn write_pipe(pipe: &Socket, bytes: &[u8]) -> Result<usize> {
    without_sigpipe(|| rustix::io::write(pipe, bytes))
}

#[cfg(target_os = "linux")]
pub(in crate::os) fn splice_to(
    pipe: &std::io::PipeReader,
    socket: &Socket,
    len: usize,
) -> Result<usize> {
    use rustix::pipe::{SpliceFlags, splice};

    without_sigpipe(|| splice(pipe, None, socket, None, len, SpliceFlags::NONBLOCK))
}

/// Has the kernel send up to `len` bytes of a file. Zero is the file's end.
#[cfg(target_os = "linux")]
pub(in crate::os) fn send_file(
    socket: &Socket,
    file: &File,
    mut at: u64,
    len: usize,
) -> Result<usize> {
    without_sigpipe(|| rustix::fs::sendfile(socket, file, Some(&mut at), len))
}

/// The same. These systems report a part that has been sent together with an error.
#[cfg(any(target_vendor = "apple", target_os = "freebsd", target_os = "dragonfly"))]
pub(in crate::os) fn send_file(socket: &Socket, file: &File, at: u64, len: usize) -> Result<usize> {
    use rustix::io::Errno;
    use std::os::fd::AsRawFd;
    use std::ptr::null_mut;

    let (socket, file) = (socket.as_raw_fd(), file.as_raw_fd());
    let at = libc::off_t::try_from(at).map_err(|_| Errno::INVAL)?;
    without_sigpipe(|| {
        // macOS reads the length from it. Both leave it alone when they refuse the arguments.
        let mut sent = if cfg!(target_vendor = "apple") { len as libc::off_t } else { 0 };
        // SAFETY: both descriptors are open, and the only pointer is to a local.
        let status = unsafe {
            #[cfg(target_vendor = "apple")]
            let status = libc::sendfile(file, socket, at, &mut sent, null_mut(), 0);
            #[cfg(not(target_vendor = "apple"))]
            let status = libc::sendfile(file, socket, at, len, null_mut(), &mut sent, 0);
            status
        };
        match Errno::from_io_error(&std::io::Error::last_os_error()).filter(|_| status != 0) {
            Some(Errno::AGAIN | Errno::INTR) if sent > 0 => Ok(sent as usize),
            Some(error) => Err(error),
            None => Ok(sent as usize),
        }
    })
}

#[cfg(target_os = "netbsd")]
pub(in crate::os) fn send_file(_: &Socket, _: &File, _: u64, _: usize) -> Result<usize> {
    Err(rustix::io::Errno::NOSYS)
}

/// Unless the process ignores the signal, as a Rust program does from its start, it is blocked on
/// this thread, and taken if it came.
#[cfg(not(target_vendor = "apple"))]
fn without_sigpipe(write: impl FnOnce() -> Result<usize>) -> Result<usize> {
    use libc::{SIG_BLOCK, SIG_IGN, SIG_SETMASK, SIGPIPE};

    // SAFETY: all zeros is a valid `sigaction` and `sigset_t`, every pointer is to a local, and the
    // thread's mask is put back. `sigwait` returns at once, since the signal is pending.
    unsafe {
        let mut action = std::mem::zeroed::<libc::sigaction>();
        libc::sigaction(SIGPIPE, std::ptr::null(), &mut action);
        if action.sa_sigaction == SIG_IGN {
            return write();
        }
        let [mut sigpipe, mut old_mask, mut pending] = std::mem::zeroed::<[libc::sigset_t; 3]>();
        libc::sigemptyset(&mut sigpipe);
        libc::sigaddset(&mut sigpipe, SIGPIPE);
        libc::pthread_sigmask(SIG_BLOCK, &sigpipe, &mut old_mask);
        let written = write();
        if libc::sigpending(&mut pending) == 0
            && libc::sigismember(&pending, SIGPIPE) == 1
            // A host that blocks the signal itself also collects it itself.
            && libc::sigismember(&old_mask, SIGPIPE) == 0
        {
            libc::sigwait(&sigpipe, &mut 0);
        }
        libc::pthread_sigmask(SIG_SETMASK, &old_mask, std::ptr::null_mut());
        written
    }
}

/// Here each descriptor has had its SIGPIPE turned off.
#[cfg(target_vendor = "apple")]
fn without_sigpipe(write: impl FnOnce() -> Result<usize>) -> Result<usize> {
    write()
}

/// Turns SIGPIPE off for one pipe.
#[cfg(target_vendor = "apple")]
pub(in crate::os) fn forbid_sigpipe(descriptor: &Socket) -> std::io::Result<()> {
    use std::os::fd::AsRawFd;
    const F_SETNOSIGPIPE: std::ffi::c_int = 73;

    // SAFETY: the descriptor is open, and this command takes one `int`.
    match unsafe { libc::fcntl(descriptor.as_raw_fd(), F_SETNOSIGPIPE, 1) } {
        -1 => Err(std::io::Error::last_os_error()),
        _ => Ok(()),
    }
}
