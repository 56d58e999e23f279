//! A server of requests and answers, most of whose clients misbehave.

use super::awaited::Message;
use super::client::{Client, FRAMES, HEADER, Manner, answer_to, first_body, frame, serve};
use super::crowd::{Crowd, Style};
use Manner::*;
use ioratio_std::codec::Decoder;

const NEIGHBOURS: [Manner; 9] =
    [Stopped, Deaf, Slow, Resetting, Bulky, Quitting, Trickling, Oversized, Prompt];

pub fn run(seed: u64, style: Style) {
    let mut crowd = Crowd::new(seed, style, 16);
    crowd.read_with(Box::new(|cx, _, id, bytes| {
        { FRAMES }.take(bytes, |request| cx.write_frame(id, &FRAMES, &[&answer_to(request)]))
    }));
    crowd.route_with(|_, target, bytes| {
        let request = first_body(bytes)?;
        Some(Message { taken: HEADER + request.len(), target, bytes: frame(&answer_to(request)) })
    });
    let largest = (crowd.input_limit, crowd.output_limit);
    let fitting = (largest.0.min(crowd.window), largest.1.min(crowd.window / 2));
    let bound = crowd.latency + crowd.slack;
    // Half of the neighbours are of one kind, so that each kind gets to fill the pool.
    let usual = NEIGHBOURS[crowd.random.pick(0..=4)];
    let peers = crowd.connect_all().into_iter().enumerate();
    let mut clients = Vec::from_iter(peers.map(|peer| {
        let manner = match peer.0 {
            1 | 5 => Prompt,
            _ if crowd.random.one_in(2) => usual,
            _ => NEIGHBOURS[crowd.random.pick(0..=8)],
        };
        let fits = matches!(manner, Prompt | Slow) || manner != Bulky && crowd.random.one_in(2);
        Client::start(&mut crowd, peer, manner, if fits { fitting } else { largest }, bound)
    }));
    serve(&mut crowd, &mut clients, |_| {});
    crowd.check_ending();
    crowd.sim.settle();
    clients.iter().for_each(Client::check_answers);
}
