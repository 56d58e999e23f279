//! Building a loop.

use crate::error::BuildError;
use crate::event_loop::{Core, EventLoop};
use crate::inbox::{Handle, SharedInbox};
use crate::os::Os;
use crate::resolver::Resolver;
use ioratio_core::port::{Buffered, Footprint, Ring};
use ioratio_core::{Capacity, Config, ConfigError, Handler};
use std::sync::Arc;

/// Builds event loops. All of a loop's memory is allocated here.
///
/// ```
/// # use ioratio_std::{Builder, Capacity, Config, Handler, IoRatio};
/// # struct Server;
/// # impl Handler for Server { type State = (); type Task = (); type Timer = (); }
/// let event_loop = Builder::new()
///     .capacity(Capacity::new().connections(10_000))
///     .config(Config::new().io_ratio(IoRatio::new(70)?))
///     .build(Server)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Builder {
    name: String,
    capacity: Capacity,
    config: Config,
    portable: bool,
    resolver: Option<Resolver>,
    #[cfg(feature = "tls")]
    pub(crate) tls: crate::tls::TlsSettings,
}

impl Builder {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            name: "ioratio".to_owned(),
            capacity: Capacity::new(),
            config: Config::new(),
            portable: false,
            resolver: None,
            #[cfg(feature = "tls")]
            tls: Default::default(),
        }
    }

    /// The loop's name, which a spawned loop gives its thread. "ioratio" by default.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// How much the loop can hold.
    pub fn capacity(mut self, capacity: Capacity) -> Self {
        self.capacity = capacity;
        self
    }

    /// How the loop behaves.
    pub fn config(mut self, config: Config) -> Self {
        self.config = config;
        self
    }

    /// On Linux, waits through `polling` alone, as on other systems. By default the loop waits on
    /// `polling`'s epoll descriptor directly, which saves two to four system calls a turn.
    pub fn portable(mut self, portable: bool) -> Self {
        self.portable = portable;
        self
    }

    /// Starts the threads that look up host names with the loop, and not at its first name.
    pub fn resolver(mut self, resolver: Resolver) -> Self {
        self.resolver = Some(resolver);
        self
    }

    /// Builds a loop around `handler`.
    pub fn build<H: Handler>(&self, handler: H) -> Result<EventLoop<H>, BuildError> {
        self.build_with(|_| handler)
    }

    /// Builds a loop around a handler that keeps the loop's own handle.
    pub fn build_with<H: Handler>(
        &self,
        handler: impl FnOnce(&Handle<H::Task>) -> H,
    ) -> Result<EventLoop<H>, BuildError> {
        let (os, handle) = self.platform_and_handle::<H>()?;
        self.assemble(handler(&handle), os, handle)
    }

    /// The same settings, for a group's worker.
    pub(crate) fn worker(&self, index: usize) -> Self {
        self.clone().name(format!("{}-{index}", self.name))
    }

    /// For a group's acceptor, which needs none of its workers' settings, resolver or TLS.
    pub(crate) fn acceptor(&self) -> Self {
        Self::new().name(format!("{}-acceptor", self.name)).portable(self.portable)
    }

    /// What exists before the handler does.
    pub(crate) fn platform_and_handle<H: Handler>(
        &self,
    ) -> Result<(Os, Handle<H::Task>), BuildError> {
        let footprint = self.footprint::<H>()?;
        footprint.check_available()?;
        let os = Os::new(&footprint, self.portable, self.resolver.as_ref())?;
        let inbox = Ring::allocate(footprint.inbox).ok_or(ConfigError::too_much("inbox"))?;
        let shared = Arc::new(SharedInbox::new(self.name.clone(), inbox, os.waker()));
        Ok((os, Handle::of_loop(shared)))
    }

    pub(crate) fn assemble<H: Handler>(
        &self,
        handler: H,
        os: Os,
        handle: Handle<H::Task>,
    ) -> Result<EventLoop<H>, BuildError> {
        let core = Core::new(
            handler,
            Buffered::new(os),
            handle.shared().clone(),
            self.full_capacity(),
            &self.config,
        )?;
        #[cfg(feature = "tls")]
        let core = {
            let mut core = core;
            self.tls
                .add_to(&mut core.context())
                .map_err(|_| ConfigError::too_much("connections"))?;
            core
        };
        Ok(EventLoop::new(core, handle))
    }

    /// Checks the settings, and says how many bytes a loop with this handler would allocate. On
    /// Linux it is at most 1 KiB over. It leaves out what the handler's own values allocate, the
    /// stacks of threads, and the kernel's buffers. With TLS it includes the most that the sessions
    /// can take, which are allocated only as they come.
    ///
    /// ```
    /// # use ioratio_std::{Builder, Capacity, Handler};
    /// # struct Server;
    /// # impl Handler for Server { type State = (); type Task = (); type Timer = (); }
    /// let capacity = Capacity::new().connections(10_000).pool_bytes(256 << 10);
    /// assert!(Builder::new().capacity(capacity).memory_bytes::<Server>()? < 2 << 20);
    /// # Ok::<(), ioratio_std::ConfigError>(())
    /// ```
    pub fn memory_bytes<H: Handler>(&self) -> Result<usize, ConfigError> {
        // The poller, the wake-up, and the counts in front of shared values. On Windows the poller
        // has a queue of 1,024 changes.
        const SMALL_ALLOCATIONS: usize = match () {
            () if cfg!(target_os = "linux") => 512,
            () if cfg!(windows) => 18 << 10,
            () => 1 << 10,
        };
        let fixed = size_of::<Core<H>>()
            + size_of::<SharedInbox<H::Task>>()
            + SharedInbox::<H::Task>::EXTRA_BYTES
            + Handle::<H::Task>::BYTES
            + SMALL_ALLOCATIONS;
        let footprint = self.footprint::<H>()?;
        #[cfg(feature = "tls")]
        let fixed = fixed.saturating_add(self.tls.memory_bytes(&footprint));
        Ok(footprint.bytes.saturating_add(fixed).saturating_add(self.name.len()))
    }

    /// A resolver that starts with the loop has its lookups allocated with it too.
    fn full_capacity(&self) -> Capacity {
        self.resolver.as_ref().map_or(self.capacity, |it| self.capacity.lookups(it.lookups))
    }

    fn footprint<H: Handler>(&self) -> Result<Footprint, ConfigError> {
        if self.name.contains('\0') {
            return Err(ConfigError::new("name", "must not contain a NUL character"));
        }
        let mut footprint = self.full_capacity().footprint::<H>(&self.config)?;
        footprint.add_table::<Option<H::Task>>(footprint.inbox, "inbox")?;
        if self.resolver.as_ref().is_some_and(|it| it.threads == 0 || it.lookups == 0) {
            return Err(ConfigError::new("resolver", "needs at least one thread and one lookup"));
        }
        Os::count_tables(&mut footprint, self.portable, self.resolver.as_ref())?;
        Ok(footprint)
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}
