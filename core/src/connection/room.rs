//! What a transport is given when its loop is built.

use crate::base::error::ConfigError;
use crate::base::slots::Slots;
use core::ops::{Deref, DerefMut};

/// The memory that a loop's storage has for its transport, and the limits that were asked for.
#[derive(Debug)]
pub struct Room {
    /// How many keys the loop has.
    pub keys: usize,
    /// `buffer_bytes` of a static storage, or `pool_bytes` of a `Capacity`.
    pub bytes: usize,
    /// [`Config::input_limit`](crate::Config::input_limit), if it was set.
    pub input_limit: Option<usize>,
    /// [`Config::output_limit`](crate::Config::output_limit), if it was set.
    pub output_limit: Option<usize>,
    /// Whether the handler cannot do without a buffer in which its input is offered.
    pub needs_offers: bool,
    pub(crate) supply: Supply,
}

pub(crate) enum Supply {
    Static {
        bytes: &'static mut [u8],
        cursors: Slots<Cursors>,
    },
    #[cfg(feature = "alloc")]
    Heap,
}

/// What a transport whose devices have their own rings keeps for each key.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursors {
    /// How much input the handler has seen and left. The key is readable only with more.
    pub seen: usize,
    /// How much output it held when it was last settled, and what has been written since.
    pub queued: usize,
    /// The room that a refused write needs.
    pub wanted: usize,
    pub stage: RingStage,
    pub is_socket: bool,
    /// Any input is no news, but the peer's end is.
    pub watches_end: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum RingStage {
    /// It is no stream, and its device says when it is ready.
    #[default]
    Other,
    Connecting,
    Open,
    OutputEnded,
    /// It was written to after it had failed.
    Lost,
}

/// Bytes that a transport has taken from its [`Room`].
#[derive(Default)]
pub struct Buffer(pub(crate) Slots<u8>);

/// What a transport has made of its [`Room`].
#[derive(Debug)]
pub struct Prepared {
    /// The most input that a connection holds.
    pub input_limit: usize,
    /// The most output that a connection holds.
    pub output_limit: usize,
    /// What the loop lends back as [`Memory`](super::memory::Memory). It starts with one input
    /// limit to receive a datagram into.
    pub memory: Buffer,
}

impl Room {
    /// Takes `len` bytes.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Result<Buffer, ConfigError> {
        const LACK: &str = "must hold one `input_limit`, and both limits for each serial port";
        match &mut self.supply {
            Supply::Static { bytes, .. } => bytes
                .split_off_mut(..len)
                .map(Slots::Static)
                .ok_or(ConfigError::new("buffer_bytes", LACK)),
            #[cfg(feature = "alloc")]
            Supply::Heap => Slots::allocate(len).ok_or(ConfigError::too_much("pool_bytes")),
        }
        .map(Buffer)
    }

    /// An eighth of a pool, so that a relay's requests always leave room for its answers.
    #[cfg(feature = "alloc")]
    pub(crate) fn default_limit(&self) -> usize {
        (self.bytes / 8).clamp(1, 64 << 10)
    }

    /// The limit that leaves room for so many buffers of that size.
    #[inline(always)]
    pub(crate) fn limit_for(&self, buffers: usize) -> usize {
        match self.supply {
            Supply::Static { .. } => (self.bytes / buffers).clamp(1, 64 << 10),
            #[cfg(feature = "alloc")]
            Supply::Heap => self.default_limit(),
        }
    }

    /// How much more can be taken.
    #[inline(always)]
    pub(crate) fn left(&self) -> usize {
        match &self.supply {
            Supply::Static { bytes, .. } => bytes.len(),
            #[cfg(feature = "alloc")]
            Supply::Heap => self.bytes,
        }
    }

    #[inline(always)]
    pub(crate) fn take_cursors(&mut self) -> Result<Slots<Cursors>, ConfigError> {
        match &mut self.supply {
            Supply::Static { cursors, .. } => Ok(core::mem::take(cursors)),
            #[cfg(feature = "alloc")]
            Supply::Heap => Slots::allocate(self.keys).ok_or(ConfigError::too_much("connections")),
        }
    }
}

impl Buffer {
    /// One with no bytes, until the loop is built.
    pub const fn empty() -> Self {
        Self(Slots::Static(&mut []))
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl core::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len()).finish()
    }
}

impl core::fmt::Debug for Supply {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Supply").finish_non_exhaustive()
    }
}
