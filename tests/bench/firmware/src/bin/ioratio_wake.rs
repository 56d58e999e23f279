//! Counts the instructions from submitting a task to ioratio to that task running.

#![no_std]
#![no_main]

use board::port::Mps2;
use board::{ExitCode, entry, exit, interrupt};
use ioratio_core::bare_metal::BareMetal;
use ioratio_core::{Config, Context, Error, EventLoop, Handler, Inbox, Storage};
use static_cell::ConstStaticCell;
use workload::stopwatch::{CHAIN, report, start, stop};

/// Each task says how it came, and starts the next measurement.
enum Step {
    First,
    Local,
    Chain,
    Interrupt,
}

struct Relay {
    links_left: u32,
}

impl Handler for Relay {
    type State = ();
    type Task = Step;
    type Timer = ();

    fn on_task(&mut self, cx: &mut Context<Self>, step: Step) -> Result<(), Error> {
        match step {
            Step::First => {
                start();
                cx.submit(Step::Local)?;
            }
            Step::Local => {
                report("task to task, submit", stop(), 1);
                start();
                cx.submit(Step::Chain)?;
            }
            Step::Chain if self.links_left > 0 => {
                self.links_left -= 1;
                cx.submit(Step::Chain)?;
            }
            Step::Chain => {
                report("a task submits the next, each of a chain", stop(), CHAIN);
                // Long enough for the loop to be asleep when the interrupt comes.
                board::ticker::start(core::time::Duration::from_millis(10));
            }
            Step::Interrupt => {
                report("interrupt to task, Inbox", stop(), 1);
                exit(ExitCode::SUCCESS);
            }
        }
        Ok(())
    }
}

static INBOX: Inbox<Step, 8> = Inbox::new();
static STORAGE: ConstStaticCell<Storage![Relay, tasks: 8]> = ConstStaticCell::new(Storage::new());

#[interrupt]
fn TICKER() {
    board::ticker::stop();
    start();
    let _ = INBOX.submit(Step::Interrupt);
}

#[entry]
fn main() -> ! {
    let platform = BareMetal::new(Mps2::start(), ());
    let (relay, config) = (Relay { links_left: CHAIN - 1 }, Config::new());
    let mut event_loop =
        EventLoop::without_channels(relay, platform, &INBOX, STORAGE.take(), &config).unwrap();
    if event_loop.context().submit(Step::First).is_ok() {
        let _ = event_loop.run_until_shutdown();
    }
    exit(ExitCode::FAILURE)
}
