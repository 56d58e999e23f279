//! Names what the target has, so that what it lacks is absent at compile time.

use std::env::var;

fn main() {
    let target = |key: &str| var(format!("CARGO_CFG_{key}"));
    let is = |key, values: &[&str]| target(key).is_ok_and(|it| values.contains(&&*it));
    let is_linux = is("TARGET_OS", &["linux"]);
    let has_kqueue =
        is("TARGET_VENDOR", &["apple"]) || is("TARGET_OS", &["freebsd", "netbsd", "dragonfly"]);
    // `polling`'s own switch, which gives any system the wait that ESP-IDF has.
    let uses_poll = target("POLLING_TEST_POLL_BACKEND").is_ok();

    for (name, is_set) in [
        // Unix sockets, pipes, terminals and child processes.
        ("posix", is_linux || has_kqueue),
        ("kqueue", has_kqueue),
        // The loop can wait on the poller's descriptor itself.
        ("epoll", is_linux && !uses_poll),
        // The poller has a descriptor that another can watch.
        ("poller_descriptor", (is_linux || has_kqueue) && !uses_poll),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if is_set {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
