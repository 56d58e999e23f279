//! One connection: hyper, and the watch that ends it when its client is silent or the loop shuts down.

use super::activity::{Activity, Term};
use super::body::{RequestBody, ResponseBody};
use super::io::{Bridge, Io};
use super::{BoxError, Server, Service};
use crate::futures::{Runtime, Stream, sleep, until_shutdown};
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::service::{Service as _, service_fn};
use hyper::{Method, Request, StatusCode, Version};
use hyper_util::service::TowerToHyperService;
use ioratio_core::{Id, Idle, Timeouts};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;
use tokio::sync::oneshot;

/// The watch looks so many times within the server's patience.
const LOOKS: u32 = 4;
/// In a shutdown, how long a connection is kept for a request that may be on its way.
const QUIET: Duration = Duration::from_millis(500);

pub(super) async fn serve<B>(
    server: Server,
    stream: Stream,
    service: impl Service<B>,
) -> Result<(), BoxError>
where
    B: Body<Error: Into<BoxError>> + 'static,
{
    // With every profile taken it keeps the loop's idle timeouts.
    let _ = stream.with_context(|cx, id| {
        let never = |timeouts: Timeouts, kind| timeouts.idle(kind, Duration::MAX);
        let timeouts =
            [Idle::Read, Idle::Write, Idle::All].into_iter().fold(cx.timeouts(id)?, never);
        cx.set_timeouts(id, &timeouts)
    });
    let (id, activity) = (stream.id(), Arc::new(Activity::default()));
    let (io, bridge) = Io::new(stream, activity.clone());
    let service = TowerToHyperService::new(service);
    let service = service_fn(|request: Request<Incoming>| {
        let (term, is_http2) =
            (Term::of_request(activity.clone()), request.version() == Version::HTTP_2);
        activity.is_http2.store(is_http2, Relaxed);
        let is_connect = request.method() == Method::CONNECT;
        let response = service.call(request.map(|body| RequestBody {
            term: (!body.is_end_stream()).then(|| Term::of_request_body(activity.clone())),
            body,
        }));
        async move {
            let mut response = response.await.map_err(Into::<BoxError>::into)?;
            let status = response.status();
            if status == StatusCode::SWITCHING_PROTOCOLS || (is_connect && status.is_success()) {
                term.activity.is_upgraded.store(true, Relaxed);
            } else if term.activity.is_shutting_down.load(Relaxed) && !is_http2 {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, BoxError>(response.map(|body| ResponseBody { body, term }))
        }
    });
    {
        let mut connection = pin!(server.http.serve_connection_with_upgrades(io, service));
        let (mut watch, mut has_said_goodbye) = (pin!(watch(&activity, server.patience)), false);
        let outcome = poll_fn(|task| {
            let is_over = watch.as_mut().poll(task).is_ready();
            // HTTP/2 can say so in advance. To HTTP/1 this would be a close with a request in flight.
            let is_ending =
                activity.is_shutting_down.load(Relaxed) && activity.is_http2.load(Relaxed);
            if (is_over || is_ending) && !std::mem::replace(&mut has_said_goodbye, true) {
                connection.as_mut().graceful_shutdown();
            }
            match connection.as_mut().poll(task) {
                Poll::Pending if is_over => Poll::Ready(Ok(())),
                polled => polled,
            }
        });
        // Any other error is the client's, which has left or has been told.
        if let Err(error) = outcome.await
            && error.downcast_ref().is_some_and(hyper::Error::is_user)
        {
            return Err(error);
        }
    }
    attend_upgrade(id, bridge).await;
    Ok(())
}

/// Ends when the connection is to be closed.
async fn watch(activity: &Activity, patience: Duration) {
    let silence = async {
        let mut silent_looks = 0;
        while silent_looks < LOOKS {
            sleep(patience / LOOKS).await;
            silent_looks = if activity.take_silence() { silent_looks + 1 } else { 0 };
        }
    };
    if until_shutdown(silence).await.is_err() {
        activity.is_shutting_down.store(true, Relaxed);
        let mut quiet_looks = 0;
        // The shutdown's own timeout bounds this.
        while quiet_looks < LOOKS {
            sleep(QUIET / LOOKS).await;
            let is_quiet = activity.take_quiet() && !activity.is_output_stuck.load(Relaxed);
            quiet_looks = if is_quiet { quiet_looks + 1 } else { 0 };
        }
    }
}

/// Returns at once unless an upgrade has kept the stream. A shutdown treats that like any other.
async fn attend_upgrade(id: Id, bridge: oneshot::Receiver<Bridge>) {
    let mut relay = pin!(async {
        if let Ok((mut stream, mut pipe)) = bridge.await {
            // The task at the other end of the pipe finds out by itself.
            let _ = tokio::io::copy_bidirectional(&mut stream, &mut pipe).await;
        }
    });
    if until_shutdown(relay.as_mut()).await.is_err() {
        let _ = Runtime::current().with_context(|cx| cx.close_when_quiet(id));
        relay.await;
    }
}
