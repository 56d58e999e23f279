//! What an executor keeps: a table each for its futures, its sockets and its sleeps.

mod futures;
mod memory;
mod sleeps;
mod sockets;

pub(super) use self::futures::{FutureSlot, Futures, Step, Waiter};
pub(super) use self::memory::{FutureBox, Memory};
pub(super) use self::sleeps::{NestedSleep, Sleeps};
pub(super) use self::sockets::{Direction, Loss, SocketId, SocketSlot, Sockets};

/// A slot of the table of futures. Waking one whose future is gone costs at most a needless poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FutureIndex(pub u32);

/// A slot of the table of sockets. It is not used again while its handle lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SocketIndex(pub u32);

pub(super) struct Tables {
    pub futures: Futures,
    pub sockets: Sockets,
    pub sleeps: Sleeps,
}
