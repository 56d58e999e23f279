//! A loop as a worker of a group: its listeners are [`AcceptQueue`]s, and it keeps count of its load.

use super::Os;
use super::accept_queue::{AcceptQueue, Arrival, Load};
use super::kind::Kind;
use ioratio_core::port::Key;
use ioratio_core::{Error, Id};
use socket2::Socket;
use std::net::SocketAddr;
use std::sync::Arc;

/// What a worker's platform keeps for its group.
#[derive(Default)]
pub(super) struct Membership {
    pub load: Load,
    queues: Vec<(Key, Arc<AcceptQueue>)>,
}

impl Membership {
    pub fn forget(&mut self, key: Key) {
        self.load.remove();
        self.queues.extract_if(.., |(held, _)| *held == key).for_each(|(_, queue)| queue.close());
    }
}

impl Drop for Membership {
    /// A worker that dies never gets to close its listeners.
    fn drop(&mut self) {
        self.queues.iter().for_each(|(_, queue)| queue.close());
    }
}

impl Os {
    /// Makes this a worker's platform, before anything is opened on it.
    pub fn join_group(&mut self) -> Load {
        self.membership.insert(Membership::default()).load.clone()
    }

    /// Takes out a descriptor that is not being watched yet. The caller closes its id.
    pub fn give_up(&mut self, id: Id) -> Result<(Socket, Kind), Error> {
        let index = Key::of(id).index();
        let socket = self.sockets.get_mut(index).and_then(Option::take);
        Ok((socket.ok_or(Error::UnknownId)?, self.kinds[index]))
    }

    pub(super) fn accept_queue(&self, key: Key) -> Option<&Arc<AcceptQueue>> {
        self.membership
            .as_ref()?
            .queues
            .iter()
            .find(|(held, _)| *held == key)
            .map(|(_, queue)| queue)
    }

    pub(super) fn adopt_queue(
        &mut self,
        key: Key,
        ready: Socket,
        queue: Arc<AcceptQueue>,
    ) -> Result<(), Error> {
        self.put(key, ready, Kind::Raw)?;
        if let Some(membership) = &mut self.membership {
            membership.queues.push((key, queue));
        }
        Ok(())
    }

    pub(super) fn accept_from_queue(
        &mut self,
        listener: Key,
        key: Key,
    ) -> Result<Option<SocketAddr>, Error> {
        let queue = self.accept_queue(listener).ok_or(Error::UnknownId)?.clone();
        let Arrival { socket, kind, peer } = queue.pop().ok_or(Error::WouldBlock)?;
        let result = self.put(key, socket, kind);
        // Only now that the table counts it, so that the worker never looks lighter than it is.
        if let Some(membership) = &self.membership {
            membership.load.remove();
        }
        result.map(|()| peer)
    }
}
