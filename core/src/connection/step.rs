//! The step: what happens next to a connection.
//!
//! The dispatcher *visits* a connection when its key is ready, in the flush if it has changed, and
//! when its deadline comes. A visit calls [`Core::step`] and tells the handler of each event, until
//! there is none. The order is always the same:
//!
//! ```text
//! settle with the transport ─▶ connect ─▶ writability ─▶ blocked readers ─▶ input
//!                                                                             │
//!   wait ◀── flush and drain ◀── close ◀── timeouts ◀── settle again if need be
//! ```
//!
//! A visit for a ready key stops after the input. The rest is left to the flush, so that all that a
//! turn writes leaves together. Between two requests a connection waits for nothing but input, and
//! then the flush only has to [send its reply](Core::send_reply).

use super::Core;
use super::event::Event;
use super::memory::Memory;
use super::phase::{Manner, Phase};
use super::record::{Delivery, Fact, Pause, Record, Speaker};
use super::timeouts::Idle;
use super::transport::{Ask, Inflow, Link, Occasion, Outflow, Status, Transport};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::{Instant, Nanos};
use crate::reactor::keys::{Interest, Ready};
use core::ops::ControlFlow;

/// The most reads, accepts or datagrams that a key gets for being ready.
pub(super) const READS_A_TURN: u8 = 16;
/// A stream that no event will wake is polled after half the time that it has been silent, within
/// these bounds. So a busy peer is served promptly, and one that has stopped costs little.
const SHORTEST_POLL: Nanos = Nanos::millis(1);
const LONGEST_POLL: Nanos = Nanos::millis(500);
/// A closing client that is sent this much at once is in a download, and stops it.
const A_DOWNLOAD: u16 = 16 * 1024;

/// What is left to do in one visit.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    /// Why to settle with the transport, until that is done.
    pub(super) occasion: Option<Occasion>,
    /// Why to look for input, until there is none.
    pub(super) ask: Option<Ask>,
    pub(super) reads_left: u8,
    /// It has turned writable, and its blocked readers have yet to have their turn.
    has_new_room: bool,
    /// Whether it goes on after the input.
    pub(super) is_whole: bool,
    /// The timeouts that had passed at this time are judged.
    pub(super) judged_at: Instant,
}

impl Visit {
    /// The one read is for input of which the selector does not tell.
    pub const FLUSH: Self = Self {
        occasion: Some(Occasion::Flush),
        ask: None,
        reads_left: 1,
        has_new_room: false,
        is_whole: true,
        judged_at: Instant::ZERO,
    };
    /// For a key that has nothing to settle before it is read.
    pub const READABLE: Self =
        Self { ask: Some(Ask::Readable), reads_left: READS_A_TURN, ..Self::OVER };
    const OVER: Self = Self { occasion: None, reads_left: 0, is_whole: false, ..Self::FLUSH };

    #[inline]
    pub fn ready(ready: Ready) -> Self {
        let ask = ready.is_readable().then_some(Ask::Readable);
        Self { occasion: Some(Occasion::Ready(ready)), ask, ..Self::READABLE }
    }

    pub fn deadline(now: Instant) -> Self {
        Self {
            occasion: Some(Occasion::Poll),
            reads_left: READS_A_TURN,
            judged_at: now,
            ..Self::FLUSH
        }
    }

    #[inline]
    pub fn seeks_input(&self, record: &Record) -> bool {
        self.reads_left > 0 && (self.ask.is_some() || record.is_owed_an_offer())
    }
}

impl<P: Transport> Core<P> {
    /// Sends the output of a connection that waits for nothing but input, as it did after its last
    /// step. Returns whether that is still so. Then it has no event, and needs no visit.
    #[inline(always)]
    pub fn send_reply(&mut self, key: Key, memory: &mut Memory<'_>) -> bool {
        let record = &mut self.table.records[key.index()];
        if !record.is_between_requests() || self.table.blocked.first(key.0).is_some() {
            return false;
        }
        let Some(has_sent) = self.platform.send(key, Occasion::Flush, memory) else { return false };
        // Traffic only puts its deadline off, and the schedule finds that out by itself.
        let now = *self.table.turn.now.get_or_insert_with(|| self.platform.now());
        if let Phase::Open(clocks) = &mut record.phase {
            if has_sent {
                clocks.restart(Idle::Write);
                record.last_speaker = Speaker::Loop;
            }
            clocks.resolve(now);
        }
        true
    }

    /// Finds the next event of the connection or the listener under `key`.
    #[inline(always)]
    pub fn step(&mut self, key: Key, visit: &mut Visit, memory: &mut Memory<'_>) -> Option<Event> {
        let record = self.table.record(key);
        match record.phase {
            Phase::Connecting { .. }
            | Phase::Open { .. }
            | Phase::Failing { .. }
            | Phase::Closing { .. } => {}
            Phase::Listening => return self.step_listener(key, visit),
            Phase::Aborted { .. } | Phase::Over { .. } if visit.is_whole => {
                return self.finish(key, memory);
            }
            Phase::Aborted { .. } | Phase::Over { .. } => {
                self.table.schedule.mark_changed(key);
                return None;
            }
            Phase::Vacant => return None,
        }
        if !matches!(visit.occasion, None | Some(Occasion::Look))
            && record.writability.announce_loss()
            && record.tells_writability()
        {
            return Some(Event::Writability(false));
        }
        let mut status = None;
        if let Some(occasion) = visit.occasion.take() {
            let status = status.insert(self.settle_visit(key, occasion, visit, memory));
            if let Some(event) = self.find_news(key, status, occasion, visit) {
                return Some(event);
            }
        }
        if core::mem::take(&mut visit.has_new_room) && self.table.blocked.first(key.0).is_some() {
            return Some(Event::Room);
        }
        let record = self.table.record(key);
        match status {
            _ if visit.seeks_input(record) => Some(Event::Input),
            _ if !visit.is_whole => {
                self.table.schedule.mark_changed(key);
                None
            }
            _ if record.phase.is_aborted() => self.finish(key, memory),
            Some(status) => match self.conclude(key, &status, visit) {
                ControlFlow::Continue(event) => event,
                ControlFlow::Break(()) => self.finish(key, memory),
            },
            // A callback or a read has come since the transport last answered.
            None => {
                visit.occasion = Some(Occasion::Look);
                Some(Event::Again)
            }
        }
    }

    #[inline(never)]
    fn settle_visit(
        &mut self,
        key: Key,
        mut occasion: Occasion,
        visit: &mut Visit,
        memory: &mut Memory<'_>,
    ) -> Status {
        let record = &self.table.records[key.index()];
        if matches!(occasion, Occasion::Poll) {
            // The heap keeps a deadline that traffic has since moved, and that calls for nothing.
            let deadline = record.phase.deadline(self.table.profiles.of(record));
            if deadline <= visit.judged_at
                || record.is_closed()
                || record.has(Fact::ClosesWhenQuiet)
            {
                occasion = Occasion::Overdue;
            }
        }
        let wants = record.wants(occasion, self.table.blocked.first(key.0).is_some());
        #[allow(unused_mut, reason = "only a dial changes it")]
        let mut status = self.platform.settle(key, wants, memory);
        #[cfg(feature = "names")]
        if self.table.record(key).has(Fact::Dialing) {
            self.continue_dialing(key, &mut status);
        }
        let record = self.table.record(key);
        record.note(&status);
        let is_asked =
            matches!((occasion, status.polls), (Occasion::Overdue, _) | (Occasion::Poll, true));
        if status.input == Inflow::Arrived && !matches!(record.delivery, Delivery::Readable { .. })
        {
            visit.ask = Some(Ask::Readable);
        } else if is_asked && record.takes_offers() {
            visit.ask = Some(Ask::Deadline);
        }
        status
    }

    /// What a status has for the handler, ahead of any input.
    #[inline(always)]
    fn find_news(
        &mut self,
        key: Key,
        status: &Status,
        occasion: Occasion,
        visit: &mut Visit,
    ) -> Option<Event> {
        let low_water = self.table.limits.low_water;
        let record = self.table.record(key);
        if record.phase.is_connecting() {
            if matches!(occasion, Occasion::Ready(_)) {
                record.phase.note_traffic(Idle::Read);
            }
            if status.link == Link::Open {
                // What was written meanwhile leaves together with what the callback writes.
                (record.phase, visit.occasion) = (Phase::OPEN, Some(occasion));
                return Some(if record.has(Fact::Outgoing) {
                    Event::Connect
                } else {
                    Event::Handshake
                });
            }
            #[cfg(feature = "names")]
            if record.has(Fact::Dialing) && self.take_answer(key) {
                return Some(Event::Resolve);
            }
        }
        let record = self.table.record(key);
        if status.input == Inflow::HungUp && record.phase.delivers_input() {
            record.pause = Pause::On;
            self.table.schedule.mark_changed(key);
            return Some(Event::HangUp);
        }
        // One that takes no more writes has nothing to keep its blocked readers waiting for.
        if record.has_room()
            || !((status.has_room && status.queued <= low_water) || !record.takes_writes())
        {
            return None;
        }
        visit.has_new_room = !matches!(occasion, Occasion::Look) && record.writability.regain();
        let is_told = visit.has_new_room && record.tells_writability();
        // Room that is kept for a retry goes back in the next pass, if none has come.
        self.table.schedule.mark_changed(key);
        is_told.then_some(Event::Writability(true))
    }

    /// Judges the timeouts, takes a close further, and has the loop wake for what comes next. It
    /// breaks if the connection is over.
    #[inline(never)]
    fn conclude(
        &mut self,
        key: Key,
        status: &Status,
        visit: &mut Visit,
    ) -> ControlFlow<(), Option<Event>> {
        let now = self.now();
        let record = &mut self.table.records[key.index()];
        let timeouts = self.table.profiles.of(record);
        let (mut deadline, mut event) = (record.run_clocks(now, status, timeouts), None);
        if deadline <= visit.judged_at {
            event =
                record.judge(timeouts, visit.judged_at, status, self.platform.last_delivery(key));
            deadline = record.run_clocks(now, status, timeouts);
        }
        if status.polls {
            let pause = Nanos(now.since(record.phase.last_traffic()).0 / 2);
            deadline = deadline.min(now.after(pause.max(SHORTEST_POLL).min(LONGEST_POLL)));
        }
        record.set(Fact::AwaitsInput, record.phase.is_open() && status.interest == Interest::READ);
        let Some(next_look) = self.attend_to_waits(key, status, visit, &mut event) else {
            return ControlFlow::Break(());
        };
        self.table.schedule.wake_by(key, deadline.min(next_look));
        if let Err(error) = self.set_interest(key, status.interest) {
            self.table.record(key).phase.abort(error);
            return ControlFlow::Break(());
        }
        if event.is_none() && self.table.is_owed_a_wake(key) {
            event = Some(Event::Room);
        }
        if event.is_some() {
            // The callback may change what it waits for, and that is for the next pass.
            *visit = Visit::OVER;
            self.table.schedule.mark_changed(key);
        }
        ControlFlow::Continue(event)
    }

    /// Sees to what a connection waits for besides its input. Returns when to look again, or `None`
    /// if it is over.
    #[inline(always)]
    fn attend_to_waits(
        &mut self,
        key: Key,
        status: &Status,
        visit: &Visit,
        event: &mut Option<Event>,
    ) -> Option<Instant> {
        let mut next_look = Instant::NEVER;
        #[cfg(feature = "names")]
        if self.table.record(key).has(Fact::Dialing) {
            next_look = self.next_attempt_at(key);
        }
        let record = &mut self.table.records[key.index()];
        if record.phase.is_failing() && (record.pause != Pause::Off || record.has_stopped_reading())
        {
            record.phase.abort(Error::ConnectionReset);
        }
        match record.phase {
            Phase::Aborted { .. } => return None,
            Phase::Closing { .. } if status.output == Outflow::Ended => {
                return self.linger(key, status, visit.judged_at);
            }
            Phase::Closing { .. } => return Some(next_look),
            _ if status.output == Outflow::Ended && record.has_stopped_reading() => {
                record.phase.close(None, Manner::Orderly);
                self.table.schedule.mark_changed(key);
                return Some(next_look);
            }
            _ => {}
        }
        let has_left = matches!(status.output, Outflow::Sent | Outflow::Ended)
            && !record.phase.is_connecting();
        let (is_flush, is_failing) = (record.has(Fact::WatchesFlush), record.phase.is_failing());
        if has_left
            && event.is_none()
            && (is_flush || (record.has(Fact::WatchesDrain) && !is_failing))
        {
            let waits = !is_flush || !(is_failing || self.platform.outlives_loop());
            match waits.then(|| self.platform.undelivered(key)).flatten() {
                Some(ask_again) => next_look = ask_again,
                None => {
                    record
                        .set(if is_flush { Fact::WatchesFlush } else { Fact::WatchesDrain }, false);
                    *event = Some(if is_flush { Event::Writability(true) } else { Event::Drained });
                }
            }
        }
        if (visit.ask.is_some() && record.is_listening()) || record.is_owed_an_offer() {
            self.table.schedule.mark_changed(key);
        } else if record.has(Fact::ClosesWhenQuiet) {
            next_look = next_look.min(self.close_if_quiet(key, status, visit.judged_at));
        }
        Some(next_look)
    }

    /// One reading of the clock serves all the connections of a flush, until a callback runs.
    #[inline(never)]
    pub(super) fn now(&mut self) -> Instant {
        *self.table.turn.now.get_or_insert_with(|| self.platform.now())
    }
}

impl Record {
    /// Takes note of what a status says has happened.
    pub(super) fn note(&mut self, status: &Status) {
        if status.has_sent {
            self.note_traffic(Idle::Write);
        }
        match status.link {
            Link::Connecting | Link::Handshaking | Link::Open => {}
            Link::Failed(cause) => self.phase.fail_output(cause),
            Link::Refused(cause) => self.phase.close(Some(cause), Manner::Orderly),
        }
        match status.input {
            // A server lingers for as long as an upload goes on, so that its early reply arrives.
            Inflow::Discarding(1..) if self.has(Fact::Server) => {
                self.phase.note_traffic(Idle::Read)
            }
            Inflow::Discarding(A_DOWNLOAD..) => self.phase.stop_lingering(),
            _ => {}
        }
    }
}
