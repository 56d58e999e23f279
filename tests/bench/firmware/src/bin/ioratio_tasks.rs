//! Two repeating timers, on ioratio.

#![no_std]
#![no_main]

use core::time::Duration;

use board::port::Mps2;
use board::{ExitCode, alarm, entry, exit, interrupt};
use ioratio_core::bare_metal::BareMetal;
use ioratio_core::{Config, Context, Error, EventLoop, Handler, Inbox, Repeat, Storage, TimerId};
use static_cell::ConstStaticCell;
use workload::tasks::{FAST_MILLIS, SLOW_MILLIS, count_fast, count_slow};

#[derive(Clone, Copy)]
enum Pace {
    Fast,
    Slow,
}

struct Counter;

impl Handler for Counter {
    type State = ();
    type Task = ();
    type Timer = Pace;

    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        const FAST: Duration = Duration::from_millis(FAST_MILLIS);
        const SLOW: Duration = Duration::from_millis(SLOW_MILLIS);
        cx.schedule_repeating(FAST, Repeat::fixed_rate(FAST), Pace::Fast)?;
        cx.schedule_repeating(SLOW, Repeat::fixed_rate(SLOW), Pace::Slow)?;
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: &mut Context<Self>,
        _: TimerId,
        pace: &mut Pace,
    ) -> Result<(), Error> {
        match pace {
            Pace::Fast => count_fast(),
            Pace::Slow => count_slow(),
        }
        Ok(())
    }
}

static INBOX: Inbox<(), 1> = Inbox::new();
static STORAGE: ConstStaticCell<Storage![Counter, timers: 2]> =
    ConstStaticCell::new(Storage::new());

#[interrupt]
fn ALARM() {
    alarm::acknowledge();
}

#[entry]
fn main() -> ! {
    let platform = BareMetal::new(Mps2::start(), ());
    let config = Config::new();
    let mut event_loop =
        EventLoop::without_channels(Counter, platform, &INBOX, STORAGE.take(), &config).unwrap();
    let _ = event_loop.run_until_shutdown();
    exit(ExitCode::FAILURE)
}
