//! The engine: one record for each connection, and one step that finds its next event.
//!
//! The engine holds no bytes. Those are the [`Transport`](transport::Transport)'s, which on a
//! microcontroller has them in its sockets' rings, and elsewhere in a pool.
//!
//! What a handler asks of a connection only changes its [`record`] and marks it as changed. The
//! flush at the end of the turn then takes each changed one through its [`step`], which returns the
//! callbacks that are owed, one at a time. That is why callbacks never nest.

pub(crate) mod absent;
mod accepting;
mod clocks;
mod closing;
#[cfg(feature = "names")]
pub(crate) mod dial;
#[cfg(feature = "names")]
mod dialing;
pub(crate) mod endpoint;
pub(crate) mod event;
mod input;
pub(crate) mod listener;
pub(crate) mod memory;
mod opening;
pub(crate) mod options;
mod output;
mod phase;
pub(crate) mod profiles;
pub(crate) mod record;
mod requests;
pub(crate) mod room;
pub(crate) mod schedule;
mod shutdown;
#[cfg(feature = "std")]
mod std_types;
pub(crate) mod step;
#[cfg(feature = "std")]
pub(crate) mod system_options;
pub(crate) mod table;
pub(crate) mod timeouts;
mod timing;
#[cfg(feature = "tls")]
pub(crate) mod tls_options;
pub(crate) mod transport;
mod writability;

/// All of a loop that does not depend on its handler's types.
pub(crate) type Core<P = dyn transport::Transport> = crate::reactor::core::Core<table::Table, P>;
