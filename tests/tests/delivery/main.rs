//! Nothing is lost in silence: success means delivery, only a peer that is waited for can time out,
//! a shutdown finishes what is under way, and a failure is told.
//!
//! Most cases run a [`scene::Scene`] four times: with callbacks and with futures, plain and over TLS.

mod closing;
mod failures;
mod fan_out;
mod flush;
#[path = "../../../examples/handlers/proxy.rs"]
mod proxy;
mod reports;
mod scene;
mod service;
mod shutdown;
#[cfg(unix)]
mod system;
mod timeouts;
