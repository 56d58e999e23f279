//! How much time tasks have earned, and how often the clock is read while they run.

use crate::base::error::Error;
use crate::base::time::Nanos;

/// The stride adapts so that about this much time passes between two clock readings. A reading
/// takes a microcontroller far longer.
const STRIDE_TIME: Nanos = Nanos::micros(if cfg!(target_os = "none") { 16 } else { 8 });
/// The default slice lasts as long as this many polls, so tasks lose about 4% of their time to them.
const POLLS_A_SLICE: u32 = 24;
/// A client that has just been answered often asks again at once. So the first few slices after I/O
/// last only for this many polls.
const POLLS_A_BRIEF_SLICE: u32 = 3;
const BRIEF_SLICES: u8 = 4;
/// After a burst that is too long to repay, the stride stays at 1 for this many times as long.
/// What is forgiven is then at most a sixteenth of the tasks' time, or under 2 points of the ratio.
const CAUTION_FACTOR: u32 = 16;

/// The percentage of a saturated loop's time that goes to I/O: 1 to 100, and 50 by default.
///
/// At 100 the loop keeps no budget: each turn runs the tasks that were queued, and no others.
///
/// ```
/// # use ioratio_core::IoRatio;
/// assert_eq!(IoRatio::new(70).unwrap().percent(), 70);
/// assert!(IoRatio::new(0).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct IoRatio(u8);

impl IoRatio {
    pub(crate) const DEFAULT: Self = Self(50);

    /// Refuses anything outside 1 to 100 with [`Error::InvalidArgument`].
    pub const fn new(percent: u8) -> Result<Self, Error> {
        match percent {
            1..=100 => Ok(Self(percent)),
            _ => Err(Error::InvalidArgument),
        }
    }

    /// The ratio as a number from 1 to 100.
    pub const fn percent(self) -> u8 {
        self.0
    }
}

impl Default for IoRatio {
    fn default() -> Self {
        Self::DEFAULT
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BudgetSettings {
    pub ratio: IoRatio,
    pub slice: Nanos,
    /// Whether the slice is shorter where polls are cheap.
    pub slice_adapts: bool,
    pub max_debt: Nanos,
    pub max_stride: u8,
}

/// What has been learnt about how long tasks take.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// How many tasks may run before the next clock reading.
    pub stride: u8,
    /// For how many more tasks another slow stride is part of the same burst.
    burst_left: u8,
    /// For how many more tasks the stride stays at 1, and for how many it did the last time.
    pub hold: u8,
    last_hold: u8,
    /// How many nanoseconds the last slow stride took.
    last_slow: u32,
    /// Nanoseconds of task time for which the stride stays at 1.
    caution: u32,
}

impl Pace {
    pub const NEW: Self =
        Self { stride: 1, burst_left: 0, hold: 0, last_hold: 0, last_slow: 0, caution: 0 };
}

pub(crate) struct Budget {
    ratio: IoRatio,
    /// Task time earned for a unit of I/O time, with 16 fractional bits.
    earning: u32,
    /// Nanoseconds that tasks may use. Negative is debt.
    balance: i64,
    max_debt: i64,
    slice: Nanos,
    slice_adapts: bool,
    brief_slices_left: u8,
    pub pace: Pace,
    max_stride: u8,
    /// How many more tasks may begin before the next clock reading.
    pub left_in_stride: u32,
}

impl Budget {
    #[inline]
    pub fn new(settings: &BudgetSettings) -> Self {
        let mut budget = Self {
            ratio: settings.ratio,
            earning: 0,
            balance: 0,
            max_debt: i64::try_from(settings.max_debt.0).unwrap_or(i64::MAX),
            slice: settings.slice,
            slice_adapts: settings.slice_adapts,
            brief_slices_left: 0,
            pace: Pace::NEW,
            max_stride: settings.max_stride,
            left_in_stride: 0,
        };
        budget.set_ratio(settings.ratio);
        budget
    }

    #[inline]
    pub fn ratio(&self) -> IoRatio {
        self.ratio
    }

    #[inline]
    pub fn set_ratio(&mut self, ratio: IoRatio) {
        let percent = u32::from(ratio.0).max(1);
        self.ratio = ratio;
        self.earning = ((100 - percent) << 16) / percent;
    }

    /// Whether the ratio is 100, at which tasks are counted and not timed.
    #[inline]
    pub fn is_off(&self) -> bool {
        self.earning == 0
    }

    #[inline]
    pub fn earn(&mut self, io_time: Nanos) {
        self.balance += ((u64::from(io_time.as_u32()) * u64::from(self.earning)) >> 16) as i64;
    }

    /// How long tasks may run now, or `None` while they are in debt and I/O is waiting.
    #[inline]
    pub fn allowance(&self, io_was_ready: bool, poll_time: Nanos) -> Option<Nanos> {
        if self.is_off() {
            Some(Nanos::FOREVER)
        } else if io_was_ready {
            u64::try_from(self.balance).ok().map(Nanos)
        } else {
            Some(self.slice(poll_time))
        }
    }

    /// A request that arrives during a slice waits for its end, so it is as short as polls allow.
    /// A clock that is too coarse to time a poll tells nothing.
    #[inline]
    fn slice(&self, poll_time: Nanos) -> Nanos {
        if self.slice_adapts && poll_time != Nanos::ZERO {
            let polls =
                if self.brief_slices_left > 0 { POLLS_A_BRIEF_SLICE } else { POLLS_A_SLICE };
            self.slice.min(Nanos(u64::from(poll_time.as_u32()) * u64::from(polls)))
        } else {
            self.slice
        }
    }

    /// Ends a task phase. An overrun becomes debt, and unused time is not saved up.
    #[inline]
    pub fn spend(&mut self, task_time: Nanos, io_was_ready: bool) {
        self.brief_slices_left =
            if io_was_ready { BRIEF_SLICES } else { self.brief_slices_left.saturating_sub(1) };
        let charged = if io_was_ready { task_time.0 as i64 } else { 0 };
        self.balance = (self.balance - charged).min(0).max(-self.max_debt);
    }

    #[inline]
    pub fn forgive(&mut self) {
        self.balance = 0;
    }

    /// How many tasks may run before the next clock reading.
    #[inline]
    pub fn stride(&self) -> u32 {
        self.pace.stride.into()
    }

    /// The most of one stretch of time that is held against anybody. More may be a preemption.
    #[inline]
    pub fn most_charged(&self) -> Nanos {
        Nanos(self.max_debt as u64)
    }

    /// Learns from `tasks` that together took `time`.
    ///
    /// Say 200 cheap tasks and 64 slow ones come again and again. The cheap ones grow the stride,
    /// and the slow ones then run unwatched, for longer than debt can record. So a burst of slow
    /// tasks keeps the stride at 1 for a while, and more of them meanwhile prolong that.
    ///
    /// One slow stride is no burst: it overruns at any stride, and may only have been preempted. But
    /// it may also hide a whole burst, so the next strides are made to end in other places.
    #[inline]
    pub fn adapt(&mut self, tasks: u32, time: Nanos) {
        let (pace, nanos) = (&mut self.pace, time.as_u32());
        if time > STRIDE_TIME {
            let together = i64::from(nanos) + i64::from(pace.last_slow);
            if pace.burst_left > 0 && (pace.caution > 0 || together > self.max_debt) {
                let more = nanos.min(pace.last_slow).saturating_mul(CAUTION_FACTOR);
                pace.caution = pace.caution.saturating_add(more);
            }
            if i64::from(nanos) > self.max_debt {
                // This step reaches every number below 64, and never two close ones in a row.
                pace.last_hold = (pace.last_hold + 37) % 64;
                pace.hold = pace.last_hold;
            }
            (pace.stride, pace.last_slow, pace.burst_left) = (1, nanos, self.max_stride);
            return;
        }
        pace.burst_left = pace.burst_left.saturating_sub(tasks as u8);
        if pace.caution > 0 {
            pace.caution = pace.caution.saturating_sub(nanos);
        } else if pace.hold > 0 {
            pace.hold -= 1;
        } else if tasks == pace.stride.into() && time.0 < STRIDE_TIME.0 / 2 {
            pace.stride = (pace.stride * 2).min(self.max_stride);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_ratio(percent: u8) -> Budget {
        Budget::new(&BudgetSettings {
            ratio: IoRatio::new(percent).unwrap(),
            slice: Nanos(100),
            slice_adapts: false,
            max_debt: Nanos(2_000),
            max_stride: 6,
        })
    }

    #[test]
    fn tasks_earn_the_rest_of_the_ratio_and_save_none_of_it() {
        let mut budget = at_ratio(20);
        budget.earn(Nanos(1_000));
        assert_eq!(budget.allowance(true, Nanos::ZERO), Some(Nanos(4_000)));
        budget.spend(Nanos(10), true);
        assert_eq!(budget.allowance(true, Nanos::ZERO), Some(Nanos::ZERO));
    }

    #[test]
    fn debt_is_capped_and_repaid() {
        let mut budget = at_ratio(50);
        budget.spend(Nanos(1_000_000), true);
        budget.earn(Nanos(1_999));
        assert_eq!(budget.allowance(true, Nanos::ZERO), None);
        budget.earn(Nanos(1));
        assert_eq!(budget.allowance(true, Nanos::ZERO), Some(Nanos::ZERO));
    }

    #[test]
    fn slices_without_io_neither_add_nor_forgive_debt() {
        let mut budget = at_ratio(50);
        budget.spend(Nanos(500), true);
        assert_eq!(budget.allowance(false, Nanos::ZERO), Some(Nanos(100)));
        budget.spend(Nanos(900), false);
        assert_eq!(budget.balance, -500);
    }

    #[test]
    fn the_stride_holds_unless_a_whole_one_would_fit_twice() {
        let mut budget = at_ratio(50);
        budget.adapt(1, Nanos(10));
        for (tasks, time) in [(1, Nanos(10)), (2, Nanos(STRIDE_TIME.0 / 2)), (2, STRIDE_TIME)] {
            budget.adapt(tasks, time);
            assert_eq!(budget.stride(), 2);
        }
    }

    #[test]
    fn the_stride_grows_to_its_limit_and_drops_after_one_slow_batch() {
        let mut budget = at_ratio(50);
        let strides = [(); 4].map(|()| {
            budget.adapt(budget.stride(), Nanos(10));
            budget.stride()
        });
        assert_eq!(strides, [2, 4, 6, 6]);
        budget.adapt(6, Nanos::millis(1));
        assert_eq!(budget.stride(), 1);
    }
}
