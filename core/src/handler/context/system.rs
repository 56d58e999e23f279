//! What the context can do only under an operating system.

use super::Context;
use crate::base::error::Error;
use crate::base::id::Id;
use crate::connection::options::Options;
use crate::handler::Handler;
use core::net::{IpAddr, SocketAddr};
use core::ops::Range;
use std::fs::File;

/// One TLS record.
const COPIED_BYTES: usize = 16 << 10;

/// # With an operating system
impl<H: Handler> Context<'_, H> {
    /// Like [`write_some`](Self::write_some), for a range of a file. It sends what the connection
    /// takes now, behind all earlier writes, and moves the start of `range` past that. If some is
    /// left, call it again from [`Handler::on_writability`], and hold later writes back until then.
    ///
    /// On a plain socket the kernel moves the bytes, through `sendfile`. Under TLS, on other streams
    /// and on Windows they are copied 16 KiB at a time. Either way the loop waits for the disk if
    /// they are not cached. A file that ends before the range does is [`Error::FileEnded`].
    ///
    /// ```
    /// # use ioratio_core::{Context, Error, Handler, Id};
    /// # use std::{fs::File, ops::Range};
    /// /// Call this to begin, and whenever the connection turns writable.
    /// fn send<H: Handler>(cx: &mut Context<H>, id: Id, file: &File, rest: &mut Range<u64>) -> Result<(), Error> {
    ///     cx.send_file(id, file, rest)?;
    ///     if rest.is_empty() { cx.close(id) } else { Ok(()) }
    /// }
    /// ```
    pub fn send_file(&mut self, id: Id, file: &File, range: &mut Range<u64>) -> Result<(), Error> {
        if !self.core.send_file(id, file, range, &mut self.memory)? {
            return Ok(());
        }
        let mut buffer = [0; COPIED_BYTES];
        while !range.is_empty() {
            let len = (range.end - range.start).min(COPIED_BYTES as u64) as usize;
            let read = read_at(file, &mut buffer[..len], range.start)?;
            if read == 0 {
                return Err(Error::FileEnded);
            }
            let taken = self.write_some(id, &buffer[..read])?;
            range.start += taken as u64;
            if taken < read {
                break;
            }
        }
        Ok(())
    }

    /// Like [`send_to`](Self::send_to), from one of this machine's addresses. Use it for an answer
    /// that is sent later, with its question's [`local_ip`](crate::Datagram::local_ip). Outside Linux
    /// it is [`Error::Unsupported`].
    pub fn send_from(
        &mut self,
        id: Id,
        bytes: &[u8],
        local: IpAddr,
        receiver: SocketAddr,
    ) -> Result<(), Error> {
        self.core.send_to(id, bytes, Some(local), receiver)
    }

    /// Whether so many connections with these options could be opened now. For a loop's own adapter.
    pub fn check_room_for(&mut self, connections: usize, options: &Options) -> Result<(), Error> {
        self.check_not_ended()?;
        self.core.check_room(connections)?;
        self.core.check_profile(options)
    }
}

/// Several connections can send one file, so its own position is not used.
fn read_at(file: &File, buffer: &mut [u8], at: u64) -> std::io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, at);
    #[cfg(windows)]
    std::os::windows::fs::FileExt::seek_read(file, buffer, at)
}
