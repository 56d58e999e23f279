//! A TCP echo on ioratio, with the example's handler.

#![no_std]
#![no_main]

#[path = "../../../../../examples/handlers/echo.rs"]
mod handler;

use core::net::Ipv4Addr;

use board::ethernet::{self, Buffers, Ethernet};
use board::port::Mps2;
use board::{ExitCode, alarm, entry, exit, interrupt};
use handler::Echo;
use ioratio_core::bare_metal::{BareMetal, Network, Readiness, Sockets};
use ioratio_core::{Config, EventLoop, Inbox, Ready, Storage};
use static_cell::ConstStaticCell;
use workload::echo::{CHUNK_BYTES, PORT, RANDOM_SEED, RECEIVE_BYTES, SEND_BYTES, SOCKETS};

/// It reads a chunk at a time, as the peers do.
const CONFIG: Config = Config::new().input_limit(CHUNK_BYTES).output_limit(CHUNK_BYTES);

static INBOX: Inbox<(), 1> = Inbox::new();
static STORAGE: ConstStaticCell<
    Storage![Echo, listeners: 1, connections: SOCKETS, buffer_bytes: CHUNK_BYTES],
> = ConstStaticCell::new(Storage::new());
static TCP: ConstStaticCell<Sockets<SOCKETS, RECEIVE_BYTES, SEND_BYTES>> =
    ConstStaticCell::new(Sockets::new());
static FRAMES: ConstStaticCell<Buffers> = ConstStaticCell::new(Buffers::EMPTY);
static FRAME_ARRIVED: Readiness = Readiness::new();

#[interrupt]
fn ETHERNET() {
    ethernet::acknowledge();
    FRAME_ARRIVED.mark(Ready::READ);
}

#[interrupt]
fn ALARM() {
    alarm::acknowledge();
}

type EchoLoop = EventLoop<Echo, BareMetal<Mps2, Network<Ethernet>>, &'static Inbox<(), 1>>;

// Apart, so that the copies made on the way leave the stack before the loop runs.
#[inline(never)]
fn build() -> EchoLoop {
    let board = Mps2::start();
    let mut device = Ethernet::new(FRAMES.take());
    let interface = device.interface(RANDOM_SEED);
    let platform =
        BareMetal::new(board, Network::new(device, interface, TCP.take(), &FRAME_ARRIVED));
    EventLoop::new(Echo, platform, &INBOX, STORAGE.take(), &CONFIG).unwrap()
}

// The same for the options.
#[inline(never)]
fn listen(event_loop: &mut EchoLoop) -> bool {
    event_loop.context().listen((Ipv4Addr::UNSPECIFIED, PORT)).is_ok()
}

#[entry]
fn main() -> ! {
    let mut event_loop = build();
    if listen(&mut event_loop) {
        let _ = event_loop.run_until_shutdown();
    }
    exit(ExitCode::FAILURE)
}
