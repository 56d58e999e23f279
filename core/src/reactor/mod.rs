//! The loop itself. It knows a selector and a clock, but no bytes and no sockets.

pub(crate) mod budget;
pub(crate) mod client;
pub(crate) mod core;
pub(crate) mod keys;
#[cfg(feature = "network-status")]
pub(crate) mod network;
pub(crate) mod queues;
pub(crate) mod report;
#[cfg(any(feature = "std", feature = "log", feature = "defmt"))]
pub(crate) mod report_limit;
pub(crate) mod schedule;
pub(crate) mod selector;
pub(crate) mod shares;
pub(crate) mod strategy;
pub(crate) mod supervisor;
pub(crate) mod timers;
pub(crate) mod turn;
