//! What Linux tells about a stream's own buffers.

use super::blocking_mode::events_now;
use super::kind::Kind;
use super::raw;
use crate::error::os_error;
use ioratio_core::Error;
use ioratio_core::port::WriteRoom;
use rustix::event::PollFlags;
use socket2::Socket;
use std::io;
use std::time::Duration;

/// Only TCP has a mark that epoll honours.
pub(super) fn set_low_water(stream: &Socket, kind: Kind, bytes: usize) {
    if kind.is_tcp() {
        // Without the mark the socket is merely reported more often.
        let _ = raw::set_receive_low_water(stream, bytes);
    }
}

pub(super) fn has_peer_ended(stream: &Socket, kind: Kind) -> Result<bool, Error> {
    let events = events_now(stream, PollFlags::RDHUP).map_err(os_error)?;
    // Asking which error it is would clear it, and the read that follows would see a plain end.
    // A terminal that has hung up reports an error too, but that is its end of input.
    if events.contains(PollFlags::ERR) && !matches!(kind, Kind::Terminal(_) | Kind::TerminalInput) {
        return Err(Error::ConnectionReset);
    }
    Ok(events.intersects(PollFlags::RDHUP | PollFlags::HUP))
}

pub(super) fn write_room(stream: &Socket, kind: Kind, wanted: usize) -> Option<WriteRoom> {
    match kind {
        Kind::Tcp => tcp_room(stream, wanted),
        Kind::Unix => unix_room(stream).ok(),
        Kind::Pipe => pipe_room(stream).ok(),
        _ => None,
    }
}

/// How long ago a TCP peer last took bytes. A peer with a closed window still acknowledges probes,
/// and one that is gone is still sent data, so it takes both to show progress.
pub(super) fn time_since_delivery(stream: &Socket, kind: Kind) -> Option<Duration> {
    if !kind.is_tcp() {
        return None;
    }
    let (data_sent, acknowledged) = raw::millis_since_data_sent_and_acknowledged(stream).ok()?;
    Some(Duration::from_millis(data_sent.max(acknowledged).into()))
}

/// The kernel charges its own bookkeeping to the send buffer, so only half counts as room.
fn tcp_room(socket: &Socket, wanted: usize) -> Option<WriteRoom> {
    // With zero the host's setting applies, which may be any. That is a connection that was already
    // waiting when its listener was adopted.
    let max_unsent = socket.tcp_notsent_lowat().ok().filter(|&mark| mark > 0)? as usize;
    let mut memory = send_memory(socket).ok()?;
    // With a small MTU the buffer starts out smaller than a write, which would have to wait for the pool.
    if (memory.limit / 2 + 1..=max_unsent).contains(&wanted)
        && raw::widen_send_buffer(socket, wanted).is_ok()
    {
        memory = send_memory(socket).ok()?;
    }
    // A reset empties the queue, but leaves the count of unsent bytes where it was.
    let unsent =
        if memory.queued == 0 { 0 } else { raw::unsent_len(socket).unwrap_or(memory.queued / 2) };
    let free = memory.limit.saturating_sub(memory.queued);
    let now = (free / 2).min(max_unsent.saturating_sub(unsent));
    Some(WriteRoom::new(now, (memory.limit / 2).min(max_unsent)))
}

/// Bytes are charged to the writer, with their bookkeeping, until the peer has read them.
fn unix_room(socket: &Socket) -> io::Result<WriteRoom> {
    let memory = send_memory(socket)?;
    Ok(WriteRoom::new(memory.limit.saturating_sub(memory.allocated) / 2, memory.limit / 2))
}

/// Linux before 4.12 and qemu-user have no `SO_MEMINFO`. They tell only TCP's bytes, and not its
/// bookkeeping, which is taken to be as much again.
fn send_memory(socket: &Socket) -> io::Result<raw::SendMemory> {
    raw::send_memory(socket).or_else(|_| {
        let has_failed =
            events_now(socket, PollFlags::empty())?.intersects(PollFlags::ERR | PollFlags::HUP);
        let len = if has_failed { 0 } else { raw::output_queue_len(socket)? };
        Ok(raw::SendMemory { limit: socket.send_buffer_size()?, queued: 2 * len, allocated: len })
    })
}

/// A pipe is a ring of pages, and a write that does not fit in the last one starts the next. So
/// pages can be half empty on average, and the first and the last almost wholly.
fn pipe_room(pipe: &Socket) -> io::Result<WriteRoom> {
    let capacity = rustix::pipe::fcntl_getpipe_size(pipe)?;
    let held = rustix::io::ioctl_fionread(pipe)? as usize;
    let is_unused = held == 0 || events_now(pipe, PollFlags::empty())?.contains(PollFlags::ERR);
    let used = if is_unused { 0 } else { 2 * (held + rustix::param::page_size()) };
    Ok(WriteRoom::new(capacity.saturating_sub(used) / 2, capacity / 2))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustix::event::{PollFd, Timespec, poll};
    use socket2::Type;
    use std::io::Read;
    use std::net::{Shutdown, TcpListener, TcpStream};
    use std::os::fd::OwnedFd;

    /// A stream that can be written, and its peer.
    fn pair(kind: Kind) -> (Socket, Socket) {
        let (ours, peer): (Socket, Socket) = match kind {
            Kind::Tcp => {
                let listener = TcpListener::bind("127.0.0.1:0").unwrap();
                let ours =
                    Socket::from(TcpStream::connect(listener.local_addr().unwrap()).unwrap());
                ours.set_tcp_notsent_lowat(128 << 10).unwrap();
                (ours, listener.accept().unwrap().0.into())
            }
            Kind::Unix => Socket::pair(socket2::Domain::UNIX, Type::STREAM, None).unwrap(),
            _ => {
                let (reader, writer) = io::pipe().unwrap();
                (OwnedFd::from(writer).into(), OwnedFd::from(reader).into())
            }
        };
        ours.set_nonblocking(true).unwrap();
        (ours, peer)
    }

    fn is_reported(stream: &Socket, flags: PollFlags, seconds: i64) -> bool {
        let timeout = Timespec { tv_sec: seconds, tv_nsec: 0 };
        poll(&mut [PollFd::new(stream, flags)], Some(&timeout)).unwrap() == 1
    }

    fn room_now(stream: &Socket, kind: Kind) -> usize {
        write_room(stream, kind, 1).unwrap().now
    }

    #[test]
    fn a_stream_takes_all_that_its_room_promises_and_has_room_again_once_it_has_failed() {
        for kind in [Kind::Tcp, Kind::Unix, Kind::Pipe] {
            for piece in [100, 2049, 4097, 60_000, usize::MAX] {
                let (ours, peer) = pair(kind);
                assert!(room_now(&ours, kind) >= 4096, "{kind:?}");
                while let len @ 100.. = room_now(&ours, kind).min(piece) {
                    assert_eq!(kind.write(&ours, &vec![0; len]), Ok(len), "{kind:?}");
                }
                drop(peer);
                assert!(is_reported(&ours, PollFlags::empty(), 60));
                assert!(room_now(&ours, kind) >= 4096, "{kind:?}");
            }
        }
    }

    #[test]
    fn an_end_is_seen_behind_unread_bytes() {
        for kind in [Kind::Tcp, Kind::Unix, Kind::Pipe] {
            let (writer, reader) = pair(kind);
            kind.write(&writer, b"abc").unwrap();
            assert_eq!(has_peer_ended(&reader, kind), Ok(false));
            drop(writer);
            assert!(is_reported(&reader, PollFlags::RDHUP, 60));
            assert_eq!(has_peer_ended(&reader, kind), Ok(true));
            assert_eq!(kind.read(&reader, &mut [0; 9]), Ok(3));
        }
    }

    #[test]
    fn a_reset_is_seen_and_left_for_the_read() {
        for kind in [Kind::Tcp, Kind::Unix] {
            let (ours, peer) = pair(kind);
            kind.write(&ours, b"never read").unwrap();
            assert!(is_reported(&peer, PollFlags::IN, 60));
            drop(peer);
            assert!(is_reported(&ours, PollFlags::empty(), 60));
            assert_eq!(has_peer_ended(&ours, kind), Err(Error::ConnectionReset));
            assert_eq!(kind.read(&ours, &mut [0; 9]), Err(Error::ConnectionReset));
        }
    }

    #[test]
    fn a_socket_below_its_mark_is_silent_until_its_peer_ends() {
        let (peer, ours) = pair(Kind::Tcp);
        peer.send(b"abc").unwrap();
        assert!(is_reported(&ours, PollFlags::IN, 60));
        set_low_water(&ours, Kind::Tcp, 4);
        assert!(!is_reported(&ours, PollFlags::IN, 0));
        peer.send(b"d").unwrap();
        assert!(is_reported(&ours, PollFlags::IN, 60));
        set_low_water(&ours, Kind::Tcp, 5);
        peer.shutdown(Shutdown::Write).unwrap();
        assert!(is_reported(&ours, PollFlags::IN, 60));
    }

    #[test]
    fn a_delivery_counts_only_bytes_that_the_peer_took() {
        let (ours, mut peer) = pair(Kind::Tcp);
        let start = std::time::Instant::now();
        std::thread::sleep(Duration::from_millis(100));
        // What the peer sends carries an acknowledgement too.
        peer.send(b"x").unwrap();
        assert!(time_since_delivery(&ours, Kind::Tcp).unwrap() >= Duration::from_millis(80));
        ours.send(b"y").unwrap();
        peer.read_exact(&mut [0]).unwrap();
        peer.send(b"z").unwrap();
        assert!(
            time_since_delivery(&ours, Kind::Tcp).unwrap() + Duration::from_millis(80)
                < start.elapsed()
        );
    }
}
