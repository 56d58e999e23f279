//! The dispatcher as the loop sees it: each thing that a turn finds becomes a call here.

use super::Dispatcher;
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::{Id, Key, TimerId};
use crate::base::part::PartPath;
use crate::base::time::Instant;
use crate::connection::Core;
use crate::connection::memory::Memory;
use crate::connection::table::Table;
use crate::connection::transport::Transport;
use crate::handler::{Context, Handler};
use crate::inbox::signals::Flag;
use crate::reactor::client::{Client, Report, ResourcesOf};
use crate::reactor::keys::Ready;
use crate::reactor::supervisor::Supervisor;
use core::ops::Deref;

impl<H, P, L> Client<P, L> for Dispatcher<H>
where
    H: Handler,
    P: Transport,
    L: Deref<Target: Supervisor>,
{
    type Task = H::Task;
    type Timer = H::Timer;
    type Table = Table;
    const HAS_PARTS: bool = H::NESTING > 0;

    #[inline(always)]
    fn part_of_task(task: &H::Task) -> usize {
        H::part_of_task(task)
    }

    #[inline(always)]
    fn part_of_timer(timer: &H::Timer) -> usize {
        H::part_of_timer(timer)
    }

    #[inline]
    fn start(&mut self, resources: &mut ResourcesOf<Self, P, L>) -> Result<(), Error> {
        let (mut callbacks, mut cx) = self.split(resources);
        callbacks.run_for_each(&mut cx, PartPath::ROOT, Activity::Start, H::on_start)
    }

    #[inline]
    fn serve(&mut self, resources: &mut ResourcesOf<Self, P, L>, id: Id, ready: Ready) {
        if resources.core.keys.is_raw(Key::of(id)) {
            let owner = resources.core.keys.owner(Key::of(id));
            let (mut callbacks, mut cx) = self.split(resources);
            callbacks.address(&mut cx, owner);
            let result = callbacks.supervisor.guard(Activity::Ready, Some(id), || {
                callbacks.handler.on_ready(&mut cx, id, ready)
            });
            if let Err(error) = result {
                let _ = cx.deregister(id);
                let failure = Failure { activity: Activity::Ready, id: Some(id), error };
                callbacks.report(&mut cx, owner, failure);
            }
        } else if P::has_connections() {
            self.visit_ready(resources, id, ready);
        }
    }

    fn lose(&mut self, resources: &mut ResourcesOf<Self, P, L>, id: Id, error: Error) {
        let owner = resources.core.keys.owner(Key::of(id));
        let (mut callbacks, mut cx) = self.split(resources);
        if cx.deregister(id).is_ok() {
            let failure = Failure { activity: Activity::Select, id: Some(id), error };
            callbacks.report(&mut cx, owner, failure);
        } else if P::has_connections() {
            self.lose_connection(resources, id, error);
        }
    }

    #[inline]
    fn flag(&mut self, resources: &mut ResourcesOf<Self, P, L>, part: PartPath, flag: Flag) {
        let (mut callbacks, mut cx) = self.split(resources);
        let on_flag = |handler: &mut H, cx: &mut Context<H>| handler.on_flag(cx, flag);
        let _ = callbacks.run_for_each(&mut cx, part, Activity::Flag, on_flag);
    }

    #[cfg(feature = "futures")]
    fn wake_futures(&mut self, resources: &mut ResourcesOf<Self, P, L>) {
        let (mut callbacks, mut cx) = self.split(resources);
        let _ = callbacks.run_for_each(&mut cx, PartPath::ROOT, Activity::Flag, H::on_wake);
    }

    #[cfg(feature = "network-status")]
    #[cold]
    fn network(&mut self, resources: &mut ResourcesOf<Self, P, L>, status: crate::NetworkStatus) {
        let (mut callbacks, mut cx) = self.split(resources);
        let on_network = |handler: &mut H, cx: &mut Context<H>| handler.on_network(cx, status);
        let _ = callbacks.run_for_each(&mut cx, PartPath::ROOT, Activity::Network, on_network);
    }

    #[inline]
    fn timer(
        &mut self,
        resources: &mut ResourcesOf<Self, P, L>,
        id: TimerId,
        value: &mut H::Timer,
    ) -> bool {
        let (mut callbacks, mut cx) = self.split(resources);
        callbacks.address(&mut cx, PartPath::ROOT);
        callbacks
            .run(&mut cx, Activity::Timer, |handler, cx| handler.on_timer(cx, id, value))
            .is_ok()
    }

    #[inline(always)]
    fn task(&mut self, resources: &mut ResourcesOf<Self, P, L>, task: H::Task) {
        let (callbacks, mut cx) = self.split(resources);
        callbacks.address(&mut cx, PartPath::ROOT);
        let result = callbacks.supervisor.guard(
            Activity::Task,
            None,
            #[inline(always)]
            || callbacks.handler.on_task(&mut cx, task),
        );
        // Reporting with a context of its own lets a task that is inlined do without this one.
        if let Err(error) = result {
            let part = resources.core.control.routing.running;
            self.report_to(resources, part, Failure { activity: Activity::Task, id: None, error });
        }
    }

    /// All stay changed, in the same order, since only the flush runs the callbacks that a send earns.
    fn send_early(&mut self, resources: &mut ResourcesOf<Self, P, L>) {
        let core: &mut Core = &mut resources.core;
        for _ in 0..core.table.schedule.changed_len() {
            let Some(key) = core.table.schedule.pop_changed() else { return };
            core.table.schedule.mark_changed(key);
            core.send_early(key, &mut Memory::new(&mut self.memory));
        }
    }

    #[inline]
    fn flush(&mut self, resources: &mut ResourcesOf<Self, P, L>, now: Instant) -> Option<Instant> {
        if P::has_connections() { self.flush_connections(resources, now) } else { None }
    }

    fn report(
        &mut self,
        resources: &mut ResourcesOf<Self, P, L>,
        part: PartPath,
        failure: Failure,
    ) {
        self.report_to(resources, part, failure);
    }

    #[inline]
    fn begin_shutdown(&mut self, resources: &mut ResourcesOf<Self, P, L>) {
        if P::has_connections() {
            resources.core.begin_shutdown(&mut Memory::new(&mut self.memory));
        }
        let (mut callbacks, mut cx) = self.split(resources);
        let _ = callbacks.run_for_each(&mut cx, PartPath::ROOT, Activity::Shutdown, H::on_shutdown);
    }

    #[inline]
    fn continue_shutdown(core: &mut Core<P>, has_jobs: bool, now: Instant) -> bool {
        core.note_jobs(has_jobs, now);
        P::has_connections() && core.table.has_connections()
    }

    fn is_sending(&mut self, resources: &mut ResourcesOf<Self, P, L>) -> bool {
        P::has_connections() && resources.core.is_sending()
    }

    #[inline]
    fn terminate(&mut self, resources: &mut ResourcesOf<Self, P, L>, report: &mut Report) {
        if P::has_connections() {
            self.end_connections(resources, report);
        }
        #[cfg(feature = "std")]
        for interest in resources.core.keys.raw_interests() {
            report.raw_sources_left += 1;
            report.connections_cut += usize::from(interest.is_writable());
        }
        let (mut callbacks, mut cx) = self.split(resources);
        let _ = callbacks.run_for_each(&mut cx, PartPath::ROOT, Activity::Terminate, |it, cx| {
            it.on_terminate(cx);
            Ok(())
        });
    }

    #[inline]
    fn next_deadline(core: &Core<P>) -> Instant {
        match P::has_connections() {
            true if core.platform.is_behind() => Instant::ZERO,
            true => core.table.schedule.next_deadline(),
            false => Instant::NEVER,
        }
    }

    #[inline]
    fn measure(core: &mut Core<P>) {
        core.table.measure(&mut core.control.metrics);
        core.platform.measure(&mut core.control.metrics);
    }
}
