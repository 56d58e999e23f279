//! The timing of a connect by name, and the network's status. The conformance suite has the rest.

use ioratio_std::sim::{Setup, Simulation};
use ioratio_std::{Context, Endpoint, Error, Handler, Id, NetworkStatus, Options, Timeouts};
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

#[derive(Default)]
struct Client {
    /// The second of each connect's end, and its peer or its error.
    outcomes: Vec<(u64, Result<IpAddr, Error>)>,
    statuses: Vec<NetworkStatus>,
    fails_when_told: bool,
}

impl Client {
    fn note(&mut self, cx: &mut Context<Self>, outcome: Result<IpAddr, Error>) {
        self.outcomes.push((cx.now().as_nanos() / 1_000_000_000, outcome));
    }
}

impl Handler for Client {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_connect(&mut self, cx: &mut Context<Self>, id: Id, _: &mut ()) -> Result<(), Error> {
        let peer = cx.peer_address(id)?.ip();
        self.note(cx, Ok(peer));
        Ok(())
    }

    fn on_close(&mut self, cx: &mut Context<Self>, _: Id, _: (), cause: Option<Error>) {
        self.note(cx, Err(cause.unwrap_or(Error::Closed)));
    }

    fn on_network(&mut self, cx: &mut Context<Self>, status: NetworkStatus) -> Result<(), Error> {
        assert_eq!(cx.network_status(), Some(status));
        self.statuses.push(status);
        if self.fails_when_told { Err(Error::Application(1)) } else { Ok(()) }
    }
}

const fn host(number: u8) -> IpAddr {
    IpAddr::V4(Ipv4Addr::new(192, 0, 2, number))
}

/// Dials a name with three addresses, of which the first `silent` never answer.
fn dial(silent: u8, timeout_seconds: u64) -> Vec<(u64, Result<IpAddr, Error>)> {
    let mut sim: Simulation<_> = Setup::new().build(Client::default()).unwrap();
    sim.set_name("Server.test.", &[host(1), host(2), host(3)]);
    let servers = [1, 2, 3].map(|number| sim.listen((host(number), 7)));
    servers.iter().take(silent.into()).for_each(|server| server.pause());
    let timeouts = Timeouts::new().connect(Duration::from_secs(timeout_seconds));
    let options = Options::new().timeouts(timeouts);
    sim.context().connect_with(Endpoint::Host("server.test", 7), &options, ()).unwrap();
    sim.run_for(Duration::from_secs(60));
    sim.handler().outcomes.clone()
}

#[test]
fn a_silent_address_gets_four_seconds_or_its_share_of_the_timeout() {
    assert_eq!(dial(0, 30), [(0, Ok(host(1)))]);
    assert_eq!(dial(2, 30), [(8, Ok(host(3)))]);
    assert_eq!(dial(2, 3), [(2, Ok(host(3)))]);
}

#[test]
fn the_connect_timeout_covers_all_the_addresses() {
    assert_eq!(dial(3, 30), [(30, Err(Error::TimedOut))]);
}

#[test]
fn every_part_hears_each_change_of_the_network_once_even_if_another_fails() {
    let failing = Client { fails_when_told: true, ..Client::default() };
    let mut sim = Setup::new().build((failing, Client::default())).unwrap();
    let (up, down) = (NetworkStatus::new(true, Some(host(9))), NetworkStatus::new(false, None));
    for status in [up, up, down] {
        sim.set_network(status);
        sim.settle();
    }
    let (first, second) = sim.handler();
    assert_eq!([&first.statuses[..], &second.statuses[..]], [[up, down]; 2]);
}

#[test]
fn a_slow_address_is_tried_again_when_the_others_fail() {
    let mut sim: Simulation<_> = Setup::new().build(Client::default()).unwrap();
    sim.set_name("server.test", &[host(1), host(2)]);
    let slow = sim.listen((host(1), 7));
    slow.pause();
    sim.context().connect(Endpoint::Host("server.test", 7), ()).unwrap();
    sim.run_for(Duration::from_secs(20));
    slow.resume();
    sim.run_for(Duration::from_secs(1));
    assert_eq!(sim.handler().outcomes, [(20, Ok(host(1)))]);
}
