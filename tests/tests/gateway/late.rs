//! Replies that come late, and the reads with which the gateway tells them from later ones.

use crate::frames::*;
use crate::rig::*;
use ioratio_std::sim::Peer;

#[track_caller]
fn time_out(rig: &mut Rig, client: &Peer, request: &[u8]) {
    client.send(&tcp(1, request));
    rig.expect_request(request);
    rig.expect_answer(client, 1, &exception(request, NO_RESPONSE));
}

#[test]
fn a_late_reply_or_exception_is_not_given_for_the_next_request_however_late_it_is() {
    let (first, second) = (read(1, 10, 1), read(1, 20, 1));
    for late in [reply(&first), exception(&first, 4)] {
        let mut rig = Rig::new();
        let [client] = rig.clients();
        time_out(&mut rig, &client, &first);
        rig.sim.run_for(ms(3_600_000));
        client.send(&tcp(2, &second));
        let probe = rig.next_frame();
        rig.say(&rtu(&late));
        rig.sim.run_for(ms(10));
        assert_eq!(client.available(), 0);
        rig.say(&rtu(&reply(&probe)));
        assert_eq!(
            rig.answer_after_probes(&client, &second, &[&rtu(&reply(&second))]),
            reply(&second)
        );
    }
}

#[test]
fn a_late_confirmation_does_not_confirm_the_next_write() {
    let mut rig = Rig::new();
    let ([client], request) = (rig.clients(), [1, 0x10, 0, 3, 0, 1, 2, 8, 9]);
    time_out(&mut rig, &client, &request);
    client.send(&tcp(2, &[1, 0x10, 0, 3, 0, 1, 2, 0, 0]));
    assert_eq!(rig.next_frame(), read(1, 3, 1));
    rig.say(&rtu(&request[..6]));
    rig.expect_answer(&client, 2, &exception(&request, NO_RESPONSE));
}

#[test]
fn one_read_settles_a_lost_reply_and_a_healthy_bus_carries_only_requests() {
    let mut rig = Rig::new();
    let ([client], request) = (rig.clients(), read(1, 10, 1));
    time_out(&mut rig, &client, &request);
    client.send(&tcp(2, &request));
    for frame in [&read(1, 10, 2), &request] {
        rig.serve(frame);
    }
    rig.expect_answer(&client, 2, &reply(&request));
    for request in [request, write(1, 0, 0), write(2, 0, 0), read(3, 0, 1)] {
        rig.sim.run_for(GAP);
        let (asked, span) = (rig.sim.now(), rig.round_trip(&client, &request));
        assert_eq!((span.start, span.end), (asked, rig.sim.now()));
    }
}

#[test]
fn a_reply_to_the_ports_last_user_reaches_nobody() {
    let mut rig = Rig::just_opened(SETUP, SETTINGS);
    let ([client], request) = (rig.clients(), read(1, 20, 1));
    client.send(&tcp(1, &request));
    let probe = rig.next_frame();
    rig.say(&[rtu(&reply(&read(1, 10, 1))), rtu(&reply(&probe))].concat());
    rig.serve(&request);
    rig.expect_answer(&client, 1, &reply(&request));
    rig.round_trip(&client, &request);
}

#[test]
fn a_device_that_ignores_all_but_one_request_is_reached_again() {
    for (request, failures) in [(read(1, 10, 1), 4), (read(1, 10, 9), 4), (write(1, 10, 1), 6)] {
        let mut rig = Rig::with_options(OPTIONS.back_off(false));
        let [client] = rig.clients();
        rig.round_trip(&client, &read(2, 0, 1));
        time_out(&mut rig, &client, &request);
        let answers = [(); 8].map(|()| {
            client.send(&tcp(1, &request));
            rig.sim.run_until(|_| {
                if rig.line.available() == 8 && rig.line.take() == rtu(&request) {
                    rig.line.send(&rtu(&reply(&request)));
                }
                client.available() > 0
            });
            client.take() == tcp(1, &reply(&request))
        });
        assert_eq!(answers, std::array::from_fn(|n| n >= failures), "{request:?}");
    }
}
