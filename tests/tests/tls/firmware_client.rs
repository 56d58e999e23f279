//! The TLS client for bare metal, against rustls on the simulator.

use embedded_io_async::{Read, Write};
use ioratio_core::bare_metal::tls::{Buffers, Client, rand_core};
use ioratio_std::futures::{Executor, connect};
use ioratio_std::sim::{Peer, Setup};
use ioratio_std::{Error, TlsError};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use rustls::{ConnectionTrafficSecrets, ServerConnection};
use std::io::Read as _;
use std::time::SystemTime;
use support::certificates::{AUTHORITY, server_config};

struct Random;

impl rand_core::CryptoRng for Random {}

impl rand_core::RngCore for Random {
    fn next_u32(&mut self) -> u32 {
        rand_core::impls::next_u32_via_fill(self)
    }

    fn next_u64(&mut self) -> u64 {
        rand_core::impls::next_u64_via_fill(self)
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        SystemRandom::new().fill(bytes).unwrap();
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), rand_core::Error> {
        self.fill_bytes(bytes);
        Ok(())
    }
}

fn exchange(server: &mut ServerConnection, peer: &Peer) {
    let arrived = peer.take();
    let mut rest = &arrived[..];
    while !rest.is_empty() {
        server.read_tls(&mut rest).unwrap();
        server.process_new_packets().unwrap();
    }
    let mut records = Vec::new();
    while server.write_tls(&mut records).unwrap() > 0 {}
    peer.send(&records);
}

/// The client reads one byte, echoes it and closes. `play` has the server once the handshake is
/// over. Returns how the client ended, and what `play` has left of the server.
fn converse<R>(play: impl FnOnce(ServerConnection, &Peer) -> R) -> (Result<(), Error>, R, Peer) {
    let (ended, outcome) = std::sync::mpsc::channel();
    let talk = async || {
        let (authority, mut buffers, mut byte) = (AUTHORITY.chain().remove(0), Buffers::EMPTY, [0]);
        let date = || SystemTime::UNIX_EPOCH.elapsed().ok();
        let mut client = Client {
            authority: &authority,
            name: "localhost",
            random: Random,
            date,
            buffers: &mut buffers,
        };
        let mut stream = client.connect(connect(crate::fixture::ADDRESS).await?).await?;
        stream.read(&mut byte).await?;
        stream.write_all(&byte).await?;
        stream.close().await
    };
    let mut sim = Setup::new()
        .build(Executor::new().start_with(async move |_| _ = ended.send(talk().await)))
        .unwrap();
    let listener = sim.listen(crate::fixture::ADDRESS);
    sim.settle();
    let (peer, mut config) = (listener.accept().unwrap(), server_config());
    config.enable_secret_extraction = true;
    let mut server = ServerConnection::new(config.into()).unwrap();
    while server.is_handshaking() {
        exchange(&mut server, &peer);
        sim.settle();
    }
    let left = play(server, &peer);
    sim.run_for(crate::fixture::SECOND);
    (outcome.try_recv().unwrap(), left, peer)
}

#[test]
fn it_reads_past_tickets_and_its_close_is_an_orderly_end() {
    let (outcome, mut server, peer) = converse(|mut server, peer| {
        std::io::Write::write_all(&mut server.writer(), b"!").unwrap();
        exchange(&mut server, peer);
        server
    });
    let (arrived, mut heard) = (peer.take(), Vec::new());
    server.read_tls(&mut &arrived[..]).unwrap();
    assert!(server.process_new_packets().unwrap().peer_has_closed());
    server.reader().read_to_end(&mut heard).unwrap();
    assert_eq!((outcome, &heard[..]), (Ok(()), &b"!"[..]));
}

#[test]
fn a_handshake_message_after_the_handshake_is_an_error_and_no_panic() {
    let finished = [&[20, 0, 0, 32][..], &[0; 32]].concat();
    for message in [&finished[..], &[8, 0, 0, 2, 0, 0], &[24, 0, 0, 1, 0]] {
        let (outcome, ..) = converse(|server, peer| {
            let (sequence, ConnectionTrafficSecrets::Aes128Gcm { key, iv }) =
                server.dangerous_extract_secrets().unwrap().tx
            else {
                panic!("the client has only one cipher");
            };
            let nonce = rustls::crypto::cipher::Nonce::new(&iv, sequence).0;
            let (header, mut content) =
                ([23, 3, 3, 0, message.len() as u8 + 17], [message, &[22]].concat());
            let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, key.as_ref()).unwrap());
            key.seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(header),
                &mut content,
            )
            .unwrap();
            peer.send(&[&header[..], &content].concat());
        });
        assert_eq!(outcome, Err(Error::Tls(TlsError::Protocol)));
    }
}
