//! The std adapter with real threads and sockets: handles, groups, signals, hosts and monitoring.

mod allocation;
mod backlog;
mod blocking;
#[cfg(target_os = "linux")]
mod children;
mod dropping;
#[cfg(all(unix, not(polling_test_poll_backend)))]
mod embedding;
mod fixture;
mod groups;
#[cfg(unix)]
mod inherited;
mod monitoring;
#[cfg(unix)]
mod raw;
mod resolver;
#[cfg(unix)]
mod signals;
mod sizes;
mod tcp;
mod threads;

#[global_allocator]
static ALLOCATOR: support::allocations::Counting = support::allocations::Counting;
