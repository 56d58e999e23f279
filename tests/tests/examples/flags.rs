//! The flags that every server has, and what the servers say when they cannot start.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::Command;
use std::time::{Duration, Instant};
use support::eventually;
use support::example::{self, Server};
use support::net::{ANY_PORT, assert_echoes, assert_echoes_stream, connect};

/// Each server, with the flags that it cannot do without. A gateway runs while its port is missing.
pub fn servers(upstream: &str) -> Vec<(&'static str, Vec<&str>)> {
    vec![
        ("async_echo", vec![]),
        #[cfg(feature = "async-crates")]
        ("axum_server", vec![]),
        ("echo", vec![]),
        ("chat", vec![]),
        ("files", vec!["--root", env!("CARGO_MANIFEST_DIR")]),
        ("http", vec![]),
        ("http", vec!["--workers", "2"]),
        ("proxy", vec!["--to", upstream]),
        ("gateway", vec!["--serial", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-such-port")]),
    ]
}

/// It takes connections into its backlog, and says nothing.
pub fn silent_listener() -> (TcpListener, String) {
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[track_caller]
pub fn assert_refuses(name: &str, flags: &[&str], cause: &str) {
    let output = Command::new(example::path(name)).args(flags).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{name} {flags:?}");
    assert!(message.lines().count() == 1 && message.contains(cause), "{name} {flags:?}: {message}");
}

#[test]
fn a_bad_flag_or_a_port_in_use_is_one_line_that_names_the_cause() {
    let (_listener, taken) = silent_listener();
    for (name, own) in servers(&taken) {
        assert_refuses(name, &[&own[..], &["--listen", &taken]].concat(), "already in use");
        let metrics = ["--listen", "127.0.0.1:0", "--metrics", &taken];
        assert_refuses(name, &[&own[..], &metrics].concat(), &format!("{taken}: "));
        assert_refuses(name, &[&own[..], &["--listen", "nowhere"]].concat(), "--listen");
        for (flags, cause) in [
            (["--io-ratio", "0"], "--io-ratio"),
            (["--io-ratio", "101"], "--io-ratio"),
            (["--pool-kib", "63"], "--pool-kib"),
            (["--pool-kib", "4000000000"], "pool"),
            (["--max-connections", "0"], "connections"),
            (["--max-connections", "99999999999"], "connections"),
            (["--idle-timeout-ms", "never"], "--idle-timeout-ms"),
            (["--metrics", "nowhere"], "--metrics"),
            (["--tls-cert", "cert.pem"], "--tls-key"),
            (["--tls-key", "key.pem"], "--tls-cert"),
            (["--shutdown-timeout-ms", "soon"], "--shutdown-timeout-ms"),
            (["--no-such-flag", "1"], "--no-such-flag"),
        ] {
            // Were it to get as far as listening, the port would stop it.
            assert_refuses(name, &[&own[..], &["--listen", &taken], &flags].concat(), cause);
        }
    }
}

#[test]
fn a_servers_own_flags_are_checked_too() {
    let socket = UdpSocket::bind(ANY_PORT).unwrap();
    let taken = socket.local_addr().unwrap().to_string();
    assert_refuses("echo", &["--udp", "--listen", &taken], "already in use");
    assert_refuses("echo", &["--udp", "--unix", "path"], "--unix");
    assert_refuses("echo", &["--unix", "no-such-folder/socket"], "no-such-folder/socket");
    assert_refuses("http", &["--workers", "many"], "--workers");
    assert_refuses("proxy", &[], "--to");
    for to in ["localhost", ":80", "localhost:65536", "::1:80", "http://localhost:80"] {
        assert_refuses("proxy", &["--to", to], "--to");
    }
    assert_refuses("proxy", &["--to", "localhost:80", "--to-name", "other"], "--to-ca");
    if !cfg!(feature = "tls") {
        assert_refuses("echo", &["--tls-cert", "any", "--tls-key", "any"], "--features tls");
        assert_refuses("proxy", &["--to", "localhost:80", "--to-ca", "any"], "--features tls");
    }
    assert_refuses("gateway", &[], "--serial");
    assert_refuses("gateway", &["--serial", "any", "--baud", "0"], "--baud");
    assert_refuses("gateway", &["--serial", "any", "--parity", "mark"], "--parity");
}

#[test]
fn the_help_shows_the_defaults() {
    for (name, _) in servers("") {
        let output = Command::new(example::path(name)).arg("--help").output().unwrap();
        let help = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success() && help.contains("--portable"), "{help}");
        assert!(help.contains("[default: 127.0.0.1:") && help.contains("[default: 60000]"));
    }
}

#[test]
fn every_server_ends_a_silent_connection_after_the_idle_timeout() {
    let (_listener, upstream) = silent_listener();
    for (name, own) in servers(&upstream) {
        let server = Server::start(name, &[&own[..], &["--idle-timeout-ms", "100"]].concat());
        let start = Instant::now();
        // A proxy whose other side idles out first passes that on as a reset.
        let end =
            connect(server.address()).read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{name}: {end:?}");
        assert!(start.elapsed() >= Duration::from_millis(100), "{name}");
    }
}

#[test]
fn a_client_that_sends_and_never_reads_is_dropped_and_frees_its_place() {
    let server = Server::start("echo", &["--idle-timeout-ms", "100", "--max-connections", "1"]);
    let mut deaf = connect(server.address());
    let refusal = std::iter::repeat_with(|| deaf.write_all(&[0; 65_536])).find_map(Result::err);
    assert_eq!(ioratio_std::Error::from(refusal.unwrap()), ioratio_std::Error::ConnectionReset);
    // On a busy machine a client can idle out before it has spoken.
    eventually("the next client is served", || {
        let mut next = connect(server.address());
        next.write_all(b"x").and_then(|()| next.read_exact(&mut [0])).is_ok()
    });
}

#[test]
fn exactly_as_many_clients_as_asked_are_served_at_once() {
    const REQUEST: &[u8] = b"GET /missing HTTP/1.1\r\nHost: test\r\n\r\n";
    let echo = Server::start("echo", &[]);
    for (name, own) in servers(&echo.listening_on) {
        // These two do not answer the client that speaks.
        if matches!(name, "chat" | "gateway") {
            continue;
        }
        let server = Server::start(name, &[&own[..], &["--max-connections", "3"]].concat());
        let ask = || {
            let mut client = connect(server.address());
            client.write_all(REQUEST).map(|()| client).unwrap()
        };
        let hear = |mut client: &TcpStream| client.read_exact(&mut [0]).map_err(|it| it.kind());
        let mut served = vec![ask(), ask(), ask()];
        served.iter().for_each(|client| assert_eq!(hear(client), Ok(()), "{name} {own:?}"));
        let waiting = ask();
        std::thread::sleep(Duration::from_millis(50));
        waiting.set_nonblocking(true).unwrap();
        assert_eq!(hear(&waiting), Err(std::io::ErrorKind::WouldBlock), "{name} {own:?}");
        served.pop();
        eventually("the fourth is served", || hear(&waiting).is_ok());
    }
}

#[test]
fn a_pool_of_any_size_from_64_kib_works() {
    let (_listener, upstream) = silent_listener();
    for kib in ["64", "65", "127", "1001"] {
        let flags = ["--pool-kib", kib];
        for (name, own) in servers(&upstream) {
            Server::start(name, &[&own[..], &flags].concat());
        }
        let echo = Server::start("echo", &flags);
        let proxy = Server::start("proxy", &[&flags[..], &["--to", &echo.listening_on]].concat());
        let client = connect(proxy.address());
        assert_echoes(&client, b"hello");
        assert_echoes_stream(&client, 1 << 20, 1);
    }
}
