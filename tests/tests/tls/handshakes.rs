//! Handshakes that succeed and what they settle, and those that fail and why.

use crate::fixture::*;
use ioratio_std::sim::Setup;
use ioratio_std::tls::{Tls, TlsInfo};
use ioratio_std::{Error, Id, Options, TlsError};
use rustls::server::WebPkiClientVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ServerConfig};
use support::certificates::*;

/// Connects a loop to itself. Returns the client's end and the server's.
fn dial(sim: &mut Sim, client: ClientConfig, options: Options) -> [Id; 2] {
    let client = Tls::client(client);
    client.add_to(&mut sim.context()).unwrap();
    let id = sim.context().connect_with(ADDRESS, &options.tls(&client), ()).unwrap();
    [id, last_accepted(sim)]
}

/// All that each end sees, when the client has a secret to send at once.
fn conversation(server: ServerConfig, client: ClientConfig, name: &str) -> [Vec<Seen>; 2] {
    let mut sim = serving(Setup::new(), Logger::new(), &Tls::server(server));
    let client = Tls::client(client);
    client.add_to(&mut sim.context()).unwrap();
    let options = Options::new().tls(&client).server_name(name);
    let id = sim.context().connect_with(ADDRESS, &options, ()).unwrap();
    sim.context().write(id, &[b"secret"]).unwrap();
    [id, last_accepted(&mut sim)].map(|id| seen(&mut sim, id))
}

fn failed(error: TlsError) -> Seen {
    Seen::Close(Some(Error::Tls(error)))
}

#[test]
fn a_client_refuses_a_bad_certificate_says_why_and_sends_nothing() {
    let impostor = AUTHORITY.issue("someone.example").issue("localhost");
    let cases = [
        (AUTHORITY.issue("other.example"), TlsError::WrongName),
        (AUTHORITY.issue_until("localhost", 2001), TlsError::Expired),
        (Identity::authority("Another").issue("localhost"), TlsError::UnknownAuthority),
        (impostor, TlsError::BadCertificate),
    ];
    for (identity, reason) in cases {
        for version in [&TLS12, &TLS13] {
            let client = client_config_of(&[version]);
            let [client, server] = conversation(identity.server_config(), client, "localhost");
            assert_eq!(client, [failed(reason)]);
            assert_eq!(server, [Seen::Accept, failed(TlsError::CertificateRefused)], "{reason}");
        }
    }
}

fn requiring_client_certificates() -> ServerConfig {
    let verifier = WebPkiClientVerifier::builder_with_provider(AUTHORITY.as_root(), provider());
    let builder = ServerConfig::builder_with_provider(provider());
    (builder.with_safe_default_protocol_versions().unwrap())
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(SERVER.chain(), SERVER.key())
        .unwrap()
}

fn showing(identity: &Identity) -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(provider());
    (builder.with_safe_default_protocol_versions().unwrap())
        .with_root_certificates(AUTHORITY.as_root())
        .with_client_auth_cert(identity.chain(), identity.key())
        .unwrap()
}

#[test]
fn a_server_that_requires_a_client_certificate_refuses_none_and_a_strangers() {
    let stranger = showing(&Identity::authority("Another").issue("device"));
    let cases = [
        (client_config_of(&[&TLS12]), TlsError::NoCertificate),
        (client_config_of(&[&TLS13]), TlsError::NoCertificate),
        (stranger, TlsError::UnknownAuthority),
    ];
    for (client, reason) in cases {
        let [client, server] = conversation(requiring_client_certificates(), client, "localhost");
        assert_eq!(server, [Seen::Accept, failed(reason)]);
        assert_eq!(client.last(), Some(&failed(TlsError::CertificateRefused)));
    }
}

#[test]
fn both_ends_can_read_the_protocol_the_name_and_the_certificates() {
    let device = AUTHORITY.issue("device");
    let (mut server, mut client) = (requiring_client_certificates(), showing(&device));
    server.alpn_protocols = vec![b"h2".to_vec(), b"mqtt".to_vec()];
    client.alpn_protocols = vec![b"mqtt".to_vec()];
    let mut sim = serving(Setup::new(), Logger::new(), &Tls::server(server));
    // The second one resumes the first one's session.
    for _ in 0..2 {
        let ends = dial(&mut sim, client.clone(), Options::new().server_name("localhost"));
        for (id, peer) in ends.into_iter().zip([&*SERVER, &device]) {
            let cx = &mut sim.context();
            let info = TlsInfo::of(cx, id).unwrap();
            assert_eq!(info.alpn_protocol(), Some(&b"mqtt"[..]));
            assert_eq!(info.server_name(), Some("localhost"));
            assert_eq!(info.peer_certificates(), peer.chain());
            assert_eq!(info.version(), rustls::ProtocolVersion::TLSv1_3);
        }
    }
    assert_eq!(sim.context().metrics().tls_handshakes(), 4);
}

#[test]
fn with_no_name_given_a_client_checks_the_address() {
    let mut sim = server();
    let [client, accepted] = dial(&mut sim, client_config(), Options::new());
    assert_eq!(seen(&mut sim, client), [Seen::Connect]);
    assert_eq!(TlsInfo::of(&mut sim.context(), accepted).unwrap().server_name(), None);

    let (tls, client) = server_and_client();
    let (elsewhere, mut cx) = (([127, 0, 0, 2], 7000), sim.context());
    tls.add_to(&mut cx).and(client.add_to(&mut cx)).unwrap();
    cx.listen_with(elsewhere, &Options::new().tls(&tls)).unwrap();
    let id = cx.connect_with(elsewhere, &Options::new().tls(&client), ()).unwrap();
    assert_eq!(seen(&mut sim, id), [failed(TlsError::WrongName)]);
}

#[test]
fn a_client_that_connects_by_name_checks_that_name() {
    let (mut sim, client) = (server(), Tls::client(client_config()));
    client.add_to(&mut sim.context()).unwrap();
    let cases = [("localhost", Seen::Connect), ("other.example", failed(TlsError::WrongName))];
    for (name, outcome) in cases {
        sim.set_name(name, &[[127, 0, 0, 2].into(), ADDRESS.0.into()]);
        let host = ioratio_std::Endpoint::Host(name, ADDRESS.1);
        let id = sim.context().connect_with(host, &Options::new().tls(&client), ()).unwrap();
        assert_eq!(seen(&mut sim, id), [outcome]);
    }
}

#[test]
fn settings_that_cannot_work_fail_and_never_leave_a_connection_plain() {
    let (mut sim, (unknown, client)) = (server(), server_and_client());
    let mut cx = sim.context();
    let other = ([127, 0, 0, 1], 7001);
    client.add_to(&mut cx).unwrap();
    let listen = |tls| Options::new().tls(tls);
    assert_eq!(cx.listen_with(other, &listen(&unknown)), Err(Error::Unsupported));
    assert_eq!(cx.listen_with(other, &listen(&client)), Err(Error::InvalidArgument));
    assert_eq!(cx.bind_with(other, &listen(&client), ()).unwrap_err().reason(), Error::Unsupported);

    let long_name = format!("localhost{}", ".a".repeat(200));
    for (options, cause) in [
        (Options::new().tls(&unknown), Error::Unsupported),
        (Options::new().tls(&client).server_name("no spaces"), Error::InvalidArgument),
        (Options::new().tls(&client).server_name(&long_name), Error::InvalidArgument),
    ] {
        let id = sim.context().connect_with(ADDRESS, &options, ()).unwrap();
        assert_eq!(seen(&mut sim, id), [Seen::Close(Some(cause))]);
    }
}

#[test]
fn plain_text_gets_an_alert_and_silence_gets_the_connect_timeout() {
    let mut sim = server();
    let talker = sim.connect(ADDRESS);
    talker.send(b"GET / HTTP/1.1\r\n\r\n");
    let id = last_accepted(&mut sim);
    assert_eq!(seen(&mut sim, id), [Seen::Accept, failed(TlsError::NotTls)]);
    assert_eq!((talker.take()[0], talker.has_ended()), (21, true), "an alert, then an orderly end");

    sim.connect(ADDRESS);
    let id = last_accepted(&mut sim);
    assert_eq!(TlsInfo::of(&mut sim.context(), id).unwrap_err(), Error::WouldBlock);
    sim.run_for(28 * SECOND);
    assert_eq!(seen(&mut sim, id), [Seen::Accept]);
    assert_eq!(seen(&mut sim, id), [Seen::Close(Some(Error::TimedOut))]);
    let metrics = sim.context().metrics();
    assert_eq!((metrics.tls_handshakes(), metrics.tls_handshake_failures()), (0, 2));
}

#[test]
fn a_certificate_is_replaced_for_new_connections_and_old_ones_go_on() {
    let tls = Tls::server(server_config());
    let mut sim = serving(Setup::new(), Logger::new(), &tls);
    let (mut old, old_id) = Client::established(&mut sim);
    let renewed = AUTHORITY.issue("localhost");
    tls.replace(&Tls::server(renewed.server_config())).unwrap();
    assert_eq!(tls.replace(&Tls::client(client_config())), Err(Error::InvalidArgument));

    let (new, _) = Client::established(&mut sim);
    assert_eq!(new.tls.peer_certificates().unwrap(), renewed.chain());
    old.send(b"still here");
    assert_eq!(seen(&mut sim, old_id), [Seen::Read(b"still here".to_vec())]);
}

#[test]
fn a_stream_that_is_cut_before_close_notify_is_an_error_unless_that_is_allowed() {
    let cut = failed(TlsError::Truncated);
    for (is_allowed, extra_bytes, end) in [
        (false, 0, vec![cut.clone()]),
        (false, 9, vec![cut.clone()]),
        (true, 0, vec![Seen::End, Seen::Close(None)]),
        (true, 9, vec![cut]),
    ] {
        let tls = Tls::server(server_config());
        let tls = if is_allowed { tls.allow_missing_close_notify() } else { tls };
        let mut sim = serving(Setup::new(), Logger::new(), &tls);
        let (mut client, id) = Client::established(&mut sim);
        client.send(b"whole");
        let next = client.records(b"cut short");
        client.peer.send(&next[..extra_bytes]);
        client.peer.end_output();
        assert_eq!(seen(&mut sim, id), [vec![Seen::Read(b"whole".to_vec())], end].concat());
    }
}

#[test]
fn a_changed_record_is_an_error_behind_the_good_ones() {
    let mut sim = server();
    let (mut client, id) = Client::established(&mut sim);
    let (good, mut bad) = (client.records(b"good"), client.records(b"bad"));
    bad[7] ^= 1;
    client.peer.send(&[good, bad].concat());
    assert_eq!(seen(&mut sim, id), [Seen::Read(b"good".to_vec()), failed(TlsError::Protocol)]);
}

#[test]
fn a_hello_in_many_small_records_is_put_together() {
    let mut config = client_config();
    config.max_fragment_size = Some(32);
    let setup = Setup::new().window_bytes(7);
    let mut sim = serving(setup, Logger::new(), &Tls::server(server_config()));
    let mut client = Client::over(sim.connect(ADDRESS), config);
    client.shake_hands(&mut sim);
    client.tls.refresh_traffic_keys().unwrap();
    client.send(b"!");
    let id = last_accepted(&mut sim);
    assert_eq!(seen(&mut sim, id), [Seen::Accept, Seen::Handshake, Seen::Read(b"!".to_vec())]);
}

#[test]
fn allowing_a_missing_close_notify_on_a_clone_leaves_the_original_strict() {
    let strict = Tls::server(server_config());
    let lenient = strict.clone().allow_missing_close_notify();
    let lenient_address = ([127, 0, 0, 1], 7001);
    let mut sim = serving(Setup::new(), Logger::new(), &strict);
    lenient.add_to(&mut sim.context()).unwrap();
    sim.context().listen_with(lenient_address, &Options::new().tls(&lenient)).unwrap();
    for (address, end) in [
        (ADDRESS, vec![failed(TlsError::Truncated)]),
        (lenient_address, vec![Seen::End, Seen::Close(None)]),
    ] {
        let mut client = Client::over(sim.connect(address), client_config());
        client.shake_hands(&mut sim);
        let id = last_accepted(&mut sim);
        client.peer.end_output();
        assert_eq!(seen(&mut sim, id), [vec![Seen::Accept, Seen::Handshake], end].concat());
    }
}
