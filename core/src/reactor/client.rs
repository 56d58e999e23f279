//! What the loop drives. The connections and the handler sit behind this.

use super::core::Core;
use super::keys::Ready;
use super::queues::Queues;
use crate::base::error::Error;
use crate::base::failure::Failure;
use crate::base::id::{Id, TimerId};
use crate::base::part::PartPath;
use crate::base::time::Instant;
use crate::inbox::signals::Flag;

/// What the loop lends to its client for each call.
#[repr(C)]
pub(crate) struct Resources<Task: 'static, Timer: 'static, T, S, L> {
    pub core: Core<T, S>,
    pub queues: Queues<Task, Timer>,
    pub inbox: L,
}

impl<Task, Timer, T, S, L> Resources<Task, Timer, T, S, L> {
    /// Keeps the peak of pending tasks up to date.
    #[inline]
    pub fn note_tasks_held(&mut self) {
        self.core.control.metrics.note_held(self.queues.tasks_held());
    }
}

/// How a loop ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Report {
    pub(crate) timed_out: bool,
    pub(crate) connections_cut: usize,
    pub(crate) bytes_cut: usize,
    #[cfg(feature = "std")]
    pub(crate) raw_sources_left: usize,
}

impl Report {
    /// Whether the shutdown's timeout ended it, with work still under way.
    pub fn timed_out(&self) -> bool {
        self.timed_out
    }

    /// How many connections lost output during the shutdown, or were reset at its end. With std
    /// that includes the raw sources that were waiting to write.
    pub fn connections_cut(&self) -> usize {
        self.connections_cut
    }

    /// How many bytes of their output were dropped, with those that the peer had not acknowledged.
    pub fn bytes_cut(&self) -> usize {
        self.bytes_cut
    }

    /// Adds connections that never reached a loop of their group.
    pub fn add_connections_cut(&mut self, connections: usize) {
        self.connections_cut += connections;
    }

    /// How many raw sources were still registered. A shutdown does not wait for them.
    #[cfg(feature = "std")]
    pub fn raw_sources_left(&self) -> usize {
        self.raw_sources_left
    }
}

/// Adds up the ends of several loops.
impl core::ops::AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.timed_out |= other.timed_out;
        self.connections_cut += other.connections_cut;
        self.bytes_cut += other.bytes_cut;
        #[cfg(feature = "std")]
        {
            self.raw_sources_left += other.raw_sources_left;
        }
    }
}

pub(crate) type ResourcesOf<C, S, L> = Resources<
    <C as Client<S, L>>::Task,
    <C as Client<S, L>>::Timer,
    <C as Client<S, L>>::Table,
    S,
    L,
>;

pub(crate) trait Client<S, L> {
    type Task: 'static;
    type Timer: 'static;
    type Table;
    /// Whether the handler is made of parts.
    const HAS_PARTS: bool;

    fn part_of_task(task: &Self::Task) -> usize;
    fn part_of_timer(timer: &Self::Timer) -> usize;

    fn start(&mut self, resources: &mut ResourcesOf<Self, S, L>) -> Result<(), Error>;
    fn serve(&mut self, resources: &mut ResourcesOf<Self, S, L>, id: Id, ready: Ready);
    /// A source could not be carried over to a rebuilt selector.
    fn lose(&mut self, resources: &mut ResourcesOf<Self, S, L>, id: Id, error: Error);
    fn flag(&mut self, resources: &mut ResourcesOf<Self, S, L>, part: PartPath, flag: Flag);
    #[cfg(feature = "futures")]
    fn wake_futures(&mut self, resources: &mut ResourcesOf<Self, S, L>);
    #[cfg(feature = "network-status")]
    fn network(&mut self, resources: &mut ResourcesOf<Self, S, L>, status: crate::NetworkStatus);
    /// Returns whether the callback succeeded.
    fn timer(
        &mut self,
        resources: &mut ResourcesOf<Self, S, L>,
        id: TimerId,
        value: &mut Self::Timer,
    ) -> bool;
    fn task(&mut self, resources: &mut ResourcesOf<Self, S, L>, task: Self::Task);
    /// Sends the output that is queued so far, and runs no callback. The flush still follows.
    fn send_early(&mut self, resources: &mut ResourcesOf<Self, S, L>);
    /// Flushes output, and acts on the client's own deadlines up to `now`. Returns the time, if it
    /// ended by reading the clock.
    fn flush(&mut self, resources: &mut ResourcesOf<Self, S, L>, now: Instant) -> Option<Instant>;
    fn report(&mut self, resources: &mut ResourcesOf<Self, S, L>, part: PartPath, failure: Failure);
    fn begin_shutdown(&mut self, resources: &mut ResourcesOf<Self, S, L>);
    /// Called in each turn of a shutdown, with whether any blocking job runs. Returns whether there
    /// is a connection to wait for.
    fn continue_shutdown(core: &mut Core<Self::Table, S>, has_jobs: bool, now: Instant) -> bool;
    /// Whether any output waits for its peer.
    fn is_sending(&mut self, resources: &mut ResourcesOf<Self, S, L>) -> bool;
    fn terminate(&mut self, resources: &mut ResourcesOf<Self, S, L>, report: &mut Report);

    /// When `flush` is next needed: `Instant::ZERO` if at once.
    fn next_deadline(core: &Core<Self::Table, S>) -> Instant;
    /// Fills in the gauges of connections and buffers.
    fn measure(core: &mut Core<Self::Table, S>);
}
