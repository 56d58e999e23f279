//! Interleaving. Each peer's trial of a work is a thread, and one of them runs at a time.

use std::fs::read_to_string;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::Signal;
use rustix::thread::{CpuSet, UnshareFlags, sched_getaffinity, sched_setaffinity, unshare_unsafe};

use super::child::Child;
use super::report::{Sample, Table};
use crate::contract::{Job, Role};
use crate::peers::Peer;

#[derive(Clone, Copy)]
pub struct Plan {
    pub rounds: usize,
    /// How long one sample takes.
    pub window: Duration,
    pub jvm_warm_up: Duration,
    pub client_core: usize,
    pub server_core: usize,
}

impl Plan {
    pub fn new(quick: bool) -> Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
        let (Some(client_core), Some(server_core)) = (cores.next(), cores.next()) else {
            bail!("the benchmark needs two cores");
        };
        let (rounds, window, warm_up) = if quick { (3, 30, 500) } else { (7, 150, 4000) };
        let [window, jvm_warm_up] = [window, warm_up].map(Duration::from_millis);
        Ok(Self { rounds, window, jvm_warm_up, client_core, server_core })
    }

    /// CPU time that other processes, or other guests of the host, have taken from the two cores.
    /// Only a difference between two readings with no child alive means anything.
    pub fn foreign_seconds(self) -> Result<f64> {
        let sum = |line: &str, fields: &[usize]| {
            let words: Vec<_> = line.split(' ').collect();
            fields.iter().map(|&field| words[field].parse::<f64>()).sum::<Result<f64, _>>()
        };
        let names = [self.client_core, self.server_core].map(|core| format!("cpu{core} "));
        let mut ticks = 0.0;
        for line in read_to_string("/proc/stat")?.lines() {
            if names.iter().any(|name| line.starts_with(name)) {
                // All but idle and I/O wait.
                ticks += sum(line, &[1, 2, 3, 6, 7, 8])?;
            }
        }
        // User and system time, of this process and of its ended children.
        ticks -= sum(&read_to_string("/proc/self/stat")?, &[13, 14, 15, 16])?;
        Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
    }
}

pub fn cores(numbers: &[usize]) -> CpuSet {
    let mut set = CpuSet::new();
    numbers.iter().for_each(|&core| set.set(core));
    set
}

/// One peer's go at one work.
pub struct Trial {
    pub peer: &'static Peer,
    pub plan: Plan,
    role: Role,
    samples: Vec<Sample>,
    resume: Receiver<()>,
    paused: Sender<()>,
}

impl Trial {
    pub fn start(&self, size: usize) -> Result<Child> {
        let cores = cores(&[self.plan.server_core]);
        Child::start((self.peer.command)(self.peer, Job { role: self.role, size })?, cores)
    }

    pub fn warm_up(&self) -> Duration {
        if self.peer.on_jvm { self.plan.jvm_warm_up } else { self.plan.window / 3 }
    }

    /// Stops `children` while every other peer takes its turn.
    pub fn take_turns(&self, children: &[&Child]) -> Result<()> {
        // A loop stopped during its I/O would count the whole pause as I/O time.
        thread::sleep(Duration::from_millis(match self.role {
            Role::Share => 20,
            _ => 1,
        }));
        children.iter().try_for_each(|child| child.signal(Signal::STOP))?;
        self.paused.send(())?;
        self.resume.recv()?;
        children.iter().try_for_each(|child| child.signal(Signal::CONT))
    }

    pub fn record(&mut self, table: &'static Table, case: impl ToString, value: f64) {
        self.samples.push(Sample { table, peer: self.peer.name, case: case.to_string(), value });
    }

    fn run(mut self, measure: fn(&mut Self) -> Result<()>) -> Result<Vec<Sample>> {
        self.resume.recv()?;
        // Each trial gets a table of descriptors, and so the limit on them, to itself.
        // SAFETY: no descriptor passes between this thread and any other.
        unsafe { unshare_unsafe(UnshareFlags::FILES)? };
        sched_setaffinity(None, &cores(&[self.plan.client_core]))?;
        measure(&mut self)?;
        Ok(self.samples)
    }
}

/// Runs `measure` for each peer, passing from one to the next at every [`Trial::take_turns`].
pub fn interleave(
    peers: &[&'static Peer],
    role: Role,
    plan: Plan,
    measure: fn(&mut Trial) -> Result<()>,
) -> Vec<Result<Vec<Sample>>> {
    let (mut turns, mut threads) = (Vec::new(), Vec::new());
    for &peer in peers {
        let ((resume_sender, resume), (paused, paused_receiver)) = (channel(), channel());
        let trial = Trial { peer, plan, role, samples: Vec::new(), resume, paused };
        threads.push(thread::spawn(move || trial.run(measure).context(peer.name)));
        turns.push((resume_sender, paused_receiver));
    }
    while !turns.is_empty() {
        // No peer always goes first.
        turns.rotate_left(1);
        turns.retain(|(resume, paused)| resume.send(()).is_ok() && paused.recv().is_ok());
    }
    threads.into_iter().map(|thread| thread.join().expect("a trial panicked")).collect()
}
