//! One connection's TLS: rustls, and the bytes that wait on either side of it.
//!
//! Records are read into, and encrypted in, a scratch buffer that all sessions share. A session
//! allocates only for what is left over, and frees that as soon as it is used up. No session ever
//! waits for another's memory, which is what isolates a peer that stops in mid-record.

use super::config::SessionSettings;
use super::connection::{Connection, Message, Progress};
use ioratio_core::port::{Key, PeerName, SessionStatus, Sockets};
use ioratio_core::{Error, TlsError};

/// The most content of one record.
const RECORD_CONTENT: usize = 16 * 1024;
/// The longest record, with its header and the most padding that TLS 1.2 allows.
const LONGEST_RECORD: usize = 5 + RECORD_CONTENT + 2048;
/// Records are sent once they pass this, which the fourth whole one does. A send for each would
/// cost a bulk transfer a quarter more CPU.
const ENOUGH_TO_SEND: usize = 3 * RECORD_CONTENT + 1024;
/// rustls wants a handshake message whole, and accepts one of 64 KiB. Its records take a little more.
const LONGEST_MESSAGE: usize = 65 * 1024;
/// Holds an incomplete message and one more read.
pub(super) const SCRATCH_BYTES: usize = LONGEST_MESSAGE + 4 * LONGEST_RECORD;
/// The most that a session takes, besides the plain bytes that a limit covers.
///
/// | What | KiB |
/// |---|--:|
/// | rustls's state, and the peer's certificates | 8 + 64 |
/// | An incomplete message or record | 65 |
/// | Plain bytes beyond those that were asked for | 36 |
/// | The records of one send, if the transport took none | 68 |
///
/// During the handshake there are no plain bytes, and its own messages take their place.
pub(super) const SESSION_BYTES: usize = 241 * 1024;

/// The socket under a session, and the scratch buffer.
pub(super) struct Below<'a> {
    pub sockets: &'a mut dyn Sockets,
    pub key: Key,
    pub scratch: &'a mut [u8],
}

pub(super) struct Session {
    connection: Connection,
    /// The start of a record or of a handshake message.
    incomplete: Vec<u8>,
    /// Decrypted and not read yet.
    plain: Bytes,
    /// Records that the transport has had no room for.
    unsent: Vec<u8>,
    /// What follows `plain`.
    input: Input,
    output: Output,
    has_written: bool,
    low_water: usize,
    needs_close_notify: bool,
    /// Its handshake waits for its turn, and has had so many.
    pub is_waiting: bool,
    pub steps_taken: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Open,
    Ended,
    Failed(Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Open,
    /// close_notify is the last of the unsent records.
    Ending,
    Ended,
    /// The transport has failed under records of TLS's own, such as tickets. That loses nothing of
    /// the handler's, so the input is still delivered, and only a write fails.
    Broken(Error),
}

/// A queue of bytes that holds no allocation while it is empty.
#[derive(Default)]
struct Bytes {
    buffer: Vec<u8>,
    start: usize,
}

impl Bytes {
    fn get(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// It grows by whole records and never by doubling, so that the bound holds.
    fn push(&mut self, bytes: &[u8]) {
        if self.buffer.capacity() - self.buffer.len() < bytes.len() {
            self.buffer.drain(..std::mem::take(&mut self.start));
            self.buffer.reserve_exact(bytes.len().max(self.buffer.len().min(2048)));
        }
        self.buffer.extend_from_slice(bytes);
    }

    fn copy_to(&self, into: &mut [u8]) -> usize {
        let count = self.get().len().min(into.len());
        into[..count].copy_from_slice(&self.get()[..count]);
        count
    }

    fn consume(&mut self, count: usize) {
        self.start += count;
        if self.get().is_empty() {
            *self = Self::default();
        }
    }
}

/// # The handshake
impl Session {
    pub fn new(settings: SessionSettings, name: PeerName<'_>) -> Result<Self, Error> {
        Ok(Self {
            connection: Connection::new(settings.side, name)?,
            incomplete: Vec::new(),
            plain: Bytes::default(),
            unsent: Vec::new(),
            input: Input::Open,
            output: Output::Open,
            has_written: false,
            low_water: 1,
            needs_close_notify: settings.needs_close_notify,
            is_waiting: false,
            steps_taken: 0,
        })
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn send_first(&mut self, plain: &[u8]) {
        (self.unsent, self.has_written) = (plain.to_vec(), !plain.is_empty());
    }

    pub fn receive_first(&mut self, records: &[u8]) -> Result<(), Error> {
        if records.len() > LONGEST_MESSAGE {
            return Err(Error::Tls(TlsError::NotTls));
        }
        self.incomplete = records.to_vec();
        Ok(())
    }

    pub fn handshake(&mut self, below: &mut Below<'_>) -> Result<(), Error> {
        self.receive(below, 0, &mut []);
        let flushed = self.flush(below);
        match self.input {
            // What went wrong behind the handshake's last message belongs to the first read.
            _ if !self.connection.state().is_handshaking() => flushed.map(drop),
            Input::Open => flushed.and(self.check_output()).and(Err(Error::WouldBlock)),
            Input::Ended => Err(Error::Tls(TlsError::Truncated)),
            Input::Failed(error) => Err(error),
        }
    }
}

/// # Input
impl Session {
    pub fn read(&mut self, below: &mut Below<'_>, into: &mut [u8]) -> Result<usize, Error> {
        let count = if self.plain.get().is_empty() {
            self.receive_until(below, 1, into.len(), into)
        } else {
            let count = self.plain.copy_to(into);
            self.plain.consume(count);
            count
        };
        self.count_or_end(count)
    }

    pub fn peek(&mut self, below: &mut Below<'_>, into: &mut [u8]) -> Result<usize, Error> {
        self.receive_until(below, into.len(), into.len(), &mut []);
        self.count_or_end(self.plain.copy_to(into))
    }

    pub fn set_low_water(&mut self, bytes: usize) {
        self.low_water = bytes;
    }

    pub fn has_peer_ended(&mut self, below: &mut Below<'_>) -> Result<bool, Error> {
        // close_notify can come without the socket's own end, and shows only once it is decrypted.
        self.receive_until(below, RECORD_CONTENT, RECORD_CONTENT, &mut []);
        match self.input {
            Input::Open => below.sockets.has_peer_ended(below.key),
            Input::Ended => Ok(true),
            Input::Failed(error) => Err(error),
        }
    }

    pub fn status(&self) -> SessionStatus {
        SessionStatus {
            has_input: self.plain.get().len() >= self.low_water || self.input != Input::Open,
            has_partial_record: !self.incomplete.is_empty(),
            is_waiting: self.is_waiting,
            unsent_bytes: self.unsent.len(),
        }
    }

    fn count_or_end(&self, count: usize) -> Result<usize, Error> {
        match (count, self.input) {
            (0, Input::Open) => Err(Error::WouldBlock),
            (0, Input::Failed(error)) => Err(error),
            _ => Ok(count),
        }
    }

    /// Receives until there are `enough` plain bytes, and no more than about `wanted`, or until the
    /// transport is empty. Returns how many went to `into`; the others are in `plain`.
    fn receive_until(
        &mut self,
        below: &mut Below<'_>,
        enough: usize,
        wanted: usize,
        into: &mut [u8],
    ) -> usize {
        // Records of one byte are thirty times their content. A peer that sends none with any
        // content must not keep the loop here either.
        let mut allowance = enough.saturating_mul(32).saturating_add(2 * LONGEST_RECORD);
        let mut delivered = 0;
        while delivered + self.plain.get().len() < enough && self.input == Input::Open {
            let lacking = wanted - delivered - self.plain.get().len();
            let (received, count) = self.receive(below, lacking, &mut into[delivered..]);
            delivered += count;
            allowance = allowance.saturating_sub(received);
            if received == 0 || allowance == 0 {
                break;
            }
        }
        delivered
    }

    /// Reads the transport once, and decrypts every record that is then complete. Returns how many
    /// bytes it read, and how many plain ones went to `into`.
    fn receive(&mut self, below: &mut Below<'_>, wanted: usize, into: &mut [u8]) -> (usize, usize) {
        let held = self.incomplete.len();
        let room = wanted.clamp(LONGEST_RECORD, SCRATCH_BYTES - LONGEST_MESSAGE);
        let result = below.sockets.read(below.key, &mut below.scratch[held..held + room]);
        let received = result.unwrap_or(0);
        let mut delivered = 0;
        // A client's first step has nothing to read, and its hello to make.
        if received > 0 || self.connection.state().is_handshaking() {
            if held > 0 {
                below.scratch[..held].copy_from_slice(&self.incomplete);
            }
            delivered = self.decrypt(&mut below.scratch[..held + received], into);
            if matches!(self.input, Input::Failed(_)) && !self.connection.state().is_handshaking() {
                // The stream is about to be aborted, and the alert tells its peer why.
                let _ = self.flush(below);
            }
        }
        let may_end_here = !self.needs_close_notify && self.incomplete.is_empty();
        self.input = match (self.input, result) {
            (Input::Open, Ok(0)) if may_end_here => Input::Ended,
            (Input::Open, Ok(0)) => Input::Failed(Error::Tls(TlsError::Truncated)),
            (Input::Open, Err(error)) if error != Error::WouldBlock => Input::Failed(error),
            (input, _) => input,
        };
        (received, delivered)
    }

    fn decrypt(&mut self, mut records: &mut [u8], into: &mut [u8]) -> usize {
        let (plain, mut delivered) = (&mut self.plain, 0);
        let mut deliver = |bytes: &[u8]| {
            let (direct, rest) = bytes.split_at(bytes.len().min(into.len() - delivered));
            into[delivered..][..direct.len()].copy_from_slice(direct);
            delivered += direct.len();
            if !rest.is_empty() {
                plain.push(rest);
            }
        };
        // Each step uses up a record, or one of the few things that rustls has to say about it.
        self.input = loop {
            let (used, progress) = self.connection.step(records, &mut self.unsent, &mut deliver);
            records = &mut records[used..];
            match progress {
                Ok(Progress::More) => {}
                Ok(Progress::Idle) if records.len() > LONGEST_MESSAGE => {
                    break Input::Failed(Error::TooLarge);
                }
                Ok(Progress::Idle) => break Input::Open,
                Ok(Progress::PeerClosed) => break Input::Ended,
                Err(error) => break Input::Failed(error),
            }
        };
        self.incomplete = if self.input == Input::Open { records.to_vec() } else { Vec::new() };
        delivered
    }
}

/// # Output
impl Session {
    pub fn write(&mut self, below: &mut Below<'_>, bytes: &[u8]) -> Result<usize, Error> {
        if !self.unsent.is_empty() {
            self.flush(below)?;
        }
        self.check_output()?;
        self.has_written = true;
        let (mut taken, mut encrypted) = (0, 0);
        for content in bytes.chunks(RECORD_CONTENT) {
            if !self.unsent.is_empty() {
                break;
            }
            encrypted += self.encrypt(Message::Data(content), &mut below.scratch[encrypted..])?;
            taken += content.len();
            if encrypted > ENOUGH_TO_SEND || taken == bytes.len() {
                self.send(below, std::mem::take(&mut encrypted))?;
            }
        }
        if taken > 0 { Ok(taken) } else { Err(Error::WouldBlock) }
    }

    pub fn end_output(&mut self, below: &mut Below<'_>) -> Result<(), Error> {
        if let Output::Broken(_) = self.output {
            return Ok(());
        }
        let has_lost_nothing = self.unsent.is_empty();
        self.output = Output::Ending;
        let encrypted = self.encrypt(Message::CloseNotify, below.scratch);
        match encrypted.and_then(|len| self.send(below, len)).and_then(|()| self.flush(below)) {
            // A peer may close its socket right behind its own close_notify, and then resets ours.
            Err(Error::ConnectionReset) if has_lost_nothing && self.input == Input::Ended => Ok(()),
            result => result.map(drop),
        }
    }

    pub fn flush(&mut self, below: &mut Below<'_>) -> Result<usize, Error> {
        let mut sent = 0;
        if !self.unsent.is_empty() {
            let unsent = std::mem::take(&mut self.unsent);
            sent = match write_some(below.sockets, below.key, &unsent)
                .map_err(|error| self.explain(below, error))
            {
                Err(error) if !self.has_written => {
                    self.output = Output::Broken(error);
                    return Ok(0);
                }
                result => result?,
            };
            self.unsent = if sent == 0 { unsent } else { unsent[sent..].to_vec() };
        }
        if self.unsent.is_empty() && self.output == Output::Ending {
            self.output = Output::Ended;
            let result = below.sockets.end_output(below.key);
            // The peer has close_notify, or will get it. It may well have closed at once.
            result.or_else(
                |error| if error == Error::ConnectionReset { Ok(()) } else { Err(error) },
            )?;
        }
        Ok(sent)
    }

    fn check_output(&self) -> Result<(), Error> {
        if let Output::Broken(error) = self.output { Err(error) } else { Ok(()) }
    }

    /// A peer that gives up sends an alert and closes. That alert says more than the failed write.
    fn explain(&mut self, below: &mut Below<'_>, error: Error) -> Error {
        self.receive_until(below, RECORD_CONTENT, RECORD_CONTENT, &mut []);
        match self.input {
            Input::Failed(alert @ Error::Tls(reason)) if reason != TlsError::Truncated => alert,
            _ => error,
        }
    }

    fn encrypt(&mut self, message: Message<'_>, into: &mut [u8]) -> Result<usize, Error> {
        if let Input::Failed(error) = self.input {
            return Err(error);
        }
        self.connection.encrypt(&mut self.incomplete, message, into)
    }

    /// Sends the first `len` bytes of the scratch buffer, and keeps those that find no room.
    fn send(&mut self, below: &mut Below<'_>, len: usize) -> Result<(), Error> {
        let records = &below.scratch[..len];
        let is_next = self.unsent.is_empty() && !records.is_empty();
        let sent = if is_next { write_some(below.sockets, below.key, records) } else { Ok(0) };
        let sent = sent.map_err(|error| self.explain(below, error))?;
        if sent < len {
            self.unsent.reserve_exact(len - sent);
            self.unsent.extend_from_slice(&below.scratch[sent..len]);
        }
        Ok(())
    }
}

fn write_some(sockets: &mut dyn Sockets, key: Key, records: &[u8]) -> Result<usize, Error> {
    match sockets.write(key, records) {
        Err(Error::WouldBlock) => Ok(0),
        result => result,
    }
}
