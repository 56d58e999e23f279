//! How a request to shut down gets from any loop of a group to all of them.
//!
//! The acceptor is told first, and the workers only once it has handed them all that it accepted. A
//! worker that is shutting down takes no more connections, so those would be lost.

use crate::inbox::{Handle, lock};
use ioratio_core::Shutdown;
use ioratio_core::port::InboxExt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub(super) struct GroupShutdown {
    stage: Mutex<Stage>,
    tell_workers: Box<dyn Fn(Shutdown) + Send + Sync>,
}

enum Stage {
    Serving,
    HandingOver { request: Shutdown, since: Instant },
    WorkersTold,
}

impl GroupShutdown {
    pub fn new<T: Send>(acceptor: &Handle<()>, workers: &[Handle<T>]) -> Arc<Self> {
        // Weak, since each of the loops holds this.
        let first = Arc::downgrade(acceptor.shared());
        let rest = Vec::from_iter(workers.iter().map(|worker| Arc::downgrade(worker.shared())));
        let tell_workers = Box::new(move |request| {
            rest.iter().filter_map(|it| it.upgrade()).for_each(|it| it.request_shutdown(request));
        });
        let this = Arc::new(Self { stage: Mutex::new(Stage::Serving), tell_workers });
        let shared = this.clone();
        let relay = Arc::new(move |request| {
            shared.note(request);
            first.upgrade().inspect(|acceptor| acceptor.request_shutdown(request));
        });
        for slot in workers.iter().map(|it| &it.shared().group).chain([&acceptor.shared().group]) {
            slot.get_or_init(|| relay.clone());
        }
        this
    }

    fn note(&self, new: Shutdown) {
        let mut stage = lock(&self.stage);
        match &mut *stage {
            Stage::Serving => *stage = Stage::HandingOver { request: new, since: Instant::now() },
            Stage::HandingOver { request, .. } => *request = request.merged_with(new),
            Stage::WorkersTold => (self.tell_workers)(new),
        }
    }

    /// The acceptor has nothing left to hand over.
    pub fn release_workers(&self) {
        let before = std::mem::replace(&mut *lock(&self.stage), Stage::WorkersTold);
        if let Stage::HandingOver { request, since } = before {
            (self.tell_workers)(request.shortened_by(since.elapsed()));
        }
    }
}
