//! The values of samples.

use core::fmt::{self, Display};
use core::time::Duration;

/// What a sample's value can be: an integer, a float, a `bool` as 0 or 1, or a `Duration` in
/// seconds. Formatting floats costs firmware kilobytes, and is linked only if one is used.
pub trait MetricValue {
    /// Writes it as the text format has it.
    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

pub(super) struct Shown<'a>(pub &'a dyn MetricValue);

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.show(f)
    }
}

macro_rules! values {
    ($($($type:ty),+ => |$value:ident, $f:ident| $show:expr;)*) => {$($(
        impl MetricValue for $type {
            fn show(&self, $f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $value = *self;
                $show
            }
        }
    )+)*};
}

values! {
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => |number, f| Display::fmt(&number, f);
    bool => |truth, f| f.write_str(if truth { "1" } else { "0" });
    Duration => |time, f| write!(f, "{}.{:09}", time.as_secs(), time.subsec_nanos());
    f32, f64 => |number, f| match number.is_infinite() {
        true => f.write_str(if number > 0.0 { "+Inf" } else { "-Inf" }),
        // Unlike `Display`, this has an exponent for a number of 300 digits.
        false => fmt::Debug::fmt(&number, f),
    };
}
