//! The `chat` example, and frames written to real sockets.

use ioratio_std::codec::Encoder;
use ioratio_std::{Accepted, Builder, Context, Error, Handler, Id, Shutdown};
use std::cell::Cell;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};
use support::example::Server;
use support::net::{ANY_PORT, connect};

struct Member(BufReader<TcpStream>);

impl Member {
    fn say(&self, bytes: impl AsRef<[u8]>) {
        self.0.get_ref().write_all(bytes.as_ref()).unwrap();
    }

    fn hear(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line
    }
}

/// Connections are accepted in order, so all have joined once the last one is heard.
fn join<const N: usize>(server: &Server) -> [Member; N] {
    let mut members = [(); N].map(|()| Member(BufReader::new(connect(server.address()))));
    members[N - 1].say("here\n");
    members[..N - 1].iter_mut().for_each(|member| assert_eq!(member.hear(), "here\n"));
    members
}

#[test]
fn a_line_reaches_everyone_else_whole() {
    let server = Server::start("chat", &[]);
    let [mut a, mut b, mut c] = join(&server);
    a.say("one\r\ntw");
    assert_eq!([b.hear(), c.hear()], ["one\n"; 2]);
    b.say("between\n");
    assert_eq!([a.hear(), c.hear()], ["between\n"; 2]);
    a.say("o\n");
    assert_eq!([b.hear(), c.hear()], ["two\n"; 2]);
}

#[test]
fn a_line_that_is_too_long_or_not_text_closes_only_its_sender() {
    let server = Server::start("chat", &[]);
    let [mut long, mut binary, a, mut b] = join(&server);
    long.say([b'x'; 8193]);
    binary.say(b"\xff\n");
    for sender in [&mut long, &mut binary] {
        assert_eq!(sender.0.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
    a.say("still here\n");
    assert_eq!(b.hear(), "still here\n");
}

#[test]
fn a_reader_that_stops_is_dropped_and_the_others_miss_nothing() {
    let server = Server::start("chat", &["--pool-kib", "64"]);
    let [mut before, stopped, mut after, speaker] = join(&server);
    // Far more than the kernel buffers for one reader. The others keep in step, whatever the load.
    for number in 0..4000 {
        let line = format!("{number:4}{}\n", "x".repeat(8000));
        speaker.say(&line);
        assert!(before.hear() == line && after.hear() == line, "line {number} is wrong");
    }
    let end = stopped.0.into_inner().read_to_end(&mut Vec::new());
    assert_eq!(end.unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[test]
fn a_bot_that_keeps_speaking_and_never_reads_is_dropped() {
    let server = Server::start("chat", &[]);
    let [bot, mut listener, speaker] = join(&server);
    let bot = std::thread::spawn(move || {
        while bot.0.get_ref().write_all(b"beep\n").is_ok() {
            std::thread::sleep(Duration::from_millis(200));
        }
    });
    let line = "x".repeat(8000) + "\n";
    while !bot.is_finished() {
        speaker.say(&line);
        // Shorter than the stall timeout, which would drop the bot too.
        let deadline = Instant::now() + Duration::from_secs(20);
        while listener.hear() != line {
            assert!(Instant::now() < deadline, "the speaker is frozen");
        }
    }
}

// Windows still names the peer of a connection that was reset.
#[cfg(unix)]
#[test]
fn a_reader_is_not_dropped_because_stopped_ones_hold_the_pool() {
    let server = Server::start("chat", &["--pool-kib", "64"]);
    let [stopped @ .., mut reader, speaker] = join::<6>(&server);
    let line = "x".repeat(8000) + "\n";
    while stopped.iter().any(|it| it.0.get_ref().peer_addr().is_ok()) {
        speaker.say(&line);
        assert!(reader.hear() == line);
    }
}

#[test]
fn an_encoder_whose_two_runs_differ_aborts_the_connection() {
    struct Growing(Cell<usize>);

    impl Encoder for Growing {
        fn encode(&self, _: &[&[u8]], emit: &mut impl FnMut(&[u8])) -> Result<(), Error> {
            (0..self.0.replace(100_000)).for_each(|_| emit(b"x"));
            Ok(())
        }
    }

    struct Writer(Vec<Option<Error>>);

    impl Handler for Writer {
        type State = ();
        type Task = ();
        type Timer = ();

        fn on_accept(&mut self, cx: &mut Context<Self>, accepted: Accepted) -> Result<(), Error> {
            self.0.push(cx.write_frame(accepted.id(), &Growing(Cell::new(1)), &[]).err());
            Ok(())
        }

        fn on_close(&mut self, cx: &mut Context<Self>, _: Id, _: (), cause: Option<Error>) {
            self.0.push(cause);
            cx.shut_down(Shutdown::default());
        }
    }

    let mut event_loop = Builder::new().build(Writer(Vec::new())).unwrap();
    let listener = event_loop.context().listen(ANY_PORT).unwrap();
    let mut client = connect(event_loop.context().local_address(listener).unwrap());
    let (writer, _) = event_loop.spawn().unwrap().join().unwrap();
    assert_eq!(writer.0, [Some(Error::Malformed); 2]);
    assert_eq!(client.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
}
