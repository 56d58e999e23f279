//! Takes a lease, connects to a server by its name, and greets it. It comes back after any failure.

#![no_std]
#![no_main]

use core::time::Duration;

use board::ethernet::{self, Buffers, Ethernet};
use board::port::Mps2;
use board::{ExitCode, alarm, entry, exit, interrupt, settings};
use ioratio_core::bare_metal::{BareMetal, Lookups, Network, Readiness, Sockets};
use ioratio_core::{
    Backoff, Config, Context, Endpoint, Error, EventLoop, Handler, Id, Inbox, NetworkStatus,
    Options, Ready, Storage, TimerId,
};
use static_cell::ConstStaticCell;

/// Finds a server that has gone without a word.
const OPTIONS: Options = Options::new().keep_alive(Duration::from_secs(2));
/// This board has no source of randomness. Yours must give a new seed at every boot.
const RANDOM_SEED: u64 = 1;

static INBOX: Inbox<(), 1> = Inbox::new();
static STORAGE: ConstStaticCell<Storage![Client, timers: 1, connections: 1, buffer_bytes: 1024]> =
    ConstStaticCell::new(Storage::new());
/// Two TCP sockets, since the last may still be closing. DHCP and DNS make four in all.
static SOCKETS: ConstStaticCell<Sockets<2, 1024, 1024, 0, 4>> =
    ConstStaticCell::new(Sockets::new());
static LOOKUPS: ConstStaticCell<Lookups> = ConstStaticCell::new(Lookups::new());
static FRAMES: ConstStaticCell<Buffers> = ConstStaticCell::new(Buffers::EMPTY);
static NETWORK_READY: Readiness = Readiness::new();

struct Client {
    server: Endpoint<'static>,
    backoff: Backoff,
    state: State,
}

enum State {
    Offline,
    Waiting(TimerId),
    /// Connecting or connected.
    InUse,
}

impl Client {
    fn connect(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        self.state = State::Offline;
        if cx.network_status().is_some_and(|status| status.is_online()) {
            cx.connect_with(self.server, &OPTIONS, ())?;
            self.state = State::InUse;
        }
        Ok(())
    }
}

impl Handler for Client {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_network(&mut self, cx: &mut Context<Self>, status: NetworkStatus) -> Result<(), Error> {
        match status.address() {
            _ if !status.is_link_up() => board::info!("the link is down"),
            Some(address) => board::info!("online as {}", board::text(&address)),
            None => board::info!("waiting for a lease"),
        }
        // A connection can outlive a short loss of the link. A wait for the next try need not.
        match self.state {
            State::InUse => return Ok(()),
            State::Waiting(timer) => cx.cancel_timer(timer)?,
            State::Offline => {}
        }
        self.backoff.reset();
        self.connect(cx)
    }

    fn on_timer(&mut self, cx: &mut Context<Self>, _: TimerId, _: &mut ()) -> Result<(), Error> {
        self.connect(cx)
    }

    fn on_connect(&mut self, cx: &mut Context<Self>, id: Id, _: &mut ()) -> Result<(), Error> {
        let peer = cx.peer_address(id)?;
        board::info!("connected to {}", board::text(&peer));
        cx.write(id, &[b"hello\n"])
    }

    fn on_read(
        &mut self,
        _: &mut Context<Self>,
        _: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        board::info!("received {} bytes", bytes.len());
        self.backoff.reset();
        Ok(bytes.len())
    }

    fn on_close(&mut self, cx: &mut Context<Self>, _: Id, _: (), cause: Option<Error>) {
        board::info!("closed: {}", cause);
        // It is the only timer, so only a loop that is ending refuses it.
        self.state =
            cx.schedule(self.backoff.next_delay(), ()).map_or(State::Offline, State::Waiting);
    }
}

#[interrupt]
fn ETHERNET() {
    ethernet::acknowledge();
    ethernet::acknowledge_link();
    NETWORK_READY.mark(Ready::READ);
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
    device.watch_link();
    let interface = device.interface(RANDOM_SEED);
    let mut network = Network::new(device, interface, SOCKETS.take(), &NETWORK_READY);
    network.link_up_when(Ethernet::is_link_up);
    network.seed_ports(RANDOM_SEED);
    network.use_dhcp()?;
    network.use_dns(LOOKUPS.take())?;

    let server = settings::server().ok_or(Error::InvalidArgument)?;
    let backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60)).jitter(RANDOM_SEED);
    let client = Client { server, backoff, state: State::Offline };
    let platform = BareMetal::new(board, network);
    EventLoop::new(client, platform, &INBOX, STORAGE.take(), &Config::new())
        .expect("the storage suits the configuration")
        .run()
        .map(drop)
}
