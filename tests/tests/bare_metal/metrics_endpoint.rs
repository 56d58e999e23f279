//! The metrics endpoint on smoltcp and static storage.

use crate::fixture::{Recorder, Seen, millis};
use ioratio_core::bare_metal::BareMetal;
use ioratio_core::monitoring::{MetricsEndpoint, Monitored};
use ioratio_core::{Config, EventLoop, Inbox, Storage};
use support::chip::{self, Chip, leak};

#[test]
fn a_text_larger_than_the_pool_arrives_whole() {
    let handler: Monitored<Recorder> = Monitored::new(Recorder::default(), |recorder, page| {
        page.this_loop("board");
        page.counter("events_total", "Callbacks.").sample(&[], recorder.seen.len());
    });
    let platform = BareMetal::new(Chip::default(), chip::network::<3>());
    let (inbox, storage) =
        (&*leak(Inbox::<_, 4>::new()), leak(<Storage![Monitored<Recorder>, tasks: 4, timers: 4, connections: 2, listeners: 2, buffer_bytes: 512, timeout_profiles: 2]>::new()));
    let mut event_loop = EventLoop::new(handler, platform, inbox, storage, &Config::new()).unwrap();

    let (address, mut cx) = (([127, 0, 0, 1], 9100), event_loop.context());
    let options = MetricsEndpoint::OPTIONS.max_connections(1);
    cx.part::<1, _>(|cx| cx.listen_with(address, &options)).unwrap();
    let client = cx.part::<0, _>(|cx| cx.connect(address, ())).unwrap();
    cx.write(client, &[b"GET /metrics HTTP/1.0\r\n\r\n"]).unwrap();
    (0..1000).for_each(|_| _ = event_loop.turn(millis(10)));

    let Recorder { seen, input, .. } = event_loop.handler().handler();
    assert_eq!(seen, &[Seen::Connect(client), Seen::Close(client, None)]);
    let text = str::from_utf8(input).unwrap();
    assert!(text.starts_with("HTTP/1.1 200 OK\r\n") && text.len() > 4096, "{text}");
    assert!(text.ends_with("# TYPE events_total counter\nevents_total 1\n"), "{text}");
}
