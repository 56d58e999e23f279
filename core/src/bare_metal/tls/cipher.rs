//! AES-128-GCM, which also keeps handshake messages from `embedded-tls` once the handshake is over.

use super::records::{LATE_MARK, VERSION};
use aes_gcm::aead::{self, AeadCore, AeadInPlace, Key, KeyInit, KeySizeUser, Nonce, Tag};
use embedded_tls::{Aes128GcmSha256 as Standard, TlsCipherSuite};

const HANDSHAKE: u8 = 22;
const APPLICATION_DATA: u8 = 23;
const NEW_SESSION_TICKET: u8 = 4;

type Inner = <Standard as TlsCipherSuite>::Cipher;

pub struct Suite;

impl TlsCipherSuite for Suite {
    const CODE_POINT: u16 = Standard::CODE_POINT;
    type Cipher = Cipher;
    type KeyLen = <Standard as TlsCipherSuite>::KeyLen;
    type IvLen = <Standard as TlsCipherSuite>::IvLen;
    type Hash = <Standard as TlsCipherSuite>::Hash;
    type LabelBufferSize = <Standard as TlsCipherSuite>::LabelBufferSize;
}

pub struct Cipher(Inner);

impl KeySizeUser for Cipher {
    type KeySize = <Inner as KeySizeUser>::KeySize;
}

impl KeyInit for Cipher {
    fn new(key: &Key<Self>) -> Self {
        Self(Inner::new(key))
    }
}

impl AeadCore for Cipher {
    type NonceSize = <Inner as AeadCore>::NonceSize;
    type TagSize = <Inner as AeadCore>::TagSize;
    type CiphertextOverhead = <Inner as AeadCore>::CiphertextOverhead;
}

impl AeadInPlace for Cipher {
    fn encrypt_in_place_detached(
        &self,
        nonce: &Nonce<Self>,
        header: &[u8],
        content: &mut [u8],
    ) -> aead::Result<Tag<Self>> {
        self.0.encrypt_in_place_detached(nonce, header, content)
    }

    fn decrypt_in_place_detached(
        &self,
        nonce: &Nonce<Self>,
        header: &[u8],
        content: &mut [u8],
        tag: &Tag<Self>,
    ) -> aead::Result<()> {
        let mut header: [u8; 5] = header.try_into().or(Err(aead::Error))?;
        let is_late = core::mem::replace(&mut header[VERSION.0], VERSION.1) == LATE_MARK;
        self.0.decrypt_in_place_detached(nonce, &header, content, tag)?;
        // The true type is the last byte before the padding.
        if is_late && content.iter().rfind(|&&byte| byte != 0) == Some(&HANDSHAKE) {
            if content[0] != NEW_SESSION_TICKET {
                return Err(aead::Error);
            }
            // Tickets are never used, and any message could follow one. It becomes an empty record.
            content.fill(0);
            content[0] = APPLICATION_DATA;
        }
        Ok(())
    }
}
