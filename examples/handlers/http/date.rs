//! The `Date` of a response.

use std::cell::Cell;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

type Date = [u8; "Sun, 06 Nov 1994 08:49:37 GMT".len()];

// The latest date, and the start and the end of its second.
thread_local!(static LAST: Cell<Option<(Date, SystemTime, SystemTime)>> = const { Cell::new(None) });

/// Each thread formats it once a second at most.
#[inline]
pub fn now() -> Date {
    let time = SystemTime::now();
    match LAST.get() {
        Some((date, start, end)) if start <= time && time < end => date,
        // A machine with no clock of its own can start out before 1970.
        _ => format(time.max(UNIX_EPOCH)),
    }
}

#[cold]
fn format(time: SystemTime) -> Date {
    use std::io::Write;

    let (mut date, second) = (Date::default(), httpdate::HttpDate::from(time));
    write!(&mut date[..], "{second}").expect("all dates are one length");
    LAST.set(Some((date, second.into(), SystemTime::from(second) + Duration::from_secs(1))));
    date
}
