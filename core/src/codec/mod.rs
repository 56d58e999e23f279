//! Frames out of a stream of bytes, and back, with no copy and no allocation.
//!
//! A [`Decoder`] is a small value kept in a connection's state. [`Decoder::take`] does the work of
//! [`on_read`](crate::Handler::on_read), and [`write_frame`](crate::Context::write_frame) sends
//! through an [`Encoder`]. [`Lines`], [`Delimited`], [`LengthPrefixed`] and [`FixedSize`] are both.
//!
//! ```
//! use ioratio_core::codec::{Decoder, Lines};
//! use ioratio_core::{Accepted, Context, Error, Handler, Id};
//!
//! const LINES: Lines = Lines::new(1024);
//!
//! struct Greeter;
//!
//! impl Handler for Greeter {
//!     type State = Lines;
//!     type Task = ();
//!     type Timer = ();
//!
//!     fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<Lines, Error> {
//!         Ok(LINES)
//!     }
//!
//!     fn on_read(
//!         &mut self,
//!         cx: &mut Context<Self>,
//!         id: Id,
//!         lines: &mut Lines,
//!         bytes: &[u8],
//!     ) -> Result<usize, Error> {
//!         lines.take(bytes, |name| cx.write_frame(id, &LINES, &[b"hello, ", name]))
//!     }
//! }
//! ```

mod delimited;
mod fixed;
mod length;
mod traits;

pub use delimited::{Delimited, Lines};
pub use fixed::FixedSize;
pub use length::{LengthField, LengthPrefixed};
pub use traits::{Decoded, Decoder, Encoder, Stage, Then, Utf8};
