//! Static storage at its extremes.

use crate::fixture::{Loop, Recorder};
use ioratio_core::bare_metal::BareMetal;
use ioratio_core::{Config, ConfigError, Error, EventLoop, Inbox, Storage};
use std::time::Duration;
use support::chip::{Chip, leak};
use support::lan::{Card, Lan};

macro_rules! build {
    ($config:expr, $($sizes:tt)*) => {{
        let platform = BareMetal::new(Chip::default(), ());
        let storage = leak(<Storage![Recorder, $($sizes)*]>::new());
        let built: Result<Loop<()>, ConfigError> =
            EventLoop::new(Recorder::default(), platform, &*leak(Inbox::new()), storage, &$config);
        built
    }};
}

#[test]
fn a_size_or_setting_that_cannot_work_is_named() {
    let (config, limits) = (Config::new(), Config::new().input_limit(100).output_limit(50));
    let endless_slice = config.task_slice(Duration::MAX);
    let cases = [
        ("connections", build!(config, listeners: 1, buffer_bytes: 256)),
        ("listeners", build!(config, connections: 1, listeners: 256, buffer_bytes: 256)),
        (
            "timeout_profiles",
            build!(config, connections: 1, buffer_bytes: 256, timeout_profiles: 0),
        ),
        (
            "timeout_profiles",
            build!(config, connections: 1, buffer_bytes: 256, timeout_profiles: 257),
        ),
        ("buffer_bytes", build!(config, connections: 1)),
        ("buffer_bytes", build!(limits, connections: 1, buffer_bytes: 99)),
        ("input_limit", build!(config.input_limit(0), connections: 1, buffer_bytes: 256)),
        ("max_stride", build!(config.max_stride(0), connections: 1, buffer_bytes: 256)),
        ("task_slice", build!(endless_slice, connections: 1, buffer_bytes: 256)),
    ];
    for (setting, built) in cases {
        assert_eq!(built.unwrap_err().setting(), setting);
    }
    assert!(build!(limits, connections: 1, buffer_bytes: 100).is_ok());
}

#[test]
fn a_table_that_a_program_does_without_refuses_as_full() {
    let mut event_loop =
        build!(Config::new(), tail_tasks: 0, connections: 1, buffer_bytes: 256).unwrap();
    let mut cx = event_loop.context();
    let reasons = [
        cx.submit(1).unwrap_err().reason(),
        cx.submit_tail(1).unwrap_err().reason(),
        cx.schedule(Duration::ZERO, ()).unwrap_err().reason(),
        cx.listen(([127, 0, 0, 1], 7)).unwrap_err(),
    ];
    assert_eq!(reasons, [Error::Full; 4]);
    assert!(!event_loop.turn(Duration::ZERO).work_remains());
}

#[test]
fn a_limit_that_a_sockets_ring_cannot_hold_is_named_with_that_ring() {
    let build = |config: Config| {
        let lan = Lan::new(1);
        let platform = BareMetal::new(lan.chip(), Card::network::<1>(&lan));
        let storage = leak(<Storage![Recorder, connections: 1, buffer_bytes: 4096]>::new());
        let inbox = &*leak(Inbox::<_, 1>::new());
        EventLoop::new(Recorder::default(), platform, inbox, storage, &config).map(drop)
    };
    let fitting = Config::new().input_limit(2048).output_limit(2048);
    assert!(build(fitting).is_ok() && build(Config::new()).is_ok());
    for (config, limit, ring) in [
        (fitting.input_limit(2049), "input_limit", "RECEIVE"),
        (fitting.output_limit(2049), "output_limit", "SEND"),
    ] {
        let message = build(config).unwrap_err().to_string();
        assert!(message.contains(limit) && message.contains(ring), "{message}");
    }
}
