//! Cases for listeners and stream connections.

use super::rig::{CONNECTIONS, Platform, Rig, Side, pattern};
use super::subject::Order;
use ioratio_std::{Config, Error, Idle, Options, Timeouts};
use std::time::Duration;

/// More than any platform's buffers hold.
const FLOOD: usize = 1 << 20;

pub fn an_accept_names_its_listener_and_its_peer<P: Platform>() {
    let mut rig = Rig::<P>::new();
    for address in [rig.listen(Options::new()), rig.listen(Options::new())] {
        let (client, server) = rig.pair_at(address);
        let (client_id, accepted) = (rig.id(client), rig.end(server).accepted.unwrap());
        let mut cx = rig.cx();
        assert_eq!(cx.local_address(accepted.listener()), Ok(address));
        assert_eq!(accepted.peer(), Some(cx.local_address(client_id).unwrap()));
        assert_eq!(accepted.peer(), cx.peer_address(accepted.id()).ok());
        assert_eq!(cx.peer_address(client_id), Ok(address));
        assert_eq!((rig.end(client).connects, rig.end(server).connects), (1, 0));
    }
    rig.finish();
}

pub fn bytes_written_before_the_connect_ends_arrive<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let address = rig.listen(Options::new());
    let client = rig.connect(address);
    rig.order(client, Order::Write(&[b"ear", b"ly"]));
    rig.order(client, Order::EndOutput);
    let server = rig.accepted();
    rig.until("the input ends", |probe| probe[server].has_ended());
    assert_eq!(rig.end(server).received, b"early");
    rig.finish();
}

pub fn a_refused_connect_is_never_reported_as_open<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let address = rig.platform.dead_address();
    let client = rig.connect(address);
    rig.until("it fails", |probe| probe[client].is_closed());
    assert_eq!(rig.end(client).closes, [Some(Error::ConnectionRefused)]);
    assert_eq!(rig.end(client).connects, 0);
    rig.finish();
}

pub fn a_second_listener_on_one_address_is_refused<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let address = rig.listen(Options::new());
    assert_eq!(rig.cx().listen(address), Err(Error::AddressInUse));
    rig.pair_at(address);
    rig.finish();
}

pub fn both_ends_send_at_once_through_small_buffers<P: Platform>() {
    exchange(Rig::<P>::with(16 << 10, Config::new()), FLOOD);
}

/// A pool of only its two reserves makes the loop peek, and write straight to the transport.
pub fn both_ends_send_at_once_through_the_smallest_pool<P: Platform>() {
    exchange(Rig::<P>::with(1024, Config::new().input_limit(512).output_limit(512)), 100_000);
}

fn exchange<P: Platform>(mut rig: Rig<P>, len: usize) {
    let pairs = [rig.pair(), rig.pair()];
    let ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).zip(0..).collect::<Vec<_>>();
    let len = len - len % 100;
    for &((from, to), salt) in &ways {
        rig.end(to).frame = 100;
        rig.send(from, &pattern(len, salt));
    }
    for ((_, to), salt) in ways {
        rig.until("everything arrives", |probe| probe[to].received.len() >= len);
        assert!(rig.end(to).received == pattern(len, salt));
    }
    rig.finish();
}

pub fn bytes_that_are_left_come_again_in_front_of_the_next<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    rig.end(server).frame = 4;
    rig.send(client, b"abcdef");
    rig.until("the rest is offered", |probe| probe[server].last_offer == b"ef");
    rig.send(client, b"gh");
    rig.until("the second frame is whole", |probe| probe[server].received.len() == 8);
    assert_eq!(rig.end(server).last_offer, b"efgh");
    rig.finish();
}

pub fn the_end_carries_the_bytes_that_were_left<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    rig.end(server).frame = 4;
    send_and_end(&mut rig, client, b"abcdef");
    rig.until("the input ends", |probe| probe[server].has_ended());
    assert_eq!(rig.end(server).received, b"abcd");
    assert_eq!(rig.end(server).rests, [b"ef"]);
    rig.finish();
}

pub fn a_full_input_limit_with_none_taken_closes<P: Platform>() {
    let mut rig = Rig::<P>::with(4096, Config::new().input_limit(100));
    let (client, server) = rig.pair();
    rig.end(server).frame = 101;
    rig.send(client, &[7; 99]);
    rig.until("all but one byte is offered", |probe| probe[server].last_offer.len() == 99);
    rig.idle();
    assert!(!rig.end(client).has_ended());
    rig.send(client, &[7]);
    rig.until("the server closes", |probe| probe[client].has_ended());
    rig.order(client, Order::Close);
    rig.until("it is gone", |probe| probe[server].is_closed());
    assert_eq!(rig.end(server).closes, [Some(Error::InputLimit)]);
    rig.finish();
}

pub fn a_half_closed_connection_still_gets_replies<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    send_and_end(&mut rig, client, b"request");
    rig.until("the input ends", |probe| probe[server].has_ended());
    assert!(rig.idle() < 20, "a half-closed connection keeps the loop awake");
    send_and_end(&mut rig, server, b"reply");
    rig.until("both close", |probe| probe[client].is_closed() && probe[server].is_closed());
    assert_eq!(rig.end(client).received, b"reply");
    for side in [client, server] {
        assert_eq!(rig.end(side).rests, [b""]);
        assert_eq!(rig.end(side).closes, [None]);
    }
    rig.finish();
}

pub fn a_paused_connection_gets_its_input_and_its_end_on_resuming<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    rig.order(server, Order::Pause);
    send_and_end(&mut rig, client, b"held");
    assert!(rig.idle() < 20, "a paused connection keeps the loop awake");
    assert!(rig.end(server).last_offer.is_empty() && !rig.end(server).has_ended());
    rig.order(server, Order::Resume);
    rig.until("the input ends", |probe| probe[server].has_ended());
    assert_eq!(rig.end(server).received, b"held");
    rig.finish();
}

pub fn a_full_receive_buffer_drains_on_resuming_with_no_other_event<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    rig.order(server, Order::Pause);
    rig.send(client, &pattern(FLOOD, 1));
    rig.idle();
    assert!(!rig.end(client).unsent.is_empty(), "nothing held the sender back");
    rig.order(server, Order::Resume);
    rig.until("everything arrives", |probe| probe[server].received.len() >= FLOOD);
    assert!(rig.end(server).received == pattern(FLOOD, 1));
    rig.finish();
}

pub fn close_delivers_what_is_queued<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    rig.order(client, Order::Pause);
    rig.send(server, &pattern(FLOOD, 2));
    rig.idle();
    let written = FLOOD - rig.end(server).unsent.len();
    let server_id = rig.id(server);
    assert!(rig.cx().queued_bytes(server_id) > 0);
    rig.order(server, Order::Close);
    rig.order(client, Order::Resume);
    rig.until("the input ends", |probe| probe[client].has_ended());
    assert!(rig.end(client).received == pattern(written, 2));
    rig.order(client, Order::Close);
    rig.until("the server's end is gone", |probe| probe[server].is_closed());
    assert_eq!(rig.end(server).closes, [None]);
    rig.finish();
}

pub fn a_reply_and_a_close_reach_a_peer_that_is_still_sending<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    rig.order(client, Order::Pause);
    rig.send(client, &pattern(FLOOD, 3));
    rig.until("the request has begun", |probe| !probe[server].received.is_empty());
    rig.order(server, Order::Write(&[b"too large"]));
    rig.order(server, Order::Close);
    rig.until("the request is sent", |probe| probe[client].unsent.is_empty());
    rig.order(client, Order::Resume);
    rig.until("the input ends", |probe| probe[client].has_ended() || probe[client].is_closed());
    assert_eq!(rig.end(client).received, b"too large");
    assert!(rig.end(client).has_ended());
    rig.finish();
}

pub fn an_abort_is_an_error_at_the_peer_and_not_an_end<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    let id = rig.id(server);
    rig.order(server, Order::Write(&[b"never sent"]));
    rig.cx().abort(id, Error::Application(7)).unwrap();
    rig.until("the peer learns of it", |probe| probe[client].is_closed());
    assert_eq!(rig.end(server).closes, [Some(Error::Application(7))]);
    assert_eq!(rig.end(client).closes, [Some(Error::ConnectionReset)]);
    assert!(rig.end(client).received.is_empty() && !rig.end(client).has_ended());
    rig.finish();
}

pub fn writability_alternates_and_ends_writable<P: Platform>() {
    let mut rig = Rig::<P>::with(16 << 10, Config::new());
    let (client, server) = rig.pair();
    rig.send(client, &pattern(FLOOD, 4));
    rig.until("everything arrives", |probe| probe[server].received.len() >= FLOOD);
    rig.until("it is writable", |probe| probe[client].writability.last() == Some(&true));
    assert!(rig.end(client).writability.chunks(2).all(|pair| pair == [false, true]));
    rig.finish();
}

pub fn a_drain_is_reported_once<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    rig.send(client, b"all of it");
    rig.order(client, Order::WatchDrain);
    rig.until("it has left", |probe| probe[client].drains > 0);
    rig.send(client, b", and more");
    rig.until("it arrives", |probe| probe[server].received == b"all of it, and more");
    assert_eq!(rig.end(client).drains, 1);
    rig.finish();
}

pub fn a_listener_at_its_limit_resumes_when_a_connection_closes<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let address = rig.listen(Options::new().max_connections(1));
    let (client, server) = rig.pair_at(address);
    let waiting = rig.connect(address);
    rig.send(waiting, b"my turn");
    assert!(rig.idle() < 20, "a paused listener keeps the loop awake");
    rig.send(client, b"served");
    rig.until("the first is served", |probe| probe[server].received == b"served");
    assert!(rig.probe().unclaimed.is_empty());
    rig.order(client, Order::Close);
    rig.order(server, Order::Close);
    let next = rig.accepted();
    rig.until("the second is served", |probe| probe[next].received == b"my turn");
    rig.finish();
}

pub fn closing_a_listener_leaves_its_connections<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let address = rig.listen(Options::new());
    let (client, server) = rig.pair_at(address);
    rig.close_listener(address);
    rig.send(client, b"still open");
    rig.until("it arrives", |probe| probe[server].received == b"still open");
    rig.finish();
}

pub fn slots_serve_many_connections_in_a_row<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let address = rig.listen(Options::new());
    for round in 0..4 * CONNECTIONS as u32 {
        let (client, server) = rig.pair_at(address);
        send_and_end(&mut rig, client, &pattern(50, round));
        rig.until("the input ends", |probe| probe[server].has_ended());
        assert_eq!(rig.end(server).received, pattern(50, round));
        rig.order(server, Order::Close);
        rig.until("both close", |probe| probe[client].is_closed() && probe[server].is_closed());
        let stale = rig.id(server);
        assert_eq!(rig.cx().write(stale, &[b"late"]), Err(Error::UnknownId));
    }
    rig.finish();
}

pub fn an_idle_timeout_is_never_early<P: Platform>() {
    let timeout = Duration::from_millis(20);
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    let (id, start) = (rig.id(server), rig.cx().now());
    rig.send(client, b"hello");
    rig.until("it arrives", |probe| !probe[server].received.is_empty());
    rig.cx().set_timeouts(id, &Timeouts::new().idle(Idle::Read, timeout)).unwrap();
    rig.until("it is idle twice", |probe| probe[server].idles.len() >= 2);
    for (&(kind, at), times) in rig.end(server).idles.iter().zip(1..) {
        assert!(kind == Idle::Read && at - start >= timeout * times);
    }
    rig.finish();
}

pub fn a_peer_that_never_reads_stalls_its_writer<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (client, server) = rig.pair();
    let server_id = rig.id(server);
    rig.order(client, Order::Pause);
    rig.cx().set_timeouts(server_id, &Timeouts::new().stall(Duration::from_millis(50))).unwrap();
    rig.send(server, &pattern(FLOOD, 5));
    rig.until("it stalls", |probe| probe[server].is_closed());
    assert_eq!(rig.end(server).closes, [Some(Error::Stalled)]);
    rig.finish();
}

fn send_and_end<P: Platform>(rig: &mut Rig<P>, side: Side, bytes: &[u8]) {
    rig.order(side, Order::Write(&[bytes]));
    rig.order(side, Order::EndOutput);
}
