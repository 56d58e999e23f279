//! The connections' part in a shutdown: closing those that are quiet, and counting what is cut off.

use super::ChannelSet;
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::channel::stream::Role;
use crate::channel::table::Slot;

/// One look at the connections that are to close when they are quiet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    Regular,
    /// A blocking job may be making any connection's reply.
    JobsRun,
    /// The loop ends after it.
    Last,
}

impl ChannelSet<'_> {
    pub fn close_when_quiet(&mut self, id: Id) -> Result<(), Error> {
        self.find(id)?;
        match self.table.slot(Key::of(id)) {
            Slot::Stream(stream) => stream.conversation.closes_when_quiet = true,
            Slot::Datagrams(socket) => socket.closes_when_quiet = true,
            Slot::Vacant | Slot::Listener(_) => return Err(Error::UnknownId),
        }
        Ok(())
    }

    /// Outgoing streams and datagram sockets go last, since a reply may still need them.
    pub fn close_quiet(&mut self, look: Look) {
        let serves =
            |slot: &Slot| matches!(slot, Slot::Stream(it) if it.conversation.role == Role::Server);
        let reach = self.keys.ids.reach();
        let is_serving = self.table.slots.iter().take(reach as usize).any(serves);
        let now = self.transport.now();
        for key in (0..reach).map(Key) {
            let slot = self.table.slot(key);
            let is_needed = look == Look::Regular && is_serving && !serves(slot);
            match slot {
                slot if slot.is_closed() => continue,
                Slot::Stream(stream) if stream.conversation.closes_when_quiet => {
                    let mut stream = self.stream(key);
                    let is_quiet = match look {
                        Look::Last => stream.has_been_quiet(now),
                        _ => stream.look_for_quiet(look == Look::JobsRun),
                    };
                    if !is_quiet || is_needed {
                        continue;
                    }
                    stream.close_quietly();
                }
                Slot::Datagrams(socket)
                    if socket.closes_when_quiet && !is_needed && look != Look::JobsRun =>
                {
                    socket.phase.close(None);
                }
                _ => continue,
            }
            self.table.schedule.mark_changed(key);
        }
    }

    /// Whether any output waits for its peer.
    pub fn is_sending(&mut self) -> bool {
        (0..self.keys.ids.reach()).map(Key).any(|key| {
            matches!(self.table.slot(key), Slot::Stream(_)) && self.stream(key).is_sending()
        })
    }

    /// The loop ends, and `id` is about to be removed.
    pub fn cut_unless_delivered(&mut self, id: Id) {
        let is_cut = match self.table.slot(Key::of(id)) {
            Slot::Stream(_) => self.stream(Key::of(id)).cut_unless_delivered(),
            slot => !slot.is_closed() && self.abort(id, Error::Shutdown).is_ok(),
        };
        // One that has lost output is counted when it is removed.
        let has_lost = matches!(self.table.slot(Key::of(id)), Slot::Stream(_))
            && self.stream(Key::of(id)).release_everything();
        self.table.cuts += usize::from(is_cut && !has_lost);
    }

    /// How many connections and bytes were cut off since the last call.
    pub fn take_cuts(&mut self) -> (usize, usize) {
        (
            core::mem::take(&mut self.table.cuts),
            core::mem::take(&mut self.table.pool.dropped_output),
        )
    }
}
