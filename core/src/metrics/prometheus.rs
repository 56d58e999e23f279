//! A loop's metrics in the Prometheus text format.

use super::Metrics;
use super::closes::CAUSES;
use super::page::{Lines, MetricsPage, Position};
use super::value::MetricValue;
use core::fmt;
use core::time::Duration;

/// Displays the metrics of one loop or several in the Prometheus text format, without allocating.
/// Each sample has its loop's name as the label `loop`.
///
/// ```
/// # use ioratio_core::{Metrics, Prometheus};
/// # let metrics = Metrics::default();
/// let text = Prometheus::new([("main", metrics)]).to_string();
/// assert!(text.contains("ioratio_turns_total{loop=\"main\"} 0\n"));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Prometheus<L>(L);

impl<'a, L: IntoIterator<Item = (&'a str, Metrics)> + Clone> Prometheus<L> {
    /// Takes each loop's name and metrics; the names should differ. The format keeps a metric's
    /// samples together, so `loops` is gone through once for each metric.
    pub const fn new(loops: L) -> Self {
        Self(loops)
    }
}

impl<'a, L: IntoIterator<Item = (&'a str, Metrics)> + Clone> fmt::Display for Prometheus<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rest =
            MetricsPage::write(f, None, Position::default(), |page| page.loops(self.0.clone()));
        rest.map_or(Ok(()), |_| Err(fmt::Error))
    }
}

impl Lines for fmt::Formatter<'_> {
    fn push(&mut self, line: fmt::Arguments<'_>) -> bool {
        self.write_fmt(line).is_ok()
    }
}

impl MetricsPage<'_> {
    /// Adds the metrics of several loops, such as a group's, given as to [`Prometheus::new`].
    pub fn loops<'n>(&mut self, loops: impl IntoIterator<Item = (&'n str, Metrics)> + Clone) {
        for (name, help, read) in FAMILIES {
            let is_counter = name.ends_with("_total");
            let mut family =
                if is_counter { self.counter(name, help) } else { self.gauge(name, help) };
            // Reading another loop's metrics takes a lock.
            if family.is_wanted() {
                for (name, metrics) in loops.clone() {
                    family.sample(&[("loop", &name)], read(&metrics));
                }
            }
        }
        let mut parts = self
            .counter("ioratio_part_seconds_total", "Time spent on each part's tasks and timers.");
        if parts.is_wanted() {
            for (name, metrics) in loops.clone() {
                for part in 0..metrics.parts {
                    let time = metrics.part_time(part.into());
                    parts.sample(&[("loop", &name), ("part", &part)], time);
                }
            }
        }
        let mut closes =
            self.counter("ioratio_closes_total", "Connections that have closed, by cause.");
        if closes.is_wanted() {
            for (name, metrics) in loops {
                for (cause, count) in CAUSES.iter().zip(metrics.closes.counts()) {
                    closes.sample(&[("loop", &name), ("cause", cause)], count);
                }
            }
        }
    }
}

enum Value {
    Count(u64),
    Size(usize),
    Time(Duration),
    Ratio(f32),
}

use Value::{Count, Ratio, Size, Time};

/// A name, its help, and its value.
type Family = (&'static str, &'static str, fn(&Metrics) -> Value);

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    ("ioratio_tasks_pending", "Tasks that are accepted and have not run.", |m| Size(m.tasks_pending())),
    ("ioratio_tasks_pending_peak", "The most tasks seen pending at once.", |m| Size(m.tasks_peak())),
    ("ioratio_tasks_run_total", "Tasks that have run.", |m| Count(m.tasks_run())),
    ("ioratio_tasks_refused_total", "Tasks that were handed back.", |m| Count(m.tasks_refused())),
    ("ioratio_io_target_ratio", "The I/O ratio that is set.", |m| Ratio(m.target_io_share())),
    ("ioratio_io_share_ratio", "The measured share of I/O in recent busy time.", |m| Ratio(m.io_share())),
    ("ioratio_io_seconds_total", "Time spent on I/O.", |m| Time(m.io_time())),
    ("ioratio_task_seconds_total", "Time spent on tasks, timers and flags.", |m| Time(m.task_time())),
    #[cfg(feature = "futures")]
    ("ioratio_polls_total", "Polls of futures.", |m| Count(m.polls())),
    #[cfg(feature = "futures")]
    ("ioratio_futures", "Futures that are spawned and have not been joined or dropped.", |m| Size(m.futures())),
    #[cfg(feature = "futures")]
    ("ioratio_futures_capacity", "How many futures fit.", |m| Size(m.future_capacity())),
    ("ioratio_turns_total", "Turns taken.", |m| Count(m.turns())),
    ("ioratio_wake_ups_total", "Times that a sender found the loop asleep.", |m| Count(m.wake_ups())),
    ("ioratio_rebuilds_total", "Rebuilds of the selector.", |m| Count(m.rebuilds())),
    ("ioratio_failures_total", "Failures reported to the handler.", |m| Count(m.failures())),
    ("ioratio_timers_fired_total", "Timer callbacks that have run.", |m| Count(m.timers_fired())),
    ("ioratio_timer_lateness_seconds_total", "How late timers were, added up.", |m| Time(m.timer_lateness())),
    ("ioratio_timer_lateness_max_seconds", "The most that a timer was late.", |m| Time(m.worst_timer_lateness())),
    ("ioratio_stretch_max_seconds", "The longest time between two clock readings while awake.", |m| Time(m.longest_stretch())),
    ("ioratio_long_stretches_total", "Stretches past the threshold.", |m| Count(m.long_stretches())),
    ("ioratio_connections", "Open connections and datagram sockets.", |m| Size(m.connections())),
    ("ioratio_connections_capacity", "How many connections fit.", |m| Size(m.connection_capacity())),
    ("ioratio_pool_used_bytes", "Bytes of the buffer pool that are lent out.", |m| Size(m.pool_used_bytes())),
    ("ioratio_pool_capacity_bytes", "Bytes that the buffer pool can lend.", |m| Size(m.pool_capacity_bytes())),
    ("ioratio_pool_waiters", "Reads and writes that wait for the buffer pool.", |m| Size(m.pool_waiters())),
    ("ioratio_pool_waits_total", "Waits for the buffer pool.", |m| Count(m.pool_waits())),
    ("ioratio_tls_handshakes_total", "TLS handshakes that have succeeded.", |m| Count(m.tls_handshakes())),
    ("ioratio_tls_handshake_failures_total", "TLS handshakes that have not.", |m| Count(m.tls_handshake_failures())),
];

/// Integers alone, since formatting a float would cost firmware kilobytes.
impl MetricValue for Value {
    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Count(count) => count.show(f),
            Size(size) => size.show(f),
            Time(time) => time.show(f),
            Ratio(ratio) => {
                let thousandths = (ratio * 1000.0 + 0.5) as u32;
                write!(f, "{}.{:03}", thousandths / 1000, thousandths % 1000)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::Nanos;
    use std::string::ToString;

    #[test]
    fn a_metric_has_one_head_and_a_sample_for_each_loop() {
        let mut busy = Metrics::default();
        busy.note_busy(Nanos::millis(2), Nanos::millis(1));
        let text = Prometheus::new([("a", busy), ("b", Metrics::default())]).to_string();
        assert!(text.contains(
            "# TYPE ioratio_io_seconds_total counter\n\
             ioratio_io_seconds_total{loop=\"a\"} 0.002000000\n\
             ioratio_io_seconds_total{loop=\"b\"} 0.000000000\n# HELP"
        ));
        assert!(text.contains("gauge\nioratio_io_share_ratio{loop=\"a\"} 0.667\n"));
    }

    #[test]
    fn a_name_cannot_break_out_of_its_label() {
        let text = Prometheus::new([("é\\\"} 1\nup", Metrics::default())]).to_string();
        assert!(text.contains(r#"ioratio_turns_total{loop="é\\\"} 1\nup"} 0"#));
        assert_eq!(text.lines().count(), 3 * FAMILIES.len() + 2 + 2 + CAUSES.len());
    }
}
