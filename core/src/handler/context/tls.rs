//! The context's way to turn a plain connection into a TLS one.

use super::Context;
use crate::base::error::Error;
use crate::base::id::Id;
use crate::connection::options::Options;
use crate::handler::Handler;

/// # TLS
impl<H: Handler> Context<'_, H> {
    /// Turns an open, plain socket into a TLS one, as STARTTLS needs. Of the options, only
    /// [`tls`](Options::tls) and [`server_name`](Options::server_name) count.
    ///
    /// What was written before still leaves in the clear, and what is written from now on waits for
    /// the handshake. That ends in [`Handler::on_handshake`], or in `on_close` with the reason.
    /// Input that the handler has not taken is never offered again: it must be the start of the
    /// peer's handshake, or else the handshake fails.
    ///
    /// On an error the connection is still plain. A pipe, a serial port and a connection that has
    /// TLS already are [`Error::Unsupported`], and one that is still connecting is [`Error::Busy`].
    pub fn start_tls(&mut self, id: Id, options: &Options) -> Result<(), Error> {
        self.core.start_tls(id, options, &mut self.memory)
    }
}
