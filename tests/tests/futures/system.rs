//! Futures on real loops: sockets, threads, groups, panics and the watchdog.

use crate::fixture::{Gate, echo, millis};
use ioratio_std::futures::{
    Executor, Task, bind, block_on, connect, listen, sleep, spawn, yield_now,
};
use ioratio_std::{BlockingPool, Builder, Capacity, Error, Shutdown, Watchdog};
use std::future::pending;
use std::io::Read;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use support::net::{self, ANY_PORT, assert_echoes, assert_echoes_stream};
use support::{PATIENCE, eventually};

#[test]
fn a_spawned_loop_runs_futures_that_are_not_send_and_takes_more_from_other_threads() {
    let (sender, receiver) = mpsc::channel();
    let executor = Executor::new().start_with(async move |_| {
        let (mut listener, _not_send) = (listen(ANY_PORT).unwrap(), Rc::new(()));
        sender.send(listener.local_address().unwrap()).unwrap();
        echo(listener.accept().await.unwrap()).await
    });
    let spawned = Builder::new().build(executor).unwrap().spawn().unwrap();
    spawned.start().unwrap();
    assert_echoes_stream(&net::connect(receiver.recv().unwrap()), 4 << 20, 1);
    let stop = Task::spawn(async |runtime| runtime.with_context(|cx| cx.shut_down(Shutdown::NOW)));
    spawned.handle().submit(stop).unwrap();
    spawned.join().unwrap();
}

#[test]
fn a_group_serves_its_connections_as_futures_and_idle_ones_hold_no_pool_bytes() {
    let mut group = Builder::new().build_group(2, |_| Executor::new().serve(echo)).unwrap();
    let listener = group.listen(ANY_PORT).unwrap();
    let (address, handles) = (group.local_address(listener).unwrap(), group.handles().to_vec());
    let running = thread::spawn(|| group.run().unwrap().report());
    let clients = [(); 20].map(|()| net::connect(address));
    clients.iter().for_each(|client| assert_echoes(client, b"hello"));
    for handle in &handles {
        eventually("each worker has idle connections and an empty pool", || {
            let metrics = handle.metrics();
            metrics.connections() > 0 && metrics.polls() > 0 && metrics.pool_used_bytes() == 0
        });
    }
    drop(clients);
    handles[0].shut_down(Shutdown::within(PATIENCE));
    assert_eq!(running.join().unwrap().connections_cut(), 0);
}

#[test]
fn no_wake_from_another_thread_is_lost_with_the_smallest_queues() {
    let builder = Builder::new().capacity(Capacity::new().tasks(1).inbox(1).timers(1));
    let rounds = builder.build(Executor::new()).unwrap().block_on(async {
        let pair = |_| {
            let (gate, (ask, asked)) = (Gate::default(), mpsc::channel());
            let theirs = gate.clone();
            thread::spawn(move || asked.iter().for_each(|()| theirs.open()));
            let rounds = async move {
                for _ in 0..2000 {
                    ask.send(()).unwrap();
                    gate.clone().wait().await;
                }
                2000
            };
            spawn(rounds).unwrap()
        };
        let [first, second, third] = [0; 3].map(pair);
        [first.await, second.await, third.await]
    });
    assert_eq!(rounds, Ok([Ok(2000); 3]));
}

#[test]
fn a_panic_ends_its_own_future_and_aborts_its_stream_and_is_counted() {
    let mut event_loop = Builder::new().build(Executor::new()).unwrap();
    let outcome = event_loop.block_on(async {
        let mut listener = listen(ANY_PORT)?;
        let mut client = connect(listener.local_address()?).await?;
        let mut stream = listener.accept().await?;
        let doomed =
            spawn(async move { assert_eq!(stream.read(&mut [0]).await, Ok(0), "planned") })?;
        yield_now().await;
        client.write_all(b"x").await?;
        Ok::<_, Error>((doomed.await, client.read(&mut [0]).await.unwrap_or(0)))
    });
    assert_eq!(outcome, Ok(Ok((Err(Error::Panicked), 0))));
    let metrics = event_loop.handle().metrics();
    assert_eq!((metrics.failures(), metrics.closes(Some(Error::Panicked))), (1, 1));
    assert_eq!(block_on(async { panic!("planned") }), Err::<(), _>(Error::Panicked));
}

#[test]
fn block_on_delivers_the_last_output_and_tells_of_a_shutdown_that_comes_first() {
    let server = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let address = server.local_addr().unwrap();
    let reader = thread::spawn(move || server.accept().unwrap().0.read_to_end(&mut Vec::new()));
    block_on(async move { connect(address).await?.write_all(&vec![0; 4 << 20]).await })
        .unwrap()
        .unwrap();
    assert_eq!(reader.join().unwrap().unwrap(), 4 << 20);

    let mut event_loop = Builder::new().build(Executor::new()).unwrap();
    event_loop.handle().shut_down(Shutdown::NOW);
    assert_eq!(event_loop.block_on(pending::<()>()), Err(Error::Shutdown));
}

#[test]
fn a_blocking_job_and_a_host_name_are_awaited_and_a_full_pool_refuses() {
    let pool = BlockingPool::new(1, 0).unwrap();
    let outcome = block_on(async move {
        let ((release, released), theirs) = (mpsc::channel(), pool.clone());
        let job = spawn(async move { theirs.run(move || released.recv().unwrap()).await }).unwrap();
        sleep(millis(1)).await;
        assert_eq!(pool.run(|| ()).await, Err(Error::Full));
        release.send(42).unwrap();
        assert_eq!(job.await, Ok(Ok(42)));
        assert_eq!(pool.run(|| panic!("planned")).await, Err::<(), _>(Error::Panicked));
        pool.look_up("localhost", 80).await.unwrap()[0]
    });
    assert!(outcome.unwrap().ip().is_loopback());
}

#[test]
fn a_datagram_goes_there_and_back() {
    let reply = block_on(async {
        let (near, far) = (bind(ANY_PORT)?, bind(ANY_PORT)?);
        near.send_to(b"ping", far.local_address()?).await?;
        let mut buffer = [0; 16];
        let datagram = far.receive(&mut buffer).await?;
        far.send_to(datagram.bytes(), datagram.sender()).await?;
        Ok::<_, Error>(near.receive(&mut buffer).await?.bytes().to_vec())
    });
    assert_eq!(reply, Ok(Ok(b"ping".to_vec())));
}

#[test]
#[cfg(unix)]
fn a_unix_socket_that_is_already_open_is_adopted() {
    let (ours, mut theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    std::io::Write::write_all(&mut theirs, b"hello").unwrap();
    theirs.shutdown(std::net::Shutdown::Write).unwrap();
    let (runtime, source) =
        (ioratio_std::futures::Runtime::current(), ioratio_std::Source::from(ours));
    assert_eq!(block_on(async move { echo(runtime.adopt(source)?).await }), Ok(Ok(())));
    assert_eq!(std::io::read_to_string(theirs).unwrap(), "hello");
}

#[test]
fn the_watchdog_says_where_a_stuck_future_was_spawned() {
    let mut event_loop = Builder::new().build(Executor::new()).unwrap();
    let (report, reports) = mpsc::channel();
    let _watchdog = Watchdog::start([event_loop.handle()], millis(20), move |stall| {
        let _ = report.send((stall.future().map(|origin| origin.line()), stall.to_string()));
    });
    // A slow machine can make any other callback look stuck too.
    let stuck = |line| async move { reports.iter().find(|it| it.0 == Some(line)).unwrap().1 };
    let text = event_loop.block_on(async { spawn(stuck(line!())).unwrap().await });
    let text = text.unwrap().unwrap();
    assert!(text.contains(&format!("polling the future spawned at {}:", file!())), "{text}");
}
