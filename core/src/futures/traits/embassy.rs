//! The `embassy-time` driver on bare metal, which interrupts can call too.
//!
//! So it never touches the executor's tables. It leaves each deadline in a short list under a
//! critical section, and signals the executor, which takes them over after the poll.

use super::embassy_ticks::{from_ticks, to_ticks};
use crate::base::time::Instant;
use crate::futures::Runtime;
use crate::futures::scheduler::Scheduler;
use crate::futures::tables::{FutureIndex, Tables};
use crate::futures::wake::{Events, Owner, Shared, WakeCell};
use core::cell::RefCell;
use core::task::Waker;
use critical_section::Mutex;

/// Different wakers between two looks of the executor. One more is woken at once, and asks again.
const MOST_WAITING: usize = 8;

struct Driver(Mutex<RefCell<State>>);

struct State {
    installed: Option<Installed>,
    waiting: heapless::Vec<(Waker, Instant), MOST_WAITING>,
}

#[derive(Clone)]
struct Installed {
    now: fn() -> Instant,
    cell: Shared<WakeCell>,
}

embassy_time_driver::time_driver_impl!(static DRIVER: Driver =
    Driver(Mutex::new(RefCell::new(State { installed: None, waiting: heapless::Vec::new() }))));

impl Driver {
    fn lock<R>(&self, access: impl FnOnce(&mut State) -> R) -> R {
        critical_section::with(|section| access(&mut self.0.borrow_ref_mut(section)))
    }
}

impl embassy_time_driver::Driver for Driver {
    /// It must not fail, so before the clock is known it is zero.
    fn now(&self) -> u64 {
        let now = self.lock(|state| state.installed.as_ref().map(|installed| installed.now));
        now.map_or(0, |now| to_ticks(now()))
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        let (deadline, own) = (from_ticks(at), waker.clone());
        let (installed, refused) = self.lock(|state| {
            let same = state.waiting.iter_mut().find(|entry| entry.0.will_wake(waker));
            let refused = match same {
                Some((_, earlier)) => {
                    *earlier = deadline.min(*earlier);
                    None
                }
                None => state.waiting.push((own, deadline)).err(),
            };
            (state.installed.clone(), refused)
        });
        let installed = installed.expect("call `Executor::drive_embassy_time` before any timer");
        installed.cell.signal(Events::DEADLINES);
        if let Some((waker, _)) = refused {
            waker.wake();
        }
    }
}

pub(in crate::futures) fn install(runtime: Runtime, now: fn() -> Instant) {
    let cell = runtime.0.cells.share(Owner::Future(FutureIndex(0)));
    DRIVER.lock(|state| state.installed = Some(Installed { now, cell }));
}

/// Moves the deadlines to the executor's tables.
pub(in crate::futures) fn hand_over(scheduler: &Scheduler, tables: &mut Tables) {
    for (waker, deadline) in DRIVER.lock(|state| core::mem::take(&mut state.waiting)) {
        let own_waker = |index| scheduler.cells.share(Owner::Future(index)).into_waker();
        match tables.futures.indices().find(|&index| own_waker(index).data() == waker.data()) {
            Some(future) => tables.sleeps.wake_future_by(future, deadline),
            None => {
                if tables.sleeps.wake_nested_by(&waker, deadline).is_err() {
                    scheduler.poll_again(&waker);
                }
            }
        }
    }
}
