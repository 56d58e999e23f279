//! The serial side: timing, broadcasts and a port that comes and goes.

use crate::frames::*;
use crate::rig::*;
use ioratio_gateway::Settings;
use ioratio_std::SerialPort;
use ioratio_std::sim::Call;
use std::time::Duration;

#[test]
fn the_largest_read_is_answered_whole_as_its_last_byte_arrives() {
    let mut rig = Rig::new();
    let ([client], request) = (rig.clients(), read(1, 0, 125));
    let asked = rig.sim.now();
    client.send(&tcp(7, &request));
    let span = rig.serve(&request);
    assert_eq!(span.start, asked);
    assert_eq!(rig.expect_answer(&client, 7, &reply(&request)), span.end);
}

#[test]
fn the_gap_before_a_request_is_three_and_a_half_characters() {
    for (baud, micros) in [(1200, 32_084), (9600, 4011), (19_200, 2006), (115_200, 1750)] {
        let mut rig = Rig::with(SETUP, Settings { port: SerialPort::new("bus", baud), ..SETTINGS });
        let ([a, b], request) = (rig.clients(), read(1, 0, 1));
        [&a, &b].iter().for_each(|client| client.send(&tcp(1, &request)));
        let (first, second) = (rig.serve(&request), rig.serve(&request));
        assert_eq!(second.start - first.end, Duration::from_micros(micros), "at {baud} baud");
    }
}

#[test]
fn noise_on_an_idle_line_is_dropped_and_starts_the_gap_again() {
    let mut rig = Rig::new();
    let ([client], request) = (rig.clients(), read(1, 5, 1));
    let noise_ends = rig.say(&rtu(&reply(&read(1, 9, 1))));
    rig.sim.run_for(ms(1));
    assert_eq!(rig.round_trip(&client, &request).start, noise_ends + GAP);
}

#[test]
fn a_silent_device_gives_an_exception_at_the_timeout_and_no_retry() {
    let mut rig = Rig::new().warmed_up();
    let ([client], request) = (rig.clients(), write(9, 1, 2));
    client.send(&tcp(1, &request));
    let sent = rig.expect_request(&request).end;
    assert_eq!(rig.expect_answer(&client, 1, &exception(&request, NO_RESPONSE)), sent + TIMEOUT);
    let selects = rig.sim.calls(Call::Select);
    rig.sim.run_for(ms(60_000));
    assert_eq!((rig.line.available(), client.available()), (0, 0));
    assert!(rig.sim.calls(Call::Select) - selects <= 3, "an idle gateway sleeps");
}

#[test]
fn a_reply_that_begins_in_time_may_end_after_the_timeout() {
    let mut rig = Rig::with(SETUP, Settings { port: SerialPort::new("bus", 1200), ..SETTINGS });
    let ([client], request) = (rig.clients(), read(1, 0, 125));
    client.send(&tcp(1, &request));
    rig.expect_request(&request);
    rig.line.send_after(TIMEOUT - rig.line.byte_time(), &rtu(&reply(&request)));
    rig.expect_answer(&client, 1, &reply(&request));
}

#[test]
fn a_late_reply_passes_before_its_device_is_asked_again() {
    let mut rig = Rig::new();
    let ([a, b], first, second) = (rig.clients(), read(1, 10, 1), read(1, 20, 1));
    a.send(&[tcp(1, &first), tcp(2, &second)].concat());
    let sent = rig.expect_request(&first).end;
    rig.line.send_after(TIMEOUT + ms(150), &rtu(&reply(&first)));
    rig.expect_answer(&a, 1, &exception(&first, NO_RESPONSE));
    assert_eq!(rig.round_trip(&b, &read(2, 0, 1)).start, sent + TIMEOUT, "others need not wait");
    assert_eq!(rig.serve_probe(), sent + TIMEOUT * 2);
    rig.serve(&second);
    rig.expect_answer(&a, 2, &reply(&second));
}

#[test]
fn a_broadcast_gets_no_answer_and_holds_the_bus_for_the_turnaround() {
    let mut rig = Rig::new();
    let ([client], broadcast) = (rig.clients(), write(0, 1, 2));
    client.send(&tcp(1, &broadcast));
    let sent = rig.expect_request(&broadcast).end;
    rig.say(&rtu(&broadcast));
    assert_eq!(rig.round_trip(&client, &read(1, 0, 1)).start, sent + SETTINGS.turnaround);
}

#[test]
fn a_line_that_never_falls_silent_gives_exceptions_and_then_recovers() {
    let mut rig = Rig::new();
    let ([client], request) = (rig.clients(), read(1, 0, 1));
    client.send(&[tcp(1, &request), tcp(2, &request)].concat());
    rig.expect_request(&request);
    // Every byte could be the start of the reply.
    let noise_ends = rig.say(&[1; 4000]);
    rig.expect_answer(&client, 1, &exception(&request, NO_RESPONSE));
    assert!(rig.expect_answer(&client, 2, &exception(&request, NO_RESPONSE)) < noise_ends);
    rig.sim.run_for(noise_ends - rig.sim.now());
    rig.round_trip_after_probe(&client, &request);
}

#[test]
fn a_missing_port_gives_an_exception_and_is_reopened_when_it_returns() {
    let mut rig = Rig::new();
    let ([a, b], request) = (rig.clients(), read(1, 0, 1));
    [&a, &b].iter().for_each(|client| client.send(&tcp(1, &request)));
    let lost = rig.expect_request(&request).end;
    rig.line.unplug();
    assert_eq!(rig.expect_answer(&a, 1, &exception(&request, NO_PATH)), lost);
    assert_eq!(rig.expect_answer(&b, 1, &exception(&request, NO_PATH)), lost);
    rig.sim.run_for(ms(3010));
    a.send(&tcp(2, &request));
    assert_eq!(rig.expect_answer(&a, 2, &exception(&request, NO_PATH)), lost + ms(3010));
    rig.line.plug_in();
    rig.sim.run_until(|_| rig.line.is_open());
    assert_eq!(rig.round_trip_after_probe(&a, &request), lost + ms(3250) + GAP);
}

#[test]
fn a_reply_from_before_the_port_was_reopened_reaches_nobody() {
    let mut rig = Rig::with(SETUP, Settings { response_timeout: ms(1000), ..SETTINGS });
    let ([client], first) = (rig.clients(), read(1, 10, 1));
    client.send(&tcp(1, &first));
    rig.expect_request(&first);
    rig.line.unplug();
    rig.line.plug_in();
    rig.line.send_after(ms(900), &rtu(&reply(&first)));
    rig.expect_answer(&client, 1, &exception(&first, NO_PATH));
    rig.sim.run_until(|_| rig.line.is_open());
    let late_reply = rig.sim.now() + ms(650);
    assert!(rig.round_trip_after_probe(&client, &read(1, 20, 1)) > late_reply);
}

#[test]
fn the_pause_lies_between_a_reply_and_the_next_request() {
    let mut rig = Rig::with_options(OPTIONS.pause(ms(900)));
    let ([client], request) = (rig.clients(), read(1, 0, 1));
    client.send(&[tcp(1, &request), tcp(2, &request)].concat());
    let (first, second) = (rig.serve(&request), rig.serve(&request));
    assert_eq!(second.start - first.end, ms(900));
}
