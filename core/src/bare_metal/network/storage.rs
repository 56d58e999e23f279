//! The sockets of a network, and what each is being used for.

use super::input::Input;
use super::peers::{NO_KEEP_ALIVE, Peer};
use crate::base::id::Key;
use crate::base::time::Instant;
use core::mem::MaybeUninit;
use heapless::Vec;
use smoltcp::iface::{Interface, SocketHandle, SocketSet, SocketStorage};
use smoltcp::socket::tcp;
use smoltcp::wire::IpListenEndpoint;

/// All the memory of a [`Network`](super::Network), for a `static`. It takes no flash.
///
/// | Parameter | Room for |
/// |---|---|
/// | `TCP` | TCP sockets: connections, those that wait to be accepted, and those still closing. |
/// | `RECEIVE`, `SEND` | The bytes of each one's two rings. They must hold the loop's input limit and output limit. |
/// | `LISTENERS` | Listeners. |
/// | `ALL` | The TCP sockets together with the others: one for DHCP, one for DNS, and those that you add. |
pub struct Sockets<
    const TCP: usize,
    const RECEIVE: usize,
    const SEND: usize,
    const LISTENERS: usize = 1,
    const ALL: usize = TCP,
> {
    buffers: [([u8; RECEIVE], [u8; SEND]); TCP],
    /// Here, so that it is not copied about the stack with the loop.
    interface: MaybeUninit<Interface>,
    set: Vec<SocketStorage<'static>, ALL>,
    streams: Vec<Stream, TCP>,
    listeners: Vec<Listener, LISTENERS>,
    #[cfg(feature = "smoltcp-udp")]
    datagrams: Vec<super::binding::Binding, ALL>,
}

pub(super) struct Tables {
    pub set: SocketSet<'static>,
    pub streams: &'static mut [Stream],
    pub listeners: &'static mut heapless::VecView<Listener>,
    #[cfg(feature = "smoltcp-udp")]
    pub datagrams: &'static mut heapless::VecView<super::binding::Binding>,
    /// How many sockets `set` can hold.
    #[cfg(any(feature = "smoltcp-dhcp", feature = "smoltcp-dns", feature = "smoltcp-udp"))]
    capacity: usize,
    /// The listeners get none of the first few streams.
    pub reserved_for_connects: usize,
    /// A client or a connect has been kept waiting or refused since the peers were last watched.
    pub is_socket_wanted: bool,
    /// Until when sockets count as short.
    pub short_until: Instant,
    /// The most that a peer which is being probed has yet to acknowledge, in units of 256 bytes.
    pub probe_lag: u8,
}

impl Tables {
    /// smoltcp would panic with the set full.
    #[cfg(any(feature = "smoltcp-dhcp", feature = "smoltcp-dns", feature = "smoltcp-udp"))]
    pub fn add(
        &mut self,
        socket: impl smoltcp::socket::AnySocket<'static>,
    ) -> Result<SocketHandle, crate::Error> {
        let has_room = self.set.iter().count() < self.capacity;
        if has_room { Ok(self.set.add(socket)) } else { Err(crate::Error::Full) }
    }
}

/// A TCP socket.
pub(super) struct Stream {
    pub handle: SocketHandle,
    pub role: Role,
    /// When its handshake, its wait to be accepted, its close or its TIME-WAIT began.
    pub since: Instant,
    /// Its connection has ended its output, so the socket is to close, and can without having failed.
    pub has_ended_output: bool,
    pub handshake: Handshake,
    /// In seconds.
    pub keep_alive: u32,
    pub peer: Peer,
    pub input: Input,
}

impl Stream {
    pub fn new(handle: SocketHandle, role: Role, keep_alive: u32, since: Instant) -> Self {
        Self {
            handle,
            role,
            since,
            has_ended_output: false,
            handshake: if matches!(role, Role::Spare(_)) {
                Handshake::Awaited
            } else {
                Handshake::Over
            },
            keep_alive,
            peer: Peer::heard(since, false),
            input: Input::Awaited,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The loop has let go of it, though it may still be closing.
    Free,
    /// It listens for this listener, or holds a connection for it to accept.
    Spare(Key),
    Connection(Key),
}

/// How far a client had come before the last frame arrived.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handshake {
    Awaited,
    Begun,
    Over,
}

pub(super) struct Listener {
    pub key: Key,
    pub endpoint: IpListenEndpoint,
    pub backlog: u32,
    pub tuning: Tuning,
}

/// The options that mean something to smoltcp.
#[derive(Clone, Copy)]
pub(super) struct Tuning {
    pub no_delay: bool,
    /// In seconds.
    pub keep_alive: u32,
}

impl<
    const TCP: usize,
    const RECEIVE: usize,
    const SEND: usize,
    const LISTENERS: usize,
    const ALL: usize,
> Sockets<TCP, RECEIVE, SEND, LISTENERS, ALL>
{
    /// Empty storage.
    #[expect(clippy::new_without_default, reason = "it belongs in a static, not on the stack")]
    pub const fn new() -> Self {
        const { assert!(ALL >= TCP, "`ALL` must be at least `TCP`") };
        const { assert!(TCP == 0 || (RECEIVE > 0 && SEND > 0), "a socket needs both buffers") };
        Self {
            buffers: [([0; RECEIVE], [0; SEND]); TCP],
            interface: MaybeUninit::uninit(),
            set: Vec::new(),
            streams: Vec::new(),
            listeners: Vec::new(),
            #[cfg(feature = "smoltcp-udp")]
            datagrams: Vec::new(),
        }
    }

    // Apart, so that the socket that is built here leaves the stack again.
    #[inline(never)]
    pub(super) fn fill(&'static mut self) -> (Tables, &'static mut MaybeUninit<Interface>) {
        // Not `EMPTY`, all of whose bytes would be kept in flash.
        while self.set.push(SocketStorage::default()).is_ok() {}
        let mut set = SocketSet::new(&mut self.set[..]);
        for (receive, send) in &mut self.buffers {
            let ring = |bytes: &'static mut [u8]| tcp::SocketBuffer::new(bytes);
            let handle = set.add(tcp::Socket::new(ring(receive), ring(send)));
            let _ =
                self.streams.push(Stream::new(handle, Role::Free, NO_KEEP_ALIVE, Instant::ZERO));
        }
        let tables = Tables {
            set,
            streams: &mut self.streams,
            listeners: &mut self.listeners,
            #[cfg(feature = "smoltcp-udp")]
            datagrams: &mut self.datagrams,
            #[cfg(any(
                feature = "smoltcp-dhcp",
                feature = "smoltcp-dns",
                feature = "smoltcp-udp"
            ))]
            capacity: ALL,
            reserved_for_connects: 0,
            is_socket_wanted: false,
            short_until: Instant::ZERO,
            probe_lag: 0,
        };
        (tables, &mut self.interface)
    }
}

impl<
    const TCP: usize,
    const RECEIVE: usize,
    const SEND: usize,
    const LISTENERS: usize,
    const ALL: usize,
> core::fmt::Debug for Sockets<TCP, RECEIVE, SEND, LISTENERS, ALL>
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Sockets").finish_non_exhaustive()
    }
}
