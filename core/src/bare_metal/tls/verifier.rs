//! Checks the server's chain and its signature. The verifier that comes with `embedded-tls` lets
//! any certificate sign another, so whoever holds one could pose as any server.

use core::slice;

use super::cipher::Suite;
use crate::TlsError;
use embedded_tls::alert::{AlertDescription, AlertLevel};
use embedded_tls::{
    CertificateEntryRef, CertificateRef, CertificateVerifyRef, SignatureScheme, TlsVerifier,
};
use p256::ecdsa::signature::Verifier as _;
use p256::ecdsa::{Signature, VerifyingKey};
use rustls_pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, TrustAnchor, UnixTime, alg_id,
};
use sha2::{Digest, Sha256};
use webpki::{EndEntityCert, KeyUsage, RawPublicKeyEntity};

/// Certificates after these are ignored. It also bounds how long a server can hold the loop.
const MOST_CERTIFICATES: usize = 4;
/// The DER tag and length of a P-256 key's SubjectPublicKeyInfo.
const KEY_HEADER: [u8; 2] = [0x30, 89];
const KEY_BYTES: usize = 91;
/// What the server signs is 64 spaces, this, and the hash of the handshake (RFC 8446, 4.4.3).
const SIGNED_CONTEXT: &[u8; 34] = b"TLS 1.3, server CertificateVerify\0";

pub struct Verifier<'a> {
    anchor: TrustAnchor<'a>,
    name: ServerName<'a>,
    now: UnixTime,
    state: State,
}

enum State {
    AwaitsCertificate,
    AwaitsSignature { key: [u8; KEY_BYTES], handshake_hash: [u8; 32] },
    Verified,
    Refused(TlsError),
}

impl<'a> Verifier<'a> {
    pub fn new(anchor: TrustAnchor<'a>, name: ServerName<'a>, now: UnixTime) -> Self {
        Self { anchor, name, now, state: State::AwaitsCertificate }
    }

    /// `None` until the server has been refused, or has shown both a chain and a signature.
    pub fn verdict(&self) -> Option<Result<(), TlsError>> {
        match self.state {
            State::AwaitsCertificate | State::AwaitsSignature { .. } => None,
            State::Verified => Some(Ok(())),
            State::Refused(reason) => Some(Err(reason)),
        }
    }

    /// Returns the server's key.
    fn check_chain(&self, entries: &[CertificateEntryRef]) -> Result<[u8; KEY_BYTES], TlsError> {
        let mut chain = [const { CertificateDer::from_slice(&[]) }; MOST_CERTIFICATES];
        for (place, entry) in chain.iter_mut().zip(entries) {
            let CertificateEntryRef::X509(der) = *entry else {
                return Err(TlsError::BadCertificate);
            };
            *place = der.into();
        }
        let chain = &chain[..entries.len().min(MOST_CERTIFICATES)];
        let (own, issuers) = chain.split_first().ok_or(TlsError::NoCertificate)?;

        let server = EndEntityCert::try_from(own).map_err(reason)?;
        let (anchors, usage) = (slice::from_ref(&self.anchor), KeyUsage::server_auth());
        server
            .verify_for_usage(&[&P256], anchors, issuers, self.now, usage, None, None)
            .map_err(reason)?;
        server.verify_is_valid_for_subject_name(&self.name).map_err(reason)?;

        // Without an allocator, this is the only way to have webpki point out a certificate's key.
        let contents =
            webpki::anchor_from_trusted_cert(own).map_err(reason)?.subject_public_key_info;
        concat(&[&KEY_HEADER, &contents]).ok_or(TlsError::Incompatible)
    }

    fn advance(&mut self, next: Result<State, TlsError>) -> Result<(), embedded_tls::TlsError> {
        self.state = next.unwrap_or_else(State::Refused);
        match self.state {
            State::Refused(_) => Err(embedded_tls::TlsError::AbortHandshake(
                AlertLevel::Fatal,
                AlertDescription::BadCertificate,
            )),
            _ => Ok(()),
        }
    }
}

impl TlsVerifier<Suite> for Verifier<'_> {
    /// It has had the name from the start, so that no path leaves the name unchecked.
    fn set_hostname_verification(&mut self, _: &str) -> Result<(), embedded_tls::TlsError> {
        Ok(())
    }

    fn verify_certificate(
        &mut self,
        handshake: &Sha256,
        chain: CertificateRef,
    ) -> Result<(), embedded_tls::TlsError> {
        self.advance(match self.state {
            State::AwaitsCertificate => self.check_chain(&chain.entries).map(|key| {
                State::AwaitsSignature { key, handshake_hash: handshake.clone().finalize().into() }
            }),
            _ => Err(TlsError::Protocol),
        })
    }

    fn verify_signature(
        &mut self,
        signed: CertificateVerifyRef,
    ) -> Result<(), embedded_tls::TlsError> {
        self.advance(match &self.state {
            State::AwaitsCertificate => Err(TlsError::NoCertificate),
            State::AwaitsSignature { key, handshake_hash } => {
                check_signature(key, handshake_hash, &signed).map(|()| State::Verified)
            }
            _ => Err(TlsError::Protocol),
        })
    }
}

fn check_signature(
    key: &[u8],
    handshake_hash: &[u8; 32],
    signed: &CertificateVerifyRef,
) -> Result<(), TlsError> {
    if signed.signature_scheme != SignatureScheme::EcdsaSecp256r1Sha256 {
        return Err(TlsError::Incompatible);
    }
    let message: [u8; 130] =
        concat(&[&[b' '; 64], SIGNED_CONTEXT, handshake_hash]).ok_or(TlsError::Protocol)?;
    RawPublicKeyEntity::try_from(&SubjectPublicKeyInfoDer::from(key))
        .and_then(|key| key.verify_signature(&P256, &message, signed.signature))
        .map_err(reason)
}

/// `None` unless the parts fill the array exactly.
fn concat<const N: usize>(parts: &[&[u8]]) -> Option<[u8; N]> {
    let mut whole = [0; N];
    let mut rest = &mut whole[..];
    for part in parts {
        rest.split_off_mut(..part.len())?.copy_from_slice(part);
    }
    rest.is_empty().then_some(whole)
}

fn reason(error: webpki::Error) -> TlsError {
    use webpki::Error::*;

    match error {
        CertExpired { .. } | CertNotValidYet { .. } => TlsError::Expired,
        CertNotValidForName(_) => TlsError::WrongName,
        UnknownIssuer => TlsError::UnknownAuthority,
        UnsupportedSignatureAlgorithmContext(_)
        | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => TlsError::Incompatible,
        _ => TlsError::BadCertificate,
    }
}

/// ECDSA on P-256 with SHA-256, for webpki, which has no cryptography of its own.
#[derive(Debug)]
struct P256;

impl SignatureVerificationAlgorithm for P256 {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        VerifyingKey::from_sec1_bytes(key)
            .and_then(|key| key.verify(message, &Signature::from_der(signature)?))
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P256
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_SHA256
    }
}
