//! What the driver asks of a peer, and the helpers with which a Rust peer answers.
//!
//! A peer is a child process started as `PROGRAM ROLE --size N`. Its first line of output is
//! `listening on ADDR` for a server and `ready` otherwise. It then answers each line of input with
//! one line of numbers, and exits at the end of its input. Times are nanoseconds.

use std::io::stdin;
use std::net::TcpListener;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

/// How many tasks resubmit themselves in a busy server.
pub const BUSY_TASKS: usize = 128;
/// The delay of the timer whose lateness is measured.
pub const SHORT_DELAY: Duration = Duration::from_micros(200);
/// The most that a server reads at once.
pub const READ_BYTES: usize = 64 * 1024;
/// The most events that a server takes from one wait.
pub const EVENTS: usize = 1024;
/// The driver moves the thread of this name to the other core.
pub const PRODUCER: &str = "producer";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Role {
    /// Echoes TCP for up to `size` connections. A peer with a collected heap answers `heap` with
    /// the bytes in use after a collection.
    Echo,
    /// Serves the examples' axum router for up to `size` connections.
    Axum,
    /// Echoes over TLS for up to `size` connections, with the shared [certificate](crate::certificate).
    Tls,
    /// Echoes beside [`BUSY_TASKS`] tasks, with the peer's own scheduling. `set TASK READ RATIO`
    /// changes the settings in [`busy`]; that and `tasks` are answered with the tasks run so far
    /// and a clock reading.
    Busy,
    /// As `Busy`, but it serves the axum router, and the tasks are futures.
    BusyAxum,
    /// As `Busy`, but with futures, and each request spawns one and awaits it.
    Hop,
    /// As `Busy`, but one more task is a part of its own. `tasks` also gives the count of that one.
    Parts,
    /// Relays what each odd connection sends to the next one.
    Relay,
    /// As `Busy`, but each read costs its set time and the loop follows the set I/O ratio.
    Share,
    /// `run N`: `size` tasks each post a successor until N have run. Answers the time taken.
    Local,
    /// Answers `spawn N`, `wake N` and `yield N` with the time taken for N of that
    /// [operation](crate::peers::futures::Operation), on `size` futures at a time.
    Futures,
    /// `run N`: a thread named [`PRODUCER`] submits N tasks and waits until all have run.
    /// A bounded queue holds `size`. Answers the time taken.
    Submit,
    /// Keeps `size` timers pending, and answers `cancel N`, `reset N` and `postpone N` with the
    /// time taken for N of that [`TimerOperation`].
    Timers,
    /// `run N`: waits for N timers of [`SHORT_DELAY`], one by one. Answers how late each was.
    Lateness,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Job {
    pub role: Role,
    #[arg(long)]
    pub size: usize,
}

impl Job {
    pub fn arguments(self) -> [String; 3] {
        let role = self.role.to_possible_value().expect("no role is hidden");
        [role.get_name().into(), "--size".into(), self.size.to_string()]
    }
}

fn answer(mut reply: impl FnMut(&str, &[u64]) -> Result<Vec<u64>>) -> Result<()> {
    for line in stdin().lines() {
        let line = line?;
        let mut words = line.split_whitespace();
        let verb = words.next().context("an empty question")?;
        let numbers: Vec<u64> = words.map(str::parse).collect::<Result<_, _>>()?;
        let replies: Vec<_> = reply(verb, &numbers)?.iter().map(u64::to_string).collect();
        println!("{}", replies.join(" "));
    }
    Ok(())
}

/// Answers questions of the form `VERB N`.
fn answer_counts(mut reply: impl FnMut(&str, u64) -> Result<Vec<u64>>) -> Result<()> {
    println!("ready");
    answer(|verb, numbers| reply(verb, *numbers.first().context("no count")?))
}

/// Answers on a thread of its own, which ends the process.
fn answer_aside(name: &str, answering: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    thread::Builder::new().name(name.into()).spawn(|| {
        let result = answering().inspect_err(|error| eprintln!("{error:#}"));
        process::exit(result.is_err().into())
    })?;
    Ok(())
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Vec<u64>> {
    let start = Instant::now();
    work()?;
    Ok(vec![start.elapsed().as_nanos() as u64])
}

/// Binds a non-blocking listener and [`announce`]s it. Accepted sockets inherit its no-delay.
pub fn listen() -> Result<TcpListener> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    rustix::net::listen(&listener, 4096)?;
    rustix::net::sockopt::set_tcp_nodelay(&listener, true)?;
    announce(listener.local_addr()?)?;
    Ok(listener)
}

/// Prints a server's first line and answers its questions from then on.
pub fn announce(address: std::net::SocketAddr) -> Result<()> {
    println!("listening on {address}");
    answer_aside("questions", || {
        let start = Instant::now();
        answer(|verb, numbers| {
            match (verb, numbers) {
                ("set", &[task, read, ratio]) => busy::set(task, read, ratio),
                ("tasks", []) => {}
                _ => bail!("unknown question: {verb}"),
            }
            Ok(vec![TASKS_RUN.get(), start.elapsed().as_nanos() as u64, LONE_TASKS_RUN.get()])
        })
    })
}

/// A count that one thread writes, alone in its cache line.
#[repr(align(128))]
pub struct Counter(AtomicU64);

impl Counter {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn get(&self) -> u64 {
        self.0.load(std::sync::atomic::Ordering::Acquire)
    }

    pub fn set(&self, count: u64) {
        self.0.store(count, std::sync::atomic::Ordering::Release);
    }
}

static TASKS_RUN: Counter = Counter::new();
static LONE_TASKS_RUN: Counter = Counter::new();

/// The body of a submitted task, whose payload is 1.
pub fn count_task(payload: u64) {
    TASKS_RUN.set(TASKS_RUN.get() + payload);
}

/// The work and the settings of the `Busy` and `Share` roles.
pub mod busy {
    use super::*;

    static TASK_NANOS: AtomicU64 = AtomicU64::new(1_000);
    static READ_NANOS: AtomicU64 = AtomicU64::new(0);
    static IO_RATIO: AtomicU64 = AtomicU64::new(50);

    pub(super) fn set(task_nanos: u64, read_nanos: u64, io_ratio: u64) {
        TASK_NANOS.store(task_nanos, Relaxed);
        READ_NANOS.store(read_nanos, Relaxed);
        IO_RATIO.store(io_ratio, Relaxed);
    }

    fn spin(nanos: &AtomicU64) {
        let end = Instant::now() + Duration::from_nanos(nanos.load(Relaxed));
        while Instant::now() < end {}
    }

    /// The body of a busy task.
    pub fn task() {
        spin(&TASK_NANOS);
        count_task(1);
    }

    /// A busy task as a future. On tokio that is cheaper than `yield_now`, whose deferred wake-up
    /// would also take the LIFO slot.
    pub fn future(is_lone: bool) -> impl Future<Output = ()> + Send {
        std::future::poll_fn(move |cx| {
            task();
            LONE_TASKS_RUN.set(LONE_TASKS_RUN.get() + u64::from(is_lone));
            cx.waker().wake_by_ref();
            std::task::Poll::Pending
        })
    }

    /// What a `Share` server does for each read.
    pub fn read() {
        spin(&READ_NANOS);
    }

    /// The ratio that a `Share` server follows. It changes while the server runs.
    pub fn io_ratio() -> u8 {
        IO_RATIO.load(Relaxed) as u8
    }
}

/// Plays `Local`: `run` is given the number of tasks to run.
pub fn answer_local(mut run: impl FnMut(u64) -> Result<()>) -> Result<()> {
    answer_counts(|_, count| timed(|| run(count)))
}

/// Plays `Futures`: `run` is given the verb and the count.
pub fn answer_futures(mut run: impl FnMut(&str, u64) -> Result<()>) -> Result<()> {
    answer_counts(|verb, count| timed(|| run(verb, count)))
}

/// Plays `Submit` on a new thread and returns. The caller then runs its loop, which passes each
/// payload given to `submit` on to [`count_task`].
pub fn answer_submit(mut submit: impl FnMut(u64) -> Result<()> + Send + 'static) -> Result<()> {
    answer_aside(PRODUCER, move || {
        answer_counts(|_, count| {
            let goal = TASKS_RUN.get() + count;
            timed(|| {
                (0..count).try_for_each(|_| submit(1))?;
                while TASKS_RUN.get() < goal {
                    std::hint::spin_loop();
                }
                Ok(())
            })
        })
    })
}

/// Plays `Lateness`: `wait_until` returns the time at which a timer with that deadline fired.
pub fn answer_lateness(mut wait_until: impl FnMut(Instant) -> Result<Instant>) -> Result<()> {
    let mut lateness = || {
        let deadline = Instant::now() + SHORT_DELAY;
        let late = wait_until(deadline)?.checked_duration_since(deadline);
        Ok(late.context("a timer fired early")?.as_nanos() as u64)
    };
    answer_counts(|_, count| (0..count).map(|_| lateness()).collect())
}

/// One step of the `Timers` role. Delays count from one instant, which the peer takes at its start.
pub enum TimerOperation {
    /// Schedule one more timer, then cancel it.
    Cancel(Duration),
    /// Move the pending timer with this index.
    Reset(usize, Duration),
}

/// Delays of 70 to 140 minutes, in the same order for every peer.
pub struct Delays {
    random: u32,
    latest: Duration,
    index: usize,
    pending: usize,
}

impl Delays {
    pub fn new(pending: usize) -> Self {
        let latest = Duration::from_millis(2 << 22);
        Self { random: 1, latest, index: 0, pending }
    }

    pub fn random(&mut self) -> Duration {
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        Duration::from_millis((1 << 22) + u64::from(self.random >> 10))
    }

    /// Later than all before it, as when an idle timeout is pushed back.
    fn rising(&mut self) -> Duration {
        self.latest += Duration::from_micros(1);
        self.latest
    }

    fn next_index(&mut self) -> usize {
        self.index = if self.index + 1 == self.pending { 0 } else { self.index + 1 };
        self.index
    }
}

/// Plays `Timers`. `run` applies every operation of the batch that it is given.
pub fn answer_timers(mut delays: Delays, mut run: impl FnMut(Batch) -> Result<()>) -> Result<()> {
    answer_counts(|verb, left| {
        let kind = match verb {
            "cancel" => BatchKind::Cancel,
            "reset" => BatchKind::Reset,
            "postpone" => BatchKind::Postpone,
            _ => bail!("unknown question: {verb}"),
        };
        let delays = &mut delays;
        timed(|| run(Batch { kind, left, delays }))
    })
}

enum BatchKind {
    Cancel,
    Reset,
    Postpone,
}

pub struct Batch<'a> {
    kind: BatchKind,
    left: u64,
    delays: &'a mut Delays,
}

impl Iterator for Batch<'_> {
    type Item = TimerOperation;

    fn next(&mut self) -> Option<TimerOperation> {
        self.left = self.left.checked_sub(1)?;
        let delays = &mut *self.delays;
        Some(match self.kind {
            BatchKind::Cancel => TimerOperation::Cancel(delays.random()),
            BatchKind::Reset => TimerOperation::Reset(delays.next_index(), delays.random()),
            BatchKind::Postpone => TimerOperation::Reset(delays.next_index(), delays.rising()),
        })
    }
}
