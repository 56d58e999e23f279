//! A handler, a platform and storage, put together.

use crate::base::error::{ConfigError, Error};
use crate::base::time::Nanos;
use crate::config::Config;
use crate::connection::absent::SelectorOnly;
use crate::connection::table::Table;
use crate::connection::transport::Transport;
use crate::handler::dispatch::Dispatcher;
use crate::handler::{Context, Handler};
use crate::inbox::any::AnyInbox;
use crate::reactor::core::{Control, Core};
use crate::reactor::report::Report;
use crate::reactor::selector::Selector;
use crate::reactor::supervisor::Supervisor;
use crate::reactor::turn::{Reactor, Turn};
use crate::storage::tables::{IntoTables, LoopTablesOf};
use core::ops::Deref;
use core::time::Duration;

/// An event loop on the platform `P`. `L` is a reference to its [`Inbox`](crate::Inbox).
///
/// On bare metal the inbox and the [`Storage`](crate::Storage!) are statics; see
/// [`bare_metal`](crate::bare_metal). With an operating system, `ioratio-std` builds the loop.
pub struct EventLoop<H, P, L>
where
    H: Handler,
    P: Transport,
    L: Deref<Target: AnyInbox<Task = H::Task> + Supervisor>,
{
    reactor: Reactor<Dispatcher<H, P, L>>,
}

impl<H, P, L> EventLoop<H, P, L>
where
    H: Handler,
    P: Transport,
    L: Deref<Target: AnyInbox<Task = H::Task> + Supervisor>,
{
    /// Builds a loop with connections, in a `&'static mut` static [`Storage!`](crate::Storage!) or,
    /// with the feature `alloc`, to a `Capacity`. An inbox serves one loop.
    #[inline(always)]
    pub fn new(
        handler: H,
        platform: P,
        inbox: L,
        storage: impl IntoTables<H>,
        config: &Config,
    ) -> Result<Self, ConfigError> {
        config.check()?;
        let (mut platform, mut stock) = (platform, storage.with_connections(config)?);
        let prepared = platform.prepare(&mut stock.room)?;
        let (mut table, states) = stock.connections.assemble(config);
        table.limits = config.limits(&prepared)?;
        #[cfg(feature = "names")]
        {
            table.dials = stock.dials;
        }
        let dispatcher = Dispatcher::new(handler, states, prepared.memory);
        Ok(Self::assemble(dispatcher, table, platform, inbox, stock.base, config))
    }
}

impl<H, P, L> EventLoop<H, SelectorOnly<P>, L>
where
    H: Handler,
    P: Selector,
    L: Deref<Target: AnyInbox<Task = H::Task> + Supervisor>,
{
    /// Builds a loop of tasks, timers and raw sources, which links no code for connections.
    #[inline(always)]
    pub fn without_channels(
        handler: H,
        platform: P,
        inbox: L,
        storage: impl IntoTables<H>,
        config: &Config,
    ) -> Result<Self, ConfigError> {
        config.check()?;
        let dispatcher = Dispatcher::new(handler, Default::default(), Default::default());
        let (platform, tables) = (SelectorOnly(platform), storage.without_connections()?);
        Ok(Self::assemble(dispatcher, Table::default(), platform, inbox, tables, config))
    }
}

impl<H, P, L> EventLoop<H, P, L>
where
    H: Handler,
    P: Transport,
    L: Deref<Target: AnyInbox<Task = H::Task> + Supervisor>,
{
    /// Takes turns until the loop ends. The error is [`Handler::on_start`]'s. On a loop that has
    /// ended, it returns the result at once.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn run(&mut self) -> Result<Report, Error> {
        while !self.reactor.is_terminated() {
            self.reactor.turn(Nanos::FOREVER);
        }
        self.reactor.outcome()
    }

    /// Takes turns until a shutdown is asked for, and returns before that begins. [`run`](Self::run)
    /// would then carry it out. Firmware that calls only this links no code for a shutdown.
    #[inline(never)]
    pub fn run_until_shutdown(&mut self) -> Result<(), Error> {
        self.reactor.run_until_shutdown()
    }

    /// Takes one turn: selects, serves ready keys, fires due timers, runs tasks and tail tasks,
    /// flushes output, and checks for shutdown. Its work is bounded.
    ///
    /// With nothing to do it sleeps for at most `longest_wait`; [`Duration::MAX`] is no limit.
    #[inline]
    pub fn turn(&mut self, longest_wait: Duration) -> Turn {
        self.reactor.turn(Nanos::of(longest_wait));
        self.reactor.rest()
    }

    /// What a turn would report now. A host that has used the [`context`](Self::context) since the
    /// last turn asks this before it sleeps.
    pub fn outlook(&mut self) -> Turn {
        self.reactor.rest()
    }

    /// The context, for use between turns: to listen before the loop runs, for one.
    #[inline]
    pub fn context(&mut self) -> Context<'_, H> {
        self.split().1
    }

    /// The handler and the context together, for use between turns.
    #[inline]
    pub fn split(&mut self) -> (&mut H, Context<'_, H>) {
        self.reactor.split()
    }

    /// The handler.
    pub fn handler(&self) -> &H {
        &self.reactor.client.handler
    }

    /// The platform.
    pub fn platform(&mut self) -> &mut P {
        &mut self.reactor.core.platform
    }

    /// Whether it has taken no turn, and has no task of its own.
    pub fn is_unused(&self) -> bool {
        self.reactor.core.control.state == crate::LoopState::NotStarted
            && self.reactor.queues.tasks_held() == 0
    }

    /// Gives the handler back. Anything still open is dropped with no callback.
    pub fn into_handler(self) -> H {
        self.reactor.client.handler
    }

    /// Checks the whole table of connections, and returns the transport and how many keys it has used.
    #[cfg(feature = "sim")]
    pub(crate) fn assert_invariants(&self) -> (&P, usize) {
        let core = &self.reactor.core;
        core.table.assert_invariants(core.keys.ids.reach() as usize);
        (&core.platform, core.keys.ids.reach() as usize)
    }

    #[inline(always)]
    fn assemble(
        dispatcher: Dispatcher<H, P, L>,
        table: Table,
        platform: P,
        inbox: L,
        tables: LoopTablesOf<H>,
        config: &Config,
    ) -> Self {
        let (keys, queues) = tables.assemble();
        let core = Core { keys, table, control: Control::new(&config.budget), platform };
        Self { reactor: Reactor::new(core, queues, inbox, dispatcher, config.turn) }
    }
}

impl<H, P, L> core::fmt::Debug for EventLoop<H, P, L>
where
    H: Handler,
    P: Transport,
    L: Deref<Target: AnyInbox<Task = H::Task> + Supervisor>,
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let state = self.reactor.core.control.state;
        f.debug_struct("EventLoop").field("state", &state).finish_non_exhaustive()
    }
}
