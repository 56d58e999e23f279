//! A virtual clock and network, on which a handler is tested with no sockets and no sleeping.
//!
//! A [`Simulation`] runs the real loop. The test plays everything outside it: [`Peer`]s,
//! [`Server`]s, [`DatagramPeer`]s and [`SerialLine`]s. Callbacks take no time, and the clock jumps
//! from one event to the next, so times can be checked to the nanosecond.
//!
//! ```
//! use ioratio_core::sim::{Faults, Setup};
//! # use ioratio_core::{Accepted, Context, Error, Handler, Id};
//! # struct Echo;
//! # impl Handler for Echo {
//! #     type State = (); type Task = (); type Timer = ();
//! #     fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<(), Error> { Ok(()) }
//! #     fn on_read(&mut self, cx: &mut Context<Self>, id: Id, _: &mut (), bytes: &[u8])
//! #         -> Result<usize, Error> { cx.write_some(id, bytes) }
//! # }
//!
//! for seed in 0..20 {
//!     let mut sim = Setup::new().seed(seed).faults(Faults::HARMLESS).build(Echo)?;
//!     sim.context().listen(([127, 0, 0, 1], 7000))?;
//!
//!     let client = sim.connect(([127, 0, 0, 1], 7000));
//!     client.send(b"hello");
//!     client.end_output();
//!     sim.run_until(|_| client.has_ended());
//!     assert_eq!(client.take(), b"hello", "seed {seed}");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The sockets are as strict as Linux's:
//!
//! | | TCP | Unix socket |
//! |---|---|---|
//! | Is writable | While a third of the window is free. A write still takes all that fits. | The same |
//! | Promises the loop room for | Half of what is free | The same |
//! | Is readable with part of a frame left in it | Once there is a new byte, or the window is full | Always, so the loop looks on a timer |
//! | Tells when its peer last read | Yes | No |
//! | Is closed with input unread | Resets its peer | The same |
//!
//! So a peer that is allowed one byte does not wake a blocked writer. To test byte by byte, use a
//! [window](Setup::window_bytes) of three bytes or fewer.

mod faults;
mod inbox;
mod line;
mod peers;
mod platform;
mod random;
mod setup;
mod simulation;
mod world;

pub use faults::{Call, Faults};
pub use line::SerialLine;
pub use peers::{DatagramPeer, Peer, Server};
pub use random::Random;
pub use setup::Setup;
pub use simulation::Simulation;
pub use world::serial::TimedByte;
