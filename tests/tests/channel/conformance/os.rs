//! The operating system's sockets, through both waits.

use super::names::Names;
use super::probe::Probe;
use super::rig::Platform;
use super::subject::Subject;
use ioratio_std::{Builder, Capacity, Config, Context, Error, EventLoop, Resolver};
use socket2::{Domain, Socket, Type};
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct Os<const PORTABLE: bool, H: Subject = Probe> {
    event_loop: EventLoop<H>,
    /// They keep dead ports from being given to anyone else.
    placeholders: Vec<(Socket, UdpSocket)>,
    /// In place of the system's resolver, which would ask the network.
    names: Arc<Mutex<HashMap<String, Vec<IpAddr>>>>,
}

impl<const PORTABLE: bool, H: Subject> Platform for Os<PORTABLE, H> {
    type Handler = H;

    fn build(handler: H, capacity: Capacity, config: Config) -> Self {
        let builder = Builder::new().portable(PORTABLE).capacity(capacity).config(config);
        let names = Arc::new(Mutex::new(HashMap::new()));
        let known = names.clone();
        let look_up =
            move |name: &str| known.lock().unwrap().get(name).cloned().ok_or(Error::NotFound);
        let builder = builder.resolver(Resolver::new().threads(1).using(look_up));
        Self { event_loop: builder.build(handler).unwrap(), placeholders: Vec::new(), names }
    }

    fn turn(&mut self, longest_wait: Duration) {
        self.event_loop.turn(longest_wait);
    }

    fn split(&mut self) -> (&mut H, Context<'_, H>) {
        self.event_loop.split()
    }

    fn free_address(&mut self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, 0).into()
    }

    /// A stream socket that does not listen refuses everyone, and so does a datagram socket that
    /// is connected to itself.
    fn dead_address(&mut self) -> SocketAddr {
        let attempts = (0..100).find_map(|_| {
            let stream = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
            stream.bind(&self.free_address().into()).unwrap();
            let address = stream.local_addr().unwrap().as_socket().unwrap();
            let datagrams = UdpSocket::bind(address).ok()?;
            datagrams.connect(address).unwrap();
            self.placeholders.push((stream, datagrams));
            Some(address)
        });
        attempts.expect("no port is free for both TCP and UDP")
    }
}

impl<const PORTABLE: bool, H: Subject> Names for Os<PORTABLE, H> {
    fn set_name(&mut self, name: &str, addresses: &[IpAddr]) {
        self.names.lock().unwrap().insert(name.into(), addresses.into());
    }
}

mod default_wait {
    conformance!(super::Os<false>, with names);
}

mod portable_wait {
    conformance!(super::Os<true>, with names);
}

mod as_a_part {
    conformance!(super::Os<false, crate::conformance::parts::Composed>, with names);
}

mod futures_default_wait {
    conformance!(super::Os<false, crate::conformance::awaiting::Awaiting>, futures with names);
}

mod futures_portable_wait {
    conformance!(super::Os<true, crate::conformance::awaiting::Awaiting>, futures with names);
}
