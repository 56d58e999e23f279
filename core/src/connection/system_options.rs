//! The options that only an operating system has. Firmware carries none of them.

use super::options::Options;
use core::net::{Ipv4Addr, Ipv6Addr};

/// A group, and the interface to join it on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Multicast {
    /// With the interface's address.
    V4(Ipv4Addr, Ipv4Addr),
    /// With the interface's index.
    V6(Ipv6Addr, u32),
}

/// # With an operating system
impl Options {
    /// Whether a socket that is bound to an IPv6 address leaves IPv4 alone. Turn it on to listen on
    /// `[::]` beside `0.0.0.0`, and off to serve both on `[::]`. By default the system chooses.
    pub const fn ipv6_only(mut self, on: bool) -> Self {
        self.socket.ipv6_only = Some(on);
        self
    }

    /// Has a Unix listener replace a socket file that nobody listens on, such as a killed server
    /// leaves. It finds out by connecting, so a live server sees an empty connection. Any other
    /// file stays, and is [`Error::AddressInUse`](crate::Error::AddressInUse). Off by default.
    pub const fn replace_stale_socket(mut self, on: bool) -> Self {
        self.socket.replace_stale_socket = on;
        self
    }

    /// Lets a datagram socket bind a port that other programs share too, as mDNS and SSDP need. Each
    /// gets every broadcast and multicast, but only one gets a datagram that is sent to the machine's
    /// own address. Off by default.
    pub const fn share_port(mut self, on: bool) -> Self {
        self.socket.share_port = on;
        self
    }

    /// Lets a datagram socket send to a broadcast address. Off by default.
    pub const fn broadcast(mut self, on: bool) -> Self {
        self.socket.broadcast = on;
        self
    }

    /// Has a datagram socket join a group, on the interface that has this address, and send its own
    /// multicasts there. With 0.0.0.0 the system picks the interface. Bind the socket to 0.0.0.0.
    ///
    /// A second call replaces the first. For several groups on one socket, join them yourself and
    /// [adopt](crate::Context::adopt) it.
    pub const fn join_multicast_v4(mut self, group: Ipv4Addr, interface: Ipv4Addr) -> Self {
        self.socket.multicast = Some(Multicast::V4(group, interface));
        self
    }

    /// The same for IPv6, where an interface is named by its index. With 0 the system picks it.
    pub const fn join_multicast_v6(mut self, group: Ipv6Addr, interface: u32) -> Self {
        self.socket.multicast = Some(Multicast::V6(group, interface));
        self
    }

    /// The time to live of a datagram socket's multicasts. By default they pass no router.
    pub const fn multicast_hops(mut self, hops: u8) -> Self {
        self.socket.multicast_hops = Some(hops);
        self
    }

    pub(crate) const fn keeping_own(mut self) -> Self {
        self.socket.keeps_own_options = true;
        self
    }
}
