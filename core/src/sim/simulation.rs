//! A loop and its world, and the ways to run them.

use super::faults::Call;
use super::inbox::SimInbox;
use super::line::SerialLine;
use super::peers::{DatagramPeer, Peer, Server};
use super::platform::Platform;
use super::world::{Owner, Shared};
use crate::base::error::{Error, Refused};
use crate::base::failure::Activity;
use crate::base::id::Id;
use crate::base::part::Variant;
use crate::base::time::Instant;
use crate::buffering::Buffered;
use crate::connection::endpoint::Endpoint;
use crate::event_loop::EventLoop;
use crate::handler::{Context, Handler};
use crate::inbox::any::InboxExt;
use crate::inbox::sender::{PartInbox, Sender};
use crate::inbox::signals::{Flag, LoopState};
use crate::reactor::report::Report;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::fmt;
use core::net::SocketAddr;
use core::time::Duration;

/// A loop is spinning after this many turns, or tasks, in which neither time nor a byte moved.
const MOST_IDLE_TURNS: u64 = 100_000;
const MOST_IDLE_TASKS: u64 = 1_000_000;
/// Bytes that move do not excuse a clock that stands still for ever.
const MOST_TURNS_AT_ONE_INSTANT: u64 = 2_000_000;

type Loop<H> = EventLoop<H, Buffered<Platform>, Rc<SimInbox<<H as Handler>::Task>>>;

/// A real loop on a virtual clock and network. A [`Setup`](super::Setup) makes one.
///
/// # Panics
///
/// It is for tests, so it fails by panicking, with its seed in the message: every way to run it
/// panics on a loop that spins, and a wait panics if it can never end. A callback's own panic is
/// not caught. A spin is 100,000 turns or a million tasks in which neither the clock nor a byte
/// moved, or 2 million turns at one instant.
///
/// After every turn it also audits the loop's table: each lent buffer has one owner, each reader
/// that waits is in a queue, and the counts agree.
pub struct Simulation<H: Handler> {
    event_loop: Loop<H>,
    inbox: Rc<SimInbox<H::Task>>,
    world: Shared,
    seed: u64,
    patience: Duration,
    /// The turns and tasks that had run when something last moved.
    last_move: (u64, u64),
    /// The turns that had run when the clock last moved.
    last_tick: u64,
}

/// # Running
impl<H: Handler> Simulation<H> {
    /// Runs until `done` returns true.
    ///
    /// It is asked after every turn, and at the very instant at which anything reaches a peer, so
    /// it can also play the peers' part.
    #[track_caller]
    pub fn run_until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let deadline = self.now() + self.patience;
        let mut stuck_at = None;
        while !done(self) {
            let moves = self.world.borrow().moves;
            if stuck_at == Some(moves) && !self.has_plans() {
                match self.outcome() {
                    Some(outcome) => self.fail(format_args!("hang: the loop ended in {outcome:?}")),
                    None => self.fail(format_args!("hang: nothing more can happen")),
                }
            } else if self.now() > deadline {
                self.fail(format_args!("hang: still waiting after {:?}", self.patience));
            }
            self.world.borrow_mut().found_nothing = false;
            self.turn(Duration::MAX);
            stuck_at = self.world.borrow().found_nothing.then_some(moves);
        }
    }

    /// Runs until exactly this much time has passed, and all that is due by then has happened.
    #[track_caller]
    pub fn run_for(&mut self, duration: Duration) {
        let deadline = self.now() + duration;
        while self.now() < deadline && !self.step(deadline) {}
        while !self.step(deadline) {}
    }

    /// Runs until the loop has nothing to do and nothing is on its way, without waiting for the
    /// loop's timers. On a perfect network that takes no time.
    #[track_caller]
    pub fn settle(&mut self) {
        let deadline = self.now() + self.patience;
        loop {
            let next = self.world.borrow().next_event();
            if self.step(next.unwrap_or(self.now())) && next.is_none() {
                return;
            } else if self.now() > deadline {
                self.fail(format_args!("hang: still busy after {:?}", self.patience));
            }
        }
    }

    /// Takes one turn. With nothing to do it sleeps for at most `longest_wait`, and no longer than
    /// until the network's next event.
    #[track_caller]
    pub fn turn(&mut self, longest_wait: Duration) {
        let (before, moves) = (self.now(), self.world.borrow().moves);
        if self.has_ended() {
            let mut world = self.world.borrow_mut();
            if !world.run_due() {
                world.sleep((before + longest_wait).unless_never());
            }
            return;
        }
        self.event_loop.turn(longest_wait);
        let (transport, used_keys) = self.event_loop.assert_invariants();
        transport.assert_invariants(used_keys);
        let metrics = self.context().metrics();
        let (turns, tasks) = (metrics.turns(), metrics.tasks_run());
        if self.now() > before {
            self.last_tick = turns;
        }
        if self.now() > before || self.world.borrow().moves > moves {
            self.last_move = (turns, tasks);
        }
        if turns - self.last_move.0 > MOST_IDLE_TURNS
            || tasks - self.last_move.1 > MOST_IDLE_TASKS
            || turns - self.last_tick > MOST_TURNS_AT_ONE_INSTANT
        {
            self.fail(format_args!("spin: the loop never sleeps"));
        }
    }

    /// Takes a turn. Returns whether it reached `deadline` and left nothing to do.
    #[track_caller]
    fn step(&mut self, deadline: Instant) -> bool {
        let moves = self.world.borrow().moves;
        self.turn(deadline - self.now());
        let is_quiet = self.world.borrow().moves == moves
            && !self.event_loop.outlook().work_remains()
            && !self.event_loop.platform().sockets().has_ready_key();
        is_quiet && self.now() >= deadline
    }

    fn has_plans(&mut self) -> bool {
        self.world.borrow().next_event().is_some()
            || self.event_loop.outlook().next_deadline().is_some()
            || self.event_loop.platform().sockets().has_ready_key()
    }

    fn has_ended(&mut self) -> bool {
        self.context().loop_state() == LoopState::Terminated
    }

    #[track_caller]
    fn fail(&self, what: fmt::Arguments<'_>) -> ! {
        panic!("{what} (seed {}, at {:?})", self.seed, self.now() - Instant::ZERO)
    }
}

/// # The loop
impl<H: Handler> Simulation<H> {
    pub(super) fn assemble(
        event_loop: Loop<H>,
        inbox: Rc<SimInbox<H::Task>>,
        world: Shared,
        seed: u64,
        patience: Duration,
    ) -> Self {
        Self { event_loop, inbox, world, seed, patience, last_move: (0, 0), last_tick: 0 }
    }

    /// The simulated time, which starts at [`Instant::ZERO`].
    pub fn now(&self) -> Instant {
        self.world.borrow().now
    }

    /// The handler.
    pub fn handler(&self) -> &H {
        self.event_loop.handler()
    }

    /// The context, for use between turns: to listen, read the metrics or shut down.
    pub fn context(&mut self) -> Context<'_, H> {
        self.event_loop.context()
    }

    /// The handler and the context together, for use between turns.
    pub fn split(&mut self) -> (&mut H, Context<'_, H>) {
        self.event_loop.split()
    }

    /// Submits a task through the inbox, as another thread or an interrupt would.
    pub fn submit(&mut self, task: H::Task) -> Result<(), Refused<H::Task>> {
        self.inbox.enqueue(task)
    }

    /// Raises a flag, as another thread or an interrupt would.
    pub fn raise(&mut self, flag: Flag) {
        self.inbox.raise_flag(flag);
    }

    /// The way into the inbox for part number `N`, when the handler is a tuple.
    pub fn part<const N: usize>(&self) -> PartInbox<impl Sender<Task = H::Task>, N>
    where
        H::Task: Variant<N>,
    {
        PartInbox::of(&*self.inbox)
    }

    /// Each callback since the last call, with its connection, if the setup
    /// [records](super::Setup::record_callbacks) them.
    pub fn take_callbacks(&mut self) -> Vec<(Activity, Option<Id>)> {
        self.inbox.callbacks.borrow_mut().as_mut().map(core::mem::take).unwrap_or_default()
    }

    /// What running the loop would have returned, once it has ended.
    pub fn outcome(&mut self) -> Option<Result<Report, Error>> {
        self.has_ended().then(|| self.event_loop.run())
    }
}

/// # The world outside
impl<H: Handler> Simulation<H> {
    /// Starts a client's connect to a TCP or Unix endpoint. It can be told to send at once.
    ///
    /// # Panics
    ///
    /// If the endpoint is a serial port.
    #[track_caller]
    pub fn connect<'e>(&mut self, endpoint: impl Into<Endpoint<'e>>) -> Peer {
        let stream = self.world.borrow_mut().connect(endpoint.into(), Owner::Script);
        Peer::new(&self.world, self.require(stream, "connect"))
    }

    /// Starts a server for the handler to connect to.
    ///
    /// # Panics
    ///
    /// If the endpoint is taken, or is a serial port.
    #[track_caller]
    pub fn listen<'e>(&mut self, endpoint: impl Into<Endpoint<'e>>) -> Server {
        let listener = self.world.borrow_mut().listen(endpoint.into(), Owner::Script, usize::MAX);
        Server::new(&self.world, self.require(listener, "listen"))
    }

    /// Opens a datagram socket outside the loop. Port zero picks a free one.
    ///
    /// # Panics
    ///
    /// If the address is taken.
    #[track_caller]
    pub fn bind(&mut self, address: impl Into<SocketAddr>) -> DatagramPeer {
        let socket = self.world.borrow_mut().bind(address.into(), Owner::Script);
        DatagramPeer::new(&self.world, self.require(socket, "bind"))
    }

    /// Gives a host name these addresses, in place of any that it had. A name with none is not
    /// found.
    pub fn set_name(&mut self, name: &str, addresses: &[core::net::IpAddr]) {
        self.world.borrow_mut().set_name(name, addresses.to_vec());
    }

    /// Has the next turn tell the handler this, if it is a change. Connections are not affected.
    pub fn set_network(&mut self, status: crate::NetworkStatus) {
        self.event_loop.platform().sockets().network = Some(status);
    }

    /// The far end of the serial port of this name. The first call plugs it in.
    pub fn serial_line(&mut self, name: &str) -> SerialLine {
        SerialLine::new(&self.world, self.world.borrow_mut().install_line(name))
    }

    /// Lets the loop hold this many listeners, sockets and ports. Past it, opening and accepting
    /// fail with [`Error::Exhausted`].
    pub fn limit_descriptors(&mut self, count: usize) {
        self.event_loop.platform().sockets().descriptor_limit = count;
    }

    /// Makes the loop's next such call fail. Failures of one kind queue up. A write that fails with
    /// [`Error::WouldBlock`] breaks its socket's promise of room, which is how to reach [`Error::Overrun`].
    pub fn fail_next(&mut self, call: Call, error: Error) {
        self.event_loop.platform().sockets().plant(call, error);
    }

    /// How many such calls the loop has made.
    pub fn calls(&mut self, call: Call) -> u64 {
        self.event_loop.platform().sockets().count(call)
    }

    #[track_caller]
    fn require<T>(&self, result: Result<T, Error>, action: &str) -> T {
        match result {
            Ok(value) => value,
            Err(error) => self.fail(format_args!("the script cannot {action} there: {error}")),
        }
    }
}

impl<H: Handler> fmt::Debug for Simulation<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Simulation");
        fields.field("seed", &self.seed).field("now", &self.now()).finish_non_exhaustive()
    }
}
