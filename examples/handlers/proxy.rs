//! The proxy's handler. It knows no platform, so it also runs on the simulator.

use ioratio_core::{Accepted, Context, Endpoint, Error, Handler, Id, Options};

/// Relays each client to one server, with backpressure and half-close in both directions.
pub struct Proxy {
    upstream: Endpoint<'static>,
    /// For the connections upstream: to speak TLS there, for one.
    pub options: Options,
    /// How many more clients fit. One keeps its place until both of its connections are gone.
    pub vacancies: usize,
    paused_listener: Option<Id>,
}

impl Proxy {
    /// The loop needs room for two connections a client.
    pub fn new(upstream: impl Into<Endpoint<'static>>, max_clients: usize) -> Self {
        let (upstream, options) = (upstream.into(), Options::new());
        Self { upstream, options, vacancies: max_clients, paused_listener: None }
    }
}

impl Handler for Proxy {
    /// The other connection of the pair.
    type State = Id;
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, cx: &mut Context<Self>, client: Accepted) -> Result<Id, Error> {
        // What the client sends meanwhile is queued.
        let upstream = cx.connect_with(self.upstream, &self.options, client.id())?;
        self.vacancies -= 1;
        if self.vacancies == 0 {
            cx.pause(client.listener())?;
            self.paused_listener = Some(client.listener());
        }
        Ok(upstream)
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        other: &mut Id,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        // After a short write, this side is not read until the other has room.
        match cx.write_some(*other, bytes) {
            // The other side is on its way out, and its `on_close` deals with this one.
            Err(Error::Closed) => Ok(bytes.len()),
            result => result,
        }
    }

    fn on_end(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        other: &mut Id,
        _: &[u8],
    ) -> Result<(), Error> {
        // Each connection closes by itself once both of its directions have ended.
        match cx.end_output(*other) {
            Err(Error::Closed) => Ok(()),
            result => result,
        }
    }

    fn on_close(&mut self, cx: &mut Context<Self>, _: Id, other: Id, cause: Option<Error>) {
        let is_last_of_pair = cx.with_state(other, |_, _| ()).is_err();
        if is_last_of_pair {
            self.vacancies += 1;
            if let Some(listener) = self.paused_listener.take() {
                // A shutdown may have closed it.
                let _ = cx.resume(listener);
            }
        } else if cause.is_some() {
            // Deliver what came before the failure. One that is already closing refuses, harmlessly.
            let _ = cx.end_input(other).and_then(|()| cx.watch_drain(other));
        }
    }

    fn on_drained(&mut self, cx: &mut Context<Self>, id: Id, _: &mut Id) -> Result<(), Error> {
        // Then pass the failure on as a reset, so that a cut stream does not look complete.
        cx.abort(id, Error::ConnectionReset)
    }
}
