//! Busy futures against the ratio, on a pretend chip whose clock the work moves.

use ioratio_core::bare_metal::{BareMetal, RawSources, Readiness};
use ioratio_core::futures::{Executor, FutureStorage, Task, yield_now};
use ioratio_core::{
    Config, Context, Error, EventLoop, Handler, Id, Inbox, Instant, Interest, IoRatio, OneOf,
    Ready, Storage,
};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;
use support::chip::{Chip, leak};

fn spend<H: Handler>(cx: &mut Context<H>, time: Duration) {
    let board = cx.platform::<BareMetal<Chip, RawSources<1>>>().unwrap().board();
    board.now = board.now + time;
}

/// I/O that is always ready.
struct Flood;

impl Handler for Flood {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_ready(&mut self, cx: &mut Context<Self>, _: Id, _: Ready) -> Result<(), Error> {
        spend(cx, Duration::from_micros(50));
        Ok(())
    }
}

#[test]
fn beside_64_busy_futures_io_gets_its_share_and_the_futures_get_equal_ones() {
    for (percent, poll_micros) in [10, 50, 90].into_iter().flat_map(|it| [(it, 200), (it, 10)]) {
        thread_local!(static INBOX: Cell<Option<&'static Inbox<OneOf<(), Task>, 1>>> = const { Cell::new(None) });
        let inbox = &*leak(Inbox::new());
        INBOX.set(Some(inbox));
        let raise = || INBOX.get().unwrap().wake_futures();
        let executor = Executor::with_storage(leak(FutureStorage::<64, 128>::new()), raise);
        let (runtime, polls) = (executor.runtime(), [(); 64].map(|()| Rc::new(Cell::new(0))));
        for count in polls.clone() {
            let busy = async move {
                while runtime
                    .with_context(|cx| spend(cx, Duration::from_micros(poll_micros)))
                    .is_ok()
                {
                    count.update(|count| count + 1);
                    yield_now().await;
                }
            };
            runtime.spawn(busy).unwrap();
        }

        let platform = BareMetal::new(Chip::default(), RawSources::<1>::new());
        let (storage, ready) = (
            leak(<Storage![(Flood, Executor), tasks: 1, timers: 1, connections: 1]>::new()),
            &*leak(Readiness::new()),
        );
        let config = Config::new().io_ratio(IoRatio::new(percent).unwrap());
        let mut event_loop =
            EventLoop::without_channels((Flood, executor), platform, inbox, storage, &config)
                .unwrap();
        ready.mark(Ready::READ);
        event_loop.context().part::<0, _>(|cx| cx.register(ready, Interest::READ)).unwrap();
        let total = Duration::from_millis(500);
        while event_loop.context().now() < Instant::ZERO + total {
            event_loop.turn(Duration::ZERO);
        }

        let polls = polls.map(|count| count.get());
        let in_futures = Duration::from_micros(polls.iter().sum::<u64>() * poll_micros);
        let share = 100.0 - 100.0 * in_futures.div_duration_f64(total);
        println!("ratio {percent}, polls of {poll_micros} µs: I/O had {share:.1}%");
        assert!((share - f64::from(percent)).abs() <= 5.0);
        assert!(polls.iter().max().unwrap() - polls.iter().min().unwrap() <= 1);
    }
}
