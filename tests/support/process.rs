//! Tests that change their process or its network, and so run in one of their own.

use std::process::Command;

const IS_OWN: &str = "IORATIO_TEST_IN_OWN_PROCESS";

/// The command that runs the test with this name alone, from the running test's binary.
pub fn command_for(test: &str) -> Command {
    let own = std::env::current_exe().unwrap();
    // A program for another processor cannot start itself.
    let mut command =
        Command::new(std::env::var_os("IORATIO_EMULATOR").unwrap_or(own.clone().into()));
    command.args(std::env::var_os("IORATIO_EMULATOR").map(|_| own));
    with_test(command, test)
}

/// Whether this process was started by [`command_for`].
pub fn is_own() -> bool {
    std::env::var_os(IS_OWN).is_some()
}

/// Runs `body` in a process of its own. `test` is the name of the calling test.
#[track_caller]
pub fn in_own_process(test: &str, body: impl FnOnce()) {
    if is_own() { body() } else { assert_passes(&mut command_for(test)) }
}

/// The same, in a network namespace that has only its own loopback.
#[track_caller]
pub fn in_own_network(test: &str, body: impl FnOnce()) {
    if is_own() {
        ip("link set lo up");
        return body();
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--net"]).arg(std::env::current_exe().unwrap());
    assert_passes(&mut with_test(unshare, test));
}

/// Changes the network of a test that is [in its own](in_own_network).
#[track_caller]
pub fn ip(arguments: &str) {
    assert!(is_own(), "this would change the machine's own network");
    assert!(Command::new("ip").args(arguments.split(' ')).status().unwrap().success());
}

/// Runs a command from [`command_for`], and checks that one test ran and passed.
#[track_caller]
pub fn assert_passes(command: &mut Command) {
    let ended = command.output().unwrap();
    let said = String::from_utf8_lossy(&ended.stdout);
    let has_passed = ended.status.success() && said.contains(" 1 passed");
    assert!(has_passed, "{}\n{said}\n{}", ended.status, String::from_utf8_lossy(&ended.stderr));
}

/// How many descriptors this process has open.
#[cfg(target_os = "linux")]
pub fn open_descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

fn with_test(mut command: Command, test: &str) -> Command {
    command.args([test, "--include-ignored"]).env(IS_OWN, "1");
    command
}
