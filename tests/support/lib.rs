//! Fixtures that the tests share.

pub mod allocations;
#[cfg(feature = "tls")]
pub mod certificates;
pub mod chip;
pub mod example;
#[cfg(target_os = "linux")]
pub mod faults;
pub mod lan;
pub mod mosquitto;
pub mod net;
pub mod process;
#[cfg(unix)]
pub mod unix;

use std::time::Duration;

/// How long a test waits for something that must happen. It only keeps a failure from hanging.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Makes two tests of each function: one for the default wait and one for the portable wait. The
/// function gets a [`Builder`](ioratio_std::Builder) that is set for it.
#[macro_export]
macro_rules! through_both_waits {
    ($($name:ident),* $(,)?) => {
        mod default_wait {
            $(#[test] fn $name() { super::$name(ioratio_std::Builder::new()); })*
        }
        mod portable_wait {
            $(#[test] fn $name() { super::$name(ioratio_std::Builder::new().portable(true)); })*
        }
    };
}

/// A file with these bytes, open to read and write, that goes when it is closed.
pub fn nameless_file(bytes: &[u8]) -> std::fs::File {
    let mut file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut file, bytes).unwrap();
    file
}

/// Waits for a condition that another thread or process brings about.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/first-server.md")]
struct FirstServerPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/codecs.md")]
struct CodecsPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/connections.md")]
struct ConnectionsPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/memory.md")]
struct MemoryPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/servers.md")]
struct ServersPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct EmbeddingPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/monitoring.md")]
struct MonitoringPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/simulator.md")]
struct SimulatorPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/futures.md")]
struct FuturesPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/composition.md")]
struct CompositionPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/devices.md")]
struct DevicesPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/bare-metal.md")]
struct BareMetalPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/system.md")]
struct SystemPage;

#[cfg(all(doctest, feature = "tls"))]
#[doc = include_str!("../../docs/tls.md")]
struct TlsPage;

#[cfg(all(doctest, feature = "async-crates"))]
#[doc = include_str!("../../docs/services.md")]
struct ServicesPage;
