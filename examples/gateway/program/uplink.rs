//! The gateway with an executor beside it, which runs the uplink.

use crate::Bus;
use crate::flags::{Flags, UplinkFlags};
use crate::log::Log;
use common::{Fatal, Server, inherit_or_listen, tls};
use ioratio_gateway::uplink::{Poll, Settings, State, Tcp, Uplink};
use ioratio_std::futures::Executor;
use ioratio_std::monitoring::MetricsPage;
use ioratio_std::{Endpoint, Options};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

const PASSWORD_VARIABLE: &str = "IORATIO_MQTT_PASSWORD";

static STATE: State = State::new();

pub fn serve<'a>(
    mut server: Server<'_, (Bus<'a>, Executor)>,
    gateway: Bus<'a>,
    (host, port): &(String, u16),
    flags: &Flags,
    log: Log,
) -> Result<(), Fatal> {
    let (address, flags) = (flags.server.listen, &flags.uplink);
    let options = match &flags.mqtt_ca {
        Some(file) => tls::client(&mut server.builder, file, flags.mqtt_name.as_deref())?,
        None => Options::new(),
    };
    let settings = settings(flags)?;
    let queue = vec![0; settings.queue_words(flags.mqtt_queue as usize)].leak();
    let uplink = Uplink::new(settings, &STATE, queue)?;
    let (host, port) = (host.clone(), *port);
    let name =
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let executor = Executor::new().capacity(1).start_with(async move |runtime| {
        let broker = Tcp::with_options(runtime, Endpoint::Host(&host, port), options);
        let running = uplink.run(runtime, broker, |event, left_out| {
            log.write(format_args!("uplink to {name}: {event}"), left_out);
        });
        running.await;
    });

    // One for the broker, and one for a connection to it that is still closing.
    server.connections = server.connections.saturating_add(2);
    server.counters = |(gateway, _), page| {
        write_counters(page);
        crate::write_counters(gateway, page);
    };
    server.serve_on(
        |_| (gateway, executor),
        |_, cx, options| cx.part::<0, _>(|cx| inherit_or_listen(cx, address, options)),
    )
}

/// A future can borrow nothing from `main`, so the text is leaked, once.
fn settings(flags: &UplinkFlags) -> Result<Settings<'static>, Fatal> {
    let parse = |text: &String| text.parse().map_err(|error| format!("--poll {text:?}: {error}"));
    let polls: Vec<Poll> = flags.poll.iter().map(parse).collect::<Result<_, _>>()?;
    let settings = Settings::new(polls.leak())
        .every(Duration::from_millis(flags.poll_every_ms))
        .prefix(flags.mqtt_prefix.clone().leak())
        .client_id(flags.mqtt_client_id.clone().unwrap_or_default().leak())
        .jitter(RandomState::new().hash_one(()));
    let Some(user) = flags.mqtt_user.clone() else { return Ok(settings) };
    let password = match &flags.mqtt_password_file {
        Some(file) => {
            let text = std::fs::read_to_string(file)
                .map_err(|error| format!("cannot read {}: {error}", file.display()))?;
            // Some editors put a byte order mark in front.
            text.trim_start_matches('\u{FEFF}').lines().next().unwrap_or_default().into()
        }
        None => std::env::var_os(PASSWORD_VARIABLE).unwrap_or_default().into_encoded_bytes(),
    };
    Ok(settings.credentials(user.leak(), password.leak()))
}

fn write_counters(page: &mut MetricsPage) {
    let counts = STATE.counts();
    page.gauge("ioratio_uplink_connected", "Whether the broker is connected.")
        .sample(&[], counts.is_connected);
    page.gauge("ioratio_uplink_queued_readings", "Readings that the broker has yet to confirm.")
        .sample(&[], counts.queued);
    for (name, help, count) in [
        ("connections", "Connections that the broker accepted.", counts.connections),
        ("failed_polls", "Polls that gave no reading.", counts.failed_polls),
        ("readings", "Polls that gave a reading.", counts.readings),
        ("published_readings", "Readings that the broker confirmed.", counts.published),
        ("dropped_readings", "Readings that a full queue dropped.", counts.dropped),
        ("rejected_readings", "Readings that the broker would not take.", counts.rejected),
    ] {
        page.counter(&format!("ioratio_uplink_{name}_total"), help).sample(&[], count);
    }
}
