//! Addresses and ports, between the loop's types and smoltcp's.

use crate::base::backoff::split_mix;
use crate::base::error::Error;
use core::net::{Ipv4Addr, SocketAddr};
use smoltcp::iface::Interface;
use smoltcp::wire::{IpAddress, IpEndpoint, IpListenEndpoint, IpVersion, Ipv4Cidr};

const FIRST_DYNAMIC_PORT: u16 = 0xC000;

pub(super) fn remote(address: SocketAddr) -> Result<IpEndpoint, Error> {
    match address {
        SocketAddr::V4(address) => Ok(address.into()),
        #[cfg(feature = "smoltcp-ipv6")]
        SocketAddr::V6(address) => Ok(address.into()),
        #[cfg(not(feature = "smoltcp-ipv6"))]
        SocketAddr::V6(_) => Err(Error::Unsupported),
    }
}

pub(super) fn local(address: SocketAddr, interface: &Interface) -> Result<IpListenEndpoint, Error> {
    let IpEndpoint { addr, port } = remote(address)?;
    let addr = (!addr.is_unspecified()).then_some(addr);
    if addr.is_some_and(|addr| !interface.has_ip_addr(addr)) {
        return Err(Error::AddressUnavailable);
    }
    Ok(IpListenEndpoint { addr, port })
}

pub(super) fn of(endpoint: IpListenEndpoint) -> SocketAddr {
    SocketAddr::new(endpoint.addr.map_or(Ipv4Addr::UNSPECIFIED.into(), Into::into), endpoint.port)
}

pub(super) fn is_unicast(address: Ipv4Addr) -> bool {
    IpAddress::from(address).is_unicast()
}

/// Replaces the interface's IPv4 address and its default route.
pub(super) fn assign(
    interface: &mut Interface,
    address: Option<Ipv4Cidr>,
    router: Option<Ipv4Addr>,
) -> Result<(), Error> {
    let mut fits = true;
    interface.update_ip_addrs(|all| {
        all.retain(|network| network.address().version() != IpVersion::Ipv4);
        fits = address.is_none_or(|address| all.insert(0, address.into()).is_ok());
    });
    let routes = interface.routes_mut();
    routes.remove_default_ipv4_route();
    fits &= router.is_none_or(|router| routes.add_default_ipv4_route(router).is_ok());
    if fits { Ok(()) } else { Err(Error::Full) }
}

/// Hands out the dynamic ports in turn, so that one comes back as late as it can.
#[derive(Default)]
pub(super) struct Ports(u16);

impl Ports {
    pub fn seeded(mut seed: u64) -> Self {
        Self(split_mix(&mut seed) as u16)
    }

    /// Checks that `wanted` is free, or for zero finds a port that is.
    pub fn claim(
        &mut self,
        wanted: u16,
        mut is_used: impl FnMut(u16) -> bool,
    ) -> Result<u16, Error> {
        let tries = if wanted == 0 { u16::MAX - FIRST_DYNAMIC_PORT + 1 } else { 1 };
        for _ in 0..tries {
            self.0 = self.0.wrapping_add(1);
            let port = if wanted == 0 { self.0 | FIRST_DYNAMIC_PORT } else { wanted };
            if !is_used(port) {
                return Ok(port);
            }
        }
        Err(Error::AddressInUse)
    }
}
