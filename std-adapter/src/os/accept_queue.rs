//! A listener whose connections come from a queue that another thread fills.
//!
//! Its descriptor is a socket that is readable while the queue is not empty. So the selector, and
//! with it pausing, limits and callbacks, treat it as any other listener.

use super::Os;
use super::kind::Kind;
use ioratio_core::port::{self, Key};
use ioratio_core::{Error, Id};
use socket2::Socket;
use std::any::Any;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The receiving end of such a queue.
pub(crate) trait AcceptQueue: Send + Sync {
    /// The address of the real listener.
    fn address(&self) -> Option<SocketAddr>;
    /// A socket that is readable while a connection waits.
    fn descriptor(&self) -> io::Result<Socket>;
    /// The next connection. The caller takes it off the [`Load`].
    fn pop(&self) -> Option<Arrival>;
    /// Says whether the loop is watching the descriptor.
    fn set_accepting(&self, accepting: bool);
    /// The loop has closed its listener, or died.
    fn close(&self);
}

/// An accepted connection on its way to a worker.
pub(crate) struct Arrival {
    pub socket: Socket,
    pub kind: Kind,
    pub peer: Option<SocketAddr>,
}

/// The descriptors that a worker has open, and those waiting in its queues.
#[derive(Clone, Default)]
pub(crate) struct Load(Arc<AtomicUsize>);

impl Load {
    pub fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn remove(&self) {
        self.0.fetch_sub(1, Relaxed);
    }

    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

/// What a worker adopts as its listener: a real one, or a queue.
pub(crate) struct GroupListener {
    socket: Socket,
    kind: Kind,
    queue: Option<Arc<dyn AcceptQueue>>,
}

impl port::Source for GroupListener {}

impl GroupListener {
    pub fn listener((socket, kind): (Socket, Kind)) -> Self {
        Self { socket, kind, queue: None }
    }

    pub fn queue(queue: Arc<dyn AcceptQueue>) -> io::Result<Self> {
        Ok(Self { socket: queue.descriptor()?, kind: Kind::Raw, queue: Some(queue) })
    }
}

/// What a worker's platform keeps for its group.
#[derive(Default)]
pub(super) struct Membership {
    pub load: Load,
    queues: Vec<(Key, Arc<dyn AcceptQueue>)>,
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

    #[inline]
    pub(super) fn accept_queue(&self, key: Key) -> Option<&Arc<dyn AcceptQueue>> {
        self.membership
            .as_ref()?
            .queues
            .iter()
            .find(|(held, _)| *held == key)
            .map(|(_, queue)| queue)
    }

    pub(super) fn adopt_group_listener(
        &mut self,
        key: Key,
        offered: &mut dyn Any,
    ) -> Result<(), Error> {
        let listener = offered.downcast_mut::<Option<GroupListener>>().and_then(Option::take);
        let GroupListener { socket, kind, queue } = listener.ok_or(Error::Unsupported)?;
        self.put(key, socket, kind)?;
        if let (Some(membership), Some(queue)) = (&mut self.membership, queue) {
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

#[cfg(posix)]
pub(crate) fn socket_pair() -> io::Result<(Socket, Socket)> {
    Socket::pair(socket2::Domain::UNIX, socket2::Type::STREAM, None)
}

/// Connected to each other, the two take nobody else's datagrams.
#[cfg(not(posix))]
pub(crate) fn socket_pair() -> io::Result<(Socket, Socket)> {
    let bind = || std::net::UdpSocket::bind((std::net::Ipv4Addr::LOCALHOST, 0));
    let (writer, reader) = (bind()?, bind()?);
    writer.connect(reader.local_addr()?)?;
    reader.connect(writer.local_addr()?)?;
    Ok((writer.into(), reader.into()))
}
