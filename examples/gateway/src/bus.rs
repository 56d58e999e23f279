//! The timing of the bus: one exchange at a time, with silence between frames. It does no I/O.
//!
//! ```text
//! Idle --begin--> Sending --drained--> Listening --reply, timeout or turnaround--> Idle
//! ```

use crate::doubt::Looks;
use crate::rtu::{Echo, LONGEST_FRAME, Miss, ReplyFinder, SHORTEST_FRAME};
use crate::settings::{BusOptions, Settings};
use crate::shape::BROADCAST;
use core::time::Duration;
use ioratio_core::Instant;

/// A port is broken if a request is still in it this long after it should have left.
const STUCK_AFTER: Duration = Duration::from_secs(2);
const LONGEST_HANDOVER: Duration = Duration::from_secs(1);

pub struct Bus<'a> {
    options: BusOptions<'a>,
    character: Duration,
    gap: Duration,
    response_timeout: Duration,
    turnaround: Duration,
    phase: Phase,
    /// When the last byte was on the line, in either direction.
    last_byte: Instant,
    pause_ends: Instant,
    /// A request has just had no echo. A cut line has none either, so that holds only until then.
    no_echo_until: Instant,
    /// Bytes heard since the last exchange ended.
    heard_len: usize,
    finder: ReplyFinder,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Idle,
    Sending { earliest_end: Instant },
    Listening { deadline: Instant },
}

pub enum Progress<'a> {
    Idle,
    /// Ask again then, or when something is heard.
    Busy(Instant),
    Replied(&'a [u8]),
    TimedOut(Miss),
    Broadcast,
    Stuck,
}

impl<'a> Bus<'a> {
    pub fn new(settings: &Settings<'_>) -> Self {
        // Three and a half characters of eleven bits, and a fixed time at high speeds.
        let gap_micros = match settings.port.baud() {
            baud @ 1..=19_200 => 38_500_000_u32.div_ceil(baud),
            _ => 1750,
        };
        Self {
            options: BusOptions::new(),
            character: settings.port.character_time(),
            gap: Duration::from_micros(gap_micros.into()),
            response_timeout: settings.response_timeout,
            turnaround: settings.turnaround,
            phase: Phase::Idle,
            last_byte: Instant::ZERO,
            pause_ends: Instant::ZERO,
            no_echo_until: Instant::ZERO,
            heard_len: 0,
            finder: ReplyFinder::new(),
        }
    }

    pub fn set_options(&mut self, options: BusOptions<'a>) {
        self.finder.echo = if options.adapter_echo { Echo::Declared } else { Echo::Unknown };
        self.options = options;
    }

    /// The unit and the function of the latest request.
    pub fn asked(&self) -> [u8; 2] {
        self.finder.request().first_chunk().copied().unwrap_or_default()
    }

    /// The latest request's frame.
    pub fn request(&self) -> &[u8] {
        self.finder.request()
    }

    /// The last bytes that have come since.
    pub fn heard(&self) -> &[u8] {
        self.finder.heard()
    }

    /// The message of the reply among them. A broadcast's is empty.
    pub fn reply(&self) -> &[u8] {
        self.finder.reply().unwrap_or_default()
    }

    pub fn has_noticed_echo(&self) -> bool {
        self.finder.echo == Echo::Noticed
    }

    pub fn looks_of_reply_to(&self, request: &[u8]) -> Looks {
        Looks::of_reply_to(request, self.options.reply_lengths)
    }

    /// Whether an echo could be told from a reply that repeats its request.
    pub fn knows_echo(&self, now: Instant) -> bool {
        self.finder.echo != Echo::Unknown || now < self.no_echo_until
    }

    pub fn forget_echo(&mut self) {
        self.finder.forget_echo();
        self.no_echo_until = Instant::ZERO;
    }

    /// Whether a device could reply with this request's own bytes. The bus must be idle.
    pub fn may_be_repeated(&mut self, request: &[u8]) -> bool {
        self.finder.expect_reply_to(request, self.options.reply_lengths);
        self.finder.may_be_repeated()
    }

    /// At the end of an exchange: whether a frame's worth has come since the last one's end that
    /// was neither the echo nor the reply.
    pub fn take_stray_frame(&mut self) -> bool {
        core::mem::take(&mut self.heard_len) > self.finder.explained_len() + SHORTEST_FRAME
    }

    /// When the line will have been silent for long enough to send.
    pub fn quiet_at(&self) -> Instant {
        after(self.last_byte, &self.gap)
    }

    /// Nothing is sent before then, however silent the line is.
    pub fn pause_ends(&self) -> Instant {
        self.pause_ends
    }

    /// A line that has not fallen silent by then carries noise, and no frame.
    pub fn jammed_at(&self, waiting_since: Instant) -> Instant {
        after(self.after_longest_frame(waiting_since), &self.gap)
    }

    /// When even a late reply to a request that is being sent `now` has passed.
    pub fn too_late_for_a_reply(&self, now: Instant) -> Instant {
        after_times(self.after_longest_frame(now), &self.response_timeout, 2)
    }

    /// When a request that comes `now` has waited too long.
    pub fn expiry(&self, now: Instant) -> Instant {
        const EXCHANGES: usize = 10;
        if let Some(wait) = &self.options.max_wait {
            return after(now, wait);
        }
        let frames = after_times(now, &self.character, EXCHANGES * 2 * LONGEST_FRAME);
        let waits = [&self.response_timeout, &self.options.pause, &self.options.latency];
        waits.into_iter().fold(frames, |end, wait| after_times(end, wait, EXCHANGES))
    }

    /// Another program has just let go of the port, and a device may still reply to it.
    pub fn take_over(&mut self, now: Instant) {
        self.pause_ends = after(now, &self.response_timeout).min(after(now, &LONGEST_HANDOVER));
    }

    /// The port is lost. Returns whether a reply to the exchange under way may still come.
    pub fn abandon(&mut self) -> bool {
        // It may come back with another adapter.
        self.forget_echo();
        core::mem::replace(&mut self.phase, Phase::Idle) != Phase::Idle && !self.is_broadcast()
    }

    /// A request has been written to the port.
    pub fn begin(&mut self, now: Instant, request: &[u8]) {
        self.finder.expect_reply_to(request, self.options.reply_lengths);
        if now < self.no_echo_until {
            self.finder.expect_no_echo();
        }
        let earliest_end = after_times(now, &self.character, self.request().len());
        self.phase = Phase::Sending { earliest_end };
    }

    /// The port says that the request has left. A USB adapter says so while it is still sending.
    pub fn drained(&mut self, now: Instant) {
        if let Phase::Sending { earliest_end } = self.phase {
            let wait = if self.is_broadcast() { &self.turnaround } else { &self.response_timeout };
            let end = now.max(earliest_end);
            self.phase = Phase::Listening { deadline: after(end, wait).max(after(end, &self.gap)) };
            self.last_byte = now;
        }
    }

    /// Returns whether to [`poll`](Self::poll) now.
    pub fn hear(&mut self, now: Instant, bytes: &[u8]) -> bool {
        self.last_byte = now;
        self.heard_len = self.heard_len.saturating_add(bytes.len());
        // A quick reply can be read before the port has said that the request is out.
        if self.phase != Phase::Idle {
            self.finder.hear(bytes);
        }
        self.phase != Phase::Idle
    }

    /// Tells how the exchange ended, once. All that arrived before `now` must have been heard.
    pub fn poll(&mut self, now: Instant) -> Progress<'_> {
        let silent_at = after(self.last_byte, &self.options.latency).max(self.quiet_at());
        let deadline = match self.phase {
            Phase::Idle => return Progress::Idle,
            Phase::Sending { earliest_end } => after(earliest_end, &STUCK_AFTER),
            // A reply that began in time may finish.
            Phase::Listening { deadline } if self.finder.has_begun() => {
                let rest_is_late = after(self.quiet_at(), &self.options.latency);
                rest_is_late.max(deadline).min(self.after_longest_frame(deadline))
            }
            Phase::Listening { deadline } => deadline,
        };
        let (is_silent, is_over) = (now >= silent_at, now >= deadline);
        if is_silent {
            self.finder.hear_silence();
        }
        let [unit, _] = self.asked();
        let outcome = match self.finder.reply() {
            Some(reply) => {
                self.pause_ends = after(self.last_byte, &self.options.pause);
                Progress::Replied(reply)
            }
            None if !is_over && is_silent => return Progress::Busy(deadline),
            None if !is_over => return Progress::Busy(deadline.min(silent_at)),
            None if matches!(self.phase, Phase::Sending { .. }) => return Progress::Stuck,
            None if unit == BROADCAST => Progress::Broadcast,
            None => {
                if self.finder.heard().len() < SHORTEST_FRAME {
                    self.no_echo_until = after_times(now, &self.response_timeout, 2);
                }
                Progress::TimedOut(self.finder.miss())
            }
        };
        self.phase = Phase::Idle;
        outcome
    }

    fn is_broadcast(&self) -> bool {
        self.asked()[0] == BROADCAST
    }

    /// A pause of one and a half characters is allowed after each.
    fn after_longest_frame(&self, start: Instant) -> Instant {
        after(after_times(start, &self.character, LONGEST_FRAME * 5 / 2), &self.options.latency)
    }
}

fn after(start: Instant, span: &Duration) -> Instant {
    after_times(start, span, 1)
}

/// Out of line, since arithmetic on a `Duration` takes a microcontroller a lot of code.
#[inline(never)]
pub fn after_times(start: Instant, span: &Duration, count: usize) -> Instant {
    let nanos = (Instant::ZERO + *span).as_nanos().saturating_mul(count as u64);
    Instant::from_nanos(start.as_nanos().saturating_add(nanos))
}
