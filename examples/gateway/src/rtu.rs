//! Modbus RTU: a message and its CRC, and finding the reply to a request among what the line brings.

use crate::shape::{BROADCAST, Length, ReplyLength, Shape, is_read};
use crate::tcp::{EXCEPTION_BIT, LONGEST_MESSAGE};
use core::ops::Range;
use heapless::Vec;
use modbus_core::rtu::crc16;

const CRC_LEN: usize = 2;
/// A unit, a function and the CRC.
pub const SHORTEST_FRAME: usize = 2 + CRC_LEN;
pub const LONGEST_FRAME: usize = LONGEST_MESSAGE + CRC_LEN;
/// How many glitches may follow a reply of unknown length.
const MOST_GLITCHES: usize = 8;

pub fn crc(message: &[u8]) -> [u8; CRC_LEN] {
    // `crc16` has already swapped the low byte to the front.
    crc16(message).to_be_bytes()
}

#[inline(never)]
fn is_intact(frame: &[u8]) -> bool {
    let parts = frame.split_last_chunk();
    parts.is_some_and(|(message, check)| message.len() >= 2 && crc(message) == *check)
}

/// Whether a UART could make this byte of one pulse, such as a transmitter gives when it is
/// switched: 0xFF, 0xFE, 0xFC and so on to 0x00.
fn is_glitch(byte: &&u8) -> bool {
    **byte | byte.wrapping_sub(1) == 0xFF
}

/// Whether the adapter hands back what is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Echo {
    Unknown,
    Absent,
    Noticed,
    Declared,
}

/// What came in place of a reply.
pub enum Miss {
    Nothing,
    BadCrc,
    WrongReply,
    UnknownEnd,
}

/// Looks for the reply to one request. It does not go by gaps to find where a frame starts, since
/// USB adapters and operating systems both add gaps and hide them.
pub struct ReplyFinder {
    pub echo: Echo,
    /// With its CRC.
    request: Vec<u8, LONGEST_FRAME>,
    shape: Shape,
    /// The last bytes since the request.
    heard: Vec<u8, { LONGEST_FRAME + MOST_GLITCHES }>,
    /// No reply begins before this place.
    start: usize,
    copy: RequestCopy,
    search: Search,
}

/// The request's own bytes, coming back.
#[derive(Clone, Copy, PartialEq)]
enum RequestCopy {
    /// The line has no echo, so such bytes are the device's.
    NotExpected,
    Expected,
    EndsAt(usize),
}

#[derive(PartialEq)]
enum Search {
    Running,
    /// As `Running`, but a frame has passed whose CRC is right at two lengths.
    Ambiguous,
    /// The reply's message is at this place.
    Found(Range<usize>),
}

#[derive(PartialEq)]
enum Verdict {
    Noise,
    Incomplete,
    Reply { frame_len: usize },
}

impl ReplyFinder {
    pub fn new() -> Self {
        Self {
            echo: Echo::Unknown,
            request: Vec::new(),
            shape: Shape::default(),
            heard: Vec::new(),
            start: 0,
            copy: RequestCopy::NotExpected,
            search: Search::Running,
        }
    }

    /// `request` is a message of at least a unit and a function.
    pub fn expect_reply_to(&mut self, request: &[u8], own_lengths: &[(u8, ReplyLength)]) {
        self.request.clear();
        for part in [request, &crc(request)] {
            let _ = self.request.extend_from_slice(part);
        }
        self.shape = Shape::of_reply_to(request, own_lengths);
        self.heard.clear();
        (self.start, self.search) = (0, Search::Running);
        // Even on a line that had no echo, a copy that cannot begin a reply shows that it has now.
        let is_expected = self.echo != Echo::Absent || self.judge(&self.request) == Verdict::Noise;
        self.copy = if is_expected { RequestCopy::Expected } else { RequestCopy::NotExpected };
    }

    /// The line has just been silent after a request, so a copy of this one is no echo.
    pub fn expect_no_echo(&mut self) {
        if self.echo == Echo::Unknown && self.may_be_repeated() {
            self.copy = RequestCopy::NotExpected;
        }
    }

    pub fn forget_echo(&mut self) {
        if self.echo != Echo::Declared {
            self.echo = Echo::Unknown;
        }
    }

    /// The latest request's frame.
    pub fn request(&self) -> &[u8] {
        &self.request
    }

    pub fn heard(&self) -> &[u8] {
        &self.heard
    }

    pub fn hear(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if !self.is_searching() {
                return;
            }
            if self.heard.is_full() {
                self.heard.remove(0);
                self.start = self.start.saturating_sub(1);
                if let RequestCopy::EndsAt(end) = &mut self.copy {
                    *end = end.saturating_sub(1);
                }
            }
            let _ = self.heard.push(byte);
            self.scan();
        }
    }

    /// Ends a frame whose function gives it no length. If there is none the bytes are kept, since
    /// the silence may have been a gap inside it.
    pub fn hear_silence(&mut self) {
        for start in self.start..self.heard.len() {
            let rest = self.heard_from(start);
            let is_echo = self.copy == RequestCopy::Expected && rest.starts_with(&self.request);
            if self.is_searching()
                && self.shape.ends_by_silence()
                && rest.get(..2) == self.request.get(..2)
                && !is_echo
                && let Some(frame_len) = self.end_by_silence(start)
            {
                self.found(start, frame_len);
            }
        }
    }

    /// Whether what has come so far may be the start of the reply.
    pub fn has_begun(&self) -> bool {
        self.start < self.heard.len()
    }

    /// The reply's message, once it is whole and checked.
    pub fn reply(&self) -> Option<&[u8]> {
        let Search::Found(place) = &self.search else { return None };
        self.heard.get(place.clone())
    }

    /// How many bytes the echo and the reply account for.
    pub fn explained_len(&self) -> usize {
        let has_echo = matches!(self.copy, RequestCopy::EndsAt(_));
        usize::from(has_echo) * self.request.len() + self.reply().map_or(0, |it| it.len() + CRC_LEN)
    }

    pub fn miss(&self) -> Miss {
        let echo_end = if let RequestCopy::EndsAt(end) = self.copy { end } else { 0 };
        match self.heard_from(echo_end) {
            _ if self.search == Search::Ambiguous => Miss::UnknownEnd,
            bytes if bytes.len() < SHORTEST_FRAME => Miss::Nothing,
            bytes if is_intact(bytes) => Miss::WrongReply,
            _ => Miss::BadCrc,
        }
    }

    fn is_searching(&self) -> bool {
        matches!(self.search, Search::Running | Search::Ambiguous)
    }

    fn heard_from(&self, start: usize) -> &[u8] {
        self.heard.get(start..).unwrap_or(&[])
    }

    /// Moves `start` past the noise and the echo, until it finds the reply or needs more bytes.
    fn scan(&mut self) {
        loop {
            let (rest, expects_copy) =
                (self.heard_from(self.start), self.copy == RequestCopy::Expected);
            if expects_copy && rest.starts_with(&self.request) {
                self.start += self.request.len();
                self.copy = RequestCopy::EndsAt(self.start);
                if !self.may_be_repeated() {
                    self.notice_echo();
                }
            } else if rest.is_empty() || expects_copy && self.request.starts_with(rest) {
                return;
            } else {
                match self.judge(rest) {
                    Verdict::Incomplete => return,
                    // The front of an echo can have a right CRC, and its last byte be damaged.
                    Verdict::Reply { frame_len }
                        if !expects_copy
                            || rest.get(..frame_len) != self.request.get(..frame_len) =>
                    {
                        return self.found(self.start, frame_len);
                    }
                    _ => self.start += 1,
                }
            }
        }
    }

    /// Whether a device could reply with the request's own bytes.
    pub fn may_be_repeated(&self) -> bool {
        let is_whole = match self.judge(&self.request) {
            Verdict::Noise => false,
            Verdict::Incomplete => self.shape.ends_by_silence(),
            Verdict::Reply { frame_len } => frame_len == self.request.len(),
        };
        is_whole && !is_read(&self.request)
    }

    fn notice_echo(&mut self) {
        if self.echo != Echo::Declared {
            self.echo = Echo::Noticed;
        }
    }

    fn found(&mut self, start: usize, frame_len: usize) {
        self.search = Search::Found(start..start + frame_len - CRC_LEN);
        // With more than glitches in front of the reply, that may have been a damaged echo.
        let is_first = start <= 2 || self.heard.iter().take(start).all(|byte| is_glitch(&byte));
        match (self.copy, self.echo) {
            (RequestCopy::EndsAt(_), _) => self.notice_echo(),
            (_, Echo::Unknown) if is_first => self.echo = Echo::Absent,
            (_, Echo::Noticed) if is_first => self.echo = Echo::Unknown,
            _ => {}
        }
    }

    /// The length of the frame at `start`, if only glitches follow it and no other length has a
    /// right CRC. A frame with a zero behind it always has two, and either could be what was sent.
    fn end_by_silence(&mut self, start: usize) -> Option<usize> {
        let rest = self.heard_from(start);
        let is_end = |len: &usize| rest.get(..*len).is_some_and(is_intact);
        let glitches = rest.iter().rev().take(MOST_GLITCHES).take_while(is_glitch).count();
        let frame_len = (rest.len() - glitches..rest.len() + 1).find(is_end)?;
        if frame_len <= LONGEST_FRAME && (0..rest.len() + 1).filter(is_end).count() == 1 {
            return Some(frame_len);
        }
        self.search = Search::Ambiguous;
        None
    }

    /// Whether the reply is at the front of `bytes`.
    #[inline(never)]
    fn judge(&self, bytes: &[u8]) -> Verdict {
        let due = self.request.iter().take(self.shape.repeated);
        let message_len = match (bytes, &*self.request) {
            (_, [BROADCAST, ..]) => return Verdict::Noise,
            ([unit, function, ..], [asked_unit, asked_function, ..])
                if unit == asked_unit && *function == asked_function | EXCEPTION_BIT =>
            {
                3
            }
            _ if bytes.iter().zip(due).any(|(heard, due)| heard != due) => return Verdict::Noise,
            // It may yet be an exception.
            ([_], _) => return Verdict::Incomplete,
            _ => match self.shape.length(bytes) {
                Length::Known(len) => len,
                Length::Open => return Verdict::Incomplete,
                Length::Wrong => return Verdict::Noise,
            },
        };
        let frame_len = message_len + CRC_LEN;
        match bytes.get(..frame_len) {
            _ if frame_len > LONGEST_FRAME => Verdict::Noise,
            Some(frame) if is_intact(frame) => Verdict::Reply { frame_len },
            Some(_) => Verdict::Noise,
            None => Verdict::Incomplete,
        }
    }
}
