//! glommio: io_uring, and task queues that divide the time by shares. Connections have one queue
//! and the busy tasks another, with shares that follow the set ratio.

use std::future::{pending, poll_fn};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::rc::Rc;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use glommio::net::{TcpListener, TcpStream};
use glommio::{Latency, LocalExecutorBuilder, Shares, SharesManager, spawn_local_into};

use crate::contract::*;

/// glommio submits its polls only when a queue is preempted, which by default takes 100 ms. A
/// shorter time costs the tasks more, and at 20 µs it answers nothing.
const LATENCY: Duration = Duration::from_micros(100);

enum Side {
    Io,
    Tasks,
}

impl SharesManager for Side {
    fn shares(&self) -> usize {
        let io = 10 * usize::from(busy::io_ratio());
        if let Self::Io = self { io } else { 1000 - io }
    }

    fn adjustment_period(&self) -> Duration {
        Duration::from_millis(5)
    }
}

pub fn play(Job { role, .. }: Job) -> Result<()> {
    let executor = LocalExecutorBuilder::default().preempt_timer(LATENCY).make();
    // Its errors are not `Send`.
    let served = executor.map_err(Into::into).and_then(|it| it.run(accept(role)));
    served.map_err(|error| anyhow!("{error}"))
}

async fn accept(role: Role) -> Result<(), Box<dyn std::error::Error>> {
    let queue = |side, latency| {
        glommio::executor().create_task_queue(Shares::Dynamic(Rc::new(side)), latency, "")
    };
    let (io, tasks) =
        (queue(Side::Io, Latency::Matters(LATENCY)), queue(Side::Tasks, Latency::NotImportant));
    for _ in 0..BUSY_TASKS {
        spawn_local_into(busy::future(false), tasks)?.detach();
    }
    if role == Role::Parts {
        spawn_local_into(busy::future(true), queue(Side::Tasks, Latency::NotImportant))?.detach();
    }
    spawn_local_into(nudge(), io)?.detach();
    // SAFETY: the descriptor is a listener's, and nothing else owns it.
    let listener = unsafe { TcpListener::from_raw_fd(listen()?.into_raw_fd()) };
    let accept = async move {
        loop {
            glommio::spawn_local(echo(listener.accept().await?, role)).detach();
        }
    };
    spawn_local_into(accept, io)?.await
}

/// Now and then glommio 0.9 stops preempting a queue that is never empty, and answers nothing more.
/// A wake from another thread, for a queue whose latency matters, makes it look at I/O again.
async fn nudge() {
    let waker = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
    thread::spawn(move || {
        loop {
            thread::sleep(Duration::from_millis(20));
            waker.wake_by_ref();
        }
    });
    pending().await
}

async fn echo(mut stream: TcpStream, role: Role) -> std::io::Result<()> {
    let mut buffer = vec![0; READ_BYTES];
    while let count @ 1.. = stream.read(&mut buffer).await? {
        if role == Role::Share {
            busy::read();
        } else if role == Role::Hop {
            glommio::spawn_local(async {}).await;
        }
        stream.write_all(&buffer[..count]).await?;
    }
    Ok(())
}
