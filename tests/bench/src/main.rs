//! Measures ioratio beside tokio, glommio, calloop, libuv, Netty and the bare limit, on Linux.
//!
//! ```text
//! cargo run --release --manifest-path tests/bench/Cargo.toml
//! cargo run --release --manifest-path tests/bench/Cargo.toml -- --quick --works echo --peers raw,tokio
//! ```
//!
//! Markdown tables go to standard output, and `--charts FOLDER` draws two SVG charts. libuv needs
//! Debian's `libuv1-dev`, Netty `libnetty-java` and a JDK, TLS `openssl`, and glommio io_uring.
//! The output names whatever was left out for want of them.
//!
//! # Method
//!
//! Each peer is a child process pinned to one core, and the client is pinned to another; `taskset`
//! chooses which two. The peers of a work are started and warmed up, and then take turns: one is
//! sampled while the others are stopped, so drift in the machine reaches all alike. A figure is the
//! median of 7 rounds of 150 ms, with half the interquartile range as its spread. `--quick` takes
//! 3 rounds of 30 ms and warms the JVM too little to judge Netty by. A ratio divides two medians,
//! so for a cost, below 1 is better. The best peer is never `raw`, the limit. The output says when
//! other work took more than a tenth of a core, which spoils the timings.
//!
//! | Work | Measures |
//! |---|---|
//! | `busy` | 128 tasks spin for a set time and resubmit themselves. One client sends 64 bytes each millisecond, or on its last answer if that is later, so a slow server gets fewer requests. p99 is taken in each round, and is the slowest request in a round of under 100. Task throughput is counted without the client and then with it. |
//! | `crowd` | The same tasks, and 1, 16 or 64 clients that each send their next request as soon as they have an answer. The time left to the tasks is their rate × their cost. A peer leaves them as much as ioratio if it is no more than 5 points below. |
//! | `busy-axum` | As `crowd`, for the router of `axum_server` on hyper's HTTP/1 server, with 64 clients and futures of 100 µs a poll. |
//! | `hop` | As `busy`, with futures of 100 µs. The connection's future spawns another for each request, and awaits it. |
//! | `parts` | The share of one busy future beside 128, each of 100 µs. They are in two parts, or two queues, where the peer has those. |
//! | `share` | The same tasks, while the client writes to one of 16 connections every 25 µs. Each read costs 40 µs, which keeps sockets always ready. The I/O share is the time left after tasks run × their cost. `raw` keeps exact accounts, and so shows the error of the method: the clock readings of a task count as I/O. |
//! | `echo`, `axum` | User and system time of the server's threads (less the JVM's compilers), divided by requests. 10,000 requests a second go to the connections in turn, one at a time, so each pays for a wake-up. |
//! | `tls` | `echo`, `bulk` and the bytes of `idle`, over one rustls configuration. Then full handshakes, 16 at a time, each followed by one request. |
//! | `bulk`, `relay` | Server CPU for one stream with 256 KiB in flight, echoed or passed on to a second connection. |
//! | `idle` | One server with 400 connections and one with 4,000, each answered once. Bytes are the difference in resident anonymous memory (for Netty, in heap after a collection), without the kernel's. Then one connection of each is active, to show what the idle ones add to a turn. |
//! | `local` | A fixed number of queued tasks, each of which posts its successor. |
//! | `futures` | The same futures on each runtime. One spawns 128 that are ready at once, and awaits their handles. Then 128 pass one wake round a ring, and then each wakes itself. A wake includes the poll that follows. |
//! | `submit` | A thread on the other core submits as fast as it can, until the last task has run. |
//! | `timers` | Deadlines are absolute where the peer allows, and over an hour away. Resets take the timers in turn, to a random deadline or, as an idle timeout does, past all the others. |
//! | `lateness` | One 200 µs timer after another, on an idle loop. |
//!
//! # Adding a peer
//!
//! Write one file in `src/peers` that plays some roles of [`contract`], and add a line for it to
//! [`peers::PEERS`]. Each peer's file says which of its settings it uses, and why.

mod certificate;
mod contract;
mod driver;
mod peers;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use contract::Job;
use driver::trial::{Plan, interleave};
use driver::works::{MOST_CONNECTIONS, WORKS, Work};
use driver::{charts, report};
use peers::{Availability, PEERS, Peer};

/// Measures ioratio beside its peers and the bare limit, and prints Markdown tables.
#[derive(Parser)]
struct Options {
    /// Run only these works
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(WORKS.iter().map(|work| work.name)))]
    works: Vec<String>,
    /// Run only these peers
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(PEERS.iter().map(|peer| peer.name)))]
    peers: Vec<String>,
    /// Take fewer and shorter samples
    #[arg(long)]
    quick: bool,
    /// Take this many samples of each figure, to tell peers apart that are close
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroUsize>,
    /// Draw request-time.svg and io-share.svg into this folder
    #[arg(long, value_name = "FOLDER")]
    charts: Option<PathBuf>,
    /// Print ratios for the peers whose names start with this
    #[arg(long, default_value = "ioratio")]
    subject: String,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Play one role of one Rust peer, as the benchmark's child processes do
    Play {
        peer: String,
        #[command(flatten)]
        job: Job,
    },
}

fn main() -> Result<()> {
    let options = Options::parse();
    match &options.action {
        Some(Action::Play { peer, job }) => {
            let peer = PEERS.iter().find(|known| known.name == peer).context("no such peer")?;
            ensure!(peer.roles.contains(&job.role), "{} does not play {:?}", peer.name, job.role);
            (peer.play)(*job)
        }
        None => benchmark(&options),
    }
}

fn is_chosen(choice: &[String], name: &str) -> bool {
    choice.is_empty() || choice.iter().any(|chosen| chosen == name)
}

/// Builds the chosen peers that have a part in `works`, and says which are missing.
fn available_peers(options: &Options, works: &[&Work]) -> Result<Vec<&'static Peer>> {
    let mut peers = Vec::new();
    for peer in PEERS.iter().filter(|peer| is_chosen(&options.peers, peer.name)) {
        if works.iter().any(|work| peer.roles.contains(&work.role)) {
            match (peer.build)()? {
                Availability::Ready => peers.push(peer),
                Availability::Missing(packages) => {
                    println!(
                        "**{} is not installed**, and is left out. On Debian: `apt install {packages}`.\n",
                        peer.name
                    );
                }
            }
        }
    }
    Ok(peers)
}

fn print_heading(plan: Plan) -> Result<()> {
    let processors = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease")?;
    println!(
        "{}, Linux {}. Medians of {} rounds of {:?}, ± half the interquartile range.\n",
        model.unwrap_or(std::env::consts::ARCH),
        kernel.trim(),
        plan.rounds,
        plan.window,
    );
    Ok(())
}

fn benchmark(options: &Options) -> Result<()> {
    ensure!(!cfg!(debug_assertions), "a debug build measures nothing useful: add --release");
    // Each child inherits both limits, so a peer that goes wrong fails and leaves the machine up.
    for (resource, limit) in
        [(Resource::Nofile, MOST_CONNECTIONS as u64 + 1000), (Resource::Data, 2 << 30)]
    {
        setrlimit(resource, Rlimit { current: Some(limit), ..getrlimit(resource) })?;
    }
    let mut plan = Plan::new(options.quick)?;
    plan.rounds = options.rounds.map_or(plan.rounds, NonZeroUsize::get);
    print_heading(plan)?;
    let works: Vec<_> = WORKS.iter().filter(|work| is_chosen(&options.works, work.name)).collect();
    let peers = available_peers(options, &works)?;

    let (mut samples, mut failures) = (Vec::new(), 0);
    for work in works {
        if let Some(reason) = (work.obstacle)() {
            println!("**`{}` is left out**: {reason}.\n", work.name);
            continue;
        }
        let (start, first_sample) = (Instant::now(), samples.len());
        let foreign_before = plan.foreign_seconds()?;
        let mut players = peers.clone();
        players.retain(|peer| peer.roles.contains(&work.role));
        for result in interleave(&players, work.role, plan, work.measure) {
            match result {
                Ok(more) => samples.extend(more),
                Err(error) => {
                    println!("**`{}` failed** for {error:#}.\n", work.name);
                    failures += 1;
                }
            }
        }
        let foreign = (plan.foreign_seconds()? - foreign_before) / start.elapsed().as_secs_f64();
        // The kernel counts in ticks, too coarse for a short work.
        if foreign > 0.1 && start.elapsed().as_secs() > 0 {
            println!(
                "**`{}` was disturbed**: other work took {:.0}% of a core.\n",
                work.name,
                100.0 * foreign
            );
        }
        print!("{}", report::markdown(&samples[first_sample..], &options.subject));
        eprintln!("{} took {:.1?}", work.name, start.elapsed());
    }
    if let Some(folder) = &options.charts {
        charts::draw(&samples, folder)
            .with_context(|| format!("drawing into {}", folder.display()))?;
    }
    ensure!(failures == 0, "{failures} trials failed");
    Ok(())
}
