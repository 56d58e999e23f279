//! A record of the TCP segments on the wire, which tells when smoltcp 0.14 has made a known mistake.

use super::{BOARD, Lan, hardware_address, tcp_segment};
use smoltcp::wire::TcpSeqNumber;
use std::cell::RefCell;
use std::net::Ipv4Addr;
use std::rc::Rc;

/// A mistake that ends a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KnownFault {
    /// When the peer's window closes, smoltcp swaps its timer for retransmitting for one that
    /// probes, and when it opens it stops that too. What is in flight is never sent again.
    BoardStopsResending,
    /// Its fast retransmit sends all that is left, past the window. Its probes of the closed window
    /// are then empty and get no answer, so one lost update of the window is the end.
    BoardOverrunsTheWindow,
    /// The first of these befalls the host. Its keep-alive then lies beyond what the board has, where smoltcp
    /// takes that byte for data. The board sees that the end is out of place, and resets.
    HostStopsResending,
    /// smoltcp forgets the window that it announced in a probe. So it cuts the host's last segment
    /// and still takes its end, and the board resets.
    BoardForgetsItsWindow,
}

struct Segment {
    /// The sender's and the receiver's hardware addresses.
    route: [[u8; 6]; 2],
    start: TcpSeqNumber,
    len: usize,
    has_fin: bool,
    has_reset: bool,
    ack: Option<TcpSeqNumber>,
    window: usize,
}

/// Every segment that is sent, whether it arrives or not.
pub struct Tap(Rc<RefCell<Vec<Segment>>>);

impl Tap {
    /// Starts to record, in the place of the network's filter.
    pub fn new(lan: &Lan) -> Self {
        let segments = Rc::new(RefCell::new(Vec::new()));
        let record = segments.clone();
        lan.state().loses = Box::new(move |frame| {
            record.borrow_mut().extend(tcp_segment(frame).map(|tcp| Segment {
                route: [6, 0].map(|at| *frame[at..].first_chunk().unwrap()),
                start: tcp.seq_number(),
                len: tcp.payload().len(),
                has_fin: tcp.fin(),
                has_reset: tcp.rst(),
                ack: tcp.ack().then(|| tcp.ack_number()),
                window: tcp.window_len().into(),
            }));
            false
        });
        Self(segments)
    }

    /// The fault with which the connection of this host came to an end, if it shows one.
    pub fn fault_of(&self, host: Ipv4Addr) -> Option<KnownFault> {
        let (all, [board, host]) = (self.0.borrow(), [BOARD, host].map(hardware_address));
        let own = all.iter().filter(|it| it.route.contains(&host));
        let is_reset = own.clone().any(|it| it.has_reset);
        let segments = Vec::from_iter(own.take_while(|it| !it.has_reset));
        if !is_reset && stops_resending(&segments, board) {
            return Some(KnownFault::BoardStopsResending);
        } else if !is_reset {
            let closed_at =
                segments.iter().rfind(|it| it.route[0] == host && it.window == 0)?.ack?;
            let acked = segments.iter().rfind(|it| it.route[0] == host)?.ack?;
            let last = segments.iter().rfind(|it| it.route[0] == board && it.len > 0)?;
            let is_overrun =
                acked == closed_at && last.len > 1 && last.start + last.len > closed_at;
            return is_overrun.then_some(KnownFault::BoardOverrunsTheWindow);
        }
        let last = segments.iter().position(|it| it.route[0] == host && it.has_fin)?;
        let (before, end) = (&segments[..last], segments[last].start + segments[last].len);
        let fits = |it: &&&Segment| {
            it.route[0] == board && it.ack.is_some_and(|ack| end <= ack + it.window)
        };
        if before.iter().filter(fits).map(|it| it.len).all(|len| len == 1) {
            return Some(KnownFault::BoardForgetsItsWindow);
        }
        stops_resending(&segments, host).then_some(KnownFault::HostStopsResending)
    }
}

/// Whether the last single byte from `sender` was a keep-alive behind bytes that its peer lacked.
/// smoltcp sends none while its timer for retransmitting runs.
fn stops_resending(segments: &[&Segment], sender: [u8; 6]) -> bool {
    let Some(probe) = segments.iter().rposition(|it| it.route[0] == sender && it.len == 1) else {
        return false;
    };
    let peers = segments[..probe].iter().rfind(|it| it.route[1] == sender);
    peers.and_then(|it| it.ack).is_some_and(|ack| ack < segments[probe].start)
}
