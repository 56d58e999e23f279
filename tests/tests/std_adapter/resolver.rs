//! The threads that look up host names. The conformance suite has what a handler sees of them.

use ioratio_std::{Builder, Context, Error, EventLoop, Handler, Id, Options, Resolver, Timeouts};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use support::PATIENCE;

#[derive(Default)]
struct Asker {
    found: Vec<IpAddr>,
    closes: Vec<Option<Error>>,
}

impl Handler for Asker {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_resolve(
        &mut self,
        _: &mut Context<Self>,
        _: Id,
        _: &mut (),
        addresses: &[IpAddr],
    ) -> Result<(), Error> {
        self.found.extend(addresses);
        Ok(())
    }

    fn on_close(&mut self, _: &mut Context<Self>, _: Id, _: (), cause: Option<Error>) {
        self.closes.push(cause);
    }
}

fn start(resolver: Resolver) -> EventLoop<Asker> {
    Builder::new().resolver(resolver).build(Asker::default()).unwrap()
}

fn next_close(event_loop: &mut EventLoop<Asker>) -> Option<Error> {
    let deadline = event_loop.context().now() + PATIENCE;
    while event_loop.handler().closes.is_empty() {
        assert!(event_loop.context().now() < deadline, "nothing closes");
        event_loop.turn(PATIENCE);
    }
    event_loop.split().0.closes.remove(0)
}

#[test]
fn a_loop_with_no_setting_asks_the_system() {
    let mut event_loop = Builder::new().build(Asker::default()).unwrap();
    event_loop.context().resolve("localhost", ()).unwrap();
    assert_eq!(next_close(&mut event_loop), None);
    let found = &event_loop.handler().found;
    assert!(!found.is_empty() && found.iter().all(IpAddr::is_loopback), "{found:?}");
}

#[test]
fn a_lookup_that_hangs_times_out_and_its_late_answer_reaches_nobody() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let mut event_loop = start(Resolver::new().threads(1).lookups(1).using(move |name| {
        _ = released.lock().unwrap().recv();
        Ok(vec![[127, 0, 0, name.len() as u8].into()])
    }));
    let options = Options::new().timeouts(Timeouts::new().connect(Duration::from_millis(20)));
    let mut cx = event_loop.context();
    cx.connect_with(ioratio_std::Endpoint::Host("a", 9), &options, ()).unwrap();
    cx.resolve("one-too-many", ()).unwrap();
    assert_eq!(next_close(&mut event_loop), Some(Error::Exhausted));
    assert_eq!(next_close(&mut event_loop), Some(Error::TimedOut));

    event_loop.context().resolve("bb", ()).unwrap();
    drop(release);
    assert_eq!(next_close(&mut event_loop), None);
    assert_eq!(event_loop.handler().found, [Ipv4Addr::new(127, 0, 0, 2)]);
}

#[test]
fn a_lookup_that_panics_fails_alone() {
    let look_up = |name: &str| if name == "bad" { panic!("on purpose") } else { Ok(Vec::new()) };
    let mut event_loop = start(Resolver::new().threads(1).using(look_up));
    for (name, error) in [("bad", Error::Panicked), ("empty", Error::NotFound)] {
        event_loop.context().resolve(name, ()).unwrap();
        assert_eq!(next_close(&mut event_loop), Some(error));
    }
}

#[test]
fn ipv6_and_ipv4_alternate_and_eight_are_kept() {
    let six = |n: u8| IpAddr::from(Ipv6Addr::from_bits(n.into()));
    let four = |n: u8| IpAddr::from([127, 0, 0, n]);
    let look_up = move |_: &str| Ok((1..10).map(six).chain((1..3).map(four)).collect());
    let mut event_loop = start(Resolver::new().using(look_up));
    event_loop.context().resolve("many", ()).unwrap();
    next_close(&mut event_loop);
    let expected = [six(1), four(1), six(2), four(2), six(3), six(4), six(5), six(6)];
    assert_eq!(event_loop.handler().found, expected);
}

#[test]
fn lookups_of_one_name_take_one_thread_even_if_they_were_given_up() {
    let ((release, gate), (began, has_begun)) = (mpsc::channel::<()>(), mpsc::channel());
    let gate = Mutex::new(gate);
    let mut event_loop = start(Resolver::new().threads(2).using(move |name| {
        if name == "slow.test" {
            began.send(()).unwrap();
            let _ = gate.lock().unwrap().recv();
        }
        Ok(vec![Ipv4Addr::LOCALHOST.into()])
    }));
    let first = event_loop.context().resolve("slow.test", ()).unwrap();
    has_begun.recv_timeout(PATIENCE).unwrap();
    event_loop.context().close(first).unwrap();
    next_close(&mut event_loop);
    for name in ["slow.test", "slow.test", "quick.test"] {
        event_loop.context().resolve(name, ()).unwrap();
    }
    next_close(&mut event_loop);
    assert_eq!(event_loop.handler().found.len(), 1);
    drop(release);
    assert_eq!([(); 2].map(|()| next_close(&mut event_loop)), [None; 2]);
    assert!(event_loop.handler().found.len() == 3 && has_begun.try_recv().is_err());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare and ip"]
fn a_link_local_address_keeps_its_interface() {
    use ioratio_std::futures::{block_on, connect};

    support::process::in_own_network("a_link_local_address_keeps", || {
        support::process::ip("addr add fe80::1/64 dev lo nodad");
        let listener = std::net::TcpListener::bind("[::]:0").unwrap();
        let endpoint =
            ioratio_std::Endpoint::Host("fe80::1%lo", listener.local_addr().unwrap().port());
        assert_eq!(block_on(async move { connect(endpoint).await.map(drop) }), Ok(Ok(())));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_group_starts_a_resolver_for_each_worker_and_none_for_its_acceptor() {
    support::process::in_own_process("a_group_starts_a_resolver", || {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let (before, builder) = (threads(), Builder::new().resolver(Resolver::new().threads(3)));
        let _group = builder.build_group(2, |_| Asker::default()).unwrap();
        assert_eq!(threads() - before, 6);
    });
}
