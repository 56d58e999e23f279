//! How long a close waits.

use crate::scene::*;
use ioratio_std::{Error, Timeouts};

const LEN: usize = 10 * WINDOW;

#[test]
fn a_reader_that_is_steady_outlasts_the_close_timeout() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let mut client = scene.client();
        client.peer.pause();
        scene.ask(&mut client, &format!("bye {LEN}"));
        scene.read_steadily(&mut client, 500, ms(10_000));
        assert_eq!((client.outcome(), scene.closes()), ((LEN, Ending::Orderly), vec![None]));
    });
}

#[test]
fn a_reader_that_stops_is_reset_at_the_close_timeout() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let mut client = scene.client();
        client.peer.pause();
        scene.ask(&mut client, &format!("bye {LEN}"));
        scene.run_for(ms(20_000));
        client.peer.allow(2 * WINDOW);
        scene.run_for(ms(100_000));
        assert_eq!(scene.timed_closes(), [(ms(50_000), Some(Error::TimedOut))]);
        client.peer.resume();
        scene.sim.settle();
        assert_eq!(client.outcome().1, Ending::Reset);
    });
}

#[test]
fn a_server_lingers_so_that_its_early_reply_to_an_upload_arrives() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let mut client = scene.client();
        client.peer.pause();
        scene.ask(&mut client, "bye 10");
        for _ in 0..50 {
            client.send(&[b'x'; 1000]);
            scene.run_for(ms(100));
        }
        client.peer.resume();
        scene.run_for(ms(1000));
        assert_eq!((client.outcome(), client.peer.error()), ((10, Ending::Orderly), None));
        assert_eq!(scene.closes(), [None]);
    });
}

#[test]
fn a_client_that_closes_stops_a_download_once_its_own_output_is_delivered() {
    for style in [Style::Callbacks, Style::Futures] {
        let mut scene = Scene::new(style, Wire::Plain, Timeouts::new());
        let server = if style == Style::Futures {
            let (mut stream, server) = scene.outgoing();
            server.pause();
            scene.begin(async move { stream.write_all(&[1; LEN]).await });
            server
        } else {
            let listener = scene.sim.listen(ELSEWHERE);
            scene.sim.context().part::<0, _>(|cx| {
                let id = cx.connect(ELSEWHERE, Default::default()).unwrap();
                cx.write(id, &[&[1; LEN]]).and(cx.close(id)).unwrap();
            });
            scene.sim.settle();
            listener.accept().unwrap()
        };
        for round in 0..100 {
            if round == 20 {
                server.resume();
            }
            server.send(&[2; 1000]);
            scene.run_for(ms(100));
        }
        let [(closed_at, cause)] = scene.timed_closes()[..] else { panic!("it still downloads") };
        assert!(closed_at <= ms(2600) && cause.is_none(), "{closed_at:?}, {cause:?}");
        assert_eq!(server.available(), LEN);
    }
}
