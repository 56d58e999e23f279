//! A command console on the UART of QEMU's mps2-an385.

#![no_std]
#![no_main]

mod console;

use core::time::Duration;

use board::port::{self, Mps2};
use board::{ExitCode, alarm, entry, exit, interrupt, ticker, uart};
use console::{Console, Tick};
use ioratio_core::bare_metal::{BareMetal, Readiness};
use ioratio_core::{Config, EventLoop, Inbox, Ready, Storage, Timeouts};
use static_cell::ConstStaticCell;

/// Someone who is typing may take any time over a line.
const CONFIG: Config =
    Config::new().input_limit(128).output_limit(128).timeouts(Timeouts::new().stall(Duration::MAX));

static INBOX: Inbox<Tick, 4> = Inbox::new();
/// No tasks of the loop's own, one timer, one key, 384 bytes of buffers and no listener.
static STORAGE: ConstStaticCell<
    Storage![Console, timers: 1, connections: 1, buffer_bytes: 3 * 128],
> = ConstStaticCell::new(Storage::new());
static UART: Readiness = Readiness::new();

#[interrupt]
fn UART_RX() {
    uart::acknowledge_receive();
    UART.mark(Ready::READ);
}

#[interrupt]
fn UART_TX() {
    uart::acknowledge_transmit();
    UART.mark(Ready::WRITE);
}

#[interrupt]
fn TICKER() {
    ticker::acknowledge();
    // With the inbox full, the next tick will do.
    let _ = INBOX.submit(Tick);
}

#[interrupt]
fn ALARM() {
    alarm::acknowledge();
}

#[entry]
fn main() -> ! {
    let platform = BareMetal::new(Mps2::start(), port::serial(&UART));
    let mut event_loop =
        EventLoop::new(Console::default(), platform, &INBOX, STORAGE.take(), &CONFIG)
            .expect("the storage suits the configuration");
    ticker::start(console::TICK_PERIOD);
    let is_clean = event_loop.run().is_ok_and(|report| !report.timed_out());
    let has_failed = !is_clean || event_loop.handler().has_failed();
    exit(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
