//! Where to listen or connect.

use crate::base::time::Nanos;
use core::net::{IpAddr, SocketAddr};
use core::time::Duration;

/// Where to listen or connect. A socket address, or a pair of an IP address and a port, converts
/// into a TCP endpoint, and with std a `&Path` into a Unix one.
/// A platform refuses the kinds it lacks as unsupported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Endpoint<'a> {
    /// TCP, over IPv4 or IPv6.
    Tcp(SocketAddr),
    /// A Unix stream socket, by its path.
    Unix(&'a str),
    /// A serial port. It can be connected to, but not listened on.
    Serial(SerialPort<'a>),
    /// TCP, by a host's name and a port. It can be connected to, but not listened on.
    ///
    /// The name is looked up at every connect, and its addresses are tried in turn, all within the
    /// connect timeout. An IP address in its place needs no lookup. It needs the feature `names`.
    Host(&'a str, u16),
}

impl From<SocketAddr> for Endpoint<'_> {
    fn from(address: SocketAddr) -> Self {
        Self::Tcp(address)
    }
}

impl<I: Into<IpAddr>> From<(I, u16)> for Endpoint<'_> {
    fn from(address: (I, u16)) -> Self {
        Self::Tcp(address.into())
    }
}

impl<'a> From<SerialPort<'a>> for Endpoint<'a> {
    fn from(port: SerialPort<'a>) -> Self {
        Self::Serial(port)
    }
}

/// A serial port with eight data bits.
///
/// ```
/// # use ioratio_core::{Parity, SerialPort};
/// let port = SerialPort::new("/dev/ttyUSB0", 19_200).with_parity(Parity::Even);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SerialPort<'a> {
    name: &'a str,
    baud: u32,
    parity: Parity,
    stop_bits: StopBits,
    flow_control: FlowControl,
    is_rs485: bool,
    is_locked: bool,
}

impl<'a> SerialPort<'a> {
    /// A port with no parity, one stop bit, no flow control and no lock. `name` is its path under
    /// an operating system; elsewhere it is the name under which the device was given to the
    /// platform.
    pub const fn new(name: &'a str, baud: u32) -> Self {
        Self {
            name,
            baud,
            parity: Parity::None,
            stop_bits: StopBits::One,
            flow_control: FlowControl::None,
            is_rs485: false,
            is_locked: false,
        }
    }

    /// The same port with this parity.
    pub const fn with_parity(mut self, parity: Parity) -> Self {
        self.parity = parity;
        self
    }

    /// The same port with this many stop bits.
    pub const fn with_stop_bits(mut self, stop_bits: StopBits) -> Self {
        self.stop_bits = stop_bits;
        self
    }

    /// The same port with this flow control.
    pub const fn with_flow_control(mut self, flow_control: FlowControl) -> Self {
        self.flow_control = flow_control;
        self
    }

    /// The same port in Linux's RS-485 mode, in which the driver turns the transmitter on for each
    /// write. Where the system or the driver has no such mode, opening the port fails with
    /// [`Error::Unsupported`](crate::Error::Unsupported). Otherwise the mode is left as it is.
    pub const fn with_rs485(mut self, on: bool) -> Self {
        self.is_rs485 = on;
        self
    }

    /// The same port, held with `flock` while it is open. If another holds it, opening fails with
    /// [`Error::AddressInUse`](crate::Error::AddressInUse) and changes none of its settings. The
    /// lock does not stop a program that never asks for it.
    pub const fn with_lock(mut self, on: bool) -> Self {
        self.is_locked = on;
        self
    }

    /// Its path or name.
    pub const fn name(&self) -> &'a str {
        self.name
    }

    /// Its speed in bits a second.
    pub const fn baud(&self) -> u32 {
        self.baud
    }

    /// Its parity.
    pub const fn parity(&self) -> Parity {
        self.parity
    }

    /// Its stop bits.
    pub const fn stop_bits(&self) -> StopBits {
        self.stop_bits
    }

    /// Its flow control.
    pub const fn flow_control(&self) -> FlowControl {
        self.flow_control
    }

    /// Whether it is put in RS-485 mode.
    pub const fn is_rs485(&self) -> bool {
        self.is_rs485
    }

    /// Whether it is locked while it is open.
    pub const fn is_locked(&self) -> bool {
        self.is_locked
    }

    /// How long a byte takes on the wire with its start, parity and stop bits, rounded up to a
    /// nanosecond. It is zero at a speed of zero, which no port opens with.
    ///
    /// ```
    /// # use ioratio_core::{Parity, SerialPort, StopBits};
    /// let port = SerialPort::new("/dev/ttyUSB0", 9600);
    /// assert_eq!(port.character_time().as_nanos(), 1_041_667);
    /// let port = port.with_parity(Parity::Even).with_stop_bits(StopBits::Two);
    /// assert_eq!(port.character_time().as_nanos(), 1_250_000);
    /// ```
    pub const fn character_time(&self) -> Duration {
        self.character_nanos().duration()
    }

    pub(crate) const fn character_nanos(&self) -> Nanos {
        const SECOND: u32 = 1_000_000_000;
        let bits = 10
            + !matches!(self.parity, Parity::None) as u32
            + matches!(self.stop_bits, StopBits::Two) as u32;
        // In two parts, to spare a microcontroller the 64-bit division.
        let Some(whole) = SECOND.checked_div(self.baud) else { return Nanos::ZERO };
        let rest = (SECOND % self.baud).saturating_mul(bits).div_ceil(self.baud);
        Nanos(whole as u64 * bits as u64 + rest as u64)
    }
}

/// How each end of a serial line tells the other to wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum FlowControl {
    /// It cannot.
    #[default]
    None,
    /// By the RTS and CTS wires.
    RtsCts,
    /// By the bytes 0x13 and 0x11, which the data then cannot contain.
    XonXoff,
}

/// How many stop bits end each byte of a serial port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum StopBits {
    /// One.
    #[default]
    One,
    /// Two.
    Two,
}

/// The parity bit of a serial port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Parity {
    /// There is none.
    #[default]
    None,
    /// It makes the number of ones even.
    Even,
    /// It makes the number of ones odd.
    Odd,
}
