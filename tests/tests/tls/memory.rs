//! What sessions allocate, on real sockets. The clients are on threads whose memory is not counted.

use crate::echo::Echo;
use crate::fixture::Logger;
use ioratio_std::tls::Tls;
use ioratio_std::{Builder, Capacity, Error, EventLoop, Handler, Options};
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use support::allocations::counts;
use support::certificates::{client_config, server_config};

type Stream = StreamOwned<ClientConnection, TcpStream>;

/// It keeps no tickets, which would be the configuration's memory and not a connection's.
fn builder() -> (Builder, Tls) {
    let mut config = server_config();
    config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
    let tls = Tls::server(config);
    (Builder::new().capacity(Capacity::new().connections(128)).tls(&tls), tls)
}

fn listen<H: Handler>(builder: &Builder, tls: &Tls, handler: H) -> (EventLoop<H>, SocketAddr) {
    let mut event_loop = builder.build(handler).unwrap();
    let mut cx = event_loop.context();
    let listener = cx.listen_with(([127, 0, 0, 1], 0), &Options::new().tls(tls)).unwrap();
    let address = cx.local_address(listener).unwrap();
    (event_loop, address)
}

fn connect(address: SocketAddr, config: &Arc<ClientConfig>) -> Stream {
    let tls = ClientConnection::new(config.clone(), "localhost".try_into().unwrap()).unwrap();
    let socket = TcpStream::connect(address).unwrap();
    socket.set_nodelay(true).unwrap();
    StreamOwned::new(tls, socket)
}

fn echo(stream: &mut Stream, len: usize) -> std::io::Result<()> {
    stream.write_all(&vec![0; len]).and_then(|()| stream.read_exact(&mut vec![0; len]))
}

/// Takes turns while `clients` runs on another thread.
fn serve<H: Handler, R: Send>(
    event_loop: &mut EventLoop<H>,
    clients: impl FnOnce() -> R + Send,
) -> R {
    thread::scope(|scope| {
        let clients = scope.spawn(clients);
        while !clients.is_finished() {
            event_loop.turn(Duration::from_millis(1));
        }
        clients.join().unwrap()
    })
}

#[test]
fn an_idle_session_holds_no_buffer_and_takes_under_four_kib() {
    let ((builder, tls), config) = (builder(), Arc::new(client_config()));
    let (mut event_loop, address) = listen(&builder, &tls, Echo);
    let before = counts().live_bytes;
    let _clients = serve(&mut event_loop, || {
        let clients = (0..100).map(|_| connect(address, &config));
        Vec::from_iter(clients.map(|mut it| echo(&mut it, 40_000).map(|()| it).unwrap()))
    });
    let each = (counts().live_bytes - before) / 100;
    assert!((1000..=4096 - 128).contains(&each), "{each} bytes each");
    assert_eq!(event_loop.context().metrics().pool_used_bytes(), 0);
}

#[test]
fn ten_thousand_connections_come_and_go_and_leave_nothing() {
    let ((builder, tls), config) = (builder(), Arc::new(client_config()));
    let (mut event_loop, address) = listen(&builder, &tls, Echo);
    let mut churn = |count| {
        serve(&mut event_loop, || {
            for number in 0..count {
                let mut client = connect(address, &config);
                // Most leave in mid-handshake, which is also the cheaper to do.
                match number % 8 {
                    0 => echo(&mut client, 100).unwrap(),
                    _ => {
                        client.conn.write_tls(&mut client.sock).unwrap();
                        client.sock.read_exact(&mut [0]).unwrap();
                    }
                }
                if number % 16 == 0 {
                    client.conn.send_close_notify();
                    client.flush().unwrap();
                }
            }
        });
        while event_loop.context().metrics().connections() > 0 {
            event_loop.turn(Duration::MAX);
        }
        counts().live_bytes
    };
    let (settled, after) = (churn(16), churn(10_000));
    // The other thread's handle is allocated here and may be freed there.
    assert!((after - settled).abs() < 1024, "from {settled} to {after} bytes");
}

#[test]
fn sessions_that_hold_all_that_a_peer_can_make_them_hold_stay_within_memory_bytes() {
    const CLIENTS: usize = 8;
    let ((builder, tls), config) = (builder(), Arc::new(client_config()));
    let capacity = Capacity::new().connections(CLIENTS).pool_bytes(128 << 10);
    let limits = ioratio_std::Config::new().input_limit(64 << 10).output_limit(64 << 10);
    let builder = builder.capacity(capacity).config(limits);
    let before = counts().live_bytes;
    let (mut event_loop, address) = listen(&builder, &tls, Echo);
    let built = counts().live_bytes;
    let _clients = serve(&mut event_loop, || {
        Vec::from_iter((0..CLIENTS).map(|_| {
            let mut client = connect(address, &config);
            echo(&mut client, 1).unwrap();
            // It sends until the server has stopped reading, and reads nothing.
            client.sock.set_write_timeout(Some(Duration::from_millis(100))).unwrap();
            while client.write_all(&[0; 10_000]).and_then(|()| client.flush()).is_ok() {}
            client
        }))
    });
    event_loop.turn(Duration::ZERO);
    let (now, bound) = (counts().live_bytes, builder.memory_bytes::<Echo>().unwrap());
    assert!(now - built > CLIENTS as isize * 8192, "the sessions hold only {}", now - built);
    assert!(now - before <= bound as isize, "{} bytes, and the bound is {bound}", now - before);
}

#[test]
fn one_session_too_many_is_closed_and_a_freed_one_is_used_again() {
    let ((builder, tls), config) = (builder(), Arc::new(client_config()));
    let bytes = |sessions| builder.clone().tls_sessions(sessions).memory_bytes::<Echo>().unwrap();
    assert_eq!(bytes(2) - bytes(1), (241 + 64) << 10);
    assert_eq!(bytes(usize::MAX), bytes(128));

    let (mut event_loop, address) = listen(&builder.tls_sessions(1), &tls, Logger::new());
    let shake_hands = || {
        let mut client = connect(address, &config);
        client.conn.complete_io(&mut client.sock).ok().map(|_| client)
    };
    let (first, second) = serve(&mut event_loop, || (shake_hands(), shake_hands()));
    assert!(first.is_some() && second.is_none());
    assert!(
        event_loop
            .handler()
            .log
            .iter()
            .any(|(_, seen)| { *seen == crate::fixture::Seen::Close(Some(Error::Exhausted)) })
    );
    drop(first);
    while event_loop.context().metrics().connections() > 0 {
        event_loop.turn(Duration::MAX);
    }
    assert!(serve(&mut event_loop, shake_hands).is_some());
}
