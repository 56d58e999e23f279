//! A TLS 1.3 client for futures on bare metal: `embedded-tls`, with certificates checked by
//! `rustls-webpki`. It needs no allocator and knows no board.
//!
//! It speaks AES-128-GCM and P-256 alone, so the server's certificate, and each one above it, must
//! have a P-256 key and be signed with SHA-256. It checks no revocation, and shows no certificate
//! of its own. A server that updates its keys ends the stream with an error.
//!
//! ```
//! use embedded_io_async::Write;
//! use ioratio_core::bare_metal::tls::{Client, rand_core::CryptoRngCore};
//! use ioratio_core::{Error, futures::Runtime};
//!
//! async fn report(runtime: Runtime, client: &mut Client<'_, impl CryptoRngCore>) -> Result<(), Error> {
//!     let mut stream = client.connect(runtime.connect(([10, 0, 0, 2], 8443)).await?).await?;
//!     stream.write_all(b"all is well\n").await?;
//!     stream.close().await
//! }
//! ```

mod cipher;
mod records;
mod verifier;

use core::time::Duration;

use crate::{Error, TlsError};
use embedded_io_async::{ErrorKind, ErrorType, Read, Write};
use embedded_tls::alert::AlertDescription;
use embedded_tls::{CryptoProvider, TlsConfig, TlsConnection, TlsContext, TlsVerifier};
use rand_core::CryptoRngCore;
use rustls_pki_types::{CertificateDer, ServerName, UnixTime};

use self::cipher::Suite;
use self::records::Records;
use self::verifier::Verifier;

pub use rand_core;

/// The memory of one connection. Keep it in a `static`.
pub struct Buffers {
    /// The longest record that a server may send.
    read: [u8; 16_640],
    /// Longer output is sent as several records.
    write: [u8; 1024],
}

impl Buffers {
    /// All zeroes, so that a `static` of it takes no flash.
    pub const EMPTY: Self = Self { read: [0; 16_640], write: [0; 1024] };
}

/// Whom to trust, and what the board must give.
pub struct Client<'a, R> {
    /// The one authority that is trusted: its certificate, in DER.
    pub authority: &'a [u8],
    /// The host name or the address that the server's certificate must be for.
    pub name: &'a str,
    /// The keys come from here. Whoever can guess its output can read and forge all traffic.
    pub random: R,
    /// The time since 1970, in UTC. While it is unknown, every certificate counts as expired.
    pub date: fn() -> Option<Duration>,
    /// Lent to each connection in turn.
    pub buffers: &'a mut Buffers,
}

impl<R: CryptoRngCore> Client<'_, R> {
    /// Shakes hands over `stream`. The arithmetic of that holds the loop, and no ratio can split it.
    ///
    /// An authority or a name that is malformed is [`Error::InvalidArgument`].
    pub async fn connect<'a, S: Read + Write + 'a>(
        &'a mut self,
        stream: S,
    ) -> Result<Stream<'a, S>, Error> {
        let name = ServerName::try_from(self.name).map_err(|_| Error::InvalidArgument)?;
        let authority = CertificateDer::from(self.authority);
        let anchor =
            webpki::anchor_from_trusted_cert(&authority).map_err(|_| Error::InvalidArgument)?;
        let now =
            (self.date)().map(UnixTime::since_unix_epoch).ok_or(Error::Tls(TlsError::Expired))?;
        // RFC 6066 allows no address in the hello.
        let config = match name {
            ServerName::DnsName(_) => TlsConfig::new().with_server_name(self.name),
            _ => TlsConfig::new(),
        };

        let verifier = Verifier::new(anchor, name, now);
        let mut provider = Provider { random: &mut self.random, verifier };
        let Buffers { read, write } = &mut *self.buffers;
        let mut connection = TlsConnection::new(Records::new(stream), read, write);
        let opened = connection.open(TlsContext::new(&config, &mut provider)).await;
        // `embedded-tls` is content with a server that leaves out its certificate or its signature.
        match (opened, provider.verifier.verdict()) {
            (_, Some(Err(refusal))) => Err(Error::Tls(refusal)),
            (Err(error), _) => Err(cause(error)),
            (Ok(()), None) => Err(Error::Tls(TlsError::NoCertificate)),
            (Ok(()), Some(Ok(()))) => Ok(Stream(connection)),
        }
    }
}

struct Provider<'a, R> {
    random: &'a mut R,
    verifier: Verifier<'a>,
}

impl<R: CryptoRngCore> CryptoProvider for Provider<'_, R> {
    type CipherSuite = Suite;
    type Signature = [u8; 0];

    fn rng(&mut self) -> impl CryptoRngCore {
        &mut *self.random
    }

    fn verifier(&mut self) -> Result<&mut impl TlsVerifier<Suite>, embedded_tls::TlsError> {
        Ok(&mut self.verifier)
    }
}

/// A connection to a server that has proved its name. Output waits for `flush`.
///
/// A read that waits can be cancelled. If it was in the middle of a record longer than 512 bytes,
/// or if a write or flush that waits is cancelled, every later call fails.
pub struct Stream<'a, S: Read + Write>(TlsConnection<'a, Records<S>, Suite>);

impl<S: Read + Write> Stream<'_, S> {
    /// Sends what is left and then close_notify, which tells the server that nothing was cut off.
    /// A stream that is only dropped counts as cut.
    pub async fn close(self) -> Result<(), Error> {
        self.0.close().await.map(drop).map_err(|(_, error)| cause(error))
    }
}

impl<S: Read + Write> ErrorType for Stream<'_, S> {
    type Error = Error;
}

impl<S: Read + Write> Read for Stream<'_, S> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        match self.0.read(buffer).await {
            // The first says that close_notify has come, and the second that it came before.
            Err(
                embedded_tls::TlsError::ConnectionClosed | embedded_tls::TlsError::MissingHandshake,
            ) => Ok(0),
            result => result.map_err(cause),
        }
    }
}

impl<S: Read + Write> Write for Stream<'_, S> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        self.0.write(bytes).await.map_err(cause)
    }

    async fn flush(&mut self) -> Result<(), Error> {
        self.0.flush().await.map_err(cause)
    }
}

fn cause(error: embedded_tls::TlsError) -> Error {
    use embedded_tls::TlsError::{HandshakeAborted, Io, IoError, MissingHandshake};

    Error::Tls(match error {
        Io(ErrorKind::InvalidData) => TlsError::Protocol,
        Io(ErrorKind::TimedOut) => return Error::TimedOut,
        Io(_) | MissingHandshake => return Error::ConnectionReset,
        IoError => TlsError::Truncated,
        // What a server says that has only an RSA certificate, or only TLS 1.2.
        HandshakeAborted(
            _,
            AlertDescription::HandshakeFailure | AlertDescription::ProtocolVersion,
        ) => TlsError::Incompatible,
        HandshakeAborted(_, alert) => TlsError::Alert(alert as u8),
        _ => TlsError::Protocol,
    })
}
