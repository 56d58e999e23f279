//! A child process as a stream that carries no bytes, and ends when the process has.
//!
//! Its descriptor turns readable when the process exits. Its end is held back while its output pipes
//! are open, and meanwhile the descriptor is not watched, or it would wake the loop in every turn.

use super::kind::Kind;
use super::process::Process;
use super::{Os, raw};
use ioratio_core::port::{Key, Medium};
use ioratio_core::{Error, Id, Interest};
use rustix::process::Signal;
use socket2::Socket;
use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::process::ExitStatus;

#[derive(Default)]
pub(super) struct Children {
    /// By the index of their key.
    processes: BTreeMap<usize, Entry>,
    /// For each open output pipe, its process.
    outputs: BTreeMap<usize, Key>,
}

struct Entry {
    child: Process,
    outputs: Vec<Key>,
    /// What the loop has asked for.
    interest: Interest,
    is_held_back: bool,
}

impl Os {
    pub(super) fn adopt_process(
        &mut self,
        key: Key,
        child: Process,
        exit: OwnedFd,
    ) -> Result<(), Error> {
        let entry =
            Entry { child, outputs: Vec::new(), interest: Interest::NONE, is_held_back: false };
        self.children.processes.insert(key.index(), entry);
        self.put(key, exit.into(), Kind::Process)
    }

    pub(super) fn adopt_pipe(
        &mut self,
        key: Key,
        pipe: OwnedFd,
        output_of: Option<Id>,
    ) -> Result<Medium, Error> {
        // Nobody else has this end.
        let descriptor = Socket::from(pipe);
        descriptor.set_nonblocking(true)?;
        #[cfg(target_vendor = "apple")]
        raw::forbid_sigpipe(&descriptor)?;
        self.put(key, descriptor, Kind::Pipe)?;
        let Some(process) = output_of.map(Key::of) else { return Ok(Medium::Writer) };
        self.process(process)?.outputs.push(key);
        self.children.outputs.insert(key.index(), process);
        Ok(Medium::Reader)
    }

    /// Reads a process's stream: nothing, until its end.
    pub(super) fn read_process(&mut self, key: Key) -> Result<usize, Error> {
        let entry = self.process(key)?;
        if !entry.child.has_exited()? {
            return Err(Error::WouldBlock);
        }
        if entry.outputs.is_empty() {
            return Ok(entry.child.reap().map(|_| 0)?);
        }
        let interest = entry.interest;
        if !std::mem::replace(&mut entry.is_held_back, true) && interest != Interest::NONE {
            self.poller.delete(self.socket(key)?)?;
        }
        Err(Error::WouldBlock)
    }

    /// Notes what the loop asks for. Returns whether the descriptor is to stay unwatched anyway.
    pub(super) fn holds_back(&mut self, key: Key, interest: Interest) -> bool {
        self.process(key).is_ok_and(|entry| {
            entry.interest = interest;
            entry.is_held_back
        })
    }

    /// `None` if it is no process, or still runs.
    pub(super) fn status_of(&mut self, key: Key) -> Option<ExitStatus> {
        self.process(key).ok()?.child.reap().ok()?
    }

    pub(super) fn is_running(&mut self, key: Key) -> bool {
        self.process(key).is_ok_and(|entry| matches!(entry.child.has_exited(), Ok(false)))
    }

    pub(super) fn ask_to_end(&mut self, key: Key) -> Result<(), Error> {
        Ok(self.process(key)?.child.signal(Signal::TERM)?)
    }

    /// A process or a pipe is being detached.
    pub(super) fn forget_of_child(&mut self, key: Key) {
        if let Some(entry) = self.children.processes.remove(&key.index()) {
            entry.outputs.iter().for_each(|pipe| _ = self.children.outputs.remove(&pipe.index()));
        }
        let Some(process) = self.children.outputs.remove(&key.index()) else { return };
        let Ok(entry) = self.process(process) else { return };
        entry.outputs.retain(|&pipe| pipe != key);
        if entry.outputs.is_empty() && std::mem::take(&mut entry.is_held_back) {
            let event = super::event(process, entry.interest);
            if let (true, Ok(exit)) = (event.readable, self.socket(process)) {
                // The pipe's own watch has just been given up, so there is room for this one.
                let _ = raw::watch(&self.poller, exit, event);
            }
        }
    }

    fn process(&mut self, key: Key) -> Result<&mut Entry, Error> {
        self.children.processes.get_mut(&key.index()).ok_or(Error::UnknownId)
    }
}
