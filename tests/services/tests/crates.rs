//! `run` starts the servers that these need.

use futures_util::{SinkExt, StreamExt};
use ioratio_services::Fatal;
use ioratio_std::futures::{Executor, WithTokio, listen, spawn};
use ioratio_std::{Builder, http};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

fn on_the_loop(test: impl Future<Output = Result<(), Fatal>> + 'static) {
    Builder::new().build(Executor::new().with_tokio()).unwrap().block_on(test).unwrap().unwrap();
}

struct Service(Child, String);

impl Service {
    fn start(program: &str) -> Self {
        let (mut child, mut line) =
            (Command::new(program).stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Self(child, line.trim().replace("listening on ", ""))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_service_queries_fetches_streams_and_upgrades_on_both_runtimes() {
    for program in [env!("CARGO_BIN_EXE_on_tokio"), env!("CARGO_BIN_EXE_on_ioratio")] {
        let service = Service::start(program);
        let (address, client) =
            (service.1.clone(), reqwest::Client::builder().no_proxy().build().unwrap());
        on_the_loop(async move {
            let get = |path| client.get(format!("http://{address}{path}")).send();
            assert_eq!(get("/fetch").await?.text().await?, "42");
            assert_eq!(get("/events").await?.chunk().await?.as_deref(), Some(&b":\n\n"[..]));
            let (mut socket, _) =
                tokio_tungstenite::connect_async(format!("ws://{address}/ws")).await?;
            for message in ["hello".into(), "long".repeat(100_000)] {
                socket.send(message.clone().into()).await?;
                assert_eq!(socket.next().await.ok_or("closed")??.to_text()?, message);
            }
            Ok(())
        });
    }
}

#[test]
#[ignore = "needs PostgreSQL and h2load"]
fn h2load_meets_no_failure_on_a_slow_route() {
    let service = Service::start(env!("CARGO_BIN_EXE_on_ioratio"));
    let url = format!("http://{}/slow", service.1);
    let report =
        Command::new("h2load").args(["-n4400", "-c11", "-m200", &url]).output().unwrap().stdout;
    assert!(String::from_utf8(report).unwrap().contains("4400 succeeded, 0 failed"));
}

#[test]
#[ignore = "needs Redis"]
fn redis_stores_a_value() {
    on_the_loop(async {
        let mut redis = redis::Client::open(std::env::var("REDIS")?)?
            .get_multiplexed_async_connection()
            .await?;
        redis::cmd("SET").arg("key").arg(7).exec_async(&mut redis).await?;
        assert_eq!(redis::cmd("GET").arg("key").query_async::<u32>(&mut redis).await?, 7);
        Ok(())
    });
}

#[test]
fn tonics_client_calls_tonics_service_on_our_server() {
    use tonic_health::pb::{
        HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
    };

    on_the_loop(async {
        let listener = listen(([127, 0, 0, 1], 0))?;
        let endpoint = tonic::transport::Endpoint::from_shared(format!(
            "http://{}",
            listener.local_address()?
        ))?;
        let (_reporter, service) = tonic_health::server::health_reporter();
        spawn(http::serve(listener, service)).map_err(ioratio_std::Error::from)?;
        let reply = HealthClient::new(endpoint.connect().await?)
            .check(HealthCheckRequest::default())
            .await?;
        assert_eq!(reply.into_inner().status(), ServingStatus::Serving);
        Ok(())
    });
}

#[test]
fn tokios_tasks_are_on_the_loops_thread_only_with_the_flag_and_cost_no_turns_while_idle() {
    on_the_loop(async {
        let thread = tokio::spawn(async { std::thread::current().id() }).await?;
        assert_eq!(thread == std::thread::current().id(), cfg!(tokio_unstable));
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        assert!(
            ioratio_std::futures::Runtime::current().with_context(|cx| cx.metrics().turns())? < 30
        );
        Ok(())
    });
}
