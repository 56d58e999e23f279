//! Reading and writing serial ports and pseudo-terminals.

use super::blocking_mode::{events_now, without_blocking};
use super::raw;
use crate::error::os_error;
use ioratio_core::Error;
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::termios::{LocalModes, QueueSelector, tcflush, tcgetattr};
use socket2::Socket;
use std::time::Duration;

/// A start bit, eight data bits and a stop bit. With parity the port is asked once more.
const BITS_A_BYTE: u64 = 10;
const SHORTEST_POLL: Duration = Duration::from_micros(100);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// A hang-up is the end of input, and in line mode so is Ctrl-D. A raw port that merely has nothing
/// to read can return zero too.
pub(super) fn read(terminal: &Socket, buffer: &mut [u8]) -> Result<usize, Error> {
    let mut read = || without_blocking(terminal, || rustix::io::read(terminal, &mut *buffer));
    match read() {
        Ok(0) if is_in_line_mode(terminal) => Ok(0),
        Ok(0) if !has_hung_up(terminal) => Err(Error::WouldBlock),
        // The last bytes may have come between the empty read and the hang-up.
        Ok(0) => Ok(read().unwrap_or(0)),
        Err(Errno::IO | Errno::NXIO) => Ok(0),
        result => result.map_err(os_error),
    }
}

pub(super) fn write(terminal: &Socket, bytes: &[u8]) -> Result<usize, Error> {
    match without_blocking(terminal, || rustix::io::write(terminal, bytes)) {
        Err(Errno::IO | Errno::NXIO) => Err(Error::ConnectionReset),
        // A pseudo-terminal whose other end is gone stays full, yet is reported ready for ever.
        Err(Errno::AGAIN) if has_hung_up(terminal) => Err(Error::ConnectionReset),
        result => result.map_err(os_error),
    }
}

/// How long the output that is still in the port should take to leave, if there is any.
pub(super) fn time_to_drain(terminal: &Socket) -> Option<Duration> {
    let queued = raw::output_queue_len(terminal).ok()?;
    if queued == 0 && !raw::is_transmitting(terminal) {
        return None;
    }
    Some(time_to_send(queued, tcgetattr(terminal).ok()?.output_speed()))
}

pub(super) fn drop_output(terminal: &Socket) {
    let _ = tcflush(terminal, QueueSelector::OFlush);
}

/// Closing a port waits for its queue to empty, even in non-blocking mode, and that would stall the
/// loop. So a port that must go before its output has left, as at a timeout, drops it.
pub(super) fn prepare_to_close(terminal: &Socket) {
    // A pseudo-terminal reports no queue, and flushing it would take bytes from its other end.
    if raw::output_queue_len(terminal).is_ok_and(|queued| queued > 0) {
        drop_output(terminal);
    }
}

fn time_to_send(bytes: usize, baud: u32) -> Duration {
    let micros = bytes.max(1) as u64 * BITS_A_BYTE * 1_000_000 / u64::from(baud.max(1));
    Duration::from_micros(micros).clamp(SHORTEST_POLL, LONGEST_POLL)
}

fn is_in_line_mode(terminal: &Socket) -> bool {
    tcgetattr(terminal).is_ok_and(|settings| settings.local_modes.contains(LocalModes::ICANON))
}

fn has_hung_up(terminal: &Socket) -> bool {
    let gone = PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL;
    events_now(terminal, PollFlags::IN).is_ok_and(|events| events.intersects(gone))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_asked_again_when_its_queue_should_have_left() {
        assert_eq!(time_to_send(48, 9600), Duration::from_millis(50));
        assert_eq!(time_to_send(0, 10_000), Duration::from_millis(1), "the byte on the wire");
        assert_eq!(time_to_send(1, 4_000_000), SHORTEST_POLL);
        assert_eq!(time_to_send(4096, 0), LONGEST_POLL);
    }
}
