//! A stream's TLS handshake, which is part of the connecting phase.
//!
//! ```text
//!  connect ──▶ Dialing ──1──▶ Connecting ──2──▶ Established
//!                                                  ▲
//!  accept ────────────────▶ Handshaking ─────2─────┘
//!                                ▲
//!  start_tls ──▶ Switching ──3───┘
//! ```
//!
//! 1. The transport's own connect succeeds.
//! 2. The handshake succeeds, and the handler gets `on_connect`, or else `on_handshake`. If it
//!    fails, the stream turns into a plain socket that is closing, so that the alert can leave.
//! 3. At the flush, when it is known how much of the plain input the handler has taken.

use super::ActiveStream;
use super::wire::WireKind;
use crate::base::error::Error;
use crate::channel::event::Event;
use crate::channel::tls::{ServerName, TlsProfile};
use crate::reactor::keys::Interest;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::channel) enum TlsStage {
    Dialing,
    Connecting,
    Switching,
    Handshaking,
    Established,
}

impl ActiveStream<'_, '_> {
    /// Puts TLS on a socket that is plain so far. Its queued output still leaves in the clear.
    pub(in crate::channel) fn begin_tls(
        &mut self,
        stage: TlsStage,
        profile: TlsProfile,
        name: Option<ServerName<'_>>,
    ) -> Result<(), Error> {
        let io = &mut self.io;
        if io.phase.is_closed() || !self.writer.is_open() || self.reader.has_stopped() {
            return Err(Error::Closed);
        } else if io.wire.kind() != WireKind::Socket {
            return Err(Error::Unsupported);
        } else if stage != TlsStage::Dialing && !io.phase.is_open() {
            return Err(io.phase.cause().unwrap_or(Error::Busy));
        }
        let (key, layer) = (io.wire.key(), io.wire.layer()?);
        layer.begin(key, profile, name)?;
        let queued = self.writer.queue();
        if queued.len() > 0 {
            layer.send_first(key, io.memory.get(queued.range()));
        }
        self.writer.wait_for_connect(io);
        io.phase.begin_handshake();
        io.wire.set_kind(WireKind::Tls(stage));
        Ok(())
    }

    /// Whatever was read before the switch and not taken goes to the handshake, never to the
    /// handler. So commands that an attacker has put behind STARTTLS fail as not being TLS.
    pub(super) fn finish_switch(&mut self) {
        if self.io.wire.tls_stage() != Some(TlsStage::Switching) {
            return;
        }
        let (key, io) = (self.io.wire.key(), &mut self.io);
        let unread = io.memory.get(self.reader.held().range());
        let received = io.wire.layer().and_then(|layer| layer.receive_first(key, unread));
        self.reader.start_over(io);
        io.wire.set_kind(WireKind::Tls(TlsStage::Handshaking));
        match (received, io.wire.tls()) {
            (Ok(()), Some(tls)) => tls.enqueue(key),
            (result, _) => self.fail_handshake(result.err().unwrap_or(Error::Unsupported)),
        }
    }

    /// Takes a step, if this turn has one left. The transport is connected.
    pub(super) fn continue_handshake(&mut self, stage: TlsStage) -> Option<Event> {
        let key = self.io.wire.key();
        if stage == TlsStage::Dialing {
            self.io.wire.set_kind(WireKind::Tls(TlsStage::Connecting));
        }
        if stage == TlsStage::Switching || !self.io.wire.tls()?.admit(key) {
            return None;
        }
        self.io.conversation.end_silence();
        match self.io.wire.handshake() {
            Ok(()) => {
                self.io.wire.tls()?.count_handshake(true);
                self.io.wire.set_kind(WireKind::Tls(TlsStage::Established));
                self.io.phase.finish_connect();
                self.writer.on_writable(&mut self.io);
            }
            Err(Error::WouldBlock) => {}
            Err(error) => self.fail_handshake(error),
        }
        let event = if stage == TlsStage::Handshaking { Event::Handshake } else { Event::Connect };
        self.io.phase.is_open().then_some(event)
    }

    /// Closes in order, since a reset could overtake the alert that tells the peer why.
    fn fail_handshake(&mut self, error: Error) {
        self.end_tls();
        // The socket is plain from here on, and must never see what was meant to be protected.
        self.writer.drop_queue(&mut self.io);
        self.io.phase.close(Some(error));
        if self.io.phase.is_connecting() {
            self.io.phase.finish_connect();
        }
        if !matches!(error, Error::Tls(_)) || self.io.wire.end_output().is_err() {
            self.io.phase.abort(error);
        }
    }

    /// Drops the session, if there is one.
    pub(super) fn end_tls(&mut self) {
        let (key, stage) = (self.io.wire.key(), self.io.wire.tls_stage());
        if let (Some(stage), Some(tls)) = (stage, self.io.wire.tls()) {
            if !matches!(stage, TlsStage::Dialing | TlsStage::Established) {
                tls.count_handshake(false);
            }
            tls.layer().forget(key);
            self.io.wire.set_kind(WireKind::Socket);
        }
    }

    /// What a handshake that is under way waits for, in place of what the reader and the writer do.
    #[inline]
    pub(super) fn handshake_interest(&mut self) -> Option<Interest> {
        let (key, stage) = (self.io.wire.key(), self.io.wire.tls_stage()?);
        let tls = self.io.wire.tls()?;
        match stage {
            TlsStage::Dialing | TlsStage::Established => None,
            // It stays ready until its turn comes, and would fill the array of ready keys.
            _ if tls.is_waiting(key) => Some(Interest::NONE),
            _ => Some(Interest::new(true, tls.status(key).has_unsent())),
        }
    }
}
