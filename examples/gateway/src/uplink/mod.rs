//! Polls registers and bits on a schedule, and publishes them to an MQTT 5 broker with QoS 1.
//!
//! It is one future, for an executor on the loop of a [shared](crate::Gateway::shared) gateway. The
//! polling goes on whatever the broker does, and a bounded queue keeps the readings meanwhile.
//!
//! | Topic | Payload |
//! |---|---|
//! | `PREFIX/UNIT/ADDRESS` | `{"registers":[1007,1008],"sequence":41,"age_ms":3,"run":2914072211}` |
//! | `PREFIX/UNIT/input/ADDRESS` | The same |
//! | `PREFIX/UNIT/coil/ADDRESS`, `PREFIX/UNIT/discrete/ADDRESS` | The same, with `"bits":[1,0,1]` |
//! | Each of those with `/availability`, retained | `{"online":true}` while that poll gives readings, or else `{"online":false}` |
//! | `PREFIX/status`, retained | `{"online":true}`, and `{"online":false}` as the last will |
//!
//! `sequence` starts from 0 with each uplink, and `run` then changes.
//!
//! ```
//! use ioratio_core::{Endpoint, futures::Runtime};
//! use ioratio_gateway::uplink::{Poll, Settings, State, Tcp, Uplink};
//!
//! const POLLS: &[Poll] = &[Poll::new(1, 100, 4).unwrap()];
//! const SETTINGS: Settings = Settings::new(POLLS).prefix("plant/7");
//! static STATE: State = State::new();
//!
//! async fn uplink(runtime: Runtime) {
//!     let mut queue = [0; SETTINGS.queue_words(64)];
//!     let uplink = Uplink::new(SETTINGS, &STATE, &mut queue).unwrap();
//!     let broker = Tcp::new(runtime, Endpoint::Host("broker.example", 1883));
//!     uplink.run(runtime, broker, |event, _| println!("{event}")).await;
//! }
//! ```

mod availability;
mod connect;
mod events;
mod messages;
mod publisher;
mod readings;
mod settings;

pub use self::connect::{Connect, Tcp};
pub use self::events::{Cause, Counts, Event};
pub use self::settings::{Poll, Settings, SettingsError, Table};

use self::availability::Availability;
use self::readings::Readings;
use crate::Caller;
use crate::events::RateLimit;
use core::cell::{OnceCell, RefCell};
use core::future::poll_fn;
use core::pin::pin;
use core::task;
use core::time::Duration;
use critical_section::Mutex;
use ioratio_core::futures::Runtime;
use ioratio_core::{Instant, Repeat};

/// In a reply, behind the unit, the function and the count.
const VALUES_AT: usize = 3;
/// How long a shutdown waits for a broker that is connected to take the queue.
const LAST_CHANCE: Duration = Duration::from_secs(2);

/// What an uplink shares with the gateway and with whoever reads its counts. Each needs its own.
#[derive(Debug)]
pub struct State {
    caller: Caller,
    counts: Mutex<RefCell<Counts>>,
}

impl State {
    /// For an uplink that has not started.
    pub const fn new() -> Self {
        Self { caller: Caller::new(), counts: Mutex::new(RefCell::new(Counts::ZERO)) }
    }

    /// What the uplink has done so far.
    pub fn counts(&self) -> Counts {
        critical_section::with(|section| *self.counts.borrow_ref(section))
    }

    fn count(&self, change: impl FnOnce(&mut Counts)) {
        critical_section::with(|section| change(&mut self.counts.borrow_ref_mut(section)));
    }
}

impl Default for State {
    fn default() -> Self {
        Self::new()
    }
}

/// An uplink whose settings have been checked. See the [module](self).
pub struct Uplink<'a> {
    settings: Settings<'a>,
    state: &'static State,
    readings: RefCell<Readings<'a>>,
    availability: RefCell<Availability<'a>>,
    /// Tells its sequence numbers from those of an earlier uplink.
    run: OnceCell<u32>,
}

impl<'a> Uplink<'a> {
    /// `queue` holds the readings that the broker has not confirmed. [`Settings::queue_words`] gives
    /// its length.
    pub fn new(
        settings: Settings<'a>,
        state: &'static State,
        queue: &'a mut [u16],
    ) -> Result<Self, SettingsError> {
        settings.check()?;
        let parts = queue.split_at_mut_checked(settings.polls.len());
        let (availability, queue) = parts.ok_or(SettingsError::QueueTooSmall)?;
        let readings = Readings::new(queue, settings.record_words());
        Ok(Self {
            settings,
            state,
            readings: RefCell::new(readings.ok_or(SettingsError::QueueTooSmall)?),
            availability: RefCell::new(Availability::new(availability)),
            run: OnceCell::new(),
        })
    }

    /// Runs until the loop shuts down. It takes one connection of the loop's.
    ///
    /// `log` gets each event, limited in rate, and how many of its kind were left out before it.
    /// Firmware must have called `Executor::drive_embassy_time`, since that is minimq's clock.
    pub async fn run<C: Connect>(
        &self,
        runtime: Runtime,
        mut broker: C,
        mut log: impl FnMut(Event<'_, C::Error>, u32),
    ) {
        let mut limits = [RateLimit::default(); events::KINDS];
        let log = RefCell::new(|event: Event<'_, C::Error>| {
            if let Some(left_out) = limits[event.kind()].admit(runtime.now()) {
                log(event, left_out);
            }
        });
        let log = |event: Event<'_, C::Error>| log.borrow_mut()(event);
        let mut polling = pin!(self.poll_registers(runtime, &log));
        let mut publishing = pin!(self.publish(runtime, &mut broker, &log));

        // In this order, so that the publisher sees each new reading with no waker of its own.
        let both = poll_fn(|task| {
            let _ = polling.as_mut().poll(task);
            publishing.as_mut().poll(task)
        });
        let _ = runtime.until_shutdown(both).await;

        let drained = poll_fn(|task| {
            let _ = publishing.as_mut().poll(task);
            match self.state.counts() {
                Counts { is_connected: true, queued: 1.., .. } => task::Poll::Pending,
                _ => task::Poll::Ready(()),
            }
        });
        // The connection then ends with no DISCONNECT, so the broker publishes the will.
        let _ = runtime.timeout(LAST_CHANCE, drained).await;
        if let Counts { queued: count @ 1.., .. } = self.state.counts() {
            log(Event::Unpublished(count));
        }
    }

    /// A round that takes longer than the period makes the next one late, and none is made up for.
    async fn poll_registers<E>(&self, runtime: Runtime, log: &dyn Fn(Event<'_, E>)) -> ! {
        let repeat = Repeat::fixed_rate_skipping(self.settings.period);
        let Ok(mut rounds) = runtime.interval(Duration::ZERO, repeat) else {
            unreachable!("the period was checked")
        };
        loop {
            rounds.tick().await;
            for (index, &poll) in (0..).zip(self.settings.polls) {
                let failure = match self.state.caller.call(runtime, &poll.request()).await {
                    Ok(answer) if answer.message().len() == VALUES_AT + poll.bytes() => {
                        self.availability.borrow_mut().set(index, true);
                        self.keep(index, runtime.now(), &answer.message()[VALUES_AT..], log);
                        continue;
                    }
                    Ok(answer) => Event::PollFailed { poll, exception: answer.exception() },
                    Err(cause) => Event::NoGateway(cause),
                };
                self.availability.borrow_mut().set(index, false);
                self.state.count(|counts| counts.failed_polls += 1);
                log(failure);
            }
        }
    }

    fn keep<E>(&self, poll: u16, now: Instant, values: &[u8], log: &dyn Fn(Event<'_, E>)) {
        let has_dropped = self.readings.borrow_mut().push(poll, now, values);
        self.state.count(|counts| {
            counts.readings += 1;
            counts.dropped += u64::from(has_dropped);
            counts.queued = self.readings.borrow().len();
        });
        if has_dropped {
            log(Event::Dropped);
        }
    }
}
