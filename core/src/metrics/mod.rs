//! What a loop counts about itself. The loop writes these figures, and never decides by them.

pub(crate) mod closes;
pub(crate) mod page;
pub(crate) mod prometheus;
pub(crate) mod value;

use self::closes::Closes;
use crate::base::error::Error;
use crate::base::time::Nanos;
use core::time::Duration;

/// The measured I/O share covers about this much busy time.
const SHARE_WINDOW: Nanos = Nanos::millis(500);
/// Firmware spares the room, and asks each part's context.
const TIMED_PARTS: usize = if cfg!(feature = "alloc") { 16 } else { 0 };

/// Declares the figures, and the two functions that must name every one of them.
macro_rules! metrics {
    ($($(#[$gate:meta])* $visibility:vis $name:ident: $type:ty = $zero:expr,)*) => {
        /// A snapshot of a loop's counters and gauges.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct Metrics {
            $($(#[$gate])* $visibility $name: $type,)*
            part_times: [Nanos; TIMED_PARTS],
        }

        impl Metrics {
            /// A constant is written in place. A derived default is copied there, and links `memcpy`.
            pub(crate) const ZERO: Self =
                Self { $($(#[$gate])* $name: $zero,)* part_times: [Nanos::ZERO; TIMED_PARTS] };

            /// Becomes a copy of `latest`, at less cost for a loop that has no parts.
            #[inline]
            pub fn update(&mut self, latest: &Self) {
                if self.parts | latest.parts != 0 {
                    self.part_times = latest.part_times;
                }
                $($(#[$gate])* { self.$name = latest.$name; })*
            }
        }
    };
}

metrics! {
    // Those in the inbox are apart, so that a reader can refresh them.
    pub(crate) tasks_held: usize = 0,
    inbox_held: usize = 0,
    pub(crate) tasks_peak: usize = 0,
    pub(crate) tasks_run: u64 = 0,
    pub(crate) tasks_refused: u64 = 0,
    pub(crate) inbox_refused: u32 = 0,
    pub(crate) io_ratio: u8 = 0,
    io_time: Nanos = Nanos::ZERO,
    task_time: Nanos = Nanos::ZERO,
    recent_io_time: u32 = 0,
    recent_task_time: u32 = 0,
    pub(crate) turns: u64 = 0,
    #[cfg(feature = "futures")]
    pub(crate) polls: u64 = 0,
    #[cfg(feature = "futures")]
    pub(crate) futures: u32 = 0,
    #[cfg(feature = "futures")]
    pub(crate) future_capacity: u32 = 0,
    pub(crate) wake_ups: u64 = 0,
    pub(crate) rebuilds: u32 = 0,
    pub(crate) failures: u32 = 0,
    timers_fired: u64 = 0,
    timer_lateness: Nanos = Nanos::ZERO,
    worst_timer_lateness: Nanos = Nanos::ZERO,
    longest_stretch: Nanos = Nanos::ZERO,
    long_stretches: u32 = 0,
    pub(crate) connections: u32 = 0,
    pub(crate) connection_capacity: u32 = 0,
    pub(crate) pool_used: u32 = 0,
    pub(crate) pool_capacity: u32 = 0,
    pub(crate) pool_waiters: u32 = 0,
    pub(crate) pool_waits: u32 = 0,
    pub(crate) closes: Closes = Closes::NONE,
    pub(crate) tls_handshakes: u32 = 0,
    pub(crate) tls_handshake_failures: u32 = 0,
    // How many of `part_times` have been used.
    parts: u8 = 0,
}

impl Default for Metrics {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Metrics {
    /// Tasks that are accepted and have not run, in every queue.
    pub fn tasks_pending(&self) -> usize {
        self.tasks_held + self.inbox_held
    }

    /// The most tasks seen pending at once.
    pub fn tasks_peak(&self) -> usize {
        self.tasks_peak
    }

    /// Tasks that have run.
    pub fn tasks_run(&self) -> u64 {
        self.tasks_run
    }

    /// Submissions that found their queue full or closed.
    pub fn tasks_refused(&self) -> u64 {
        self.tasks_refused
    }

    /// The share that the I/O ratio asks for, from 0 to 1.
    pub fn target_io_share(&self) -> f32 {
        f32::from(self.io_ratio) / 100.0
    }

    /// I/O's share of about the last half second of busy time, from 0 to 1.
    pub fn io_share(&self) -> f32 {
        let busy = self.recent_io_time + self.recent_task_time;
        self.recent_io_time as f32 / busy.max(1) as f32
    }

    /// All time spent on I/O.
    pub fn io_time(&self) -> Duration {
        self.io_time.duration()
    }

    /// All time spent on tasks, timers and flags.
    pub fn task_time(&self) -> Duration {
        self.task_time.duration()
    }

    /// Polls of futures, whether as tasks or as I/O.
    #[cfg(feature = "futures")]
    pub fn polls(&self) -> u64 {
        self.polls
    }

    /// How many futures are spawned, and have not been joined or dropped.
    #[cfg(feature = "futures")]
    pub fn futures(&self) -> usize {
        self.futures as usize
    }

    /// How many futures fit.
    #[cfg(feature = "futures")]
    pub fn future_capacity(&self) -> usize {
        self.future_capacity as usize
    }

    /// How long the tasks and timers of one part of the handler have run. Parts are numbered as they
    /// are written, through nested tuples too. With the feature `alloc` it is kept for the first 16;
    /// [`Context::task_time`](crate::Context::task_time) has it for any.
    pub fn part_time(&self, part: usize) -> Duration {
        self.part_times.get(part).map_or(Duration::ZERO, |time| time.duration())
    }

    /// Turns taken.
    pub fn turns(&self) -> u64 {
        self.turns
    }

    /// Times that a submission, a flag or a request to shut down found the loop asleep.
    pub fn wake_ups(&self) -> u64 {
        self.wake_ups
    }

    /// Times that the selector was rebuilt.
    pub fn rebuilds(&self) -> u64 {
        self.rebuilds.into()
    }

    /// Failures reported to the handler.
    pub fn failures(&self) -> u64 {
        self.failures.into()
    }

    /// Timer callbacks that have run.
    pub fn timers_fired(&self) -> u64 {
        self.timers_fired
    }

    /// How late those timers were, added up.
    pub fn timer_lateness(&self) -> Duration {
        self.timer_lateness.duration()
    }

    /// How late the latest of them was.
    pub fn worst_timer_lateness(&self) -> Duration {
        self.worst_timer_lateness.duration()
    }

    /// The longest time between two clock readings of a loop that was awake. No callback has
    /// taken longer.
    pub fn longest_stretch(&self) -> Duration {
        self.longest_stretch.duration()
    }

    /// How many stretches were longer than the configured threshold.
    pub fn long_stretches(&self) -> u64 {
        self.long_stretches.into()
    }

    /// Open connections and datagram sockets.
    pub fn connections(&self) -> usize {
        self.connections as usize
    }

    /// How many of those fit.
    pub fn connection_capacity(&self) -> usize {
        self.connection_capacity as usize
    }

    /// Bytes of the buffer pool that are lent out.
    pub fn pool_used_bytes(&self) -> usize {
        self.pool_used as usize
    }

    /// Bytes that the buffer pool can lend.
    pub fn pool_capacity_bytes(&self) -> usize {
        self.pool_capacity as usize
    }

    /// Reads and writes that wait for the buffer pool now.
    pub fn pool_waiters(&self) -> usize {
        self.pool_waiters as usize
    }

    /// Times that a read or a write has had to wait for the buffer pool.
    pub fn pool_waits(&self) -> u64 {
        self.pool_waits.into()
    }

    /// Connections that have closed with this cause, as `on_close` gets it. `None`, `Idle`,
    /// `Stalled`, `TimedOut`, `InputLimit`, `Overrun` and `ConnectionReset` are each counted apart.
    /// All other causes share one count.
    pub fn closes(&self, cause: Option<Error>) -> u64 {
        self.closes.get(cause).into()
    }

    /// TLS handshakes that have succeeded.
    pub fn tls_handshakes(&self) -> u64 {
        self.tls_handshakes.into()
    }

    /// TLS handshakes that have failed, timed out or been given up.
    pub fn tls_handshake_failures(&self) -> u64 {
        self.tls_handshake_failures.into()
    }

    #[inline]
    pub(crate) fn note_inbox(&mut self, held: usize, refused: u32) {
        self.inbox_held = held;
        self.tasks_refused += u64::from(refused.wrapping_sub(self.inbox_refused));
        self.inbox_refused = refused;
        self.note_held(self.tasks_held);
    }

    #[inline]
    pub(crate) fn note_held(&mut self, held: usize) {
        self.tasks_held = held;
        self.tasks_peak = self.tasks_peak.max(self.tasks_pending());
    }

    #[inline]
    pub(crate) fn note_busy(&mut self, io_time: Nanos, task_time: Nanos) {
        self.io_time.0 += io_time.0;
        self.task_time.0 += task_time.0;
        self.recent_io_time += io_time.min(SHARE_WINDOW).0 as u32;
        self.recent_task_time += task_time.min(SHARE_WINDOW).0 as u32;
        if self.recent_io_time + self.recent_task_time > SHARE_WINDOW.0 as u32 {
            self.recent_io_time /= 2;
            self.recent_task_time /= 2;
        }
    }

    #[inline]
    pub(crate) fn note_part_time(&mut self, part: usize, total: Nanos) {
        if let Some(time) = self.part_times.get_mut(part) {
            (*time, self.parts) = (total, self.parts.max(part as u8 + 1));
        }
    }

    #[inline]
    pub(crate) fn note_timer(&mut self, lateness: Nanos) {
        self.timers_fired += 1;
        self.timer_lateness.0 = self.timer_lateness.0.wrapping_add(lateness.0);
        self.worst_timer_lateness = self.worst_timer_lateness.max(lateness);
    }

    #[inline]
    pub(crate) fn note_stretch(&mut self, stretch: Nanos, threshold: Nanos) {
        self.longest_stretch = self.longest_stretch.max(stretch);
        self.long_stretches = self.long_stretches.wrapping_add(u32::from(stretch > threshold));
    }
}
