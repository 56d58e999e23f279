//! A full table of futures makes callers wait.

use crate::fixture::*;
use ioratio_std::futures::{
    Executor, FutureStorage, Stream, future_bytes, listen, sleep, spawn, spawn_when_room, timeout,
};
use ioratio_std::sim::Setup;
use ioratio_std::{Capacity, Error, Prometheus};
use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use support::chip::leak;

/// Answers once, and keeps two helpers for as long as its client stays.
async fn session(mut stream: Stream) -> Result<(), Error> {
    let helpers =
        [spawn_when_room(pending::<()>()).await?, spawn_when_room(pending::<()>()).await?];
    stream.write_all(b"hello").await?;
    while stream.read(&mut [0]).await? > 0 {}
    helpers.into_iter().for_each(|helper| helper.cancel());
    Ok(())
}

#[test]
fn clients_wait_while_futures_are_short_and_all_are_served_in_the_end() {
    let by_hand = async |_| {
        let mut listener = listen(ADDRESS)?;
        while let Ok(stream) = listener.accept().await {
            spawn(session(stream))?;
        }
        Ok::<_, Error>(())
    };
    for (executor, listens) in [
        (Executor::new().start_with(by_hand), true),
        (Executor::new().start_with(async |_| listen(ADDRESS)?.serve(session).await), true),
        (Executor::new().serve(session), false),
    ] {
        let mut sim = start(Setup::new(), executor.capacity(64));
        if !listens {
            sim.context().listen(ADDRESS).unwrap();
        }
        let arrive = |_| (sim.connect(ADDRESS), sim.settle()).0;
        let clients: Vec<_> = (0..100).map(arrive).collect();
        let served = clients.iter().filter(|it| it.available() > 0).count();
        assert!((19..=21).contains(&served), "{served}");
        assert_eq!(sim.context().metrics().connections(), served + 1);
        for client in clients {
            sim.run_until(|_| client.available() > 0);
            client.close();
        }
        assert_eq!(sim.context().metrics().failures(), 0);
    }
}

#[test]
fn a_future_that_serves_its_clients_itself_accepts_with_the_table_full() {
    let mut sim = start(Setup::new(), Executor::new().capacity(1));
    begin(&mut sim, async {
        let mut listener = listen(ADDRESS).unwrap();
        while let Ok(mut stream) = listener.accept().await {
            stream.write_all(b"hello").await.unwrap();
        }
    });
    let clients = [(); 3].map(|()| sim.connect(ADDRESS));
    sim.run_until(|_| clients.iter().all(|it| it.available() == 5));
}

#[test]
fn spawns_wait_for_room_even_behind_one_that_has_given_up() {
    let (mut sim, done) = (start(Setup::new(), Executor::new().capacity(4)), Rc::new(Cell::new(0)));
    let work = |done: Rc<Cell<u32>>| async move {
        sleep(millis(10)).await;
        done.update(|it| it + 1);
    };
    sim.handler().runtime().spawn(work(done.clone())).unwrap();
    let [own, inside] = [done.clone(), done.clone()];
    let gate = Gate::default();
    let held = gate.clone();
    let runtime = sim.handler().runtime();
    let _quitter = Output::of(runtime, async {
        assert!(timeout(millis(1), spawn_when_room(async {})).await.is_err());
        held.wait().await;
    });
    let _in_turn = Output::of(runtime, async move {
        for _ in 0..20 {
            spawn_when_room(work(own.clone())).await.unwrap();
        }
    });
    let _together =
        Output::of(runtime, all((0..20).map(move |_| spawn_when_room(work(inside.clone())))));
    sim.run_until(|_| done.get() == 41);
    assert!(sim.now() <= at(410) && sim.context().metrics().polls() < 400);
}

#[test]
fn the_default_room_holds_two_futures_for_each_connection_and_is_a_metric() {
    let mut sim = start(
        Setup::new().capacity(Capacity::new().connections(1000)),
        Executor::new().serve(async |stream| {
            let _helper = spawn(pending::<()>()).unwrap();
            echo(stream).await
        }),
    );
    sim.context().listen(ADDRESS).unwrap();
    let _clients: Vec<_> = (0..1000).map(|_| (sim.connect(ADDRESS), sim.settle()).0).collect();
    let text = Prometheus::new([("main", sim.context().metrics())]).to_string();
    assert!(text.contains("ioratio_futures{loop=\"main\"} 2000\n"), "{text}");
    assert!(sim.context().metrics().future_capacity() >= 2100);
}

async fn holding<const BYTES: usize>(gate: Gate) {
    let bytes = [1u8; BYTES];
    gate.wait().await;
    assert!(bytes.iter().all(|&byte| byte == 1));
}

#[test]
fn static_futures_share_their_memory_and_each_takes_its_own_size() {
    const BYTES: usize =
        (future_bytes(&holding::<4000>) + 3 * future_bytes(&holding::<100>)).div_ceil(4);
    let executor = Executor::with_storage(leak(FutureStorage::<4, BYTES>::new()), || {});
    let (runtime, mut sim) = (executor.runtime(), start(Setup::new(), executor));
    let gate = Gate::default();
    let large = runtime.spawn(holding::<4000>(gate.clone())).unwrap();
    assert_eq!(runtime.spawn(holding::<4000>(gate.clone())).unwrap_err().reason(), Error::Full);
    assert!((0..3).all(|_| runtime.spawn(holding::<100>(Gate::default())).is_ok()));
    drop(large);
    gate.open();
    sim.raise(ioratio_std::Flag::new(0).unwrap());
    sim.settle();
    assert!(runtime.spawn(holding::<4000>(gate)).is_ok());
}

#[test]
fn a_server_whose_future_does_not_fit_fails_before_its_first_client() {
    let executor = Executor::with_storage(leak(FutureStorage::<2, 512, 8>::new()), || {});
    let serving = Output::of(executor.runtime(), async { listen(ADDRESS)?.serve(echo).await });
    let mut sim =
        start(Setup::new().capacity(Capacity::new().connections(4).listeners(1)), executor);
    assert_eq!(serving.wait(&mut sim), Err(Error::TooLarge));
}

#[test]
fn static_futures_that_are_just_under_the_average_fit_beside_a_larger_one() {
    const BYTES: usize =
        (future_bytes(&holding::<400>) + 4 * future_bytes(&holding::<200>)).div_ceil(5);
    let executor = Executor::with_storage(leak(FutureStorage::<5, BYTES>::new()), || {});
    let runtime = executor.runtime();
    runtime.spawn(holding::<400>(Gate::default())).unwrap();
    assert!((0..4).all(|_| runtime.spawn(holding::<200>(Gate::default())).is_ok()));
}
