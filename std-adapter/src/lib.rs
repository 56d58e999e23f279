//! The ioratio event loop for desktops and servers. It re-exports `ioratio-core`, so it is the
//! only dependency that you need.
//!
//! Write a [`Handler`], give it to a [`Builder`], and run the [`EventLoop`] in place or
//! [spawn](EventLoop::spawn) it. Other threads reach it through a [`Handle`]. A [`Group`]
//! spreads connections over several loops, and a [`BlockingPool`] takes work that would stall one.
//!
//! ```
//! use ioratio_std::{Builder, Context, Error, Handler, Shutdown};
//!
//! struct Sum(u32);
//!
//! impl Handler for Sum {
//!     type State = ();
//!     type Task = u32;
//!     type Timer = ();
//!
//!     fn on_task(&mut self, _: &mut Context<Self>, number: u32) -> Result<(), Error> {
//!         self.0 += number;
//!         Ok(())
//!     }
//! }
//!
//! let spawned = Builder::new().build(Sum(0))?.spawn()?;
//! spawned.handle().submit(40)?;
//! spawned.handle().submit(2)?;
//! spawned.handle().shut_down(Shutdown::default());
//! let (sum, _report) = spawned.join()?;
//! assert_eq!(sum.0, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `futures` | `futures`: an executor that is a handler, with streams, sleeps and `block_on` |
//! | `hyper`, `tokio`, `futures-io`, `embedded-io-async`, `embedded-nal-async` | Each crate's I/O traits, for `futures` |
//! | `http` | `http`: a server for axum's routers and other tower services |
//! | `tokio-runtime` | `futures::WithTokio`: tokio's runtime, for the crates that need it |
//! | `embassy-time` | A driver for that crate, on the loop's clock |
//! | `log` | The loop's log lines, through the `log` crate |
//! | `metrics-endpoint` | `monitoring`: a part that serves `GET /metrics` |
//! | `sim` | `sim`: a virtual clock and network to test a handler on |
//! | `signals` | Signals as flags, and a graceful shutdown on SIGTERM and SIGINT |
//! | `serial` | Opening serial ports by [`Endpoint::Serial`], on Unix |
//! | `tls` | `tls`: TLS for listeners, connects and groups, through rustls |

mod blocking;
mod builder;
#[cfg(posix)]
mod child;
mod closure;
mod error;
mod event_loop;
#[cfg(feature = "futures")]
pub mod futures;
mod group;
#[cfg(feature = "http")]
pub mod http;
mod inbox;
mod os;
mod resolver;
#[cfg(feature = "signals")]
mod signal;
#[cfg(feature = "sim")]
pub mod sim;
mod spawned;
#[cfg(feature = "tls")]
pub mod tls;
mod watchdog;

pub use blocking::BlockingPool;
pub use builder::Builder;
#[cfg(posix)]
pub use child::{Child, ChildRole};
pub use closure::{Closure, Receipt};
pub use error::BuildError;
pub use event_loop::EventLoop;
pub use group::{Balance, Ended, Group, GroupPart, Worker};
pub use inbox::Handle;
#[cfg(feature = "metrics-endpoint")]
pub use ioratio_core::monitoring;
pub use ioratio_core::{
    Accepted, Activity, Backoff, Capacity, Config, ConfigError, Context, Datagram, Due, Endpoint,
    Error, Failure, Flag, FlowControl, Handler, HasPart, Id, Idle, Inbox, Instant, Interest,
    IoRatio, LoopState, Metrics, NetworkStatus, OneOf, Options, Parity, PartInbox, Permit,
    Prometheus, Ready, Refused, Repeat, Report, SelectStrategy, SerialPort, Shutdown, StopBits,
    Storage, Timeouts, TimerId, TlsError, Turn, Variant, Wrapper, bare_metal, codec, port,
};
#[cfg(posix)]
pub use os::inherited::inherited_listeners;
pub use os::source::Source;
pub use resolver::Resolver;
#[cfg(feature = "signals")]
pub use signal::Signal;
pub use spawned::Spawned;
pub use watchdog::{Stall, Watchdog};

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;
