//! The context's ways to open listeners, connections, datagram sockets and raw sources.

use super::Context;
use crate::base::error::{Error, Refused};
use crate::base::id::{Id, Key};
use crate::base::part::PartPath;
use crate::connection::endpoint::Endpoint;
use crate::connection::options::Options;
use crate::connection::transport::Open;
use crate::handler::Handler;
use crate::inbox::signals::LoopState;
use crate::reactor::keys::Interest;
use crate::reactor::selector::Source;
use core::net::SocketAddr;

/// # Opening
impl<H: Handler> Context<'_, H> {
    /// Starts listening, with the default [`Options`].
    pub fn listen<'e>(&mut self, endpoint: impl Into<Endpoint<'e>>) -> Result<Id, Error> {
        self.open_listener(Open::Listen(endpoint.into()), &Options::new())
    }

    /// Starts listening. Connections go to [`Handler::on_accept`]; while there is no room for one,
    /// they wait in the backlog. The listener can be [paused](Self::pause) and
    /// [closed](Self::close).
    pub fn listen_with<'e>(
        &mut self,
        endpoint: impl Into<Endpoint<'e>>,
        options: &Options,
    ) -> Result<Id, Error> {
        self.open_listener(Open::Listen(endpoint.into()), options)
    }

    /// Takes over a listener that is already open.
    pub fn adopt_listener(&mut self, source: impl Source, options: &Options) -> Result<Id, Error> {
        self.open_listener(Open::Adopt(&mut Some(source)), options)
    }

    /// Starts a connect, with the default [`Options`].
    pub fn connect<'e>(
        &mut self,
        endpoint: impl Into<Endpoint<'e>>,
        state: H::State,
    ) -> Result<Id, Refused<H::State>> {
        self.connect_with(endpoint, &Options::new(), state)
    }

    /// Starts a connect. It ends in [`Handler::on_connect`] or, however it fails, in
    /// [`Handler::on_close`]. Writes are queued meanwhile. A full table gives the state back.
    /// A Unix listener whose backlog is full is [`Error::ConnectionRefused`].
    pub fn connect_with<'e>(
        &mut self,
        endpoint: impl Into<Endpoint<'e>>,
        options: &Options,
        state: H::State,
    ) -> Result<Id, Refused<H::State>> {
        self.open(Open::Connect(endpoint.into()), options, state)
    }

    /// Takes over a stream or a datagram socket that is already open, and leaves it the options
    /// that it has. One that turns out unusable goes to [`Handler::on_close`]. A full table gives
    /// the source and the state back.
    pub fn adopt<S: Source>(
        &mut self,
        source: S,
        state: H::State,
    ) -> Result<Id, Refused<(S, H::State)>> {
        let options = Options::new();
        #[cfg(feature = "std")]
        let options = options.keeping_own();
        self.adopt_with(source, &options, state)
    }

    /// Like [`adopt`](Self::adopt), but applies those of the options that an open socket can take:
    /// the timeouts, no-delay, keep-alive, the buffer sizes and TLS, for example.
    pub fn adopt_with<S: Source>(
        &mut self,
        source: S,
        options: &Options,
        state: H::State,
    ) -> Result<Id, Refused<(S, H::State)>> {
        let mut offered = Some(source);
        #[cfg(feature = "tls")]
        let (secure, options) = (options, &options.without_tls());
        let id = self.open(Open::Adopt(&mut offered), options, state).map_err(|refused| {
            let Some(source) = offered else { unreachable!("a refusal comes before the platform") };
            let reason = refused.reason();
            Refused::new((source, refused.into_inner()), reason)
        })?;
        #[cfg(feature = "tls")]
        if secure.tls_profile().is_some()
            && let Err(error) = self.start_tls(id, secure)
        {
            // It must never be left plain.
            let _ = self.abort(id, error);
        }
        Ok(id)
    }

    /// Opens a datagram socket, with the default [`Options`].
    pub fn bind(
        &mut self,
        address: impl Into<SocketAddr>,
        state: H::State,
    ) -> Result<Id, Refused<H::State>> {
        self.bind_with(address, &Options::new(), state)
    }

    /// Opens a datagram socket. Datagrams go to [`Handler::on_datagram`]. It pauses and closes like a
    /// connection, and has only the idle timeouts that are set for it.
    pub fn bind_with(
        &mut self,
        address: impl Into<SocketAddr>,
        options: &Options,
        state: H::State,
    ) -> Result<Id, Refused<H::State>> {
        self.open(Open::Bind(address.into()), options, state)
    }

    fn open_listener(&mut self, open: Open<'_>, options: &Options) -> Result<Id, Error> {
        if self.core.control.state >= LoopState::ShuttingDown {
            return Err(Error::Closed);
        }
        let id = self.core.listen(open, options, &mut self.memory)?;
        self.give_to(id, self.path());
        Ok(id)
    }

    /// Has the part at `owner` get the callbacks of a new key. For a loop's own adapter.
    #[inline(always)]
    pub fn give_to(&mut self, id: Id, owner: PartPath) {
        // A new key is the whole handler's, so a handler with no parts links none of this.
        if owner != PartPath::ROOT {
            self.core.keys.set_owner(Key::of(id), owner);
        }
    }

    pub(super) fn open(
        &mut self,
        open: Open<'_>,
        options: &Options,
        state: H::State,
    ) -> Result<Id, Refused<H::State>> {
        match self.check_not_ended().and_then(|()| self.core.open(open, options)) {
            Ok(id) => {
                self.give_to(id, H::owner_of(&state, self.path()));
                self.put_state(id, state);
                Ok(id)
            }
            Err(reason) => Err(Refused::new(state, reason)),
        }
    }
}

/// # Raw sources
impl<H: Handler> Context<'_, H> {
    /// Watches a source whose reading and writing the handler does itself, in
    /// [`Handler::on_ready`]. One that cannot be watched, such as a regular file, is
    /// [`Error::Unsupported`].
    pub fn register(&mut self, source: impl Source, interest: Interest) -> Result<Id, Error> {
        self.check_not_ended()?;
        let id = self.core.register_raw(&mut Some(source), interest)?;
        self.give_to(id, self.path());
        Ok(id)
    }

    /// Changes what a raw source is watched for.
    pub fn set_interest(&mut self, id: Id, interest: Interest) -> Result<(), Error> {
        self.core.set_interest(self.core.raw_key(id)?, interest)
    }

    /// Stops watching a raw source, and frees its slot at once.
    pub fn deregister(&mut self, id: Id) -> Result<(), Error> {
        self.core.release_raw(self.core.raw_key(id)?);
        self.core.table.resume_listeners();
        Ok(())
    }
}
