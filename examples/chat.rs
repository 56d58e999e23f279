//! A chat room. Try it with `nc 127.0.0.1 7000` in two terminals.

use clap::Parser;
use common::{Server, ServerFlags};
use ioratio_std::codec::{Decoder, Lines, Then, Utf8};
use ioratio_std::{Accepted, Context, Error, Handler, Id, TimerId};
use std::process::ExitCode;
use std::time::Duration;

const LINES: Lines = Lines::new(8192);
/// How long a reader may hold up the room. A burst is slowed to the readers' pace for that long.
const PATIENCE: Duration = Duration::from_millis(500);

/// Sends each line of text to everyone else. A reader too slow to keep up is dropped.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
}

struct Room;

struct Member {
    text: Then<Lines, Utf8>,
    /// The readers that had no room for this member's line. The others have it.
    owed: Vec<Id>,
    /// How many bytes have been written to it.
    written: u64,
    /// Runs while the room waits for this member to read.
    patience: Option<TimerId>,
}

/// How far behind a reader was when the room began to wait for it.
struct Wait {
    reader: Id,
    written: u64,
    had_room: bool,
}

impl Handler for Room {
    type State = Member;
    type Task = ();
    type Timer = Wait;

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<Member, Error> {
        Ok(Member { text: LINES.then(Utf8), owed: Vec::new(), written: 0, patience: None })
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        speaker: Id,
        Member { text, owed, .. }: &mut Member,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        text.take(bytes, |line| {
            let is_refused = |cx: &mut Context<Self>, reader| {
                let told = cx.with_state(reader, |cx, member| member.tell(cx, reader, line));
                told == Ok(Err(Error::Full))
            };
            if owed.is_empty() {
                cx.for_each_connection(|cx, reader| {
                    owed.extend((reader != speaker && is_refused(cx, reader)).then_some(reader));
                });
            } else {
                owed.retain(|&reader| is_refused(cx, reader));
            }
            if owed.is_empty() {
                return Ok(());
            }
            // All who are behind are waited for together, or each would hold up the room in turn.
            cx.for_each_connection(|cx, reader| {
                let _ = cx.with_state(reader, |cx, member| member.wait_if_behind(cx, reader));
            });
            // The line comes again when a reader that refused it has room, or is gone.
            Err(Error::Full)
        })
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        member: &mut Member,
        has_room: bool,
    ) -> Result<(), Error> {
        if has_room { member.stop_waiting(cx) } else { Ok(()) }
    }

    fn on_timer(
        &mut self,
        cx: &mut Context<Self>,
        _: TimerId,
        &mut Wait { reader, written, had_room }: &mut Wait,
    ) -> Result<(), Error> {
        cx.with_state(reader, |cx, member| {
            member.patience = None;
            let holds_old_lines = cx.queued_bytes(reader) as u64 > member.written - written;
            // A short pool is not this reader's fault.
            if holds_old_lines || !(had_room || cx.is_waiting_for_pool(reader)) {
                return cx.abort(reader, Error::Stalled);
            }
            if cx.is_writable(reader) { Ok(()) } else { member.wait_if_behind(cx, reader) }
        })?
    }

    fn on_close(&mut self, cx: &mut Context<Self>, _: Id, mut member: Member, _: Option<Error>) {
        let _ = member.stop_waiting(cx);
    }
}

impl Member {
    fn tell(&mut self, cx: &mut Context<Room>, reader: Id, line: &str) -> Result<(), Error> {
        cx.write_frame(reader, &LINES, &[line.as_bytes()])?;
        self.written += line.len() as u64 + 1;
        Ok(())
    }

    fn wait_if_behind(&mut self, cx: &mut Context<Room>, reader: Id) -> Result<(), Error> {
        let had_room = cx.is_writable(reader);
        if self.patience.is_none() && (!had_room || cx.queued_bytes(reader) > 0) {
            let wait = Wait { reader, written: self.written, had_room };
            self.patience = Some(cx.schedule(PATIENCE, wait)?);
        }
        Ok(())
    }

    fn stop_waiting(&mut self, cx: &mut Context<Room>) -> Result<(), Error> {
        self.patience.take().map_or(Ok(()), |timer| cx.cancel_timer(timer))
    }
}

fn main() -> ExitCode {
    common::main(|flags: Flags| {
        let mut server = Server::new(&flags.server)?;
        // One timer for each member, and one for a timer that renews itself.
        server.capacity = server.capacity.timers(server.connections.saturating_add(1));
        server.serve(Room)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use ioratio_std::sim::Setup;
    use ioratio_std::{Capacity, Instant};

    const ADDRESS: ([u8; 4], u16) = ([127, 0, 0, 1], 7000);

    #[test]
    fn the_waits_for_deaf_members_overlap() {
        // Members fill up at different lines. The small pool runs out before any queue is full.
        for (pool_bytes, stagger) in [(4 << 20, 1000), (4 << 20, 0), (256 << 10, 0)] {
            let capacity = Capacity::new().pool_bytes(pool_bytes);
            let mut sim = Setup::new().capacity(capacity).build(Room).unwrap();
            sim.context().listen(ADDRESS).unwrap();
            let [deaf @ .., reader, speaker] = [(); 32].map(|()| sim.connect(ADDRESS));
            for (number, member) in deaf.iter().enumerate() {
                member.pause();
                member.allow(number * stagger);
            }
            sim.settle();

            let text = String::from_iter((0..1000).map(|number| format!("{number:499}\n")));
            speaker.send(text.as_bytes());
            sim.run_until(|_| reader.available() == text.len() || reader.is_finished());

            assert!(reader.take() == text.as_bytes());
            let waited = sim.now() - Instant::ZERO;
            assert!(waited <= 2 * PATIENCE, "{waited:?} with a pool of {pool_bytes}");
            assert_eq!(sim.context().metrics().connections(), 2);
        }
    }

    #[test]
    fn a_burst_is_slowed_to_the_pace_of_a_steady_reader() {
        let mut sim = Setup::new().build(Room).unwrap();
        sim.context().listen(ADDRESS).unwrap();
        let [deaf, steady, speaker] = [(); 3].map(|()| sim.connect(ADDRESS));
        deaf.pause();
        steady.pause();
        sim.settle();

        let text = String::from_iter((0..2000).map(|number| format!("{number:499}\n")));
        speaker.send(text.as_bytes());
        for _ in 0..60 {
            sim.run_for(PATIENCE / 5);
            steady.allow(20_000);
        }
        assert!(steady.take() == text.as_bytes());
        assert_eq!(sim.context().metrics().connections(), 2);
    }
}
