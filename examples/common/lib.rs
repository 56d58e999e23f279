//! What the example servers share: their flags, and how they start and end.

mod server;
pub mod tls;

pub use server::{Server, cannot_listen, inherit_or_listen};

use clap::{Args, Parser};
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Anything that stops an example.
pub type Fatal = Box<dyn std::error::Error>;

/// The flags of every server.
#[derive(Args, Debug)]
pub struct ServerFlags {
    /// The address to listen on; port 0 picks a free port. An inherited listener takes its place
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7000", value_parser = local_address)]
    pub listen: SocketAddr,
    /// How many clients fit at once
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    pub max_connections: usize,
    /// The size of the buffer pool
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(64..))]
    pub pool_kib: u32,
    /// Close a connection that makes no progress for this long; 0 is never
    #[arg(long, value_name = "N", default_value_t = 60_000)]
    pub idle_timeout_ms: u64,
    /// On SIGTERM or SIGINT, wait this long for connections to finish
    #[arg(long, value_name = "N", default_value_t = 15_000)]
    pub shutdown_timeout_ms: u64,
    /// I/O's share of the time when tasks are busy too, from 1 to 100
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u8).range(1..=100))]
    pub io_ratio: u8,
    /// Serve `GET /metrics` on this address, in the Prometheus text format
    #[arg(long, value_name = "ADDR", value_parser = local_address)]
    pub metrics: Option<SocketAddr>,
    /// Serve TLS with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM file with that certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// On Linux, wait through `polling` alone, as on other systems
    #[arg(long)]
    pub portable: bool,
}

impl ServerFlags {
    /// What `--idle-timeout-ms` says.
    pub fn idle_timeout(&self) -> Duration {
        match self.idle_timeout_ms {
            0 => Duration::MAX,
            millis => Duration::from_millis(millis),
        }
    }
}

/// Of a name's addresses, one of IPv4 is taken first: many clients know no other.
fn local_address(text: &str) -> io::Result<SocketAddr> {
    text.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound.into())
}

/// Parses the flags and runs the example. Whatever stops it is one line on standard error.
pub fn main<Flags: Parser>(example: impl FnOnce(Flags) -> Result<(), Fatal>) -> ExitCode {
    let line = match Flags::try_parse().map(example) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => format!("error: {error}"),
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => {
            // The usage follows after an empty line.
            let text = error.to_string();
            let cause: Vec<_> =
                text.lines().map(str::trim).take_while(|it| !it.is_empty()).collect();
            cause.join(" ")
        }
    };
    eprintln!("{line}");
    ExitCode::FAILURE
}
