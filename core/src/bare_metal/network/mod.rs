//! TCP and UDP through smoltcp.

mod address;
#[cfg(feature = "smoltcp-udp")]
mod binding;
#[cfg(feature = "smoltcp-dhcp")]
mod dhcp;
#[cfg(feature = "smoltcp-dns")]
mod dns;
#[cfg(feature = "embassy-net-driver")]
mod embassy;
mod input;
#[cfg(feature = "network-status")]
mod link;
mod monitor;
mod neighbors;
mod peers;
#[cfg(feature = "smoltcp-udp")]
mod reach;
mod storage;
mod tcp;
mod transport;
#[cfg(feature = "smoltcp-udp")]
mod udp;

use self::address::Ports;
#[cfg(feature = "smoltcp-dns")]
pub use self::dns::Lookups;
#[cfg(feature = "embassy-net-driver")]
pub use self::embassy::EmbassyDevice;
use self::monitor::{Arrival, Monitor, Sending};
pub use self::storage::Sockets;
use self::storage::Tables;
use super::driver::Rings;
use super::readiness::Readiness;
use crate::base::error::Error;
use crate::base::time::{Instant, Nanos};
use core::net::Ipv4Addr;
use smoltcp::iface::{Interface, PollIngressSingleResult, PollResult, SocketSet};
use smoltcp::phy::Device;
use smoltcp::wire::Ipv4Cidr;

/// The most frames that one poll takes in, and that it sends for each socket.
const FRAMES_A_POLL: u32 = 8;
/// How soon to try again when the device has no room to send.
const SEND_RETRY: Nanos = Nanos::millis(1);
/// The same while its link is down, which can last.
#[cfg(feature = "network-status")]
const SEND_RETRY_WITHOUT_LINK: Nanos = Nanos::millis(1000);

/// A smoltcp interface on its device. Handlers listen, accept and connect on it as they do under an
/// operating system.
///
/// The device's interrupt must mark the [`Readiness`] when a frame arrives. A poll moves a bounded
/// number of frames, and smoltcp's timers wake the loop.
///
/// Sockets that no connection uses are the listeners' backlog. With none left, a client is refused.
/// A socket is taken back when its peer has not finished a handshake, or has not closed its own end,
/// after 30 s. While clients wait or are refused, silent peers are probed, and an idle one that has
/// gone is found within 12 s.
pub struct Network<D> {
    monitor: Monitor<D>,
    interface: &'static mut Interface,
    tables: Tables,
    rings: Rings,
    readiness: &'static Readiness,
    ports: Ports,
    next_poll: Instant,
    asks_again_at: Instant,
    #[cfg(feature = "network-status")]
    link: link::Link<D>,
    #[cfg(feature = "smoltcp-dhcp")]
    dhcp: dhcp::Dhcp,
    #[cfg(feature = "smoltcp-dns")]
    resolver: dns::Resolver,
}

impl<D: Device> Network<D> {
    /// A network with the sockets in `sockets`. The interface's clock must not be ahead of the
    /// board's.
    #[inline(always)]
    pub fn new<
        const TCP: usize,
        const RECEIVE: usize,
        const SEND: usize,
        const LISTENERS: usize,
        const ALL: usize,
    >(
        device: D,
        interface: Interface,
        sockets: &'static mut Sockets<TCP, RECEIVE, SEND, LISTENERS, ALL>,
        readiness: &'static Readiness,
    ) -> Self {
        let (tables, place) = sockets.fill();
        Self {
            monitor: Monitor { device, sending: Default::default(), arrival: Arrival::Other },
            interface: place.write(interface),
            tables,
            rings: if TCP == 0 {
                Rings::NONE
            } else {
                Rings { input: RECEIVE, output: SEND, borrowers: 0 }
            },
            readiness,
            ports: Ports::default(),
            next_poll: Instant::ZERO,
            asks_again_at: Instant::ZERO,
            #[cfg(feature = "network-status")]
            link: link::Link::new(),
            #[cfg(feature = "smoltcp-dhcp")]
            dhcp: dhcp::Dhcp::Off,
            #[cfg(feature = "smoltcp-dns")]
            resolver: dns::Resolver::default(),
        }
    }

    /// Sets a fixed IPv4 address and router, in place of any others and of DHCP. An address that no
    /// single host can have, or a prefix past 32, is [`Error::InvalidArgument`].
    pub fn set_address(
        &mut self,
        address: Ipv4Addr,
        prefix_bits: u8,
        router: Option<Ipv4Addr>,
    ) -> Result<(), Error> {
        if prefix_bits > 32 || !router.into_iter().chain([address]).all(address::is_unicast) {
            return Err(Error::InvalidArgument);
        }
        #[cfg(feature = "smoltcp-dhcp")]
        self.stop_dhcp();
        address::assign(self.interface(), Some(Ipv4Cidr::new(address, prefix_bits)), router)
    }

    /// Draws the first local port from `random_seed`, which must differ at every boot. Otherwise a
    /// board that reboots connects from the port that its server still has a connection for.
    pub fn seed_ports(&mut self, random_seed: u64) {
        self.ports = Ports::seeded(random_seed);
    }

    /// Keeps this many TCP sockets out of the listeners' reach, so that a crowd of clients cannot
    /// stop a connect. Connects use the other sockets too, while those are free.
    pub fn reserve_for_connects(&mut self, sockets: usize) {
        self.tables.reserved_for_connects = sockets;
        self.next_poll = Instant::ZERO;
    }

    /// Adds a closed UDP socket for [`Context::bind`](crate::Context::bind) to use. With `ALL` of
    /// the [`Sockets`] taken, that is [`Error::Full`].
    #[cfg(feature = "smoltcp-udp")]
    pub fn add_udp(&mut self, socket: smoltcp::socket::udp::Socket<'static>) -> Result<(), Error> {
        self.tables.add_udp(socket)
    }

    /// The interface, to change its addresses and routes.
    pub fn interface(&mut self) -> &mut Interface {
        self.next_poll = Instant::ZERO;
        self.interface
    }

    /// The socket set, to add and use sockets of your own, such as an ICMP socket. The loop moves their
    /// frames and keeps their deadlines. Leave the sockets that you did not add alone.
    pub fn sockets(&mut self) -> &mut SocketSet<'static> {
        self.next_poll = Instant::ZERO;
        &mut self.tables.set
    }

    /// The device.
    pub fn device(&mut self) -> &mut D {
        &mut self.monitor.device
    }

    /// Moves frames both ways, and works out when to come back.
    #[inline(never)]
    fn exchange_frames(&mut self, now: Instant) {
        let timestamp = timestamp(now);
        self.interface.poll_maintenance(timestamp);
        for round in 0..FRAMES_A_POLL {
            let sent = self.send_frames(now);
            // The round keeps connections that arrive in one poll in their order.
            let stamp = now.after(Nanos(round.into()));
            self.tables.replenish(stamp);
            if self.receive_frame(timestamp) {
                self.tables.note_arrival(self.monitor.arrival, stamp);
            } else if !sent {
                let due = match self.interface.poll_at(timestamp, &self.tables.set) {
                    None => Instant::NEVER,
                    #[cfg(feature = "network-status")]
                    Some(due) if due <= timestamp && !self.link.is_up => {
                        now.after(SEND_RETRY_WITHOUT_LINK)
                    }
                    Some(due) if due <= timestamp => now.after(SEND_RETRY),
                    Some(due) => {
                        Instant::from_nanos((due.total_micros() as u64).saturating_mul(1000))
                    }
                };
                self.next_poll = self.next_poll.min(due);
                return;
            }
        }
        self.next_poll = Instant::ZERO;
    }

    /// Returns whether a frame had come. Apart, so that it shares its stack with sending.
    #[inline(never)]
    fn receive_frame(&mut self, timestamp: smoltcp::time::Instant) -> bool {
        let set = &mut self.tables.set;
        let received = self.interface.poll_ingress_single(timestamp, &mut self.monitor, set);
        #[cfg(feature = "smoltcp-dns")]
        self.resolver.collect(set, Error::NotFound);
        received != PollIngressSingleResult::None
    }

    /// Sends at most one frame for each socket, and returns whether it sent any. It leaves the next
    /// of our own deadlines in `next_poll`.
    #[inline(never)]
    fn send_frames(&mut self, now: Instant) -> bool {
        // First, since smoltcp acts on its timers as it sends.
        self.next_poll = self.tables.watch_peers(now);
        #[cfg(feature = "smoltcp-dhcp")]
        {
            self.next_poll = self.follow_lease(now).min(self.next_poll);
        }
        self.monitor.sending = Sending { unused_tokens: 0, probe_lag: self.tables.probe_lag };
        let set = &mut self.tables.set;
        let sent = self.interface.poll_egress(timestamp(now), &mut self.monitor, set);
        #[cfg(feature = "smoltcp-dns")]
        self.resolver.collect(set, Error::TimedOut);
        if self.monitor.sending.unused_tokens != 0 {
            self.ask_for_neighbors(now);
        }
        sent == PollResult::SocketStateChanged
    }
}

impl<D> core::fmt::Debug for Network<D> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Network").field("next_poll", &self.next_poll).finish_non_exhaustive()
    }
}

fn timestamp(now: Instant) -> smoltcp::time::Instant {
    smoltcp::time::Instant::from_micros((now.as_nanos() / 1000) as i64)
}
