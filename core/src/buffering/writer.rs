//! A stream's output: where a write goes, and what a refused one waits for.
//!
//! A write is copied to a queue in the pool, and the flush at the end of the turn sends it. When
//! the pool is short, a write that fits in the socket's own buffer goes there, so that peers which
//! have stopped reading cannot hold up the others. When there is room nowhere, it is refused.
//!
//! The *reserve* is one output limit of the pool, kept back so that some stream can always write.
//! The [`Flow`] says what the output waits for:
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
//! 1. The socket takes fewer bytes than it is given; and back, it turns writable.
//! 2. A write is refused meanwhile.
//! 3. The socket turns writable, but has less room than the refused write needs. No event will say
//!    when it has enough, so the engine polls.
//! 4. The pool is short, and the socket will hold the write only once its peer has read more.
//! 5. There is room for the refused write.
//! 6. The pool is short, and the write is more than the socket can promise to take.
//! 7. It is this stream's turn, and the pool has lent it a buffer.
//!
//! Any of them can end in `Ended` or `Failed`.

use super::pool::Side::Output as Side;
use super::sockets::{Sockets, WriteRoom};
use super::stream::{Active, Kind, through};
use crate::base::error::Error;
use crate::connection::transport::Produce;

/// From this size on, a copy into the pool costs more than joining writes could save.
const DIRECT_WRITE_BYTES: usize = 8 * 1024;
/// A stream may send 1 MiB between two flushes, counted in units of 64 bytes. A send for a write
/// that may be short counts as a sixteenth of that. One for a whole write counts by its size, since
/// refusing a write that the socket has room for would blame a healthy peer.
pub(super) const UNITS_A_FLUSH: u16 = 16 * 1024;
const UNIT_BYTES: usize = 64;
const UNITS_A_SEND: u16 = UNITS_A_FLUSH / 16;
/// Small slices of a write that bypasses the pool are joined on the stack, to save system calls.
const JOINED_BYTES: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Flow {
    /// Nothing: the socket has taken all that it was given.
    #[default]
    Ready,
    /// The socket is full, and the selector will say when it is not.
    Jammed,
    /// The same, and a write has been refused meanwhile.
    Refused,
    /// The socket has some room, but too little for the refused write.
    Polling,
    /// The refused write needs a buffer, and the pool has none.
    WaitingForPool,
    /// The socket has all of it, and nothing follows.
    Ended,
    Failed {
        has_lost: bool,
    },
}

impl Flow {
    /// Whether it waits for the selector to say that the socket is writable.
    #[inline]
    pub fn is_jammed(self) -> bool {
        matches!(self, Self::Jammed | Self::Refused)
    }

    #[inline]
    pub fn polls(self) -> bool {
        matches!(self, Self::Polling | Self::WaitingForPool)
    }
}

/// Where an accepted write goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Queue,
    /// Straight to the socket or, if the stream has failed, nowhere.
    Direct,
}

/// # Accepting writes
impl<S: Sockets> Active<'_, '_, S> {
    /// Finds room for a whole write of `count` bytes, which is within the limit.
    #[inline(always)]
    pub fn route(&mut self, count: usize) -> Option<Route> {
        let total = self.stream.queue.len() + count;
        if self.stream.has_failed() {
            Some(Route::Direct)
        } else if total > self.shared.pool.limit(Side) {
            None
        } else if !self.stream.queue.is_reserve() && self.grow_queue(total) {
            Some(Route::Queue)
        } else {
            self.rarely(|it| it.route_without_shared_pool(count))
        }
    }

    /// The reserve is the last buffer, so it takes only what can leave at once, and what could not
    /// be written any other way. Otherwise the first peer to stop reading would keep it.
    #[cold]
    #[inline(never)]
    fn route_without_shared_pool(&mut self, count: usize) -> Option<Route> {
        let (queue, total) = (self.stream.queue, self.stream.queue.len() + count);
        // Asking takes system calls, too many for each of a thousand pipelined replies.
        if queue.is_reserve() && total <= self.shared.pool.promised_output {
            return self.take_output_reserve().then_some(Route::Queue);
        }
        let room = self.socket_room(count);
        let fits_socket = room.is_some_and(|room| total <= room.now);
        let needs_pool = room.is_none_or(|room| count > room.now) && !waits_for_peer(room, count);
        let may_use_reserve = (fits_socket || needs_pool)
            && (queue.is_reserve() || self.shared.waiters.writers.len() == 0);
        if may_use_reserve && self.take_output_reserve() {
            self.shared.pool.promised_output = room.map_or(0, |room| room.now);
            Some(Route::Queue)
        } else if fits_socket && queue.len() == 0 && self.may_send() {
            Some(Route::Direct)
        } else {
            None
        }
    }

    /// Adds bytes to the queue, which has room for them.
    #[inline(always)]
    fn append(&mut self, bytes: &[u8]) {
        let end = self.stream.queue.range().end;
        self.note_queued(bytes.len());
        self.memory.get(end..end + bytes.len()).copy_from_slice(bytes);
    }

    /// The same for the slices of one write, of `count` bytes at most.
    #[inline]
    pub fn append_all(&mut self, count: usize, produce: Produce<'_>) {
        let end = self.stream.queue.range().end;
        let mut room = if count > 0 { self.memory.get(end..end + count) } else { &mut [] };
        produce(&mut |bytes| {
            room.split_off_mut(..bytes.len())
                .expect("a write keeps to its length")
                .copy_from_slice(bytes);
        });
        let filled = count - room.len();
        if filled > 0 {
            self.note_queued(filled);
        }
    }

    #[inline(always)]
    fn note_queued(&mut self, count: usize) {
        debug_assert!((1..=self.shared.pool.spare(self.stream.queue, Side)).contains(&count));
        self.stream.queue.extend(count);
        // With bytes queued it waits for them to leave, and for nothing else.
        if self.stream.flow.polls() {
            self.rarely(|it| it.set_flow(Flow::Ready));
        }
    }

    /// Sends the `count` bytes that `produce` emits, for which the socket has promised room.
    #[cold]
    pub fn send_promised(&mut self, count: usize, produce: Produce<'_>) {
        let mut left = count;
        let mut send = |bytes: &[u8]| {
            let is_clear = !bytes.is_empty() && !self.stream.flow.is_jammed();
            let sent =
                if is_clear { self.charge_by_size(bytes.len(), |it| it.send(bytes)) } else { 0 };
            left -= sent;
            if sent == bytes.len() {
                return;
            }
            // The promise was wrong. Part of the write may have left, so it cannot be refused.
            if self.grow_queue(self.stream.queue.len() + left) || self.take_output_reserve() {
                self.append(&bytes[sent..]);
            } else {
                self.fail(Error::Overrun);
                self.note_loss(bytes.len() - sent);
            }
            left -= bytes.len() - sent;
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
    #[inline(always)]
    pub fn write_some(&mut self, bytes: &[u8]) -> usize {
        let (queue, total) = (self.stream.queue, self.stream.queue.len() + bytes.len());
        let is_worth_queueing = (1..DIRECT_WRITE_BYTES).contains(&bytes.len())
            && total <= self.shared.pool.limit(Side)
            && !queue.is_reserve();
        if is_worth_queueing && !self.stream.has_failed() && self.grow_queue(total) {
            self.append(bytes);
            return bytes.len();
        }
        self.rarely(|it| it.write_past_queue(bytes))
    }

    #[inline(never)]
    fn write_past_queue(&mut self, bytes: &[u8]) -> usize {
        if bytes.is_empty() {
            return 0;
        }
        self.send_queue();
        let may_send =
            self.stream.has_failed() || (self.stream.queue.len() == 0 && self.may_send());
        let mut taken = if may_send { self.send(bytes) } else { 0 };
        let count = self.shared.pool.room(self.stream.queue, Side).min(bytes.len() - taken);
        if count > 0 && self.grow_queue(self.stream.queue.len() + count) {
            self.append(&bytes[taken..][..count]);
            taken += count;
        }
        if taken < bytes.len() {
            self.note_refusal();
        }
        taken
    }

    /// Refuses a whole write of `count` bytes that has no route, and starts to wait for what it lacks.
    pub fn refuse(&mut self, count: usize) {
        // Otherwise it has its queue, its connect or the next flush to wait for.
        if self.stream.queue.len() == 0 && self.may_send() {
            self.shared.pool.release(&mut self.stream.queue, Side);
            self.stream.queue.want(count);
            let waits_for_peer = waits_for_peer(self.look_at_room(count), count);
            self.set_flow(if waits_for_peer { Flow::Refused } else { Flow::WaitingForPool });
        }
        self.note_refusal();
    }

    fn note_refusal(&mut self) {
        if self.stream.flow == Flow::Jammed {
            self.stream.flow = Flow::Refused;
        }
    }

    /// Has the kernel send what fits of a file. Returns whether the rest is to be copied.
    #[cfg(feature = "std")]
    pub fn send_file(&mut self, file: &std::fs::File, range: &mut core::ops::Range<u64>) -> bool {
        /// So that a peer which reads very fast cannot hold the loop.
        const MOST_BYTES_A_SEND: u64 = 1 << 20;

        self.send_queue();
        while !range.is_empty() {
            if self.stream.kind != Kind::Socket || self.stream.has_failed() {
                return true;
            } else if self.stream.queue.len() > 0 || !self.may_send() {
                self.note_refusal();
                break;
            }
            let len = (range.end - range.start).min(MOST_BYTES_A_SEND) as usize;
            match self.shared.sockets.send_file(self.key, file, range.start, len) {
                result @ (Ok(1..) | Err(Error::WouldBlock)) => {
                    range.start += self.note_send(result, len) as u64
                }
                // Copying tells whose fault it is: the file's, the peer's, or the system's, which
                // cannot send this kind of file.
                _ => return true,
            }
        }
        false
    }
}

/// # Sending, and waiting for room
impl<S: Sockets> Active<'_, '_, S> {
    /// Makes one write of the queue, if it can. Returns whether it did.
    #[inline(never)]
    pub fn send_queue(&mut self) -> bool {
        self.send_queue_inline()
    }

    #[inline(always)]
    pub fn send_queue_inline(&mut self) -> bool {
        let queued = self.stream.queue.range();
        if queued.is_empty() || !self.may_send() {
            return false;
        }
        let result = through!(self.write(self.memory.get(queued.clone())));
        if self.stream.queue.is_reserve() {
            self.shared.pool.promised_output = 0;
        }
        let count = self.stream.queue.len();
        match self.note_send(result, count) {
            sent if sent == count => self.shared.pool.release(&mut self.stream.queue, Side),
            sent => self.rarely(|it| {
                it.shared.pool.consume(&mut it.stream.queue, Side, sent);
                it.shared.pool.trim(it.memory, &mut it.stream.queue, Side);
            }),
        }
        true
    }

    /// The same ahead of the flush, to make room for a whole write or for a future that flushes.
    pub fn send_queue_early(&mut self) -> bool {
        self.charge_by_size(self.stream.queue.len(), Self::send_queue)
    }

    /// Returns how many of the bytes are dealt with. Those for a stream that has failed all are.
    fn send(&mut self, bytes: &[u8]) -> usize {
        if !self.stream.has_failed() {
            let result = through!(self.write(bytes));
            let sent = self.note_send(result, bytes.len());
            if !self.stream.has_failed() {
                return sent;
            }
        }
        self.note_loss(bytes.len());
        bytes.len()
    }

    /// Records how a send of `count` bytes went, and returns how many of them have left.
    #[inline(always)]
    pub fn note_send(&mut self, result: Result<usize, Error>, count: usize) -> usize {
        self.stream.units_sent = self.stream.units_sent.min(UNITS_A_FLUSH) + UNITS_A_SEND;
        let sent = match result {
            Ok(sent) => sent.min(count),
            Err(Error::WouldBlock) => 0,
            Err(error) => {
                self.rarely(|it| it.fail(error));
                return 0;
            }
        };
        self.stream.has_sent |= sent > 0;
        if sent < count {
            let flow = if self.stream.flow.polls() { Flow::Refused } else { Flow::Jammed };
            self.rarely(|it| it.set_flow(flow));
        }
        sent
    }

    fn charge_by_size<R>(&mut self, bytes: usize, send: impl FnOnce(&mut Self) -> R) -> R {
        let before = self.stream.units_sent;
        let result = send(self);
        let units = bytes.div_ceil(UNIT_BYTES).min(UNITS_A_SEND.into()) as u16;
        self.stream.units_sent = self.stream.units_sent.min(before.saturating_add(units));
        result
    }

    /// Sends what the layer has had to keep.
    fn send_kept(&mut self) {
        if let (Kind::Layered, Some(layer), false) =
            (self.stream.kind, &mut self.shared.slot.layer, self.stream.has_failed())
        {
            match layer.flush(&mut self.shared.sockets, self.key) {
                Ok(sent) => self.stream.has_sent |= sent > 0,
                Err(error) => self.fail(error),
            }
        }
    }

    /// The selector says that the socket is writable.
    pub fn unjam(&mut self) {
        self.send_kept();
        if self.stream.flow.is_jammed() {
            let wanted = self.stream.queue.wanted();
            let lacks_room = wanted > 0 && waits_for_peer(self.look_at_room(wanted), wanted);
            self.stream.flow = if lacks_room { Flow::Polling } else { Flow::Ready };
        }
    }

    /// Looks for the room or the failure that no event has announced.
    pub fn probe(&mut self) {
        self.send_kept();
        match self.stream.flow {
            Flow::Ready | Flow::Ended | Flow::Failed { .. } => {}
            Flow::WaitingForPool => {
                _ = through!(self.has_peer_ended()).map_err(|error| self.fail(error))
            }
            Flow::Refused | Flow::Polling if self.stream.queue.len() == 0 => {
                let wanted = self.stream.queue.wanted().max(1);
                if !waits_for_peer(self.look_at_room(wanted), wanted) {
                    self.set_flow(Flow::Ready);
                }
            }
            Flow::Jammed | Flow::Refused | Flow::Polling => self.set_flow(Flow::Ready),
        }
    }

    /// A refused write sends nothing, so on a socket that does not tell when its peer last read,
    /// only growing room shows that it reads.
    fn look_at_room(&mut self, wanted: usize) -> Option<WriteRoom> {
        let room = self.socket_room(wanted)?;
        let share = (room.now / room.when_empty.div_ceil(255).max(1)).min(255) as u8;
        let has_grown = share > core::mem::replace(&mut self.stream.room_seen, share);
        if has_grown && self.shared.sockets.last_delivery(self.key).is_none() {
            self.stream.has_sent = true;
        }
        Some(room)
    }

    /// Lends it the buffer that it waits for. Returns whether its wait is over.
    pub fn grant_output(&mut self) -> bool {
        if self.stream.flow == Flow::WaitingForPool
            && (self.grow_queue(self.stream.queue.wanted()) || self.take_output_reserve())
        {
            self.set_flow(Flow::Ready);
        }
        self.stream.flow != Flow::WaitingForPool
    }

    /// Gives the queue up, with whatever is in it.
    pub fn drop_queue(&mut self, flow: Flow) {
        self.set_flow(flow);
        self.note_loss(self.stream.queue.len());
        self.shared.pool.release(&mut self.stream.queue, Side);
    }

    pub fn set_flow(&mut self, flow: Flow) {
        match (core::mem::replace(&mut self.stream.flow, flow), flow) {
            (Flow::WaitingForPool, Flow::WaitingForPool) => {}
            (Flow::WaitingForPool, _) => self.shared.waiters.note_writer_gone(),
            (_, Flow::WaitingForPool) => self.shared.waiters.add_writer(self.key),
            _ => {}
        }
        if flow.is_jammed() && self.stream.queue.len() == 0 && self.stream.queue.is_lent() {
            self.shared.pool.release(&mut self.stream.queue, Side);
        }
    }

    #[inline]
    pub fn may_send(&self) -> bool {
        !self.stream.flow.is_jammed() && self.stream.units_sent < UNITS_A_FLUSH
    }

    #[inline(always)]
    pub fn grow_queue(&mut self, total: usize) -> bool {
        self.shared.pool.grow(self.memory, &mut self.stream.queue, Side, total)
    }

    fn take_output_reserve(&mut self) -> bool {
        self.shared.pool.take_reserve(self.memory, &mut self.stream.queue, Side, self.key)
    }
}

/// Whether a write that does not fit the socket now is the peer's to make room for. One that is
/// larger than the socket's whole buffer needs the pool, but not while that buffer is full.
fn waits_for_peer(room: Option<WriteRoom>, count: usize) -> bool {
    room.is_some_and(|room| count > room.now && (count <= room.when_empty || room.now == 0))
}
