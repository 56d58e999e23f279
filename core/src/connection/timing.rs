//! The one rule of timeouts: a clock runs only while the loop waits for that connection's peer.

use super::clocks::{Holding, Standing};
use super::event::Event;
use super::phase::Phase;
use super::record::{InputState, Record};
use super::timeouts::Timeouts;
use super::transport::{Inflow, Medium, Outflow, Status};
use crate::base::error::Error;
use crate::base::time::Instant;

impl Record {
    /// Starts, stops and restarts its clocks. Returns when the next timeout passes.
    #[inline(never)]
    pub(super) fn run_clocks(
        &mut self,
        now: Instant,
        status: &Status,
        timeouts: &Timeouts,
    ) -> Instant {
        let awaits_output = status.output == Outflow::WaitsForPeer && !self.is_datagrams();
        let (is_held_back, is_blocked) = (self.is_held_back(), self.input == InputState::Blocked);
        let holding = match status.input {
            _ if awaits_output => Holding::Output,
            Inflow::Partial if !is_held_back => Holding::Input,
            // Otherwise a pause could keep the others waiting for ever.
            Inflow::Hoarded if !is_blocked => Holding::Input,
            _ => Holding::Nothing,
        };
        let mut read_stands = is_held_back || status.input == Inflow::HeldUp;
        if is_blocked && awaits_output {
            // Two sides of a proxy can block each other, with peers that send and never read.
            self.phase.count_output_as_input();
            read_stands = false;
        }
        let write_stands = status.output == Outflow::HeldUp;
        let all_stands = (read_stands || write_stands) && !awaits_output;
        self.phase.stamp(now, holding, Standing::new(read_stands, write_stands, all_stands));
        self.phase.deadline(timeouts)
    }

    /// Acts on a deadline that has passed at `time`, unless what has come to light excuses it.
    /// `delivery` is when the peer last took output.
    #[cfg_attr(not(target_os = "none"), cold)]
    pub(super) fn judge(
        &mut self,
        timeouts: &Timeouts,
        time: Instant,
        status: &Status,
        delivery: Option<Instant>,
    ) -> Option<Event> {
        if let Some(delivery) = delivery.filter(|_| !self.phase.is_connecting()) {
            self.phase.note_delivery(delivery);
            if self.input == InputState::Blocked {
                self.phase.count_output_as_input();
            }
        }
        let is_device = self.medium != Medium::Socket && !status.is_in_the_way;
        let (may_take_its_time, cause) = match self.phase {
            Phase::Open { .. } => (is_device && !timeouts.is_stall_set, Error::Stalled),
            Phase::Closing { .. } => (is_device && !timeouts.is_close_set, Error::TimedOut),
            Phase::Failing { .. } => (self.is_held_back(), Error::TimedOut),
            _ => (status.input == Inflow::HeldUp, Error::TimedOut),
        };
        if self.phase.time_limit(timeouts) <= time {
            if may_take_its_time {
                self.phase.excuse(time);
            } else if !self.is_closed() || status.output != Outflow::Ended {
                // What becomes of a close whose output has all been sent is for `linger` to say.
                self.phase.abort(cause);
            }
        }
        self.phase.take_idle(timeouts, time).map(Event::Idle)
    }
}
