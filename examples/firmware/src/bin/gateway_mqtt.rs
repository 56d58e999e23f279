//! The gateway, which also publishes registers to an MQTT broker.

#![no_std]
#![no_main]

#[path = "../gateway/mod.rs"]
mod gateway;
#[path = "../gateway/uplink.rs"]
mod uplink;

use ioratio_core::futures::FutureStorage;
use static_cell::ConstStaticCell;

static FUTURES: ConstStaticCell<FutureStorage<1, 8192, { uplink::KEYS }>> =
    ConstStaticCell::new(FutureStorage::new());

#[board::entry]
fn main() -> ! {
    uplink::serve(FUTURES.take(), |plain| plain)
}
