//! What Linux tells of a socket's buffers, and the options for them that no crate wraps.

use rustix::ioctl::{Getter, Opcode, ioctl};
use socket2::Socket;
use std::ffi::c_int;
use std::io;
use std::os::fd::AsRawFd;

/// Bytes that a TCP socket has not sent yet.
pub(in crate::os) fn unsent_len(socket: &Socket) -> io::Result<usize> {
    // SAFETY: SIOCOUTQNSD stores one `int` and does nothing else.
    let len = unsafe { ioctl(socket, Getter::<{ libc::SIOCOUTQNSD as Opcode }, c_int>::new()) }?;
    Ok(usize::try_from(len).unwrap_or(0))
}

/// A socket's send buffer, in bytes that include the kernel's bookkeeping.
pub(in crate::os) struct SendMemory {
    pub limit: usize,
    /// What TCP counts against the limit.
    pub queued: usize,
    /// What a Unix socket counts against the limit.
    pub allocated: usize,
}

pub(in crate::os) fn send_memory(socket: &Socket) -> io::Result<SendMemory> {
    const WORDS: usize = libc::SK_MEMINFO_WMEM_QUEUED as usize + 1;
    let words = option_words::<WORDS>(socket, libc::SOL_SOCKET, libc::SO_MEMINFO)?;
    let word = |place: c_int| words[place as usize] as usize;
    Ok(SendMemory {
        limit: word(libc::SK_MEMINFO_SNDBUF),
        queued: word(libc::SK_MEMINFO_WMEM_QUEUED),
        allocated: word(libc::SK_MEMINFO_WMEM_ALLOC),
    })
}

/// Has a socket's send buffer hold `bytes`, unless its owner has set its size. Setting one stops the
/// kernel's own tuning, and only from Linux 5.14 on can that be seen and undone.
pub(in crate::os) fn widen_send_buffer(socket: &Socket, bytes: usize) -> io::Result<()> {
    const SEND_BUFFER_IS_LOCKED: u32 = 1;

    let [locks] = option_words(socket, libc::SOL_SOCKET, libc::SO_BUF_LOCK)?;
    if locks & SEND_BUFFER_IS_LOCKED != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    socket.set_send_buffer_size(bytes)?;
    set_option(socket, libc::SOL_SOCKET, libc::SO_BUF_LOCK, locks as _)
}

/// How long ago a TCP socket last sent data, and last received an acknowledgement.
pub(in crate::os) fn millis_since_data_sent_and_acknowledged(
    socket: &Socket,
) -> io::Result<(u32, u32)> {
    const SENT: usize = std::mem::offset_of!(libc::tcp_info, tcpi_last_data_sent) / 4;
    const ACKNOWLEDGED: usize = std::mem::offset_of!(libc::tcp_info, tcpi_last_ack_recv) / 4;
    let words = option_words::<{ ACKNOWLEDGED + 1 }>(socket, libc::IPPROTO_TCP, libc::TCP_INFO)?;
    Ok((words[SENT], words[ACKNOWLEDGED]))
}

/// Sets how many bytes make a socket readable. The kernel lowers it to what the socket can hold.
pub(in crate::os) fn set_receive_low_water(socket: &Socket, bytes: usize) -> io::Result<()> {
    let mark = bytes.try_into().unwrap_or(c_int::MAX);
    set_option(socket, libc::SOL_SOCKET, libc::SO_RCVLOWAT, mark)
}

/// The start of a socket option that holds only numbers.
fn option_words<const N: usize>(
    socket: &Socket,
    level: c_int,
    name: c_int,
) -> io::Result<[u32; N]> {
    let mut words = [0; N];
    let mut len = size_of_val(&words) as libc::socklen_t;
    let start = words.as_mut_ptr().cast();
    // SAFETY: the descriptor is open, the kernel stores at most `len` bytes, and any are valid.
    match unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, start, &mut len) } {
        -1 => Err(io::Error::last_os_error()),
        _ if (len as usize) < size_of_val(&words) => Err(io::ErrorKind::Unsupported.into()),
        _ => Ok(words),
    }
}

pub(super) fn set_option(
    socket: &Socket,
    level: c_int,
    name: c_int,
    value: c_int,
) -> io::Result<()> {
    let (start, len) = ((&raw const value).cast(), size_of_val(&value) as libc::socklen_t);
    // SAFETY: the descriptor is open, and the kernel reads one `int` from a local.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, start, len) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
