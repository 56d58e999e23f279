//! Acting on what the engine wants of a stream, and telling it how the stream stands.

use super::layer::SessionStatus;
use super::pool::Side;
use super::reader::Intake;
use super::sockets::Sockets;
use super::stream::{Active, Kind, Stage, Stream, through};
use super::writer::Flow;
use crate::connection::transport::{
    Inflow, Link, Occasion, Outflow, Reading, Status, Wants, Writing,
};
use crate::reactor::keys::Interest;

/// The most reads with which a closing socket drops input, each time that it is readable.
const DISCARDS: u8 = 16;

impl<S: Sockets> Active<'_, '_, S> {
    /// See [`Transport::send`](crate::port::Transport::send).
    #[inline(always)]
    pub fn send_before_settling(&mut self, occasion: Occasion) -> Option<bool> {
        if occasion == Occasion::Flush {
            self.stream.units_sent = 0;
            self.send_queue_inline();
        } else if self.stream.queue.len() > 0 {
            self.rarely(|it| it.send_queue_early());
        }
        let Stream { held, peeked, intake, queue, flow, kind, .. } = *self.stream;
        let is_idle = (held.is_unused() & queue.is_unused() & (peeked == 0))
            && flow == Flow::Ready
            && matches!(intake, Intake::Open | Intake::Relaying)
            && (kind != Kind::Layered || self.shared.session(self.key, self.stream).is_idle());
        is_idle.then(|| core::mem::take(&mut self.stream.has_sent))
    }

    pub fn settle(&mut self, wants: Wants) -> Status {
        if !matches!(self.stream.stage, Stage::Open | Stage::Refused) {
            return self.settle_opening(wants);
        }
        self.send_on(wants.occasion);
        self.settle_open(wants)
    }

    /// Sends if the occasion calls for it.
    fn send_on(&mut self, occasion: Occasion) {
        match occasion {
            Occasion::Ready(ready) if ready.is_writable() => self.unjam(),
            Occasion::Ready(_) | Occasion::Look => return,
            Occasion::Early => {
                self.send_queue_early();
                return;
            }
            Occasion::Poll if !self.stream.flow.polls() => {}
            Occasion::Poll | Occasion::Overdue => self.probe(),
            Occasion::Flush => {}
        }
        self.stream.units_sent = 0;
        self.send_queue();
    }

    pub fn settle_open(&mut self, wants: Wants) -> Status {
        if wants.output != Writing::More && self.stream.queue.len() == 0 {
            self.end_output(wants.output);
        } else if self.stream.queue.len() == 0
            && self.stream.flow == Flow::Ready
            && !wants.keeps_room
        {
            // It was lent for a write that did not come.
            self.shared.pool.release(&mut self.stream.queue, Side::Output);
        }
        let input = self.settle_input(wants);
        let session = self.shared.session(self.key, self.stream);
        let input = input.unwrap_or_else(|| self.inflow(wants, session));
        let link = match self.stream.stage {
            _ if self.stream.has_failed() => Link::Failed(self.take_cause()),
            Stage::Refused => Link::Refused(self.take_cause()),
            _ => Link::Open,
        };
        let stream = &mut *self.stream;
        let has_unsent = session.unsent_bytes > 0 && !stream.has_failed();
        let output = match stream.flow {
            _ if has_unsent || stream.queue.len() > 0 => Outflow::WaitsForPeer,
            Flow::Jammed | Flow::Refused | Flow::Polling => Outflow::WaitsForPeer,
            Flow::WaitingForPool => Outflow::HeldUp,
            Flow::Ended => Outflow::Ended,
            Flow::Ready | Flow::Failed { .. } => Outflow::Sent,
        };
        let reads = match wants.input {
            Reading::Offers => stream.intake != Intake::WaitingForPool,
            Reading::Pulls => true,
            Reading::HangUp => stream.intake != Intake::Watching,
            Reading::Discard => matches!(input, Inflow::Discarding(_)),
            Reading::PullsLater | Reading::Later | Reading::Never => false,
        };
        let polls_input = stream.intake == Intake::Watching
            || (stream.intake == Intake::WaitingForPool && stream.kind != Kind::Device);
        let has_memory = stream.held.is_lent() || stream.queue.is_lent() || wants.is_awaited;
        Status {
            link,
            input,
            output,
            interest: Interest::new(reads, stream.flow.is_jammed() || has_unsent),
            polls: polls_input || stream.flow.polls(),
            has_sent: core::mem::take(&mut stream.has_sent),
            has_room: !matches!(stream.flow, Flow::Refused | Flow::Polling | Flow::WaitingForPool),
            is_in_the_way: has_memory && self.shared.waiters.count() > 0,
            queued: stream.queue.len(),
        }
    }

    /// The queue is empty, and nothing more will be written.
    fn end_output(&mut self, how: Writing) {
        if matches!(self.stream.flow, Flow::Ended | Flow::Failed { .. }) {
            return;
        }
        self.drop_queue(Flow::Ended);
        // Closing a plain socket tells its peer of the end too.
        let close_says_it = how == Writing::Close
            && self.stream.intake == Intake::Ended
            && self.stream.kind == Kind::Socket;
        if self.stream.is_socket() && how != Writing::Break && !close_says_it {
            let _ = through!(self.end_output()).map_err(|error| self.fail(error));
        }
    }

    /// Gives back what the input has no use for. Returns what that has found, if anything.
    fn settle_input(&mut self, wants: Wants) -> Option<Inflow> {
        let is_readable = matches!(wants.occasion, Occasion::Ready(ready) if ready.is_readable());
        let is_polled = matches!(wants.occasion, Occasion::Poll | Occasion::Overdue);
        let Wants { input: wanted, .. } = wants;
        if wanted != Reading::Offers {
            self.stop_waiting();
        }
        self.stream.intake = match (wanted, self.stream.intake) {
            (_, over @ (Intake::Ended | Intake::Lost)) => over,
            (Reading::HangUp, Intake::Watching) => Intake::Watching,
            (
                Reading::Offers,
                kept @ (Intake::WaitingForPool | Intake::Granted | Intake::Relaying),
            ) => kept,
            (Reading::Offers, _) => Intake::Open,
            _ if self.stream.held.len() > 0 => Intake::Resting,
            _ => Intake::Open,
        };
        match wanted {
            Reading::Offers if self.stream.intake == Intake::WaitingForPool && wants.is_awaited => {
                self.shared.waiters.put_reader_first(self.key);
            }
            Reading::Offers
                if self.stream.held.len() > 0 || self.stream.intake == Intake::Granted => {}
            Reading::Never | Reading::Discard => self.forget_input(),
            Reading::Pulls | Reading::PullsLater => {
                self.drop_held(0);
                self.set_peeked(0);
            }
            Reading::Offers | Reading::HangUp | Reading::Later => self.drop_held(0),
        }
        match wanted {
            Reading::HangUp if is_readable || is_polled => {
                if through!(self.has_peer_ended()) != Ok(false) {
                    return Some(Inflow::HungUp);
                } else if is_readable {
                    self.stream.intake = Intake::Watching;
                }
                None
            }
            Reading::Discard if self.stream.is_socket() && self.stream.intake != Intake::Ended => {
                let dropped = self.discard(if is_readable || is_polled { DISCARDS } else { 0 });
                let expects_more = self.stream.intake != Intake::Ended && !self.stream.has_failed();
                Some(if expects_more {
                    Inflow::Discarding(dropped.try_into().unwrap_or(u16::MAX))
                } else {
                    Inflow::Awaited
                })
            }
            Reading::Never | Reading::Discard => Some(Inflow::Awaited),
            Reading::Pulls | Reading::PullsLater if wants.occasion == Occasion::Overdue => {
                self.has_unread().then_some(Inflow::Arrived)
            }
            _ => None,
        }
    }

    fn inflow(&self, wants: Wants, session: SessionStatus) -> Inflow {
        let stream = &*self.stream;
        // One that has failed may never turn readable, and is read until it runs dry.
        let is_due = session.has_input || stream.has_failed();
        let is_hoarding = stream.held.is_lent() && self.shared.waiters.first_reader().is_some();
        match (wants.input, stream.intake) {
            (Reading::Offers, Intake::WaitingForPool)
                if stream.has_failed() && stream.kind != Kind::Device =>
            {
                Inflow::Arrived
            }
            (Reading::Offers, Intake::WaitingForPool) => Inflow::HeldUp,
            (Reading::Offers, Intake::Granted) => Inflow::Arrived,
            (Reading::Offers | Reading::Pulls, _) if is_due => Inflow::Arrived,
            (Reading::Pulls, _) if stream.held.len() > 0 => Inflow::Arrived,
            (Reading::PullsLater | Reading::Later | Reading::HangUp, _) if is_hoarding => {
                Inflow::Hoarded
            }
            _ if stream.held.len() + stream.peeked as usize > 0 || session.has_partial_record => {
                Inflow::Partial
            }
            _ => Inflow::Awaited,
        }
    }
}
