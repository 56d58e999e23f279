//! TLS. The conformance suite runs over it too.

mod campaign;
#[cfg(feature = "async-crates")]
mod firmware_client;
mod fixture;
mod handshakes;
mod memory;
mod peers;
mod pem_files;
mod pressure;
mod start_tls;

#[path = "../../../examples/handlers/echo.rs"]
mod echo;

#[global_allocator]
static ALLOCATOR: support::allocations::Counting = support::allocations::Counting;
