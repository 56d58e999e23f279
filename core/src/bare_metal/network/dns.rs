//! Looking names up, through smoltcp's DNS socket.

use super::{Network, address};
use crate::bare_metal::driver::report;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::connection::dial::literal_address;
use crate::reactor::keys::Ready;
use crate::reactor::selector::Selection;
use core::net::IpAddr;
use heapless::Vec;
use smoltcp::config::{DNS_MAX_RESULT_COUNT, DNS_MAX_SERVER_COUNT};
use smoltcp::iface::{SocketHandle, SocketSet};
use smoltcp::phy::Device;
use smoltcp::socket::dns::{DnsQuery, GetQueryResultError, QueryHandle, Socket, StartQueryError};
use smoltcp::wire::{DnsQueryType, IpAddress};

/// Room for `N` lookups at once, for a `static`. It takes no flash. Give the loop's storage as many
/// [`lookups`](crate::Sizes::lookups).
pub struct Lookups<const N: usize = 1> {
    queries: Vec<Option<DnsQuery>, N>,
    lookups: Vec<Option<Lookup>, N>,
}

impl<const N: usize> Lookups<N> {
    /// Empty storage.
    #[expect(clippy::new_without_default, reason = "it belongs in a static, not on the stack")]
    pub const fn new() -> Self {
        const { assert!(N > 0, "there must be room for one lookup") };
        Self { queries: Vec::new(), lookups: Vec::new() }
    }
}

impl<const N: usize> core::fmt::Debug for Lookups<N> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Lookups").finish_non_exhaustive()
    }
}

struct Lookup {
    key: Key,
    stage: Stage,
}

enum Stage {
    Asking(QueryHandle),
    Done(Result<Vec<IpAddress, DNS_MAX_RESULT_COUNT>, Error>),
}

#[derive(Default)]
pub(super) struct Resolver {
    socket: Option<SocketHandle>,
    lookups: &'static mut [Option<Lookup>],
    own_servers: Vec<IpAddress, DNS_MAX_SERVER_COUNT>,
    leased_servers: Vec<IpAddress, DNS_MAX_SERVER_COUNT>,
}

impl<D: Device> Network<D> {
    /// Lets the handler [connect by name](crate::Endpoint::Host) and
    /// [resolve](crate::Context::resolve) names. The servers are those of the DHCP lease, or of
    /// [`set_dns_servers`](Self::set_dns_servers). With none, or with no address of its own, a
    /// lookup fails with [`Error::Unreachable`].
    ///
    /// It takes one of `ALL` of the [`Sockets`](super::Sockets), or fails with [`Error::Full`]. A
    /// second call is [`Error::AddressInUse`].
    pub fn use_dns<const N: usize>(&mut self, room: &'static mut Lookups<N>) -> Result<(), Error> {
        if self.resolver.socket.is_some() {
            return Err(Error::AddressInUse);
        }
        let Lookups { queries, lookups } = room;
        while queries.push(None).is_ok() && lookups.push(None).is_ok() {}
        self.resolver.socket = Some(self.tables.add(Socket::new(&[], &mut queries[..]))?);
        self.resolver.lookups = lookups;
        Ok(())
    }

    /// Asks these servers, in order, whatever a lease says. An empty list goes back to the lease's.
    /// More than three are [`Error::Full`].
    pub fn set_dns_servers(&mut self, servers: &[IpAddr]) -> Result<(), Error> {
        let mut checked = Vec::new();
        for &server in servers {
            let server = address::remote((server, 0).into())?.addr;
            if !server.is_unicast() {
                return Err(Error::InvalidArgument);
            }
            checked.push(server).map_err(|_| Error::Full)?;
        }
        self.resolver.own_servers = checked;
        Ok(())
    }

    pub(super) fn start_lookup(&mut self, key: Key, name: &str) -> Result<(), Error> {
        let resolver = &mut self.resolver;
        let socket = self.tables.set.get_mut::<Socket>(resolver.socket.ok_or(Error::Unsupported)?);
        socket.update_servers(resolver.servers());
        let first_server = resolver.servers().first();
        let source = first_server.and_then(|server| self.interface.get_source_address(server));
        let vacant = resolver.lookups.iter_mut().find(|lookup| lookup.is_none());
        let vacant = vacant.ok_or(Error::Exhausted)?;
        let stage = if let Some(literal) = literal_address(name) {
            Stage::Done(Ok(Vec::from_iter([address::remote((literal, 0).into())?.addr])))
        } else {
            source.ok_or(Error::Unreachable)?;
            let has_ipv4 = self.interface.ipv4_addr().is_some();
            let kind = if has_ipv4 { DnsQueryType::A } else { DnsQueryType::Aaaa };
            match socket.start_query(self.interface.context(), name, kind) {
                Ok(query) => Stage::Asking(query),
                Err(StartQueryError::NoFreeSlot) => return Err(Error::Exhausted),
                Err(_) => return Err(Error::InvalidArgument),
            }
        };
        *vacant = Some(Lookup { key, stage });
        Ok(())
    }
}

impl Resolver {
    #[cfg(feature = "smoltcp-dhcp")]
    pub fn note_lease(&mut self, servers: &[core::net::Ipv4Addr]) {
        self.leased_servers.clear();
        for &server in servers {
            // The first few are enough.
            let _ = self.leased_servers.push(server.into());
        }
    }

    fn servers(&self) -> &[IpAddress] {
        if self.own_servers.is_empty() { &self.leased_servers } else { &self.own_servers }
    }

    pub fn servers_in_use(&self) -> impl Iterator<Item = IpAddress> {
        let is_asking =
            self.lookups.iter().flatten().any(|it| matches!(it.stage, Stage::Asking(_)));
        self.servers().iter().copied().filter(move |_| is_asking)
    }

    pub fn holds(&self, key: Key) -> bool {
        self.lookups.iter().flatten().any(|lookup| lookup.key == key)
    }

    /// Takes the results of the queries that have ended. smoltcp gives no cause for a failure, so
    /// the caller does: one found on receiving is a server's answer, and one on sending is silence.
    pub fn collect(&mut self, set: &mut SocketSet<'static>, cause: Error) {
        for lookup in self.lookups.iter_mut().flatten() {
            if let (Stage::Asking(query), Some(socket)) = (&lookup.stage, self.socket) {
                match set.get_mut::<Socket>(socket).get_query_result(*query) {
                    Err(GetQueryResultError::Pending) => {}
                    result => lookup.stage = Stage::Done(result.map_err(|_| cause)),
                }
            }
        }
    }

    pub fn report(&self, selection: &mut Selection<'_>) {
        for lookup in self.lookups.iter().flatten() {
            let is_done = matches!(lookup.stage, Stage::Done(_));
            report(selection, lookup.key, Ready::new(is_done, false));
        }
    }

    pub fn finish(&self, key: Key, addresses: &mut [IpAddr]) -> Result<usize, Error> {
        let lookup = self.lookups.iter().flatten().find(|lookup| lookup.key == key);
        match &lookup.ok_or(Error::Unsupported)?.stage {
            Stage::Asking(_) => Err(Error::WouldBlock),
            Stage::Done(Err(cause)) => Err(*cause),
            Stage::Done(Ok(found)) => {
                let mut count = 0;
                for (place, &address) in addresses.iter_mut().zip(found) {
                    (*place, count) = (address.into(), count + 1);
                }
                Ok(count)
            }
        }
    }

    pub fn cancel(&mut self, key: Key, set: &mut SocketSet<'static>) {
        for place in self.lookups.iter_mut() {
            let lookup = place.take_if(|lookup| lookup.key == key);
            if let (Some(Stage::Asking(query)), Some(socket)) =
                (lookup.map(|lookup| lookup.stage), self.socket)
            {
                set.get_mut::<Socket>(socket).cancel_query(query);
            }
        }
    }
}
