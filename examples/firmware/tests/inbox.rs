//! A timer interrupt submits 100,000 tasks while the loop submits too, to the same inbox and to its
//! own queue. The period varies, so that the interrupt lands all over the loop's code.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use core::time::Duration;

use board::port::Mps2;
use board::{ExitCode, alarm, entry, exit, interrupt, stack, ticker};
use ioratio_core::bare_metal::BareMetal;
use ioratio_core::{Config, Context, Error, EventLoop, Handler, Inbox, Shutdown, Storage};
use semihosting::println;
use static_cell::ConstStaticCell;

const INTERRUPT_TASKS: u32 = 100_000;

#[derive(Clone, Copy)]
enum Sender {
    Interrupt,
    LoopToInbox,
    LoopToItself,
}

/// A sender, and how many of its tasks were accepted before this one.
struct Task(Sender, u32);

static INBOX: Inbox<Task, 8> = Inbox::new();
static STORAGE: ConstStaticCell<Storage![Checker, tasks: 2]> = ConstStaticCell::new(Storage::new());
static ACCEPTED: [AtomicU32; 3] = [const { AtomicU32::new(0) }; 3];
static LOOP_IS_SUBMITTING: AtomicBool = AtomicBool::new(false);
static COLLISIONS: AtomicU32 = AtomicU32::new(0);

fn submit<E>(sender: Sender, queue: impl FnOnce(Task) -> Result<(), E>) {
    let accepted = &ACCEPTED[sender as usize];
    if queue(Task(sender, accepted.load(Relaxed))).is_ok() {
        accepted.fetch_add(1, Relaxed);
    }
}

#[interrupt]
fn TICKER() {
    ticker::acknowledge();
    COLLISIONS.fetch_add(LOOP_IS_SUBMITTING.load(Relaxed).into(), Relaxed);
    submit(Sender::Interrupt, |task| INBOX.submit(task));
    match ACCEPTED[Sender::Interrupt as usize].load(Relaxed) {
        INTERRUPT_TASKS => {
            ticker::stop();
            INBOX.shut_down(Shutdown::NOW);
        }
        count => ticker::start(Duration::from_nanos((20_000 + count % 499 * 40).into())),
    }
}

#[interrupt]
fn ALARM() {
    alarm::acknowledge();
}

#[derive(Default)]
struct Checker {
    run: [u32; 3],
    out_of_order: u32,
}

impl Handler for Checker {
    type State = ();
    type Task = Task;
    type Timer = ();

    fn on_task(&mut self, cx: &mut Context<Self>, Task(sender, number): Task) -> Result<(), Error> {
        self.out_of_order += u32::from(number != self.run[sender as usize]);
        self.run[sender as usize] += 1;
        // The loop's tasks beget none, so it also keeps falling asleep.
        if let Sender::Interrupt = sender {
            LOOP_IS_SUBMITTING.store(true, Relaxed);
            submit(Sender::LoopToInbox, |task| INBOX.submit(task));
            submit(Sender::LoopToItself, |task| cx.submit(task));
            LOOP_IS_SUBMITTING.store(false, Relaxed);
            // Work of uneven length keeps the loop out of step with the interrupt.
            cortex_m::asm::delay(number.wrapping_mul(0x9E37_79B1) >> 23);
        }
        Ok(())
    }
}

#[entry]
fn main() -> ! {
    let platform = BareMetal::new(Mps2::start(), ());
    let (checker, config) = (Checker::default(), Config::new());
    let mut event_loop =
        EventLoop::without_channels(checker, platform, &INBOX, STORAGE.take(), &config).unwrap();
    ticker::start(Duration::from_micros(20));
    let ended = event_loop.run().is_ok();

    let Checker { run, out_of_order } = event_loop.into_handler();
    let accepted = ACCEPTED.each_ref().map(|count| count.load(Relaxed));
    let collisions = COLLISIONS.load(Relaxed);
    println!("accepted {accepted:?}, run {run:?}, {out_of_order} out of order");
    println!("{collisions} interrupts within a submission; peak stack {}", stack::peak_bytes());
    let passed = ended
        && (run, out_of_order) == (accepted, 0)
        && run[Sender::Interrupt as usize] == INTERRUPT_TASKS
        && collisions > 0;
    println!("test accepted_equals_run ... {}", if passed { "ok" } else { "FAILED" });
    exit(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
