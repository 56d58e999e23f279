//! Frames that are lost or repeated, and peers that are absent, slow or gone.

use crate::fixture::{Seen, millis};
use crate::lan::{SERVICE, Site, reset};
use ioratio_core::{Error, Options};
use smoltcp::socket::tcp::State;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::net::SocketAddrV4;
use std::rc::Rc;
use support::chip;
use support::lan::{ABSENT, BOARD, tcp_segment};

const NOBODY: SocketAddrV4 = SocketAddrV4::new(ABSENT, 80);

/// A client comes and goes, which leaves the listening socket in front of the others in turn.
fn shuffle_sockets(site: &mut Site, clients: usize) {
    for _ in 0..clients {
        let (host, _) = site.accept_client();
        site.lan.host(host).socket().close();
        site.run(2000);
    }
}

#[test]
fn a_client_connects_whichever_frames_of_its_handshake_are_lost() {
    for (earlier_clients, pattern) in (0..3).flat_map(|count| (0..32).map(move |it| (count, it))) {
        let mut site = Site::listening::<4>(Options::new());
        shuffle_sockets(&mut site, earlier_clients);
        let mut pattern_left: u32 = pattern;
        site.lan.state().loses = Box::new(move |frame| {
            let is_lost = tcp_segment(frame).is_some() && pattern_left & 1 == 1;
            pattern_left >>= u32::from(tcp_segment(frame).is_some());
            is_lost
        });
        let host = site.new_client();
        let mut seen = site.run(40_000);
        site.lan.host(host).socket().send_slice(b"hello").unwrap();
        seen.extend(site.run(20_000));
        assert!(matches!(seen[..], [Seen::Accept(_)]), "{earlier_clients} {pattern:b}: {seen:?}");
        assert_eq!(site.event_loop.handler().input, b"hello");
    }
}

#[test]
fn a_syn_that_comes_again_long_after_leaves_its_connection_alone() {
    for earlier_clients in 0..3 {
        let mut site = Site::listening::<4>(Options::new());
        shuffle_sockets(&mut site, earlier_clients);
        let syn = Rc::new(RefCell::new(Vec::new()));
        let copy = syn.clone();
        site.lan.state().loses = Box::new(move |frame| {
            if tcp_segment(frame).is_some_and(|segment| segment.syn() && !segment.ack()) {
                copy.replace(frame.to_vec());
            }
            false
        });
        let (host, _) = site.accept_client();
        site.lan.inject(syn.take());
        site.run(100);
        site.lan.host(host).socket().send_slice(b"still here").unwrap();
        assert_eq!(site.run(60_000), []);
        assert_eq!(site.event_loop.handler().input, b"still here");
    }
}

#[test]
fn a_client_that_reboots_and_uses_the_same_port_gets_in() {
    for earlier_clients in 0..3 {
        let mut site = Site::listening::<4>(Options::new());
        shuffle_sockets(&mut site, earlier_clients);
        let (host, old) = site.accept_client();
        site.lan.host(host).connect(SERVICE, 5000);
        let seen = site.run(5000);
        assert!(matches!(seen[..], [first, Seen::Accept(_)] if first == reset(old)), "{seen:?}");
        assert_eq!(site.state_of(host), State::Established);
    }
}

#[test]
fn connects_to_absent_hosts_hold_up_no_other() {
    for head_start in [0, 300, 1000, 5300] {
        let mut site = Site::listening::<6>(Options::new());
        site.connect(NOBODY);
        site.connect(SocketAddrV4::new([127, 0, 0, 3].into(), 80));
        site.run(head_start);
        let (_, address) = site.new_server();
        let id = site.connect(address);
        assert_eq!(site.run(1100), [Seen::Connect(id)]);
    }
}

#[test]
fn an_absent_host_holds_up_neither_a_datagram_nor_a_connection_that_was_long_idle() {
    let mut site = Site::listening::<3>(Options::new());
    site.network().add_udp(chip::udp_socket()).unwrap();
    let (first, _) = site.accept_client();
    let (host, id) = site.accept_client();
    site.lan.host(first).socket().abort();
    // Long enough for smoltcp to forget every hardware address.
    site.run(100_000);
    site.connect(NOBODY);
    site.run(2300);
    let mut cx = site.event_loop.context();
    cx.write(id, &[b"after a while"]).unwrap();
    let socket = cx.bind((BOARD, 9), ()).unwrap();
    cx.send_to(socket, b"me", (BOARD, 9).into()).unwrap();
    assert_eq!(site.run(1100), [Seen::Datagram(2)]);
    assert_eq!(site.lan.host(host).take(), b"after a while");
}

#[test]
fn keep_alive_spares_a_live_peer_with_a_full_window_and_finds_it_when_it_goes() {
    let mut site = Site::listening::<2>(Options::new().keep_alive(millis(2000)));
    let (host, id) = site.accept_client();
    site.event_loop.context().write(id, &[&[0; 1000]]).unwrap();
    site.run(100);
    assert_eq!(site.run(1_000_000), []);
    site.lan.host(host).is_present = false;
    assert_eq!(site.run(200_000), [reset(id)]);
}

#[test]
fn a_keep_alive_of_any_length_works() {
    for time in [millis(0), millis(2), millis(u64::MAX)] {
        let mut site = Site::listening::<2>(Options::new().keep_alive(time));
        site.accept_client();
        site.lan.state().frames_sent = 0;
        assert_eq!(site.run(10_000), []);
        assert!(site.lan.state().frames_sent <= 10, "more than a probe a second");
    }
}

#[test]
fn the_first_local_port_follows_from_the_seed() {
    let first_port = |seed| {
        let mut site = Site::listening::<2>(Options::new());
        site.network().seed_ports(seed);
        let id = site.connect(NOBODY);
        site.event_loop.context().local_address(id).unwrap().port()
    };
    let ports = BTreeSet::from_iter((0..20).map(first_port));
    assert!(ports.len() == 20 && ports.iter().all(|&port| port >= 0xC000), "{ports:?}");
}

#[test]
fn sockets_that_are_reserved_for_connects_outlast_a_crowd_of_clients() {
    let mut site = Site::listening::<6>(Options::new().max_connections(4));
    site.network().reserve_for_connects(1);
    for _ in 0..11 {
        site.new_client();
        site.run(10);
    }
    for _ in 0..3 {
        let (host, address) = site.new_server();
        let id = site.connect(address);
        assert_eq!(site.run(1100), [Seen::Connect(id)]);
        site.event_loop.context().close(id).unwrap();
        site.lan.host(host).socket().close();
        assert_eq!(site.run(100), [Seen::Close(id, None)]);
    }
}

/// A new client tries once a second. Returns after how many it is accepted.
fn seconds_until_served(site: &mut Site) -> usize {
    let host = site.new_client();
    let is_served = |site: &mut Site| {
        if site.state_of(host) == State::Closed {
            site.lan.host(host).connect(SERVICE, 5001);
        }
        let _ = site.lan.host(host).socket().send_slice(b"?");
        site.run(1000);
        !site.event_loop.handler().input.is_empty()
    };
    (1..100).find(|_| is_served(site)).expect("never served")
}

#[test]
fn clients_that_vanish_are_found_soon_when_another_waits_or_is_refused() {
    for (clients, idle_millis) in [(6, 0), (4, 0), (6, 100_000), (4, 100_000)] {
        for limit in [4, 6].into_iter().filter(|&limit| limit <= clients) {
            let mut site = Site::listening::<6>(Options::new().max_connections(limit));
            let hosts = Vec::from_iter((0..clients).map(|_| (site.new_client(), site.run(10)).0));
            site.run(idle_millis);
            hosts.iter().for_each(|&host| site.lan.host(host).is_present = false);
            let seconds = seconds_until_served(&mut site);
            assert!(seconds <= 14, "{clients} clients, a limit of {limit}: {seconds} s");
        }
    }
}

#[test]
fn clients_that_vanish_with_a_reply_on_its_way_are_found_too() {
    let mut site = Site::listening::<2>(Options::new());
    for (host, id) in [(); 2].map(|()| site.accept_client()) {
        site.lan.host(host).is_present = false;
        site.event_loop.context().write(id, &[b"reply"]).unwrap();
    }
    let seconds = seconds_until_served(&mut site);
    assert!(seconds <= 23, "{seconds} s");
}

#[test]
fn live_clients_outlast_the_search_for_dead_ones() {
    // So that only the search sends probes.
    let mut site = Site::listening::<4>(Options::new().keep_alive(std::time::Duration::MAX));
    let [(dead, dead_id), _silent, _other, (_, stuffed)] = [(); 4].map(|()| site.accept_client());
    site.event_loop.context().write(stuffed, &[&[0; 1000]]).unwrap();
    site.run(100_000);
    site.lan.host(dead).is_present = false;
    site.new_client();
    assert_eq!(site.run(300_000), [reset(dead_id)]);
    site.lan.state().frames_sent = 0;
    site.run(60_000);
    assert!(site.lan.state().frames_sent <= 3, "the search has not ended");
}

#[test]
fn input_that_is_unread_when_both_ends_have_closed_is_kept() {
    let mut site = Site::listening::<2>(Options::new());
    let (host, id) = site.accept_client();
    site.event_loop.context().pause(id).unwrap();
    site.event_loop.context().end_output(id).unwrap();
    site.run(100);
    site.lan.host(host).socket().send_slice(b"last words").unwrap();
    site.lan.host(host).socket().close();
    assert_eq!(site.run(60_000), []);
    site.event_loop.context().resume(id).unwrap();
    assert_eq!(site.run(100), [Seen::Close(id, None)]);
    assert_eq!(site.event_loop.handler().input, b"last words");
}

#[test]
fn a_close_after_the_peers_end_waits_until_its_last_bytes_have_arrived() {
    for (outage_millis, cause) in [(2000, None), (100_000, Some(Error::TimedOut))] {
        let mut site = Site::listening::<2>(Options::new());
        let (host, id) = site.accept_client();
        site.lan.state().loses =
            Box::new(|frame| tcp_segment(frame).is_some_and(|it| !it.payload().is_empty()));
        site.event_loop.context().write(id, &[b"reply"]).unwrap();
        site.lan.host(host).socket().close();
        let mut seen = site.run(outage_millis);
        assert_eq!(seen.is_empty(), cause.is_none());
        site.lan.state().loses = Box::new(|_| false);
        seen.extend(site.run(5000));
        assert_eq!(seen, [Seen::Close(id, cause)]);
        assert_eq!(site.lan.host(host).take() == b"reply", cause.is_none());
    }
}

/// smoltcp cuts such a segment to its window, and still takes its FIN.
#[test]
fn an_end_behind_bytes_that_did_not_fit_is_a_reset_and_not_an_end() {
    let mut site = Site::listening::<2>(Options::new());
    let (host, id) = site.accept_client();
    site.event_loop.context().pause(id).unwrap();
    let (sender, sent) = std::sync::mpsc::channel();
    site.lan.state().loses = Box::new(move |frame| {
        if tcp_segment(frame).is_some_and(|segment| segment.payload().len() == 1000) {
            sender.send(frame.to_vec()).unwrap();
        }
        false
    });
    for _ in 0..2 {
        site.lan.host(host).socket().send_slice(&[7; 1000]).unwrap();
        site.run(100);
    }

    let mut frame = sent.try_iter().last().unwrap();
    let mut segment = smoltcp::wire::TcpPacket::new_unchecked(&mut frame[34..]);
    segment.set_seq_number(segment.seq_number() + 1000);
    segment.set_fin(true);
    segment.fill_checksum(&site.lan.host(host).address.into(), &(*SERVICE.ip()).into());
    site.lan.state().loses = Box::new(|_| false);
    site.lan.inject(frame);
    site.run(100);
    site.event_loop.context().resume(id).unwrap();
    assert_eq!(site.run(100), [reset(id)]);
}

#[test]
fn by_default_a_silent_peer_stays_and_one_that_has_vanished_is_found() {
    let mut site = Site::listening::<4>(Options::new());
    let (client, accepted) = site.accept_client();
    let (server, address) = site.new_server();
    let outgoing = site.connect(address);
    assert_eq!(site.run(1_000_000), [Seen::Connect(outgoing)]);
    for (host, id) in [(client, accepted), (server, outgoing)] {
        site.lan.host(host).is_present = false;
        assert_eq!(site.run(245_000), [reset(id)]);
    }
}

#[test]
fn with_keep_alive_off_a_silent_peer_is_never_probed() {
    let mut site = Site::listening::<2>(Options::new().keep_alive(std::time::Duration::MAX));
    site.accept_client();
    site.lan.state().frames_sent = 0;
    assert_eq!(site.run(40_000_000), []);
    assert_eq!(site.lan.state().frames_sent, 0);
}
