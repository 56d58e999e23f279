//! Plain sockets made into a transport, with one pool of buffers that all of them share.
//!
//! A stream has a buffer only while bytes wait: input that the handler has left, or output that has
//! not been sent. [`reader`] and [`writer`] each look after one direction, and keep a connection
//! from ever waiting for another as long as its bytes fit in its own socket. [`settle`] answers the
//! engine for both. Firmware links none of this, since its sockets have rings of their own.

mod layer;
mod opening;
pub(crate) mod pool;
mod reader;
mod settle;
mod sockets;
mod splice;
mod stream;
mod transport;
mod waiters;
mod writer;

pub use self::layer::{Layer, LayerSlot, PeerName, SessionStatus};
pub use self::sockets::{Sockets, WriteRoom};

use self::pool::{Geometry, Pool};
use self::stream::{Active, Stream};
use self::waiters::Waiters;
use crate::base::error::{ConfigError, Error};
use crate::base::id::Key;
use crate::base::slots::Slots;
use crate::base::tally::Tally;
use crate::connection::memory::Memory;
use crate::connection::room::{Buffer, Prepared, Room};

/// Buffers are addressed in 32 bits.
const LARGEST_POOL: usize = 3 << 30;

/// A [`Transport`](crate::port::Transport) over [`Sockets`]. It allocates its pool and its tables
/// when its loop is built, with a [`Capacity`](crate::Capacity).
pub struct Buffered<S> {
    streams: Slots<Stream>,
    shared: Shared<S>,
}

/// What all streams work with.
struct Shared<S> {
    sockets: S,
    slot: LayerSlot,
    pool: Pool,
    waiters: Waiters,
    /// Whether the bytes that are with the handler are in the socket, the scratch buffer or the pool.
    origin: reader::Origin,
    /// Why streams have failed, until the engine is told. Nearly all are reset, which needs no entry.
    causes: heapless::Vec<(Key, Error), 16>,
    dropped_bytes: usize,
    has_waiting_handshakes: bool,
    handshakes: u32,
    failed_handshakes: u32,
}

impl<S: Sockets> Buffered<S> {
    /// With no buffers yet.
    pub fn new(sockets: S) -> Self {
        let shared = Shared {
            sockets,
            slot: LayerSlot::default(),
            pool: Pool::new(Geometry::new(0, 0, 0), Slots::default()),
            waiters: Waiters::default(),
            origin: reader::Origin::Scratch,
            causes: heapless::Vec::new(),
            dropped_bytes: 0,
            has_waiting_handshakes: false,
            handshakes: 0,
            failed_handshakes: 0,
        };
        Self { streams: Slots::default(), shared }
    }

    /// The sockets under it.
    pub fn sockets(&mut self) -> &mut S {
        &mut self.shared.sockets
    }

    #[inline(always)]
    fn active<'a, 'm>(&'a mut self, key: Key, memory: &'a mut Memory<'m>) -> Active<'a, 'm, S> {
        Active { key, stream: &mut self.streams[key.index()], shared: &mut self.shared, memory }
    }

    /// Checks what must hold between any two turns.
    #[cfg(feature = "sim")]
    pub(crate) fn assert_invariants(&self, used_keys: usize) {
        let Shared { pool, waiters, .. } = &self.shared;
        let (mut lent, mut waiting) = (0, 0);
        for (key, stream) in (0..used_keys).map(Key::from_index).zip(self.streams.iter()) {
            lent += stream.assert_invariants(key, pool, waiters);
            waiting += stream.pool_waits();
        }
        assert_eq!(lent, pool.used(), "every lent buffer belongs to a stream");
        assert_eq!(waiting, waiters.count(), "the count of waiters");
    }
}

/// The tables of a [`Buffered`].
pub(crate) struct Tables {
    streams: Slots<Stream>,
    waiters: Waiters,
    pool: Pool,
    pub prepared: Prepared,
}

impl Tables {
    /// Makes them, or only adds up their sizes.
    pub fn new(room: &Room, tally: &mut Tally) -> Result<Self, ConfigError> {
        ConfigError::unless(room.bytes <= LARGEST_POOL, "pool_bytes", "must be at most 3 GiB")?;
        let [input_limit, output_limit] = [room.input_limit, room.output_limit]
            .map(|limit| limit.unwrap_or(room.default_limit()));
        let shared = (room.bytes.checked_sub(input_limit + output_limit)).ok_or(
            ConfigError::new("pool_bytes", "must hold one input limit and one output limit"),
        )?;
        let geometry = Geometry::new(input_limit, output_limit, shared);
        let tree = tally.slots(geometry.tree_len(), "pool_bytes")?;
        let memory = Buffer(tally.slots(geometry.memory_len(), "pool_bytes")?);
        let geometry =
            if tree.is_empty() { Geometry::new(input_limit, output_limit, 0) } else { geometry };
        Ok(Self {
            streams: tally.slots(room.keys, "connections")?,
            waiters: Waiters::new(room.keys, tally)?,
            pool: Pool::new(geometry, tree),
            prepared: Prepared { input_limit, output_limit, memory },
        })
    }
}

impl<S> core::fmt::Debug for Buffered<S> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Buffered").finish_non_exhaustive()
    }
}
