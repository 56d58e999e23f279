//! The TCP side: framing, fairness, a full queue, and clients that misbehave or leave.

use crate::frames::*;
use crate::rig::*;
use ioratio_std::sim::Peer;
use ioratio_std::{Capacity, Idle, Shutdown, Timeouts};

fn pipeline(client: &Peer, unit: u8, count: u16, registers: u16) {
    client.send(&(0..count).flat_map(|n| tcp(n, &read(unit, n, registers))).collect::<Vec<_>>());
}

/// Replies to this many reads as a healthy device. Returns their units.
fn serve_reads(rig: &mut Rig, count: usize) -> Vec<u8> {
    let mut serve = || {
        rig.sim.run_until(|_| rig.line.available() == 8);
        let request = rig.line.take();
        rig.say(&rtu(&reply(&request[..6])));
        request[0]
    };
    let units = (0..count).map(|_| serve()).collect();
    rig.sim.run_for(ms(10));
    units
}

fn answers(client: &Peer) -> Vec<(u16, Vec<u8>)> {
    let mut bytes = client.take();
    std::iter::from_fn(|| take_tcp(&mut bytes)).collect()
}

#[test]
fn requests_may_be_pipelined_and_split_anywhere() {
    let (first, second) = (read(1, 1, 1), write(2, 3, 4));
    let stream = [tcp(0xFFFF, &first), tcp(0, &second)].concat();
    for cut in 1..stream.len() {
        let mut rig = Rig::new();
        let [client] = rig.clients();
        client.send(&stream[..cut]);
        client.send_after(ms(1), &stream[cut..]);
        for (transaction, request) in [(0xFFFF, &first), (0, &second)] {
            rig.serve(request);
            rig.expect_answer(&client, transaction, &reply(request));
        }
    }
}

#[test]
fn clients_take_turns_on_the_bus() {
    let mut rig = Rig::new();
    let clients = rig.clients::<3>();
    for (unit, count) in [(1, 5), (2, 2), (3, 1)] {
        pipeline(&clients[usize::from(unit) - 1], unit, count, 1);
        rig.sim.run_for(ms(1));
    }
    for (unit, address) in [(1, 0), (2, 0), (3, 0), (1, 1), (2, 1), (1, 2), (1, 3), (1, 4)] {
        rig.serve(&read(unit, address, 1));
    }
}

#[test]
fn a_client_that_does_not_read_loses_no_answer_and_delays_nobody() {
    let mut rig = Rig::with(SETUP.window_bytes(64), SETTINGS);
    let [deaf, other] = rig.clients();
    deaf.pause();
    pipeline(&deaf, 1, 300, 100);
    let mut served = 0;
    let mut serve_for = |rig: &mut Rig, time| {
        for _ in 0..time {
            rig.sim.run_for(ms(5));
            if rig.line.available() == 8 {
                rig.line.send(&rtu(&reply(&rig.line.take()[..6])));
                served += 1;
            }
        }
        served
    };
    assert!(serve_for(&mut rig, 400) <= 4, "it gets no more of the bus than it has room for");
    let asked = rig.sim.now();
    assert_eq!(rig.round_trip(&other, &read(2, 0, 125)).start, asked);

    deaf.resume();
    serve_for(&mut rig, 8000);
    let answers = answers(&deaf);
    assert_eq!(answers.len(), 300);
    for (n, (transaction, message)) in (0..).zip(answers) {
        let request = read(1, n, 100);
        assert_eq!(transaction, n);
        assert_eq!(message, reply(&request));
    }
}

#[test]
fn the_reply_for_a_client_that_left_reaches_nobody_else() {
    let mut rig = Rig::new();
    let ([leaver], theirs, ours) = (rig.clients(), read(1, 10, 1), read(1, 20, 1));
    leaver.send(&[tcp(1, &theirs), tcp(2, &write(1, 0, 0))].concat());
    rig.expect_request(&theirs);
    leaver.reset();
    rig.sim.run_for(ms(1));
    // It gets the same slot of the loop, and uses the same transaction id.
    let [newcomer] = rig.clients();
    newcomer.send(&tcp(1, &ours));
    rig.sim.run_for(ms(50));
    let replied = rig.say(&rtu(&reply(&theirs)));
    assert_eq!(rig.serve(&ours).start, replied + GAP);
    rig.expect_answer(&newcomer, 1, &reply(&ours));
    rig.sim.run_for(ms(1000));
    assert_eq!((rig.line.available(), newcomer.available()), (0, 0));
}

#[test]
fn a_client_that_half_closes_gets_its_answers_and_then_the_end() {
    let mut rig = Rig::new();
    let [client] = rig.clients();
    pipeline(&client, 1, 2, 1);
    client.end_output();
    for n in 0..2 {
        rig.serve(&read(1, n, 1));
        rig.expect_answer(&client, n, &reply(&read(1, n, 1)));
    }
    rig.sim.run_for(ms(1));
    assert!(client.has_ended());
}

#[test]
fn a_malformed_header_closes_that_client_only() {
    for header in [
        &[0, 1, 0, 1][..],
        &[0, 1, 0, 0, 0, 0],
        &[0, 1, 0, 0, 0, 1, 1],
        &[0, 1, 0, 0, 0, 255],
        b"GET / HTTP/1.1\r\n",
    ] {
        let mut rig = Rig::new();
        let [bad, good] = rig.clients();
        bad.send(header);
        rig.round_trip(&good, &read(1, 0, 1));
        assert!(bad.error().is_some() && bad.available() == 0, "{header:?}");
    }
}

#[test]
fn a_function_that_no_request_can_have_stays_off_the_bus() {
    let mut rig = Rig::new();
    let [client] = rig.clients();
    for function in [0x00, 0x83] {
        client.send(&tcp(1, &[1, function, 2]));
        rig.expect_answer(&client, 1, &[1, function | 0x80, 0x01]);
    }
    rig.round_trip(&client, &read(1, 0, 1));
}

#[test]
fn the_idle_timeout_spares_the_port_and_a_client_that_waits() {
    let config = CONFIG.timeouts(Timeouts::new().idle(Idle::All, ms(30)));
    let mut rig = Rig::with(SETUP.config(config), SETTINGS);
    let ([idle, waiting], request) = (rig.clients(), read(9, 0, 1));
    waiting.send(&tcp(1, &request));
    rig.expect_answer(&waiting, 1, &exception(&request, NO_RESPONSE));
    assert!(idle.has_ended() && !waiting.has_ended());
    rig.sim.run_for(ms(40));
    assert!(waiting.has_ended() && rig.line.is_open());
}

#[test]
fn a_shutdown_answers_the_requests_that_were_taken() {
    let mut rig = Rig::new();
    let [client, idle] = rig.clients();
    pipeline(&client, 1, 2, 1);
    rig.sim.run_for(ms(1));
    rig.sim.context().shut_down(Shutdown::within(ms(10_000)));
    for n in 0..2 {
        rig.serve(&read(1, n, 1));
        rig.expect_answer(&client, n, &reply(&read(1, n, 1)));
    }
    rig.sim.run_until(|sim| sim.outcome().is_some());
    let report = rig.sim.outcome().unwrap().unwrap();
    assert!(!report.timed_out() && report.connections_cut() == 0);
    assert!(client.has_ended() && idle.has_ended());
}

#[test]
fn a_client_that_pipelines_is_slowed_down_and_served_in_order() {
    let mut rig = Rig::new();
    let [greedy, modest] = rig.clients();
    pipeline(&greedy, 1, 200, 1);
    greedy.end_output();
    rig.sim.run_for(ms(1));
    assert_eq!(answers(&greedy), []);
    modest.send(&tcp(1, &read(2, 0, 1)));
    assert_eq!(serve_reads(&mut rig, 201)[..3], [1, 2, 1]);
    assert_eq!(answers(&greedy), (0..200).map(|n| (n, reply(&read(1, n, 1)))).collect::<Vec<_>>());
    assert!(greedy.has_ended());
}

#[test]
fn more_clients_than_the_queue_holds_all_get_their_turns() {
    const CROWD: usize = QUEUE * 3;
    let mut rig = Rig::with(SETUP.capacity(Capacity::new().connections(CROWD + 1)), SETTINGS);
    let address = ([127, 0, 0, 1], 503);
    rig.sim.context().listen(address).unwrap();
    let crowd: Vec<_> = (0..CROWD).map(|_| rig.sim.connect(address)).collect();
    (1..).zip(&crowd).for_each(|(unit, client)| pipeline(client, unit, 20, 1));
    rig.sim.run_for(ms(1));
    // One that leaves while it waits for room holds nobody up.
    crowd[QUEUE + 5].reset();

    let early = serve_reads(&mut rig, CROWD * 3);
    let is_served = |unit: &u8| early.contains(unit) || usize::from(*unit) == QUEUE + 6;
    assert!((1..=CROWD as u8).all(|unit| is_served(&unit)), "{early:?}");
    let from_the_leaver = |unit: &&u8| usize::from(**unit) == QUEUE + 6;
    let mut left = (CROWD - 1) * 20 - early.len() + early.iter().filter(from_the_leaver).count();
    while left > 0 {
        left -= 1 - serve_reads(&mut rig, 1).iter().filter(from_the_leaver).count();
    }
    for (unit, client) in (1..).zip(&crowd).filter(|(unit, _)| !from_the_leaver(&unit)) {
        let due: Vec<_> = (0..20).map(|n| (n, reply(&read(unit, n, 1)))).collect();
        assert_eq!(answers(client), due);
    }
}

#[test]
fn a_request_that_has_waited_too_long_gets_an_exception_and_is_never_sent() {
    let mut rig = Rig::with_options(OPTIONS.max_wait(ms(150)));
    let ([a, b], dead, writing) = (rig.clients(), read(9, 0, 1), write(1, 2, 3));
    let asked = rig.sim.now();
    a.send(&[tcp(1, &dead), tcp(2, &writing)].concat());
    rig.expect_request(&dead);
    let queued = rig.sim.now();
    b.send(&tcp(1, &writing));
    assert_eq!(rig.expect_answer(&b, 1, &exception(&writing, NO_RESPONSE)), queued + ms(150));
    rig.sim.run_for(asked + TIMEOUT * 5 - rig.sim.now());
    let refusals = [(1, exception(&dead, NO_RESPONSE)), (2, exception(&writing, NO_RESPONSE))];
    assert_eq!((answers(&a), rig.line.available()), (refusals.into(), 0));
}

#[test]
fn a_request_that_no_device_could_answer_gets_an_exception_at_once() {
    let mut rig = Rig::new();
    let [client] = rig.clients();
    let start = rig.sim.now();
    for (request, code) in [
        (read(0, 0, 1), ILLEGAL_FUNCTION),
        (vec![0, 0x2B, 0x0E, 1, 0], ILLEGAL_FUNCTION),
        (vec![0, 0x08, 0, 0x0B, 0, 0], ILLEGAL_FUNCTION),
        (read(248, 0, 1), NO_PATH),
        (write(255, 0, 1), NO_PATH),
    ] {
        client.send(&tcp(1, &request));
        assert_eq!(rig.expect_answer(&client, 1, &exception(&request, code)), start);
    }
    rig.round_trip(&client, &read(247, 0, 1));
}
