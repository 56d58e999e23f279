//! A server for tower services, such as axum's routers: HTTP/1 and HTTP/2, with upgrades.
//!
//! ```no_run
//! use ioratio_std::futures::{block_on, listen};
//! use ioratio_std::{Error, http};
//!
//! fn run(router: impl http::Service<String>) -> Result<(), Error> {
//!     block_on(async { http::serve(listen(([127, 0, 0, 1], 7000))?, router).await })?
//! }
//! ```

mod activity;
mod body;
mod connection;
mod io;

pub use self::body::RequestBody;

use crate::futures::{Executor, Listener, Runtime, Stream};
use hyper::body::Body;
use hyper::{Request, Response};
use hyper_util::server::conn::auto;
use ioratio_core::Error;
use std::sync::Arc;
use std::time::Duration;

/// What to offer in a TLS handshake, through `Tls::protocols`, so that clients can choose HTTP/2.
pub const PROTOCOLS: &[&str] = &["h2", "http/1.1"];

/// Any error of a service, or of a body.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A tower service that answers HTTP requests with bodies of the type `B`.
pub trait Service<B>:
    tower_service::Service<Request<RequestBody>, Response = Response<B>, Error: Into<BoxError>>
    + Clone
    + 'static
{
}

impl<S, B> Service<B> for S where
    S: tower_service::Service<Request<RequestBody>, Response = Response<B>, Error: Into<BoxError>>
        + Clone
        + 'static
{
}

/// Serves `service` on `listener` with the default [`Server`], until a shutdown begins.
pub async fn serve<B>(listener: Listener, service: impl Service<B>) -> Result<(), Error>
where
    B: Body<Error: Into<BoxError>> + 'static,
{
    Server::new().serve(listener, service).await
}

/// The limits of an HTTP server. The defaults are meant for an open network.
///
/// Each connection is a future, and so is each request of HTTP/2. While futures are short, both
/// wait. A shutdown finishes the requests under way, and closes a connection once it has had none
/// for half a second.
#[derive(Clone, Debug)]
pub struct Server {
    http: Arc<auto::Builder<Requests>>,
    patience: Duration,
}

impl Server {
    /// The default limits.
    pub fn new() -> Self {
        let mut http = auto::Builder::new(Requests);
        // A client that ends its output behind the request still gets the response.
        http.http1().half_close(true).header_read_timeout(None);
        // As WebSockets over HTTP/2 need.
        http.http2().enable_connect_protocol();
        let server = Self { http: Arc::new(http), patience: Duration::from_secs(30) };
        server.streams(100).windows(64 << 10, 1 << 20).header_bytes(32 << 10)
    }

    /// How many requests one connection of HTTP/2 may have under way: 100 by default. Many clients
    /// assume that much until they are told otherwise.
    pub fn streams(mut self, most: u32) -> Self {
        self.http().http2().max_concurrent_streams(most);
        self
    }

    /// How many bytes of request bodies a client of HTTP/2 may send ahead of their routes: by default
    /// 64 KiB for each stream, and 1 MiB for the connection. The first also limits how far a
    /// response is fetched ahead of its client.
    pub fn windows(mut self, stream: u32, connection: u32) -> Self {
        /// What the protocol starts with, and the most that it allows.
        const RANGE: (u32, u32) = (u16::MAX as u32, i32::MAX as u32);

        let [stream, connection] = [stream, connection].map(|it| it.clamp(RANGE.0, RANGE.1));
        (self.http().http2().initial_stream_window_size(stream))
            .initial_connection_window_size(connection)
            .max_send_buf_size(stream as usize);
        self
    }

    /// The largest head of a request: 32 KiB by default, and at least 8 KiB. A larger one is answered
    /// with 431. This is also the size of each of the two buffers of HTTP/1.
    pub fn header_bytes(mut self, most: u32) -> Self {
        let most = most.max(8 << 10);
        self.http().http1().max_buf_size(most as usize).http2().max_header_list_size(most);
        self
    }

    /// How long the server waits for a client: for the whole head of a request, for more of its
    /// body, or for room in its window. It is 30 s by default, and a connection may get a quarter
    /// more. Time in which a route works does not count, nor does any after an upgrade.
    ///
    /// It takes the place of the loop's idle timeouts.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Serves `service` on `listener`, until a shutdown begins.
    pub async fn serve<B>(self, listener: Listener, service: impl Service<B>) -> Result<(), Error>
    where
        B: Body<Error: Into<BoxError>> + 'static,
    {
        listener.serve(|stream| self.connection(stream, service.clone())).await
    }

    /// An executor that serves `service` on the listeners of its loop, or of its group.
    ///
    /// ```no_run
    /// # fn serve(router: impl ioratio_std::http::Service<String> + Send) -> Result<(), Box<dyn std::error::Error>> {
    /// use ioratio_std::{Builder, http::Server};
    ///
    /// let mut group = Builder::new().build_group(4, |_| Server::new().executor(router.clone()))?;
    /// group.listen(([127, 0, 0, 1], 7000))?;
    /// group.run()?;
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn executor<B>(self, service: impl Service<B> + Send) -> Executor
    where
        B: Body<Error: Into<BoxError>> + 'static,
    {
        Executor::new().serve(move |stream| self.connection(stream, service.clone()))
    }

    /// Serves one connection. Use it to give each its own service, one that knows the peer's address
    /// for example. Only a failure of the service is an error, and not one of the client.
    pub fn connection<S: Service<B>, B>(
        &self,
        mut stream: Stream,
        service: S,
    ) -> impl Future<Output = Result<(), BoxError>> + use<S, B>
    where
        B: Body<Error: Into<BoxError>> + 'static,
    {
        // Now, since a shutdown can come before the first poll. A stream that has closed says so later.
        let _ = stream.outlast_shutdown();
        connection::serve(self.clone(), stream, service)
    }

    fn http(&mut self) -> &mut auto::Builder<Requests> {
        Arc::make_mut(&mut self.http)
    }
}

/// Spawns the requests of HTTP/2.
#[derive(Clone, Copy, Debug)]
struct Requests;

impl<F: Future<Output: 'static> + 'static> hyper::rt::Executor<F> for Requests {
    fn execute(&self, request: F) {
        // Only the loop's end refuses it, and that resets its connection.
        let _ = Runtime::current().spawn_request(request);
    }
}

impl Default for Server {
    fn default() -> Self {
        Self::new()
    }
}
