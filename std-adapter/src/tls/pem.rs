//! Certificates and keys from PEM files. Those may have a byte order mark, Windows line endings,
//! and text around their blocks.

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

const ACCEPTED_FILES: &str = "accepted is PEM text in ASCII or UTF-8, with no password";
const ACCEPTED_KEYS: &str =
    "every provider accepts RSA of 2048 to 4096 bits, P-256, P-384 and Ed25519";

/// Why a PEM file is of no use. It displays as one line that names the file.
#[derive(Debug)]
pub struct PemError {
    path: PathBuf,
    cause: String,
}

impl PemError {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn new(path: &Path, cause: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }

    pub(super) fn unusable(path: &Path, error: rustls::Error) -> Self {
        Self::new(path, format_args!("cannot be used: {error}"))
    }

    fn of_pem(path: &Path, error: pem::Error, wanted: &str) -> Self {
        let cause = match error {
            pem::Error::NoItemsFound => format!("holds no {wanted} in PEM form"),
            pem::Error::MissingSectionEnd { .. } => "a PEM block has no END line".into(),
            pem::Error::IllegalSectionStart { .. } => "a BEGIN line is damaged".into(),
            _ => format!("holds no readable {wanted}"),
        };
        Self::new(path, format_args!("{cause}; {ACCEPTED_FILES}"))
    }
}

impl fmt::Display for PemError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.cause)
    }
}

impl std::error::Error for PemError {}

/// Loads a certificate chain, its own certificate first, and the key that goes with it. The two can
/// be one file. Give the result to rustls's `with_cert_resolver` or `with_client_cert_resolver`.
pub fn load_identity(
    certificates: impl AsRef<Path>,
    key: impl AsRef<Path>,
    provider: &CryptoProvider,
) -> Result<Arc<SingleCertAndKey>, PemError> {
    let (certificates, key) = (certificates.as_ref(), key.as_ref());
    let chain = load_certificates(certificates)?;
    let private_key = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|error| PemError::of_pem(key, error, "unencrypted private key"))?;
    match CertifiedKey::from_der(chain, private_key, provider) {
        Ok(identity) => Ok(Arc::new(identity.into())),
        Err(rustls::Error::InconsistentKeys(_)) => {
            let other = certificates.display();
            Err(PemError::new(key, format_args!("does not match the first certificate in {other}")))
        }
        Err(error @ rustls::Error::InvalidCertificate(_)) => Err(PemError::new(
            certificates,
            format_args!("cannot be used: {error}; accepted is X.509 of version 3"),
        )),
        Err(_) => Err(PemError::new(key, format_args!("cannot be used as a key; {ACCEPTED_KEYS}"))),
    }
}

/// Loads the certificates of the authorities to trust.
pub fn load_authorities(path: impl AsRef<Path>) -> Result<RootCertStore, PemError> {
    let (path, mut store) = (path.as_ref(), RootCertStore::empty());
    for certificate in load_certificates(path)? {
        store.add(certificate).map_err(|error| PemError::unusable(path, error))?;
    }
    Ok(store)
}

fn load_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, PemError> {
    let all = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>();
    all.and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| PemError::of_pem(path, error, "certificate"))
}

/// A byte order mark, which editors on Windows write, would hide the block behind it. Files that
/// were joined can have one in front of each block, or no line break there.
fn read(path: &Path) -> Result<Vec<u8>, PemError> {
    let bytes = fs::read(path).map_err(|error| PemError::new(path, error))?;
    let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
    Ok(text.replace("----------BEGIN", "-----\n-----BEGIN").into_bytes())
}
