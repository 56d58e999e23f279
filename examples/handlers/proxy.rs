//! The proxy's handler. It knows no platform, so it also runs on the simulator.

use core::time::Duration;
use ioratio_core::{
    Accepted, Context, Endpoint, Error, Handler, Id, Idle, LoopState, Options, Timeouts,
};

/// In a shutdown, a client that awaits no reply is closed after this much silence.
const LAST_CALL: Timeouts = Timeouts::new().idle(Idle::All, Duration::from_millis(500));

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

/// One connection of a pair.
pub struct Side {
    pub other: Id,
    is_client: bool,
    spoke_last: bool,
}

impl Handler for Proxy {
    type State = Side;
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, cx: &mut Context<Self>, client: Accepted) -> Result<Side, Error> {
        let side = Side { other: client.id(), is_client: false, spoke_last: false };
        // What the client sends meanwhile is queued.
        let upstream = cx.connect_with(self.upstream, &self.options, side)?;
        self.vacancies -= 1;
        if self.vacancies == 0 {
            cx.pause(client.listener())?;
            self.paused_listener = Some(client.listener());
        }
        Ok(Side { other: upstream, is_client: true, spoke_last: false })
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        side: &mut Side,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        if !core::mem::replace(&mut side.spoke_last, true) {
            let _ = cx.with_state(side.other, |_, other| other.spoke_last = false);
        }
        // After a short write, this side is not read until the other has room.
        match cx.relay(id, side.other, bytes) {
            // The other side is on its way out, and its `on_close` deals with this one.
            Err(Error::Closed) => Ok(bytes.len()),
            result => result,
        }
    }

    fn on_end(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        side: &mut Side,
        _: &[u8],
    ) -> Result<(), Error> {
        // Each connection closes by itself once both of its directions have ended.
        match cx.end_output(side.other) {
            Err(Error::Closed) => Ok(()),
            result => result,
        }
    }

    fn on_close(&mut self, cx: &mut Context<Self>, _: Id, side: Side, cause: Option<Error>) {
        let other = side.other;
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

    fn on_drained(&mut self, cx: &mut Context<Self>, id: Id, _: &mut Side) -> Result<(), Error> {
        // Then pass the failure on as a reset, so that a cut stream does not look complete.
        cx.abort(id, Error::ConnectionReset)
    }

    /// The default would take a client that waits for a slow server for a quiet one.
    fn on_shutdown(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        cx.for_each_connection(|cx, id| {
            let _ = match cx.with_state(id, |_, side| side.is_client) {
                Ok(true) => cx.set_timeouts(id, &LAST_CALL).or_else(|_| cx.close_when_quiet(id)),
                _ => cx.close_when_quiet(id),
            };
        });
        Ok(())
    }

    fn on_idle(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        side: &mut Side,
        _: Idle,
    ) -> Result<(), Error> {
        if cx.loop_state() == LoopState::Running || !side.is_client {
            return cx.close_with(id, Error::Idle);
        }
        let is_sending = cx.queued_bytes(id) > 0 || !cx.is_writable(id);
        if side.spoke_last || is_sending { Ok(()) } else { cx.close(id) }
    }
}
