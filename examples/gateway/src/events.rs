//! What happens on the bus, for a log, a trace and counters.

use core::fmt;
use core::time::Duration;
use ioratio_core::{Error, Instant};

/// Something that a gateway [reports](crate::Gateway::observed_by). It displays as a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Event<'a> {
    /// A frame was written to the port.
    Sent(&'a [u8]),
    /// What came in one exchange, noise and echo included: at most its last 264 bytes.
    Heard(&'a [u8]),
    /// A request, or one attempt of it, has ended.
    Ended {
        /// Whom it was for.
        unit: u8,
        /// What it asked.
        function: u8,
        /// How it ended.
        outcome: Outcome,
    },
    /// The functions that a device has ignored are refused for a while.
    BackingOff {
        /// The device.
        unit: u8,
        /// Until when.
        until: Instant,
    },
    /// The adapter has proved to hand back what is sent.
    EchoNoticed,
    /// The port is open, or why it is not. Repeats are left out.
    Port(Result<(), Error>),
    /// An answer for another part was dropped, because no part takes its task type, or two do.
    Undeliverable(Error),
}

/// How a request, or one attempt of it, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Outcome {
    /// The device carried it out.
    Reply,
    /// The device replied with an exception.
    Exception,
    /// It was sent to all devices, and none replies.
    Broadcast,
    /// Nothing came, for it or for the gateway's own read in front of it.
    Timeout,
    /// Bytes came, but no frame with a right CRC.
    BadCrc,
    /// A frame came that does not fit the request.
    WrongReply,
    /// A reply of unknown length came, and its CRC is right at two lengths.
    UnknownEnd,
    /// A reply came that may be a late one to an earlier request.
    Doubtful,
    /// It was not sent, because its device is backed off.
    BackedOff,
    /// It was not sent, because it had waited too long.
    Expired,
    /// It was not sent, because the line never fell silent.
    Jammed,
    /// The port is missing, or was lost during the exchange.
    NoPort,
    /// It was not sent, because no device could answer it.
    Invalid,
}

impl Outcome {
    /// Every outcome.
    pub const ALL: &[Self] = &[
        Self::Reply,
        Self::Exception,
        Self::Broadcast,
        Self::Timeout,
        Self::BadCrc,
        Self::WrongReply,
        Self::UnknownEnd,
        Self::Doubtful,
        Self::BackedOff,
        Self::Expired,
        Self::Jammed,
        Self::NoPort,
        Self::Invalid,
    ];

    /// Its value as a metric's label.
    pub const fn label(self) -> &'static str {
        self.words().0
    }

    const fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Reply => ("reply", "replied"),
            Self::Exception => ("exception", "replied with an exception"),
            Self::Broadcast => ("broadcast", "broadcast"),
            Self::Timeout => ("timeout", "timeout, no reply"),
            Self::BadCrc => ("bad_crc", "bad CRC"),
            Self::WrongReply => ("wrong_reply", "the reply does not fit the request"),
            Self::UnknownEnd => ("unknown_end", "the reply has two possible ends; set its length"),
            Self::Doubtful => ("doubtful", "the reply may be to an earlier request"),
            Self::BackedOff => ("backed_off", "not sent, the device is backed off"),
            Self::Expired => ("expired", "not sent, it waited too long for the bus"),
            Self::Jammed => ("jammed", "not sent, the line never falls silent"),
            Self::NoPort => ("no_port", "the port is not open"),
            Self::Invalid => ("invalid", "not sent, no device could answer it"),
        }
    }
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut hex = |direction, bytes: &[u8]| {
            f.write_str(direction)?;
            bytes.iter().try_for_each(|byte| write!(f, " {byte:02X}"))
        };
        match *self {
            Self::Sent(frame) => hex("sent", frame),
            Self::Heard(bytes) => hex("heard", bytes),
            Self::Ended { unit, function, outcome } => {
                write!(f, "unit {unit}, function {function:#04X}: {}", outcome.words().1)
            }
            Self::BackingOff { unit, .. } => write!(f, "unit {unit}: backing off"),
            Self::EchoNoticed => f.write_str("the adapter echoes what is sent"),
            Self::Port(Ok(())) => f.write_str("the port is open"),
            Self::Port(Err(Error::AddressInUse)) => {
                f.write_str("locked by another program; will keep trying")
            }
            Self::Port(Err(cause)) => write!(f, "{cause}; will keep trying"),
            Self::Undeliverable(cause) => write!(f, "cannot hand an answer to its part: {cause}"),
        }
    }
}

/// Picks the events that are worth a log line, and limits their rate. Each kind has a limit of its
/// own, so that a flood of timeouts cannot hide a lost port.
#[derive(Debug, Default)]
pub struct LogFilter {
    limits: [RateLimit; Outcome::ALL.len() + 5],
}

impl LogFilter {
    /// If the event is to be logged, returns how many of its kind were left out before it.
    pub fn admit(&mut self, now: Instant, event: &Event<'_>) -> Option<u32> {
        use Outcome::{BackedOff, Broadcast, Exception, NoPort, Reply};
        let kind = match *event {
            Event::Sent(_) | Event::Heard(_) => return None,
            // The last two follow from an event that has its own line.
            Event::Ended {
                outcome: Reply | Exception | Broadcast | BackedOff | NoPort, ..
            } => {
                return None;
            }
            Event::BackingOff { .. } => 0,
            Event::EchoNoticed => 1,
            Event::Port(Ok(())) => 2,
            Event::Port(Err(_)) => 3,
            Event::Undeliverable(_) => 4,
            Event::Ended { outcome, .. } => 5 + outcome as usize,
        };
        self.limits.get_mut(kind)?.admit(now)
    }
}

/// Lets ten lines pass at once, and then one a second.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RateLimit {
    /// Each line moves this on by a second.
    paid_until: Instant,
    left_out: u32,
}

impl RateLimit {
    const BURST: Duration = Duration::from_secs(9);
    const PERIOD: Duration = Duration::from_secs(1);

    /// If a line may pass, returns how many were left out before it.
    pub fn admit(&mut self, now: Instant) -> Option<u32> {
        if self.paid_until > now + Self::BURST {
            self.left_out = self.left_out.saturating_add(1);
            return None;
        }
        self.paid_until = self.paid_until.max(now) + Self::PERIOD;
        Some(core::mem::take(&mut self.left_out))
    }
}

/// How often each unit's requests have ended in each way. It takes 13 KiB, and the counts wrap.
#[derive(Debug)]
pub struct Counters([[u32; Outcome::ALL.len()]; 256]);

impl Counters {
    /// All zero.
    pub const fn new() -> Self {
        Self([[0; Outcome::ALL.len()]; 256])
    }

    /// One count.
    pub fn get(&self, unit: u8, outcome: Outcome) -> u32 {
        self.0[usize::from(unit)][outcome as usize]
    }

    /// The units that have had a request.
    pub fn units(&self) -> impl Iterator<Item = u8> {
        (0..=u8::MAX).filter(|&unit| self.0[usize::from(unit)].iter().any(|&count| count > 0))
    }
}

impl Default for Counters {
    fn default() -> Self {
        Self::new()
    }
}

/// Is told each [`Event`], and the time. It runs on the loop, so it must not block.
pub type Observer = dyn FnMut(Instant, Event<'_>) + Send + Sync;

/// Where a gateway's events go.
#[derive(Default)]
pub(crate) struct Reports<'a> {
    pub observer: Option<&'a mut Observer>,
    pub counters: Option<&'a mut Counters>,
}

impl Reports<'_> {
    #[inline(never)]
    pub fn tell(&mut self, now: Instant, event: Event<'_>) {
        if let Some(observer) = &mut self.observer {
            observer(now, event);
        }
    }

    #[inline(never)]
    pub fn ended(&mut self, now: Instant, [unit, function]: [u8; 2], outcome: Outcome) {
        if let Some(Counters(counts)) = &mut self.counters {
            let count = &mut counts[usize::from(unit)][outcome as usize];
            *count = count.wrapping_add(1);
        }
        self.tell(now, Event::Ended { unit, function, outcome });
    }
}
