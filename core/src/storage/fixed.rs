//! Storage whose size is fixed at compile time.

use super::tables::{
    BATCH, IntoTables, LoopTables, LoopTablesOf, StaticConnectionTables, StaticLoopTables, Stock,
};
use crate::base::error::ConfigError;
use crate::base::slots::Slots;
use crate::config::Config;
use crate::connection::room::{Cursors, Room, Supply};
use crate::handler::Handler;

/// What the macro [`Storage!`](crate::Storage!) can be given, each by its name.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Tasks that the loop submits to itself, for each part of its handler. The inbox has its own
    /// capacity. None by default.
    pub tasks: usize,
    /// Tasks for the end of a turn. One by default.
    pub tail_tasks: usize,
    /// Timers. Connections' timeouts take none. None by default.
    pub timers: usize,
    /// Streams, serial ports, datagram sockets and raw sources. None by default.
    pub connections: usize,
    /// Listeners. None by default.
    pub listeners: usize,
    /// One input limit to lend to `on_read`, and both limits for each serial port. What is left
    /// holds the writes to a socket that is still connecting. None by default.
    pub buffer_bytes: usize,
    /// Different sets of timeouts, the loop's own included. One by default.
    pub timeout_profiles: usize,
    /// Lookups and connects by name at once, with the feature `names`. One by default.
    pub lookups: usize,
}

impl Sizes {
    /// The defaults.
    pub const DEFAULT: Self = Self {
        tasks: 0,
        tail_tasks: 1,
        timers: 0,
        connections: 0,
        listeners: 0,
        buffer_bytes: 0,
        timeout_profiles: 1,
        lookups: 1,
    };

    /// How many parts of a handler need task queues of their own: none of a lone one.
    pub const fn parts_of<H: Handler>() -> usize {
        if H::NESTING > 0 { H::PARTS } else { 0 }
    }
}

/// The type of all the memory of a loop, for a `static`: a handler's type, and any of the
/// [`Sizes`](crate::Sizes) in any order.
///
/// ```
/// # use ioratio_core::{Handler, Storage};
/// # struct Echo;
/// # impl Handler for Echo { type State = (); type Task = (); type Timer = (); }
/// type EchoStorage = Storage![Echo, listeners: 1, connections: 4, buffer_bytes: 512];
/// let storage: EchoStorage = const { Storage::new() };
/// ```
#[macro_export]
macro_rules! Storage {
    (@sizes $handler:ty, $sizes:expr) => {
        $crate::Storage<
            $handler,
            { $sizes.tasks },
            { $sizes.timers },
            { $sizes.connections + $sizes.listeners },
            { $sizes.buffer_bytes },
            { $sizes.listeners },
            { $sizes.timeout_profiles },
            { $sizes.tail_tasks },
            { $sizes.lookups },
            { $crate::Sizes::parts_of::<$handler>() },
        >
    };
    ($handler:ty $(, $name:ident: $size:expr)* $(,)?) => {
        $crate::Storage![@sizes $handler, $crate::Sizes { $($name: $size,)* ..$crate::Sizes::DEFAULT }]
    };
}

type PartQueues<Task, const TASKS: usize> =
    (heapless::Vec<Option<Task>, TASKS>, heapless::Vec<Option<Task>, BATCH>);

#[inline(always)]
fn equipped<Task, Timer, const TASKS: usize>(
    mut tables: LoopTables<Task, Timer>,
    queues: &'static mut [PartQueues<Task, TASKS>],
) -> LoopTables<Task, Timer> {
    for (part, (local, batch)) in queues.iter_mut().enumerate() {
        tables.equip(part, [Slots::filling(local), Slots::filling(batch)]);
    }
    tables
}

/// All the memory of a loop. It starts empty, so it takes no flash. Write its type with the macro
/// [`Storage!`](crate::Storage!), which works the parameters out from named sizes.
pub struct Storage<
    H: Handler,
    const TASKS: usize,
    const TIMERS: usize,
    const KEYS: usize = 0,
    const BYTES: usize = 0,
    const LISTENERS: usize = 1,
    const PROFILES: usize = 1,
    const TAIL: usize = 1,
    const LOOKUPS: usize = 1,
    const PARTS: usize = 0,
> {
    base: StaticLoopTables<H::Task, H::Timer, TASKS, TIMERS, KEYS, TAIL, PARTS>,
    queues: [PartQueues<H::Task, TASKS>; PARTS],
    connections: StaticConnectionTables<H::State, KEYS, LISTENERS, PROFILES>,
    cursors: heapless::Vec<Cursors, KEYS>,
    #[cfg(feature = "names")]
    dials: heapless::Vec<Option<crate::connection::dial::Dial>, LOOKUPS>,
    bytes: [u8; BYTES],
}

impl<
    H: Handler,
    const TASKS: usize,
    const TIMERS: usize,
    const KEYS: usize,
    const BYTES: usize,
    const LISTENERS: usize,
    const PROFILES: usize,
    const TAIL: usize,
    const LOOKUPS: usize,
    const PARTS: usize,
> Storage<H, TASKS, TIMERS, KEYS, BYTES, LISTENERS, PROFILES, TAIL, LOOKUPS, PARTS>
{
    /// Empty storage.
    #[expect(clippy::new_without_default, reason = "it belongs in a static, not on the stack")]
    pub const fn new() -> Self {
        const { assert!(PARTS == Sizes::parts_of::<H>(), "write a tuple's storage with `Storage!`") };
        Self {
            base: StaticLoopTables::new(),
            queues: [const { (heapless::Vec::new(), heapless::Vec::new()) }; PARTS],
            connections: StaticConnectionTables::new(),
            cursors: heapless::Vec::new(),
            #[cfg(feature = "names")]
            dials: heapless::Vec::new(),
            bytes: [0; BYTES],
        }
    }
}

impl<
    H: Handler,
    const TASKS: usize,
    const TIMERS: usize,
    const KEYS: usize,
    const BYTES: usize,
    const LISTENERS: usize,
    const PROFILES: usize,
    const TAIL: usize,
    const LOOKUPS: usize,
    const PARTS: usize,
> IntoTables<H>
    for &'static mut Storage<
        H,
        TASKS,
        TIMERS,
        KEYS,
        BYTES,
        LISTENERS,
        PROFILES,
        TAIL,
        LOOKUPS,
        PARTS,
    >
{
    #[inline(always)]
    fn without_connections(self) -> Result<LoopTablesOf<H>, ConfigError> {
        Ok(equipped(self.base.fill(), &mut self.queues))
    }

    #[inline(always)]
    fn with_connections(self, config: &Config) -> Result<Stock<H>, ConfigError> {
        ConfigError::unless(KEYS > LISTENERS, "connections", "must be at least 1")?;
        ConfigError::unless(LISTENERS <= 255, "listeners", "must be at most 255")?;
        ConfigError::unless(
            matches!(PROFILES, 1..=256),
            "timeout_profiles",
            "must be from 1 to 256",
        )?;
        let supply =
            Supply::Static { bytes: &mut self.bytes, cursors: Slots::filling(&mut self.cursors) };
        let Config { input_limit, output_limit, .. } = *config;
        Ok(Stock {
            base: equipped(self.base.fill(), &mut self.queues),
            connections: self.connections.fill(),
            #[cfg(feature = "names")]
            dials: crate::connection::dial::Dials {
                slots: Slots::filling(&mut self.dials),
                #[cfg(feature = "alloc")]
                when_needed: 0,
            },
            room: Room {
                keys: KEYS,
                bytes: BYTES,
                input_limit,
                output_limit,
                needs_offers: !H::PULLS,
                supply,
            },
        })
    }
}

impl<
    H: Handler,
    const TASKS: usize,
    const TIMERS: usize,
    const KEYS: usize,
    const BYTES: usize,
    const LISTENERS: usize,
    const PROFILES: usize,
    const TAIL: usize,
    const LOOKUPS: usize,
    const PARTS: usize,
> core::fmt::Debug
    for Storage<H, TASKS, TIMERS, KEYS, BYTES, LISTENERS, PROFILES, TAIL, LOOKUPS, PARTS>
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}
