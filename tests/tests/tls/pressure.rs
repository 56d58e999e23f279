//! Peers that stop, and bursts of handshakes, beside a peer that behaves.

use crate::fixture::*;
use ioratio_std::sim::{Call, Setup};
use ioratio_std::tls::Tls;
use ioratio_std::{Capacity, Config, Error};
use std::sync::Arc;
use std::time::Duration;
use support::certificates::{client_config, server_config};

const FRAME: usize = 30_000;

/// Answers each frame with a whole one of its own, on a pool of nothing but the two reserves.
fn framed_server() -> Sim {
    let config = Config::new().input_limit(FRAME).output_limit(FRAME);
    let setup = Setup::new().capacity(Capacity::new().pool_bytes(2 * FRAME)).config(config);
    let mut sim =
        serving(setup.window_bytes(128 << 10), Logger::new(), &Tls::server(server_config()));
    sim.split().0.reader = Box::new(|cx, id, bytes| {
        Ok(if bytes.len() == FRAME && cx.write(id, &[bytes]).is_ok() { FRAME } else { 0 })
    });
    sim
}

#[test]
fn peers_that_stop_in_a_handshake_a_record_or_a_frame_or_never_read_delay_nobody() {
    let mut sim = framed_server();
    let mut clients = Vec::from_iter((0..16).map(|_| Client::established(&mut sim)));
    let (mut good, _) = clients.pop().unwrap();
    for (number, (client, _)) in clients.iter_mut().enumerate() {
        let hello = Client::over(client.peer.clone(), client_config()).records(b"");
        sim.connect(ADDRESS).send(&hello[..[hello.len(), 40][number % 2]]);
        client.peer.pause();
        let records = client.records(&vec![0; [FRAME, FRAME - 1, 20 * FRAME][number % 3]]);
        client.peer.send(&records[..records.len() - usize::from(number % 3 == 0)]);
    }
    sim.settle();
    let turns = sim.context().metrics().turns();
    sim.turn(SECOND);
    assert_eq!(sim.context().metrics().turns(), turns + 1, "they keep the loop awake");

    let start = sim.now();
    let records = good.records(&[7; FRAME]);
    good.peer.send(&records[..20_000]);
    good.peer.send_after(Duration::from_millis(10), &records[20_000..]);
    sim.run_until(|_| {
        good.exchange();
        good.received == [7; FRAME]
    });
    assert_eq!(sim.now() - start, Duration::from_millis(10));
    assert_eq!(sim.context().metrics().pool_waits(), 0);
}

#[test]
fn a_record_that_trickles_in_stalls_and_so_does_one_that_cannot_leave() {
    let mut sim = server();
    let [(mut sender, sender_id), (deaf, deaf_id)] =
        [(); 2].map(|()| Client::established(&mut sim));
    for (seconds, byte) in (0..40).zip(sender.records(&[0; 100])) {
        sender.peer.send_after(seconds * SECOND, &[byte]);
    }
    deaf.peer.pause();
    assert_eq!(sim.context().write_some(deaf_id, &[0; 64 << 10]), Ok(64 << 10));
    assert!(sim.context().queued_bytes(deaf_id) > 0, "the session holds its last bytes");
    assert_eq!(sim.context().metrics().pool_used_bytes(), 0);
    sim.context().watch_drain(deaf_id).unwrap();
    sim.run_for(27 * SECOND);
    assert_eq!([seen(&mut sim, sender_id), seen(&mut sim, deaf_id)], [[], []]);
    for id in [sender_id, deaf_id] {
        assert_eq!(seen(&mut sim, id), [Seen::Close(Some(Error::Stalled))]);
    }
}

#[test]
fn in_a_burst_of_a_thousand_handshakes_a_request_waits_for_at_most_four() {
    let mut sim = server();
    let (mut established, id) = Client::established(&mut sim);
    let config = Arc::new(client_config());
    let mut burst =
        Vec::from_iter((0..1000).map(|_| Client::over(sim.connect(ADDRESS), config.clone())));
    sim.settle();
    burst.iter_mut().for_each(Client::exchange);
    let answered = |burst: &[Client]| burst.iter().filter(|it| it.peer.available() > 0).count();

    // The first turns only take the thousand out of the array of ready keys.
    (0..4).for_each(|_| sim.turn(Duration::ZERO));
    while answered(&burst) < 1000 {
        let before = answered(&burst);
        established.send(b"?");
        sim.run_until(|sim| sim.split().0.log.drain(..).any(|(of, _)| of == id));
        assert!(answered(&burst) - before <= 4, "{} went first", answered(&burst) - before);
    }
}

#[test]
fn a_request_that_comes_together_with_the_burst_waits_for_few_too() {
    let mut sim = server();
    let config = Arc::new(client_config());
    let mut burst =
        Vec::from_iter((0..1000).map(|_| Client::over(sim.connect(ADDRESS), config.clone())));
    sim.settle();
    let (mut established, id) = Client::established(&mut sim);
    burst.iter_mut().for_each(Client::exchange);
    established.send(b"?");
    sim.run_until(|sim| sim.split().0.log.drain(..).any(|(of, _)| of == id));
    // Two a turn, and four turns to go through the ready keys.
    assert!(burst.iter().filter(|it| it.peer.available() > 0).count() <= 8);
}

#[test]
fn a_long_write_leaves_in_one_send_and_arrives_whole_in_records_of_any_size() {
    let message = Vec::from_iter((0..64 << 10).map(|place| (place % 251) as u8));
    // 32 bytes is rustls's least, and doubles the bytes to send.
    for record_size in [None, Some(32)] {
        let mut config = server_config();
        config.max_fragment_size = record_size;
        let mut sim =
            serving(Setup::new().window_bytes(256 << 10), Logger::new(), &Tls::server(config));
        let (mut client, id) = Client::established(&mut sim);
        let sends = sim.calls(Call::Write);
        assert_eq!(sim.context().write_some(id, &message), Ok(message.len()));
        sim.run_for(SECOND);
        client.exchange();
        assert!(client.received == message);
        assert_eq!(sim.calls(Call::Write) - sends, if record_size.is_none() { 1 } else { 2 });
    }
}
