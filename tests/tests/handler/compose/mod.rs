//! Handlers that share a loop.

mod campaign;
mod parts;
mod reserved_slots;
mod shares;
mod threads;
