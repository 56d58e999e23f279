//! Peeking a pipe, so that one whose handler cannot take its bytes yet holds no buffer.
//!
//! A pipe has no such call. But Linux can copy its content to a second pipe, which is then read.

use rustix::pipe::{SpliceFlags, fcntl_getpipe_size, fcntl_setpipe_size, tee};
use socket2::Socket;
use std::io::{self, PipeReader, PipeWriter, Read};

/// The second pipe, which is empty between calls. A loop makes it when it first reads a pipe.
#[derive(Default)]
pub(super) struct Mirror(Option<(PipeReader, PipeWriter)>);

impl Mirror {
    /// Makes it able to hold all that `pipe` can.
    pub fn prepare_for(&mut self, pipe: &Socket) -> io::Result<()> {
        let (_, writer) = match &mut self.0 {
            Some(ends) => ends,
            none => none.insert(io::pipe()?),
        };
        let size = fcntl_getpipe_size(pipe)?;
        if size > fcntl_getpipe_size(&*writer)? {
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
