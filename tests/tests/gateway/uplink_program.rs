//! The desktop program's uplink, against mosquitto.

use crate::programs::*;
use rustix::process::{Pid, Signal, kill_process};
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use support::certificates::{AUTHORITY, Identity, SERVER};
use support::eventually;
use support::example::{self, Server};
use support::mosquitto::Mosquitto;

fn tls_broker() -> Mosquitto {
    Mosquitto::start_with(
        "allow_anonymous true\ncertfile chain.pem\nkeyfile key.pem",
        &[("chain.pem", &SERVER.chain_pem()), ("key.pem", &SERVER.key_pem())],
    )
}

fn signal(server: &Server, signal: Signal) {
    kill_process(Pid::from_child(&server.child), signal).unwrap();
}

/// The sequence number, if the message is a reading.
fn sequence(message: &str) -> Option<u64> {
    let payload = message.strip_prefix("ioratio/1/7 ")?;
    let rest = payload.strip_prefix(r#"{"registers":[1007,1008,1009],"sequence":"#).unwrap();
    Some(rest.split_once(',').unwrap().0.parse().unwrap())
}

#[test]
#[ignore = "needs mosquitto, mbpoll, socat and pymodbus"]
fn readings_reach_a_subscriber_over_tls_beside_mbpoll_and_outlive_the_broker() {
    let (folder, mut broker) = (Folder::new("uplink"), tls_broker());
    let ((bus, _wire, _devices), authority) = (pymodbus(&folder), folder.path("ca.pem"));
    fs::write(&authority, AUTHORITY.chain_pem()).unwrap();
    let mut subscriber = broker.subscribe("ioratio/#");
    let name = format!("localhost:{}", broker.address.port());
    let flags = [
        ["--serial", &bus],
        ["--response-timeout-ms", "2000"],
        ["--metrics", "127.0.0.1:0"],
        ["--poll", "1:7:3"],
        ["--poll-every-ms", "20"],
        ["--mqtt", &name],
        ["--mqtt-ca", &authority],
    ];
    let mut gateway = Server::start("gateway", flags.as_flattened());
    let metrics = metrics_address(&mut gateway);
    let assert_serves_mbpoll =
        || assert_eq!(mbpoll(gateway.address(), "-a 2 -r 7", &[]), Ok(vec![2007]));
    assert_eq!(subscriber.receive(), r#"ioratio/status {"online":true}"#);
    assert_serves_mbpoll();
    let mut received: BTreeSet<_> =
        (0..5).filter_map(|_| sequence(&subscriber.receive())).collect();

    // This broker keeps nothing for its subscribers. So the gateway stands still while the broker
    // hands on what it has, and later while the subscriber comes back.
    signal(&gateway, Signal::STOP);
    ["first", "second", "last"].iter().for_each(|mark| broker.publish("ioratio/mark", mark));
    let messages = std::iter::repeat_with(|| subscriber.receive());
    received
        .extend(messages.take_while(|it| it != "ioratio/mark last").filter_map(|it| sequence(&it)));
    broker.stop();
    signal(&gateway, Signal::CONT);
    assert_serves_mbpoll();
    eventually("readings queue up", || metric(metrics, "ioratio_uplink_queued_readings") >= 20);
    let taken = metric(metrics, "ioratio_uplink_readings_total");
    signal(&gateway, Signal::STOP);
    broker.restart();
    let mut subscriber = broker.subscribe("ioratio/#");
    signal(&gateway, Signal::CONT);

    while received.last() < Some(&taken) {
        received.extend(sequence(&subscriber.receive()));
    }
    assert!(received.iter().copied().eq(0..=taken), "{received:?}");
    assert_serves_mbpoll();
    assert_eq!(metric(metrics, "ioratio_uplink_dropped_readings_total"), 0);

    signal(&gateway, Signal::KILL);
    while subscriber.receive() != r#"ioratio/status {"online":false}"# {}
}

#[test]
#[ignore = "needs mosquitto"]
fn a_broker_of_another_authority_or_name_is_refused_with_the_reason() {
    let (folder, broker) = (Folder::new("refused"), tls_broker());
    let (file, address) = (folder.path("ca.pem"), broker.address.to_string());
    for (authority, name, reason) in [
        (&Identity::authority("Another"), "localhost", "authority"),
        (&*AUTHORITY, "other.example", "name"),
    ] {
        fs::write(&file, authority.chain_pem()).unwrap();
        let flags =
            ["--mqtt", &address, "--mqtt-ca", &file, "--mqtt-name", name, "--poll", "1:0:1"];
        let (_gateway, log) =
            start_logging(&[&flags[..], &["--serial", &folder.path("none")]].concat());
        let line =
            log.map(Result::unwrap).find(|it| it.starts_with("uplink") && !it.contains("poll"));
        assert!(line.as_ref().unwrap().contains(reason), "{line:?}");
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn tls_to_a_plain_port_and_the_reverse_are_named() {
    let folder = Folder::new("mismatch");
    let (file, port) = (folder.path("ca.pem"), folder.path("none"));
    fs::write(&file, AUTHORITY.chain_pem()).unwrap();
    for (broker, more, words) in [
        (Mosquitto::start(), &["--mqtt-ca", &file][..], "does this port speak TLS?"),
        (tls_broker(), &[], "does this port need TLS"),
    ] {
        let flags = ["--mqtt", &broker.address.to_string(), "--poll", "1:0:1", "--serial", &port];
        let (_gateway, log) = start_logging(&[&flags[..], more].concat());
        let line = log.map(Result::unwrap).find(|it| it.contains("will try again")).unwrap();
        assert!(line.contains(words), "{line}");
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn two_gateways_share_a_broker_and_the_will_of_one_is_put_right_by_the_other() {
    let (folder, broker) = (Folder::new("twins"), Mosquitto::start());
    let (mut subscriber, address) =
        (broker.subscribe("ioratio/status"), broker.address.to_string());
    let flags = ["--serial", &folder.path("none"), "--poll", "1:0:1", "--mqtt", &address];
    let [first, _second] = [(); 2].map(|()| {
        let gateway = Server::start("gateway", &flags);
        assert_eq!(subscriber.receive(), r#"ioratio/status {"online":true}"#);
        gateway
    });
    signal(&first, Signal::KILL);
    assert_eq!(subscriber.receive(), r#"ioratio/status {"online":false}"#);
    assert_eq!(subscriber.receive(), r#"ioratio/status {"online":true}"#);
    assert_eq!(broker.log().matches("Sending CONNACK to auto-").count(), 2);
}

#[test]
#[ignore = "needs mosquitto"]
fn the_password_comes_from_a_file_or_the_environment_and_a_shutdown_leaves_the_will() {
    let folder = Folder::new("password");
    let (users, file, port) = (folder.path("users"), folder.path("password"), folder.path("none"));
    let made =
        Command::new("mosquitto_passwd").args(["-b", "-c", &users, "plant", "se cret"]).status();
    assert!(made.unwrap().success());
    fs::write(&file, "se cret\r\n").unwrap();
    let broker = Mosquitto::start_with(&format!("password_file {users}"), &[]);
    let (mut subscriber, address) = (broker.subscribe("a/b/status"), broker.address.to_string());
    let flags = [
        ["--serial", &port],
        ["--poll", "1:0:1"],
        ["--mqtt", &address],
        ["--mqtt-prefix", "a/b"],
        ["--mqtt-user", "plant"],
    ];
    let flags = flags.as_flattened();

    let (_, log) = &mut start_logging(flags);
    assert!(log.any(|line| line.unwrap().contains("not authorized")));
    for (more, variable) in [(&["--mqtt-password-file", &file][..], "wrong"), (&[], "se cret")] {
        let mut command = Command::new(example::path("gateway"));
        command.args(["--listen", "127.0.0.1:0"]).args(flags).args(more);
        let mut gateway = Server::run(command.env("IORATIO_MQTT_PASSWORD", variable));
        assert_eq!(subscriber.receive(), r#"a/b/status {"online":true}"#);
        signal(&gateway, Signal::TERM);
        assert!(gateway.child.wait().unwrap().success());
        assert_eq!(subscriber.receive(), r#"a/b/status {"online":false}"#);
    }
}

#[test]
fn a_bad_flag_of_the_uplink_gives_one_line_that_names_it() {
    for (flags, words) in [
        ("--poll 1:0:1", "--mqtt"),
        ("--mqtt localhost:1", "--poll"),
        ("--mqtt localhost --poll 1:0:1", "HOST:PORT"),
        ("--mqtt ::1 --poll 1:0:1", "brackets"),
        ("--mqtt ::1:1883 --poll 1:0:1", "brackets"),
        ("--mqtt localhost:1 --poll 1:7:1 --poll 1:7:3", "one topic"),
        ("--mqtt localhost:1 --poll 1:0:126", "1 to 125 registers"),
        ("--mqtt localhost:1 --poll 1:0:1 --mqtt-prefix a/#", "prefix"),
        ("--mqtt localhost:1 --poll 1:0:1 --mqtt-ca absent.pem", "absent.pem"),
        ("--mqtt localhost:1 --poll 1:0:1 --mqtt-user a --mqtt-password-file absent", "absent"),
    ] {
        let mut command = Command::new(example::path("gateway"));
        command.args(["--listen", "127.0.0.1:0", "--serial", "absent"]).args(flags.split(' '));
        let output = command.output().unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && output.stdout.is_empty(), "{flags}");
        assert!(complaint.lines().count() == 1 && complaint.contains(words), "{complaint}");
    }
}
