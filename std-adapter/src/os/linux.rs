//! The faster wait on Linux: one `epoll_wait` on `polling`'s own descriptor.
//!
//! `Poller::wait` takes three to five system calls. Sources are still registered through the
//! poller, but waiting around it needs a wake-up and a timer of its own:
//!
//! - Once a raw wait has consumed the poller's notification, `notify` stays dead, hence the eventfd.
//! - A timerfd is exact where an epoll timeout has slack, and needs no system call while the
//!   deadline stays where it is or moves later.
//!
//! Both are watched in edge mode, so no wait has to read them.

use super::clock::Monotonic;
use super::{WAKE_KEY, raw};
use ioratio_core::port::{Key, Selected, Selection, Wait};
use ioratio_core::{Instant, Ready};
use polling::Poller;
use rustix::event::epoll::{self, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

const TIMER_KEY: usize = WAKE_KEY - 1;
/// Events land on the stack, since `rustix`'s cannot move between threads with the loop. These
/// fit in one page of it.
const MOST_EVENTS: usize = 256;

pub(crate) struct EventFd(OwnedFd);

impl EventFd {
    pub fn wake(&self) {
        // The counter would take centuries to fill, and nothing else can fail.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

pub(super) struct EpollWait {
    most_events: usize,
    pub event_fd: Arc<EventFd>,
    timer_fd: OwnedFd,
    /// The timer goes off no later than this.
    armed: Option<Instant>,
}

impl EpollWait {
    pub fn new(poller: &Poller, ready_keys: usize) -> io::Result<Self> {
        let event_fd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let mut wait = Self {
            most_events: ready_keys.min(MOST_EVENTS),
            event_fd: Arc::new(EventFd(event_fd)),
            timer_fd: timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?,
            armed: None,
        };
        wait.move_to(poller)?;
        Ok(wait)
    }

    pub fn move_to(&mut self, poller: &Poller) -> io::Result<()> {
        // A new poller would report all the wake-ups so far as one more.
        let _ = rustix::io::read(&self.event_fd.0, &mut [0; 8]);
        raw::watch_edges(poller, &self.event_fd.0, WAKE_KEY)?;
        raw::watch_edges(poller, &self.timer_fd, TIMER_KEY)
    }

    #[inline(always)]
    pub fn select(
        &mut self,
        poller: &Poller,
        clock: Monotonic,
        selection: &mut Selection<'_>,
    ) -> io::Result<Selected> {
        let blocks = self.prepare(clock, selection.wait())?;
        let mut timeout = (!blocks).then_some(Timespec::default());
        let mut buffer = [const { MaybeUninit::uninit() }; MOST_EVENTS];
        let mut selected = Selected::Normally;
        let (events, _) = loop {
            match epoll::wait(poller, &mut buffer[..self.most_events], timeout.as_ref()) {
                // The process may have been stopped for long. What arrived meanwhile must be
                // served before the timers that are now due.
                Err(Errno::INTR) => {
                    (timeout, selected) = (Some(Timespec::default()), Selected::Interrupted);
                }
                result => break result?,
            }
        };
        for &epoll::Event { flags, data } in &*events {
            let (key, failed) = (data.u64() as usize, EventFlags::HUP | EventFlags::ERR);
            if key < TIMER_KEY {
                let readable = flags.intersects(EventFlags::IN | EventFlags::PRI | failed);
                let writable = flags.intersects(EventFlags::OUT | failed);
                selection.add(Key::from_index(key), Ready::new(readable, writable));
            } else if key == TIMER_KEY {
                self.armed = None;
                // It may have been set for a deadline that has since moved.
                selected = Selected::Interrupted;
            }
        }
        Ok(selected)
    }

    /// Sets the timer if it must change. Returns whether to block.
    #[inline]
    fn prepare(&mut self, clock: Monotonic, wait: Wait) -> io::Result<bool> {
        let (delay, armed) = match (wait, self.armed) {
            (Wait::Poll, _) => return Ok(false),
            (Wait::Forever, None) => return Ok(true),
            (Wait::Until(deadline), Some(armed)) if armed <= deadline => return Ok(true),
            // A delay of zero stops it, so that an idle loop is not woken for nothing.
            (Wait::Forever, Some(_)) => (Duration::ZERO, None),
            (Wait::Until(deadline), _) => match clock.time_until(deadline) {
                Duration::ZERO => return Ok(false),
                delay => (delay, Some(deadline)),
            },
        };
        let it_value = Timespec::try_from(delay).map_err(|_| Errno::INVAL)?;
        let setting = Itimerspec { it_interval: Timespec::default(), it_value };
        timerfd_settime(&self.timer_fd, TimerfdTimerFlags::empty(), &setting)?;
        self.armed = armed;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustix::buffer::spare_capacity;

    /// The raw wait rests on this, which `polling` does not promise.
    #[test]
    fn polling_keeps_the_key_as_the_epoll_user_data() {
        let poller = Poller::new().unwrap();
        let ready = eventfd(1, EventfdFlags::CLOEXEC).unwrap();
        raw::watch_edges(&poller, &ready, 12_345).unwrap();
        let mut events = Vec::with_capacity(4);
        epoll::wait(&poller, spare_capacity(&mut events), Some(&Timespec::default())).unwrap();
        let keys: Vec<_> = events.iter().map(|&epoll::Event { data, .. }| data.u64()).collect();
        assert_eq!(keys, [12_345]);
    }
}
