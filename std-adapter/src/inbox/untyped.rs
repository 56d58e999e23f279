//! The part of an inbox that holds no task, and so can go to any thread: inside a future's waker,
//! to a watchdog, or into the handle of a part that does not know the loop's task type.

use super::progress::Progress;
use crate::os::Waker;
use ioratio_core::port::{InboxSignals, PartPath};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Keeps a value that senders use off the cache lines that the loop writes in every turn.
#[repr(align(128))]
pub(super) struct Apart<T>(pub T);

pub(crate) struct Untyped {
    pub name: String,
    pub progress: Progress,
    /// The parts to be told of a job's panic. The loop looks once the job has given up its slot.
    pub failed_jobs: Mutex<Vec<PartPath>>,
    pub(super) signals: Apart<InboxSignals>,
    pub(super) waker: Waker,
    /// The thread that is running the loop, or zero.
    thread: Apart<AtomicUsize>,
}

impl Untyped {
    pub(super) fn new(name: String, waker: Waker) -> Self {
        Self {
            name,
            progress: Progress::default(),
            failed_jobs: Mutex::default(),
            signals: Apart(InboxSignals::new()),
            waker,
            thread: Apart(AtomicUsize::new(0)),
        }
    }

    #[inline]
    pub fn claim_thread(&self) {
        self.thread.0.store(current_thread(), Relaxed);
    }

    pub fn leave_thread(&self) {
        self.thread.0.store(0, Relaxed);
    }

    pub fn is_on_loop(&self) -> bool {
        self.thread.0.load(Relaxed) == current_thread()
    }
}

/// Unlike `thread::current`, this neither allocates nor counts references.
#[inline]
fn current_thread() -> usize {
    thread_local!(static MARKER: u8 = const { 0 });
    MARKER.with(|marker| std::ptr::from_ref(marker).addr())
}

#[cfg(feature = "futures")]
impl ioratio_core::port::Remote for Untyped {
    fn signals(&self) -> &InboxSignals {
        &self.signals.0
    }

    fn wake(&self) {
        (self.waker)();
    }

    fn note_poll(&self, origin: &'static std::panic::Location<'static>) {
        self.progress.note_poll(origin);
    }
}
