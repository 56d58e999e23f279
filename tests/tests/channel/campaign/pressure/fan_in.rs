//! Equal producers that flood one slow but steady sink, for many times the stall timeout.

use super::awaited::Message;
use super::crowd::{Crowd, STALL, Style};
use ioratio_std::Error;

pub fn run(seed: u64, style: Style) {
    let mut crowd = Crowd::new(seed, style, 6);
    let (sink, sink_id) = crowd.connect_upstream();
    let longest = (crowd.window / 2).min(crowd.input_limit).min(crowd.output_limit);
    let frame = crowd.random.pick(longest / 2..=longest);
    let writes_whole_frames = crowd.random.one_in(2);
    crowd.read_with(Box::new(move |cx, _, _, bytes| match bytes.get(..frame) {
        _ if !writes_whole_frames => cx.write_some(sink_id, bytes),
        Some(whole) => match cx.write(sink_id, &[whole]) {
            Err(Error::Full) => Ok(0),
            written => written.map(|()| frame),
        },
        None => Ok(0),
    }));
    crowd.route_with(move |_, _, bytes| {
        let taken = if writes_whole_frames { frame } else { bytes.len().clamp(1, frame) };
        Some(Message { taken, target: sink_id, bytes: bytes.get(..taken)?.to_vec() })
    });

    // The sink reads `step` at a time, so no producer can write more than `burst` in one go.
    let step = crowd.window * crowd.random.pick(2..=4) / 4;
    let burst = crowd.window + crowd.output_limit + step;
    let each = (3 * burst / 2).next_multiple_of(frame);
    let producers = crowd.connect_all();
    for (number, (peer, _)) in producers.iter().enumerate() {
        peer.send(&vec![number as u8; each]);
        peer.end_output();
    }
    let mut next_read = crowd.sim.now();
    while sink.available() < each * crowd.size {
        if crowd.sim.now() >= next_read {
            sink.allow(step);
            next_read = crowd.sim.now() + STALL / 4;
            crowd.check_open(sink_id);
            let failed = crowd.sim.handler().closes.iter().find(|(_, (_, cause))| cause.is_some());
            assert!(failed.is_none(), "unfair: a producer was closed: {failed:?}");
        }
        crowd.turn(next_read);
    }
    sink.resume();
    sink.end_output();
    crowd.check_ending();

    let stream = sink.take();
    if writes_whole_frames {
        let is_whole = |bytes: &[u8]| bytes[1..] == bytes[..frame - 1];
        assert!(stream.chunks(frame).all(is_whole), "wrong bytes: frames were mixed");
    }
    check_turns(&stream, crowd.size, each, burst);
}

/// While a producer has more to send, no other gets more than a burst between two of its bytes.
fn check_turns(stream: &[u8], producers: usize, each: usize, burst: usize) {
    let mut totals = vec![0_usize; producers];
    // The empty sink fills before anybody waits.
    let (filling, stream) = stream.split_at(burst);
    filling.iter().for_each(|&number| totals[usize::from(number)] += 1);
    // For each producer, everyone's total when it last had a turn.
    let mut at_last_turn = vec![totals.clone(); producers];
    for run in stream.chunk_by(|a, b| a == b) {
        let number = usize::from(run[0]);
        let pairs = totals.iter().zip(&at_last_turn[number]);
        let ahead = pairs.map(|(now, then)| now - then).max();
        assert!(ahead <= Some(burst), "unfair: {number} waited for {ahead:?} bytes of another");
        totals[number] += run.len();
        at_last_turn[number].clone_from(&totals);
    }
    assert_eq!(totals, vec![each; producers], "wrong bytes: some were lost or repeated");
}
