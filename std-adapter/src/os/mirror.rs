//! The one pipe through which Linux passes bytes without copying them.
//!
//! It lets the loop peek another pipe, which has no such call, and relay between two sockets.

use super::blocking_mode::without_blocking;
use super::raw;
use crate::error::os_error;
use ioratio_core::Error;
use rustix::pipe::{SpliceFlags, fcntl_getpipe_size, fcntl_setpipe_size, splice, tee};
use socket2::Socket;
use std::io::{self, PipeReader, PipeWriter, Read};

/// A pipe holds a number of pieces, not of bytes, and from a network each is one packet.
const RELAY_PIPE_BYTES: usize = 256 << 10;

/// It is empty between calls. A loop makes it when it is first needed.
#[derive(Default)]
pub(super) struct Mirror(Option<(PipeReader, PipeWriter)>);

impl Mirror {
    pub fn open(&mut self) -> io::Result<&PipeWriter> {
        let ends = match self.0.take() {
            Some(ends) => ends,
            // Past the user's allowance it keeps its default size.
            None => io::pipe().inspect(|ends| _ = fcntl_setpipe_size(&ends.1, RELAY_PIPE_BYTES))?,
        };
        Ok(&self.0.insert(ends).1)
    }

    /// See [`Sockets::splice`](ioratio_core::port::Sockets::splice).
    pub fn relay(
        &self,
        from: &Socket,
        to: &Socket,
        unsent: &mut [u8],
    ) -> Option<(usize, Result<usize, Error>)> {
        let (mut reader, writer) = self.0.as_ref().map(|ends| (&ends.0, &ends.1))?;
        let taken = splice(from, None, writer, None, unsent.len(), SpliceFlags::NONBLOCK)
            .ok()
            .filter(|&it| it > 0)?;
        let sent = without_blocking(to, || raw::splice_to(reader, to, taken));
        let drained = reader.read_exact(&mut unsent[..taken - sent.unwrap_or(0)]);
        Some((taken, drained.map_err(os_error).and(sent.map_err(os_error))))
    }

    /// Makes it able to hold all that `pipe` can.
    pub fn prepare_for(&mut self, pipe: &Socket) -> io::Result<()> {
        let writer = self.open()?;
        let size = fcntl_getpipe_size(pipe)?;
        if size > fcntl_getpipe_size(writer)? {
            fcntl_setpipe_size(writer, size)?;
        }
        Ok(())
    }

    pub fn peek(&self, pipe: &Socket, buffer: &mut [u8]) -> io::Result<usize> {
        let (reader, writer) = self.0.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        let count = tee(pipe, writer, buffer.len(), SpliceFlags::NONBLOCK)?;
        (&*reader).read_exact(&mut buffer[..count]).map(|()| count)
    }
}
