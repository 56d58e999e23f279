//! Lookups of host names, and the threads that do them.
//!
//! The loop watches a lookup as it does any source: under its key is one end of a socket pair, and
//! the thread that has the answer writes a byte to the other.

use super::accept_queue::socket_pair;
use crate::error::os_error;
use crate::inbox::lock;
use crate::resolver::{LookUp, Resolver};
use ioratio_core::Error;
use ioratio_core::port::Key;
use socket2::Socket;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::{io, thread};

/// The most that DNS allows, with a dot at the end.
const LONGEST_NAME: usize = 254;
/// As many as the loop keeps.
const MOST_ADDRESSES: usize = 8;

pub(super) struct Lookups {
    most_requests: usize,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    has_work: Condvar,
}

struct State {
    /// The oldest first.
    requests: Vec<Request>,
    /// What the threads are looking up. A lookup that hangs outlasts its request, and the next
    /// request for that name must not take another thread.
    running: Vec<Name>,
    is_closed: bool,
}

type Name = ([u8; LONGEST_NAME], usize);

struct Request {
    key: Key,
    name: Name,
    /// Not a `Vec`, which the loop's thread would have to free.
    answer: Option<Result<([SocketAddr; MOST_ADDRESSES], usize), Error>>,
    writer: Socket,
}

impl State {
    fn next_name(&self) -> Option<Name> {
        let unanswered = self.requests.iter().filter(|request| request.answer.is_none());
        unanswered.map(|request| request.name).find(|name| !self.running.contains(name))
    }
}

impl Lookups {
    pub fn start(resolver: &Resolver) -> io::Result<Self> {
        let mut requests = Vec::new();
        requests.try_reserve_exact(resolver.lookups)?;
        let mut running = Vec::new();
        running.try_reserve_exact(resolver.threads)?;
        let state = Mutex::new(State { requests, running, is_closed: false });
        let shared = Arc::new(Shared { state, has_work: Condvar::new() });
        // Made first, so that dropping it ends the threads if one of them cannot be had.
        let lookups = Self { most_requests: resolver.lookups, shared };
        for _ in 0..resolver.threads {
            let (shared, look_up) = (lookups.shared.clone(), resolver.look_up.clone());
            let thread = thread::Builder::new().name("ioratio-resolver".into());
            thread.spawn(move || while shared.serve_one(&look_up).is_some() {})?;
        }
        Ok(lookups)
    }

    /// What [`start`](Self::start) allocates, at most.
    pub fn memory_bytes(resolver: &Resolver) -> usize {
        const FOR_EACH_THREAD: usize = 512 + size_of::<Name>();
        let tables = resolver.lookups.saturating_mul(size_of::<Request>());
        tables.saturating_add(resolver.threads.saturating_mul(FOR_EACH_THREAD))
    }

    /// Returns the socket that turns readable when the lookup has ended.
    pub fn begin(&self, key: Key, name: &str) -> Result<Socket, Error> {
        let mut bytes = [0; LONGEST_NAME];
        bytes.get_mut(..name.len()).ok_or(Error::InvalidArgument)?.copy_from_slice(name.as_bytes());
        let (writer, watched) = socket_pair().map_err(os_error)?;
        let mut state = lock(&self.shared.state);
        if state.requests.len() == self.most_requests {
            return Err(Error::Exhausted);
        }
        state.requests.push(Request { key, name: (bytes, name.len()), answer: None, writer });
        self.shared.has_work.notify_one();
        Ok(watched)
    }

    /// Fills `room` with one `part` of each address.
    pub fn finish<T>(
        &self,
        key: Key,
        room: &mut [T],
        part: fn(SocketAddr) -> T,
    ) -> Result<usize, Error> {
        let state = lock(&self.shared.state);
        let request = state.requests.iter().find(|it| it.key == key).ok_or(Error::UnknownId)?;
        let (addresses, count) = request.answer.ok_or(Error::WouldBlock)??;
        Ok(fill(room, addresses.into_iter().take(count).map(part)))
    }

    /// Call it before the watched socket closes, so that no thread writes to a closed socket.
    pub fn forget(&self, key: Key) {
        lock(&self.shared.state).requests.retain(|request| request.key != key);
    }
}

/// A thread that is in the middle of a lookup ends after it. Nobody waits for that.
impl Drop for Lookups {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        state.requests.clear();
        state.is_closed = true;
        self.shared.has_work.notify_all();
    }
}

impl Shared {
    /// Returns `None` once the loop is gone.
    fn serve_one(&self, look_up: &LookUp) -> Option<()> {
        let is_idle = |state: &mut State| !state.is_closed && state.next_name().is_none();
        let waited = self.has_work.wait_while(lock(&self.state), is_idle);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        let name = state.next_name()?;
        state.running.push(name);
        drop(state);

        let text = String::from_utf8_lossy(&name.0[..name.1]);
        let found = text.parse().map(|literal: IpAddr| vec![(literal, 0).into()]).or_else(|_| {
            catch_unwind(AssertUnwindSafe(|| look_up(&text))).unwrap_or(Err(Error::Panicked))
        });
        let answer = found.map(|found| {
            let mut addresses = [(Ipv4Addr::UNSPECIFIED, 0).into(); MOST_ADDRESSES];
            let count = fill(&mut addresses, alternating_families(found));
            (addresses, count)
        });

        let mut state = lock(&self.state);
        state.running.retain(|other| *other != name);
        for request in state.requests.iter_mut().filter(|it| it.name == name && it.answer.is_none())
        {
            request.answer = Some(answer);
            // One byte fits an empty socket.
            let _ = request.writer.send(&[0]);
        }
        Some(())
    }
}

fn fill<T>(room: &mut [T], values: impl IntoIterator<Item = T>) -> usize {
    room.iter_mut().zip(values).map(|(slot, value)| *slot = value).count()
}

/// So that a network which drops all of IPv6 costs one attempt, and not one for each address.
fn alternating_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let best_is_ipv6 = addresses.first().is_some_and(SocketAddr::is_ipv6);
    let mut counts = [0, 0];
    let mut ranked = Vec::from_iter(addresses.into_iter().map(|address| {
        let family = usize::from(address.is_ipv6() != best_is_ipv6);
        counts[family] += 1;
        ((counts[family], family), address)
    }));
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, address)| address).collect()
}
