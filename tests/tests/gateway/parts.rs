//! Other handlers and futures on the bus, and a loop that they hold up.

use crate::frames::*;
use crate::rig::*;
use ioratio_gateway::{Answer, Caller, Gateway, Request, Tables};
use ioratio_std::futures::{Executor, Runtime};
use ioratio_std::sim::{SerialLine, Simulation};
use ioratio_std::{Capacity, Context, Error, Handler};
use std::sync::mpsc::{Receiver, channel};

/// Keeps its answers. Each `N` is a part with a task type of its own.
#[derive(Default)]
struct Asker<const N: usize>(Vec<(u16, Vec<u8>)>);

struct For<const N: usize>(Answer);

impl<const N: usize> From<Answer> for For<N> {
    fn from(answer: Answer) -> Self {
        Self(answer)
    }
}

impl<const N: usize> Handler for Asker<N> {
    type State = ();
    type Task = For<N>;
    type Timer = ();

    fn on_task(&mut self, _: &mut Context<Self>, For(answer): For<N>) -> Result<(), Error> {
        self.0.push((answer.tag(), answer.message().to_vec()));
        Ok(())
    }
}

struct Shared {
    sim: Simulation<(Gateway<'static, Request>, Asker<1>, Asker<2>, Executor)>,
    line: SerialLine,
}

impl Shared {
    fn new(capacity: Capacity) -> Self {
        let gateway = Gateway::shared(SETTINGS, Box::leak(Box::new(Tables::<QUEUE>::new())));
        let parts = (gateway, Asker::default(), Asker::default(), Executor::new());
        let mut sim = SETUP.capacity(capacity).build(parts).unwrap();
        let line = sim.serial_line("bus");
        sim.context().part::<0, _>(|cx| cx.listen(ADDRESS)).unwrap();
        sim.run_for(ms(100) + TIMEOUT * SETTLING_TIMEOUTS);
        Self { sim, line }
    }

    fn ask<const N: usize>(&mut self, tag: u16, message: &[u8]) {
        let request = Request::new::<For<N>>(tag, message).unwrap();
        self.sim.context().part::<1, _>(|cx| cx.submit_to(request).unwrap());
        self.sim.run_for(ms(0));
        self.sim.settle();
    }

    fn spawn<F: Future<Output: 'static> + 'static>(
        &mut self,
        make: impl FnOnce(Runtime) -> F,
    ) -> Receiver<F::Output> {
        let (runtime, (sender, receiver)) = (self.sim.handler().3.runtime(), channel());
        let future = make(runtime);
        assert!(runtime.spawn(async move { sender.send(future.await) }).is_ok());
        self.sim.settle();
        receiver
    }

    /// Replies to this many requests as a healthy device. Returns their units.
    fn serve(&mut self, count: usize) -> Vec<u8> {
        let mut serve = || {
            self.sim.run_until(|_| self.line.available() == 8);
            let request = self.line.take();
            self.line.send(&rtu(&reply(&request[..6])));
            request[0]
        };
        let units = (0..count).map(|_| serve()).collect();
        self.sim.run_for(ms(10));
        units
    }
}

fn caller() -> &'static Caller {
    Box::leak(Box::default())
}

#[test]
fn handlers_futures_and_clients_take_turns_and_get_their_own_answers() {
    let mut rig = Shared::new(Capacity::new());
    let client = rig.sim.connect(ADDRESS);
    (0..3).for_each(|n| rig.ask::<1>(n, &read(1, n, 1)));
    (0..2).for_each(|n| rig.ask::<2>(n, &read(2, n, 1)));
    let values = rig.spawn(async |runtime| {
        let (caller, mut values) = (caller(), Vec::new());
        for address in [30, 40] {
            values.extend(caller.call(runtime, &read(3, address, 2)).await.unwrap().registers());
        }
        values
    });
    client.send(&tcp(9, &read(4, 0, 1)).repeat(2));

    assert_eq!(rig.serve(9), [1, 2, 3, 4, 1, 2, 3, 4, 1]);
    let due = |unit, count| (0..count).map(|n| (n, reply(&read(unit, n, 1)))).collect::<Vec<_>>();
    let (_, Asker(first), Asker(second), _) = rig.sim.handler();
    assert_eq!((first, second), (&due(1, 3), &due(2, 2)));
    assert_eq!(values.try_recv(), Ok(vec![30, 31, 40, 41]));
    assert_eq!(client.take(), tcp(9, &reply(&read(4, 0, 1))).repeat(2));
}

#[test]
fn a_crowd_of_clients_leaves_room_for_a_part_and_a_greedy_part_for_a_client() {
    let mut rig = Shared::new(Capacity::new());
    let crowd: Vec<_> = (0..QUEUE * 2).map(|_| rig.sim.connect(ADDRESS)).collect();
    crowd.iter().for_each(|client| client.send(&tcp(1, &read(4, 0, 1))));
    rig.sim.run_for(ms(1));
    rig.ask::<1>(0, &read(1, 0, 1));
    assert!(rig.serve(QUEUE * 2 + 1)[..QUEUE].contains(&1));

    (1..=QUEUE as u16).for_each(|n| rig.ask::<2>(n, &read(2, 0, 1)));
    crowd[0].send(&tcp(1, &read(4, 0, 1)));
    assert_eq!(rig.serve(QUEUE / 2 + 1)[..3], [2, 4, 2]);
    let answers = &rig.sim.handler().2.0;
    assert_eq!(answers.len(), QUEUE);
    assert_eq!(answers.iter().filter(|(_, answer)| *answer == [2, 0x83, 0x06]).count(), QUEUE / 2);
}

#[test]
fn answers_wait_for_a_full_task_queue() {
    let mut rig = Shared::new(Capacity::new().tasks(1));
    (0..4).for_each(|n| rig.ask::<1>(n, &read(1, 0, 1)));
    rig.line.unplug();
    rig.sim.run_for(ms(20));
    let due: Vec<_> = (0..4).map(|n| (n, vec![1, 0x83, NO_PATH])).collect();
    assert_eq!(rig.sim.handler().1.0, due);
}

#[test]
fn an_answer_for_a_part_that_is_not_there_holds_nobody_up() {
    let mut rig = Shared::new(Capacity::new());
    (0..2).for_each(|n| rig.ask::<3>(n, &read(3, 0, 1)));
    rig.ask::<1>(0, &read(1, 0, 1));
    assert_eq!(rig.serve(3), [3, 1, 3]);
    assert_eq!(rig.sim.handler().1.0.len(), 1);
}

#[test]
fn a_call_that_is_given_up_is_not_sent_and_its_reply_reaches_no_later_call() {
    let mut rig = Shared::new(Capacity::new());
    let answer = rig.spawn(async |runtime| {
        let caller = caller();
        // The first is on the bus when it is given up, and the second still waits.
        for request in [read(1, 10, 1), write(1, 0, 0)] {
            assert!(runtime.timeout(ms(1), caller.call(runtime, &request)).await.is_err());
        }
        caller.call(runtime, &read(1, 20, 1)).await.unwrap().registers().next()
    });
    assert_eq!(rig.serve(2), [1, 1]);
    assert_eq!((answer.try_recv(), rig.line.available()), (Ok(Some(20)), 0));
}

#[test]
fn a_caller_refuses_a_second_call_and_a_message_that_is_none() {
    let (mut rig, caller) = (Shared::new(Capacity::new()), caller());
    for message in [vec![1], vec![1; 255]] {
        let refusal = rig.spawn(async move |runtime| caller.call(runtime, &message).await);
        assert_eq!(refusal.try_recv(), Ok(Err(Error::InvalidArgument)));
    }
    let [first, second] = [(); 2]
        .map(|()| rig.spawn(async move |runtime| caller.call(runtime, &read(9, 0, 1)).await));
    rig.sim.run_for(TIMEOUT * 2);
    assert_eq!(second.try_recv(), Ok(Err(Error::Busy)));
    assert_eq!(first.try_recv().unwrap().unwrap().exception(), Some(NO_RESPONSE));
}
