//! A simulated loop with both servers on it, and clients that are plain or speak TLS.

use crate::service::{self, Callbacks};
use ioratio_std::futures::{Executor, Stream};
use ioratio_std::sim::{Peer, Setup, Simulation};
use ioratio_std::{Config, Context, Error, Failure, Handler, Id, Instant, Options, Report};
use ioratio_std::{Shutdown, Timeouts, Wrapper};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

pub const ADDRESS: ([u8; 4], u16) = ([127, 0, 0, 1], 7000);
pub const ELSEWHERE: ([u8; 4], u16) = ([127, 0, 0, 1], 7001);
/// What the network holds in each direction.
pub const WINDOW: usize = 4096;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Callbacks,
    Futures,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Plain,
    #[cfg(feature = "tls")]
    Tls,
}

pub fn on_each_wire(test: impl Fn(Wire)) {
    test(Wire::Plain);
    #[cfg(feature = "tls")]
    {
        println!("over TLS");
        test(Wire::Tls);
    }
}

pub fn in_each_scene(timeouts: Timeouts, test: impl Fn(Scene)) {
    for style in [Style::Callbacks, Style::Futures] {
        println!("{style:?}");
        on_each_wire(|wire| test(Scene::new(style, wire, timeouts)));
    }
}

/// Notes each close and each failure, and changes nothing.
pub struct Watched<H> {
    pub inner: H,
    pub closes: Vec<(Instant, Option<Error>)>,
    pub failures: Vec<Error>,
}

impl<H> Watched<H> {
    pub fn new(inner: H) -> Self {
        Self { inner, closes: Vec::new(), failures: Vec::new() }
    }
}

impl<H: Handler> Wrapper for Watched<H> {
    type Inner = H;

    fn inner(&mut self) -> &mut H {
        &mut self.inner
    }

    fn on_close(&mut self, cx: &mut Context<H>, id: Id, state: H::State, cause: Option<Error>) {
        self.closes.push((cx.now(), cause));
        self.inner.on_close(cx, id, state, cause);
    }

    fn on_failure(&mut self, cx: &mut Context<H>, failure: Failure) {
        self.failures.push(failure.error());
        self.inner.on_failure(cx, failure);
    }
}

/// Where a future leaves its output.
pub type Output<T> = Rc<RefCell<Option<T>>>;

pub struct Scene {
    pub sim: Simulation<(Watched<Callbacks>, Watched<Executor>)>,
    wire: Wire,
    options: Options,
}

impl Scene {
    pub fn new(style: Style, wire: Wire, timeouts: Timeouts) -> Self {
        let setup = Setup::new().window_bytes(WINDOW).config(Config::new().timeouts(timeouts));
        let executor = Executor::new().serve(service::futures);
        let mut sim = setup.build((Watched::new(Callbacks), Watched::new(executor))).unwrap();
        let options = match wire {
            Wire::Plain => Options::new(),
            #[cfg(feature = "tls")]
            Wire::Tls => {
                let tls = ioratio_std::tls::Tls::server(support::certificates::server_config());
                tls.add_to(&mut sim.context()).unwrap();
                Options::new().tls(&tls)
            }
        };
        sim.settle();
        match style {
            Style::Callbacks => sim.context().part::<0, _>(|cx| cx.listen_with(ADDRESS, &options)),
            Style::Futures => sim.context().part::<1, _>(|cx| cx.listen_with(ADDRESS, &options)),
        }
        .unwrap();
        Self { sim, wire, options }
    }

    pub fn of_futures(wire: Wire) -> Self {
        Self::new(Style::Futures, wire, Timeouts::new())
    }

    /// A client of the service, with its handshake over.
    pub fn client(&mut self) -> Client {
        let client = self.arriving_client();
        self.shake_hands(client)
    }

    /// One that has been accepted, and has said nothing yet.
    pub fn arriving_client(&mut self) -> Client {
        let client = Client::new(self.sim.connect(ADDRESS), self.wire);
        self.sim.settle();
        client
    }

    pub fn shake_hands(&mut self, mut client: Client) -> Client {
        for _ in 0..3 {
            client.catch_up();
            self.sim.settle();
        }
        client
    }

    /// An accepted stream for a test's own future, and its client.
    pub fn stream(&mut self) -> (Stream, Client) {
        let (runtime, options) = (self.sim.handler().1.inner.runtime(), self.options);
        let stream =
            self.begin(async move { runtime.listen_with(ELSEWHERE, &options)?.accept().await });
        let client = Client::new(self.sim.connect(ELSEWHERE), self.wire);
        let client = self.shake_hands(client);
        (stream.take().unwrap().unwrap(), client)
    }

    /// A plain stream that a future has connected, and its server.
    pub fn outgoing(&mut self) -> (Stream, Peer) {
        let server = self.sim.listen(([127, 0, 0, 1], 0));
        let stream = self.begin(ioratio_std::futures::connect(server.address().unwrap()));
        (stream.take().unwrap().unwrap(), server.accept().unwrap())
    }

    /// Spawns a future, and runs until it waits.
    pub fn begin<T: 'static>(&mut self, future: impl Future<Output = T> + 'static) -> Output<T> {
        let (output, runtime) = (Output::default(), self.sim.handler().1.inner.runtime());
        let place = output.clone();
        runtime.spawn(async move { drop(place.replace(Some(future.await))) }).unwrap();
        self.sim.settle();
        output
    }

    pub fn ask(&mut self, client: &mut Client, line: &str) {
        client.send(format!("{line}\n").as_bytes());
        self.sim.settle();
    }

    /// Has a paused client read `bytes` after each `interval`, until its stream is over.
    pub fn read_steadily(&mut self, client: &mut Client, bytes: usize, interval: Duration) {
        for _ in 0..1000 {
            client.peer.allow(bytes);
            self.run_for(interval);
            if client.peer.is_finished() {
                return;
            }
        }
        panic!("the stream never ends");
    }

    /// Stops early if the loop ends.
    pub fn run_for(&mut self, duration: Duration) {
        let until = self.sim.now() + duration;
        while self.sim.now() < until && self.sim.outcome().is_none() {
            self.sim.turn(until - self.sim.now());
        }
    }

    pub fn shut_down(&mut self, shutdown: Shutdown) {
        self.sim.context().shut_down(shutdown);
        self.sim.turn(Duration::ZERO);
    }

    pub fn run_to_end(&mut self) -> Report {
        self.sim.run_until(|sim| sim.outcome().is_some());
        self.sim.outcome().unwrap().unwrap()
    }

    pub fn elapsed(&self) -> Duration {
        self.sim.now() - Instant::ZERO
    }

    pub fn timed_closes(&self) -> Vec<(Duration, Option<Error>)> {
        let (callbacks, futures) = self.sim.handler();
        let closes = callbacks.closes.iter().chain(&futures.closes);
        closes.map(|&(at, cause)| (at - Instant::ZERO, cause)).collect()
    }

    pub fn closes(&self) -> Vec<Option<Error>> {
        self.timed_closes().into_iter().map(|(_, cause)| cause).collect()
    }

    pub fn failures(&self) -> Vec<Error> {
        [&self.sim.handler().0.failures[..], &self.sim.handler().1.failures].concat()
    }
}

/// How a client's input has ended.
#[derive(Debug, PartialEq)]
pub enum Ending {
    NotYet,
    /// By a FIN, and under TLS by close_notify.
    Orderly,
    /// By a reset, with nothing before it that says that all was sent.
    Reset,
    /// A FIN with no close_notify, or a reset behind one.
    Muddled,
}

pub struct Client {
    pub peer: Peer,
    received: usize,
    #[cfg(feature = "tls")]
    tls: Option<rustls::ClientConnection>,
    /// Under TLS, whether close_notify has come.
    is_notified: Option<bool>,
}

impl Client {
    #[cfg(not(feature = "tls"))]
    fn new(peer: Peer, _: Wire) -> Self {
        Self { peer, received: 0, is_notified: None }
    }

    #[cfg(feature = "tls")]
    fn new(peer: Peer, wire: Wire) -> Self {
        let tls = (wire == Wire::Tls).then(|| {
            let config = support::certificates::client_config().into();
            rustls::ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap()
        });
        Self { peer, received: 0, is_notified: tls.as_ref().map(|_| false), tls }
    }

    pub fn send(&mut self, bytes: &[u8]) {
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            std::io::Write::write_all(&mut tls.writer(), bytes).unwrap();
            return self.catch_up();
        }
        self.peer.send(bytes);
    }

    pub fn end_output(&mut self) {
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
            self.catch_up();
        }
        self.peer.end_output();
    }

    /// How many bytes it has received, and what came behind them.
    pub fn outcome(&mut self) -> (usize, Ending) {
        self.catch_up();
        let ending = match (self.peer.has_ended(), self.peer.error(), self.is_notified) {
            (true, _, None | Some(true)) => Ending::Orderly,
            (false, Some(_), None | Some(false)) => Ending::Reset,
            (false, None, _) => Ending::NotYet,
            _ => Ending::Muddled,
        };
        (self.received, ending)
    }

    fn catch_up(&mut self) {
        let arrived = self.peer.take();
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            let (mut rest, mut plain, mut records) = (&arrived[..], Vec::new(), Vec::new());
            while !rest.is_empty() {
                assert!(tls.read_tls(&mut rest).unwrap() > 0, "bytes behind close_notify");
                self.is_notified = Some(tls.process_new_packets().unwrap().peer_has_closed());
                // It ends in `WouldBlock` unless the stream is over.
                let _ = std::io::Read::read_to_end(&mut tls.reader(), &mut plain);
            }
            while tls.wants_write() {
                tls.write_tls(&mut records).unwrap();
            }
            if !records.is_empty() {
                self.peer.send(&records);
            }
            return self.received += plain.len();
        }
        self.received += arrived.len();
    }
}
