//! The service on tokio.

use ioratio_services::{Fatal, router};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Fatal> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    println!("listening on {address}");
    Ok(axum::serve(listener, router(address).await?).await?)
}
