//! What a seed decides about a run under pressure, and the loop that it runs on.

use super::awaited::{Exchange, Message};
use crate::campaign::audit::check_pool;
use crate::puppet::{ADDRESS, UPSTREAM, ms};
use ioratio_std::futures::{Executor, connect, listen};
use ioratio_std::sim::{Faults, Peer, Random, Setup, Simulation};
use ioratio_std::{Accepted, Capacity, Config, Context, Endpoint, Error, Handler, Id, Idle};
use ioratio_std::{Instant, Timeouts, Wrapper};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

pub const STALL: Duration = Duration::from_secs(4);
const IDLE: Duration = Duration::from_secs(6);

pub type Reader = Box<dyn Fn(&mut Context<Service>, &[Id], Id, &[u8]) -> Result<usize, Error>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Callbacks,
    Futures,
}

/// Leaves ends and idleness to the defaults.
pub struct Service {
    reader: Reader,
    clients: Vec<Id>,
}

/// Notes each accept and each close, of the service or of the futures.
pub struct Witness {
    parts: Parts,
    /// In the order in which they were accepted.
    clients: Vec<Id>,
    pub closes: BTreeMap<Id, (Instant, Option<Error>)>,
    front: Endpoint<'static>,
    style: Style,
    exchange: Rc<Exchange>,
}

type Parts = (Service, Executor);
type State = <Parts as Handler>::State;

impl Wrapper for Witness {
    type Inner = Parts;

    fn inner(&mut self) -> &mut Parts {
        &mut self.parts
    }

    fn on_start(&mut self, cx: &mut Context<Parts>) -> Result<(), Error> {
        self.parts.on_start(cx)?;
        let (front, exchange) = (self.front, self.exchange.clone());
        if self.style == Style::Callbacks {
            return cx.part::<0, _>(|cx| cx.listen(front)).map(drop);
        }
        let accepting = async move {
            let mut listener = listen(front).unwrap();
            loop {
                exchange.clone().add_client(listener.accept().await.unwrap());
            }
        };
        Ok(self.parts.1.runtime().spawn(accepting).map(drop)?)
    }

    fn on_accept(&mut self, cx: &mut Context<Parts>, accepted: Accepted) -> Result<State, Error> {
        self.clients.push(accepted.id());
        self.parts.on_accept(cx, accepted)
    }

    fn on_close(&mut self, cx: &mut Context<Parts>, id: Id, state: State, cause: Option<Error>) {
        self.closes.insert(id, (cx.now(), cause));
        self.parts.on_close(cx, id, state, cause);
    }
}

impl Handler for Service {
    type State = ();
    /// Connect, and leave the id there.
    type Task = (Endpoint<'static>, Rc<Cell<Option<Id>>>);
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, accepted: Accepted) -> Result<(), Error> {
        self.clients.push(accepted.id());
        Ok(())
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        (self.reader)(cx, &self.clients, id, bytes)
    }

    fn on_task(&mut self, cx: &mut Context<Self>, (to, id): Self::Task) -> Result<(), Error> {
        id.set(Some(cx.connect(to, ())?));
        Ok(())
    }
}

pub struct Crowd {
    pub sim: Simulation<Witness>,
    pub random: Random,
    pub size: usize,
    pub input_limit: usize,
    pub output_limit: usize,
    pub window: usize,
    pub is_unix: bool,
    /// The most that the network and one peer's stalls add to a request and its answer.
    pub latency: Duration,
    /// How late the loop itself may be.
    pub slack: Duration,
}

impl Crowd {
    /// At least six peers, on a pool that shares at most four limits, and often nothing.
    pub fn new(seed: u64, style: Style, most_peers: usize) -> Self {
        Self::build(seed, style, most_peers, false)
    }

    /// The same on a small pool, with whatever limits that has by default.
    pub fn with_default_limits(seed: u64, style: Style, most_peers: usize) -> Self {
        Self::build(seed, style, most_peers, true)
    }

    fn build(seed: u64, style: Style, most_peers: usize, has_default_limits: bool) -> Self {
        let mut random = Random::new(seed);
        let input_limit = random.pick(32..=400);
        let output_limit = random.pick(input_limit / 2..=2 * input_limit);
        let window = random.pick(input_limit / 2..=2 * input_limit);
        let shared = [0, input_limit, 4 * input_limit][random.pick(0..=2)];
        let size = random.pick(6..=most_peers);
        let (output_limit, pool_bytes, config) = if has_default_limits {
            (input_limit, 8 * input_limit, Config::new())
        } else {
            let pool_bytes = input_limit + output_limit + random.pick(shared / 2..=shared);
            (
                output_limit,
                pool_bytes,
                Config::new().input_limit(input_limit).output_limit(output_limit),
            )
        };
        let capacity = (Capacity::new().tasks(2).inbox(1).tail_tasks(1).timers(1))
            .connections(size + 1)
            .pool_bytes(pool_bytes)
            .ready_keys(random.pick(1..=32));
        let config = config.timeouts(Timeouts::new().stall(STALL).idle(Idle::All, IDLE));

        let [is_unix, stalls, shortens] = [3; 3].map(|n| random.one_in(n));
        // These three cost many turns.
        let [delays, splits, wakes] = [5; 3].map(|n| random.one_in(n));
        let faults = (Faults::NONE.delays(delays).stalls(stalls).split_reads(splits))
            .short_writes(shortens)
            .spurious_wake_ups(wakes);
        let latency = ms(50) * delays.into() + ms(400) * stalls.into();
        // A socket that is readable with nothing new is looked at on a timer from then on.
        let slack = if is_unix || wakes { ms(510) } else { ms(10) };
        let setup = Setup::new().seed(seed).faults(faults).window_bytes(window);
        let reader = Box::new(|_: &mut Context<Service>, _: &[Id], _, _: &[u8]| Ok(0));
        let exchange = Rc::new(Exchange::default());
        exchange.input_limit.set(input_limit);
        let witness = Witness {
            parts: (Service { reader, clients: Vec::new() }, Executor::new().capacity(size + 2)),
            clients: Vec::new(),
            closes: BTreeMap::new(),
            front: if is_unix { Endpoint::Unix("front") } else { ADDRESS.into() },
            style,
            exchange,
        };
        let mut sim = setup.capacity(capacity).config(config).build(witness).unwrap();
        sim.settle();
        Self { sim, random, size, input_limit, output_limit, window, is_unix, latency, slack }
    }

    pub fn read_with(&mut self, reader: Reader) {
        self.sim.split().0.parts.0.reader = reader;
    }

    /// What the futures do in place of the reader.
    pub fn route_with(&mut self, router: impl Fn(&[Id], Id, &[u8]) -> Option<Message> + 'static) {
        self.sim.handler().exchange.router.replace(Some(Box::new(router)));
    }

    /// Connects the whole crowd, one by one so that each peer's id is known.
    pub fn connect_all(&mut self) -> Vec<(Peer, Id)> {
        Vec::from_iter((0..self.size).map(|number| {
            let peer = self.sim.connect(self.sim.handler().front);
            self.sim.run_until(|sim| sim.handler().clients.len() > number);
            (peer, self.sim.handler().clients[number])
        }))
    }

    /// A connection from the loop to a server, whose peer reads only what it is allowed to.
    pub fn connect_upstream(&mut self) -> (Peer, Id) {
        let endpoint = if self.is_unix { Endpoint::Unix("back") } else { UPSTREAM.into() };
        let server = self.sim.listen(endpoint);
        let id = Rc::new(Cell::new(None));
        let Witness { style, exchange, parts, .. } = self.sim.handler();
        if *style == Style::Callbacks {
            self.sim.context().submit_to((endpoint, id.clone())).unwrap();
        } else {
            let (exchange, id) = (exchange.clone(), id.clone());
            let serving = async move {
                let stream = connect(endpoint).await.unwrap();
                id.set(Some(stream.id()));
                exchange.serve(stream).await;
            };
            parts.1.runtime().spawn(serving).unwrap();
        }
        self.sim.settle();
        let id = id.get().unwrap();
        let peer = server.accept().unwrap();
        peer.pause();
        (peer, id)
    }

    /// Sleeps no later than `wake`, when the script has something to do.
    pub fn turn(&mut self, wake: Instant) {
        let now = self.sim.now();
        assert!(now < Instant::ZERO + ms(1_000_000), "hang: the crowd is never done");
        self.sim.turn((wake - now).min(ms(100_000)));
    }

    #[track_caller]
    pub fn check_open(&self, id: Id) {
        let close = self.sim.handler().closes.get(&id);
        assert!(close.is_none(), "unfair: {id} behaved well and was closed: {close:?}");
    }

    /// Every connection goes, by a timeout if not otherwise, and the pool is whole.
    pub fn check_ending(&mut self) {
        self.sim.run_until(|sim| sim.context().metrics().connections() == 0);
        check_pool(&mut self.sim);
    }
}
