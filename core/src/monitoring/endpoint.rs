//! The part that serves the metrics, and how long it waits for whom.

use super::MetricsPage;
use super::request::Request;
use super::response::Response;
use crate::base::error::Error;
use crate::base::id::Id;
use crate::connection::event::Accepted;
use crate::connection::options::Options;
use crate::connection::timeouts::{Idle, Timeouts};
use crate::handler::{Context, Handler};
use core::convert::Infallible;
use core::time::Duration;

const CLIENTS: usize = MetricsEndpoint::CLIENTS;
/// Waiting is measured in periods of this length in which nothing was sent to the client. What it
/// sends does not count, or one that trickles its request could stay for ever.
const PERIOD: Duration = Duration::from_millis(500);
const MOST_PERIODS: u8 = 10;

/// A part that answers `GET /metrics` with what a function writes on a [`MetricsPage`].
///
/// Listen for it with [`OPTIONS`](Self::OPTIONS). It answers one request a connection, and waits for
/// a client for 5 s in all. While it has its fill of clients, it waits half a second for a request.
///
/// It keeps its clients in its own memory, and so adds nothing to other parts' connections. A line
/// longer than 2,048 bytes, or 256 on bare metal, is replaced by a comment.
///
/// ```
/// use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
/// use ioratio_core::monitoring::MetricsEndpoint;
///
/// static LOGINS: AtomicU32 = AtomicU32::new(0);
///
/// let endpoint = MetricsEndpoint::new(|page| {
///     page.this_loop("main");
///     page.counter("logins_total", "Logins so far.").sample(&[], LOGINS.load(Relaxed));
/// });
/// ```
pub struct MetricsEndpoint<F = fn(&mut MetricsPage<'_>)> {
    fill: F,
    pub(super) clients: Clients,
}

impl MetricsEndpoint {
    /// How many clients it serves at once. Add them to the loop's capacity.
    pub const CLIENTS: usize = 4;

    /// The options for its listener: slots of its own for [`CLIENTS`](Self::CLIENTS), and its
    /// timeouts, which take one timeout profile. Where slots are scarce, lower
    /// [`max_connections`](Options::max_connections).
    pub const OPTIONS: Options = {
        let patience = PERIOD.saturating_mul(MOST_PERIODS as u32);
        let timeouts = Timeouts::new().idle(Idle::Write, PERIOD).connect(patience).close(patience);
        Options::new().max_connections(CLIENTS).reserved_connections(CLIENTS).timeouts(timeouts)
    };
}

impl<F: FnMut(&mut MetricsPage<'_>)> MetricsEndpoint<F> {
    /// An endpoint whose text `fill` writes.
    pub const fn new(fill: F) -> Self {
        Self { fill, clients: Clients([const { None }; CLIENTS]) }
    }
}

impl<F: FnMut(&mut MetricsPage<'_>)> Handler for MetricsEndpoint<F> {
    type State = ();
    type Task = Infallible;
    type Timer = Infallible;

    fn on_accept(&mut self, _: &mut Context<Self>, new: Accepted) -> Result<(), Error> {
        let vacant = self.clients.0.iter_mut().find(|slot| slot.is_none()).ok_or(Error::Full)?;
        let stage = Stage::Asking(Request::default());
        *vacant = Some(Client { id: new.id(), stage, periods_waited: 0 });
        Ok(())
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        self.clients.get(id)?.read(cx, bytes, &mut self.fill)
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        writable: bool,
    ) -> Result<(), Error> {
        if writable { self.clients.get(id)?.send(cx, &mut self.fill) } else { Ok(()) }
    }

    fn on_idle(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        _: Idle,
    ) -> Result<(), Error> {
        let is_crowded = self.clients.0.iter().all(Option::is_some);
        let client = self.clients.get(id)?;
        client.periods_waited += 1;
        let gives_way = is_crowded && client.is_asking();
        // A reset, since after a close a part of the text would pass for all of it.
        if gives_way || client.periods_waited >= MOST_PERIODS {
            return cx.abort(id, Error::Idle);
        }
        Ok(())
    }

    fn on_close(&mut self, _: &mut Context<Self>, id: Id, _: (), _: Option<Error>) {
        self.clients.0.iter_mut().for_each(|slot| _ = slot.take_if(|client| client.id == id));
    }

    /// A response that is under way is finished.
    fn on_shutdown(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        for client in self.clients.0.iter().flatten().filter(|client| client.is_asking()) {
            // It may be closing already.
            let _ = cx.close(client.id);
        }
        Ok(())
    }
}

pub(super) struct Clients([Option<Client>; CLIENTS]);

impl Clients {
    pub fn get(&mut self, id: Id) -> Result<&mut Client, Error> {
        self.0.iter_mut().flatten().find(|client| client.id == id).ok_or(Error::UnknownId)
    }
}

pub(super) struct Client {
    id: Id,
    stage: Stage,
    periods_waited: u8,
}

#[allow(clippy::large_enum_variant, reason = "there is no heap to put it on")]
enum Stage {
    Asking(Request),
    Answered(Response),
}

impl Client {
    /// Takes all the bytes. Those behind the first request are dropped, as the response announces.
    pub fn read<H: Handler>(
        &mut self,
        cx: &mut Context<H>,
        bytes: &[u8],
        fill: &mut dyn FnMut(&mut MetricsPage<'_>),
    ) -> Result<usize, Error> {
        if let Stage::Asking(request) = &mut self.stage
            && let Some(answer) = request.read(bytes)
        {
            self.stage = Stage::Answered(Response::new(answer));
            // Otherwise a client's half-close would close the connection in mid-response.
            cx.pause(self.id)?;
            self.send(cx, fill)?;
        }
        Ok(bytes.len())
    }

    pub fn send<H: Handler>(
        &mut self,
        cx: &mut Context<H>,
        fill: &mut dyn FnMut(&mut MetricsPage<'_>),
    ) -> Result<(), Error> {
        match &mut self.stage {
            Stage::Asking(_) => Ok(()),
            Stage::Answered(response) => response.send(cx, self.id, fill),
        }
    }

    fn is_asking(&self) -> bool {
        matches!(self.stage, Stage::Asking(_))
    }
}

impl<F> core::fmt::Debug for MetricsEndpoint<F> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("MetricsEndpoint").finish_non_exhaustive()
    }
}
