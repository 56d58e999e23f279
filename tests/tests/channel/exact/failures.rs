//! Failed connects, failing callbacks, lost keys, stale ids, and other connections' states.

use crate::puppet::*;
use ioratio_std::sim::Call;
use ioratio_std::{Activity, Error, Idle, Options, SerialPort, Timeouts};

const OOPS: Error = Error::Application(1);

#[test]
fn every_failed_connect_gets_one_close_with_its_state_and_cause() {
    let mut stage = Stage::new();
    let refused = stage.context().connect(UPSTREAM, 1).unwrap();
    let missing = stage.context().connect(SerialPort::new("none", 9600), 2).unwrap();
    assert_eq!(stage.context().write(missing, &[b"x"]), Err(Error::Closed));
    assert_eq!(stage.seen(refused), [Seen::Close(Some(Error::ConnectionRefused))]);
    assert_eq!(stage.seen(missing), [Seen::Close(Some(Error::NotFound))]);
    assert_eq!(stage.handler().last_states.iter().sum::<u32>(), 1 + 2);
}

#[test]
fn a_failing_callback_closes_only_its_own_connection_after_its_output() {
    let mut stage = Stage::new().reading(|cx, id, bytes| {
        cx.write(id, &[bytes])?;
        if bytes == b"bad" { Err(OOPS) } else { Ok(bytes.len()) }
    });
    let [(bad, bad_id), (good, _)] = [stage.client(), stage.client()];
    bad.send(b"bad");
    good.send(b"good");
    stage.run_for(ms(1000));
    assert_eq!(stage.seen(bad_id), [read(b"bad"), Seen::Close(Some(OOPS))]);
    assert_eq!(stage.handler().failures, [(Activity::Read, Some(bad_id), OOPS)]);
    assert!(bad.take() == b"bad" && bad.error() == Some(Error::ConnectionReset));
    assert!(good.take() == b"good" && !good.is_finished());
}

#[test]
fn taking_more_than_was_offered_is_a_failure_and_no_panic() {
    let mut stage = Stage::new().reading(|_, _, _| Ok(usize::MAX));
    let (client, id) = stage.client();
    client.send(b"x");
    client.end_output();
    assert_eq!(stage.seen(id), [read(b"x"), Seen::Close(Some(Error::InvalidArgument))]);
}

#[test]
fn a_refused_accept_delivers_its_farewell_and_gets_no_other_callback() {
    let mut stage = Stage::new().reacting(|cx, id, _| cx.write(id, &[b"busy"]).and(Err(OOPS)));
    let (client, id) = stage.client();
    client.send(b"request");
    client.end_output();
    assert_eq!((stage.seen(id), stage.context().metrics().connections()), (vec![], 0));
    assert!(client.take() == b"busy" && client.has_ended());
}

#[test]
fn a_rebuild_carries_connections_over_and_closes_one_that_it_cannot() {
    let mut stage = Stage::new().reading(echo);
    // The first key that is watched again is the one to fail.
    let listener = stage.listener;
    stage.context().pause(listener).unwrap();
    let server = stage.listen(UPSTREAM);
    let [lost, kept] = [1, 2].map(|state| stage.context().connect(UPSTREAM, state).unwrap());
    stage.settle();
    stage.fail_next(Call::Select, Error::Os(9));
    stage.fail_next(Call::Watch, Error::Exhausted);
    assert_eq!(stage.seen(lost), [Seen::Connect, Seen::Close(Some(Error::Exhausted))]);
    let [lost_peer, kept_peer] = [(); 2].map(|()| server.accept().unwrap());
    kept_peer.send(b"on");
    assert_eq!(stage.seen(kept), [Seen::Connect, read(b"on")]);
    assert_eq!((lost_peer.error(), kept_peer.take()), (Some(Error::ConnectionReset), b"on".into()));
    assert_eq!(stage.context().metrics().rebuilds(), 1);
}

#[test]
fn a_listener_that_a_rebuild_loses_is_closed_and_reported_with_the_cause() {
    let mut stage = Stage::new();
    stage.fail_next(Call::Select, Error::Os(9));
    (0..2).for_each(|_| stage.fail_next(Call::Watch, Error::Os(1)));
    stage.settle();
    let failure = (Activity::Select, Some(stage.listener), Error::Os(1));
    assert!(stage.handler().failures.contains(&failure));
    assert!(stage.context().listen(ADDRESS).is_ok());
}

#[test]
fn a_connection_that_cannot_be_watched_closes_with_the_cause() {
    let mut stage = Stage::new();
    stage.fail_next(Call::Watch, Error::Exhausted);
    let (_, id) = stage.client();
    assert_eq!(stage.seen(id), [Seen::Close(Some(Error::Exhausted))]);
}

#[test]
fn a_connection_that_takes_a_ready_ones_slot_gets_nothing_meant_for_it() {
    let mut stage = Stage::with(setup().capacity(capacity().connections(2)));
    let [(a, _), (b, b_id)] = [stage.client(), stage.client()];
    stage.listen(UPSTREAM);
    let mut stage = stage.reacting(move |cx, _, seen| match seen {
        Seen::Read(_) => cx.abort(b_id, OOPS),
        Seen::Close(_) => Ok(cx.connect(UPSTREAM, 0).map(drop)?),
        _ => Ok(()),
    });
    a.send(b"replace b");
    b.send(b"for b");
    assert_eq!(stage.seen(b_id), [Seen::Close(Some(OOPS))]);
    let rest = Vec::from_iter(stage.handler().log.iter().map(|(.., seen)| seen.clone()));
    assert_eq!(rest, [read(b"replace b"), Seen::Connect]);
    assert_eq!(stage.context().write(b_id, &[b"x"]), Err(Error::UnknownId));
}

#[test]
fn a_handler_goes_through_its_connections_and_borrows_any_state_but_the_one_it_has() {
    let mut stage = Stage::new().reading(|cx, own, bytes| {
        let mut visited = 0;
        cx.for_each_connection(|cx, id| {
            let expected = if id == own { Err(Error::Busy) } else { Ok(Err(Error::Busy)) };
            let nested = cx.with_state(id, |cx, state| {
                *state += 7;
                cx.with_state(id, |_, _| ())
            });
            assert_eq!(nested, expected);
            visited += 1;
        });
        assert_eq!(visited, 3);
        Ok(bytes.len())
    });
    let clients = [(); 4].map(|()| stage.client());
    stage.context().close(clients[3].1).unwrap();
    clients[0].0.send(b"go");
    stage.settle();
    clients.iter().for_each(|(client, _)| client.reset());
    stage.settle();
    assert_eq!(stage.handler().last_states, [0, 7, 7, 0]);
    let listener = stage.listener;
    for id in [clients[1].1, listener] {
        assert_eq!(stage.context().with_state(id, |_, _| ()), Err(Error::UnknownId));
    }
}

#[test]
fn a_write_that_fails_once_leaves_no_hole_in_the_stream() {
    let mut stage = Stage::new();
    let (client, id) = stage.client();
    stage.context().write(id, &[b"sent"]).unwrap();
    stage.settle();
    stage.fail_next(Call::Write, Error::Exhausted);
    stage.context().write(id, &[b"lost"]).unwrap();
    // The first is too large to be queued, and so sends what is.
    stage.context().write_some(id, &[0; 2 * LIMIT]).unwrap();
    stage.context().write(id, &[b"behind the hole"]).unwrap();
    stage.settle();
    assert_eq!(client.take(), b"sent");
}

#[test]
fn output_that_a_failed_write_cut_short_has_no_orderly_end() {
    let mut stage = Stage::new();
    let (client, id) = stage.client();
    stage.fail_next(Call::Write, Error::Exhausted);
    stage.context().write(id, &[b"lost"]).unwrap();
    stage.context().close(id).unwrap();
    assert_eq!(stage.seen(id), [Seen::Close(Some(Error::Exhausted))]);
    assert_eq!((client.has_ended(), client.error()), (false, Some(Error::ConnectionReset)));
}

#[test]
fn a_failed_write_closes_as_soon_as_the_input_is_delivered_though_reading_still_works() {
    let mut stage = Stage::with(setup().window_bytes(20 * LIMIT)).reading(echo);
    let (client, id) = stage.client();
    stage.fail_next(Call::Write, Error::Exhausted);
    client.send(&[5; 20 * LIMIT]);
    let mut seen = stage.seen(id);
    assert_eq!(seen.pop(), Some(Seen::Close(Some(Error::Exhausted))));
    seen.retain(|it| *it != Seen::Writable(false));
    assert_eq!(seen, vec![read(&[5; LIMIT]); 20]);
}

#[test]
fn a_failure_in_any_callback_of_a_connection_is_its_cause_and_is_reported() {
    let cases = [
        (Seen::Connect, Activity::Connect),
        (Seen::Writable(false), Activity::Writability),
        (Seen::Drained, Activity::Drained),
        (Seen::Idle(Idle::All), Activity::Idle),
        (Seen::End(vec![]), Activity::End),
    ];
    for (failing, activity) in cases {
        let mut stage =
            Stage::new().reacting(move |_, _, seen| (*seen != failing).then_some(()).ok_or(OOPS));
        let server = stage.listen(UPSTREAM);
        let options = Options::new().timeouts(Timeouts::new().idle(Idle::All, ms(10)));
        let id = stage.context().connect_with(UPSTREAM, &options, 0).unwrap();
        stage.context().write(id, &[&[0; LIMIT]]).unwrap();
        stage.context().watch_drain(id).unwrap();
        stage.run_for(ms(15));
        server.accept().unwrap().end_output();
        assert_eq!(stage.seen(id).pop(), Some(Seen::Close(Some(OOPS))), "{activity}");
        assert_eq!(stage.handler().failures, [(activity, Some(id), OOPS)]);
    }
}
