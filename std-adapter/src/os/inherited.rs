//! Listeners that the process was started with.

use super::raw;
use super::source::Source;
use ioratio_core::port::Medium;
use rustix::stdio;
use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// `SD_LISTEN_FDS_START`.
const FIRST_OF_SYSTEMD: RawFd = 3;

/// The sockets that this process was started with, for
/// [`adopt_listener`](crate::Context::adopt_listener). Only the first call gets any.
///
/// They are those that systemd's socket activation passes, in the order of the socket unit. Without
/// those, it is standard input if that is a listener. A server passes its listener to its successor
/// that way, with [`Command::stdin`](std::process::Command::stdin), and so does inetd. Standard
/// input is `/dev/null` afterwards.
///
/// ```
/// # use ioratio_std::{Builder, Handler, Options, inherited_listeners};
/// # struct Server;
/// # impl Handler for Server { type State = (); type Task = (); type Timer = (); }
/// let mut event_loop = Builder::new().build(Server)?;
/// match inherited_listeners()?.pop() {
///     Some(listener) => event_loop.context().adopt_listener(listener, &Options::new())?,
///     None => event_loop.context().listen(([127, 0, 0, 1], 0))?,
/// };
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn inherited_listeners() -> io::Result<Vec<Source>> {
    static ARE_TAKEN: AtomicBool = AtomicBool::new(false);
    if ARE_TAKEN.swap(true, Relaxed) {
        return Ok(Vec::new());
    }
    let number = |name| std::env::var(name).ok()?.parse::<u32>().ok();
    // A child of the process that systemd meant inherits the variables, but not the sockets.
    if let Some(count) = number("LISTEN_FDS")
        && number("LISTEN_PID") == Some(std::process::id())
    {
        let descriptors = (FIRST_OF_SYSTEMD..).take(count as usize);
        descriptors.clone().try_for_each(raw::check_inherited)?;
        return descriptors.map(|it| raw::take_inherited(it).map(Source::from)).collect();
    }
    let listener = |descriptor: BorrowedFd<'_>| {
        let source = Source::from(descriptor.try_clone_to_owned()?);
        io::Result::Ok(matches!(source.role, Some((_, Medium::Listener))).then_some(source))
    };
    let Some(input) = listener(stdio::stdin())? else { return Ok(Vec::new()) };
    // Otherwise it would stay open after its close, and in every child. inetd passes it three times.
    let null = File::options().read(true).write(true).open("/dev/null")?;
    stdio::dup2_stdin(&null)?;
    if listener(stdio::stdout())?.is_some() {
        stdio::dup2_stdout(&null)?;
    }
    if listener(stdio::stderr())?.is_some() {
        stdio::dup2_stderr(&null)?;
    }
    Ok(vec![input])
}
