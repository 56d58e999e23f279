//! hyper as it is published, over its own traits for I/O, time and spawning.

use crate::fixture::*;
use http_body_util::{BodyExt, Empty};
use hyper::body::{Bytes, Incoming};
use hyper::rt::{Executor as _, Read, ReadBuf, Write};
use hyper::service::service_fn;
use hyper::upgrade::Upgraded;
use hyper::{Request, Response, StatusCode, client, header, server};
use ioratio_std::Instant;
use ioratio_std::futures::{Executor, Runtime, Stream, block_on, connect, listen, spawn};
use ioratio_std::sim::Setup;
use std::future::poll_fn;
use std::pin::Pin;
use support::example::Server;
use support::net::ANY_PORT;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

async fn write_all(stream: &mut Upgraded, mut bytes: &[u8]) -> Outcome<()> {
    while !bytes.is_empty() {
        bytes = &bytes[poll_fn(|task| Pin::new(&mut *stream).poll_write(task, bytes)).await?..];
    }
    Ok(())
}

async fn read(stream: &mut Upgraded) -> Outcome<Vec<u8>> {
    let mut memory = [0; 64];
    let mut buffer = ReadBuf::new(&mut memory);
    poll_fn(|task| Pin::new(&mut *stream).poll_read(task, buffer.unfilled())).await?;
    Ok(buffer.filled().to_vec())
}

/// Switches to a protocol that answers in capitals.
async fn upgrade(request: Request<Incoming>) -> Outcome<Response<Empty<Bytes>>> {
    Runtime::current().execute(async {
        let mut stream = hyper::upgrade::on(request).await?;
        while let text @ [_, ..] = &read(&mut stream).await?[..] {
            write_all(&mut stream, &text.to_ascii_uppercase()).await?;
        }
        Outcome::Ok(())
    });
    let response = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
    Ok(response.header(header::UPGRADE, "capitals").body(Empty::new())?)
}

async fn serve(stream: Stream) -> hyper::Result<()> {
    let mut builder = server::conn::http1::Builder::new();
    builder.timer(Runtime::current()).header_read_timeout(millis(30_000));
    builder.serve_connection(stream, service_fn(upgrade)).with_upgrades().await
}

#[test]
fn a_connection_is_upgraded_at_both_ends_and_carries_another_protocol() {
    let replies = block_on(async {
        let mut listener = listen(ANY_PORT)?;
        let stream = connect(listener.local_address()?).await?;
        spawn(serve(listener.accept().await?)).unwrap();
        let (mut sender, connection) = client::conn::http1::handshake(stream).await?;
        spawn(connection.with_upgrades()).unwrap();
        let request = Request::get("/").header(header::UPGRADE, "capitals");
        let response = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
        let (mut stream, mut replies) = (hyper::upgrade::on(response).await?, Vec::new());
        for word in ["one ", "two"] {
            write_all(&mut stream, word.as_bytes()).await?;
            replies.extend(read(&mut stream).await?);
        }
        poll_fn(|task| Pin::new(&mut stream).poll_shutdown(task)).await?;
        assert_eq!(read(&mut stream).await?, b"");
        Outcome::Ok(replies)
    });
    assert_eq!(replies.unwrap().unwrap(), b"ONE TWO");
}

#[test]
fn the_client_fetches_from_the_http_example_on_one_connection() {
    let server = Server::start("http", &[]);
    let address = server.address();
    let bodies = block_on(async move {
        let (mut sender, connection) =
            client::conn::http1::handshake(connect(address).await?).await?;
        spawn(connection).unwrap();
        let mut bodies = Vec::new();
        for path in ["/", "/bytes/5000000", "/"] {
            sender.ready().await?;
            let request = Request::get(path).header(header::HOST, "test");
            let response = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
            assert_eq!(response.status(), StatusCode::OK);
            bodies.push(response.collect().await?.to_bytes());
        }
        Outcome::Ok(bodies)
    });
    let bodies = bodies.unwrap().unwrap();
    assert_eq!([&bodies[0], &bodies[2]], ["Hello from ioratio\n"; 2]);
    assert_eq!(bodies[1].len(), 5_000_000);
}

#[test]
fn hypers_timeout_for_a_head_follows_the_simulated_clock() {
    let mut sim = simulation();
    let (stream, peer) = connected(&mut sim);
    peer.send(b"GET / HT");
    assert!(run(&mut sim, serve(stream)).unwrap_err().is_timeout());
    assert_eq!(sim.now(), Instant::ZERO + millis(30_000));
}

#[test]
fn a_future_of_hypers_that_finds_no_room_waits_for_it() {
    let (mut sim, (guard, has_run)) =
        (start(Setup::new(), Executor::new().capacity(1)), Guard::new());
    let gate = Gate::default();
    let held = gate.clone();
    begin(&mut sim, async {
        Runtime::current().execute(async move { drop(guard) });
        held.wait().await;
    });
    assert!(!has_run.get());
    gate.open();
    sim.settle();
    let metrics = sim.context().metrics();
    assert_eq!((has_run.get(), metrics.polls(), metrics.failures()), (true, 3, 0));
}
