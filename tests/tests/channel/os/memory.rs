//! What a configuration costs, and those that cannot work.

use ioratio_std::*;
use std::time::Duration;
use support::allocations::counts;

support::through_both_waits!(
    the_estimate_agrees_with_the_allocator,
    a_connection_costs_at_most_144_bytes,
    a_setting_that_cannot_work_is_named,
    more_memory_than_can_be_had_is_refused_before_any_is_touched,
);

/// Its state, tasks and timers each take `N` bytes.
struct Holds<const N: usize>;

impl<const N: usize> Handler for Holds<N> {
    type State = [u8; N];
    type Task = [u8; N];
    type Timer = [u8; N];
}

fn the_estimate_agrees_with_the_allocator(builder: Builder) {
    fn check<H: Handler>(builder: &Builder, handler: H) {
        let estimate = builder.memory_bytes::<H>().unwrap() as isize;
        let before = counts().live_bytes;
        let event_loop = builder.build(handler).unwrap();
        let allocated = counts().live_bytes - before;
        // Elsewhere the size of `polling`'s events is not known, only a limit on it.
        let slack = if cfg!(target_os = "linux") { 1024 } else { 2048 + estimate / 4 };
        assert!((0..=slack).contains(&(estimate - allocated)), "{estimate} for {allocated}");
        drop(event_loop);
    }
    let default = Capacity::new();
    let least = default.connections(1).listeners(0).pool_bytes(2).timeout_profiles(1);
    for capacity in [
        default,
        least.tasks(1).inbox(1).tail_tasks(1).timers(1).ready_keys(1),
        least.connections(10_000).ready_keys(10_000).listeners(255).timeout_profiles(256),
        least.tasks(5000).inbox(7000).tail_tasks(3000).timers(9000).pool_bytes(1_000_003),
    ] {
        let builder = builder.clone().capacity(capacity).name("n".repeat(2000));
        check(&builder, Holds::<0>);
        check(&builder, Holds::<100>);
    }
}

fn a_connection_costs_at_most_144_bytes(builder: Builder) {
    let bytes = |connections| {
        let builder = builder.clone().capacity(Capacity::new().connections(connections));
        builder.memory_bytes::<Holds<0>>().unwrap()
    };
    let each = (bytes(10_000) - bytes(1000)).div_ceil(9000);
    // A socket's handle is four bytes larger on Windows.
    assert!(each <= if cfg!(windows) { 148 } else { 144 }, "{each}");
}

fn a_setting_that_cannot_work_is_named(builder: Builder) {
    let (capacity, config, timeouts) = (Capacity::new(), Config::new(), Timeouts::new());
    let mut cases = Vec::new();
    for count in [0, usize::MAX] {
        cases.extend([
            ("connections", capacity.connections(count), config),
            ("pool_bytes", capacity.pool_bytes(count), config),
            ("tasks", capacity.tasks(count), config),
            ("inbox", capacity.inbox(count), config),
            ("tail_tasks", capacity.tail_tasks(count), config),
            ("timers", capacity.timers(count), config),
            ("ready_keys", capacity.ready_keys(count), config),
            ("timeout_profiles", capacity.timeout_profiles(count), config),
            ("input_limit", capacity, config.input_limit(count)),
            ("output_limit", capacity, config.output_limit(count)),
        ]);
    }
    let zero = Duration::ZERO;
    cases.extend([
        ("listeners", capacity.listeners(256), config),
        ("listeners", capacity.listeners(usize::MAX), config),
        ("pool_bytes", capacity.pool_bytes(199), config.input_limit(100).output_limit(100)),
        ("water_marks", capacity, config.water_marks(2, 1)),
        ("water_marks", capacity, config.output_limit(100).water_marks(1, 101)),
        ("max_stride", capacity, config.max_stride(0)),
        ("max_stride", capacity, config.max_stride(65)),
        ("timeouts", capacity, config.timeouts(timeouts.stall(zero))),
        ("timeouts", capacity, config.timeouts(timeouts.connect(zero))),
        ("timeouts", capacity, config.timeouts(timeouts.close(zero))),
        ("timeouts", capacity, config.timeouts(timeouts.idle(Idle::Write, zero))),
    ]);
    let cases = cases.into_iter().map(|(setting, capacity, config)| {
        (setting, builder.clone().capacity(capacity).config(config))
    });
    for (setting, builder) in cases.chain([("name", builder.clone().name("a\0b"))]) {
        assert_eq!(builder.memory_bytes::<Holds<0>>().map_err(|it| it.setting()), Err(setting));
        let message = builder.build(Holds::<0>).unwrap_err().to_string();
        assert!(message.contains(&format!("`{setting}`")), "{setting}: {message}");
    }
}

fn more_memory_than_can_be_had_is_refused_before_any_is_touched(builder: Builder) {
    // Together these are past any address space, so no policy of the kernel's grants them.
    type Large = Holds<{ 1 << 18 }>;
    const MOST: usize = 1 << 30;
    let few = Capacity::new().connections(1).tasks(1).inbox(1).tail_tasks(1).timers(1);
    let check = move || {
        for (setting, capacity) in [
            ("tasks", few.tasks(MOST)),
            ("inbox", few.inbox(MOST)),
            ("tail_tasks", few.tail_tasks(MOST)),
            ("timers", few.timers(MOST)),
            ("connections", few.connections(MOST)),
        ] {
            let builder = builder.clone().capacity(capacity);
            let before = counts().calls;
            let built = builder.build::<Large>(Holds);
            assert!(counts().calls - before <= 1, "{setting}: something was allocated first");
            assert!(matches!(built, Err(BuildError::Config(it)) if it.setting() == setting));
        }
    };
    // An unoptimised build keeps several of those values on the stack.
    std::thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn no_kind_of_stream_allocates_after_start_up() {
    use std::io::{Write, pipe};

    for portable in [false, true] {
        let mut event_loop = super::fixture::recording(&Builder::new().portable(portable));
        let (recorder, _) = event_loop.split();
        recorder.received.reserve(100);
        recorder.told.reserve(100);
        recorder.accepted.reserve(1);
        recorder.datagrams.reserve(1);
        let path = support::unix::SocketPath::new();
        let (mut far_end, port) = super::terminals::pty();
        let (reader, writer) = pipe().unwrap();

        let before = counts();
        let mut cx = event_loop.context();
        cx.listen(Endpoint::Unix(&path.0)).unwrap();
        cx.adopt(Source::from(reader), ()).unwrap();
        for id in [
            cx.connect(Endpoint::Unix(&path.0), ()).unwrap(),
            cx.connect(SerialPort::new(&port, 9600), ()).unwrap(),
            cx.adopt(Source::from(writer), ()).unwrap(),
        ] {
            cx.write(id, &[b"x"]).and_then(|()| cx.watch_drain(id)).unwrap();
        }
        far_end.write_all(b"x").unwrap();
        let socket = cx.bind(support::net::ANY_PORT, ()).unwrap();
        let address = cx.local_address(socket).unwrap();
        cx.send_to(socket, b"", address).unwrap();
        super::fixture::turn_until(&mut event_loop, |it| {
            it.received == b"xxx" && it.datagrams.len() == 1
        });
        event_loop.context().shut_down(Shutdown::within(support::PATIENCE));
        event_loop.run().unwrap();
        assert_eq!(counts(), before);
    }
}
