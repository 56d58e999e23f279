//! Cases for datagram sockets.

use super::rig::{Platform, Rig, pattern};
use super::subject::Order;
use ioratio_std::{Config, Error};

pub fn a_datagram_names_its_sender_and_can_be_answered<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let ((a, a_address), (b, b_address)) = (rig.bind(), rig.bind());
    rig.send_to(a, b"ping", b_address).unwrap();
    rig.until("it arrives", |probe| !probe[b].datagrams.is_empty());
    assert_eq!(rig.end(b).datagrams, [(b"ping".to_vec(), a_address, false)]);
    rig.send_to(b, b"pong", a_address).unwrap();
    rig.until("the answer arrives", |probe| !probe[a].datagrams.is_empty());
    assert_eq!(rig.end(a).datagrams, [(b"pong".to_vec(), b_address, false)]);
    rig.finish();
}

pub fn only_a_datagram_past_the_input_limit_is_truncated<P: Platform>() {
    let mut rig = Rig::<P>::with(4096, Config::new().input_limit(100));
    rig.probe().datagram_bytes = Some(100);
    let ((a, sender), (b, receiver)) = (rig.bind(), rig.bind());
    let bytes = pattern(101, 0);
    for (sent, len) in [0, 100, 101].into_iter().enumerate() {
        rig.send_to(a, &bytes[..len], receiver).unwrap();
        rig.until("it arrives", |probe| probe[b].datagrams.len() > sent);
    }
    let expected = [(0, false), (100, false), (100, true)];
    assert_eq!(rig.end(b).datagrams, expected.map(|(n, cut)| (bytes[..n].to_vec(), sender, cut)));
    rig.finish();
}

pub fn a_datagram_socket_outlives_a_dead_peer<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let ((a, a_address), (b, _)) = (rig.bind(), rig.bind());
    let dead = rig.platform.dead_address();
    rig.send_to(a, b"anyone?", dead).unwrap();
    rig.idle();
    rig.send_to(b, b"still there?", a_address).unwrap();
    rig.until("it arrives", |probe| !probe[a].datagrams.is_empty());
    assert!(!rig.end(a).is_closed());
    rig.finish();
}

pub fn a_paused_datagram_socket_keeps_what_arrives<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let ((a, _), (b, receiver)) = (rig.bind(), rig.bind());
    rig.order(b, Order::Pause);
    rig.send_to(a, b"later", receiver).unwrap();
    assert!(rig.idle() < 20);
    assert_eq!(rig.end(b).datagrams, []);
    rig.order(b, Order::Resume);
    rig.until("it arrives", |probe| probe[b].datagrams.len() == 1);
    rig.finish();
}

pub fn a_datagram_that_could_never_be_sent_is_too_large<P: Platform>() {
    let mut rig = Rig::<P>::new();
    let (socket, address) = rig.bind();
    assert_eq!(rig.send_to(socket, &[0; 70_000], address), Err(Error::TooLarge));
    rig.finish();
}
