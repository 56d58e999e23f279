//! An echo server, as futures. Try it with `nc 127.0.0.1 7000`.

#[path = "handlers/async_echo.rs"]
mod handler;

use clap::Parser;
use common::{Server, ServerFlags};
use handler::echo;
use ioratio_std::futures::Executor;
use std::process::ExitCode;

/// Returns every byte that it receives.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
}

fn main() -> ExitCode {
    common::main(|Flags { server }| Server::new(&server)?.serve(Executor::new().serve(echo)))
}
