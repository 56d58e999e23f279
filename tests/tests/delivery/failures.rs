//! A failure keeps its cause, and never looks like an orderly end to the peer.

use crate::scene::*;
use crate::service::OOPS;
use ioratio_std::futures::spawn;
use ioratio_std::sim::Setup;
use ioratio_std::{Config, Context, Datagram, Error, Handler, Id, Idle, Timeouts, TlsError};
use std::io::{self, ErrorKind};

#[test]
fn a_reply_that_fails_halfway_is_delivered_and_then_reset() {
    for len in [10, 5 * WINDOW] {
        in_each_scene(Timeouts::new(), |mut scene| {
            let mut client = scene.client();
            scene.ask(&mut client, &format!("fail {len}"));
            scene.run_for(ms(1000));
            assert_eq!(client.outcome(), (len, Ending::Reset));
            assert_eq!((scene.closes(), scene.failures()), (vec![Some(OOPS)], vec![OOPS]));
        });
    }
}

#[test]
fn a_failure_behind_the_end_of_the_output_leaves_that_end_orderly() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let mut client = scene.client();
        scene.ask(&mut client, "whole 10");
        scene.run_for(ms(1000));
        assert_eq!((client.outcome(), scene.failures()), ((10, Ending::Orderly), vec![OOPS]));
    });
}

#[test]
fn a_cancelled_future_delivers_what_it_wrote_and_resets_its_peer() {
    on_each_wire(|wire| {
        let mut scene = Scene::of_futures(wire);
        let (mut stream, mut client) = scene.stream();
        let replying = async move {
            stream.write_all(b"first half").await.unwrap();
            std::future::pending::<()>().await;
        };
        let handle = scene.begin(async { spawn(replying) });
        handle.take().unwrap().unwrap().cancel();
        scene.run_for(ms(1000));
        assert_eq!(client.outcome(), (10, Ending::Reset));
        assert_eq!((scene.closes(), scene.failures()), (vec![Some(Error::Cancelled)], vec![]));
    });
}

#[test]
fn input_that_ends_in_a_frame_is_a_failure_and_input_that_ends_behind_one_is_not() {
    for (input, cause) in [(&b"note 1\nget"[..], Some(Error::Incomplete)), (b"note 1\n", None)] {
        in_each_scene(Timeouts::new(), |mut scene| {
            let mut client = scene.client();
            client.send(input);
            client.end_output();
            scene.run_for(ms(1000));
            assert_eq!((scene.closes(), scene.failures()), (vec![cause], Vec::from_iter(cause)));
        });
    }
}

#[test]
fn output_that_a_dropped_stream_loses_is_kept_for_the_end_of_the_loop() {
    let mut scene = Scene::of_futures(Wire::Plain);
    let (mut stream, server) = scene.outgoing();
    server.pause();
    let written = scene.begin(async move { stream.write_all(&[1; 2 * WINDOW]).await });
    server.reset();
    scene.run_for(ms(1000));
    scene.shut_down(Default::default());
    scene.run_to_end();
    assert_eq!(written.take(), Some(Ok(())));
    assert_eq!(scene.sim.handler().1.inner.lost_output(), Some(Error::ConnectionReset));
}

struct PickyEcho;

impl Handler for PickyEcho {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_datagram(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        it: Datagram,
    ) -> Result<(), Error> {
        match it.bytes() {
            b"bad" => Err(OOPS),
            bytes => cx.send_to(id, bytes, it.sender()),
        }
    }
}

#[test]
fn a_datagram_socket_outlives_a_bad_datagram_and_the_loops_idle_timeout() {
    let config = Config::new().timeouts(Timeouts::new().idle(Idle::All, ms(1000)));
    let mut sim = Setup::new().config(config).build(Watched::new(PickyEcho)).unwrap();
    sim.context().bind(ADDRESS, ()).unwrap();
    let peer = sim.bind(ELSEWHERE);
    for bytes in [&b"bad"[..], b"good"] {
        peer.send_to(bytes, ADDRESS);
        sim.run_for(ms(60_000));
    }
    assert_eq!(peer.receive().unwrap().0, b"good");
    assert_eq!(sim.handler().failures, [OOPS]);
    assert_eq!(sim.handler().closes, []);
}

#[test]
fn an_io_error_keeps_its_kind_and_prints_as_words() {
    use ErrorKind::*;
    for kind in
        [InvalidData, UnexpectedEof, WriteZero, AlreadyExists, StorageFull, BrokenPipe, Other]
    {
        let error = Error::from(io::Error::new(kind, "the message"));
        assert_eq!(io::Error::from(error).kind(), kind);
        assert!(!error.to_string().contains("os error"), "{kind:?} prints as {error}");
    }
    #[cfg(unix)]
    {
        let full = io::Error::from_raw_os_error(libc::ENOSPC);
        assert_eq!(full.to_string(), Error::from(full).to_string());
    }
}

#[test]
fn input_that_was_cut_short_is_an_unexpected_end() {
    for error in [Error::Tls(TlsError::Truncated), Error::Incomplete] {
        assert_eq!(io::Error::from(error).kind(), ErrorKind::UnexpectedEof);
    }
}
