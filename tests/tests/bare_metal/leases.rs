//! DHCP, DNS and the link.

use crate::fixture::Seen;
use crate::lan::{Site, reset};
use ioratio_core::bare_metal::{BareMetal, Lookups, Network, Readiness, Sockets};
use ioratio_core::futures::{Executor, FutureStorage, Task};
use ioratio_core::{Capacity, Config, Endpoint, Error, EventLoop, Flag, Id, Inbox};
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::time::Duration;
use support::chip::{self, leak};
use support::lan::server::{self, Lease};
use support::lan::{ABSENT, BOARD, Lan, Radio};

const OTHER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 9);

fn change_lease(site: &Site, change: impl FnOnce(&mut Lease)) {
    change(site.lan.state().server.lease.as_mut().unwrap());
}

/// With a lease on these terms, and a connection to a host called `server.test`.
fn online(change: impl FnOnce(&mut Lease)) -> (Site, Id) {
    let mut site = Site::leasing();
    change_lease(&site, change);
    site.run(100);
    assert_eq!(site.statuses(), [(true, None), (true, Some(BOARD))]);
    let (_, address) = site.new_server();
    site.lan.state().server.names.set("server.test", &[(*address.ip()).into()]);
    let id = site.connect(address);
    assert_eq!(site.run(100), [Seen::Connect(id)]);
    (site, id)
}

fn resolve(site: &mut Site) -> Id {
    site.event_loop.context().resolve("server.test", ()).unwrap()
}

#[test]
fn a_lease_is_renewed_without_a_word_to_the_handler() {
    let (mut site, _) = online(|lease| lease.seconds = 100);
    site.event_loop.platform().board().sleeps = 0;
    assert_eq!(site.run(1_010_000), []);
    assert_eq!((site.statuses(), site.lan.state().server.acknowledgements), (vec![], 21));
    assert!(site.event_loop.platform().board().sleeps < 200);
}

#[test]
fn a_lease_that_runs_out_takes_the_address_and_its_connections_until_the_server_is_back() {
    let (mut site, id) = online(|lease| lease.seconds = 100);
    let lease = site.lan.state().server.lease.take();
    assert_eq!((site.run(99_000), site.statuses()), (vec![], vec![]));
    assert_eq!((site.run(2000), site.statuses()), (vec![reset(id)], vec![(true, None)]));
    let (lookup, connect) = (resolve(&mut site), site.connect(SocketAddrV4::new(OTHER, 80)));
    assert_eq!(site.run(10), [lookup, connect].map(|id| Seen::Close(id, Some(Error::Unreachable))));
    site.lan.state().server.lease = lease;
    site.run(3100);
    assert_eq!(site.statuses(), [(true, Some(BOARD))]);
}

#[test]
fn a_renewal_that_is_refused_changes_the_address() {
    let (mut site, id) = online(|lease| lease.seconds = 100);
    change_lease(&site, |lease| lease.address = OTHER);
    assert_eq!(site.run(60_000), [reset(id)]);
    assert_eq!(site.statuses(), [(true, None), (true, Some(OTHER))]);
}

#[test]
fn a_connection_outlives_a_cable_that_comes_back_to_the_same_network() {
    let (mut site, id) = online(|_| {});
    site.lan.set_link(false);
    site.event_loop.context().write(id, &[b"meanwhile"]).unwrap();
    assert_eq!(site.run(5000), []);
    site.lan.set_link(true);
    assert_eq!(site.run(100_000), []);
    assert_eq!(site.statuses(), [(false, Some(BOARD)), (true, Some(BOARD))]);
    assert_eq!(site.lan.host(0).take(), b"meanwhile");
}

#[test]
fn a_cable_that_comes_back_to_another_network_gets_its_address_or_none() {
    for (address, millis) in [(Some(OTHER), 100), (None, 30_100)] {
        let (mut site, id) = online(|_| {});
        site.lan.set_link(false);
        site.run(1000);
        change_lease(&site, |lease| lease.address = OTHER);
        site.lan.state().server.lease.take_if(|_| address.is_none());
        site.lan.set_link(true);
        assert_eq!(site.run(millis), [reset(id)]);
        assert_eq!(site.statuses()[1..], [(true, Some(BOARD)), (true, address)]);
    }
}

#[test]
fn a_lease_with_senseless_addresses_neither_panics_nor_floods() {
    for router in [Ipv4Addr::UNSPECIFIED, Ipv4Addr::BROADCAST, Ipv4Addr::new(224, 0, 0, 1)] {
        let (mut site, _) = online(|lease| lease.router = router);
        let id = site.connect(SocketAddrV4::new([127, 1, 0, 1].into(), 80));
        assert_eq!(site.run(31_000), [Seen::Close(id, Some(Error::TimedOut))]);
    }
    let mut site = Site::leasing();
    change_lease(&site, |lease| (lease.sender, lease.seconds) = (Ipv4Addr::UNSPECIFIED, 4));
    site.run(100_000);
    assert!(site.statuses() == [(true, None)] && site.lan.state().frames_sent <= 22);
    change_lease(&site, |lease| lease.sender = server::ADDRESS);
    site.run(10_100);
    assert_eq!(site.statuses(), [(true, Some(BOARD))]);
}

#[test]
fn a_fixed_address_ends_dhcp_and_a_senseless_one_is_refused() {
    let (mut site, id) = online(|lease| lease.seconds = 100);
    let senseless =
        [(Ipv4Addr::BROADCAST, 24, None), (OTHER, 33, None), (OTHER, 24, Some(0.into()))];
    for (address, bits, router) in senseless {
        assert_eq!(site.network().set_address(address, bits, router), Err(Error::InvalidArgument));
    }
    site.network().set_address(OTHER, 24, None).unwrap();
    assert_eq!((site.run(500_000), site.statuses()), (vec![reset(id)], vec![(true, Some(OTHER))]));
}

#[test]
fn a_socket_set_with_no_room_refuses_dhcp_and_dns() {
    let mut network = chip::network::<20>();
    assert_eq!(network.use_dhcp(), Err(Error::Full));
    assert_eq!(network.use_dns(leak(Lookups::<1>::new())), Err(Error::Full));
}

#[test]
fn a_silent_dns_server_times_out_or_gives_way_to_the_next() {
    for (servers, cause) in
        [(vec![ABSENT], Some(Error::TimedOut)), (vec![ABSENT, server::ADDRESS], None)]
    {
        let (mut site, _) = online(|lease| lease.dns_servers = servers);
        let id = resolve(&mut site);
        assert_eq!(site.run(16_000), [Seen::Close(id, cause)]);
    }
}

#[test]
fn servers_that_are_set_come_before_those_of_the_lease() {
    let (mut site, _) = online(|lease| lease.dns_servers = vec![ABSENT]);
    let servers: [IpAddr; 4] = [server::ADDRESS.into(); 4];
    assert_eq!(site.network().set_dns_servers(&servers), Err(Error::Full));
    assert_eq!(site.network().set_dns_servers(&[[0; 4].into()]), Err(Error::InvalidArgument));
    site.network().set_dns_servers(&servers[..1]).unwrap();
    let id = resolve(&mut site);
    assert_eq!(site.run(1100), [Seen::Close(id, None)]);
}

#[test]
fn a_lookup_gets_through_beside_a_connect_to_an_absent_host_and_one_too_many_fails_alone() {
    let (mut site, _) = online(|_| {});
    site.connect(SocketAddrV4::new(ABSENT, 80));
    site.run(2300);
    let [first, second, third] = [(); 3].map(|()| resolve(&mut site));
    let causes = [(third, Some(Error::Exhausted)), (first, None), (second, None)];
    assert_eq!(site.run(1100), causes.map(|(id, cause)| Seen::Close(id, cause)));
}

#[test]
fn a_name_is_unsupported_without_dns_but_an_address_is_not() {
    let mut site = Site::with::<1>(|network| network.set_address(BOARD, 24, None).unwrap());
    let (_, address) = site.new_server();
    let [name, literal] = ["server.test", &address.ip().to_string()]
        .map(|host| site.event_loop.context().connect(Endpoint::Host(host, 80), ()).unwrap());
    assert_eq!(
        site.run(100),
        [Seen::Close(name, Some(Error::Unsupported)), Seen::Connect(literal)]
    );
}

#[test]
fn an_embassy_drivers_runner_shares_the_executor_with_a_client_and_sleeps_without_a_link() {
    static INBOX: Inbox<Task, 4> = Inbox::new();
    let (lan, radio) = (Lan::new(0), Radio::default());
    let host = lan.add_host(512);
    lan.host(host).socket().listen(80).unwrap();
    let address = lan.host(host).address.into();
    lan.state().server.names.set("server.test", &[address]);
    lan.set_link(false);

    let (runner, sockets) = (radio.runner(&lan), leak(Sockets::<1, 512, 512, 0, 3>::new()));
    let mut network = Network::from_driver(radio, 1, sockets, leak(Readiness::new())).unwrap();
    network.use_dhcp().unwrap();
    network.use_dns(leak(Lookups::<1>::new())).unwrap();
    let wake = || INBOX.raise(Flag::new(0).unwrap());
    let executor = Executor::with_storage(leak(FutureStorage::<2, 1024, 2>::new()), wake);
    let runtime = executor.runtime();
    let client = async move {
        loop {
            match runtime.connect(Endpoint::Host("server.test", 80)).await {
                Ok(mut stream) => return stream.write_all(b"hello").await,
                Err(_) => runtime.sleep(Duration::from_secs(1)).await,
            }
        }
    };
    assert!(runtime.spawn(runner).is_ok() && runtime.spawn(client).is_ok());
    let platform = BareMetal::new(lan.chip(), network);
    let capacity = Capacity::new().connections(2).listeners(0);
    let mut event_loop =
        EventLoop::new(executor, platform, &INBOX, capacity, &Config::new()).unwrap();
    let mut run_until = |seconds| {
        let end = ioratio_core::Instant::ZERO + Duration::from_secs(seconds);
        let turns = (0..1000).take_while(|_| {
            let left = end - event_loop.context().now();
            event_loop.turn(left);
            !left.is_zero()
        });
        assert!(turns.count() < 1000, "the loop spins");
    };
    run_until(100);
    lan.set_link(true);
    run_until(110);
    assert_eq!(lan.host(host).take(), b"hello");
}
