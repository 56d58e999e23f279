//! A peer's process, seen from outside.

use std::fs::{self, DirEntry};
use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{self, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::contract::PRODUCER;

const PATIENCE: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

/// A process that talks in lines, and dies with this value or with the thread that started it.
pub struct Child {
    process: process::Child,
    output: BufReader<ChildStdout>,
}

impl Child {
    pub fn start(mut command: Command, cores: CpuSet) -> Result<Self> {
        let prepare = move || {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            Ok(sched_setaffinity(None, &cores)?)
        };
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(prepare) };
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process =
            spawned.with_context(|| format!("starting {:?}", command.get_program()))?;
        let output = BufReader::new(process.stdout.take().expect("it was piped"));
        Ok(Self { process, output })
    }

    pub fn line(&mut self) -> Result<String> {
        if self.output.buffer().is_empty() {
            let mut output = [PollFd::new(self.output.get_ref(), PollFlags::IN)];
            ensure!(poll(&mut output, Some(&PATIENCE))? > 0, "no answer in a minute");
        }
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "the process ended");
        Ok(line.trim().into())
    }

    /// Reads a server's first line.
    pub fn address(&mut self) -> Result<SocketAddr> {
        let line = self.line()?;
        let address = line.strip_prefix("listening on ").and_then(|address| address.parse().ok());
        address.with_context(|| format!("unexpected first line: {line}"))
    }

    pub fn ask(&mut self, question: &str) -> Result<Vec<f64>> {
        let input = self.process.stdin.as_mut().expect("it was piped");
        input.write_all(format!("{question}\n").as_bytes())?;
        let line = self.line()?;
        match line.split_whitespace().map(str::parse).collect() {
            Ok(numbers) if !line.is_empty() => Ok(numbers),
            _ => bail!("asked `{question}`, got `{line}`"),
        }
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.process), signal)?)
    }

    /// The `/proc` folder of each thread whose name is `wanted`.
    fn threads(&self, wanted: fn(&str) -> bool) -> Result<Vec<DirEntry>> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id()))?;
        let mut threads = threads.collect::<Result<Vec<_>, _>>()?;
        threads.retain(|thread| {
            fs::read_to_string(thread.path().join("comm")).is_ok_and(|name| wanted(name.trim()))
        });
        Ok(threads)
    }

    pub fn move_producer(&self, core: &CpuSet) -> Result<()> {
        let producer =
            self.threads(|name| name == PRODUCER)?.pop().context("no producer thread")?;
        let id = Pid::from_raw(producer.file_name().to_string_lossy().parse()?);
        Ok(sched_setaffinity(id, core)?)
    }

    /// User and system time of its threads, less a JVM's compilers, which in time fall silent.
    pub fn cpu_time(&self) -> Result<Duration> {
        // The count lags while a thread runs, so give a server time to fall asleep.
        std::thread::sleep(Duration::from_micros(200));
        let mut nanos = 0;
        for thread in self.threads(|name| !name.contains("CompilerThre"))? {
            let statistics = fs::read_to_string(thread.path().join("schedstat"))?;
            nanos += statistics.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanos))
    }

    /// Resident memory that no file backs.
    pub fn anonymous_bytes(&self) -> Result<f64> {
        let totals = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.process.id()))?;
        let kib = totals.split_whitespace().skip_while(|&word| word != "Anonymous:").nth(1);
        Ok(kib.context("no anonymous memory is listed")?.parse::<f64>()? * 1024.0)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
