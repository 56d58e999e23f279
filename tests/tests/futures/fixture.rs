//! An executor on the simulator, and ways to see what its futures do.

use ioratio_std::futures::{Executor, Runtime, Stream};
use ioratio_std::sim::{Peer, Setup, Simulation};
use ioratio_std::{Error, Handler, Instant};
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

pub type Sim = Simulation<Executor>;

pub const ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7000));

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn at(count: u64) -> Instant {
    Instant::ZERO + millis(count)
}

pub fn start(setup: Setup, executor: Executor) -> Sim {
    let mut sim = setup.build(executor).unwrap();
    sim.settle();
    sim
}

pub fn simulation() -> Sim {
    start(Setup::new(), Executor::new())
}

/// Where a future leaves its output.
pub struct Output<T>(Rc<RefCell<Option<T>>>);

impl<T: 'static> Output<T> {
    pub fn of(runtime: Runtime, future: impl Future<Output = T> + 'static) -> Self {
        let place = Rc::new(RefCell::new(None));
        let theirs = place.clone();
        runtime.spawn(async move { theirs.replace(Some(future.await)) }).unwrap();
        Self(place)
    }

    pub fn is_ready(&self) -> bool {
        self.0.borrow().is_some()
    }

    #[track_caller]
    pub fn wait<H: Handler>(self, sim: &mut Simulation<H>) -> T {
        sim.run_until(|_| self.is_ready());
        self.0.take().unwrap()
    }
}

/// Spawns a future, and runs until it waits.
pub fn begin<T: 'static>(sim: &mut Sim, future: impl Future<Output = T> + 'static) -> Output<T> {
    let output = Output::of(sim.handler().runtime(), future);
    sim.settle();
    output
}

#[track_caller]
pub fn run<T: 'static>(sim: &mut Sim, future: impl Future<Output = T> + 'static) -> T {
    Output::of(sim.handler().runtime(), future).wait(sim)
}

/// A stream of the executor's, and its far end.
pub fn connected(sim: &mut Sim) -> (Stream, Peer) {
    let server = sim.listen(([127, 0, 0, 1], 0));
    let stream = run(sim, ioratio_std::futures::connect(server.address().unwrap())).unwrap();
    sim.settle();
    (stream, server.accept().unwrap())
}

/// A stream that the executor has accepted, and its client.
pub fn accepted(sim: &mut Sim) -> (Stream, Peer) {
    let mut listener = run(sim, async { ioratio_std::futures::listen(ADDRESS) }).unwrap();
    let client = sim.connect(ADDRESS);
    let stream = run(sim, async move { listener.accept().await }).unwrap();
    sim.settle();
    (stream, client)
}

pub async fn echo(mut stream: Stream) -> Result<(), Error> {
    let mut buffer = [0; 1024];
    while let count @ 1.. = stream.read(&mut buffer).await? {
        stream.write_all(&buffer[..count]).await?;
    }
    Ok(())
}

/// Sets its flag when it is dropped.
pub struct Guard(Rc<Cell<bool>>);

impl Guard {
    pub fn new() -> (Self, Rc<Cell<bool>>) {
        let flag = Rc::new(Cell::new(false));
        (Self(flag.clone()), flag)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.set(true);
    }
}

/// Stays pending until it is opened, from any thread.
#[derive(Clone, Default)]
pub struct Gate(Arc<Mutex<(bool, Option<Waker>)>>);

impl Gate {
    pub async fn wait(self) {
        poll_fn(|task| {
            let mut gate = self.0.lock().unwrap();
            gate.1 = Some(task.waker().clone());
            if std::mem::take(&mut gate.0) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    pub fn open(&self) {
        let mut gate = self.0.lock().unwrap();
        gate.0 = true;
        gate.1.iter().for_each(Waker::wake_by_ref);
    }
}

/// Like `FuturesUnordered`, gives `future` a waker of its own, and polls it only when that is woken.
pub async fn nested<F: Future>(future: F) -> F::Output {
    struct Relay(Gate);

    impl Wake for Relay {
        fn wake(self: Arc<Self>) {
            self.0.open();
        }
    }

    let (gate, mut future) = (Gate::default(), pin!(future));
    let waker = Waker::from(Arc::new(Relay(gate.clone())));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        if gate.0.lock().unwrap().0 {
            ioratio_std::futures::yield_now().await;
        }
        gate.clone().wait().await;
    }
}

/// Waits for all of `futures`, each [nested].
pub async fn all<F: Future>(futures: impl IntoIterator<Item = F>) {
    let mut left: Vec<_> = futures.into_iter().map(|it| Box::pin(nested(it))).collect();
    poll_fn(|task| {
        left.retain_mut(|it| it.as_mut().poll(task).is_pending());
        if left.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
