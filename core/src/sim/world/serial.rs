//! Serial lines, on which every byte takes its time.

use super::{Event, LineId, PortId, World, copy_front};
use crate::base::error::Error;
use crate::base::time::Instant;
use crate::connection::endpoint::SerialPort;
use crate::reactor::keys::Ready;
use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

/// A byte of a serial line, and when it was on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedByte {
    value: u8,
    start: Instant,
    end: Instant,
}

impl TimedByte {
    /// The byte.
    pub fn value(&self) -> u8 {
        self.value
    }

    /// When its start bit began.
    pub fn start(&self) -> Instant {
        self.start
    }

    /// When its stop bit ended, which is when it arrived.
    pub fn end(&self) -> Instant {
        self.end
    }
}

/// As the loop sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Inward,
    Outward,
}

#[derive(Default)]
pub(in crate::sim) struct Wire {
    pub crossed: Vec<TimedByte>,
    waiting: VecDeque<TimedByte>,
}

#[derive(Default)]
pub(in crate::sim) struct Line {
    pub is_plugged_in: bool,
    pub byte_time: Duration,
    pub inward: Wire,
    pub outward: Wire,
    name: String,
    port: Option<PortId>,
}

impl Line {
    pub fn is_open(&self) -> bool {
        self.port.is_some()
    }

    fn wire(&mut self, direction: Direction) -> &mut Wire {
        match direction {
            Direction::Inward => &mut self.inward,
            Direction::Outward => &mut self.outward,
        }
    }
}

/// One opening of a line. Once unplugged it stays dead, even if the line comes back.
pub(in crate::sim) struct Port {
    line: Option<LineId>,
    input: VecDeque<u8>,
}

impl World {
    pub fn install_line(&mut self, name: &str) -> LineId {
        self.line_named(name).unwrap_or_else(|| {
            self.lines.push(Line { name: name.into(), is_plugged_in: true, ..Line::default() });
            LineId(self.lines.len() - 1)
        })
    }

    pub fn unplug(&mut self, id: LineId) {
        let line = &mut self[id];
        line.is_plugged_in = false;
        line.inward.waiting.clear();
        line.outward.waiting.clear();
        if let Some(port) = line.port {
            self.close_port(port);
        }
    }

    pub fn send_on_line_later(&mut self, id: LineId, delay: Duration, bytes: Vec<u8>) {
        self.schedule(self.now + delay, Event::LineSend(id, bytes));
        self.run_due();
    }

    pub fn open_port(&mut self, settings: SerialPort<'_>) -> Result<PortId, Error> {
        let id = self.line_named(settings.name()).filter(|&id| self[id].is_plugged_in);
        let id = id.ok_or(Error::NotFound)?;
        if settings.baud() == 0 {
            return Err(Error::InvalidArgument);
        } else if self[id].is_open() {
            return Err(Error::AddressInUse);
        }
        let port = PortId(self.ports.len());
        self.ports.push(Port { line: Some(id), input: VecDeque::new() });
        (self[id].port, self[id].byte_time) = (Some(port), settings.character_time());
        self.moves += 1;
        Ok(port)
    }

    /// Output that is on its way still arrives.
    pub fn close_port(&mut self, id: PortId) {
        if let Some(line) = self[id].line.take() {
            self[line].port = None;
            self.moves += 1;
        }
    }

    pub fn drop_port_output(&mut self, id: PortId) {
        if let Some(line) = self[id].line {
            self[line].outward.waiting.clear();
        }
    }

    pub fn port_readiness(&self, id: PortId) -> Ready {
        let Some(line) = self[id].line else { return Ready::BOTH };
        Ready::new(!self[id].input.is_empty(), self[line].outward.waiting.len() < self.window)
    }

    pub fn is_unplugged(&self, id: PortId) -> bool {
        self[id].line.is_none()
    }

    pub fn read_port(&mut self, id: PortId, buffer: &mut [u8]) -> Result<usize, Error> {
        let len = match self[id].input.len().min(buffer.len()) {
            0 if self[id].line.is_none() => return Ok(0),
            0 => return Err(Error::WouldBlock),
            len => self.dice.split(len),
        };
        copy_front(&self[id].input, &mut buffer[..len]);
        self[id].input.drain(..len);
        self.moves += 1;
        Ok(len)
    }

    pub fn write_port(&mut self, id: PortId, bytes: &[u8]) -> Result<usize, Error> {
        let line = self[id].line.ok_or(Error::ConnectionReset)?;
        let room = self.window - self[line].outward.waiting.len();
        let len = self.dice.shorten(room.min(bytes.len()));
        self.put_on_wire(line, Direction::Outward, &bytes[..len]);
        if len > 0 { Ok(len) } else { Err(Error::WouldBlock) }
    }

    pub fn last_byte_leaves(&self, id: PortId) -> Option<Instant> {
        self[self[id].line?].outward.waiting.back().map(TimedByte::end)
    }

    pub(super) fn send_on_line(&mut self, id: LineId, bytes: &[u8]) {
        if self[id].is_open() {
            self.put_on_wire(id, Direction::Inward, bytes);
        }
    }

    pub(super) fn tick(&mut self, id: LineId, direction: Direction) {
        let now = self.now;
        let wire = self[id].wire(direction);
        // The byte that this tick was for may have been dropped.
        let Some(byte) = wire.waiting.front().copied().filter(|byte| byte.end <= now) else {
            return;
        };
        wire.waiting.pop_front();
        wire.crossed.push(byte);
        // A receiver that is not read in time overruns.
        if let (Direction::Inward, Some(port)) = (direction, self[id].port)
            && self[port].input.len() < self.window
        {
            self[port].input.push_back(byte.value);
        }
    }

    fn put_on_wire(&mut self, id: LineId, direction: Direction, bytes: &[u8]) {
        for &value in bytes {
            let (now, byte_time) = (self.now, self[id].byte_time);
            let waiting = &mut self[id].wire(direction).waiting;
            let start = waiting.back().map_or(now, TimedByte::end);
            waiting.push_back(TimedByte { value, start, end: start + byte_time });
            self.schedule(start + byte_time, Event::LineTick(id, direction));
        }
    }

    fn line_named(&self, name: &str) -> Option<LineId> {
        self.lines.iter().position(|line| line.name == name).map(LineId)
    }
}
