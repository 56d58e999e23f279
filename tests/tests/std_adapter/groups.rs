//! Groups, over real sockets.

use ioratio_std::*;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use support::net::{ANY_PORT, assert_echoes, assert_echoes_stream, connect};
use support::{PATIENCE, allocations, eventually, through_both_waits};

through_both_waits!(
    round_robin_takes_the_workers_in_turn_and_a_connection_stays,
    least_loaded_picks_the_worker_with_the_fewest_connections,
    reuse_port_gives_every_worker_a_listener_of_its_own,
    a_full_worker_is_passed_over,
    with_all_workers_full_connections_wait_and_none_is_lost_or_leaked,
    a_listeners_limit_is_for_the_whole_group,
    a_worker_that_pauses_its_listener_is_passed_over_until_it_resumes,
    a_listener_that_every_worker_has_closed_is_closed,
    a_dead_worker_is_reported_and_what_waited_for_it_goes_to_the_others,
    a_group_whose_workers_have_all_died_ends,
    a_handler_that_shuts_its_loop_down_takes_the_group_with_it,
    a_second_request_hastens_the_end_of_every_worker,
    a_shutdown_waits_until_a_busy_worker_has_taken_what_was_accepted_for_it,
    connections_that_no_worker_has_room_for_are_reset_and_reported_as_cut,
    a_failed_start_ends_the_group_with_its_error,
    a_listener_has_one_id_in_every_worker_even_after_a_failed_listen,
    handing_connections_over_allocates_on_no_loops_thread,
);

/// An unoptimised build takes long to fill the default pool.
const SMALL: Capacity = Capacity::new().pool_bytes(64 << 10);

/// Greets with its number, then echoes.
#[derive(Default)]
struct Numbered {
    number: u8,
    fails_to_start: bool,
    accepted: Vec<Accepted>,
    closed: usize,
    allocations: usize,
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("this kills the worker, as the test intends");
    }
}

impl Handler for Numbered {
    type State = ();
    type Task = Closure<Self>;
    type Timer = Bomb;

    fn on_start(&mut self, _: &mut Context<Self>) -> Result<(), Error> {
        self.accepted.reserve(1024);
        self.allocations = allocations::counts().calls;
        if self.fails_to_start { Err(Error::Application(7)) } else { Ok(()) }
    }

    fn on_task(&mut self, cx: &mut Context<Self>, task: Closure<Self>) -> Result<(), Error> {
        task.run(self, cx)
    }

    fn on_accept(&mut self, cx: &mut Context<Self>, accepted: Accepted) -> Result<(), Error> {
        self.accepted.push(accepted);
        cx.write(accepted.id(), &[&[self.number]])
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        cx.write_some(id, bytes)
    }

    fn on_close(&mut self, _: &mut Context<Self>, _: Id, _: (), _: Option<Error>) {
        self.closed += 1;
    }

    /// Keeps its connections, so that only their peers or the timeout end them.
    fn on_shutdown(&mut self, _: &mut Context<Self>) -> Result<(), Error> {
        Ok(())
    }

    fn on_terminate(&mut self, _: &mut Context<Self>) {
        self.allocations = allocations::counts().calls - self.allocations;
    }
}

fn group(builder: &Builder, workers: usize) -> Group<Numbered> {
    let numbered = |it: Worker<_>| Numbered { number: it.index() as u8, ..Numbered::default() };
    builder.build_group(workers, numbered).unwrap()
}

struct Running {
    address: SocketAddr,
    listener: Id,
    workers: Vec<Handle<Closure<Numbered>>>,
    acceptor: Handle<()>,
    thread: JoinHandle<Result<Ended<Numbered>, Error>>,
}

impl Running {
    fn new(group: Group<Numbered>) -> Self {
        Self::with(group, &Options::new())
    }

    fn with(mut group: Group<Numbered>, options: &Options) -> Self {
        let listener = group.listen_with(ANY_PORT, options).unwrap();
        let address = group.local_address(listener).unwrap();
        let (workers, acceptor) = (group.handles().to_vec(), group.acceptor().clone());
        Self { address, listener, workers, acceptor, thread: thread::spawn(|| group.run()) }
    }

    /// New clients, one after another, and the workers that they reached.
    fn clients(&self, count: usize) -> (Vec<TcpStream>, Vec<u8>) {
        let client = |_| {
            let stream = connect(self.address);
            let number = greeting(&stream);
            (stream, number)
        };
        (0..count).map(client).unzip()
    }

    /// Acts on a worker, and waits for the end of that turn.
    fn on(&self, worker: usize, act: impl FnOnce(&mut Context<Numbered>) + Send + 'static) {
        let handle = &self.workers[worker];
        let turn = |_: &mut Numbered, cx: &mut Context<Numbered>| {
            act(cx);
            cx.metrics().turns()
        };
        let turn = handle.call(turn).unwrap().wait(PATIENCE).unwrap();
        eventually("the turn is over", || handle.metrics().turns() > turn);
    }

    fn wait_for_connections(&self, counts: &[usize]) {
        let connections = || self.workers.iter().map(|worker| worker.metrics().connections());
        eventually("the connections are counted", || connections().eq(counts.iter().copied()));
    }

    fn end(self) -> (Report, Vec<Option<Numbered>>) {
        self.acceptor.shut_down(Shutdown::NOW);
        let ended = self.thread.join().unwrap().unwrap();
        (ended.report(), ended.into_handlers())
    }
}

fn greeting(mut stream: &TcpStream) -> u8 {
    let mut number = [0];
    stream.read_exact(&mut number).unwrap();
    number[0]
}

fn arm_bomb(cx: &mut Context<Numbered>) {
    cx.schedule(Duration::ZERO, Bomb).unwrap();
}

fn round_robin_takes_the_workers_in_turn_and_a_connection_stays(builder: Builder) {
    let running = Running::new(group(&builder.name("web").capacity(SMALL), 3));
    let (clients, reached) = running.clients(6);
    assert_eq!(reached, [0, 1, 2, 0, 1, 2]);
    assert_echoes_stream(&clients[4], 1 << 20, 1);
    running.wait_for_connections(&[2, 1, 2]);
    running.on(2, |_| assert_eq!(thread::current().name(), Some("web-2")));

    let (report, handlers) = running.end();
    assert_eq!(report.connections_cut(), 5);
    let peers: Vec<_> =
        handlers[1].iter().flat_map(|it| &it.accepted).map(Accepted::peer).collect();
    assert_eq!(peers, [1, 4].map(|client| clients[client].local_addr().ok()));
}

fn least_loaded_picks_the_worker_with_the_fewest_connections(builder: Builder) {
    let mut group = group(&builder.capacity(SMALL), 3);
    group.set_balance(Balance::LeastLoaded);
    let running = Running::new(group);
    let (mut clients, reached) = running.clients(6);
    assert_eq!(reached, [0, 1, 2, 0, 1, 2]);
    drop((clients.remove(4), clients.remove(1)));
    running.wait_for_connections(&[2, 0, 2]);
    assert_eq!(running.clients(3).1, [1, 1, 2]);
    running.end();
}

fn reuse_port_gives_every_worker_a_listener_of_its_own(builder: Builder) {
    if !cfg!(target_os = "linux") {
        return;
    }
    let mut group = group(&builder.capacity(SMALL), 2);
    group.set_balance(Balance::ReusePort);
    let running = Running::new(group);
    let (_clients, reached) = running.clients(64);
    assert!(reached.contains(&0) && reached.contains(&1));
    assert!(running.acceptor.metrics().turns() <= 1, "the acceptor has no part in it");
    running.end();
}

fn a_full_worker_is_passed_over(builder: Builder) {
    let running = Running::new(group(&builder.capacity(SMALL.connections(2)), 3));
    let (mut clients, _) = running.clients(6);
    drop((clients.remove(5), clients.remove(2)));
    running.wait_for_connections(&[2, 2, 0]);
    assert_eq!(running.clients(2).1, [2, 2]);
    running.end();
}

fn with_all_workers_full_connections_wait_and_none_is_lost_or_leaked(builder: Builder) {
    const WAITING: usize = 100;
    let running = Running::new(group(&builder.capacity(SMALL.connections(1)), 2));
    let (held, _) = running.clients(2);
    let waiting: Vec<_> = (0..WAITING).map(|_| connect(running.address)).collect();
    held.iter().for_each(|client| assert_echoes(client, b"still served"));
    running.wait_for_connections(&[1, 1]);
    let turns = running.acceptor.metrics().turns();
    thread::sleep(Duration::from_millis(50));
    assert!(running.acceptor.metrics().turns() < turns + 10, "the acceptor spins");

    for mut client in &waiting {
        client.write_all(b"sent while waiting").unwrap();
        client.shutdown(std::net::Shutdown::Write).unwrap();
    }
    drop(held);
    for mut client in &waiting {
        let mut reply = Vec::new();
        client.read_to_end(&mut reply).unwrap();
        assert_eq!(&reply[1..], b"sent while waiting");
    }
    running.wait_for_connections(&[0, 0]);
    eventually("the acceptor holds nothing", || running.acceptor.metrics().connections() == 0);
    let handlers: Vec<_> = running.end().1.into_iter().flatten().collect();
    assert_eq!(handlers.iter().map(|it| it.accepted.len()).sum::<usize>(), WAITING + 2);
    assert_eq!(handlers.iter().map(|it| it.closed).sum::<usize>(), WAITING + 2);
}

fn a_listeners_limit_is_for_the_whole_group(builder: Builder) {
    let running =
        Running::with(group(&builder.capacity(SMALL), 3), &Options::new().max_connections(2));
    let (mut clients, reached) = running.clients(2);
    assert_eq!(reached, [0, 1]);
    let third = connect(running.address);
    assert_echoes(&clients[0], b"time passes");
    clients.pop();
    assert_eq!(greeting(&third), 1);
    running.end();
}

fn a_worker_that_pauses_its_listener_is_passed_over_until_it_resumes(builder: Builder) {
    let running = Running::new(group(&builder.capacity(SMALL), 2));
    let listener = running.listener;
    running.on(0, move |cx| cx.pause(listener).unwrap());
    assert_eq!(running.clients(3).1, [1, 1, 1]);
    running.on(0, move |cx| cx.resume(listener).unwrap());
    assert_eq!(running.clients(3).1, [0, 1, 0]);
    running.end();
}

fn a_listener_that_every_worker_has_closed_is_closed(builder: Builder) {
    let running = Running::new(group(&builder.capacity(SMALL), 2));
    let listener = running.listener;
    running.on(0, move |cx| cx.close(listener).unwrap());
    let (clients, reached) = running.clients(2);
    assert_eq!(reached, [1, 1]);
    running.on(1, move |cx| cx.close(listener).unwrap());
    eventually("the port is free", || TcpListener::bind(running.address).is_ok());
    assert_echoes(&clients[0], b"connections stay");
    running.end();
}

fn a_dead_worker_is_reported_and_what_waited_for_it_goes_to_the_others(builder: Builder) {
    let mut group = group(&builder.capacity(SMALL), 2);
    let (report, deaths) = mpsc::channel();
    group.on_worker_death(move |worker| report.send(worker).unwrap());
    let running = Running::new(group);
    let (early, _) = running.clients(2);

    // It is held in the very turn in which it dies, while connections are queued for it.
    let ((is_held, held), (release, released)) = (mpsc::channel(), mpsc::channel());
    let die = move |_: &mut Numbered, cx: &mut Context<Numbered>| {
        arm_bomb(cx);
        is_held.send(()).unwrap();
        released.recv().unwrap();
        // Otherwise the next turn would accept ahead of the timer.
        cx.pause(running.listener)
    };
    running.workers[0].call(die).unwrap();
    held.recv_timeout(PATIENCE).unwrap();
    let late: Vec<_> = (0..4).map(|_| connect(running.address)).collect();
    running.wait_for_connections(&[1, 3]);
    release.send(()).unwrap();

    assert_eq!(deaths.recv_timeout(PATIENCE), Ok(0));
    assert_eq!(running.workers[0].loop_state(), LoopState::Terminated);
    assert_eq!(late.iter().map(greeting).collect::<Vec<_>>(), [1; 4]);
    assert_eq!(running.clients(4).1, [1; 4]);
    assert_eq!((&early[0]).read(&mut [0]).unwrap(), 0, "its connections close");
    assert_echoes(&early[1], b"the other serves on");
    let lived: Vec<_> = running.end().1.iter().map(Option::is_some).collect();
    assert_eq!(lived, [false, true]);
}

fn a_group_whose_workers_have_all_died_ends(builder: Builder) {
    let running = Running::new(group(&builder.capacity(SMALL), 2));
    running.on(0, arm_bomb);
    running.workers[0].wait_for_end(PATIENCE).unwrap();
    assert_eq!(running.clients(4).1, [1; 4]);
    running.on(1, arm_bomb);
    assert_eq!(running.thread.join().unwrap().unwrap_err(), Error::Panicked);
}

fn a_handler_that_shuts_its_loop_down_takes_the_group_with_it(builder: Builder) {
    let running = Running::new(group(&builder.capacity(SMALL), 2));
    let (clients, _) = running.clients(1);
    running.on(1, |cx| cx.shut_down(Shutdown::within(Duration::MAX)));
    running.acceptor.wait_for_end(PATIENCE).unwrap();
    eventually("all shut down", || running.workers[0].loop_state() == LoopState::ShuttingDown);
    assert_echoes(&clients[0], b"under way");
    drop(clients);
    assert_eq!(running.thread.join().unwrap().unwrap().report(), Report::default());
}

fn a_second_request_hastens_the_end_of_every_worker(builder: Builder) {
    let running = Running::new(group(&builder.capacity(SMALL), 2));
    let _clients = running.clients(2);
    running.workers[0].shut_down(Shutdown::within(Duration::MAX));
    running.acceptor.wait_for_end(PATIENCE).unwrap();
    running.on(1, |cx| cx.shut_down(Shutdown::NOW));
    let report = running.thread.join().unwrap().unwrap().report();
    assert_eq!((report.timed_out(), report.connections_cut()), (true, 2));
}

/// Has the acceptor take `count` clients while the only worker is held up, and then begins a shutdown.
fn shut_down_behind_a_busy_worker(builder: &Builder, count: usize) -> (Running, Vec<TcpStream>) {
    let running = Running::new(group(builder, 1));
    // The acceptor starts only after the first turn.
    running.on(0, |_| {});
    let ((has_begun, begun), (release, held)) = (mpsc::channel(), mpsc::channel::<()>());
    let hold =
        move |_: &mut Numbered, _: &mut Context<Numbered>| _ = (has_begun.send(()), held.recv());
    let _receipt = running.workers[0].call(hold).unwrap();
    begun.recv().unwrap();
    let clients = Vec::from_iter((0..count).map(|_| connect(running.address)));
    // Each leaves its slot in the acceptor with a close.
    eventually("all are accepted", || {
        running.acceptor.metrics().closes(Some(Error::Closed)) == count as u64
    });
    running.acceptor.shut_down(Shutdown::within(Duration::MAX));
    eventually("the listener has closed", || TcpListener::bind(running.address).is_ok());
    drop(release);
    (running, clients)
}

fn a_shutdown_waits_until_a_busy_worker_has_taken_what_was_accepted_for_it(builder: Builder) {
    let (running, clients) = shut_down_behind_a_busy_worker(&builder.capacity(SMALL), 40);
    clients.into_iter().for_each(|client| assert_eq!(greeting(&client), 0));
    assert_eq!(running.thread.join().unwrap().unwrap().report(), Report::default());
}

fn connections_that_no_worker_has_room_for_are_reset_and_reported_as_cut(builder: Builder) {
    let (running, clients) =
        shut_down_behind_a_busy_worker(&builder.capacity(SMALL.connections(2)), 5);
    running.acceptor.wait_for_end(PATIENCE).unwrap();
    // Wine cannot show a reset.
    #[cfg(unix)]
    for mut client in &clients[2..] {
        assert_eq!(client.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
    }
    drop(clients);
    assert_eq!(running.thread.join().unwrap().unwrap().report().connections_cut(), 3);
}

fn a_failed_start_ends_the_group_with_its_error(builder: Builder) {
    let third_fails =
        |it: Worker<_>| Numbered { fails_to_start: it.index() == 2, ..Numbered::default() };
    let group = builder.build_group(3, third_fails).unwrap();
    assert_eq!(group.run().unwrap_err(), Error::Application(7));

    let none = builder.build_group(0, third_fails).unwrap_err();
    assert_eq!(none.to_string(), "the setting `workers` must be at least 1");
}

fn a_listener_has_one_id_in_every_worker_even_after_a_failed_listen(builder: Builder) {
    let mut group = group(&builder.capacity(SMALL), 2);
    let taken = TcpListener::bind(ANY_PORT).unwrap();
    let first = taken.local_addr().unwrap();
    assert_eq!(group.listen(first), Err(Error::AddressInUse));
    let adopted = group.adopt_listener(taken.into(), &Options::new()).unwrap();
    let running = Running::new(group);
    let (listener, second) = (running.listener, running.address);
    let _clients = [first, first, second, second].map(|address| {
        let client = connect(address);
        greeting(&client);
        client
    });
    running.on(1, move |cx| assert_eq!(cx.local_address(listener), Ok(second)));
    for handler in running.end().1.into_iter().flatten() {
        let listeners: Vec<_> = handler.accepted.iter().map(Accepted::listener).collect();
        assert_eq!(listeners, [adopted, listener]);
    }
}

fn handing_connections_over_allocates_on_no_loops_thread(builder: Builder) {
    // The acceptor's thread allocates to start and join the others, so compare two runs.
    let acceptor_allocations = |clients: usize| {
        let mut group = group(&builder.clone().capacity(SMALL.connections(2)), 2);
        let listener = group.listen(ANY_PORT).unwrap();
        let (address, acceptor) =
            (group.local_address(listener).unwrap(), group.acceptor().clone());
        let load = thread::spawn(move || {
            let clients: Vec<_> = (0..clients).map(|_| connect(address)).collect();
            clients.iter().for_each(|it| it.shutdown(std::net::Shutdown::Write).unwrap());
            clients.iter().for_each(|it| _ = greeting(it));
            acceptor.shut_down(Shutdown::default());
        });
        let before = allocations::counts().calls;
        let ended = group.run().unwrap();
        let calls = allocations::counts().calls - before;
        load.join().unwrap();
        assert!(ended.into_handlers().iter().flatten().all(|worker| worker.allocations == 0));
        calls
    };
    if cfg!(target_os = "linux") {
        // The slack is for what std sets up when a thread first blocks.
        assert!(acceptor_allocations(100) <= acceptor_allocations(1) + 4);
    }
}

#[cfg(unix)]
#[test]
fn a_group_serves_a_unix_socket_and_removes_its_file() {
    let path = std::env::temp_dir().join(format!("ioratio-group-{}", std::process::id()));
    let mut group = group(&Builder::new(), 2);
    group.listen(Endpoint::Unix(path.to_str().unwrap())).unwrap();
    let running = Running::new(group);
    for expected in [0, 1, 0] {
        let mut number = [9];
        let mut client = std::os::unix::net::UnixStream::connect(&path).unwrap();
        client.read_exact(&mut number).unwrap();
        assert_eq!(number, [expected]);
    }
    running.end();
    assert!(!path.exists());
}
