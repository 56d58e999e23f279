//! The traits through which other crates' async code uses the loop, each behind its feature.

#[cfg(feature = "embassy-time")]
#[cfg_attr(feature = "std", path = "embassy_std.rs")]
pub(super) mod embassy;
#[cfg(feature = "embassy-time")]
mod embassy_ticks;
#[cfg(feature = "embedded-io-async")]
mod embedded_io;
#[cfg(feature = "futures-io")]
mod futures_io;
#[cfg(feature = "hyper")]
mod hyper;
#[cfg(feature = "embedded-nal-async")]
pub(super) mod nal;
#[cfg(feature = "tokio")]
mod tokio;
