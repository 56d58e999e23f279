//! A datagram socket. It goes through the same phases as a stream, but it queues nothing, so it
//! takes nothing from the pool.

use super::event::{Event, Outlook, Request};
use super::profiles::ProfileId;
use super::stream::{Holding, Phase, Standing, Writability};
use super::timeouts::{Idle, Timeouts};
use super::transport::{Received, Transport};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::reactor::keys::Interest;

#[derive(Clone, Copy)]
pub(crate) struct DatagramSocket {
    pub(super) phase: Phase,
    pub(super) profile: ProfileId,
    /// It serves every peer, so the loop's idle timeouts do not apply to it.
    pub(super) has_own_timeouts: bool,
    pub(super) closes_when_quiet: bool,
    receiving: Receiving,
    sending: Sending,
    writability: Writability,
    watches_drain: bool,
    #[cfg(feature = "futures")]
    pull: Pull,
}

/// Whether datagrams stay in the transport until a future asks, as a pulled stream's bytes do.
#[cfg(feature = "futures")]
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pull {
    Off,
    Waiting,
    /// It is not watched meanwhile. The count keeps a flood from holding the loop.
    Ready {
        receives_left: u8,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Receiving {
    On,
    Paused,
    Ended,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    Ready,
    /// A datagram was refused, and the socket has not been writable since.
    Jammed,
    Ended,
}

impl DatagramSocket {
    pub(super) fn new(profile: ProfileId, has_own_timeouts: bool) -> Self {
        Self {
            phase: Phase::OPEN,
            profile,
            has_own_timeouts,
            closes_when_quiet: false,
            receiving: Receiving::On,
            sending: Sending::Ready,
            writability: Writability::Writable,
            watches_drain: false,
            #[cfg(feature = "futures")]
            pull: Pull::Off,
        }
    }

    pub(super) fn request(&mut self, request: Request) {
        match request {
            Request::Pull | Request::PullOnDemand => {}
            Request::EndOutput => self.sending = Sending::Ended,
            Request::WatchDrain => self.watches_drain = true,
            _ if self.receiving == Receiving::Ended => {}
            Request::Pause | Request::PauseWatching => self.receiving = Receiving::Paused,
            Request::Resume => self.receiving = Receiving::On,
            Request::EndInput => self.receiving = Receiving::Ended,
        }
    }

    pub(super) fn send(&mut self, send: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        if !self.takes_writes() {
            return Err(Error::Closed);
        }
        match send() {
            Err(Error::WouldBlock) => {
                self.sending = Sending::Jammed;
                self.writability.lose();
                Err(Error::Full)
            }
            result => result.inspect(|()| self.phase.note_traffic(Idle::Write)),
        }
    }

    /// Receives one datagram, if it is to and one is there.
    pub(super) fn receive(
        &mut self,
        transport: &mut dyn Transport,
        key: Key,
        buffer: &mut [u8],
    ) -> Option<Result<Received, Error>> {
        match self.receives().then(|| transport.receive_from(key, buffer))? {
            Err(Error::WouldBlock) => None,
            result => Some(result.inspect(|_| self.phase.note_traffic(Idle::Read))),
        }
    }

    pub(super) fn on_writable(&mut self) {
        if self.sending == Sending::Jammed {
            self.sending = Sending::Ready;
        }
    }

    /// Returns what to wait for next, or `None` if it is over. Timeouts are judged as a stream's.
    pub(super) fn settle(
        &mut self,
        timeouts: &Timeouts,
        now: Instant,
        probed_at: Instant,
    ) -> Option<Outlook> {
        if self.receiving == Receiving::Ended && self.sending == Sending::Ended {
            self.phase.close(None);
        }
        if self.phase.is_closed() {
            return None;
        }
        let timeouts = if self.has_own_timeouts { timeouts } else { &const { Timeouts::new() } };
        let is_held_back = !self.receives() && self.receiving != Receiving::Ended;
        self.phase.stamp(now, Holding::Nothing, Standing::new(is_held_back, false, is_held_back));
        let is_jammed = self.sending == Sending::Jammed;
        let event = if self.phase.deadline(timeouts) <= probed_at {
            self.phase.time_out(timeouts, probed_at).map(Event::Idle)
        } else if self.writability.announce_loss() && self.takes_writes() {
            Some(Event::Writability(false))
        } else if !is_jammed && self.writability.regain() && self.takes_writes() {
            Some(Event::Writability(true))
        } else {
            core::mem::take(&mut self.watches_drain).then_some(Event::Drained)
        };
        let interest = Interest::new(self.receives(), is_jammed);
        Some(Outlook { interest, deadline: self.phase.deadline(timeouts), event })
    }

    pub(super) fn takes_writes(&self) -> bool {
        self.sending != Sending::Ended && !self.phase.is_closed()
    }

    pub(super) fn has_room(&self) -> bool {
        self.writability == Writability::Writable
    }

    fn receives(&self) -> bool {
        #[cfg(feature = "futures")]
        if matches!(self.pull, Pull::Ready { .. }) {
            return false;
        }
        self.receiving == Receiving::On && self.phase.is_open()
    }
}

/// # Pulled
#[cfg(feature = "futures")]
impl DatagramSocket {
    const RECEIVES_A_READINESS: u8 = 16;

    pub(super) fn start_pulling(&mut self) {
        self.pull = Pull::Waiting;
    }

    /// The selector says that it is readable. Returns whether to tell a handler that pulls.
    pub(super) fn announce_readable(&mut self) -> bool {
        let is_news = self.pull == Pull::Waiting && self.receives();
        if is_news {
            self.pull = Pull::Ready { receives_left: Self::RECEIVES_A_READINESS };
        }
        is_news
    }

    pub(super) fn is_pulled(&self) -> bool {
        self.pull != Pull::Off
    }

    pub(super) fn pull(
        &mut self,
        transport: &mut dyn Transport,
        key: Key,
        buffer: &mut [u8],
    ) -> Result<Received, Error> {
        if self.phase.is_closed() {
            return Err(self.phase.cause().unwrap_or(Error::Closed));
        }
        let Pull::Ready { receives_left } = self.pull else { return Err(Error::WouldBlock) };
        self.pull = Pull::Waiting;
        let received = self.receive(transport, key, buffer).ok_or(Error::WouldBlock)?;
        if receives_left > 1 {
            self.pull = Pull::Ready { receives_left: receives_left - 1 };
        }
        received
    }
}
