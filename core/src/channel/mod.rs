//! Streams, listeners, datagram sockets and the buffer pool, over any transport.
//!
//! What a handler asks of a connection only changes its state and marks it as changed. The flush at
//! the end of the turn then settles each changed one: it sends, finds the callbacks that are owed,
//! and updates the interest and the deadline. That is why callbacks never nest.

pub(crate) mod datagram;
#[cfg(feature = "names")]
pub(crate) mod dial;
pub(crate) mod endpoint;
pub(crate) mod event;
pub(crate) mod listener;
pub(crate) mod options;
pub(crate) mod pool;
pub(crate) mod profiles;
pub(crate) mod schedule;
mod set;
#[cfg(feature = "std")]
mod std_types;
pub(crate) mod stream;
#[cfg(feature = "std")]
pub(crate) mod system_options;
pub(crate) mod table;
pub(crate) mod timeouts;
pub(crate) mod tls;
pub(crate) mod transport;
pub(crate) mod waiters;

pub(crate) use self::set::{Arrival, ChannelSet, Look};
