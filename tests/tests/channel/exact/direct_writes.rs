//! Whole writes that a short pool leaves to the socket's own buffer.

use crate::puppet::*;
use ioratio_std::sim::{Call, Peer, Random};
use ioratio_std::{Endpoint, Error, Id};

/// The smallest pool, with its output reserve taken, and a client whose socket promises half of
/// this window.
fn with_no_buffer(socket: Endpoint<'static>, window: usize) -> (Stage, Peer, Id) {
    let limit = 2 * window;
    let setup = setup().capacity(capacity().pool_bytes(LIMIT + limit)).window_bytes(window);
    let mut stage = Stage::at(socket, setup.config(config().output_limit(limit)));
    let [(holder, holder_id), (client, id)] = [stage.client(), stage.client()];
    holder.pause();
    stage.context().write(holder_id, &[&vec![0; limit]]).unwrap();
    stage.seen(holder_id);
    assert_eq!(stage.pool_used(), limit);
    (stage, client, id)
}

#[test]
fn small_slices_are_joined_and_large_ones_are_sent_as_they_are() {
    let cases: [(&[usize], u64); 4] =
        [(&[2, 0, 500, 522], 1), (&[1000, 25], 2), (&[2, 2000, 1, 1], 3), (&[2000], 1)];
    for (lens, writes) in cases {
        let (mut stage, client, id) = with_no_buffer(TCP, 8000);
        let mut random = Random::new(1);
        let slices = Vec::from_iter(lens.iter().map(|&len| random.bytes(len)));
        let before = stage.calls(Call::Write);
        stage.context().write(id, &Vec::from_iter(slices.iter().map(Vec::as_slice))).unwrap();
        assert_eq!((client.take(), stage.calls(Call::Write) - before), (slices.concat(), writes));
    }
}

#[test]
fn a_write_of_exactly_the_promised_room_is_sent_and_one_byte_more_waits_for_the_pool() {
    for (len, result) in [(50, Ok(())), (51, Err(Error::Full))] {
        let (mut stage, _, id) = with_no_buffer(TCP, 100);
        assert_eq!(stage.context().write(id, &[&vec![0; len]]), result);
        assert_eq!(stage.context().is_waiting_for_pool(id), result.is_err());
    }
}

#[test]
fn a_broken_promise_with_nowhere_to_keep_the_rest_aborts_as_an_overrun() {
    let (mut stage, client, id) = with_no_buffer(TCP, 100);
    stage.fail_next(Call::Write, Error::WouldBlock);
    assert_eq!(stage.context().write(id, &[b"lost"]), Ok(()));
    assert_eq!(stage.seen(id), [Seen::Close(Some(Error::Overrun))]);
    assert_eq!((client.take(), client.error()), (vec![], Some(Error::ConnectionReset)));
    assert_eq!(stage.context().metrics().closes(Some(Error::Overrun)), 1);
}

#[test]
fn a_write_that_would_fit_an_empty_socket_waits_for_its_own_peer_alone() {
    for socket in [TCP, UNIX] {
        let (mut stage, client, id) = with_no_buffer(socket, 120);
        client.pause();
        for len in [60, 30] {
            stage.context().write(id, &[&vec![0; len]]).unwrap();
        }
        assert_eq!(stage.context().write(id, &[&[1; 50]]), Err(Error::Full));
        assert_eq!(stage.seen(id), [Seen::Writable(false)]);
        assert!(!stage.context().is_waiting_for_pool(id));
        stage.assert_asleep_for(ms(1000));

        // The socket is writable, but promises 49 bytes. No event will tell of the fiftieth.
        client.allow(68);
        stage.run_for(ms(2000));
        assert_eq!(stage.seen(id), []);
        client.allow(1);
        stage.run_for(ms(500));
        assert_eq!(stage.seen(id), [Seen::Writable(true)]);
        assert_eq!(stage.context().write(id, &[&[1; 50]]), Ok(()));
    }
}

#[test]
fn a_writer_that_waits_for_the_pool_is_closed_when_its_peer_resets() {
    let (mut stage, client, id) = with_no_buffer(TCP, 100);
    stage.context().pause(id).unwrap();
    assert_eq!(stage.context().write(id, &[&[0; 100]]), Err(Error::Full));
    stage.run_for(ms(5000));
    client.reset();
    stage.run_for(ms(500));
    assert_eq!(stage.seen(id), [Seen::Writable(false), Seen::Close(Some(Error::ConnectionReset))]);
    assert_eq!(stage.context().metrics().pool_waiters(), 0);
}

#[test]
fn replies_to_a_peer_that_has_reset_are_dropped_and_do_not_wait_for_the_pool() {
    let (stage, client, id) = with_no_buffer(TCP, 100);
    let mut stage = stage.reading(forwarding(60, |id| id));
    client.send(&[0; 60]);
    stage.seen(id);
    assert!(stage.context().is_waiting_for_pool(id));
    client.reset();
    stage.run_for(ms(1));
    assert_eq!(stage.seen(id), [read(&[0; 60]), Seen::Close(Some(Error::ConnectionReset))]);
}

#[test]
fn direct_writes_are_taken_for_as_long_as_the_socket_has_room() {
    let (mut stage, client, id) = with_no_buffer(TCP, 100);
    (0..40).for_each(|_| stage.context().write(id, &[b"."]).unwrap());
    stage.settle();
    assert_eq!(client.take(), [b'.'; 40]);
}

#[test]
fn a_buffer_that_was_lent_for_a_write_that_never_comes_goes_back() {
    let mut stage = Stage::with(smallest_pool().window_bytes(10));
    let [(holder, holder_id), (_, id)] = [stage.client(), stage.client()];
    stage.jam(&holder, holder_id);
    assert_eq!(stage.context().write(id, &[&[0; 100]]), Err(Error::Full));
    holder.resume();
    assert_eq!(stage.seen(id), [Seen::Writable(false), Seen::Writable(true)]);
    assert_eq!(stage.pool_used(), 0);
}

#[test]
fn a_writer_that_ends_its_output_waits_for_the_pool_no_longer_and_frees_its_reader() {
    let (stage, client, id) = with_no_buffer(TCP, 100);
    let mut stage = stage.reading(move |cx, id, bytes| match cx.write(id, &[bytes]) {
        Err(Error::Full) => Ok(0),
        _ => Ok(bytes.len()),
    });
    client.send(&[0; 60]);
    stage.seen(id);
    stage.context().end_output(id).unwrap();
    assert_eq!(stage.seen(id), [read(&[0; 60])]);
    assert_eq!(stage.context().metrics().pool_waiters(), 0);
}

#[test]
fn a_write_to_a_full_socket_leaves_the_reserve_to_others() {
    let mut stage = Stage::with_smallest_pool();
    let (client, id) = stage.client();
    stage.jam(&client, id);
    assert_eq!(stage.context().write(id, &[b"more"]), Err(Error::Full));
    assert_eq!(stage.pool_used(), 0);
}

#[test]
fn write_some_makes_no_call_on_a_socket_that_is_known_to_be_full() {
    let mut stage = Stage::with_smallest_pool();
    let (client, id) = stage.client();
    client.pause();
    assert_eq!(stage.context().write_some(id, &[0; LIMIT + 1]), Ok(LIMIT));
    assert_eq!(stage.context().write_some(id, b"more"), Ok(0));
    assert_eq!(stage.calls(Call::Write), 1);
}
