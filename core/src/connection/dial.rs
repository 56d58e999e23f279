//! What is kept for a name, from its lookup until one of its addresses answers.
//!
//! ```text
//!  resolve ──▶ LookingUp ──▶ Answered
//!                  │
//!  connect ────────┴───────▶ Trying ──┐ refused, or silent for its share of the time:
//!                               ▲─────┘ the next address
//! ```
//!
//! An address that was only silent may be slow. So if no other answers, those get a second round,
//! in which they share all the time that is left.

use super::options::SocketOptions;
use crate::base::id::Key;
use crate::base::slots::Slots;
use crate::base::time::{Instant, Nanos};
use core::net::{IpAddr, Ipv4Addr, SocketAddr};

/// The most addresses that are kept for one name.
const MOST_ADDRESSES: usize = if cfg!(target_os = "none") { 4 } else { 8 };
/// How long an address may stay silent while there is another to try: enough for three SYNs.
const LONGEST_ATTEMPT: Nanos = Nanos::millis(4000);

/// The engine's notes on one lookup, or one connect by name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dial {
    pub(super) key: Key,
    pub(super) stage: Stage,
    /// With none, the addresses are all that the handler wants.
    pub(super) port: Option<u16>,
    pub(super) options: SocketOptions,
    pub(super) addresses: Addresses,
    /// The interface of each link-local address.
    #[cfg(feature = "std")]
    pub(super) scopes: [u32; MOST_ADDRESSES],
    /// A bit for each address that is still to be tried in this round, and for each that was silent.
    untried: u8,
    silent: u8,
    is_second_round: bool,
    /// When the connect as a whole times out.
    deadline: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    LookingUp,
    Answered,
    Trying { place: u8, until: Instant },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Addresses {
    pub(super) slots: [IpAddr; MOST_ADDRESSES],
    pub(super) len: usize,
}

impl Addresses {
    pub const NONE: Self =
        Self { slots: [IpAddr::V4(Ipv4Addr::UNSPECIFIED); MOST_ADDRESSES], len: 0 };

    pub fn as_slice(&self) -> &[IpAddr] {
        self.slots.get(..self.len).unwrap_or(&self.slots)
    }
}

/// A dial for each lookup or connect by name that can be under way.
#[derive(Default)]
pub(crate) struct Dials {
    pub slots: Slots<Option<Dial>>,
    /// How many to allocate at the first name. Most loops never see one.
    #[cfg(feature = "alloc")]
    pub when_needed: usize,
}

impl Dials {
    pub(super) fn vacant(&mut self) -> Option<&mut Option<Dial>> {
        #[cfg(feature = "alloc")]
        if self.slots.is_empty() && self.when_needed > 0 {
            self.slots = Slots::allocate(self.when_needed)?;
        }
        self.slots.iter_mut().find(|slot| slot.is_none())
    }

    #[inline(never)]
    pub(super) fn get(&mut self, key: Key) -> Option<&mut Dial> {
        self.slots.iter_mut().flatten().find(|dial| dial.key == key)
    }

    pub(super) fn remove(&mut self, key: Key) {
        self.slots.iter_mut().for_each(|slot| _ = slot.take_if(|dial| dial.key == key));
    }
}

impl Dial {
    pub(super) fn new(
        key: Key,
        port: Option<u16>,
        options: SocketOptions,
        deadline: Instant,
    ) -> Self {
        let (stage, addresses) = (Stage::LookingUp, Addresses::NONE);
        Self {
            key,
            stage,
            port,
            options,
            addresses,
            #[cfg(feature = "std")]
            scopes: [0; MOST_ADDRESSES],
            untried: 0,
            silent: 0,
            is_second_round: false,
            deadline,
        }
    }

    pub(super) fn note_found(&mut self, count: usize) {
        (self.addresses.len, self.untried) =
            (count, ((1u16 << count.min(MOST_ADDRESSES)) - 1) as u8);
    }

    pub(super) fn note_silent(&mut self, place: u8) {
        self.silent |= u8::from(!self.is_second_round) << place;
    }

    /// Moves on to the next address, which gets an equal share of the time that is left.
    pub(super) fn next_attempt(&mut self, now: Instant) -> Option<SocketAddr> {
        if self.untried == 0 {
            (self.untried, self.is_second_round) = (core::mem::take(&mut self.silent), true);
        }
        let place = self.untried.trailing_zeros() as usize;
        let address = SocketAddr::new(*self.addresses.as_slice().get(place)?, self.port?);
        self.untried &= !(1 << place);
        let others = if self.untried != 0 { self.untried } else { self.silent }.count_ones();
        let share = Nanos(self.deadline.since(now).0 / u64::from(others + 1));
        let patience = match (others, self.is_second_round) {
            // The last one is left to the connect timeout.
            (0, _) => Nanos::FOREVER,
            (_, true) => share,
            (_, false) => share.min(LONGEST_ATTEMPT),
        };
        self.stage = Stage::Trying { place: place as u8, until: now.after(patience) };
        #[cfg(feature = "std")]
        if let SocketAddr::V6(mut address) = address {
            address.set_scope_id(self.scopes[place]);
            return Some(address.into());
        }
        Some(address)
    }
}

/// The address that `name` spells out, if it is one.
pub(crate) fn literal_address(name: &str) -> Option<IpAddr> {
    // The parser for IPv6 is too much flash for a chip that cannot use what it finds.
    if cfg!(all(target_os = "none", not(feature = "smoltcp-ipv6"))) {
        name.parse().ok().map(IpAddr::V4)
    } else {
        name.parse().ok()
    }
}

/// Whether DNS could carry it: labels of 1 to 63 bytes, and 253 in all before any final dot.
pub(super) fn is_valid_name(name: &str) -> bool {
    let name = name.as_bytes();
    let name = name.strip_suffix(b".").unwrap_or(name);
    let is_label =
        |label: &[u8]| (1..=63).contains(&label.len()) && label.iter().all(|&byte| byte > b' ');
    name.len() <= 253 && name.split(|&byte| byte == b'.').all(is_label)
}
