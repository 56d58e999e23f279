//! A loop's inbox as threads share it, and the handles through which they reach it.

mod handle;
pub(crate) mod progress;
mod room;
mod shared;
mod supervisor;
mod untyped;

pub use self::handle::Handle;
pub(crate) use self::shared::{AnyLoop, SharedInbox, lock};
pub(crate) use self::untyped::Untyped;
