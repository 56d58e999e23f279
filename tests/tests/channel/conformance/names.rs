//! Looking names up, and connecting by them.

use super::rig::{Platform, Rig, Side};
use super::subject::Opening;
use ioratio_std::{Endpoint, Error, Options};
use std::net::{IpAddr, Ipv4Addr};
use support::chip::leak;

/// A platform with a resolver.
pub trait Names: Platform {
    /// Has the resolver give these addresses for the name. It finds no other name.
    fn set_name(&mut self, name: &str, addresses: &[IpAddr]);
}

const LIVE: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// Nothing listens there. It refuses on some platforms, and is silent on others.
const DEAD: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));

impl<P: Names> Rig<P> {
    fn resolve(&mut self, name: &'static str) -> Side {
        self.open(Opening::Resolve(name))
    }

    fn dial(&mut self, name: &'static str, port: u16) -> Side {
        self.open(Opening::Connect(Endpoint::Host(name, port), Options::new()))
    }

    #[track_caller]
    fn cause_of_close(&mut self, side: Side) -> Option<Error> {
        self.until("it closes", |probe| probe[side].is_closed());
        self.end(side).closes[0]
    }
}

pub fn a_lookup_gives_every_address_in_order_and_then_closes<P: Names>() {
    let mut rig = Rig::<P>::new();
    rig.platform.set_name("two.test", &[DEAD, LIVE]);
    let lookup = rig.resolve("two.test");
    assert_eq!(rig.cause_of_close(lookup), None);
    assert_eq!(rig.end(lookup).answers, [[DEAD, LIVE]]);
    assert_eq!(rig.end(lookup).connects, 0);
    rig.finish();
}

pub fn a_name_that_is_unknown_or_malformed_only_closes<P: Names>() {
    let mut rig = Rig::<P>::new();
    let too_long = leak("a.".repeat(128));
    let malformed = ["", "a..test", "a b.test", "nul\0.test", too_long];
    let malformed = malformed.map(|name| (name, Error::InvalidArgument));
    for (name, error) in [("unknown.test", Error::NotFound)].into_iter().chain(malformed) {
        for side in [rig.resolve(name), rig.dial(name, 7)] {
            assert_eq!(rig.cause_of_close(side), Some(error), "{name:?}");
            assert_eq!((rig.end(side).answers.len(), rig.end(side).connects), (0, 0));
        }
    }
    rig.finish();
}

pub fn an_address_serves_as_a_name<P: Names>() {
    let mut rig = Rig::<P>::new();
    let address = rig.listen(Options::new());
    let (lookup, client) = (rig.resolve("127.0.0.1"), rig.dial("127.0.0.1", address.port()));
    assert_eq!(rig.cause_of_close(lookup), None);
    assert_eq!(rig.end(lookup).answers, [[LIVE]]);
    rig.until("the connect ends", |probe| probe[client].connects == 1);
    rig.accepted();
    rig.finish();
}

pub fn a_connect_by_name_tries_each_address_and_keeps_what_was_written<P: Names>() {
    let mut rig = Rig::<P>::new();
    let address = rig.listen(Options::new());
    rig.platform.set_name("server.test", &[DEAD, LIVE]);
    let client = rig.dial("server.test", address.port());
    rig.send(client, b"early");
    let server = rig.accepted();
    rig.until("the bytes arrive", |probe| probe[server].received == b"early");
    let id = rig.id(client);
    assert_eq!((rig.end(client).connects, rig.cx().peer_address(id)), (1, Ok(address)));
    rig.finish();
}

pub fn a_connect_by_name_fails_once_as_its_last_address_did<P: Names>() {
    let mut rig = Rig::<P>::new();
    let port = rig.platform.dead_address().port();
    rig.platform.set_name("down.test", &[LIVE, LIVE]);
    let client = rig.dial("down.test", port);
    assert_eq!(rig.cause_of_close(client), Some(Error::ConnectionRefused));
    assert_eq!(rig.end(client).connects, 0);
    rig.finish();
}

pub fn lookups_that_are_given_up_leave_room_for_more<P: Names>() {
    let mut rig = Rig::<P>::new();
    rig.platform.set_name("one.test", &[LIVE]);
    for round in 0..300 {
        let side = if round % 2 == 0 { rig.resolve("one.test") } else { rig.dial("one.test", 9) };
        let id = rig.id(side);
        if round % 3 == 0 { rig.cx().abort(id, Error::Closed) } else { rig.cx().close(id) }
            .unwrap();
        rig.cause_of_close(side);
        assert_eq!((rig.end(side).answers.len(), rig.end(side).connects), (0, 0));
    }
    let lookup = rig.resolve("one.test");
    assert_eq!(rig.cause_of_close(lookup), None);
    assert_eq!(rig.end(lookup).answers, [[LIVE]]);
    rig.finish();
}
