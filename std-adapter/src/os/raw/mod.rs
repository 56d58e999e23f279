//! The calls on descriptors that have no safe form. The crate's `unsafe` is in this folder, but
//! for one borrow of tokio's descriptor.

#![allow(unsafe_code)]

mod datagrams;
#[cfg(all(posix, feature = "serial"))]
mod serial;
#[cfg(target_os = "linux")]
mod socket_options;
#[cfg(posix)]
mod writes;

pub(super) use self::datagrams::{ask_for_local_addresses, receive_from, send_from};
#[cfg(all(posix, feature = "serial"))]
pub(super) use self::serial::*;
#[cfg(target_os = "linux")]
pub(super) use self::socket_options::*;
#[cfg(posix)]
pub(super) use self::writes::*;
use polling::{Event, PollMode, Poller};
use socket2::Socket;
use std::io;

/// Watches a socket of the table, in level mode.
pub(super) fn watch(poller: &Poller, socket: &Socket, event: Event) -> io::Result<()> {
    // SAFETY: `polling` wants a source deleted before it is closed. The table owns every socket
    // that comes here. The loop clears a key's interest, which deletes it, before it detaches the
    // key, and dropping the table deletes the rest.
    let added = unsafe { poller.add_with_mode(socket, event, PollMode::Level) };
    // Outside Linux `polling` remembers a source that it failed to add, and would refuse the next
    // one with the same number.
    added.inspect_err(|_| drop(poller.delete(socket)))
}

/// Watches the pipe that ends a portable wait, in level mode.
#[cfg(posix)]
pub(super) fn watch_pipe(poller: &Poller, pipe: &io::PipeReader, key: usize) -> io::Result<()> {
    // SAFETY: `Os` owns both, and drops its poller before its waiter, which keeps the pipe open.
    unsafe { poller.add_with_mode(pipe, Event::readable(key), PollMode::Level) }
}

/// Has the poller that a host sleeps on watch the loop's own.
#[cfg(poller_descriptor)]
pub(super) fn watch_poller(outer: &Poller, inner: &Poller) -> io::Result<()> {
    // SAFETY: `Os` owns both, and deletes the inner one before it replaces or drops it.
    unsafe { outer.add_with_mode(inner, Event::readable(0), PollMode::Level) }
}

/// Adds a signal handler that raises `flag` on a loop or, with none, tells it to shut down.
#[cfg(feature = "signals")]
pub(crate) fn hook_signal<T: Send>(
    signal: std::ffi::c_int,
    inbox: std::sync::Arc<crate::inbox::SharedInbox<T>>,
    flag: Option<ioratio_core::Flag>,
) -> io::Result<signal_hook::SigId> {
    let handler = move || match flag {
        Some(flag) => ioratio_core::port::InboxExt::raise_flag(&*inbox, flag),
        None => inbox.note_signal(signal == signal_hook::consts::SIGINT),
    };
    // SAFETY: the handler must be async-signal-safe. It changes atomics and calls `AnyInbox::wake`,
    // which is bound to be: it neither waits, allocates nor panics.
    unsafe { signal_hook::low_level::register(signal, handler) }
}

/// Watches an eventfd or a timerfd, in edge mode.
#[cfg(epoll)]
pub(super) fn watch_edges(
    poller: &Poller,
    fd: &std::os::fd::OwnedFd,
    key: usize,
) -> io::Result<()> {
    // SAFETY: the descriptor is open, and with epoll `polling` asks for nothing more: the kernel
    // forgets a descriptor when it is closed.
    unsafe { poller.add_with_mode(fd, Event::readable(key), PollMode::Edge) }
}

/// Bytes that a terminal has not sent or, on Linux, that a TCP socket's peer has not acknowledged.
#[cfg(posix)]
pub(super) fn output_queue_len(socket: &Socket) -> io::Result<usize> {
    use rustix::ioctl::{Getter, Opcode, ioctl};
    use std::ffi::c_int;

    // SAFETY: TIOCOUTQ, which sockets know as SIOCOUTQ, stores one `int` and does nothing else.
    let len = unsafe { ioctl(socket, Getter::<{ libc::TIOCOUTQ as Opcode }, c_int>::new()) }?;
    Ok(usize::try_from(len).unwrap_or(0))
}

#[cfg(not(posix))]
pub(super) fn output_queue_len(_: &Socket) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether a UART still has bits in its FIFO or its shift register. Not every driver can tell.
#[cfg(target_os = "linux")]
pub(super) fn is_transmitting(port: &Socket) -> bool {
    use rustix::ioctl::{Getter, Opcode, ioctl};
    use std::ffi::c_uint;
    const TIOCSER_TEMT: c_uint = 1;

    // SAFETY: TIOCSERGETLSR stores one `unsigned int` and does nothing else.
    let status = unsafe { ioctl(port, Getter::<{ libc::TIOCSERGETLSR as Opcode }, c_uint>::new()) };
    status.is_ok_and(|status| status & TIOCSER_TEMT == 0)
}

#[cfg(all(posix, not(target_os = "linux")))]
pub(super) fn is_transmitting(_: &Socket) -> bool {
    false
}

/// Whether a descriptor is a socket that the process was started with.
#[cfg(posix)]
pub(super) fn check_inherited(number: std::os::fd::RawFd) -> io::Result<()> {
    let refuse = |kind, cause| {
        Err(io::Error::new(kind, format!("descriptor {number} was announced, but {cause}")))
    };
    // SAFETY: the command only reads flags, and fails for a number that is not open.
    if unsafe { libc::fcntl(number, libc::F_GETFD) } != 0 {
        return refuse(io::ErrorKind::NotFound, "not inherited");
    }
    // SAFETY: it is open, and is only looked at.
    let descriptor = unsafe { std::os::fd::BorrowedFd::borrow_raw(number) };
    rustix::net::sockopt::socket_type(descriptor)
        .map(drop)
        .or_else(|_| refuse(io::ErrorKind::InvalidInput, "is no socket"))
}

/// Takes over such a descriptor. The process's own children will not get it.
#[cfg(posix)]
pub(super) fn take_inherited(number: std::os::fd::RawFd) -> io::Result<std::os::fd::OwnedFd> {
    use std::os::fd::{FromRawFd, OwnedFd};

    check_inherited(number)?;
    // SAFETY: it is open, and nothing else in the process owns it. What the process has opened for
    // itself is marked close-on-exec, and so is this one from now on.
    let descriptor = unsafe { OwnedFd::from_raw_fd(number) };
    rustix::io::fcntl_setfd(&descriptor, rustix::io::FdFlags::CLOEXEC)?;
    Ok(descriptor)
}

/// A kqueue that turns readable when the process exits.
#[cfg(kqueue)]
pub(super) fn queue_for_exit(
    pid: rustix::process::Pid,
) -> rustix::io::Result<std::os::fd::OwnedFd> {
    use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};

    let queue = kqueue()?;
    rustix::io::fcntl_setfd(&queue, rustix::io::FdFlags::CLOEXEC)?;
    let exit = EventFilter::Proc { pid, flags: ProcessEvents::EXIT };
    let changes = [Event::new(exit, EventFlags::ADD, std::ptr::null_mut())];
    // SAFETY: the filter names no descriptor that could be closed before the queue is.
    unsafe { kevent(&queue, &changes, &mut [] as &mut [Event], None) }?;
    Ok(queue)
}
