//! Busy parts share the task time. A pretend chip's clock moves with the work.

use ioratio_core::bare_metal::BareMetal;
use ioratio_core::{Config, Context, Error, EventLoop, Handler, Inbox, OneOf, Storage};
use std::time::Duration;
use support::chip::{Chip, leak};

/// Each task says whether it submits the next.
struct Busy {
    micros: u64,
    spent: u64,
}

impl Handler for Busy {
    type State = ();
    type Task = bool;
    type Timer = ();

    fn on_task(&mut self, cx: &mut Context<Self>, goes_on: bool) -> Result<(), Error> {
        let board = cx.platform::<BareMetal<Chip, ()>>().unwrap().board();
        board.now = board.now + Duration::from_micros(self.micros);
        self.spent += self.micros;
        if goes_on { Ok(cx.submit(true)?) } else { Ok(()) }
    }
}

type Parts = (Busy, Busy);
type Tasks = &'static Inbox<OneOf<bool, bool>, 64>;
type Loop = EventLoop<Parts, ioratio_core::port::SelectorOnly<BareMetal<Chip, ()>>, Tasks>;

fn start(micros: [u64; 2]) -> (Loop, Tasks) {
    let ([first, second], inbox) =
        (micros.map(|micros| Busy { micros, spent: 0 }), &*leak(Inbox::new()));
    let (platform, storage) =
        (BareMetal::new(Chip::default(), ()), leak(<Storage![Parts, tasks: 128]>::new()));
    (
        EventLoop::without_channels((first, second), platform, inbox, storage, &Config::new())
            .unwrap(),
        inbox,
    )
}

/// The first part's percentage of the next 200 ms.
fn share(event_loop: &mut Loop, mut each_turn: impl FnMut()) -> u64 {
    let spent = |it: &Loop| (it.handler().0.spent, it.handler().0.spent + it.handler().1.spent);
    let before = spent(event_loop);
    while spent(event_loop).1 - before.1 < 200_000 {
        each_turn();
        event_loop.turn(Duration::ZERO);
    }
    100 * (spent(event_loop).0 - before.0) / (spent(event_loop).1 - before.1)
}

#[test]
fn time_follows_the_weights_whatever_the_tasks_cost_and_however_many_there_are() {
    for micros in [1, 10, 100, 1000].into_iter().flat_map(|a| [1, 10, 100, 1000].map(|b| [a, b])) {
        let (mut event_loop, _) = start(micros);
        let mut cx = event_loop.context();
        cx.part::<1, _>(|cx| (0..128).for_each(|_| cx.submit(true).unwrap()));
        assert!(cx.part::<1, _>(|cx| cx.submit(true)).is_err());
        cx.part::<0, _>(|cx| cx.submit(true)).unwrap();
        assert!(share(&mut event_loop, || {}).abs_diff(50) <= 5, "{micros:?}");
        event_loop.context().part::<1, _>(|cx| cx.set_weight(4)).unwrap();
        assert!(share(&mut event_loop, || {}).abs_diff(20) <= 5, "{micros:?}");

        let spent = Duration::from_micros(event_loop.handler().1.spent);
        assert_eq!(event_loop.context().part::<1, _>(|cx| cx.task_time()), spent);
        assert_eq!(event_loop.context().metrics().part_time(1), spent);
    }
}

#[test]
fn work_from_the_inbox_is_charged_to_its_part() {
    let (mut event_loop, inbox) = start([10, 500]);
    event_loop.context().part::<0, _>(|cx| cx.submit(true)).unwrap();
    let flood = || while inbox.part::<1>().submit(false).is_ok() {};
    assert!(share(&mut event_loop, flood).abs_diff(50) <= 5);
}

#[test]
fn a_part_that_was_idle_has_saved_nothing_up() {
    let (mut event_loop, _) = start([100, 100]);
    event_loop.context().part::<0, _>(|cx| cx.submit(true)).unwrap();
    assert_eq!(share(&mut event_loop, || {}), 100);
    event_loop.context().part::<1, _>(|cx| cx.submit(true)).unwrap();
    assert!(share(&mut event_loop, || {}).abs_diff(50) <= 5);
}
