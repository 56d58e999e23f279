//! Whole conversations over many seeds, each with its own limits, pool, window and faults.
//!
//! `IORATIO_SEEDS` raises the number of seeds, and `IORATIO_SEED` runs one alone.

mod audit;
mod chaos;
mod framed;
mod planted;
mod plot;
mod pressure;
mod relayed;

use self::audit::{check_ending, check_stream};
use self::plot::Plot;
use crate::echo::Echo;
use crate::puppet::ADDRESS;
use ioratio_std::Handler;
use ioratio_std::sim::for_each_seed;

const SEEDS: u64 = 2000;

#[test]
fn echo_returns_every_byte_under_every_seed() {
    for_each_seed(SEEDS, |seed| run_echo(seed, Echo));
}

#[test]
fn a_framed_protocol_answers_every_frame_under_every_seed() {
    for_each_seed(SEEDS, framed::run);
}

#[test]
fn the_proxy_carries_both_directions_under_every_seed() {
    for_each_seed(SEEDS, relayed::run);
}

#[test]
fn a_handler_that_acts_at_random_breaks_nothing() {
    for_each_seed(SEEDS, chaos::run);
}

macro_rules! under_pressure {
    ($($module:ident: $style:ident),*) => {$(
        mod $module {
            use super::pressure::{Style, crowded, fan_in, shared_backend};
            use super::{SEEDS, for_each_seed};

            #[test]
            fn a_good_client_is_served_in_time_whatever_its_neighbours_do() {
                for_each_seed(SEEDS, |seed| crowded::run(seed, Style::$style));
            }

            #[test]
            fn a_relay_of_whole_frames_to_one_backend_never_sticks() {
                for_each_seed(SEEDS, |seed| shared_backend::run(seed, Style::$style));
            }

            #[test]
            fn a_relay_of_short_answers_needs_only_the_smallest_pool() {
                for_each_seed(SEEDS, |seed| {
                    shared_backend::run_on_the_smallest_pools(seed, Style::$style);
                });
            }

            #[test]
            fn producers_for_one_slow_sink_take_turns_and_none_is_closed() {
                for_each_seed(SEEDS, |seed| fan_in::run(seed, Style::$style));
            }
        }
    )*};
}

under_pressure!(callbacks: Callbacks, futures: Futures);

fn run_echo(seed: u64, handler: impl Handler) {
    let mut plot = Plot::new(seed, 1);
    let mut sim = plot.build(handler, 1);
    let clients = Vec::from_iter((0..plot.clients).map(|_| {
        let (client, bytes) = (sim.connect(ADDRESS), plot.payload());
        plot.send_and_end(&client, &bytes);
        (client, bytes)
    }));
    sim.run_until(|_| clients.iter().all(|(client, _)| client.is_finished()));
    for (client, bytes) in &clients {
        check_stream(client, &client.take(), &bytes[..client.bytes_sent()], client.was_cut_short());
    }
    check_ending(&mut sim);
}
