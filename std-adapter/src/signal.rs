//! Signals as events of a loop. The handlers reach the loop themselves, with no thread between.

use crate::event_loop::EventLoop;
use crate::os::raw;
use ioratio_core::{Flag, Handler, Shutdown};
use signal_hook::{SigId, consts};
use std::io;

/// A signal that a loop can be told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum Signal {
    /// SIGINT, or Ctrl-C.
    Interrupt = consts::SIGINT,
    /// SIGTERM.
    Terminate = consts::SIGTERM,
    /// SIGHUP.
    #[cfg(unix)]
    Hangup = consts::SIGHUP,
    /// SIGQUIT.
    #[cfg(unix)]
    Quit = consts::SIGQUIT,
    /// SIGCHLD.
    #[cfg(unix)]
    Child = consts::SIGCHLD,
    /// SIGUSR1.
    #[cfg(unix)]
    User1 = consts::SIGUSR1,
    /// SIGUSR2.
    #[cfg(unix)]
    User2 = consts::SIGUSR2,
    /// SIGWINCH.
    #[cfg(unix)]
    WindowChange = consts::SIGWINCH,
}

struct Hook(SigId);

impl Drop for Hook {
    fn drop(&mut self) {
        signal_hook::low_level::unregister(self.0);
    }
}

/// # Signals
///
/// Several loops can ask for one signal, and each is told. A signal's default action does not come
/// back: once every loop that asked for it is dropped, the signal does nothing.
impl<H: Handler<Task: Send>> EventLoop<H> {
    /// Has `signal` raise `flag`, which reaches [`Handler::on_flag`].
    pub fn raise_on_signal(&mut self, signal: Signal, flag: Flag) -> io::Result<()> {
        self.hook(signal, Some(flag))
    }

    /// Has SIGTERM and SIGINT begin this shutdown. A SIGINT after either ends it at once, and a
    /// further SIGTERM changes nothing. A loop takes one such call; a second is
    /// [`AlreadyExists`](io::ErrorKind::AlreadyExists).
    ///
    /// ```no_run
    /// # use ioratio_std::{Builder, Handler, Shutdown};
    /// # struct Server;
    /// # impl Handler for Server { type State = (); type Task = (); type Timer = (); }
    /// let mut event_loop = Builder::new().build(Server)?;
    /// event_loop.shut_down_on_signals(Shutdown::default())?;
    /// let report = event_loop.run()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shut_down_on_signals(&mut self, shutdown: Shutdown) -> io::Result<()> {
        self.hook_shutdown(Some(shutdown))
    }

    /// A worker of a group gives `None`: it hears of the first signal from the acceptor.
    pub(crate) fn hook_shutdown(&mut self, shutdown: Option<Shutdown>) -> io::Result<()> {
        self.handle().shared().on_signal.set(shutdown).map_err(|_| io::ErrorKind::AlreadyExists)?;
        self.hook(Signal::Terminate, None)?;
        self.hook(Signal::Interrupt, None)
    }

    fn hook(&mut self, signal: Signal, flag: Option<Flag>) -> io::Result<()> {
        let id = raw::hook_signal(signal as i32, self.handle().shared().clone(), flag)?;
        self.hooks.push(Box::new(Hook(id)));
        Ok(())
    }
}
