//! What a case can ask of the handler under test, whether that has callbacks or futures.

use super::probe::Probe;
use ioratio_std::{Context, Endpoint, Error, Handler, Options};
use std::net::SocketAddr;

pub enum Opening {
    Listen(SocketAddr, Options),
    Connect(Endpoint<'static>, Options),
    Bind(SocketAddr),
    Resolve(&'static str),
}

pub enum Order<'a> {
    /// Go on with the end's unsent bytes.
    Pump,
    /// All of the slices or none.
    Write(&'a [&'a [u8]]),
    /// The result comes in the end's `sent`.
    SendTo(&'a [u8], SocketAddr),
    WatchDrain,
    Pause,
    Resume,
    EndOutput,
    Close,
}

/// A loop's handler that does as it is told, and records what happens in a [`Probe`].
pub trait Subject: Handler<Task: Send + 'static> {
    fn new() -> Self;

    fn probe(&mut self) -> &mut Probe;

    /// Adds a listener or an end to the probe.
    fn open(&mut self, cx: &mut Context<Self>, opening: Opening);

    fn order(&mut self, cx: &mut Context<Self>, end: usize, order: Order) -> Result<(), Error>;

    fn close_listener(&mut self, cx: &mut Context<Self>, listener: usize);

    fn before_turn(&mut self, _: &mut Context<Self>) {}
}
