//! The dispatcher as the loop sees it: each thing that a turn finds becomes a call here.

use super::{Callbacks, ChannelDispatcher};
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::{Id, Key, TimerId};
use crate::base::part::PartPath;
use crate::base::time::Instant;
use crate::channel::Look;
use crate::channel::table::Table;
use crate::handler::channels::HasChannels;
use crate::handler::{Context, Handler, Io};
use crate::inbox::signals::Flag;
use crate::metrics::Metrics;
use crate::reactor::client::{Client, Report, Resources, ResourcesOf};
use crate::reactor::keys::Ready;
use crate::reactor::selector::Selector;
use crate::reactor::supervisor::Supervisor;
use core::ops::Deref;

/// A handler, and its connections if the loop has any.
pub(crate) struct Dispatcher<H, C> {
    pub handler: H,
    pub channels: C,
}

impl<H: Handler, C> Dispatcher<H, C> {
    #[inline(always)]
    pub fn split<'a, P, L: Deref>(
        &'a mut self,
        resources: &'a mut Resources<H::Task, H::Timer, P, L>,
    ) -> (Callbacks<'a, H, L::Target>, Context<'a, H>)
    where
        C: HasChannels<H::State, P>,
    {
        let io = self.channels.io(&mut resources.keys, &mut resources.selector);
        let callbacks = Callbacks { handler: &mut self.handler, supervisor: &*resources.inbox };
        (callbacks, Context::new(&mut resources.agenda, io))
    }

    #[inline(always)]
    fn for_channels<'a, P, L: Deref>(
        &'a mut self,
        resources: &'a mut Resources<H::Task, H::Timer, P, L>,
    ) -> Option<ChannelDispatcher<'a, H, L::Target>>
    where
        C: HasChannels<H::State, P>,
    {
        let Io::Channels(channels, states) =
            self.channels.io(&mut resources.keys, &mut resources.selector)
        else {
            return None;
        };
        let callbacks = Callbacks { handler: &mut self.handler, supervisor: &*resources.inbox };
        Some(ChannelDispatcher { callbacks, agenda: &mut resources.agenda, channels, states })
    }
}

impl<H, C, P, L> Client<P, L> for Dispatcher<H, C>
where
    H: Handler,
    C: HasChannels<H::State, P>,
    P: Selector,
    L: Deref<Target: Supervisor>,
{
    type Task = H::Task;
    type Timer = H::Timer;
    const HAS_PARTS: bool = H::NESTING > 0;

    #[inline]
    fn start(&mut self, resources: &mut ResourcesOf<Self, P, L>) -> Result<(), Error> {
        let (mut callbacks, mut cx) = self.split(resources);
        callbacks.run_for_each(&mut cx, PartPath::ROOT, Activity::Start, H::on_start)
    }

    #[inline]
    fn serve(&mut self, resources: &mut ResourcesOf<Self, P, L>, id: Id, ready: Ready) {
        if resources.keys.is_raw(Key::of(id)) {
            let owner = resources.keys.owner(Key::of(id));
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
        } else if let Some(mut dispatcher) = self.for_channels(resources) {
            dispatcher.serve(id, ready);
        }
    }

    fn lose(&mut self, resources: &mut ResourcesOf<Self, P, L>, id: Id, error: Error) {
        let owner = resources.keys.owner(Key::of(id));
        let (mut callbacks, mut cx) = self.split(resources);
        if cx.deregister(id).is_ok() {
            let failure = Failure { activity: Activity::Select, id: Some(id), error };
            callbacks.report(&mut cx, owner, failure);
        } else if let Some(mut dispatcher) = self.for_channels(resources) {
            dispatcher.lose(id, error);
        }
    }

    #[inline]
    fn flag(&mut self, resources: &mut ResourcesOf<Self, P, L>, part: PartPath, flag: Flag) {
        let (mut callbacks, mut cx) = self.split(resources);
        let on_flag = |handler: &mut H, cx: &mut Context<H>| handler.on_flag(cx, flag);
        let _ = callbacks.run_for_each(&mut cx, part, Activity::Flag, on_flag);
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
            let part = resources.agenda.control.routing.running;
            self.report(resources, part, Failure { activity: Activity::Task, id: None, error });
        }
    }

    fn send_early(&mut self, resources: &mut ResourcesOf<Self, P, L>) {
        if let Some(mut dispatcher) = self.for_channels(resources) {
            dispatcher.channels.send_changed_early();
        }
    }

    #[inline]
    fn flush(&mut self, resources: &mut ResourcesOf<Self, P, L>, now: Instant) {
        if let Some(mut dispatcher) = self.for_channels(resources) {
            dispatcher.flush(now);
        }
    }

    #[cold]
    fn report(
        &mut self,
        resources: &mut ResourcesOf<Self, P, L>,
        part: PartPath,
        failure: Failure,
    ) {
        let (mut callbacks, mut cx) = self.split(resources);
        callbacks.report(&mut cx, part, failure);
    }

    #[inline]
    fn begin_shutdown(&mut self, resources: &mut ResourcesOf<Self, P, L>) {
        let (mut callbacks, mut cx) = self.split(resources);
        if let Ok(channels) = cx.channels() {
            channels.close_listeners();
            channels.take_cuts();
        }
        let _ = callbacks.run_for_each(&mut cx, PartPath::ROOT, Activity::Shutdown, H::on_shutdown);
    }

    fn close_quiet(&mut self, resources: &mut ResourcesOf<Self, P, L>, has_jobs: bool) {
        if let Some(mut dispatcher) = self.for_channels(resources) {
            dispatcher.channels.close_quiet(if has_jobs { Look::JobsRun } else { Look::Regular });
        }
    }

    fn is_sending(&mut self, resources: &mut ResourcesOf<Self, P, L>) -> bool {
        self.for_channels(resources).is_some_and(|mut dispatcher| dispatcher.channels.is_sending())
    }

    #[inline]
    fn terminate(&mut self, resources: &mut ResourcesOf<Self, P, L>, report: &mut Report) {
        if let Some(mut dispatcher) = self.for_channels(resources) {
            dispatcher.terminate(report);
        }
        #[cfg(feature = "std")]
        for interest in resources.keys.raw_interests() {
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
    fn next_deadline(&self) -> Instant {
        self.channels.table().map_or(Instant::NEVER, Table::next_deadline)
    }

    #[inline]
    fn has_connections(&self) -> bool {
        self.channels.table().is_some_and(Table::has_connections)
    }

    #[inline]
    fn measure(&self, metrics: &mut Metrics) {
        if let Some(table) = self.channels.table() {
            table.measure(metrics);
        }
    }
}
