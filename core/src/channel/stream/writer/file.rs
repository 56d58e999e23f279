//! Sending a file. The handler keeps the file and its place in it, so the stream needs no room for them.

use super::{Io, Writer};
use crate::base::error::Error;
use core::ops::Range;
use std::fs::File;

/// The most for one `sendfile`, so that a peer which reads very fast cannot hold the loop.
const MOST_BYTES_A_SEND: u64 = 1 << 20;
/// One TLS record.
const COPIED_BYTES: usize = 16 << 10;

impl Writer {
    /// Sends what fits. Each round is one of the sends that a flush allows, or fills the queue.
    pub fn send_file(
        &mut self,
        io: &mut Io<'_, '_>,
        file: &File,
        range: &mut Range<u64>,
    ) -> Result<(), Error> {
        self.send_queue(io);
        while !range.is_empty() {
            if !io.wire.may_send_files() || io.phase.is_failing() {
                return self.copy_file(io, file, range);
            }
            if self.queue.len() > 0 || !self.may_send(io) {
                self.note_refusal(io);
                break;
            }
            let len = (range.end - range.start).min(MOST_BYTES_A_SEND) as usize;
            match io.wire.send_file(file, range.start, len) {
                result @ (Ok(1..) | Err(Error::WouldBlock)) => {
                    range.start += self.note_send(io, result, len) as u64;
                }
                // Copying tells whose fault it is: the file's, the peer's, or the system's, which
                // cannot send this kind of file.
                _ => return self.copy_file(io, file, range),
            }
        }
        Ok(())
    }

    fn copy_file(
        &mut self,
        io: &mut Io<'_, '_>,
        file: &File,
        range: &mut Range<u64>,
    ) -> Result<(), Error> {
        let mut buffer = [0; COPIED_BYTES];
        while !range.is_empty() {
            let len = (range.end - range.start).min(COPIED_BYTES as u64) as usize;
            let read = read_at(file, &mut buffer[..len], range.start)?;
            if read == 0 {
                return Err(Error::FileEnded);
            }
            let taken = self.write_some(io, &buffer[..read]);
            range.start += taken as u64;
            if taken < read {
                self.note_refusal(io);
                break;
            }
        }
        Ok(())
    }
}

/// Several connections can send one file, so its own position is not used.
fn read_at(file: &File, buffer: &mut [u8], at: u64) -> std::io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, at);
    #[cfg(windows)]
    std::os::windows::fs::FileExt::seek_read(file, buffer, at)
}
