//! What the three gateway programs share: the interrupts, the bus and the sizes.

use core::cell::RefCell;
use core::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use core::time::Duration;

use board::ethernet::{self, Buffers, Ethernet};
use board::port::{self, UART_NAME};
use board::{alarm, direction, interrupt, uart};
use critical_section::Mutex;
use ioratio_core::bare_metal::{Driver, Readiness, Rs485};
use ioratio_core::{Config, Idle, Instant, Options, Ready, SerialPort, Timeouts};
use ioratio_gateway::{BUFFER_LIMIT, Event, LogFilter, Observer, Settings, Tables};
use static_cell::ConstStaticCell;

pub const ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 502));
pub const CLIENTS: usize = 4;
/// Two more than the clients, for those that wait to be accepted or are still closing.
pub const TCP_SOCKETS: usize = CLIENTS + 2;
/// The clients and the serial port.
pub const CONNECTIONS: usize = CLIENTS + 1;
/// The port's two rings, and one limit to lend to the handler.
pub const BYTES: usize = 3 * BUFFER_LIMIT;
/// The limit keeps keys free for opening the port again, and for the uplink.
pub const LISTENER: Options = Options::new().max_connections(CLIENTS);
pub const SETTINGS: Settings = Settings::new(SerialPort::new(UART_NAME, 19_200));
pub const CONFIG: Config = Config::new()
    .input_limit(BUFFER_LIMIT)
    .output_limit(BUFFER_LIMIT)
    .timeouts(Timeouts::new().idle(Idle::All, Duration::from_secs(60)));

pub static TABLES: ConstStaticCell<Tables<16>> = ConstStaticCell::new(Tables::new());
pub static FRAME_ARRIVED: Readiness = Readiness::new();
static UART_READY: Readiness = Readiness::new();

#[interrupt]
fn ETHERNET() {
    ethernet::acknowledge();
    FRAME_ARRIVED.mark(Ready::READ);
}

#[interrupt]
fn UART_RX() {
    uart::acknowledge_receive();
    UART_READY.mark(Ready::READ);
}

#[interrupt]
fn UART_TX() {
    uart::acknowledge_transmit();
    UART_READY.mark(Ready::WRITE);
}

#[interrupt]
fn ALARM() {
    alarm::acknowledge();
}

pub fn ethernet() -> Ethernet {
    static FRAMES: ConstStaticCell<Buffers> = ConstStaticCell::new(Buffers::EMPTY);
    Ethernet::new(FRAMES.take())
}

pub fn bus() -> impl Driver {
    Rs485::new(port::serial(&UART_READY), direction::set)
}

/// Logs what goes wrong on the bus. A build without a log has none.
pub fn observer() -> Option<&'static mut Observer> {
    static OBSERVER: ConstStaticCell<fn(Instant, Event<'_>)> = ConstStaticCell::new(log);
    cfg!(feature = "defmt").then(|| OBSERVER.take() as _)
}

fn log(now: Instant, event: Event<'_>) {
    static FILTER: Mutex<RefCell<Option<LogFilter>>> = Mutex::new(RefCell::new(None));
    let admitted = critical_section::with(|section| {
        FILTER.borrow_ref_mut(section).get_or_insert_default().admit(now, &event)
    });
    if let Some(left_out) = admitted {
        write_line(UART_NAME, &event, left_out);
    }
}

pub fn write_line(source: &str, event: &dyn core::fmt::Display, left_out: u32) {
    let event = board::text(event);
    match left_out {
        0 => board::info!("{}: {}", source, event),
        _ => board::info!("{}: {} ({} like it were left out)", source, event, left_out),
    }
}
