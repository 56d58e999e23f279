//! A Modbus TCP to Modbus RTU gateway, which can also publish registers to an MQTT broker. The parts
//! are in `gateway/src`; `docs/gateway.md` shows how to try it with no hardware.

#[path = "gateway/program/flags.rs"]
mod flags;
#[path = "gateway/program/log.rs"]
mod log;
#[cfg(feature = "mqtt")]
#[path = "gateway/program/uplink.rs"]
mod uplink;

use common::{Fatal, Server};
use flags::Flags;
use ioratio_gateway::{BUFFER_LIMIT, Counters, Gateway, Outcome, Request, Tables};
use ioratio_std::Handler;
use ioratio_std::monitoring::MetricsPage;
use log::Log;
use std::process::ExitCode;

const QUEUED_REQUESTS: usize = 128;

type Bus<'a> = Gateway<'a, Request>;

fn main() -> ExitCode {
    common::main(|flags: Flags| log::with_thread(|log| serve(&flags, log)))
}

fn serve(flags: &Flags, log: Log) -> Result<(), Fatal> {
    let (mut tables, mut counters) = (Tables::<QUEUED_REQUESTS>::new(), Counters::new());
    let mut observer = log.clone().of_bus(flags.serial.clone(), flags.trace);
    let gateway = Gateway::shared(flags.settings(), &mut tables)
        .with_options(flags.options())
        .observed_by(&mut observer)
        .counted_in(&mut counters);

    match &flags.uplink.mqtt {
        None => {
            let mut server = server(flags)?;
            server.counters = write_counters;
            server.serve(gateway)
        }
        #[cfg(feature = "mqtt")]
        Some(broker) => uplink::serve(server(flags)?, gateway, broker, flags, log),
        #[cfg(not(feature = "mqtt"))]
        Some(_) => Err("this build has no MQTT; add `--features mqtt` to the cargo command".into()),
    }
}

fn server<H: Handler<Task: Send>>(flags: &Flags) -> Result<Server<'_, H>, Fatal> {
    let mut server = Server::new(&flags.server)?;
    // One is the serial port.
    server.connections = server.connections.saturating_add(1);
    server.capacity = server.capacity.tasks(16).tail_tasks(4).inbox(16).timers(16).listeners(2);
    server.config = server.config.input_limit(BUFFER_LIMIT).output_limit(BUFFER_LIMIT);
    Ok(server)
}

fn write_counters(gateway: &Bus<'_>, page: &mut MetricsPage) {
    page.gauge("ioratio_gateway_port_open", "Whether the serial port is open.")
        .sample(&[], gateway.is_port_open());
    let help = "Requests and their retries, by how they ended.";
    let mut requests = page.counter("ioratio_gateway_requests_total", help);
    let Some(counters) = gateway.counters() else { return };
    for unit in counters.units() {
        for &outcome in Outcome::ALL {
            let count = counters.get(unit, outcome);
            requests.sample(&[("unit", &unit), ("outcome", &outcome.label())], count);
        }
    }
}
