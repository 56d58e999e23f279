//! The dispatcher as the turn sees it: each thing that a turn finds becomes a call here.

use super::Dispatcher;
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::{Id, Key, TimerId};
use crate::base::part::PartPath;
use crate::base::time::Instant;
use crate::connection::Core;
use crate::connection::table::Table;
use crate::connection::transport::Transport;
use crate::handler::Handler;
use crate::inbox::any::AnyInbox;
use crate::inbox::signals::Flag;
use crate::reactor::client::Client;
use crate::reactor::keys::Ready;
use crate::reactor::report::Report;
use crate::reactor::supervisor::Supervisor;
use crate::reactor::turn::Reactor;
use core::ops::Deref;

impl<H, P, L> Client for Dispatcher<H, P, L>
where
    H: Handler,
    P: Transport,
    L: Deref<Target: AnyInbox<Task = H::Task> + Supervisor>,
{
    type Task = H::Task;
    type Timer = H::Timer;
    type Table = Table;
    type Selector = P;
    type Inbox = L;
    const HAS_PARTS: bool = H::NESTING > 0;

    fn part_of_task(task: &H::Task) -> usize {
        H::part_of_task(task)
    }

    fn part_of_timer(timer: &H::Timer) -> usize {
        H::part_of_timer(timer)
    }

    fn start(reactor: &mut Reactor<Self>) -> Result<(), Error> {
        reactor.run_for_each(PartPath::ROOT, Activity::Start, H::on_start)
    }

    #[inline(always)]
    fn serve(reactor: &mut Reactor<Self>, id: Id, ready: Ready) {
        if reactor.core.keys.is_raw(Key::of(id)) {
            reactor.serve_raw_source(id, ready);
        } else if P::has_connections() {
            reactor.serve_connection(id, ready);
        }
    }

    fn lose(reactor: &mut Reactor<Self>, id: Id, error: Error) {
        reactor.lose(id, error);
    }

    fn flag(reactor: &mut Reactor<Self>, part: PartPath, flag: Flag) {
        let _ = reactor.run_for_each(part, Activity::Flag, |it, cx| it.on_flag(cx, flag));
    }

    #[cfg(feature = "futures")]
    fn wake_futures(reactor: &mut Reactor<Self>) {
        let _ = reactor.run_for_each(PartPath::ROOT, Activity::Flag, H::on_wake);
    }

    #[cfg(feature = "network-status")]
    #[cold]
    fn network(reactor: &mut Reactor<Self>, status: crate::NetworkStatus) {
        let all = PartPath::ROOT;
        let _ = reactor.run_for_each(all, Activity::Network, |it, cx| it.on_network(cx, status));
    }

    #[inline]
    fn timer(reactor: &mut Reactor<Self>, id: TimerId, value: &mut H::Timer) -> bool {
        reactor.address(PartPath::ROOT);
        reactor.run(Activity::Timer, |handler, cx| handler.on_timer(cx, id, value)).is_ok()
    }

    #[inline(always)]
    fn task(reactor: &mut Reactor<Self>, task: H::Task) {
        reactor.address(PartPath::ROOT);
        let _ = reactor.run(
            Activity::Task,
            #[inline(always)]
            |handler, cx| handler.on_task(cx, task),
        );
    }

    /// All stay changed, in the same order, since only the flush runs the callbacks that a send earns.
    fn send_early(reactor: &mut Reactor<Self>) {
        let (core, memory) = &mut reactor.engine();
        for _ in 0..core.table.schedule.changed_len() {
            let Some(key) = core.table.schedule.pop_changed() else { return };
            core.table.schedule.mark_changed(key);
            core.send_early(key, memory);
        }
    }

    #[inline]
    fn flush(reactor: &mut Reactor<Self>, now: Instant) -> Option<Instant> {
        if P::has_connections() { reactor.flush_connections(now) } else { None }
    }

    fn report(reactor: &mut Reactor<Self>, part: PartPath, failure: Failure) {
        reactor.report(part, failure);
    }

    fn begin_shutdown(reactor: &mut Reactor<Self>) {
        if P::has_connections() {
            let (core, memory) = &mut reactor.engine();
            core.begin_shutdown(memory);
        }
        let _ = reactor.run_for_each(PartPath::ROOT, Activity::Shutdown, H::on_shutdown);
    }

    fn continue_shutdown(reactor: &mut Reactor<Self>, has_jobs: bool, now: Instant) -> bool {
        reactor.core.note_jobs(has_jobs, now);
        P::has_connections() && reactor.core.table.has_connections()
    }

    fn is_sending(reactor: &mut Reactor<Self>) -> bool {
        P::has_connections() && reactor.core.is_sending()
    }

    fn terminate(reactor: &mut Reactor<Self>) -> Report {
        let mut report = Report::default();
        if P::has_connections() {
            reactor.end_connections();
            (report.connections_cut, report.bytes_cut) = reactor.core.take_cuts();
        }
        #[cfg(feature = "std")]
        for interest in reactor.core.keys.raw_interests() {
            report.raw_sources_left += 1;
            report.connections_cut += usize::from(interest.is_writable());
        }
        let _ = reactor.run_for_each(PartPath::ROOT, Activity::Terminate, |handler, cx| {
            handler.on_terminate(cx);
            Ok(())
        });
        report
    }

    #[inline]
    fn next_deadline(reactor: &Reactor<Self>) -> Instant {
        match P::has_connections() {
            true if reactor.core.platform.is_behind() => Instant::ZERO,
            true => reactor.core.table.schedule.next_deadline(),
            false => Instant::NEVER,
        }
    }

    #[inline]
    fn measure(core: &mut Core<P>) {
        core.table.measure(&mut core.control.metrics);
        core.platform.measure(&mut core.control.metrics);
    }
}
