//! The context's ways to write to, pause, close and inspect connections.

use super::Context;
use crate::base::error::Error;
use crate::base::id::Id;
use crate::codec::Encoder;
use crate::connection::event::Request;
use crate::connection::record::Record;
use crate::connection::timeouts::Timeouts;
use crate::connection::transport::Side;
use crate::handler::Handler;
use core::net::SocketAddr;

/// # Writing
///
/// Small writes wait for the end of the turn and leave together. A short or refused write is
/// always followed by [`Handler::on_writability`]. Writes to a connection that has failed are
/// dropped; the failure is the cause in its [`Handler::on_close`].
impl<H: Handler> Context<'_, H> {
    /// Writes the slices whole, or not at all with [`Error::Full`]. More than the output limit
    /// could ever hold is [`Error::TooLarge`].
    ///
    /// To slow a peer down rather than close it, leave its request untaken:
    ///
    /// ```
    /// # use ioratio_core::{Context, Error, Handler, Id};
    /// # fn on_read<H: Handler>(cx: &mut Context<H>, id: Id, request: &[u8]) -> Result<usize, Error> {
    /// match cx.write(id, &[b"you said: ", request]) {
    ///     Ok(()) => Ok(request.len()),
    ///     Err(Error::Full) => Ok(0), // offered again once there is room
    ///     Err(error) => Err(error),
    /// }
    /// # }
    /// ```
    #[inline]
    pub fn write(&mut self, id: Id, slices: &[&[u8]]) -> Result<(), Error> {
        let len = slices.iter().fold(0, |sum, slice| slice.len().saturating_add(sum));
        let produce =
            &mut |emit: &mut dyn FnMut(&[u8])| slices.iter().for_each(|slice| emit(slice));
        self.core.write(id, len, produce, &mut self.memory)
    }

    /// Writes one frame, whose content is `parts` joined together, whole or not at all like
    /// [`write`](Self::write). See [`codec`](crate::codec).
    #[inline]
    pub fn write_frame(
        &mut self,
        id: Id,
        encoder: &impl Encoder,
        parts: &[&[u8]],
    ) -> Result<(), Error> {
        // The encoder runs once to measure the frame, and once to write it.
        let mut len = 0;
        encoder.encode(parts, &mut |bytes| len = bytes.len().saturating_add(len))?;
        let (mut room, mut result) = (Some(len), Ok(()));
        let produce = &mut |emit: &mut dyn FnMut(&[u8])| {
            result = encoder.encode(parts, &mut |bytes| {
                room = room.and_then(|room| room.checked_sub(bytes.len()));
                if room.is_some() {
                    emit(bytes);
                }
            });
        };
        self.core.write(id, len, produce, &mut self.memory)?;
        if result.is_err() || room != Some(0) {
            // The encoder changed its mind, and part of a frame would corrupt the stream.
            return self.abort(id, Error::Malformed).and(Err(Error::Malformed));
        }
        Ok(())
    }

    /// Writes as much as fits, perhaps nothing, and returns how much. It works even when the pool
    /// is empty.
    #[inline(always)]
    pub fn write_some(&mut self, id: Id, bytes: &[u8]) -> Result<usize, Error> {
        self.core.write_some(id, bytes, &mut self.memory)
    }

    /// [`write_some`](Self::write_some) for a relay: call it from the [`Handler::on_read`] of `from`
    /// with all of its `bytes`, and return the result.
    ///
    /// While much flows between two plain sockets on Linux, the kernel moves it, through `splice`.
    /// The handler is then offered only the first byte of each piece, so it must not look at what it
    /// relays, or count it. Backpressure, the end of input and timeouts work as for any write.
    ///
    /// ```
    /// # use ioratio_core::{Context, Error, Handler, Id};
    /// # fn on_read<H: Handler>(cx: &mut Context<H>, id: Id, other: &mut Id, bytes: &[u8]) -> Result<usize, Error> {
    /// cx.relay(id, *other, bytes)
    /// # }
    /// ```
    pub fn relay(&mut self, from: Id, to: Id, bytes: &[u8]) -> Result<usize, Error> {
        self.core.relay(from, to, bytes, &mut self.memory)
    }

    /// Sends a datagram now, or not at all with [`Error::Full`]. On Linux, an answer to the loop's
    /// latest datagram leaves from the address that was asked.
    pub fn send_to(&mut self, id: Id, bytes: &[u8], receiver: SocketAddr) -> Result<(), Error> {
        self.core.send_to(id, bytes, None, receiver)
    }

    /// Whether the connection is open for writing, under its water marks, and not waiting for room.
    pub fn is_writable(&self, id: Id) -> bool {
        self.core.find(id).is_ok_and(Record::is_writable)
    }

    /// Whether the connection's reading or writing waits for the buffer pool. After a refused write
    /// that tells an empty pool from a slow peer: if it is false, the peer is what the write waits
    /// for.
    pub fn is_waiting_for_pool(&self, id: Id) -> bool {
        self.core.attached_stream(id).is_some_and(|key| self.core.platform.is_held_up(key))
    }

    /// Runs `writes`, in which a short or refused write does not stop the reading of the connection
    /// whose input is being handled. Use it for a message that may be dropped.
    ///
    /// ```
    /// # use ioratio_core::{Context, Handler, Id};
    /// # fn publish<H: Handler>(cx: &mut Context<H>, subscriber: Id, message: &[u8]) {
    /// // A subscriber that is stuck misses the message, and its publisher goes on.
    /// let _ = cx.without_throttling(|cx| cx.write(subscriber, &[message]));
    /// # }
    /// ```
    pub fn without_throttling<R>(&mut self, writes: impl FnOnce(&mut Self) -> R) -> R {
        let earlier = self.core.table.turn.refused_by;
        let result = writes(self);
        self.core.table.turn.refused_by = earlier;
        result
    }

    /// How many bytes of the connection's output are queued.
    pub fn queued_bytes(&self, id: Id) -> usize {
        self.core.attached_stream(id).map_or(0, |key| self.core.platform.queued_bytes(key))
    }

    /// Asks for one [`Handler::on_drained`], when the queue is empty and the platform, as far as
    /// it can tell, has sent everything.
    pub fn watch_drain(&mut self, id: Id) -> Result<(), Error> {
        self.core.request(id, Request::WatchDrain)
    }
}

/// # Pulled reads
impl<H: Handler> Context<'_, H> {
    /// From now on, the stream's input stays in the transport until it is [read](Self::read), and
    /// takes nothing from the pool. [`Handler::on_readable`] replaces `on_read` and `on_end`.
    pub fn pull(&mut self, id: Id) -> Result<(), Error> {
        self.core.request(id, Request::Pull)
    }

    /// Reads from a [pulled](Self::pull) stream, starting with what `on_read` had left. Zero is the
    /// end of input. [`Error::WouldBlock`] is followed by [`Handler::on_readable`]. A failure of
    /// the stream is returned here, and is also the cause in its `on_close`. After
    /// [`Error::DamagedInput`] a serial port stays open, and `on_readable` follows too.
    ///
    /// ```
    /// # use ioratio_core::{Context, Error, Handler, Id};
    /// # fn on_readable<H: Handler>(cx: &mut Context<H>, id: Id, total: &mut usize) -> Result<(), Error> {
    /// let mut buffer = [0; 512];
    /// loop {
    ///     match cx.read(id, &mut buffer) {
    ///         Ok(0) => return cx.close(id),
    ///         Ok(count) => *total += count,
    ///         Err(Error::WouldBlock) => return Ok(()),
    ///         Err(error) => return Err(error),
    ///     }
    /// }
    /// # }
    /// ```
    #[inline(always)]
    pub fn read(&mut self, id: Id, buffer: &mut [u8]) -> Result<usize, Error> {
        self.core.read(id, buffer, &mut self.memory)
    }
}

/// # Pausing and closing
impl<H: Handler> Context<'_, H> {
    /// Stops reading or accepting. It costs no CPU, whatever the peer does.
    pub fn pause(&mut self, id: Id) -> Result<(), Error> {
        self.core.request(id, Request::Pause)
    }

    /// Like [`pause`](Self::pause), but [`Handler::on_hang_up`] tells if the peer ends its output or
    /// is gone. While unread input hides that from the selector, the loop asks by a timer, and so
    /// can be up to half a second late.
    pub fn pause_watching(&mut self, id: Id) -> Result<(), Error> {
        self.core.request(id, Request::PauseWatching)
    }

    /// Ends a pause, if there is one. Either way, bytes that [`Handler::on_read`] has left are
    /// offered again without waiting for the peer.
    pub fn resume(&mut self, id: Id) -> Result<(), Error> {
        self.core.request(id, Request::Resume)
    }

    /// Stops reading for good, and drops what was left. With both directions ended, the
    /// connection closes.
    pub fn end_input(&mut self, id: Id) -> Result<(), Error> {
        self.core.request(id, Request::EndInput)
    }

    /// Half-closes: the peer gets the queued output, then the end of the stream. With both
    /// directions ended, the connection closes.
    pub fn end_output(&mut self, id: Id) -> Result<(), Error> {
        self.core.request(id, Request::EndOutput)
    }

    /// Closes a connection once its output is delivered. The only callback that it still gets is
    /// [`Handler::on_close`]. A listener closes at once.
    ///
    /// A socket whose peer keeps its end open stays until it has been silent for half a second,
    /// since closing with input on the way would reset the peer and could lose the last reply.
    /// One that the loop connected does not wait out a download.
    pub fn close(&mut self, id: Id) -> Result<(), Error> {
        self.core.close(id, None, &mut self.memory)
    }

    /// Like [`close`](Self::close), with a cause for [`Handler::on_close`].
    pub fn close_with(&mut self, id: Id, cause: Error) -> Result<(), Error> {
        self.core.close(id, Some(cause), &mut self.memory)
    }

    /// Has a shutdown close the connection once it is quiet: it is not paused, has no output
    /// waiting and no input unread, and has been silent for half a second in which no blocking job
    /// ran. Until then it is served as usual. [`Handler::on_shutdown`] does this by default.
    ///
    /// Outgoing connections, pipes and datagram sockets also stay for as long as any client does,
    /// since its reply may need them.
    pub fn close_when_quiet(&mut self, id: Id) -> Result<(), Error> {
        self.core.request(id, Request::CloseWhenQuiet)
    }

    /// Closes at the end of this turn, dropping queued output and resetting the peer.
    pub fn abort(&mut self, id: Id, cause: Error) -> Result<(), Error> {
        self.core.abort(id, cause, &mut self.memory)
    }

    /// A connection's timeouts, or those that a listener hands on.
    pub fn timeouts(&self, id: Id) -> Result<Timeouts, Error> {
        self.core.timeouts(id)
    }

    /// Changes a connection's timeouts, or those that a listener hands on. With every timeout
    /// profile in use by others, that is [`Error::Full`].
    pub fn set_timeouts(&mut self, id: Id, timeouts: &Timeouts) -> Result<(), Error> {
        self.core.set_timeouts(id, timeouts)
    }
}

/// # Finding connections
impl<H: Handler> Context<'_, H> {
    /// Calls `visit` for each connection and datagram socket that is not closing, in the order of
    /// their ids. A part of a tuple sees only its own.
    pub fn for_each_connection(&mut self, mut visit: impl FnMut(&mut Self, Id)) {
        let mut from = 0;
        while let Some(id) = self.core.next_connection(from) {
            from = id.index + 1;
            if self.core.find(id).is_ok_and(|record| !record.is_closed()) && self.owns(id) {
                visit(self, id);
            }
        }
    }

    /// Lends another connection's state. One that a running callback already has is
    /// [`Error::Busy`], and another part's is [`Error::UnknownId`].
    pub fn with_state<R>(
        &mut self,
        id: Id,
        access: impl FnOnce(&mut Self, &mut H::State) -> R,
    ) -> Result<R, Error> {
        /// Puts the state back even if `access` panics.
        struct Loan<'c, 'a, H: Handler>(&'c mut Context<'a, H>, Id, Option<H::State>);

        impl<H: Handler> Drop for Loan<'_, '_, H> {
            fn drop(&mut self) {
                if let Some(state) = self.2.take() {
                    self.0.put_state(self.1, state);
                }
            }
        }

        if !self.core.find(id)?.is_connection() || !self.owns(id) {
            return Err(Error::UnknownId);
        }
        let state = self.take_state(id);
        let mut loan = Loan(self, id, state);
        let state = loan.2.as_mut().ok_or(Error::Busy)?;
        Ok(access(loan.0, state))
    }

    /// The address that a listener, connection or datagram socket is bound to.
    pub fn local_address(&mut self, id: Id) -> Result<SocketAddr, Error> {
        self.core.address(id, Side::Local)
    }

    /// The address of a connection's peer.
    pub fn peer_address(&mut self, id: Id) -> Result<SocketAddr, Error> {
        self.core.address(id, Side::Peer)
    }
}
