//! Serial ports, played by pseudo-terminals.

use super::fixture::*;
use ioratio_std::*;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{
    ControlModes, InputModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr,
};
use std::fs::File;
use std::io::{Read, Write};
use std::thread;
use std::time::Duration;

support::through_both_waits!(
    every_byte_comes_before_a_hang_up_and_then_one_close,
    an_empty_read_is_no_hang_up,
    a_hang_up_with_output_stuck_closes_without_spinning,
    a_port_opens_raw_drains_and_closes_when_it_vanishes,
    a_port_that_cannot_be_opened_says_why,
    a_locked_port_is_refused_untouched_until_its_holder_closes,
    flow_control_is_set_and_xoff_holds_the_output,
    a_damaged_byte_is_told_in_its_place_and_the_port_stays_open,
    bytes_that_look_like_a_mark_of_damage_arrive_unchanged,
);

/// The controlling end of a pseudo-terminal, and the path of the other.
pub fn pty() -> (File, String) {
    let far_end = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&far_end).and_then(|()| unlockpt(&far_end)).unwrap();
    let path = ptsname(&far_end, Vec::new()).unwrap().into_string().unwrap();
    (far_end.into(), path)
}

/// With a `minimum` of zero, a read that finds nothing returns zero.
pub fn open_raw(path: &str, minimum: u8) -> File {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let port = rustix::fs::open(path, flags, Mode::empty()).unwrap();
    let mut settings = tcgetattr(&port).unwrap();
    settings.make_raw();
    settings.special_codes[SpecialCodeIndex::VMIN] = minimum;
    tcsetattr(&port, OptionalActions::Now, &settings).unwrap();
    port.into()
}

fn every_byte_comes_before_a_hang_up_and_then_one_close(builder: Builder) {
    let mut event_loop = recording(&builder);
    let (ours, path) = pty();
    let mut theirs = open_raw(&path, 1);
    adopt(&mut event_loop, ours);
    let peer = thread::spawn(move || theirs.write_all(&pattern(64 * 1024)).unwrap());
    serve(&mut event_loop, peer);
    turn_until(&mut event_loop, Recorder::has_closed);
    assert_sleeps(&mut event_loop);
    assert!(event_loop.handler().received == pattern(64 * 1024));
    assert_eq!(event_loop.handler().told, [Told::End, Told::Close(None)]);
}

fn an_empty_read_is_no_hang_up(builder: Builder) {
    // A read that fills the buffer is followed by another, which finds nothing.
    let mut event_loop = recording(&builder.config(Config::new().input_limit(4)));
    let (mut far_end, path) = pty();
    adopt(&mut event_loop, open_raw(&path, 0));
    for round in 1..=2 {
        far_end.write_all(b"full").unwrap();
        turn_until(&mut event_loop, |it| it.received.len() == 4 * round || it.has_closed());
        assert_sleeps(&mut event_loop);
        assert_eq!(event_loop.handler().told, []);
    }
    drop(far_end);
    turn_until(&mut event_loop, Recorder::has_closed);
    assert_eq!(event_loop.handler().told, [Told::End, Told::Close(None)]);
}

fn a_hang_up_with_output_stuck_closes_without_spinning(builder: Builder) {
    let mut event_loop = recording(&builder);
    let (ours, path) = pty();
    let theirs = open_raw(&path, 1);
    let id = adopt(&mut event_loop, ours);
    fill(&mut event_loop, id);
    drop(theirs);
    assert_sleeps(&mut event_loop);
    turn_until(&mut event_loop, Recorder::has_closed);
    assert_eq!(event_loop.handler().told.last(), Some(&Told::Close(Some(Error::ConnectionReset))));
}

fn a_port_opens_raw_drains_and_closes_when_it_vanishes(builder: Builder) {
    let every_byte: Vec<u8> = (0..=255).collect();
    let mut event_loop = recording(&builder);
    let (mut far_end, path) = pty();
    let id = event_loop.context().connect(SerialPort::new(&path, 19_200), ()).unwrap();
    event_loop.context().write(id, &[&every_byte]).unwrap();
    event_loop.context().watch_drain(id).unwrap();
    turn_until(&mut event_loop, |it| it.told.len() == 2);
    assert_eq!(tcgetattr(&far_end).unwrap().output_speed(), 19_200);
    let mut sent = [0; 256];
    far_end.read_exact(&mut sent).unwrap();
    assert_eq!(sent[..], every_byte);

    far_end.write_all(&every_byte).unwrap();
    turn_until(&mut event_loop, |it| it.received == every_byte);
    assert_sleeps(&mut event_loop);
    drop(far_end);
    turn_until(&mut event_loop, Recorder::has_closed);
    let told = [Told::Connect, Told::Drained, Told::End, Told::Close(None)];
    assert_eq!(event_loop.handler().told, told);
}

fn a_port_that_cannot_be_opened_says_why(builder: Builder) {
    let mut event_loop = recording(&builder);
    let (_far_end, path) = pty();
    let missing = concat!(env!("CARGO_TARGET_TMPDIR"), "/no-such-port");
    for (port, cause) in [
        (SerialPort::new(missing, 9600), Error::NotFound),
        (SerialPort::new("/dev/null", 9600), Error::Unsupported),
        (SerialPort::new(&path, 0), Error::InvalidArgument),
        // A pseudo-terminal has no wire, and takes no parity.
        (SerialPort::new(&path, 9600).with_parity(Parity::Even), Error::Unsupported),
        (SerialPort::new(&path, 9600).with_rs485(true), Error::Unsupported),
    ] {
        event_loop.context().connect(port, ()).unwrap();
        turn_until(&mut event_loop, |it| !it.told.is_empty());
        assert_eq!(std::mem::take(&mut event_loop.split().0.told), [Told::Close(Some(cause))]);
    }
}

fn a_locked_port_is_refused_untouched_until_its_holder_closes(builder: Builder) {
    let mut event_loop = recording(&builder);
    let (far_end, path) = pty();
    let mut open = |baud, is_locked| {
        let port = SerialPort::new(&path, baud).with_lock(is_locked);
        let id = event_loop.context().connect(port, ()).unwrap();
        turn_until(&mut event_loop, |it| !it.told.is_empty());
        (id, event_loop.split().0.told.remove(0))
    };
    assert_eq!(open(9600, false).1, Told::Connect, "a port takes no lock unless asked to");
    let (holder, told) = open(9600, true);
    assert_eq!(told, Told::Connect);
    assert_eq!(open(1200, true).1, Told::Close(Some(Error::AddressInUse)));
    assert_eq!(tcgetattr(&far_end).unwrap().output_speed(), 9600);

    event_loop.context().close(holder).unwrap();
    turn_until(&mut event_loop, Recorder::has_closed);
    // A process that another test is starting shares the descriptor until it has started.
    support::eventually("the lock is free", || {
        event_loop.split().0.told.clear();
        event_loop.context().connect(SerialPort::new(&path, 1200).with_lock(true), ()).unwrap();
        turn_until(&mut event_loop, |it| !it.told.is_empty());
        event_loop.handler().told == [Told::Connect]
    });
}

fn flow_control_is_set_and_xoff_holds_the_output(builder: Builder) {
    let mut event_loop = recording(&builder);
    let (wired, path) = pty();
    let port = SerialPort::new(&path, 9600).with_flow_control(FlowControl::RtsCts);
    event_loop.context().connect(port, ()).unwrap();
    assert!(tcgetattr(&wired).unwrap().control_modes.contains(ControlModes::CRTSCTS));

    let (mut far_end, path) = pty();
    let port = SerialPort::new(&path, 9600).with_flow_control(FlowControl::XonXoff);
    let id = event_loop.context().connect(port, ()).unwrap();
    far_end.write_all(b"\x13a").unwrap();
    turn_until(&mut event_loop, |it| !it.received.is_empty());
    assert_eq!(event_loop.handler().received, b"a");
    event_loop.context().write(id, &[b"held"]).unwrap();
    assert_sleeps(&mut event_loop);
    assert_eq!(event_loop.context().queued_bytes(id), 4);

    event_loop.split().0.told.clear();
    event_loop.context().watch_drain(id).unwrap();
    far_end.write_all(b"\x11").unwrap();
    turn_until(&mut event_loop, |it| it.told.contains(&Told::Drained));
    let mut sent = [0; 4];
    far_end.read_exact(&mut sent).unwrap();
    assert_eq!(&sent, b"held");
}

/// A pseudo-terminal damages nothing, so a test writes the marks in the kernel's place.
fn stop_marking(far_end: &File) {
    let mut settings = tcgetattr(far_end).unwrap();
    assert!(settings.input_modes.contains(InputModes::PARMRK | InputModes::INPCK));
    assert!(!settings.input_modes.intersects(InputModes::IGNPAR | InputModes::IGNBRK));
    settings.input_modes.remove(InputModes::PARMRK);
    tcsetattr(far_end, OptionalActions::Now, &settings).unwrap();
}

#[test]
fn a_port_that_is_paused_at_damage_holds_up_no_other_and_keeps_its_input() {
    let mut event_loop = recording(&Builder::new());
    let [(mut first, paused), (mut second, _)] = [pty(), pty()].map(|(far_end, path)| {
        let id = event_loop.context().connect(SerialPort::new(&path, 9600), ()).unwrap();
        stop_marking(&far_end);
        (far_end, id)
    });
    event_loop.split().0.take = |cx, id, bytes| match bytes {
        b"a" => cx.pause(id).map(|()| 1),
        _ => Ok(bytes.len()),
    };
    first.write_all(b"a\xff\0Xbcd").unwrap();
    turn_until(&mut event_loop, |it| it.received.len() == 1);
    second.write_all(b"12\xff\0X34").unwrap();
    turn_until(&mut event_loop, |it| it.received.len() >= 5);
    assert_sleeps(&mut event_loop);
    event_loop.context().resume(paused).unwrap();
    turn_until(&mut event_loop, |it| it.received.len() >= 8);
    assert_eq!(event_loop.handler().received, b"a1234bcd");
    assert_eq!(event_loop.handler().received_at_failures, [3, 5]);
}

fn a_damaged_byte_is_told_in_its_place_and_the_port_stays_open(builder: Builder) {
    const MARKED: &[u8] = b"a\xff\xff\xff\0Xbc\xff\0\0\xff\0\xffd\xff\0Y";
    let mut event_loop = recording(&builder);
    let (mut far_end, path) = pty();
    event_loop.context().connect(SerialPort::new(&path, 9600), ()).unwrap();
    turn_until(&mut event_loop, |it| it.told == [Told::Connect]);
    stop_marking(&far_end);

    for split in 0..MARKED.len() {
        let recorder = event_loop.split().0;
        (recorder.told, recorder.received, recorder.received_at_failures) = Default::default();
        far_end.write_all(&MARKED[..split]).unwrap();
        event_loop.turn(Duration::from_millis(5));
        far_end.write_all(&MARKED[split..]).unwrap();
        turn_until(&mut event_loop, |it| it.told.len() >= 4);
        assert_eq!(event_loop.handler().told, [Told::Failure(Error::DamagedInput); 4]);
        assert_eq!(event_loop.handler().received, b"a\xffbcd");
        assert_eq!(event_loop.handler().received_at_failures, [2, 4, 4, 5]);
    }
    assert_sleeps(&mut event_loop);
}

fn bytes_that_look_like_a_mark_of_damage_arrive_unchanged(builder: Builder) {
    let sent = b"\xff\0a\xff\xff\0\xff".repeat(3000);
    for input_limit in [1, 5, 4096] {
        let config = Config::new().input_limit(input_limit);
        let mut event_loop = recording(&builder.clone().config(config));
        let (mut far_end, path) = pty();
        event_loop.context().connect(SerialPort::new(&path, 9600), ()).unwrap();
        let bytes = sent.clone();
        let peer = thread::spawn(move || far_end.write_all(&bytes).map(|()| far_end));
        turn_until(&mut event_loop, |it| it.received.len() >= sent.len());
        assert!(event_loop.handler().received == sent);
        assert_eq!(event_loop.handler().told, [Told::Connect]);
        peer.join().unwrap().unwrap();
    }
}
