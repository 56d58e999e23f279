//! Sharing the TCP sockets among listeners and connections.
//!
//! ```text
//!        a listener needs one          accept
//! Free ───────────────────────▶ Spare ────────▶ Connection ── detach ──▶ Free, closing
//!   └──────────────────── connect ──────────────────▲
//! ```
//!
//! smoltcp has no backlog: a listening socket turns into the connection. So before every frame,
//! each listener is given a socket that listens, for as long as there are free ones.

use super::input::Input;
use super::peers::NO_KEEP_ALIVE;
use super::storage::{Handshake, Listener, Role, Stream, Tables, Tuning};
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::connection::options::SocketOptions;
use crate::reactor::keys::Ready;
use crate::reactor::selector::Selection;
use core::time::Duration;
use smoltcp::iface::{SocketHandle, SocketSet};
use smoltcp::socket::tcp::{Socket, State};

/// The most that Linux takes, so that one setting means the same on both.
const LONGEST_KEEP_ALIVE_SECONDS: u64 = 32_767;

impl Tuning {
    #[inline(never)]
    pub fn of(options: &SocketOptions) -> Self {
        let seconds = |idle: Duration| idle.as_secs().clamp(1, LONGEST_KEEP_ALIVE_SECONDS) as u32;
        Self {
            no_delay: options.no_delay,
            keep_alive: options.keep_alive.map_or(NO_KEEP_ALIVE, seconds),
        }
    }
}

/// One copy of the lookup, and of its checks.
#[inline(never)]
pub(super) fn socket<'a>(
    set: &'a mut SocketSet<'static>,
    handle: SocketHandle,
) -> &'a mut Socket<'static> {
    set.get_mut(handle)
}

pub(super) fn is_connecting(socket: &Socket<'_>) -> bool {
    matches!(socket.state(), State::SynSent | State::SynReceived)
}

/// Whether the peer has neither ended nor failed. `may_recv` also counts bytes that are left.
pub(super) fn expects_input(socket: &Socket<'_>) -> bool {
    matches!(socket.state(), State::Established | State::FinWait1 | State::FinWait2)
}

fn can_be_accepted(socket: &Socket<'_>) -> bool {
    socket.may_send()
}

/// Closes without a word. An abort alone would try for ever to reset a peer that is not there.
pub(super) fn forget_peer(socket: &mut Socket<'_>) {
    socket.abort();
    // The only way to have smoltcp clear a socket.
    let _ = socket.listen(1);
    socket.abort();
}

impl Tables {
    #[inline(never)]
    pub fn connection(&mut self, key: Key) -> Option<(&mut Stream, &mut Socket<'static>)> {
        let stream = self.streams.iter_mut().find(|stream| stream.role == Role::Connection(key))?;
        let socket = socket(&mut self.set, stream.handle);
        Some((stream, socket))
    }

    pub fn listener(&self, key: Key) -> Option<&Listener> {
        self.listeners.iter().find(|listener| listener.key == key)
    }

    pub fn listens_on(&self, port: u16) -> bool {
        self.listeners.iter().any(|listener| listener.endpoint.port == port)
    }

    pub fn uses_tcp_port(&mut self, port: u16, counting_connections: bool) -> bool {
        let is_listened_on = self.listens_on(port);
        let local = |handle| socket(&mut self.set, handle).local_endpoint();
        let mut connections = self.streams.iter().map(|stream| stream.handle).filter_map(local);
        is_listened_on || (counting_connections && connections.any(|local| local.port == port))
    }

    /// Gives `role` the socket that will be missed least, and returns it closed.
    pub fn claim(
        &mut self,
        role: Role,
        tuning: Tuning,
        now: Instant,
    ) -> Option<&mut Socket<'static>> {
        let mut best = None;
        let mut least_loss = u8::MAX;
        let is_connect = matches!(role, Role::Connection(_));
        let out_of_reach = if is_connect { 0 } else { self.reserved_for_connects };
        for stream in self.streams.get_mut(out_of_reach..)? {
            let socket = socket(&mut self.set, stream.handle);
            let loss = match (stream.role, socket.state()) {
                // With a peer, it still has a reset to send.
                (Role::Free, State::Closed) => u8::from(socket.remote_endpoint().is_some()),
                // The peer has acknowledged everything.
                (Role::Free, State::TimeWait | State::FinWait2) => 2,
                (Role::Spare(_), State::Listen) if is_connect => 3,
                _ => continue,
            };
            if loss < least_loss {
                (best, least_loss) = (Some(stream), loss);
            }
        }
        self.is_socket_wanted |= is_connect && best.is_none();
        let stream = best?;
        *stream = Stream::new(stream.handle, role, tuning.keep_alive, now);
        let socket = socket(&mut self.set, stream.handle);
        socket.abort();
        socket.set_nagle_enabled(!tuning.no_delay);
        Some(socket)
    }

    /// Keeps one socket listening for each listener.
    pub fn replenish(&mut self, now: Instant) {
        for stream in self.streams.iter_mut() {
            let state = socket(&mut self.set, stream.handle).state();
            match (stream.role, state) {
                (_, State::Listen) => {
                    (stream.handshake, stream.input, stream.since) =
                        (Handshake::Awaited, Input::Awaited, now);
                }
                (Role::Spare(_), State::Closed) => stream.role = Role::Free,
                _ if stream.handshake == Handshake::Awaited => stream.handshake = Handshake::Begun,
                _ => {}
            }
        }
        for place in 0..self.listeners.len() {
            let Some(&Listener { key, endpoint, backlog, tuning }) = self.listeners.get(place)
            else {
                break;
            };
            let (mut spares, mut listens) = (0, false);
            for stream in self.streams.iter().filter(|stream| stream.role == Role::Spare(key)) {
                spares += 1;
                listens |= stream.handshake == Handshake::Awaited;
            }
            if !listens
                && spares < backlog
                && let Some(socket) = self.claim(Role::Spare(key), tuning, now)
            {
                // It is closed, and the port is not zero.
                let _ = socket.listen(endpoint);
            }
        }
    }

    pub fn report_listeners(&mut self, selection: &mut Selection<'_>) {
        for stream in self.streams.iter() {
            if let Role::Spare(listener) = stream.role
                && can_be_accepted(socket(&mut self.set, stream.handle))
            {
                selection.add(listener, Ready::READ);
            }
        }
    }

    /// Puts the listener's oldest connection under `key`.
    pub fn accept(&mut self, listener: Key, key: Key) -> Option<&mut Socket<'static>> {
        let mut oldest: Option<&mut Stream> = None;
        for stream in self.streams.iter_mut() {
            if stream.role == Role::Spare(listener)
                && can_be_accepted(socket(&mut self.set, stream.handle))
                && oldest.as_ref().is_none_or(|oldest| stream.since < oldest.since)
            {
                oldest = Some(stream);
            }
        }
        let stream = oldest?;
        stream.role = Role::Connection(key);
        Some(socket(&mut self.set, stream.handle))
    }

    /// Closes a connection, or a listener with the connections that wait for it.
    pub fn release(&mut self, key: Key, now: Instant) {
        if let Some(place) = self.listeners.iter().position(|listener| listener.key == key) {
            self.listeners.swap_remove(place);
        }
        for stream in self.streams.iter_mut() {
            let socket = socket(&mut self.set, stream.handle);
            match stream.role {
                Role::Connection(own) if own == key => stream.has_ended_output = true,
                Role::Spare(own) if own == key => socket.abort(),
                _ => continue,
            }
            (stream.role, stream.since) = (Role::Free, now);
        }
    }
}
