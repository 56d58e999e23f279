//! A gateway on the simulator, with the test at both of its ends.

use crate::frames::{is_table_read, read, reply, rtu, take_tcp, tcp};
use ioratio_gateway::{BUFFER_LIMIT, BusOptions, Gateway, Settings, Tables};
use ioratio_std::sim::{Peer, SerialLine, Setup, Simulation};
use ioratio_std::{Capacity, Config, Instant, Options, SerialPort};
use std::time::Duration;

pub const ADDRESS: ([u8; 4], u16) = ([127, 0, 0, 1], 502);
pub const TIMEOUT: Duration = Duration::from_millis(200);
/// 3.5 characters of 11 bits at 19,200 baud, rounded up to a microsecond.
pub const GAP: Duration = Duration::from_micros(2006);
pub const LATENCY: Duration = Duration::from_millis(50);
pub const OPTIONS: BusOptions = BusOptions::new();
pub const SETTINGS: Settings =
    Settings { response_timeout: TIMEOUT, ..Settings::new(SerialPort::new("bus", 19_200)) };
/// After so many, the gateway expects no reply to the port's last user.
pub const SETTLING_TIMEOUTS: u32 = 10;
pub const CLIENTS: usize = 4;
pub const QUEUE: usize = 16;
pub const CONFIG: Config = Config::new().input_limit(BUFFER_LIMIT).output_limit(BUFFER_LIMIT);
/// No more than the gateway says that it needs.
pub const SETUP: Setup = Setup::new().config(CONFIG).capacity(
    Capacity::new()
        .connections(CLIENTS + 1)
        .pool_bytes((CLIENTS + 1) * 2 * BUFFER_LIMIT)
        .timers(1)
        .timeout_profiles(2),
);

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub struct Rig {
    pub sim: Simulation<Gateway<'static>>,
    pub line: SerialLine,
    /// Whether the adapter hands back the gateway's own reads.
    pub echoes: bool,
}

/// When a frame was on the line.
pub struct Span {
    pub start: Instant,
    pub end: Instant,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(SETUP, SETTINGS)
    }

    pub fn with(setup: Setup, settings: Settings<'static>) -> Self {
        Self::build(setup, settings, |gateway| gateway)
    }

    pub fn with_options(options: BusOptions<'static>) -> Self {
        Self::build(SETUP, SETTINGS, |gateway| gateway.with_options(options))
    }

    /// The port is open, and the line has long been silent.
    pub fn build(
        setup: Setup,
        settings: Settings<'static>,
        change: impl FnOnce(Gateway<'static>) -> Gateway<'static>,
    ) -> Self {
        let mut rig = Self::open(setup, settings, change);
        rig.sim.run_for(settings.response_timeout * SETTLING_TIMEOUTS);
        rig
    }

    pub fn just_opened(setup: Setup, settings: Settings<'static>) -> Self {
        Self::open(setup, settings, |gateway| gateway)
    }

    fn open(
        setup: Setup,
        settings: Settings<'static>,
        change: impl FnOnce(Gateway<'static>) -> Gateway<'static>,
    ) -> Self {
        let tables = Box::leak(Box::new(Tables::<QUEUE>::new()));
        let mut sim = setup.build(change(Gateway::new(settings, tables))).unwrap();
        let line = sim.serial_line("bus");
        sim.context().listen_with(ADDRESS, &Options::new().max_connections(CLIENTS)).unwrap();
        sim.run_for(ms(100));
        Self { sim, line, echoes: false }
    }

    /// The gateway has seen a read answered, and so knows that the line has no echo.
    pub fn warmed_up(mut self) -> Self {
        let [client] = self.clients();
        self.round_trip(&client, &read(100, 0, 1));
        client.close();
        self.sim.run_for(ms(100));
        self
    }

    pub fn clients<const N: usize>(&mut self) -> [Peer; N] {
        let clients = [(); N].map(|()| self.sim.connect(ADDRESS));
        self.sim.settle();
        clients
    }

    /// Runs until this request, and nothing else, has crossed the line.
    #[track_caller]
    pub fn expect_request(&mut self, request: &[u8]) -> Span {
        self.sim.run_until(|_| self.line.available() >= request.len() + 2);
        let bytes = self.line.take_timed();
        assert_eq!(bytes.iter().map(|byte| byte.value()).collect::<Vec<_>>(), rtu(request));
        Span { start: bytes[0].start(), end: bytes[bytes.len() - 1].end() }
    }

    /// Runs until a read of a table has crossed the line, and returns its message.
    #[track_caller]
    pub fn next_frame(&mut self) -> Vec<u8> {
        self.sim.run_until(|_| self.line.available() >= 8);
        let frame = self.line.take();
        assert!(is_table_read(&frame), "{frame:02X?}");
        frame[..6].to_vec()
    }

    /// Sends bytes on the line. Returns when the last will have arrived.
    pub fn say(&mut self, bytes: &[u8]) -> Instant {
        self.line.send(bytes);
        self.sim.now() + self.line.byte_time() * bytes.len() as u32
    }

    /// Expects the request, and replies as a healthy device.
    #[track_caller]
    pub fn serve(&mut self, request: &[u8]) -> Span {
        let start = self.expect_request(request).start;
        Span { start, end: self.say(&rtu(&reply(request))) }
    }

    /// Runs until the client has this answer, and nothing else. Returns the time.
    #[track_caller]
    pub fn expect_answer(&mut self, client: &Peer, transaction: u16, message: &[u8]) -> Instant {
        let frame = tcp(transaction, message);
        self.sim.run_until(|_| client.available() >= frame.len());
        assert_eq!(client.take(), frame);
        self.sim.now()
    }

    /// Sends a request, lets the line bring these pieces 20 ms apart, and returns the answer.
    #[track_caller]
    pub fn answer_to(&mut self, client: &Peer, request: &[u8], pieces: &[&[u8]]) -> Vec<u8> {
        client.send(&tcp(1, request));
        self.answer_after_probes(client, request, pieces)
    }

    /// The same for a request that was sent. The gateway's own reads get a healthy device's reply.
    #[track_caller]
    pub fn answer_after_probes(
        &mut self,
        client: &Peer,
        request: &[u8],
        pieces: &[&[u8]],
    ) -> Vec<u8> {
        let mut frame = Vec::new();
        self.sim.run_until(|_| {
            frame.extend(self.line.take());
            if frame != rtu(request) && is_table_read(&frame) {
                let echo = if self.echoes { &frame[..] } else { &[] };
                self.line.send(&[echo, &rtu(&reply(&frame[..6]))].concat());
                frame.clear();
            }
            frame == rtu(request)
        });
        let mut delay = Duration::ZERO;
        for piece in pieces {
            self.line.send_after(delay, piece);
            delay += self.line.byte_time() * piece.len() as u32 + ms(20);
        }
        let end = self.sim.now() + delay;
        self.sim.run_until(|_| client.available() > 0);
        self.sim.run_for(end - self.sim.now());
        take_tcp(&mut client.take()).unwrap().1
    }

    /// As [`round_trip`](Self::round_trip), behind one read of the gateway's own. Returns its start.
    #[track_caller]
    pub fn round_trip_after_probe(&mut self, client: &Peer, request: &[u8]) -> Instant {
        client.send(&tcp(0xBEEF, request));
        let start = self.serve_probe();
        self.serve(request);
        self.expect_answer(client, 0xBEEF, &reply(request));
        start
    }

    /// Replies to a read of the gateway's own. Returns when that began.
    #[track_caller]
    pub fn serve_probe(&mut self) -> Instant {
        let probe = self.next_frame();
        self.say(&rtu(&reply(&probe)));
        Instant::ZERO + (self.sim.now() - Instant::ZERO - self.line.byte_time() * 8)
    }

    /// Takes a request to a healthy device and back.
    #[track_caller]
    pub fn round_trip(&mut self, client: &Peer, request: &[u8]) -> Span {
        client.send(&tcp(0xBEEF, request));
        let span = self.serve(request);
        self.expect_answer(client, 0xBEEF, &reply(request));
        span
    }
}
