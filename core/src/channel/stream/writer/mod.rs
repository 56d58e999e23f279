//! A stream's output: where a write goes, and what happens when it is refused.
//!
//! A write is copied to a queue in the pool, and the flush at the end of the turn sends it. When
//! the pool is short, a write that fits in the socket's own buffer goes there, so that peers which
//! have stopped reading cannot hold up the others.
//!
//! When there is room nowhere, the write is **refused**. The handler gets `Error::Full` or a short
//! count, and then `on_writability(false)`. If it was reading and leaves the input untaken, that
//! reader is blocked on this stream: it is not read, so its own peer is slowed down in turn. Once
//! the flow is `Ready` or `Jammed` again and the queue is at the low water mark, the handler gets
//! `on_writability(true)`, and each blocked reader in turn is offered its input again.
//!
//! In the code, that is [`Writer::route`] finding no room, [`Writer::refuse`] starting the wait, and
//! [`Writer::flush`] ending it. The *reserve* that they speak of is one output limit of the pool,
//! kept back so that some stream can always write. The [`Flow`] says what the output waits for:
//!
//! ```text
//!          1             2            3
//! Ready ◀─────▶ Jammed ─────▶ Refused ─────▶ Polling
//!  ▲ │ │                       ▲   │            │
//!  │ │ └────────── 4 ──────────┘   │ 5          │ 5
//!  │ └── 6 ──▶ WaitingForPool      │            │
//!  └───────────── 7 ──┴────────────┴────────────┘
//! ```
//!
//! 1. The transport takes fewer bytes than it is given; and back, it turns writable.
//! 2. A write is refused meanwhile.
//! 3. The transport turns writable, but has less room than the refused write needs. No event will
//!    say when it has enough, so a timer asks.
//! 4. The pool is short, and the socket will hold the write only once its peer has read more.
//! 5. There is room for the refused write.
//! 6. The pool is short, and the write is more than the transport can promise to take.
//! 7. It is this stream's turn, and the pool has lent it a buffer.

#[cfg(feature = "std")]
mod file;
mod queries;

use super::Io;
use super::writability::Writability;
use crate::base::error::Error;
use crate::base::used;
use crate::channel::pool::Buffer;
use crate::channel::pool::Side::Output;
use crate::channel::timeouts::Idle;
use crate::channel::transport::WriteRoom;

/// From this size on, a copy into the pool costs more than joining writes could save.
const DIRECT_WRITE_BYTES: usize = 8 * 1024;
/// A stream may send 1 MiB between two flushes, counted in units of 64 bytes. A send for a write
/// that may be short counts as a sixteenth of that. One for a whole write counts by its size, since
/// refusing a write that the socket has room for would blame a healthy peer.
const UNITS_A_FLUSH: u16 = 16 * 1024;
const UNIT_BYTES: usize = 64;
const UNITS_A_SEND: u16 = UNITS_A_FLUSH / 16;
/// Small slices of a write that bypasses the pool are joined on the stack, to save system calls.
const JOINED_BYTES: usize = if cfg!(target_os = "none") { 0 } else { 1024 };

#[derive(Clone, Copy)]
pub(super) struct Writer {
    queue: Buffer,
    flow: Flow,
    end: End,
    writability: Writability,
    units_sent: u16,
    /// Bytes that it had accepted were dropped.
    has_lost: bool,
    pub watches: Watches,
    /// How much of the transport was free at the last look for a refused write, in 255ths.
    room_seen: u8,
}

/// What the handler can ask to be told of its output.
#[derive(Clone, Copy)]
pub(super) enum Watch {
    Drain = 1,
    Flush = 2,
}

#[derive(Clone, Copy)]
pub(super) struct Watches(u8);

impl Watches {
    pub fn set(&mut self, watch: Watch, is_on: bool) {
        self.0 = if is_on { self.0 | watch as u8 } else { self.0 & !(watch as u8) };
    }

    #[inline]
    pub fn has(self, watch: Watch) -> bool {
        self.0 & watch as u8 != 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    /// Nothing: the transport has taken all that it was given.
    Ready,
    /// The transport is full, and the selector will say when it is not.
    Jammed,
    /// The same, and a write has been refused meanwhile.
    Refused,
    /// The transport has some room, but too little for the refused write.
    Polling,
    /// The refused write needs a buffer, and the pool has none.
    WaitingForPool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Open,
    /// No more writes are accepted, and the queue has yet to leave.
    Ending,
    /// The transport has all of it, and has been told that nothing follows.
    Ended,
}

/// Where an accepted write goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::channel) enum Route {
    Queue,
    Transport,
}

/// # Accepting writes
impl Writer {
    pub const OPEN: Self = Self {
        queue: Buffer::NONE,
        flow: Flow::Ready,
        end: End::Open,
        writability: Writability::Writable,
        units_sent: 0,
        has_lost: false,
        watches: Watches(0),
        room_seen: 0,
    };
    /// The transport turns writable when the connect ends.
    pub const CONNECTING: Self = Self { flow: Flow::Jammed, ..Self::OPEN };
    pub const ENDED: Self = Self { end: End::Ended, ..Self::OPEN };

    /// Finds room for a write of `count` bytes, which is within the limit.
    #[inline]
    pub fn route(&mut self, io: &mut Io<'_, '_>, count: usize) -> Option<Route> {
        let total = self.queue.len() + count;
        if total > io.pool.limit(Output) {
            None
        } else if !self.queue.is_reserve()
            && io.pool.grow(io.memory, &mut self.queue, Output, total)
        {
            Some(Route::Queue)
        } else {
            self.route_without_shared_pool(io, count)
        }
    }

    /// The reserve is the last buffer, so it takes only what can leave at once, and what could not
    /// be written any other way. Otherwise the first peer to stop reading would keep it.
    #[cold]
    fn route_without_shared_pool(&mut self, io: &mut Io<'_, '_>, count: usize) -> Option<Route> {
        let total = self.queue.len() + count;
        // Asking takes system calls, too many for each of a thousand pipelined replies.
        if self.queue.is_reserve() && total <= io.pool.promised_output {
            return io.take_reserve(&mut self.queue, Output).then_some(Route::Queue);
        }
        let room = room(io);
        // A failing stream drops what it is given, so it has nothing to wait for.
        let fits_transport = io.phase.is_failing() || room.is_some_and(|room| total <= room.now);
        let needs_pool = room.is_none_or(|room| count > room.now) && !waits_for_peer(room, count);
        let may_use_reserve = (fits_transport || needs_pool)
            && (self.queue.is_reserve() || !io.waiters.any_for_output());
        if may_use_reserve && io.take_reserve(&mut self.queue, Output) {
            io.pool.promised_output = room.map_or(0, |room| room.now);
            Some(Route::Queue)
        } else if fits_transport && self.queue.len() == 0 && self.may_send(io) {
            Some(Route::Transport)
        } else {
            None
        }
    }

    /// Adds bytes to the queue, which has room for them.
    #[inline]
    pub fn append(&mut self, io: &mut Io<'_, '_>, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        debug_assert!(bytes.len() <= io.pool.spare(self.queue, Output));
        io.memory.get(self.queue.extend(bytes.len())).copy_from_slice(bytes);
        // With bytes queued it waits for them to leave, and for nothing else.
        if self.polls() {
            self.set_flow(io, Flow::Ready);
        }
        if self.queue.len() > io.pool.high_water() {
            self.writability.lose();
        }
    }

    /// Sends the `count` bytes that `produce` emits, for which the transport has promised room.
    #[cold]
    pub fn send_promised(&mut self, io: &mut Io<'_, '_>, count: usize, produce: Produce<'_>) {
        let mut left = count;
        let mut send = |bytes: &[u8]| {
            let is_clear = !bytes.is_empty() && !self.is_jammed();
            let sent = if is_clear {
                self.charge_by_size(bytes.len(), |it| it.send(io, bytes))
            } else {
                0
            };
            left -= sent;
            if sent == bytes.len() {
                return;
            }
            // The promise was wrong. Part of the write may have left, so it cannot be refused.
            let total = self.queue.len() + left;
            if io.pool.grow(io.memory, &mut self.queue, Output, total)
                || io.take_reserve(&mut self.queue, Output)
            {
                self.append(io, &bytes[sent..]);
                left -= bytes.len() - sent;
            } else {
                io.phase.abort(Error::Overrun);
            }
        };
        let mut joined = heapless::Vec::<u8, JOINED_BYTES>::new();
        produce(&mut |bytes| {
            if joined.extend_from_slice(bytes).is_err() {
                send(&joined);
                joined.clear();
                if joined.extend_from_slice(bytes).is_err() {
                    send(bytes);
                }
            }
        });
        send(&joined);
    }

    /// Takes what fits. It never needs the reserve, since an empty queue can bypass the pool.
    pub fn write_some(&mut self, io: &mut Io<'_, '_>, bytes: &[u8]) -> usize {
        let mut taken = 0;
        let is_worth_queueing = bytes.len() < DIRECT_WRITE_BYTES
            && bytes.len() <= io.pool.room(self.queue, Output)
            && !self.queue.is_reserve();
        if !is_worth_queueing && !bytes.is_empty() {
            self.send_queue(io);
            if self.queue.len() == 0 && self.may_send(io) {
                taken = self.send(io, bytes);
            }
        }
        let count = io.pool.room(self.queue, Output).min(bytes.len() - taken);
        let total = self.queue.len() + count;
        if count > 0 && io.pool.grow(io.memory, &mut self.queue, Output, total) {
            self.append(io, &bytes[taken..][..count]);
            taken += count;
        }
        if taken < bytes.len() {
            self.note_refusal(io);
        }
        taken
    }

    /// Refuses a write of `count` bytes that has no route, and starts to wait for what it lacks.
    pub fn refuse(&mut self, io: &mut Io<'_, '_>, count: usize) {
        // Otherwise it has its queue, its connect or the next flush to wait for.
        if self.queue.len() == 0 && self.may_send(io) {
            io.pool.release(&mut self.queue, Output);
            self.queue.want(count);
            let waits_for_peer = waits_for_peer(self.look_at_room(io), count);
            self.set_flow(io, if waits_for_peer { Flow::Refused } else { Flow::WaitingForPool });
        }
        self.note_refusal(io);
    }

    fn note_refusal(&mut self, io: &mut Io<'_, '_>) {
        if self.flow == Flow::Jammed {
            self.flow = Flow::Refused;
        }
        self.writability.lose();
        io.waiters.note_refusal(io.wire.key());
    }
}

/// Calls its argument with each slice of one write.
pub(in crate::channel) type Produce<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&[u8]));

/// # Sending, and waiting for room
impl Writer {
    /// Like `send_queue`, to make room for a whole write or for a future's flush.
    pub fn send_queue_early(&mut self, io: &mut Io<'_, '_>) -> bool {
        self.charge_by_size(self.queue.len(), |writer| writer.send_queue(io))
    }

    fn charge_by_size<R>(&mut self, bytes: usize, send: impl FnOnce(&mut Self) -> R) -> R {
        let before = self.units_sent;
        let result = send(self);
        let units = bytes.div_ceil(UNIT_BYTES).min(UNITS_A_SEND.into()) as u16;
        self.units_sent = self.units_sent.min(before.saturating_add(units));
        result
    }

    pub fn note_loss(&mut self, io: &mut Io<'_, '_>, bytes: usize) {
        self.has_lost |= bytes > 0;
        io.pool.dropped_output = io.pool.dropped_output.saturating_add(bytes);
    }

    /// Makes one write of the queue, if it can. Returns whether it did.
    pub fn send_queue(&mut self, io: &mut Io<'_, '_>) -> bool {
        let queued = self.queue.range();
        if queued.is_empty() || !self.may_send(io) {
            return false;
        }
        let result = match io.phase.is_failing() {
            true => Ok(queued.len()),
            false => io.wire.write(io.memory.get(queued.clone())),
        };
        let sent = self.note_send(io, result, queued.len());
        if self.queue.is_reserve() {
            io.pool.promised_output = 0;
        }
        io.pool.consume(&mut self.queue, Output, sent);
        io.pool.trim(io.memory, &mut self.queue, Output);
        true
    }

    /// After one write has failed the rest are dropped, or the peer would get a stream with a hole.
    fn send(&mut self, io: &mut Io<'_, '_>, bytes: &[u8]) -> usize {
        let result = if io.phase.is_failing() { Ok(bytes.len()) } else { io.wire.write(bytes) };
        self.note_send(io, result, bytes.len())
    }

    /// Records how a send of `count` bytes went, and returns how many of them are dealt with.
    fn note_send(
        &mut self,
        io: &mut Io<'_, '_>,
        result: Result<usize, Error>,
        count: usize,
    ) -> usize {
        self.units_sent = self.units_sent.saturating_add(UNITS_A_SEND);
        let sent = match result {
            Ok(sent) => sent.min(count),
            Err(Error::WouldBlock) => 0,
            Err(error) => {
                io.phase.fail_output(error);
                count
            }
        };
        if io.phase.is_failing() || io.phase.is_aborted() {
            self.note_loss(io, sent);
        } else if sent > 0 {
            io.note_traffic(Idle::Write);
        }
        if sent < count {
            self.set_flow(io, if self.polls() { Flow::Refused } else { Flow::Jammed });
        }
        sent
    }

    /// Drops the queue, which a TLS session has taken over, and sends nothing until it is told
    /// that the transport is writable.
    pub fn wait_for_connect(&mut self, io: &mut Io<'_, '_>) {
        self.set_flow(io, if self.has_room() { Flow::Jammed } else { Flow::Refused });
        io.pool.release(&mut self.queue, Output);
    }

    /// Sends the records that a TLS session has had to keep.
    #[inline]
    fn send_records(&mut self, io: &mut Io<'_, '_>) {
        match io.wire.flush() {
            Ok(0) => {}
            Ok(_) => io.note_traffic(Idle::Write),
            Err(error) => io.phase.fail_output(error),
        }
    }

    /// The selector says that the transport is writable.
    #[inline]
    pub fn on_writable(&mut self, io: &mut Io<'_, '_>) {
        self.send_records(io);
        if self.is_jammed() {
            let wanted = self.queue.wanted();
            let lacks_room = used::WHOLE_WRITES.is_set()
                && wanted > 0
                && waits_for_peer(self.look_at_room(io), wanted);
            self.flow = if lacks_room { Flow::Polling } else { Flow::Ready };
        }
    }

    /// Looks for the room or the failure that no event has announced.
    pub fn probe(&mut self, io: &mut Io<'_, '_>) {
        self.send_records(io);
        let is_ready = match self.flow {
            Flow::Ready | Flow::Jammed => true,
            _ if self.queue.len() > 0 => true,
            Flow::Refused | Flow::Polling => {
                !waits_for_peer(self.look_at_room(io), self.queue.wanted().max(1))
            }
            Flow::WaitingForPool => {
                let failure = io.wire.has_peer_ended().err();
                failure.inspect(|&error| io.phase.fail_output(error)).is_some()
            }
        };
        if is_ready {
            self.set_flow(io, Flow::Ready);
        }
    }

    /// A refused write sends nothing, so on a socket that does not tell when its peer last read,
    /// only growing room shows that it reads.
    fn look_at_room(&mut self, io: &mut Io<'_, '_>) -> Option<WriteRoom> {
        let room = room(io)?;
        let share = (room.now / room.when_empty.div_ceil(255).max(1)).min(255) as u8;
        let has_grown = share > core::mem::replace(&mut self.room_seen, share);
        if has_grown && io.wire.last_delivery().is_none() {
            io.note_traffic(Idle::Write);
        }
        Some(room)
    }

    /// Lends it the buffer that it waits for. Returns whether its wait is over.
    pub fn grant(&mut self, io: &mut Io<'_, '_>) -> bool {
        let wanted = self.queue.wanted();
        if self.flow == Flow::WaitingForPool
            && (io.pool.grow(io.memory, &mut self.queue, Output, wanted)
                || io.take_reserve(&mut self.queue, Output))
        {
            self.set_flow(io, Flow::Ready);
        }
        self.flow != Flow::WaitingForPool
    }

    #[inline]
    pub fn announce_loss(&mut self) -> bool {
        self.writability.announce_loss()
    }

    /// Sends the queue. Returns whether that has made the stream writable again.
    #[inline]
    pub fn flush(&mut self, io: &mut Io<'_, '_>) -> bool {
        self.units_sent = 0;
        self.send_queue(io);
        // One that takes no more writes has nothing to keep its blocked readers waiting for.
        let is_over = !self.is_open() || io.phase.is_closed();
        if self.polls() && (is_over || io.phase.is_failing()) {
            self.set_flow(io, Flow::Ready);
        }
        let has_room = matches!(self.flow, Flow::Ready | Flow::Jammed)
            && self.queue.len() <= io.pool.low_water();
        (has_room || is_over) && self.writability.regain()
    }

    /// Gives back a buffer that was lent for a write that did not come, and forgets that write.
    #[inline]
    pub fn release_if_unused(&mut self, io: &mut Io<'_, '_>) {
        if self.queue.len() == 0 && self.flow == Flow::Ready {
            io.pool.release(&mut self.queue, Output);
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn set_flow(&mut self, io: &mut Io<'_, '_>, flow: Flow) {
        match (core::mem::replace(&mut self.flow, flow), flow) {
            _ if !used::WHOLE_WRITES.is_set() => {}
            (Flow::WaitingForPool, Flow::WaitingForPool) => {}
            (Flow::WaitingForPool, _) => io.waiters.stop_waiting_for_output(),
            (_, Flow::WaitingForPool) => io.waiters.wait_for_output(io.wire.key()),
            _ => {}
        }
        if self.is_jammed() && self.queue.len() == 0 && self.queue.is_lent() {
            io.pool.release(&mut self.queue, Output);
        }
    }

    #[inline]
    fn may_send(&self, io: &Io<'_, '_>) -> bool {
        !self.is_jammed() && !io.phase.is_aborted() && self.units_sent < UNITS_A_FLUSH
    }
}

/// # Ending
impl Writer {
    pub fn end(&mut self) {
        if self.end == End::Open {
            self.end = End::Ending;
        }
    }

    /// Moves on to `Ended` if the queue has left. Returns whether it did.
    #[inline]
    pub fn finish(&mut self, io: &mut Io<'_, '_>) -> bool {
        let finishes = self.end == End::Ending && self.queue.len() == 0;
        if finishes {
            self.drop_queue(io);
        }
        finishes
    }

    pub fn drop_queue(&mut self, io: &mut Io<'_, '_>) {
        self.note_loss(io, self.queue.len());
        self.end = End::Ended;
        self.set_flow(io, Flow::Ready);
        io.pool.release(&mut self.queue, Output);
    }
}

fn room(io: &mut Io<'_, '_>) -> Option<WriteRoom> {
    if io.phase.is_open() { io.wire.write_room() } else { None }
}

/// Whether a write that does not fit the transport now is the peer's to make room for. One that
/// is larger than the transport's whole buffer needs the pool, but not while that buffer is full.
fn waits_for_peer(room: Option<WriteRoom>, count: usize) -> bool {
    room.is_some_and(|room| count > room.now && (count <= room.when_empty || room.now == 0))
}
