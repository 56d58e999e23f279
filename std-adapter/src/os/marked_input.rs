//! The input of a serial port, in which the kernel marks the bytes that were damaged on the line.
//!
//! With `PARMRK`, a byte with a parity or framing error arrives behind `FF 00`, and a break as
//! `FF 00 00`. A good `FF` arrives twice.

use super::kind::Kind;
use super::{Os, terminal};
use ioratio_core::Error;
use ioratio_core::port::Key;
use socket2::Socket;
use std::ops::Range;

const MARK: u8 = 0xFF;

/// What a port's next byte is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marked {
    Plain,
    SecondOfMark,
    Damaged,
}

impl Os {
    /// Reads up to the next damaged byte, which is an [`Error::DamagedInput`] of its own.
    #[inline(never)]
    pub(super) fn read_marked(
        &mut self,
        key: Key,
        mut next: Marked,
        buffer: &mut [u8],
    ) -> Result<usize, Error> {
        let port = self.sockets[key.index()].as_ref().ok_or(Error::UnknownId)?;
        let result = unmark(&mut next, buffer, |room| self.read_ahead.next_byte(key, port, room));
        self.kinds[key.index()] = Kind::Terminal(Some(next));
        result
    }
}

fn unmark(
    next: &mut Marked,
    buffer: &mut [u8],
    mut next_byte: impl FnMut(usize) -> Result<Option<u8>, Error>,
) -> Result<usize, Error> {
    let mut len = 0;
    // A damaged byte behind good ones stays unread, so that the port stays readable.
    while len < buffer.len() && (len == 0 || *next != Marked::Damaged) {
        let byte = match next_byte(buffer.len() - len) {
            Ok(Some(byte)) => byte,
            Err(error) if len == 0 => return Err(error),
            // An end or an error shows again at the next read.
            _ => break,
        };
        match (*next, byte) {
            (Marked::Plain, MARK) => *next = Marked::SecondOfMark,
            (Marked::Plain, _) | (Marked::SecondOfMark, MARK) => {
                (buffer[len], *next) = (byte, Marked::Plain);
                len += 1;
            }
            (Marked::SecondOfMark, _) => *next = Marked::Damaged,
            (Marked::Damaged, _) => {
                *next = Marked::Plain;
                return Err(Error::DamagedInput);
            }
        }
    }
    Ok(len)
}

/// Bytes that were read from a port and not yet passed on. They outlast a read only if it stops at
/// damage, so all ports share this, and the others read a byte at a time meanwhile.
///
/// The selector knows nothing of them. So the kernel's last byte is never read ahead, and keeps the
/// port readable.
pub(super) struct ReadAhead {
    port: Option<Key>,
    bytes: [u8; 512],
    unread: Range<usize>,
}

impl ReadAhead {
    pub fn new() -> Self {
        Self { port: None, bytes: [0; _], unread: 0..0 }
    }

    pub fn forget(&mut self, key: Key) {
        self.port.take_if(|port| *port == key);
    }

    /// `None` is the end of input. It reads no further ahead than `room`.
    fn next_byte(&mut self, key: Key, port: &Socket, room: usize) -> Result<Option<u8>, Error> {
        if self.port.is_none() || self.unread.is_empty() {
            let waiting = rustix::io::ioctl_fionread(port).unwrap_or(0) as usize;
            let wanted = waiting.saturating_sub(1).clamp(1, room.min(self.bytes.len()));
            self.unread = 0..terminal::read(port, &mut self.bytes[..wanted])?;
            self.port = Some(key);
        }
        if self.port == Some(key) {
            return Ok(self.unread.next().map(|place| self.bytes[place]));
        }
        let mut byte = [0];
        Ok((terminal::read(port, &mut byte)? > 0).then_some(byte[0]))
    }
}
