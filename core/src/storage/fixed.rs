//! Storage whose size is fixed at compile time.

use super::tables::{IntoTables, LoopTablesOf, StaticConnectionTables, StaticLoopTables, Stock};
use crate::base::error::ConfigError;
use crate::base::slots::Slots;
use crate::config::Config;
use crate::connection::room::{Cursors, Room, Supply};
use crate::handler::Handler;

/// What the macro [`Storage!`](crate::Storage!) can be given, each by its name.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Tasks that the loop submits to itself. The inbox has its own capacity. None by default.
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
        >
    };
    ($handler:ty $(, $name:ident: $size:expr)* $(,)?) => {
        $crate::Storage![@sizes $handler, $crate::Sizes { $($name: $size,)* ..$crate::Sizes::DEFAULT }]
    };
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
> {
    base: StaticLoopTables<H::Task, H::Timer, TASKS, TIMERS, KEYS, TAIL>,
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
> Storage<H, TASKS, TIMERS, KEYS, BYTES, LISTENERS, PROFILES, TAIL, LOOKUPS>
{
    /// Empty storage.
    #[expect(clippy::new_without_default, reason = "it belongs in a static, not on the stack")]
    pub const fn new() -> Self {
        Self {
            base: StaticLoopTables::new(),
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
> IntoTables<H>
    for &'static mut Storage<H, TASKS, TIMERS, KEYS, BYTES, LISTENERS, PROFILES, TAIL, LOOKUPS>
{
    #[inline(always)]
    fn without_connections(self) -> Result<LoopTablesOf<H>, ConfigError> {
        Ok(self.base.fill())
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
            base: self.base.fill(),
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
                lends_input: !H::ONLY_PULLS,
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
> core::fmt::Debug for Storage<H, TASKS, TIMERS, KEYS, BYTES, LISTENERS, PROFILES, TAIL, LOOKUPS>
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}
