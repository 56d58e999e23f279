//! Listeners, and the making of connections.

use super::script::Script;
use super::stream::{Packet, Stream};
use super::{Event, ListenerId, Owner, StreamId, World, covers, loopback_for, overlap};
use crate::base::error::Error;
use crate::connection::endpoint::Endpoint;
use alloc::collections::VecDeque;
use alloc::string::String;
use core::mem::take;
use core::net::SocketAddr;

pub(in crate::sim) enum Place {
    Tcp(SocketAddr),
    Unix(String),
}

impl Place {
    fn of(endpoint: Endpoint<'_>) -> Result<Self, Error> {
        match endpoint {
            Endpoint::Tcp(address) => Ok(Self::Tcp(address)),
            Endpoint::Unix(path) => Ok(Self::Unix(path.into())),
            _ => Err(Error::Unsupported),
        }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        match self {
            Self::Tcp(address) => Some(*address),
            Self::Unix(_) => None,
        }
    }
}

/// Its queues hold the server's end of each connection.
pub(in crate::sim) struct Listener {
    pub place: Place,
    pub established: VecDeque<StreamId>,
    /// Connects that found the backlog full.
    unanswered: VecDeque<StreamId>,
    backlog: usize,
    owner: Owner,
    is_closed: bool,
}

impl World {
    pub fn listen(
        &mut self,
        endpoint: Endpoint<'_>,
        owner: Owner,
        backlog: usize,
    ) -> Result<ListenerId, Error> {
        let mut place = Place::of(endpoint)?;
        if let Place::Tcp(address) = &mut place
            && address.port() == 0
        {
            address.set_port(self.ephemeral_port());
        }
        if self.listener_at(&place, overlap).is_some() {
            return Err(Error::AddressInUse);
        }
        let (established, unanswered) = (VecDeque::new(), VecDeque::new());
        let listener =
            Listener { place, established, unanswered, backlog, owner, is_closed: false };
        self.listeners.push(listener);
        Ok(ListenerId(self.listeners.len() - 1))
    }

    /// Returns the client's end.
    pub fn connect(&mut self, endpoint: Endpoint<'_>, owner: Owner) -> Result<StreamId, Error> {
        let place = Place::of(endpoint)?;
        let client = StreamId(self.streams.len());
        self.streams.extend([Stream::default(), Stream::default()]);
        if let Some(address) = place.address() {
            self[client].address = Some((loopback_for(address.ip()), self.ephemeral_port()).into());
            self[client.other()].address = Some(address);
        }
        self.give(client, owner);
        let at = self.now + self.dice.delay();
        self.schedule(at, Event::Knock(client, place));
        Ok(client)
    }

    pub fn accept(&mut self, id: ListenerId) -> Option<StreamId> {
        let stream = self[id].established.pop_front()?;
        self.moves += 1;
        self.answer(id);
        Some(stream)
    }

    pub fn set_backlog(&mut self, id: ListenerId, backlog: usize) {
        self[id].backlog = backlog;
        self.answer(id);
    }

    pub fn close_listener(&mut self, id: ListenerId) {
        self[id].is_closed = true;
        for stream in take(&mut self[id].established) {
            self.reset_stream(stream);
        }
        for stream in take(&mut self[id].unanswered) {
            self.enqueue(stream.other(), Packet::Refusal);
        }
    }

    pub(super) fn knock(&mut self, client: StreamId, place: &Place) {
        match self.listener_at(place, covers) {
            Some(id) => {
                self[id].unanswered.push_back(client.other());
                self.answer(id);
            }
            None => self.enqueue(client, Packet::Refusal),
        }
    }

    fn answer(&mut self, id: ListenerId) {
        while self[id].established.len() < self[id].backlog
            && let Some(stream) = self[id].unanswered.pop_front()
        {
            // A client that gave up meanwhile is never seen.
            if !self[stream.other()].is_closed {
                self[stream].is_established = true;
                self[id].established.push_back(stream);
                self.give(stream, self[id].owner);
                self.enqueue(stream.other(), Packet::Welcome);
            }
        }
    }

    fn give(&mut self, stream: StreamId, owner: Owner) {
        self[stream].script = (owner == Owner::Script).then(|| Script::new(&mut self.dice));
    }

    fn listener_at(
        &self,
        place: &Place,
        matches: fn(SocketAddr, SocketAddr) -> bool,
    ) -> Option<ListenerId> {
        let is_there = |listener: &Listener| match (&listener.place, place) {
            (Place::Tcp(bound), Place::Tcp(address)) => matches(*bound, *address),
            (Place::Unix(bound), Place::Unix(path)) => bound == path,
            _ => false,
        };
        self.listeners.iter().position(|it| !it.is_closed && is_there(it)).map(ListenerId)
    }
}
