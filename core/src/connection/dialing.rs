//! Looking a name up, and connecting to each of its addresses in turn.
//!
//! To the handler it is one stream that is connecting. Under its key the transport holds first the
//! lookup, and then one socket after another.

use super::Core;
use super::dial::{Addresses, Dial, Stage, is_valid_name, literal_address};
use super::endpoint::Endpoint;
use super::options::Options;
use super::phase::Manner;
use super::profiles::ProfileId;
use super::record::Fact;
use super::transport::{Link, Medium, Open, Status, Transport};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::reactor::keys::Interest;

impl<P: Transport + ?Sized> Core<P> {
    /// Has the transport open something, or start the lookup that must come first.
    pub(super) fn open_or_look_up(
        &mut self,
        key: Key,
        open: Open<'_>,
        options: &Options,
        profile: ProfileId,
    ) -> Result<Medium, Error> {
        let (name, port) = match open {
            Open::Connect(Endpoint::Host(name, port)) => (name, Some(port)),
            Open::Resolve(name) => (name, None),
            _ => return self.platform.open(key, open, options),
        };
        if let Some(address) = literal_address(name).zip(port) {
            return self.platform.open(key, Open::Connect(address.into()), options);
        } else if !is_valid_name(name) {
            return Err(Error::InvalidArgument);
        }
        let deadline = self.platform.now().after(self.table.profiles.timeouts(profile).connect);
        let vacant = self.table.dials.vacant().ok_or(Error::Exhausted)?;
        self.platform.open(key, Open::Resolve(name), options)?;
        *vacant = Some(Dial::new(key, port, options.socket, deadline));
        Ok(Medium::Socket)
    }

    /// What a lookup has found, for its callback.
    pub fn addresses_found(&mut self, key: Key) -> Addresses {
        self.table.dials.get(key).map_or(Addresses::NONE, |dial| dial.addresses)
    }
}

impl<P: Transport> Core<P> {
    /// Takes a dial further, given the status of what is under its key. A failure with addresses
    /// left to try is taken out of that status.
    #[inline(never)]
    pub(super) fn continue_dialing(&mut self, key: Key, status: &mut Status) {
        let now = self.now();
        let Some(dial) = self.table.dials.get(key) else { return };
        let mut failure = match (dial.stage, status.link) {
            (Stage::LookingUp, _) => {
                match self.platform.finish_lookup(key, &mut dial.addresses.slots) {
                    Ok(len @ 1..) if dial.port.is_none() => {
                        return (dial.addresses.len, dial.stage) = (len, Stage::Answered);
                    }
                    Ok(len) => {
                        dial.note_found(len);
                        #[cfg(feature = "std")]
                        self.platform.lookup_scopes(key, &mut dial.scopes);
                        Error::NotFound
                    }
                    Err(Error::WouldBlock) => return,
                    Err(error) => error,
                }
            }
            (Stage::Trying { .. }, Link::Failed(error)) => error,
            (Stage::Trying { place, until }, Link::Connecting) if until <= now => {
                dial.note_silent(place);
                Error::TimedOut
            }
            (_, Link::Connecting) => return,
            _ => {
                self.table.record(key).set(Fact::Dialing, false);
                return self.table.dials.remove(key);
            }
        };
        // The next pass finds what the new socket waits for. One that cannot be unwatched is
        // closed all the same.
        let _ = self.set_interest(key, Interest::NONE);
        (self.keys.mark(key.0).interest, status.interest) = (Interest::NONE, Interest::NONE);
        self.table.schedule.mark_changed(key);
        let Some(dial) = self.table.dials.get(key) else { return };
        while let Some(address) = dial.next_attempt(now) {
            match self.platform.redial(key, address, &dial.options) {
                Ok(()) => return status.link = Link::Connecting,
                Err(error) => failure = error,
            }
        }
        status.link = Link::Failed(failure);
    }

    /// Whether the addresses were all that was wanted, and have come. If so it closes.
    pub(super) fn take_answer(&mut self, key: Key) -> bool {
        let is_answered =
            self.table.dials.get(key).is_some_and(|dial| dial.stage == Stage::Answered);
        if is_answered {
            self.table.record(key).phase.close(None, Manner::Orderly);
        }
        is_answered
    }

    /// When the address that is being tried has had its share of the time.
    pub(super) fn next_attempt_at(&mut self, key: Key) -> Instant {
        match self.table.dials.get(key).map(|dial| dial.stage) {
            Some(Stage::Trying { until, .. }) => until,
            _ => Instant::NEVER,
        }
    }
}
