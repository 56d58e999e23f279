//! The echo over TLS: requests, bulk, handshakes and idle memory.

use std::time::Instant;

use anyhow::Result;

use super::client::{Clients, Protocol};
use super::report::Against::Named;
use super::report::{Against, Table};
use super::trial::Trial;
use super::works::{bulk_cpu, request_cpus, serve, table};

const TOKIO: &[Against] = &[Named("tokio")];

static REQUEST: Table = table("Server CPU a TLS echo request, µs, by connections", TOKIO);
static BULK: Table = table("Server CPU in bulk TLS echo", TOKIO);
static HANDSHAKES: Table = table("Full TLS handshakes, each with one request", TOKIO);
static IDLE_BYTES: Table = table("Process memory for an idle TLS connection, bytes", TOKIO);

pub fn measure(trial: &mut Trial) -> Result<()> {
    request_cpus(trial, Protocol::TlsEcho, &REQUEST, &[1, 64])?;
    bulk_cpu(trial, Protocol::TlsEcho, &BULK, 1)?;
    handshakes(trial)?;
    idle_bytes(trial)
}

/// The client has more to compute than the server, so the server's CPU time says more than the rate.
fn handshakes(trial: &mut Trial) -> Result<()> {
    const AT_ONCE: usize = 16;
    let mut server = trial.start(4 * AT_ONCE)?;
    let address = server.address()?;
    Clients::connect(address, Protocol::TlsEcho, AT_ONCE)?;
    for _ in 0..trial.plan.rounds {
        trial.take_turns(&[&server])?;
        let (before, start, mut count) = (server.cpu_time()?, Instant::now(), 0.0);
        while start.elapsed() < trial.plan.window {
            Clients::connect(address, Protocol::TlsEcho, AT_ONCE)?;
            count += AT_ONCE as f64;
        }
        trial.record(&HANDSHAKES, "a second", count / start.elapsed().as_secs_f64());
        let cpu = server.cpu_time()? - before;
        trial.record(&HANDSHAKES, "a second of server CPU", count / cpu.as_secs_f64());
    }
    Ok(())
}

/// As for plain connections, the difference between two servers that are each sized to fit.
fn idle_bytes(trial: &mut Trial) -> Result<()> {
    let [few, many] = [300, 1300];
    let mut bytes = 0.0;
    for (count, sign) in [(few, -1.0), (many, 1.0)] {
        let (server, mut clients) = serve(trial, Protocol::TlsEcho, count, 1)?;
        // One by one, or the memory of many handshakes at once would stay with the allocator.
        (1..=count).try_for_each(|count| clients.grow_to(count))?;
        bytes += sign * server.anonymous_bytes()?;
    }
    trial.record(&IDLE_BYTES, "after one request", bytes / (many - few) as f64);
    Ok(())
}
