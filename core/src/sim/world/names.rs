//! Host names, and lookups of them.

use super::{Event, LookupId, World};
use crate::base::error::Error;
use crate::connection::dial::literal_address;
use alloc::string::String;
use alloc::vec::Vec;
use core::net::IpAddr;

pub(in crate::sim) struct Lookup {
    name: String,
    pub answer: Option<Vec<IpAddr>>,
}

/// As DNS compares names: in any case, and with or without the final dot.
fn canonical(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

impl World {
    pub fn set_name(&mut self, name: &str, addresses: Vec<IpAddr>) {
        self.names.insert(canonical(name), addresses);
    }

    pub fn look_up(&mut self, name: &str) -> LookupId {
        let id = LookupId(self.lookups.len());
        self.lookups.push(Lookup { name: canonical(name), answer: None });
        let at = self.now + self.dice.delay();
        self.schedule(at, Event::Answer(id));
        id
    }

    pub(super) fn answer_lookup(&mut self, id: LookupId) {
        let name = &self[id].name;
        let known = || self.names.get(name).cloned().unwrap_or_default();
        self[id].answer = Some(literal_address(name).map_or_else(known, |it| alloc::vec![it]));
    }

    pub fn finish_lookup(&self, id: LookupId, room: &mut [IpAddr]) -> Result<usize, Error> {
        let answer = self[id].answer.as_ref().ok_or(Error::WouldBlock)?;
        Ok(room.iter_mut().zip(answer).map(|(slot, address)| *slot = *address).count())
    }
}
