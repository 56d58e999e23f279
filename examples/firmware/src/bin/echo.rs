//! The desktop's echo handler on port 7, over Ethernet.

#![no_std]
#![no_main]

#[path = "../../../handlers/echo.rs"]
mod handler;

use core::net::Ipv4Addr;
use core::time::Duration;

use board::ethernet::{self, Buffers, Ethernet};
use board::port::Mps2;
use board::{ExitCode, alarm, entry, exit, interrupt};
use handler::Echo;
use ioratio_core::bare_metal::{BareMetal, Network, Readiness, Sockets};
use ioratio_core::{Config, Error, EventLoop, Idle, Inbox, Ready, Storage, Timeouts};
use static_cell::ConstStaticCell;

const PORT: u16 = 7;
const CLIENTS: usize = 4;
/// Two more than the clients, for those that wait to be accepted or are still closing.
const TCP_SOCKETS: usize = CLIENTS + 2;
/// This board has no source of randomness. Yours must give a new seed at every boot.
const RANDOM_SEED: u64 = 1;

const CONFIG: Config =
    Config::new().timeouts(Timeouts::new().idle(Idle::All, Duration::from_secs(60)));

static INBOX: Inbox<(), 1> = Inbox::new();
static STORAGE: ConstStaticCell<
    Storage![Echo, listeners: 1, connections: CLIENTS, buffer_bytes: 1024],
> = ConstStaticCell::new(Storage::new());
static SOCKETS: ConstStaticCell<Sockets<TCP_SOCKETS, 2048, 2048>> =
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

#[entry]
fn main() -> ! {
    if let Err(error) = serve() {
        board::error!("{}", error);
    }
    exit(ExitCode::FAILURE)
}

fn serve() -> Result<(), Error> {
    let board = Mps2::start();
    let mut device = Ethernet::new(FRAMES.take());
    let interface = device.interface(RANDOM_SEED);
    let network = Network::new(device, interface, SOCKETS.take(), &FRAME_ARRIVED);
    let platform = BareMetal::new(board, network);

    let mut event_loop = EventLoop::new(Echo, platform, &INBOX, STORAGE.take(), &CONFIG)
        .expect("the storage suits the configuration");
    let listener = event_loop.context().listen((Ipv4Addr::UNSPECIFIED, PORT))?;
    board::info!("ready on port {}, as {}", PORT, listener);
    event_loop.run_until_shutdown()
}
