//! The `embassy-time` driver with std. All real loops share one clock, and a simulated one has its own.

use super::embassy_ticks::{from_ticks, to_ticks};
use crate::base::time::Instant;
use crate::futures::Runtime;
use crate::futures::tables::Waiter;
use crate::futures::wake::Notify;
use core::cell::Cell;
use core::task::Waker;

std::thread_local! {
    /// Where time stands between the polls of a simulated loop.
    static SIMULATED: Cell<Option<Instant>> = const { Cell::new(None) };
}

struct Driver;

embassy_time_driver::time_driver_impl!(static DRIVER: Driver = Driver);

impl embassy_time_driver::Driver for Driver {
    fn now(&self) -> u64 {
        let runtime = Runtime::current();
        if let Ok(scheduler) = runtime.scheduler() {
            match &scheduler.cells.stack.notify {
                Notify::Remote(remote, _) if remote.has_real_clock() => SIMULATED.set(None),
                _ => _ = runtime.with_context(|cx| SIMULATED.set(Some(cx.now()))),
            }
        }
        to_ticks(SIMULATED.get().unwrap_or_else(|| Instant::ZERO + Instant::origin().elapsed()))
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        let scheduled = Runtime::current().enter(|scheduler, tables, _| {
            let deadline = from_ticks(at);
            match scheduler.waiter(waker)? {
                Waiter { future, nested: None } => tables.sleeps.wake_future_by(future, deadline),
                _ => (tables.sleeps.wake_nested_by(waker, deadline))
                    .unwrap_or_else(|_| scheduler.poll_again(waker)),
            }
            Ok(())
        });
        scheduled.expect("with ioratio's driver, only its executor can poll embassy's timers");
    }
}

pub(in crate::futures) fn install(_: Runtime, _: fn() -> Instant) {}
