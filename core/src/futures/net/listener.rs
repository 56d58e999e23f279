//! A listener.

use super::{Socket, Stream};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::connection::endpoint::Endpoint;
use crate::connection::options::Options;
use crate::futures::Runtime;
use crate::futures::raw::Stage;
use crate::futures::tables::{Direction, Memory, Role};
use core::alloc::Layout;
use core::future::poll_fn;
use core::net::SocketAddr;
use core::panic::Location;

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
    /// full, futures are short or the system is out of descriptors, and gives [`Error::Closed`] once
    /// a shutdown begins.
    pub async fn accept(&mut self) -> Result<Stream, Error> {
        let Self(listener) = self;
        let id = poll_fn(|task| {
            let scheduler = listener.runtime.scheduler()?;
            listener.poll(task, Direction::Read, |tables, cx| {
                let waiting = tables.holds.client_of(Key::of(listener.id));
                if matches!(waiting, Some(Some(_)))
                    && !tables.futures.begin_accept(&scheduler.memory)
                {
                    scheduler.room.holds_client_back.set(true);
                    return Ok(None);
                }
                let client = waiting.and_then(Option::take);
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

    /// Spawns a future for each connection, until a shutdown begins. Clients wait while there is no
    /// room for theirs. One that does not fit in a static storage is [`Error::TooLarge`] at once,
    /// and its size is logged.
    ///
    /// ```
    /// # use ioratio_core::{Error, futures::{Runtime, Stream}};
    /// async fn greet_all(runtime: Runtime) -> Result<(), Error> {
    ///     let greet = async |mut stream: Stream| stream.write_all(b"hello\n").await;
    ///     runtime.listen(([127, 0, 0, 1], 7000))?.serve(greet).await
    /// }
    /// ```
    #[track_caller]
    pub fn serve<F>(
        mut self,
        mut make: impl FnMut(Stream) -> F,
    ) -> impl Future<Output = Result<(), Error>>
    where
        F: Future<Output: 'static> + 'static,
    {
        let (origin, runtime, layout) =
            (Location::caller(), self.0.runtime, Layout::new::<Stage<F>>());
        async move {
            if !runtime.scheduler()?.memory.has_room(layout) {
                return Err(Memory::too_large(layout));
            }
            loop {
                let stream = match self.accept().await {
                    Err(Error::Closed) => return Ok(()),
                    other => other?,
                };
                runtime.room_for::<F>().await?;
                runtime.spawn_from(origin, make(stream))?;
            }
        }
    }

    /// The address that it is bound to.
    pub fn local_address(&self) -> Result<SocketAddr, Error> {
        self.0.local_address()
    }
}
