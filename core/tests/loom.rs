//! The real wake-up and shutdown code, under every interleaving that `loom` can find.
//!
//! Run with `.ci/background.d/loom`. A lost wake-up leaves the loop asleep for ever, which `loom`
//! reports as a deadlock.

#![cfg(ioratio_loom)]

use core::any::Any;
use ioratio_core::port::*;
use ioratio_core::*;
use loom::sync::{Condvar, Mutex};
use loom::thread;
use std::sync::Arc;

/// What an operating system gives: a lock, and a wake-up that lasts until the next wait.
struct Shared<T = u8> {
    queue: Mutex<InboxQueue<heapless::Deque<T, 2>>>,
    signals: InboxSignals,
    woken: Mutex<bool>,
    condvar: Condvar,
}

impl<T> Shared<T> {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            queue: Mutex::new(InboxQueue::new(heapless::Deque::new())),
            signals: InboxSignals::new(),
            woken: Mutex::new(false),
            condvar: Condvar::new(),
        })
    }
}

impl<T> Supervisor for Shared<T> {}

impl<T: 'static> AnyInbox for Shared<T> {
    type Task = T;
    type Queue = heapless::Deque<T, 2>;

    fn signals(&self) -> &InboxSignals {
        &self.signals
    }

    fn lock<R>(&self, access: impl FnOnce(&mut InboxQueue<Self::Queue>) -> R) -> R {
        access(&mut self.queue.lock().unwrap())
    }

    fn wake(&self) {
        *self.woken.lock().unwrap() = true;
        self.condvar.notify_one();
    }
}

/// Its clock stands still, so no deadline comes to the rescue.
struct Sleeper<T>(Arc<Shared<T>>);

impl<T> Clock for Sleeper<T> {
    fn now(&self) -> Instant {
        Instant::ZERO
    }
}

impl<T: 'static> Transport for Sleeper<T> {}

impl<T: 'static> Selector for Sleeper<T> {
    fn select(&mut self, selection: &mut Selection<'_>) -> Result<Selected, Error> {
        let mut woken = self.0.woken.lock().unwrap();
        while selection.wait() != Wait::Poll && !*woken {
            woken = self.0.condvar.wait(woken).unwrap();
        }
        *woken = false;
        Ok(Selected::Normally)
    }

    fn attach(&mut self, _: Key, _: &mut dyn Any) -> Result<(), Error> {
        Err(Error::Unsupported)
    }

    fn set_interest(&mut self, _: Key, _: Interest, _: Interest) -> Result<(), Error> {
        Err(Error::Unsupported)
    }

    fn detach(&mut self, _: Key) {}
}

/// Notes tasks, and flags as 0. It shuts down once it has seen `stop_after` of them.
struct Recorder {
    seen: Vec<u8>,
    stop_after: usize,
}

impl Handler for Recorder {
    type State = ();
    type Task = u8;
    type Timer = ();

    fn on_task(&mut self, cx: &mut Context<Self>, task: u8) -> Result<(), Error> {
        self.seen.push(task);
        if self.seen.len() == self.stop_after {
            cx.shut_down(Shutdown::NOW);
        }
        Ok(())
    }

    fn on_flag(&mut self, cx: &mut Context<Self>, _: Flag) -> Result<(), Error> {
        self.on_task(cx, 0)
    }
}

/// Runs a loop to its end against one thread for each sender. A sender returns the tasks that the
/// loop must have seen, in order.
fn check(stop_after: Option<usize>, senders: &'static [fn(&Shared) -> Vec<u8>]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(if senders.len() == 1 { 6 } else { 3 });
    model.check(move || {
        let shared = Shared::new();
        let spawn = |send: &fn(&Shared) -> Vec<u8>| {
            let (send, shared) = (*send, shared.clone());
            thread::spawn(move || send(&shared))
        };
        let threads: Vec<_> = senders.iter().map(spawn).collect();

        let recorder = Recorder { seen: Vec::new(), stop_after: stop_after.unwrap_or(0) };
        let storage = Box::leak(Box::new(<Storage![Recorder]>::new()));
        let (sleeper, inbox) = (Sleeper(shared.clone()), shared.clone());
        let mut event_loop =
            EventLoop::without_channels(recorder, sleeper, inbox, storage, &Config::new()).unwrap();
        event_loop.run().unwrap();

        let mut seen = event_loop.into_handler().seen;
        for expected in threads.into_iter().map(|thread| thread.join().unwrap()) {
            let of_sender: Vec<_> = seen.extract_if(.., |task| expected.contains(task)).collect();
            assert_eq!(of_sender, expected);
        }
        assert_eq!((seen, shared.signals.state()), (vec![], LoopState::Terminated));
    });
}

fn send<const FIRST: u8, const COUNT: u8>(shared: &Shared) -> Vec<u8> {
    (FIRST..FIRST + COUNT).filter(|&task| shared.enqueue(task).is_ok()).collect()
}

fn raise(shared: &Shared) -> Vec<u8> {
    shared.raise_flag(Flag::new(5).unwrap());
    vec![0]
}

fn shut_down(shared: &Shared) -> Vec<u8> {
    shared.request_shutdown(Shutdown::default());
    vec![]
}

#[test]
fn no_task_is_lost_against_falling_asleep() {
    check(Some(2), &[send::<1, 2>]);
}

#[test]
fn no_task_is_lost_between_two_senders() {
    check(Some(2), &[send::<1, 1>, send::<2, 1>]);
}

#[test]
fn no_flag_is_lost_beside_a_task() {
    check(Some(2), &[raise, send::<1, 1>]);
}

#[test]
fn a_lazy_task_does_not_hide_the_next_wake_up() {
    check(
        Some(2),
        &[|shared| {
            shared.enqueue_lazy(1).and_then(|()| shared.enqueue(2)).unwrap();
            vec![1, 2]
        }],
    );
}

#[test]
fn a_shutdown_that_races_the_first_turn_ends_the_loop() {
    check(None, &[shut_down]);
}

#[test]
fn a_task_that_races_the_end_runs_or_is_handed_back() {
    check(None, &[shut_down, send::<1, 2>]);
}

#[test]
fn a_shutdown_waits_for_jobs_and_hears_of_their_end() {
    check(
        None,
        &[|shared| {
            let (finished, dropped) = (shared.reserve().unwrap(), shared.reserve().unwrap());
            shared.request_shutdown(Shutdown::default());
            shared.fulfil(finished, 1).unwrap();
            shared.release(dropped);
            vec![1]
        }],
    );
}

#[cfg(feature = "futures")]
mod wakers {
    use super::*;
    use core::cell::{Cell, RefCell};
    use core::future::poll_fn;
    use core::sync::atomic::Ordering::Relaxed;
    use core::task::{Poll, Waker};
    use core::time::Duration;
    use ioratio_core::futures::{Executor, FutureStorage, Task, yield_now};
    use loom::sync::atomic::AtomicUsize;
    use std::rc::Rc;

    std::thread_local! {
        /// A firmware's static inbox. All of a model's threads run on one of the system's.
        static INBOX: RefCell<Option<Arc<Shared<Task>>>> = const { RefCell::new(None) };
    }

    /// Each of `threads` lists the futures that it wakes, and counts each wake first. The loop ends
    /// once each future has seen its whole count. The counts are relaxed, so that only the wake can
    /// publish them.
    fn check(threads: &'static [&'static [usize]], yields: bool) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(if threads.len() == 1 { 4 } else { 2 });
        model.max_branches = 10_000;
        model.check(move || {
            let shared = Shared::new();
            INBOX.set(Some(shared.clone()));
            let raise =
                || INBOX.with_borrow(|it| it.as_ref().unwrap().raise_flag(Flag::new(0).unwrap()));
            let executor =
                Executor::with_storage(Box::leak(Box::new(FutureStorage::<2, 192>::new())), raise);
            let (runtime, unfinished) = (executor.runtime(), Rc::new(Cell::new(2)));
            let (counts, wakers) =
                (Arc::new([0; 2].map(AtomicUsize::new)), Rc::new(RefCell::new(vec![])));
            for own in 0..2 {
                let (counts, wakers, unfinished) =
                    (counts.clone(), wakers.clone(), unfinished.clone());
                let wanted = threads.concat().into_iter().filter(|&it| it == own).count();
                let future = async move {
                    let waker = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
                    wakers.borrow_mut().push(waker);
                    if yields {
                        yield_now().await;
                    }
                    let is_done = || counts[own].load(Relaxed) == wanted;
                    poll_fn(|_| if is_done() { Poll::Ready(()) } else { Poll::Pending }).await;
                    unfinished.update(|count| count - 1);
                    if unfinished.get() == 0 {
                        runtime.with_context(|cx| cx.shut_down(Shutdown::NOW)).unwrap();
                    }
                };
                runtime.spawn(future).unwrap();
            }
            let storage = Box::leak(Box::new(<Storage![Executor, tasks: 1, timers: 1]>::new()));
            let (sleeper, config) =
                (Sleeper(shared.clone()), Config::new().io_ratio(IoRatio::new(100).unwrap()));
            let mut event_loop =
                EventLoop::without_channels(executor, sleeper, shared, storage, &config).unwrap();
            while wakers.borrow().len() < 2 {
                event_loop.turn(Duration::ZERO);
            }

            let spawn = |futures: &&'static [usize]| {
                let (futures, counts, wakers): (_, _, Vec<Waker>) =
                    (*futures, counts.clone(), wakers.borrow().clone());
                thread::spawn(move || {
                    for &future in futures {
                        counts[future].fetch_add(1, Relaxed);
                        wakers[future].wake_by_ref();
                    }
                })
            };
            let threads: Vec<_> = threads.iter().map(spawn).collect();
            event_loop.run().unwrap();
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            assert_eq!(unfinished.get(), 0);
            INBOX.take();
        });
    }

    #[test]
    fn no_wake_is_lost_while_the_executor_takes_the_earlier_ones() {
        check(&[&[0, 1, 0]], false);
    }

    #[test]
    fn no_wake_is_lost_between_two_threads() {
        check(&[&[0], &[1]], false);
        check(&[&[0], &[0]], false);
    }

    #[test]
    fn no_wake_is_lost_beside_one_from_the_poll_itself() {
        check(&[&[1, 0]], true);
    }
}
