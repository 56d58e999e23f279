//! What an uplink polls, and who it is to its broker.

use super::readings::HEADER_WORDS;
use crate::read_holding_registers;
use crate::shape::LAST_UNIT;
use core::fmt;
use core::str::FromStr;
use core::time::Duration;

const MOST_REGISTERS: u16 = 125;
/// Modbus allows 2,000, but their text must fit where that of the most registers does.
const MOST_BITS: u16 = 256;
pub(super) const LONGEST_PREFIX: usize = 100;
/// minimq holds no longer one.
const LONGEST_CLIENT_ID: usize = 64;
const LONGEST_CREDENTIALS: usize = 512;

/// One of a device's four tables. Its number is the function that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Table {
    /// Bits that can be written.
    Coil = 1,
    /// Bits that cannot.
    Discrete,
    /// Registers that can be written.
    Holding,
    /// Registers that cannot.
    Input,
}

impl Table {
    const ALL: [Self; 4] = [Self::Coil, Self::Discrete, Self::Holding, Self::Input];

    /// Its name in a poll's text and in a topic.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Coil => "coil",
            Self::Discrete => "discrete",
            Self::Holding => "holding",
            Self::Input => "input",
        }
    }

    pub(super) const fn has_bits(self) -> bool {
        matches!(self, Self::Coil | Self::Discrete)
    }
}

/// Registers or bits that are read together. As text it is `UNIT:ADDRESS:COUNT[:TABLE]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Poll {
    table: Table,
    unit: u8,
    address: u16,
    count: u16,
}

impl Poll {
    /// From 1 to 125 holding registers of a unit from 1 to 247, or else `None`.
    pub const fn new(unit: u8, address: u16, count: u16) -> Option<Self> {
        Self::of(Table::Holding, unit, address, count)
    }

    /// The same for any table. Of bits, it can have 256.
    pub const fn of(table: Table, unit: u8, address: u16, count: u16) -> Option<Self> {
        let most = if table.has_bits() { MOST_BITS } else { MOST_REGISTERS };
        match (unit, count) {
            (1..=LAST_UNIT, 1..) if count <= most && address.checked_add(count - 1).is_some() => {
                Some(Self { table, unit, address, count })
            }
            _ => None,
        }
    }

    /// What it reads.
    pub const fn table(&self) -> Table {
        self.table
    }

    /// The device.
    pub const fn unit(&self) -> u8 {
        self.unit
    }

    /// The first register or bit, counted from 0.
    pub const fn address(&self) -> u16 {
        self.address
    }

    /// How many of them.
    pub const fn count(&self) -> u16 {
        self.count
    }

    pub(super) fn request(&self) -> [u8; 6] {
        let mut request = read_holding_registers(self.unit, self.address, self.count);
        request[1] = self.table as u8;
        request
    }

    /// How many bytes of values its reply has.
    pub(super) const fn bytes(&self) -> usize {
        (if self.table.has_bits() { self.count.div_ceil(8) } else { self.count * 2 }) as usize
    }
}

impl FromStr for Poll {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let parse = || {
            let mut fields = text.as_bytes().splitn(4, |&byte| byte == b':');
            let mut number = || str::from_utf8(fields.next()?).ok()?.parse::<u16>().ok();
            let (unit, address, count) = (number()?.try_into().ok()?, number()?, number()?);
            let name = fields.next().unwrap_or(Table::Holding.name().as_bytes());
            let is_named = |table: &Table| table.name().as_bytes().eq_ignore_ascii_case(name);
            let table = Table::ALL.into_iter().find(is_named)?;
            Self::of(table, unit, address, count)
        };
        parse().ok_or(SettingsError::Poll)
    }
}

impl fmt::Display for Poll {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.unit, self.address, self.count)?;
        if self.table == Table::Holding { Ok(()) } else { write!(f, ":{}", self.table.name()) }
    }
}

/// How an [`Uplink`](super::Uplink) behaves.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub(super) polls: &'a [Poll],
    pub(super) period: Duration,
    pub(super) prefix: &'a str,
    pub(super) client_id: &'a str,
    pub(super) credentials: Option<(&'a str, &'a [u8])>,
    pub(super) jitter_seed: u64,
}

impl<'a> Settings<'a> {
    /// The defaults, for these polls.
    pub const fn new(polls: &'a [Poll]) -> Self {
        let period = Duration::from_secs(1);
        Self { polls, period, prefix: "ioratio", client_id: "", credentials: None, jitter_seed: 0 }
    }

    /// How often all polls are made. Every second by default.
    pub const fn every(mut self, period: Duration) -> Self {
        self.period = period;
        self
    }

    /// The first part of each topic. `ioratio` by default.
    pub const fn prefix(mut self, prefix: &'a str) -> Self {
        self.prefix = prefix;
        self
    }

    /// By default the broker assigns one.
    pub const fn client_id(mut self, id: &'a str) -> Self {
        self.client_id = id;
        self
    }

    /// None by default.
    pub const fn credentials(mut self, user: &'a str, password: &'a [u8]) -> Self {
        self.credentials = Some((user, password));
        self
    }

    /// Spreads the delays before reconnecting, and goes into the readings' `run`. It should be
    /// random at each start.
    pub const fn jitter(mut self, seed: u64) -> Self {
        self.jitter_seed = seed;
        self
    }

    /// How long a queue for this many readings is. Each takes as much as the longest poll's.
    pub const fn queue_words(&self, readings: usize) -> usize {
        readings.saturating_mul(self.record_words()).saturating_add(self.polls.len())
    }

    pub(super) const fn record_words(&self) -> usize {
        let (mut longest, mut polls) = (0, self.polls);
        while let [poll, rest @ ..] = polls {
            (longest, polls) = (if poll.bytes() > longest { poll.bytes() } else { longest }, rest);
        }
        HEADER_WORDS + longest.div_ceil(2)
    }

    fn poll_with_a_taken_topic(&self) -> Option<Poll> {
        let topic = |poll: &Poll| (poll.table, poll.unit, poll.address);
        let is_taken = |&(index, poll): &(usize, &Poll)| {
            self.polls.iter().take(index).any(|earlier| topic(earlier) == topic(poll))
        };
        self.polls.iter().enumerate().find(is_taken).map(|(_, &poll)| poll)
    }

    pub(super) fn check(&self) -> Result<(), SettingsError> {
        // A broker drops a client whose text has a control character.
        let is_text = |text: &str| !text.chars().any(char::is_control);
        let is_prefix = (1..=LONGEST_PREFIX).contains(&self.prefix.len())
            && is_text(self.prefix)
            && !self.prefix.starts_with('$')
            && !self.prefix.bytes().any(|byte| matches!(byte, b'+' | b'#'));
        let (user, password) = self.credentials.unwrap_or_default();
        if self.polls.len() > u16::MAX.into() {
            Err(SettingsError::TooManyPolls)
        } else if let Some(poll) = self.poll_with_a_taken_topic() {
            Err(SettingsError::SameTopic(poll))
        } else if self.period.is_zero() {
            Err(SettingsError::Period)
        } else if !is_prefix {
            Err(SettingsError::Prefix)
        } else if self.client_id.len() > LONGEST_CLIENT_ID || !is_text(self.client_id) {
            Err(SettingsError::ClientId)
        } else if user.len() + password.len() > LONGEST_CREDENTIALS || !is_text(user) {
            Err(SettingsError::Credentials)
        } else {
            Ok(())
        }
    }
}

/// Leaves out the credentials.
impl fmt::Debug for Settings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Settings");
        fields.field("polls", &self.polls).field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

/// A setting that cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SettingsError {
    /// The text is no [`Poll`].
    Poll,
    /// There are more than 65,535.
    TooManyPolls,
    /// This one begins where an earlier one does, so they would share a topic.
    SameTopic(Poll),
    /// It is zero.
    Period,
    /// It cannot begin a topic.
    Prefix,
    /// It is too long, or no text.
    ClientId,
    /// They are too long, or the user's name is no text.
    Credentials,
    /// Not even one reading fits.
    QueueTooSmall,
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Poll => {
                "a poll is UNIT:ADDRESS:COUNT[:TABLE], with a unit from 1 to 247, and 1 to 125 \
                 registers (holding or input) or 1 to 256 bits (coil or discrete) that end by \
                 address 65535"
            }
            Self::TooManyPolls => "there are more than 65535 polls",
            Self::SameTopic(poll) => {
                return write!(
                    f,
                    "poll {poll} begins where another does, so both would have one topic"
                );
            }
            Self::Period => "the time between polls is zero",
            Self::Prefix => {
                "the topics' prefix must be 1 to 100 bytes, with no + or #, no control character \
                 and no $ in front"
            }
            Self::ClientId => "the client id must be at most 64 bytes, with no control character",
            Self::Credentials => {
                "the user name and the password must be at most 512 bytes together, with no \
                 control character in the name"
            }
            Self::QueueTooSmall => "the queue has no room for one reading",
        })
    }
}

impl core::error::Error for SettingsError {}
