//! An axum router over HTTP/1 and HTTP/2, with no tokio runtime. Try it with `curl 127.0.0.1:7000`.

#[path = "handlers/router.rs"]
mod router;

use clap::Parser;
use common::{Server, ServerFlags};
use ioratio_std::http;
use std::process::ExitCode;

/// Serves `GET /` and `POST /echo` through axum.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
}

fn main() -> ExitCode {
    common::main(|Flags { server }| {
        let executor =
            http::Server::new().patience(server.idle_timeout()).executor(router::router());
        Server::speaking(&server, http::PROTOCOLS)?.serve(executor)
    })
}
