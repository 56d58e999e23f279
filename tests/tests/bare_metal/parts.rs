//! Several handlers on static storage.

use crate::fixture::{BAD_TASK, Recorder, Seen, millis};
use ioratio_core::bare_metal::BareMetal;
use ioratio_core::{Config, EventLoop, Flag, Inbox, OneOf, Storage};
use support::chip::{Chip, leak};

#[test]
fn an_interrupt_reaches_one_part_with_a_task_a_flag_or_a_permit() {
    const FLAG: Flag = Flag::new(3).unwrap();
    static INBOX: Inbox<OneOf<u8, OneOf<u8, u8>>, 4> = Inbox::new();

    let handler = (Recorder::default(), (Recorder::default(), Recorder::default()));
    let (platform, storage) = (
        BareMetal::new(Chip::default(), ()),
        leak(<Storage![(Recorder, (Recorder, Recorder)), tasks: 2, timers: 2]>::new()),
    );
    let mut event_loop =
        EventLoop::without_channels(handler, platform, &INBOX, storage, &Config::new()).unwrap();
    event_loop.context().part::<0, _>(|cx| cx.schedule(millis(5), ())).unwrap();
    let permit = INBOX.part::<1>().part::<0>().reserve().unwrap();

    let interrupts = &mut event_loop.platform().board().interrupts_in_sleep;
    interrupts.push_back(Box::new(|| INBOX.part::<1>().part::<1>().raise(FLAG)));
    interrupts.push_back(Box::new(move || {
        [1, BAD_TASK, 2].into_iter().for_each(|task| INBOX.part::<0>().submit(task).unwrap());
        assert_eq!(INBOX.part::<0>().submit(3).unwrap_err().into_inner(), 3);
        permit.submit(4).unwrap();
    }));
    (0..10).for_each(|_| _ = event_loop.turn(millis(10)));

    let (first, (second, third)) = event_loop.handler();
    assert_eq!(first.seen, [Seen::Task(1), Seen::Task(2), Seen::Timer]);
    assert_eq!(second.seen, [Seen::Task(4)]);
    assert_eq!(third.seen, [Seen::Flag(FLAG)]);
}

#[test]
fn a_loop_can_run_up_to_its_shutdown_and_carry_that_out_afterwards() {
    use crate::fixture::start;
    use ioratio_core::{LoopState, Shutdown};

    let (mut event_loop, inbox) = start(());
    drop(inbox.reserve().unwrap());
    inbox.submit(7).unwrap();
    event_loop.context().shut_down(Shutdown::default());
    assert_eq!(event_loop.run_until_shutdown(), Ok(()));
    assert_eq!(event_loop.context().loop_state(), LoopState::Running);
    assert!(!event_loop.run().unwrap().timed_out());
    assert_eq!(event_loop.context().metrics().tasks_run(), 1);
}
