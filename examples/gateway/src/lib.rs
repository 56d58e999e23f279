//! A Modbus TCP to Modbus RTU gateway, as one [`Handler`](ioratio_core::Handler) that needs no
//! operating system and no allocator.
//!
//! ```
//! use ioratio_core::SerialPort;
//! use ioratio_gateway::{Gateway, Settings, Tables};
//!
//! let mut tables = Tables::<16>::new();
//! let gateway = Gateway::new(Settings::new(SerialPort::new("/dev/ttyUSB0", 19_200)), &mut tables);
//! ```
//!
//! Build a loop around it, and listen. Besides its clients, the gateway takes one connection, one
//! timer and one timeout profile of the loop's.

#![no_std]

mod bus;
#[cfg(feature = "futures")]
mod caller;
mod devices;
mod doubt;
mod events;
mod handler;
mod part;
mod port;
mod queue;
mod rtu;
mod settings;
mod shape;
mod tcp;
#[cfg(feature = "uplink")]
pub mod uplink;

#[cfg(feature = "futures")]
pub use caller::Caller;
pub use events::{Counters, Event, LogFilter, Observer, Outcome};
pub use handler::{Gateway, Link, Tables};
pub use part::{Answer, Request, read_holding_registers};
pub use settings::{BusOptions, Settings};
pub use shape::ReplyLength;

/// An input and output limit that holds any frame. With twice this much of the pool for each client
/// and for the port, no client can keep the bus waiting for a buffer.
pub const BUFFER_LIMIT: usize = 512;
