//! Standard input as a stream, whatever it is.

use super::blocking_mode::{reopen, without_blocking};
use super::kind::Kind;
use super::{raw, source};
use crate::error::os_error;
use ioratio_core::Error;
use ioratio_core::port::Medium;
use polling::{Event, Poller};
use rustix::fs::{FileType, fstat};
use rustix::stdio::stdin;
use socket2::Socket;
use std::io;
use std::os::fd::OwnedFd;

/// The descriptor to watch. Closing it leaves the process its standard input.
pub(super) fn open() -> io::Result<(Socket, Kind)> {
    let input = Socket::from(stdin().try_clone_to_owned()?);
    let kind = match source::role(&input) {
        Some((Kind::Terminal(_), _)) => Kind::TerminalInput,
        Some((Kind::Pipe, _)) => Kind::Pipe,
        // It may be standard output too, so it is only read, and never shut down or reset.
        Some((_, Medium::Socket)) => return Ok((input, Kind::Unix)),
        Some(_) => return Err(io::ErrorKind::Unsupported.into()),
        None if is_device_that_can_be_watched(&input)? => return Ok((input, Kind::Pipe)),
        // A file is always ready, and so is a pipe without a writer, which can be watched for it.
        None => return Ok((OwnedFd::from(io::pipe()?.0).into(), Kind::FileInput)),
    };
    Ok((reopen(&input, kind).unwrap_or(input), kind))
}

pub(super) fn read_file(buffer: &mut [u8]) -> Result<usize, Error> {
    without_blocking(stdin(), || rustix::io::read(stdin(), buffer)).map_err(os_error)
}

/// An input device can be, and `/dev/null` cannot.
fn is_device_that_can_be_watched(input: &Socket) -> io::Result<bool> {
    if FileType::from_raw_mode(fstat(input)?.st_mode) != FileType::CharacterDevice {
        return Ok(false);
    }
    let poller = Poller::new()?;
    Ok(raw::watch(&poller, input, Event::readable(0)).and_then(|()| poller.delete(input)).is_ok())
}
