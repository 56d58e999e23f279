//! Telling the operator of a failure.

use super::Context;
use crate::base::failure::Failure;
use crate::handler::Handler;

/// # Reports
impl<H: Handler> Context<'_, H> {
    /// Writes one line about a failure, as [`Handler::on_failure`] does by default. It goes through
    /// `defmt` or `log` where those are on, and otherwise, with std, to standard error. After ten
    /// lines in a row, a loop writes one a second and counts the rest.
    #[inline]
    pub fn report(&mut self, failure: Failure) {
        #[cfg(any(feature = "std", feature = "log", feature = "defmt"))]
        if let Some(skipped) = self.admit_report() {
            #[cfg(feature = "defmt")]
            defmt::warn!("{}; {} not shown before it", failure, skipped);
            #[cfg(any(feature = "std", feature = "log"))]
            self.write_line(format_args!("{failure}"), skipped);
        }
        let _ = failure;
    }

    /// The same for a line that says more than a [`Failure`] can.
    #[cfg(all(feature = "std", feature = "futures"))]
    pub(crate) fn report_line(&mut self, line: core::fmt::Arguments<'_>) {
        if let Some(skipped) = self.admit_report() {
            self.write_line(line, skipped);
        }
    }

    #[cfg(any(feature = "std", feature = "log", feature = "defmt"))]
    fn admit_report(&mut self) -> Option<u32> {
        let now = self.now();
        self.core.control.reports.admit(now)
    }

    #[cfg(any(feature = "std", feature = "log"))]
    fn write_line(&mut self, line: core::fmt::Arguments<'_>, skipped: u32) {
        let counted = format_args!("{line} ({skipped} more before it were not shown)");
        let line = if skipped > 0 { counted } else { line };
        #[cfg(feature = "log")]
        log::warn!(target: "ioratio", "{line}");
        // Any crate of a program can turn the feature on, so it does not mean that a logger is set.
        #[cfg(all(feature = "log", feature = "std"))]
        if log::max_level() != log::LevelFilter::Off {
            return;
        }
        #[cfg(feature = "std")]
        self.core.platform.report(format_args!("ioratio: {line}"));
    }
}
