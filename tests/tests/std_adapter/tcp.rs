//! TCP against blocking clients.

use crate::fixture::*;
use ioratio_std::*;
use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv6Addr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;
use support::net::{ANY_PORT, assert_echoes, assert_echoes_stream, connect};
use support::{PATIENCE, eventually};

support::through_both_waits!(
    sixty_four_clients_get_every_byte_back_and_then_the_end,
    an_accept_names_its_listener_and_peer_over_ipv4_and_ipv6,
    a_port_in_use_is_a_clear_error_and_a_closed_listener_frees_its_port,
    bytes_written_before_a_connect_ends_are_sent_after_it,
    an_adopted_listener_and_stream_are_served,
    a_failing_or_panicking_callback_closes_only_its_own_connection,
    an_idle_connection_is_closed_and_never_early,
    a_full_table_keeps_clients_waiting_until_there_is_room,
    a_shutdown_closes_the_listener_and_the_connections,
    the_timeout_of_a_shutdown_cuts_off_a_stalled_connection_and_reports_it,
    a_client_is_served_beside_tasks_that_never_end,
);

fn sixty_four_clients_get_every_byte_back_and_then_the_end(builder: Builder) {
    let (server, address) = serving(&builder);
    thread::scope(|scope| {
        for client in 0..64 {
            // Nothing, then each power of two up to 64 MiB, then uneven sizes.
            let len = if client < 28 { (1 << client) >> 1 } else { client * 30_011 };
            let stream = connect(address);
            scope.spawn(move || assert_echoes_stream(&stream, len, client as u64));
        }
    });
    let handle = server.handle().clone();
    let (probe, report) = finish(server);
    assert_eq!((probe.closed, report), (vec![None; 64], Report::default()));
    assert_eq!(handle.metrics().pool_used_bytes(), 0);
}

fn an_accept_names_its_listener_and_peer_over_ipv4_and_ipv6(builder: Builder) {
    let mut event_loop = builder.build(Probe::default()).unwrap();
    let ipv6 = TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).and_then(|probe| probe.local_addr());
    // A machine can have IPv6 turned off.
    for (count, address) in (1..).zip([ANY_PORT].into_iter().chain(ipv6)) {
        let listener = event_loop.context().listen((address.ip(), 0)).unwrap();
        let client = connect(event_loop.context().local_address(listener).unwrap());
        turn_until(&mut event_loop, |probe| probe.accepted.len() == count);
        let accepted = event_loop.handler().accepted[count - 1];
        assert_eq!((accepted.listener(), accepted.peer()), (listener, client.local_addr().ok()));
        assert_eq!(event_loop.context().peer_address(accepted.id()).ok(), accepted.peer());
    }
}

fn a_port_in_use_is_a_clear_error_and_a_closed_listener_frees_its_port(builder: Builder) {
    let mut event_loop =
        builder.capacity(Capacity::new().listeners(2)).build(Probe::default()).unwrap();
    let mut cx = event_loop.context();
    let first = cx.listen(ANY_PORT).unwrap();
    let address = cx.local_address(first).unwrap();
    assert_eq!([cx.listen(address), cx.listen(address)], [Err(Error::AddressInUse); 2]);
    cx.close(first).unwrap();
    assert_eq!(cx.close(first), Err(Error::UnknownId));
    cx.listen(address).and(cx.listen(ANY_PORT)).unwrap();
    assert_eq!(cx.listen(ANY_PORT), Err(Error::Full));
}

fn bytes_written_before_a_connect_ends_are_sent_after_it(builder: Builder) {
    let peer = TcpListener::bind(ANY_PORT).unwrap();
    let (client, address) = (spawned(&builder), peer.local_addr().unwrap());
    ask(client.handle(), move |_, cx| {
        let id = cx.connect(address, ()).unwrap();
        cx.write(id, &[b"hello, ", b"world"]).and_then(|()| cx.end_output(id)).unwrap();
    });
    let mut received = String::new();
    peer.accept().unwrap().0.read_to_string(&mut received).unwrap();
    let (probe, _) = finish(client);
    assert_eq!((received.as_str(), probe.trace), ("hello, world", vec!["connect".to_owned()]));
    assert_eq!(probe.closed, [None]);
}

fn an_adopted_listener_and_stream_are_served(builder: Builder) {
    let mut event_loop = builder.build(Probe::default()).unwrap();
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let address = listener.local_addr().unwrap();
    let early = connect(address);
    event_loop.context().adopt(Source::from(listener.accept().unwrap().0), ()).unwrap();
    event_loop.context().adopt_listener(Source::from(listener), &Options::new()).unwrap();
    let server = event_loop.spawn().unwrap();
    assert_echoes_stream(&early, 100_000, 1);
    assert_echoes_stream(&connect(address), 100_000, 2);
    assert_eq!(finish(server).0.closed, [None; 2]);
}

fn a_failing_or_panicking_callback_closes_only_its_own_connection(builder: Builder) {
    let (server, address) = serving(&builder);
    let [bystander, mut failing, mut panicking] = [(); 3].map(|()| connect(address));
    panicking.write_all(b"panic").unwrap();
    assert_eq!(panicking.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    failing.write_all(b"fail").unwrap();
    let mut reply = Vec::new();
    assert_eq!(failing.read_to_end(&mut reply).unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert_eq!(reply, b"sorry");
    eventually("both close", || server.handle().metrics().connections() == 1);
    assert_echoes_stream(&bystander, 10, 1);

    let (probe, _) = finish(server);
    assert_eq!(probe.closed, [Some(Error::Panicked), Some(Error::Application(7)), None]);
    let blamed: Vec<_> = probe.failures.iter().map(|it| (it.activity(), it.id())).collect();
    assert_eq!(blamed, [2, 1].map(|client| (Activity::Read, Some(probe.accepted[client].id()))));
}

fn an_idle_connection_is_closed_and_never_early(builder: Builder) {
    let timeout = Duration::from_millis(50);
    let options = Options::new().timeouts(Timeouts::new().idle(Idle::Read, timeout));
    let (event_loop, address) = listening(&builder, &options);
    let start = std::time::Instant::now();
    let mut client = connect(address);
    let server = event_loop.spawn().unwrap();
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
    assert!(start.elapsed() >= timeout);
    drop(client);
    assert_eq!(finish(server).0.closed, [Some(Error::Idle)]);
}

fn a_full_table_keeps_clients_waiting_until_there_is_room(builder: Builder) {
    let (server, address) = serving(&builder.capacity(Capacity::new().connections(2)));
    let [first, second, third] = [(); 3].map(|()| connect(address));
    for _ in 0..10 {
        assert_echoes(&first, b"one");
        assert_echoes(&second, b"two");
    }
    assert_eq!(ask(server.handle(), |probe, _| probe.accepted.len()), 2);
    assert!(server.handle().metrics().turns() < 30, "it spins on the listener");
    drop(first);
    assert_echoes(&third, b"three");
    drop((second, third));
    finish(server);
}

fn a_shutdown_closes_the_listener_and_the_connections(builder: Builder) {
    let (server, address) = serving(&builder);
    let mut client = connect(address);
    assert_echoes(&client, b"hello");
    server.handle().shut_down(Shutdown::within(PATIENCE));
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
    // Another test may have the port by now, but this server has not.
    let _late = TcpStream::connect(address);
    let (probe, report) = server.join().unwrap();
    assert_eq!((probe.accepted.len(), probe.closed, report), (1, vec![None], Report::default()));
}

fn the_timeout_of_a_shutdown_cuts_off_a_stalled_connection_and_reports_it(builder: Builder) {
    let (mut event_loop, address) = listening(&builder, &Options::new().send_buffer_bytes(4096));
    let mut client = connect(address);
    turn_until(&mut event_loop, |probe| probe.accepted.len() == 1);
    let id = event_loop.handler().accepted[0].id();
    let mut written = 0;
    // The kernel makes room for a while after it first refuses.
    for _ in 0..20 {
        while let count @ 1.. = event_loop.context().write_some(id, &[0; 4096]).unwrap() {
            written += count;
        }
        event_loop.turn(Duration::from_millis(5));
    }
    let queued = event_loop.context().queued_bytes(id);
    event_loop.context().shut_down(Shutdown::NOW);
    let report = event_loop.run().unwrap();
    assert!(report.timed_out() && report.connections_cut() == 1, "{report:?}");
    assert!(queued > 0 && report.bytes_cut() >= queued, "{report:?}");
    assert_eq!(event_loop.handler().closed, [Some(Error::Shutdown)]);

    let mut received = Vec::new();
    assert_eq!(client.read_to_end(&mut received).unwrap_err().kind(), ErrorKind::ConnectionReset);
    // Bytes that had arrived but were not yet acknowledged count as cut too.
    assert!(received.len() + queued <= written);
    assert!((written - received.len()..=written).contains(&report.bytes_cut()), "{report:?}");
}

fn a_client_is_served_beside_tasks_that_never_end(builder: Builder) {
    fn busy() -> Task {
        Closure::new(|probe: &mut Probe, cx| {
            probe.count += 1;
            let _ = cx.submit(busy());
            Ok(())
        })
    }

    let (server, address) = serving(&builder);
    let client = connect(address);
    server.handle().submit(busy()).unwrap();
    let mut before = 0;
    for ratio in [1, 50, 99, 100] {
        ask(server.handle(), move |_, cx| cx.set_io_ratio(IoRatio::new(ratio).unwrap()));
        assert_echoes(&client, b"still here");
        let count = ask(server.handle(), |probe, _| probe.count);
        assert!(std::mem::replace(&mut before, count) < count);
    }
    drop(client);
    finish(server);
}
