//! Tying a reply to its request, after a device has left one unanswered.
//!
//! A frame has no transaction id, and a late reply can come at any time. But a device replies in
//! order, and at most once. So when it answers a request whose reply looks like none that it still
//! owes, no earlier reply can follow. Until then the gateway asks it reads of its own: probes.
//!
//! Some devices ignore all but the very requests that they were made for. So clients' requests are
//! tried between the probes, and their replies are not passed on until the device has answered at
//! every [`Step`] that is one, with no stray frame meanwhile. The steps are spaced unevenly, so that
//! no steady delay can keep time with them.

use crate::shape::{ReplyLength, Shape};

/// A read of one of the four tables.
pub type Probe = [u8; 6];

/// What replies look like, as a set: a bit for each of the four reads, one for all other functions,
/// and one for each of the three smallest sizes of a read. An exception shows only its function.
#[derive(Clone, Copy)]
pub struct Looks(u8);

const READS: u8 = 0x0F;
const OTHER_FUNCTION: u8 = 0x10;
const FUNCTIONS: u8 = READS | OTHER_FUNCTION;
const SIZES: u8 = !FUNCTIONS;

impl Looks {
    #[inline(never)]
    pub fn of_reply_to(request: &[u8], own_lengths: &[(u8, ReplyLength)]) -> Self {
        let [_, function @ 1..=4, ..] = *request else { return Self(OTHER_FUNCTION) };
        let size = match Shape::of_reply_to(request, own_lengths).byte_count() {
            Some(bytes @ 1..=6) => OTHER_FUNCTION << bytes.div_ceil(2),
            _ => 0,
        };
        Self(1 << (function - 1) | size)
    }

    /// Whether the request reads a table, and so can be repeated with no harm.
    pub fn is_read(self) -> bool {
        self.0 & READS != 0
    }
}

/// Why a frame is on the bus.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Client,
    /// To learn that the device owes no reply.
    Probe,
    /// To learn whether the adapter echoes.
    EchoCheck,
}

/// What a device in doubt is asked next. A request that it does not answer starts these again.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Step {
    /// It has not been asked since the port was opened.
    Unmet,
    OtherSize,
    OtherFunction,
    FirstRequest,
    SecondRequest,
    OtherSizeAgain,
    OtherFunctionAgain,
    LastRequest,
}

impl Step {
    fn is_request(self) -> bool {
        matches!(self, Self::FirstRequest | Self::SecondRequest | Self::LastRequest)
    }

    fn next(self) -> Self {
        match self {
            Self::OtherSize => Self::OtherFunction,
            Self::OtherFunction => Self::FirstRequest,
            Self::FirstRequest => Self::SecondRequest,
            Self::SecondRequest => Self::OtherSizeAgain,
            Self::OtherSizeAgain => Self::OtherFunctionAgain,
            Self::OtherFunctionAgain => Self::LastRequest,
            Self::Unmet | Self::LastRequest => Self::OtherSize,
        }
    }
}

/// The replies that one device may still send.
#[derive(Clone, Copy)]
pub struct Doubt {
    /// Those that the probes are told from. With none, there is no doubt.
    older: u8,
    /// Those to what was sent since. They always leave a read and a size free for the next probes.
    newer: u8,
    step: Step,
}

impl Doubt {
    pub const UNMET: Self = Self { older: 0, newer: 0, step: Step::Unmet };
    const NONE: Self = Self { step: Step::OtherSize, ..Self::UNMET };

    pub fn port_opened(&mut self) {
        if self.older == 0 {
            *self = Self::UNMET;
        }
    }

    /// The port's last user may have left a read like this one unanswered.
    pub fn inherit(&mut self, looks: Looks) {
        if self.step == Step::Unmet && looks.is_read() {
            self.unanswered(looks, Purpose::Client);
        }
    }

    /// Whether a probe must go before the request.
    pub fn holds_back(&self, Looks(looks): Looks) -> bool {
        let is_unlike_any = looks & FUNCTIONS & !(self.older | self.newer) != 0;
        self.older != 0 && !((is_unlike_any || self.step.is_request()) && self.has_room_for(looks))
    }

    /// A read that the request's device is likely to answer, and unlike the older ones: 1 to 3
    /// registers or up to 33 bits at the request's address, or else at address 0 of another table.
    /// An exception to the latter is answer enough.
    pub fn probe(&self, request: &[u8]) -> Probe {
        let (table, address) = match *request {
            [_, function @ 1..=4, high, low, ..] => (function, [high, low]),
            [_, 0x05 | 0x0F, high, low, ..] => (1, [high, low]),
            [_, 0x06 | 0x10, high, low, ..] => (3, [high, low]),
            _ => (3, [0, 0]),
        };
        let is_by_size = !matches!(self.step, Step::OtherFunction | Step::OtherFunctionAgain)
            && self.has_room_for(1 << (table - 1));
        let (function, [high, low]) =
            if is_by_size { (table, address) } else { (self.free_read(), [0, 0]) };
        let words = self.free_size();
        let count = if function <= 2 { words * 16 - 15 } else { words };
        [request.first().copied().unwrap_or_default(), function, high, low, 0, count]
    }

    pub fn unanswered(&mut self, Looks(looks): Looks, purpose: Purpose) {
        if self.older == 0 {
            *self = Self { older: looks, ..Self::NONE };
            return;
        }
        self.newer |= looks;
        match (purpose, self.step.is_request()) {
            (Purpose::Probe, false) => self.step = self.step.next(),
            (Purpose::Client, true) => self.step = Step::OtherSize,
            _ => {}
        }
    }

    /// A reply that fits the latest request has come. Returns whether it is that request's own.
    pub fn answered(&mut self, looks: Looks, purpose: Purpose, is_exception: bool) -> bool {
        let shown = if is_exception { looks.0 & FUNCTIONS } else { looks.0 };
        // An exception could as well be a probe's.
        let is_heeded = purpose == Purpose::Client && !is_exception;
        if shown & !(self.older | self.newer) != 0 {
            *self = Self::NONE;
        } else if shown & !self.older != 0 {
            *self = Self { older: self.newer | looks.0, ..Self::NONE };
        } else if is_heeded && self.step == Step::LastRequest {
            *self = Self::NONE;
        } else if is_heeded && self.step.is_request() {
            (self.newer, self.step) = (self.newer | looks.0, self.step.next());
        } else {
            self.unanswered(looks, purpose);
        }
        self.older == 0
    }

    /// That may have been this device's late reply to a probe, which it then does not ignore.
    pub fn heard_stray_frame(&mut self) {
        if self.step > Step::FirstRequest {
            self.step = Step::OtherSize;
        }
    }

    fn has_room_for(&self, looks: u8) -> bool {
        let probes = 1 << (self.free_read() - 1) | OTHER_FUNCTION << self.free_size();
        let taken = self.newer | probes | looks;
        taken & READS != READS && taken & SIZES != SIZES
    }

    /// The highest function from 1 to 4 that is not among the older ones.
    fn free_read(&self) -> u8 {
        4 - (self.older << 4).leading_ones().min(3) as u8
    }

    /// The same for sizes: the lowest from 1 to 3 words.
    fn free_size(&self) -> u8 {
        1 + (self.older >> 5).trailing_ones().min(2) as u8
    }
}
