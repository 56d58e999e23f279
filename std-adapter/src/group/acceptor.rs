//! The handler of a group's acceptor loop.

use super::shutdown::GroupShutdown;
use crate::inbox::Handle;
use crate::os::Os;
use crate::os::accept_queue::{AcceptQueue, Arrival};
use ioratio_core::{
    Accepted, Context, Error, Flag, Handler, Id, Instant, LoopState, Permit, TimerId,
};
use std::sync::Arc;
use std::time::Duration;

/// How a [`Group`](crate::Group) spreads a listener's connections over its workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Balance {
    /// The acceptor takes the workers in turn.
    #[default]
    RoundRobin,
    /// The acceptor picks the worker with the fewest connections, and takes equals in turn.
    LeastLoaded,
    /// Each worker has its own TCP listener on the one port, and the kernel chooses. It does not
    /// pass over a full worker. Linux spreads connections this way; macOS and FreeBSD give them
    /// all to one listener, and Windows refuses.
    ReusePort,
}

/// Raised by a queue that has changed.
pub(super) const LOOK_AGAIN: Flag = Flag::new(0).unwrap();

/// How long a shutdown holds accepted connections for workers that are all full. Perhaps nothing will
/// make room until they are told to close their idle connections.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(1);
const HAND_OVER_POLL: Duration = Duration::from_millis(1);

pub(super) struct Acceptor {
    pub routes: Vec<Route>,
    /// Accepted, and never taken by a worker.
    pub connections_cut: usize,
    shutdown: Arc<GroupShutdown>,
    /// A shutdown waits for it, as for a job.
    hand_over: Option<Permit<Handle<()>>>,
}

impl Acceptor {
    pub fn new(shutdown: Arc<GroupShutdown>, own: &Handle<()>) -> Self {
        Self { routes: Vec::new(), connections_cut: 0, shutdown, hand_over: own.reserve().ok() }
    }

    fn continue_hand_over(&mut self, cx: &mut Context<Self>, until: Instant) -> Result<(), Error> {
        self.routes.iter_mut().for_each(Route::rescue_stranded);
        let mut queues = self.routes.iter().flat_map(|route| &route.queues);
        let has_patience = cx.now() < until;
        if queues.any(|queue| !queue.is_empty() && (has_patience || !queue.has_stranded())) {
            cx.schedule(HAND_OVER_POLL, until)?;
        } else {
            self.end_hand_over();
        }
        Ok(())
    }

    fn end_hand_over(&mut self) {
        for queue in self.routes.drain(..).flat_map(|route| route.queues) {
            while let Some(arrival) = queue.pop() {
                // A reset, so that the client does not take the cut for an empty answer.
                let _ = arrival.socket.set_linger(Some(Duration::ZERO));
                self.connections_cut += 1;
            }
        }
        self.shutdown.release_workers();
        self.hand_over = None;
    }
}

/// A listener, and its queue to each worker.
pub(super) struct Route {
    listener: Id,
    queues: Vec<Arc<AcceptQueue>>,
    balance: Balance,
    /// Whose turn it is.
    next: usize,
    /// Where the next connection goes if nobody has room by then. It had room when accepting went
    /// on, and nothing has been pushed since.
    reserve: Option<usize>,
}

impl Route {
    pub fn new(listener: Id, queues: Vec<Arc<AcceptQueue>>, balance: Balance) -> Self {
        Self { listener, queues, balance, next: 0, reserve: None }
    }

    fn choose(&self) -> Option<usize> {
        let in_turn = (self.next..self.queues.len()).chain(0..self.next);
        let mut with_room = in_turn.filter(|&worker| self.queues[worker].has_room());
        match self.balance {
            Balance::LeastLoaded => with_room.min_by_key(|&worker| self.queues[worker].load.get()),
            _ => with_room.next(),
        }
    }

    fn hand_over(&mut self, worker: usize, arrival: Arrival) {
        self.queues[worker].push(arrival);
        self.next = (worker + 1) % self.queues.len();
    }

    /// Moves on the connections whose worker filled up, paused or died before it got to them.
    fn rescue_stranded(&mut self) {
        for from in 0..self.queues.len() {
            // Each round takes one from a queue that is bounded, and not pushed to while stopped.
            while self.queues[from].has_stranded() {
                let Some(worker) = self.choose() else { return };
                let Some(arrival) = self.queues[from].pop() else { break };
                self.queues[from].load.remove();
                self.hand_over(worker, arrival);
            }
        }
    }

    /// Accepts for as long as some worker has room.
    fn regulate(&mut self, cx: &mut Context<Acceptor>) {
        self.reserve = self.choose();
        // It fails only for a listener that a rebuild has lost.
        let _ = match self.reserve {
            Some(_) => cx.resume(self.listener),
            None => cx.pause(self.listener),
        };
    }
}

impl Handler for Acceptor {
    type State = ();
    type Task = ();
    /// When a shutdown stops waiting for room.
    type Timer = Instant;

    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        self.on_flag(cx, LOOK_AGAIN)
    }

    fn on_flag(&mut self, cx: &mut Context<Self>, _: Flag) -> Result<(), Error> {
        if cx.loop_state() >= LoopState::ShuttingDown {
            return Ok(());
        }
        for route in &mut self.routes {
            route.rescue_stranded();
            route.regulate(cx);
        }
        let is_abandoned = |route: &mut Route| route.queues.iter().all(|queue| queue.is_closed());
        self.routes.extract_if(.., is_abandoned).try_for_each(|route| cx.close(route.listener))?;
        Ok(())
    }

    fn on_accept(&mut self, cx: &mut Context<Self>, accepted: Accepted) -> Result<(), Error> {
        let route = self.routes.iter_mut().find(|route| route.listener == accepted.listener());
        let route = route.ok_or(Error::UnknownId)?;
        let worker = route.choose().or(route.reserve).ok_or(Error::Full)?;
        let os = cx.platform::<Os>().ok_or(Error::Unsupported)?;
        let (socket, kind) = os.give_up(accepted.id())?;
        route.hand_over(worker, Arrival { socket, kind, peer: accepted.peer() });
        route.regulate(cx);
        // Only the empty slot is left to close.
        cx.abort(accepted.id(), Error::Closed)
    }

    fn on_shutdown(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        self.continue_hand_over(cx, cx.now() + LONGEST_WAIT_FOR_ROOM)
    }

    fn on_timer(
        &mut self,
        cx: &mut Context<Self>,
        _: TimerId,
        until: &mut Instant,
    ) -> Result<(), Error> {
        self.continue_hand_over(cx, *until)
    }

    fn on_terminate(&mut self, _: &mut Context<Self>) {
        self.end_hand_over();
    }
}
