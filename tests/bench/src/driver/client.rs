//! The load. It spins instead of sleeping, so its own wake-ups stay out of every figure.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};

use super::stream::{PATIENCE, Stream};

const MESSAGE: &[u8] = &[b'x'; 64];
const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: localhost\r\nUser-Agent: bench\r\nAccept: */*\r\n\r\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Echo,
    TlsEcho,
    Http,
}

impl Protocol {
    fn request(self) -> &'static [u8] {
        if self == Self::Http { GET } else { MESSAGE }
    }

    /// Whether `bytes` are a whole response. A wrong one is an error.
    fn is_response(self, bytes: &[u8]) -> Result<bool> {
        if self != Self::Http {
            ensure!(MESSAGE.starts_with(bytes), "the echo differs from the request");
            return Ok(bytes.len() == MESSAGE.len());
        }
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head) = response.parse(bytes)? else {
            return Ok(false);
        };
        let length =
            response.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
        let (Some(200), Some(length)) = (response.code, length) else {
            bail!("unexpected response: {}", String::from_utf8_lossy(bytes));
        };
        Ok(bytes.len() >= head + str::from_utf8(length.value)?.parse::<usize>()?)
    }
}

pub struct Clients {
    address: SocketAddr,
    protocol: Protocol,
    streams: Vec<Stream>,
    /// Counts requests, to take the connections in turn.
    cursor: usize,
}

impl Clients {
    pub fn connect(address: SocketAddr, protocol: Protocol, count: usize) -> Result<Self> {
        let mut clients = Self { address, protocol, streams: Vec::new(), cursor: 0 };
        clients.grow_to(count)?;
        Ok(clients)
    }

    /// Connects, and sends nothing.
    pub fn open(address: SocketAddr, protocol: Protocol, count: usize) -> Result<Self> {
        let streams = (0..count).map(|_| Stream::connect(address, protocol == Protocol::TlsEcho));
        let streams = streams.collect::<Result<_>>()?;
        // A relay must know both before the first byte.
        std::thread::sleep(Duration::from_millis(50));
        Ok(Self { address, protocol, streams, cursor: 0 })
    }

    /// Adds connections and has each answered once, in groups that no backlog overflows with.
    pub fn grow_to(&mut self, count: usize) -> Result<()> {
        while self.streams.len() < count {
            let first = self.streams.len();
            for _ in first..count.min(first + 256) {
                let stream = Stream::connect(self.address, self.protocol == Protocol::TlsEcho)?;
                self.send(&stream)?;
                self.streams.push(stream);
            }
            self.streams[first..].iter().try_for_each(|stream| self.receive(stream))?;
        }
        Ok(())
    }

    fn send(&self, stream: &Stream) -> Result<()> {
        let request = self.protocol.request();
        ensure!(stream.write_some(request)? == request.len(), "a request did not fit its socket");
        Ok(())
    }

    fn receive(&self, stream: &Stream) -> Result<()> {
        let (mut bytes, mut length, start) = ([0; 1024], 0, Instant::now());
        loop {
            let read = stream.read_some(&mut bytes[length..])?;
            length += read;
            if read > 0 && self.protocol.is_response(&bytes[..length])? {
                return Ok(());
            }
            ensure!(start.elapsed() < PATIENCE, "the server does not answer");
        }
    }

    /// Sends a request every `interval`, or when the last is answered if that is later, taking the
    /// first `active` connections in turn. Returns each request's time in microseconds.
    pub fn paced(
        &mut self,
        active: usize,
        interval: Duration,
        window: Duration,
    ) -> Result<Vec<f64>> {
        let (start, mut times) = (Instant::now(), Vec::new());
        loop {
            self.cursor += 1;
            let (stream, sent) = (&self.streams[self.cursor % active], Instant::now());
            self.send(stream)?;
            self.receive(stream)?;
            times.push(sent.elapsed().as_secs_f64() * 1e6);
            while sent.elapsed() < interval {
                std::thread::yield_now();
            }
            if start.elapsed() >= window {
                return Ok(times);
            }
        }
    }

    /// Has the first `active` connections each send its next request as soon as it has an answer.
    /// Returns each request's time in microseconds, once the last is answered.
    pub fn all_at_once(&self, active: usize, window: Duration) -> Result<Vec<f64>> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let (start, mut sent) = (Instant::now(), Vec::new());
        for (place, stream) in (0..).zip(&self.streams[..active]) {
            epoll::add(&epoll, &stream.socket, EventData::new_u64(place), EventFlags::IN)?;
            sent.push(Instant::now());
            self.send(stream)?;
        }
        let (mut events, mut times, mut waiting) = (Vec::with_capacity(active), Vec::new(), active);
        while waiting > 0 {
            ensure!(start.elapsed() < window + PATIENCE, "the server does not answer");
            epoll::wait(&epoll, spare_capacity(&mut events), Some(&Timespec::default()))?;
            for place in events.drain(..).map(|epoll::Event { data, .. }| data.u64() as usize) {
                self.receive(&self.streams[place])?;
                let now = Instant::now();
                times.push((now - std::mem::replace(&mut sent[place], now)).as_secs_f64() * 1e6);
                if now - start < window {
                    self.send(&self.streams[place])?;
                } else {
                    waiting -= 1;
                }
            }
        }
        Ok(times)
    }

    /// Writes a byte to each connection in turn without waiting for answers, and discards those.
    pub fn flood(&self, interval: Duration, window: Duration) -> Result<()> {
        let (start, mut discarded) = (Instant::now(), [0; 16 * 1024]);
        for stream in self.streams.iter().cycle().take_while(|_| start.elapsed() < window) {
            let sent = Instant::now();
            stream.write_some(b"x")?;
            stream.read_some(&mut discarded)?;
            while sent.elapsed() < interval {}
        }
        Ok(())
    }

    /// Streams into the first connection and out of the last, with 256 KiB in flight. Returns the bytes echoed.
    pub fn bulk(&self, window: Duration) -> Result<usize> {
        let (start, stream) = (Instant::now(), &self.streams[0]);
        let (mut chunk, mut sent, mut echoed) = (vec![0; 64 * 1024], 0, 0);
        loop {
            let sending = start.elapsed() < window;
            if !sending && echoed == sent {
                return Ok(echoed);
            }
            if sending && sent - echoed <= 3 * chunk.len() {
                sent += stream.write_some(&chunk)?;
            }
            echoed += self.streams[self.streams.len() - 1].read_some(&mut chunk)?;
            ensure!(echoed <= sent, "the server echoed more than it was sent");
            ensure!(start.elapsed() < window + PATIENCE, "the server lost bytes");
        }
    }
}
