//! What can be set.

use crate::shape::ReplyLength;
use core::time::Duration;
use ioratio_core::{Error, SerialPort};

/// How a [`Gateway`](crate::Gateway) behaves.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    /// The port that the bus is on. The gateway always [locks](SerialPort::with_lock) it.
    pub port: SerialPort<'a>,
    /// How long after the end of a request its reply must begin. 500 ms by default.
    pub response_timeout: Duration,
    /// How many more times an unanswered request is sent. None by default, since a write whose
    /// reply was lost would be carried out twice.
    pub retries: u8,
    /// How long the devices are given to carry out a broadcast. 100 ms by default.
    pub turnaround: Duration,
    /// Told when the port opens, and why when it is lost or does not open. Repeats are left out.
    pub on_port_change: fn(SerialPort<'_>, Result<(), Error>),
}

impl<'a> Settings<'a> {
    /// The defaults, for a bus on `port`.
    pub const fn new(port: SerialPort<'a>) -> Self {
        Self {
            port,
            response_timeout: Duration::from_millis(500),
            retries: 0,
            turnaround: Duration::from_millis(100),
            on_port_change: |_, _| {},
        }
    }
}

/// What some buses need beyond the [`Settings`].
///
/// ```
/// # use ioratio_gateway::{BusOptions, ReplyLength};
/// # use core::time::Duration;
/// const OPTIONS: BusOptions = BusOptions::new()
///     .pause(Duration::from_millis(10))
///     .reply_lengths(&[(0x41, ReplyLength::Counted)]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct BusOptions<'a> {
    pub(crate) pause: Duration,
    pub(crate) max_wait: Option<Duration>,
    pub(crate) back_off: bool,
    pub(crate) adapter_echo: bool,
    pub(crate) latency: Duration,
    pub(crate) reply_lengths: &'a [(u8, ReplyLength)],
}

impl<'a> BusOptions<'a> {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            pause: Duration::ZERO,
            max_wait: None,
            back_off: true,
            adapter_echo: false,
            latency: Duration::from_millis(50),
            reply_lengths: &[],
        }
    }

    /// The least time between a reply and the next request, for devices that are deaf for a while.
    /// By default there is only the silence that the specification asks for.
    pub const fn pause(mut self, pause: Duration) -> Self {
        self.pause = pause;
        self
    }

    /// How long a request may wait for the bus before it gets exception 0x0B and is never sent. By
    /// default as long as ten of the slowest exchanges would take.
    pub const fn max_wait(mut self, wait: Duration) -> Self {
        self.max_wait = Some(wait);
        self
    }

    /// Whether requests that a device keeps ignoring are refused for a while. On by default.
    pub const fn back_off(mut self, on: bool) -> Self {
        self.back_off = on;
        self
    }

    /// Says that the adapter hands back what is sent. Otherwise the gateway finds out with a read,
    /// before the first write.
    pub const fn adapter_echo(mut self, on: bool) -> Self {
        self.adapter_echo = on;
        self
    }

    /// How long an adapter or the operating system may hold back the rest of a frame. A reply of
    /// unknown length ends only after this much silence. 50 ms by default.
    pub const fn latency(mut self, latency: Duration) -> Self {
        self.latency = latency;
        self
    }

    /// How long the replies to these functions are. For a public function, this replaces the rule
    /// of the specification.
    pub const fn reply_lengths(mut self, lengths: &'a [(u8, ReplyLength)]) -> Self {
        self.reply_lengths = lengths;
        self
    }
}

impl Default for BusOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}
