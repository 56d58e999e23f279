//! Whether a connection waits for its client, or for the server. hyper does not tell.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

/// What the parts of one connection have noted. A route may take its body to another thread.
#[derive(Debug, Default)]
pub(super) struct Activity {
    /// Routes and response bodies that are at work, less those that wait for their request's body.
    working: AtomicI32,
    /// Requests whose responses are not over.
    requests: AtomicI32,
    /// A request or a response has moved since the last look.
    pub has_moved: AtomicBool,
    /// Any input has come since the last look.
    pub has_heard: AtomicBool,
    pub has_client_spoken_last: AtomicBool,
    /// A write waits. The loop's own timeout tells a slow reader from one that has stopped.
    pub is_output_stuck: AtomicBool,
    pub is_http2: AtomicBool,
    pub is_shutting_down: AtomicBool,
    pub is_upgraded: AtomicBool,
}

impl Activity {
    /// Whether the server has waited for nothing but its client since the last look.
    pub fn take_silence(&self) -> bool {
        !self.has_moved.swap(false, Relaxed)
            && self.working.load(Relaxed) <= 0
            && !self.is_output_stuck.load(Relaxed)
            && !self.is_upgraded.load(Relaxed)
    }

    /// Whether no request is under way, or may be on its way in.
    pub fn take_quiet(&self) -> bool {
        // In HTTP/2 the client has the last word without asking for anything.
        let has_begun = self.has_client_spoken_last.load(Relaxed) && !self.is_http2.load(Relaxed);
        !self.has_heard.swap(false, Relaxed) && !has_begun && self.requests.load(Relaxed) == 0
    }
}

/// One part's term in the counts of an [`Activity`]. Dropping it takes that back.
#[derive(Debug)]
pub(super) struct Term {
    pub activity: Arc<Activity>,
    working: i32,
    requests: i32,
}

impl Term {
    /// For a request's route, and then its response.
    pub fn of_request(activity: Arc<Activity>) -> Self {
        activity.requests.fetch_add(1, Relaxed);
        let mut term = Self { activity, working: 0, requests: 1 };
        term.set(1);
        term
    }

    pub fn of_request_body(activity: Arc<Activity>) -> Self {
        Self { activity, working: 0, requests: 0 }
    }

    /// 1 while it is at work, -1 while it keeps its route waiting, and otherwise 0.
    #[inline]
    pub fn set(&mut self, working: i32) {
        if working != self.working {
            self.activity.working.fetch_add(working - self.working, Relaxed);
            self.activity.has_moved.store(true, Relaxed);
            self.working = working;
        }
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        self.set(0);
        self.activity.requests.fetch_sub(self.requests, Relaxed);
    }
}
