//! What is particular to smoltcp. The conformance suite has the rest.

use crate::fixture::{Loop, Seen, millis, run_for, start};
use ioratio_core::bare_metal::{Network, RawSources, Readiness};
use ioratio_core::{Error, Id, Interest, Options};
use smoltcp::socket::udp;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;
use support::chip::{self, Loopback};

const SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7);

type NetworkLoop = Loop<Network<Loopback>>;

fn listening<const TCP: usize>(options: Options) -> (NetworkLoop, Id) {
    let (mut event_loop, _) = start(chip::network::<TCP>());
    let listener = event_loop.context().listen_with(SERVER, &options).unwrap();
    (event_loop, listener)
}

fn connect(event_loop: &mut NetworkLoop) -> Id {
    event_loop.context().connect(SERVER, ()).unwrap()
}

/// The client's end and the server's.
#[track_caller]
fn pair(event_loop: &mut NetworkLoop) -> (Id, Id) {
    let client = connect(event_loop);
    let seen = run_for(event_loop, millis(100));
    assert!(seen.contains(&Seen::Connect(client)), "{seen:?}");
    (client, accepted(&seen)[0])
}

fn accepted(seen: &[Seen]) -> Vec<Id> {
    seen.iter()
        .filter_map(|seen| if let Seen::Accept(id) = *seen { Some(id) } else { None })
        .collect()
}

fn cable(event_loop: &mut NetworkLoop) -> &mut Loopback {
    event_loop.platform().devices().device()
}

#[test]
fn a_device_that_always_has_another_frame_leaves_turns_bounded() {
    let (mut event_loop, _) = listening::<2>(Options::new());
    let (client, _) = pair(&mut event_loop);
    cable(&mut event_loop).floods = true;
    event_loop.context().write(client, &[b"through"]).unwrap();
    event_loop.context().submit(1).unwrap();
    for _ in 0..5 {
        cable(&mut event_loop).received = 0;
        event_loop.turn(Duration::MAX);
        assert!(matches!(cable(&mut event_loop).received, 1..=16));
    }
    assert_eq!(event_loop.handler().seen, [Seen::Task(1)]);
    assert_eq!(event_loop.handler().input, b"through");
}

#[test]
fn open_connections_with_nothing_to_say_wake_the_chip_only_for_keep_alive() {
    let without = Options::new().keep_alive(Duration::MAX);
    for (options, probes) in [(without, 0), (Options::new(), 60)] {
        let (mut event_loop, _) = listening::<4>(options);
        event_loop.context().connect_with(SERVER, &options, ()).unwrap();
        assert_eq!(run_for(&mut event_loop, millis(60_100)).len(), 2);
        event_loop.platform().board().sleeps = 0;
        assert_eq!(run_for(&mut event_loop, millis(3_600_000)), []);
        assert_eq!(event_loop.platform().board().sleeps, probes + 1);
    }
}

#[test]
fn a_lost_frame_is_sent_again_with_no_other_event() {
    let (mut event_loop, _) = listening::<2>(Options::new());
    let (client, _) = pair(&mut event_loop);
    cable(&mut event_loop).carries = Some(0);
    event_loop.context().write(client, &[b"again"]).unwrap();
    run_for(&mut event_loop, millis(1));
    assert_eq!(event_loop.handler().input, b"");
    cable(&mut event_loop).carries = None;
    event_loop.turn(Duration::MAX);
    assert_eq!(event_loop.handler().input, b"again");
}

#[test]
fn a_device_with_no_room_to_send_is_retried_without_spinning() {
    let (mut event_loop, _) = listening::<2>(Options::new());
    let (client, _) = pair(&mut event_loop);
    cable(&mut event_loop).is_jammed = true;
    event_loop.context().write(client, &[b"later"]).unwrap();
    run_for(&mut event_loop, millis(50));
    cable(&mut event_loop).is_jammed = false;
    run_for(&mut event_loop, millis(2));
    assert_eq!(event_loop.handler().input, b"later");
}

#[test]
fn spare_sockets_are_a_backlog_that_keeps_its_order_and_its_limit() {
    let (mut event_loop, listener) = listening::<10>(Options::new().backlog(3));
    event_loop.context().pause(listener).unwrap();
    let clients = [(); 4].map(|()| (connect(&mut event_loop), run_for(&mut event_loop, millis(5))));
    let [waiting @ .., (last, refusal)] = &clients;
    assert_eq!(*refusal, [Seen::Close(*last, Some(Error::ConnectionRefused))]);
    event_loop.context().resume(listener).unwrap();
    let servers = accepted(&run_for(&mut event_loop, millis(5)));
    let mut cx = event_loop.context();
    let peers: Vec<_> = servers.iter().map(|&id| cx.peer_address(id)).collect();
    assert_eq!(peers, waiting.each_ref().map(|(id, _)| cx.local_address(*id)));
}

#[test]
fn two_sockets_serve_many_connections_in_a_row_whichever_end_closes() {
    let (mut event_loop, _) = listening::<2>(Options::new());
    for round in 0..20 {
        let (client, server) = pair(&mut event_loop);
        event_loop.context().close(if round % 2 == 0 { client } else { server }).unwrap();
        let seen = run_for(&mut event_loop, millis(100));
        assert!(
            seen.contains(&Seen::Close(client, None)) && seen.contains(&Seen::Close(server, None))
        );
    }
}

#[test]
fn a_handshake_that_never_ends_gives_its_socket_back() {
    let (mut event_loop, _) = listening::<2>(Options::new());
    let (client, _) = pair(&mut event_loop);
    event_loop.context().close(client).unwrap();
    run_for(&mut event_loop, millis(100));
    cable(&mut event_loop).carries = Some(1);
    let client = connect(&mut event_loop);
    run_for(&mut event_loop, millis(10));
    event_loop.context().abort(client, Error::Closed).unwrap();
    run_for(&mut event_loop, millis(31_000));
    cable(&mut event_loop).carries = None;
    // Long enough for the address to be resolved again.
    let client = connect(&mut event_loop);
    assert!(run_for(&mut event_loop, millis(3000)).contains(&Seen::Connect(client)));
}

#[test]
fn a_connect_with_no_socket_left_fails_alone() {
    let (mut event_loop, _) = listening::<2>(Options::new());
    pair(&mut event_loop);
    let extra = connect(&mut event_loop);
    assert_eq!(run_for(&mut event_loop, millis(5)), [Seen::Close(extra, Some(Error::Exhausted))]);
}

#[test]
fn an_address_of_another_machine_cannot_be_listened_on() {
    let (mut event_loop, _) = start(chip::network::<1>());
    assert_eq!(event_loop.context().listen(([192, 0, 2, 1], 7)), Err(Error::AddressUnavailable));
}

#[test]
fn a_full_datagram_socket_refuses_and_then_turns_writable() {
    let (mut event_loop, _) = start(chip::network::<0>());
    event_loop.platform().devices().add_udp(chip::udp_socket()).unwrap();
    let mut cx = event_loop.context();
    let id = cx.bind(SERVER, ()).unwrap();
    let results = [(); 3].map(|()| cx.send_to(id, &[0; 1000], SERVER));
    assert_eq!(results, [Ok(()), Ok(()), Err(Error::Full)]);
    cable(&mut event_loop).is_jammed = true;
    assert_eq!(run_for(&mut event_loop, millis(5)), [Seen::Writable(false)]);
    cable(&mut event_loop).is_jammed = false;
    let expected = [Seen::Writable(true), Seen::Datagram(1000), Seen::Datagram(1000)];
    assert_eq!(run_for(&mut event_loop, millis(5)), expected);
}

#[test]
fn a_socket_of_the_users_own_shares_the_interface() {
    let (mut event_loop, _) = start(chip::network::<1>());
    let sockets = event_loop.platform().devices().sockets();
    let handle = sockets.add(chip::udp_socket());
    let own = sockets.get_mut::<udp::Socket>(handle);
    own.bind(68).unwrap();
    own.send_slice(b"mine", (Ipv4Addr::LOCALHOST, 68)).unwrap();
    assert_eq!(run_for(&mut event_loop, millis(5)), []);
    let own = event_loop.platform().devices().sockets().get_mut::<udp::Socket>(handle);
    assert_eq!(own.recv().unwrap().0, b"mine");
}

/// On the link, but nobody answers for it.
const ABSENT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2)), 7);

#[test]
fn a_datagram_socket_outlives_a_host_that_never_answers() {
    let (mut event_loop, _) = start(chip::network::<0>());
    event_loop.platform().devices().add_udp(chip::udp_socket()).unwrap();
    let id = event_loop.context().bind(SERVER, ()).unwrap();
    event_loop.context().send_to(id, b"anyone?", ABSENT).unwrap();
    assert_eq!(run_for(&mut event_loop, millis(10_000)), []);
    event_loop.context().send_to(id, b"me", SERVER).unwrap();
    assert_eq!(run_for(&mut event_loop, millis(2000)), [Seen::Datagram(2)]);
}

#[test]
fn a_connect_to_a_host_that_never_answers_times_out_and_the_chip_sleeps_again() {
    let (mut event_loop, _) = start(chip::network::<1>());
    let id = event_loop.context().connect(ABSENT, ()).unwrap();
    assert_eq!(run_for(&mut event_loop, millis(61_000)), [Seen::Close(id, Some(Error::TimedOut))]);
    event_loop.platform().board().sleeps = 0;
    run_for(&mut event_loop, millis(60_000));
    assert_eq!(event_loop.platform().board().sleeps, 1);
}

#[test]
fn a_datagram_socket_outlives_a_queue_full_of_empty_datagrams_for_an_absent_host() {
    let (mut event_loop, _) = start(chip::network::<0>());
    event_loop.platform().devices().add_udp(chip::udp_socket()).unwrap();
    let id = event_loop.context().bind(SERVER, ()).unwrap();
    let results = [(); 5].map(|()| event_loop.context().send_to(id, b"", ABSENT));
    assert_eq!(results[3..], [Ok(()), Err(Error::Full)]);
    let seen = run_for(&mut event_loop, millis(10_000));
    assert_eq!(seen, [Seen::Writable(false), Seen::Writable(true)]);
    event_loop.context().send_to(id, b"me", SERVER).unwrap();
    assert_eq!(run_for(&mut event_loop, millis(2000)), [Seen::Datagram(2)]);
}

#[test]
fn keep_alive_spares_a_silent_peer_and_finds_one_that_has_vanished() {
    let (mut event_loop, _) = listening::<2>(Options::new().keep_alive(millis(2000)));
    let (_, server) = pair(&mut event_loop);
    assert_eq!(run_for(&mut event_loop, millis(30_000)), []);
    cable(&mut event_loop).carries = Some(0);
    let seen = run_for(&mut event_loop, millis(8000));
    assert_eq!(seen, [Seen::Close(server, Some(Error::ConnectionReset))]);
}

#[test]
fn accepting_resumes_when_a_closing_listener_frees_the_only_key() {
    let (mut event_loop, _) = start((chip::network::<3>(), RawSources::<9>::new()));
    let mut cx = event_loop.context();
    let [_, other] = [7, 8].map(|port| cx.listen((SERVER.ip(), port)).unwrap());
    let client = cx.connect(SERVER, ()).unwrap();
    for _ in 0..9 {
        cx.register(&*chip::leak(Readiness::new()), Interest::READ).unwrap();
    }
    assert_eq!(run_for(&mut event_loop, millis(100)), [Seen::Connect(client)]);
    event_loop.context().close(other).unwrap();
    assert_eq!(accepted(&run_for(&mut event_loop, millis(100))).len(), 1);
}

#[test]
fn a_datagram_that_could_never_leave_is_refused() {
    let (mut event_loop, _) = start(chip::network::<0>());
    event_loop.platform().devices().add_udp(chip::udp_socket()).unwrap();
    let largest = smoltcp::phy::Device::capabilities(cable(&mut event_loop)).ip_mtu() - 28;
    let mut cx = event_loop.context();
    let id = cx.bind((Ipv4Addr::UNSPECIFIED, SERVER.port()), ()).unwrap();
    assert_eq!(cx.send_to(id, &vec![0; largest + 1], SERVER), Err(Error::TooLarge));
    let beyond_the_link = SocketAddr::from(([192, 0, 2, 1], 7));
    assert_eq!(cx.send_to(id, b"no router", beyond_the_link), Err(Error::Unreachable));
    cx.send_to(id, &vec![0; largest], SERVER).unwrap();
    // The loop's input limit cuts it.
    assert_eq!(run_for(&mut event_loop, millis(2000)), [Seen::Datagram(1024)]);

    let network = event_loop.platform().devices();
    network.set_address(Ipv4Addr::LOCALHOST, 8, Some([127, 0, 0, 2].into())).unwrap();
    assert_eq!(event_loop.context().send_to(id, b"routed", beyond_the_link), Ok(()));

    event_loop.platform().devices().interface().update_ip_addrs(|addresses| addresses.clear());
    let everyone = (Ipv4Addr::BROADCAST, 7).into();
    assert_eq!(event_loop.context().send_to(id, b"no address", everyone), Err(Error::Unreachable));
}
