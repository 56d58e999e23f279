//! The commands. Each gets one line in answer, in order.
//!
//! | Command | Answer |
//! |---|---|
//! | `echo TEXT` | The text |
//! | `add A B` | The sum |
//! | `sleep MS` | `awake`, from a timer |
//! | `tick` | `tock`, at the next interrupt of the ticker |
//! | `quit` | `bye`, and the loop shuts down |

use core::time::Duration;

use board::port::UART_NAME;
use ioratio_core::codec::{Decoder, Lines};
use ioratio_core::{Context, Error, Failure, Handler, Id, SerialPort, Shutdown, TimerId};

pub const TICK_PERIOD: Duration = Duration::from_millis(20);
const LINES: Lines = Lines::new(64).crlf();

/// An interrupt of the ticker.
pub struct Tick;

#[derive(Default)]
pub struct Console {
    awaiting_tick: Option<Id>,
    has_waited: bool,
    is_skipping_line: bool,
    has_failed: bool,
}

impl Console {
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    fn obey(&mut self, cx: &mut Context<Self>, id: Id, line: &[u8]) -> Result<(), Error> {
        let Ok(line) = str::from_utf8(line) else { return say(cx, id, "error: not text") };
        match line.split_once(' ').unwrap_or((line, "")) {
            ("echo", text) => say(cx, id, text),
            ("add", terms) => match sum(terms) {
                Some(sum) => say(cx, id, &sum),
                None => say(cx, id, "error: add takes two numbers"),
            },
            ("sleep", _) if self.has_waited => self.answer_after_wait(cx, id, "awake"),
            ("sleep", milliseconds) => match milliseconds.parse() {
                Ok(milliseconds) => {
                    cx.schedule(Duration::from_millis(milliseconds), id)?;
                    begin_wait(cx, id)
                }
                Err(_) => say(cx, id, "error: sleep takes a number"),
            },
            ("tick", "") if self.has_waited => self.answer_after_wait(cx, id, "tock"),
            ("tick", "") => {
                self.awaiting_tick = Some(id);
                begin_wait(cx, id)
            }
            ("quit", "") => {
                say(cx, id, "bye")?;
                cx.shut_down(Shutdown::default());
                Ok(())
            }
            _ => say(cx, id, "error: unknown command"),
        }
    }

    fn end_wait(&mut self, cx: &mut Context<Self>, id: Id) -> Result<(), Error> {
        self.has_waited = true;
        cx.resume(id)
    }

    fn answer_after_wait(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        text: &str,
    ) -> Result<(), Error> {
        say(cx, id, text)?;
        self.has_waited = false;
        Ok(())
    }

    /// Drops bytes up to the end of a line that is too long, and then says so.
    fn skip_line(&mut self, cx: &mut Context<Self>, id: Id, bytes: &[u8]) -> Result<usize, Error> {
        self.is_skipping_line = true;
        let Some(end) = bytes.iter().position(|&byte| byte == b'\n') else {
            return Ok(bytes.len());
        };
        match say(cx, id, "error: line too long") {
            Err(Error::Full) => return Ok(0),
            result => result?,
        }
        self.is_skipping_line = false;
        Ok(end + 1)
    }
}

impl Handler for Console {
    type State = Lines;
    type Task = Tick;
    type Timer = Id;

    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        cx.connect(SerialPort::new(UART_NAME, 115_200), LINES)?;
        Ok(())
    }

    fn on_connect(&mut self, cx: &mut Context<Self>, id: Id, _: &mut Lines) -> Result<(), Error> {
        say(cx, id, "ready")
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        lines: &mut Lines,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        if self.is_skipping_line {
            return self.skip_line(cx, id, bytes);
        }
        match lines.take(bytes, |line| self.obey(cx, id, line)) {
            // Returning it would close the port.
            Err(Error::TooLarge) => {
                *lines = LINES;
                self.skip_line(cx, id, bytes)
            }
            result => result,
        }
    }

    fn on_timer(&mut self, cx: &mut Context<Self>, _: TimerId, id: &mut Id) -> Result<(), Error> {
        self.end_wait(cx, *id)
    }

    fn on_task(&mut self, cx: &mut Context<Self>, Tick: Tick) -> Result<(), Error> {
        self.awaiting_tick.take().map_or(Ok(()), |id| self.end_wait(cx, id))
    }

    fn on_failure(&mut self, cx: &mut Context<Self>, _: Failure) {
        self.has_failed = true;
        cx.shut_down(Shutdown::NOW);
    }

    fn on_close(&mut self, cx: &mut Context<Self>, _: Id, _: Lines, cause: Option<Error>) {
        self.has_failed |= cause.is_some();
        cx.shut_down(Shutdown::default());
    }
}

fn say(cx: &mut Context<Console>, id: Id, text: &str) -> Result<(), Error> {
    cx.write_frame(id, &LINES, &[text.as_bytes()])
}

/// Leaves the command untaken, so that it comes again when the port is resumed.
fn begin_wait(cx: &mut Context<Console>, id: Id) -> Result<(), Error> {
    cx.pause(id)?;
    Err(Error::Full)
}

fn sum(terms: &str) -> Option<heapless::String<11>> {
    let (first, second) = terms.split_once(' ')?;
    let sum = first.parse::<i32>().ok()?.checked_add(second.parse().ok()?)?;
    heapless::String::try_from(sum).ok()
}
