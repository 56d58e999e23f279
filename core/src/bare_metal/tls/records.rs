//! The stream under `embedded-tls`. It keeps from that crate what the crate handles badly.
//!
//! - A read that is cancelled in the middle of a record loses its place. So a short record is handed
//!   over only when it is whole, and a read cancelled in a long one fails the stream.
//! - After a write that is cancelled, the next record is encrypted with the same nonce, which gives
//!   away the authentication key. So that fails the stream too.
//! - It panics on a handshake record in plain text after the handshake, which anybody on the path
//!   can send, and on an encrypted record with no content. Both are refused here.
//! - It panics on most encrypted handshake messages after the handshake. Only the cipher sees those,
//!   and it keeps no state. So each record after the handshake carries a mark for it.

use embedded_io_async::{Error as _, ErrorKind, ErrorType, Read, Write};

/// A record's type, version and length.
const HEADER_BYTES: usize = 5;
/// Enough for acknowledgements and session tickets.
const SHORT_RECORD_BYTES: usize = 512;
const CHANGE_CIPHER_SPEC: u8 = 20;
const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
const ENCRYPTED: u8 = 23;
/// The true type, and the tag.
const LEAST_ENCRYPTED_BYTES: usize = 17;

/// Where a header has the first byte of its version, and what stands there on the wire.
pub const VERSION: (usize, u8) = (1, 3);
/// Stands there in a record that comes after the handshake.
pub const LATE_MARK: u8 = 0xff;

pub struct Records<S> {
    stream: S,
    /// The start of the current record, up to `filled`.
    start: [u8; SHORT_RECORD_BYTES],
    filled: usize,
    /// The bytes of the current record that have been handed over, and that have not.
    given: usize,
    left: usize,
    /// The first record is the server's hello or its refusal, in plain text.
    expects_hello: bool,
    /// The first encrypted record that a client sends ends the handshake.
    is_established: bool,
    /// Set during a call that must not be cancelled, and so left set if it was.
    is_broken: bool,
}

impl<S: Read> Records<S> {
    pub fn new(stream: S) -> Self {
        let start = [0; SHORT_RECORD_BYTES];
        Self {
            stream,
            start,
            filled: 0,
            given: 0,
            left: 0,
            expects_hello: true,
            is_established: false,
            is_broken: false,
        }
    }

    /// Waits for the next record, or for as much of it as fits. At the end of input `left` stays 0.
    async fn next_record(&mut self) -> Result<(), ErrorKind> {
        if self.given > 0 {
            (self.filled, self.given) = (0, 0);
        }
        loop {
            let len = if self.filled < HEADER_BYTES { HEADER_BYTES } else { self.checked_len()? };
            let wanted = len.min(SHORT_RECORD_BYTES);
            if self.filled == wanted {
                (self.left, self.expects_hello) = (len, false);
                if self.is_established {
                    self.start[VERSION.0] = LATE_MARK;
                }
                return Ok(());
            }
            match self.stream.read(&mut self.start[self.filled..wanted]).await {
                Ok(0) => return Ok(()),
                Ok(count) => self.filled += count,
                Err(error) => return Err(error.kind()),
            }
        }
    }

    fn checked_len(&self) -> Result<usize, ErrorKind> {
        let [kind, major, _, high, low, ..] = self.start;
        let len = usize::from(u16::from_be_bytes([high, low]));
        let is_allowed = match kind {
            ENCRYPTED => len >= LEAST_ENCRYPTED_BYTES && major == VERSION.1,
            CHANGE_CIPHER_SPEC => true,
            ALERT | HANDSHAKE => self.expects_hello,
            _ => false,
        };
        if is_allowed { Ok(HEADER_BYTES + len) } else { Err(ErrorKind::InvalidData) }
    }
}

impl<S> ErrorType for Records<S> {
    type Error = ErrorKind;
}

impl<S: Read> Read for Records<S> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        if self.is_broken {
            return Err(ErrorKind::BrokenPipe);
        } else if self.left == 0 {
            self.next_record().await?;
        }
        let mut count = buffer.len().min(self.left);
        if self.given < self.filled || count == 0 {
            let held = self.start.get(self.given..self.filled).unwrap_or_default();
            count = count.min(held.len());
            buffer[..count].copy_from_slice(&held[..count]);
        } else {
            self.is_broken = true;
            count = self.stream.read(&mut buffer[..count]).await.map_err(|error| error.kind())?;
            self.is_broken = false;
        }
        self.given += count;
        self.left -= count;
        Ok(count)
    }
}

impl<S: Write> Write for Records<S> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        if core::mem::replace(&mut self.is_broken, true) {
            return Err(ErrorKind::BrokenPipe);
        }
        self.is_established |= !self.expects_hello && bytes.first() == Some(&ENCRYPTED);
        let count = self.stream.write(bytes).await.map_err(|error| error.kind())?;
        self.is_broken = false;
        Ok(count)
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        self.stream.flush().await.map_err(|error| error.kind())
    }
}
