//! A loop on the operating system, run in place.

use crate::inbox::{Handle, SharedInbox};
use crate::os::Os;
use ioratio_core::port::{AnyInbox, Buffered, InboxExt, Supervisor};
use ioratio_core::{Context, Error, Handler, LoopState, Report, Shutdown, Turn};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, thread};

pub(crate) type Core<H> =
    ioratio_core::EventLoop<H, Buffered<Os>, Arc<SharedInbox<<H as Handler>::Task>>>;

/// An event loop on the operating system. A [`Builder`](crate::Builder) makes one.
///
/// [`run`](Self::run) it on this thread, [`spawn`](Self::spawn) it on its own, or drive it a
/// [`turn`](Self::turn) at a time. Dropping it shuts it down at once: accepted tasks run, and
/// connections get their close callbacks. A loop that has never run, and has accepted no task, runs
/// no callback at all.
pub struct EventLoop<H: Handler> {
    /// Absent only while `into_handler` takes it apart.
    core: Option<Box<Core<H>>>,
    handle: Handle<H::Task>,
    /// What reaches into the loop from outside, and is to stop with it.
    pub(crate) hooks: Vec<Box<dyn Send>>,
    /// The context has been lent out, so the loop may have something to serve or a timer to fire.
    pub(crate) is_prepared: bool,
}

impl<H: Handler> EventLoop<H> {
    pub(crate) fn new(mut core: Core<H>, handle: Handle<H::Task>) -> Self {
        #[cfg(feature = "futures")]
        core.context().set_remote(handle.shared().untyped.clone());
        // An idle loop's first turn can last for ever, and publishes only at its end.
        let metrics = core.context().metrics();
        handle.shared().publish(|| &metrics);
        Self { core: Some(Box::new(core)), handle, hooks: Vec::new(), is_prepared: false }
    }

    /// Takes turns until the loop ends. The error is [`Handler::on_start`]'s. On a loop that has
    /// ended, it returns the result at once.
    pub fn run(&mut self) -> Result<Report, Error> {
        self.handle.shared().untyped.claim_thread();
        let outcome = self.core().run();
        self.handle.shared().untyped.leave_thread();
        outcome
    }

    /// Takes one turn: selects, serves ready keys, fires due timers, runs tasks and tail tasks,
    /// flushes output, and checks for shutdown. Its work is bounded.
    ///
    /// With nothing to do it sleeps for at most `longest_wait`; [`Duration::MAX`] is no limit.
    pub fn turn(&mut self, longest_wait: Duration) -> Turn {
        self.handle.shared().untyped.claim_thread();
        self.core().turn(longest_wait)
    }

    /// What a turn would report now. A host that has used the [`context`](Self::context) since the
    /// last turn asks this before it sleeps.
    pub fn outlook(&mut self) -> Turn {
        self.core().outlook()
    }

    /// How long a host may sleep before the next turn, unless its descriptor wakes it: zero if
    /// work remains or the loop has ended, and `None` for no limit. A host whose timer is coarser
    /// rounds this up. Ask again after using the [`context`](Self::context).
    pub fn longest_sleep(&mut self) -> Option<Duration> {
        let outlook = self.outlook();
        if outlook.is_terminated() {
            return Some(Duration::ZERO);
        }
        outlook.next_deadline().map(|deadline| deadline - self.context().now())
    }

    /// A descriptor for a host that does the sleeping. It is readable while a source is ready, and
    /// after a submission that comes between turns; then take a [`turn`](Self::turn). Watch it
    /// level-triggered and never read it. It stays good when the selector is rebuilt.
    #[cfg(poller_descriptor)]
    pub fn descriptor(&mut self) -> std::io::Result<std::os::fd::OwnedFd> {
        self.core().platform().sockets().host_descriptor()
    }

    /// The handle through which other threads reach this loop.
    pub fn handle(&self) -> &Handle<H::Task> {
        &self.handle
    }

    /// The context, for use between turns: to listen before the loop runs, for one.
    pub fn context(&mut self) -> Context<'_, H> {
        self.split().1
    }

    /// The handler and the context together, for use between turns.
    pub fn split(&mut self) -> (&mut H, Context<'_, H>) {
        self.is_prepared = true;
        self.core().split()
    }

    /// The handler.
    pub fn handler(&self) -> &H {
        self.core.as_ref().expect(TAKEN_APART).handler()
    }

    /// Gives the handler back, first shutting the loop down at once if it has not ended.
    pub fn into_handler(mut self) -> H {
        self.end();
        self.core.take().expect(TAKEN_APART).into_handler()
    }

    pub(crate) fn core(&mut self) -> &mut Core<H> {
        self.core.as_mut().expect(TAKEN_APART)
    }

    /// Gives the loop a handle of its own, apart from the one that it has given out.
    pub(crate) fn take_handle(&mut self) -> Handle<H::Task> {
        let own = Handle::of_loop(self.handle.shared().clone());
        std::mem::replace(&mut self.handle, own)
    }

    /// Closes the inbox of a loop that has never run and owes nobody a task.
    fn close_if_unused(&mut self) -> bool {
        let Some(core) = &mut self.core else { return false };
        core.is_unused() && self.handle.shared().close_if_empty()
    }

    fn end(&mut self) {
        if self.handle.loop_state() != LoopState::Terminated {
            self.handle.shared().request_shutdown(Shutdown::NOW);
            let _ = self.run();
        }
    }
}

const TAKEN_APART: &str = "only `into_handler` takes the core, and it consumes the loop";

impl<H: Handler> Drop for EventLoop<H> {
    fn drop(&mut self) {
        if thread::panicking() {
            // The loop may have been cut off in the middle of a turn.
            self.handle.shared().abandon();
        } else if self.close_if_unused() {
            self.handle.shared().abandon();
            // A worker that got no thread takes its group with it.
            self.handle.shared().shutting_down(Shutdown::NOW);
        } else {
            self.end();
        }
        self.handle.shared().untyped.leave_thread();
    }
}

impl<H: Handler> fmt::Debug for EventLoop<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventLoop").field(&self.handle).finish()
    }
}

#[cfg(all(test, poller_descriptor))]
mod tests {
    use crate::Builder;
    use ioratio_core::port::AnyInbox;
    use ioratio_core::{Config, Handler};
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use std::net::TcpStream;
    use std::time::Duration;

    struct Nothing;

    impl Handler for Nothing {
        type State = ();
        type Task = ();
        type Timer = ();
    }

    #[test]
    fn a_timer_and_a_listener_carry_over_a_rebuild() {
        for portable in [false, true] {
            let builder = Builder::new().portable(portable).config(Config::new().rebuild_after(1));
            let mut event_loop = builder.build(Nothing).unwrap();
            let listener = event_loop.context().listen(([127, 0, 0, 1], 0)).unwrap();
            let timer = event_loop.context().schedule(Duration::from_secs(3600), ()).unwrap();
            event_loop.turn(Duration::ZERO);
            event_loop.handle.shared().wake();
            event_loop.turn(Duration::MAX);
            assert_eq!(event_loop.handle.metrics().rebuilds(), 1);

            // With no limit on the wait, only the new selector can end it.
            event_loop.context().reset_timer(timer, Duration::from_millis(5)).unwrap();
            while event_loop.handle.metrics().timers_fired() == 0 {
                event_loop.turn(Duration::MAX);
            }
            let address = event_loop.context().local_address(listener).unwrap();
            let _client = TcpStream::connect(address).unwrap();
            while event_loop.handle.metrics().connections() == 0 {
                event_loop.turn(Duration::MAX);
            }
        }
    }

    #[test]
    fn a_rebuilt_selector_does_not_report_old_wake_ups() {
        for portable in [false, true] {
            let builder = Builder::new().portable(portable).config(Config::new().rebuild_after(1));
            let mut event_loop = builder.build(Nothing).unwrap();
            event_loop.turn(Duration::ZERO);
            event_loop.handle.shared().wake();
            event_loop.turn(Duration::MAX);
            event_loop.turn(Duration::from_millis(20));
            assert_eq!(event_loop.handle.metrics().rebuilds(), 1);
        }
    }

    #[test]
    fn a_hosts_descriptor_outlives_a_rebuild() {
        for portable in [false, true] {
            let builder = Builder::new().portable(portable).config(Config::new().rebuild_after(1));
            let mut event_loop = builder.build(Nothing).unwrap();
            let listener = event_loop.context().listen(([127, 0, 0, 1], 0)).unwrap();
            let descriptor = event_loop.descriptor().unwrap();
            let wakes_within = |tv_sec| {
                let watched = &mut [PollFd::new(&descriptor, PollFlags::IN)];
                poll(watched, Some(&Timespec { tv_sec, tv_nsec: 0 })).unwrap() == 1
            };
            event_loop.turn(Duration::ZERO);
            // A wake-up with nothing pending is an early return.
            event_loop.handle.shared().wake();
            event_loop.turn(Duration::MAX);
            assert_eq!(event_loop.handle.metrics().rebuilds(), 1);

            event_loop.turn(Duration::ZERO);
            assert!(!wakes_within(0));
            event_loop.handle.submit(()).unwrap();
            assert!(wakes_within(60));
            event_loop.turn(Duration::ZERO);
            assert!(!wakes_within(0));
            let address = event_loop.context().local_address(listener).unwrap();
            let _client = TcpStream::connect(address).unwrap();
            assert!(wakes_within(60));
        }
    }
}
