//! An axum service whose crates need tokio's runtime. Try it with `curl 127.0.0.1:7000/fetch`.
//!
//! Built with `RUSTFLAGS="--cfg tokio_unstable"`, that runtime shares the loop's thread and its ratio.

use axum::Router;
use axum::body::Body;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::{Response, StatusCode};
use axum::routing::{any, get};
use clap::Parser;
use common::{Server, ServerFlags};
use ioratio_std::futures::WithTokio;
use ioratio_std::http;
use reqwest::{Client, Url};
use std::process::ExitCode;
use std::time::Duration;

const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_MESSAGE: usize = 16 << 20;

/// Serves `GET /fetch` through reqwest, and a WebSocket echo at `/ws`.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
    /// The http:// address whose body `/fetch` returns
    #[arg(long, value_name = "URL", value_parser = plain_http)]
    upstream: Option<Url>,
}

fn plain_http(text: &str) -> Result<Url, &'static str> {
    Url::parse(text)
        .ok()
        .filter(|url| url.scheme() == "http")
        .ok_or("it must begin with http:// and a host")
}

async fn fetch(
    client: Client,
    upstream: Option<Url>,
) -> Result<Response<Body>, (StatusCode, String)> {
    let upstream = upstream.ok_or((StatusCode::NOT_FOUND, "no --upstream was given\n".into()))?;
    let response = client.get(upstream).send().await.and_then(reqwest::Response::error_for_status);
    let response = response.map_err(|error| (StatusCode::BAD_GATEWAY, format!("{error}\n")))?;
    // It streams, so a large body takes no more memory than a small one.
    Ok(Response::new(Body::new(reqwest::Body::from(response))))
}

async fn echo(mut socket: WebSocket) {
    while let Some(Ok(message)) = socket.recv().await {
        // axum answers pings and closes by itself.
        if matches!(message, Message::Text(_) | Message::Binary(_))
            && socket.send(message).await.is_err()
        {
            return;
        }
    }
}

fn main() -> ExitCode {
    common::main(|Flags { server, upstream }| {
        let client = Client::builder()
            .no_proxy()
            .connect_timeout(UPSTREAM_TIMEOUT)
            .read_timeout(UPSTREAM_TIMEOUT)
            .build()?;
        let upgrade = async |request: WebSocketUpgrade| {
            request.max_message_size(LONGEST_MESSAGE).on_upgrade(echo)
        };
        let router = Router::new()
            .route("/fetch", get(move || fetch(client.clone(), upstream.clone())))
            .route("/ws", any(upgrade));
        let executor = http::Server::new().patience(server.idle_timeout()).executor(router);
        Server::speaking(&server, http::PROTOCOLS)?.serve(executor.with_tokio())
    })
}
