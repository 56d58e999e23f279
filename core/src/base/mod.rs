//! Time, ids, errors and slices of fixed length. Everything else builds on these.

pub(crate) mod backoff;
pub(crate) mod error;
pub(crate) mod failure;
pub(crate) mod id;
#[cfg(feature = "std")]
mod io_error;
pub(crate) mod log;
pub(crate) mod network_status;
pub(crate) mod part;
pub(crate) mod slots;
#[cfg(feature = "alloc")]
pub(crate) mod tally;
pub(crate) mod time;
pub(crate) mod tls_error;
pub(crate) mod word;
