//! The probe's ends as futures: a reader and a writer for each stream.

use super::probe::{End, Probe};
use super::subject::{Opening, Order, Subject};
use ioratio_core::futures::{Executor, FutureStorage, JoinHandle, Runtime, State, Stream};
use ioratio_core::futures::{ReadHalf, WriteHalf};
use ioratio_std::{Accepted, Context, Endpoint, Error, Flag, Handler, Id, Options, Wrapper};
use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::future::{pending, poll_fn};
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};
use support::chip::leak;

const CHUNK: usize = 4096;

/// What a case has asked of an end's futures.
#[derive(Default)]
pub struct Orders {
    /// How many of the unsent bytes a whole write has accepted. A close still sends those.
    promised: usize,
    datagram: Option<(Vec<u8>, SocketAddr)>,
    wants_drain: bool,
    is_paused: bool,
    ends_output: bool,
    closes: bool,
    has_hung_up: bool,
    /// The futures have let go of the connection, and it had closed with this cause.
    gone: Option<Option<Error>>,
    wakers: Vec<Waker>,
}

#[derive(Default)]
struct Shared {
    probe: Probe,
    accepted: BTreeMap<Id, Accepted>,
}

pub struct Awaiting {
    executor: Executor,
    /// The case has the probe between turns, and the futures have it during one.
    probe: Option<Probe>,
    shared: Rc<RefCell<Shared>>,
    listeners: Vec<Option<JoinHandle<()>>>,
    has_news: bool,
}

impl Wrapper for Awaiting {
    type Inner = Executor;

    fn inner(&mut self) -> &mut Executor {
        &mut self.executor
    }

    fn on_accept(&mut self, cx: &mut Context<Executor>, new: Accepted) -> Result<State, Error> {
        self.shared.borrow_mut().accepted.insert(new.id(), new);
        self.executor.on_accept(cx, new)
    }

    fn on_hang_up(
        &mut self,
        cx: &mut Context<Executor>,
        id: Id,
        state: &mut State,
    ) -> Result<(), Error> {
        for end in self.shared.borrow_mut().probe.ends.iter_mut().filter(|it| it.id == Some(id)) {
            end.orders.has_hung_up = true;
            end.orders.wakers.drain(..).for_each(Waker::wake);
        }
        self.executor.on_hang_up(cx, id, state)
    }

    fn on_close(&mut self, cx: &mut Context<Executor>, id: Id, state: State, cause: Option<Error>) {
        for end in self.shared.borrow_mut().probe.ends.iter_mut().filter(|it| it.id == Some(id)) {
            end.orders.gone = Some(cause);
            end.orders.wakers.drain(..).for_each(Waker::wake);
        }
        self.executor.on_close(cx, id, state, cause);
        self.has_news = true;
    }
}

impl Subject for Awaiting {
    fn new() -> Self {
        // The cases wake futures only between turns, and `before_turn` passes that on.
        let executor = Executor::with_storage(leak(FutureStorage::<48, 2048, 24>::new()), || {});
        Self {
            executor,
            probe: None,
            shared: Rc::default(),
            listeners: Vec::new(),
            has_news: false,
        }
    }

    fn probe(&mut self) -> &mut Probe {
        self.probe.get_or_insert_with(|| std::mem::take(&mut self.shared.borrow_mut().probe))
    }

    fn open(&mut self, _: &mut Context<Self>, opening: Opening) {
        let (runtime, shared) = (self.executor.runtime(), self.shared.clone());
        let mut place = || Place { runtime, shared: shared.clone(), end: self.probe().add(None) };
        match opening {
            Opening::Listen(address, options) => {
                let accepting = Box::pin(accept_all(runtime, shared, address, options));
                self.listeners.push(Some(runtime.spawn(accepting).unwrap()));
            }
            Opening::Connect(to, options) => spawn(runtime, place().connect(to, options)),
            Opening::Bind(address) => spawn(runtime, place().serve_datagrams(address)),
            Opening::Resolve(_) => unreachable!("a future looks names up only to connect"),
        }
        self.has_news = true;
    }

    fn order(&mut self, _: &mut Context<Self>, end: usize, order: Order) -> Result<(), Error> {
        self.has_news = true;
        let End { orders, unsent, .. } = &mut self.probe().ends[end];
        match order {
            Order::Pump => {}
            Order::Write(_) if !unsent.is_empty() => return Err(Error::Full),
            Order::Write(slices) => {
                unsent.extend(slices.concat());
                orders.promised = unsent.len();
            }
            Order::SendTo(bytes, receiver) => orders.datagram = Some((bytes.to_vec(), receiver)),
            Order::WatchDrain => orders.wants_drain = true,
            Order::Pause => orders.is_paused = true,
            Order::Resume => orders.is_paused = false,
            Order::EndOutput => orders.ends_output = true,
            Order::Close => {
                unsent.truncate(orders.promised);
                orders.closes = true;
            }
        }
        orders.wakers.drain(..).for_each(Waker::wake);
        Ok(())
    }

    fn close_listener(&mut self, _: &mut Context<Self>, listener: usize) {
        self.listeners[listener].take().unwrap().cancel();
        self.has_news = true;
    }

    fn before_turn(&mut self, cx: &mut Context<Self>) {
        if let Some(probe) = self.probe.take() {
            self.shared.borrow_mut().probe = probe;
        }
        if std::mem::take(&mut self.has_news) {
            Handler::on_flag(self, cx, Flag::new(0).unwrap()).unwrap();
        }
    }
}

fn spawn(runtime: Runtime, future: impl Future<Output = ()> + 'static) {
    runtime.spawn(Box::pin(future)).unwrap();
}

async fn accept_all(runtime: Runtime, shared: Rc<RefCell<Shared>>, at: SocketAddr, how: Options) {
    let mut listener = runtime.listen_with(at, &how).unwrap();
    shared.borrow_mut().probe.listeners.push((None, listener.local_address().unwrap()));
    loop {
        let stream = match listener.accept().await {
            Err(Error::Closed) => return,
            accepted => accepted.unwrap(),
        };
        let Shared { probe, accepted } = &mut *shared.borrow_mut();
        let end = probe.add_accepted(accepted[&stream.id()]);
        spawn(runtime, Place { runtime, shared: shared.clone(), end }.serve(stream));
    }
}

/// One end of the probe, as its futures reach it.
#[derive(Clone)]
struct Place {
    runtime: Runtime,
    shared: Rc<RefCell<Shared>>,
    end: usize,
}

impl Place {
    fn end(&self) -> RefMut<'_, End> {
        RefMut::map(self.shared.borrow_mut(), |shared| &mut shared.probe.ends[self.end])
    }

    /// Drops `future` in mid-wait if an order makes `stops` true.
    async fn unless<F: Future>(
        &self,
        stops: impl Fn(&End) -> bool,
        future: F,
    ) -> Option<F::Output> {
        let mut future = pin!(future);
        poll_fn(|task| {
            let mut end = self.end();
            if stops(&end) {
                return Poll::Ready(None);
            } else if !end.orders.wakers.iter().any(|it| it.will_wake(task.waker())) {
                end.orders.wakers.push(task.waker().clone());
            }
            drop(end);
            future.as_mut().poll(task).map(Some)
        })
        .await
    }

    async fn until(&self, holds: impl Fn(&End) -> bool) {
        self.unless(holds, pending::<()>()).await;
    }

    async fn connect(self, endpoint: Endpoint<'static>, options: Options) {
        match self.runtime.connect_with(endpoint, &options).await {
            Ok(stream) => {
                self.end().id = Some(stream.id());
                self.end().connects += 1;
                self.serve(stream).await;
            }
            Err(error) => self.end().closes.push(Some(error)),
        }
    }

    /// The cause that is recorded is the one that the futures were told, if they were told one.
    async fn serve(self, stream: Stream) {
        let (input, output) = stream.split();
        let writing = self.runtime.spawn(Box::pin(self.clone().write(output))).unwrap();
        let told = self.read(input).await.or(writing.await.unwrap());
        self.until(|end| end.orders.gone.is_some()).await;
        let cause = self.end().orders.gone.flatten();
        assert!(told.is_none() || told == cause, "told {told:?} of a close with {cause:?}");
        self.end().closes.push(cause);
    }

    async fn read(&self, mut input: ReadHalf) -> Option<Error> {
        let (mut buffer, mut held) = (vec![0; CHUNK], Vec::new());
        while !self.end().orders.closes {
            let stops = |end: &End| end.orders.is_paused || end.orders.closes;
            match self.unless(stops, input.read(&mut buffer)).await {
                None => self.until(|end| !end.orders.is_paused || end.orders.closes).await,
                Some(Ok(0)) => {
                    self.end().rests.push(held);
                    break;
                }
                Some(Ok(count)) => {
                    held.extend(&buffer[..count]);
                    while let taken @ 1.. = self.end().take_frames(&held) {
                        held.drain(..taken);
                    }
                }
                Some(Err(error)) => return Some(error),
            }
        }
        None
    }

    async fn write(self, mut output: WriteHalf) -> Option<Error> {
        let is_over = |it: &Orders| it.ends_output || it.closes || it.has_hung_up;
        loop {
            self.until(|it| !it.unsent.is_empty() || it.orders.wants_drain || is_over(&it.orders))
                .await;
            let chunk = {
                let end = self.end();
                let front = end.unsent.as_slices().0;
                front[..front.len().min(4 * CHUNK)].to_vec()
            };
            if !chunk.is_empty() {
                match self.unless(|end| end.unsent.is_empty(), output.write(&chunk)).await {
                    Some(Ok(count)) => {
                        let mut end = self.end();
                        end.unsent.drain(..count);
                        end.orders.promised = end.orders.promised.saturating_sub(count);
                    }
                    Some(Err(error)) => return Some(error),
                    None => {}
                }
            } else if std::mem::take(&mut self.end().orders.wants_drain) {
                output.drain().await.unwrap();
                self.end().drains += 1;
            } else {
                return None;
            }
        }
    }

    async fn serve_datagrams(self, address: SocketAddr) {
        let socket = self.runtime.bind(address).unwrap();
        self.end().address = socket.local_address().ok();
        let has_order = |end: &End| end.orders.datagram.is_some() || end.orders.closes;
        while !self.end().orders.closes {
            let datagram = self.end().orders.datagram.take();
            if let Some((bytes, receiver)) = datagram {
                let sent = socket.send_to(&bytes, receiver).await;
                self.end().sent = Some(sent);
            }
            self.until(|end| !end.orders.is_paused || has_order(end)).await;
            let mut buffer = vec![0; self.shared.borrow().probe.datagram_bytes.unwrap_or(CHUNK)];
            let stops = |end: &End| end.orders.is_paused || has_order(end);
            // An error concerns one peer, and the cases check that the socket outlives it.
            if let Some(Ok(it)) = self.unless(stops, socket.receive(&mut buffer)).await {
                self.end().datagrams.push((it.bytes().to_vec(), it.sender(), it.is_truncated()));
            }
        }
        self.end().closes.push(None);
    }
}
