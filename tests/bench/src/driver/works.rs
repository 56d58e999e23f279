//! What is measured, and against which peer.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::child::Child;
use super::client::{Clients, Protocol};
use super::report::Against::{Best, Named};
use super::report::{Against, Table, quantile};
use super::trial::{Trial, cores};
use super::{crowd, tls};
use crate::certificate;
use crate::contract::Role;
use crate::peers::LIMIT;

pub struct Work {
    pub name: &'static str,
    pub role: Role,
    pub measure: fn(&mut Trial) -> Result<()>,
    /// Why the work cannot run here, if so.
    pub obstacle: fn() -> Option<&'static str>,
}

const fn work(name: &'static str, role: Role, measure: fn(&mut Trial) -> Result<()>) -> Work {
    Work { name, role, measure, obstacle: || None }
}

pub const WORKS: &[Work] = &[
    work("busy", Role::Busy, busy),
    work("crowd", Role::Busy, crowd::echo),
    work("hop", Role::Hop, hop),
    work("parts", Role::Parts, parts),
    work("share", Role::Share, share),
    work("echo", Role::Echo, echo),
    work("axum", Role::Axum, axum),
    work("busy-axum", Role::BusyAxum, crowd::axum),
    Work {
        obstacle: || certificate::files().is_err().then_some("it needs openssl"),
        ..work("tls", Role::Tls, tls::measure)
    },
    work("bulk", Role::Echo, bulk),
    work("relay", Role::Relay, relay),
    work("idle", Role::Echo, idle),
    work("local", Role::Local, local),
    work("futures", Role::Futures, futures),
    work("submit", Role::Submit, submit),
    work("timers", Role::Timers, timers),
    work("lateness", Role::Lateness, lateness),
];

pub const TASK_MICROS: [u32; 4] = [1, 10, 100, 1000];
pub const SHARE_TASK_MICROS: [u32; 2] = [10, 100];
pub const RATIOS: [u32; 5] = [10, 30, 50, 70, 90];
/// For each peer. All the peers of a work hold theirs at once, in the kernel's memory.
pub const MOST_CONNECTIONS: usize = 4000;
/// 10,000 requests a second, which every peer sustains at one connection.
const INTERVAL: Duration = Duration::from_micros(100);

pub const fn table(title: &'static str, against: &'static [Against]) -> Table {
    Table { title, against }
}

const BUSY_RIVALS: &[Against] =
    &[Named(LIMIT), Named("tokio"), Named("tokio-lifo"), Named("glommio"), Named("netty")];
const LIMIT_AND_BEST: &[Against] = &[Named(LIMIT), Best];

pub static MEDIAN_TIME: Table =
    table("Median request time beside 128 busy tasks, µs, by task cost", BUSY_RIVALS);
static P99_TIME: Table =
    table("p99 request time beside 128 busy tasks, µs, by task cost", BUSY_RIVALS);
static RATE: Table = table("Requests answered a second, of 1,000 wanted, by task cost", &[]);
static TASKS_ALONE: Table = table("Tasks a millisecond with no client, by task cost", BUSY_RIVALS);
static TASKS_KEPT: Table = table("Task throughput kept with the client, %, by task cost", &[]);
pub static SHARES: [Table; 2] = [
    table("Measured I/O share with tasks of 10 µs, %, by set ratio", &[]),
    table("Measured I/O share with tasks of 100 µs, %, by set ratio", &[]),
];
static ECHO: Table = table("Server CPU an echo request, µs, by connections", LIMIT_AND_BEST);
static AXUM: Table = table("Server CPU a request to axum, µs, by connections", &[Named("tokio")]);
static HOP: Table =
    table("Median request time with one hop beside 128 busy futures of 100 µs", BUSY_RIVALS);
static PARTS: Table = table("Time for a part with one busy future, beside a part with 128", &[]);
static RELAY: Table = table("Server CPU in a relay", &[Best]);
static BULK: Table = table("Server CPU in bulk echo", LIMIT_AND_BEST);
static IDLE_BYTES: Table = table("Process memory for an idle connection", &[Best]);
static IDLE_CPU: Table =
    table("Server CPU a request on one connection, µs, by open connections", LIMIT_AND_BEST);
static LOCAL: Table = table("Post and run a local task, ns, by tasks queued", LIMIT_AND_BEST);
static FUTURES: Table = table("Spawning and waking futures, ns", &[Best]);
static SUBMIT: Table = table("Submit a task from another thread", LIMIT_AND_BEST);
static TIMERS: [(&str, Table); 3] = [
    ("cancel", table("Schedule and cancel a timer, ns, by timers pending", LIMIT_AND_BEST)),
    ("reset", table("Reset a timer to a random deadline, ns, by timers pending", LIMIT_AND_BEST)),
    (
        "postpone",
        table("Reset a timer to the latest deadline, ns, by timers pending", LIMIT_AND_BEST),
    ),
];
static LATENESS: Table =
    table("Lateness of a 200 µs timer, µs", &[Named("calloop"), Named("tokio"), Named("netty")]);

pub fn task_cost(micros: u32) -> String {
    format!("{micros} µs")
}

/// Starts a server for `capacity` connections, opens `count`, and warms it up.
pub fn serve(
    trial: &Trial,
    protocol: Protocol,
    capacity: usize,
    count: usize,
) -> Result<(Child, Clients)> {
    let mut server = trial.start(capacity)?;
    let mut clients = Clients::connect(server.address()?, protocol, count)?;
    clients.paced(count, Duration::ZERO, trial.warm_up())?;
    Ok((server, clients))
}

/// Tasks a millisecond while `load` runs.
pub fn task_rate(server: &mut Child, load: impl FnOnce() -> Result<()>) -> Result<f64> {
    let before = server.ask("tasks")?;
    load()?;
    let after = server.ask("tasks")?;
    Ok((after[0] - before[0]) / (after[1] - before[1]) * 1e6)
}

/// Returns once the server has left its I/O behind, where it must not be stopped.
pub fn wait_for_a_task(server: &mut Child) -> Result<()> {
    let (start, before) = (Instant::now(), server.ask("tasks")?[0]);
    while server.ask("tasks")?[0] == before {
        ensure!(start.elapsed().as_secs() < 10, "the tasks have stopped");
        sleep(Duration::from_micros(200));
    }
    Ok(())
}

fn busy(trial: &mut Trial) -> Result<()> {
    let (mut server, mut client) = serve(trial, Protocol::Echo, 1, 1)?;
    let (window, interval) = (trial.plan.window, Duration::from_millis(1));
    for micros in TASK_MICROS {
        let case = task_cost(micros);
        server.ask(&format!("set {} 0 50", micros * 1000))?;
        for _ in 0..trial.plan.rounds {
            wait_for_a_task(&mut server)?;
            trial.take_turns(&[&server])?;
            let alone = task_rate(&mut server, || {
                sleep(window / 2);
                Ok(())
            })?;
            // The first request meets a cold server, and would be a slow peer's median.
            client.paced(1, interval, Duration::ZERO)?;
            let (mut times, start) = (Vec::new(), Instant::now());
            let loaded = task_rate(&mut server, || {
                times = client.paced(1, interval, window)?;
                Ok(())
            })?;
            trial.record(&MEDIAN_TIME, &case, quantile(&times, 0.5));
            trial.record(&P99_TIME, &case, quantile(&times, 0.99));
            trial.record(&RATE, &case, times.len() as f64 / start.elapsed().as_secs_f64());
            trial.record(&TASKS_ALONE, &case, alone);
            trial.record(&TASKS_KEPT, &case, 100.0 * loaded / alone);
        }
    }
    Ok(())
}

fn hop(trial: &mut Trial) -> Result<()> {
    let (mut server, mut client) = serve(trial, Protocol::Echo, 1, 1)?;
    server.ask("set 100000 0 50")?;
    for _ in 0..trial.plan.rounds {
        wait_for_a_task(&mut server)?;
        trial.take_turns(&[&server])?;
        let times = client.paced(1, Duration::from_millis(1), trial.plan.window)?;
        trial.record(&HOP, "µs", quantile(&times, 0.5));
    }
    Ok(())
}

fn parts(trial: &mut Trial) -> Result<()> {
    let mut server = trial.start(1)?;
    server.address()?;
    server.ask("set 100000 0 50")?;
    for _ in 0..trial.plan.rounds {
        trial.take_turns(&[&server])?;
        let before = server.ask("tasks")?;
        sleep(trial.plan.window);
        let after = server.ask("tasks")?;
        trial.record(&PARTS, "%", 100.0 * (after[2] - before[2]) / (after[0] - before[0]));
    }
    Ok(())
}

fn share(trial: &mut Trial) -> Result<()> {
    // A read outlasts the gap between writes, so the server never runs out of ready sockets.
    // With no gap, segments would pile up and make each turn longer than the last.
    const READ_NANOS: u32 = 40_000;
    const GAP: Duration = Duration::from_micros(25);
    let (mut server, clients) = serve(trial, Protocol::Echo, 16, 16)?;
    let window = trial.plan.window;
    for (micros, table) in SHARE_TASK_MICROS.into_iter().zip(&SHARES) {
        for ratio in RATIOS {
            server.ask(&format!("set {} {READ_NANOS} {ratio}", micros * 1000))?;
            for _ in 0..trial.plan.rounds {
                trial.take_turns(&[&server])?;
                clients.flood(GAP, window / 10)?;
                let rate = task_rate(&mut server, || clients.flood(GAP, window))?;
                trial.record(table, ratio, 100.0 - rate * f64::from(micros) / 10.0);
            }
        }
    }
    Ok(())
}

/// Microseconds of the server's CPU for each request, at the fixed rate.
fn request_cpu(
    server: &Child,
    clients: &mut Clients,
    active: usize,
    window: Duration,
) -> Result<f64> {
    clients.paced(active, INTERVAL, window / 10)?;
    let before = server.cpu_time()?;
    let requests = clients.paced(active, INTERVAL, window)?.len();
    Ok((server.cpu_time()? - before).as_secs_f64() * 1e6 / requests as f64)
}

pub fn request_cpus(
    trial: &mut Trial,
    protocol: Protocol,
    table: &'static Table,
    counts: &[usize],
) -> Result<()> {
    let (server, mut clients) = serve(trial, protocol, counts[counts.len() - 1], 1)?;
    for &count in counts {
        clients.grow_to(count)?;
        clients.paced(count, Duration::ZERO, trial.warm_up() / 5)?;
        for _ in 0..trial.plan.rounds {
            trial.take_turns(&[&server])?;
            trial.record(
                table,
                count,
                request_cpu(&server, &mut clients, count, trial.plan.window)?,
            );
        }
    }
    Ok(())
}

fn echo(trial: &mut Trial) -> Result<()> {
    request_cpus(trial, Protocol::Echo, &ECHO, &[1, 64, 400, MOST_CONNECTIONS])
}

fn axum(trial: &mut Trial) -> Result<()> {
    request_cpus(trial, Protocol::Http, &AXUM, &[1, 64])
}

fn bulk(trial: &mut Trial) -> Result<()> {
    bulk_cpu(trial, Protocol::Echo, &BULK, 1)
}

fn relay(trial: &mut Trial) -> Result<()> {
    bulk_cpu(trial, Protocol::Echo, &RELAY, 2)
}

pub fn bulk_cpu(
    trial: &mut Trial,
    protocol: Protocol,
    table: &'static Table,
    connections: usize,
) -> Result<()> {
    let mut server = trial.start(connections)?;
    let client = Clients::open(server.address()?, protocol, connections)?;
    client.bulk(trial.warm_up())?;
    for _ in 0..trial.plan.rounds {
        trial.take_turns(&[&server])?;
        let before = server.cpu_time()?;
        let kib = client.bulk(trial.plan.window)? as f64 / 1024.0;
        trial.record(table, "ns a KiB", (server.cpu_time()? - before).as_secs_f64() * 1e9 / kib);
    }
    Ok(())
}

/// Two servers, each sized for its connections, so that a table allocated in advance counts too.
fn idle(trial: &mut Trial) -> Result<()> {
    let (counts, mut servers, mut bytes) = ([400, MOST_CONNECTIONS], Vec::new(), Vec::new());
    for count in counts {
        let (mut server, mut clients) = serve(trial, Protocol::Echo, count, 1)?;
        clients.grow_to(count)?;
        bytes.push(if trial.peer.on_jvm {
            server.ask("heap")?[0]
        } else {
            server.anonymous_bytes()?
        });
        servers.push((server, clients));
    }
    trial.record(&IDLE_BYTES, "bytes", (bytes[1] - bytes[0]) / (counts[1] - counts[0]) as f64);
    for _ in 0..trial.plan.rounds {
        trial.take_turns(&[&servers[0].0, &servers[1].0])?;
        for ((server, clients), count) in servers.iter_mut().zip(counts) {
            trial.record(&IDLE_CPU, count, request_cpu(server, clients, 1, trial.plan.window)?);
        }
    }
    Ok(())
}

fn start_ready(trial: &Trial, size: usize) -> Result<Child> {
    let mut child = trial.start(size)?;
    let line = child.line()?;
    ensure!(line == "ready", "unexpected first line: {line}");
    Ok(child)
}

/// Records nanoseconds an operation. Warming up also finds how many fill half a window.
fn operations(
    trial: &mut Trial,
    child: &mut Child,
    verb: &str,
    table: &'static Table,
    case: &str,
) -> Result<()> {
    let (start, wanted_nanos) = (Instant::now(), trial.plan.window.as_nanos() as f64 / 2.0);
    let mut count = 16.0_f64;
    loop {
        let nanos = child.ask(&format!("{verb} {count}"))?[0];
        count = (count * (wanted_nanos / nanos).min(8.0)).ceil();
        if nanos > wanted_nanos / 8.0 && start.elapsed() > trial.warm_up() / 3 {
            break;
        }
    }
    for _ in 0..trial.plan.rounds {
        trial.take_turns(&[child])?;
        trial.record(table, case, child.ask(&format!("{verb} {count}"))?[0] / count);
    }
    Ok(())
}

fn local(trial: &mut Trial) -> Result<()> {
    for size in [128, 1280] {
        let mut child = start_ready(trial, size)?;
        operations(trial, &mut child, "run", &LOCAL, &size.to_string())?;
    }
    Ok(())
}

fn futures(trial: &mut Trial) -> Result<()> {
    let mut child = start_ready(trial, 128)?;
    let cases = [("spawn", "spawn and join"), ("wake", "wake another"), ("yield", "wake itself")];
    cases.iter().try_for_each(|(verb, case)| operations(trial, &mut child, verb, &FUTURES, case))
}

fn submit(trial: &mut Trial) -> Result<()> {
    let mut child = start_ready(trial, 4096)?;
    child.move_producer(&cores(&[trial.plan.client_core]))?;
    operations(trial, &mut child, "run", &SUBMIT, "ns a task")
}

fn timers(trial: &mut Trial) -> Result<()> {
    let largest = trial.peer.largest_size;
    for size in [100_000, 1_000_000].into_iter().filter(|&size| size <= largest) {
        let mut child = start_ready(trial, size)?;
        for (verb, table) in &TIMERS {
            operations(trial, &mut child, verb, table, &size.to_string())?;
        }
    }
    Ok(())
}

fn lateness(trial: &mut Trial) -> Result<()> {
    let mut child = start_ready(trial, 1)?;
    let question = format!("run {}", trial.plan.window.as_millis());
    child.ask(&question)?;
    for _ in 0..trial.plan.rounds {
        trial.take_turns(&[&child])?;
        let nanos = child.ask(&question)?;
        trial.record(&LATENESS, "median", quantile(&nanos, 0.5) / 1e3);
        trial.record(&LATENESS, "p99", quantile(&nanos, 0.99) / 1e3);
    }
    Ok(())
}
