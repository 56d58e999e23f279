//! Half-closes, closes, aborts and resets.

use crate::puppet::*;
use ioratio_std::{Error, SerialPort, Shutdown, Timeouts};

const RESET: Seen = Seen::Close(Some(Error::ConnectionReset));

#[test]
fn a_peer_that_half_closes_and_waits_gets_one_end_no_turns_and_its_replies() {
    let mut stage = Stage::new().reading(frames_of(2));
    let (client, id) = stage.client();
    client.send(b"abc");
    client.end_output();
    assert_eq!(stage.seen(id), [read(b"abc"), read(b"c"), Seen::End(b"c".to_vec())]);
    stage.assert_asleep_for(ms(600_000));
    stage.context().write(id, &[b"reply"]).unwrap();
    stage.context().end_output(id).unwrap();
    assert_eq!(stage.seen(id), [Seen::Close(None)]);
    assert!(client.take() == b"reply" && client.has_ended());
}

#[test]
fn ending_output_waits_for_the_queue_and_leaves_input_open() {
    let mut stage = Stage::new();
    let (client, id) = stage.client();
    stage.jam(&client, id);
    stage.context().write(id, &[b"last"]).unwrap();
    stage.context().end_output(id).unwrap();
    assert_eq!(stage.context().write(id, &[b"late"]), Err(Error::Closed));
    stage.settle();
    client.resume();
    stage.settle();
    assert!(client.take().ends_with(b"last") && client.has_ended());
    client.send(b"more");
    assert_eq!(stage.seen(id), [read(b"more")]);
}

#[test]
fn a_reset_is_an_error_after_the_input_that_had_arrived_and_never_an_end() {
    let mut stage = Stage::new();
    let (client, id) = stage.client();
    client.send(b"before");
    client.reset();
    assert_eq!(stage.seen(id), [read(b"before"), RESET]);
}

#[test]
fn replying_to_a_peer_that_has_closed_still_delivers_its_input_and_gives_one_error() {
    let setup = setup().config(config().input_limit(64)).window_bytes(4096);
    let mut stage = Stage::with(setup).reading(echo);
    let (client, id) = stage.client();
    client.send(&[5; 4096]);
    client.close();
    let mut seen = stage.seen(id);
    assert_eq!(seen.pop(), Some(RESET));
    assert_eq!(seen.iter().filter(|seen| **seen == read(&[5; 64])).count(), 64);
    assert!(!seen.iter().any(|seen| matches!(seen, Seen::Close(_) | Seen::End(_))));
}

#[test]
fn close_delivers_what_is_queued_and_is_followed_by_no_callback_but_its_own() {
    let mut stage = Stage::new();
    let (client, id) = stage.client();
    stage.jam(&client, id);
    stage.context().write(id, &[&[1; LIMIT]]).unwrap();
    stage.context().close_with(id, Error::Application(4)).unwrap();
    client.send(b"ignored");
    client.end_output();
    stage.assert_asleep_for(ms(10_000));
    client.resume();
    assert_eq!(stage.seen(id), [Seen::Close(Some(Error::Application(4)))]);
    assert!(client.available() == 2 * LIMIT && client.has_ended());
}

#[test]
fn a_close_is_aborted_once_its_peer_has_taken_nothing_for_the_close_timeout() {
    let mut stage = Stage::with(setup().config(config().timeouts(Timeouts::new().close(ms(700)))));
    let (client, id) = stage.client();
    stage.jam(&client, id);
    stage.context().write(id, &[b"stuck"]).unwrap();
    stage.run_for(ms(100));
    stage.context().close(id).unwrap();
    stage.run_for(ms(600));
    client.allow(1);
    stage.run_for(ms(5000));
    assert_eq!(stage.timed(id), [(ms(1500), Seen::Close(Some(Error::TimedOut)))]);
    assert_eq!(client.error(), Some(Error::ConnectionReset));
}

#[test]
fn abort_drops_what_is_queued_and_resets_the_peer() {
    let mut stage = Stage::new();
    let (client, id) = stage.client();
    stage.context().write(id, &[b"dropped"]).unwrap();
    stage.context().abort(id, Error::Application(1)).unwrap();
    stage.context().abort(id, Error::Application(2)).unwrap();
    assert_eq!(stage.seen(id), [Seen::Close(Some(Error::Application(1)))]);
    assert_eq!((client.available(), client.error()), (0, Some(Error::ConnectionReset)));
}

#[test]
fn a_close_lingers_while_the_peer_still_sends_so_that_its_reply_is_not_reset() {
    let mut stage = Stage::new().reading(|cx, id, _| {
        cx.write(id, &[b"go away"])?;
        cx.close(id).map(|()| 0)
    });
    let (client, id) = stage.client();
    (0..5).for_each(|n| client.send_after(ms(400 * n), &[0; 3 * LIMIT]));
    stage.run_for(ms(10_000));
    assert_eq!(stage.timed(id)[1..], [(ms(1600 + 500), Seen::Close(None))]);
    assert!(client.take() == b"go away" && client.has_ended() && client.error().is_none());
}

#[test]
fn lingering_ends_at_the_close_deadline() {
    let mut stage = Stage::new();
    let (client, id) = stage.client();
    (0..400).for_each(|n| client.send_after(ms(100 * n + 1), b"on and on"));
    stage.context().close(id).unwrap();
    assert_eq!(stage.timed(id), [(ms(30_000), Seen::Close(None))]);
}

#[test]
fn closing_a_connect_with_nothing_to_say_ends_it_at_once() {
    let mut stage = Stage::new();
    stage.listen(UPSTREAM).pause();
    let id = stage.context().connect(UPSTREAM, 0).unwrap();
    stage.context().close(id).unwrap();
    assert_eq!(stage.timed(id), [(ms(0), Seen::Close(None))]);
}

#[test]
fn closing_a_connect_with_output_queued_still_delivers_it() {
    let mut stage = Stage::new();
    let server = stage.listen(UPSTREAM);
    let id = stage.context().connect(UPSTREAM, 0).unwrap();
    stage.context().write(id, &[b"fire and forget"]).unwrap();
    stage.context().close(id).unwrap();
    stage.run_for(ms(1000));
    assert_eq!(stage.seen(id), [Seen::Close(None)]);
    assert_eq!(server.accept().unwrap().take(), b"fire and forget");
}

#[test]
fn a_serial_port_closes_when_its_last_byte_has_left() {
    let mut stage = Stage::new();
    let line = stage.serial_line("bus");
    let id = stage.context().connect(SerialPort::new("bus", 10_000), 0).unwrap();
    stage.context().write(id, &[b"bye"]).unwrap();
    stage.context().close(id).unwrap();
    assert_eq!(stage.timed(id), [(ms(3), Seen::Close(None))]);
    assert_eq!(line.take(), b"bye");
}

#[test]
fn a_shutdown_delivers_to_a_slow_peer_and_reports_a_stuck_one() {
    let mut stage = Stage::new();
    let [slow, stuck] = [stage.client(), stage.client()];
    for (peer, id) in [&slow, &stuck] {
        stage.jam(peer, *id);
        stage.context().write(*id, &[b"rest"]).unwrap();
    }
    stage.context().shut_down(Shutdown::within(ms(5000)));
    stage.run_for(ms(1000));
    slow.0.resume();
    stage.run_until(|sim| sim.outcome().is_some());
    let report = stage.outcome().unwrap().unwrap();
    assert_eq!((report.connections_cut(), report.bytes_cut()), (1, 4));
    assert_eq!(stage.timed(stuck.1), [(ms(5000), Seen::Close(Some(Error::Shutdown)))]);
    assert!(slow.0.take().ends_with(b"rest") && slow.0.has_ended());
}

#[test]
fn a_serial_port_that_cannot_send_all_by_the_close_deadline_is_aborted() {
    let mut stage = Stage::with(setup().config(config().timeouts(Timeouts::new().close(ms(10)))));
    stage.serial_line("bus");
    let id = stage.context().connect(SerialPort::new("bus", 10_000), 0).unwrap();
    stage.context().write(id, &[&[0; 100]]).unwrap();
    stage.context().close(id).unwrap();
    assert_eq!(stage.timed(id), [(ms(10), Seen::Close(Some(Error::TimedOut)))]);
}

#[test]
fn a_connection_that_only_lingers_is_not_reported_as_cut_by_a_shutdown() {
    let mut stage = Stage::new();
    let (_, id) = stage.client();
    stage.context().close(id).unwrap();
    stage.context().shut_down(Shutdown::within(ms(100)));
    stage.run_until(|sim| sim.outcome().is_some());
    assert_eq!(stage.outcome().unwrap().unwrap().connections_cut(), 0);
    assert_eq!(stage.seen(id), [Seen::Close(None)]);
}

#[test]
fn a_close_after_a_long_pause_lingers_so_that_the_unread_input_does_not_reset_the_reply() {
    let mut stage = Stage::new();
    let (client, id) = stage.client();
    stage.context().pause(id).unwrap();
    client.send(b"unread");
    stage.run_for(ms(1000));
    stage.context().close(id).unwrap();
    stage.run_for(ms(5000));
    assert_eq!(stage.timed(id), [(ms(1500), Seen::Close(None))]);
    assert!(client.has_ended() && client.error().is_none());
}
