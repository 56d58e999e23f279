//! The schedulers of this thread, and which of them is running.
//!
//! With std a runtime is only a key into this list. So it, the executor and the streams are all
//! `Send`, as groups and hyper need, while the futures never leave their thread and need not be.

use super::raw::running;
use super::scheduler::Scheduler;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

pub(super) type Entry = (Key, Rc<Scheduler>);

std::thread_local! {
    static SCHEDULERS: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

/// Names one executor in the whole process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key(usize);

impl Key {
    /// Stands for whichever executor is running when it is used.
    pub const CURRENT: Self = Self(0);

    pub fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    #[inline]
    pub fn resolve(self) -> Self {
        self.if_running(|entry| entry.0).unwrap_or(self)
    }

    pub fn register(self, scheduler: Scheduler) {
        SCHEDULERS.with_borrow_mut(|all| all.push((self, Rc::new(scheduler))));
    }

    pub fn unregister(self) {
        // Dropped after the list is let go, since a future's destructor may look for its runtime.
        let _scheduler = SCHEDULERS.try_with(|all| {
            let place = all.borrow().iter().position(|entry| entry.0 == self)?;
            Some(all.borrow_mut().swap_remove(place))
        });
    }

    #[inline]
    pub fn find(self) -> Option<Rc<Scheduler>> {
        self.if_running(|entry| entry.1.clone()).or_else(|| self.search())
    }

    /// Lends the scheduler, if one of its callbacks is under way.
    #[inline(always)]
    pub fn with_running<R>(self, access: impl FnOnce(&Scheduler) -> R) -> Option<R> {
        self.if_running(
            #[inline(always)]
            |entry| access(&entry.1),
        )
    }

    /// Makes this the running executor for the length of a callback.
    #[inline(always)]
    pub fn run<R>(self, callback: impl FnOnce(&Scheduler) -> R) -> Option<R> {
        Some(running::lend(
            (self, self.search()?),
            #[inline(always)]
            |entry| callback(&entry.1),
        ))
    }

    #[inline(always)]
    fn if_running<R>(self, read: impl FnOnce(&Entry) -> R) -> Option<R> {
        running::with(|entry| self == entry.0 || self == Self::CURRENT, read)
    }

    #[inline]
    fn search(self) -> Option<Rc<Scheduler>> {
        let find = |all: &RefCell<Vec<Entry>>| {
            all.borrow().iter().find(|entry| entry.0 == self).map(|entry| entry.1.clone())
        };
        SCHEDULERS.try_with(find).ok().flatten()
    }
}
