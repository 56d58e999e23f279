//! How much of the shared pool input may take, and who gets it first.

use crate::puppet::*;
use ioratio_std::Error;
use ioratio_std::sim::Setup;

/// A whole run of the pool.
const INPUT_LIMIT: usize = 1024;

fn sharing(limits: usize) -> Setup {
    let setup = setup().config(config().input_limit(INPUT_LIMIT));
    setup.capacity(capacity().pool_bytes(INPUT_LIMIT + LIMIT + limits * INPUT_LIMIT))
}

#[test]
fn frames_that_fit_their_sockets_take_at_most_a_quarter_of_the_shared_pool() {
    let mut stage = Stage::with(sharing(16)).reading(frames_of(INPUT_LIMIT));
    stage.clients(20).iter().for_each(|(stopped, _)| stopped.send(&[0; 600]));
    stage.assert_asleep_for(ms(1000));
    assert_eq!(stage.pool_used(), 4 * INPUT_LIMIT);
    assert_eq!(stage.context().metrics().pool_waits(), 0);
}

#[test]
fn frames_past_their_sockets_take_at_most_half_of_it_and_the_reserve() {
    let mut stage = Stage::with(sharing(16).window_bytes(100)).reading(frames_of(INPUT_LIMIT));
    stage.clients(20).iter().for_each(|(stopped, _)| stopped.send(&[0; 600]));
    stage.run_for(ms(1000));
    assert!((8 * INPUT_LIMIT + 1..=9 * INPUT_LIMIT).contains(&stage.pool_used()));
    assert!(stage.context().metrics().pool_waiters() >= 10);
}

#[test]
fn a_waiter_on_which_readers_are_blocked_goes_first_and_past_the_half() {
    let mut stage = Stage::with(sharing(8).window_bytes(100));
    let [(backend, upstream), (client, client_id)] = [stage.client(), stage.client()];
    let mut stage = stage.reading(move |cx, id, bytes| match id == client_id {
        true => cx.write_some(upstream, bytes),
        false => frames_of(700)(cx, id, bytes),
    });
    stage.clients(20).iter().for_each(|(stopped, _)| stopped.send(&[0; 600]));
    stage.run_for(ms(1000));
    backend.pause();
    backend.send(&[1; 700]);
    assert_eq!(stage.seen(upstream), [read(&[1; 100])]);
    client.send(&[2; 2 * LIMIT]);
    assert!(stage.seen(upstream).contains(&read(&[1; 700])));
}

#[test]
fn a_frame_past_64_kib_is_not_peeked_again_and_again_but_waits_for_the_pool() {
    const LONGEST: usize = 64 << 10;
    let capacity = capacity().pool_bytes(2 * LONGEST + LIMIT);
    let setup = setup().capacity(capacity).config(config().input_limit(2 * LONGEST));
    let mut stage = Stage::with(setup.window_bytes(2 * LONGEST)).reading(frames_of(2 * LONGEST));
    let [(holder, _), (client, id)] = [stage.client(), stage.client()];
    for (peer, pool_used) in [(&holder, 0), (&client, 2 * LONGEST)] {
        for len in [LONGEST, 1] {
            peer.send(&vec![0; len]);
            stage.settle();
            assert_eq!(stage.pool_used(), pool_used);
        }
        peer.send(&[0]);
        stage.run_for(ms(1000));
    }
    assert_eq!(stage.seen(id), [read(&[0; LONGEST]), read(&[0; LONGEST + 1])]);
    assert!(stage.context().is_waiting_for_pool(id));

    stage.context().resume(id).unwrap();
    assert_eq!(stage.seen(id), [read(&[0; LONGEST + 2])]);
    client.end_output();
    stage.run_for(ms(500));
    assert_eq!(stage.seen(id), [Seen::End(vec![0; LONGEST + 2])]);
}

#[test]
fn a_paused_connection_whose_output_is_stuck_stalls_and_frees_its_buffer() {
    let mut stage = Stage::with(smallest_pool().window_bytes(10));
    let [(holder, holder_id), (_, id)] = [stage.client(), stage.client()];
    stage.jam(&holder, holder_id);
    stage.context().pause(holder_id).unwrap();
    stage.run_for(ms(10_000));
    assert_eq!(stage.context().write(id, &[&[0; 100]]), Err(Error::Full));
    stage.run_for(ms(100_000));
    assert_eq!(stage.timed(holder_id), [(ms(30_000), Seen::Close(Some(Error::Stalled)))]);
    assert_eq!(stage.timed(id).last(), Some(&(ms(30_000), Seen::Writable(true))));
}
