//! What a request and an idle server cost the kernel.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;
use support::eventually;
use support::example::Server;
use support::net::{assert_echoes, connect};

fn status_field(server: &Server, name: &str) -> String {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned()
}

/// The state alone would not do: it changes just before the switch that is counted.
fn wait_until_asleep(server: &Server) {
    let path = format!("/proc/{}/syscall", server.child.id());
    eventually("the server sleeps", || {
        status_field(server, "State:").starts_with('S')
            && !std::fs::read_to_string(&path).unwrap().starts_with("running")
    });
}

/// The server's system calls during `work`, a line each. The server is ended afterwards.
pub fn trace(server: &mut Server, work: impl FnOnce(&Server)) -> Vec<String> {
    let mut strace = Command::new("strace")
        .args(["-p", &server.child.id().to_string()])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(strace.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("attached"));
    let lines = std::thread::spawn(move || lines.collect::<Vec<_>>());
    work(server);
    server.child.kill().unwrap();
    let lines = lines.join().unwrap();
    strace.wait().unwrap();
    lines
}

#[test]
fn an_idle_server_never_wakes() {
    for (name, flags) in [("echo", &[][..]), ("echo", &["--portable"]), ("async_echo", &[])] {
        let server = Server::start(name, flags);
        let client = connect(server.address());
        assert_echoes(&client, b"hello");
        wait_until_asleep(&server);
        let sleeps = status_field(&server, "voluntary_ctxt_switches:");
        std::thread::sleep(Duration::from_millis(500));
        assert_eq!(status_field(&server, "voluntary_ctxt_switches:"), sleeps);
        assert!(status_field(&server, "State:").starts_with('S'));
    }
}

#[test]
#[ignore = "needs strace"]
fn with_the_idle_timeout_armed_a_request_costs_three_system_calls() {
    ["echo", "async_echo"].into_iter().for_each(assert_three_system_calls);
}

fn assert_three_system_calls(example: &str) {
    const REQUESTS: usize = 200;
    let mut server = Server::start(example, &["--idle-timeout-ms", "600000"]);
    let client = connect(server.address());
    assert_echoes(&client, b"warm");
    wait_until_asleep(&server);
    let lines = trace(&mut server, |_| {
        (0..REQUESTS).for_each(|_| assert_echoes(&client, b"ping"));
        assert_echoes(&client, b"last");
    });

    let position = |text| lines.iter().position(|line| line.contains(text)).unwrap();
    let calls = &lines[position("\"ping\"")..position("\"last\"")];
    assert_eq!(calls.len(), 3 * REQUESTS, "{example}: {:#?}", &calls[..12]);
}

#[test]
#[ignore = "needs strace"]
fn with_the_pool_empty_pipelined_replies_still_share_system_calls() {
    const REQUESTS: usize = 200;
    let mut server = Server::start("http", &["--pool-kib", "64"]);
    let _stopped = [(); 8].map(|()| {
        let mut client = connect(server.address());
        client.write_all(b"GET /bytes/1000000000 HTTP/1.1\r\nHost: a\r\n\r\n").unwrap();
        client.read_exact(&mut [0]).map(|()| client).unwrap()
    });
    let clients = [(); 8].map(|()| connect(server.address()));
    wait_until_asleep(&server);
    let calls = trace(&mut server, |server| {
        // It must find all of their requests in one turn.
        let pid = rustix::process::Pid::from_child(&server.child);
        rustix::process::kill_process(pid, rustix::process::Signal::STOP).unwrap();
        for mut client in &clients {
            client.write_all(&b"GET / HTTP/1.1\r\nHost: a\r\n\r\n".repeat(REQUESTS)).unwrap();
        }
        rustix::process::kill_process(pid, rustix::process::Signal::CONT).unwrap();
        for client in &clients {
            let lines = BufReader::new(client).lines().map(Result::unwrap);
            assert_eq!(lines.filter(|it| it.starts_with("Hello")).take(REQUESTS).count(), REQUESTS);
        }
    });
    assert!(calls.len() < clients.len() * REQUESTS / 4, "{} calls", calls.len());
}

#[test]
#[ignore = "needs strace"]
fn a_proxy_relays_bulk_inside_the_kernel_with_two_descriptors_for_all_its_clients() {
    let echo = Server::start("echo", &[]);
    let mut proxy = Server::start("proxy", &["--to", &echo.listening_on]);
    let calls = trace(&mut proxy, |proxy| {
        for seed in 0..3 {
            support::net::assert_echoes_stream(&connect(proxy.address()), 20 << 20, seed);
        }
    });
    let count = |name| calls.iter().filter(|it| it.starts_with(name)).count();
    assert!(count("splice(") > 100 && count("pipe2(") == 1);
}
