//! `axum_server`: hyper and axum as they are published, under real clients.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::{Command, Stdio};
use support::example::Server;
use support::net::{connect, pattern};

const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: test\r\n\r\n";
const HELLO: &str = "Hello from ioratio\n";

fn assert_says_hello(mut client: &TcpStream) {
    client.write_all(GET).unwrap();
    let mut lines = BufReader::new(client).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "HTTP/1.1 200 OK");
    assert!(lines.any(|line| line == HELLO.trim_end()));
}

fn read_all(mut client: &TcpStream) -> String {
    let mut text = String::new();
    client.read_to_string(&mut text).map(|_| text).unwrap()
}

#[test]
#[ignore = "needs curl"]
fn curl_is_greeted_and_gets_a_body_back_that_is_larger_than_the_pool() {
    let server = Server::start("axum_server", &["--pool-kib", "64"]);
    let curl = |path: &str, flags: &[&str], input: &[u8]| {
        let mut command = Command::new("curl");
        command.args(["-sS", "--noproxy", "*", &format!("http://{}{path}", server.address())]);
        let curl = command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut curl = curl.unwrap();
        curl.stdin.take().unwrap().write_all(input).unwrap();
        let output = curl.wait_with_output().unwrap();
        assert!(output.status.success(), "{path}");
        output.stdout
    };
    assert_eq!(curl("/", &[], b""), HELLO.as_bytes());
    assert_eq!(curl("/missing", &["-w", "%{http_code}"], b""), b"404");
    let body = pattern(1_500_000);
    assert!(curl("/echo", &["--data-binary", "@-"], &body) == body);
    assert!(curl("/echo", &["-X", "POST", "-T", "-"], &body) == body, "in chunks");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs wrk"]
fn wrk_meets_no_error_at_a_thousand_connections() {
    use crate::metrics::{scrape, sum};
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let mut server = Server::start("axum_server", &["--metrics", "127.0.0.1:0"]);
    let (metrics, url) = (server.read_metrics_address(), format!("http://{}/", server.address()));
    let wrk =
        Command::new("wrk").args(["-t1", "-c1000", "-d2s", "--timeout", "60s", &url]).output();
    let report = String::from_utf8(wrk.unwrap().stdout).unwrap();
    assert!(report.contains("Requests/sec") && !report.contains(" 0 requests in"), "{report}");
    assert!(!report.contains("Socket errors") && !report.contains("Non-2xx"), "{report}");
    support::eventually("each connection was served and is gone", || {
        let text = scrape(metrics);
        assert_eq!(sum(&text, "ioratio_failures_total"), 0);
        sum(&text, "ioratio_polls_total") >= 1000 && sum(&text, "ioratio_connections") <= 1
    });
}

#[test]
fn pipelined_requests_are_all_answered_after_a_half_close() {
    let server = Server::start("axum_server", &[]);
    let mut client = connect(server.address());
    client.write_all(&GET.repeat(500)).and_then(|()| client.shutdown(Shutdown::Write)).unwrap();
    assert_eq!(read_all(&client).matches(HELLO).count(), 500);
}

#[test]
fn a_head_that_trickles_in_is_cut_off() {
    let server = Server::start("axum_server", &["--idle-timeout-ms", "500"]);
    let mut client = connect(server.address());
    client.write_all(b"GET /").unwrap();
    support::eventually("the server closes", || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        client.write_all(b"a").is_err()
    });
}

/// hyper's `pipeline_flush` would hold the response back until more input came.
#[test]
fn a_request_is_answered_whatever_follows_it_in_the_same_segment() {
    let server = Server::start("axum_server", &[]);
    for tail in ["\r\n", "GET / HT"] {
        let (mut client, mut status) = (connect(server.address()), [0; 12]);
        client.write_all(format!("GET / HTTP/1.1\r\nHost: a\r\n\r\n{tail}").as_bytes()).unwrap();
        client.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
    }
}

#[test]
#[cfg(unix)]
fn a_shutdown_closes_an_idle_connection_and_finishes_a_request_that_is_under_way() {
    use rustix::process::{Pid, Signal, kill_process};

    let mut server = Server::start("axum_server", &["--shutdown-timeout-ms", "600000"]);
    let [idle, mut busy] = [(); 2].map(|()| connect(server.address()));
    assert_says_hello(&idle);
    let head =
        "POST /echo HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n";
    busy.write_all(head.as_bytes()).unwrap();
    busy.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    busy.write_all(b"bo").unwrap();
    kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
    assert_eq!(read_all(&idle), "");
    busy.write_all(b"dy").unwrap();
    assert!(read_all(&busy).ends_with("\r\n\r\nbody"));
    drop((idle, busy));
    assert!(server.child.wait().unwrap().success());
}

#[test]
#[ignore = "needs h2load"]
fn h2load_meets_no_error_with_prior_knowledge_or_by_alpn() {
    use support::certificates::SERVER;

    let folder = tempfile::tempdir().unwrap();
    let pem = folder.path().join("both.pem").display().to_string();
    std::fs::write(&pem, SERVER.chain_pem() + &SERVER.key_pem()).unwrap();
    for (scheme, flags) in [("http", &[][..]), ("https", &["--tls-cert", &pem, "--tls-key", &pem])]
    {
        let server = Server::start("axum_server", flags);
        let url = format!("{scheme}://{}/", server.address());
        let report =
            Command::new("h2load").args(["-n4400", "-c11", "-m200", &url]).output().unwrap().stdout;
        let report = String::from_utf8(report).unwrap();
        assert!(
            report.contains("protocol: h2") && report.contains("4400 succeeded, 0 failed"),
            "{report}"
        );
    }
}

#[test]
#[ignore = "needs Debian's python3-websockets"]
fn tokio_crates_fetches_through_reqwest_and_echoes_on_a_websocket() {
    let upstream = Server::start("axum_server", &[]);
    let server =
        Server::start("tokio_crates", &["--upstream", &format!("http://{}/", upstream.address())]);
    let mut client = connect(server.address());
    client.write_all(b"GET /fetch HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n").unwrap();
    assert!(read_all(&client).ends_with(HELLO));

    let script = "import asyncio, sys, websockets
async def main():
    async with websockets.connect(sys.argv[1], max_size=None) as socket:
        for message in ['hello', bytes(range(256)) * 4000]:
            await socket.send(message)
            assert await socket.recv() == message
asyncio.run(asyncio.wait_for(main(), 60))";
    let url = format!("ws://{}/ws", server.address());
    assert!(
        Command::new("/usr/bin/python3").args(["-c", script, &url]).status().unwrap().success()
    );
}
