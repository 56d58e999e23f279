//! The gateway with DHCP, DNS and the desktop's uplink, over any kind of connection.

use core::fmt::Display;
use core::str::{self, FromStr};
use core::time::Duration;

use board::port::Mps2;
use board::unfit_for_use::HostRandom;
use board::{ExitCode, clock, exit, settings};
use heapless::Vec;
use ioratio_core::bare_metal::tls::rand_core::RngCore;
use ioratio_core::bare_metal::{BareMetal, Lookups, Network, Sockets};
use ioratio_core::futures::{Executor, FutureStorage};
use ioratio_core::{Context, Error, EventLoop, Handler, Inbox, Instant, NetworkStatus, Storage};
use ioratio_gateway::uplink::{Connect, Poll, Settings, State, Tcp, Uplink};
use ioratio_gateway::{Gateway, Request};
use static_cell::ConstStaticCell;

use crate::gateway::{self, ADDRESS, CONFIG, LISTENER, SETTINGS, TABLES};

const MOST_POLLS: usize = 16;
/// A poll takes a word. A reading takes 5, and one for each register or 16 bits of the longest poll.
const QUEUE_WORDS: usize = 2048;
/// One for the broker, and one for a connection to it that is still closing.
const CONNECTIONS: usize = gateway::CONNECTIONS + 2;
/// Its connections and its listener.
pub const KEYS: usize = CONNECTIONS + 1;
const TCP_SOCKETS: usize = gateway::TCP_SOCKETS + 1;

/// The executor is first, so that a flag raised on the loop's inbox goes to it.
type Parts = (Executor, Gateway<'static, Request>, Announcer);

static INBOX: Inbox<<Parts as Handler>::Task, 1> = Inbox::new();
/// Tasks for a request and for the executor, and a timer each for the executor and the gateway.
static STORAGE: ConstStaticCell<
    Storage![
        Parts, tasks: 2, timers: 2, listeners: 1, connections: CONNECTIONS,
        buffer_bytes: gateway::BYTES, timeout_profiles: 2,
    ],
> = ConstStaticCell::new(Storage::new());
/// DHCP and DNS each take a socket.
static SOCKETS: ConstStaticCell<Sockets<TCP_SOCKETS, 512, 512, 1, { TCP_SOCKETS + 2 }>> =
    ConstStaticCell::new(Sockets::new());
static LOOKUPS: ConstStaticCell<Lookups> = ConstStaticCell::new(Lookups::new());
static POLLS: ConstStaticCell<Vec<Poll, MOST_POLLS>> = ConstStaticCell::new(Vec::new());
static QUEUE: ConstStaticCell<[u16; QUEUE_WORDS]> = ConstStaticCell::new([0; QUEUE_WORDS]);
static STATE: State = State::new();

/// Runs for ever. `wrap` is given the plain connection to the broker, and may put TLS over it.
pub fn serve<C: Connect + 'static, const FUTURE_BYTES: usize>(
    futures: &'static mut FutureStorage<1, FUTURE_BYTES, KEYS>,
    wrap: impl FnOnce(Tcp<'static>) -> C,
) -> ! {
    let board = Mps2::start();
    let executor = Executor::with_storage(futures, || INBOX.wake_futures())
        .drive_embassy_time(|| Instant::from_nanos(clock::now().as_nanos()));
    spawn_uplink::<_, FUTURE_BYTES>(&executor, wrap);
    if let Err(error) = run(board, executor) {
        board::error!("{}", error);
    }
    exit(ExitCode::FAILURE)
}

/// The future is built on the stack. Out of line, that room is free again before the loop runs.
#[inline(never)]
fn spawn_uplink<C: Connect + 'static, const FUTURE_BYTES: usize>(
    executor: &Executor,
    wrap: impl FnOnce(Tcp<'static>) -> C,
) {
    let runtime = executor.runtime();
    let uplink = Uplink::new(uplink_settings(), &STATE, QUEUE.take())
        .unwrap_or_else(|error| refuse("the uplink", error));
    let server = settings::server().unwrap_or_else(|| refuse("mqtt", "not HOST:PORT"));
    let broker = wrap(Tcp::new(runtime, server));
    let future = async move {
        let running = uplink.run(runtime, broker, |event, left_out| {
            gateway::write_line("uplink", &event, left_out);
        });
        running.await;
    };
    assert!(size_of_val(&future) + 8 <= FUTURE_BYTES, "the uplink needs {}", size_of_val(&future));
    assert!(runtime.spawn(future).is_ok());
}

#[inline(never)]
fn run(board: Mps2, executor: Executor) -> Result<(), Error> {
    let mut device = gateway::ethernet();
    let interface = device.interface(HostRandom.next_u64());
    let mut network = Network::new(device, interface, SOCKETS.take(), &gateway::FRAME_ARRIVED);
    network.seed_ports(HostRandom.next_u64());
    network.reserve_for_connects(1);
    network.use_dhcp()?;
    network.use_dns(LOOKUPS.take())?;
    let platform = BareMetal::new(board, (network, gateway::bus()));

    let mut gateway = Gateway::shared(SETTINGS, TABLES.take());
    if let Some(observer) = gateway::observer() {
        gateway = gateway.observed_by(observer);
    }
    let parts = (executor, gateway, Announcer);
    let mut event_loop = EventLoop::new(parts, platform, &INBOX, STORAGE.take(), &CONFIG)
        .expect("the storage suits the configuration");
    event_loop.context().part::<1, _>(|cx| cx.listen_with(ADDRESS, &LISTENER))?;
    event_loop.run_until_shutdown()
}

/// Says when clients can reach the gateway.
struct Announcer;

impl Handler for Announcer {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_network(&mut self, _: &mut Context<Self>, status: NetworkStatus) -> Result<(), Error> {
        match status.address() {
            Some(address) => {
                board::info!("ready on port {} of {}", ADDRESS.port(), board::text(&address));
            }
            None => board::info!("waiting for an address"),
        }
        Ok(())
    }
}

fn uplink_settings() -> Settings<'static> {
    let polls = POLLS.take();
    for poll in settings::values("poll") {
        let poll = str::from_utf8(poll).unwrap_or_default().parse();
        let poll = poll.unwrap_or_else(|error| refuse("poll", error));
        polls.push(poll).unwrap_or_else(|_| refuse("poll", "there are more than 16"));
    }
    let settings = Settings::new(polls)
        .every(Duration::from_millis(number::<u32>("poll-every-ms").unwrap_or(1000).into()))
        .prefix(text("mqtt-prefix").unwrap_or("ioratio"))
        .jitter(HostRandom.next_u64());
    let password = settings::values("password").next().unwrap_or_default();
    text("mqtt-user").map_or(settings, |user| settings.credentials(user, password))
}

pub fn text(name: &str) -> Option<&'static str> {
    let value = settings::values(name).last()?;
    Some(str::from_utf8(value).unwrap_or_else(|_| refuse(name, "not UTF-8")))
}

fn number<T: FromStr>(name: &str) -> Option<T> {
    text(name).map(|text| text.parse().unwrap_or_else(|_| refuse(name, "not a number in range")))
}

pub fn refuse(setting: &str, reason: impl Display) -> ! {
    board::error!("{}: {}", setting, board::text(&reason));
    exit(ExitCode::FAILURE)
}
