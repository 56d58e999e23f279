//! tokio's runtime beside an executor. `tests/services` runs these hosted too, and real crates.

use ioratio_std::futures::{Executor, WithTokio, sleep};
use ioratio_std::{Builder, Error, Shutdown};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use support::PATIENCE;
use support::net::ANY_PORT;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const IS_HOSTED: bool = cfg!(all(tokio_unstable, unix));

#[test]
fn tokios_sockets_timers_and_tasks_work_and_the_loops_own_work_in_them_or_name_the_flag() {
    let mut event_loop = Builder::new().build(Executor::new().with_tokio()).unwrap();
    let outcome = event_loop.block_on(async {
        let listener = tokio::net::TcpListener::bind(ANY_PORT).await?;
        let mut own = ioratio_std::futures::connect(listener.local_addr()?).await?;
        let server = tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(5)).await;
            listener.accept().await.unwrap().0.write_u8(7).await.unwrap();
            std::thread::current().id()
        });
        assert_eq!(server.await.unwrap() == std::thread::current().id(), IS_HOSTED);
        match tokio::spawn(async move { own.read_u8().await }).await.unwrap() {
            Ok(byte) => assert!(IS_HOSTED && byte == 7),
            Err(error) => assert!(!IS_HOSTED && error.to_string().contains("--cfg tokio_unstable")),
        }
        Ok::<_, Error>(())
    });
    assert_eq!(outcome, Ok(Ok(())));
}

#[test]
fn it_costs_no_turns_while_idle() {
    let mut event_loop = Builder::new().build(Executor::new().with_tokio()).unwrap();
    let idle = async {
        tokio::spawn(tokio::time::sleep(Duration::from_secs(3600)));
        sleep(Duration::from_millis(200)).await;
    };
    event_loop.block_on(idle).unwrap();
    assert!(event_loop.handle().metrics().turns() < 15);
}

#[test]
fn each_worker_of_a_group_has_one_from_its_start_to_its_end() {
    let (said, heard) = channel();
    let executor = |_: ioratio_std::Worker<_>| {
        let said = said.clone();
        let start = move |_| {
            tokio::spawn(async move {
                said.send(()).unwrap();
                std::future::pending::<()>().await;
            })
        };
        Executor::new().start_with(start).with_tokio()
    };
    let group = Builder::new().build_group(3, executor).unwrap();
    drop(said);
    let handles = group.handles().to_vec();
    std::thread::scope(|scope| {
        scope.spawn(|| group.run().unwrap());
        (0..3).for_each(|_| heard.recv_timeout(PATIENCE).unwrap());
        handles.iter().for_each(|it| it.shut_down(Shutdown::default()));
    });
    assert_eq!(heard.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
}
