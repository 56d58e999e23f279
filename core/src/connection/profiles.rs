//! Sets of timeouts. Connections with equal timeouts share one, and store only its number.

use super::timeouts::Timeouts;
use crate::base::error::Error;
use crate::base::slots::Slots;

#[derive(Clone, Copy, Default)]
pub(super) struct ProfileId(u8);

#[derive(Clone, Copy, Default)]
pub(crate) struct Profile {
    timeouts: Timeouts,
    users: u32,
}

/// The first is the loop's own, and is never freed.
#[derive(Default)]
pub(crate) struct Profiles(Slots<Profile>);

impl Profiles {
    #[inline(always)]
    pub fn new(mut slots: Slots<Profile>, own: Timeouts) -> Self {
        if let Some(first) = slots.first_mut() {
            *first = Profile { timeouts: own, users: 1 };
        }
        Self(slots)
    }

    /// Finds or makes a profile, and counts one more user of it. `None` asks for the loop's own.
    pub(super) fn acquire(&mut self, timeouts: Option<&Timeouts>) -> Result<ProfileId, Error> {
        let id = timeouts.map_or(Ok(ProfileId(0)), |timeouts| self.find_or_make(timeouts))?;
        Ok(self.share(id))
    }

    pub(super) fn share(&mut self, id: ProfileId) -> ProfileId {
        self.0[usize::from(id.0)].users += 1;
        id
    }

    pub(super) fn release(&mut self, id: ProfileId) {
        self.0[usize::from(id.0)].users -= 1;
    }

    /// Moves one user to other timeouts.
    pub(super) fn change(&mut self, id: &mut ProfileId, timeouts: &Timeouts) -> Result<(), Error> {
        // Letting go first lets a connection change a profile that only it uses.
        self.release(*id);
        let found = self.find_or_make(timeouts);
        *id = self.share(found.unwrap_or(*id));
        found.map(drop)
    }

    pub(super) fn timeouts(&self, id: ProfileId) -> &Timeouts {
        &self.0[usize::from(id.0)].timeouts
    }

    fn find_or_make(&mut self, timeouts: &Timeouts) -> Result<ProfileId, Error> {
        if !timeouts.are_positive() {
            return Err(Error::InvalidArgument);
        }
        let place = (self.0.iter().position(|profile| profile.timeouts == *timeouts))
            .or_else(|| self.0.iter().position(|profile| profile.users == 0))
            .ok_or(Error::Full)?;
        self.0[place].timeouts = *timeouts;
        Ok(ProfileId(place as u8))
    }
}
