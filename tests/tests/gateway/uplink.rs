//! The uplink on the simulator, with the test as its devices and its broker.

use crate::frames::*;
use crate::rig::*;
use ioratio_gateway::uplink::{Counts, Poll, Settings, SettingsError, State, Table, Tcp, Uplink};
use ioratio_gateway::{Gateway, Request, Tables};
use ioratio_std::futures::Executor;
use ioratio_std::sim::{Peer, SerialLine, Server, Simulation};
use ioratio_std::{Capacity, Instant, Shutdown};
use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

const BROKER: ([u8; 4], u16) = ([10, 0, 0, 1], 1883);
const POLLS: &[Poll] = &[Poll::new(1, 7, 2).unwrap()];
const UPLINK: Settings = Settings::new(POLLS).every(Duration::from_millis(100));
const DEAD_UNIT: u8 = 9;
const NOT_AUTHORIZED: u8 = 0x87;
const QUOTA_EXCEEDED: u8 = 0x97;
const ONLINE: &str = r#"{"online":true}"#;
const OFFLINE: &str = r#"{"online":false}"#;

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Healthy,
    /// It accepts the uplink and answers pings, and confirms nothing.
    Forgetful,
    Silent,
    /// It refuses the readings of unit 2.
    Strict,
    HangsUp,
    /// It refuses every message for its quota, or each whose packet id is a multiple of this.
    OverQuota(u8),
    RefusesSubscriptions,
    HangsUpOnSubscriptions,
}

struct Plant {
    sim: Simulation<(Gateway<'static, Request>, Executor)>,
    line: SerialLine,
    state: &'static State,
    log: Receiver<String>,
    dead_unit: u8,
    /// Of the requests that were answered.
    functions: Vec<u8>,
    broker: Option<Server>,
    is_subscribed: bool,
    mood: Mood,
    /// The properties of its CONNACK.
    properties: Vec<u8>,
    connection: Option<(Peer, Vec<u8>)>,
    connected_at: Vec<Instant>,
    /// Each topic with its payload.
    messages: Vec<(String, String)>,
}

impl Plant {
    fn new(settings: Settings<'static>, readings: usize) -> Self {
        let (state, (lines, log)): (&'static State, _) = (Box::leak(Box::default()), channel());
        let queue = vec![0; settings.queue_words(readings)].leak();
        let uplink = Uplink::new(settings, state, queue).unwrap();
        let executor = Executor::new().start_with(async move |runtime| {
            let broker = Tcp::new(runtime, BROKER.into());
            uplink.run(runtime, broker, |event, _| _ = lines.send(event.to_string())).await;
        });
        let gateway = Gateway::shared(SETTINGS, Box::leak(Box::new(Tables::<QUEUE>::new())));
        let mut sim = SETUP.capacity(Capacity::new()).build((gateway, executor)).unwrap();
        let (line, broker) = (sim.serial_line("bus"), Some(sim.listen(BROKER)));
        sim.context().part::<0, _>(|cx| cx.listen(ADDRESS)).unwrap();
        let (connection, connected_at, messages) = (None, Vec::new(), Vec::new());
        let (mood, properties) = (Mood::Healthy, Vec::new());
        let (dead_unit, functions, is_subscribed) = (DEAD_UNIT, Vec::new(), false);
        Self {
            sim,
            line,
            state,
            log,
            dead_unit,
            functions,
            broker,
            is_subscribed,
            mood,
            properties,
            connection,
            connected_at,
            messages,
        }
    }

    fn run_for(&mut self, millis: u64) {
        for _ in 0..millis.div_ceil(5) {
            self.sim.run_for(ms(5));
            if self.line.available() == 8
                && let request = self.line.take()
                && request[0] != self.dead_unit
            {
                self.functions.push(request[1]);
                self.line.send(&rtu(&reply(&request[..6])));
            }
            if let Some(peer) = self.broker.as_ref().and_then(Server::accept) {
                self.connected_at.push(self.sim.now());
                (self.connection, self.is_subscribed) = (Some((peer, Vec::new())), false);
            }
            self.play_broker();
        }
        let Counts { readings, queued, published, dropped, rejected, .. } = self.state.counts();
        assert_eq!(readings, queued as u64 + published + dropped + rejected);
    }

    fn play_broker(&mut self) {
        let Some((peer, input)) = &mut self.connection else { return };
        input.extend(peer.take());
        while let Some((kind, body)) = take_packet(input) {
            match (kind >> 4, self.mood) {
                (_, Mood::Silent) => {}
                (1, _) => {
                    let len = self.properties.len() as u8;
                    peer.send(&[&[0x20, 3 + len, 0, 0, len], &self.properties[..]].concat());
                }
                (3, Mood::HangsUp) | (8, Mood::HangsUpOnSubscriptions) => return peer.close(),
                (8, mood) => {
                    self.is_subscribed = mood != Mood::RefusesSubscriptions;
                    let reason = if self.is_subscribed { 0 } else { NOT_AUTHORIZED };
                    assert!(body[..body.len() - 1].ends_with(b"/status"));
                    peer.send(&[0x90, 4, body[0], body[1], 0, reason]);
                }
                (3, mood) => {
                    let (topic, rest) = body[2..].split_at(body[1].into());
                    let text = |bytes| str::from_utf8(bytes).unwrap().to_owned();
                    let (topic, payload) = (text(topic), text(&rest[3..]));
                    let is_retained =
                        topic.ends_with("/status") || topic.ends_with("/availability");
                    assert_eq!(kind, 0x32 | u8::from(is_retained), "QoS 1");
                    let reason = match mood {
                        Mood::Strict if topic.starts_with("ioratio/2/") => NOT_AUTHORIZED,
                        Mood::OverQuota(every) if rest[1].is_multiple_of(every) => QUOTA_EXCEEDED,
                        _ => 0,
                    };
                    if mood != Mood::Forgetful {
                        peer.send(&[0x40, 3, rest[0], rest[1], reason]);
                        self.messages.extend((reason == 0).then_some((topic, payload)));
                    }
                }
                (12, _) => peer.send(&[0xD0, 0]),
                other => panic!("a packet of type {}", other.0),
            }
        }
    }

    fn stop_broker(&mut self) {
        self.broker.take().unwrap().close();
        self.connection.take().inspect(|(peer, _)| peer.reset());
    }

    fn start_broker(&mut self) {
        (self.broker, self.mood) = (Some(self.sim.listen(BROKER)), Mood::Healthy);
    }

    /// Publishes the will of a connection from before a power cut.
    fn publish_old_will(&mut self) {
        let topic = "ioratio/status";
        self.messages.push((topic.into(), OFFLINE.into()));
        if self.is_subscribed {
            let body =
                [&[0, topic.len() as u8], topic.as_bytes(), &[0], OFFLINE.as_bytes()].concat();
            self.connection
                .as_ref()
                .unwrap()
                .0
                .send(&[&[0x31, body.len() as u8], &body[..]].concat());
        }
    }

    fn payloads(&self, topic: &str) -> Vec<&str> {
        self.messages.iter().filter(|it| it.0 == topic).map(|it| &*it.1).collect()
    }

    /// One number of each reading that has arrived.
    fn received(&self, field: &str) -> Vec<u64> {
        let number = |payload: &str| {
            payload.split_once(&format!("\"{field}\":"))?.1.split([',', '}']).next()?.parse().ok()
        };
        self.messages.iter().filter_map(|(_, payload)| number(payload)).collect()
    }

    #[track_caller]
    fn assert_logged(&self, words: &str) {
        assert!(self.log.try_iter().any(|line| line.contains(words)), "{words}");
    }
}

/// The first byte and the body of an MQTT packet of less than 16 KiB, if it is all there.
fn take_packet(input: &mut Vec<u8>) -> Option<(u8, Vec<u8>)> {
    let (start, len) = match **input {
        [_, low @ 0x80..=0xFF, high, ..] => (3, usize::from(low & 0x7F) | usize::from(high) << 7),
        [_, len @ 0..0x80, ..] => (2, len.into()),
        _ => return None,
    };
    let packet = (input[0], input.get(start..start + len)?.to_vec());
    input.drain(..start + len);
    Some(packet)
}

#[test]
fn readings_are_published_on_schedule_behind_the_status_and_a_dead_unit_gives_none() {
    const POLLS: &[Poll] = &[Poll::new(1, 7, 2).unwrap(), Poll::new(DEAD_UNIT, 0, 9).unwrap()];
    let mut plant = Plant::new(Settings::new(POLLS).prefix("plant/a"), 4);
    plant.run_for(2900);
    let messages: Vec<_> = plant.messages.iter().map(|(a, b)| format!("{a} {b}")).collect();
    let run = plant.received("run")[0];
    let reading =
        |n| format!(r#"plant/a/1/7 {{"registers":[7,8],"sequence":{n},"age_ms":0,"run":{run}}}"#);
    let due = [
        format!("plant/a/status {ONLINE}"),
        format!("plant/a/1/7/availability {ONLINE}"),
        reading(0),
        format!("plant/a/9/0/availability {OFFLINE}"),
        reading(1),
        reading(2),
    ];
    assert_eq!(messages, due);
    assert_eq!(plant.state.counts().failed_polls, 3);
    plant.assert_logged("poll 9:0:9 got exception 0x0B");
}

#[test]
fn each_table_has_its_function_its_topic_and_its_values() {
    let polls = ["1:258:2:holding", "1:258:1:input", "1:258:10:coil", "1:33024:17:DISCRETE"];
    let mut plant =
        Plant::new(Settings::new(Vec::leak(polls.map(|it| it.parse().unwrap()).into())), 4);
    plant.run_for(500);
    assert_eq!(BTreeSet::from_iter(plant.functions.iter().copied()), [1, 2, 3, 4].into());
    // The device's bytes are 01 02 for the coils, and 81 00 81 for the discrete inputs.
    for (topic, values) in [
        ("ioratio/1/258", r#"{"registers":[258,259],"#),
        ("ioratio/1/input/258", r#"{"registers":[258],"#),
        ("ioratio/1/coil/258", r#"{"bits":[1,0,0,0,0,0,0,0,0,1],"#),
        ("ioratio/1/discrete/33024", r#"{"bits":[1,0,0,0,0,0,0,1,0,0,0,0,0,0,0,0,1],"#),
    ] {
        assert!(plant.payloads(topic)[0].starts_with(values), "{:?}", plant.payloads(topic));
        assert_eq!(plant.payloads(&format!("{topic}/availability")), [ONLINE]);
    }
}

#[test]
fn no_reading_that_fits_the_queue_is_lost_with_a_broker_that_dies_before_it_confirms() {
    let mut plant = Plant::new(UPLINK, 100);
    plant.run_for(500);
    plant.mood = Mood::Forgetful;
    plant.run_for(1500);
    plant.stop_broker();
    plant.run_for(2000);
    plant.start_broker();
    plant.run_for(3990);
    assert_eq!(plant.received("sequence"), (0..80).collect::<Vec<_>>());
    assert!(plant.received("age_ms")[5] >= 3400);
}

#[test]
fn a_full_queue_drops_its_oldest_readings_and_counts_them() {
    let mut plant = Plant::new(UPLINK, 10);
    plant.mood = Mood::Forgetful;
    plant.run_for(3000);
    plant.stop_broker();
    plant.start_broker();
    plant.run_for(990);
    let Counts { dropped, readings, .. } = plant.state.counts();
    assert!((20..25).contains(&dropped), "{dropped}");
    assert_eq!(plant.received("sequence"), (dropped..readings).collect::<Vec<_>>());
    plant.assert_logged("the queue is full");
}

#[test]
fn the_longest_readings_and_settings_fit_even_in_a_backlog() {
    const POLLS: &[Poll] = &[
        Poll::of(Table::Input, 247, 65_410, 125).unwrap(),
        Poll::of(Table::Discrete, 247, 65_000, 256).unwrap(),
    ];
    let text = |len| &*"x".repeat(len).leak();
    let settings = Settings::new(POLLS).prefix(text(100)).client_id(text(64));
    let mut plant = Plant::new(settings.credentials(text(256), text(256).as_bytes()), 40);
    plant.stop_broker();
    plant.run_for(5000);
    plant.start_broker();
    plant.run_for(9900);
    assert_eq!(plant.received("sequence"), (0..30).collect::<Vec<_>>());
    assert_eq!(plant.state.counts().connections, 1);
}

#[test]
fn a_broker_that_hangs_up_is_tried_less_and_less_often() {
    let mut plant = Plant::new(UPLINK.every(ms(60_000)), 4);
    plant.mood = Mood::HangsUp;
    plant.run_for(60_000);
    let pauses: Vec<_> = plant.connected_at.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(pauses[0] < ms(300) && (8..=13).contains(&pauses.len()), "{pauses:?}");
    assert!(pauses[7..].iter().all(|pause| (ms(7500)..ms(15_100)).contains(pause)), "{pauses:?}");
}

#[test]
fn a_broker_that_does_not_answer_is_left_and_delays_no_client() {
    for (mood, is_connected) in
        [(Mood::Silent, false), (Mood::Silent, true), (Mood::Forgetful, true)]
    {
        let mut plant = Plant::new(UPLINK.every(ms(1000)), 100);
        plant.run_for(if is_connected { 500 } else { 0 });
        plant.mood = mood;
        plant.run_for(if is_connected { 10_000 } else { 10_500 });
        let (client, request) = (plant.sim.connect(ADDRESS), read(2, 0, 1));
        client.send(&tcp(1, &request));
        plant.run_for(10);
        assert_eq!(client.take(), tcp(1, &reply(&request)));

        plant.run_for(9000);
        plant.mood = Mood::Healthy;
        plant.run_for(5000);
        plant.assert_logged("the broker does not answer");
        assert_eq!(plant.received("sequence"), (0..25).collect::<Vec<_>>());
    }
}

#[test]
fn a_topic_that_the_broker_refuses_or_finds_too_large_holds_up_no_other() {
    const POLLS: &[Poll] = &[Poll::new(2, 0, 50).unwrap(), Poll::new(1, 7, 2).unwrap()];
    const PACKETS_OF_100_BYTES: [u8; 5] = [0x27, 0, 0, 0, 100];
    for (mood, properties, words) in [
        (Mood::Strict, &[][..], "not authorized"),
        (Mood::Healthy, &PACKETS_OF_100_BYTES, "larger than the broker allows"),
    ] {
        let mut plant = Plant::new(Settings::new(POLLS), 100);
        (plant.mood, plant.properties) = (mood, properties.to_vec());
        plant.broker.as_ref().unwrap().pause();
        plant.run_for(2500);
        plant.broker.as_ref().unwrap().resume();
        plant.run_for(2000);
        assert_eq!(plant.received("sequence"), [1, 3, 5, 7, 9]);
        assert_eq!((plant.state.counts().rejected, plant.state.counts().connections), (5, 1));
        plant.assert_logged(words);
    }
}

#[test]
fn a_broker_that_takes_one_message_at_a_time_gets_all() {
    let mut plant = Plant::new(UPLINK, 100);
    plant.properties = vec![0x21, 0, 1];
    plant.stop_broker();
    plant.run_for(1000);
    plant.start_broker();
    plant.run_for(1990);
    assert_eq!(plant.received("sequence"), (0..30).collect::<Vec<_>>());
}

#[test]
fn a_shutdown_hands_over_the_queue_and_does_not_wait_long_for_a_broker_that_is_stuck() {
    for mood in [Mood::Healthy, Mood::Silent] {
        let mut plant = Plant::new(UPLINK, 100);
        plant.broker.as_ref().unwrap().pause();
        plant.run_for(3000);
        plant.broker.as_ref().unwrap().resume();
        while plant.messages.is_empty() {
            plant.run_for(5);
        }
        plant.mood = mood;
        plant.sim.context().shut_down(Shutdown::within(ms(15_000)));
        plant.run_for(3000);
        assert!(!plant.sim.outcome().unwrap().unwrap().timed_out());
        assert_eq!(plant.state.counts().queued == 0, mood == Mood::Healthy);
        let is_told = plant.log.try_iter().any(|line| line.ends_with("readings unpublished"));
        assert_eq!(is_told, mood != Mood::Healthy);
    }
}

#[test]
fn an_old_will_is_put_right_at_once_or_else_when_it_must_be_out() {
    for (mood, delay) in [
        (Mood::Healthy, 10),
        (Mood::RefusesSubscriptions, 6000),
        (Mood::HangsUpOnSubscriptions, 6000),
    ] {
        let mut plant = Plant::new(UPLINK.every(ms(10_000)), 10);
        plant.mood = mood;
        plant.run_for(45_000);
        plant.messages.clear();
        plant.publish_old_will();
        plant.run_for(delay);
        assert_eq!(plant.payloads("ioratio/status"), [OFFLINE, ONLINE]);
        assert_eq!(plant.state.counts().rejected, 0);
    }
}

#[test]
fn a_polls_availability_is_published_when_it_changes_and_to_each_new_connection() {
    let (mut plant, topic) = (Plant::new(UPLINK, 100), "ioratio/1/7/availability");
    for dead_unit in [DEAD_UNIT, 1, DEAD_UNIT] {
        plant.dead_unit = dead_unit;
        plant.run_for(4000);
    }
    assert_eq!(plant.payloads(topic), [ONLINE, OFFLINE, ONLINE]);
    plant.stop_broker();
    plant.start_broker();
    plant.run_for(1000);
    assert_eq!(plant.payloads(topic), [ONLINE, OFFLINE, ONLINE, ONLINE]);
}

#[test]
fn the_run_changes_with_a_restart_and_not_with_a_new_connection() {
    let runs = [1, 2].map(|seed| {
        let mut plant = Plant::new(UPLINK.jitter(seed), 100);
        plant.run_for(500);
        plant.stop_broker();
        plant.start_broker();
        plant.run_for(1000);
        assert_eq!(plant.state.counts().connections, 2);
        BTreeSet::from_iter(plant.received("run"))
    });
    assert!(runs.iter().all(|runs| runs.len() == 1) && runs[0] != runs[1], "{runs:?}");
}

#[test]
fn what_the_broker_refuses_for_its_quota_is_kept_and_sent_again() {
    for every in [1, 2, 5] {
        let mut plant = Plant::new(UPLINK, 100);
        plant.mood = Mood::OverQuota(every);
        plant.run_for(5000);
        plant.mood = Mood::Healthy;
        plant.run_for(1990);
        assert!(BTreeSet::from_iter(plant.received("sequence")).into_iter().eq(0..70));
        assert_eq!(plant.payloads("ioratio/status"), [ONLINE]);
        assert_eq!(plant.payloads("ioratio/1/7/availability"), [ONLINE]);
        let Counts { published, connections, .. } = plant.state.counts();
        assert_eq!((published, connections), (70, 1));
        plant.assert_logged("quota");
    }
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let refusal = |settings, words| {
        Uplink::new(settings, Box::leak(Box::default()), &mut vec![0; words]).err()
    };
    let long = "x".repeat(513);
    for prefix in ["", "a/#", "+", "$SYS", "a\0", &long[..101]] {
        assert_eq!(refusal(UPLINK.prefix(prefix), 7), Some(SettingsError::Prefix), "{prefix:?}");
    }
    assert_eq!(refusal(UPLINK.client_id(&long[..65]), 7), Some(SettingsError::ClientId));
    assert_eq!(refusal(UPLINK.credentials(&long, b""), 7), Some(SettingsError::Credentials));
    assert_eq!(refusal(UPLINK.every(Duration::ZERO), 7), Some(SettingsError::Period));
    assert_eq!(refusal(UPLINK, 7), Some(SettingsError::QueueTooSmall));
    const TWINS: &[Poll] = &[Poll::new(1, 7, 1).unwrap(), Poll::new(1, 7, 3).unwrap()];
    assert_eq!(refusal(Settings::new(TWINS), 99), Some(SettingsError::SameTopic(TWINS[1])));
    for text in [
        "",
        "1:2",
        "0:0:1",
        "248:0:1",
        "1:0:0",
        "1:0:126",
        "1:65535:2",
        "1:2:3:4",
        "1:0:126:input",
        "1:0:257:coil",
        "1:0:1:",
        "1:0:1:coil:",
    ] {
        assert_eq!(text.parse::<Poll>(), Err(SettingsError::Poll), "{text}");
    }
    assert!(!format!("{:?}", UPLINK.credentials("user", b"secret")).contains("user"));
}
