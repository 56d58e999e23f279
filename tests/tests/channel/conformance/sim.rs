//! The simulator, on a perfect network and on a rough one.

use super::names::Names;
use super::probe::Probe;
use super::rig::Platform;
use super::subject::Subject;
use ioratio_std::sim::{Faults, Setup, Simulation};
use ioratio_std::{Capacity, Config, Context};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

pub struct Sim<const ROUGH: bool, H: Subject = Probe>(Simulation<H>);

impl<const ROUGH: bool, H: Subject> Platform for Sim<ROUGH, H> {
    type Handler = H;

    fn build(handler: H, capacity: Capacity, config: Config) -> Self {
        // Cases tell a sleeping loop by its few turns, and here every delayed piece ends one.
        let faults = if ROUGH { Faults::HARMLESS.delays(false) } else { Faults::NONE };
        Self(Setup::new().faults(faults).capacity(capacity).config(config).build(handler).unwrap())
    }

    fn turn(&mut self, longest_wait: Duration) {
        self.0.turn(longest_wait);
    }

    fn split(&mut self) -> (&mut H, Context<'_, H>) {
        self.0.split()
    }

    fn free_address(&mut self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, 0).into()
    }

    fn dead_address(&mut self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, 9).into()
    }
}

impl<const ROUGH: bool, H: Subject> Names for Sim<ROUGH, H> {
    fn set_name(&mut self, name: &str, addresses: &[IpAddr]) {
        self.0.set_name(name, addresses);
    }
}

mod perfect {
    conformance!(super::Sim<false>, with names);
}

mod rough {
    conformance!(super::Sim<true>, with names);
}

mod as_a_part {
    conformance!(super::Sim<true, crate::conformance::parts::Composed>, with names);
}

mod futures_perfect {
    conformance!(super::Sim<false, crate::conformance::awaiting::Awaiting>, futures with names);
}

mod futures_rough {
    conformance!(super::Sim<true, crate::conformance::awaiting::Awaiting>, futures with names);
}
