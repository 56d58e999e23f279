//! No connection can starve another, however short the pool is.

use super::fixture::*;
use super::wires::*;
use ioratio_std::*;
use std::collections::VecDeque;
use std::io::{Read, Write};
use std::thread;
use std::time::{Duration, Instant};
use support::PATIENCE;

support::through_both_waits!(
    a_relay_of_whole_frames_never_stops,
    a_relay_of_frames_that_no_socket_holds_runs_in_a_pool_of_sixteen_limits,
    peers_that_stop_in_a_frame_hold_up_nobody_and_free_their_slots,
    peers_that_never_read_hold_up_nobody,
    a_peer_that_never_reads_does_not_keep_the_last_buffer,
    producers_for_one_sink_take_turns,
    a_message_that_is_dropped_does_not_freeze_its_publisher,
    a_watching_pause_sees_the_peers_end_and_keeps_its_input,
    resuming_without_a_pause_offers_the_bytes_again,
);

const FRAME: usize = 40_000;

/// Room for a few frames, and no stall timeout to come to the rescue.
fn short_of_pool(builder: Builder) -> Builder {
    let config = Config::new().input_limit(64 << 10).output_limit(64 << 10);
    let config = config.timeouts(Timeouts::new().stall(Duration::MAX));
    builder.capacity(Capacity::new().pool_bytes(256 << 10)).config(config)
}

/// Passes each client's frames to one backend, and its answers back.
#[derive(Default)]
struct Relay<const FRAME: usize> {
    backend: Option<Id>,
    askers: VecDeque<Id>,
}

impl<const FRAME: usize> Handler for Relay<FRAME> {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        (): &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        let Some(frame) = bytes.get(..FRAME) else { return Ok(0) };
        let is_answer = Some(id) == self.backend;
        let target = if is_answer { self.askers[0] } else { self.backend.unwrap() };
        match cx.write(target, &[frame]) {
            Err(Error::Full) => return Ok(0),
            written => written?,
        }
        if is_answer {
            self.askers.pop_front();
        } else {
            self.askers.push_back(id);
        }
        Ok(FRAME)
    }
}

fn a_relay_of_whole_frames_never_stops(builder: Builder) {
    relay::<FRAME>(short_of_pool(builder));
}

fn a_relay_of_frames_that_no_socket_holds_runs_in_a_pool_of_sixteen_limits(builder: Builder) {
    const LIMIT: usize = 512 << 10;
    let timeouts = Timeouts::new().stall(Duration::MAX);
    let config = Config::new().input_limit(LIMIT).output_limit(LIMIT).timeouts(timeouts);
    relay::<500_000>(builder.capacity(Capacity::new().pool_bytes(16 * LIMIT)).config(config));
}

fn relay<const FRAME: usize>(builder: Builder) {
    on_each(&SOCKETS, |wire| {
        let mut event_loop = builder.build(Relay::<FRAME>::default()).unwrap();
        let (relay, mut cx) = event_loop.split();
        let (ours, mut backend) = wire.ends();
        relay.backend = Some(cx.adopt(Source::from(ours), ()).unwrap());
        thread::spawn(move || {
            let mut frame = vec![0; FRAME];
            while backend.read_exact(&mut frame).and_then(|()| backend.write_all(&frame)).is_ok() {
                thread::sleep(Duration::from_micros(200));
            }
        });
        let clients = (0..40).map(|number| {
            let (ours, mut client) = wire.ends();
            cx.adopt(Source::from(ours), ()).unwrap();
            thread::spawn(move || {
                let (request, mut answer) =
                    (pattern(FRAME + number).split_off(number), vec![0; FRAME]);
                for _ in 0..5 {
                    client.write_all(&request[..FRAME / 2]).unwrap();
                    thread::sleep(Duration::from_millis(1));
                    client.write_all(&request[FRAME / 2..]).unwrap();
                    client.read_exact(&mut answer).unwrap();
                    assert!(answer == request);
                }
            })
        });
        let start = Instant::now();
        for client in clients.collect::<Vec<_>>() {
            while !client.is_finished() {
                assert!(start.elapsed() < PATIENCE, "the relay has stopped");
                event_loop.turn(Duration::from_millis(10));
            }
            client.join().unwrap();
        }
    });
}

fn peers_that_stop_in_a_frame_hold_up_nobody_and_free_their_slots(builder: Builder) {
    let builder = short_of_pool(builder);
    on_each(&SOCKETS, |wire| {
        let mut event_loop = recording(&builder);
        event_loop.split().0.take = |_, _, bytes| Ok(bytes.len() - bytes.len() % FRAME);
        let frame = pattern(FRAME);
        let mut peers = Vec::new();
        for _ in 0..20 {
            let (ours, mut peer) = wire.ends();
            adopt(&mut event_loop, ours);
            peer.write_all(&frame[..33_000]).unwrap();
            event_loop.turn(Duration::ZERO);
            peers.push(peer);
        }
        let mut good = peers.pop().unwrap();
        good.write_all(&frame[33_000..]).unwrap();
        turn_until(&mut event_loop, |it| it.received == frame);
        if wire == Wire::Tcp {
            assert_sleeps(&mut event_loop);
        }

        // The first ones, which hold the pool, stay. Half of the rest end, and half reset.
        for (place, peer) in peers.split_off(9).into_iter().enumerate() {
            if place % 2 == 0 {
                socket2::SockRef::from(&peer).set_linger(Some(Duration::ZERO)).unwrap();
            }
        }
        let closes =
            |it: &Recorder| it.told.iter().filter(|it| matches!(it, Told::Close(_))).count();
        turn_until(&mut event_loop, |it| closes(it) == 10);
    });
}

fn peers_that_never_read_hold_up_nobody(builder: Builder) {
    let builder = short_of_pool(builder);
    on_each(&[Wire::Tcp, Wire::Unix, Wire::PipeOut], |wire| {
        let mut event_loop = recording(&builder);
        let reply = pattern(10_000);
        let deaf =
            [(); 20].map(|()| wire.ends()).map(|(ours, peer)| (adopt(&mut event_loop, ours), peer));
        for _ in 0..100 {
            for (id, _) in &deaf {
                let written = event_loop.context().write(*id, &[&reply]);
                assert!(matches!(written, Ok(()) | Err(Error::Full)), "{written:?}");
            }
            event_loop.turn(Duration::ZERO);
        }

        let (ours, mut good) = wire.ends();
        let id = adopt(&mut event_loop, ours);
        assert_eq!(event_loop.context().write(id, &[&reply[..100], &reply[100..]]), Ok(()));
        let reader = thread::spawn(move || {
            let mut received = vec![0; 10_000];
            good.read_exact(&mut received).map(|()| (received, good)).unwrap()
        });
        assert!(serve(&mut event_loop, reader).0 == reply);
        assert!(!event_loop.handler().has_closed());
    });
}

fn a_peer_that_never_reads_does_not_keep_the_last_buffer(builder: Builder) {
    let config = Config::new().input_limit(64 << 10).output_limit(64 << 10);
    let builder = builder.capacity(Capacity::new().pool_bytes(128 << 10)).config(config);
    on_each(&[Wire::Tcp, Wire::Unix, Wire::PipeOut], |wire| {
        let mut event_loop = recording(&builder);
        let (ours, _peer) = wire.ends();
        let id = adopt(&mut event_loop, ours);
        for _ in 0..10 {
            // Each of these fits in the stream's own buffer, though all of them do not.
            while event_loop.context().write(id, &[&[0; 100]]).is_ok() {}
            event_loop.turn(Duration::ZERO);
            assert_eq!(event_loop.context().metrics().pool_used_bytes(), 0);
        }
    });
}

/// Passes every producer's bytes to the sink, and counts them.
#[derive(Default)]
struct Merge {
    sink: Option<Id>,
    taken: [usize; 20],
}

impl Handler for Merge {
    /// A producer's number.
    type State = usize;
    type Task = ();
    type Timer = ();

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        number: &mut usize,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        cx.write_some(self.sink.unwrap(), bytes).inspect(|count| self.taken[*number] += count)
    }
}

fn producers_for_one_sink_take_turns(builder: Builder) {
    on_each(&[Wire::Tcp, Wire::Unix, Wire::PipeIn], |wire| {
        let mut event_loop = builder.build(Merge::default()).unwrap();
        let (merge, mut cx) = event_loop.split();
        let (ours, mut sink) = Wire::Unix.ends();
        rustix::io::ioctl_fionbio(&sink, true).unwrap();
        merge.sink = Some(cx.adopt(Source::from(ours), 0).unwrap());
        let mut producers: [_; 20] = std::array::from_fn(|number| {
            let (ours, producer) = wire.ends();
            rustix::io::ioctl_fionbio(&producer, true).unwrap();
            cx.adopt(Source::from(ours), number).unwrap();
            producer
        });
        // One thread plays everyone, so the scheduler has no say in the shares.
        let (start, mut buffer) = (Instant::now(), vec![0; 32 << 10]);
        while event_loop.handler().taken.iter().sum::<usize>() < 20 << 20 {
            assert!(start.elapsed() < PATIENCE);
            producers.iter_mut().for_each(|producer| drop(producer.write(&buffer)));
            event_loop.turn(Duration::ZERO);
            let _ = sink.read(&mut buffer);
        }
        let taken = event_loop.handler().taken;
        assert!(taken.iter().all(|&bytes| bytes > 256 << 10), "{taken:?}");
    });
}

fn a_message_that_is_dropped_does_not_freeze_its_publisher(builder: Builder) {
    let builder = short_of_pool(builder);
    on_each(&READABLE, |wire| {
        let mut event_loop = recording(&builder);
        let (ours, _subscriber) = Wire::Unix.ends();
        let subscriber = adopt(&mut event_loop, ours);
        fill(&mut event_loop, subscriber);
        event_loop.split().0.take = |cx, publisher, bytes| {
            let Some(message) = bytes.get(..10) else { return Ok(0) };
            cx.for_each_connection(|cx, id| {
                if id != publisher {
                    let written = cx.without_throttling(|cx| cx.write(id, &[message]));
                    assert_eq!((written, cx.is_waiting_for_pool(id)), (Err(Error::Full), false));
                }
            });
            Ok(message.len())
        };
        let (ours, mut publisher) = wire.ends();
        adopt(&mut event_loop, ours);
        publisher.write_all(&pattern(15)).unwrap();
        turn_until(&mut event_loop, |it| it.received.len() == 10);
        publisher.write_all(&pattern(20)[15..]).unwrap();
        turn_until(&mut event_loop, |it| it.received == pattern(20));
    });
}

fn a_watching_pause_sees_the_peers_end_and_keeps_its_input(builder: Builder) {
    on_each(&READABLE, |wire| {
        for unread in [&b""[..], b"the next request"] {
            let mut event_loop = recording(&builder);
            let (ours, mut peer) = wire.ends();
            let id = adopt(&mut event_loop, ours);
            event_loop.context().pause_watching(id).unwrap();
            peer.write_all(unread).unwrap();
            (0..3).for_each(|_| _ = event_loop.turn(Duration::from_millis(1)));
            assert_eq!(event_loop.handler().told, []);

            drop(peer);
            turn_until(&mut event_loop, |it| !it.told.is_empty());
            assert_sleeps(&mut event_loop);
            assert!(event_loop.handler().received.is_empty());
            event_loop.context().resume(id).unwrap();
            turn_until(&mut event_loop, Recorder::has_closed);
            assert_eq!(event_loop.handler().received, unread);
            assert_eq!(event_loop.handler().told, [Told::HangUp, Told::End, Told::Close(None)]);
        }
    });
}

fn resuming_without_a_pause_offers_the_bytes_again(builder: Builder) {
    on_each(&READABLE, |wire| {
        let mut event_loop = recording(&builder);
        event_loop.split().0.take = |_, _, _| Ok(0);
        let (ours, mut peer) = wire.ends();
        let id = adopt(&mut event_loop, ours);
        peer.write_all(b"x").unwrap();
        while event_loop.context().metrics().pool_used_bytes() == 0 {
            event_loop.turn(Duration::from_millis(10));
        }
        event_loop.split().0.take = |_, _, bytes| Ok(bytes.len());
        event_loop.context().resume(id).unwrap();
        turn_until(&mut event_loop, |it| it.received == b"x");
    });
}
