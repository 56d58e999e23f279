//! The console of `examples/firmware` on QEMU's `microbit` and RISC-V `virt`. Its commands use
//! the UART, a timer, and a task that an interrupt submits.

#![no_std]
#![no_main]

// The console looks for its port's name in a crate called `board`.
extern crate self as board;

#[path = "../../../examples/firmware/src/bin/console/console.rs"]
mod console;
#[cfg_attr(target_arch = "arm", path = "microbit.rs")]
#[cfg_attr(target_arch = "riscv32", path = "riscv_virt.rs")]
mod port;
mod register;
mod uart;

use console::{Console, Tick};
use ioratio_core::bare_metal::{BareMetal, Readiness, Serial};
use ioratio_core::{Config, EventLoop, Inbox, Storage};
use static_cell::ConstStaticCell;

const CONFIG: Config = Config::new().input_limit(128).output_limit(128);

static INBOX: Inbox<Tick, 4> = Inbox::new();
static STORAGE: ConstStaticCell<
    Storage![Console, timers: 1, connections: 1, buffer_bytes: 3 * 128],
> = ConstStaticCell::new(Storage::new());
static UART: Readiness = Readiness::new();

/// The board's ticker interrupt calls this.
fn tick() {
    // With the inbox full, the next tick will do.
    let _ = INBOX.submit(Tick);
}

#[port::entry]
fn main() -> ! {
    let chip = port::Chip::start();
    let platform = BareMetal::new(chip, Serial::new(port::UART_NAME, uart::Uart, &UART));
    let mut event_loop =
        EventLoop::new(Console::default(), platform, &INBOX, STORAGE.take(), &CONFIG)
            .expect("the storage suits the configuration");
    let is_clean = event_loop.run().is_ok_and(|report| !report.timed_out());
    semihosting::process::exit(i32::from(!is_clean || event_loop.handler().has_failed()))
}
