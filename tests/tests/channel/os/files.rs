//! Sending a file: by the kernel on sockets, and by copying on other streams.

use ioratio_std::*;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::time::Duration;
use support::net::{ANY_PORT, connect, pattern};
use support::{PATIENCE, eventually};

const LEN: usize = 24 << 20;

support::through_both_waits!(
    a_range_arrives_between_the_writes_around_it,
    a_file_that_shrinks_is_an_error_behind_what_was_sent,
    a_peer_that_stops_reading_stalls_and_one_that_leaves_is_a_reset,
);

/// Writes a head, a range of its file and a tail to one connection.
struct Download {
    file: File,
    rest: Range<u64>,
    close: Option<Option<Error>>,
}

impl Download {
    fn send(&mut self, cx: &mut Context<Self>, id: Id) -> Result<(), Error> {
        cx.send_file(id, &self.file, &mut self.rest)?;
        match self.rest.is_empty().then(|| cx.write(id, &[b"tail"])) {
            None | Some(Err(Error::Full)) => Ok(()),
            Some(written) => written.and_then(|()| cx.close(id)),
        }
    }
}

impl Handler for Download {
    type State = ();
    type Task = Id;
    type Timer = ();

    fn on_task(&mut self, cx: &mut Context<Self>, id: Id) -> Result<(), Error> {
        cx.write(id, &[b"head"])?;
        self.send(cx, id)
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        is: bool,
    ) -> Result<(), Error> {
        if is { self.send(cx, id) } else { Ok(()) }
    }

    fn on_close(&mut self, _: &mut Context<Self>, _: Id, _: (), cause: Option<Error>) {
        self.close = Some(cause);
    }
}

type Peer = Box<dyn Read + Send>;

/// A download that has begun on each kind of stream, and its peer.
fn downloads(builder: &Builder, range: Range<usize>) -> Vec<(EventLoop<Download>, Peer)> {
    let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let client = connect(listener.local_addr().unwrap());
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut streams: Vec<(Source, Peer)> =
        vec![(listener.accept().unwrap().0.into(), Box::new(client))];
    #[cfg(unix)]
    {
        let ((reader, writer), (ours, theirs)) =
            (std::io::pipe().unwrap(), std::os::unix::net::UnixStream::pair().unwrap());
        streams
            .extend([(writer.into(), Box::new(reader) as Peer), (ours.into(), Box::new(theirs))]);
    }
    let begin = |(source, peer)| {
        let (file, rest) =
            (support::nameless_file(&pattern(LEN)), range.start as u64..range.end as u64);
        let mut event_loop = builder.build(Download { file, rest, close: None }).unwrap();
        let id = event_loop.context().adopt::<Source>(source, ()).unwrap();
        event_loop.context().submit(id).unwrap();
        event_loop.turn(Duration::ZERO);
        (event_loop, peer)
    };
    streams.into_iter().map(begin).collect()
}

fn run_to_close(event_loop: &mut EventLoop<Download>) -> Option<Error> {
    let start = std::time::Instant::now();
    while event_loop.handler().close.is_none() {
        assert!(start.elapsed() < PATIENCE);
        event_loop.turn(Duration::from_millis(10));
    }
    event_loop.handler().close.unwrap()
}

/// What the peer has read, whether it was then reset, and the cause of the close.
fn read_all(
    event_loop: &mut EventLoop<Download>,
    mut peer: Peer,
) -> (Vec<u8>, bool, Option<Error>) {
    let reader = std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let end = peer.read_to_end(&mut bytes).map_err(|it| it.kind());
        assert!(matches!(end, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
        (bytes, end.is_err())
    });
    let cause = run_to_close(event_loop);
    eventually("the peer has read it", || reader.is_finished());
    let (bytes, was_reset) = reader.join().unwrap();
    (bytes, was_reset, cause)
}

fn a_range_arrives_between_the_writes_around_it(builder: Builder) {
    let builder = builder.capacity(Capacity::new().pool_bytes(64 << 10));
    for range in [7..LEN - 5, 9..9, 1..2] {
        let expected = [b"head", &pattern(LEN)[range.clone()], b"tail"].concat();
        for (mut event_loop, peer) in downloads(&builder, range) {
            assert!(read_all(&mut event_loop, peer) == (expected.clone(), false, None));
        }
    }
}

fn a_file_that_shrinks_is_an_error_behind_what_was_sent(builder: Builder) {
    let expected = [b"head", &pattern(LEN)[..LEN - 1000]].concat();
    // Only TCP has a reset.
    for ((mut event_loop, peer), is_tcp) in
        downloads(&builder, 0..LEN).into_iter().zip([true, false, false])
    {
        event_loop.handler().file.set_len(LEN as u64 - 1000).unwrap();
        let (bytes, was_reset, cause) = read_all(&mut event_loop, peer);
        assert!(bytes == expected, "got {} bytes of {}", bytes.len(), expected.len());
        assert_eq!((was_reset, cause), (is_tcp, Some(Error::FileEnded)));
    }
}

fn a_peer_that_stops_reading_stalls_and_one_that_leaves_is_a_reset(builder: Builder) {
    for (mut event_loop, peer) in downloads(&builder, 0..LEN) {
        drop(peer);
        assert_eq!(run_to_close(&mut event_loop), Some(Error::ConnectionReset));
    }
    let impatient = Config::new().timeouts(Timeouts::new().stall(Duration::from_millis(50)));
    for (mut event_loop, _peer) in downloads(&builder.config(impatient), 0..LEN) {
        assert_eq!(run_to_close(&mut event_loop), Some(Error::Stalled));
    }
}
