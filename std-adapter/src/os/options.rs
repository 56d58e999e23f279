//! The options of a socket, whether the loop has made, accepted or adopted it.

use super::kind::Kind;
use ioratio_core::port::SocketOptions;
use socket2::{Socket, TcpKeepalive};
use std::io;
use std::time::Duration;

/// The kernel counts whole seconds, and refuses none. Linux also refuses more than these.
const SHORTEST_KEEP_ALIVE: Duration = Duration::from_secs(1);
const LONGEST_KEEP_ALIVE: Duration = Duration::from_secs(32_767);
/// The kernels' own spacing of probes. With it and their own count, a lost link takes 11 minutes to find.
#[cfg(posix)]
const LONGEST_PROBE_INTERVAL: Duration = Duration::from_secs(75);
#[cfg(posix)]
const PROBES: u32 = 3;

/// Applies the options that a socket of this kind can take at any time.
pub(super) fn configure(socket: &Socket, kind: Kind, options: &SocketOptions) -> io::Result<()> {
    if kind == Kind::Tcp {
        socket.set_tcp_nodelay(options.no_delay)?;
        #[cfg(target_os = "linux")]
        limit_unsent_bytes(socket, options);
        if let Some(idle) = options.keep_alive {
            keep_alive(socket, idle)?;
        }
    }
    if kind != Kind::Udp {
        keep_urgent_bytes_in_line(socket);
    }
    // The kernel takes an `int`, and lowers it to its own limit.
    let as_int = |bytes: usize| bytes.min(i32::MAX as usize);
    if let Some(bytes) = options.send_buffer_bytes {
        socket.set_send_buffer_size(as_int(bytes))?;
    }
    if let Some(bytes) = options.receive_buffer_bytes {
        socket.set_recv_buffer_size(as_int(bytes))?;
    }
    Ok(())
}

fn keep_alive(socket: &Socket, idle: Duration) -> io::Result<()> {
    let idle = idle.clamp(SHORTEST_KEEP_ALIVE, LONGEST_KEEP_ALIVE);
    let probes = TcpKeepalive::new().with_time(idle);
    #[cfg(posix)]
    let probes = probes.with_interval(idle.min(LONGEST_PROBE_INTERVAL)).with_retries(PROBES);
    // Windows sets both at once, and `socket2` would pass zero in place of this default.
    #[cfg(windows)]
    let probes = probes.with_interval(Duration::from_secs(1));
    socket.set_tcp_keepalive(&probes)
}

/// Without this a peer that never reads holds megabytes of the kernel's memory.
#[cfg(target_os = "linux")]
pub(super) fn limit_unsent_bytes(socket: &Socket, options: &SocketOptions) {
    // Zero would mean the host's setting.
    let bytes = options.max_unsent_bytes.clamp(1, i32::MAX as usize);
    // Some emulations of Linux lack the option. Their sockets then report no room.
    let _ = socket.set_tcp_notsent_lowat(bytes as u32);
}

/// A byte that a peer sends out of band would be lost, and would keep the socket ready with
/// nothing to read: for ever on Windows, and on Linux for as long as the socket is only peeked.
pub(super) fn keep_urgent_bytes_in_line(socket: &Socket) {
    // It fails only for a connection that is already reset, which its first read will show.
    let _ = socket.set_out_of_band_inline(true);
}

/// macOS hands on that keep-alive is on, but not its times.
#[cfg(any(test, not(target_os = "linux")))]
pub(super) fn inherit_options(listener: &Socket, accepted: &Socket) -> io::Result<()> {
    accepted.set_tcp_nodelay(listener.tcp_nodelay()?)?;
    #[cfg(posix)]
    if listener.keepalive()? {
        keep_alive(accepted, listener.tcp_keepalive_time()?)?;
    }
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use ioratio_core::port::Key;
    use ioratio_core::{Accepted, Context, Error, Options};

    struct Nothing;

    impl ioratio_core::Handler for Nothing {
        type State = ();
        type Task = ();
        type Timer = ();

        fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<(), Error> {
            Ok(())
        }
    }

    /// Both ends of a connection from a loop to itself.
    fn both_ends(options: Options) -> [Socket; 2] {
        let mut event_loop = crate::Builder::new().build(Nothing).unwrap();
        let mut cx = event_loop.context();
        let listener = cx.listen_with(([127, 0, 0, 1], 0), &options).unwrap();
        let address = cx.local_address(listener).unwrap();
        cx.connect_with(address, &options, ()).unwrap();
        while event_loop.context().metrics().connections() < 2 {
            event_loop.turn(Duration::MAX);
        }
        let mut ids = Vec::new();
        event_loop.context().for_each_connection(|_, id| ids.push(id));
        let os = event_loop.core().platform().sockets();
        [0, 1].map(|end| os.socket(Key::of(ids[end])).unwrap().try_clone().unwrap())
    }

    #[test]
    fn options_reach_accepted_and_outgoing_connections() {
        for socket in both_ends(Options::new()) {
            assert!(socket.tcp_nodelay().unwrap() && socket.keepalive().unwrap());
            assert_eq!(socket.tcp_keepalive_time().unwrap(), Duration::from_secs(60));
            assert_eq!(socket.tcp_notsent_lowat().unwrap(), 128 << 10);
        }
        for socket in both_ends(Options::new().keep_alive(Duration::MAX)) {
            assert!(!socket.keepalive().unwrap());
        }
        let idle = Duration::from_secs(77);
        let options = Options::new().no_delay(false).keep_alive(idle).max_unsent_bytes(5000);
        for socket in both_ends(options.send_buffer_bytes(10_000).receive_buffer_bytes(20_000)) {
            assert!(!socket.tcp_nodelay().unwrap() && socket.keepalive().unwrap());
            assert_eq!(socket.tcp_keepalive_time().unwrap(), idle);
            assert_eq!(socket.tcp_notsent_lowat().unwrap(), 5000);
            // The kernel doubles what it is given.
            assert_eq!(socket.send_buffer_size().unwrap(), 20_000);
            assert_eq!(socket.recv_buffer_size().unwrap(), 40_000);
        }
    }

    #[test]
    fn an_adopted_stream_gets_a_limit_on_unsent_bytes_unless_it_has_one() {
        for (own, expected) in [(0, 128 << 10), (5000, 5000)] {
            let [stream, _peer] = both_ends(Options::new());
            stream.set_tcp_notsent_lowat(own).unwrap();
            let source =
                crate::Source::from(std::net::TcpStream::from(stream.try_clone().unwrap()));
            let mut event_loop = crate::Builder::new().build(Nothing).unwrap();
            event_loop.context().adopt(source, ()).unwrap();
            assert_eq!(stream.tcp_notsent_lowat().unwrap(), expected);
        }
    }

    #[test]
    fn keep_alive_is_set_on_a_connection_that_has_not_inherited_it() {
        let [listener, _peer] = both_ends(Options::new().keep_alive(Duration::from_secs(7)));
        let [accepted, _peer] = both_ends(Options::new().no_delay(false).keep_alive(Duration::MAX));
        inherit_options(&listener, &accepted).unwrap();
        assert!(accepted.keepalive().unwrap() && accepted.tcp_nodelay().unwrap());
        assert_eq!(accepted.tcp_keepalive_time().unwrap(), Duration::from_secs(7));
        assert_eq!(accepted.tcp_keepalive_interval().unwrap(), Duration::from_secs(7));
    }
}
