//! Measures tokio hosted on the loop beside tokio alone. Each figure is the median of 7 rounds, which
//! the two take in turn.

use ioratio_services::Fatal;
use ioratio_std::futures::{Executor, Stream, WithTokio};
use ioratio_std::{Builder, Config, IoRatio, Shutdown};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const TASK: Duration = Duration::from_micros(100);
const WINDOW: Duration = Duration::from_millis(200);
static TASKS_RUN: AtomicU32 = AtomicU32::new(0);

fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn alone<F: Future>(future: F) -> Result<F::Output, Fatal> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future))
}

/// Microseconds a call.
async fn redis_call() -> Result<f64, Fatal> {
    let mut redis =
        redis::Client::open(std::env::var("REDIS")?)?.get_multiplexed_async_connection().await?;
    let (start, mut calls) = (Instant::now(), 0.0);
    while start.elapsed() < WINDOW {
        redis::cmd("PING").exec_async(&mut redis).await?;
        calls += 1.0;
    }
    Ok(start.elapsed().as_secs_f64() * 1e6 / calls)
}

fn spawn_busy_tasks() {
    for _ in 0..128 {
        tokio::spawn(std::future::poll_fn(|task| {
            spin(TASK);
            TASKS_RUN.fetch_add(1, Relaxed);
            task.waker().wake_by_ref();
            std::task::Poll::<()>::Pending
        }));
    }
}

/// Each byte says for how many microseconds to work before it is echoed.
async fn echo(mut stream: impl AsyncRead + AsyncWrite + Unpin) {
    while let Ok(micros) = stream.read_u8().await {
        spin(Duration::from_micros(micros.into()));
        let _ = stream.write_u8(micros).await;
    }
}

/// Microseconds a request.
fn request_time(address: SocketAddr) -> Result<f64, Fatal> {
    let (mut client, start, mut times) = (TcpStream::connect(address)?, Instant::now(), Vec::new());
    while start.elapsed() < WINDOW {
        std::thread::sleep(Duration::from_millis(1));
        let sent = Instant::now();
        client.write_all(&[0]).and_then(|()| client.read_exact(&mut [0]))?;
        times.push(sent.elapsed().as_secs_f64() * 1e6);
    }
    Ok(median(times))
}

/// The percentage of the time that the tasks do not get, while a socket is always ready.
fn io_share(address: SocketAddr) -> Result<f64, Fatal> {
    let mut client = TcpStream::connect(address)?;
    client.write_all(&[40; 30_000])?;
    std::thread::sleep(WINDOW / 10);
    let (before, start) = (TASKS_RUN.load(Relaxed), Instant::now());
    std::thread::sleep(2 * WINDOW);
    Ok(100.0
        - 100.0 * (TASK * (TASKS_RUN.load(Relaxed) - before)).div_duration_f64(start.elapsed()))
}

fn hosted(percent: u8, measure: fn(SocketAddr) -> Result<f64, Fatal>) -> Result<f64, Fatal> {
    let executor = Executor::new()
        .with_tokio()
        .serve(|stream: Stream| echo(stream))
        .start_with(async |_| spawn_busy_tasks());
    let mut event_loop =
        Builder::new().config(Config::new().io_ratio(IoRatio::new(percent)?)).build(executor)?;
    let listener = event_loop.context().listen(([127, 0, 0, 1], 0))?;
    let (address, running) = (event_loop.context().local_address(listener)?, event_loop.spawn()?);
    let figure = measure(address);
    running.handle().shut_down(Shutdown::NOW);
    running.join()?;
    figure
}

fn request_time_alone() -> Result<f64, Fatal> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let client = std::thread::spawn(move || request_time(address).ok());
    let (stream, _) = listener.accept()?;
    stream.set_nonblocking(true)?;
    alone(async {
        spawn_busy_tasks();
        tokio::spawn(echo(tokio::net::TcpStream::from_std(stream)?))
            .await
            .map_err(std::io::Error::other)
    })??;
    Ok(client.join().ok().flatten().ok_or("the client failed")?)
}

fn main() -> Result<(), Fatal> {
    let mut rounds = Vec::new();
    for _ in 0..7 {
        let redis = Builder::new().build(Executor::new().with_tokio())?.block_on(redis_call())??;
        rounds.push([
            redis,
            alone(redis_call())??,
            hosted(50, request_time)?,
            request_time_alone()?,
            hosted(30, io_share)?,
            hosted(70, io_share)?,
        ]);
    }
    let figure = |place: usize| median(rounds.iter().map(|round| round[place]).collect());
    for (work, place) in [("A Redis call", 0), ("A request beside 128 tasks of 100 µs", 2)] {
        let (ours, theirs) = (figure(place), figure(place + 1));
        println!(
            "{work}: {ours:.0} µs, and {theirs:.0} µs on tokio alone; ratio {:.3}",
            ours / theirs
        );
    }
    println!("I/O's share at a ratio of 30 and of 70: {:.1}% and {:.1}%", figure(4), figure(5));
    Ok(())
}
