//! Senders on loops that are to be told when an inbox has room. They cannot block, as a thread can.

use super::lock;
use ioratio_core::{Error, Flag};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Weak};

/// A handle, whatever its task type.
pub(crate) trait RaisesFlags {
    fn raise(&self, flag: Flag);
}

/// Weak, since two loops that wait for each other must still be freed.
pub(crate) type Watcher = (Weak<dyn RaisesFlags + Send + Sync>, Flag);

pub(crate) struct RoomWatchers {
    list: Mutex<Vec<Watcher>>,
    /// The length of the list, so that a loop with none takes no lock.
    len: AtomicUsize,
}

impl RoomWatchers {
    pub const CAPACITY: usize = 256;

    pub fn new() -> Self {
        Self { list: Mutex::new(Vec::with_capacity(Self::CAPACITY)), len: AtomicUsize::new(0) }
    }

    /// Call with the inbox locked and full. The loop makes room under that lock and looks here
    /// afterwards, so it cannot miss the watcher.
    pub fn add(&self, watcher: Watcher) -> Result<(), Error> {
        let mut list = lock(&self.list);
        if list.iter().any(|(sender, flag)| sender.ptr_eq(&watcher.0) && *flag == watcher.1) {
            return Ok(());
        } else if list.len() == Self::CAPACITY {
            return Err(Error::Full);
        }
        list.push(watcher);
        self.len.store(list.len(), Relaxed);
        Ok(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len.load(Relaxed) == 0
    }

    /// Tells those that are there now, the oldest first.
    pub fn tell_all(&self) {
        for _ in 0..self.len.load(Relaxed) {
            let mut list = lock(&self.list);
            let Some((sender, flag)) = (!list.is_empty()).then(|| list.remove(0)) else { return };
            self.len.store(list.len(), Relaxed);
            // This may hold the last reference to a loop, and dropping that runs the user's code.
            drop(list);
            sender.upgrade().inspect(|sender| sender.raise(flag));
        }
    }
}
