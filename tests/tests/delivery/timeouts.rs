//! A timeout counts only time in which the loop waits for that peer.

use crate::scene::*;
use ioratio_std::futures::sleep;
use ioratio_std::sim::Setup;
use ioratio_std::{Accepted, Capacity, Config, Context, Endpoint, Error, Handler, Id, Idle};
use ioratio_std::{SerialPort, Timeouts};

#[test]
fn a_client_is_not_idle_while_the_server_does_not_read_it() {
    for (kind, talks) in
        [(Idle::Read, true), (Idle::Read, false), (Idle::All, true), (Idle::All, false)]
    {
        in_each_scene(Timeouts::new().idle(kind, ms(1000)), |mut scene| {
            let mut client = scene.client();
            scene.ask(&mut client, "work 10000");
            for _ in 0..20 {
                if talks {
                    client.send(b"note 0\n");
                }
                scene.run_for(ms(500));
            }
            scene.run_for(ms(999));
            assert_eq!(client.outcome(), (1, Ending::NotYet));
            scene.run_for(ms(2000));
            assert_eq!(scene.closes(), [Some(Error::Idle)]);
        });
    }
}

#[test]
fn a_pause_stops_the_idle_clock_and_does_not_restart_it() {
    let mut scene =
        Scene::new(Style::Callbacks, Wire::Plain, Timeouts::new().idle(Idle::Read, ms(1000)));
    let mut client = scene.client();
    scene.run_for(ms(600));
    scene.sim.context().part::<0, _>(|cx| cx.for_each_connection(|cx, id| cx.pause(id).unwrap()));
    scene.run_for(ms(10_000));
    scene.sim.context().part::<0, _>(|cx| cx.for_each_connection(|cx, id| cx.resume(id).unwrap()));
    scene.run_for(ms(399));
    assert_eq!(client.outcome().1, Ending::NotYet);
    scene.run_for(ms(41));
    assert_eq!(client.outcome().1, Ending::Orderly);
}

#[test]
fn input_that_a_future_has_yet_to_read_is_neither_idleness_nor_a_stall() {
    on_each_wire(|wire| {
        let mut scene = Scene::new(Style::Futures, wire, Timeouts::new().idle(Idle::All, ms(1000)));
        let (mut stream, mut client) = scene.stream();
        client.send(&[1; 3 * WINDOW]);
        let read = scene.begin(async move {
            stream.read_exact(&mut [0]).await?;
            sleep(ms(100_000)).await;
            stream.read_exact(&mut [0; 3 * WINDOW - 1]).await
        });
        scene.run_for(ms(101_000));
        assert_eq!(read.take(), Some(Ok(())));
    });
}

#[test]
fn a_peer_that_takes_no_output_stalls_whatever_it_sends_and_a_slow_one_does_not() {
    in_each_scene(Timeouts::new(), |mut scene| {
        let [mut deaf, mut slow] = [(); 2].map(|()| scene.client());
        for client in [&mut deaf, &mut slow] {
            client.peer.pause();
            scene.ask(client, "get 1000000");
        }
        for _ in 0..12 {
            deaf.send(b"note 0\n");
            slow.peer.allow(100);
            scene.run_for(ms(10_000));
        }
        assert_eq!(scene.timed_closes(), [(ms(30_000), Some(Error::Stalled))]);
        assert_eq!(slow.outcome().1, Ending::NotYet);
    });
}

/// Takes no input, so whatever arrives is the start of a frame.
struct Hoarder(Option<Id>);

impl Handler for Hoarder {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, accepted: Accepted) -> Result<(), Error> {
        self.0 = Some(accepted.id());
        Ok(())
    }

    fn on_read(
        &mut self,
        _: &mut Context<Self>,
        _: Id,
        _: &mut (),
        _: &[u8],
    ) -> Result<usize, Error> {
        Ok(0)
    }
}

#[test]
fn a_refused_write_with_nothing_queued_stalls_only_once_its_peer_stops_reading() {
    for endpoint in [ADDRESS.into(), Endpoint::Unix("front")] {
        let config = Config::new().input_limit(1000).output_limit(1000);
        let setup = Setup::new().capacity(Capacity::new().pool_bytes(2000)).config(config);
        let mut sim = setup.window_bytes(2000).build(Watched::new(Hoarder(None))).unwrap();
        sim.context().listen(endpoint).unwrap();
        let peer = sim.connect(endpoint);
        peer.pause();
        sim.settle();
        let id = sim.handler().inner.0.unwrap();
        while sim.context().write(id, &[&[0; 900]]).is_ok() {
            sim.settle();
        }
        assert_eq!(sim.context().queued_bytes(id), 0);
        for _ in 0..10 {
            peer.allow(50);
            sim.run_for(ms(20_000));
        }
        assert_eq!(sim.handler().closes, []);
        sim.run_for(ms(13_000));
        assert!(matches!(sim.handler().closes[..], [(_, Some(Error::Stalled))]));
    }
}

#[test]
fn a_terminal_stalls_only_by_a_timeout_that_was_set() {
    for (timeouts, closes) in [(Timeouts::new(), 0), (Timeouts::new().stall(ms(30_000)), 1)] {
        let setup = Setup::new().config(Config::new().timeouts(timeouts));
        let mut sim = setup.build(Watched::new(Hoarder(None))).unwrap();
        let line = sim.serial_line("console");
        sim.context().connect(SerialPort::new("console", 9600), ()).unwrap();
        sim.settle();
        line.send(b"half a li");
        sim.run_for(ms(300_000));
        assert_eq!(sim.handler().closes.len(), closes);
    }
}
