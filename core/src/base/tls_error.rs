//! Why a TLS connection failed.

use core::fmt;

/// Why a TLS handshake or session failed, as [`Error::Tls`](crate::Error::Tls) carries it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum TlsError {
    /// The peer does not speak TLS.
    NotTls,
    /// The peer's certificate has expired, or is not valid yet.
    Expired,
    /// The peer's certificate is for another name.
    WrongName,
    /// The peer's certificate is not from an authority that is trusted.
    UnknownAuthority,
    /// The peer's certificate has no subject alternative name. A common name does not count.
    NoAlternativeName,
    /// The peer's certificate is of X.509 version 1 or 2.
    OldCertificate,
    /// The peer's own certificate is marked as an authority's, as `openssl req -x509` does by default.
    AuthorityAsLeaf,
    /// The peer's certificate is unfit in some other way, as when it is revoked, or is issued by a
    /// certificate that is no authority.
    BadCertificate,
    /// The peer had to show a certificate, and did not.
    NoCertificate,
    /// The two sides have no version, cipher suite or application protocol in common.
    Incompatible,
    /// The peer refused our certificate, or wants one.
    CertificateRefused,
    /// The peer gave up with the alert of this number, for a reason not listed here.
    Alert(u8),
    /// The stream ended without close_notify, so its end may have been cut off.
    Truncated,
    /// The peer broke the protocol, or its bytes were changed on the way.
    Protocol,
}

impl fmt::Display for TlsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotTls => "the peer does not speak TLS",
            Self::Expired => "the peer's certificate has expired or is not valid yet",
            Self::WrongName => "the peer's certificate is for another name",
            Self::UnknownAuthority => "the peer's certificate is from an unknown authority",
            Self::NoAlternativeName => {
                "the peer's certificate has no subjectAltName; a name in its CN does not count"
            }
            Self::OldCertificate => {
                "the peer's certificate is of X.509 version 1 or 2; it must be of version 3"
            }
            Self::AuthorityAsLeaf => {
                "the peer's certificate is an authority's; its own must have CA:FALSE"
            }
            Self::BadCertificate => "the peer's certificate is invalid",
            Self::NoCertificate => "the peer sent no certificate",
            Self::Incompatible => "no TLS version, cipher suite or protocol in common",
            Self::CertificateRefused => "the peer refused our certificate, or wants one",
            Self::Alert(number) => return write!(f, "the peer sent TLS alert {number}"),
            Self::Truncated => "the TLS stream ended without close_notify",
            Self::Protocol => "the peer broke the TLS protocol",
        })
    }
}

impl core::error::Error for TlsError {}
