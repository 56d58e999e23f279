//! Finding the peers that have gone, and taking back their sockets.
//!
//! smoltcp's own timeout cannot tell a dead peer from one whose window is closed, which it asks
//! ever more rarely. So the probes are timed here. A peer is probed when it has been silent for its
//! keep-alive time, or for [`PROBE_SECONDS`] if it owes an acknowledgement or sockets are short.

use super::monitor::{Arrival, Segment};
use super::storage::{Handshake, Role, Stream, Tables};
use super::tcp::{forget_peer, is_connecting, socket};
use crate::base::time::{Instant, Nanos};
use smoltcp::socket::tcp::{Socket, State};

/// The longest time between probes that go unanswered.
const PROBE_SECONDS: u32 = 3;
/// A peer is gone once it has ignored probes for this many times the silence that it is allowed.
const PATIENCE_FACTOR: u32 = 3;
/// With output on its way smoltcp sends that in place of a probe: after 1, 3, 7 and 15 s.
const PATIENCE_WITH_OUTPUT: u32 = 18;
/// A closed window is probed only once a minute in the end.
const PATIENCE_WITH_CLOSED_WINDOW: u32 = 190;
/// About as long as Linux goes on sending to a peer that does not answer.
const LONGEST_PATIENCE: u32 = 900;
/// How long a peer can hold a socket that the loop does not see, in a handshake or a close.
const UNATTENDED_SECONDS: u32 = 30;
/// A client that has waited this long to be accepted shows that sockets are short.
const WAITING_SECONDS: u32 = 1;
/// How long they count as short after the last sign of it.
const SHORTAGE_SECONDS: u32 = 30;
/// smoltcp wipes a socket after 10 s of TIME-WAIT, unread input and all. An abort keeps that.
const TIME_WAIT_SECONDS: u32 = 5;

/// A keep-alive time that stands for none.
pub(super) const NO_KEEP_ALIVE: u32 = u32::MAX / PATIENCE_FACTOR;

/// What is known of a socket's peer.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    /// When it was last heard, or last probed.
    last_contact: Instant,
    /// For how many seconds it has been probed in vain.
    doubt: u32,
    is_window_closed: bool,
}

impl Peer {
    pub const fn heard(now: Instant, is_window_closed: bool) -> Self {
        Self { last_contact: now, doubt: 0, is_window_closed }
    }

    pub fn is_being_probed(&self) -> bool {
        self.doubt > 0
    }

    /// Probes it or gives it up, if that is due. Returns when to look again.
    fn watch(&mut self, socket: &mut Socket<'_>, allowed_silence: u32, now: Instant) -> Instant {
        let (interval, has_output) = (allowed_silence.min(PROBE_SECONDS), has_output(socket));
        // Probes also restart a sender that a late acknowledgement has left without a timer.
        let wait = if has_output || self.is_being_probed() { interval } else { allowed_silence };
        if wait == NO_KEEP_ALIVE {
            return Instant::NEVER;
        }
        let due = after(self.last_contact, wait);
        if now < due {
            return due;
        }
        let least_patience = match (has_output, self.is_window_closed) {
            (false, _) => 0,
            (true, false) => PATIENCE_WITH_OUTPUT,
            (true, true) => PATIENCE_WITH_CLOSED_WINDOW,
        };
        if self.doubt >= (allowed_silence * PATIENCE_FACTOR).clamp(least_patience, LONGEST_PATIENCE)
        {
            socket.abort();
        }
        probe(socket);
        (self.last_contact, self.doubt) = (now, self.doubt + interval);
        after(now, interval)
    }
}

/// Whether bytes, or the end of them, are still to be acknowledged.
pub(super) fn has_output(socket: &Socket<'_>) -> bool {
    socket.send_queue() > 0
        || matches!(socket.state(), State::FinWait1 | State::Closing | State::LastAck)
}

/// Has smoltcp send one keep-alive probe, unless a timer of its own is running.
fn probe(socket: &mut Socket<'_>) {
    socket.set_keep_alive(Some(smoltcp::time::Duration::ZERO));
    socket.set_keep_alive(None);
}

#[inline(never)]
fn after(start: Instant, seconds: u32) -> Instant {
    start.after(Nanos(u64::from(seconds) * 1_000_000_000))
}

impl Tables {
    /// Acts on every socket whose time has come. Returns when the next one's does.
    pub fn watch_peers(&mut self, now: Instant) -> Instant {
        if core::mem::take(&mut self.is_socket_wanted) {
            self.short_until = after(now, SHORTAGE_SECONDS);
        }
        let is_short = now < self.short_until;
        let mut next = Instant::NEVER;
        self.probe_lag = 0;
        for stream in self.streams.iter_mut() {
            let socket = socket(&mut self.set, stream.handle);
            // Once smoltcp has answered its peer's FIN with its own, it ignores every widening of
            // the window, and output that is still queued could be stuck for ever.
            if stream.has_ended_output
                && (socket.state() != State::CloseWait || socket.send_queue() == 0)
            {
                socket.close();
            }
            if stream.role == Role::Free {
                // A peer that was held up by a loss may still be sending, and reads only after that.
                let _ = socket.recv(|bytes| (bytes.len(), ()));
            }
            if socket.is_active() && !is_connecting(socket) {
                let allowed = if is_short { PROBE_SECONDS } else { NO_KEEP_ALIVE };
                next = next.min(stream.peer.watch(socket, allowed.min(stream.keep_alive), now));
                if stream.peer.is_being_probed() && has_output(socket) {
                    let lag = (socket.send_queue() / 256 + 1).min(u8::MAX.into());
                    self.probe_lag = self.probe_lag.max(lag as u8);
                }
            }
            let Some((seconds, then)) = time_limit(stream, socket, is_short, now) else { continue };
            let due = after(stream.since, seconds);
            if now >= due {
                match then {
                    Expiry::Forget => forget_peer(socket),
                    Expiry::Abort => socket.abort(),
                    Expiry::Shortage => {
                        self.is_socket_wanted = true;
                        if is_short {
                            continue;
                        }
                    }
                }
            }
            next = next.min(due);
        }
        next
    }

    /// Takes note of a frame that smoltcp has just dealt with.
    pub fn note_arrival(&mut self, arrival: Arrival, now: Instant) {
        match arrival {
            Arrival::Tcp(segment) => self.note_segment(segment, now),
            Arrival::Other => {}
            Arrival::Unreadable => {
                self.streams.iter_mut().for_each(|stream| stream.peer = Peer::heard(now, true));
            }
        }
    }

    /// smoltcp gives a segment to the first socket that will take it. So a listening socket can
    /// take a repeated SYN whose connection another socket has, and would then reset the client.
    fn note_segment(&mut self, segment: Segment, now: Instant) {
        let (mut newcomer, mut is_known) = (None, false);
        for stream in self.streams.iter_mut() {
            let socket = socket(&mut self.set, stream.handle);
            if !segment.belongs_to(socket) {
                continue;
            }
            if stream.role != Role::Free {
                stream.input.note_segment(&segment, socket);
            }
            if !segment.is_opening() {
                stream.peer = Peer::heard(now, segment.is_window_closed);
                if core::mem::replace(&mut stream.handshake, Handshake::Over) != Handshake::Over {
                    stream.since = now;
                }
            } else if stream.handshake == Handshake::Awaited {
                newcomer = Some(stream.handle);
            } else if stream.role == Role::Free && !socket.is_open() {
                forget_peer(socket);
            } else {
                // A peer that has rebooted, and uses the same port, answers with a reset. Output
                // that is sent again draws that too.
                if !has_output(socket) {
                    probe(socket);
                }
                is_known = true;
            }
        }
        match newcomer {
            Some(handle) if is_known => forget_peer(socket(&mut self.set, handle)),
            None if segment.is_opening() && !is_known => {
                self.is_socket_wanted |= self.listens_on(segment.port);
            }
            _ => {}
        }
    }
}

enum Expiry {
    Forget,
    Abort,
    Shortage,
}

/// How many seconds a socket may stay as it is, counted from [`Stream::since`], and what then.
fn time_limit(
    stream: &mut Stream,
    socket: &Socket<'_>,
    is_short: bool,
    now: Instant,
) -> Option<(u32, Expiry)> {
    match (stream.role, socket.state()) {
        (Role::Connection(_), State::TimeWait) => Some((TIME_WAIT_SECONDS, Expiry::Abort)),
        (Role::Connection(_), _) => {
            stream.since = now;
            None
        }
        _ if socket.remote_endpoint().is_none() => None,
        (Role::Spare(_), _) if socket.may_send() => Some((WAITING_SECONDS, Expiry::Shortage)),
        (Role::Free, _) if is_short => Some((PROBE_SECONDS * PATIENCE_FACTOR, Expiry::Forget)),
        // After a few losses smoltcp repeats its FIN less often than that. A peer that is gone is
        // still given up, as any that owes an acknowledgement.
        (Role::Free, _) if has_output(socket) => None,
        _ => Some((UNATTENDED_SECONDS, Expiry::Forget)),
    }
}
