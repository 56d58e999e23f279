//! The other crates' traits, each driven by that crate's own helpers.

use crate::fixture::*;
use embedded_nal_async::{AddrType, ConnectedUdp, Dns, TcpConnect, UdpStack, UnconnectedUdp};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ioratio_std::futures::{Runtime, Stream, block_on, now, sleep};
use ioratio_std::{BlockingPool, Error};
use std::io;

/// `copy` must return all input, and then end the output.
fn assert_copies<F: Future<Output = io::Result<u64>> + 'static>(copy: impl Fn(Stream) -> F) {
    let mut sim = simulation();
    let message: Vec<_> = (0..300_000).map(|place| (place % 251) as u8).collect();
    let (stream, peer) = connected(&mut sim);
    peer.send(&message);
    peer.end_output();
    assert_eq!(run(&mut sim, copy(stream)).unwrap(), 300_000);
    sim.run_until(|_| peer.has_ended());
    assert!(peer.take() == message);

    let (stream, peer) = connected(&mut sim);
    peer.reset();
    assert_eq!(run(&mut sim, copy(stream)).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}

#[test]
fn tokios_copy_runs_with_no_tokio_runtime() {
    assert_copies(async |stream| {
        let (mut reader, mut writer) = stream.split();
        let count = tokio::io::copy(&mut reader, &mut writer).await?;
        tokio::io::AsyncWriteExt::shutdown(&mut writer).await.and(Ok(count))
    });
}

#[test]
fn the_copy_of_futures_util_runs() {
    assert_copies(async |stream| {
        let (reader, mut writer) = stream.split();
        let count = futures_util::io::copy(reader, &mut writer).await?;
        futures_util::AsyncWriteExt::close(&mut writer).await.and(Ok(count))
    });
}

#[test]
fn a_channel_of_tokios_carries_values_from_another_thread() {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    std::thread::spawn(move || (1..=1000).try_for_each(|number| sender.blocking_send(number)));
    let sum = block_on(async move {
        futures_util::stream::poll_fn(|task| receiver.poll_recv(task))
            .fold(0, async |sum, number| sum + number)
            .await
    });
    assert_eq!(sum, Ok(500_500));
}

#[test]
fn both_kinds_of_timer_end_on_time_inside_futures_unordered() {
    let ends = run(&mut simulation(), async {
        let wait = async |delay| {
            match delay % 2 {
                0 => sleep(millis(delay)).await,
                _ => embassy_time::Timer::after_millis(delay).await,
            }
            assert_eq!(embassy_time::Instant::now().as_millis(), delay);
            now()
        };
        FuturesUnordered::from_iter((1..=100).rev().map(wait)).collect::<Vec<_>>().await
    });
    assert_eq!(ends, Vec::from_iter((1..=100).map(at)));
}

#[test]
fn a_runtime_is_a_tcp_stack_for_embedded_nal() {
    async fn ask(stack: impl TcpConnect) -> [u8; 4] {
        use embedded_io_async::{Read, Write};
        let (mut stream, mut reply) = (stack.connect(ADDRESS).await.unwrap(), [0; 4]);
        stream.write_all(b"ping").await.and(stream.flush().await).unwrap();
        stream.read_exact(&mut reply).await.unwrap();
        reply
    }

    let mut sim = simulation();
    let server = sim.listen(ADDRESS);
    let asking = begin(&mut sim, ask(Runtime::current()));
    let peer = server.accept().unwrap();
    assert_eq!(peer.take(), b"ping");
    peer.send(b"pong");
    assert_eq!(&asking.wait(&mut sim), b"pong");
}

#[test]
fn a_connected_udp_socket_hears_only_its_peer_and_tells_of_truncation() {
    let outcome = block_on(async {
        let (stack, any) = (Runtime::current(), support::net::ANY_PORT);
        let (far_address, mut far) = stack.bind_single(any).await?;
        let (stranger_address, mut stranger) = stack.bind_single(any).await?;
        let (near_address, mut near) = stack.connect_from(any, far_address).await?;
        near.send(b"ping").await?;
        let mut buffer = [0; 4];
        assert_eq!(far.receive_into(&mut buffer).await?, (4, far_address, near_address));
        stranger.send(stranger_address, near_address, b"no").await?;
        far.send(far_address, near_address, b"pong and more").await?;
        let size = near.receive_into(&mut buffer).await?;
        assert!(size == 13 || (cfg!(not(target_os = "linux")) && size > buffer.len()));
        assert_eq!(UdpStack::connect(&stack, far_address).await?.0.ip(), far_address.ip());
        Ok::<_, Error>(buffer)
    });
    assert_eq!(outcome, Ok(Ok(*b"pong")));
}

#[test]
fn the_blocking_pool_is_a_resolver_for_embedded_nal() {
    let pool = BlockingPool::new(1, 1).unwrap();
    let address = block_on(async move { pool.get_host_by_name("localhost", AddrType::IPv4).await });
    assert_eq!(address, Ok(Ok([127, 0, 0, 1].into())));
}

#[test]
fn every_real_loop_and_thread_has_the_same_clock() {
    let now = embassy_time::Instant::now;
    let (first, elsewhere) = block_on(async move {
        sleep(millis(20)).await;
        let first = now();
        let deadline = std::time::Instant::now() + millis(10);
        hyper::rt::Timer::sleep_until(&Runtime::current(), deadline).await;
        assert!(std::time::Instant::now() >= deadline);
        (first, BlockingPool::new(1, 1).unwrap().run(now).await.unwrap())
    })
    .unwrap();
    assert!(first < elsewhere && elsewhere <= block_on(async move { now() }).unwrap());
}
