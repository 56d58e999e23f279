//! Keeping a connection to the broker, and publishing the queue over it.
//!
//! A reading stays in the queue until the broker has confirmed it. minimq keeps a copy too, but
//! drops that when the broker has lost the session, as it has after a restart.
//!
//! After a power cut, the broker publishes the old connection's will only when it has missed that,
//! which may be after the new status. A fixed client id would prevent this, but two gateways with
//! one id evict each other. So the uplink listens to its own status, and puts it right.

use super::messages::{Message, OFFLINE, Outbox};
use super::{Cause, Connect, Event, Uplink};
use core::convert::Infallible;
use core::future::poll_fn;
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;
use embedded_io_async::{Error as _, ErrorKind};
use heapless::Deque;
use ioratio_core::futures::Runtime;
use ioratio_core::{Backoff, Instant};
use minimq::{
    Buffers, ConfigBuilder, ConfigError, Connection, Error, Io, Op, PeerError, PubError,
    Publication, QoS, ResourceError, RetainHandling, Session, SubscriptionOptions, TopicFilter,
    Will,
};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(15));
/// For the lookup, the handshakes and the broker's acceptance together, and for each confirmation.
const PATIENCE: Duration = Duration::from_secs(20);
const SETTLED_AFTER: Duration = Duration::from_secs(2);
const KEEP_ALIVE_SECONDS: u16 = 30;
/// A broker gives a connection up after one and a half keep-alives. Then the status is sent once
/// more, in case the broker lets the uplink hear nothing.
const OLD_WILL_IS_OUT_AFTER: Duration = Duration::from_secs(KEEP_ALIVE_SECONDS as u64 * 5 / 3);
const QUOTA_EXCEEDED: u8 = 0x97;
const QUOTA_PAUSE: Duration = Duration::from_secs(1);
/// Messages on their way at once, so that a slow link still keeps up. minimq allows no more.
const WINDOW: usize = 8;
/// Only acceptances, confirmations and the status come in.
const INPUT_BYTES: usize = 256;
/// The longest CONNECT, for which minimq always keeps room, and the longest reading.
const OUTPUT_BYTES: usize = 768 + 1024;

/// A message that the broker has yet to confirm.
struct InFlight {
    op: Op,
    message: Message,
    sent_at: Instant,
}

/// What became of a message that was offered to minimq.
enum Offer {
    Sent(Op),
    NoRoom,
    TooLarge,
}

/// What has come from the broker.
enum News<E> {
    Nothing,
    OldWill,
    /// Of the oldest message, or of the subscription.
    Refusal(Cause<E>),
}

/// What one connection passes on to the next.
struct Attempts {
    backoff: Backoff,
    /// Some brokers hang up on a subscription that they forbid. The next connection then has none.
    subscribes: bool,
}

impl Uplink<'_> {
    /// It never ends.
    pub(super) async fn publish<C: Connect>(
        &self,
        runtime: Runtime,
        broker: &mut C,
        log: &dyn Fn(Event<'_, C::Error>),
    ) {
        let (mut input, mut output) = ([0; INPUT_BYTES], [0; OUTPUT_BYTES]);
        // One session for all connections keeps the id that the broker has assigned. With a new id,
        // the will of a connection that is half dead could follow the next one's status.
        let Ok(mut session) = self.session(Buffers::new(&mut input, &mut output)) else {
            unreachable!("the settings were checked")
        };
        let backoff = BACKOFF.jitter(self.settings.jitter_seed);
        let mut attempts = Attempts { backoff, subscribes: true };
        loop {
            let Err(cause) = self.connect(runtime, broker, &mut session, &mut attempts, log).await;
            self.state.count(|counts| counts.is_connected = false);
            let retry_in = attempts.backoff.next_delay();
            log(Event::Disconnected { cause: &cause, retry_in });
            runtime.sleep(retry_in).await;
        }
    }

    fn session<'b>(&'b self, buffers: Buffers<'b>) -> Result<Session<'b>, ConfigError> {
        let will = Will::new(&self.topic(Message::Status), OFFLINE.as_bytes(), &[])?;
        let mut config = ConfigBuilder::new(buffers)
            .client_id(self.settings.client_id)?
            .keepalive_interval(KEEP_ALIVE_SECONDS)
            .will(will.qos(QoS::AtLeastOnce).retained())?;
        if let Some((user, password)) = self.settings.credentials {
            config = config.auth(user, password)?;
        }
        Ok(Session::new(config))
    }

    /// Makes one connection, and publishes until it fails.
    async fn connect<C: Connect>(
        &self,
        runtime: Runtime,
        broker: &mut C,
        session: &mut Session<'_>,
        attempts: &mut Attempts,
        log: &dyn Fn(Event<'_, C::Error>),
    ) -> Result<Infallible, Cause<C::Error>> {
        let deadline = runtime.now() + PATIENCE;
        // Each wait is pinned in place, since moving it into its timeout takes code.
        let stream = runtime.timeout(deadline, pin!(broker.connect())).await.map_err(late)?;
        let is_reset = |error: &C::Error| error.kind() == ErrorKind::ConnectionReset;
        let stream = stream.map_err(|error| {
            if is_reset(&error) { Cause::NoTls } else { Cause::Connection(error) }
        })?;
        let accepted = runtime.timeout(deadline, pin!(session.connect(stream))).await;
        let mut connection = match accepted.map_err(late)? {
            Err(Error::Disconnected) => return Err(Cause::NotAccepted),
            Err(Error::Transport(error)) if is_reset(&error) => return Err(Cause::NotAccepted),
            other => other?,
        };
        let connected_at = runtime.now();
        self.state.count(|counts| {
            counts.connections += 1;
            counts.is_connected = true;
        });
        log(Event::Connected);

        let mut subscription = None;
        if attempts.subscribes {
            subscription = runtime
                .timeout(deadline, pin!(self.subscribe(&mut connection)))
                .await
                .map_err(late)?;
        }
        let ended = self.publish_over(runtime, &mut connection, log).await;
        attempts.subscribes = subscription.is_none_or(|op| connection.is_complete(&op));
        // A broker that accepts and hangs up is still down, as when two clients have one id.
        if runtime.now() >= connected_at + SETTLED_AFTER {
            attempts.backoff.reset();
        }
        ended
    }

    /// A connection that has failed shows that again when it publishes.
    async fn subscribe<S: Io>(&self, connection: &mut Connection<'_, '_, S>) -> Option<Op> {
        let options = SubscriptionOptions::default()
            .ignore_local_messages()
            .retain_behavior(RetainHandling::Never);
        let topic = self.topic(Message::Status);
        connection.subscribe(&[TopicFilter::new(&topic).options(options)], &[]).await.ok()
    }

    async fn publish_over<S: Io>(
        &self,
        runtime: Runtime,
        connection: &mut Connection<'_, '_, S>,
        log: &dyn Fn(Event<'_, S::Error>),
    ) -> Result<Infallible, Cause<S::Error>> {
        let (mut outbox, mut in_flight) = (Outbox::new(self), Deque::<InFlight, WINDOW>::new());
        let mut restate_at = runtime.now() + OLD_WILL_IS_OUT_AFTER;
        // Over its quota, the uplink sends nothing until then, and until all is confirmed or refused.
        let mut paused_until = None;
        loop {
            let now = runtime.now();
            if now >= restate_at {
                restate_at = Instant::NEVER;
                outbox.send_again(Message::Status);
            }
            paused_until.take_if(|&mut end| now >= end && in_flight.is_empty());
            let mut has_room = !in_flight.is_full() && paused_until.is_none();
            if has_room && let Some(message) = outbox.next() {
                let offer = self.offer(connection, message, now);
                let offer = runtime.timeout(now + PATIENCE, pin!(offer)).await.map_err(late)??;
                match offer {
                    Offer::Sent(op) => {
                        _ = in_flight.push_back(InFlight { op, message, sent_at: now })
                    }
                    // Those in front must leave the queue first.
                    Offer::TooLarge if in_flight.is_empty() => {
                        self.settle(message, Some(Cause::TooLarge), log);
                    }
                    Offer::NoRoom if connection.session().is_publish_quiescent() => {
                        return Err(Cause::Protocol);
                    }
                    Offer::NoRoom | Offer::TooLarge => has_room = false,
                }
                if has_room {
                    outbox.sent(message);
                    continue;
                }
            }

            let (gives_up_at, wakes_at) = match (in_flight.front(), paused_until) {
                (Some(oldest), _) => (oldest.sent_at + PATIENCE, restate_at),
                (None, None) if !has_room => (now + PATIENCE, restate_at),
                // With nothing to confirm, the keep-alive finds a dead broker.
                (None, end) => (Instant::NEVER, end.unwrap_or(restate_at)),
            };
            let received = receive(connection, || has_room && outbox.next().is_some());
            let news = runtime.timeout(gives_up_at.min(wakes_at), pin!(received)).await;
            let mut refusal = match news {
                Err(_) if wakes_at < gives_up_at => None,
                news => match news.map_err(late)?? {
                    News::Nothing => None,
                    News::Refusal(cause) => Some(cause),
                    News::OldWill => {
                        outbox.send_again(Message::Status);
                        None
                    }
                },
            };
            while let Some(&InFlight { op, message, .. }) = in_flight.front()
                && connection.is_complete(&op)
            {
                in_flight.pop_front();
                match (refusal.take(), message) {
                    (Some(Cause::Refused(QUOTA_EXCEEDED)), _) => {
                        log(Event::OverQuota);
                        paused_until = Some(runtime.now() + QUOTA_PAUSE);
                        outbox.send_again(message);
                    }
                    // Readings leave the queue in order, and one in front may have been refused.
                    (_, Message::Reading { .. }) if paused_until.is_some() => {
                        outbox.send_again(message)
                    }
                    (refusal, _) => self.settle(message, refusal, log),
                }
            }
        }
    }

    async fn offer<S: Io>(
        &self,
        connection: &mut Connection<'_, '_, S>,
        message: Message,
        now: Instant,
    ) -> Result<Offer, Error<S::Error>> {
        // minimq calls this before it first waits, so a reading is still in the queue.
        let payload = |buffer: &mut [u8]| self.write_payload(buffer, message, now);
        let (topic, is_reading) = (self.topic(message), matches!(message, Message::Reading { .. }));
        let message = Publication::new(&topic, payload).qos(QoS::AtLeastOnce);
        let message = if is_reading { message } else { message.retain() };
        match connection.publish(message).await {
            Ok(op) => op.map(Offer::Sent).ok_or(Error::InvalidRequest),
            Err(PubError::Session(Error::Resource(ResourceError::PacketTooLarge))) => {
                Ok(Offer::TooLarge)
            }
            Err(PubError::Payload(_) | PubError::Session(Error::NotReady | Error::Resource(_))) => {
                Ok(Offer::NoRoom)
            }
            Err(PubError::Session(error)) => Err(error),
        }
    }

    /// The broker has confirmed a message, or has refused it for good. Sending that again would
    /// hold up the other topics' readings.
    fn settle<E>(&self, message: Message, refusal: Option<Cause<E>>, log: &dyn Fn(Event<'_, E>)) {
        if let Message::Reading { sequence, .. } = message
            && self.readings.borrow_mut().remove(sequence)
        {
            self.state.count(|counts| {
                *if refusal.is_some() { &mut counts.rejected } else { &mut counts.published } += 1;
                counts.queued -= 1;
            });
        }
        if let Some(cause) = &refusal {
            log(Event::Rejected(cause));
        }
    }
}

/// Waits for one packet, for the keep-alive or for `has_more`.
async fn receive<S: Io>(
    connection: &mut Connection<'_, '_, S>,
    has_more: impl Fn() -> bool,
) -> Result<News<S::Error>, Error<S::Error>> {
    let is_will = {
        let mut progress = pin!(connection.poll());
        poll_fn(|task| match progress.as_mut().poll(task) {
            Poll::Pending if has_more() => Poll::Ready(Ok(false)),
            other => other.map_ok(|it| it.is_some_and(|it| it.payload() == OFFLINE.as_bytes())),
        })
        .await
    };
    match is_will {
        Err(error @ Error::Peer(PeerError::Rejected(_))) if connection.is_connected() => {
            Ok(News::Refusal(error.into()))
        }
        other => Ok(if other? { News::OldWill } else { News::Nothing }),
    }
}

/// What it means that a wait has timed out.
fn late<E>(_: ioratio_core::Error) -> Cause<E> {
    Cause::TimedOut
}
