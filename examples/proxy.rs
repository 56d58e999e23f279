//! A TCP proxy. Try it in front of `echo`: `--listen 127.0.0.1:7001 --to 127.0.0.1:7000`.

#[path = "handlers/proxy.rs"]
mod handler;

use clap::Parser;
use common::{Fatal, Server, ServerFlags, inherit_or_listen};
use handler::{Proxy, Side};
use ioratio_std::{Accepted, Context, Endpoint, Error, Handler, Id, Resolver, Wrapper};
use std::collections::HashSet;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

/// For scrapers of the metrics, the system's resolver and a rebuild of the selector.
const SPARE_DESCRIPTORS: usize = 24;

/// Relays TCP, with backpressure and half-close in both directions.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
    /// The server to relay to; a name is looked up for each client
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_upstream)]
    to: Endpoint<'static>,
    /// Speak TLS to that server, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    to_ca: Option<PathBuf>,
    /// The name that its certificate must be for, if that is not HOST
    #[arg(long, value_name = "NAME", requires = "to_ca")]
    to_name: Option<String>,
}

fn parse_upstream(text: &str) -> Result<Endpoint<'static>, &'static str> {
    if let Ok(address) = text.parse::<SocketAddr>() {
        return Ok(address.into());
    }
    let (host, port) = text.rsplit_once(':').ok_or("the port is missing")?;
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "-._".contains(it);
    if host.is_empty() || !host.chars().all(is_in_name) {
        return Err("the host is not a name, an IPv4 address, or an IPv6 address in brackets");
    }
    let port = port.parse().map_err(|_| "the port is not a number up to 65535")?;
    Ok(Endpoint::Host(host.to_owned().leak(), port))
}

/// Says why the server upstream cannot be reached, since a client sees only a reset.
struct Reporting {
    proxy: Proxy,
    connecting: HashSet<Id>,
    /// An outage is one line, however many clients it meets.
    last_failure: Option<Error>,
}

impl Wrapper for Reporting {
    type Inner = Proxy;

    fn inner(&mut self) -> &mut Proxy {
        &mut self.proxy
    }

    fn on_accept(&mut self, cx: &mut Context<Proxy>, client: Accepted) -> Result<Side, Error> {
        self.proxy.on_accept(cx, client).inspect(|side| _ = self.connecting.insert(side.other))
    }

    fn on_connect(
        &mut self,
        cx: &mut Context<Proxy>,
        id: Id,
        side: &mut Side,
    ) -> Result<(), Error> {
        self.connecting.remove(&id);
        self.last_failure = None;
        self.proxy.on_connect(cx, id, side)
    }

    fn on_close(&mut self, cx: &mut Context<Proxy>, id: Id, side: Side, cause: Option<Error>) {
        // If its client has gone first, the proxy itself gave the connect up.
        if self.connecting.remove(&id)
            && cx.with_state(side.other, |_, _| ()).is_ok()
            && let Some(cause) = cause
            && self.last_failure.replace(cause) != Some(cause)
        {
            // Nobody may be reading, which is no reason to stop serving.
            let _ = writeln!(io::stderr(), "cannot connect upstream: {cause}");
        }
        self.proxy.on_close(cx, id, side, cause);
    }
}

/// How many more descriptors the process can open, counted up to `most`.
#[cfg(unix)]
fn free_descriptors(most: usize) -> usize {
    let duplicate = || std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().ok();
    Vec::from_iter(std::iter::from_fn(duplicate).take(most)).len()
}

/// Windows has no such limit.
#[cfg(not(unix))]
fn free_descriptors(most: usize) -> usize {
    most
}

/// A client that was accepted with no descriptor left for its connect would have to be reset.
fn clients_with_descriptors(wanted: usize, upstream: Endpoint) -> usize {
    // A lookup takes two, until the connect takes its one.
    let each = if matches!(upstream, Endpoint::Host(..)) { 3 } else { 2 };
    let free = free_descriptors(wanted * each + SPARE_DESCRIPTORS);
    let clients = (free.saturating_sub(SPARE_DESCRIPTORS) / each).max(1);
    if clients < wanted {
        let advice = "more will wait; raise `ulimit -n` to serve them";
        let _ = writeln!(io::stderr(), "there are descriptors for {clients} clients, and {advice}");
    }
    clients
}

fn serve(flags: Flags) -> Result<(), Fatal> {
    let (mut server, clients) = (Server::new(&flags.server)?, flags.server.max_connections);
    server.connections = clients.saturating_mul(2);
    if matches!(flags.to, Endpoint::Host(..)) {
        // All the clients can come at once.
        server.builder = server.builder.resolver(Resolver::new().lookups(clients));
    }
    let mut proxy = Proxy::new(flags.to, clients);
    if let Some(file) = &flags.to_ca {
        proxy.options = common::tls::client(&mut server.builder, file, flags.to_name.as_deref())?;
    }
    let reporting = Reporting { proxy, connecting: HashSet::new(), last_failure: None };
    server.serve_on(
        |_| reporting,
        |reporting, cx, options| {
            let address = inherit_or_listen(cx, flags.server.listen, options)?;
            // Only now, when the loop and its listeners have theirs.
            reporting.proxy.vacancies = clients_with_descriptors(clients, flags.to);
            Ok(address)
        },
    )
}

fn main() -> ExitCode {
    common::main(serve)
}
