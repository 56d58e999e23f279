//! Any platform, with TLS at both ends of every connection.

use super::rig::Platform;
use ioratio_std::tls::Tls;
use ioratio_std::{Capacity, Config, Context, Options};
use std::net::SocketAddr;
use std::time::Duration;
use support::certificates::server_and_client;

pub struct OverTls<P> {
    platform: P,
    server: Tls,
    client: Tls,
}

impl<P: Platform> Platform for OverTls<P> {
    type Handler = P::Handler;

    fn build(handler: P::Handler, capacity: Capacity, config: Config) -> Self {
        let (mut platform, (server, client)) =
            (P::build(handler, capacity, config), server_and_client());
        let cx = &mut platform.split().1;
        server.add_to(cx).and(client.add_to(cx)).unwrap();
        Self { platform, server, client }
    }

    fn turn(&mut self, longest_wait: Duration) {
        self.platform.turn(longest_wait);
    }

    fn split(&mut self) -> (&mut P::Handler, Context<'_, P::Handler>) {
        self.platform.split()
    }

    fn free_address(&mut self) -> SocketAddr {
        self.platform.free_address()
    }

    fn dead_address(&mut self) -> SocketAddr {
        self.platform.dead_address()
    }

    fn for_listener(&self, options: Options) -> Options {
        options.tls(&self.server)
    }

    fn for_connect(&self, options: Options) -> Options {
        options.tls(&self.client)
    }
}

mod on_sockets {
    conformance!(super::OverTls<crate::conformance::os::Os<false>>);
}

mod on_a_rough_simulator {
    conformance!(super::OverTls<crate::conformance::sim::Sim<true>>);
}

mod futures_on_sockets {
    conformance!(
        super::OverTls<crate::conformance::os::Os<false, crate::conformance::awaiting::Awaiting>>,
        futures
    );
}

mod futures_on_a_rough_simulator {
    conformance!(
        super::OverTls<crate::conformance::sim::Sim<true, crate::conformance::awaiting::Awaiting>>,
        futures
    );
}
