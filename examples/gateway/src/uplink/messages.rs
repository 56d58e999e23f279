//! What is published, in which order, under which topic and with what text.

use super::settings::LONGEST_PREFIX;
use super::{Table, Uplink};
use core::fmt::{self, Write};
use heapless::String;
use ioratio_core::Instant;

pub const ONLINE: &str = r#"{"online":true}"#;
pub const OFFLINE: &str = r#"{"online":false}"#;

pub type Topic = String<{ LONGEST_PREFIX + "/247/discrete/65535/availability".len() }>;

#[derive(Clone, Copy)]
pub enum Message {
    Status,
    Availability { poll: u16, is_online: bool },
    Reading { poll: u16, sequence: u64 },
}

/// How far one connection has got.
pub struct Outbox<'u, 'a> {
    uplink: &'u Uplink<'a>,
    is_status_due: bool,
    next_reading: u64,
}

impl<'u, 'a> Outbox<'u, 'a> {
    /// The broker may have lost what it retained, so all of that is due.
    pub fn new(uplink: &'u Uplink<'a>) -> Self {
        let polls = 0..uplink.settings.polls.len() as u16;
        polls.for_each(|poll| uplink.availability.borrow_mut().tell_again(poll));
        Self { uplink, is_status_due: true, next_reading: 0 }
    }

    pub fn next(&self) -> Option<Message> {
        if self.is_status_due {
            return Some(Message::Status);
        }
        if let Some((poll, is_online)) = self.uplink.availability.borrow().first_untold() {
            return Some(Message::Availability { poll, is_online });
        }
        let readings = self.uplink.readings.borrow();
        let reading = readings.first_from(self.next_reading)?;
        Some(Message::Reading { poll: reading.poll, sequence: reading.sequence })
    }

    pub fn sent(&mut self, message: Message) {
        match message {
            Message::Status => self.is_status_due = false,
            Message::Availability { poll, is_online } => {
                self.uplink.availability.borrow_mut().told(poll, is_online);
            }
            Message::Reading { sequence, .. } => self.next_reading = sequence + 1,
        }
    }

    /// A reading is sent again with all that followed it.
    pub fn send_again(&mut self, message: Message) {
        match message {
            Message::Status => self.is_status_due = true,
            Message::Availability { poll, .. } => {
                self.uplink.availability.borrow_mut().tell_again(poll);
            }
            Message::Reading { sequence, .. } => {
                self.next_reading = self.next_reading.min(sequence)
            }
        }
    }
}

impl Uplink<'_> {
    pub(super) fn topic(&self, message: Message) -> Topic {
        let mut topic = Topic::new();
        let written = self.write_topic(&mut topic, message);
        debug_assert!(written.is_ok(), "the prefix was checked");
        topic
    }

    fn write_topic(&self, topic: &mut Topic, message: Message) -> fmt::Result {
        let (poll, end) = match message {
            Message::Status => (None, "/status"),
            Message::Availability { poll, .. } => (Some(poll), "/availability"),
            Message::Reading { poll, .. } => (Some(poll), ""),
        };
        topic.write_str(self.settings.prefix)?;
        if let Some(poll) = poll.and_then(|poll| self.settings.polls.get(usize::from(poll))) {
            write_number(topic, "/", poll.unit().into())?;
            if poll.table() != Table::Holding {
                topic.write_str("/")?;
                topic.write_str(poll.table().name())?;
            }
            write_number(topic, "/", poll.address().into())?;
        }
        topic.write_str(end)
    }

    /// Returns its length. A reading must still be in the queue.
    pub(super) fn write_payload(
        &self,
        buffer: &mut [u8],
        message: Message,
        now: Instant,
    ) -> Result<usize, fmt::Error> {
        let mut text = Text { buffer, len: 0 };
        match message {
            Message::Status | Message::Availability { is_online: true, .. } => {
                text.write_str(ONLINE)
            }
            Message::Availability { .. } => text.write_str(OFFLINE),
            Message::Reading { sequence, .. } => self.write_reading(&mut text, sequence, now),
        }?;
        Ok(text.len)
    }

    fn write_reading(&self, text: &mut Text<'_>, sequence: u64, now: Instant) -> fmt::Result {
        let readings = self.readings.borrow();
        let reading = readings.first_from(sequence).ok_or(fmt::Error)?;
        let poll = self.settings.polls.get(usize::from(reading.poll)).ok_or(fmt::Error)?;
        let has_bits = poll.table().has_bits();
        let mut separator = if has_bits { r#"{"bits":["# } else { r#"{"registers":["# };
        for place in 0..poll.count().into() {
            let value = if has_bits { reading.bit(place) } else { reading.words[place] };
            write_number(text, separator, value.into())?;
            separator = ",";
        }
        let age_ms = (now.as_nanos() - reading.taken_at.as_nanos()) / 1_000_000;
        // The time that the broker took to answer is the only chance there is without a seed.
        let run = self.run.get_or_init(|| (self.settings.jitter_seed ^ now.as_nanos()) as u32);
        write_number(text, r#"],"sequence":"#, sequence)?;
        write_number(text, r#","age_ms":"#, age_ms)?;
        write_number(text, r#","run":"#, (*run).into())?;
        text.write_str("}")
    }
}

/// Does what `write!(text, "{before}{number}")` would, without its 2 KB of flash.
fn write_number(text: &mut impl Write, before: &str, number: u64) -> fmt::Result {
    text.write_str(before)?;
    let mut weight = 1;
    while number / weight >= 10 {
        weight *= 10;
    }
    while weight > 0 {
        text.write_char(char::from(b'0' + (number / weight % 10) as u8))?;
        weight /= 10;
    }
    Ok(())
}

/// Text in minimq's own buffer.
struct Text<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.buffer.get_mut(self.len..self.len + text.len()).ok_or(fmt::Error)?;
        room.copy_from_slice(text.as_bytes());
        self.len += text.len();
        Ok(())
    }
}
