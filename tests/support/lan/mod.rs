//! A pretend local network around a [`Chip`]: a switch that can lose, repeat, reorder and delay
//! frames, other hosts, and a server for DHCP and DNS. It runs while the chip sleeps.

mod card;
mod host;
pub mod server;
mod tap;

pub use self::card::{Card, Radio};
pub use self::host::Host;
use self::server::Server;
pub use self::tap::{KnownFault, Tap};
use crate::chip::Chip;
use ioratio_core::Instant;
use ioratio_core::sim::Random;
use smoltcp::wire::{
    EthernetFrame, EthernetProtocol, IpProtocol, Ipv4Packet, TcpPacket, UdpPacket,
};
use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

/// The chip's address, in a network of 24 bits.
pub const BOARD: Ipv4Addr = Ipv4Addr::LOCALHOST;
/// In the network, but nobody answers for it.
pub const ABSENT: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

const LATENCY: Duration = Duration::from_micros(20);

/// What the switch does to frames. The chances are in hundredths.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// The chance that a frame is lost.
    pub loss: usize,
    /// How many it loses before it stops.
    pub most_losses: usize,
    /// It loses and repeats only what a protocol sends again: no reset, and no plain datagram.
    pub spares_single_frames: bool,
    /// The chance that a frame comes twice.
    pub repeat: usize,
    /// The chance that a frame, or its repeat, is overtaken.
    pub delay: usize,
    /// The most that such a frame is late.
    pub longest_delay: Duration,
}

/// A shared handle to the network.
#[derive(Clone)]
pub struct Lan(Rc<RefCell<State>>);

/// Says whether to lose a frame.
pub type Filter = Box<dyn FnMut(&[u8]) -> bool>;

/// Everything outside the chip.
pub struct State {
    /// What happens to frames from now on.
    pub faults: Faults,
    /// Loses chosen frames.
    pub loses: Filter,
    /// The server.
    pub server: Server,
    /// The other hosts.
    pub hosts: Vec<Host>,
    /// How many frames the chip has sent.
    pub frames_sent: usize,
    is_link_up: bool,
    random: Random,
    in_flight: BTreeMap<(Instant, u64), Vec<u8>>,
    last_frame_number: u64,
    /// They leave when time next passes.
    unsent: Vec<Vec<u8>>,
    arrived: VecDeque<Vec<u8>>,
    /// The chip's interrupt.
    waker: Option<Waker>,
}

impl Lan {
    /// A perfect network. The seed decides the faults, once there are any.
    pub fn new(seed: u64) -> Self {
        Self(Rc::new(RefCell::new(State {
            faults: Faults::default(),
            loses: Box::new(|_| false),
            server: Server::default(),
            hosts: Vec::new(),
            frames_sent: 0,
            is_link_up: true,
            random: Random::new(seed),
            in_flight: BTreeMap::new(),
            last_frame_number: 0,
            unsent: Vec::new(),
            arrived: VecDeque::new(),
            waker: None,
        })))
    }

    /// The network, to look at and change between turns.
    pub fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    /// A chip that is plugged into it.
    pub fn chip(&self) -> Chip {
        let lan = self.clone();
        let outside = move |now, alarm| lan.state().run(now, alarm);
        Chip { outside: Some(Box::new(outside)), ..Chip::default() }
    }

    /// Adds a host with one socket, whose receive buffer has this size.
    pub fn add_host(&self, receive_bytes: usize) -> usize {
        let hosts = &mut self.state().hosts;
        hosts.push(Host::new(Ipv4Addr::new(127, 0, 0, 100 + hosts.len() as u8), receive_bytes));
        hosts.len() - 1
    }

    /// One of the hosts.
    pub fn host(&self, index: usize) -> RefMut<'_, Host> {
        RefMut::map(self.state(), |state| &mut state.hosts[index])
    }

    /// Puts a frame on the wire.
    pub fn inject(&self, frame: Vec<u8>) {
        self.state().unsent.push(frame);
    }

    /// For a chip that runs by itself, in real time: what has reached it by `now`.
    pub fn frames_for_chip(&self, now: Instant) -> VecDeque<Vec<u8>> {
        let mut state = self.state();
        while state.run(now, now).is_some() {}
        std::mem::take(&mut state.arrived)
    }

    /// Plugs the chip's cable in, or pulls it.
    pub fn set_link(&self, is_up: bool) {
        let mut state = self.state();
        state.is_link_up = is_up;
        state.interrupt();
    }
}

impl State {
    /// Starts the faults' choices again, from this seed.
    pub fn reseed(&mut self, seed: u64) {
        self.random = Random::new(seed);
    }

    fn interrupt(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    fn send_from_chip(&mut self, frame: Vec<u8>) {
        self.frames_sent += 1;
        if self.is_link_up {
            self.unsent.push(frame);
        }
    }

    fn send(&mut self, frame: Vec<u8>, now: Instant) {
        let Faults { loss, repeat, delay, longest_delay, .. } = self.faults;
        let is_spared = self.faults.spares_single_frames && is_sent_only_once(&frame);
        if (self.loses)(&frame) {
            return;
        } else if !is_spared && self.faults.most_losses > 0 && self.random.pick(0..=99) < loss {
            self.faults.most_losses -= 1;
            return;
        }
        for _ in 0..1 + usize::from(!is_spared && self.random.pick(0..=99) < repeat) {
            let is_late = !is_spared && self.random.pick(0..=99) < delay;
            let lateness = self.random.pick(0..=longest_delay.as_micros() as usize) as u64;
            let time = now + LATENCY + Duration::from_micros(if is_late { lateness } else { 0 });
            self.last_frame_number += 1;
            self.in_flight.insert((time, self.last_frame_number), frame.clone());
        }
    }

    /// Lets time pass until a frame reaches the chip, and returns when. Stops at the alarm.
    fn run(&mut self, mut now: Instant, alarm: Instant) -> Option<Instant> {
        loop {
            let mut sent = std::mem::take(&mut self.unsent);
            sent.extend(self.hosts.iter_mut().flat_map(|host| host.poll(now)));
            sent.into_iter().for_each(|frame| self.send(frame, now));
            let frame_due = self.in_flight.first_key_value().map(|(&(time, _), _)| time);
            let hosts_due = self.hosts.iter_mut().filter_map(|host| host.next_poll(now));
            now = hosts_due.chain(frame_due).min().filter(|&due| due <= alarm)?.max(now);
            if frame_due.is_some_and(|due| due <= now) {
                let (_, frame) = self.in_flight.pop_first()?;
                if self.deliver(frame, now) {
                    return Some(now);
                }
            }
        }
    }

    /// Returns whether it reached the chip, which also hears its own, so that it can call itself.
    fn deliver(&mut self, frame: Vec<u8>, now: Instant) -> bool {
        let is_for = |address| frame[0] & 1 == 1 || frame[..6] == hardware_address(address);
        for host in self.hosts.iter_mut().filter(|host| is_for(host.address)) {
            host.receive(&frame);
        }
        if let Some(answer) = self.server.answer(&frame) {
            self.send(answer, now);
        }
        let reaches_chip = is_for(BOARD) && self.is_link_up;
        if reaches_chip {
            self.arrived.push_back(frame);
            self.interrupt();
        }
        reaches_chip
    }
}

/// The hardware address of the host that starts out with this one.
pub fn hardware_address(address: Ipv4Addr) -> [u8; 6] {
    [2, 0, 0, 0, 0, address.octets()[3]]
}

/// The TCP segment in a frame, if it has one.
pub fn tcp_segment(frame: &[u8]) -> Option<TcpPacket<&[u8]>> {
    TcpPacket::new_checked(ip_packet(frame, IpProtocol::Tcp)?.payload()).ok()
}

fn ip_packet(frame: &[u8], protocol: IpProtocol) -> Option<Ipv4Packet<&[u8]>> {
    let frame = EthernetFrame::new_checked(frame).ok()?;
    let packet = Ipv4Packet::new_checked(frame.payload()).ok()?;
    (frame.ethertype() == EthernetProtocol::Ipv4 && packet.next_header() == protocol)
        .then_some(packet)
}

fn udp_datagram(frame: &[u8]) -> Option<UdpPacket<&[u8]>> {
    UdpPacket::new_checked(ip_packet(frame, IpProtocol::Udp)?.payload()).ok()
}

fn is_sent_only_once(frame: &[u8]) -> bool {
    let is_plain = |udp: UdpPacket<&[u8]>| udp.src_port().min(udp.dst_port()) > 68;
    tcp_segment(frame).is_some_and(|tcp| tcp.rst()) || udp_datagram(frame).is_some_and(is_plain)
}

fn timestamp(now: Instant) -> smoltcp::time::Instant {
    smoltcp::time::Instant::from_micros((now.as_nanos() / 1000) as i64)
}
