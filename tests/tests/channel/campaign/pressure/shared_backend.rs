//! A relay of whole frames between many clients and one backend, which does not read while its
//! own write is blocked.

use super::awaited::Message;
use super::client::{Client, FRAMES, HEADER, Manner, answer_to, first_body, frame, serve};
use super::crowd::{Crowd, Style};
use ioratio_std::codec::Decoder;
use ioratio_std::sim::Peer;
use ioratio_std::{Idle, Timeouts};
use std::time::Duration;

struct Backend {
    peer: Peer,
    /// The part of a request that it has read.
    request: Vec<u8>,
    /// Bytes that it is waiting to read.
    wanted: usize,
    bytes_answered: usize,
}

impl Backend {
    fn act(&mut self) {
        while self.peer.available() == self.wanted && self.peer.bytes_sent() == self.bytes_answered
        {
            self.request.extend(self.peer.take());
            self.wanted = match self.request[..] {
                [] => HEADER,
                [high, low] => u16::from_be_bytes([high, low]).into(),
                _ => {
                    let answer = frame(&answer_to(&self.request.split_off(HEADER)));
                    self.request.clear();
                    self.bytes_answered += answer.len();
                    self.peer.send(&answer);
                    0
                }
            };
            self.peer.allow(self.wanted);
        }
    }
}

/// Answers are as long as requests, and both go through the pool.
pub fn run(seed: u64, style: Style) {
    let mut crowd = Crowd::with_default_limits(seed, style, 12);
    let longest = crowd.input_limit.min(crowd.window / crowd.random.pick(1..=2));
    relay(crowd, longest, longest);
}

/// A pool of as little as two limits, which only a user's own settings give, is enough while the
/// answers fit the half of its window that a socket promises.
pub fn run_on_the_smallest_pools(seed: u64, style: Style) {
    let mut crowd = Crowd::new(seed, style, 12);
    let longest = crowd.input_limit.min(crowd.output_limit);
    let request = longest.min(crowd.window / crowd.random.pick(1..=2));
    let answer = longest.min(crowd.window / 2);
    relay(crowd, request, answer);
}

fn relay(mut crowd: Crowd, request: usize, answer: usize) {
    let (peer, upstream) = crowd.connect_upstream();
    let mut backend = Backend { peer, request: Vec::new(), wanted: 0, bytes_answered: 0 };
    let never_idle = Timeouts::new().stall(super::crowd::STALL).idle(Idle::All, Duration::MAX);
    crowd.sim.context().set_timeouts(upstream, &never_idle).unwrap();
    crowd.read_with(Box::new(move |cx, clients, id, bytes| {
        { FRAMES }.take(bytes, |body| {
            let target = if id == upstream { clients[usize::from(body[0])] } else { upstream };
            cx.write_frame(target, &FRAMES, &[body])
        })
    }));
    crowd.route_with(move |clients, id, bytes| {
        let body = first_body(bytes)?;
        let target = if id == upstream { clients[usize::from(body[0])] } else { upstream };
        Some(Message { taken: HEADER + body.len(), target, bytes: frame(body) })
    });

    // A request may wait for one of every other client, and for the stalls of the backend.
    let bound = 2 * crowd.latency + crowd.slack + Duration::from_millis(60) * crowd.size as u32;
    let peers = crowd.connect_all().into_iter().enumerate();
    let mut clients = Vec::from_iter(peers.map(|peer| {
        let (manner, request) = match crowd.random.pick(0..=7) {
            0 => (Manner::Stopped, crowd.input_limit),
            1 => (Manner::Resetting, crowd.input_limit),
            _ => (Manner::Prompt, request),
        };
        Client::start(&mut crowd, peer, manner, (request, answer), bound)
    }));
    serve(&mut crowd, &mut clients, |crowd| {
        crowd.check_open(upstream);
        backend.act();
    });
    backend.peer.resume();
    backend.peer.end_output();
    crowd.check_ending();
    crowd.sim.settle();
    clients.iter().for_each(Client::check_answers);
}
