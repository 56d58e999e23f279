//! rustls's unbuffered client and server, behind one face.

use super::config::Side;
use super::error::{from_encrypt, from_rustls};
use ioratio_core::Error;
use ioratio_core::port::PeerName;
use rustls::client::UnbufferedClientConnection;
use rustls::server::{ClientHello, ResolvesServerCert, UnbufferedServerConnection};
use rustls::sign::CertifiedKey;
use rustls::unbuffered::{
    ConnectionState, EncodeError, EncodeTlsData, UnbufferedStatus, WriteTraffic,
};
use rustls::{CommonState, pki_types};
use std::cell::Cell;
use std::sync::Arc;

pub(super) struct Connection {
    side: Unbuffered,
    /// The name that the client asked for.
    server_name: Option<Box<str>>,
}

enum Unbuffered {
    Client(UnbufferedClientConnection),
    Server(UnbufferedServerConnection),
}

/// What came of one call into rustls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    /// It may have more to do with the same records.
    More,
    /// It needs more records.
    Idle,
    /// The peer's close_notify has come, behind all of its data.
    PeerClosed,
}

/// What to encrypt.
#[derive(Clone, Copy)]
pub(super) enum Message<'a> {
    Data(&'a [u8]),
    CloseNotify,
}

/// The two sides have the same methods, on types that share no trait.
macro_rules! process {
    ($connection:expr, $records:expr, $status:ident => $body:expr) => {
        match &mut $connection.side {
            Unbuffered::Client(client) => {
                let $status = client.process_tls_records($records);
                $body
            }
            Unbuffered::Server(server) => {
                let $status = server.process_tls_records($records);
                $body
            }
        }
    };
}

impl Connection {
    pub fn new(side: Side, name: PeerName<'_>) -> Result<Self, Error> {
        let (side, server_name) = match side {
            Side::Server(config) => {
                (UnbufferedServerConnection::new(config).map(Unbuffered::Server), None)
            }
            Side::Client(config) => {
                let name = match name {
                    PeerName::Unknown => return Err(Error::InvalidArgument),
                    PeerName::Address(address) => address.into(),
                    PeerName::Host(name) => pki_types::ServerName::try_from(name)
                        .map_err(|_| Error::InvalidArgument)?
                        .to_owned(),
                };
                let text = name.to_str().into();
                (UnbufferedClientConnection::new(config, name).map(Unbuffered::Client), Some(text))
            }
        };
        // At this point rustls can fail only for its configuration.
        Ok(Self { side: side.map_err(|_| Error::InvalidArgument)?, server_name })
    }

    pub fn state(&self) -> &CommonState {
        match &self.side {
            Unbuffered::Client(client) => client,
            Unbuffered::Server(server) => server,
        }
    }

    pub fn server_name(&self) -> Option<&str> {
        self.server_name.as_deref()
    }

    /// Takes one step through `records`. Decrypted bytes go to `deliver`, and records for the peer
    /// to `unsent`. Returns how many bytes at the front are used up, too.
    pub fn step(
        &mut self,
        records: &mut [u8],
        unsent: &mut Vec<u8>,
        deliver: &mut impl FnMut(&[u8]),
    ) -> (usize, Result<Progress, Error>) {
        let (is_handshaking, is_tls) = (self.state().is_handshaking(), self.has_heard_tls());
        let (used, result) = process!(self, records, status => {
            let UnbufferedStatus { discard, state } = status;
            (discard, state.and_then(|state| handle(state, unsent, deliver)))
        });
        if is_handshaking && let Some(name) = NAME_ASKED_FOR.take() {
            self.server_name = Some(name);
        }
        if result.is_err() {
            self.collect_alert(unsent);
        }
        (used, result.map_err(|error| from_rustls(&error, is_tls)))
    }

    /// Writes the records for `message` to the front of `into`, and returns their length. `records`
    /// are those that the last step left, which rustls wants to see on every call.
    pub fn encrypt(
        &mut self,
        records: &mut [u8],
        message: Message<'_>,
        into: &mut [u8],
    ) -> Result<usize, Error> {
        process!(self, records, status => match status.state {
            Ok(ConnectionState::WriteTraffic(traffic)) => encrypt(traffic, message, into),
            Ok(_) => Err(Error::Closed),
            Err(error) => Err(from_rustls(&error, true)),
        })
    }

    /// After an error rustls must not be asked to read again, and it is not while it has output.
    fn collect_alert(&mut self, unsent: &mut Vec<u8>) {
        while self.state().wants_write() {
            let is_encoded = process!(self, &mut [], status => match status.state {
                Ok(ConnectionState::EncodeTlsData(data)) => encode(data, unsent).is_ok(),
                _ => false,
            });
            if !is_encoded {
                return;
            }
        }
    }

    fn has_heard_tls(&self) -> bool {
        self.state().protocol_version().is_some()
    }
}

fn handle<Data>(
    state: ConnectionState<'_, '_, Data>,
    unsent: &mut Vec<u8>,
    deliver: &mut impl FnMut(&[u8]),
) -> Result<Progress, rustls::Error> {
    match state {
        ConnectionState::ReadTraffic(mut traffic) => {
            while let Some(record) = traffic.next_record() {
                let record = record?;
                debug_assert_eq!(
                    record.discard, 0,
                    "rustls counts a record's bytes as used at once"
                );
                deliver(record.payload);
            }
        }
        ConnectionState::EncodeTlsData(data) => encode(data, unsent)?,
        // `unsent` keeps the records in order, which is all that rustls needs.
        ConnectionState::TransmitTlsData(data) => data.done(),
        ConnectionState::PeerClosed | ConnectionState::Closed => return Ok(Progress::PeerClosed),
        ConnectionState::BlockedHandshake | ConnectionState::WriteTraffic(_) => {
            return Ok(Progress::Idle);
        }
        other => return Err(rustls::Error::General(format!("unexpected state {other:?}"))),
    }
    Ok(Progress::More)
}

fn encode<Data>(
    mut data: EncodeTlsData<'_, Data>,
    unsent: &mut Vec<u8>,
) -> Result<(), rustls::Error> {
    let start = unsent.len();
    // Only a failed attempt tells the size.
    if let Err(EncodeError::InsufficientSize(size)) = data.encode(&mut []) {
        unsent.reserve_exact(size.required_size);
        unsent.resize(start + size.required_size, 0);
    }
    data.encode(&mut unsent[start..]).map(drop).map_err(|_| rustls::Error::EncryptError)
}

fn encrypt<Data>(
    mut traffic: WriteTraffic<'_, Data>,
    message: Message<'_>,
    into: &mut [u8],
) -> Result<usize, Error> {
    match message {
        Message::Data(bytes) => traffic.encrypt(bytes, into),
        Message::CloseNotify => traffic.queue_close_notify(into),
    }
    .map_err(from_encrypt)
}

thread_local! {
    /// Passes the name from the certificate resolver to the step that called it.
    static NAME_ASKED_FOR: Cell<Option<Box<str>>> = const { Cell::new(None) };
}

/// rustls's unbuffered server does not tell which name the client asked for. It does tell the
/// certificate resolver, on every handshake, so this one goes in front of the user's.
pub(super) fn note_server_names(inner: Arc<dyn ResolvesServerCert>) -> Arc<dyn ResolvesServerCert> {
    #[derive(Debug)]
    struct NoteServerName(Arc<dyn ResolvesServerCert>);

    impl ResolvesServerCert for NoteServerName {
        fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
            let name = hello.server_name().map(Box::from);
            // Afterwards, so that a resolver that panics leaves no name for another connection.
            self.0.resolve(hello).inspect(|_| NAME_ASKED_FOR.set(name))
        }

        fn only_raw_public_keys(&self) -> bool {
            self.0.only_raw_public_keys()
        }
    }

    Arc::new(NoteServerName(inner))
}
