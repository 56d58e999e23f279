//! Options for a listener, an outgoing connection or a datagram socket.

use super::timeouts::Timeouts;
#[cfg(feature = "tls")]
use super::tls_options::{TlsOptions, TlsProfile};
use core::time::Duration;

/// The options that a transport applies. It ignores those that mean nothing on its platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SocketOptions {
    /// See [`Options::no_delay`].
    pub no_delay: bool,
    /// See [`Options::backlog`].
    pub backlog: u32,
    /// See [`Options::reuse_address`].
    pub reuse_address: bool,
    /// See [`Options::reuse_port`].
    pub reuse_port: bool,
    /// See [`Options::keep_alive`].
    pub keep_alive: Option<Duration>,
    /// See [`Options::send_buffer_bytes`].
    pub send_buffer_bytes: Option<usize>,
    /// See [`Options::receive_buffer_bytes`].
    pub receive_buffer_bytes: Option<usize>,
    /// See [`Options::max_unsent_bytes`].
    pub max_unsent_bytes: usize,
    /// Leave an adopted socket the options that it has.
    #[cfg(feature = "std")]
    pub keeps_own_options: bool,
    /// See [`Options::ipv6_only`].
    #[cfg(feature = "std")]
    pub ipv6_only: Option<bool>,
    /// See [`Options::replace_stale_socket`].
    #[cfg(feature = "std")]
    pub replace_stale_socket: bool,
    /// See [`Options::share_port`].
    #[cfg(feature = "std")]
    pub share_port: bool,
    /// See [`Options::broadcast`].
    #[cfg(feature = "std")]
    pub broadcast: bool,
    /// See [`Options::join_multicast_v4`].
    #[cfg(feature = "std")]
    pub multicast: Option<super::system_options::Multicast>,
    /// See [`Options::multicast_hops`].
    #[cfg(feature = "std")]
    pub multicast_hops: Option<u8>,
}

/// Options for a listener, an outgoing connection or a datagram socket. Accepted connections
/// inherit their listener's.
///
/// ```
/// # use ioratio_core::Options;
/// let options = Options::new().backlog(64).max_connections(100);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub(crate) socket: SocketOptions,
    pub(crate) max_connections: usize,
    pub(crate) reserved_connections: usize,
    pub(crate) name: &'static str,
    #[cfg(feature = "tls")]
    tls: TlsOptions,
    pub(crate) timeouts: Option<Timeouts>,
}

impl Options {
    /// The defaults.
    pub const fn new() -> Self {
        let socket = SocketOptions {
            no_delay: true,
            backlog: 1024,
            reuse_address: true,
            reuse_port: false,
            keep_alive: Some(Duration::from_secs(60)),
            send_buffer_bytes: None,
            receive_buffer_bytes: None,
            max_unsent_bytes: 128 << 10,
            #[cfg(feature = "std")]
            keeps_own_options: false,
            #[cfg(feature = "std")]
            ipv6_only: None,
            #[cfg(feature = "std")]
            replace_stale_socket: false,
            #[cfg(feature = "std")]
            share_port: false,
            #[cfg(feature = "std")]
            broadcast: false,
            #[cfg(feature = "std")]
            multicast: None,
            #[cfg(feature = "std")]
            multicast_hops: None,
        };
        Self {
            socket,
            max_connections: usize::MAX,
            reserved_connections: 0,
            name: "",
            #[cfg(feature = "tls")]
            tls: TlsOptions::NONE,
            timeouts: None,
        }
    }

    /// Sends small segments at once. On by default, since a turn's writes are already joined.
    pub const fn no_delay(mut self, on: bool) -> Self {
        self.socket.no_delay = on;
        self
    }

    /// How many connections may wait to be accepted. 1024 by default.
    pub const fn backlog(mut self, connections: u32) -> Self {
        self.socket.backlog = connections;
        self
    }

    /// Lets a listener bind a port that old connections still name. On by default.
    pub const fn reuse_address(mut self, on: bool) -> Self {
        self.socket.reuse_address = on;
        self
    }

    /// Lets several sockets bind one port. Off by default.
    pub const fn reuse_port(mut self, on: bool) -> Self {
        self.socket.reuse_port = on;
        self
    }

    /// Probes a TCP peer that has been silent this long, and ends the connection if it is gone. 60 s
    /// by default, and [`Duration::MAX`] is never. On Unix the probes are as far apart, up to 75 s,
    /// and the third that goes unanswered ends the connection.
    pub const fn keep_alive(mut self, idle: Duration) -> Self {
        self.socket.keep_alive = if matches!(idle, Duration::MAX) { None } else { Some(idle) };
        self
    }

    /// The size of the kernel's send buffer. By default the kernel chooses.
    pub const fn send_buffer_bytes(mut self, bytes: usize) -> Self {
        self.socket.send_buffer_bytes = Some(bytes);
        self
    }

    /// The size of the kernel's receive buffer. By default the kernel chooses.
    pub const fn receive_buffer_bytes(mut self, bytes: usize) -> Self {
        self.socket.receive_buffer_bytes = Some(bytes);
        self
    }

    /// How many bytes may wait unsent in the kernel, for TCP on Linux. 128 KiB by default. It bounds
    /// the kernel's memory for a peer that does not read. Bytes in flight do not count.
    ///
    /// While the pool is empty, a larger write has to wait for the pool.
    pub const fn max_unsent_bytes(mut self, bytes: usize) -> Self {
        self.socket.max_unsent_bytes = bytes;
        self
    }

    /// Pauses a listener while this many of its connections are open. By default only the table
    /// limits them.
    pub const fn max_connections(mut self, connections: usize) -> Self {
        self.max_connections = connections;
        self
    }

    /// Keeps this many slots of the table for a listener's own connections, so that others cannot
    /// crowd it out. Listening fails with [`Error::Full`](crate::Error::Full) if so many are not
    /// free. None by default.
    pub const fn reserved_connections(mut self, connections: usize) -> Self {
        self.reserved_connections = connections;
        self
    }

    /// A name by which a handler can tell its listeners apart, through
    /// [`Accepted::listener_name`](crate::Accepted::listener_name). Empty by default.
    pub const fn name(mut self, name: &'static str) -> Self {
        self.name = name;
        self
    }

    /// What [`max_connections`](Self::max_connections) is set to.
    pub const fn connection_limit(&self) -> usize {
        self.max_connections
    }

    /// What [`reserved_connections`](Self::reserved_connections) is set to.
    pub const fn connections_reserved(&self) -> usize {
        self.reserved_connections
    }

    /// Timeouts in place of the loop's own.
    pub const fn timeouts(mut self, timeouts: Timeouts) -> Self {
        self.timeouts = Some(timeouts);
        self
    }
}

/// # TLS
#[cfg(feature = "tls")]
impl Options {
    /// Speaks TLS with this configuration, which the loop must have been given. The handler sees
    /// only the plain bytes. The handshake must end within the connect timeout.
    pub fn tls(mut self, tls: impl Into<TlsProfile>) -> Self {
        self.tls.profile = Some(tls.into());
        self
    }

    /// The name that a TLS client asks for, and that the server's certificate must be for. By
    /// default it is the [host](crate::Endpoint::Host) or the IP address connected to. An invalid
    /// one fails the connect with [`Error::InvalidArgument`](crate::Error::InvalidArgument).
    pub const fn server_name(mut self, name: &str) -> Self {
        self.tls.set_name(name);
        self
    }

    /// The same options for a listener that only hands its connections on.
    pub const fn without_tls(mut self) -> Self {
        self.tls = TlsOptions::NONE;
        self
    }
}

/// # For transports
impl Options {
    /// The options that apply to the socket itself.
    pub const fn socket(&self) -> &SocketOptions {
        &self.socket
    }

    /// What [`tls`](Self::tls) is set to.
    #[cfg(feature = "tls")]
    pub const fn tls_profile(&self) -> Option<TlsProfile> {
        self.tls.profile
    }

    /// What [`server_name`](Self::server_name) is set to. It may be no valid name at all.
    #[cfg(feature = "tls")]
    pub fn tls_server_name(&self) -> Option<&[u8]> {
        self.tls.name()
    }

    #[inline(always)]
    pub(crate) fn has_tls(&self) -> bool {
        #[cfg(feature = "tls")]
        return self.tls.profile.is_some();
        #[cfg(not(feature = "tls"))]
        false
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
