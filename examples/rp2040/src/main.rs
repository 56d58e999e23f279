//! The Modbus gateway on a W5500-EVB-Pico. It is compiled, but has never run on the board.
//!
//! The W5500 is on GPIO 16 to 21. An RS-485 transceiver goes on 0 (TX), 1 (RX) and 2 (direction).

#![no_std]
#![no_main]

use core::net::Ipv4Addr;
use core::task::Waker;
use core::time::Duration;

use embassy_net_wiznet::{State, chip::W5500};
use embassy_rp::clocks::RoscRng;
use embassy_rp::gpio::{Input, Level, Output, Pull};
use embassy_rp::peripherals::{DMA_CH0, DMA_CH1, UART0};
use embassy_rp::{bind_interrupts, dma, pac, spi, uart};
use embedded_hal_bus::spi::ExclusiveDevice;
use ioratio_core::bare_metal::{AsyncUart, BareMetal, Board, Network, Readiness, Rs485, Sockets};
use ioratio_core::futures::{Executor, FutureStorage};
use ioratio_core::port::Clock;
use ioratio_core::{
    Config, EventLoop, Handler, Idle, Inbox, Instant, Options, SerialPort, Storage, Timeouts,
};
use ioratio_gateway::{BUFFER_LIMIT, Gateway, Settings, Tables};
use static_cell::ConstStaticCell;

/// Give each board its own.
const MAC_ADDRESS: [u8; 6] = [0x02, 0, 0, 0, 0, 0x01];
const BUS: SerialPort = SerialPort::new("uart0", 19_200);
const CLIENTS: usize = 4;
const FUTURE_BYTES: usize = 1024;
const CONFIG: Config = Config::new()
    .input_limit(BUFFER_LIMIT)
    .output_limit(BUFFER_LIMIT)
    .timeouts(Timeouts::new().idle(Idle::All, Duration::from_secs(60)));

/// The executor runs the futures of the two drivers.
type Parts = (Executor, Gateway<'static>);

static INBOX: Inbox<<Parts as Handler>::Task, 1> = Inbox::new();
static NETWORK_READY: Readiness = Readiness::new();

/// A `&'static mut` to a value that is built in place, with no copy on the stack.
macro_rules! take_static {
    ($type:ty = $value:expr) => {{
        static CELL: ConstStaticCell<$type> = ConstStaticCell::new($value);
        CELL.take()
    }};
}

bind_interrupts!(struct Interrupts {
    DMA_IRQ_0 => dma::InterruptHandler<DMA_CH0>, dma::InterruptHandler<DMA_CH1>;
    UART0_IRQ => uart::BufferedInterruptHandler<UART0>;
});

/// The HAL's time driver, which counts microseconds, is the clock and the alarm.
struct Pico;

impl Clock for Pico {
    fn now(&self) -> Instant {
        Instant::from_nanos(embassy_time_driver::now() * 1000)
    }
}

impl Board for Pico {
    fn set_alarm(&mut self, deadline: Instant) {
        // The timer's interrupt ends the sleep, so the waker has nothing to do.
        embassy_time_driver::schedule_wake(deadline.as_nanos().div_ceil(1000), Waker::noop());
    }

    fn wait_for_interrupt(&mut self) {
        cortex_m::asm::wfi();
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let chip = embassy_rp::init(Default::default());
    let futures = take_static!(FutureStorage<2, FUTURE_BYTES> = FutureStorage::new());
    let executor = Executor::with_storage(futures, || INBOX.wake_futures());

    let mut config = spi::Config::default();
    config.frequency = 30_000_000;
    let (clock, mosi, miso) = (chip.PIN_18, chip.PIN_19, chip.PIN_16);
    let spi =
        spi::Spi::new(chip.SPI0, clock, mosi, miso, chip.DMA_CH0, chip.DMA_CH1, Interrupts, config);
    let Ok(spi) =
        ExclusiveDevice::new(spi, Output::new(chip.PIN_17, Level::High), embassy_time::Delay);
    let (interrupt, reset) =
        (Input::new(chip.PIN_21, Pull::Up), Output::new(chip.PIN_20, Level::High));
    let frames = take_static!(State<4, 4> = State::new());
    let w5500 =
        embassy_net_wiznet::new::<4, 4, W5500, _, _, _>(MAC_ADDRESS, frames, spi, interrupt, reset);
    let (driver, runner) = embassy_futures::block_on(w5500).expect("the W5500 answers");
    spawn(&executor, runner.run());

    // Two sockets more than the clients, and one for DHCP.
    let sockets =
        take_static!(Sockets<{ CLIENTS + 2 }, 1024, 1024, 1, { CLIENTS + 3 }> = Sockets::new());
    let mut network =
        Network::from_driver(driver, RoscRng.next_u64(), sockets, &NETWORK_READY).unwrap();
    network.use_dhcp().unwrap();

    let mut config = uart::Config::default();
    config.baudrate = BUS.baud();
    let [sent, received] = take_static!([[u8; 256]; 2] = [[0; 256]; 2]);
    let (tx, rx) = uart::BufferedUart::new(
        chip.UART0, chip.PIN_0, chip.PIN_1, Interrupts, sent, received, config,
    )
    .split();
    let uart = &*take_static!(AsyncUart<256> = AsyncUart::new());
    spawn(&executor, uart.run(rx, tx));
    // This HAL's `flush` returns while the FIFO still holds bytes.
    let serial = uart
        .serial(BUS.name())
        .flushed_when(|uart| uart.is_flushed() && pac::UART0.uartfr().read().txfe());
    let mut direction = Output::new(chip.PIN_2, Level::Low);
    let bus = Rs485::new(serial, move |is_sending| direction.set_level(is_sending.into()));

    let gateway = Gateway::new(Settings::new(BUS), take_static!(Tables<16> = Tables::new()));
    let platform = BareMetal::new(Pico, (network, bus));
    // A task for the executor, a timer for each part, and a connection for the serial port.
    let storage = take_static!(
        Storage![
            Parts, tasks: 1, timers: 2, listeners: 1, connections: CLIENTS + 1, buffer_bytes: 2048,
            timeout_profiles: 2,
        ] = Storage::new()
    );
    let mut event_loop =
        EventLoop::new((executor, gateway), platform, &INBOX, storage, &CONFIG).unwrap();
    let options = Options::new().max_connections(CLIENTS);
    event_loop
        .context()
        .part::<1, _>(|cx| cx.listen_with((Ipv4Addr::UNSPECIFIED, 502), &options))
        .unwrap();
    let _ = event_loop.run_until_shutdown();
    cortex_m::peripheral::SCB::sys_reset()
}

/// A future that is too large fails the build, not the board.
fn spawn<F: Future<Output: 'static> + 'static>(executor: &Executor, future: F) {
    const { assert!(size_of::<Option<F>>() <= FUTURE_BYTES) };
    assert!(executor.runtime().spawn(future).is_ok());
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    cortex_m::peripheral::SCB::sys_reset()
}
