//! Priority follows a request, and cannot be gamed. A pretend chip's clock moves with the work.

use crate::fixture::Gate;
use ioratio_core::bare_metal::{BareMetal, RawSources, Readiness};
use ioratio_core::futures::{Executor, FutureStorage, Runtime, Task, yield_now};
use ioratio_core::{Config, Error, EventLoop, Inbox, IoRatio, Ready, Storage};
use ioratio_std::futures::{Stream, sleep, spawn};
use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;
use support::chip::{Chip, leak};

type Count = Rc<Cell<u64>>;

fn spend(runtime: Runtime, micros: u64, total: &Count) {
    let spent = runtime.with_context(|cx| {
        let board = cx.platform::<BareMetal<Chip, RawSources<1>>>().unwrap().board();
        board.now = board.now + Duration::from_micros(micros);
    });
    total.update(|it| it + micros * u64::from(spent.is_ok()));
}

fn tree(runtime: Runtime, depth: u32, spent: Count) -> Pin<Box<dyn Future<Output = ()>>> {
    Box::pin(async move {
        spend(runtime, 100, &spent);
        for _ in 0..2 * depth.min(1) {
            let _ = runtime.spawn(tree(runtime, depth - 1, spent.clone()));
        }
    })
}

/// Runs endless requests of 50 µs, each of which calls `on_request`, beside 16 busy futures and
/// whatever `prepare` spawns. Checks the ratio, and that each busy future has run.
fn assert_cannot_game<R: FnMut() + 'static>(prepare: impl Fn(Runtime, Count) -> R) {
    thread_local!(static INBOX: &'static Inbox<Task, 1> = leak(Inbox::new()));
    let storage = leak(FutureStorage::<64, 256, 1>::new());
    let executor = Executor::with_storage(storage, || INBOX.with(|it| it.wake_futures()));
    let (runtime, in_io, in_tasks) = (executor.runtime(), Count::default(), Count::default());
    let polls = [(); 16].map(|()| Count::default());
    for (own, spent) in polls.iter().map(|it| (it.clone(), in_tasks.clone())) {
        let _ = runtime.spawn(async move {
            loop {
                spend(runtime, 100, &spent);
                own.update(|it| it + 1);
                yield_now().await;
            }
        });
    }
    let (ready, spent) = (&*leak(Readiness::new()), in_io.clone());
    let mut on_request = Box::new(prepare(runtime, in_tasks.clone()));
    ready.mark(Ready::READ);
    let requests = runtime.spawn(async move {
        let source = runtime.watch(ready).unwrap();
        while source.readable().await.is_ok() {
            spend(runtime, 50, &spent);
            on_request();
        }
    });
    drop(requests.unwrap());

    let platform = BareMetal::new(Chip::default(), RawSources::<1>::new());
    let storage = leak(<Storage![Executor, tasks: 1, timers: 1, connections: 1]>::new());
    let (config, inbox) = (Config::new().io_ratio(IoRatio::new(70).unwrap()), INBOX.with(|it| *it));
    let mut event_loop =
        EventLoop::without_channels(executor, platform, inbox, storage, &config).unwrap();
    while in_io.get() + in_tasks.get() < 300_000 {
        event_loop.turn(Duration::ZERO);
    }
    let share = 100 * in_io.get() / (in_io.get() + in_tasks.get());
    assert!(share.abs_diff(70) <= 5, "I/O had {share}%");
    assert!(polls.iter().all(|it| it.get() >= 5), "{polls:?}");
}

#[test]
fn futures_that_wake_each_other_for_ever_break_neither_the_ratio_nor_the_others() {
    assert_cannot_game(|runtime, spent| {
        let gates = [Gate::default(), Gate::default()];
        for side in 0..2 {
            let (own, other, spent) = (gates[side].clone(), gates[1 - side].clone(), spent.clone());
            let _ = runtime.spawn(async move {
                loop {
                    own.clone().wait().await;
                    spend(runtime, 100, &spent);
                    other.open();
                }
            });
        }
        move || gates[0].open()
    });
}

#[test]
fn nor_does_a_worker_that_every_request_pokes() {
    assert_cannot_game(|runtime, spent| {
        let gate = Gate::default();
        let own = gate.clone();
        let _ = runtime.spawn(async move {
            loop {
                own.clone().wait().await;
                spend(runtime, 1000, &spent);
            }
        });
        move || gate.open()
    });
}

#[test]
fn nor_does_a_tree_of_spawns_for_each_request() {
    assert_cannot_game(|runtime, spent| {
        move || _ = runtime.spawn(tree(runtime, 13, spent.clone()))
    });
}

/// Answers each request with how many busy polls it has waited for.
async fn count_waits(mut stream: Stream, polls: Count, accepted_at: u64) -> Result<(), Error> {
    let (mut request, mut first) = ([0], Some(accepted_at));
    while stream.read(&mut request).await? > 0 {
        let before = first.take().unwrap_or(polls.get());
        if request == *b"h" {
            spawn(async { spawn(async {})?.await })?.await??;
        } else if request == *b"s" {
            sleep(Duration::ZERO).await;
        }
        stream.write_all(&[(polls.get() - before).min(255) as u8]).await?;
    }
    Ok(())
}

#[test]
fn a_first_request_and_its_hops_wait_for_at_most_two_of_128_busy_futures() {
    use crate::fixture::{ADDRESS, begin, simulation};

    let (mut sim, polls) = (simulation(), Count::default());
    let counted = polls.clone();
    begin(&mut sim, async move {
        ioratio_std::futures::listen(ADDRESS)?
            .serve(|it| count_waits(it, counted.clone(), counted.get()))
            .await
    });
    for polls in [(); 128].map(|()| polls.clone()) {
        let _ = sim.handler().runtime().spawn(async move {
            loop {
                polls.update(|it| it + 1);
                yield_now().await;
            }
        });
    }
    sim.run_until(|_| polls.get() > 1000);
    let client = sim.connect(ADDRESS);
    for request in [b"d", b"h", b"s"] {
        client.send(request);
        sim.run_until(|_| client.available() > 0);
        assert!(client.take()[0] <= 2, "{request:?}");
    }
}
