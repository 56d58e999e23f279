//! From the flags and a handler to a running server, with its metrics endpoint beside it.

use crate::{Fatal, ServerFlags, tls};
use ioratio_std::monitoring::{MetricsEndpoint, MetricsPage, Monitored};
use ioratio_std::{
    Builder, Capacity, Config, Context, Error, Handle, Handler, Idle, IoRatio, Options, Report,
    Shutdown, Source, Timeouts,
};
use std::fmt::Display;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

const INHERITED: &str = "the inherited socket";

/// A server for the handler `H`, as the flags describe it. Change what the handler needs changed,
/// and then serve.
pub struct Server<'a, H> {
    flags: &'a ServerFlags,
    /// Slots for the handler's connections: by default one for each client.
    pub connections: usize,
    /// The room for all else.
    pub capacity: Capacity,
    /// The ratio and the idle timeout.
    pub config: Config,
    /// It gets the three settings above when the loop is built.
    pub builder: Builder,
    /// Adds the handler's own counters to `--metrics`, on a single loop.
    pub counters: fn(&H, &mut MetricsPage),
    options: Options,
}

impl<'a, H: Handler<Task: Send>> Server<'a, H> {
    /// Applies the flags, and reads the files that they name.
    pub fn new(flags: &'a ServerFlags) -> Result<Self, Fatal> {
        Self::speaking(flags, &[])
    }

    /// The same, for a server that offers these protocols in its TLS handshakes.
    pub fn speaking(flags: &'a ServerFlags, protocols: &[&str]) -> Result<Self, Fatal> {
        let config = Config::new().io_ratio(IoRatio::new(flags.io_ratio)?);
        let mut builder = Builder::new().portable(flags.portable);
        let options = match (&flags.tls_cert, &flags.tls_key) {
            (Some(certificates), Some(key)) => {
                tls::server(&mut builder, certificates, key, protocols)?
            }
            _ => Options::new(),
        };
        Ok(Self {
            flags,
            connections: flags.max_connections,
            capacity: Capacity::new().pool_bytes((flags.pool_kib as usize).saturating_mul(1024)),
            config: config.timeouts(Timeouts::new().idle(Idle::All, flags.idle_timeout())),
            builder,
            counters: |_, _| {},
            options: options.max_connections(flags.max_connections),
        })
    }

    /// Listens on TCP, and runs until a signal ends it.
    pub fn serve(self, handler: H) -> Result<(), Fatal> {
        self.serve_with(|_| handler)
    }

    /// The same, for a handler that keeps its own handle.
    pub fn serve_with(self, handler: impl FnOnce(Handle<H::Task>) -> H) -> Result<(), Fatal> {
        let address = self.flags.listen;
        self.serve_on(handler, |_, cx, options| inherit_or_listen(cx, address, options))
    }

    /// The same, where `open` opens what is served, given the listener's options, and says where.
    pub fn serve_on<Address: Display>(
        self,
        handler: impl FnOnce(Handle<H::Task>) -> H,
        open: impl FnOnce(&mut H, &mut Context<H>, &Options) -> Result<Address, Fatal>,
    ) -> Result<(), Fatal> {
        let mut event_loop = self.builder(self.connections).build_with(|whole| {
            let (name, counters) = (whole.name().to_owned(), self.counters);
            Monitored::new(handler(whole.part::<0>()), move |handler, page| {
                page.this_loop(&name);
                counters(handler, page);
            })
        })?;
        let (parts, mut cx) = event_loop.split();
        let metrics = (self.flags.metrics)
            .map(|address| cx.part::<1, _>(|cx| listen(cx, address, &MetricsEndpoint::OPTIONS)))
            .transpose()?;
        let address = cx.part::<0, _>(|cx| open(parts.handler_mut(), cx, &self.options))?;

        // First, since whoever reads the announcement may send a signal at once.
        event_loop.shut_down_on_signals(self.shutdown())?;
        announce(address, metrics)?;
        say_farewell(event_loop.run()?);
        Ok(())
    }

    /// Serves on a group. `handler` gets every worker's handle, and the number of its own.
    pub fn serve_group(
        self,
        workers: usize,
        mut handler: impl FnMut(Vec<Handle<H::Task>>, usize) -> H,
    ) -> Result<(), Fatal>
    where
        H: Handler<State: Send, Timer: Send> + Send,
    {
        let builder = self.builder(self.connections.div_ceil(workers));
        let mut group = builder.build_group::<(H, _)>(workers, |worker| {
            let loops = worker.handles().to_vec();
            let own = handler(loops.iter().map(Handle::part::<0>).collect(), worker.index());
            // Whichever worker is asked answers for all.
            let endpoint = MetricsEndpoint::new(move |page| {
                page.loops(loops.iter().map(|it| (it.name(), it.metrics())));
            });
            (own, endpoint)
        })?;
        let scrapers = MetricsEndpoint::CLIENTS * workers;
        let options =
            MetricsEndpoint::OPTIONS.max_connections(scrapers).reserved_connections(scrapers);
        let mut metrics = self.flags.metrics;
        if let Some(address) = &mut metrics {
            let listener = group.part::<1>().listen_with(*address, &options);
            *address = group.local_address(listener.map_err(cannot_listen(*address))?)?;
        }
        let (part, own) = (group.part::<0>(), self.flags.listen);
        let listener = match inherited_listener()? {
            Some(source) => {
                part.adopt_listener(source, &self.options).map_err(cannot_listen(INHERITED))
            }
            None => part.listen_with(own, &self.options).map_err(cannot_listen(own)),
        };
        let address = describe(group.local_address(listener?));

        group.on_worker_death(|worker| eprintln!("worker {worker} died"));
        group.shut_down_on_signals(self.shutdown())?;
        announce(address, metrics)?;
        say_farewell(group.run()?.report());
        Ok(())
    }

    fn builder(&self, connections: usize) -> Builder {
        let scrapers = self.flags.metrics.map_or(0, |_| MetricsEndpoint::CLIENTS);
        let capacity = self.capacity.connections(connections.saturating_add(scrapers));
        self.builder.clone().capacity(capacity).config(self.config)
    }

    fn shutdown(&self) -> Shutdown {
        Shutdown::within(Duration::from_millis(self.flags.shutdown_timeout_ms))
    }
}

/// Opens a server's main listener, and says where it is.
pub fn inherit_or_listen<H: Handler>(
    cx: &mut Context<H>,
    address: SocketAddr,
    options: &Options,
) -> Result<String, Fatal> {
    let Some(source) = inherited_listener()? else {
        return Ok(listen(cx, address, options)?.to_string());
    };
    let listener = cx.adopt_listener(source, options).map_err(cannot_listen(INHERITED))?;
    Ok(describe(cx.local_address(listener)))
}

/// A listener from systemd, or from the process before, takes the place of `--listen`.
fn inherited_listener() -> io::Result<Option<Source>> {
    #[cfg(unix)]
    return Ok(ioratio_std::inherited_listeners()?.into_iter().next());
    #[cfg(not(unix))]
    Ok(None)
}

/// A Unix socket has no such address.
fn describe(address: Result<SocketAddr, Error>) -> String {
    address.map_or(INHERITED.to_owned(), |address| address.to_string())
}

fn listen<H: Handler>(
    cx: &mut Context<H>,
    address: SocketAddr,
    options: &Options,
) -> Result<SocketAddr, String> {
    let listener = cx.listen_with(address, options);
    listener.and_then(|listener| cx.local_address(listener)).map_err(cannot_listen(address))
}

/// The line for a listener or a socket that could not be opened.
pub fn cannot_listen(address: impl Display) -> impl FnOnce(Error) -> String {
    move |error| format!("cannot listen on {address}: {error}")
}

fn announce(address: impl Display, metrics: Option<SocketAddr>) -> io::Result<()> {
    let metrics = metrics.map(|address| format!("metrics on {address}\n")).unwrap_or_default();
    // One write, since a reader that wants only the first line may leave once it has that.
    io::stdout().write_all(format!("listening on {address}\n{metrics}").as_bytes())
}

fn say_farewell(report: Report) {
    // Nobody may be reading any more, which is no failure of the server's.
    let _ = writeln!(
        io::stderr(),
        "shut down {}: {} connections and {} bytes cut off",
        if report.timed_out() { "at the timeout" } else { "gracefully" },
        report.connections_cut(),
        report.bytes_cut(),
    );
}
