//! A pretend microcontroller: a board on simulated time, and a network cable looped back.

use ioratio_core::bare_metal::{Board, Network, Readiness, Sockets};
use ioratio_core::port::Clock;
use ioratio_core::{Instant, Ready};
use smoltcp::iface::{Config, Interface};
use smoltcp::phy::{self, DeviceCapabilities, Medium};
use smoltcp::wire::{EthernetAddress, Ipv4Cidr};
use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::sync::Mutex;
use std::time::Duration;

/// A value that stands in for a `static`. Like one, it stays reachable, so LeakSanitizer passes it.
pub fn leak<T>(value: T) -> &'static mut T {
    static ADDRESSES: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let value = Box::leak(Box::new(value));
    ADDRESSES.lock().unwrap().push(std::ptr::from_ref(value).addr());
    value
}

/// An interrupt handler.
pub type Interrupt = Box<dyn FnOnce()>;

/// Lets the world run from a time until an alarm. Returns when it interrupts, if it does by then.
pub type Outside = Box<dyn FnMut(Instant, Instant) -> Option<Instant>>;

/// A board whose time passes only while it sleeps. It panics rather than sleep for ever.
#[derive(Default)]
pub struct Chip {
    /// The time.
    pub now: Instant,
    /// Like a compare register, it never matches a time that passed before it was set.
    pub alarm: Option<Instant>,
    /// How long setting the alarm takes.
    pub arming_time: Duration,
    /// The furthest that the alarm counts, if it has a limit.
    pub alarm_reach: Option<Duration>,
    /// One runs each time the loop has decided to sleep, just before the idle hook masks them.
    pub interrupts_before_idle: VecDeque<Interrupt>,
    /// One ends each sleep.
    pub interrupts_in_sleep: VecDeque<Interrupt>,
    /// What goes on while it sleeps.
    pub outside: Option<Outside>,
    /// How often it has slept.
    pub sleeps: usize,
}

impl Clock for Chip {
    fn now(&self) -> Instant {
        self.now
    }
}

impl Board for Chip {
    fn set_alarm(&mut self, deadline: Instant) {
        self.now = self.now + self.arming_time;
        let reach = self.now + self.alarm_reach.unwrap_or(Duration::MAX);
        self.alarm = (deadline > self.now).then_some(deadline.min(reach));
        // The last thing that the loop does before its idle hook.
        if let Some(interrupt) = self.interrupts_before_idle.pop_front() {
            interrupt();
        }
    }

    fn wait_for_interrupt(&mut self) {
        self.sleeps += 1;
        if let Some(interrupt) = self.interrupts_in_sleep.pop_front() {
            return interrupt();
        }
        let alarm = self.alarm.unwrap_or(Instant::NEVER);
        let interrupt = self.outside.as_mut().and_then(|outside| outside(self.now, alarm));
        self.now =
            interrupt.or_else(|| self.alarm.take()).expect("asleep with no interrupt to come");
    }
}

/// An Ethernet device that receives what it sends.
pub struct Loopback {
    frames: VecDeque<Vec<u8>>,
    readiness: &'static Readiness,
    /// It has a frame of noise whenever it has no other.
    pub floods: bool,
    /// It has no room to send.
    pub is_jammed: bool,
    /// How many more frames it will carry before it loses them all, if it is to.
    pub carries: Option<usize>,
    /// How many frames have been taken from it.
    pub received: usize,
}

/// A network at 127.0.0.1 on a [`Loopback`], with 2 KiB buffers, 4 listeners and room for 20 sockets
/// in all.
pub fn network<const TCP: usize>() -> Network<Loopback> {
    let readiness = &*leak(Readiness::new());
    let frames = VecDeque::new();
    let mut device =
        Loopback { frames, readiness, floods: false, is_jammed: false, carries: None, received: 0 };
    let config = Config::new(EthernetAddress([2, 0, 0, 0, 0, 1]).into());
    let mut interface = Interface::new(config, &mut device, smoltcp::time::Instant::ZERO);
    interface
        .update_ip_addrs(|all| all.push(Ipv4Cidr::new(Ipv4Addr::LOCALHOST, 8).into()).unwrap());
    Network::new(device, interface, leak(Sockets::<TCP, 2048, 2048, 4, 20>::new()), readiness)
}

/// A UDP socket that holds four datagrams, or 2 KiB, each way.
pub fn udp_socket() -> smoltcp::socket::udp::Socket<'static> {
    use smoltcp::socket::udp::{PacketBuffer, PacketMetadata, Socket};
    let buffer =
        || PacketBuffer::new(&mut leak([PacketMetadata::EMPTY; 4])[..], &mut leak([0; 2048])[..]);
    Socket::new(buffer(), buffer())
}

/// A frame that has arrived.
pub struct Frame(pub Vec<u8>);

impl Frame {
    /// The bytes that `fill` writes over rubbish, and what it returns.
    pub fn filled<R>(len: usize, fill: impl FnOnce(&mut [u8]) -> R) -> (Vec<u8>, R) {
        let mut frame = vec![0xA5; len];
        let result = fill(&mut frame);
        (frame, result)
    }
}

/// What an ordinary Ethernet device can do.
pub fn ethernet() -> DeviceCapabilities {
    let mut capabilities = DeviceCapabilities::default();
    capabilities.medium = Medium::Ethernet;
    capabilities.max_transmission_unit = 1514;
    capabilities
}

impl phy::Device for Loopback {
    type RxToken<'a> = Frame;
    type TxToken<'a> = &'a mut Self;

    fn receive(&mut self, _: smoltcp::time::Instant) -> Option<(Frame, &mut Self)> {
        let frame = self.frames.pop_front().or_else(|| self.floods.then(|| vec![0xAA; 60]))?;
        self.received += 1;
        Some((Frame(frame), self))
    }

    fn transmit(&mut self, _: smoltcp::time::Instant) -> Option<&mut Self> {
        (!self.is_jammed).then_some(self)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        ethernet()
    }
}

impl phy::RxToken for Frame {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl phy::TxToken for &mut Loopback {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, fill: F) -> R {
        let (frame, result) = Frame::filled(len, fill);
        if self.carries != Some(0) {
            self.carries = self.carries.map(|count| count - 1);
            self.frames.push_back(frame);
            self.readiness.mark(Ready::READ);
        }
        result
    }
}
