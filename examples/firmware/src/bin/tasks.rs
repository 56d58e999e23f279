//! Tasks and timers alone: an interrupt submits samples, and a timer reports them every second.

#![no_std]
#![no_main]

use core::time::Duration;

use board::port::Mps2;
use board::{ExitCode, alarm, clock, entry, exit, interrupt, ticker};
use ioratio_core::bare_metal::BareMetal;
use ioratio_core::{Config, Context, Error, EventLoop, Handler, Inbox, Repeat, Storage, TimerId};
use static_cell::ConstStaticCell;

const SAMPLE_PERIOD: Duration = Duration::from_millis(100);
const REPORT_PERIOD: Duration = Duration::from_secs(1);

/// A reading of the pretend sensor.
struct Sample(u8);

#[derive(Default)]
struct Meter {
    count: u32,
    highest: u8,
}

impl Handler for Meter {
    type State = ();
    type Task = Sample;
    type Timer = ();

    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        cx.schedule_repeating(REPORT_PERIOD, Repeat::fixed_rate(REPORT_PERIOD), ())?;
        ticker::start(SAMPLE_PERIOD);
        board::info!("ready");
        Ok(())
    }

    fn on_task(&mut self, _: &mut Context<Self>, Sample(value): Sample) -> Result<(), Error> {
        self.count += 1;
        self.highest = self.highest.max(value);
        Ok(())
    }

    fn on_timer(&mut self, _: &mut Context<Self>, _: TimerId, _: &mut ()) -> Result<(), Error> {
        let Self { count, highest } = core::mem::take(self);
        board::info!("{} samples, the highest {}", count, highest);
        Ok(())
    }
}

static INBOX: Inbox<Sample, 8> = Inbox::new();
static STORAGE: ConstStaticCell<Storage![Meter, timers: 1]> = ConstStaticCell::new(Storage::new());

#[interrupt]
fn TICKER() {
    ticker::acknowledge();
    // A full inbox gives the sample back, and the loop's metrics count it.
    let _ = INBOX.submit(Sample(clock::wrapping_ticks() as u8));
}

#[interrupt]
fn ALARM() {
    alarm::acknowledge();
}

#[entry]
fn main() -> ! {
    let platform = BareMetal::new(Mps2::start(), ());
    let (meter, config) = (Meter::default(), Config::new());
    let mut event_loop =
        EventLoop::without_channels(meter, platform, &INBOX, STORAGE.take(), &config)
            .expect("the default configuration is valid");
    exit(if event_loop.run_until_shutdown().is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
