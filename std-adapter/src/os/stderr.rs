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
    let events = super::blocking_mode::events_now(std::io::stderr(), rustix::event::PollFlags::OUT);
    !events.is_ok_and(|events| events.is_empty())
}

#[cfg(not(posix))]
fn has_room() -> bool {
    true
}
