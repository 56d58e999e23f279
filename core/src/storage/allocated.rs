//! Storage whose size is chosen at run time, allocated once and never grown.

use super::tables::{ConnectionTables, IntoTables, LoopTables, LoopTablesOf, Stock};
use crate::base::error::ConfigError;
use crate::base::slots::Slots;
use crate::base::tally::Tally;
use crate::buffering;
use crate::config::Config;
use crate::connection::room::{Room, Supply};
use crate::handler::Handler;

/// Slots are numbered in 32 bits, of which a link keeps one for itself.
const MOST_SLOTS: usize = 1 << 30;
/// How many lookups can be under way, unless that is set.
#[cfg(feature = "names")]
const LOOKUPS: usize = 256;

/// How much a loop can hold. It is all allocated when the loop is built.
///
/// ```
/// # use ioratio_core::Capacity;
/// let capacity = Capacity::new().connections(10_000).pool_bytes(16 << 20);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    connections: usize,
    listeners: usize,
    pool_bytes: usize,
    tasks: usize,
    inbox: usize,
    tail_tasks: usize,
    timers: usize,
    ready_keys: usize,
    timeout_profiles: usize,
    lookups: Option<usize>,
    /// How many parts the handler has, once that is known. A lone one has none.
    parts: usize,
}

/// Which setting gives a table its length.
#[derive(Clone, Copy)]
pub(super) enum Length {
    Tasks,
    TailTasks,
    Inbox,
    Parts,
    Timers,
    Keys,
    ReadyKeys,
    Listeners,
    Profiles,
}

/// What a [`Capacity`] comes to, for an adapter that sizes its own tables to match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// Bytes that the loop's tables take. The adapter [adds](Self::add_table) its own, and the inbox.
    pub bytes: usize,
    /// Slots in the key table.
    pub keys: usize,
    /// How many of those can be connections.
    pub connections: usize,
    /// The most keys that one select can report.
    pub ready_keys: usize,
    /// Tasks that the inbox should hold.
    pub inbox: usize,
    /// The larger of the input limit and the output limit.
    pub largest_limit: usize,
    largest: (usize, &'static str),
}

impl Footprint {
    /// Counts a table of `len` values that the adapter allocates, and `setting` sizes.
    pub fn add_table<T>(&mut self, len: usize, setting: &'static str) -> Result<(), ConfigError> {
        let mut tally = self.tally();
        tally.count::<T>(len, setting)?;
        (self.bytes, self.largest) = (tally.bytes, tally.largest);
        Ok(())
    }

    /// Checks that all of it can be had now, before any table is filled. The error names the
    /// setting of the largest.
    pub fn check_available(&self) -> Result<(), ConfigError> {
        self.tally().check_available()
    }

    fn tally(&self) -> Tally {
        Tally { allocates: false, bytes: self.bytes, largest: self.largest }
    }
}

impl Capacity {
    /// The defaults, which take about 4.3 MiB.
    pub const fn new() -> Self {
        Self {
            connections: 1024,
            listeners: 8,
            pool_bytes: 4 << 20,
            tasks: 1024,
            inbox: 1024,
            tail_tasks: 64,
            timers: 1024,
            ready_keys: 256,
            timeout_profiles: 16,
            lookups: None,
            parts: 0,
        }
    }

    /// Streams, datagram sockets and raw sources that can be open at once. 1024 by default.
    pub const fn connections(mut self, count: usize) -> Self {
        self.connections = count;
        self
    }

    /// Listeners that can be open at once, up to 255. 8 by default.
    pub const fn listeners(mut self, count: usize) -> Self {
        self.listeners = count;
        self
    }

    /// The size of the buffer pool: at least one input limit and one output limit, and at most
    /// 3 GiB. 4 MiB by default.
    pub const fn pool_bytes(mut self, bytes: usize) -> Self {
        self.pool_bytes = bytes;
        self
    }

    /// Tasks that the loop can submit to itself. 1024 by default.
    pub const fn tasks(mut self, count: usize) -> Self {
        self.tasks = count;
        self
    }

    /// Tasks that other threads can have waiting. The loop takes them all at once, so as many
    /// again can be under way. 1024 by default.
    pub const fn inbox(mut self, count: usize) -> Self {
        self.inbox = count;
        self
    }

    /// Tail tasks. 64 by default.
    pub const fn tail_tasks(mut self, count: usize) -> Self {
        self.tail_tasks = count;
        self
    }

    /// Timers. Connections' timeouts take none of them. 1024 by default.
    pub const fn timers(mut self, count: usize) -> Self {
        self.timers = count;
        self
    }

    /// The most keys that one turn serves. 256 by default; Linux's default wait takes no more.
    pub const fn ready_keys(mut self, count: usize) -> Self {
        self.ready_keys = count;
        self
    }

    /// Different sets of timeouts in use at once, the loop's own included; up to 256. 16 by default.
    pub const fn timeout_profiles(mut self, count: usize) -> Self {
        self.timeout_profiles = count;
        self
    }

    /// Lookups and connects by name that can be under way. By default there is room for 256, which is
    /// allocated only at the first name.
    pub const fn lookups(mut self, count: usize) -> Self {
        self.lookups = Some(count);
        self
    }

    /// Checks the settings, and works out what a loop with this handler would take on a
    /// [`Buffered`](crate::port::Buffered) transport.
    pub fn footprint<H: Handler>(&self, config: &Config) -> Result<Footprint, ConfigError> {
        config.check()?;
        let mut tally = Tally::default();
        let room = self.stock::<H>(config, &mut tally)?.room;
        let limits = buffering::Tables::new(&room, &mut tally)?.prepared;
        config.limits(&limits)?;
        let Self { connections, inbox, .. } = *self;
        let (keys, ready_keys) = (self.keys(), self.ready_keys.min(self.keys()));
        let Tally { bytes, largest, .. } = tally;
        let largest_limit = limits.input_limit.max(limits.output_limit);
        Ok(Footprint { bytes, keys, connections, ready_keys, inbox, largest_limit, largest })
    }

    fn keys(&self) -> usize {
        self.connections + self.listeners
    }

    fn loop_tables<H: Handler>(&self, tally: &mut Tally) -> Result<LoopTablesOf<H>, ConfigError> {
        for (count, setting) in [
            (self.connections, "connections"),
            (self.tasks, "tasks"),
            (self.inbox, "inbox"),
            (self.tail_tasks, "tail_tasks"),
            (self.timers, "timers"),
            (self.ready_keys, "ready_keys"),
        ] {
            ConfigError::unless(count > 0, setting, "must be at least 1")?;
            (count <= MOST_SLOTS).then_some(()).ok_or(ConfigError::too_much(setting))?;
        }
        ConfigError::unless(self.listeners <= 255, "listeners", "must be at most 255")?;
        if H::NESTING == 0 {
            return LoopTables::allocate(self, tally);
        }
        let mut tables =
            LoopTables::allocate(&Self { parts: H::PARTS, tasks: 0, inbox: 0, ..*self }, tally)?;
        for part in 0..H::PARTS {
            tables.equip(
                part,
                [self.table(Length::Tasks, tally)?, self.table(Length::Inbox, tally)?],
            );
        }
        Ok(tables)
    }

    pub(super) fn table<T: Default>(
        &self,
        length: Length,
        tally: &mut Tally,
    ) -> Result<Slots<T>, ConfigError> {
        let (len, setting) = match length {
            Length::Tasks => (self.tasks, "tasks"),
            Length::TailTasks => (self.tail_tasks, "tail_tasks"),
            Length::Inbox => (self.inbox, "inbox"),
            Length::Parts => (self.parts, "tasks"),
            Length::Timers => (self.timers, "timers"),
            Length::Keys => (self.keys(), "connections"),
            Length::ReadyKeys => (self.ready_keys.min(self.keys()), "ready_keys"),
            Length::Listeners => (self.listeners, "listeners"),
            Length::Profiles => (self.timeout_profiles, "timeout_profiles"),
        };
        tally.slots(len, setting)
    }

    fn stock<H: Handler>(
        &self,
        config: &Config,
        tally: &mut Tally,
    ) -> Result<Stock<H>, ConfigError> {
        let base = self.loop_tables::<H>(tally)?;
        let has_profiles = matches!(self.timeout_profiles, 1..=256);
        ConfigError::unless(has_profiles, "timeout_profiles", "must be from 1 to 256")?;
        let connections = ConnectionTables::allocate(self, tally)?;
        #[cfg(feature = "names")]
        let dials = crate::connection::dial::Dials {
            slots: tally.slots(self.lookups.unwrap_or(0).min(self.connections), "lookups")?,
            when_needed: self.lookups.unwrap_or(LOOKUPS).min(self.connections),
        };
        let Config { input_limit, output_limit, .. } = *config;
        let room = Room {
            keys: self.keys(),
            bytes: self.pool_bytes,
            input_limit,
            output_limit,
            needs_offers: !H::PULLS,
            supply: Supply::Heap,
        };
        Ok(Stock {
            base,
            connections,
            #[cfg(feature = "names")]
            dials,
            room,
        })
    }
}

impl Default for Capacity {
    fn default() -> Self {
        Self::new()
    }
}

impl<H: Handler> IntoTables<H> for Capacity {
    fn without_connections(self) -> Result<LoopTablesOf<H>, ConfigError> {
        Tally::count_then_allocate(|tally| self.loop_tables::<H>(tally))
    }

    fn with_connections(self, config: &Config) -> Result<Stock<H>, ConfigError> {
        Tally::count_then_allocate(|tally| self.stock::<H>(config, tally))
    }
}
