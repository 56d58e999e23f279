//! What the specification says about each function: how its reply begins, and how long that is.

pub const BROADCAST: u8 = 0;
pub const LAST_UNIT: u8 = 247;

/// How much data follows the function code in a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplyLength {
    /// This many bytes.
    Fixed(u8),
    /// One byte that counts the rest, as in the reply to a read.
    Counted,
}

/// The normal reply to one request. With no transaction ids on the bus, this is all that tells it
/// from the reply to another.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// How many bytes of the request it begins with.
    pub repeated: usize,
    rule: Rule,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Rule {
    Fixed(u8),
    /// By one byte, whose value the request may settle.
    Counted(Option<u8>),
    CountedInTwoBytes,
    /// A device's identification: a number of objects, each with its own length.
    Objects,
    #[default]
    Unknown,
}

pub enum Length {
    /// Of the whole message, with its unit and function.
    Known(usize),
    /// More of it must come first, or only silence can end it.
    Open,
    /// It counts other bytes than were asked for.
    Wrong,
}

impl Shape {
    pub fn of_reply_to(request: &[u8], own: &[(u8, ReplyLength)]) -> Self {
        let counted = |bytes: u16| Rule::Counted(bytes.try_into().ok());
        let whole = Rule::Fixed(request.len().saturating_sub(2) as u8);
        let own = own.iter().find(|(function, _)| request.get(1) == Some(function));
        let (repeated, rule) = match (own, request) {
            (Some(&(_, ReplyLength::Fixed(len))), _) => (2, Rule::Fixed(len)),
            (Some((_, ReplyLength::Counted)), _) => (2, Rule::Counted(None)),
            (_, &[_, 0x01 | 0x02, _, _, high, low]) => {
                (2, counted(u16::from_be_bytes([high, low]).div_ceil(8)))
            }
            (_, &[_, 0x03 | 0x04 | 0x17, _, _, high, low, ..]) => {
                (2, counted(u16::from_be_bytes([high, low]).saturating_mul(2)))
            }
            (_, [_, 0x01..=0x04 | 0x0C | 0x11 | 0x14 | 0x17, ..]) => (2, Rule::Counted(None)),
            // A write's reply repeats its address, and its value or quantity.
            (_, [_, 0x05 | 0x06 | 0x0F | 0x10, ..]) => (6, Rule::Fixed(4)),
            (_, [_, 0x07, ..]) => (2, Rule::Fixed(1)),
            // Diagnostics: the loop-back, and then the other sub-functions that are defined.
            (_, [_, 0x08, 0, 0, ..]) => (4, whole),
            (_, [_, 0x08, 0, 0x01..=0x04 | 0x0A..=0x12 | 0x14, ..]) => (4, Rule::Fixed(4)),
            (_, [_, 0x0B, ..]) => (2, Rule::Fixed(4)),
            (_, [_, 0x15 | 0x16, ..]) => (request.len(), whole),
            (_, [_, 0x18, ..]) => (2, Rule::CountedInTwoBytes),
            (_, [_, 0x2B, 0x0E, ..]) => (3, Rule::Objects),
            _ => (2, Rule::Unknown),
        };
        Self { repeated: repeated.min(request.len()), rule }
    }

    /// How many bytes of values a read is due.
    pub fn byte_count(&self) -> Option<u8> {
        if let Rule::Counted(count) = self.rule { count } else { None }
    }

    pub fn ends_by_silence(&self) -> bool {
        self.rule == Rule::Unknown
    }

    /// The length of the reply that begins with `bytes`.
    pub fn length(&self, bytes: &[u8]) -> Length {
        match (self.rule, bytes) {
            (Rule::Fixed(len), _) => Length::Known(2 + usize::from(len)),
            (Rule::Counted(Some(due)), &[_, _, count, ..]) if count != due => Length::Wrong,
            (Rule::Counted(_), &[_, _, count, ..]) => Length::Known(3 + usize::from(count)),
            (Rule::CountedInTwoBytes, &[_, _, high, low, ..]) => {
                Length::Known(4 + usize::from(u16::from_be_bytes([high, low])))
            }
            (Rule::Objects, &[_, _, _, _, _, _, _, objects, ..]) => (0..objects)
                .try_fold(8, |end, _| Some(end + 2 + usize::from(*bytes.get(end + 1)?)))
                .map_or(Length::Open, Length::Known),
            _ => Length::Open,
        }
    }
}

/// Whether the request is for values, and so is pointless with no reply.
pub fn is_read(request: &[u8]) -> bool {
    matches!(
        request,
        [_, 0x01..=0x04 | 0x07 | 0x0B | 0x0C | 0x11 | 0x14 | 0x17 | 0x18, ..] | [_, 0x2B, 0x0E, ..]
    )
}

/// The same for diagnostics, whose reply can equal the request: a counter may well be zero.
pub fn is_diagnostic_read(request: &[u8]) -> bool {
    matches!(request, [_, 0x08, 0, 0x00 | 0x02 | 0x0B..=0x12, ..])
}
