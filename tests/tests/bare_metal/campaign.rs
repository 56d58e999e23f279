//! The example's echo and a client by name on smoltcp, over many seeds of a rough wire.
//!
//! `IORATIO_SEEDS` raises the number of seeds, and `IORATIO_SEED` runs one alone. About one echo in
//! 250 meets a fault of smoltcp. Which seeds do shifts with every frame that the board sends, so
//! such a failure is expected by its cause, which the wire must show.

#[path = "../../../examples/handlers/echo.rs"]
mod echo;

use crate::fixture::{Seen, millis};
use crate::lan::{SERVICE, Site};
use ioratio_core::bare_metal::BareMetal;
use ioratio_core::sim::Random;
use ioratio_core::{Config, Endpoint, EventLoop, Inbox, Storage, Timeouts};
use ioratio_std::sim::for_each_seed;
use smoltcp::socket::tcp::State;
use std::collections::BTreeMap;
use std::time::Duration;
use support::chip::leak;
use support::lan::{BOARD, Card, Faults, Host, Lan, Tap};

const SEEDS: u64 = 1000;
const STEP: Duration = millis(50);

fn faults(random: &mut Random, most_losses: usize) -> Faults {
    Faults {
        loss: random.pick(0..=20),
        most_losses,
        spares_single_frames: false,
        repeat: random.pick(0..=20),
        delay: random.pick(0..=30),
        longest_delay: millis([1, 30, 1500][random.pick(0..=2)]),
    }
}

struct Client {
    sent: Vec<u8>,
    written: usize,
    received: Vec<u8>,
    /// It reads in one step of so many.
    laziness: usize,
    starts_at_step: usize,
}

impl Client {
    /// Returns whether it has seen the end of its echo.
    fn step(&mut self, step: usize, host: &mut Host) -> bool {
        if step == self.starts_at_step {
            host.connect(SERVICE, 5000);
            // Without probes, smoltcp can forget to repeat a FIN that was lost.
            host.socket().set_keep_alive(Some(smoltcp::time::Duration::from_secs(20)));
        }
        if step.is_multiple_of(self.laziness) {
            self.received.extend(host.take());
        }
        let socket = host.socket();
        if socket.may_send() {
            self.written += socket.send_slice(&self.sent[self.written..]).unwrap();
            if self.written == self.sent.len() {
                socket.close();
            }
        }
        step >= self.starts_at_step && !socket.is_open() && !socket.can_recv()
    }
}

#[test]
fn the_echo_returns_every_byte_and_gets_its_sockets_back_under_every_seed() {
    let (mut runs, mut known_faults) = (0, BTreeMap::new());
    for_each_seed(SEEDS, |seed| {
        let (mut random, lan) = (Random::new(!seed), Lan::new(seed));
        lan.state().faults = faults(&mut random, 40);
        let tap = Tap::new(&lan);
        runs += 1;
        let mut network = Card::network::<6>(&lan);
        network.set_address(BOARD, 24, None).unwrap();
        // Losses in a row can outlast any timeout.
        let timeouts = Timeouts::new().stall(Duration::MAX).close(Duration::MAX);
        let (platform, config) =
            (BareMetal::new(lan.chip(), network), Config::new().timeouts(timeouts));
        let (inbox, storage) = (
            &*leak(Inbox::<(), 1>::new()),
            leak(<Storage![echo::Echo, connections: 6, listeners: 1, buffer_bytes: 2048]>::new()),
        );
        let mut event_loop = EventLoop::new(echo::Echo, platform, inbox, storage, &config).unwrap();
        event_loop.context().listen((BOARD, SERVICE.port())).unwrap();
        let mut run = |time| {
            let end = event_loop.context().now() + time;
            for turn in 0.. {
                let left = end - event_loop.context().now();
                event_loop.turn(left);
                if left.is_zero() {
                    break;
                }
                assert!(turn < 10_000, "the loop spins");
            }
            event_loop.context().metrics().connections()
        };

        let mut clients = Vec::from_iter((0..random.pick(1..=4)).map(|_| {
            lan.add_host(random.pick(100..=4000));
            let (len, laziness) = (random.pick(0..=8000), random.pick(1..=20));
            let (sent, starts_at_step) = (random.bytes(len), random.pick(0..=40));
            Client { sent, written: 0, received: Vec::new(), laziness, starts_at_step }
        }));
        let is_done = (0..20_000).any(|step| {
            run(STEP);
            let hosts = &mut lan.state().hosts;
            let ended = clients.iter_mut().zip(hosts).map(|(client, host)| client.step(step, host));
            ended.filter(|&has_ended| !has_ended).count() == 0
        });
        for (index, client) in clients.iter().enumerate() {
            let (mut host, got, len) = (lan.host(index), client.received.len(), client.sent.len());
            let state = host.socket().state();
            assert!(client.sent.starts_with(&client.received), "host {index} got a wrong byte");
            if host.socket().is_open() || got < len {
                let fault = tap.fault_of(host.address);
                assert!(fault.is_some(), "host {index}, {state}: {got} of {len}");
                known_faults.extend(fault.map(|fault| (seed, fault)));
            }
        }
        if !is_done {
            assert!(known_faults.contains_key(&seed), "a client has not read its echo");
            return;
        }

        lan.state().faults = Faults::default();
        assert_eq!(run(millis(200_000)), 0);
        for _ in 0..6 {
            let host = lan.add_host(512);
            lan.host(host).connect(SERVICE, 5000);
        }
        assert_eq!(run(millis(100)), 6);
    });
    println!("{known_faults:?}");
    assert!(known_faults.len() <= 1 + runs / 100, "too many in {runs} runs");
}

#[test]
fn a_client_takes_a_lease_and_reaches_a_name_under_every_seed() {
    for_each_seed(SEEDS, |seed| {
        let (mut random, mut site) = (Random::new(!seed), Site::leasing());
        site.lan.state().reseed(seed);
        // Few enough to leave a lookup and a connect one try each within their time.
        site.lan.state().faults = faults(&mut random, 3);
        let (host, address) = site.new_server();
        site.lan.state().server.names.set("server.test", &[(*address.ip()).into()]);
        site.run(60_000);
        assert_eq!(site.statuses(), [(true, None), (true, Some(BOARD))]);

        let (mut cx, bytes) = (site.event_loop.context(), random.bytes(500));
        let id = cx.connect(Endpoint::Host("server.test", address.port()), ()).unwrap();
        cx.write(id, &[&bytes]).unwrap();
        cx.end_output(id).unwrap();
        assert_eq!(site.run(60_000), [Seen::Connect(id)]);
        assert!(site.state_of(host) == State::CloseWait && site.lan.host(host).take() == bytes);
        site.lan.host(host).socket().send_slice(&bytes).unwrap();
        site.lan.host(host).socket().close();
        assert_eq!(site.run(60_000), [Seen::Close(id, None)]);
        assert!(site.event_loop.handler().input == bytes);
    });
}
