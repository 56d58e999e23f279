//! TLS from PEM files. It is behind the feature `tls`, since the cryptography is slow to build.

pub use implementation::{client, server};

#[cfg(feature = "tls")]
mod implementation {
    use crate::Fatal;
    use ioratio_std::tls::Tls;
    use ioratio_std::{Builder, Options};
    use std::path::Path;

    /// Gives the loop a certificate to show, and returns the options for its listener.
    pub fn server(
        builder: &mut Builder,
        chain: &Path,
        key: &Path,
        protocols: &[&str],
    ) -> Result<Options, Fatal> {
        Ok(add(builder, &Tls::server_from_pem(chain, key, provider())?.protocols(protocols)))
    }

    /// Gives the loop authorities to trust, and returns the options for its connects. The server's
    /// certificate must be for `name`, or else for the host that is dialled.
    pub fn client(
        builder: &mut Builder,
        authorities: &Path,
        name: Option<&str>,
    ) -> Result<Options, Fatal> {
        let options = add(builder, &Tls::client_from_pem(authorities, provider())?);
        let Some(name) = name else { return Ok(options) };
        // Otherwise the mistake would show only as one failed connect after another.
        rustls::pki_types::ServerName::try_from(name)
            .map_err(|_| format!("{name:?} is neither a host name nor an IP address"))?;
        Ok(options.server_name(name))
    }

    fn add(builder: &mut Builder, tls: &Tls) -> Options {
        *builder = builder.clone().tls(tls);
        Options::new().tls(tls)
    }

    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    fn provider() -> rustls::crypto::CryptoProvider {
        rustls::crypto::ring::default_provider()
    }
}

#[cfg(not(feature = "tls"))]
mod implementation {
    use crate::Fatal;
    use ioratio_std::{Builder, Options};
    use std::path::Path;

    const ABSENT: &str = "this build has no TLS; add `--features tls` to the cargo command";

    /// Says how to get TLS.
    pub fn server(_: &mut Builder, _: &Path, _: &Path, _: &[&str]) -> Result<Options, Fatal> {
        Err(ABSENT.into())
    }

    /// Says how to get TLS.
    pub fn client(_: &mut Builder, _: &Path, _: Option<&str>) -> Result<Options, Fatal> {
        Err(ABSENT.into())
    }
}
