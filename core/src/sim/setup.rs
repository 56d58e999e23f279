//! Building a simulation.

use super::faults::{Dice, Faults};
use super::inbox::SimInbox;
use super::platform::Platform;
use super::simulation::Simulation;
use super::world::World;
use crate::base::error::ConfigError;
use crate::collections::ring::Ring;
use crate::config::Config;
use crate::event_loop::EventLoop;
use crate::handler::Handler;
use crate::reactor::strategy::SelectStrategy;
use crate::storage::allocated::Capacity;
use alloc::rc::Rc;
use core::cell::RefCell;
use core::time::Duration;

/// Builds a [`Simulation`].
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    seed: u64,
    faults: Faults,
    capacity: Capacity,
    config: Config,
    window_bytes: usize,
    patience: Duration,
    records_callbacks: bool,
}

impl Setup {
    /// A perfect network, around a loop with the default settings.
    pub const fn new() -> Self {
        Self {
            seed: 0,
            faults: Faults::NONE,
            capacity: Capacity::new(),
            config: Config::new(),
            window_bytes: 64 * 1024,
            patience: Duration::from_secs(600),
            records_callbacks: false,
        }
    }

    /// Decides when the faults strike. The same seed and script give the same run. 0 by default.
    pub const fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// The ways in which the network may misbehave. None by default.
    pub const fn faults(mut self, faults: Faults) -> Self {
        self.faults = faults;
        self
    }

    /// How much the loop can hold. A small one is quicker to build, which tells over many seeds.
    pub const fn capacity(mut self, capacity: Capacity) -> Self {
        self.capacity = capacity;
        self
    }

    /// How the loop behaves. It never busy-polls, since the clock moves only while it sleeps.
    pub const fn config(mut self, config: Config) -> Self {
        self.config = config;
        self
    }

    /// How many bytes each direction of a connection or a serial port holds, sent and not yet
    /// read. It stands for the kernel's buffers. As on Linux, a socket counts as writable only
    /// while a third of it is free. 64 KiB by default.
    pub const fn window_bytes(mut self, bytes: usize) -> Self {
        self.window_bytes = bytes;
        self
    }

    /// How much simulated time one wait may take before it counts as a hang. 10 minutes by default.
    pub const fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Keeps a list for [`Simulation::take_callbacks`]. Off by default.
    pub const fn record_callbacks(mut self, on: bool) -> Self {
        self.records_callbacks = on;
        self
    }

    /// Builds a simulation around `handler`, which starts in the first turn.
    pub fn build<H: Handler>(&self, handler: H) -> Result<Simulation<H>, ConfigError> {
        ConfigError::unless(self.window_bytes > 0, "window_bytes", "must be at least 1")?;
        let config = self.config.select_strategy(SelectStrategy::Block);
        let inbox = Ring::allocate(self.capacity.footprint::<H>(&config)?.inbox)
            .ok_or(ConfigError::too_much("inbox"))?;
        let inbox = Rc::new(SimInbox::new(inbox, self.records_callbacks));
        let world = World::new(Dice::new(self.seed, self.faults), self.window_bytes);
        let world = Rc::new(RefCell::new(world));
        let platform = crate::buffering::Buffered::new(Platform::new(world.clone()));
        let event_loop = EventLoop::new(handler, platform, inbox.clone(), self.capacity, &config)?;
        #[cfg(all(feature = "futures", feature = "std"))]
        let event_loop = {
            let mut event_loop = event_loop;
            event_loop.context().set_remote(inbox.signals.clone());
            event_loop
        };
        Ok(Simulation::assemble(event_loop, inbox, world, self.seed, self.patience))
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self::new()
    }
}
