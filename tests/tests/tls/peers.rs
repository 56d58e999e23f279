//! Real sockets, and peers that leave early or show unusual certificates.

use ioratio_std::futures::{Executor, Runtime, Stream, sleep};
use ioratio_std::tls::Tls;
use ioratio_std::{Builder, Endpoint, Error, Options, TlsError};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConnection, ServerConfig, ServerConnection};
use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;
use support::certificates::{AUTHORITY, SERVER, client_config, provider, server_config};
use support::net::ANY_PORT;

/// Connects to a server that shakes hands and closes. Runs `then` once that server has gone.
fn dial<R: 'static>(
    server: ServerConfig,
    client: Tls,
    then: impl AsyncFnOnce(Stream) -> R + 'static,
) -> Result<R, Error> {
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let (port, options) = (
        listener.local_addr().unwrap().port(),
        Options::new().tls(&client).server_name("localhost"),
    );
    let server = std::thread::spawn(move || {
        let _ = ServerConnection::new(server.into())
            .unwrap()
            .complete_io(&mut listener.accept().unwrap().0);
    });
    let mut event_loop = Builder::new().tls(&client).build(Executor::new()).unwrap();
    let outcome = std::rc::Rc::new(std::cell::Cell::new(None));
    let place = outcome.clone();
    // The server has gone, so whether the close loses anything is no matter here.
    let _ = event_loop.block_on(async move {
        let stream =
            Runtime::current().connect_with(Endpoint::Host("127.0.0.1", port), &options).await;
        while !server.is_finished() {
            sleep(Duration::from_millis(1)).await;
        }
        place.set(Some(async { Ok(then(stream?).await) }.await));
    });
    outcome.take().unwrap()
}

#[test]
#[cfg(unix)]
fn a_client_that_sends_and_closes_without_reading_its_tickets_is_heard_whole() {
    let (tls, (mut theirs, ours)) =
        (Tls::server(server_config()), std::os::unix::net::UnixStream::pair().unwrap());
    let mut client =
        ClientConnection::new(client_config().into(), "localhost".try_into().unwrap()).unwrap();
    client.write_tls(&mut theirs).unwrap();
    let mut event_loop = Builder::new().tls(&tls).build(crate::fixture::Logger::new()).unwrap();
    event_loop.context().adopt_with(ours, &Options::new().tls(&tls), ()).unwrap();
    theirs.set_nonblocking(true).unwrap();
    while client.is_handshaking() {
        event_loop.turn(Duration::from_millis(1));
        let _ = client.read_tls(&mut theirs);
        client.process_new_packets().unwrap();
    }
    client.writer().write_all(b"last words").unwrap();
    client.send_close_notify();
    while client.wants_write() {
        client.write_tls(&mut theirs).unwrap();
    }
    drop(theirs);
    while event_loop.context().metrics().connections() > 0 {
        event_loop.turn(Duration::from_millis(1));
    }
    use crate::fixture::Seen::*;
    let seen = Vec::from_iter(event_loop.handler().log.iter().map(|it| it.1.clone()));
    assert_eq!(seen, [Handshake, Read(b"last words".into()), End, Close(None)]);
}

#[test]
fn a_client_that_writes_to_a_server_which_has_refused_it_learns_why() {
    let verifier = WebPkiClientVerifier::builder_with_provider(AUTHORITY.as_root(), provider())
        .build()
        .unwrap();
    let strict = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap();
    let strict = strict
        .with_client_cert_verifier(verifier)
        .with_single_cert(SERVER.chain(), SERVER.key())
        .unwrap();
    let cause = dial(strict, Tls::client(client_config()), async |mut stream| {
        loop {
            if let Err(cause) =
                async { stream.write_all(b"hello").await.and(stream.flush().await) }.await
            {
                return (cause, stream.read(&mut [0]).await);
            }
        }
    });
    let refused = Error::Tls(TlsError::CertificateRefused);
    assert_eq!(cause, Ok((refused, Err(refused))));
}

#[test]
fn a_chain_of_60_kib_is_accepted_as_rustls_accepts_it() {
    let mut chain = SERVER.chain();
    while chain.iter().map(|it| it.len() + 5).sum::<usize>() < 60 << 10 {
        chain.push(chain[1].clone());
    }
    let server = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap();
    let server = server.with_no_client_auth().with_single_cert(chain, SERVER.key()).unwrap();
    assert_eq!(dial(server, Tls::client(client_config()), async |_| {}), Ok(()));
}

#[test]
#[ignore = "needs openssl"]
fn the_usual_homemade_certificates_are_each_refused_for_their_own_cause() {
    use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
    use rustls::sign::{CertifiedKey, SingleCertAndKey};

    let folder = tempfile::tempdir().unwrap();
    let script = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=authority -addext subjectAltName=DNS:localhost
        openssl req $key -keyout cn.key -out request -subj /CN=localhost
        echo basicConstraints=CA:FALSE > extensions
        openssl x509 -req -in request -CA ca.pem -CAkey ca.key -out cn.pem -extfile extensions
        openssl x509 -req -in request -CA ca.pem -CAkey ca.key -out v1.pem
        cp cn.key v1.key
        openssl x509 -in v1.pem -text";
    let made = std::process::Command::new("sh")
        .args(["-ec", script])
        .current_dir(&folder)
        .output()
        .unwrap();
    // From 3.2 on, OpenSSL makes version 3 even with no extensions.
    let is_old = String::from_utf8(made.stdout).unwrap().contains("Version: 1");
    let bare = if is_old { TlsError::OldCertificate } else { TlsError::NoAlternativeName };
    for (name, cause) in
        [("ca", TlsError::AuthorityAsLeaf), ("cn", TlsError::NoAlternativeName), ("v1", bare)]
    {
        let file = |kind| folder.path().join(format!("{name}.{kind}"));
        let key = provider()
            .key_provider
            .load_private_key(PrivateKeyDer::from_pem_file(file("key")).unwrap());
        let identity = CertifiedKey::new(
            vec![CertificateDer::from_pem_file(file("pem")).unwrap()],
            key.unwrap(),
        );
        let mut server = server_config();
        server.cert_resolver = std::sync::Arc::new(SingleCertAndKey::from(identity));
        let client = Tls::client_from_pem(folder.path().join("ca.pem"), provider()).unwrap();
        assert_eq!(dial(server, client, async |_| {}), Err(Error::Tls(cause)));
    }
}
