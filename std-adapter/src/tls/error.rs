//! rustls's errors, as reasons that a person can act on.

use ioratio_core::{Error, TlsError};
use rustls::unbuffered::EncryptError;
use rustls::{AlertDescription as Alert, CertificateError, InvalidMessage};

/// `has_heard_tls` says whether the peer's hello had been understood before this.
pub(super) fn from_rustls(error: &rustls::Error, has_heard_tls: bool) -> Error {
    use rustls::Error as Rustls;

    Error::Tls(match error {
        Rustls::InvalidMessage(
            InvalidMessage::InvalidContentType
            | InvalidMessage::UnknownProtocolVersion
            | InvalidMessage::MessageTooLarge,
        ) if !has_heard_tls => TlsError::NotTls,
        Rustls::InvalidCertificate(error) => from_certificate(error),
        Rustls::NoCertificatesPresented => TlsError::NoCertificate,
        Rustls::PeerIncompatible(_) | Rustls::NoApplicationProtocol => TlsError::Incompatible,
        Rustls::AlertReceived(alert) => from_alert(*alert),
        Rustls::FailedToGetRandomBytes | Rustls::FailedToGetCurrentTime => return Error::Exhausted,
        // What a server says when its resolver has no certificate for the name asked for.
        Rustls::General(_) if !has_heard_tls => TlsError::Incompatible,
        _ => TlsError::Protocol,
    })
}

fn from_certificate(error: &CertificateError) -> TlsError {
    match error {
        CertificateError::Expired
        | CertificateError::ExpiredContext { .. }
        | CertificateError::NotValidYet
        | CertificateError::NotValidYetContext { .. } => TlsError::Expired,
        CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => {
            TlsError::NoAlternativeName
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            TlsError::WrongName
        }
        CertificateError::UnknownIssuer => TlsError::UnknownAuthority,
        CertificateError::Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::UnsupportedCertVersion) => TlsError::OldCertificate,
            Some(webpki::Error::CaUsedAsEndEntity) => TlsError::AuthorityAsLeaf,
            _ => TlsError::BadCertificate,
        },
        _ => TlsError::BadCertificate,
    }
}

fn from_alert(alert: Alert) -> TlsError {
    match alert {
        Alert::BadCertificate
        | Alert::UnsupportedCertificate
        | Alert::CertificateRevoked
        | Alert::CertificateExpired
        | Alert::CertificateUnknown
        | Alert::CertificateRequired
        | Alert::UnknownCA => TlsError::CertificateRefused,
        Alert::ProtocolVersion | Alert::InsufficientSecurity | Alert::NoApplicationProtocol => {
            TlsError::Incompatible
        }
        other => TlsError::Alert(other.into()),
    }
}

pub(super) fn from_encrypt(error: EncryptError) -> Error {
    match error {
        EncryptError::InsufficientSize(_) => Error::TooLarge,
        EncryptError::EncryptExhausted => Error::Exhausted,
    }
}
