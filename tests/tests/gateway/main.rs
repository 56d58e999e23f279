//! The Modbus gateway: on the simulator, and as a program against real clients and devices.

mod bus;
mod campaign;
mod clients;
mod devices;
mod echo;
mod events;
#[cfg(all(target_os = "linux", feature = "tls"))]
mod firmware;
mod frames;
mod late;
#[cfg(all(target_os = "linux", feature = "tls"))]
mod nameless_server;
mod parts;
#[cfg(target_os = "linux")]
mod programs;
mod replies;
mod rig;
mod slow_devices;
mod tls_records;
#[cfg(target_os = "linux")]
mod together;
#[cfg(feature = "async-crates")]
mod uplink;
#[cfg(all(target_os = "linux", feature = "async-crates"))]
mod uplink_program;
