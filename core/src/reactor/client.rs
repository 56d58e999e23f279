//! What the loop drives. The connections and the handler sit behind this.

use super::keys::Ready;
use super::report::Report;
use super::selector::Selector;
use super::supervisor::Supervisor;
use super::turn::Reactor;
use crate::base::error::Error;
use crate::base::failure::Failure;
use crate::base::id::{Id, TimerId};
use crate::base::part::PartPath;
use crate::base::time::Instant;
use crate::inbox::any::AnyInbox;
use crate::inbox::signals::Flag;
use core::ops::Deref;

/// The reactor owns its client, and lends all of itself to each call.
pub(crate) trait Client: Sized {
    type Task: 'static;
    type Timer: 'static;
    type Table;
    type Selector: Selector;
    type Inbox: Deref<Target: AnyInbox<Task = Self::Task> + Supervisor>;
    /// Whether the handler is made of parts.
    const HAS_PARTS: bool;

    fn part_of_task(task: &Self::Task) -> usize;
    fn part_of_timer(timer: &Self::Timer) -> usize;

    fn start(reactor: &mut Reactor<Self>) -> Result<(), Error>;
    fn serve(reactor: &mut Reactor<Self>, id: Id, ready: Ready);
    /// A source could not be carried over to a rebuilt selector.
    fn lose(reactor: &mut Reactor<Self>, id: Id, error: Error);
    fn flag(reactor: &mut Reactor<Self>, part: PartPath, flag: Flag);
    #[cfg(feature = "futures")]
    fn wake_futures(reactor: &mut Reactor<Self>);
    #[cfg(feature = "network-status")]
    fn network(reactor: &mut Reactor<Self>, status: crate::NetworkStatus);
    /// Returns whether the callback succeeded.
    fn timer(reactor: &mut Reactor<Self>, id: TimerId, value: &mut Self::Timer) -> bool;
    fn task(reactor: &mut Reactor<Self>, task: Self::Task);
    /// Sends the output that is queued so far, and runs no callback. The flush still follows.
    fn send_early(reactor: &mut Reactor<Self>);
    /// Flushes output, and acts on the client's own deadlines up to `now`. Returns the time, if it
    /// ended by reading the clock.
    fn flush(reactor: &mut Reactor<Self>, now: Instant) -> Option<Instant>;
    fn report(reactor: &mut Reactor<Self>, part: PartPath, failure: Failure);
    fn begin_shutdown(reactor: &mut Reactor<Self>);
    /// Called in each turn of a shutdown, with whether any blocking job runs. Returns whether there
    /// is a connection to wait for.
    fn continue_shutdown(reactor: &mut Reactor<Self>, has_jobs: bool, now: Instant) -> bool;
    /// Whether any output waits for its peer.
    fn is_sending(reactor: &mut Reactor<Self>) -> bool;
    /// Ends all connections, and says what that has cut off.
    fn terminate(reactor: &mut Reactor<Self>) -> Report;
    /// When `flush` is next needed: `Instant::ZERO` if at once.
    fn next_deadline(reactor: &Reactor<Self>) -> Instant;
    /// Fills in the gauges of connections and buffers.
    fn measure(core: &mut super::core::Core<Self::Table, Self::Selector>);
}
