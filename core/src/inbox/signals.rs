//! The lock-free half of an inbox: the wake-up word, the flags and the loop's state.
//!
//! ```text
//!            loop: try_sleep, only from 0               sender: announce
//!   0 ───────────────────────────────────▶ ASLEEP ───────────────────────▶ ASLEEP | pending
//!   ▲ │                                                (this one wakes it)       │
//!   │ └── sender: announce ──▶ pending                                           │
//!   └────────────── loop: wake_up, after every select ◀──────────────────────────┘
//! ```
//!
//! Both sides change one word, so one of them comes first: either the loop sees what is pending
//! and stays awake, or the sender sees it asleep and wakes it.

use crate::base::part::PartPath;
use crate::base::word::Word;

/// The bit of the wake-up word that is not in [`Pending`].
const ASLEEP: u32 = 1;
/// A write takes the word out of every other core's cache, so it pays to read first and see whether
/// the write is needed. On a microcontroller the read would only add instructions.
const HAS_CACHES: bool = !cfg!(target_os = "none");

/// A set of the kinds of thing that wait for the loop in its inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pending(u32);

impl Pending {
    pub const NONE: Self = Self(0);
    pub const TASKS: Self = Self(1 << 1);
    pub const FLAGS: Self = Self(1 << 2);
    pub const SHUTDOWN: Self = Self(1 << 3);
    /// Tasks that can wait until the loop wakes for another reason.
    pub const LAZY_TASKS: Self = Self(1 << 4);
    /// A future has been woken from outside its executor.
    pub const FUTURES: Self = Self(1 << 5);
    pub const ANY_FLAGS: Self = Self(Self::FLAGS.0 | Self::FUTURES.0);
    pub const ANY_TASKS: Self = Self(Self::TASKS.0 | Self::LAZY_TASKS.0);
    /// All that wakes a sleeping loop.
    pub const URGENT: Self = Self(Self::TASKS.0 | Self::ANY_FLAGS.0 | Self::SHUTDOWN.0);

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the two sets have a member in common.
    #[inline(always)]
    pub fn has(self, any_of: Self) -> bool {
        self.0 & any_of.0 != 0
    }

    #[inline(always)]
    pub fn insert(&mut self, other: Self) {
        self.0 |= other.0;
    }

    #[inline(always)]
    pub fn remove(&mut self, other: Self) {
        self.0 &= !other.0;
    }
}

/// How many parts of a handler can have flags raised for them alone.
const PARTS_WITH_FLAGS: usize = if cfg!(any(target_os = "none", ioratio_loom)) { 8 } else { 64 };

/// One of 32 signals that carry no data, need no room and are never refused.
///
/// One that is raised through a loop's own handle or inbox reaches every part of its handler. One
/// that is raised through a part's reaches that part alone. The first 64 parts to use that get it,
/// or 8 on bare metal; the flags of any more go to every part.
///
/// ```
/// # use ioratio_core::Flag;
/// const RELOAD: Flag = Flag::new(0).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Flag(pub(crate) u8);

impl Flag {
    /// The flag with this number, if it is below 32.
    pub const fn new(number: u8) -> Option<Self> {
        if number < 32 { Some(Self(number)) } else { None }
    }
}

/// Where a loop is in its life. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum LoopState {
    /// It has not taken a turn.
    NotStarted,
    /// It is serving.
    Running,
    /// It has been asked to end, and is finishing its work.
    ShuttingDown,
    /// It has run its last callback.
    Terminated,
}

/// The atomics through which senders reach a loop. An [`AnyInbox`](crate::port::AnyInbox) owns one.
#[derive(Debug)]
pub struct InboxSignals {
    wake_word: Word,
    flags: Word,
    state: Word,
    /// A part claims the first free entry when a flag is first raised for it.
    parts: [PartFlags; PARTS_WITH_FLAGS],
}

#[derive(Debug)]
struct PartFlags {
    /// Zero, the path of the whole handler, while the entry is free.
    path: Word,
    flags: Word,
}

impl InboxSignals {
    /// The signals of a loop that has not started.
    #[cfg(not(ioratio_loom))]
    pub const fn new() -> Self {
        let parts = [const { PartFlags { path: Word::new(), flags: Word::new() } }; _];
        Self { wake_word: Word::new(), flags: Word::new(), state: Word::new(), parts }
    }

    /// The signals of a loop that has not started.
    #[cfg(ioratio_loom)]
    pub fn new() -> Self {
        let parts = core::array::from_fn(|_| PartFlags { path: Word::new(), flags: Word::new() });
        Self { wake_word: Word::new(), flags: Word::new(), state: Word::new(), parts }
    }

    /// The loop's state.
    #[inline]
    pub fn state(&self) -> LoopState {
        match self.state.get() {
            0 => LoopState::NotStarted,
            1 => LoopState::Running,
            2 => LoopState::ShuttingDown,
            _ => LoopState::Terminated,
        }
    }

    /// Call with the queue locked.
    pub(crate) fn advance(&self, state: LoopState) {
        self.state.set(self.state.get().max(state as u32));
    }

    /// Returns whether the caller must wake the loop.
    #[inline(always)]
    pub(crate) fn announce(&self, pending: Pending) -> bool {
        self.wake_word.or(pending.0) & (ASLEEP | Pending::URGENT.0) == ASLEEP
            && pending.has(Pending::URGENT)
    }

    /// Like `announce`, for something that was stored under the queue's lock. If the bit is still set,
    /// the loop has yet to clear it and will take the lock afterwards, so no write is needed.
    #[inline(always)]
    pub(crate) fn announce_queued(&self, pending: Pending) -> bool {
        let is_announced = HAS_CACHES && Pending(self.wake_word.get()).has(pending);
        !is_announced && self.announce(pending)
    }

    /// Returns whether the caller must wake the loop.
    #[inline]
    pub(crate) fn raise(&self, flag: Flag) -> bool {
        self.flags.or(1 << flag.0);
        self.announce(Pending::FLAGS)
    }

    /// Like `raise`, for one part of the handler.
    pub(crate) fn raise_for(&self, part: PartPath, flag: Flag) -> bool {
        let path = part.to_bits();
        let is_own = |entry: &&PartFlags| [0, path].contains(&entry.path.set_if_zero(path));
        let entry = self.parts.iter().filter(|_| part != PartPath::ROOT).find(is_own);
        entry.map_or(&self.flags, |entry| &entry.flags).or(1 << flag.0);
        self.announce(Pending::FLAGS)
    }

    /// Takes the flags of the part that was number `place` to claim an entry, if there is one.
    pub(crate) fn take_flags_of_part(&self, place: usize) -> Option<(PartPath, u32)> {
        let entry = self.parts.get(place)?;
        let path = PartPath::from_bits(entry.path.get());
        (path != PartPath::ROOT).then(|| (path, entry.flags.take()))
    }

    #[inline]
    pub(crate) fn take_flags(&self) -> u32 {
        self.flags.take()
    }

    /// Marks the loop asleep, unless something has come since it last looked.
    #[inline]
    pub(crate) fn try_sleep(&self) -> bool {
        self.wake_word.set_if_zero(ASLEEP) & !ASLEEP == 0
    }

    /// Marks the loop awake, and takes what is pending.
    #[inline]
    pub(crate) fn wake_up(&self) -> Pending {
        let is_empty = HAS_CACHES && self.wake_word.get() == 0;
        Pending(if is_empty { 0 } else { self.wake_word.take() & !ASLEEP })
    }

    #[inline]
    pub(crate) fn has_urgent(&self) -> bool {
        Pending(self.wake_word.get()).has(Pending::URGENT)
    }
}

impl Default for InboxSignals {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(all(test, not(ioratio_loom)))]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_urgent_announcement_of_a_sleep_wakes() {
        let signals = InboxSignals::new();
        assert!(signals.try_sleep());
        assert!(!signals.announce(Pending::LAZY_TASKS));
        assert!(signals.announce(Pending::TASKS));
        assert!(!signals.raise(Flag(3)));
        assert_eq!(signals.wake_up(), Pending(Pending::ANY_TASKS.0 | Pending::FLAGS.0));
        assert_eq!(signals.take_flags(), 1 << 3);
    }

    #[test]
    fn a_task_for_a_loop_that_is_awake_keeps_it_from_sleeping() {
        let signals = InboxSignals::new();
        assert!(!signals.announce(Pending::TASKS));
        assert!(!signals.try_sleep());
    }
}
