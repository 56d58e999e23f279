//! A service written for tokio. It knows nothing of ioratio; only its two `main`s differ.

use axum::Router;
use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::{any, get};
use std::sync::Arc;
use std::time::Duration;

/// Anything that stops the service.
pub type Fatal = Box<dyn std::error::Error>;

/// Connects to the database that `POSTGRES` names. `/fetch` asks the service at `own` for `/sum`.
pub async fn router(own: std::net::SocketAddr) -> Result<Router, Fatal> {
    let (database, driver) =
        tokio_postgres::connect(&std::env::var("POSTGRES")?, tokio_postgres::NoTls).await?;
    tokio::spawn(driver);
    let (database, client) = (Arc::new(database), reqwest::Client::builder().no_proxy().build()?);
    let sum = move || async move {
        let row = database.query_one("SELECT 40 + $1", &[&2]).await;
        row.map(|row| row.get::<_, i32>(0).to_string()).map_err(|error| error.to_string())
    };
    let fetch = move || async move {
        let body = async { client.get(format!("http://{own}/sum")).send().await?.text().await };
        body.await.map_err(|error| error.to_string())
    };
    let events = async || {
        let nothing = futures_util::stream::pending::<Result<Event, std::io::Error>>();
        Sse::new(nothing).keep_alive(KeepAlive::new().interval(Duration::from_millis(10)))
    };
    Ok(Router::new()
        .route("/sum", get(sum))
        .route("/fetch", get(fetch))
        .route("/events", get(events))
        .route("/slow", get(async || tokio::time::sleep(Duration::from_millis(200)).await))
        .route("/ws", any(async |request: WebSocketUpgrade| request.on_upgrade(echo))))
}

async fn echo(mut socket: WebSocket) {
    while let Some(Ok(message)) = socket.recv().await
        && socket.send(message).await.is_ok()
    {}
}
