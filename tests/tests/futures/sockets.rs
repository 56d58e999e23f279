//! Streams, listeners and datagram sockets, on the simulator.

use crate::fixture::*;
use ioratio_std::futures::{Executor, FutureStorage, bind, connect, listen, sleep, timeout};
use ioratio_std::sim::{Call, Setup};
use ioratio_std::{Config, Error, Idle, SerialPort, Timeouts};
use std::rc::Rc;
use support::chip::leak;

#[test]
fn a_future_that_its_socket_woke_is_polled_as_io_unless_that_is_turned_off() {
    for (at_once, tasks) in [(true, 0), (false, 10)] {
        let mut sim = start(Setup::new(), Executor::new().poll_at_once(at_once));
        let (stream, peer) = connected(&mut sim);
        begin(&mut sim, nested(echo(stream)));
        let before = sim.context().metrics();
        for _ in 0..10 {
            peer.send(b"ping");
            sim.settle();
            assert_eq!(peer.take(), b"ping");
        }
        let after = sim.context().metrics();
        assert_eq!(after.polls() - before.polls(), 10);
        assert_eq!(after.tasks_run() - before.tasks_run(), tasks);
    }
}

#[test]
fn a_stream_that_is_idle_or_unread_holds_no_buffer_and_costs_no_turns() {
    let mut sim = simulation();
    let ((idle, chatty), (mut unread, flood)) = (connected(&mut sim), connected(&mut sim));
    begin(&mut sim, echo(idle));
    chatty.send(b"and then nothing");
    flood.send(&[7; 1 << 20]);
    sim.settle();
    let turns = sim.context().metrics().turns();
    sim.run_for(millis(100_000));
    let metrics = sim.context().metrics();
    assert_eq!((metrics.pool_used_bytes(), metrics.connections()), (0, 2));
    assert!(metrics.turns() - turns <= 5 && flood.bytes_sent() <= 64 << 10);
    assert_eq!(
        run(&mut sim, async move { unread.read_exact(&mut vec![0; 1 << 20]).await }),
        Ok(())
    );
}

#[test]
fn a_fast_peer_does_not_keep_one_poll_going() {
    let mut sim = simulation();
    let (mut stream, peer) = connected(&mut sim);
    peer.send(&[0; 1600]);
    run(&mut sim, async move {
        for _ in 0..1600 {
            stream.read_exact(&mut [0]).await.unwrap();
        }
    });
    assert!(sim.context().metrics().polls() >= 100);
}

#[test]
fn a_future_whose_sends_never_wait_still_yields() {
    let mut sim = start(Setup::new().window_bytes(1 << 20), Executor::new());
    let (mut stream, _peer) = connected(&mut sim);
    let before = sim.context().metrics().polls();
    run(&mut sim, async move {
        let socket = bind(([127, 0, 0, 1], 0)).unwrap();
        for _ in 0..320 {
            socket.send_to(b"x", ADDRESS).await.unwrap();
            stream.write_all(b"x").await.unwrap();
        }
    });
    assert_eq!(sim.context().metrics().polls() - before, 10);
}

#[test]
fn a_drain_ends_only_when_the_peer_has_everything() {
    let mut sim = start(Setup::new().window_bytes(100), Executor::new());
    let (mut stream, peer) = connected(&mut sim);
    peer.pause();
    let draining = begin(&mut sim, async move {
        stream.write_all(&[1; 5000]).await?;
        stream.drain().await?;
        stream.with_context(|cx, id| Ok(cx.queued_bytes(id)))
    });
    sim.run_for(millis(1000));
    assert!(!draining.is_ready());
    peer.resume();
    assert_eq!(draining.wait(&mut sim), Ok(0));
}

#[test]
fn a_stream_dropped_on_another_thread_closes_after_its_output() {
    let mut sim = start(Setup::new().window_bytes(100), Executor::new());
    let (mut stream, peer) = connected(&mut sim);
    peer.pause();
    let stream = run(&mut sim, async move { stream.write_all(&[1; 5000]).await.map(|()| stream) });
    std::thread::spawn(move || drop(stream)).join().unwrap();
    sim.settle();
    peer.resume();
    sim.run_until(|_| peer.has_ended());
    assert_eq!(peer.take(), [1; 5000]);
}

#[test]
fn the_cause_of_a_close_is_kept_after_the_id_is_used_again() {
    let config = Config::new().timeouts(Timeouts::new().idle(Idle::All, millis(50)));
    let mut sim = start(Setup::new().config(config), Executor::new());
    let (mut stream, _peer) = connected(&mut sim);
    let mut stream =
        run(&mut sim, async { stream.read(&mut [0]).await.map_err(|_| stream) }).unwrap_err();
    sim.run_until(|sim| sim.context().metrics().connections() == 0);
    let (_other, peer) = connected(&mut sim);
    peer.send(b"not yours");
    let results =
        run(&mut sim, async move { [stream.read(&mut [0]).await, stream.write(b"x").await] });
    assert_eq!(results, [Err(Error::Idle); 2]);
}

#[test]
fn a_reset_wakes_a_writer_at_once_though_its_input_is_unread() {
    let mut sim = simulation();
    let (mut stream, peer) = connected(&mut sim);
    peer.send(b"unread");
    peer.pause();
    let writing = begin(&mut sim, async move { stream.write_all(&vec![0; 8 << 20]).await });
    peer.reset();
    assert_eq!(writing.wait(&mut sim), Err(Error::ConnectionReset));
    assert_eq!(sim.now(), at(0));
}

#[test]
fn the_halves_of_a_stream_work_at_once_and_end_their_own_directions() {
    let mut sim = simulation();
    let (stream, peer) = connected(&mut sim);
    let (mut reader, mut writer) = stream.split();
    let reading = begin(&mut sim, async move {
        let mut reply = [0; 4];
        reader.read_exact(&mut reply).await?;
        Ok::<_, Error>((reply, reader.read(&mut [0]).await?, reader.read(&mut [0]).await?))
    });
    run(&mut sim, async move { writer.write_all(&vec![3; 1 << 20]).await }).unwrap();
    sim.run_until(|_| peer.has_ended());
    assert_eq!(peer.take().len(), 1 << 20);
    peer.send(b"done");
    peer.close();
    assert_eq!(reading.wait(&mut sim), Ok((*b"done", 0, 0)));
    sim.run_until(|sim| sim.context().metrics().connections() == 0);
}

#[test]
fn a_connect_fails_with_its_cause_and_one_that_is_dropped_frees_its_slot() {
    let mut sim = simulation();
    assert_eq!(run(&mut sim, connect(ADDRESS)).unwrap_err(), Error::ConnectionRefused);
    sim.listen(ADDRESS).pause();
    assert!(matches!(run(&mut sim, timeout(millis(5), connect(ADDRESS))), Err(Error::TimedOut)));
    sim.settle();
    assert_eq!(sim.context().metrics().connections(), 0);
}

#[test]
fn a_listener_takes_one_connection_ahead_and_gives_all_in_order() {
    let mut sim = simulation();
    let mut listener = run(&mut sim, async { listen(ADDRESS) }).unwrap();
    let clients = [(); 5].map(|()| sim.connect(ADDRESS));
    sim.settle();
    assert_eq!(sim.context().metrics().connections(), 1);
    let addresses = clients.each_ref().map(|client| client.address().unwrap());
    run(&mut sim, async move {
        for address in &addresses[..4] {
            assert_eq!(listener.accept().await.unwrap().peer_address(), Ok(*address));
        }
        sleep(millis(1)).await;
        drop(listener);
        listen(ADDRESS).unwrap();
    });
    sim.run_until(|_| clients.iter().all(|client| client.is_finished()));
    assert_eq!(clients.map(|client| client.has_ended()), [true, true, true, true, false]);
}

#[test]
fn storage_with_fewer_sockets_than_its_loop_fails_the_start() {
    let executor = Executor::with_storage(leak(FutureStorage::<2, 2048, 2>::new()), || {});
    let mut event_loop = ioratio_std::Builder::new().build(executor).unwrap();
    assert_eq!(event_loop.run(), Err(Error::InvalidArgument));
}

#[test]
fn a_serial_port_is_a_stream() {
    let mut sim = simulation();
    let line = sim.serial_line("uart");
    begin(&mut sim, async { echo(connect(SerialPort::new("uart", 9600)).await?).await });
    line.send(b"hello");
    sim.run_for(millis(100));
    assert_eq!(line.take(), b"hello");
}

#[test]
fn datagrams_wait_in_their_socket_and_one_that_is_cut_short_says_so() {
    let mut sim = simulation();
    let peer = sim.bind(([127, 0, 0, 1], 0));
    let socket = Rc::new(run(&mut sim, async { bind(ADDRESS) }).unwrap());
    (0..40).for_each(|len| peer.send_to(&vec![9; len], ADDRESS));
    sim.run_for(millis(1000));
    assert_eq!(sim.calls(Call::Read), 0);
    run(&mut sim, async move {
        for len in 0..40 {
            let buffer = &mut [0; 30];
            let datagram = socket.receive(buffer).await.unwrap();
            assert_eq!((datagram.bytes().len(), datagram.is_truncated()), (len.min(30), len > 30));
            socket.send_to(datagram.bytes(), datagram.sender()).await.unwrap();
        }
    });
    assert_eq!(std::iter::from_fn(|| peer.receive()).count(), 40);
}

#[test]
fn futures_that_share_a_datagram_socket_each_get_their_turn_and_cost_nothing_while_they_wait() {
    let mut sim = simulation();
    let peer = sim.bind(([127, 0, 0, 1], 0));
    let socket = Rc::new(run(&mut sim, async { bind(ADDRESS) }).unwrap());
    let answer = move || {
        let socket = socket.clone();
        async move {
            let sender = socket.receive(&mut [0; 8]).await.unwrap().sender();
            for _ in 0..100 {
                socket.send_to(b"pong", sender).await.unwrap();
            }
        }
    };
    let own = [(); 3].map(|()| begin(&mut sim, answer()));
    let inside_one = begin(&mut sim, all([(); 3].map(|()| answer())));
    let polls = sim.context().metrics().polls();
    sim.run_for(millis(10_000));
    assert_eq!(sim.context().metrics().polls(), polls);
    for _ in 0..6 {
        peer.send_to(b"ping", ADDRESS);
        sim.run_for(millis(10));
        assert!(std::iter::from_fn(|| peer.receive()).count() > 0);
    }
    assert!(own.iter().all(Output::is_ready) && inside_one.is_ready());
}
