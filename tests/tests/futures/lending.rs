//! Reads that borrow the loop's buffer.

use crate::fixture::*;
use ioratio_std::futures::{Executor, Stream, sleep, timeout};
use ioratio_std::sim::{Faults, Setup};
use ioratio_std::{Capacity, Config, Error, Idle, Timeouts};
use support::net::pattern;

async fn lending_echo(mut stream: Stream) -> Result<(), Error> {
    let id = stream.id();
    while stream.read_with(|cx, bytes| cx.write_some(id, bytes)).await? > 0 {}
    Ok(())
}

async fn line(stream: &mut Stream) -> Result<String, Error> {
    let mut line = String::new();
    let take = |_: &mut ioratio_std::Context<Executor>, bytes: &[u8]| {
        let len = bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        line = String::from_utf8_lossy(&bytes[..len]).into();
        Ok(len)
    };
    stream.read_with(take).await?;
    Ok(line)
}

#[test]
fn echoes_are_whole_beside_peers_that_do_not_read_and_a_small_pool() {
    for seed in 0..20 {
        let setup = Setup::new()
            .seed(seed)
            .faults(Faults::HARMLESS)
            .capacity(Capacity::new().pool_bytes(16 << 10));
        let mut sim = start(setup, Executor::new().poll_at_once(seed % 2 == 0).serve(lending_echo));
        sim.context().listen(ADDRESS).unwrap();
        let (clients, message) = ([(); 8].map(|()| sim.connect(ADDRESS)), pattern(200_000));
        clients[..4].iter().for_each(|it| it.pause());
        clients.iter().for_each(|it| (it.send(&message), it.end_output()).0);
        sim.run_until(|_| clients[4..].iter().all(|it| it.has_ended()));
        clients[..4].iter().for_each(|it| it.resume());
        sim.run_until(|_| clients.iter().all(|it| it.has_ended()));
        assert!(clients.iter().all(|it| it.take() == message), "seed {seed}");
    }
}

#[test]
fn both_kinds_of_read_mix_and_a_dropped_wait_loses_nothing() {
    let mut sim = simulation();
    let (mut stream, peer) = connected(&mut sim);
    peer.send(b"one\nab");
    peer.send_after(millis(20), b"two\nthr");
    peer.send_after(millis(100), b"ee\nfour");
    peer.end_output();
    run(&mut sim, async move {
        let mut two = [0; 2];
        assert_eq!(line(&mut stream).await.unwrap(), "one\n");
        stream.read_exact(&mut two).await.unwrap();
        assert_eq!((&two, &*line(&mut stream).await.unwrap()), (b"ab", "two\n"));
        assert_eq!(timeout(millis(1), line(&mut stream)).await, Err(Error::TimedOut));
        sleep(millis(50)).await;
        assert_eq!(line(&mut stream).await.unwrap(), "three\n");
        assert_eq!(line(&mut stream).await, Err(Error::Incomplete));
    });
}

#[test]
fn a_peer_is_idle_only_while_a_lending_read_waits_and_input_is_left_alone_meanwhile() {
    let config = Config::new().timeouts(Timeouts::new().idle(Idle::Read, millis(1000)));
    let mut sim = start(Setup::new().config(config), Executor::new());
    let (mut stream, peer) = accepted(&mut sim);
    peer.send(b"one\n");
    peer.send_after(millis(10), b"two\n");
    let reading = begin(&mut sim, async move {
        line(&mut stream).await?;
        sleep(millis(5000)).await;
        assert_eq!(line(&mut stream).await?, "two\n");
        line(&mut stream).await
    });
    sim.run_for(millis(4000));
    assert_eq!(sim.context().metrics().pool_used_bytes(), 0);
    assert_eq!(reading.wait(&mut sim), Err(Error::Idle));
    assert!(sim.now() >= at(6000));
}
