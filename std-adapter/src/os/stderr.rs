//! Writing a report to standard error, without blocking the loop on a pipe that nobody reads.

use std::fmt;
use std::io::{Cursor, Write};

/// Every system takes this much into a pipe in one piece.
const LONGEST_LINE: usize = 512;

pub(super) fn write_line(line: fmt::Arguments<'_>) {
    let mut text = Cursor::new([0; LONGEST_LINE]);
    // A longer one is cut.
    let _ = text.write_fmt(line);
    let len = (text.position() as usize).min(LONGEST_LINE - 1);
    let mut text = text.into_inner();
    // An error's message may hold a peer's text, which must not start lines of its own.
    text[..len].iter_mut().filter(|byte| byte.is_ascii_control()).for_each(|byte| *byte = b' ');
    text[len] = b'\n';
    if has_room() {
        // There is nowhere left to tell of this failing.
        let _ = std::io::stderr().write_all(&text[..=len]);
    }
}

#[cfg(posix)]
fn has_room() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let mut polled = [PollFd::from_borrowed_fd(rustix::stdio::stderr(), PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())) != Ok(0)
}

#[cfg(not(posix))]
fn has_room() -> bool {
    true
}
