//! One small protocol, served by callbacks and by futures. A request is a line:
//!
//! | Line | The server |
//! |---|---|
//! | `get N` | sends N bytes |
//! | `bye N` | sends N bytes, and closes |
//! | `fail N` | sends N bytes, and fails |
//! | `whole N` | sends N bytes, ends its output, and fails |
//! | `work N` | reads nothing for N ms, and then sends one byte |
//! | `note N` | says nothing |

use ioratio_std::futures::{Stream, sleep};
use ioratio_std::{Accepted, Context, Error, Handler, Id, TimerId};
use std::time::Duration;

pub const OOPS: Error = Error::Application(7);
const CHUNK: [u8; 4096] = [7; 4096];

fn parse(line: &[u8]) -> (String, usize) {
    let (verb, number) = str::from_utf8(line).unwrap().trim_end().split_once(' ').unwrap();
    (verb.into(), number.parse().unwrap())
}

pub struct Callbacks;

/// The request that is being answered, and how many bytes of its reply are left.
type Reply = (String, usize);

fn go_on(cx: &mut Context<Callbacks>, id: Id, (verb, left): &mut Reply) -> Result<(), Error> {
    while *left > 0 {
        match cx.write_some(id, &CHUNK[..CHUNK.len().min(*left)])? {
            0 => return Ok(()),
            count => *left -= count,
        }
    }
    match &*std::mem::take(verb) {
        "bye" => cx.close(id),
        "fail" => Err(OOPS),
        "whole" => cx.end_output(id).and(Err(OOPS)),
        _ => Ok(()),
    }
}

impl Handler for Callbacks {
    type State = Reply;
    type Task = ();
    type Timer = Id;

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<Reply, Error> {
        Ok(Reply::default())
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        reply: &mut Reply,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        let Some(end) = bytes.iter().position(|&byte| byte == b'\n') else { return Ok(0) };
        let (verb, number) = parse(&bytes[..end]);
        if verb == "work" {
            cx.pause(id)?;
            cx.schedule(Duration::from_millis(number as u64), id)?;
        } else if verb != "note" {
            *reply = (verb, number);
            go_on(cx, id, reply)?;
        }
        Ok(end + 1)
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        reply: &mut Reply,
        has_room: bool,
    ) -> Result<(), Error> {
        if has_room { go_on(cx, id, reply) } else { Ok(()) }
    }

    fn on_timer(&mut self, cx: &mut Context<Self>, _: TimerId, id: &mut Id) -> Result<(), Error> {
        cx.write(*id, &[&CHUNK[..1]])?;
        cx.resume(*id)
    }
}

pub async fn futures(mut stream: Stream) -> Result<(), Error> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    while stream.read(&mut byte).await? == 1 {
        line.extend(byte);
        if byte != *b"\n" {
            continue;
        }
        let (verb, number) = parse(&std::mem::take(&mut line));
        if verb == "work" {
            sleep(Duration::from_millis(number as u64)).await;
            stream.write_all(&CHUNK[..1]).await?;
        } else if verb != "note" {
            stream.write_all(&vec![CHUNK[0]; number]).await?;
        }
        match &*verb {
            "bye" => return Ok(()),
            "fail" => return Err(OOPS),
            "whole" => return stream.end_output().and(Err(OOPS)),
            _ => {}
        }
    }
    if line.is_empty() { Ok(()) } else { Err(Error::Incomplete) }
}
