//! A TLS configuration.

use super::connection::note_server_names;
use super::layer::Sessions;
use super::pem::{PemError, load_authorities, load_identity};
use crate::inbox::lock;
use ioratio_core::{Context, Error, Handler, TlsProfile};
use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, ServerConfig};
use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// The configuration of a TLS server or client. Clones share it, among loops and threads.
#[derive(Clone)]
pub struct Tls {
    /// Shared by the clones.
    number: u64,
    side: Arc<Mutex<Side>>,
    needs_close_notify: bool,
}

/// What a new session starts from.
#[derive(Clone)]
pub(super) struct SessionSettings {
    pub side: Side,
    pub needs_close_notify: bool,
}

#[derive(Clone)]
pub(super) enum Side {
    Server(Arc<ServerConfig>),
    Client(Arc<ClientConfig>),
}

impl Side {
    fn protocols(&mut self) -> &mut Vec<Vec<u8>> {
        match self {
            Self::Server(config) => &mut Arc::make_mut(config).alpn_protocols,
            Self::Client(config) => &mut Arc::make_mut(config).alpn_protocols,
        }
    }
}

impl Tls {
    /// A server with a configuration of your own. Early data is never accepted.
    pub fn server(config: impl Into<Arc<ServerConfig>>) -> Self {
        let mut config = Arc::unwrap_or_clone(config.into());
        config.max_early_data_size = 0;
        config.cert_resolver = note_server_names(config.cert_resolver);
        Self::new(Side::Server(Arc::new(config)))
    }

    /// A client with a configuration of your own.
    pub fn client(config: impl Into<Arc<ClientConfig>>) -> Self {
        Self::new(Side::Client(config.into()))
    }

    /// A server with the certificate chain and the key in these PEM files, and rustls's defaults.
    pub fn server_from_pem(
        certificates: impl AsRef<Path>,
        key: impl AsRef<Path>,
        provider: impl Into<Arc<CryptoProvider>>,
    ) -> Result<Self, PemError> {
        let (certificates, provider) = (certificates.as_ref(), provider.into());
        let identity = load_identity(certificates, key, &provider)?;
        let config = (ServerConfig::builder_with_provider(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| PemError::unusable(certificates, error))?;
        Ok(Self::server(config.with_no_client_auth().with_cert_resolver(identity)))
    }

    /// A client that trusts the authorities in this PEM file and no others, with rustls's defaults.
    pub fn client_from_pem(
        authorities: impl AsRef<Path>,
        provider: impl Into<Arc<CryptoProvider>>,
    ) -> Result<Self, PemError> {
        let trusted = load_authorities(&authorities)?;
        let config = (ClientConfig::builder_with_provider(provider.into()))
            .with_safe_default_protocol_versions()
            .map_err(|error| PemError::unusable(authorities.as_ref(), error))?;
        Ok(Self::client(config.with_root_certificates(trusted).with_no_client_auth()))
    }

    /// Offers these application protocols in the handshake (ALPN), the preferred one first. They
    /// stay when the configuration is [replaced](Self::replace) by one that names none.
    pub fn protocols(self, names: &[&str]) -> Self {
        *lock(&self.side).protocols() = names.iter().map(|name| name.as_bytes().to_vec()).collect();
        self
    }

    /// Takes a stream that ends between two records, without close_notify, as an orderly end. By
    /// default that is [`TlsError::Truncated`](crate::TlsError::Truncated). Allow it only where the
    /// protocol itself would notice a message that is cut short.
    ///
    /// It holds where [`Options::tls`](crate::Options::tls) names the value returned. Clones that
    /// were made before stay strict.
    pub fn allow_missing_close_notify(self) -> Self {
        Self { needs_close_notify: false, ..self }
    }

    /// Has handshakes from now on use the rustls configuration of `new`, as to renew a certificate.
    /// It can be called from any thread while the loops run, and open connections are not touched.
    /// Replacing a server's with a client's, or the reverse, is [`Error::InvalidArgument`].
    pub fn replace(&self, new: &Self) -> Result<(), Error> {
        let mut new = lock(&new.side).clone();
        let mut own = lock(&self.side);
        if new.protocols().is_empty() {
            new.protocols().clone_from(own.protocols());
        }
        match (new, &mut *own) {
            (Side::Server(new), Side::Server(old)) => *old = new,
            (Side::Client(new), Side::Client(old)) => *old = new,
            _ => return Err(Error::InvalidArgument),
        }
        Ok(())
    }

    /// Gives it to a loop that is already built, or to a simulation. Unlike with
    /// [`Builder::tls`](crate::Builder::tls), [`memory_bytes`](crate::Builder::memory_bytes) knows
    /// nothing of that.
    pub fn add_to<H: Handler>(&self, cx: &mut Context<H>) -> Result<(), Error> {
        Sessions::of_or_new(cx, usize::MAX).map(|sessions| sessions.add(self))
    }

    /// The settings that `profile` stands for, if it names this configuration or a clone.
    pub(super) fn session_settings(&self, profile: TlsProfile) -> Option<SessionSettings> {
        let needs_close_notify =
            [true, false].into_iter().find(|&it| self.profile(it) == profile)?;
        Some(SessionSettings { side: lock(&self.side).clone(), needs_close_notify })
    }

    fn profile(&self, needs_close_notify: bool) -> TlsProfile {
        TlsProfile::from_number(2 * self.number + u64::from(needs_close_notify))
    }

    fn new(side: Side) -> Self {
        // Unique, so that options which name one can never pick up another in some other loop.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let number = MADE.fetch_add(1, Relaxed) as u64;
        Self { number, side: Arc::new(Mutex::new(side)), needs_close_notify: true }
    }
}

impl From<&Tls> for TlsProfile {
    fn from(tls: &Tls) -> Self {
        tls.profile(tls.needs_close_notify)
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tls").field(&TlsProfile::from(self)).finish()
    }
}
