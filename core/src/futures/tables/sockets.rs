//! What futures know of their streams, listeners and datagram sockets.
//!
//! A slot lasts as long as its handle, so it keeps the cause of a close after the loop's id has
//! gone stale. Once the handle is dropped the slot is free, and the loop finishes the close alone.
//!
//! ```text
//! Connecting ◀──▶ Open ───▶ Closed        Listening ───▶ Closed        Datagrams ───▶ Closed
//!      └──────────────────────▲
//! ```
//!
//! A TLS handshake counts as connecting, so starting TLS on an open stream goes back to that.

use super::{Futures, SocketIndex, Waiter};
use crate::base::error::Error;
use crate::base::id::{Id, Ids};
use crate::base::slots::Slots;
use crate::futures::Executor;
use crate::futures::wake::Events;
use crate::handler::Context;

/// A slot together with its generation. The loop keeps it as a connection's state.
#[derive(Clone, Copy, Debug)]
pub(in crate::futures) struct SocketId(Id);

impl SocketId {
    pub fn index(self) -> SocketIndex {
        SocketIndex(self.0.index)
    }
}

/// What a future waits for. Accepting is reading, and connecting is writing.
#[derive(Clone, Copy)]
pub(in crate::futures) enum Direction {
    Read,
    Write,
}

#[derive(Default)]
pub(in crate::futures) struct SocketSlot {
    phase: Phase,
    waiters: [Option<Waiter>; 2],
    /// One half of a split stream is gone.
    is_half_dropped: bool,
    /// Its writer waits for `on_drained`.
    is_draining: bool,
    /// The last write was short, or had to wait.
    is_write_unfinished: bool,
    /// Its future knows that it has failed.
    is_told: bool,
    /// It has closed with output lost, and its future has not been told.
    untold_loss: Option<Loss>,
    next_listener: Option<SocketIndex>,
}

/// Output that a stream had accepted, and then dropped.
#[derive(Clone, Copy)]
pub(in crate::futures) struct Loss {
    pub id: Id,
    pub cause: Error,
    pub is_accepted: bool,
}

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Vacant,
    Connecting(Id),
    Open(Id),
    Datagrams(Id),
    /// The loop accepts before a future asks. With one connection queued, the listener pauses.
    Listening {
        id: Id,
        queued: Option<(SocketIndex, Id)>,
        is_paused: bool,
    },
    /// A listener that a shutdown has closed, with the connection that it still has to hand out.
    LastCall(Option<(SocketIndex, Id)>),
    Closed(Option<Error>),
}

pub(in crate::futures) struct Sockets {
    /// A stream was dropped, knowing of its failure, in its own callback, which has its state.
    pub is_running_one_told: bool,
    ids: Ids,
    slots: Slots<SocketSlot>,
    first_listener: Option<SocketIndex>,
    /// A listener may have to pause or resume.
    has_changed: bool,
}

/// # For futures
impl Sockets {
    pub fn new(ids: Ids, slots: Slots<SocketSlot>) -> Self {
        Self { ids, slots, first_listener: None, has_changed: false, is_running_one_told: false }
    }

    /// Takes a slot for the stream that `open` gives the state to.
    pub fn open_stream(
        &mut self,
        is_connecting: bool,
        open: impl FnOnce(SocketId) -> Result<Id, Error>,
    ) -> Result<(SocketId, Id), Error> {
        self.open(if is_connecting { Phase::Connecting } else { Phase::Open }, open)
    }

    pub fn open_datagrams(
        &mut self,
        open: impl FnOnce(SocketId) -> Result<Id, Error>,
    ) -> Result<(SocketId, Id), Error> {
        self.open(Phase::Datagrams, open)
    }

    pub fn open_listener(
        &mut self,
        open: impl FnOnce(SocketId) -> Result<Id, Error>,
    ) -> Result<(SocketId, Id), Error> {
        let (socket, id) =
            self.open(|id| Phase::Listening { id, queued: None, is_paused: false }, open)?;
        self.slot(socket.index()).next_listener = self.first_listener.replace(socket.index());
        Ok((socket, id))
    }

    /// The error is the cause of its close, which is `None` if that was orderly.
    pub fn check_open(&mut self, index: SocketIndex) -> Result<(), Option<Error>> {
        let slot = self.slot(index);
        match slot.phase {
            Phase::Closed(cause) => {
                slot.untold_loss = None;
                Err(cause)
            }
            Phase::LastCall(None) => Err(None),
            _ => Ok(()),
        }
    }

    pub fn is_connecting(&self, index: SocketIndex) -> bool {
        matches!(self.slots[index.0 as usize].phase, Phase::Connecting(_))
    }

    #[cfg(feature = "tls")]
    pub fn note_handshaking(&mut self, index: SocketIndex) {
        if let Phase::Open(id) = self.slot(index).phase {
            self.slot(index).phase = Phase::Connecting(id);
        }
    }

    pub fn is_draining(&self, index: SocketIndex) -> bool {
        self.slots[index.0 as usize].is_draining
    }

    pub fn set_draining(&mut self, index: SocketIndex, is_draining: bool) {
        self.slot(index).is_draining = is_draining;
    }

    #[inline]
    pub fn note_write(&mut self, index: SocketIndex, is_whole: bool) {
        self.slot(index).is_write_unfinished = !is_whole;
    }

    /// Its future has been given the stream's error.
    pub fn note_told(&mut self, index: SocketIndex) {
        self.slot(index).is_told = true;
    }

    /// Keeps a loss until the stream's future asks, or drops the stream.
    pub fn note_loss(&mut self, index: SocketIndex, loss: Loss) {
        let slot = self.slot(index);
        slot.untold_loss = Some(loss).filter(|_| !slot.is_told);
    }

    pub fn wait(&mut self, index: SocketIndex, direction: Direction, waiter: Waiter) {
        self.slot(index).waiters[direction as usize] = Some(waiter);
    }

    pub fn take_queued(&mut self, listener: SocketIndex) -> Option<(SocketIndex, Id)> {
        let (Phase::Listening { queued, .. } | Phase::LastCall(queued)) =
            &mut self.slot(listener).phase
        else {
            return None;
        };
        let taken = queued.take();
        self.has_changed |= taken.is_some();
        taken
    }

    fn open(
        &mut self,
        phase: fn(Id) -> Phase,
        open: impl FnOnce(SocketId) -> Result<Id, Error>,
    ) -> Result<(SocketId, Id), Error> {
        let socket = SocketId(self.ids.issue().ok_or(Error::Full)?);
        let id = open(socket).inspect_err(|_| self.ids.retire(socket.0.index))?;
        debug_assert!(matches!(self.slot(socket.index()).phase, Phase::Vacant));
        self.slot(socket.index()).phase = phase(id);
        self.has_changed = true;
        Ok((socket, id))
    }

    fn slot(&mut self, index: SocketIndex) -> &mut SocketSlot {
        &mut self.slots[index.0 as usize]
    }
}

/// # For the executor's callbacks
impl Sockets {
    /// The slot of a connection, unless its handle is gone.
    pub fn find(&self, socket: SocketId) -> Option<SocketIndex> {
        self.ids.is_live(socket.0).then(|| socket.index())
    }

    pub fn find_listener(&self, listener: Id) -> Option<SocketIndex> {
        let slot = |index: &SocketIndex| &self.slots[index.0 as usize];
        core::iter::successors(self.first_listener, |index| slot(index).next_listener).find(
            |index| matches!(slot(index).phase, Phase::Listening { id, .. } if id == listener),
        )
    }

    /// Takes a slot for a connection that the loop has accepted.
    pub fn open_accepted(&mut self, cx: &mut Context<Executor>, id: Id) -> Result<SocketId, Error> {
        let opened = self.open_stream(cx.is_connecting(id), |_| cx.pull_on_demand(id).map(|()| id));
        opened.map(|(socket, _)| socket)
    }

    pub fn take_waiter(&mut self, index: SocketIndex, direction: Direction) -> Option<Waiter> {
        self.slot(index).waiters[direction as usize].take()
    }

    pub fn enqueue(&mut self, listener: SocketIndex, stream: (SocketIndex, Id)) {
        if let Phase::Listening { queued, .. } = &mut self.slot(listener).phase {
            debug_assert!(queued.is_none(), "a listener with a connection queued is paused");
            *queued = Some(stream);
        }
    }

    pub fn note_connected(&mut self, index: SocketIndex) {
        if let Phase::Connecting(id) = self.slot(index).phase {
            self.slot(index).phase = Phase::Open(id);
        }
    }

    /// The loop has closed it. A connection that a listener had queued closes too.
    pub fn note_closed(
        &mut self,
        cx: &mut Context<Executor>,
        index: SocketIndex,
        cause: Option<Error>,
    ) {
        let before = core::mem::replace(&mut self.slot(index).phase, Phase::Closed(cause));
        if let Phase::Listening { .. } = before {
            self.unlink_listener(index);
        }
        if let Phase::Listening { queued: Some((stream, _)), .. }
        | Phase::LastCall(Some((stream, _))) = before
        {
            self.release(cx, stream, Events::DROP_BOTH, Some(Error::Cancelled));
        }
    }

    /// Acts on the drop of a handle, or of one half of it, by a future that has ended with
    /// `failure`. Returns a loss that nobody can be told of any more.
    pub fn release(
        &mut self,
        cx: &mut Context<Executor>,
        index: SocketIndex,
        events: Events,
        failure: Option<Error>,
    ) -> Option<Loss> {
        let slot = self.slot(index);
        let is_last = slot.is_half_dropped || events.contains(Events::DROP_BOTH);
        // To end with the shutdown is no failure, unless that comes in the middle of a write.
        let failure = failure.filter(|&it| it != Error::Shutdown || slot.is_write_unfinished);
        if let Phase::Connecting(id)
        | Phase::Open(id)
        | Phase::Datagrams(id)
        | Phase::Listening { id, .. } = slot.phase
        {
            // These fail only if the loop is closing it already.
            let _ = match failure.filter(|_| events.contains(Events::DROP_WRITER)) {
                // Output that a panic left half made is not to be trusted.
                _ if events.contains(Events::UNWIND) => cx.abort(id, Error::Panicked),
                Some(cause) => cx.channels().and_then(|channels| channels.break_off(id, cause)),
                None if is_last => cx.close(id),
                None if events.contains(Events::DROP_WRITER) => cx.end_output(id),
                None => cx.end_input(id),
            };
            if is_last && slot.is_told {
                let noted = cx.with_state(id, |_, state| state.is_told = true);
                self.is_running_one_told |= noted == Err(Error::Busy);
            }
        }
        self.slot(index).is_half_dropped = true;
        if !is_last {
            return None;
        }
        self.note_closed(cx, index, None);
        self.ids.retire(index.0);
        self.has_changed = true;
        core::mem::take(self.slot(index)).untold_loss
    }

    /// Has each listener accept only while its connection would find room.
    #[inline]
    pub fn pause_or_resume_listeners(&mut self, cx: &mut Context<Executor>) {
        if core::mem::take(&mut self.has_changed) {
            self.visit_listeners(cx);
        }
    }

    #[inline(never)]
    fn visit_listeners(&mut self, cx: &mut Context<Executor>) {
        let mut next = self.first_listener;
        let is_full = self.ids.is_full();
        while let Some(slot) = next.map(|index| self.slot(index)) {
            next = slot.next_listener;
            if let Phase::Listening { id, queued, is_paused } = &mut slot.phase
                && *is_paused != (is_full || queued.is_some())
            {
                *is_paused = !*is_paused;
                let _ = if *is_paused { cx.pause(*id) } else { cx.resume(*id) };
            }
        }
    }

    /// The loop has closed the listeners. A client that it had accepted is still served.
    pub fn note_listeners_closed(&mut self, futures: &mut Futures) {
        while let Some(index) = self.first_listener {
            self.unlink_listener(index);
            let queued = self.take_queued(index);
            self.slot(index).phase = Phase::LastCall(queued);
            futures.wake(self.take_waiter(index, Direction::Read));
        }
    }

    fn unlink_listener(&mut self, listener: SocketIndex) {
        let behind = self.slot(listener).next_listener.take();
        let mut next = self.first_listener;
        if next == Some(listener) {
            self.first_listener = behind;
        }
        while let Some(slot) = next.map(|index| self.slot(index)) {
            if slot.next_listener == Some(listener) {
                slot.next_listener = behind;
            }
            next = slot.next_listener;
        }
    }
}
