//! An event loop with every resource bounded, for targets with or without an operating system.
//!
//! One thread owns a selector, a task queue and a timer queue, and divides its time between I/O and
//! tasks by an [`IoRatio`]. You write a [`Handler`]; its callbacks act through a [`Context`]; an
//! [`EventLoop`] drives it. Capacities are fixed before the loop starts, and nothing grows.
//!
//! On a desktop or a server, depend on `ioratio-std`, which re-exports this crate. To bring the
//! loop to a new platform, see [`port`]. To read the source, start at `reactor/turn/mod.rs`.
//!
//! # Features
//!
//! All are off by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `alloc` | `Capacity`: sizes chosen at run time, allocated once |
//! | `defmt` | Log lines, and `Format` on errors, ids and metrics |
//! | `log` | The same lines through `log` |
//! | `embedded-io` | Byte devices as streams, in [`bare_metal`] |
//! | `futures` | `futures`: an executor that is a handler, with streams, sleeps and join handles |
//! | `embedded-io-async`, `embedded-nal-async` | Those crates' traits, on the streams and the runtime of `futures` |
//! | `futures-io`, `tokio`, `hyper` | The same for these crates; they imply `std` |
//! | `embedded-tls` | A TLS client for futures, in [`bare_metal`] |
//! | `embassy-time` | A driver for that crate, on the loop's clock |
//! | `names` | `Context::resolve`, and connecting to an [`Endpoint::Host`]; `std` and `sim` imply it |
//! | `network-status` | Calls of [`Handler::on_network`]; `std` and `sim` imply it |
//! | `metrics-endpoint` | `monitoring`: a part that serves `GET /metrics` |
//! | `sim` | `sim`: a virtual clock and network to test a handler on; it implies `alloc` |
//! | `smoltcp` | TCP over IPv4, in [`bare_metal`]; `smoltcp-udp`, `-dhcp`, `-dns`, `-ipv6` and `-medium-ip` add to it |
//! | `embassy-net-driver` | That crate's devices as the network, in [`bare_metal`] |
//! | `tls` | The options and the call that ask for TLS; `ioratio-std` turns it on, and has the rest |
//! | `std` | The standard library's types in signatures, and executors that allocate; `ioratio-std` turns it on |
//! | `spin` | `Spin`: an inbox for several cores, on targets with compare-and-swap |

// Where flash is scarce (`target_os = "none"`), functions with many callers are kept out of line.
#![no_std]
#![cfg_attr(not(feature = "futures"), forbid(unsafe_code))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(test, feature = "std"))]
extern crate std;

pub mod bare_metal;
mod base;
#[cfg(feature = "alloc")]
mod buffering;
pub mod codec;
mod collections;
mod config;
mod connection;
mod event_loop;
#[cfg(feature = "futures")]
pub mod futures;
mod handler;
mod inbox;
mod metrics;
#[cfg(feature = "metrics-endpoint")]
pub mod monitoring;
mod reactor;
#[cfg(feature = "sim")]
pub mod sim;
mod storage;

pub use base::backoff::Backoff;
pub use base::error::{ConfigError, Error, Refused};
pub use base::failure::{Activity, Failure};
pub use base::id::{Id, TimerId};
pub use base::network_status::NetworkStatus;
pub use base::part::{OneOf, Variant};
pub use base::time::Instant;
pub use base::tls_error::TlsError;
pub use config::Config;
pub use connection::endpoint::{Endpoint, FlowControl, Parity, SerialPort, StopBits};
pub use connection::event::{Accepted, Datagram};
pub use connection::options::Options;
pub use connection::timeouts::{Idle, Timeouts};
#[cfg(feature = "tls")]
pub use connection::tls_options::TlsProfile;
pub use event_loop::EventLoop;
pub use handler::compose::{HasPart, Wrapper};
pub use handler::{Context, Handler};
#[cfg(all(feature = "spin", target_has_atomic = "8", not(ioratio_loom)))]
pub use inbox::fixed::Spin;
#[cfg(not(ioratio_loom))]
pub use inbox::fixed::{CriticalSection, Inbox};
pub use inbox::queue::Shutdown;
pub use inbox::sender::{PartInbox, Permit};
pub use inbox::signals::{Flag, LoopState};
pub use metrics::Metrics;
pub use metrics::prometheus::Prometheus;
pub use reactor::budget::IoRatio;
pub use reactor::keys::{Interest, Ready};
pub use reactor::report::Report;
pub use reactor::schedule::{Due, Repeat};
pub use reactor::strategy::SelectStrategy;
pub use reactor::turn::Turn;
#[cfg(feature = "alloc")]
pub use storage::allocated::Capacity;
pub use storage::fixed::{Sizes, Storage};

/// For bringing the loop to a platform. A handler needs none of it. `ioratio-std` is such a port.
///
/// A platform is one type that is a [`Clock`](port::Clock), a [`Selector`](port::Selector) and a
/// [`Transport`](port::Transport). With an operating system that is `Buffered`, over `Sockets` of
/// your own. For a microcontroller, [`bare_metal`] asks for far less. Other threads and interrupts
/// reach the loop through an [`Inbox`], or any other [`AnyInbox`](port::AnyInbox).
pub mod port {
    pub use crate::base::id::Key;
    pub use crate::base::part::PartPath;
    #[cfg(feature = "alloc")]
    pub use crate::buffering::{
        Buffered, Layer, LayerSlot, PeerName, SessionStatus, Sockets, WriteRoom,
    };
    pub use crate::collections::ring::Ring;
    pub use crate::connection::absent::SelectorOnly;
    pub use crate::connection::memory::Memory;
    pub use crate::connection::options::SocketOptions;
    pub use crate::connection::room::{Buffer, Prepared, Room};
    #[cfg(feature = "std")]
    pub use crate::connection::system_options::Multicast;
    pub use crate::connection::transport::*;
    pub use crate::inbox::any::{AnyInbox, InboxExt, Reservation};
    pub use crate::inbox::queue::InboxQueue;
    pub use crate::inbox::sender::{Delivery, Sender};
    pub use crate::inbox::signals::InboxSignals;
    pub use crate::reactor::selector::{Clock, Selected, Selection, Selector, Source, Wait};
    pub use crate::reactor::supervisor::Supervisor;
    #[cfg(feature = "alloc")]
    pub use crate::storage::allocated::Footprint;
    #[cfg(all(feature = "futures", feature = "std"))]
    pub use crate::{futures::raw::AtomicLocation, inbox::remote::Remote};
}
