//! Many more peers than the pool can hold, with the stall and idle timeouts on.
//!
//! | Campaign | Peers | Also checks |
//! |---|---|---|
//! | [`crowded`] | Up to 16 that stop in mid-frame, trickle, never read, read slowly, reset or send too much | No well-behaved client is closed. One whose frames fit its socket is answered within the bound, and a reset frees its slot. |
//! | [`shared_backend`] | Up to 12, and one backend that does not read while its own write is blocked | The same, with 60 ms more for each client |
//! | [`fan_in`] | Six producers and one slow sink | None is closed, and they take turns |
//!
//! Each runs with callbacks and with futures, on TCP and on Unix sockets, on a pool that shares at
//! most four input limits. The bound is 10 ms more than the faults' own delays. It is 510 ms on Unix
//! sockets and with spurious wake-ups, where the loop looks at a partial frame on a timer.

mod awaited;
mod client;
mod crowd;
pub mod crowded;
pub mod fan_in;
pub mod shared_backend;

pub use self::crowd::Style;
