//! The desktop's async echo on port 7, over Ethernet: a future for each client, and no allocator.

#![no_std]
#![no_main]

#[path = "../../../handlers/async_echo.rs"]
mod handler;

use core::net::Ipv4Addr;
use core::time::Duration;

use board::ethernet::{self, Buffers, Ethernet};
use board::port::Mps2;
use board::{ExitCode, alarm, entry, exit, interrupt};
use handler::echo;
use ioratio_core::bare_metal::{BareMetal, Network, Readiness, Sockets};
use ioratio_core::futures::{Executor, FutureStorage, Runtime, Task, future_bytes};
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

static INBOX: Inbox<Task, 1> = Inbox::new();
/// The executor needs one task and one timer.
static STORAGE: ConstStaticCell<
    Storage![Executor, tasks: 1, timers: 1, listeners: 1, connections: CLIENTS, buffer_bytes: 512],
> = ConstStaticCell::new(Storage::new());
const FUTURE_BYTES: usize =
    (future_bytes(&serve) + CLIENTS * future_bytes(&echo)).div_ceil(CLIENTS + 1);
/// A future and a socket, for each client and the listener.
static FUTURES: ConstStaticCell<FutureStorage<{ CLIENTS + 1 }, FUTURE_BYTES, { CLIENTS + 1 }>> =
    ConstStaticCell::new(FutureStorage::new());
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
    if let Err(error) = run() {
        board::error!("{}", error);
    }
    exit(ExitCode::FAILURE)
}

fn run() -> Result<(), Error> {
    let board = Mps2::start();
    let mut device = Ethernet::new(FRAMES.take());
    let interface = device.interface(RANDOM_SEED);
    let network = Network::new(device, interface, SOCKETS.take(), &FRAME_ARRIVED);
    let platform = BareMetal::new(board, network);

    let executor = Executor::with_storage(FUTURES.take(), || INBOX.wake_futures());
    let runtime = executor.runtime();
    runtime.spawn(serve(runtime))?;
    let mut event_loop = EventLoop::new(executor, platform, &INBOX, STORAGE.take(), &CONFIG)
        .expect("the storage suits the configuration");
    event_loop.run_until_shutdown()
}

async fn serve(runtime: Runtime) {
    let serving = async {
        let listener = runtime.listen((Ipv4Addr::UNSPECIFIED, PORT))?;
        board::info!("ready on port {}", PORT);
        listener.serve(echo).await
    };
    if let Err(error) = serving.await {
        board::error!("{}", error);
        exit(ExitCode::FAILURE)
    }
}
