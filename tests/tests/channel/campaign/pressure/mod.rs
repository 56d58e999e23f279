//! Many more peers than the pool can hold, with the stall and idle timeouts on.

mod awaited;
mod client;
mod crowd;
pub mod crowded;
pub mod fan_in;
pub mod shared_backend;

pub use self::crowd::Style;
