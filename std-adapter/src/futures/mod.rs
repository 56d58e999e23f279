//! Futures on the loop, so that other crates' async code runs under its ratio and its bounds.
//!
//! This is the core's [executor](ioratio_core::futures), with [`block_on`] to start a program and
//! with functions that act on the loop that polls them. Each is short for a method of
//! [`Runtime::current`].
//!
//! ```
//! use ioratio_std::futures::{block_on, connect, listen, spawn};
//!
//! let reply = block_on(async {
//!     let mut listener = listen(([127, 0, 0, 1], 0))?;
//!     let address = listener.local_address()?;
//!     spawn(async move { listener.accept().await?.write_all(b"hello").await })?;
//!
//!     let mut reply = [0; 5];
//!     connect(address).await?.read_exact(&mut reply).await?;
//!     Ok::<_, ioratio_std::Error>(reply)
//! })??;
//! assert_eq!(&reply, b"hello");
//! # Ok::<(), ioratio_std::Error>(())
//! ```

mod block_on;
mod jobs;
#[cfg(feature = "tokio-runtime")]
mod tokio_runtime;

pub use self::block_on::block_on;
#[cfg(feature = "tokio-runtime")]
pub use self::tokio_runtime::WithTokio;
pub use ioratio_core::futures::*;

use ioratio_core::{Due, Endpoint, Error, Instant, Refused, Repeat};
use std::net::SocketAddr;

/// Starts a future. See [`Runtime::spawn`].
#[track_caller]
pub fn spawn<F>(future: F) -> Result<JoinHandle<F::Output>, Refused<F>>
where
    F: Future<Output: 'static> + 'static,
{
    Runtime::current().spawn(future)
}

/// Starts a future once there is room for it. See [`Runtime::spawn_when_room`].
#[track_caller]
pub fn spawn_when_room<F>(
    future: F,
) -> impl Future<Output = Result<JoinHandle<F::Output>, Refused<F>>>
where
    F: Future<Output: 'static> + 'static,
{
    Runtime::current().spawn_when_room(future)
}

/// Starts to watch a raw source. See [`Runtime::watch`].
///
/// ```
/// # #[cfg(unix)] {
/// use ioratio_std::futures::{block_on, watch};
/// use ioratio_std::{Error, Source};
/// use std::io::{Read, Write};
///
/// let (mut reader, mut writer) = std::io::pipe()?;
/// writer.write_all(b"!")?;
/// let count = block_on(async move {
///     watch(Source::watch(&reader)?)?.readable().await?;
///     Ok::<_, Error>(reader.read(&mut [0; 8])?)
/// })??;
/// assert_eq!(count, 1);
/// # }
/// # Ok::<(), ioratio_std::Error>(())
/// ```
pub fn watch(source: impl ioratio_core::port::Source) -> Result<RawSource, Error> {
    Runtime::current().watch(source)
}

/// Reads the loop's clock. See [`Runtime::now`].
#[track_caller]
pub fn now() -> Instant {
    Runtime::current().now()
}

/// Waits for a `Duration`, or until an [`Instant`]. See [`Runtime::sleep`].
pub fn sleep(due: impl Into<Due>) -> Sleep {
    Runtime::current().sleep(due)
}

/// Gives `future` until `due`. See [`Runtime::timeout`].
pub fn timeout<D: Into<Due>, F: Future>(
    due: D,
    future: F,
) -> impl Future<Output = Result<F::Output, Error>> {
    Runtime::current().timeout(due, future)
}

/// Ticks at `first`, and then as `repeat` says. See [`Runtime::interval`].
pub fn interval(first: impl Into<Due>, repeat: Repeat) -> Result<Interval, Error> {
    Runtime::current().interval(first, repeat)
}

/// Waits until a graceful shutdown begins. See [`Runtime::shutting_down`].
pub async fn shutting_down() {
    Runtime::current().shutting_down().await;
}

/// Gives `future` until a graceful shutdown begins. See [`Runtime::until_shutdown`].
pub fn until_shutdown<F: Future>(future: F) -> impl Future<Output = Result<F::Output, Error>> {
    Runtime::current().until_shutdown(future)
}

/// Starts listening. See [`Runtime::listen`].
pub fn listen<'e>(endpoint: impl Into<Endpoint<'e>>) -> Result<Listener, Error> {
    Runtime::current().listen(endpoint)
}

/// Connects, or opens a serial port. See [`Runtime::connect`].
pub async fn connect<'e>(endpoint: impl Into<Endpoint<'e>>) -> Result<Stream, Error> {
    Runtime::current().connect(endpoint).await
}

/// Opens a datagram socket. See [`Runtime::bind`].
pub fn bind(address: impl Into<SocketAddr>) -> Result<DatagramSocket, Error> {
    Runtime::current().bind(address)
}
