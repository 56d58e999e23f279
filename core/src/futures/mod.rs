//! Futures on the loop. The [`Executor`] is a [`Handler`](crate::Handler) like any other.
//!
//! A poll is a task, and counts against the ratio. A future that its own socket woke is polled at
//! once, as I/O. Futures act on the loop through a [`Runtime`], as callbacks do through a context.
//!
//! ```
//! use ioratio_core::Error;
//! use ioratio_core::futures::{Runtime, Stream};
//!
//! async fn serve(runtime: Runtime) -> Result<(), Error> {
//!     runtime.listen(([127, 0, 0, 1], 7000))?.serve(echo).await
//! }
//!
//! async fn echo(mut stream: Stream) -> Result<(), Error> {
//!     let mut buffer = [0; 256];
//!     while let count @ 1.. = stream.read(&mut buffer).await? {
//!         stream.write_all(&buffer[..count]).await?;
//!     }
//!     Ok(())
//! }
//!
//! # #[cfg(all(feature = "sim", feature = "std"))] {
//! let executor = ioratio_core::futures::Executor::new().start_with(serve);
//! let mut sim = ioratio_core::sim::Setup::new().build(executor).unwrap();
//! sim.settle();
//! let client = sim.connect(([127, 0, 0, 1], 7000));
//! client.send(b"hello");
//! sim.settle();
//! assert_eq!(client.take(), b"hello");
//! # }
//! ```

mod callbacks;
mod executor;
mod join;
mod net;
mod outcome;
mod polling;
#[allow(unsafe_code)]
pub(crate) mod raw;
mod room;
mod runtime;
mod scheduler;
mod storage;
mod tables;
#[cfg(feature = "std")]
mod thread;
mod time;
mod traits;
mod wake;

pub use self::callbacks::{State, Task, Timer};
pub use self::executor::Executor;
#[cfg(feature = "std")]
pub use self::executor::Surroundings;
pub use self::join::{JoinHandle, yield_now};
pub use self::net::{DatagramSocket, Listener, RawSource, ReadHalf, Stream, WriteHalf};
#[cfg(feature = "embassy-net-driver")]
pub(crate) use self::raw::{StaticWake, static_waker};
pub use self::runtime::Runtime;
pub use self::storage::{FutureStorage, future_bytes};
pub use self::time::{Interval, Sleep};
#[cfg(feature = "embedded-nal-async")]
pub use self::traits::nal::ConnectedSocket;
