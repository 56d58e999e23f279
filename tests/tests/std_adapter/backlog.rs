//! When a reply leaves, if tasks are waiting too.

use crate::fixture::turn_until;
use ioratio_std::{Accepted, Builder, Context, Error, Handler, Id};
use std::io::{Read, Write};
use std::time::Duration;
use support::net::{ANY_PORT, connect};

/// Echoes, and has the next task note how much of the reply is still queued.
#[derive(Default)]
struct Server {
    is_busy: bool,
    answered: Option<Id>,
    queued_during_task: Option<usize>,
}

impl Handler for Server {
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
        self.answered = Some(id);
        cx.submit(())?;
        cx.write_some(id, bytes)
    }

    fn on_task(&mut self, cx: &mut Context<Self>, (): ()) -> Result<(), Error> {
        if let Some(id) = self.answered.take() {
            self.queued_during_task = Some(cx.queued_bytes(id));
        }
        if self.is_busy {
            // A sleep is never shorter, so the phase is long on any machine.
            std::thread::sleep(Duration::from_micros(200));
            cx.submit(())?;
        }
        Ok(())
    }
}

fn queued_during_the_task_after_a_request(is_busy: bool) -> usize {
    // With no debt allowed, every turn has its task phase.
    let config = ioratio_std::Config::new().max_debt(Duration::ZERO);
    let server = Server { is_busy, ..Server::default() };
    let mut event_loop = Builder::new().config(config).build(server).unwrap();
    let mut cx = event_loop.context();
    let listener = cx.listen(ANY_PORT).unwrap();
    let address = cx.local_address(listener).unwrap();
    cx.submit(()).unwrap();
    event_loop.turn(Duration::ZERO);

    let mut client = connect(address);
    client.write_all(b"ping").unwrap();
    turn_until(&mut event_loop, |it| it.queued_during_task.is_some());
    let mut reply = [0; 4];
    client.read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"ping");
    event_loop.handler().queued_during_task.unwrap()
}

#[test]
fn a_reply_does_not_wait_behind_a_backlog_of_tasks() {
    assert_eq!(queued_during_the_task_after_a_request(true), 0);
}

#[test]
fn with_no_backlog_a_reply_waits_for_what_a_task_may_add() {
    assert_eq!(queued_during_the_task_after_a_request(false), 4);
}
