//! Ends a portable wait from any thread or signal handler, whichever poller is current.

#[cfg(posix)]
pub(crate) use self::pipe::Notifier;
#[cfg(not(posix))]
pub(crate) use self::port::Notifier;

/// On kqueue `Poller::notify` allocates, which a signal handler must not, so Unix has a pipe.
#[cfg(posix)]
mod pipe {
    use crate::os::{WAKE_KEY, raw};
    use polling::Poller;
    use rustix::io::{ioctl_fionbio, read, write};
    use std::io::{self, PipeReader, PipeWriter};
    use std::sync::Arc;

    /// It holds both ends, so a wake-up after the loop is gone raises no SIGPIPE.
    pub(crate) struct Notifier(PipeReader, PipeWriter);

    impl Notifier {
        pub fn new(poller: &Arc<Poller>) -> io::Result<Self> {
            let (reader, writer) = io::pipe()?;
            ioctl_fionbio(&reader, true)?;
            ioctl_fionbio(&writer, true)?;
            raw::watch_pipe(poller, &reader, WAKE_KEY)?;
            Ok(Self(reader, writer))
        }

        pub fn move_to(&self, poller: &Arc<Poller>) -> io::Result<()> {
            self.clear();
            raw::watch_pipe(poller, &self.0, WAKE_KEY)
        }

        pub fn wake(&self) {
            // A pipe that is full is readable already.
            let _ = write(&self.1, &[0]);
        }

        /// For a loop that is awake: it looks at its inbox before it sleeps again.
        pub fn clear(&self) {
            let _ = read(&self.0, &mut [0; 64]);
        }
    }
}

/// Windows runs a signal handler on a thread of its own.
#[cfg(not(posix))]
mod port {
    use polling::Poller;
    use std::io;
    use std::sync::{Arc, PoisonError, RwLock};

    pub(crate) struct Notifier(RwLock<Arc<Poller>>);

    impl Notifier {
        pub fn new(poller: &Arc<Poller>) -> io::Result<Self> {
            Ok(Self(RwLock::new(poller.clone())))
        }

        pub fn move_to(&self, poller: &Arc<Poller>) -> io::Result<()> {
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = poller.clone();
            Ok(())
        }

        pub fn wake(&self) {
            // Only a rebuild holds the lock. Then the loop is awake, and looks before it sleeps.
            if let Ok(poller) = self.0.try_read() {
                let _ = poller.notify();
            }
        }
    }
}
