//! ioratio through its public API. Only the capacities differ from the defaults, so the budget and
//! the metrics are on.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use ioratio_std::futures::{Executor, Stream, spawn};
use ioratio_std::tls::Tls;
use ioratio_std::{
    Accepted, Builder, Capacity, Context, Error, EventLoop, Handler, Id, IoRatio, Options, TimerId,
};

use super::futures::{Operation, Spawner, router, serve_axum};
use crate::certificate;
use crate::contract::*;

#[path = "../../../../examples/handlers/async_echo.rs"]
mod async_echo;

pub fn play(job: Job) -> Result<()> {
    play_with(Builder::new(), job)
}

pub fn play_portable(job: Job) -> Result<()> {
    play_with(Builder::new().portable(true), job)
}

pub fn play_async(job: Job) -> Result<()> {
    let builder = Builder::new().capacity(Capacity::new().connections(job.size));
    serve(builder.build(Executor::new().serve(async_echo::echo))?, Options::new())
}

fn play_with(builder: Builder, job: Job) -> Result<()> {
    let sized = |set: fn(Capacity, usize) -> Capacity| {
        builder.clone().capacity(set(Capacity::new(), job.size))
    };
    match job.role {
        Role::Echo => serve(sized(Capacity::connections).build(Server::<false>)?, Options::new()),
        Role::Tls => {
            let tls = Tls::server(certificate::server()?);
            let event_loop = sized(Capacity::connections).tls(&tls).build(Server::<false>)?;
            serve(event_loop, Options::new().tls(&tls))
        }
        Role::Axum => axum(sized(Capacity::connections), 0),
        Role::Busy => serve_busy(builder.build(Server::<false>)?),
        Role::BusyAxum => axum(builder, BUSY_TASKS),
        Role::Share => serve_busy(builder.build(Server::<true>)?),
        Role::Futures => futures(builder.build(Executor::new())?, job.size),
        Role::Local => local(sized(Capacity::tasks).build(Chain::default())?, job.size as u64),
        Role::Submit => submit(sized(Capacity::inbox).build(Sink)?),
        Role::Timers => timers(sized(|it, size| it.timers(size + 1)).build(Alarm(None))?, job.size),
        Role::Lateness => lateness(builder.build(Alarm(None))?),
        Role::Hop => serve(builder.build(busy_futures(BUSY_TASKS).serve(hop))?, Options::new()),
        Role::Parts => {
            let lone = Executor::new().start_with(|_| busy::future(true));
            serve(builder.build((busy_futures(BUSY_TASKS), lone))?, Options::new())
        }
        Role::Relay => serve(builder.build(Relay(None))?, Options::new()),
    }
}

struct Server<const SHARE: bool>;

impl<const SHARE: bool> Handler for Server<SHARE> {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<(), Error> {
        Ok(())
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        if SHARE {
            busy::read();
            cx.set_io_ratio(IoRatio::new(busy::io_ratio())?);
        }
        cx.write_some(id, bytes)
    }

    fn on_task(&mut self, cx: &mut Context<Self>, _: ()) -> Result<(), Error> {
        busy::task();
        Ok(cx.submit(())?)
    }
}

fn serve<H: Handler>(mut event_loop: EventLoop<H>, options: Options) -> Result<()> {
    let mut cx = event_loop.context();
    let listener = cx.listen_with(([127, 0, 0, 1], 0), &options.backlog(4096))?;
    announce(cx.local_address(listener)?)?;
    event_loop.run()?;
    Ok(())
}

fn serve_busy<const SHARE: bool>(mut event_loop: EventLoop<Server<SHARE>>) -> Result<()> {
    (0..BUSY_TASKS).try_for_each(|_| event_loop.context().submit(()))?;
    serve(event_loop, Options::new())
}

fn axum(builder: Builder, tasks: usize) -> Result<()> {
    let router = router();
    let executor = busy_futures(tasks).serve(move |stream| serve_axum(router.clone(), stream));
    serve(builder.build(executor)?, Options::new())
}

fn busy_futures(count: usize) -> Executor {
    (0..count).fold(Executor::new(), |it, _| it.start_with(|_| busy::future(false)))
}

async fn hop(mut stream: Stream) -> Result<(), Error> {
    let mut buffer = [0; 1024];
    while let count @ 1.. = stream.read(&mut buffer).await? {
        spawn(async {})?.await?;
        stream.write_all(&buffer[..count]).await?;
    }
    Ok(())
}

/// It knows the latest connection.
struct Relay(Option<Id>);

impl Handler for Relay {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, client: Accepted) -> Result<(), Error> {
        self.0 = Some(client.id());
        Ok(())
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        cx.relay(id, self.0.unwrap_or(id), bytes)
    }
}

impl Spawner for Executor {
    fn spawn(
        future: impl Future<Output = ()> + Send + 'static,
    ) -> impl Future<Output = Result<(), impl std::error::Error + Send + Sync + 'static>> + Send
    {
        spawn(future).expect("the executor has room")
    }
}

fn futures(mut event_loop: EventLoop<Executor>, size: usize) -> Result<()> {
    // The first turn starts the executor.
    event_loop.turn(Duration::ZERO);
    answer_futures(|verb, count| {
        let (sender, outcome) = std::sync::mpsc::channel();
        let run = Operation::from_verb(verb)?.run::<Executor>(count, size);
        let runtime = event_loop.handler().runtime();
        runtime.spawn(async move { sender.send(run.await) }).map_err(Error::from)?;
        while event_loop.turn(Duration::ZERO).work_remains() {}
        outcome.try_recv()?
    })
}

#[derive(Default)]
struct Chain {
    unposted: u64,
}

impl Chain {
    fn post(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        if self.unposted > 0 {
            self.unposted -= 1;
            cx.submit(self.unposted)?;
        }
        Ok(())
    }
}

impl Handler for Chain {
    type State = ();
    type Task = u64;
    type Timer = ();

    fn on_task(&mut self, cx: &mut Context<Self>, task: u64) -> Result<(), Error> {
        black_box(task);
        self.post(cx)
    }
}

fn local(mut event_loop: EventLoop<Chain>, size: u64) -> Result<()> {
    answer_local(|count| {
        let (chain, mut cx) = event_loop.split();
        chain.unposted = count;
        (0..size).try_for_each(|_| chain.post(&mut cx))?;
        while event_loop.turn(Duration::ZERO).work_remains() {}
        Ok(())
    })
}

struct Sink;

impl Handler for Sink {
    type State = ();
    type Task = u64;
    type Timer = ();

    fn on_task(&mut self, _: &mut Context<Self>, payload: u64) -> Result<(), Error> {
        count_task(payload);
        Ok(())
    }
}

fn submit(mut event_loop: EventLoop<Sink>) -> Result<()> {
    let handle = event_loop.handle().clone();
    answer_submit(move |payload| Ok(handle.submit_timeout(payload, Duration::MAX)?))?;
    event_loop.run()?;
    Ok(())
}

/// Notes when a timer fired.
struct Alarm(Option<Instant>);

impl Handler for Alarm {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_timer(&mut self, _: &mut Context<Self>, _: TimerId, _: &mut ()) -> Result<(), Error> {
        self.0 = Some(Instant::now());
        Ok(())
    }
}

fn timers(mut event_loop: EventLoop<Alarm>, pending: usize) -> Result<()> {
    let mut cx = event_loop.context();
    let (start, mut delays) = (cx.now(), Delays::new(pending));
    let ids = (0..pending).map(|_| cx.schedule(start + delays.random(), ()));
    let ids: Vec<_> = ids.collect::<Result<_, _>>()?;
    answer_timers(delays, |batch| {
        for operation in batch {
            match operation {
                TimerOperation::Cancel(delay) => {
                    let id = cx.schedule(start + delay, ())?;
                    black_box(&mut cx).cancel_timer(id)?;
                }
                TimerOperation::Reset(index, delay) => cx.reset_timer(ids[index], start + delay)?,
            }
        }
        Ok(())
    })
}

fn lateness(mut event_loop: EventLoop<Alarm>) -> Result<()> {
    answer_lateness(|deadline| {
        event_loop.context().schedule(deadline - Instant::now(), ())?;
        while event_loop.handler().0.is_none() {
            event_loop.turn(Duration::MAX);
        }
        event_loop.split().0.0.take().context("no timer fired")
    })
}
