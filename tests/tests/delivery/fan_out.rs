//! A write that fits its socket is taken, however short the pool is.

use crate::scene::*;
use ioratio_std::sim::Setup;
use ioratio_std::{Accepted, Capacity, Context, Error, Handler, Id};

const MESSAGE: usize = 100;

struct Broker;

impl Handler for Broker {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<(), Error> {
        Ok(())
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        let Some(message) = bytes.get(..MESSAGE) else { return Ok(0) };
        cx.for_each_connection(|cx, id| {
            match cx.without_throttling(|cx| cx.write(id, &[message])) {
                Err(Error::Full) if !cx.is_waiting_for_pool(id) => {
                    cx.abort(id, Error::Stalled).unwrap()
                }
                _ => {}
            }
        });
        Ok(MESSAGE)
    }
}

#[test]
fn a_burst_to_many_healthy_subscribers_reaches_them_all() {
    let setup = Setup::new().capacity(Capacity::new().pool_bytes(256 << 10));
    let mut sim = setup.build(Watched::new(Broker)).unwrap();
    sim.context().listen(ADDRESS).unwrap();
    let subscribers = Vec::from_iter((0..100).map(|_| sim.connect(ADDRESS)));
    sim.settle();
    let burst = support::net::pattern(200 * MESSAGE);
    subscribers[0].send(&burst);
    sim.run_for(ms(1000));
    assert_eq!(sim.handler().closes, []);
    assert!(subscribers.iter().all(|subscriber| subscriber.take() == burst));
}
