//! The bare limit: level-triggered epoll, a `VecDeque`, a ring, an indexed heap and a timerfd,
//! with nothing around them.

use std::collections::VecDeque;
use std::hint::{black_box, spin_loop};
use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::net::{SocketFlags, accept_with};
use rustix::time::{self, Itimerspec, Timespec};
use slab::Slab;

use super::stream::{Unsent, ready, receive};
use crate::contract::*;

const NO_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };
const LISTENER: u64 = u64::MAX;

pub fn play(job: Job) -> Result<()> {
    match job.role {
        Role::Echo => {
            let mut server = Server::new()?;
            loop {
                server.turn(None, echo)?;
            }
        }
        // A poll after every task: no request can be answered sooner.
        Role::Busy => {
            let mut server = Server::new()?;
            loop {
                server.turn(Some(&NO_WAIT), echo)?;
                busy::task();
            }
        }
        Role::Share => share(),
        Role::Local => local(job.size),
        Role::Submit => submit(),
        Role::Timers => timers(job.size),
        Role::Lateness => lateness(),
        role => anyhow::bail!("the limit does not play {role:?}"),
    }
}

struct Client {
    stream: TcpStream,
    unsent: Unsent,
}

struct Server {
    epoll: OwnedFd,
    listener: TcpListener,
    clients: Slab<Client>,
    events: Vec<epoll::Event>,
    scratch: Vec<u8>,
}

impl Server {
    fn new() -> Result<Self> {
        let (epoll, listener) = (epoll::create(epoll::CreateFlags::CLOEXEC)?, listen()?);
        epoll::add(&epoll, &listener, EventData::new_u64(LISTENER), EventFlags::IN)?;
        let (events, scratch) = (Vec::with_capacity(EVENTS), vec![0; READ_BYTES]);
        Ok(Self { epoll, listener, clients: Slab::new(), events, scratch })
    }

    /// Waits once and serves what is ready. Returns whether anything was.
    fn turn(
        &mut self,
        timeout: Option<&Timespec>,
        mut on_read: impl FnMut(&mut Client, &[u8]) -> io::Result<()>,
    ) -> Result<bool> {
        self.events.clear();
        let waited = epoll::wait(&self.epoll, spare_capacity(&mut self.events), timeout);
        ready(waited.map_err(Into::into))?;
        for data in self.events.iter().map(|event| event.data) {
            if data.u64() == LISTENER {
                let socket = accept_with(&self.listener, SocketFlags::NONBLOCK)?;
                let data = EventData::new_u64(self.clients.vacant_key() as u64);
                epoll::add(&self.epoll, &socket, data, EventFlags::IN)?;
                self.clients.insert(Client { stream: socket.into(), unsent: Unsent::default() });
                continue;
            }
            let client = &mut self.clients[data.u64() as usize];
            let was_reading = client.unsent.is_empty();
            let served = match was_reading {
                true => receive(&client.stream, &mut self.scratch)
                    .and_then(|bytes| on_read(client, bytes)),
                false => client.unsent.flush(&client.stream),
            };
            if served.is_err() {
                self.clients.remove(data.u64() as usize);
            } else if was_reading != client.unsent.is_empty() {
                let interest = if was_reading { EventFlags::OUT } else { EventFlags::IN };
                epoll::modify(&self.epoll, &client.stream, data, interest)?;
            }
        }
        Ok(!self.events.is_empty())
    }
}

fn echo(client: &mut Client, bytes: &[u8]) -> io::Result<()> {
    client.unsent.send(&client.stream, bytes)
}

/// Keeps exact accounts, and lets a task run free when no socket is ready. So it reaches the set
/// share only if the client really keeps the sockets ready, which checks the method.
fn share() -> Result<()> {
    let mut server = Server::new()?;
    let mut credit_seconds = 0.0;
    loop {
        let start = Instant::now();
        let served = server.turn(Some(&NO_WAIT), |client, bytes| {
            busy::read();
            echo(client, bytes)
        })?;
        if !served {
            busy::task();
            continue;
        }
        let ratio = f64::from(busy::io_ratio());
        credit_seconds += start.elapsed().as_secs_f64() * (100.0 - ratio) / ratio;
        while credit_seconds > 0.0 {
            let start = Instant::now();
            busy::task();
            credit_seconds -= start.elapsed().as_secs_f64();
        }
    }
}

fn local(size: usize) -> Result<()> {
    let mut queue = VecDeque::with_capacity(size);
    answer_local(|count| {
        let mut unposted = count.saturating_sub(size as u64);
        queue.extend(unposted..count);
        while let Some(task) = queue.pop_front() {
            black_box(task);
            if unposted > 0 {
                unposted -= 1;
                queue.push_back(unposted);
            }
        }
        Ok(())
    })
}

/// A ring for one producer, whose consumer never sleeps.
fn submit() -> Result<()> {
    const SLOTS: u64 = 4096;
    static RING: [AtomicU64; SLOTS as usize] = [const { AtomicU64::new(0) }; SLOTS as usize];
    static WRITTEN: Counter = Counter::new();
    static TAKEN: Counter = Counter::new();
    let (mut written, mut room_until) = (0, 0);
    answer_submit(move |payload| {
        while written == room_until {
            room_until = TAKEN.get() + SLOTS;
        }
        RING[(written % SLOTS) as usize].store(payload, Relaxed);
        written += 1;
        WRITTEN.set(written);
        Ok(())
    })?;
    loop {
        let batch = TAKEN.get()..WRITTEN.get();
        batch.clone().for_each(|at| count_task(RING[(at % SLOTS) as usize].load(Relaxed)));
        TAKEN.set(batch.end);
        // Looking less often leaves the producer its cache line.
        (0..16).for_each(|_| spin_loop());
    }
}

/// A four-way heap of `(deadline, timer)` that knows where each timer is.
struct Heap {
    entries: Vec<(u64, u32)>,
    positions: Vec<u32>,
}

impl Heap {
    fn push(&mut self, timer: usize, delay: Duration) {
        self.entries.push((0, 0));
        self.settle(self.entries.len() - 1, (delay.as_nanos() as u64, timer as u32));
    }

    fn reset(&mut self, timer: usize, delay: Duration) {
        self.settle(self.positions[timer] as usize, (delay.as_nanos() as u64, timer as u32));
    }

    fn remove(&mut self, timer: usize) {
        let at = self.positions[timer] as usize;
        if let Some(last) = self.entries.pop().filter(|_| at < self.entries.len()) {
            self.settle(at, last);
        }
    }

    /// Moves the hole `at` up or down to where `entry` belongs, and fills it.
    fn settle(&mut self, mut at: usize, entry: (u64, u32)) {
        while at > 0 && self.entries[(at - 1) / 4].0 > entry.0 {
            self.put(at, self.entries[(at - 1) / 4]);
            at = (at - 1) / 4;
        }
        loop {
            let children = 4 * at + 1..self.entries.len().min(4 * at + 5);
            match children.min_by_key(|&child| self.entries[child].0) {
                Some(child) if self.entries[child].0 < entry.0 => {
                    self.put(at, self.entries[child]);
                    at = child;
                }
                _ => return self.put(at, entry),
            }
        }
    }

    fn put(&mut self, at: usize, entry: (u64, u32)) {
        self.entries[at] = entry;
        self.positions[entry.1 as usize] = at as u32;
    }
}

fn timers(pending: usize) -> Result<()> {
    let mut heap =
        Heap { entries: Vec::with_capacity(pending + 1), positions: vec![0; pending + 1] };
    let mut delays = Delays::new(pending);
    (0..pending).for_each(|timer| heap.push(timer, delays.random()));
    answer_timers(delays, |batch| {
        for operation in batch {
            match operation {
                TimerOperation::Cancel(delay) => {
                    heap.push(pending, delay);
                    black_box(&mut heap).remove(pending);
                }
                TimerOperation::Reset(timer, delay) => heap.reset(timer, delay),
            }
        }
        Ok(())
    })
}

/// A timerfd, unlike the timeout of a wait, carries no timer slack.
fn lateness() -> Result<()> {
    let timer = time::timerfd_create(time::TimerfdClockId::Monotonic, time::TimerfdFlags::CLOEXEC)?;
    answer_lateness(|deadline| {
        // A value of zero would disarm the timer.
        let delay = (deadline - Instant::now()).max(Duration::from_nanos(1));
        let setting = Itimerspec { it_interval: NO_WAIT, it_value: delay.try_into()? };
        time::timerfd_settime(&timer, time::TimerfdTimerFlags::empty(), &setting)?;
        rustix::io::read(&timer, &mut [0; 8])?;
        Ok(Instant::now())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heap_keeps_its_order_and_its_index() {
        let mut heap = Heap { entries: Vec::new(), positions: vec![0; 101] };
        let mut delays = Delays::new(100);
        (0..100).for_each(|timer| heap.push(timer, delays.random()));
        for step in 0..1000 {
            heap.push(100, delays.random());
            heap.reset(step % 100, delays.random());
            heap.remove(100);
            assert_eq!(heap.entries.len(), 100);
            for (at, &(deadline, timer)) in heap.entries.iter().enumerate() {
                assert!(timer < 100 && heap.positions[timer as usize] as usize == at);
                assert!(heap.entries[at.saturating_sub(1) / 4].0 <= deadline);
            }
        }
    }
}
