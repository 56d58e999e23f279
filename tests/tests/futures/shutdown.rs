//! The end of a loop that has futures.

use crate::fixture::*;
use ioratio_std::futures::{bind, listen, shutting_down, sleep, spawn, until_shutdown, yield_now};
use ioratio_std::{Error, Shutdown};
use std::future::pending;

#[test]
fn a_graceful_shutdown_is_awaited_waits_for_streams_and_drops_the_rest() {
    let mut sim = simulation();
    let ((mut stream, peer), (guard, was_dropped)) = (accepted(&mut sim), Guard::new());
    begin(&mut sim, async move { (pending::<()>().await, guard) });
    let accepting = begin(&mut sim, async { listen(ADDRESS)?.accept().await.map(drop) });
    let receiving = begin(&mut sim, async { bind(ADDRESS)?.receive(&mut []).await.map(drop) });
    let waiting = begin(&mut sim, until_shutdown(pending::<()>()));
    begin(&mut sim, async move {
        nested(shutting_down()).await;
        sleep(millis(2000)).await;
        stream.write_all(b"goodbye").await
    });
    sim.context().shut_down(Shutdown::default());
    sim.run_for(millis(1999));
    assert_eq!(accepting.wait(&mut sim), Err(Error::Closed));
    assert!(!receiving.is_ready(), "a reply may still need the datagram socket");
    assert_eq!(waiting.wait(&mut sim), Err(Error::Shutdown));
    assert!(sim.outcome().is_none() && !was_dropped.get());

    sim.run_until(|sim| sim.outcome().is_some());
    let report = sim.outcome().unwrap().unwrap();
    assert!(!report.timed_out() && report.connections_cut() == 0 && was_dropped.get());
    assert_eq!((peer.take(), receiving.wait(&mut sim)), (b"goodbye".to_vec(), Err(Error::Closed)));
}

#[test]
fn at_the_timeout_a_future_hears_that_its_stream_is_cut_off_and_can_spawn_no_more() {
    let mut sim = simulation();
    let (stream, _peer) = connected(&mut sim);
    let echoing = begin(&mut sim, async {
        let ended = echo(stream).await;
        yield_now().await;
        (ended, spawn(async {}).unwrap_err().reason())
    });
    sim.context().shut_down(Shutdown::within(millis(100)));
    assert_eq!(echoing.wait(&mut sim), (Err(Error::Shutdown), Error::Closed));
    assert_eq!((sim.now(), sim.outcome().unwrap().unwrap().connections_cut()), (at(100), 1));
}
