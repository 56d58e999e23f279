//! Every kind of stream on real descriptors, through both waits: closing, backpressure and memory.

#[cfg(target_os = "linux")]
mod adopting;
mod backpressure;
mod closing;
mod datagrams;
#[cfg(target_os = "linux")]
mod discovery;
mod files;
mod fixture;
mod memory;
mod options;
#[cfg(target_os = "linux")]
mod other_kernels;
#[cfg(unix)]
mod pipes;
#[cfg(target_os = "linux")]
mod pressure;
#[cfg(target_os = "linux")]
mod stdin;
#[cfg(target_os = "linux")]
mod tcp;
#[cfg(target_os = "linux")]
mod terminals;
#[cfg(target_os = "linux")]
mod timeouts;
#[cfg(unix)]
mod unix;
#[cfg(target_os = "linux")]
mod wires;
