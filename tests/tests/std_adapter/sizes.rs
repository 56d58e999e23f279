//! What users store and what each slot of a table costs must not grow unnoticed.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

use ioratio_std::{Builder, Capacity, Error, Handle, Handler, Id, Instant, TimerId};

struct Plain;

impl Handler for Plain {
    type State = ();
    type Task = u32;
    type Timer = ();
}

fn bytes_for_each(set: fn(Capacity, usize) -> Capacity) -> usize {
    let cost = |count| {
        Builder::new().capacity(set(Capacity::new(), count)).memory_bytes::<Plain>().unwrap()
    };
    (cost(20_000) - cost(10_000)) / 10_000
}

#[test]
fn a_slot_costs_what_the_manual_says() {
    let task = size_of::<Option<u32>>();
    assert_eq!(bytes_for_each(Capacity::connections), 141 + size_of::<Option<()>>());
    assert_eq!(bytes_for_each(Capacity::timers), 68);
    assert_eq!(bytes_for_each(Capacity::tasks), task);
    assert_eq!(bytes_for_each(Capacity::tail_tasks), task);
    assert_eq!(bytes_for_each(Capacity::inbox), 2 * task);
}

#[test]
fn the_values_that_handlers_keep_fit_a_word() {
    assert_eq!(size_of::<Id>(), 8);
    assert_eq!(size_of::<TimerId>(), 8);
    assert_eq!(size_of::<Instant>(), 8);
    assert_eq!(size_of::<Result<(), Error>>(), 8);
    assert_eq!(size_of::<Handle<u32>>(), 8);
}
