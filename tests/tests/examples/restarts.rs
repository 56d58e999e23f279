//! `http` and `axum_server` on a listener that they have inherited.

use crate::signals::{farewell, send};
use rustix::process::Signal;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use support::eventually;
use support::example::{self, Server};
use support::net::{ANY_PORT, connect};

const HELLO: &str = "Hello from ioratio\n";

fn start_on(program: &str, flags: &[&str], listener: &TcpListener) -> Server {
    let mut command = Command::new(example::path(program));
    command.args(flags).args(["--pool-kib", "256"]).stderr(Stdio::piped());
    Server::run(command.stdin(OwnedFd::from(listener.try_clone().unwrap())))
}

/// Asks up to `count` times on one connection, or until the server says that it closes.
fn ask(address: SocketAddr, count: usize) -> std::io::Result<()> {
    let mut client = BufReader::new(connect(address));
    for _ in 0..count {
        client.get_ref().write_all(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")?;
        let mut answer = String::new();
        while !answer.ends_with(HELLO) {
            if client.read_line(&mut answer)? == 0 {
                return Err(std::io::ErrorKind::UnexpectedEof.into());
            }
        }
        if answer.to_lowercase().contains("connection: close") {
            break;
        }
    }
    Ok(())
}

#[test]
fn thirty_restarts_of_http_under_sixteen_clients_lose_no_request() {
    restart_under_load("http", &["--workers", "2"]);
    restart_under_load("http", &[]);
}

#[test]
#[cfg(feature = "async-crates")]
fn thirty_restarts_of_axum_server_under_sixteen_clients_lose_no_request() {
    restart_under_load("axum_server", &[]);
}

fn restart_under_load(program: &str, flags: &[&str]) {
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let address = listener.local_addr().unwrap();
    let (is_over, served, lost) =
        (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));
    let mut farewells = Vec::new();
    let mut server = start_on(program, flags, &listener);
    thread::scope(|scope| {
        for requests in [1, 1, 1, 5].repeat(4) {
            let (is_over, served, lost) = (&is_over, &served, &lost);
            scope.spawn(move || {
                while !is_over.load(Relaxed) {
                    ask(address, requests).map_or(lost, |()| served).fetch_add(1, Relaxed);
                }
            });
        }
        for restart in 0..30 {
            let before = served.load(Relaxed);
            eventually("clients are served", || served.load(Relaxed) > before + 32);
            // The successor starts before the old one is told to go, or only after it has gone.
            let successor = (restart % 2 == 0).then(|| start_on(program, flags, &listener));
            send(&server, Signal::TERM);
            eventually("it has ended", || server.child.try_wait().unwrap().is_some());
            let successor = successor.unwrap_or_else(|| start_on(program, flags, &listener));
            farewells.push(farewell(std::mem::replace(&mut server, successor)));
        }
        is_over.store(true, Relaxed);
    });
    assert_eq!(lost.into_inner(), 0, "beside {served:?} that were served");
    assert_eq!(farewells, ["shut down gracefully: 0 connections and 0 bytes cut off\n"; 30]);
}

#[test]
#[ignore = "needs systemd-socket-activate"]
fn systemd_starts_http_for_its_first_client() {
    for workers in ["0", "2"] {
        let address = TcpListener::bind(ANY_PORT).unwrap().local_addr().unwrap();
        let first_client = thread::spawn(move || {
            eventually("systemd listens", || TcpStream::connect(address).is_ok());
        });
        let mut command = Command::new("systemd-socket-activate");
        command.args(["--listen", &address.to_string()]).arg(example::path("http"));
        let server = Server::run(command.args(["--workers", workers]));
        first_client.join().unwrap();
        assert_eq!(server.address(), address);
        ask(address, 2).unwrap();
    }
}

#[test]
fn sockets_that_are_announced_but_missing_are_one_line_and_another_process_s_are_ignored() {
    let run = |variables: &str| {
        let mut shell = Command::new("sh");
        let script = format!("{variables} exec \"$0\" --listen 127.0.0.1:0 3<&-");
        shell.args(["-c", &script]).arg(example::path("http"));
        shell
    };
    let mut failed = run("LISTEN_FDS=1 LISTEN_PID=$$").stderr(Stdio::piped()).spawn().unwrap();
    let mut said = String::new();
    failed.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    assert_eq!(said, "error: descriptor 3 was announced, but not inherited\n");
    assert_eq!(failed.wait().unwrap().code(), Some(1));
    ask(Server::run(&mut run("LISTEN_FDS=1 LISTEN_PID=1")).address(), 1).unwrap();
}

#[test]
fn an_announced_descriptor_that_is_no_socket_is_refused() {
    let mut server = std::process::Command::new("sh");
    server
        .args(["-c", "LISTEN_FDS=1 LISTEN_PID=$$ exec \"$0\" 3</dev/null"])
        .arg(support::example::path("echo"));
    let said = String::from_utf8(server.output().unwrap().stderr).unwrap();
    assert_eq!(said, "error: descriptor 3 was announced, but is no socket\n");
}
