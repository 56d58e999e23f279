//! smoltcp with DHCP and DNS: over a wire that loses, repeats, reorders and delays frames, and
//! through an `embassy-net-driver` device.

use super::names::Names;
use super::probe::Probe;
use super::rig::{CONNECTIONS, Platform};
use super::subject::Subject;
use ioratio_core::bare_metal::{BareMetal, EmbassyDevice, Lookups, Network, Readiness, Sockets};
use ioratio_core::{Capacity, Config, Context, EventLoop, Inbox};
use smoltcp::phy::Device;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use support::chip::{self, Chip, leak};
use support::lan::{BOARD, Card, Faults, Lan, Radio};

const TCP: usize = CONNECTIONS + 4;

/// A loss costs a second or more, so the cases that move a megabyte could not bear them without end.
const FAULTS: Faults = Faults {
    loss: 10,
    most_losses: 12,
    spares_single_frames: true,
    repeat: 10,
    delay: 10,
    longest_delay: Duration::from_micros(300),
};

trait Hardware: 'static {
    type Devices: ioratio_core::bare_metal::Driver;

    fn plug_in(lan: &Lan) -> Self::Devices;
}

fn configured<D: Device>(mut network: Network<D>) -> Network<D> {
    (0..2).for_each(|_| network.add_udp(chip::udp_socket()).unwrap());
    network.use_dhcp().unwrap();
    network.use_dns(leak(Lookups::<2>::new())).unwrap();
    network
}

impl Hardware for Card {
    type Devices = Network<Self>;

    fn plug_in(lan: &Lan) -> Self::Devices {
        lan.state().faults = FAULTS;
        configured(Self::network::<TCP>(lan))
    }
}

impl Hardware for Radio {
    type Devices = (super::runner::Runner, Network<EmbassyDevice<Self>>);

    fn plug_in(lan: &Lan) -> Self::Devices {
        let (radio, sockets) = (Self::default(), leak(Sockets::<TCP, 2048, 2048, 4, 20>::new()));
        let runner = super::runner::Runner::new(radio.runner(lan));
        (
            runner,
            configured(Network::from_driver(radio, 1, sockets, leak(Readiness::new())).unwrap()),
        )
    }
}

struct OnLan<H: Hardware, S: Subject = Probe> {
    event_loop: EventLoop<S, BareMetal<Chip, H::Devices>, &'static Inbox<S::Task, 1>>,
    lan: Lan,
}

impl<H: Hardware, S: Subject> Platform for OnLan<H, S> {
    type Handler = S;

    fn build(probe: S, capacity: Capacity, config: Config) -> Self {
        let seed = std::env::var("IORATIO_SEED").map_or(1, |seed| seed.parse().unwrap());
        let lan = Lan::new(seed);
        let platform = BareMetal::new(lan.chip(), H::plug_in(&lan));
        let built = EventLoop::new(probe, platform, &*leak(Inbox::new()), capacity, &config);
        let mut event_loop = built.unwrap();
        while !event_loop.context().network_status().is_some_and(|status| status.is_online()) {
            event_loop.turn(Duration::MAX);
        }
        Self { event_loop, lan }
    }

    fn turn(&mut self, longest_wait: Duration) {
        self.event_loop.turn(longest_wait);
    }

    fn split(&mut self) -> (&mut S, Context<'_, S>) {
        self.event_loop.split()
    }

    fn free_address(&mut self) -> SocketAddr {
        (BOARD, 0).into()
    }

    fn dead_address(&mut self) -> SocketAddr {
        (BOARD, 9).into()
    }
}

impl<H: Hardware, S: Subject> Names for OnLan<H, S> {
    fn set_name(&mut self, name: &str, addresses: &[IpAddr]) {
        self.lan.state().server.names.set(name, addresses);
    }
}

mod lossy {
    conformance!(super::OnLan<super::Card>, with names);
}

mod embassy {
    conformance!(super::OnLan<super::Radio>, with names);
}

mod futures_lossy {
    conformance!(super::OnLan<super::Card, crate::conformance::awaiting::Awaiting>, futures with names);
}

mod futures_embassy {
    conformance!(super::OnLan<super::Radio, crate::conformance::awaiting::Awaiting>, futures with names);
}
