//! minimq with DHCP and DNS: it answers `ioratio/ping` on `ioratio/pong`, and outlives its broker.

#![no_std]
#![no_main]

#[path = "../../../handlers/mqtt_echo.rs"]
mod client;

use core::time::Duration;

use board::ethernet::{self, Buffers, Ethernet};
use board::port::Mps2;
use board::{ExitCode, alarm, clock, entry, exit, interrupt, settings};
use ioratio_core::bare_metal::{BareMetal, Lookups, Network, Readiness, Sockets};
use ioratio_core::futures::{Executor, FutureStorage, Runtime, Task, future_bytes};
use ioratio_core::{Config, Error, EventLoop, Inbox, Instant, Ready, Storage};
use static_cell::ConstStaticCell;

const RECONNECT_DELAY: Duration = Duration::from_secs(1);
/// This board has no source of randomness. Yours must give a new seed at every boot.
const RANDOM_SEED: u64 = 1;

static INBOX: Inbox<Task, 1> = Inbox::new();
/// The executor needs one task and one timer. A future reads into its own buffer.
static STORAGE: ConstStaticCell<Storage![Executor, tasks: 1, timers: 1, connections: 1]> =
    ConstStaticCell::new(Storage::new());
/// One future, which holds minimq's session and its buffers, and one socket.
static FUTURES: ConstStaticCell<FutureStorage<1, { future_bytes(&stay_connected) }, 1>> =
    ConstStaticCell::new(FutureStorage::new());
/// One TCP socket. DHCP and DNS make three in all.
static SOCKETS: ConstStaticCell<Sockets<1, 2048, 2048, 0, 3>> =
    ConstStaticCell::new(Sockets::new());
static LOOKUPS: ConstStaticCell<Lookups> = ConstStaticCell::new(Lookups::new());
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
    let board = Mps2::start();
    if let Err(error) = spawn_client().and_then(|executor| run(board, executor)) {
        board::error!("{}", error);
    }
    exit(ExitCode::FAILURE)
}

/// The future is built on the stack. Out of line, that room is free again before the loop runs.
#[inline(never)]
fn spawn_client() -> Result<Executor, Error> {
    // minimq keeps its session alive by embassy-time's timers.
    let executor = Executor::with_storage(FUTURES.take(), || INBOX.wake_futures())
        .drive_embassy_time(|| Instant::from_nanos(clock::now().as_nanos()));
    executor.runtime().spawn(stay_connected(executor.runtime()))?;
    Ok(executor)
}

#[inline(never)]
fn run(board: Mps2, executor: Executor) -> Result<(), Error> {
    let mut device = Ethernet::new(FRAMES.take());
    let interface = device.interface(RANDOM_SEED);
    let mut network = Network::new(device, interface, SOCKETS.take(), &FRAME_ARRIVED);
    network.seed_ports(RANDOM_SEED);
    network.use_dhcp()?;
    network.use_dns(LOOKUPS.take())?;
    let platform = BareMetal::new(board, network);

    let mut event_loop = EventLoop::new(executor, platform, &INBOX, STORAGE.take(), &Config::new())
        .expect("the storage suits the configuration");
    event_loop.run_until_shutdown()
}

async fn stay_connected(runtime: Runtime) {
    let Some(broker) = settings::server() else {
        board::error!("{}", Error::InvalidArgument);
        exit(ExitCode::FAILURE)
    };
    board::info!("ready");
    loop {
        match runtime.connect(broker).await {
            Ok(mut stream) => {
                // By value, the compiler would build the client's future on the stack and copy it.
                let _ = client::echo(&mut stream).await;
                board::error!("the session has ended");
            }
            Err(error) => board::error!("cannot reach the broker: {}", error),
        }
        runtime.sleep(RECONNECT_DELAY).await;
    }
}
