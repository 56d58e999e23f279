//! A server that lends a counter to one client at a time, tested on the simulator.
//!
//! A client says `lock`, and in its turn hears `yours N`. It gives the counter back with `store N`
//! and hears `stored`. One that keeps it past the lease is dropped.

use clap::Parser;
use common::{Server, ServerFlags};
use ioratio_std::codec::{Decoder, Lines, Then, Utf8};
use ioratio_std::{Accepted, Context, Error, Handler, Id, TimerId};
use std::collections::VecDeque;
use std::process::ExitCode;
use std::time::Duration;

const LINES: Lines = Lines::new(32);
const LEASE: Duration = Duration::from_secs(10);
const LEASE_EXPIRED: Error = Error::Application(1);

/// Lends a counter to one client at a time. Say `lock`, and then `store N`.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(Default)]
struct LockServer {
    counter: usize,
    holder: Option<(Id, TimerId)>,
    /// A connection is here at most once, so the table's size bounds it.
    waiting: VecDeque<Id>,
    stores: usize,
    expiries: usize,
}

impl LockServer {
    fn is_held_by(&self, id: Id) -> bool {
        self.holder.is_some_and(|(holder, _)| holder == id)
    }

    fn obey(&mut self, cx: &mut Context<Self>, id: Id, line: &str) -> Result<(), Error> {
        match line.split_once(' ') {
            None if line == "lock" && !self.is_held_by(id) && !self.waiting.contains(&id) => {
                self.waiting.push_back(id);
            }
            Some(("store", value)) if self.is_held_by(id) => {
                let value = value.parse().map_err(|_| Error::Malformed)?;
                // First, because a refused write brings the line back.
                cx.write_frame(id, &LINES, &[b"stored"])?;
                self.counter = value;
                self.stores += 1;
                self.release(cx);
            }
            _ => return Err(Error::Malformed),
        }
        self.grant(cx);
        Ok(())
    }

    fn release(&mut self, cx: &mut Context<Self>) {
        if let Some((_, lease)) = self.holder.take() {
            // One that has fired is gone already.
            let _ = cx.cancel_timer(lease);
        }
    }

    fn grant(&mut self, cx: &mut Context<Self>) {
        while self.holder.is_none()
            && let Some(id) = self.waiting.pop_front()
        {
            match self.lend(cx, id) {
                Ok(lease) => self.holder = Some((id, lease)),
                Err(error) => _ = cx.abort(id, error),
            }
        }
    }

    fn lend(&self, cx: &mut Context<Self>, id: Id) -> Result<TimerId, Error> {
        cx.write_frame(id, &LINES, &[b"yours ", self.counter.to_string().as_bytes()])?;
        Ok(cx.schedule(LEASE, id)?)
    }
}

impl Handler for LockServer {
    type State = Then<Lines, Utf8>;
    type Task = ();
    type Timer = Id;

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<Self::State, Error> {
        Ok(LINES.then(Utf8))
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        lines: &mut Self::State,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        lines.take(bytes, |line| self.obey(cx, id, line))
    }

    fn on_timer(&mut self, cx: &mut Context<Self>, _: TimerId, id: &mut Id) -> Result<(), Error> {
        cx.abort(*id, LEASE_EXPIRED)
    }

    fn on_close(&mut self, cx: &mut Context<Self>, id: Id, _: Self::State, cause: Option<Error>) {
        self.expiries += usize::from(cause == Some(LEASE_EXPIRED));
        self.waiting.retain(|&waiting| waiting != id);
        if self.is_held_by(id) {
            self.release(cx);
            self.grant(cx);
        }
    }
}

fn main() -> ExitCode {
    common::main(|flags: Flags| Server::new(&flags.server)?.serve(LockServer::default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use ioratio_std::sim::{Faults, Peer, Random, Setup, Simulation, for_each_seed};
    use ioratio_std::{Capacity, Instant, Shutdown};

    const ADDRESS: ([u8; 4], u16) = ([127, 0, 0, 1], 4000);

    /// A client that adds one to the counter a number of times, and then leaves.
    struct Adder {
        peer: Peer,
        unread: String,
        rounds_left: usize,
        confirmed: usize,
    }

    impl Adder {
        fn new(peer: Peer, rounds: usize) -> Self {
            peer.send(b"lock\n");
            Self { peer, unread: String::new(), rounds_left: rounds, confirmed: 0 }
        }

        /// Answers what has arrived.
        fn play(&mut self) {
            self.unread += str::from_utf8(&self.peer.take()).unwrap();
            while let Some((line, rest)) = self.unread.split_once('\n') {
                if let Some(value) = line.strip_prefix("yours ") {
                    let value: usize = value.parse().unwrap();
                    self.peer.send(format!("store {}\n", value + 1).as_bytes());
                } else {
                    assert_eq!(line, "stored");
                    self.confirmed += 1;
                    self.rounds_left -= 1;
                    if self.rounds_left == 0 {
                        self.peer.end_output();
                    } else {
                        self.peer.send(b"lock\n");
                    }
                }
                self.unread = rest.to_owned();
            }
        }
    }

    fn start(setup: Setup) -> Simulation<LockServer> {
        let capacity = Capacity::new().connections(4).timers(1).pool_bytes(4096);
        let mut sim = setup.capacity(capacity).build(LockServer::default()).unwrap();
        sim.context().listen(ADDRESS).unwrap();
        sim
    }

    #[test]
    fn no_update_is_lost_whatever_the_network_does() {
        for_each_seed(300, |seed| {
            let mut random = Random::new(seed);
            let mut sim = start(Setup::new().seed(seed).faults(Faults::ALL));
            // Often more clients than the table holds.
            let mut adders: Vec<_> = (0..random.pick(2..=6))
                .map(|_| Adder::new(sim.connect(ADDRESS), random.pick(1..=8)))
                .collect();

            sim.run_until(|_| {
                adders.iter_mut().for_each(Adder::play);
                adders.iter().all(|adder| adder.peer.is_finished())
            });
            sim.settle();

            let server = sim.handler();
            assert_eq!(server.counter, server.stores);
            assert!(server.stores >= adders.iter().map(|adder| adder.confirmed).sum());
            assert!(
                adders.iter().all(|adder| adder.rounds_left == 0 || adder.peer.was_cut_short())
            );
            assert_eq!((server.holder, server.waiting.len(), server.expiries), (None, 0, 0));

            sim.context().shut_down(Shutdown::default());
            sim.run_until(|sim| sim.outcome().is_some());
            assert_eq!(sim.outcome().unwrap().unwrap().connections_cut(), 0);
            assert_eq!(sim.context().metrics().pool_used_bytes(), 0);
        });
    }

    #[test]
    fn a_silent_holder_loses_the_lock_exactly_when_its_lease_ends() {
        let mut sim = start(Setup::new());
        let [silent, next] = [(); 2].map(|()| {
            let client = sim.connect(ADDRESS);
            client.send(b"lock\n");
            sim.settle();
            client
        });
        assert_eq!(silent.take(), b"yours 0\n");

        sim.run_until(|_| next.available() > 0);

        assert_eq!(sim.now(), Instant::ZERO + LEASE);
        assert_eq!(next.take(), b"yours 0\n");
        assert_eq!(silent.error(), Some(Error::ConnectionReset));
        assert_eq!(sim.handler().expiries, 1);
    }
}
