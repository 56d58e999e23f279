//! The file server's handler. It reads requests as the HTTP handler does.

#[path = "../http/date.rs"]
mod date;
#[path = "../http/fields.rs"]
mod fields;
mod folder;
#[path = "../http/request.rs"]
mod request;

pub use self::folder::Folder;
use ioratio_std::{Accepted, Context, Error, Handler, Id, LoopState};
use std::fs::File;
use std::ops::Range;

pub struct Files(pub Folder);

#[derive(Default)]
pub struct Client {
    /// The body under way, and what is left of it.
    body: Option<(File, Range<u64>)>,
    scanned: u16,
    closes_after_response: bool,
}

impl Handler for Files {
    type State = Client;
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<Client, Error> {
        Ok(Client::default())
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        client: &mut Client,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        let Some(request) = request::parse(bytes, &mut client.scanned) else { return Ok(0) };
        let keeps_alive = request.manner.keeps_alive && cx.loop_state() == LoopState::Running;
        let found = request.path.and_then(|path| self.0.find(path));
        let (status, content_type, len) = match &found {
            Ok(found) => ("200 OK", found.content_type, found.len),
            Err(status) => (*status, "text/plain", 0),
        };
        let (mut length, date) = (itoa::Buffer::new(), date::now());
        let head: [&[u8]; 9] = [
            b"HTTP/1.1 ",
            status.as_bytes(),
            b"\r\nDate: ",
            &date,
            b"\r\nContent-Type: ",
            content_type.as_bytes(),
            b"\r\nContent-Length: ",
            length.format(len).as_bytes(),
            if keeps_alive { b"\r\n\r\n" } else { b"\r\nConnection: close\r\n\r\n" },
        ];
        match cx.write(id, &head) {
            // The request is offered again once there is room.
            Err(Error::Full) => return Ok(0),
            result => result?,
        }
        client.body = found.ok().filter(|_| request.manner.wants_body).map(|it| (it.file, 0..len));
        client.closes_after_response = !keeps_alive;
        client.send_rest(cx, id).map(|()| request.len)
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        client: &mut Client,
        writable: bool,
    ) -> Result<(), Error> {
        if writable && client.body.is_some() { client.send_rest(cx, id) } else { Ok(()) }
    }
}

impl Client {
    /// If the file has shrunk, the error closes the connection, and the client sees a short body.
    fn send_rest(&mut self, cx: &mut Context<Files>, id: Id) -> Result<(), Error> {
        if let Some((file, rest)) = &mut self.body {
            cx.send_file(id, file, rest)?;
            if !rest.is_empty() {
                // Pipelined requests wait, so that their answers keep their order.
                return cx.pause(id);
            }
        }
        self.body = None;
        if self.closes_after_response { cx.close(id) } else { cx.resume(id) }
    }
}
