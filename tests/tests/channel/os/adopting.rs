//! Descriptors that were opened elsewhere, and that others may still be using.

use super::fixture::*;
use super::terminals::pty;
use ioratio_std::*;
use rustix::fs::{CWD, FileType, Mode, OFlags, fcntl_getfl, fcntl_setfl};
use socket2::{Domain, SockRef, Socket, Type};
use std::fs::File;
use std::io::{Read, Write, pipe};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;
use support::net::{ANY_PORT, connect};
use support::unix::SocketPath;

support::through_both_waits!(
    ctrl_d_is_one_end_of_input,
    a_descriptor_stays_blocking_for_its_other_users,
    a_descriptor_that_is_made_blocking_later_does_not_block_the_loop,
    a_named_pipe_whose_writer_has_left_still_ends,
    a_linger_and_a_low_water_mark_from_before_hold_nothing_up,
    a_bare_descriptor_is_taken_for_what_it_is,
    an_open_socket_goes_straight_in_with_or_without_options,
);

/// The keyboard and screen of a terminal in line mode, and the terminal as a shell hands it on.
pub fn terminal() -> (File, File) {
    let (keyboard, path) = pty();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    (keyboard, rustix::fs::open(path, flags, Mode::empty()).unwrap().into())
}

pub fn is_blocking(descriptor: impl AsFd) -> bool {
    !fcntl_getfl(descriptor).unwrap().contains(OFlags::NONBLOCK)
}

fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let client = connect(listener.local_addr().unwrap());
    (listener.accept().unwrap().0, client)
}

/// Every kind of stream, as the end to read, the end to write, and their peers.
fn streams() -> Vec<[(OwnedFd, File); 2]> {
    fn ends(ours: impl Into<OwnedFd>, theirs: impl Into<OwnedFd>) -> (OwnedFd, File) {
        (ours.into(), theirs.into().into())
    }
    let two = |make: &dyn Fn() -> (OwnedFd, File)| [make(), make()];
    let (read_end, write_end) = (pipe().unwrap(), pipe().unwrap());
    vec![
        [ends(read_end.0, read_end.1), ends(write_end.1, write_end.0)],
        two(&|| UnixStream::pair().map(|(ours, theirs)| ends(ours, theirs)).unwrap()),
        two(&|| {
            let (ours, theirs) = tcp_pair();
            ends(ours, theirs)
        }),
        two(&|| {
            let (keyboard, terminal) = terminal();
            ends(terminal, keyboard)
        }),
    ]
}

fn ctrl_d_is_one_end_of_input(builder: Builder) {
    let mut event_loop = recording(&builder);
    event_loop.split().0.closes_at_end = false;
    let (mut keyboard, terminal) = terminal();
    adopt(&mut event_loop, terminal);
    // In the middle of a line it only sends what has been typed.
    keyboard.write_all(b"hello\nhalf\x04").unwrap();
    turn_until(&mut event_loop, |it| it.received == b"hello\nhalf");
    assert_eq!(event_loop.handler().told, []);
    keyboard.write_all(b"\x04\x04\x04").unwrap();
    turn_until(&mut event_loop, |it| !it.told.is_empty());
    assert_sleeps(&mut event_loop);
    assert_eq!(event_loop.handler().told, [Told::End]);
}

fn a_descriptor_stays_blocking_for_its_other_users(builder: Builder) {
    // A read that fills the buffer is followed by another, which finds nothing.
    let builder = builder.config(Config::new().input_limit(5));
    for [(read_end, mut writer), (write_end, _reader)] in streams() {
        let mut event_loop = recording(&builder);
        adopt(&mut event_loop, read_end.try_clone().unwrap());
        let output = adopt(&mut event_loop, write_end.try_clone().unwrap());
        writer.write_all(b"line\n").unwrap();
        turn_until(&mut event_loop, |it| it.received == b"line\n");
        fill(&mut event_loop, output);
        assert!(is_blocking(&read_end) && is_blocking(&write_end), "while it is adopted");
        drop(event_loop);
        assert!(is_blocking(&read_end) && is_blocking(&write_end), "afterwards");
    }
}

/// Shells and Node do that to their standard input, whoever else has it.
fn a_descriptor_that_is_made_blocking_later_does_not_block_the_loop(builder: Builder) {
    let builder = builder.config(Config::new().input_limit(5));
    for [(read_end, mut writer), (write_end, _reader)] in streams() {
        let mut event_loop = recording(&builder);
        let [_, output] = [&read_end, &write_end].map(|end| {
            fcntl_setfl(end, OFlags::NONBLOCK).unwrap();
            let id = adopt(&mut event_loop, end.try_clone().unwrap());
            fcntl_setfl(end, OFlags::empty()).unwrap();
            id
        });
        writer.write_all(b"line\n").unwrap();
        let turning = std::thread::spawn(move || {
            turn_until(&mut event_loop, |it| it.received == b"line\n");
            fill(&mut event_loop, output)
        });
        support::eventually("the loop has returned", || turning.is_finished());
        assert!(turning.join().unwrap() > 0);
    }
}

fn a_named_pipe_whose_writer_has_left_still_ends(builder: Builder) {
    let path = SocketPath::new();
    rustix::fs::mknodat(CWD, &path.0, FileType::Fifo, Mode::RWXU, 0).unwrap();
    let name = path.0.clone();
    let writer = std::thread::spawn(|| std::fs::write(name, "all of it").unwrap());
    let reader = File::open(&path.0).unwrap();
    writer.join().unwrap();
    let mut event_loop = recording(&builder);
    adopt(&mut event_loop, reader);
    turn_until(&mut event_loop, Recorder::has_closed);
    assert_eq!(event_loop.handler().received, b"all of it");
}

/// With a linger, closing a socket waits for its peer, non-blocking or not.
fn a_linger_and_a_low_water_mark_from_before_hold_nothing_up(builder: Builder) {
    let mut event_loop = recording(&builder);
    let (ours, mut theirs) = tcp_pair();
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    for socket in [SockRef::from(&ours), SockRef::from(&listener)] {
        socket.set_linger(Some(Duration::from_secs(600))).unwrap();
    }
    set_low_water(&ours, 100);
    adopt(&mut event_loop, ours.try_clone().unwrap());
    let source = Source::from(listener.try_clone().unwrap());
    event_loop.context().adopt_listener(source, &Options::new()).unwrap();
    assert_eq!(SockRef::from(&ours).linger().unwrap(), None);
    assert_eq!(SockRef::from(&listener).linger().unwrap(), None, "its connections inherit it");
    theirs.write_all(b"short").unwrap();
    turn_until(&mut event_loop, |it| it.received == b"short");
}

#[expect(unsafe_code)]
fn set_low_water(socket: &TcpStream, bytes: libc::c_int) {
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(socket);
    let (level, name, value) = (libc::SOL_SOCKET, libc::SO_RCVLOWAT, (&raw const bytes).cast());
    // SAFETY: the descriptor is open, and the kernel reads one `int` from a local.
    assert_eq!(unsafe { libc::setsockopt(descriptor, level, name, value, 4) }, 0);
}

fn a_bare_descriptor_is_taken_for_what_it_is(builder: Builder) {
    let mut event_loop = recording(&builder);
    let (tcp, path) = (TcpListener::bind(ANY_PORT).unwrap(), SocketPath::new());
    let address = tcp.local_addr().unwrap();
    for listener in [OwnedFd::from(tcp), UnixListener::bind(&path.0).unwrap().into()] {
        event_loop.context().adopt_listener(Source::from(listener), &Options::new()).unwrap();
    }
    let _clients = (connect(address), UnixStream::connect(&path.0).unwrap());
    turn_until(&mut event_loop, |it| it.accepted.len() == 2);

    let udp = UdpSocket::bind(ANY_PORT).unwrap();
    udp.send_to(b"to itself", udp.local_addr().unwrap()).unwrap();
    adopt(&mut event_loop, OwnedFd::from(udp));
    turn_until(&mut event_loop, |it| it.datagrams.len() == 1);

    // A socket that is reset has no peer any more, and still has its input.
    let (mut ours, mut theirs) = tcp_pair();
    theirs.write_all(b"xlast words").unwrap();
    ours.read_exact(&mut [0]).unwrap();
    SockRef::from(&theirs).set_linger(Some(Duration::ZERO)).unwrap();
    drop(theirs);
    support::eventually("the reset has come", || ours.peer_addr().is_err());
    adopt(&mut event_loop, OwnedFd::from(ours));
    turn_until(&mut event_loop, Recorder::has_closed);
    assert_eq!(event_loop.handler().received, b"last words");

    event_loop.split().0.told.clear();
    adopt(&mut event_loop, OwnedFd::from(Socket::new(Domain::IPV4, Type::STREAM, None).unwrap()));
    turn_until(&mut event_loop, Recorder::has_closed);
    assert_eq!(event_loop.handler().told, [Told::Close(Some(Error::Unsupported))]);
}

fn an_open_socket_goes_straight_in_with_or_without_options(builder: Builder) {
    let mut event_loop = recording(&builder.capacity(Capacity::new().connections(2)));
    let [(plain, _peer), (tuned, _other_peer)] = [tcp_pair(), tcp_pair()];
    let timeouts = Timeouts::new().idle(Idle::Read, Duration::from_millis(1));
    let options = Options::new().keep_alive(Duration::from_secs(9)).timeouts(timeouts);
    let mut cx = event_loop.context();
    cx.adopt_listener(TcpListener::bind(ANY_PORT).unwrap(), &Options::new()).unwrap();
    cx.adopt(plain.try_clone().unwrap(), ()).unwrap();
    cx.adopt_with(tuned.try_clone().unwrap(), &options, ()).unwrap();
    let set = |stream: &TcpStream| {
        (stream.nodelay().unwrap(), SockRef::from(stream).keepalive().unwrap())
    };
    assert_eq!([set(&plain), set(&tuned)], [(false, false), (true, true)]);

    let refused = cx.adopt_with(plain, &options, ()).unwrap_err();
    assert_eq!(refused.reason(), Error::Full);
    assert!(refused.into_inner().0.peer_addr().is_ok(), "it is handed back open");
    turn_until(&mut event_loop, Recorder::has_closed);
    assert_eq!(event_loop.handler().told, [Told::Close(Some(Error::Idle))]);
}

#[test]
fn keep_alive_is_on_by_default_and_can_be_turned_off() {
    let mut event_loop = recording(&Builder::new());
    let (stream, _peer) = tcp_pair();
    let mut cx = event_loop.context();
    cx.adopt_with(stream.try_clone().unwrap(), &Options::new(), ()).unwrap();
    assert!(SockRef::from(&stream).keepalive().unwrap());
    #[cfg(unix)]
    assert_eq!(SockRef::from(&stream).tcp_keepalive_time().unwrap(), Duration::from_secs(60));
    let without = Options::new().keep_alive(Duration::MAX);
    cx.adopt_with(stream.try_clone().unwrap(), &without, ()).unwrap();
    assert!(!SockRef::from(&stream).keepalive().unwrap());
}
