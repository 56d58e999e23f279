//! The settings for looking up host names.

use crate::error::os_error;
use ioratio_core::Error;
use std::fmt;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

pub(crate) type LookUp = Arc<dyn Fn(&str) -> Result<Vec<SocketAddr>, Error> + Send + Sync>;

/// How a loop looks up host names: on threads of its own, since the system's resolver blocks.
///
/// A loop with no such setting starts one with the defaults at its first name, and allocates for
/// that once. Given to [`Builder::resolver`](crate::Builder::resolver), it starts with the loop.
///
/// ```
/// use ioratio_std::{Builder, Error, Resolver};
///
/// let resolver = Resolver::new().threads(1).using(|name| match name {
///     "broker.test" => Ok(vec![[127, 0, 0, 1].into()]),
///     _ => Err(Error::NotFound),
/// });
/// let builder = Builder::new().resolver(resolver);
/// ```
#[derive(Clone)]
pub struct Resolver {
    pub(crate) threads: usize,
    pub(crate) lookups: usize,
    pub(crate) look_up: LookUp,
}

impl Resolver {
    /// The system's resolver, with the defaults.
    pub fn new() -> Self {
        Self { threads: 4, lookups: 256, look_up: Arc::new(|name| ask_system(name, 0)) }
    }

    /// How many names are looked up at the same time. 4 by default. Lookups of one name share a thread.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// How many lookups and connects by name can be under way. One more fails with
    /// [`Error::Exhausted`]. 256 by default.
    pub fn lookups(mut self, lookups: usize) -> Self {
        self.lookups = lookups;
        self
    }

    /// Asks `look_up` in place of the system. It may block, and gives the best address first.
    pub fn using(
        mut self,
        look_up: impl Fn(&str) -> Result<Vec<IpAddr>, Error> + Send + Sync + 'static,
    ) -> Self {
        self.look_up =
            Arc::new(move |name| Ok(look_up(name)?.into_iter().map(|ip| (ip, 0).into()).collect()));
        self
    }
}

impl Default for Resolver {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { threads, lookups, .. } = self;
        (f.debug_struct("Resolver").field("threads", threads).field("lookups", lookups))
            .finish_non_exhaustive()
    }
}

/// Blocks, and gives at least one address.
pub(crate) fn ask_system(name: &str, port: u16) -> Result<Vec<SocketAddr>, Error> {
    match (name, port).to_socket_addrs().map(Vec::from_iter) {
        Ok(addresses) if !addresses.is_empty() => Ok(addresses),
        // The resolver's own errors have no number and no kind.
        Err(error) if error.raw_os_error().is_some() && cfg!(unix) => Err(os_error(error)),
        _ => Err(Error::NotFound),
    }
}
