//! A source whose reading and writing a future does itself.

use super::Socket;
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::futures::scheduler::Scheduler;
use crate::futures::tables::{Direction, Hold, Role};
use crate::futures::{Executor, Runtime};
use crate::handler::Context;
use crate::reactor::keys::{Interest, Ready};
use crate::reactor::selector::Source;

/// Something that the loop only watches, as [`Context::register`] does for a callback. A future
/// that waits for it is polled at once, as I/O. Dropping it stops the watching.
///
/// Readiness is a hint, so the read or write that follows must not block. If it finds nothing, wait
/// again. There is nothing to clear: a wait ends whenever the source is ready.
#[derive(Debug)]
pub struct RawSource(Socket);

/// # Raw sources
impl Runtime {
    /// Starts to watch a source. One that cannot be watched, such as a regular file, is
    /// [`Error::Unsupported`].
    pub fn watch(self, source: impl Source) -> Result<RawSource, Error> {
        let room = self.enter(|_, tables, _| Ok(tables.holds.0.len()))?;
        let role = Role::Raw { interest: [true, false], ready: [false; 2] };
        let register = |cx: &mut Context<Executor>| match cx.register(source, Interest::READ)? {
            id if Key::of(id).index() < room => Ok(id),
            id => cx.deregister(id).and(Err(Error::Full)),
        };
        Socket::open(self, role, register).map(RawSource)
    }
}

impl RawSource {
    /// Waits until it can be read, has ended or has failed.
    pub async fn readable(&self) -> Result<(), Error> {
        self.ready(Direction::Read).await
    }

    /// Waits until it can be written, or has failed.
    pub async fn writable(&self) -> Result<(), Error> {
        self.ready(Direction::Write).await
    }

    async fn ready(&self, direction: Direction) -> Result<(), Error> {
        let Self(socket) = self;
        socket
            .share(direction, |tables, cx| match &mut tables.holds.of(Key::of(socket.id)).role {
                Role::Raw { interest, ready } => {
                    if core::mem::take(&mut ready[direction as usize]) {
                        return Ok(Some(()));
                    }
                    interest[direction as usize] = true;
                    cx.set_interest(socket.id, Interest::new(interest[0], interest[1]))
                        .map(|()| None)
                }
                Role::Lost(error) => Err(*error),
                _ => Err(Error::Closed),
            })
            .await
    }
}

impl Scheduler {
    /// A source stays watched until it is found ready with nobody waiting. So a future that waits
    /// again costs no system call, and one that does not costs one needless event.
    pub fn serve_raw(
        &self,
        cx: &mut Context<Executor>,
        id: Id,
        found: Ready,
        at_once: bool,
    ) -> Result<(), Error> {
        let (key, found) = (Key::of(id), [found.is_readable(), found.is_writable()]);
        let mut tables = self.tables.borrow_mut();
        let Some(Hold { role: Role::Raw { interest, ready }, waiters, .. }) =
            tables.holds.0.get_mut(key.index())
        else {
            // Its future may have dropped it since the select.
            return if cx.core.keys.ids.is_live(id) { Err(Error::Unsupported) } else { Ok(()) };
        };
        for direction in (0..2).filter(|&it| found[it]) {
            ready[direction] = waiters[direction].is_some();
            interest[direction] = ready[direction];
        }
        if let Err(error) = cx.set_interest(id, Interest::new(interest[0], interest[1])) {
            self.count_failure(error);
        }
        drop(tables);
        for direction in
            [Direction::Read, Direction::Write].into_iter().filter(|&it| found[it as usize])
        {
            self.serve(cx, key, direction, at_once);
        }
        Ok(())
    }

    /// The loop has freed the key of a source that it cannot watch. A future's handle still names
    /// that key, so the executor takes it back before anything else can.
    pub fn lose_raw(&self, cx: &mut Context<Executor>, key: Key, error: Error) {
        let mut tables = self.tables.borrow_mut();
        if let Some(Hold { role: role @ Role::Raw { .. }, .. }) =
            tables.holds.0.get_mut(key.index())
        {
            let kept = cx.core.keys.issue();
            debug_assert!(
                kept.map(Key::of) == Some(key),
                "the key that was freed last comes first"
            );
            *role = Role::Lost(error);
            drop(tables);
            self.serve(cx, key, Direction::Read, false);
            self.serve(cx, key, Direction::Write, false);
        }
    }
}
