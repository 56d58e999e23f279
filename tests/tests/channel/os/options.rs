//! What the kernel is told about a descriptor.

use super::fixture::*;
use ioratio_std::*;
use socket2::SockRef;
use std::io::Write;
use std::time::Duration;

support::through_both_waits!(
    an_urgent_byte_arrives_in_its_place_in_the_stream,
    a_keep_alive_of_any_length_is_taken,
);

/// Kept apart, it would be lost, and would keep a socket ready that has nothing to read.
fn an_urgent_byte_arrives_in_its_place_in_the_stream(builder: Builder) {
    let accepted = |event_loop: &mut Loop| accept(event_loop, &Options::new()).0;
    let adopted = |event_loop: &mut Loop| {
        let listener = std::net::TcpListener::bind(support::net::ANY_PORT).unwrap();
        let client = support::net::connect(listener.local_addr().unwrap());
        adopt(event_loop, listener.accept().unwrap().0);
        client
    };
    // With a pool of only its reserves, sockets are peeked, which does not step over the byte.
    let config = Config::new().input_limit(512).output_limit(512);
    let builder = builder.capacity(Capacity::new().pool_bytes(1024)).config(config);
    for open in [accepted, adopted] {
        let mut event_loop = recording(&builder);
        let mut client = open(&mut event_loop);
        client.write_all(b"a").unwrap();
        SockRef::from(&client).send_out_of_band(b"!").unwrap();
        turn_until(&mut event_loop, |it| !it.received.is_empty());
        assert_sleeps(&mut event_loop);
        client.write_all(b"z").unwrap();
        turn_until(&mut event_loop, |it| it.received.ends_with(b"z"));
        assert_eq!(event_loop.handler().received, b"a!z");
    }
}

fn a_keep_alive_of_any_length_is_taken(builder: Builder) {
    for idle in [Duration::ZERO, Duration::from_secs(86_400), Duration::MAX] {
        accept(&mut recording(&builder), &Options::new().keep_alive(idle));
    }
}

#[test]
#[cfg(unix)]
fn a_port_that_an_old_connection_names_is_bound_only_with_reuse_address() {
    let mut event_loop = recording(&Builder::new());
    let listener = event_loop.context().listen(support::net::ANY_PORT).unwrap();
    let address = event_loop.context().local_address(listener).unwrap();
    let _client = support::net::connect(address);
    turn_until(&mut event_loop, |it| !it.accepted.is_empty());
    let mut cx = event_loop.context();
    cx.close(listener).unwrap();
    let strict = Options::new().reuse_address(false);
    assert_eq!(cx.listen_with(address, &strict), Err(Error::AddressInUse));
    // A child that another test is starting holds the old listener until it runs its program.
    support::eventually("the port is bound again", || cx.listen(address).is_ok());
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_process_inherits_no_descriptor() {
    use std::io::Read;
    use std::process::{Command, Stdio};
    use support::net::ANY_PORT;

    let inherited = || {
        let mut cat =
            Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // Once it answers, it has closed the files that it opens to start.
        cat.stdin.as_ref().unwrap().write_all(b"x").unwrap();
        cat.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let count = std::fs::read_dir(format!("/proc/{}/fd", cat.id())).unwrap().count();
        cat.wait().map(|_| count).unwrap()
    };
    let before = inherited();
    for portable in [false, true] {
        let builder = Builder::new().portable(portable);
        let mut event_loop = recording(&builder);
        let (client, _) = accept(&mut event_loop, &Options::new());
        #[cfg(not(polling_test_poll_backend))]
        let _descriptor = event_loop.descriptor().unwrap();
        let (path, (_far_end, port)) = (support::unix::SocketPath::new(), super::terminals::pty());
        let mut cx = event_loop.context();
        cx.listen(Endpoint::Unix(&path.0)).unwrap();
        cx.connect(Endpoint::Unix(&path.0), ()).unwrap();
        cx.connect(client.peer_addr().unwrap(), ()).unwrap();
        cx.connect(SerialPort::new(&port, 9600), ()).unwrap();
        cx.bind(ANY_PORT, ()).unwrap();
        cx.register(Source::watch(&client).unwrap(), Interest::READ).unwrap();
        turn_until(&mut event_loop, |it| it.accepted.len() == 2 && it.told == [Told::Connect; 3]);
        let mut group = builder.build_group(2, |_| recording(&builder).into_handler()).unwrap();
        group.listen(ANY_PORT).unwrap();
        assert_eq!(inherited(), before);
    }
}
