//! A listener.

use super::{Socket, Stream};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::connection::endpoint::Endpoint;
use crate::connection::options::Options;
use crate::futures::Runtime;
use crate::futures::tables::{Direction, Role};
use core::future::poll_fn;
use core::net::SocketAddr;

/// A TCP or Unix listener. Dropping it closes it.
///
/// It holds at most one connection that has not been asked for. The rest wait in the backlog.
#[derive(Debug)]
pub struct Listener(Socket);

/// # Listening
impl Runtime {
    /// Starts listening, with the default [`Options`].
    pub fn listen<'e>(self, endpoint: impl Into<Endpoint<'e>>) -> Result<Listener, Error> {
        self.listen_with(endpoint, &Options::new())
    }

    /// Starts listening.
    pub fn listen_with<'e>(
        self,
        endpoint: impl Into<Endpoint<'e>>,
        options: &Options,
    ) -> Result<Listener, Error> {
        let endpoint = endpoint.into();
        Socket::open(self, Role::Listener(None), |cx| cx.listen_with(endpoint, options))
            .map(Listener)
    }
}

impl Listener {
    /// Waits for a connection. Dropping the wait loses none. It goes on waiting while the loop is
    /// full or the system is out of descriptors, and gives [`Error::Closed`] once a shutdown begins.
    pub async fn accept(&mut self) -> Result<Stream, Error> {
        let Self(listener) = self;
        let id = poll_fn(|task| {
            listener.poll(task, Direction::Read, |holds, cx| {
                let client = holds.client_of(Key::of(listener.id)).and_then(Option::take);
                // A client that was accepted before a shutdown is still served.
                match (client.and_then(|key| cx.core.keys.ids.at(key.0)), cx.resume(listener.id)) {
                    (Some(client), _) => Ok(Some(client)),
                    (None, Err(Error::UnknownId)) => Err(Error::Closed),
                    (None, state) => state.map(|()| None),
                }
            })
        })
        .await?;
        Ok(Stream::new(listener.runtime, &*listener.runtime.scheduler()?, id))
    }

    /// The address that it is bound to.
    pub fn local_address(&self) -> Result<SocketAddr, Error> {
        self.0.local_address()
    }
}
