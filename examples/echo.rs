//! An echo server. Try it with `nc 127.0.0.1 7000`.

#[path = "handlers/echo.rs"]
mod handler;

use clap::Parser;
use common::{Fatal, Server, ServerFlags, cannot_listen};
use handler::Echo;
use ioratio_std::{Context, Datagram, Endpoint, Error, Handler, Id, Options};
use std::process::ExitCode;

/// The most that UDP can carry, over IPv6.
const LARGEST_DATAGRAM: usize = 65_527;

/// Returns every byte that it receives.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
    /// Return datagrams, in place of TCP streams
    #[arg(long, conflicts_with = "tls_cert")]
    udp: bool,
    /// Listen on a Unix socket, in place of TCP
    #[arg(long, value_name = "PATH", conflicts_with = "udp")]
    unix: Option<String>,
}

struct DatagramEcho;

impl Handler for DatagramEcho {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_datagram(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        datagram: Datagram<'_>,
    ) -> Result<(), Error> {
        cx.send_to(id, datagram.bytes(), datagram.sender())
    }
}

fn serve_udp(flags: &ServerFlags) -> Result<(), Fatal> {
    let mut server = Server::new(flags)?;
    // Datagrams are never queued, so even the smallest pool can go to reading one whole.
    server.config = server.config.input_limit(LARGEST_DATAGRAM).output_limit(1);
    let bind = |_: &mut _, cx: &mut Context<DatagramEcho>, _: &_| {
        let socket = cx.bind(flags.listen, ());
        let socket = socket.map_err(Error::from).map_err(cannot_listen(flags.listen))?;
        Ok(cx.local_address(socket)?)
    };
    server.serve_on(|_| DatagramEcho, bind)
}

fn serve_unix(flags: &ServerFlags, path: &str) -> Result<(), Fatal> {
    let listen = |_: &mut _, cx: &mut Context<Echo>, options: &Options| {
        // A run that was killed has left its file.
        let options = options.replace_stale_socket(true);
        cx.listen_with(Endpoint::Unix(path), &options).map_err(cannot_listen(path))?;
        Ok(path)
    };
    Server::new(flags)?.serve_on(|_| Echo, listen)
}

fn main() -> ExitCode {
    common::main(|Flags { server, udp, unix }| match unix {
        Some(path) => serve_unix(&server, &path),
        None if udp => serve_udp(&server),
        None => Server::new(&server)?.serve(Echo),
    })
}
