//! A handler that records what it is told.

use super::awaiting::Orders;
use ioratio_std::{Accepted, Context, Datagram, Error, Handler, Id, Idle, Instant};
use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

#[derive(Default)]
pub struct Probe {
    pub ends: Vec<End>,
    /// Accepted ends that the case has not asked for yet.
    pub unclaimed: Vec<usize>,
    /// A future's listener has no id.
    pub listeners: Vec<(Option<Id>, SocketAddr)>,
    /// The buffer that futures receive into. It stands for a callback's input limit.
    pub datagram_bytes: Option<usize>,
}

#[derive(Default)]
pub struct End {
    /// A future learns it only when its connect has ended.
    pub id: Option<Id>,
    pub orders: Orders,
    /// Of a datagram socket, as is the result of its last send.
    pub address: Option<SocketAddr>,
    pub sent: Option<Result<(), Error>>,
    /// Input is taken in whole frames of this size.
    pub frame: usize,
    /// Written whenever there is room.
    pub unsent: VecDeque<u8>,
    pub accepted: Option<Accepted>,
    pub connects: usize,
    /// What each `on_resolve` was given.
    pub answers: Vec<Vec<IpAddr>>,
    pub last_offer: Vec<u8>,
    pub received: Vec<u8>,
    /// What each end of input carried.
    pub rests: Vec<Vec<u8>>,
    /// The bytes, the sender, and whether it was truncated.
    pub datagrams: Vec<(Vec<u8>, SocketAddr, bool)>,
    pub writability: Vec<bool>,
    pub drains: usize,
    pub hang_ups: usize,
    pub idles: Vec<(Idle, Instant)>,
    pub closes: Vec<Option<Error>>,
}

impl Probe {
    pub fn add(&mut self, id: Option<Id>) -> usize {
        self.ends.push(End { id, frame: 1, ..End::default() });
        self.ends.len() - 1
    }

    pub fn add_accepted(&mut self, accepted: Accepted) -> usize {
        let end = self.add(Some(accepted.id()));
        self.ends[end].accepted = Some(accepted);
        self.unclaimed.push(end);
        end
    }
}

impl End {
    pub fn is_closed(&self) -> bool {
        !self.closes.is_empty()
    }

    pub fn has_ended(&self) -> bool {
        !self.rests.is_empty()
    }

    /// Is offered input, and returns how much of it is whole frames.
    pub fn take_frames(&mut self, bytes: &[u8]) -> usize {
        let taken = bytes.len() - bytes.len() % self.frame;
        if !bytes.is_empty() {
            self.last_offer = bytes.to_vec();
        }
        self.received.extend(&bytes[..taken]);
        taken
    }

    pub fn pump(&mut self, cx: &mut Context<Probe>) -> Result<(), Error> {
        if !self.unsent.is_empty() {
            let taken = cx.write_some(self.id.unwrap(), self.unsent.make_contiguous())?;
            self.unsent.drain(..taken);
        }
        Ok(())
    }
}

type Done = Result<(), Error>;

impl Handler for Probe {
    type State = usize;
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, accepted: Accepted) -> Result<usize, Error> {
        Ok(self.add_accepted(accepted))
    }

    fn on_connect(&mut self, _: &mut Context<Self>, _: Id, end: &mut usize) -> Done {
        self.ends[*end].connects += 1;
        Ok(())
    }

    fn on_resolve(&mut self, _: &mut Context<Self>, _: Id, end: &mut usize, to: &[IpAddr]) -> Done {
        self.ends[*end].answers.push(to.to_vec());
        Ok(())
    }

    fn on_read(
        &mut self,
        _: &mut Context<Self>,
        _: Id,
        end: &mut usize,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        Ok(self.ends[*end].take_frames(bytes))
    }

    fn on_end(&mut self, _: &mut Context<Self>, _: Id, end: &mut usize, rest: &[u8]) -> Done {
        self.ends[*end].rests.push(rest.to_vec());
        Ok(())
    }

    fn on_hang_up(&mut self, _: &mut Context<Self>, _: Id, end: &mut usize) -> Done {
        self.ends[*end].hang_ups += 1;
        Ok(())
    }

    fn on_datagram(&mut self, _: &mut Context<Self>, _: Id, end: &mut usize, it: Datagram) -> Done {
        self.ends[*end].datagrams.push((it.bytes().to_vec(), it.sender(), it.is_truncated()));
        Ok(())
    }

    fn on_writability(&mut self, cx: &mut Context<Self>, _: Id, end: &mut usize, is: bool) -> Done {
        self.ends[*end].writability.push(is);
        if is { self.ends[*end].pump(cx) } else { Ok(()) }
    }

    fn on_drained(&mut self, _: &mut Context<Self>, _: Id, end: &mut usize) -> Done {
        self.ends[*end].drains += 1;
        Ok(())
    }

    fn on_idle(&mut self, cx: &mut Context<Self>, _: Id, end: &mut usize, kind: Idle) -> Done {
        self.ends[*end].idles.push((kind, cx.now()));
        Ok(())
    }

    fn on_close(&mut self, _: &mut Context<Self>, _: Id, end: usize, cause: Option<Error>) {
        self.ends[end].closes.push(cause);
    }
}
