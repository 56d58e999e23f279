//! The program's flags.

use clap::{Args, Parser, ValueEnum, value_parser};
use common::ServerFlags;
use ioratio_gateway::{BusOptions, ReplyLength, Settings};
use ioratio_std::{FlowControl, Parity, SerialPort, StopBits};
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::time::Duration;

/// Lets Modbus TCP clients share a Modbus RTU bus, and publishes its registers to an MQTT broker.
#[derive(Parser)]
#[command(name = "gateway", version)]
#[command(mut_arg("max_connections", |flag| flag.default_value("32")))]
#[command(mut_arg("pool_kib", |flag| flag.default_value("64")))]
pub struct Flags {
    /// The serial port that the bus is on
    #[arg(long, value_name = "PATH")]
    pub serial: String,
    /// Its speed
    #[arg(long, value_name = "N", default_value_t = 19_200, value_parser = value_parser!(u32).range(1..))]
    baud: u32,
    /// Its parity
    #[arg(long, default_value = "none", ignore_case = true)]
    parity: ParityFlag,
    /// Its stop bits; with no parity, strict devices want 2
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=2))]
    stop_bits: u8,
    /// Have Linux's driver turn the RS-485 transmitter on for each request
    #[arg(long)]
    rs485: bool,
    /// Use RTS and CTS for flow control, as some radio modems need
    #[arg(long, conflicts_with = "rs485")]
    rts_cts: bool,
    /// The adapter hands back what is sent
    #[arg(long)]
    adapter_echo: bool,
    /// How long the adapter may hold back the rest of a frame
    #[arg(long, value_name = "N", default_value_t = 50)]
    latency_ms: u64,
    /// How long after a request its reply must begin
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = value_parser!(u64).range(1..))]
    response_timeout_ms: u64,
    /// How many more times an unanswered request is sent
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u8,
    /// The least time between a reply and the next request
    #[arg(long, value_name = "N", default_value_t = 0)]
    pause_ms: u64,
    /// A request that has waited this long for the bus is never sent [default: ten slow exchanges]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_wait_ms: Option<u64>,
    /// Send every request, however often its device has failed to answer
    #[arg(long)]
    no_back_off: bool,
    /// The bytes of data in a function's reply, or `counted` if the first counts the rest; repeatable
    #[arg(long, value_name = "FUNCTION:N", value_parser = reply_length)]
    reply_length: Vec<(u8, ReplyLength)>,
    /// Write every frame to standard error
    #[arg(long)]
    pub trace: bool,
    #[command(flatten)]
    pub server: ServerFlags,
    #[command(flatten)]
    pub uplink: UplinkFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Uplink")]
pub struct UplinkFlags {
    /// The MQTT 5 broker to publish readings to
    #[arg(long, value_name = "HOST:PORT", requires = "poll", value_parser = host_and_port)]
    pub mqtt: Option<(String, u16)>,
    /// What to read and publish; the table is holding (the default), input, coil or discrete; repeatable
    #[arg(long, value_name = "UNIT:ADDRESS:COUNT[:TABLE]", requires = "mqtt")]
    pub poll: Vec<String>,
    /// How often they are read
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "mqtt", value_parser = value_parser!(u64).range(1..))]
    pub poll_every_ms: u64,
    /// Speak TLS to the broker, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE", requires = "mqtt")]
    pub mqtt_ca: Option<PathBuf>,
    /// The name that the broker's certificate is for, if it is not the host
    #[arg(long, value_name = "NAME", requires = "mqtt_ca")]
    pub mqtt_name: Option<String>,
    /// The first part of each topic
    #[arg(long, value_name = "TEXT", default_value = "ioratio", requires = "mqtt")]
    pub mqtt_prefix: String,
    /// The client id [default: one that the broker assigns]
    #[arg(long, value_name = "TEXT", requires = "mqtt")]
    pub mqtt_client_id: Option<String>,
    /// The user name; its password is in IORATIO_MQTT_PASSWORD, or in a file
    #[arg(long, value_name = "NAME", requires = "mqtt")]
    pub mqtt_user: Option<String>,
    /// The file whose first line is the password
    #[arg(long, value_name = "FILE", requires = "mqtt_user")]
    pub mqtt_password_file: Option<PathBuf>,
    /// How many readings are kept while the broker is away
    #[arg(long, value_name = "N", default_value_t = 10_000, requires = "mqtt", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub mqtt_queue: u32,
}

#[derive(Clone, ValueEnum)]
enum ParityFlag {
    None,
    Even,
    Odd,
}

impl Flags {
    pub fn settings(&self) -> Settings<'_> {
        let port = SerialPort::new(&self.serial, self.baud)
            .with_rs485(self.rs485)
            .with_flow_control(if self.rts_cts { FlowControl::RtsCts } else { FlowControl::None })
            .with_stop_bits(if self.stop_bits == 1 { StopBits::One } else { StopBits::Two })
            .with_parity(match self.parity {
                ParityFlag::None => Parity::None,
                ParityFlag::Even => Parity::Even,
                ParityFlag::Odd => Parity::Odd,
            });
        Settings {
            response_timeout: Duration::from_millis(self.response_timeout_ms),
            retries: self.retries,
            ..Settings::new(port)
        }
    }

    pub fn options(&self) -> BusOptions<'_> {
        let options = BusOptions::new()
            .adapter_echo(self.adapter_echo)
            .latency(Duration::from_millis(self.latency_ms))
            .pause(Duration::from_millis(self.pause_ms))
            .back_off(!self.no_back_off)
            .reply_lengths(&self.reply_length);
        self.max_wait_ms.map_or(options, |wait| options.max_wait(Duration::from_millis(wait)))
    }
}

fn reply_length(text: &str) -> Result<(u8, ReplyLength), &'static str> {
    let parse = || {
        let (function, length) = text.split_once(':')?;
        let function = match function.strip_prefix("0x") {
            Some(hex) => u8::from_str_radix(hex, 16),
            None => function.parse(),
        };
        let length = match length {
            "counted" => ReplyLength::Counted,
            bytes => ReplyLength::Fixed(bytes.parse().ok().filter(|&bytes| bytes <= 252)?),
        };
        Some((function.ok().filter(|function| (1..=127).contains(function))?, length))
    };
    parse().ok_or("expected a function from 1 to 127, a colon, and 0 to 252 or `counted`")
}

fn host_and_port(text: &str) -> Result<(String, u16), &'static str> {
    let parse = || {
        let (host, port) = text.rsplit_once(':')?;
        let host = match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(ipv6) => ipv6.split('%').next()?.parse::<Ipv6Addr>().is_ok().then_some(ipv6),
            None => (!host.is_empty() && !host.contains(['/', ' ', ':', '[', ']'])).then_some(host),
        };
        Some((host?.to_owned(), port.parse().ok().filter(|&port| port > 0)?))
    };
    parse().ok_or("expected HOST:PORT, with an IPv6 address in brackets, as in [::1]:1883")
}
