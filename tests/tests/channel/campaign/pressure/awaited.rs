//! The crowd's service as futures: each reads one stream, and they take turns at writing.

use ioratio_std::futures::{Stream, WriteHalf, spawn};
use ioratio_std::{Error, Id};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

/// What to do with the start of a connection's input.
pub struct Message {
    pub taken: usize,
    pub target: Id,
    pub bytes: Vec<u8>,
}

/// It is given the clients, the connection and its input.
pub type Router = Box<dyn Fn(&[Id], Id, &[u8]) -> Option<Message>>;

#[derive(Default)]
pub struct Exchange {
    pub router: RefCell<Option<Router>>,
    pub input_limit: Cell<usize>,
    clients: RefCell<Vec<Id>>,
    outputs: RefCell<BTreeMap<Id, Rc<Output>>>,
}

/// A stream's output, which futures get in the order in which they asked.
struct Output {
    half: Cell<Option<WriteHalf>>,
    queue: RefCell<VecDeque<Waker>>,
}

impl Output {
    async fn write_all(&self, bytes: &[u8]) -> Result<(), Error> {
        let mut half = poll_fn(|task| {
            let mut queue = self.queue.borrow_mut();
            if !queue.iter().any(|it| it.will_wake(task.waker())) {
                queue.push_back(task.waker().clone());
            }
            let is_first = queue[0].will_wake(task.waker());
            if is_first { Poll::Ready(self.half.take().unwrap()) } else { Poll::Pending }
        })
        .await;
        let written = half.write_all(bytes).await;
        self.half.set(Some(half));
        let mut queue = self.queue.borrow_mut();
        queue.pop_front();
        queue.front().into_iter().for_each(Waker::wake_by_ref);
        written
    }
}

impl Exchange {
    pub fn add_client(self: Rc<Self>, stream: Stream) {
        self.clients.borrow_mut().push(stream.id());
        spawn(self.serve(stream)).unwrap();
    }

    /// The campaigns judge by the causes of the closes, so an error needs no report.
    pub async fn serve(self: Rc<Self>, stream: Stream) {
        let (id, (mut input, half)) = (stream.id(), stream.split());
        let output = Output { half: Cell::new(Some(half)), queue: RefCell::default() };
        self.outputs.borrow_mut().insert(id, Rc::new(output));
        let (mut buffer, mut len) = (vec![0; self.input_limit.get()], 0);
        // A full buffer reads as the end, which turns away a frame that is too long.
        'input: while let Ok(count @ 1..) = input.read(&mut buffer[len..]).await {
            len += count;
            while let Some(message) = self.route(id, &buffer[..len]) {
                let target = self.outputs.borrow().get(&message.target).cloned();
                let Some(target) = target else { break 'input };
                if target.write_all(&message.bytes).await.is_err() {
                    break 'input;
                }
                buffer.copy_within(message.taken..len, 0);
                len -= message.taken;
            }
        }
        self.outputs.borrow_mut().remove(&id);
    }

    fn route(&self, id: Id, bytes: &[u8]) -> Option<Message> {
        self.router.borrow().as_ref()?(&self.clients.borrow(), id, bytes)
    }
}
