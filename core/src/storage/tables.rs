//! Every table of a loop, listed once, and how they are put together.

use super::macros::tables;
use crate::base::error::ConfigError;
use crate::base::id::{IdSlot, Ids};
use crate::base::slots::Slots;
use crate::collections::heap::{Entry, Heap, Position};
use crate::collections::index_queue::{IndexQueue, Next};
use crate::collections::lists::{First, Links, Lists};
use crate::collections::ring::Ring;
use crate::config::Config;
use crate::connection::listener::Listener;
use crate::connection::profiles::{Profile, Profiles};
use crate::connection::record::Record;
use crate::connection::room::Room;
use crate::connection::schedule::Schedule;
use crate::connection::table::Table;
use crate::handler::Handler;
use crate::reactor::keys::{Keys, Listed, Mark};
use crate::reactor::queues::Queues;
use crate::reactor::shares::{Share, Shares};
use crate::reactor::timers::{TimerSlot, Timers};

/// Where a loop's tables come from: a `&'static mut` static storage, or a `Capacity`.
pub trait IntoTables<H: Handler> {
    fn without_connections(self) -> Result<LoopTablesOf<H>, ConfigError>;
    fn with_connections(self, config: &Config) -> Result<Stock<H>, ConfigError>;
}

pub type LoopTablesOf<H> = LoopTables<<H as Handler>::Task, <H as Handler>::Timer>;

/// All that a loop with connections is built from.
pub struct Stock<H: Handler> {
    pub(crate) base: LoopTablesOf<H>,
    pub(crate) connections: ConnectionTables<H::State>,
    #[cfg(feature = "names")]
    pub(crate) dials: crate::connection::dial::Dials,
    pub(crate) room: Room,
}

/// Tasks taken from a static inbox under one lock. Few, to keep interrupts masked only briefly.
pub(super) const BATCH: usize = 4;

// Each length is a constant of `Storage`, or else a setting of `Capacity`.
tables! {
    LoopTables<Task, Timer>, StaticLoopTables<TASKS, TIMERS, KEYS, TAIL, PARTS> {
        local: [Option<Task>; TASKS or Tasks],
        tail: [Option<Task>; TAIL or TailTasks],
        batch: [Option<Task>; BATCH or Inbox],
        shares: [Share<Task>; PARTS or Parts],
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
    ConnectionTables<State>, StaticConnectionTables<KEYS, LISTENERS, PROFILES> {
        states: [Option<State>; KEYS or Keys],
        records: [Record; KEYS or Keys],
        changed: [Next; KEYS or Keys],
        blocked_links: [Links; KEYS or Keys],
        first_blocked: [First; KEYS or Keys],
        deadline_entries: [Entry; KEYS or Keys],
        deadline_positions: [Position; KEYS or Keys],
        listeners: [Option<Listener>; LISTENERS or Listeners],
        profiles: [Profile; PROFILES or Profiles],
    }
}

impl<Task, Timer> LoopTables<Task, Timer> {
    /// Gives a part its two queues.
    #[inline(always)]
    pub(super) fn equip(&mut self, part: usize, [local, batch]: [Slots<Option<Task>>; 2]) {
        if let Some(share) = self.shares.get_mut(part) {
            (share.local, share.batch) = (Ring::new(local), Ring::new(batch));
        }
    }

    #[inline(always)]
    pub(crate) fn assemble(self) -> (Keys, Queues<Task, Timer>) {
        let heap = Heap::new(self.timer_entries, self.timer_positions);
        let queues = Queues {
            local: Ring::new(self.local),
            tail: Ring::new(self.tail),
            batch: Ring::new(self.batch),
            shares: Shares { parts: self.shares, held: 0 },
            timers: Timers::new(Ids::new(self.timer_ids), self.timers, heap),
        };
        (Keys::new(Ids::new(self.key_ids), self.marks, self.listed), queues)
    }
}

impl<State> ConnectionTables<State> {
    /// The engine's table, and the handler's states.
    #[inline(always)]
    pub(crate) fn assemble(self, config: &Config) -> (Table, Slots<Option<State>>) {
        let deadlines = Heap::new(self.deadline_entries, self.deadline_positions);
        let table = Table {
            records: self.records,
            listeners: self.listeners,
            profiles: Profiles::new(self.profiles, config.timeouts),
            schedule: Schedule::new(IndexQueue::new(self.changed), deadlines),
            blocked: Lists::new(self.blocked_links, self.first_blocked),
            ..Table::default()
        };
        (table, self.states)
    }
}
