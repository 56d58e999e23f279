//! The HTTP handler. It is the same on one loop and in a group.

mod date;
mod fields;
mod request;
mod response;
mod route;

use self::request::Request;
use self::response::{Client, Sleep};
use self::route::{Route, route};
use ioratio_std::{
    Accepted, BlockingPool, Context, Error, Handle, Handler, Id, LoopState, Prometheus,
};
use std::thread;
use std::time::{Duration, Instant};

const HELLO: &[u8] = b"Hello from ioratio\n";
const BUSY_TASKS: usize = 128;

pub struct Http {
    pub pool: BlockingPool,
    /// Every loop of the server, and which of them is this handler's.
    pub loops: Vec<Handle<Task>>,
    pub own: usize,
    pub busy_task_cost: Option<Duration>,
}

pub enum Task {
    /// Burns this much time, and submits itself again.
    Busy(Duration),
    /// This client's sleep is over.
    Slept(Id),
}

impl Handler for Http {
    type State = Client;
    type Task = Task;
    type Timer = ();

    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        if let Some(cost) = self.busy_task_cost {
            (0..BUSY_TASKS).try_for_each(|_| cx.submit(Task::Busy(cost)))?;
        }
        Ok(())
    }

    fn on_task(&mut self, cx: &mut Context<Self>, task: Task) -> Result<(), Error> {
        match task {
            Task::Busy(cost) if cx.loop_state() == LoopState::Running => {
                let start = Instant::now();
                while start.elapsed() < cost {}
                cx.submit(task)?;
            }
            Task::Busy(_) => {}
            Task::Slept(id) => end_sleep(cx, id),
        }
        Ok(())
    }

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<Client, Error> {
        Ok(Client::default())
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        client: &mut Client,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        let Some(mut request) = request::parse(bytes, &mut client.scanned) else { return Ok(0) };
        // In a shutdown the client learns from the response that this one was the last.
        request.manner.keeps_alive &= cx.loop_state() == LoopState::Running;
        match self.respond(cx, id, client, &request) {
            // The request is offered again once there is room.
            Err(Error::Full) => return Ok(0),
            result => result?,
        }
        client.closes_after_response |= !request.manner.keeps_alive;
        if client.is_under_way() || client.closes_after_response {
            client.send_rest(cx, id)?;
        }
        Ok(request.len)
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        client: &mut Client,
        writable: bool,
    ) -> Result<(), Error> {
        if writable && client.is_under_way() {
            client.send_rest(cx, id)?;
        }
        Ok(())
    }
}

impl Http {
    /// Begins the response. After [`Error::Full`] nothing has been done.
    #[inline]
    fn respond(
        &self,
        cx: &mut Context<Self>,
        id: Id,
        client: &mut Client,
        request: &Request,
    ) -> Result<(), Error> {
        let manner = request.manner;
        let (status, body, streamed): (_, &[u8], _) = match request.path.and_then(route) {
            Ok(Route::Hello) => ("200 OK", HELLO, 0),
            Ok(Route::Bytes(count)) => ("200 OK", b"", count),
            Err(status) => (status, b"", 0),
            Ok(Route::Sleep(time)) if self.start_sleep(id, time) => {
                client.sleep = Some(Sleep { manner, is_over: false });
                return Ok(());
            }
            Ok(Route::Sleep(_)) => ("503 Service Unavailable", b"", 0),
            Ok(Route::Metrics) => {
                // It is streamed, since with many workers it outgrows a small pool.
                let text = self.metrics();
                client.begin(cx, id, manner, "200 OK", b"", text.len() as u64)?;
                client.text = manner.wants_body.then_some(text);
                return Ok(());
            }
        };
        client.begin(cx, id, manner, status, body, streamed)
    }

    #[cold]
    fn start_sleep(&self, id: Id, time: Duration) -> bool {
        let sleep = move || thread::sleep(time);
        self.pool.submit_for(&self.loops[self.own], id, sleep, move |_| Task::Slept(id)).is_ok()
    }

    #[cold]
    fn metrics(&self) -> Box<str> {
        let snapshot: Vec<_> = self.loops.iter().map(|it| (it.name(), it.metrics())).collect();
        Prometheus::new(snapshot.iter().copied()).to_string().into()
    }
}

fn end_sleep(cx: &mut Context<Http>, id: Id) {
    // The client may have left.
    let _ = cx.with_state(id, |cx, client| {
        client.sleep = client.sleep.map(|sleep| Sleep { is_over: true, ..sleep });
        client.send_rest(cx, id).or_else(|error| cx.close_with(id, error))
    });
}
