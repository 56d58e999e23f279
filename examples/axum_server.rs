//! An axum router on hyper, with no tokio runtime. Try it with `curl 127.0.0.1:7000`.

#[path = "handlers/router.rs"]
mod router;

use axum::{Router, response::Response};
use clap::Parser;
use common::{Server, ServerFlags};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;
use ioratio_std::LoopState;
use ioratio_std::futures::{Executor, Runtime, Stream};
use std::process::ExitCode;
use std::time::Duration;

/// Serves `GET /` and `POST /echo` through axum.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
}

async fn serve(http: http1::Builder, router: Router, stream: Stream) -> hyper::Result<()> {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        let response = router.call(request);
        async { response.await.map(say_if_last) }
    });
    // Any other error is the client's, which has left or has been told.
    http.serve_connection(stream, service)
        .await
        .or_else(|it| if it.is_user() { Err(it) } else { Ok(()) })
}

/// The loop closes a connection that stays quiet in a shutdown. hyper's own graceful shutdown would
/// close it at once, with the next request perhaps on its way.
fn say_if_last(mut response: Response) -> Response {
    if Runtime::current().with_context(|cx| cx.loop_state()) != Ok(LoopState::Running) {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

fn main() -> ExitCode {
    common::main(|Flags { server }| {
        // The loop's idle timeout cannot see that a request's head trickles in, but hyper can.
        let patience = Some(Duration::from_millis(server.idle_timeout_ms));
        let mut http = http1::Builder::new();
        http.timer(Runtime::current()).header_read_timeout(patience.filter(|it| !it.is_zero()));
        // A client that ends its output behind the request still gets the response.
        http.half_close(true);
        let router = router::router();
        let executor = Executor::new().serve(move |it| serve(http.clone(), router.clone(), it));
        Server::new(&server)?.serve(executor)
    })
}
