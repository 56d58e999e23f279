//! The operating system as a platform: a table of descriptors, watched through `polling`.

pub(crate) mod accept_queue;
pub(crate) mod adoption;
#[cfg(posix)]
mod blocking_mode;
#[cfg_attr(not(target_os = "linux"), path = "opaque_buffers.rs")]
mod buffers;
#[cfg(posix)]
mod children;
mod clock;
mod datagrams;
#[cfg(poller_descriptor)]
mod host;
#[cfg(posix)]
pub(crate) mod inherited;
pub(crate) mod kind;
#[cfg(epoll)]
mod linux;
mod lookups;
#[cfg(posix)]
mod marked_input;
mod membership;
#[cfg(target_os = "linux")]
mod mirror;
mod notifier;
mod options;
mod portable;
#[cfg(posix)]
pub(crate) mod process;
pub(crate) mod raw;
#[cfg(all(posix, feature = "serial"))]
mod serial;
#[cfg(posix)]
mod socket_file;
mod sockets;
pub(crate) mod source;
mod stderr;
#[cfg(posix)]
mod stdin;
#[cfg(posix)]
mod terminal;
mod transport;

use self::clock::Monotonic;
use self::kind::Kind;
use self::lookups::Lookups;
use self::membership::Membership;
use self::portable::PortableWait;
use self::source::Source;
use crate::error::{BuildError, os_error};
use crate::resolver::Resolver;
use ioratio_core::port::Footprint;
use ioratio_core::port::{Clock, Key, Selected, Selection, Selector};
use ioratio_core::{ConfigError, Error, Instant, Interest};
use polling::{Event, PollMode, Poller};
use socket2::Socket;
use std::any::Any;
use std::io;
use std::sync::Arc;

/// The key of the descriptor that ends a wait. `polling` keeps `usize::MAX` for itself.
#[cfg(posix)]
const WAKE_KEY: usize = usize::MAX - 1;

enum Waiter {
    Portable(PortableWait),
    #[cfg(epoll)]
    Epoll(linux::EpollWait),
}

/// Ends a wait from any thread or signal handler, across rebuilds too.
pub(crate) type Waker = Box<dyn Fn() + Send + Sync>;

pub(crate) struct Os {
    clock: Monotonic,
    poller: Arc<Poller>,
    waiter: Waiter,
    /// Before the sockets, so that its threads have stopped writing when those close.
    lookups: Option<Lookups>,
    /// At most one for each listener. Before the sockets, which must outlive them.
    #[cfg(posix)]
    socket_files: Vec<(Key, socket_file::SocketFile)>,
    sockets: Box<[Option<Socket>]>,
    /// Apart from the sockets, since padding would make each entry four bytes.
    kinds: Box<[Kind]>,
    #[cfg(posix)]
    children: children::Children,
    #[cfg(posix)]
    read_ahead: marked_input::ReadAhead,
    #[cfg(target_os = "linux")]
    mirror: mirror::Mirror,
    latest_datagram: Option<datagrams::LatestDatagram>,
    /// Only a worker of a group has one.
    membership: Option<Membership>,
    /// Watches `poller`, once a host has asked for a descriptor.
    #[cfg(poller_descriptor)]
    outer: Option<Poller>,
}

impl Os {
    pub fn new(
        footprint: &Footprint,
        portable: bool,
        resolver: Option<&Resolver>,
    ) -> Result<Self, BuildError> {
        let mut sockets = Vec::new();
        sockets
            .try_reserve_exact(footprint.keys)
            .map_err(|_| ConfigError::too_much("connections"))?;
        sockets.resize_with(footprint.keys, || None);
        let mut kinds = Vec::new();
        kinds
            .try_reserve_exact(footprint.keys)
            .map_err(|_| ConfigError::too_much("connections"))?;
        kinds.resize(footprint.keys, Kind::Raw);
        let poller = Arc::new(Poller::new()?);
        let waiter = match portable {
            #[cfg(epoll)]
            false => Waiter::Epoll(linux::EpollWait::new(&poller, footprint.ready_keys)?),
            _ => Waiter::Portable(PortableWait::new(&poller, footprint.ready_keys)?),
        };
        Ok(Self {
            clock: Monotonic::start(),
            poller,
            waiter,
            lookups: resolver.map(Lookups::start).transpose()?,
            #[cfg(posix)]
            socket_files: Vec::with_capacity(listeners(footprint)),
            sockets: sockets.into(),
            kinds: kinds.into(),
            #[cfg(posix)]
            children: Default::default(),
            #[cfg(posix)]
            read_ahead: marked_input::ReadAhead::new(),
            #[cfg(target_os = "linux")]
            mirror: Default::default(),
            latest_datagram: None,
            membership: None,
            #[cfg(poller_descriptor)]
            outer: None,
        })
    }

    /// Adds the tables that `new` allocates.
    pub fn count_tables(
        footprint: &mut Footprint,
        portable: bool,
        resolver: Option<&Resolver>,
    ) -> Result<(), ConfigError> {
        footprint.add_table::<u8>(resolver.map_or(0, Lookups::memory_bytes), "resolver")?;
        footprint.add_table::<Option<Socket>>(footprint.keys, "connections")?;
        footprint.add_table::<Kind>(footprint.keys, "connections")?;
        #[cfg(posix)]
        footprint.add_table::<(Key, socket_file::SocketFile)>(listeners(footprint), "listeners")?;
        let has_list = portable || cfg!(not(epoll));
        let events = if has_list { footprint.ready_keys } else { 0 };
        footprint.add_table::<portable::SystemEvent>(events, "ready_keys")
    }

    pub fn waker(&self) -> Waker {
        match &self.waiter {
            Waiter::Portable(wait) => {
                let notifier = wait.notifier.clone();
                Box::new(move || notifier.wake())
            }
            #[cfg(epoll)]
            Waiter::Epoll(wait) => {
                let event_fd = wait.event_fd.clone();
                Box::new(move || event_fd.wake())
            }
        }
    }

    #[inline]
    fn socket(&self, key: Key) -> Result<&Socket, Error> {
        self.sockets.get(key.index()).and_then(Option::as_ref).ok_or(Error::UnknownId)
    }

    #[inline(always)]
    fn entry(&self, key: Key) -> Result<(&Socket, Kind), Error> {
        Ok((self.socket(key)?, self.kinds[key.index()]))
    }

    fn put(&mut self, key: Key, socket: Socket, kind: Kind) -> Result<(), Error> {
        *self.sockets.get_mut(key.index()).ok_or(Error::Full)? = Some(socket);
        self.kinds[key.index()] = kind;
        if let Some(membership) = &self.membership {
            membership.load.add();
        }
        Ok(())
    }

    fn replace_poller(&mut self) -> io::Result<()> {
        let poller = Arc::new(Poller::new()?);
        match &mut self.waiter {
            Waiter::Portable(wait) => wait.notifier.move_to(&poller)?,
            #[cfg(epoll)]
            Waiter::Epoll(wait) => wait.move_to(&poller)?,
        }
        // The old poller still watches the waiter's descriptors, so a failure needs no undoing.
        #[cfg(poller_descriptor)]
        self.show_to_host(&poller)?;
        self.unwatch_all();
        self.poller = poller;
        Ok(())
    }

    fn unwatch_all(&self) {
        for socket in self.sockets.iter().flatten() {
            // Those with no interest were not being watched.
            let _ = self.poller.delete(socket);
        }
        #[cfg(poller_descriptor)]
        self.hide_from_host();
    }
}

#[cfg(posix)]
fn listeners(footprint: &Footprint) -> usize {
    footprint.keys - footprint.connections
}

fn event(key: Key, interest: Interest) -> Event {
    Event::new(key.index(), interest.is_readable(), interest.is_writable())
}

impl Drop for Os {
    fn drop(&mut self) {
        self.unwatch_all();
    }
}

impl Clock for Os {
    #[inline]
    fn now(&self) -> Instant {
        self.clock.now()
    }
}

impl Selector for Os {
    #[inline(always)]
    fn select(&mut self, selection: &mut Selection<'_>) -> Result<Selected, Error> {
        match &mut self.waiter {
            Waiter::Portable(wait) => wait.select(&self.poller, self.clock, selection),
            #[cfg(epoll)]
            Waiter::Epoll(wait) => wait.select(&self.poller, self.clock, selection),
        }
        .map_err(os_error)
    }

    fn attach(&mut self, key: Key, source: &mut dyn Any) -> Result<(), Error> {
        self.put(key, Source::take(source)?.socket, Kind::Raw)
    }

    fn set_interest(&mut self, key: Key, from: Interest, to: Interest) -> Result<(), Error> {
        #[cfg(posix)]
        if self.holds_back(key, to) {
            return Ok(());
        }
        let (socket, event) = (self.socket(key)?, event(key, to));
        let result = match (from, to) {
            // A hang-up is reported whatever the interest, so only deleting keeps a source quiet.
            (_, Interest::NONE) => self.poller.delete(socket),
            (Interest::NONE, _) => raw::watch(&self.poller, socket, event),
            _ => self.poller.modify_with_mode(socket, event, PollMode::Level),
        };
        if let Some(queue) = self.accept_queue(key) {
            queue.set_accepting(result.is_ok() && to.is_readable());
        }
        result.map_err(|error| match os_error(error) {
            // The answers of epoll and kqueue to a file or a device that cannot be polled.
            Error::PermissionDenied | Error::InvalidArgument => Error::Unsupported,
            other => other,
        })
    }

    fn detach(&mut self, key: Key) {
        if let (Some(lookups), Ok((_, Kind::Raw))) = (&self.lookups, self.entry(key)) {
            lookups.forget(key);
        }
        #[cfg(posix)]
        if let Ok((port, Kind::Terminal(_))) = self.entry(key) {
            terminal::prepare_to_close(port);
            self.read_ahead.forget(key);
        }
        #[cfg(posix)]
        self.forget_of_child(key);
        #[cfg(posix)]
        self.socket_files.retain(|(listener, _)| *listener != key);
        self.latest_datagram.take_if(|latest| latest.key == key);
        let socket = self.sockets.get_mut(key.index()).and_then(Option::take);
        if let (Some(membership), Some(_)) = (&mut self.membership, &socket) {
            membership.forget(key);
        }
    }

    fn rebuild(&mut self) -> Result<(), Error> {
        self.replace_poller().map_err(os_error)
    }

    fn report(&self, line: std::fmt::Arguments<'_>) {
        stderr::write_line(line);
    }

    fn pause(&mut self, deadline: Instant) {
        std::thread::sleep(self.clock.time_until(deadline));
    }
}
