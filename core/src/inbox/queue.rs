//! The locked half of an inbox: its tasks and the request to shut down.

use crate::base::error::{Error, Refused};
use crate::base::time::Nanos;
use crate::collections::ring::Ring;
use crate::metrics::Metrics;
use core::time::Duration;

/// How a graceful shutdown ends.
///
/// It ends when no connection or job is left and no task has come for the quiet period, or at the
/// timeout. The default is no quiet period and a timeout of 15 s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Shutdown {
    pub(crate) quiet_period: Nanos,
    pub(crate) timeout: Nanos,
    pub(crate) timeout_unless_sending: Nanos,
}

impl Shutdown {
    /// Waits for nothing. Accepted tasks still run, and output gets one more flush.
    pub const NOW: Self = Self::within(Duration::ZERO);

    /// Waits for connections and jobs for at most `timeout`.
    pub const fn within(timeout: Duration) -> Self {
        let (timeout, timeout_unless_sending) = (Nanos::of(timeout), Nanos::FOREVER);
        Self { quiet_period: Nanos::ZERO, timeout, timeout_unless_sending }
    }

    /// Puts the timeout off for as long as any output waits for its peer. Each connection's own
    /// timeouts still end a peer that has stopped reading.
    pub const fn unless_sending(self) -> Self {
        Self { timeout: Nanos::FOREVER, timeout_unless_sending: self.timeout, ..self }
    }

    /// Also waits until no task has come for this long.
    pub const fn quiet_period(mut self, quiet_period: Duration) -> Self {
        self.quiet_period = Nanos::of(quiet_period);
        self
    }

    /// A second request can hasten the end, but not put it off.
    pub(crate) fn merge_into(self, request: &mut Option<Self>) {
        *request = Some(self.merged_with(request.unwrap_or(self)));
    }

    /// The one that ends no later than either.
    pub fn merged_with(self, other: Self) -> Self {
        Self {
            quiet_period: self.quiet_period.min(other.quiet_period),
            timeout: self.timeout.min(other.timeout),
            timeout_unless_sending: self.timeout_unless_sending.min(other.timeout_unless_sending),
        }
    }

    /// What is left of it when it is passed on late.
    pub fn shortened_by(self, delay: Duration) -> Self {
        Self { timeout: Nanos(self.timeout.0.saturating_sub(Nanos::of(delay).0)), ..self }
    }
}

impl Default for Shutdown {
    fn default() -> Self {
        Self::within(Duration::from_secs(15))
    }
}

/// A queue that can back an inbox: [`Ring`], or a `heapless::Deque`.
pub trait Queue {
    type Task;

    fn put(&mut self, task: Self::Task) -> Result<(), Self::Task>;
    fn take(&mut self) -> Option<Self::Task>;
    fn peek(&self) -> Option<&Self::Task>;
    fn held(&self) -> usize;
    fn limit(&self) -> usize;
    fn drain_into(&mut self, batch: &mut Ring<Self::Task>);
}

impl<T> Queue for Ring<T> {
    type Task = T;

    #[inline]
    fn put(&mut self, value: T) -> Result<(), T> {
        self.push(value)
    }

    #[inline]
    fn take(&mut self) -> Option<T> {
        self.pop()
    }

    #[inline]
    fn peek(&self) -> Option<&T> {
        self.front()
    }

    #[inline]
    fn held(&self) -> usize {
        self.len()
    }

    #[inline]
    fn limit(&self) -> usize {
        self.capacity()
    }

    #[inline]
    fn drain_into(&mut self, batch: &mut Ring<T>) {
        if batch.capacity() != self.capacity() {
            batch.fill_with(|| self.pop());
        } else if batch.len() == 0 {
            // However many tasks wait, senders are held up only for this.
            batch.rewind();
            core::mem::swap(self, batch);
        }
    }
}

impl<T, const N: usize> Queue for heapless::Deque<T, N> {
    type Task = T;

    #[inline]
    fn put(&mut self, value: T) -> Result<(), T> {
        self.push_back(value)
    }

    #[inline]
    fn take(&mut self) -> Option<T> {
        self.pop_front()
    }

    #[inline]
    fn peek(&self) -> Option<&T> {
        self.front()
    }

    #[inline]
    fn held(&self) -> usize {
        self.len()
    }

    #[inline]
    fn limit(&self) -> usize {
        N
    }

    #[inline]
    fn drain_into(&mut self, batch: &mut Ring<T>) {
        batch.fill_with(|| self.pop_front());
    }
}

/// What an [`AnyInbox`](crate::port::AnyInbox) keeps under its lock.
#[derive(Debug)]
pub struct InboxQueue<Q> {
    queue: Q,
    /// Slots promised to jobs that are still running.
    pub(crate) reserved: usize,
    pub(crate) closed: bool,
    pub(crate) request: Option<Shutdown>,
    refused: u32,
}

impl<Q: Queue> InboxQueue<Q> {
    /// Open, around an empty `queue`.
    pub const fn new(queue: Q) -> Self {
        Self { queue, reserved: 0, closed: false, request: None, refused: 0 }
    }

    /// Why a submission would be refused now, if it would be.
    #[inline]
    pub fn refusal(&self) -> Option<Error> {
        if self.closed {
            Some(Error::Closed)
        } else if self.queue.held() + self.reserved >= self.queue.limit() {
            Some(Error::Full)
        } else {
            None
        }
    }

    /// How many tasks wait in it.
    #[inline]
    pub fn held(&self) -> usize {
        self.queue.held()
    }

    /// Brings the inbox's share of `metrics` up to date.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn measure(&self, metrics: &mut Metrics) {
        metrics.note_inbox(self.queue.held(), self.refused);
    }

    #[inline]
    pub(crate) fn push(&mut self, task: Q::Task) -> Result<(), Refused<Q::Task>> {
        if let Some(reason) = self.refusal() {
            self.refused = self.refused.wrapping_add(1);
            return Err(Refused::new(task, reason));
        }
        self.queue.put(task).map_err(|task| Refused::new(task, Error::Full))
    }

    /// Takes the task that waits, if it is alone and `metrics` know of every refusal.
    #[inline(always)]
    pub(crate) fn take_lone(&mut self, metrics: &Metrics) -> Option<Q::Task> {
        let is_lone = self.queue.held() == 1 && self.refused == metrics.inbox_refused;
        if is_lone { self.queue.take() } else { None }
    }

    pub(crate) fn front(&self) -> Option<&Q::Task> {
        self.queue.peek()
    }

    pub(crate) fn pop(&mut self) -> Option<Q::Task> {
        self.queue.take()
    }

    /// Moves tasks into `batch`: at least one, if that is empty and any waits.
    #[inline]
    pub(crate) fn drain_into(&mut self, batch: &mut Ring<Q::Task>) {
        self.queue.drain_into(batch);
    }
}
