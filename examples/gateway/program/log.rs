//! Lines for standard error. A thread writes them, so that a reader who stops cannot stop the bus.

use ioratio_gateway::{Event, LogFilter};
use ioratio_std::Instant;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

const QUEUED_LINES: usize = 1024;

#[derive(Clone)]
pub struct Log {
    lines: SyncSender<String>,
    lost: Arc<AtomicUsize>,
}

/// Runs `program`, and returns once its lines are written.
pub fn with_thread<R>(program: impl FnOnce(Log) -> R) -> R {
    let ((lines, queue), lost) =
        (sync_channel::<String>(QUEUED_LINES), Arc::<AtomicUsize>::default());
    let log = Log { lines, lost: lost.clone() };
    thread::scope(|scope| {
        scope.spawn(move || {
            for mut line in queue {
                if let lost @ 1.. = lost.swap(0, Relaxed) {
                    line += &format!("standard error is too slow: {lost} lines lost\n");
                }
                // Nobody may be reading, which is no reason to stop serving.
                let _ = io::stderr().write_all(line.as_bytes());
            }
        });
        program(log)
    })
}

impl Log {
    /// `left_out` counts the lines of its kind that a limit on their rate held back.
    pub fn write(&self, line: impl Display, left_out: u32) {
        let line = match left_out {
            0 => format!("{line}\n"),
            _ => format!("{line} ({left_out} more like this were left out)\n"),
        };
        if self.lines.try_send(line).is_err() {
            self.lost.fetch_add(1, Relaxed);
        }
    }

    /// An observer for the gateway on `port`.
    pub fn of_bus(self, port: String, has_trace: bool) -> impl FnMut(Instant, Event<'_>) {
        let mut filter = LogFilter::default();
        move |now, event| match (event, filter.admit(now, &event)) {
            (Event::Sent(_) | Event::Heard(_), _) if has_trace => {
                let seconds = (now - Instant::ZERO).as_secs_f64();
                self.write(format_args!("{port}: {seconds:.6} {event}"), 0);
            }
            (Event::Port(Ok(())), Some(left_out)) => {
                self.write(format_args!("{port} is open"), left_out);
            }
            (_, Some(left_out)) => self.write(format_args!("{port}: {event}"), left_out),
            (_, None) => {}
        }
    }
}
