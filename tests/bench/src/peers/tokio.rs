//! tokio on one thread: its current-thread runtime, and two more settings that differ only beside busy tasks.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker, ready};
use std::time::Instant;

use anyhow::{Result, bail};
use hyper_util::rt::TokioIo;
use tokio::io::{
    AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf, copy_bidirectional_with_sizes,
};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;
use tokio::time::sleep_until;
use tokio_rustls::TlsAcceptor;

use super::futures::{Operation, Spawner, router, serve_axum};
use crate::certificate;
use crate::contract::*;

/// The current-thread runtime, with only the driver that the role needs.
pub fn play(job: Job) -> Result<()> {
    let mut builder = Builder::new_current_thread();
    match job.role {
        Role::Echo
        | Role::Axum
        | Role::Tls
        | Role::Busy
        | Role::BusyAxum
        | Role::Hop
        | Role::Parts
        | Role::Relay => serve(&mut builder, job.role),
        Role::Futures => futures(&mut builder, job.size),
        Role::Local => local(&builder.enable_io().event_interval(1024).build()?, job.size),
        Role::Submit => builder.enable_io().build()?.block_on(submit()),
        Role::Timers => timers(&builder.enable_all().build()?, job.size),
        Role::Lateness => lateness(&builder.enable_all().build()?),
        role => bail!("tokio does not play {role:?}"),
    }
}

/// Polls for I/O after every task. The woken connection still queues behind the busy tasks.
pub fn play_eager(job: Job) -> Result<()> {
    serve(Builder::new_current_thread().event_interval(1), job.role)
}

/// Polls after every task on one worker of the multi-thread runtime, which runs the task woken
/// last ahead of its queue. That serves one connection a poll at once; any others queue.
pub fn play_lifo(job: Job) -> Result<()> {
    serve(Builder::new_multi_thread().worker_threads(1).event_interval(1), job.role)
}

fn serve(builder: &mut Builder, role: Role) -> Result<()> {
    let tls = (role == Role::Tls).then(certificate::server).transpose()?.map(TlsAcceptor::from);
    let router = matches!(role, Role::Axum | Role::BusyAxum).then(router);
    builder.enable_io().build()?.block_on(async {
        let listener = TcpListener::from_std(listen()?)?;
        if matches!(role, Role::Busy | Role::BusyAxum | Role::Hop | Role::Parts) {
            (0..BUSY_TASKS).for_each(|_| drop(tokio::spawn(busy::future(false))));
        }
        if role == Role::Parts {
            tokio::spawn(busy::future(true));
        }
        loop {
            let mut stream = listener.accept().await?.0;
            if role == Role::Relay {
                let mut other = listener.accept().await?.0;
                tokio::spawn(async move {
                    copy_bidirectional_with_sizes(&mut stream, &mut other, READ_BYTES, READ_BYTES)
                        .await
                });
            } else if role == Role::Hop {
                tokio::spawn(hop(stream));
            } else if let Some(router) = &router {
                tokio::spawn(serve_axum(router.clone(), TokioIo::new(stream)));
            } else if let Some(tls) = &tls {
                // Boxed, so that an idle connection does not keep room for its handshake.
                let handshake = Box::pin(tls.accept(stream));
                tokio::spawn(async { echo(Box::new(handshake.await?)).await });
            } else {
                tokio::spawn(echo(stream));
            }
        }
    })
}

async fn hop(mut stream: TcpStream) -> io::Result<()> {
    let mut buffer = [0; 1024];
    while let count @ 1.. = stream.read(&mut buffer).await? {
        tokio::spawn(async {}).await?;
        stream.write_all(&buffer[..count]).await?;
    }
    Ok(())
}

impl Spawner for Runtime {
    fn spawn(
        future: impl Future<Output = ()> + Send + 'static,
    ) -> impl Future<Output = Result<(), impl std::error::Error + Send + Sync + 'static>> + Send
    {
        tokio::spawn(future)
    }
}

/// It looks at I/O about as often as ioratio does. The work is itself a task, so that all of it
/// stays on the worker.
fn futures(builder: &mut Builder, size: usize) -> Result<()> {
    let runtime = builder.enable_io().event_interval(1024).build()?;
    answer_futures(|verb, count| {
        runtime.block_on(runtime.spawn(Operation::from_verb(verb)?.run::<Runtime>(count, size)))?
    })
}

thread_local! {
    /// Shared, so that an idle connection holds no buffer.
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; READ_BYTES]);
}

/// Unlike `try_read`, `poll_read` takes a short read to mean that the socket is drained.
fn echo(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> impl Future<Output = io::Result<()>> {
    let mut unsent = Box::<[u8]>::default();
    poll_fn(move |cx| {
        SCRATCH.with_borrow_mut(|scratch| {
            loop {
                let mut buffer = ReadBuf::new(scratch);
                let mut bytes = &*unsent;
                if bytes.is_empty() {
                    // TLS may hold records that the socket had no room for.
                    ready!(Pin::new(&mut stream).poll_flush(cx))?;
                    ready!(Pin::new(&mut stream).poll_read(cx, &mut buffer))?;
                    bytes = buffer.filled();
                }
                if bytes.is_empty() {
                    return Poll::Ready(Ok(()));
                }
                let Poll::Ready(sent) = Pin::new(&mut stream).poll_write(cx, bytes)? else {
                    unsent = bytes.into();
                    return Poll::Pending;
                };
                unsent = bytes[sent..].into();
            }
        })
    })
}

/// Each task posts itself again by its waker, which costs far less than a spawn.
fn local(runtime: &Runtime, size: usize) -> Result<()> {
    thread_local!(static UNPOSTED: Cell<u64> = const { Cell::new(0) });
    let task = |cx: &mut Context| {
        let Some(unposted) = UNPOSTED.get().checked_sub(1) else {
            return Poll::Ready(());
        };
        UNPOSTED.set(unposted);
        cx.waker().wake_by_ref();
        Poll::Pending
    };
    answer_local(|count| {
        let first = count.min(size as u64);
        UNPOSTED.set(count - first);
        let tasks: Vec<_> = (0..first).map(|_| runtime.spawn(poll_fn(task))).collect();
        runtime.block_on(async {
            for task in tasks {
                task.await?;
            }
            Ok(())
        })
    })
}

/// A channel drained in batches, which is far cheaper than spawning from outside.
async fn submit() -> Result<()> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    answer_submit(move |payload| Ok(sender.send(payload)?))?;
    let mut batch = Vec::new();
    while receiver.recv_many(&mut batch, 1024).await > 0 {
        batch.drain(..).for_each(count_task);
    }
    Ok(())
}

fn timers(runtime: &Runtime, pending: usize) -> Result<()> {
    let _entered = runtime.enter();
    let start = tokio::time::Instant::now();
    // A sleep enters the timer wheel when it is first polled.
    let arm = |sleep: Pin<&mut tokio::time::Sleep>| {
        assert!(sleep.poll(&mut Context::from_waker(Waker::noop())).is_pending());
    };
    let mut delays = Delays::new(pending);
    let sleep = |_| Box::pin(sleep_until(start + delays.random()));
    let mut sleeps: Vec<_> = (0..pending).map(sleep).collect();
    sleeps.iter_mut().for_each(|sleep| arm(sleep.as_mut()));
    answer_timers(delays, |batch| {
        for operation in batch {
            match operation {
                TimerOperation::Cancel(delay) => arm(pin!(sleep_until(start + delay))),
                TimerOperation::Reset(index, delay) => sleeps[index].as_mut().reset(start + delay),
            }
        }
        Ok(())
    })
}

fn lateness(runtime: &Runtime) -> Result<()> {
    answer_lateness(|deadline| {
        runtime.block_on(async {
            sleep_until(deadline.into()).await;
            Ok(Instant::now())
        })
    })
}
