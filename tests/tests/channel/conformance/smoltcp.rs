//! The bare-metal platform with smoltcp, over a looped-back Ethernet device.

use super::probe::Probe;
use super::rig::{CONNECTIONS, Platform};
use super::subject::Subject;
use ioratio_core::bare_metal::{BareMetal, Network};
use ioratio_core::{Capacity, Config, Context, EventLoop, Inbox};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use support::chip::{self, Chip, Loopback};

struct Smoltcp<H: Subject = Probe>(
    EventLoop<H, BareMetal<Chip, Network<Loopback>>, &'static Inbox<H::Task, 1>>,
);

impl<H: Subject> Platform for Smoltcp<H> {
    type Handler = H;

    fn build(handler: H, capacity: Capacity, config: Config) -> Self {
        let mut network = chip::network::<{ CONNECTIONS + 2 }>();
        (0..2).for_each(|_| network.add_udp(chip::udp_socket()).unwrap());
        let platform = BareMetal::new(Chip::default(), network);
        let inbox = &*chip::leak(Inbox::new());
        Self(EventLoop::new(handler, platform, inbox, capacity, &config).unwrap())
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

conformance!(Smoltcp);

mod as_a_part {
    conformance!(super::Smoltcp<crate::conformance::parts::Composed>);
}

mod futures {
    conformance!(super::Smoltcp<crate::conformance::awaiting::Awaiting>, futures);
}
