//! A stream's way to its peer: the connect, and the handshake if it has a layer.
//!
//! ```text
//!  LookingUp ──1──▶ Connecting ──2──────────────────▶ Open ──5──▶ Switching
//!                    │  ▲   │                          ▲              │
//!                    └1─┘   └──3──▶ Handshaking ──4────┘              │
//!                                    ▲   ▲   └────4──▶ Refused        │
//!                        accept ─────┘   └──────────── 6 ─────────────┘
//! ```
//!
//! 1. The engine tries an address. If no socket can be had for it, the stream is `Absent`.
//! 2. The connect of a plain stream succeeds.
//! 3. That of a layered one does.
//! 4. The handshake succeeds or fails. It takes its steps at the end of a turn, as time allows.
//! 5. The handler starts TLS.
//! 6. At the next settling, when it is known how much of the plain input the handler has taken.

use super::layer::{Layer, PeerName};
use super::sockets::Sockets;
use super::stream::{Active, Kind, Stage, Stream};
use super::writer::Flow;
use super::{Buffered, Shared};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::connection::endpoint::Endpoint;
use crate::connection::options::Options;
use crate::connection::transport::{
    Arrival, Inflow, Link, Medium, Occasion, Open, Outflow, Status, Wants, Writing,
};
use crate::reactor::keys::Interest;

impl<S> Shared<S> {
    pub(super) fn layer(&mut self) -> Result<&mut dyn Layer, Error> {
        self.slot.layer.as_deref_mut().ok_or(Error::Unsupported)
    }
}

impl<S: Sockets> Buffered<S> {
    pub(super) fn open_stream(
        &mut self,
        key: Key,
        open: Open<'_>,
        options: &Options,
    ) -> Result<Medium, Error> {
        let (stage, peer) = match open {
            Open::Resolve(name) => (Stage::LookingUp, PeerName::Host(name)),
            Open::Connect(Endpoint::Tcp(address)) => {
                (Stage::Connecting, PeerName::Address(address.ip()))
            }
            Open::Connect(_) => (Stage::Connecting, PeerName::Unknown),
            _ => (Stage::Open, PeerName::Unknown),
        };
        match stage {
            _ if !options.has_tls() => {}
            Stage::Open => self.shared.layer()?.listen(key, options)?,
            _ => self.shared.layer()?.begin(key, options, peer)?,
        }
        let opened = self.shared.sockets.open(key, open, options.socket());
        let kind = match opened {
            Ok(Medium::Socket) if options.has_tls() => Kind::Layered,
            Ok(Medium::Socket | Medium::Listener) => Kind::Socket,
            Ok(Medium::Reader | Medium::Device) if self.shared.sockets.can_peek(key) => Kind::Pipe,
            _ => Kind::Device,
        };
        if options.has_tls() && !matches!(opened, Ok(Medium::Socket | Medium::Listener)) {
            self.shared.layer()?.forget(key);
            // It must never be left plain.
            opened?;
            self.shared.sockets.detach(key);
            return Err(Error::Unsupported);
        }
        let flow = if stage == Stage::Open { Flow::Ready } else { Flow::Jammed };
        self.streams[key.index()] = Stream { kind, stage, flow, ..Stream::default() };
        opened
    }

    pub(super) fn accept_stream(&mut self, listener: Key, key: Key) -> Result<Arrival, Error> {
        let peer = self.shared.sockets.accept(listener, key)?;
        let session = self.shared.layer().map_or(Ok(false), |layer| layer.accept(listener, key));
        let (kind, stage, flow) = match session {
            Ok(false) => (Kind::Socket, Stage::Open, Flow::Ready),
            Ok(true) => (Kind::Layered, Stage::Handshaking, Flow::Jammed),
            Err(cause) => {
                let _ = self.shared.causes.push((key, cause));
                (Kind::Socket, Stage::Open, Flow::Failed { has_lost: false })
            }
        };
        self.streams[key.index()] = Stream { kind, stage, flow, ..Stream::default() };
        Ok(Arrival { peer, has_handshake: session != Ok(false) })
    }
}

impl<S: Sockets> Active<'_, '_, S> {
    /// Settles a stream that is not open yet.
    pub fn settle_opening(&mut self, wants: Wants) -> Status {
        let is_ready = matches!(wants.occasion, Occasion::Ready(_));
        // A serial port is open at once, and flow control may keep it from turning writable.
        let is_port = self.stream.kind == Kind::Device && wants.occasion != Occasion::Early;
        let may_be_over =
            is_ready || is_port || matches!(wants.occasion, Occasion::Poll | Occasion::Overdue);
        let mut status =
            Status { link: Link::Connecting, interest: Interest::WRITE, ..Status::IDLE };
        match self.stream.stage {
            Stage::LookingUp => status.interest = Interest::READ,
            Stage::Connecting if may_be_over => {
                match self.shared.sockets.finish_connect(self.key) {
                    Ok(()) if self.stream.kind == Kind::Layered => self.await_handshake_step(),
                    Ok(()) => {
                        (self.stream.stage, status.link) = (Stage::Open, Link::Open);
                        self.unjam();
                    }
                    Err(Error::WouldBlock) => {}
                    Err(error) => status.link = Link::Failed(error),
                }
            }
            Stage::Switching if wants.occasion != Occasion::Early => self.finish_switch(),
            Stage::Handshaking if is_ready => self.await_handshake_step(),
            _ => {}
        }
        if matches!(self.stream.stage, Stage::Switching | Stage::Handshaking) {
            let session = self.shared.session(self.key, self.stream);
            status.link = Link::Handshaking;
            // One that waits stays ready until its turn comes, and would fill the ready keys.
            status.interest =
                Interest::new(!session.is_waiting, !session.is_waiting && session.unsent_bytes > 0);
            status.input = if session.is_waiting { Inflow::HeldUp } else { Inflow::Awaited };
        } else if matches!(self.stream.stage, Stage::Open | Stage::Refused)
            && status.link != Link::Open
        {
            return self.settle_open(wants);
        }
        status.queued = self.stream.queue.len();
        status.has_room = self.stream.flow != Flow::Refused;
        status.output = match wants.output {
            // A connect is worth finishing for a half-close, but not for a close with nothing to say.
            Writing::Close | Writing::Break if status.queued == 0 && status.link != Link::Open => {
                Outflow::Ended
            }
            _ => Outflow::WaitsForPeer,
        };
        status
    }

    fn await_handshake_step(&mut self) {
        self.stream.stage = Stage::Handshaking;
        let now = self.shared.sockets.now();
        if let Ok(layer) = self.shared.layer() {
            layer.enqueue(self.key, now);
            self.shared.has_waiting_handshakes = true;
        }
    }

    /// It is this stream's turn for a step of its handshake.
    pub fn continue_handshake(&mut self) {
        let Some(layer) = &mut self.shared.slot.layer else { return };
        match layer.handshake(&mut self.shared.sockets, self.key) {
            Ok(()) => {
                self.shared.handshakes = self.shared.handshakes.wrapping_add(1);
                self.stream.stage = Stage::Open;
                self.unjam();
            }
            Err(Error::WouldBlock) => {}
            Err(error) => self.fail_handshake(error),
        }
    }

    /// Closes in order, since a reset could overtake the alert that tells the peer why.
    fn fail_handshake(&mut self, cause: Error) {
        self.end_session();
        // The socket is plain from here on, and must never see what was meant to be protected.
        self.stream.stage = Stage::Refused;
        if matches!(cause, Error::Tls(_)) && self.shared.sockets.end_output(self.key).is_ok() {
            self.drop_queue(Flow::Ended);
            self.note_cause(cause);
        } else {
            self.fail(cause);
        }
    }

    /// Drops whatever the layer has under its key.
    pub fn end_session(&mut self) {
        if matches!(self.stream.stage, Stage::Switching | Stage::Handshaking) {
            self.shared.failed_handshakes = self.shared.failed_handshakes.wrapping_add(1);
        }
        if let Ok(layer) = self.shared.layer() {
            layer.forget(self.key);
        }
        if self.stream.kind == Kind::Layered {
            self.stream.kind = Kind::Socket;
        }
    }

    /// Puts the layer on a socket that is plain so far. Its queued output still leaves as it is.
    #[cfg(feature = "tls")]
    pub fn begin_switch(&mut self, options: &Options) -> Result<(), Error> {
        if self.stream.kind != Kind::Socket || self.stream.stage == Stage::Switching {
            return Err(Error::Unsupported);
        } else if self.stream.stage != Stage::Open {
            return Err(Error::Busy);
        } else if self.stream.has_failed() {
            return Err(Error::ConnectionReset);
        }
        let address =
            self.shared.sockets.address(self.key, crate::connection::transport::Side::Peer);
        let layer = self.shared.layer()?;
        layer.begin(
            self.key,
            options,
            address.map_or(PeerName::Unknown, |it| PeerName::Address(it.ip())),
        )?;
        if self.stream.queue.len() > 0 {
            layer.send_first(self.key, self.memory.get(self.stream.queue.range()));
        }
        self.set_flow(if self.stream.flow == Flow::Ready { Flow::Jammed } else { Flow::Refused });
        self.shared.pool.release(&mut self.stream.queue, super::pool::Side::Output);
        // It stays plain for the rest of the offer that may be under way.
        self.stream.stage = Stage::Switching;
        Ok(())
    }

    /// Whatever was read before the switch and not taken goes to the handshake, never to the
    /// handler. So commands that an attacker has put behind STARTTLS fail as not being TLS.
    fn finish_switch(&mut self) {
        let unread = self.memory.get(self.stream.held.range());
        let received = self.shared.layer().and_then(|layer| layer.receive_first(self.key, unread));
        self.forget_input();
        self.stream.kind = Kind::Layered;
        match received {
            Ok(()) => self.await_handshake_step(),
            Err(error) => self.fail_handshake(error),
        }
    }
}
