//! A client of a length-prefixed protocol that reconnects with back-off. Try it against `echo`, and
//! restart that meanwhile.

use clap::Parser;
use common::Fatal;
use ioratio_std::codec::{Decoder, LengthField, LengthPrefixed};
use ioratio_std::{
    Builder, Capacity, Config, Context, Error, Handler, Id, LoopState, Shutdown, Spawned, TimerId,
};
use std::collections::VecDeque;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::process::ExitCode;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

const LONGEST_FRAME: usize = 1024;
const FRAMES: LengthPrefixed = LengthPrefixed::new(LengthField::U32Be, LONGEST_FRAME);
const MOST_UNANSWERED: usize = 64;
const DELAYS: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(5);

/// Sends each line of standard input as a frame, until it is answered, and prints the answer.
#[derive(Parser)]
struct Flags {
    /// The server
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7000")]
    to: SocketAddr,
}

/// What the client tells the rest of the program.
#[derive(Debug, PartialEq)]
enum News {
    Reply(Vec<u8>),
    Lost { cause: Option<Error>, retry_in: Duration },
}

/// Sends each request until it is answered, over as many connections as that takes.
struct Client {
    server: SocketAddr,
    link: Option<Id>,
    unanswered: VecDeque<Vec<u8>>,
    /// How many of the unanswered requests this connection has been given.
    sent: usize,
    /// Before the next connect. It doubles, from the first of `delays` to the last.
    delay: Duration,
    delays: RangeInclusive<Duration>,
    news: SyncSender<News>,
}

impl Client {
    fn connect(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        cx.connect(self.server, FRAMES)?;
        Ok(())
    }

    fn send_requests(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        let Some(link) = self.link else { return Ok(()) };
        while let Some(request) = self.unanswered.get(self.sent) {
            match cx.write_frame(link, &FRAMES, &[request]) {
                Ok(()) => self.sent += 1,
                // `on_writability` or the next connection goes on from here.
                Err(Error::Full | Error::Closed) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn tell(&self, news: News) {
        // The loop must not wait for a reader that has fallen behind.
        let _ = self.news.try_send(news);
    }
}

impl Handler for Client {
    type State = LengthPrefixed;
    type Task = Vec<u8>;
    type Timer = ();

    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        self.connect(cx)
    }

    fn on_timer(&mut self, cx: &mut Context<Self>, _: TimerId, _: &mut ()) -> Result<(), Error> {
        if cx.loop_state() == LoopState::Running { self.connect(cx) } else { Ok(()) }
    }

    fn on_task(&mut self, cx: &mut Context<Self>, request: Vec<u8>) -> Result<(), Error> {
        if self.unanswered.len() == MOST_UNANSWERED {
            return Err(Error::Full);
        }
        self.unanswered.push_back(request);
        self.send_requests(cx)
    }

    fn on_connect(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut LengthPrefixed,
    ) -> Result<(), Error> {
        self.link = Some(id);
        self.send_requests(cx)
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        _: Id,
        _: &mut LengthPrefixed,
        writable: bool,
    ) -> Result<(), Error> {
        if writable { self.send_requests(cx) } else { Ok(()) }
    }

    fn on_read(
        &mut self,
        _: &mut Context<Self>,
        _: Id,
        frames: &mut LengthPrefixed,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        frames.take(bytes, |reply| {
            self.sent = self.sent.checked_sub(1).ok_or(Error::Malformed)?;
            self.unanswered.pop_front();
            // Not in `on_connect`: a server that accepts and then hangs up is still down.
            self.delay = *self.delays.start();
            self.tell(News::Reply(reply.to_vec()));
            Ok(())
        })
    }

    fn on_end(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut LengthPrefixed,
        rest: &[u8],
    ) -> Result<(), Error> {
        if rest.is_empty() { cx.close(id) } else { cx.close_with(id, Error::Malformed) }
    }

    fn on_close(&mut self, cx: &mut Context<Self>, _: Id, _: LengthPrefixed, cause: Option<Error>) {
        (self.link, self.sent) = (None, 0);
        if cx.loop_state() == LoopState::Running && cx.schedule(self.delay, ()).is_ok() {
            self.tell(News::Lost { cause, retry_in: self.delay });
            self.delay = (2 * self.delay).min(*self.delays.end());
        }
    }
}

/// Starts a client on a thread of its own.
fn spawn_client(
    server: SocketAddr,
    delays: RangeInclusive<Duration>,
) -> Result<(Spawned<Client>, Receiver<News>), Fatal> {
    let (news, received) = sync_channel(256);
    let (unanswered, delay) = (VecDeque::new(), *delays.start());
    let client = Client { server, link: None, unanswered, sent: 0, delay, delays, news };
    let event_loop = Builder::new()
        .name("client")
        .capacity(Capacity::new().connections(1).timers(1).pool_bytes(16 * 1024))
        .config(Config::new().input_limit(2048).output_limit(2048))
        .build(client)?;
    Ok((event_loop.spawn()?, received))
}

fn await_reply(news: &Receiver<News>) -> Result<Vec<u8>, Fatal> {
    loop {
        match news.recv()? {
            News::Reply(reply) => return Ok(reply),
            News::Lost { cause, retry_in } => {
                let cause = cause.map_or("the server closed".to_owned(), |it| it.to_string());
                eprintln!("{cause}; trying again in {retry_in:?}");
            }
        }
    }
}

fn main() -> ExitCode {
    common::main(|flags: Flags| {
        let (client, news) = spawn_client(flags.to, DELAYS)?;
        for line in io::stdin().lines() {
            let request = line?.into_bytes();
            if request.len() > LONGEST_FRAME {
                return Err(format!("a line is longer than {LONGEST_FRAME} bytes").into());
            }
            // Old news could leave no room for the reply.
            news.try_iter().for_each(drop);
            client.handle().submit(request)?;
            writeln!(io::stdout(), "{}", String::from_utf8_lossy(&await_reply(&news)?))?;
        }
        client.handle().shut_down(Shutdown::default());
        client.join()?;
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};
    use std::thread;

    /// Only a test that is failing waits this long.
    const PATIENCE: Duration = Duration::from_secs(120);

    fn start(server: SocketAddr, requests: &[Vec<u8>]) -> (Spawned<Client>, Receiver<News>) {
        let delays = Duration::from_millis(1)..=Duration::from_millis(8);
        let (client, news) = spawn_client(server, delays).unwrap();
        for request in requests {
            client.handle().submit(request.clone()).unwrap();
        }
        (client, news)
    }

    fn stop(client: Spawned<Client>) -> Client {
        client.handle().shut_down(Shutdown::within(PATIENCE));
        let (client, report) = client.join().unwrap();
        assert!(!report.timed_out());
        client
    }

    fn next(news: &Receiver<News>) -> News {
        news.recv_timeout(PATIENCE).unwrap()
    }

    fn lost(cause: Option<Error>, milliseconds: u64) -> News {
        News::Lost { cause, retry_in: Duration::from_millis(milliseconds) }
    }

    fn listen() -> (TcpListener, SocketAddr) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        (listener, address)
    }

    fn read_frame(stream: &mut TcpStream) -> Vec<u8> {
        let mut length = [0; 4];
        stream.read_exact(&mut length).unwrap();
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut frame).unwrap();
        frame
    }

    /// The server's answer to `request`, as it is on the wire.
    fn answer(request: &[u8]) -> Vec<u8> {
        [&(request.len() as u32).to_be_bytes()[..], &request.to_ascii_uppercase()].concat()
    }

    #[test]
    fn a_request_is_sent_again_until_a_connection_answers_it() {
        let (listener, address) = listen();
        let (client, news) = start(address, &[b"one".to_vec(), b"two".to_vec()]);
        let server = thread::spawn(move || {
            let accept = |unanswered: &[&[u8]]| {
                let (mut stream, _) = listener.accept().unwrap();
                for request in unanswered {
                    assert_eq!(read_frame(&mut stream), *request);
                }
                stream
            };
            drop(accept(&[b"one", b"two"]));
            accept(&[b"one", b"two"]).write_all(&answer(b"one")[..5]).unwrap();
            accept(&[b"one", b"two"]).write_all(&answer(b"one")).unwrap();
            let mut last = accept(&[b"two"]);
            last.write_all(&answer(b"two")).unwrap();
            assert_eq!(last.read(&mut [0]).unwrap(), 0);
        });

        assert_eq!(next(&news), lost(None, 1));
        assert_eq!(next(&news), lost(Some(Error::Malformed), 2));
        assert_eq!(next(&news), News::Reply(b"ONE".to_vec()));
        assert_eq!(next(&news), lost(None, 1));
        assert_eq!(next(&news), News::Reply(b"TWO".to_vec()));
        assert!(stop(client).unanswered.is_empty());
        server.join().unwrap();
    }

    #[test]
    fn more_requests_than_the_output_limit_holds_are_answered_in_order() {
        let (listener, address) = listen();
        let requests: Vec<_> = (b'a'..=b'z').map(|letter| vec![letter; 1000]).collect();
        let (client, news) = start(address, &requests);
        let (mut stream, _) = listener.accept().unwrap();
        for request in &requests {
            let received = read_frame(&mut stream);
            stream.write_all(&answer(&received)).unwrap();
            assert_eq!(next(&news), News::Reply(request.to_ascii_uppercase()));
        }
        stop(client);
    }

    // Other systems may leave a connect to such a port unanswered.
    #[cfg(target_os = "linux")]
    #[test]
    fn refused_connects_back_off_up_to_the_longest_delay() {
        // An accepted connection keeps the port from being given out again once its listener is gone.
        let (listener, address) = listen();
        let _holder = (TcpStream::connect(address).unwrap(), listener.accept().unwrap());
        drop(listener);
        let (client, news) = start(address, &[]);
        for milliseconds in [1, 2, 4, 8, 8] {
            assert_eq!(next(&news), lost(Some(Error::ConnectionRefused), milliseconds));
        }
        stop(client);
    }
}
