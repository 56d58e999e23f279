//! The desktop's Modbus gateway on port 502, between Ethernet and an RS-485 bus on the UART.

#![no_std]
#![no_main]

#[path = "../gateway/mod.rs"]
mod gateway;

use board::port::Mps2;
use board::{ExitCode, entry, exit};
use gateway::{ADDRESS, BYTES, CONFIG, CONNECTIONS, LISTENER, SETTINGS, TABLES, TCP_SOCKETS};
use ioratio_core::bare_metal::{BareMetal, Network, Sockets};
use ioratio_core::{Error, EventLoop, Inbox, Storage};
use ioratio_gateway::Gateway;
use static_cell::ConstStaticCell;

/// This board has no source of randomness. Yours must give a new seed at every boot.
const RANDOM_SEED: u64 = 1;

static INBOX: Inbox<(), 1> = Inbox::new();
/// The clients and the port have timeouts of their own.
static STORAGE: ConstStaticCell<
    Storage![Gateway, timers: 1, listeners: 1, connections: CONNECTIONS, buffer_bytes: BYTES, timeout_profiles: 2],
> = ConstStaticCell::new(Storage::new());
static SOCKETS: ConstStaticCell<Sockets<TCP_SOCKETS, 512, 512>> =
    ConstStaticCell::new(Sockets::new());

#[entry]
fn main() -> ! {
    if let Err(error) = serve() {
        board::error!("{}", error);
    }
    exit(ExitCode::FAILURE)
}

fn serve() -> Result<(), Error> {
    let board = Mps2::start();
    let mut device = gateway::ethernet();
    let interface = device.interface(RANDOM_SEED);
    let network = Network::new(device, interface, SOCKETS.take(), &gateway::FRAME_ARRIVED);
    let platform = BareMetal::new(board, (network, gateway::bus()));

    let mut gateway = Gateway::new(SETTINGS, TABLES.take());
    if let Some(observer) = gateway::observer() {
        gateway = gateway.observed_by(observer);
    }
    let mut event_loop = EventLoop::new(gateway, platform, &INBOX, STORAGE.take(), &CONFIG)
        .expect("the storage suits the configuration");
    event_loop.context().listen_with(ADDRESS, &LISTENER)?;
    board::info!("ready on port {}", ADDRESS.port());
    event_loop.run_until_shutdown()
}
