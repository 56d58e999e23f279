//! A thread that reports callbacks which are stuck.

use crate::inbox::Handle;
use crate::inbox::progress::{Progress, Reading};
use ioratio_core::{Activity, Id};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fmt, io, thread};

/// Samples in one threshold. Counting them, not time, keeps a suspended process from looking stuck.
const SAMPLES: u32 = 4;
const SHORTEST_THRESHOLD: Duration = Duration::from_millis(1);

/// Reports a callback that is still running past a threshold, while it is. Dropping it stops it.
///
/// It has a thread of its own, and never wakes a loop.
///
/// ```
/// # use ioratio_std::{Builder, Handler, Watchdog};
/// # use std::time::Duration;
/// # struct Server;
/// # impl Handler for Server { type State = (); type Task = (); type Timer = (); }
/// # let event_loop = Builder::new().build(Server)?;
/// let _watchdog =
///     Watchdog::start([event_loop.handle()], Duration::from_secs(1), |stall| eprintln!("{stall}"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping it stops it"]
pub struct Watchdog {
    _running: mpsc::Sender<()>,
}

impl Watchdog {
    /// Watches the loops. `report` is called once for each stuck callback, on the watchdog's
    /// thread, about a quarter of `threshold` late at most. A threshold under 1 ms is refused.
    pub fn start<'a, T: Send + 'static>(
        loops: impl IntoIterator<Item = &'a Handle<T>>,
        threshold: Duration,
        mut report: impl FnMut(Stall<'_>) + Send + 'static,
    ) -> io::Result<Self> {
        if threshold < SHORTEST_THRESHOLD {
            let remedy = "a watchdog's threshold must be at least 1 ms";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, remedy));
        }
        let watch =
            |handle: &Handle<T>| (Arc::downgrade(handle.any_loop().untyped()), Sampler::default());
        let mut watched: Vec<_> = loops.into_iter().map(watch).collect();
        let (running, stop) = mpsc::channel();
        thread::Builder::new().name("ioratio-watchdog".to_owned()).spawn(move || {
            while stop.recv_timeout(threshold / SAMPLES) == Err(RecvTimeoutError::Timeout) {
                for (shared, sampler) in &mut watched {
                    if let Some(shared) = shared.upgrade()
                        && let Some((activity, id)) = sampler.sample(&shared.progress)
                    {
                        report(Stall {
                            name: &shared.name,
                            activity,
                            id,
                            threshold,
                            #[cfg(feature = "futures")]
                            future: shared.progress.future_in(sampler.last),
                        });
                    }
                }
            }
        })?;
        Ok(Self { _running: running })
    }
}

#[derive(Default)]
struct Sampler {
    last: Reading,
    unchanged: u32,
}

impl Sampler {
    fn sample(&mut self, progress: &Progress) -> Option<(Activity, Option<Id>)> {
        let (reading, callback) = progress.read();
        self.unchanged = if reading == self.last { self.unchanged.saturating_add(1) } else { 0 };
        self.last = reading;
        callback.filter(|_| self.unchanged == SAMPLES && progress.read().0 == reading)
    }
}

/// A callback that a [`Watchdog`] has found stuck.
#[derive(Clone, Copy, Debug)]
pub struct Stall<'a> {
    name: &'a str,
    activity: Activity,
    id: Option<Id>,
    threshold: Duration,
    #[cfg(feature = "futures")]
    future: Option<&'static std::panic::Location<'static>>,
}

impl<'a> Stall<'a> {
    /// The loop's name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Which callback.
    pub fn activity(&self) -> Activity {
        self.activity
    }

    /// The connection or source that it is for, if any.
    pub fn id(&self) -> Option<Id> {
        self.id
    }

    /// Where the future that it is polling was spawned, if it is polling one.
    #[cfg(feature = "futures")]
    pub fn future(&self) -> Option<&'static std::panic::Location<'static>> {
        self.future
    }
}

impl fmt::Display for Stall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "loop {:?} has been in {}", self.name, self.activity)?;
        if let Some(id) = self.id {
            write!(f, " for connection {id}")?;
        }
        write!(f, " longer than {:?}", self.threshold)?;
        #[cfg(feature = "futures")]
        if let Some(origin) = self.future {
            write!(f, ", polling the future spawned at {origin}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reports(progress: &Progress, mut between_samples: impl FnMut()) -> Vec<u32> {
        let mut sampler = Sampler::default();
        let is_reported = |_: &u32| {
            between_samples();
            sampler.sample(progress).is_some()
        };
        (0..100).filter(is_reported).collect()
    }

    #[test]
    fn a_stuck_callback_is_reported_once_and_only_after_the_threshold() {
        let progress = Progress::default();
        let outside = progress.enter(Activity::Task, None);
        assert_eq!(reports(&progress, || {}), [SAMPLES]);
        progress.leave(outside);
        assert_eq!(reports(&progress, || {}), []);
    }

    #[test]
    fn a_loop_that_is_always_in_some_callback_is_not_stuck() {
        let progress = Progress::default();
        let mut outside = progress.enter(Activity::Task, None);
        let next_task = || {
            progress.leave(outside);
            outside = progress.enter(Activity::Task, None);
        };
        assert_eq!(reports(&progress, next_task), []);
    }

    #[cfg(feature = "futures")]
    #[test]
    fn a_callback_that_goes_from_poll_to_poll_is_not_stuck() {
        let progress = Progress::default();
        progress.enter(Activity::Task, None);
        assert_eq!(reports(&progress, || progress.note_poll(std::panic::Location::caller())), []);
    }
}
