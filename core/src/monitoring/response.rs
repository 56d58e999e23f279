//! Sends a response in pieces of whole lines, so that no number changes while it is half sent.

use crate::base::error::Error;
use crate::base::id::Id;
use crate::handler::{Context, Handler};
use crate::metrics::page::{Lines, MetricsPage, Position};
use core::fmt::{self, Write};

/// Also the longest line.
const PIECE_BYTES: usize = if cfg!(target_os = "none") { 256 } else { 2048 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    Metrics,
    HeadOfMetrics,
    BadRequest,
    NotFound,
    WrongMethod,
    UriTooLong,
    HeadTooLong,
}

pub(super) struct Response {
    piece: Piece,
    /// How much of the piece has been written.
    sent: usize,
    /// Where the next piece starts, if there is one.
    rest: Option<Position>,
}

impl Response {
    /// The length of the text is not known until its last piece, so the close marks its end.
    pub fn new(answer: Answer) -> Self {
        let status = match answer {
            Answer::Metrics | Answer::HeadOfMetrics => "200 OK",
            Answer::BadRequest => "400 Bad Request",
            Answer::NotFound => "404 Not Found",
            Answer::WrongMethod => "405 Method Not Allowed\r\nAllow: GET, HEAD",
            Answer::UriTooLong => "414 URI Too Long",
            Answer::HeadTooLong => "431 Request Header Fields Too Large",
        };
        let field = match answer {
            Answer::Metrics | Answer::HeadOfMetrics => {
                "Content-Type: text/plain; version=0.0.4; charset=utf-8"
            }
            _ => "Content-Length: 0",
        };
        let mut piece = Piece::default();
        piece.push(format_args!("HTTP/1.1 {status}\r\n{field}\r\nConnection: close\r\n\r\n"));
        Self { piece, sent: 0, rest: (answer == Answer::Metrics).then(Position::default) }
    }

    /// Writes until the connection is full, which `on_writability` follows, or until the end.
    pub fn send<H: Handler>(
        &mut self,
        cx: &mut Context<H>,
        id: Id,
        fill: &mut dyn FnMut(&mut MetricsPage<'_>),
    ) -> Result<(), Error> {
        let own = cx.metrics();
        loop {
            self.sent += cx.write_some(id, &self.piece.0[self.sent..])?;
            if self.sent < self.piece.0.len() {
                return Ok(());
            }
            let Some(start) = self.rest else { return cx.close(id) };
            self.piece.0.clear();
            self.sent = 0;
            self.rest = MetricsPage::write(&mut self.piece, Some(&own), start, |page| fill(page));
        }
    }
}

#[derive(Default)]
struct Piece(heapless::Vec<u8, PIECE_BYTES>);

impl Lines for Piece {
    fn push(&mut self, line: fmt::Arguments<'_>) -> bool {
        let before = self.0.len();
        if self.0.write_fmt(line).is_ok() {
            return true;
        }
        self.0.truncate(before);
        // One that no piece can hold would otherwise be tried for ever.
        before == 0 && self.0.write_str("# A line that is too long is left out here.\n").is_ok()
    }
}
