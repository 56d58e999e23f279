//! The server for tower services, on the simulated clock.

use crate::fixture::*;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::{get, post};
use http_body_util::BodyExt;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::{Request, Response};
use ioratio_std::futures::{Executor, connect, sleep, spawn};
use ioratio_std::http::Server;
use ioratio_std::sim::{Call, Peer, Setup};
use ioratio_std::{Config, Idle, Shutdown, Timeouts};

const MINUTE: u64 = 60_000;

fn router() -> Router {
    let events = async || {
        let tick = async |left: u32| {
            sleep(millis(MINUTE)).await;
            left.checked_sub(1).map(|left| (Ok::<_, std::io::Error>("tick"), left))
        };
        Body::from_stream(futures_util::stream::unfold(3, tick))
    };
    let upgrade = async |request: Request<Body>| {
        let echo = async {
            let upgraded = hyper::upgrade::on(request).await.unwrap();
            let mut stream = std::pin::pin!(upgraded);
            sleep(millis(5 * MINUTE)).await;
            std::future::poll_fn(|task| {
                hyper::rt::Write::poll_write(stream.as_mut(), task, b"still here")
            })
            .await
        };
        spawn(echo).unwrap();
        Response::builder().status(101).header("upgrade", "any").body(Body::empty()).unwrap()
    };
    Router::new()
        .route("/", get(async || "hello"))
        .route("/slow", get(async || (sleep(millis(2 * MINUTE)).await, "late").1))
        .route("/second", get(async || (sleep(millis(1000)).await, "late").1))
        .route("/events", get(events))
        .route("/large", get(async || vec![0; 1 << 20]))
        .route("/echo", post(async |body: Bytes| body))
        .route("/upgrade", get(upgrade))
}

/// The loop's own idle timeout is shorter than anything here, and must not matter.
fn serving(executor: impl Fn(Executor) -> Executor) -> Sim {
    let config = Config::new().timeouts(Timeouts::new().idle(Idle::All, millis(5000)));
    let mut sim = start(
        Setup::new().config(config).patience(millis(60 * MINUTE)),
        executor(Server::new().executor(router())),
    );
    sim.context().listen(ADDRESS).unwrap();
    sim
}

fn ask(sim: &mut Sim, path: &str) -> Peer {
    let client = sim.connect(ADDRESS);
    client.send(format!("GET {path} HTTP/1.1\r\nHost: a\r\nUpgrade: any\r\n\r\n").as_bytes());
    client
}

fn text(client: &Peer) -> String {
    String::from_utf8(client.take()).unwrap()
}

type Job = std::pin::Pin<Box<dyn Future<Output = ()>>>;

/// Runs a client's futures inside one, so that they take no room from the server.
#[derive(Clone)]
struct Aside(tokio::sync::mpsc::UnboundedSender<Job>);

impl<F: Future + 'static> hyper::rt::Executor<F> for Aside {
    fn execute(&self, future: F) {
        let _ = self.0.send(Box::pin(async { _ = future.await }));
    }
}

/// A client of HTTP/2 on the server's own loop.
async fn second_version() -> SendRequest<Body> {
    let mut stream = connect(ADDRESS).await.unwrap();
    stream
        .with_context(|cx, id| cx.set_timeouts(id, &Timeouts::new()))
        .and(stream.outlast_shutdown())
        .unwrap();
    let (aside, mut jobs) = tokio::sync::mpsc::unbounded_channel();
    let jobs = futures_util::stream::poll_fn(move |task| jobs.poll_recv(task));
    spawn(futures_util::StreamExt::for_each_concurrent(jobs, None, |job: Job| job)).unwrap();
    let mut client = http2::Builder::new(Aside(aside));
    let (sender, connection) =
        client.initial_stream_window_size(65_535).handshake(stream).await.unwrap();
    spawn(async { _ = connection.await }).unwrap();
    sender
}

async fn fetch(mut sender: SendRequest<Body>, path: &str) -> Bytes {
    let request = Request::get(format!("http://a{path}")).body(Body::empty()).unwrap();
    sender.send_request(request).await.unwrap().collect().await.unwrap().to_bytes()
}

#[test]
fn a_client_that_is_silent_at_any_point_is_closed() {
    for sent in [
        "",
        "GET / HT",
        "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
        "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    ] {
        let mut sim = serving(|it| it);
        let client = sim.connect(ADDRESS);
        sent.bytes().for_each(|byte| client.send(&[byte]));
        sim.run_until(|_| client.is_finished() || client.has_ended());
        assert!((at(30_000)..=at(37_500)).contains(&sim.now()), "{sent:?}: {:?}", sim.now());
        assert_eq!(sim.context().metrics().failures(), 0, "{sent:?}");
    }
}

#[test]
fn a_client_that_never_opens_its_window_is_closed() {
    let mut sim = serving(|it| it);
    let outcome = run(&mut sim, async {
        let request = Request::get("http://a/large").body(Body::empty()).unwrap();
        let mut sender = second_version().await;
        let response = sender.send_request(request).await.unwrap();
        sleep(millis(MINUTE)).await;
        response.collect().await.map(drop)
    });
    assert!(outcome.is_err());
}

#[test]
fn a_slow_route_a_stream_of_events_and_an_upgrade_are_not_idle() {
    let mut sim = serving(|it| it);
    let [slow, events, upgraded] = ["/slow", "/events", "/upgrade"].map(|path| ask(&mut sim, path));
    let second = begin(&mut sim, async {
        let sender = second_version().await;
        (fetch(sender.clone(), "/slow").await, fetch(sender, "/events").await)
    });
    assert_eq!(second.wait(&mut sim), ("late".into(), "tickticktick".into()));
    assert!(text(&slow).ends_with("late") && text(&upgraded).ends_with("still here"));
    assert!(text(&events).ends_with("tick\r\n0\r\n\r\n"));
}

#[test]
fn requests_wait_while_futures_are_short_and_none_fails() {
    let mut sim = serving(|it| it.capacity(32));
    run(&mut sim, async {
        let sender = second_version().await;
        all((0..300).map(|_| async { assert_eq!(fetch(sender.clone(), "/second").await, "late") }))
            .await;
    });
    assert!(sim.now() >= at(10_000));
    assert_eq!(sim.context().metrics().failures(), 0);
}

#[test]
fn a_head_that_is_too_large_is_refused() {
    let mut sim = serving(|it| it);
    let client = sim.connect(ADDRESS);
    client.send(format!("GET / HTTP/1.1\r\nCookie: {}\r\n\r\n", "a".repeat(70_000)).as_bytes());
    sim.run_until(|_| client.has_ended());
    assert!(text(&client).starts_with("HTTP/1.1 431"));
}

#[test]
fn pipelined_requests_leave_in_one_write() {
    let mut sim = serving(|it| it);
    let client = sim.connect(ADDRESS);
    client.send(&b"GET / HTTP/1.1\r\nHost: a\r\n\r\n".repeat(16));
    sim.settle();
    assert_eq!((text(&client).matches("hello").count(), sim.calls(Call::Write)), (16, 1));
}

#[test]
fn a_shutdown_finishes_requests_serves_new_clients_and_is_not_held_by_idle_ones() {
    let mut sim = serving(|it| it);
    let [idle, busy] = ["/", "/second"].map(|path| ask(&mut sim, path));
    let _idle_second = run(&mut sim, async {
        let sender = second_version().await;
        (fetch(sender.clone(), "/").await, sender)
    });
    let busy_second = begin(&mut sim, async { fetch(second_version().await, "/second").await });
    let new = sim.connect(ADDRESS);
    sim.settle();
    sim.context().shut_down(Shutdown::within(millis(MINUTE)));
    new.send_after(millis(300), b"GET / HTTP/1.1\r\nHost: a\r\n\r\n");
    sim.run_until(|sim| sim.outcome().is_some());
    assert!(sim.now() < at(2500), "{:?}", sim.now());
    assert!(idle.has_ended() && text(&busy).ends_with("late") && busy_second.is_ready());
    assert!(text(&new).contains("connection: close"));
}
