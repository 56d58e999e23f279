//! Adapters that hand back what is sent.

use crate::frames::*;
use crate::rig::*;
use ioratio_gateway::BusOptions;
use ioratio_std::sim::Peer;

const ECHOING: BusOptions = OPTIONS.adapter_echo(true).back_off(false);

/// The device carries the request out, refuses it, and is not there.
#[track_caller]
fn assert_only_the_device_is_heard(rig: &mut Rig, client: &Peer, request: &[u8], reply: &[u8]) {
    let (echo, refusal) = (rtu(request), exception(request, 2));
    rig.echoes = true;
    assert_eq!(rig.answer_to(client, request, &[&echo, &rtu(reply)]), reply);
    assert_eq!(rig.answer_to(client, request, &[&[echo.clone(), rtu(&refusal)].concat()]), refusal);
    for glitch in [&[][..], &[0]] {
        let answer = rig.answer_to(client, request, &[&echo[..3], &echo[3..], glitch]);
        assert_eq!(answer, exception(request, NO_RESPONSE));
    }
}

fn exchanges() -> Vec<(Vec<u8>, Vec<u8>)> {
    let own = [(vec![1, 0x41, 9], vec![1, 0x41, 8, 8]), (vec![1, 0x41, 9], vec![1, 0x41, 9])];
    // With a zero behind it, the echo of a read of two registers at 0x0400 is a valid reply.
    [public_exchanges(1, 0x0400, &[1, 2, 3, 4]), own.into()].concat()
}

#[test]
fn with_the_setting_an_echo_is_never_the_reply() {
    for (request, reply) in exchanges() {
        let mut rig = Rig::with_options(ECHOING);
        let [client] = rig.clients();
        let answer = rig.answer_to(&client, &request, &[&rtu(&request)]);
        assert_eq!(answer, exception(&request, NO_RESPONSE));
        assert_only_the_device_is_heard(&mut rig, &client, &request, &reply);
    }
}

#[test]
fn without_the_setting_any_exchange_that_is_answered_proves_the_echo() {
    for (request, reply) in exchanges() {
        let mut rig = Rig::new();
        let [client] = rig.clients();
        assert_only_the_device_is_heard(&mut rig, &client, &request, &reply);
    }
}

#[test]
fn a_first_write_that_is_refused_behind_its_echo_reports_the_refusal() {
    let mut rig = Rig::new();
    let ([client], request) = (rig.clients(), write(1, 2, 3));
    let refusal = exception(&request, 2);
    rig.echoes = true;
    assert_eq!(rig.answer_to(&client, &request, &[&rtu(&request), &[], &rtu(&refusal)]), refusal);
}

#[test]
fn the_echo_of_a_read_or_a_broadcast_proves_itself_with_no_device() {
    for proof in [read(8, 0, 1), write(0, 1, 1)] {
        let mut rig = Rig::new();
        let ([client], request) = (rig.clients(), write(9, 2, 3));
        client.send(&tcp(1, &proof));
        rig.expect_request(&proof);
        rig.say(&rtu(&proof));
        rig.sim.run_for(TIMEOUT * 2);
        client.take();
        let answer = rig.answer_to(&client, &request, &[&rtu(&request)]);
        assert_eq!(answer, exception(&request, NO_RESPONSE));
    }
}

#[test]
fn an_echo_that_could_be_read_as_values_is_never_delivered() {
    let coils = vec![1, 0x01, 3, 0, 0, 24];
    let mut reads = (1..=247).flat_map(|unit| (0x0200..0x0300).map(move |at| read(unit, at, 1)));
    let register = reads.find(|it| rtu(it).starts_with(&rtu(&it[..5])));
    for request in [coils, register.unwrap(), read(1, 0x0400, 2), vec![1, 0x07]] {
        let mut rig = Rig::new();
        let [client] = rig.clients();
        let answer = rig.answer_to(&client, &request, &[&rtu(&request), &[0]]);
        assert_eq!(answer, exception(&request, NO_RESPONSE));
    }
}

#[test]
fn a_damaged_echo_is_not_taken_for_the_lack_of_one() {
    let mut rig = Rig::new();
    let ([client], reading, writing) = (rig.clients(), read(1, 0, 1), write(9, 2, 3));
    for echo in [rtu(&reading), vec![0x55; 8]] {
        let answer = rig.answer_to(&client, &reading, &[&echo, &rtu(&reply(&reading))]);
        assert_eq!(answer, reply(&reading));
    }
    let answer = rig.answer_to(&client, &writing, &[&rtu(&writing)]);
    assert_eq!(answer, exception(&writing, NO_RESPONSE));
}

#[test]
fn on_an_echoing_line_no_write_to_an_absent_unit_is_confirmed() {
    for (request, _) in public_exchanges(9, 1, &[2, 3]) {
        let mut rig = Rig::just_opened(SETUP, SETTINGS);
        let [client] = rig.clients();
        for _ in 0..20 {
            client.send(&tcp(1, &request));
            rig.sim.run_until(|_| {
                rig.line.send(&rig.line.take());
                client.available() > 0
            });
            assert_eq!(client.take(), tcp(1, &exception(&request, NO_RESPONSE)));
            rig.sim.run_for(TIMEOUT * 16);
        }
    }
}

#[test]
fn with_no_echo_one_read_goes_before_the_first_write_and_none_waits_for_a_timeout() {
    let mut rig = Rig::just_opened(SETUP, SETTINGS);
    let ([client], request) = (rig.clients(), write(1, 7, 0));
    client.send(&tcp(1, &request));
    rig.serve(&read(1, 7, 1));
    let replied = rig.serve(&request).end;
    assert_eq!(rig.expect_answer(&client, 1, &request), replied);
    assert_eq!(rig.round_trip(&client, &write(2, 0, 0)).end, rig.sim.now());
}

#[test]
fn a_device_that_answers_no_read_has_its_first_write_confirmed() {
    let mut rig = Rig::just_opened(SETUP, SETTINGS);
    let ([client], request) = (rig.clients(), write(1, 7, 0));
    client.send(&tcp(1, &request));
    rig.expect_request(&read(1, 7, 1));
    rig.serve(&request);
    rig.expect_answer(&client, 1, &request);
    rig.sim.run_for(TIMEOUT * 10);
    rig.round_trip(&client, &request);
}

#[test]
fn an_echo_is_looked_for_again_once_the_port_was_lost_or_the_line_was_cut() {
    for loses_port in [true, false] {
        let mut rig = if loses_port { Rig::new().warmed_up() } else { Rig::new() };
        let ([client], request) = (rig.clients(), write(9, 2, 3));
        if loses_port {
            rig.line.unplug();
            rig.line.plug_in();
        } else {
            rig.answer_to(&client, &read(1, 0, 1), &[]);
        }
        rig.sim.run_for(TIMEOUT * 3);
        rig.echoes = true;
        let answer = rig.answer_to(&client, &request, &[&rtu(&request)]);
        assert_eq!(answer, exception(&request, NO_RESPONSE));
    }
}
