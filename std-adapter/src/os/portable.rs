//! The wait for every system: through `polling` alone.

use super::clock::{LONGEST_WAIT, Monotonic};
use super::notifier::Notifier;
use ioratio_core::Ready;
use ioratio_core::port::{Key, Selected, Selection, Wait};
use polling::{Events, Poller};
use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

/// As large as an entry in `polling`'s list of events.
#[cfg(target_os = "linux")]
pub(super) type SystemEvent = rustix::event::epoll::Event;
/// No smaller than an entry in `polling`'s lists of events: FreeBSD's `kevent` is the largest.
#[cfg(not(target_os = "linux"))]
pub(super) type SystemEvent = [u8; 64];

pub(super) struct PortableWait {
    events: Events,
    /// Where in the list the last wait ran out of ready keys.
    first_unserved: usize,
    pub notifier: Arc<Notifier>,
}

impl PortableWait {
    pub fn new(poller: &Arc<Poller>, ready_keys: usize) -> io::Result<Self> {
        let capacity = NonZeroUsize::new(ready_keys).unwrap_or(NonZeroUsize::MIN);
        let notifier = Arc::new(Notifier::new(poller)?);
        Ok(Self { events: Events::with_capacity(capacity), first_unserved: 0, notifier })
    }

    pub fn select(
        &mut self,
        poller: &Poller,
        clock: Monotonic,
        selection: &mut Selection<'_>,
    ) -> io::Result<Selected> {
        let timeout = match selection.wait() {
            Wait::Poll => Some(Duration::ZERO),
            Wait::Until(deadline) => Some(clock.time_until(deadline)),
            Wait::Forever => None,
        };
        self.events.clear();
        poller.wait(&mut self.events, timeout)?;
        // `poll` reports all that is ready, and always in the same order.
        let (start, events) =
            (std::mem::take(&mut self.first_unserved), || self.events.iter().enumerate());
        let mut first_unserved = None;
        for (place, event) in events().skip(start).chain(events().take(start)) {
            #[cfg(posix)]
            if event.key == super::WAKE_KEY {
                self.notifier.clear();
                continue;
            }
            if !selection
                .add(Key::from_index(event.key), Ready::new(event.readable, event.writable))
            {
                first_unserved.get_or_insert(place);
            }
        }
        self.first_unserved = first_unserved.unwrap_or(0);
        Ok(if timeout == Some(LONGEST_WAIT) { Selected::Interrupted } else { Selected::Normally })
    }
}
