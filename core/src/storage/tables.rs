//! Every table of a loop, listed once, and how they are put together.

use super::macros::tables;
use crate::base::error::ConfigError;
use crate::base::id::{IdSlot, Ids};
use crate::base::part::Routing;
use crate::base::slots::Slots;
use crate::base::used;
use crate::channel::listener::Listener;
use crate::channel::pool::{Geometry, Pool};
use crate::channel::profiles::{Profile, Profiles};
use crate::channel::schedule::Schedule;
use crate::channel::table::{Slot, Table};
use crate::channel::waiters::{Links, Waiters};
use crate::collections::heap::{Entry, Heap, Position};
use crate::collections::index_queue::{IndexQueue, Next};
use crate::collections::ring::Ring;
use crate::config::{Config, Limits};
use crate::handler::Handler;
use crate::handler::channels::Channels;
use crate::inbox::signals::LoopState;
use crate::metrics::Metrics;
use crate::reactor::agenda::{Agenda, Control, Queues};
use crate::reactor::budget::Budget;
use crate::reactor::client::Resources;
use crate::reactor::keys::{Keys, Listed, Mark};
use crate::reactor::timers::{TimerSlot, Timers};

/// Where a loop's tables come from: a `&'static mut` [`Storage`](crate::Storage), or with the
/// `alloc` feature a `Capacity`. Sealed.
pub trait Store<H: Handler>: IntoTables<H> {}

impl<H: Handler, S: IntoTables<H>> Store<H> for S {}

pub trait IntoTables<H: Handler> {
    fn without_channels(self, config: &Config) -> Result<LoopTablesOf<H>, ConfigError>;
    fn with_channels(self, config: &Config) -> Result<AllTables<H>, ConfigError>;
}

pub type LoopTablesOf<H> = LoopTables<<H as Handler>::Task, <H as Handler>::Timer>;
pub type AllTables<H> = (LoopTablesOf<H>, ChannelTables<<H as Handler>::State>, PoolTables);

/// Tasks taken from a static inbox under one lock. Few, to keep interrupts masked only briefly.
const BATCH: usize = 4;

// Each length is a constant of `Storage`, or else a setting of `Capacity`.
tables! {
    LoopTables<Task, Timer>, StaticLoopTables<TASKS, TIMERS, KEYS, TAIL> {
        local: [Option<Task>; TASKS or Tasks],
        tail: [Option<Task>; TAIL or TailTasks],
        batch: [Option<Task>; BATCH or Inbox],
        timer_ids: [IdSlot; TIMERS or Timers],
        timers: [TimerSlot<Timer>; TIMERS or Timers],
        timer_entries: [Entry; TIMERS or Timers],
        timer_positions: [Position; TIMERS or Timers],
        key_ids: [IdSlot; KEYS or Keys],
        marks: [Mark; KEYS or Keys],
        listed: [Listed; KEYS or ReadyKeys],
    }
}

tables! {
    ChannelTables<State>, StaticChannelTables<KEYS, LISTENERS, PROFILES> {
        states: [Option<State>; KEYS or Keys],
        connections: [Slot; KEYS or Keys],
        changed: [Next; KEYS or Keys],
        waiter_links: [Links; KEYS or Keys],
        output_waiters: [Next; KEYS or Keys],
        deadline_entries: [Entry; KEYS or Keys],
        deadline_positions: [Position; KEYS or Keys],
        listeners: [Option<Listener>; LISTENERS or Listeners],
        profiles: [Profile; PROFILES or Profiles],
    }
}

/// The pool's bytes and its allocator's tree. Their lengths follow from the limits.
pub struct PoolTables {
    pub(super) memory: Slots<u8>,
    pub(super) tree: Slots<u8>,
    pub(super) geometry: Geometry,
    pub(super) limits: Limits,
}

impl<Task, Timer> LoopTables<Task, Timer> {
    #[inline(always)]
    pub(crate) fn assemble<P, L>(
        self,
        config: &Config,
        selector: P,
        inbox: L,
    ) -> Resources<Task, Timer, P, L> {
        // Here and not in `submit`, where every task would pay for it.
        used::TASKS.set_if(!self.local.is_empty());
        let heap = Heap::new(self.timer_entries, self.timer_positions);
        let queues = Queues {
            local: Ring::new(self.local),
            tail: Ring::new(self.tail),
            batch: Ring::new(self.batch),
            timers: Timers::new(Ids::new(self.timer_ids), self.timers, heap),
        };
        let control = Control {
            budget: Budget::new(&config.budget),
            metrics: Metrics::ZERO,
            state: LoopState::NotStarted,
            request: None,
            routing: Routing::default(),
            #[cfg(any(feature = "std", feature = "log", feature = "defmt"))]
            reports: Default::default(),
            #[cfg(all(feature = "futures", feature = "std"))]
            remote: None,
            #[cfg(feature = "network-status")]
            network: Default::default(),
        };
        let agenda = Agenda { queues, control };
        let keys = Keys::new(Ids::new(self.key_ids), self.marks, self.listed);
        Resources { agenda, keys, selector, inbox }
    }
}

impl<State> ChannelTables<State> {
    #[inline(always)]
    pub(crate) fn assemble(self, pool: PoolTables, config: &Config) -> Channels<State> {
        let table = Table::new(
            self.connections,
            self.listeners,
            Profiles::new(self.profiles, config.timeouts),
            Schedule::new(
                IndexQueue::new(self.changed),
                Heap::new(self.deadline_entries, self.deadline_positions),
            ),
            Pool::new(pool.geometry, (pool.limits.low_water, pool.limits.high_water), pool.tree),
            Waiters::new(self.waiter_links, self.output_waiters),
        );
        Channels { table, memory: pool.memory, states: self.states }
    }
}
