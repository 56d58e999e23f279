//! Logging through `defmt` and semihosting. Without the `defmt` feature a line compiles to nothing,
//! and its arguments are not evaluated. With it, the calling crate must depend on `defmt` too, since
//! defmt's macros expand to paths in that crate.

#[cfg(feature = "defmt")]
use defmt_semihosting as _;

#[cfg(feature = "defmt")]
defmt::timestamp!("{=u64:us}", crate::clock::now().as_nanos() / 1000);

/// Lets a log line show a value as `Display` does. That links `core::fmt`, in a build with a log.
#[cfg(feature = "defmt")]
pub fn text(value: &dyn core::fmt::Display) -> impl defmt::Format {
    defmt::Display2Format(value)
}

/// Lets a log line show a value as `Display` does. This build has no log.
#[cfg(not(feature = "defmt"))]
pub fn text(value: &dyn core::fmt::Display) -> impl Sized {
    value
}

/// Logs a line as `defmt::info!` does, if the `defmt` feature is on.
#[macro_export]
macro_rules! info {
    ($($line:tt)*) => { $crate::log_at!(info, $($line)*) };
}

/// Logs a line as `defmt::error!` does, if the `defmt` feature is on.
#[macro_export]
macro_rules! error {
    ($($line:tt)*) => { $crate::log_at!(error, $($line)*) };
}

#[cfg(feature = "defmt")]
#[doc(hidden)]
#[macro_export]
macro_rules! log_at {
    ($level:ident, $($line:tt)*) => { ::defmt::$level!($($line)*) };
}

#[cfg(not(feature = "defmt"))]
#[doc(hidden)]
#[macro_export]
macro_rules! log_at {
    ($level:ident, $format:literal $(, $argument:expr)* $(,)?) => {
        if false {
            $(let _ = &$argument;)*
        }
    };
}
