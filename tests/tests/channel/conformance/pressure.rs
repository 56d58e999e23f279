//! Cases for a pool that other connections have emptied.

use super::rig::{Platform, Rig, Side, pattern};
use super::subject::Order;
#[cfg(target_os = "linux")]
use ioratio_std::Error;
use ioratio_std::{Config, Options, Timeouts};
use std::time::Duration;

const FRAME: usize = 500;

/// Four pairs on the smallest pool, where no stall timeout comes to the rescue.
fn crowded<P: Platform>() -> (Rig<P>, [(Side, Side); 4]) {
    let timeouts = Timeouts::new().stall(Duration::MAX);
    let config = Config::new().input_limit(512).output_limit(512).timeouts(timeouts);
    let mut rig = Rig::<P>::with(1024, config);
    let address = rig.listen(Options::new());
    let pairs = [(); 4].map(|()| rig.pair_at(address));
    (rig, pairs)
}

/// Every client has sent the start of a frame.
fn stopped_in_a_frame<P: Platform>() -> (Rig<P>, [(Side, Side); 4]) {
    let (mut rig, pairs) = crowded::<P>();
    for (client, server) in pairs {
        rig.end(server).frame = FRAME;
        rig.send(client, &pattern(FRAME, 0)[..300]);
        rig.until("the start is offered", |probe| probe[server].last_offer.len() == 300);
    }
    (rig, pairs)
}

pub fn peers_that_stop_in_a_frame_hold_up_nobody<P: Platform>() {
    let (mut rig, [.., (client, server)]) = stopped_in_a_frame::<P>();
    assert!(rig.idle() < 100, "the loop spins");
    rig.send(client, &pattern(FRAME, 0)[300..]);
    rig.until("the frame is whole", |probe| !probe[server].received.is_empty());
    assert_eq!(rig.end(server).received, pattern(FRAME, 0));
    rig.finish();
}

#[cfg(target_os = "linux")]
pub fn an_end_behind_part_of_a_frame_needs_no_pool<P: Platform>() {
    let (mut rig, [.., (client, server)]) = stopped_in_a_frame::<P>();
    rig.order(client, Order::EndOutput);
    rig.until("the input ends", |probe| probe[server].has_ended());
    assert_eq!(rig.end(server).rests, [&pattern(FRAME, 0)[..300]]);
    rig.finish();
}

#[cfg(target_os = "linux")]
pub fn a_reset_behind_part_of_a_frame_needs_no_pool<P: Platform>() {
    let (mut rig, [.., (client, server)]) = stopped_in_a_frame::<P>();
    let id = rig.id(client);
    rig.cx().abort(id, Error::Closed).unwrap();
    rig.until("the slot is free", |probe| probe[server].is_closed());
    assert_eq!(rig.end(server).closes, [Some(Error::ConnectionReset)]);
    assert!(!rig.end(server).has_ended());
    rig.finish();
}

#[cfg(target_os = "linux")]
pub fn peers_that_never_read_hold_up_nobody<P: Platform>() {
    let (mut rig, [deaf @ .., (client, server)]) = crowded::<P>();
    for (client, server) in deaf {
        rig.order(client, Order::Pause);
        // Twice, since the peer's buffer goes on filling for a moment.
        for _ in 0..2 {
            while rig.try_order(server, Order::Write(&[&[0; FRAME]])).is_ok() {
                rig.turn(Duration::ZERO);
            }
            rig.idle();
        }
    }
    assert_eq!(rig.try_order(server, Order::Write(&[&[1; 200], &[1; FRAME - 200]])), Ok(()));
    rig.until("the frame arrives", |probe| probe[client].received == [1; FRAME]);
    for (client, _) in deaf {
        rig.order(client, Order::Resume);
    }
    rig.finish();
}

pub fn resuming_without_a_pause_offers_the_bytes_again<P: Platform>() {
    let (mut rig, pairs) = stopped_in_a_frame::<P>();
    for (_, server) in pairs {
        rig.end(server).frame = 1;
        rig.order(server, Order::Resume);
        rig.until("they are taken", |probe| probe[server].received.len() == 300);
    }
    rig.finish();
}

#[cfg(target_os = "linux")]
pub fn a_watching_pause_sees_an_end_behind_unread_input<P: Platform>() {
    let (mut rig, [.., (client, server)]) = stopped_in_a_frame::<P>();
    let server_id = rig.id(server);
    rig.cx().pause_watching(server_id).unwrap();
    rig.send(client, &pattern(FRAME, 0)[300..]);
    assert!(rig.idle() < 100, "the loop spins");
    assert_eq!(rig.end(server).hang_ups, 0);
    rig.order(client, Order::EndOutput);
    rig.until("the end is seen", |probe| probe[server].hang_ups == 1);
    assert!(rig.end(server).received.is_empty());
    rig.order(server, Order::Resume);
    rig.until("the input ends", |probe| probe[server].has_ended());
    assert_eq!(rig.end(server).received, pattern(FRAME, 0));
    rig.finish();
}
