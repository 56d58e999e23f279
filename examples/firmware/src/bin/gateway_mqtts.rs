//! The gateway, which also publishes registers to an MQTT broker over TLS.

#![no_std]
#![no_main]

#[path = "../gateway/mod.rs"]
mod gateway;
#[path = "../gateway/uplink.rs"]
mod uplink;

use board::unfit_for_use::{HostRandom, host_date};
use ioratio_core::Error;
use ioratio_core::bare_metal::tls::{Buffers, Client, Stream};
use ioratio_core::futures::{self, FutureStorage};
use ioratio_gateway::uplink::{Connect, Tcp};
use static_cell::ConstStaticCell;

static FUTURES: ConstStaticCell<FutureStorage<1, 14336, { uplink::KEYS }>> =
    ConstStaticCell::new(FutureStorage::new());
static BUFFERS: ConstStaticCell<Buffers> = ConstStaticCell::new(Buffers::EMPTY);

struct Tls {
    plain: Tcp<'static>,
    client: Client<'static, HostRandom>,
}

impl Connect for Tls {
    type Error = Error;
    type Connection<'a> = Stream<'a, futures::Stream>;

    async fn connect(&mut self) -> Result<Self::Connection<'_>, Error> {
        let stream = self.plain.connect().await?;
        self.client.connect(stream).await
    }
}

#[board::entry]
fn main() -> ! {
    uplink::serve(FUTURES.take(), |plain| {
        board::info!("the keys and the date come from stand-ins that are unfit for use");
        let client = Client {
            authority: board::settings::authority()
                .unwrap_or_else(|| uplink::refuse("mqtt-ca", "not a certificate")),
            name: uplink::text("mqtt-name")
                .unwrap_or_else(|| uplink::refuse("mqtt-name", "missing")),
            random: HostRandom,
            date: host_date,
            buffers: BUFFERS.take(),
        };
        Tls { plain, client }
    })
}
