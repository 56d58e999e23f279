//! Datagram sockets.

use super::{Event, Owner, SocketId, World, covers, loopback_for, overlap};
use crate::base::error::Error;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::net::SocketAddr;

pub(in crate::sim) struct Socket {
    pub address: SocketAddr,
    pub arrived: VecDeque<(Vec<u8>, SocketAddr)>,
    pub is_closed: bool,
    /// The size of what has arrived. An empty datagram counts as a byte.
    held: usize,
    owner: Owner,
}

impl World {
    pub fn bind(&mut self, mut address: SocketAddr, owner: Owner) -> Result<SocketId, Error> {
        if address.port() == 0 {
            address.set_port(self.ephemeral_port());
        }
        if self.sockets.iter().any(|it| !it.is_closed && overlap(it.address, address)) {
            return Err(Error::AddressInUse);
        }
        let arrived = VecDeque::new();
        self.sockets.push(Socket { address, arrived, is_closed: false, held: 0, owner });
        Ok(SocketId(self.sockets.len() - 1))
    }

    pub fn send_datagram(&mut self, id: SocketId, bytes: &[u8], receiver: SocketAddr) {
        let mut sender = self[id].address;
        if sender.ip().is_unspecified() {
            sender.set_ip(loopback_for(receiver.ip()));
        }
        let at = self.now + self.dice.delay();
        self.schedule(at, Event::Datagram { bytes: bytes.to_vec(), sender, receiver });
        self.run_due();
    }

    pub fn receive_datagram(&mut self, id: SocketId) -> Option<(Vec<u8>, SocketAddr)> {
        let datagram = self[id].arrived.pop_front()?;
        self[id].held -= datagram.0.len().max(1);
        self.moves += 1;
        Some(datagram)
    }

    pub(super) fn land(&mut self, bytes: Vec<u8>, sender: SocketAddr, receiver: SocketAddr) {
        let mut open = self.sockets.iter_mut().filter(|socket| !socket.is_closed);
        if let Some(socket) = open.find(|socket| covers(socket.address, receiver))
            && (socket.held < self.window || socket.owner == Owner::Script)
        {
            socket.held += bytes.len().max(1);
            socket.arrived.push_back((bytes, sender));
        }
    }
}
