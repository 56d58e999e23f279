//! The context's ways to look a name up, and to ask about the network.

use super::Context;
use crate::handler::Handler;

/// # Names and the network
impl<H: Handler> Context<'_, H> {
    /// Starts to look up a host name's addresses. To connect to the host, give
    /// [`connect`](Self::connect) an [`Endpoint::Host`](crate::Endpoint::Host) instead.
    ///
    /// A lookup takes a slot and has a state, as a connection does, and closing its id cancels it.
    /// The addresses go to [`Handler::on_resolve`]. Then, or in place of that, comes
    /// [`Handler::on_close`]: with [`NotFound`](crate::Error::NotFound) if the name has no address,
    /// and with [`TimedOut`](crate::Error::TimedOut) after the connect timeout.
    #[cfg(feature = "names")]
    pub fn resolve(
        &mut self,
        name: &str,
        state: H::State,
    ) -> Result<crate::Id, crate::Refused<H::State>> {
        self.open(crate::port::Open::Resolve(name), &crate::Options::new(), state)
    }

    /// What [`Handler::on_network`] was last told. It is `None` before that, and always under an
    /// operating system, which looks after the network itself.
    #[cfg(feature = "network-status")]
    pub fn network_status(&self) -> Option<crate::NetworkStatus> {
        self.core.control.network.status
    }
}
