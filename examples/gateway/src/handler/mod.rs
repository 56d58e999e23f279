//! The handler. Its callbacks only note what has happened and set one timer. That timer moves the
//! requests along, so every decision about the bus is made after the turn's input has been read.

mod clients;
mod exchanges;

use self::exchanges::Exchange;
use crate::bus::{Bus, after_times};
use crate::devices::Devices;
use crate::doubt::Doubt;
use crate::events::{Counters, Event, Observer, Reports};
use crate::part::{GatewayTask, Request};
use crate::port::Port;
use crate::queue::{Client, Entry, Queue};
use crate::settings::{BusOptions, Settings};
use crate::tcp::Requests;
use core::marker::PhantomData;
use core::time::Duration;
use ioratio_core::codec::Decoder;
use ioratio_core::{
    Accepted, Context, Error, Failure, Handler, Id, Idle, Instant, LoopState, TimerId,
};

/// For this many response timeouts after the port opens, a reply to its last user is reckoned with.
const INHERITED_TIMEOUTS: usize = 10;

/// A gateway's memory, with room for `REQUESTS` at once. In a `static` it takes no flash.
pub struct Tables<const REQUESTS: usize> {
    entries: heapless::Vec<Entry, REQUESTS>,
    devices: Devices,
}

impl<const REQUESTS: usize> Tables<REQUESTS> {
    /// Empty tables.
    pub const fn new() -> Self {
        Self { entries: heapless::Vec::new(), devices: Devices::new() }
    }
}

impl<const REQUESTS: usize> Default for Tables<REQUESTS> {
    fn default() -> Self {
        Self::new()
    }
}

/// What a connection is to the gateway.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The serial port.
    Port,
    /// A Modbus TCP client.
    Client,
}

/// Lets Modbus TCP clients share one Modbus RTU bus. Once [shared](Self::shared), it takes
/// [`Request`]s from the loop's other parts too.
pub struct Gateway<'a, Task = ()> {
    queue: Queue<'a>,
    devices: &'a mut Devices,
    bus: Bus<'a>,
    exchange: Option<Exchange>,
    inherits_until: Instant,
    port: Port<'a>,
    reports: Reports<'a>,
    response_timeout: Duration,
    retries: u8,
    backs_off: bool,
    has_reported_echo: bool,
    timer: Option<TimerId>,
    timer_due: Option<Instant>,
    /// When the timer last fired. The port has been read since.
    heard_until: Instant,
    /// Since when a request has been waiting for nothing but the line.
    held_up_since: Option<Instant>,
    /// While clients wait for room in the queue, the first that found none.
    first_waiting: Option<Id>,
    task: PhantomData<fn() -> Task>,
}

impl<'a> Gateway<'a> {
    /// A gateway, which opens its port when the loop starts.
    pub fn new<const N: usize>(settings: Settings<'a>, tables: &'a mut Tables<N>) -> Self {
        Self::with_task(settings, tables)
    }
}

impl<'a> Gateway<'a, Request> {
    /// A gateway whose tasks are [`Request`]s, for a tuple of handlers. Each part and each `Caller`
    /// takes turns with the TCP clients as one of them.
    pub fn shared<const N: usize>(settings: Settings<'a>, tables: &'a mut Tables<N>) -> Self {
        Self::with_task(settings, tables)
    }
}

impl<'a, Task: GatewayTask> Gateway<'a, Task> {
    /// The same gateway with these options.
    pub fn with_options(mut self, options: BusOptions<'a>) -> Self {
        self.backs_off = options.back_off;
        self.bus.set_options(options);
        self
    }

    /// The same gateway, telling `observer` all that happens.
    ///
    /// ```
    /// # use ioratio_core::SerialPort;
    /// # use ioratio_gateway::{Event, Gateway, LogFilter, Settings, Tables};
    /// # let (settings, mut tables) = (Settings::new(SerialPort::new("bus", 9600)), Tables::<4>::new());
    /// let mut filter = LogFilter::default();
    /// let mut log = move |now, event: Event<'_>| {
    ///     if filter.admit(now, &event).is_some() {
    ///         eprintln!("{event}");
    ///     }
    /// };
    /// let gateway = Gateway::new(settings, &mut tables).observed_by(&mut log);
    /// ```
    pub fn observed_by(mut self, observer: &'a mut Observer) -> Self {
        self.reports.observer = Some(observer);
        self
    }

    /// The same gateway, counting how each unit's requests end.
    pub fn counted_in(mut self, counters: &'a mut Counters) -> Self {
        self.reports.counters = Some(counters);
        self
    }

    /// What [`counted_in`](Self::counted_in) was given.
    pub fn counters(&self) -> Option<&Counters> {
        self.reports.counters.as_deref()
    }

    /// Whether the port is open.
    pub fn is_port_open(&self) -> bool {
        self.port.id().is_some()
    }

    fn with_task<const N: usize>(settings: Settings<'a>, tables: &'a mut Tables<N>) -> Self {
        Self {
            queue: Queue::new(&mut tables.entries),
            devices: &mut tables.devices,
            bus: Bus::new(&settings),
            exchange: None,
            inherits_until: Instant::ZERO,
            port: Port::new(&settings),
            reports: Reports::default(),
            response_timeout: settings.response_timeout,
            retries: settings.retries,
            backs_off: true,
            has_reported_echo: false,
            timer: None,
            timer_due: None,
            heard_until: Instant::ZERO,
            held_up_since: None,
            first_waiting: None,
            task: PhantomData,
        }
    }

    /// Makes the timer fire no later than `due`.
    fn wake_at(&mut self, cx: &mut Context<Self>, due: Instant) -> Result<(), Error> {
        match self.timer {
            _ if self.timer_due.is_some_and(|armed| armed <= due) => return Ok(()),
            Some(timer) => cx.reset_timer(timer, due)?,
            None => self.timer = Some(cx.schedule(due, ())?),
        }
        self.timer_due = Some(due);
        Ok(())
    }

    #[inline(never)]
    fn wake(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        self.wake_at(cx, cx.now())
    }

    #[inline(never)]
    fn hear(&mut self, cx: &mut Context<Self>, bytes: &[u8]) -> Result<(), Error> {
        let now = cx.now();
        if self.bus.hear(now, bytes) { self.wake_at(cx, now) } else { Ok(()) }
    }

    #[inline(never)]
    fn report_port(&mut self, now: Instant, status: Result<(), Error>) {
        if self.port.report(status) {
            self.reports.tell(now, Event::Port(status));
        }
    }
}

impl<Task: GatewayTask> Handler for Gateway<'_, Task> {
    type State = Link;
    type Task = Task;
    type Timer = ();

    fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        self.wake(cx)
    }

    fn on_task(&mut self, cx: &mut Context<Self>, task: Task) -> Result<(), Error> {
        self.admit_task(cx, &task)
    }

    fn on_timer(&mut self, cx: &mut Context<Self>, id: TimerId, _: &mut ()) -> Result<(), Error> {
        // The loop may have stood still since it read the port, as in a TLS handshake. So silence
        // counts only up to the last firing, and a deadline makes the timer fire twice.
        let now = cx.now();
        let heard_until = core::mem::replace(&mut self.heard_until, now);
        let is_running = cx.loop_state() < LoopState::ShuttingDown;
        if is_running
            && self.port.retry_at().is_some_and(|retry_at| now >= retry_at)
            && let Err(cause) = self.port.open(cx, Link::Port)
        {
            self.port.lost(now);
            self.report_port(now, Err(cause));
        }
        let busy_until = self.finish_exchange(cx, now, heard_until);
        self.deliver_to_parts(cx);
        self.refuse_hopeless(cx, now);
        let next = busy_until.or_else(|| self.begin_exchange(cx, now, heard_until));
        self.let_waiting_clients_in(cx);
        if !is_running && next.is_none() && self.queue.is_empty() {
            let _ = self.port.id().map(|port| cx.close(port));
        }

        let reopen_at = self.port.retry_at().filter(|_| is_running);
        let retry_parts_at = self.next_delivery(now);
        let mut due = None;
        for time in [next, reopen_at, retry_parts_at, self.next_expiry()] {
            due = due.min(time).or(due).or(time);
        }
        // Unless it is reset now, the timer ends with this callback.
        (self.timer, self.timer_due) = (due.map(|_| id), None);
        due.map_or(Ok(()), |due| self.wake_at(cx, due))
    }

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<Link, Error> {
        Ok(Link::Client)
    }

    fn on_connect(&mut self, cx: &mut Context<Self>, port: Id, _: &mut Link) -> Result<(), Error> {
        let now = cx.now();
        if self.port.opened(port) {
            self.bus.take_over(now);
        }
        self.inherits_until = after_times(now, &self.response_timeout, INHERITED_TIMEOUTS);
        self.devices.doubts.iter_mut().for_each(Doubt::port_opened);
        self.report_port(now, Ok(()));
        // A frame may be on the line right now.
        self.hear(cx, &[])?;
        self.wake(cx)
    }

    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        link: &mut Link,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        match link {
            Link::Port => self.hear(cx, bytes).map(|()| bytes.len()),
            Link::Client => Requests.take(bytes, |request| self.admit(cx, id, &request)),
        }
    }

    fn on_failure(&mut self, cx: &mut Context<Self>, failure: Failure) {
        // A zero stands in for the damaged byte. With nothing in its place, a
        // reply of unknown length that has lost a last byte of zero would pass as a shorter one.
        if matches!(failure.error(), Error::DamagedInput) {
            let _ = self.hear(cx, &[0]);
        }
        cx.report(failure);
    }

    fn on_drained(&mut self, cx: &mut Context<Self>, _: Id, _: &mut Link) -> Result<(), Error> {
        self.bus.drained(cx.now());
        self.wake(cx)
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut Link,
        writable: bool,
    ) -> Result<(), Error> {
        if !writable {
            return Ok(());
        }
        self.deliver(cx, Client::Tcp(id));
        self.wake(cx)
    }

    fn on_end(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        link: &mut Link,
        _: &[u8],
    ) -> Result<(), Error> {
        if *link == Link::Port {
            return cx.abort(id, Error::ConnectionReset);
        }
        self.close_once_answered(cx, id);
        Ok(())
    }

    fn on_idle(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut Link,
        _: Idle,
    ) -> Result<(), Error> {
        // A client that is waiting for the bus is not to blame.
        let is_waiting = self.queue.has_client(Client::Tcp(id)) || self.first_waiting.is_some();
        if is_waiting { Ok(()) } else { cx.close_with(id, Error::Idle) }
    }

    fn on_close(&mut self, cx: &mut Context<Self>, id: Id, link: Link, cause: Option<Error>) {
        if link == Link::Port {
            let now = cx.now();
            self.port.lost(now);
            // It has no cause when the gateway has closed it.
            if let Some(cause) = cause {
                self.report_port(now, Err(cause));
            }
            if self.bus.abandon() {
                // The port may be back before the reply comes.
                let until = self.bus.too_late_for_a_reply(now);
                self.devices.rest(self.bus.asked()[0], until);
            }
        } else {
            // An exchange under way goes on, so that its reply is not taken for the next one's.
            self.queue.forget(Client::Tcp(id));
        }
        let _ = self.wake(cx);
    }

    /// Takes no more requests, and answers those that it has.
    fn on_shutdown(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
        cx.for_each_connection(|cx, id| {
            if Some(id) != self.port.id() {
                let _ = cx.end_input(id);
                self.close_once_answered(cx, id);
            }
        });
        self.wake(cx)
    }
}
