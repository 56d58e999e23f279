//! Several loops that serve the same listeners.

mod acceptor;
mod listen;
mod run;
mod shutdown;

pub use self::acceptor::Balance;
pub use self::listen::GroupPart;
pub use self::run::Ended;

use self::acceptor::Acceptor;
use self::shutdown::GroupShutdown;
use crate::builder::Builder;
use crate::error::BuildError;
use crate::event_loop::EventLoop;
use crate::inbox::Handle;
use crate::os::accept_queue::Load;
use ioratio_core::{Capacity, ConfigError, Handler};
use std::fmt;

/// The acceptor keeps no connection past its turn, and moves no bytes.
const ACCEPTOR: Capacity = Capacity::new()
    .connections(64)
    .listeners(255)
    .timeout_profiles(256)
    .pool_bytes(4096)
    .tasks(1)
    .inbox(2)
    .tail_tasks(1)
    .timers(2);

/// An acceptor and some workers: loops on a thread each, with a handler each.
///
/// A connection reaches one worker's [`Handler::on_accept`], and stays there. A worker that is full
/// or has paused its listener is passed over; if all are, connections wait. A shutdown of any of
/// the loops is a shutdown of all. The group stops accepting first, and the other workers are told
/// once they have every connection that it accepted.
///
/// ```no_run
/// # use ioratio_std::{Builder, Handler};
/// # struct Server;
/// # impl Handler for Server { type State = (); type Task = (); type Timer = (); }
/// let mut group = Builder::new().build_group(4, |_| Server)?;
/// group.listen(([127, 0, 0, 1], 7000))?;
/// group.run()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Group<H: Handler> {
    acceptor: EventLoop<Acceptor>,
    workers: Vec<EventLoop<H>>,
    handles: Vec<Handle<H::Task>>,
    loads: Vec<Load>,
    balance: Balance,
    on_death: Box<dyn Fn(usize) + Send + Sync>,
}

/// The worker that a handler is being made for.
#[derive(Debug)]
pub struct Worker<'a, T: 'static> {
    index: usize,
    handles: &'a [Handle<T>],
}

impl<'a, T> Worker<'a, T> {
    /// Its number, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its own handle.
    pub fn handle(&self) -> &'a Handle<T> {
        &self.handles[self.index]
    }

    /// The handles of all the workers, by number.
    pub fn handles(&self) -> &'a [Handle<T>] {
        self.handles
    }
}

impl Builder {
    /// Builds a [`Group`]. Each worker has the whole capacity and the config, and the builder's
    /// name with its number: "ioratio-0".
    pub fn build_group<H: Handler<Task: Send>>(
        &self,
        workers: usize,
        mut handler: impl FnMut(Worker<'_, H::Task>) -> H,
    ) -> Result<Group<H>, BuildError> {
        if workers == 0 {
            return Err(ConfigError::new("workers", "must be at least 1").into());
        }
        let (mut platforms, mut handles, mut loads) = (Vec::new(), Vec::new(), Vec::new());
        platforms.try_reserve_exact(workers).map_err(|_| ConfigError::too_much("workers"))?;
        for index in 0..workers {
            let (mut os, handle) = self.worker(index).platform_and_handle::<H>()?;
            loads.push(os.join_group());
            platforms.push(os);
            handles.push(handle);
        }
        let assemble = |(index, os)| {
            let handler = handler(Worker { index, handles: &handles });
            self.assemble(handler, os, handles[index].clone())
        };
        let workers = platforms.into_iter().enumerate().map(assemble).collect::<Result<_, _>>()?;
        let builder = self.acceptor().capacity(ACCEPTOR);
        let acceptor =
            builder.build_with(|own| Acceptor::new(GroupShutdown::new(own, &handles), own))?;
        let (balance, on_death) = (Balance::default(), Box::new(|_| {}));
        Ok(Group { acceptor, workers, handles, loads, balance, on_death })
    }
}

impl<H: Handler> Group<H> {
    /// The workers' handles, by number.
    pub fn handles(&self) -> &[Handle<H::Task>] {
        &self.handles
    }

    /// The acceptor's handle. Its metrics count the failures to accept.
    pub fn acceptor(&self) -> &Handle<()> {
        self.acceptor.handle()
    }

    /// How listeners that are opened from now on spread their connections. Round robin by default.
    pub fn set_balance(&mut self, balance: Balance) {
        self.balance = balance;
    }

    /// Has `report` called with the number of a worker that dies, on that worker's thread.
    ///
    /// A panic in a callback only closes a connection. One outside any callback, as in the `Drop`
    /// of a timer's value, kills the worker: its connections close, and the others serve on.
    pub fn on_worker_death(&mut self, report: impl Fn(usize) + Send + Sync + 'static) {
        self.on_death = Box::new(report);
    }
}

/// # Signals
#[cfg(feature = "signals")]
impl<H: Handler<Task: Send>> Group<H> {
    /// Has SIGTERM and SIGINT shut the group down. See [`EventLoop::shut_down_on_signals`].
    pub fn shut_down_on_signals(&mut self, shutdown: crate::Shutdown) -> std::io::Result<()> {
        self.acceptor.shut_down_on_signals(shutdown)?;
        // The acceptor ends long before them, so they heed a second Ctrl-C themselves.
        self.workers.iter_mut().try_for_each(|worker| worker.hook_shutdown(None))
    }

    /// Has `signal` raise `flag` on every worker.
    pub fn raise_on_signal(
        &mut self,
        signal: crate::Signal,
        flag: crate::Flag,
    ) -> std::io::Result<()> {
        self.workers.iter_mut().try_for_each(|worker| worker.raise_on_signal(signal, flag))
    }
}

impl<H: Handler> fmt::Debug for Group<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Group").field(&self.handles).finish()
    }
}
