//! The queue by which one listener's connections reach one worker of a group.
//!
//! Its descriptor is a socket that is readable while the queue is not empty. So the selector, and
//! with it pausing, limits and callbacks, treat it as any other listener.

use super::kind::Kind;
use crate::inbox::lock;
use socket2::Socket;
use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// How many connections can wait in one queue. The acceptor passes over a worker that is so far behind.
const DEPTH: usize = 64;

/// Has the acceptor look at its queues again.
pub(crate) type WakeAcceptor = Arc<dyn Fn() + Send + Sync>;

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

pub(crate) struct AcceptQueue {
    /// The real listener's.
    pub address: Option<SocketAddr>,
    pub load: Load,
    /// This socket pair holds one byte while the queue is not empty; both change under the lock.
    ready_writer: Socket,
    ready_reader: Socket,
    wake_acceptor: WakeAcceptor,
    state: Mutex<State>,
}

struct State {
    queue: VecDeque<Arrival>,
    /// The worker watches its listener: it is not full, paused or gone.
    accepting: bool,
    closed: bool,
}

impl AcceptQueue {
    pub fn new(
        address: Option<SocketAddr>,
        load: Load,
        wake_acceptor: WakeAcceptor,
    ) -> io::Result<Self> {
        let (ready_writer, ready_reader) = socket_pair()?;
        ready_writer.set_nonblocking(true)?;
        ready_reader.set_nonblocking(true)?;
        let state = Mutex::new(State {
            queue: VecDeque::with_capacity(DEPTH),
            accepting: false,
            closed: false,
        });
        Ok(Self { address, load, ready_writer, ready_reader, wake_acceptor, state })
    }

    pub fn has_room(&self) -> bool {
        let state = lock(&self.state);
        state.accepting && state.queue.len() < DEPTH
    }

    /// For the acceptor alone, after it has seen room: nobody else makes the queue longer.
    pub fn push(&self, arrival: Arrival) {
        self.load.add();
        let mut state = lock(&self.state);
        state.queue.push_back(arrival);
        if state.queue.len() == 1 {
            // One byte fits an empty socket.
            let _ = self.ready_writer.send(&[0]);
        }
        if !state.accepting {
            (self.wake_acceptor)();
        }
    }

    /// Whether connections wait for a worker that has stopped accepting since they were pushed.
    pub fn has_stranded(&self) -> bool {
        let state = lock(&self.state);
        !state.accepting && !state.queue.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.state).queue.is_empty()
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).closed
    }

    /// The queue keeps its own copy, so writing the byte cannot fail for a worker that is gone.
    pub fn descriptor(&self) -> io::Result<Socket> {
        self.ready_reader.try_clone()
    }

    /// The next connection. The caller takes it off the [`Load`].
    pub fn pop(&self) -> Option<Arrival> {
        let mut state = lock(&self.state);
        if state.queue.len() == DEPTH {
            (self.wake_acceptor)();
        }
        let arrival = state.queue.pop_front();
        if state.queue.is_empty() {
            let _ = io::Read::read(&mut &self.ready_reader, &mut [0; 8]);
        }
        arrival
    }

    /// Says whether the worker is watching the descriptor.
    pub fn set_accepting(&self, accepting: bool) {
        let mut state = lock(&self.state);
        state.accepting = accepting;
        if accepting || !state.queue.is_empty() {
            (self.wake_acceptor)();
        }
    }

    /// The worker has closed its listener, or died.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        (state.accepting, state.closed) = (false, true);
        (self.wake_acceptor)();
    }
}

#[cfg(posix)]
pub(super) fn socket_pair() -> io::Result<(Socket, Socket)> {
    Socket::pair(socket2::Domain::UNIX, socket2::Type::STREAM, None)
}

/// Connected to each other, the two take nobody else's datagrams.
#[cfg(not(posix))]
pub(super) fn socket_pair() -> io::Result<(Socket, Socket)> {
    let bind = || std::net::UdpSocket::bind((std::net::Ipv4Addr::LOCALHOST, 0));
    let (writer, reader) = (bind()?, bind()?);
    writer.connect(reader.local_addr()?)?;
    reader.connect(writer.local_addr()?)?;
    Ok((writer.into(), reader.into()))
}
