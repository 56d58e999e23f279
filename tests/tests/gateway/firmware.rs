//! The firmware's direction pin, its uplink and its TLS, in QEMU and started as a user starts them.

use crate::nameless_server;
use crate::programs::{
    EXAMPLES, Folder, Process, assert_mbpoll_reads_and_writes, mbpoll, pymodbus,
};
use ioratio_std::TlsError;
use rustix::process::{Pid, Signal, kill_process};
use rustls::pki_types::CertificateDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection};
use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Instant;
use support::certificates::{AUTHORITY, Identity, SERVER, provider};
use support::mosquitto::Mosquitto;
use support::net::ANY_PORT;
use support::{PATIENCE, eventually};

struct Firmware {
    address: SocketAddr,
    log: mpsc::Receiver<String>,
    /// The script becomes QEMU.
    qemu: Process,
}

impl Firmware {
    fn run(flags: &[&str]) -> Self {
        let address = TcpListener::bind(ANY_PORT).unwrap().local_addr().unwrap();
        let mut command = Command::new(format!("{EXAMPLES}/firmware/run"));
        command.args(["gateway", "--port", &address.port().to_string()]).args(flags);
        let mut qemu = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(qemu.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        // The build comes first, and may take any time.
        lines
            .find(|line| *line == format!("listening on {address}"))
            .expect("the firmware stopped");
        let (sender, log) = mpsc::channel();
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Self { address, log, qemu }
    }

    fn frozen_while<R>(&self, act: impl FnOnce() -> R) -> R {
        let signal = |signal| kill_process(Pid::from_child(&self.qemu.0), signal).unwrap();
        signal(Signal::STOP);
        let result = act();
        signal(Signal::CONT);
        result
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) {
        let (deadline, mut seen) = (Instant::now() + PATIENCE, String::new());
        while !seen.contains(text) {
            let line = self.log.recv_timeout(deadline - Instant::now());
            seen += &(line.unwrap_or_else(|_| panic!("no {text:?} in the log:\n{seen}")) + "\n");
        }
    }
}

#[test]
#[ignore = "needs QEMU, mbpoll, socat and pymodbus"]
fn mbpoll_reaches_pymodbus_and_the_line_is_driven_only_for_requests() {
    let folder = Folder::new("firmware");
    let (bus, _wire, _devices) = pymodbus(&folder);
    let trace = folder.path("trace");
    let events = ["-d", "trace:mps2_fpgaio_write,trace:cmsdk_apb_uart_tx", "-D", &trace];
    let firmware = Firmware::run(&[&["--serial", &bus, "--"], &events[..]].concat());
    assert_mbpoll_reads_and_writes(firmware.address);

    // The pin going on and off, and each byte sent.
    let mut story = String::new();
    eventually("the pin is released", || {
        let step = |line: &str| match line.contains("fpgaio") {
            true if line.contains("data 0x1") => '[',
            true => ']',
            false => '.',
        };
        story = fs::read_to_string(&trace).unwrap().lines().map(step).collect();
        story.ends_with(']')
    });
    let frames: Vec<_> = story.strip_prefix(']').unwrap().split_terminator(']').collect();
    let is_whole = |frame: &&str| frame.starts_with("[........") && !frame[1..].contains('[');
    assert!(frames.len() >= 3 && frames.iter().all(is_whole), "{story}");
}

/// A reading's number, and its age in milliseconds. Its registers are never written.
fn reading(message: &str) -> (u32, u32) {
    let rest = message.strip_prefix(r#"ioratio/1/10 {"registers":[1010,1011],"sequence":"#);
    let numbers =
        rest.and_then(|rest| rest.split_once(r#","run":"#)?.0.split_once(r#","age_ms":"#));
    let (sequence, age) = numbers.expect(message);
    (sequence.parse().unwrap(), age.parse().unwrap())
}

/// The broker is away at first, and again later. Readings are numbered as they are taken.
fn assert_no_reading_is_missing(name: &str, mut broker: Mosquitto, flags: &[&str]) {
    let folder = Folder::new(name);
    let (bus, _wire, _devices) = pymodbus(&folder);
    broker.stop();
    let address = format!("localhost:{}", broker.address.port());
    let own = ["--serial", &bus, "--mqtt", &address, "--poll", "1:10:2", "--poll-every-ms", "500"];
    let firmware = Firmware::run(&[&own, flags].concat());
    // A broker that has no subscriber would confirm the readings and drop them.
    let mut subscriber = firmware.frozen_while(|| {
        broker.restart();
        broker.subscribe("ioratio/1/+")
    });
    let mut seen = BTreeSet::from([reading(&subscriber.receive()).0]);
    assert_mbpoll_reads_and_writes(firmware.address);

    firmware.log.try_iter().for_each(drop);
    broker.stop();
    (0..4).for_each(|_| firmware.wait_for_log("will try again"));
    assert_eq!(mbpoll(firmware.address, "-a 2 -r 7", &[]), Ok(vec![2007]));
    firmware.frozen_while(|| {
        broker.restart();
        broker.wait_for_log("Sending SUBACK");
    });
    // Up to a reading that the new broker was sent fresh, which is behind all that had to wait.
    broker.wait_for_log("'ioratio/1/10'");
    broker.publish("ioratio/1/mark", "restarted");
    let mut is_past_mark = false;
    loop {
        let message = subscriber.receive();
        if message == "ioratio/1/mark restarted" {
            is_past_mark = true;
            continue;
        }
        let (sequence, age) = reading(&message);
        seen.insert(sequence);
        if is_past_mark && age < 500 {
            break;
        }
    }
    assert!(seen.iter().copied().eq(0..seen.len() as u32), "{seen:?}");
}

#[test]
#[ignore = "needs QEMU, mbpoll, mosquitto, socat and pymodbus"]
fn readings_reach_a_subscriber_across_a_restart_while_mbpoll_is_served() {
    assert_no_reading_is_missing("firmware-mqtt", Mosquitto::start(), &[]);
}

#[test]
#[ignore = "needs QEMU, mbpoll, mosquitto, socat and pymodbus"]
fn readings_reach_a_subscriber_over_tls_across_a_restart_while_mbpoll_is_served() {
    let folder = Folder::new("firmware-authority");
    let settings = "allow_anonymous true\ncertfile chain.pem\nkeyfile key.pem";
    let (chain, key) = (SERVER.chain_pem(), SERVER.key_pem());
    let broker = Mosquitto::start_with(settings, &[("chain.pem", &chain), ("key.pem", &key)]);
    assert_no_reading_is_missing("firmware-mqtts", broker, &["--mqtt-ca", &authority(&folder)]);
}

fn authority(folder: &Folder) -> String {
    fs::write(folder.path("authority.pem"), AUTHORITY.chain_pem()).unwrap();
    folder.path("authority.pem")
}

/// Boots the firmware, and takes its first connection to a broker that is to be `localhost`.
fn dialled(name: &str) -> (Firmware, TcpStream) {
    let (folder, listener) = (Folder::new(name), TcpListener::bind(ANY_PORT).unwrap());
    let broker = format!("localhost:{}", listener.local_addr().unwrap().port());
    let firmware =
        Firmware::run(&["--mqtt", &broker, "--mqtt-ca", &authority(&folder), "--poll", "1:0:1"]);
    // On Linux this also limits the accept, and the connection inherits it.
    socket2::SockRef::from(&listener).set_read_timeout(Some(PATIENCE)).unwrap();
    (firmware, listener.accept().unwrap().0)
}

/// Shows `chain`, signs with the key of `signer`, and returns the first byte that it is then sent.
fn first_byte(
    mut stream: TcpStream,
    chain: Vec<CertificateDer<'static>>,
    signer: &Identity,
) -> Option<u8> {
    let key = provider().key_provider.load_private_key(signer.key()).unwrap();
    let shown = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    let config =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth().with_cert_resolver(shown);
    let mut session = ServerConnection::new(Arc::new(config)).unwrap();
    let mut byte = [0];
    rustls::Stream::new(&mut session, &mut stream).read_exact(&mut byte).ok().map(|()| byte[0])
}

#[track_caller]
fn assert_refused(
    name: &str,
    chain: Vec<CertificateDer<'static>>,
    signer: &Identity,
    reason: TlsError,
) {
    let (firmware, stream) = dialled(name);
    assert_eq!(first_byte(stream, chain, signer), None);
    firmware.wait_for_log(&reason.to_string());
}

#[test]
#[ignore = "needs QEMU"]
fn it_accepts_a_chain_through_an_authority() {
    const MQTT_CONNECT: u8 = 0x10;
    let server = AUTHORITY.issue_authority("Plant 7").issue("localhost");
    let (_firmware, stream) = dialled("good-chain");
    assert_eq!(first_byte(stream, server.chain(), &server), Some(MQTT_CONNECT));
}

#[test]
#[ignore = "needs QEMU"]
fn it_refuses_a_wrong_name() {
    let server = AUTHORITY.issue("elsewhere.test");
    assert_refused("wrong-name", server.chain(), &server, TlsError::WrongName);
}

#[test]
#[ignore = "needs QEMU"]
fn it_refuses_another_authority() {
    let server = Identity::authority("Another authority").issue("localhost");
    assert_refused("other-authority", server.chain(), &server, TlsError::UnknownAuthority);
}

#[test]
#[ignore = "needs QEMU"]
fn it_refuses_an_expired_certificate() {
    let server = AUTHORITY.issue_until("localhost", 2020);
    assert_refused("expired", server.chain(), &server, TlsError::Expired);
}

#[test]
#[ignore = "needs QEMU"]
fn it_refuses_a_chain_through_a_certificate_that_is_no_authority() {
    let server = AUTHORITY.issue("sensor.test").issue("localhost");
    assert_refused("no-authority", server.chain(), &server, TlsError::BadCertificate);
}

#[test]
#[ignore = "needs QEMU"]
fn it_refuses_a_good_certificate_from_a_server_that_lacks_its_key() {
    let signer = AUTHORITY.issue("sensor.test");
    assert_refused("wrong-key", SERVER.chain(), &signer, TlsError::BadCertificate);
}

#[test]
#[ignore = "needs QEMU"]
fn it_refuses_an_empty_list_of_certificates() {
    assert_refused("empty-chain", Vec::new(), &SERVER, TlsError::NoCertificate);
}

#[test]
#[ignore = "needs QEMU"]
fn it_refuses_a_server_that_leaves_out_its_certificate() {
    let (firmware, mut stream) = dialled("no-certificate");
    nameless_server::shake_hands(&stream);
    firmware.wait_for_log(&TlsError::NoCertificate.to_string());
    // `embedded-tls` has finished the handshake, but nothing follows it.
    let mut sent = Vec::new();
    stream.read_to_end(&mut sent).unwrap();
    assert_eq!(sent.len(), nameless_server::CLIENT_FINISHED_BYTES);
}
