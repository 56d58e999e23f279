//! How a loop behaves.

use crate::base::error::ConfigError;
use crate::base::time::Nanos;
use crate::connection::room::Prepared;
use crate::connection::table::Limits;
use crate::connection::timeouts::Timeouts;
use crate::reactor::budget::{BudgetSettings, IoRatio};
use crate::reactor::strategy::{SelectStrategy, Strategy};
use crate::reactor::turn::TurnSettings;
use core::time::Duration;

const LARGEST_LIMIT: usize = 1 << 26;

/// How a loop behaves. The defaults suit most programs.
///
/// ```
/// # use ioratio_core::{Config, Idle, IoRatio, Timeouts};
/// # use core::time::Duration;
/// let config = Config::new()
///     .io_ratio(IoRatio::new(70)?)
///     .timeouts(Timeouts::new().idle(Idle::All, Duration::from_secs(60)));
/// # Ok::<(), ioratio_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub(crate) budget: BudgetSettings,
    pub(crate) turn: TurnSettings,
    pub(crate) timeouts: Timeouts,
    pub(crate) input_limit: Option<usize>,
    pub(crate) output_limit: Option<usize>,
    water_marks: Option<(usize, usize)>,
}

impl Config {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            budget: BudgetSettings {
                ratio: IoRatio::DEFAULT,
                slice: Nanos::micros(100),
                slice_adapts: true,
                max_debt: Nanos::millis(2),
                max_stride: 64,
            },
            turn: TurnSettings {
                strategy: Strategy::of(SelectStrategy::Block),
                rebuild_after: 512,
                long_stretch: Nanos::millis(1000),
            },
            timeouts: Timeouts::new(),
            input_limit: None,
            output_limit: None,
            water_marks: None,
        }
    }

    /// I/O's share of a saturated loop's time. 50 by default.
    pub const fn io_ratio(mut self, ratio: IoRatio) -> Self {
        self.budget.ratio = ratio;
        self
    }

    /// How long tasks run between two polls while no I/O is ready. By default as long as 24 polls
    /// take, and at most 100 µs: about 10 µs on Linux.
    pub const fn task_slice(mut self, slice: Duration) -> Self {
        self.budget.slice = Nanos::of(slice);
        self.budget.slice_adapts = false;
        self
    }

    /// The most task time that an overrun must repay. 2 ms by default; the ratio holds for tasks
    /// that take less.
    pub const fn max_debt(mut self, debt: Duration) -> Self {
        self.budget.max_debt = Nanos::of(debt);
        self
    }

    /// The most tasks that run between two clock readings, from 1 to the default of 64. It bounds
    /// the overrun when slow tasks follow cheap ones.
    pub const fn max_stride(mut self, tasks: u8) -> Self {
        self.budget.max_stride = tasks;
        self
    }

    /// What the loop does with no work. By default it sleeps.
    pub const fn select_strategy(mut self, strategy: SelectStrategy) -> Self {
        self.turn.strategy = Strategy::of(strategy);
        self
    }

    /// Rebuilds the selector after this many waits in a row end early with nothing to do. 512 by
    /// default, and 0 turns it off.
    pub const fn rebuild_after(mut self, early_returns: u32) -> Self {
        self.turn.rebuild_after = early_returns;
        self
    }

    /// The threshold of [`Metrics::long_stretches`](crate::Metrics::long_stretches). 1 s by default.
    pub const fn long_stretch(mut self, threshold: Duration) -> Self {
        self.turn.long_stretch = Nanos::of(threshold);
        self
    }

    /// The timeouts of connections that have none of their own.
    pub const fn timeouts(mut self, timeouts: Timeouts) -> Self {
        self.timeouts = timeouts;
        self
    }

    /// The most input that a connection can hold, and so the longest frame or datagram. By default
    /// an eighth of the pool, up to 64 KiB.
    pub const fn input_limit(mut self, bytes: usize) -> Self {
        self.input_limit = Some(bytes);
        self
    }

    /// The most output that a connection can queue. By default an eighth of the pool, up to 64 KiB.
    pub const fn output_limit(mut self, bytes: usize) -> Self {
        self.output_limit = Some(bytes);
        self
    }

    /// A connection turns unwritable with more than `high` bytes queued, and writable again with
    /// `low` or fewer. By default a quarter and three quarters of the output limit.
    pub const fn water_marks(mut self, low: usize, high: usize) -> Self {
        self.water_marks = Some((low, high));
        self
    }

    #[inline(always)]
    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        // A task that resubmits itself would never let the turn end.
        let slice_ends = self.budget.slice != Nanos::FOREVER;
        ConfigError::unless(slice_ends, "task_slice", "must be finite")?;
        let in_range = |limit: Option<usize>| matches!(limit, None | Some(1..=LARGEST_LIMIT));
        ConfigError::unless(
            in_range(self.input_limit),
            "input_limit",
            "must be from 1 byte to 64 MiB",
        )?;
        ConfigError::unless(
            in_range(self.output_limit),
            "output_limit",
            "must be from 1 byte to 64 MiB",
        )?;
        let stride = self.budget.max_stride;
        ConfigError::unless(matches!(stride, 1..=64), "max_stride", "must be from 1 to 64")
    }

    #[inline(always)]
    pub(crate) fn limits(&self, prepared: &Prepared) -> Result<Limits, ConfigError> {
        let (input, output) = (prepared.input_limit, prepared.output_limit);
        let (low_water, high_water) = self.water_marks.unwrap_or((output / 4, output - output / 4));
        ConfigError::unless(
            low_water <= high_water && high_water <= output,
            "water_marks",
            "must be in order: low, high, then the output limit",
        )?;
        ConfigError::unless(
            self.timeouts.are_positive(),
            "timeouts",
            "must be above zero; `Duration::MAX` turns one off",
        )?;
        Ok(Limits { input, output, low_water, high_water })
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}
