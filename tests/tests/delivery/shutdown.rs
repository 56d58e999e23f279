//! The default shutdown finishes what is under way, is not held by what is idle, and counts what it
//! cuts.

use crate::scene::*;
use ioratio_std::futures::{listen, sleep};
use ioratio_std::{Error, Report, Shutdown, Timeouts};

const LEN: usize = 50 * WINDOW;

#[test]
fn a_download_is_finished() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let mut client = scene.client();
        client.peer.pause();
        scene.ask(&mut client, &format!("get {LEN}"));
        scene.shut_down(Shutdown::default());
        // Its gaps are longer than the silence that closes an idle connection.
        for _ in 0..6 {
            client.peer.allow(LEN / 5);
            scene.run_for(ms(1000));
        }
        assert_eq!(scene.run_to_end(), Report::default());
        assert_eq!(client.outcome(), (LEN, Ending::Orderly));
    });
}

#[test]
fn an_upload_is_heard_to_its_end_and_answered() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let mut client = scene.client();
        scene.shut_down(Shutdown::default());
        for _ in 0..20 {
            client.send(b"note 0\n");
            scene.run_for(ms(400));
        }
        client.send(b"get 2\n");
        assert_eq!(scene.run_to_end(), Report::default());
        assert_eq!(client.outcome(), (2, Ending::Orderly));
    });
}

#[test]
fn a_reply_that_takes_its_time_and_a_request_that_is_half_sent_are_waited_for() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let [mut waiting, mut hesitant] = [(); 2].map(|()| scene.client());
        scene.ask(&mut waiting, "work 5000");
        hesitant.send(b"get");
        scene.shut_down(Shutdown::default());
        scene.run_for(ms(3000));
        hesitant.send(b" 1\n");
        assert_eq!(scene.run_to_end(), Report::default());
        assert_eq!(
            [waiting.outcome(), hesitant.outcome()],
            [(1, Ending::Orderly), (1, Ending::Orderly)]
        );
    });
}

#[test]
fn a_client_that_was_accepted_gets_its_first_request_served() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let client = scene.arriving_client();
        scene.run_for(ms(5000));
        scene.shut_down(Shutdown::default());
        scene.run_for(ms(400));
        let mut client = scene.shake_hands(client);
        client.send(b"get 3\n");
        assert_eq!(scene.run_to_end(), Report::default());
        assert_eq!(client.outcome(), (3, Ending::Orderly));
    });
}

#[test]
fn a_client_that_a_futures_listener_holds_is_still_handed_out() {
    let mut scene = Scene::of_futures(Wire::Plain);
    let ends = scene.begin(async {
        let mut listener = listen(ELSEWHERE).unwrap();
        sleep(ms(2000)).await;
        let served = async { listener.accept().await?.write_all(b"hello").await };
        (served.await, listener.accept().await.map(drop))
    });
    let client = scene.sim.connect(ELSEWHERE);
    scene.sim.settle();
    scene.shut_down(Shutdown::default());
    assert_eq!(scene.run_to_end(), Report::default());
    assert_eq!(
        (ends.take(), client.take()),
        (Some((Ok(()), Err(Error::Closed))), b"hello".to_vec())
    );
}

#[test]
fn idle_clients_do_not_hold_it_nor_does_one_that_never_begins_its_handshake() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let (mut served, mut fresh, silent) =
            (scene.client(), scene.client(), scene.arriving_client());
        scene.ask(&mut served, "get 1");
        scene.shut_down(Shutdown::default());
        assert!(!scene.run_to_end().timed_out());
        assert!((ms(500)..=ms(1200)).contains(&scene.elapsed()), "{:?}", scene.elapsed());
        assert_eq!(
            [served.outcome(), fresh.outcome()],
            [(1, Ending::Orderly), (0, Ending::Orderly)]
        );
        assert!(silent.peer.is_finished() && scene.failures().is_empty());
    });
}

#[test]
fn an_idle_outgoing_connection_does_not_hold_it_and_its_read_is_no_end_of_input() {
    let mut scene = Scene::of_futures(Wire::Plain);
    let (mut stream, server) = scene.outgoing();
    let read = scene.begin(async move { stream.read(&mut [0]).await });
    scene.shut_down(Shutdown::default());
    assert_eq!(scene.run_to_end(), Report::default());
    assert!(scene.elapsed() <= ms(1200) && server.has_ended(), "{:?}", scene.elapsed());
    assert_eq!(read.take(), Some(Err(Error::Shutdown)));
}

#[test]
fn an_outgoing_request_gets_its_reply() {
    let mut scene = Scene::of_futures(Wire::Plain);
    let (mut stream, server) = scene.outgoing();
    let reply = scene.begin(async move {
        stream.write_all(b"?").await?;
        stream.read(&mut [0]).await
    });
    server.send_after(ms(5000), b"!");
    scene.shut_down(Shutdown::default());
    assert_eq!((scene.run_to_end(), reply.take()), (Report::default(), Some(Ok(1))));
}

#[test]
fn an_outgoing_connection_stays_for_as_long_as_a_client_may_need_it() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let ((_stream, server), mut client) = (scene.outgoing(), scene.client());
        scene.ask(&mut client, "work 5000");
        scene.shut_down(Shutdown::default());
        scene.run_for(ms(5000));
        assert!(!server.is_finished());
        assert_eq!((scene.run_to_end(), server.has_ended()), (Report::default(), true));
    });
}

#[test]
fn what_is_left_at_the_timeout_is_reset_and_counted() {
    // The shortest leaves its rest in a TLS session, and nothing in the loop's own queue.
    for request in
        [format!("get {}", 3 * WINDOW), format!("bye {}", 3 * WINDOW), format!("get {LEN}")]
    {
        in_each_scene(Timeouts::new(), |mut scene| {
            let mut client = scene.client();
            client.peer.pause();
            scene.ask(&mut client, &request);
            scene.shut_down(Shutdown::within(ms(2000)));
            let report = scene.run_to_end();
            assert!(report.timed_out() && report.connections_cut() == 1, "{report:?}");
            assert!(report.bytes_cut() >= 2 * WINDOW, "{report:?}");
            assert_eq!((scene.elapsed(), scene.closes()), (ms(2000), vec![Some(Error::Shutdown)]));
            client.peer.resume();
            assert_eq!(client.outcome().1, Ending::Reset);
        });
    }
}

#[test]
fn an_upload_that_outlasts_the_timeout_is_reset_and_counted() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let mut client = scene.client();
        scene.shut_down(Shutdown::within(ms(2000)));
        while scene.sim.outcome().is_none() {
            client.send(b"note 0\n");
            scene.run_for(ms(300));
        }
        assert_eq!((scene.run_to_end().connections_cut(), client.outcome().1), (1, Ending::Reset));
    });
}

#[test]
fn unless_sending_waits_for_a_steady_reader_but_not_for_one_that_has_stopped() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let [mut steady, mut deaf] = [(); 2].map(|()| scene.client());
        for client in [&mut steady, &mut deaf] {
            client.peer.pause();
            scene.ask(client, &format!("bye {LEN}"));
        }
        scene.shut_down(Shutdown::default().unless_sending());
        scene.read_steadily(&mut steady, 2 * WINDOW, ms(5000));
        assert_eq!(
            (scene.run_to_end().connections_cut(), steady.outcome()),
            (1, (LEN, Ending::Orderly))
        );
    });
}

#[test]
fn the_proxy_finishes_an_exchange_with_a_slow_server() {
    let proxy = crate::proxy::Proxy::new(ELSEWHERE, 3);
    let mut sim = ioratio_std::sim::Setup::new().build(proxy).unwrap();
    sim.context().listen(ADDRESS).unwrap();
    let (backend, [early, late, idle]) =
        (sim.listen(ELSEWHERE), [(); 3].map(|()| sim.connect(ADDRESS)));
    early.send(b"?");
    sim.settle();
    let servers = [(); 3].map(|()| backend.accept().unwrap());
    sim.context().shut_down(Shutdown::default());
    late.send_after(ms(300), b"?");
    servers[..2].iter().for_each(|server| server.send_after(ms(2300), b"!"));
    sim.run_until(|sim| sim.outcome().is_some());
    assert_eq!(sim.outcome(), Some(Ok(Report::default())));
    assert_eq!([early.take(), late.take(), idle.take()], [&b"!"[..], b"!", b""]);
    assert!([early, late, idle].iter().chain(&servers).all(|peer| peer.has_ended()));
}
