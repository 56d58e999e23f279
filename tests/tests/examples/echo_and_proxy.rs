//! The echo and proxy examples, under clients that press them.

use socket2::{Domain, SockRef, Socket, Type};
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::process::Command;
use std::thread;
use std::time::Duration;
use support::example::{self, Server};
use support::net::{ANY_PORT, ClosedPort, assert_echoes, assert_echoes_stream, connect, pattern};
use support::unix::{SocketPath, exchange};
use support::{PATIENCE, eventually};

const WAITS: [&[&str]; 2] = [&[], &["--portable"]];

fn status(server: &Server, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

fn descriptors(server: &Server) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", server.child.id())).unwrap().count()
}

/// Waits for a stretch in which the server wakes at most `most` times. One that spins is running.
fn wait_until_quiet(server: &Server, most: u64) {
    let switches = || {
        status(server, "voluntary_ctxt_switches:") + status(server, "nonvoluntary_ctxt_switches:")
    };
    let is_asleep = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.child.id())).unwrap();
        stat.contains(") S ")
    };
    eventually("the server is quiet", || {
        let before = switches();
        thread::sleep(Duration::from_millis(250));
        is_asleep() && switches() - before <= most
    });
}

fn proxy_to(upstream: impl ToString, flags: &[&str], wait: &[&str]) -> Server {
    Server::start("proxy", &[&["--to", &upstream.to_string()], flags, wait].concat())
}

#[test]
fn clients_that_never_read_neither_grow_the_server_nor_keep_it_busy() {
    for wait in WAITS {
        let server = Server::start("echo", &[&["--pool-kib", "256"], wait].concat());
        assert_echoes(&connect(server.address()), b"warm");
        let resident_kib = status(&server, "RssAnon:");
        let clients = [(); 100].map(|()| {
            // Small segments keep the kernel from growing both sides' buffers to megabytes.
            let client = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
            client.set_tcp_mss(1400).and_then(|()| client.set_send_buffer_size(65_536)).unwrap();
            client.connect(&server.address().into()).unwrap();
            client.set_nonblocking(true).unwrap();
            client
        });
        let block = vec![0; 256 * 1024];
        let press = || clients.iter().filter(|it| (&**it).write(&block).is_ok()).count();
        eventually("every client is held up", || press() == 0);
        wait_until_quiet(&server, 0);

        assert_echoes_stream(&connect(server.address()), 1 << 20, 1);
        assert!(descriptors(&server) > clients.len(), "the clients were dropped");
        // Only stack can be new.
        assert!(status(&server, "RssAnon:") <= resident_kib + 64);
    }
}

#[test]
fn out_of_descriptors_the_server_rests_serves_its_clients_and_accepts_again() {
    for wait in WAITS {
        let server = Server::run(
            Command::new("sh")
                .args(["-c", r#"ulimit -n 32 && exec "$@""#, "sh"])
                .arg(example::path("echo"))
                .args(["--listen", "127.0.0.1:0"])
                .args(wait),
        );
        let clients = [(); 64].map(|()| connect(server.address()));
        let last = format!("/proc/{}/fd/31", server.child.id());
        eventually("the descriptors run out", || std::fs::read_link(&last).is_ok());
        // It tries again ten times a second.
        wait_until_quiet(&server, 10);
        for client in clients {
            assert_echoes(&client, b"served in my turn");
        }
    }
}

#[test]
fn a_proxy_with_a_64_kib_pool_carries_32_mib_each_way_on_8_connections() {
    let echo = Server::start("echo", &[]);
    for wait in WAITS {
        let proxy = proxy_to(echo.address(), &["--pool-kib", "64"], wait);
        thread::scope(|scope| {
            for seed in 0..8 {
                let client = connect(proxy.address());
                scope.spawn(move || assert_echoes_stream(&client, 32 << 20, seed));
            }
        });
    }
}

#[test]
fn a_proxy_passes_on_a_half_close_from_upstream_and_a_reset() {
    let upstream = TcpListener::bind(ANY_PORT).unwrap();
    for wait in WAITS {
        let proxy = proxy_to(upstream.local_addr().unwrap(), &[], wait);
        let pair = || (connect(proxy.address()), upstream.accept().unwrap().0);
        let read_all = |mut stream: &TcpStream| {
            let mut bytes = Vec::new();
            (stream.read_to_end(&mut bytes).map_err(|error| error.kind()).err(), bytes)
        };

        let (mut client, server) = pair();
        server.shutdown(Shutdown::Write).unwrap();
        assert_eq!(read_all(&client), (None, vec![]));
        client.write_all(b"still heard").unwrap();
        drop(client);
        assert_eq!(read_all(&server), (None, b"still heard".to_vec()));

        let (mut client, mut server) = pair();
        client.write_all(b"?").unwrap();
        server.read_exact(&mut [0]).unwrap();
        server.write_all(b"cut sh").unwrap();
        SockRef::from(&server).set_linger(Some(Duration::ZERO)).unwrap();
        drop(server);
        assert_eq!(read_all(&client), (Some(ErrorKind::ConnectionReset), b"cut sh".to_vec()));
    }
}

#[test]
fn a_full_proxy_keeps_clients_waiting_and_a_dead_upstream_leaks_no_place() {
    let echo = Server::start("echo", &[]);
    let closed = ClosedPort::reserve();
    for wait in WAITS {
        let proxy = proxy_to(echo.address(), &["--max-connections", "2"], wait);
        for client in [(); 10].map(|()| connect(proxy.address())) {
            assert_echoes_stream(&client, 1000, 1);
        }
        let proxy = proxy_to(closed.address, &["--max-connections", "2"], wait);
        for _ in 0..10 {
            let read = TcpStream::connect(proxy.address()).and_then(|mut client| {
                client.set_read_timeout(Some(PATIENCE))?;
                client.read(&mut [0])
            });
            assert_eq!(read.unwrap_err().kind(), ErrorKind::ConnectionReset);
        }
    }
}

#[test]
fn a_proxy_that_is_short_of_descriptors_keeps_clients_waiting() {
    let echo = Server::start("echo", &[]);
    // Whether the last descriptor goes to a client or to its connection upstream depends on the limit.
    for (host, limit) in [("127.0.0.1", 64), ("127.0.0.1", 65), ("localhost", 64)] {
        let proxy = Server::run(
            Command::new("sh")
                .args(["-c", &format!(r#"ulimit -n {limit} && exec "$@""#), "sh"])
                .arg(example::path("proxy"))
                .args(["--listen", "127.0.0.1:0", "--to"])
                .arg(format!("{host}:{}", echo.address().port())),
        );
        for client in [(); 100].map(|()| connect(proxy.address())) {
            assert_echoes_stream(&client, 100, 1);
        }
    }
}

#[test]
fn a_proxy_takes_a_host_name() {
    let echo = Server::start("echo", &[]);
    let proxy = proxy_to(format!("localhost:{}", echo.address().port()), &[], &[]);
    assert_echoes(&connect(proxy.address()), b"by name");
}

#[test]
fn udp_echo_returns_any_datagram_whole_and_never_idles_out() {
    for wait in WAITS {
        let flags = ["--udp", "--pool-kib", "64", "--idle-timeout-ms", "1"];
        let server = Server::start("echo", &[&flags, wait].concat());
        let client = UdpSocket::bind(ANY_PORT).unwrap();
        client.connect(server.address()).unwrap();
        client.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut reply = vec![0; 65_536];
        for len in [0, 1, 65_507] {
            thread::sleep(Duration::from_millis(10));
            client.send(&pattern(len)).unwrap();
            let count = client.recv(&mut reply).unwrap();
            assert!(reply[..count] == pattern(len), "{count} bytes of {len}");
        }
    }
}

#[test]
fn unix_echo_serves_and_removes_its_file_when_it_is_stopped() {
    for wait in WAITS {
        let path = SocketPath::new();
        let mut server = Server::start("echo", &[&["--unix", &path.0], wait].concat());
        assert_eq!(server.listening_on, path.0);
        assert!(exchange(&path, pattern(1 << 20)).join().unwrap() == pattern(1 << 20));
        let process = rustix::process::Pid::from_child(&server.child);
        rustix::process::kill_process(process, rustix::process::Signal::TERM).unwrap();
        assert!(server.child.wait().unwrap().success());
        assert!(!std::fs::exists(&path.0).unwrap());
    }
}
