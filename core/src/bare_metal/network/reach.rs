//! Whether a datagram can leave the interface. smoltcp queues one that cannot, and drops it untold.

use crate::base::error::Error;
use smoltcp::config::FRAGMENTATION_BUFFER_SIZE;
use smoltcp::iface::Interface;
use smoltcp::phy::DeviceCapabilities;
use smoltcp::wire::{IPV4_HEADER_LEN, IpAddress, UDP_HEADER_LEN};

const IPV6_HEADER_LEN: usize = 40;

/// Any crate of a program can turn on smoltcp's `proto-ipv4-fragmentation`. That adds a method of
/// this name, which then takes precedence.
#[allow(dead_code, reason = "it is unused with that feature")]
trait WithoutFragmentation {
    fn max_ipv4_fragment_size(&self, _header_len: usize) -> usize {
        0
    }
}

impl WithoutFragmentation for DeviceCapabilities {}

pub(super) fn check_size(
    device: &DeviceCapabilities,
    receiver: core::net::IpAddr,
    len: usize,
) -> Result<(), Error> {
    let is_fragmented = receiver.is_ipv4() && device.max_ipv4_fragment_size(IPV4_HEADER_LEN) > 0;
    let largest_packet =
        device.ip_mtu().max(if is_fragmented { FRAGMENTATION_BUFFER_SIZE } else { 0 });
    let header_len = if receiver.is_ipv4() { IPV4_HEADER_LEN } else { IPV6_HEADER_LEN };
    if header_len + UDP_HEADER_LEN + len > largest_packet { Err(Error::TooLarge) } else { Ok(()) }
}

/// Whether the interface has an address to send from, and a way to the receiver.
pub(super) fn has_route(interface: &mut Interface, receiver: IpAddress) -> bool {
    let own = interface.ip_addrs();
    let has_address = own.iter().any(|it| it.address().version() == receiver.version());
    let mut has_way = !receiver.is_unicast() || own.iter().any(|it| it.contains_addr(&receiver));
    // The only way to see the routes.
    interface.routes_mut().update(|routes| {
        has_way |= routes.iter().any(|route| route.cidr.contains_addr(&receiver));
    });
    has_address && has_way
}
