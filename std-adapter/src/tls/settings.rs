//! How a loop that is being built comes to have TLS.

use super::config::Tls;
use super::layer::Sessions;
use crate::builder::Builder;
use ioratio_core::{Context, Error, Handler};

/// What a [`Builder`] has been told about TLS.
#[derive(Clone, Debug, Default)]
pub(crate) struct TlsSettings {
    configurations: Vec<Tls>,
    most_sessions: Option<usize>,
}

impl TlsSettings {
    pub fn add_to<H: Handler>(&self, cx: &mut Context<H>) -> Result<(), Error> {
        self.configurations.iter().try_for_each(|tls| {
            Sessions::of_or_new(cx, self.most_sessions.unwrap_or(usize::MAX)).map(|it| it.add(tls))
        })
    }

    /// The most that TLS can take in a loop of this size.
    pub fn memory_bytes(&self, footprint: &ioratio_core::port::Footprint) -> usize {
        let sessions = self.most_sessions.unwrap_or(usize::MAX).min(footprint.connections);
        match self.configurations.len() {
            0 => 0,
            _ => Sessions::most_bytes(footprint, sessions),
        }
    }
}

/// # TLS
impl Builder {
    /// Lets the loop, or each worker of a group, speak TLS with this configuration, wherever
    /// [`Options::tls`](crate::Options::tls) names it. Call it once for each configuration.
    pub fn tls(mut self, tls: &Tls) -> Self {
        self.tls.configurations.push(tls.clone());
        self
    }

    /// How many connections can have TLS at once. By default all can. One more closes with
    /// [`Error::Exhausted`]; to have clients wait instead, also set the listener's
    /// [`max_connections`](crate::Options::max_connections).
    ///
    /// Sessions are allocated as they come, and [`memory_bytes`](Self::memory_bytes) counts the
    /// most that each can take: 241 KiB, and the larger of the input limit and the output limit.
    pub fn tls_sessions(mut self, count: usize) -> Self {
        self.tls.most_sessions = Some(count);
        self
    }
}
