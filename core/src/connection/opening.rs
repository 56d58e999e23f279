//! Taking a slot for a stream or a datagram socket.

use super::Core;
use super::options::Options;
use super::phase::Phase;
use super::profiles::ProfileId;
use super::record::{Fact, Record};
use super::transport::{Medium, Open, Transport};
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::inbox::signals::LoopState;

impl<P: Transport + ?Sized> Core<P> {
    /// How many connections fit, beside those that listeners keep slots for.
    #[inline(never)]
    pub(super) fn room(&self) -> usize {
        let taken = self.table.counts.taken + self.keys.kept();
        self.table.capacity().saturating_sub(taken).min(self.keys.available())
    }

    /// Checks that so many connections could be opened now.
    pub fn check_room(&self, connections: usize) -> Result<(), Error> {
        match self.room() {
            _ if self.table.records.is_empty() => Err(Error::Unsupported),
            room if room < connections => Err(Error::Full),
            _ => Ok(()),
        }
    }

    /// The same for their timeouts, which may need a profile of their own.
    #[cfg(feature = "std")]
    pub fn check_profile(&mut self, options: &Options) -> Result<(), Error> {
        let profile = self.table.profiles.acquire(options.timeouts.as_ref())?;
        self.table.profiles.release(profile);
        Ok(())
    }

    /// Opens a stream or a datagram socket. A stream that fails to open still gets an id, so that
    /// every failure reaches the handler by the close callback.
    pub fn open(&mut self, open: Open<'_>, options: &Options) -> Result<Id, Error> {
        self.check_room(1)?;
        let (connects, binds) =
            (matches!(open, Open::Connect(_) | Open::Resolve(_)), matches!(open, Open::Bind(_)));
        if options.has_tls() && !connects {
            return Err(Error::Unsupported);
        }
        let (id, profile) = self.claim(options)?;
        let key = Key::of(id);
        #[cfg(feature = "names")]
        let opened = self.open_or_look_up(key, open, options, profile);
        #[cfg(not(feature = "names"))]
        let opened = self.platform.open(key, open, options);
        if let (true, Err(error)) = (binds, opened) {
            self.give_back(key, profile);
            return Err(error);
        }
        let medium = opened.ok().filter(|&it| it != Medium::Listener).unwrap_or_default();
        let mut record =
            Record::new(medium, if connects { Phase::CONNECTING } else { Phase::OPEN }, profile);
        match opened {
            Ok(Medium::Listener) => record.phase.abort(Error::InvalidArgument),
            Ok(_) => {}
            Err(error) => record.phase.abort(error),
        }
        record.set(Fact::Attached, opened.is_ok());
        record.set(Fact::Outgoing, connects);
        record.set(Fact::Server, !connects && medium == Medium::Socket);
        record.set(Fact::OwnTimeouts, options.timeouts.is_some());
        // `on_shutdown` has been and gone, and this one must not hold the loop either.
        record.set(Fact::ClosesWhenQuiet, self.control.state == LoopState::ShuttingDown);
        #[cfg(feature = "names")]
        record.set(Fact::Dialing, connects && self.table.dials.get(key).is_some());
        self.occupy(key, &record);
        Ok(id)
    }

    pub(super) fn claim(&mut self, options: &Options) -> Result<(Id, ProfileId), Error> {
        let id = self.keys.issue().ok_or(Error::Full)?;
        let profile = self.table.profiles.acquire(options.timeouts.as_ref());
        Ok((id, profile.inspect_err(|_| self.keys.retire(id.index))?))
    }

    /// Undoes a claim.
    pub(super) fn give_back(&mut self, key: Key, profile: ProfileId) {
        self.table.profiles.release(profile);
        self.keys.retire(key.0);
    }

    #[inline(never)]
    pub(super) fn occupy(&mut self, key: Key, record: &Record) {
        debug_assert!(matches!(self.table.record(key).phase, Phase::Vacant));
        let counts = &mut self.table.counts;
        counts.taken += usize::from(record.is_connection());
        counts.open += usize::from(record.is_connection());
        counts.servers += usize::from(record.has(Fact::Server));
        *self.table.record(key) = *record;
        self.table.schedule.mark_changed(key);
    }
}
