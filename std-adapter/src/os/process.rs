//! A child process: how its end is noticed, how it is signalled, and how it leaves no zombie.

use crate::inbox::lock;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgid, getpid, kill_process, kill_process_group, waitid,
};
use std::io;
use std::os::fd::OwnedFd;
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;
use std::time::Duration;

const REAPER_POLL: Duration = Duration::from_millis(10);

/// Dropping it kills it, unless it has been reaped.
pub(crate) struct Process {
    pub child: Option<Child>,
    pid: Pid,
    status: Option<ExitStatus>,
}

impl Process {
    /// Also returns a descriptor that turns readable when the process exits.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, OwnedFd)> {
        // If the system has no such descriptor to give, the program must not run.
        let reserved = exit_descriptor(getpid())?;
        let child = command.spawn()?;
        drop(reserved);
        let pid = Pid::from_child(&child);
        let process = Self { child: Some(child), pid, status: None };
        Ok((process, exit_descriptor(pid)?))
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_nonzero().get() as u32
    }

    /// The leader of a group stays unreaped, so that its number still names that group.
    pub fn has_exited(&mut self) -> io::Result<bool> {
        if self.leads_group() {
            let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            return Ok(waitid(WaitId::Pid(self.pid), look)?.is_some());
        }
        Ok(self.reap()?.is_some())
    }

    fn leads_group(&self) -> bool {
        self.status.is_none() && getpgid(Some(self.pid)) == Ok(self.pid)
    }

    pub fn reap(&mut self) -> io::Result<Option<ExitStatus>> {
        self.status = self.child.as_mut().map_or(Ok(None), Child::try_wait)?;
        Ok(self.status)
    }

    pub fn signal(&mut self, signal: Signal) -> io::Result<()> {
        // An error means that somebody else has reaped it.
        let is_there = self.has_exited().is_ok() && self.status.is_none();
        let sent = match (is_there, self.leads_group()) {
            // Its number may be another process's by now.
            (false, _) => Ok(()),
            (true, true) => kill_process_group(self.pid, signal),
            (true, false) => kill_process(self.pid, signal),
        };
        Ok(sent?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.signal(Signal::KILL);
        if let (Ok(None), Some(child)) = (self.reap(), self.child.take()) {
            reap_later(child);
        }
    }
}

/// Even a killed process can take long to go, as when it waits for a disk. One thread looks after
/// all of them, for as long as there are any. If it cannot be had, the next child tries again.
fn reap_later(child: Child) {
    static DYING: Mutex<(Vec<Child>, bool)> = Mutex::new((Vec::new(), false));

    let reap = || loop {
        std::thread::sleep(REAPER_POLL);
        let (children, has_thread) = &mut *lock(&DYING);
        children.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if children.is_empty() {
            return *has_thread = false;
        }
    };
    let (children, has_thread) = &mut *lock(&DYING);
    children.push(child);
    *has_thread = *has_thread
        || std::thread::Builder::new().name("ioratio-reaper".into()).spawn(reap).is_ok();
}

#[cfg(target_os = "linux")]
fn exit_descriptor(pid: Pid) -> io::Result<OwnedFd> {
    Ok(rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?)
}

#[cfg(kqueue)]
fn exit_descriptor(pid: Pid) -> io::Result<OwnedFd> {
    match super::raw::queue_for_exit(pid) {
        // It has already exited. A pipe without a writer is readable too.
        Err(rustix::io::Errno::SRCH) => Ok(io::pipe()?.0.into()),
        queue => Ok(queue?),
    }
}
