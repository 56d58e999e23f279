//! Devices that fail to answer: retries and backing off.

use crate::frames::*;
use crate::rig::*;
use ioratio_gateway::Settings;
use ioratio_std::sim::Peer;

#[track_caller]
fn ignore(rig: &mut Rig, client: &Peer, request: &[u8]) {
    client.send(&tcp(1, request));
    rig.expect_answer(client, 1, &exception(request, NO_RESPONSE));
    assert!(!rig.line.take().is_empty(), "the device was not asked");
}

#[test]
fn a_request_is_retried_as_often_as_set() {
    let mut rig = Rig::with(SETUP, Settings { retries: 1, ..SETTINGS });
    let ([client], request) = (rig.clients(), read(1, 0, 1));
    client.send(&[tcp(1, &request), tcp(2, &request)].concat());
    rig.expect_request(&request);
    rig.serve_probe();
    rig.serve(&request);
    rig.expect_answer(&client, 1, &reply(&request));
    rig.expect_request(&request);
    rig.serve_probe();
    let sent = rig.expect_request(&request).end;
    assert_eq!(rig.expect_answer(&client, 2, &exception(&request, NO_RESPONSE)), sent + TIMEOUT);
}

#[test]
fn a_device_that_keeps_failing_is_backed_off_until_it_answers() {
    let mut rig = Rig::new();
    let ([client], request) = (rig.clients(), read(9, 0, 1));
    let failure = exception(&request, NO_RESPONSE);
    for rest in [1, 1, 4, 8, 16, 16] {
        client.send(&tcp(1, &request));
        rig.next_frame();
        let timed_out = rig.expect_answer(&client, 1, &failure);
        if rest > 1 {
            rig.sim.run_for(TIMEOUT * rest - ms(1));
            client.send(&tcp(2, &request));
            assert_eq!(rig.expect_answer(&client, 2, &failure) + ms(1), timed_out + TIMEOUT * rest);
            rig.sim.run_for(ms(1));
        }
    }
    client.send(&tcp(2, &request));
    rig.sim.run_until(|_| {
        if rig.line.available() == 8 {
            rig.line.send(&rtu(&reply(&rig.line.take()[..6])));
        }
        client.available() > 0
    });
    rig.expect_answer(&client, 2, &reply(&request));
    client.send(&tcp(3, &request));
    rig.expect_request(&request);
    rig.expect_answer(&client, 3, &failure);
    rig.round_trip_after_probe(&client, &request);
}

#[test]
fn clients_of_the_other_devices_barely_notice_one_that_is_switched_off() {
    // Two clients each poll a device as fast as they can for a minute.
    let polls_beside = |other_unit: u8| {
        let mut rig = Rig::new();
        let ([ours, other], mut polls) = (rig.clients(), 0);
        let end = rig.sim.now() + ms(60_000);
        ours.send(&tcp(1, &read(1, 0, 1)));
        if other_unit != 0 {
            other.send(&tcp(1, &read(other_unit, 0, 1)));
        }
        rig.sim.run_until(|sim| {
            if rig.line.available() == 8 && rig.line.take()[0] == 1 {
                rig.line.send_after(ms(30), &rtu(&reply(&read(1, 0, 1))));
            }
            if !ours.take().is_empty() {
                polls += 1;
                ours.send(&tcp(1, &read(1, 0, 1)));
            }
            if !other.take().is_empty() {
                other.send_after(ms(10), &tcp(1, &read(other_unit, 0, 1)));
            }
            sim.now() >= end
        });
        polls
    };
    let (alone, beside_a_dead_one) = (polls_beside(0), polls_beside(9));
    assert!(beside_a_dead_one * 100 >= alone * 92, "{beside_a_dead_one} polls against {alone}");
}

#[test]
fn backing_off_does_not_cut_the_retries_short() {
    let (settings, options) = (Settings { retries: 5, ..SETTINGS }, OPTIONS.max_wait(ms(100)));
    let mut rig = Rig::build(SETUP, settings, |gateway| gateway.with_options(options));
    let ([client], request) = (rig.clients(), read(9, 0, 1));
    client.send(&tcp(1, &request));
    rig.expect_answer(&client, 1, &exception(&request, NO_RESPONSE));
    assert_eq!(rig.line.take().len(), rtu(&request).len() * 6);
}

#[test]
fn one_ignored_function_does_not_back_off_the_others() {
    let mut rig = Rig::new();
    let [curious, reader] = rig.clients();
    for _ in 0..3 {
        assert_eq!(rig.answer_to(&curious, &[1, 0x11], &[]), [1, 0x91, NO_RESPONSE]);
    }
    curious.send(&tcp(2, &[1, 0x11]));
    rig.expect_answer(&curious, 2, &[1, 0x91, NO_RESPONSE]);
    assert_eq!(rig.line.available(), 0);
    rig.round_trip(&reader, &read(1, 0, 1));
}

#[test]
fn a_device_is_backed_off_for_the_functions_that_it_has_ignored_and_no_others() {
    let mut rig = Rig::new();
    let ([client], reading) = (rig.clients(), read(1, 0, 1));
    for request in [&reading[..], &[1, 0x11], &[1, 0x2B, 0x0E, 1, 0]] {
        ignore(&mut rig, &client, request);
    }
    client.send(&tcp(2, &reading));
    rig.expect_answer(&client, 2, &exception(&reading, NO_RESPONSE));
    assert_eq!(rig.line.available(), 0);
    let writing = write(1, 0, 0);
    assert_eq!(rig.answer_to(&client, &writing, &[&rtu(&writing)]), writing);
    rig.round_trip(&client, &reading);
}

#[test]
fn with_backing_off_turned_off_every_request_is_sent() {
    let mut rig = Rig::with_options(OPTIONS.back_off(false));
    let ([client], request) = (rig.clients(), read(1, 0, 1));
    (0..6).for_each(|_| ignore(&mut rig, &client, &request));
    let timed_out = rig.sim.now();
    client.send(&tcp(1, &request));
    assert_eq!(rig.serve_probe(), timed_out + TIMEOUT);
}
