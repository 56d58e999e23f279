//! What the gateway reports: its log, its trace and its counters.

use crate::frames::*;
use crate::rig::*;
use ioratio_gateway::{BusOptions, Counters, Event, LogFilter, Outcome};
use std::sync::mpsc::{Receiver, channel};

/// A rig with counters, and the lines of its log and its trace.
fn observed(options: BusOptions<'static>) -> (Rig, Receiver<String>, Receiver<String>) {
    let ((log, logged), (trace, traced)) = (channel(), channel());
    let mut filter = LogFilter::default();
    let observer = Box::leak(Box::new(move |now, event: Event<'_>| {
        let _ = match (event, filter.admit(now, &event)) {
            (Event::Sent(_) | Event::Heard(_), _) => trace.send(event.to_string()),
            (_, Some(0)) => log.send(event.to_string()),
            (_, Some(left_out)) => log.send(format!("{event}, after {left_out}")),
            (_, None) => Ok(()),
        };
    }));
    let counters = Box::leak(Box::<Counters>::default());
    let rig = Rig::build(SETUP, SETTINGS, |gateway| {
        gateway.with_options(options).observed_by(observer).counted_in(counters)
    });
    assert_eq!(lines(&logged), ["the port is open"]);
    (rig, logged, traced)
}

fn lines(receiver: &Receiver<String>) -> Vec<String> {
    receiver.try_iter().collect()
}

#[test]
fn each_way_to_end_is_counted_for_its_unit_and_each_fault_has_a_line() {
    let (mut rig, log, _) = observed(OPTIONS);
    let [client] = rig.clients();
    let own = vec![6, 0x41, 1];
    for (request, line, outcome, logged) in [
        (read(1, 0, 1), rtu(&reply(&read(1, 0, 1))), Outcome::Reply, None),
        (read(2, 0, 1), rtu(&[2, 0x83, 2]), Outcome::Exception, None),
        (read(3, 0, 1), vec![0], Outcome::Timeout, Some("timeout")),
        (read(4, 0, 1), vec![4, 3, 2, 0, 0, 0, 0], Outcome::BadCrc, Some("bad CRC")),
        (read(5, 0, 1), rtu(&reply(&read(5, 0, 2))), Outcome::WrongReply, Some("does not fit")),
        (
            own.clone(),
            [rtu(&own), vec![0]].concat(),
            Outcome::UnknownEnd,
            Some("two possible ends"),
        ),
    ] {
        rig.answer_to(&client, &request, &[&line]);
        let (counters, unit) = (rig.sim.handler().counters().unwrap(), request[0]);
        for &any in Outcome::ALL {
            assert_eq!(counters.get(unit, any), (any == outcome).into(), "{any:?} of {unit}");
        }
        assert!(counters.units().eq(1..=unit));
        match (&lines(&log)[..], logged) {
            ([], None) => {}
            ([line], Some(words)) if line.starts_with(&format!("unit {unit}, ")) => {
                assert!(line.contains(words), "{line}");
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn backing_off_an_echo_and_a_lost_port_have_their_lines() {
    let (mut rig, log, _) = observed(OPTIONS);
    let ([client], request) = (rig.clients(), read(9, 0, 1));
    rig.echoes = true;
    (0..3).for_each(|_| _ = rig.answer_to(&client, &request, &[&rtu(&request)]));
    rig.line.unplug();
    rig.sim.run_for(ms(5000));
    let (log, timeout) = (lines(&log), "unit 9, function 0x03: timeout, no reply");
    let echo = "the adapter echoes what is sent";
    assert_eq!(log[..5], [echo, timeout, timeout, timeout, "unit 9: backing off"]);
    assert_eq!(log[5..], ["connection reset; will keep trying", "not found; will keep trying"]);
}

#[test]
fn a_flood_of_one_fault_is_limited_and_counted_and_hides_no_other() {
    let (mut rig, log, _) = observed(OPTIONS);
    let [client] = rig.clients();
    client.send(&tcp(1, &read(250, 0, 1)).repeat(100));
    rig.sim.run_for(ms(100));
    client.take();
    rig.answer_to(&client, &read(9, 0, 1), &[]);
    let first = lines(&log);
    assert!(first.len() == 11 && first[10].contains("timeout"), "{first:?}");

    rig.sim.run_for(ms(1000));
    client.send(&tcp(1, &read(250, 0, 1)).repeat(5));
    rig.sim.run_for(ms(1));
    assert_eq!(lines(&log), [format!("{}, after 90", first[0])]);
    assert_eq!(rig.sim.handler().counters().unwrap().get(250, Outcome::Invalid), 105);
}

#[test]
fn the_trace_has_each_request_and_all_that_came_back_as_one_line() {
    let (mut rig, _, trace) = observed(OPTIONS);
    let [client] = rig.clients();
    rig.answer_to(&client, &[2, 0x07], &[&[0xFF], &rtu(&[2, 0x07, 0x6D])]);
    assert_eq!(lines(&trace), ["sent 02 07 41 12", "heard FF 02 07 6D 13 DD"]);
}
