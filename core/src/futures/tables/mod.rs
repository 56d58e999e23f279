//! What an executor keeps: its futures, their sleeps, and their hold on the loop's sockets.

mod due;
mod futures;
mod holds;
mod line;
mod memory;
mod sleeps;

pub(super) use self::due::{Due, Queue, Turn, Urgency};
pub(super) use self::futures::{Claim, FutureSlot, Futures, Step, Waiter};
pub(super) use self::holds::{Direction, Hold, Holds, Role};
pub(super) use self::line::Line;
pub(super) use self::memory::{FutureBox, Memory};
pub(super) use self::sleeps::{NestedSleep, Sleeps};

/// A slot of the table of futures. Waking one whose future is gone costs at most a needless poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FutureIndex(pub u32);

pub(super) struct Tables {
    pub futures: Futures,
    pub holds: Holds,
    pub sleeps: Sleeps,
    /// Who waits for room to spawn.
    pub spawners: Line,
    /// Who waits for a socket at which another future waits already.
    pub sharers: Line,
}
