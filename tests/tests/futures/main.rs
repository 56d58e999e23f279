//! Futures on the loop. What runs other crates' code is behind the feature `async-crates`.

mod campaign;
mod errors;
mod executor;
mod fixture;
#[cfg(feature = "async-crates")]
mod http;
mod lending;
#[cfg(feature = "async-crates")]
mod mqtt;
mod priority;
mod ratio;
#[cfg(unix)]
mod raw_sources;
mod room;
#[cfg(feature = "async-crates")]
mod server;
mod shutdown;
mod sockets;
mod system;
mod time;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "async-crates")]
mod tokio_runtime;
#[cfg(feature = "async-crates")]
mod traits;
