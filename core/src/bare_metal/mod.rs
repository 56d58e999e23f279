//! The loop on a microcontroller, with no operating system.
//!
//! [`BareMetal`] is the platform. It is made of a [`Board`], which gives a clock, an alarm and a
//! way to sleep, and of the devices that the program uses: `()` for none, one [`Driver`], or a pair. Pairs nest:
//! `(network, (first_port, second_port))`. It links only those.
//!
//! | Device | Feature | Gives the handler |
//! |---|---|---|
//! | [`RawSources`] | | [`Context::register`](crate::Context::register) for a [`Readiness`] |
//! | `Serial` | `embedded-io` | A stream over a UART or any other byte device |
//! | `Rs485` | `embedded-io` | The same, behind a transceiver with a direction pin |
//! | `AsyncUart` | `embedded-io-async` | A `Serial` over an async UART |
//! | `Network` | `smoltcp` | TCP; with further features UDP, DHCP and DNS, on smoltcp's devices or embassy's |
//! | Your own [`Driver`] | | Whatever it opens, such as a modem's sockets |
//!
//! An interrupt handler submits tasks and raises flags through the [`Inbox`](crate::Inbox), and
//! marks its device's [`Readiness`].
//!
//! ```
//! use core::time::Duration;
//! use ioratio_core::bare_metal::{BareMetal, Board};
//! use ioratio_core::port::Clock;
//! use ioratio_core::{Config, EventLoop, Handler, Inbox, Instant, Storage};
//!
//! /// A pretend chip, whose only interrupt is the alarm.
//! #[derive(Default)]
//! struct Chip {
//!     now: Instant,
//!     alarm: Instant,
//! }
//!
//! impl Clock for Chip {
//!     fn now(&self) -> Instant {
//!         self.now
//!     }
//! }
//!
//! impl Board for Chip {
//!     fn set_alarm(&mut self, deadline: Instant) {
//!         self.alarm = deadline;
//!     }
//!
//!     fn wait_for_interrupt(&mut self) {
//!         self.now = self.alarm;
//!     }
//! }
//! # struct Blink;
//! # impl Handler for Blink { type State = (); type Task = (); type Timer = (); }
//! # let storage: &mut Storage![Blink, timers: 1] = Box::leak(Box::new(Storage::new()));
//!
//! static INBOX: Inbox<(), 4> = Inbox::new();
//!
//! let platform = BareMetal::new(Chip::default(), ());
//! let mut event_loop =
//!     EventLoop::without_channels(Blink, platform, &INBOX, storage, &Config::new()).unwrap();
//! event_loop.context().schedule(Duration::from_secs(1), ()).unwrap();
//! event_loop.turn(Duration::MAX);
//! assert_eq!(event_loop.context().metrics().timers_fired(), 1);
//! ```

#[cfg(feature = "embedded-io-async")]
mod async_uart;
mod board;
mod driver;
#[cfg(feature = "smoltcp")]
mod network;
mod platform;
#[cfg(feature = "embedded-io")]
mod queue;
mod raw;
mod readiness;
mod rings;
#[cfg(feature = "embedded-io")]
mod rs485;
#[cfg(feature = "embedded-io")]
mod serial;
#[cfg(feature = "embedded-tls")]
pub mod tls;

#[cfg(feature = "embedded-io-async")]
pub use async_uart::AsyncUart;
pub use board::Board;
pub use driver::{Behind, Condition, Driver, Rings};
#[cfg(feature = "embassy-net-driver")]
pub use network::EmbassyDevice;
#[cfg(feature = "smoltcp-dns")]
pub use network::Lookups;
#[cfg(feature = "smoltcp")]
pub use network::{Network, Sockets};
pub use platform::BareMetal;
pub use raw::RawSources;
pub use readiness::Readiness;
#[cfg(feature = "embedded-io")]
pub use rs485::Rs485;
#[cfg(feature = "embedded-io")]
pub use serial::Serial;
