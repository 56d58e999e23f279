//! Moving the requests in line over the bus, or refusing them.

use super::Gateway;
use crate::bus::{Progress, after_times};
use crate::doubt::{Doubt, Looks, Purpose};
use crate::events::{Event, Outcome};
use crate::part::GatewayTask;
use crate::queue::{Client, Entry, Stage};
use crate::rtu::{Miss, crc};
use crate::shape::{BROADCAST, LAST_UNIT, is_diagnostic_read, is_read};
use crate::tcp::{EXCEPTION_BIT, Exception};
use ioratio_core::{Context, Error, Instant};

/// What is on the bus: a client's request, or a read that goes before it.
#[derive(Clone, Copy)]
pub(super) struct Exchange {
    /// The unit and the function of the client's request.
    asked: [u8; 2],
    purpose: Purpose,
    looks: Looks,
}

impl<Task: GatewayTask> Gateway<'_, Task> {
    /// Answers the request on the bus, if that exchange is over. If not, returns when to look again.
    pub(super) fn finish_exchange(
        &mut self,
        cx: &mut Context<Self>,
        now: Instant,
        heard_until: Instant,
    ) -> Option<Instant> {
        let Exchange { asked: asked @ [unit, _], purpose, looks } = self.exchange?;
        let ending = match self.bus.poll(heard_until) {
            Progress::Busy(until) => return Some(until),
            Progress::Stuck => {
                let _ = self.port.id().map(|port| cx.abort(port, Error::TimedOut));
                return Some(now);
            }
            Progress::Idle => Outcome::NoPort,
            Progress::Broadcast => Outcome::Broadcast,
            Progress::Replied([_, EXCEPTION_BIT..=0xFF, ..]) => Outcome::Exception,
            Progress::Replied(_) => Outcome::Reply,
            Progress::TimedOut(Miss::Nothing) => Outcome::Timeout,
            Progress::TimedOut(Miss::BadCrc) => Outcome::BadCrc,
            Progress::TimedOut(Miss::WrongReply) => Outcome::WrongReply,
            Progress::TimedOut(Miss::UnknownEnd) => Outcome::UnknownEnd,
        };
        self.exchange = None;
        if self.bus.take_stray_frame() {
            self.devices.doubts.iter_mut().for_each(Doubt::heard_stray_frame);
        }

        // With no outcome, the request keeps its place at the front of the line.
        let doubt = &mut self.devices.doubts[usize::from(unit)];
        let has_checked_echo = purpose == Purpose::EchoCheck && self.bus.knows_echo(now);
        let outcome = match ending {
            Outcome::Broadcast => Some(ending),
            Outcome::Reply | Outcome::Exception => {
                let is_its_own = doubt.answered(looks, purpose, ending == Outcome::Exception);
                if !is_its_own && !self.bus.has_noticed_echo() {
                    // A late reply can come in front of the echo.
                    self.bus.forget_echo();
                }
                match purpose {
                    Purpose::Probe => None,
                    Purpose::EchoCheck => (!has_checked_echo).then_some(Outcome::BadCrc),
                    Purpose::Client => {
                        self.devices.replied(unit);
                        let otherwise = (!looks.is_read()).then_some(Outcome::Doubtful);
                        if is_its_own { Some(ending) } else { otherwise }
                    }
                }
            }
            _ => {
                doubt.unanswered(looks, purpose);
                if ending != Outcome::NoPort {
                    self.devices.rest(unit, after_times(now, &self.response_timeout, 1));
                }
                // A device whose reply has two possible ends is there.
                let is_ignored = !matches!(ending, Outcome::NoPort | Outcome::UnknownEnd);
                if self.backs_off && is_ignored && !has_checked_echo {
                    self.devices.ignored(asked);
                }
                (!has_checked_echo).then_some(ending)
            }
        };
        if let Some(entry) = self.queue.on_bus() {
            let client = entry.client;
            match outcome {
                None => entry.stage = Stage::InLine,
                Some(Outcome::Reply | Outcome::Exception | Outcome::Broadcast) => {
                    entry.answer(self.bus.reply());
                }
                Some(Outcome::NoPort) => entry.fail(Exception::PathUnavailable),
                Some(_) if entry.retries < self.retries => {
                    entry.retries += 1;
                    self.queue.line_up(Stage::OnBus, client);
                }
                Some(_) => entry.fail(Exception::NoResponse),
            }
            self.deliver(cx, client);
        }

        if !self.bus.heard().is_empty() {
            self.reports.tell(now, Event::Heard(self.bus.heard()));
        }
        let has_echo = self.bus.has_noticed_echo();
        if !core::mem::replace(&mut self.has_reported_echo, has_echo) && has_echo {
            self.reports.tell(now, Event::EchoNoticed);
        }
        self.reports.ended(now, asked, outcome?);
        let backed_off_until = self.devices.backed_off_until(asked, &self.response_timeout);
        if let Some(until) = backed_off_until.filter(|&until| until > now) {
            self.reports.tell(now, Event::BackingOff { unit, until });
        }
        None
    }

    /// Answers the requests that need not wait for the bus to know that they fail.
    pub(super) fn refuse_hopeless(&mut self, cx: &mut Context<Self>, now: Instant) {
        loop {
            let hopeless = |entry: &Entry| Some((entry.client, self.refusal(entry, now)?));
            let Some((client, refusal)) = self.queue.in_line().find_map(hopeless) else { return };
            self.refuse(cx, client, refusal);
        }
    }

    /// When the next request in line will have waited too long.
    pub(super) fn next_expiry(&self) -> Option<Instant> {
        self.queue.in_line().filter(|entry| entry.retries == 0).map(|entry| entry.expires_at).min()
    }

    /// Sends the next request on an idle bus, if it can. Returns when to look again.
    pub(super) fn begin_exchange(
        &mut self,
        cx: &mut Context<Self>,
        now: Instant,
        heard_until: Instant,
    ) -> Option<Instant> {
        let held_up_since = self.held_up_since.take().unwrap_or(now);
        let (port, pause_ends) = (self.port.id()?, self.bus.pause_ends());
        let ready_at = |entry: &Entry| self.devices.rests_until(entry.asked[0]).max(pause_ends);
        let Some(entry) = self.queue.first(Stage::InLine, &|entry| ready_at(entry) <= now) else {
            return self.queue.in_line().map(ready_at).min();
        };

        let send_at = self.bus.quiet_at().max(ready_at(entry));

        let doubt = &mut self.devices.doubts[usize::from(entry.asked[0])];
        let looks = self.bus.looks_of_reply_to(&entry.message);
        if now < self.inherits_until {
            doubt.inherit(looks);
        }
        let purpose = if doubt.holds_back(looks) {
            Purpose::Probe
        } else if !self.bus.knows_echo(now) && self.bus.may_be_repeated(&entry.message) {
            Purpose::EchoCheck
        } else {
            Purpose::Client
        };
        let probe = doubt.probe(&entry.message);
        let message = if purpose == Purpose::Client { &entry.message[..] } else { &probe };

        // A frame that is still unread would be taken for the reply to this request.
        let jammed_at = self.bus.jammed_at(held_up_since);
        let is_clear = heard_until >= send_at;
        if is_clear && cx.write(port, &[message, &crc(message)]).is_ok() {
            let _ = cx.watch_drain(port);
            self.bus.begin(now, message);
            let looks = self.bus.looks_of_reply_to(message);
            self.exchange = Some(Exchange { asked: entry.asked, purpose, looks });
            entry.stage = Stage::OnBus;
            self.reports.tell(now, Event::Sent(self.bus.request()));
            Some(now)
        } else if heard_until >= jammed_at {
            let client = entry.client;
            self.refuse(cx, client, (Outcome::Jammed, Exception::NoResponse));
            Some(now)
        } else {
            self.held_up_since = Some(held_up_since);
            // After a refused write, the port turning writable comes sooner.
            Some(if is_clear { jammed_at } else { send_at.min(jammed_at) })
        }
    }

    /// Why a request in line is not to be sent, if it is not.
    fn refusal(&self, entry: &Entry, now: Instant) -> Option<(Outcome, Exception)> {
        let backed_off_until = self.devices.backed_off_until(entry.asked, &self.response_timeout);
        let is_abandoned = Task::HAS_PARTS
            && matches!(entry.client, Client::Part(part) if !part.awaits(entry.transaction));
        Some(match entry.asked {
            [_, 0 | EXCEPTION_BIT..=0xFF] => (Outcome::Invalid, Exception::IllegalFunction),
            [BROADCAST, _] if is_read(&entry.message) || is_diagnostic_read(&entry.message) => {
                (Outcome::Invalid, Exception::IllegalFunction)
            }
            [unit, _] if unit > LAST_UNIT => (Outcome::Invalid, Exception::PathUnavailable),
            _ if self.port.retry_at().is_some() => (Outcome::NoPort, Exception::PathUnavailable),
            _ if is_abandoned => (Outcome::Expired, Exception::NoResponse),
            // Once sent, a request gets all of its retries.
            _ if entry.retries > 0 => return None,
            _ if now >= entry.expires_at => (Outcome::Expired, Exception::NoResponse),
            _ if now < backed_off_until? => (Outcome::BackedOff, Exception::NoResponse),
            _ => return None,
        })
    }

    /// Answers the request that a client has in line.
    #[inline(never)]
    fn refuse(&mut self, cx: &mut Context<Self>, client: Client, refusal: (Outcome, Exception)) {
        if let Some(entry) = self.queue.first_of(client, Stage::InLine) {
            entry.fail(refusal.1);
            self.reports.ended(cx.now(), entry.asked, refusal.0);
        }
        self.deliver(cx, client);
    }
}
