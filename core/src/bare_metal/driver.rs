//! What the platform asks of a device, and how several devices make one.

use crate::base::error::{ConfigError, Error};
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::connection::options::SocketOptions;
use crate::connection::room::Room;
use crate::connection::transport::{Link, Medium, Open, Received, Side};
use crate::reactor::keys::{Interest, Ready};
use crate::reactor::selector::{Clock, Selection};
use core::any::Any;
#[cfg(feature = "names")]
use core::net::IpAddr;
use core::net::SocketAddr;

/// The rings in which a device's streams keep their bytes.
#[derive(Clone, Copy, Debug)]
pub struct Rings {
    /// The size of its smallest receive ring. The input limit must fit in it.
    pub input: usize,
    /// The size of its smallest send ring. The output limit must fit in it.
    pub output: usize,
    /// How many streams have no rings of their own, and [take](Driver::prepare) both from the loop.
    pub borrowers: usize,
}

impl Rings {
    /// Those of a device that has no streams.
    pub const NONE: Self = Self { input: usize::MAX, output: usize::MAX, borrowers: 0 };
}

/// How one of a device's streams stands.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    /// Whether it reaches its peer. A lookup counts as connecting.
    pub link: Link,
    /// How many bytes are in its receive ring.
    pub input: usize,
    /// What follows them.
    pub behind: Behind,
    /// How many bytes are in its send ring.
    pub queued: usize,
    /// How many more that would take.
    pub room: usize,
}

impl Condition {
    /// That of a stream which has nothing and takes nothing yet.
    pub const CONNECTING: Self =
        Self { link: Link::Connecting, input: 0, behind: Behind::More, queued: 0, room: 0 };
}

/// What follows the bytes in a receive ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behind {
    /// More bytes or, if the link has failed, its error.
    More,
    /// The end of input.
    End,
    /// Lost or damaged bytes, until that is [cleared](Driver::clear_damage).
    Damage,
}

/// Declares the calls that concern one key, with what a device that lacks them answers. A pair
/// passes each to the device that holds the key.
macro_rules! by_key {
    (default $($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $default:expr;)+) => {
        $(
            $(#[$doc])*
            #[allow(unused_variables)]
            fn $name(&mut self, key: Key, $($argument: $type),*) -> $result {
                $default
            }
        )*
    };
    (pair $($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $default:expr;)+) => {
        $(
            fn $name(&mut self, key: Key, $($argument: $type),*) -> $result {
                if self.1.holds(key) {
                    self.1.$name(key, $($argument),*)
                } else {
                    self.0.$name(key, $($argument),*)
                }
            }
        )*
    };
    ($form:ident) => {
        by_key! {
            $form
            /// What the loop now watches the key for. A device may report more than that.
            set_interest(interest: Interest) -> () = ();
            /// Closes the key, delivering what was written if it can.
            detach(clock: &impl Clock) -> () = ();
            /// Makes the detach that follows drop the output, and reset the peer.
            abandon() -> () = ();
            /// See [`Transport::accept`](crate::port::Transport::accept). Returns the peer's address.
            accept(accepted: Key) -> Result<Option<SocketAddr>, Error> = Err(Error::Unsupported);
            /// How a stream stands. The loop asks after each poll, and works out its readiness.
            condition() -> Condition = Condition::CONNECTING;
            /// Fills `buffer` from the front of the receive ring, which holds that much.
            peek(buffer: &mut [u8]) -> () = ();
            /// Drops bytes that have been peeked.
            consume(count: usize) -> () = ();
            /// The handler has heard of [`Behind::Damage`].
            clear_damage() -> () = ();
            /// Adds bytes to the send ring, which has room for them.
            write(bytes: &[u8]) -> () = ();
            /// The turn's writes are complete. A device can send them now, or in its next poll.
            send(clock: &impl Clock) -> () = ();
            /// Tells the peer, behind what is in the send ring, that nothing follows.
            end_output() -> () = ();
            /// If bytes that have left the send ring are still on their way out, when to ask again.
            undelivered(clock: &impl Clock) -> Option<Instant> = None;
            /// One of the key's addresses.
            address(side: Side) -> Result<SocketAddr, Error> = Err(Error::Unsupported);
            /// See [`Transport::receive_from`](crate::port::Transport::receive_from).
            receive_from(buffer: &mut [u8]) -> Result<Received, Error> = Err(Error::Unsupported);
            /// See [`Transport::send_to`](crate::port::Transport::send_to).
            send_to(bytes: &[u8], receiver: SocketAddr) -> Result<(), Error>
                = Err(Error::Unsupported);
        }
    };
}

/// A device. Implement it for one of your own, such as a modem that has its own sockets.
///
/// A stream is two rings, which the device fills and empties when it is polled. The loop looks into
/// them, and keeps no copy. No call blocks. The loop chooses the keys, and a call that names one goes
/// to the device that [holds](Self::holds) it.
///
/// ```
/// use ioratio_core::bare_metal::{Condition, Driver};
/// use ioratio_core::port::{Clock, Key, Link, Medium, Open, Selection, SocketOptions};
/// use ioratio_core::{Endpoint, Error};
///
/// /// A port that swallows what is written to it.
/// struct Null(Option<Key>);
///
/// impl Driver for Null {
///     fn open(
///         &mut self,
///         key: Key,
///         open: &Open<'_>,
///         _: &SocketOptions,
///     ) -> Option<Result<Medium, Error>> {
///         match open {
///             Open::Connect(Endpoint::Serial(port)) if port.name() == "null" => {}
///             _ => return None,
///         }
///         if self.0.is_some() {
///             return Some(Err(Error::AddressInUse));
///         }
///         self.0 = Some(key);
///         Some(Ok(Medium::Writer))
///     }
///
///     fn holds(&self, key: Key) -> bool {
///         self.0 == Some(key)
///     }
///
///     fn poll(&mut self, _: &impl Clock, _: &mut Selection<'_>) {}
///
///     fn is_marked(&self) -> bool {
///         false
///     }
///
///     fn condition(&mut self, _: Key) -> Condition {
///         Condition { link: Link::Open, room: usize::MAX, ..Condition::CONNECTING }
///     }
///
///     fn detach(&mut self, _: Key, _: &impl Clock) {
///         self.0 = None;
///     }
/// }
/// ```
pub trait Driver: 'static {
    /// Whether it can have datagram sockets. If no device can, no code for them is linked.
    const HAS_DATAGRAMS: bool = false;

    /// Its rings, which bound the loop's two limits.
    fn rings(&self) -> Rings {
        Rings::NONE
    }

    /// Takes the rings that it borrows, when the loop is built and has settled its limits.
    fn prepare(
        &mut self,
        _: &mut Room,
        _input_limit: usize,
        _output_limit: usize,
    ) -> Result<(), ConfigError> {
        Ok(())
    }

    /// Does a bounded amount of the device's own work. Clear its [`Readiness`](super::Readiness)
    /// first. Every poll reports each listener, lookup, datagram socket and raw source that is ready
    /// for anything. Streams need no report.
    fn poll(&mut self, clock: &impl Clock, selection: &mut Selection<'_>);

    /// Whether an interrupt has asked for a poll since the last. Runs with interrupts masked.
    /// [`Readiness::is_marked`](super::Readiness::is_marked) is the usual answer.
    fn is_marked(&self) -> bool;

    /// When the next poll is needed even if no interrupt comes, or [`Instant::NEVER`].
    fn next_poll(&self) -> Instant {
        Instant::NEVER
    }

    /// Whether the device has opened, accepted or attached this key, and not yet detached it.
    fn holds(&self, key: Key) -> bool;

    /// Takes in a raw source. `None` if it is not for this device.
    fn attach(&mut self, _: Key, _: &mut dyn Any) -> Option<Result<(), Error>> {
        None
    }

    /// Opens a stream, a listener or a datagram socket. `None` if the request is not for this device.
    fn open(&mut self, _: Key, _: &Open<'_>, _: &SocketOptions) -> Option<Result<Medium, Error>> {
        None
    }

    /// See [`Transport::finish_lookup`](crate::port::Transport::finish_lookup).
    #[cfg(feature = "names")]
    fn finish_lookup(&mut self, _: Key, _: &mut [IpAddr]) -> Result<usize, Error> {
        Err(Error::Unsupported)
    }

    by_key!(default);
}

/// Reports a key, unless it is ready for nothing: the selection would take that as readable.
pub(super) fn report(selection: &mut Selection<'_>, key: Key, ready: Ready) {
    if ready != Ready::NONE {
        selection.add(key, ready);
    }
}

impl Driver for () {
    fn poll(&mut self, _: &impl Clock, _: &mut Selection<'_>) {}

    fn is_marked(&self) -> bool {
        false
    }

    fn holds(&self, _: Key) -> bool {
        false
    }
}

impl<A: Driver, B: Driver> Driver for (A, B) {
    const HAS_DATAGRAMS: bool = A::HAS_DATAGRAMS || B::HAS_DATAGRAMS;

    fn rings(&self) -> Rings {
        let (a, b) = (self.0.rings(), self.1.rings());
        Rings {
            input: a.input.min(b.input),
            output: a.output.min(b.output),
            borrowers: a.borrowers + b.borrowers,
        }
    }

    fn prepare(
        &mut self,
        room: &mut Room,
        input_limit: usize,
        output_limit: usize,
    ) -> Result<(), ConfigError> {
        self.0.prepare(room, input_limit, output_limit)?;
        self.1.prepare(room, input_limit, output_limit)
    }

    fn poll(&mut self, clock: &impl Clock, selection: &mut Selection<'_>) {
        self.0.poll(clock, selection);
        self.1.poll(clock, selection);
    }

    fn is_marked(&self) -> bool {
        self.0.is_marked() || self.1.is_marked()
    }

    fn next_poll(&self) -> Instant {
        self.0.next_poll().min(self.1.next_poll())
    }

    fn holds(&self, key: Key) -> bool {
        self.0.holds(key) || self.1.holds(key)
    }

    fn attach(&mut self, key: Key, source: &mut dyn Any) -> Option<Result<(), Error>> {
        self.0.attach(key, source).or_else(|| self.1.attach(key, source))
    }

    fn open(
        &mut self,
        key: Key,
        open: &Open<'_>,
        options: &SocketOptions,
    ) -> Option<Result<Medium, Error>> {
        self.0.open(key, open, options).or_else(|| self.1.open(key, open, options))
    }

    #[cfg(feature = "names")]
    fn finish_lookup(&mut self, key: Key, addresses: &mut [IpAddr]) -> Result<usize, Error> {
        if self.1.holds(key) {
            self.1.finish_lookup(key, addresses)
        } else {
            self.0.finish_lookup(key, addresses)
        }
    }

    by_key!(pair);
}
