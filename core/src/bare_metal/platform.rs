//! A board and its devices, as a selector.

use super::board::Board;
use super::driver::Driver;
use super::rings::Streams;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::reactor::keys::Interest;
use crate::reactor::selector::{Clock, Selected, Selection, Selector, Wait};
use core::any::Any;

/// The platform of a loop on a microcontroller. See the [module](super) for an example.
///
/// A handler reaches it through [`Context::platform`](crate::Context::platform). Every ready key
/// must fit in one select, as it does with a [`Storage`](crate::Storage!).
pub struct BareMetal<B, D = ()> {
    pub(super) board: B,
    pub(super) devices: D,
    pub(super) streams: Streams,
    /// A key may be ready though no interrupt says so: it was at the last select, or it is watched
    /// for something new.
    pub(super) may_be_ready: bool,
}

impl<B: Board, D: Driver> BareMetal<B, D> {
    /// A platform on `board`, with these devices.
    #[inline(always)]
    pub const fn new(board: B, devices: D) -> Self {
        Self { board, devices, streams: Streams::new(), may_be_ready: false }
    }

    /// The board.
    pub fn board(&mut self) -> &mut B {
        &mut self.board
    }

    /// The devices.
    pub fn devices(&mut self) -> &mut D {
        &mut self.devices
    }

    /// Sleeps through every interrupt that brings the loop no work.
    fn sleep(&mut self, deadline: Instant, selection: &Selection<'_>) {
        let devices = &self.devices;
        let has_work =
            |board: &B| selection.is_woken() || devices.is_marked() || board.now() >= deadline;
        while !has_work(&self.board) {
            if deadline != Instant::NEVER {
                self.board.set_alarm(deadline);
            }
            self.board.idle(has_work);
        }
    }
}

impl<B: Board, D: Driver> Clock for BareMetal<B, D> {
    fn now(&self) -> Instant {
        self.board.now()
    }
}

impl<B: Board, D: Driver> Selector for BareMetal<B, D> {
    fn select(&mut self, selection: &mut Selection<'_>) -> Result<Selected, Error> {
        let mut wait = selection.wait();
        // One sleep at most, so that a flood of frames for nobody cannot hold up the turn.
        loop {
            self.devices.poll(&self.board, selection);
            if size_of::<D>() > 0 {
                self.report_streams(selection);
            }
            self.may_be_ready = !selection.is_empty();
            let deadline = match wait {
                Wait::Until(deadline) if selection.is_empty() => deadline,
                Wait::Forever if selection.is_empty() => Instant::NEVER,
                // A device may well have work that readies no key, and there is nothing to rebuild.
                _ => return Ok(Selected::Interrupted),
            };
            self.sleep(deadline.min(self.devices.next_poll()), selection);
            wait = Wait::Poll;
        }
    }

    fn attach(&mut self, key: Key, source: &mut dyn Any) -> Result<(), Error> {
        self.devices.attach(key, source).unwrap_or(Err(Error::Unsupported))
    }

    fn set_interest(&mut self, key: Key, _: Interest, to: Interest) -> Result<(), Error> {
        self.devices.set_interest(key, to);
        self.may_be_ready = true;
        Ok(())
    }

    fn detach(&mut self, key: Key) {
        self.devices.detach(key, &self.board);
    }

    fn deadline(&mut self) -> Option<Instant> {
        let has_work = self.may_be_ready || self.devices.is_marked();
        if has_work { Some(Instant::ZERO) } else { self.devices.next_poll().unless_never() }
    }
}

impl<B, D> core::fmt::Debug for BareMetal<B, D> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("BareMetal").finish_non_exhaustive()
    }
}
