//! A group's listeners.
//!
//! The acceptor opens everything that can fail, and the workers adopt it afterwards. So their
//! tables go through the same steps, and a listener has the same id in each.

use super::Group;
use super::acceptor::{Balance, LOOK_AGAIN, Route};
use crate::error::os_error;
use crate::os::accept_queue::{AcceptQueue, WakeAcceptor};
use crate::os::adoption::Own;
use crate::os::source::Source;
use ioratio_core::port::PartPath;
use ioratio_core::{Endpoint, Error, Handler, HasPart, Id, Options};
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::sync::Arc;

/// # Listening
impl<H: Handler> Group<H> {
    /// Starts listening, with the default [`Options`].
    pub fn listen<'e>(&mut self, endpoint: impl Into<Endpoint<'e>>) -> Result<Id, Error> {
        self.listen_with(endpoint, &Options::new())
    }

    /// Starts listening. The id is the listener's in every worker, and each can pause or close it
    /// for itself. [`Options::max_connections`] is for the group, and is divided among the workers.
    /// So is [`Options::reserved_connections`], rounded up.
    pub fn listen_with<'e>(
        &mut self,
        endpoint: impl Into<Endpoint<'e>>,
        options: &Options,
    ) -> Result<Id, Error> {
        if self.balance == Balance::ReusePort {
            let listeners = self.share_port(endpoint.into(), options)?;
            return self.adopt_in_workers(listeners, options);
        }
        let listener = self.acceptor.context().listen_with(endpoint, &for_acceptor(options))?;
        self.route(listener, options)
    }

    /// Takes over a listener that is already open. That cannot be done with [`Balance::ReusePort`].
    pub fn adopt_listener(&mut self, source: Source, options: &Options) -> Result<Id, Error> {
        if self.balance == Balance::ReusePort {
            return Err(Error::Unsupported);
        }
        let listener = self.acceptor.context().adopt_listener(source, &for_acceptor(options))?;
        self.route(listener, options)
    }

    /// Listens for part number `N`, when each worker's handler is a tuple.
    pub fn part<const N: usize>(&mut self) -> GroupPart<'_, H, H::Part>
    where
        H: HasPart<N>,
    {
        GroupPart { group: self, path: PartPath::ROOT.child(N), part: PhantomData }
    }

    /// The address that a listener is bound to.
    pub fn local_address(&mut self, listener: Id) -> Result<SocketAddr, Error> {
        self.workers[0].context().local_address(listener)
    }

    /// Connects one of the acceptor's listeners to the workers, or else closes it.
    fn route(&mut self, listener: Id, options: &Options) -> Result<Id, Error> {
        self.try_route(listener, options).inspect_err(|_| {
            let _ = self.acceptor.context().close(listener);
        })
    }

    fn try_route(&mut self, listener: Id, options: &Options) -> Result<Id, Error> {
        let address = self.acceptor.context().local_address(listener).ok();
        let acceptor = self.acceptor.handle().clone();
        let wake_acceptor: WakeAcceptor = Arc::new(move || acceptor.raise(LOOK_AGAIN));
        let (mut queues, mut listeners) = (Vec::new(), Vec::new());
        for load in &self.loads {
            let queue = AcceptQueue::new(address, load.clone(), wake_acceptor.clone());
            let queue = Arc::new(queue.map_err(os_error)?);
            listeners.push(Own::Queue(queue.descriptor().map_err(os_error)?, queue.clone()));
            queues.push(queue);
        }
        let id = self.adopt_in_workers(listeners, options)?;
        self.acceptor.split().0.routes.push(Route::new(listener, queues, self.balance));
        Ok(id)
    }

    /// A listener on the one port for each worker.
    fn share_port(&mut self, endpoint: Endpoint<'_>, options: &Options) -> Result<Vec<Own>, Error> {
        let Endpoint::Tcp(mut address) = endpoint else { return Err(Error::Unsupported) };
        // The kernel would go on sending connections to a worker whose share is none.
        if options.connection_limit() < self.workers.len() {
            return Err(Error::InvalidArgument);
        }
        let open = |_| {
            let id = self
                .acceptor
                .context()
                .listen_with(address, &for_acceptor(options).reuse_port(true))?;
            // If the system picked the port, the others must have the same.
            let bound = self.acceptor.context().local_address(id);
            let listener = self.acceptor.core().platform().sockets().give_up(id);
            self.acceptor.context().close(id)?;
            address = bound?;
            listener.map(|(socket, kind)| Own::Listener(socket, kind))
        };
        (0..self.workers.len()).map(open).collect()
    }

    fn adopt_in_workers(&mut self, listeners: Vec<Own>, options: &Options) -> Result<Id, Error> {
        let (limit, count) = (options.connection_limit(), self.workers.len());
        let mut id = Err(Error::Full);
        // All are tried, so that all fail alike.
        for (index, (worker, listener)) in self.workers.iter_mut().zip(listeners).enumerate() {
            let share = limit / count + usize::from(index < limit % count);
            let reserved = options.connections_reserved().div_ceil(count);
            let options = options.max_connections(share).reserved_connections(reserved);
            id = worker.context().adopt_listener(listener, &options);
        }
        id
    }
}

/// The acceptor only hands connections on. Limits and TLS are the workers' business.
fn for_acceptor(options: &Options) -> Options {
    #[cfg(feature = "tls")]
    let options = options.without_tls();
    options.max_connections(usize::MAX).reserved_connections(0)
}

/// Opens a [`Group`]'s listeners for the part `P` of its handlers. [`Group::part`] makes one.
pub struct GroupPart<'a, H: Handler, P> {
    group: &'a mut Group<H>,
    path: PartPath,
    part: PhantomData<fn(P)>,
}

impl<'a, H: Handler, P> GroupPart<'a, H, P> {
    /// The same for a part of this part, which is itself a tuple.
    pub fn part<const N: usize>(self) -> GroupPart<'a, H, P::Part>
    where
        P: HasPart<N>,
    {
        GroupPart { group: self.group, path: self.path.child(N), part: PhantomData }
    }

    /// [`Group::listen`], for this part.
    pub fn listen<'e>(self, endpoint: impl Into<Endpoint<'e>>) -> Result<Id, Error> {
        self.listen_with(endpoint, &Options::new())
    }

    /// [`Group::listen_with`], for this part.
    pub fn listen_with<'e>(
        self,
        endpoint: impl Into<Endpoint<'e>>,
        options: &Options,
    ) -> Result<Id, Error> {
        self.open(|group| group.listen_with(endpoint, options))
    }

    /// [`Group::adopt_listener`], for this part.
    pub fn adopt_listener(self, source: Source, options: &Options) -> Result<Id, Error> {
        self.open(|group| group.adopt_listener(source, options))
    }

    fn open(self, open: impl FnOnce(&mut Group<H>) -> Result<Id, Error>) -> Result<Id, Error> {
        let id = open(self.group)?;
        self.group.workers.iter_mut().for_each(|worker| worker.context().give_to(id, self.path));
        Ok(id)
    }
}

impl<H: Handler, P> std::fmt::Debug for GroupPart<'_, H, P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GroupPart").field("group", &self.group).finish_non_exhaustive()
    }
}
