//! Graceful shutdown, and the end of the loop.

use super::Reactor;
use super::tasks::Allowance;
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::log::log;
use crate::base::time::{Instant, Nanos};
use crate::inbox::any::AnyInbox;
use crate::inbox::queue::Shutdown;
use crate::inbox::signals::{LoopState, Pending};
use crate::reactor::client::Client;
use crate::reactor::core::Core;
use crate::reactor::report::Report;

/// How often a shutdown that is past its time, and waits only for output, looks whether any is left.
const SENDING_LOOK: Nanos = Nanos::millis(50);

pub(super) struct Ending {
    quiet_period: Nanos,
    deadline: Instant,
    /// A deadline that counts only once no output waits.
    deadline_unless_sending: Instant,
    pub last_task: Instant,
    /// When the shutdown can next end with nothing else happening.
    next_check: Instant,
    pub report: Report,
}

impl Default for Ending {
    fn default() -> Self {
        Self {
            quiet_period: Nanos::FOREVER,
            deadline: Instant::NEVER,
            deadline_unless_sending: Instant::NEVER,
            last_task: Instant::ZERO,
            next_check: Instant::NEVER,
            report: Report::default(),
        }
    }
}

impl Ending {
    pub fn next_check(&self) -> Instant {
        self.next_check
    }

    /// Takes a request into account. Returns whether it brings the end nearer.
    fn hasten(&mut self, request: Shutdown, now: Instant) -> bool {
        let before = (self.quiet_period, self.deadline);
        self.quiet_period = self.quiet_period.min(request.quiet_period);
        self.deadline = self.deadline.min(now.after(request.timeout));
        self.deadline_unless_sending =
            self.deadline_unless_sending.min(now.after(request.timeout_unless_sending));
        before != (self.quiet_period, self.deadline)
    }
}

impl<C: Client> Reactor<C> {
    pub(super) fn check_shutdown(&mut self) {
        let Core { control, .. } = &self.core;
        if self.pending.has(Pending::SHUTDOWN)
            | control.request.is_some()
            | (control.state == LoopState::ShuttingDown)
        {
            self.continue_shutdown();
        }
    }

    pub(super) fn is_asked_to_end(&mut self) -> bool {
        let Self { core, inbox, .. } = self;
        let is_asked =
            core.control.request.is_some() || inbox.signals().state() >= LoopState::ShuttingDown;
        // A permit that is dropped announces the same, in case a shutdown waits for it.
        self.pending.remove(Pending::SHUTDOWN);
        if is_asked {
            self.pending.insert(Pending::SHUTDOWN);
        }
        is_asked
    }

    #[cold]
    fn continue_shutdown(&mut self) {
        self.pending.remove(Pending::SHUTDOWN);
        self.report_failed_jobs();
        let Self { core: Core { control, .. }, inbox, .. } = self;
        let (sent, tasks_in_inbox, jobs) = inbox.lock(|queue| {
            queue.measure(&mut control.metrics);
            (queue.request.take(), queue.held(), queue.reserved)
        });
        for request in [sent, inbox.signalled_shutdown()].into_iter().flatten() {
            request.merge_into(&mut control.request);
        }
        let state = control.state;
        if let Some(request) = control.request.take() {
            let hastens = self.ending.hasten(request, self.now);
            if hastens || state == LoopState::Running {
                inbox.shutting_down(request);
            }
            if state == LoopState::Running {
                return self.begin_shutdown();
            }
        }
        if state == LoopState::ShuttingDown {
            self.end_if_done(tasks_in_inbox, jobs);
        }
    }

    /// A handler that has failed to start is given nothing to serve.
    #[cold]
    pub(super) fn end_at_once(&mut self) {
        self.inbox.shutting_down(Shutdown::NOW);
        self.begin_shutdown();
        self.terminate();
    }

    /// A job that has no task to submit frees its slot, which has the loop look here.
    fn report_failed_jobs(&mut self) {
        while let Some(part) = self.inbox.take_failed_job() {
            let failure = Failure { activity: Activity::Task, id: None, error: Error::Panicked };
            C::report(self, part, failure);
        }
    }

    fn begin_shutdown(&mut self) {
        log!(info, "shutting down");
        self.ending.last_task = self.now;
        // `on_shutdown` may write a farewell, so the loop ends only after another turn's flush.
        self.ending.next_check = Instant::ZERO;
        self.advance(LoopState::ShuttingDown);
        C::begin_shutdown(self);
        self.read_clock();
    }

    /// Ends the loop once no connection or job is left and the quiet period has passed, or else at
    /// the deadline.
    fn end_if_done(&mut self, tasks_in_inbox: usize, jobs: usize) {
        if tasks_in_inbox + self.queues.tasks_held() > 0 {
            self.ending.last_task = self.now;
        }
        let has_connections = C::continue_shutdown(self, jobs > 0, self.now);
        if self.now >= self.ending.deadline_unless_sending && C::is_sending(self) {
            self.ending.deadline_unless_sending = self.now.after(SENDING_LOOK);
        }
        let ending = &mut self.ending;
        let is_busy = has_connections || jobs > 0;
        let done_at =
            if is_busy { Instant::NEVER } else { ending.last_task.after(ending.quiet_period) };
        let end = done_at.min(ending.deadline).min(ending.deadline_unless_sending);
        ending.next_check = end;
        if self.now >= end {
            ending.report.timed_out = self.now < done_at;
            self.terminate();
        }
    }

    fn terminate(&mut self) {
        self.core.control.state = LoopState::Terminated;
        self.inbox.lock(|queue| queue.closed = true);
        self.report_failed_jobs();
        self.pending.insert(Pending::FLAGS);
        self.pending.insert(Pending::TASKS);
        self.deliver_flags();
        self.run_tasks(Allowance::UNLIMITED);
        self.run_tail_tasks();
        self.queues.timers.clear();
        let cut = C::terminate(self);
        self.ending.report += cut;
        let Report { connections_cut, bytes_cut, .. } = self.ending.report;
        log!(
            info,
            "terminated, cutting off {} connections and {} bytes",
            connections_cut,
            bytes_cut
        );
        // Whoever waits for the end must find the final figures.
        self.publish();
        self.advance(LoopState::Terminated);
    }
}
