//! Child processes, whose pipes are connections of the loop.

use crate::error::os_error;
use crate::os::Os;
use crate::os::adoption::Own;
use crate::os::process::Process;
use ioratio_core::{Context, Error, Handler, Id, Options, Timeouts};
use std::os::fd::OwnedFd;
use std::process::Command;

/// The process itself, and its three pipes.
const MOST_SLOTS: usize = 4;

/// Which of a [`Child`]'s connections a state is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChildRole {
    /// It carries no bytes, and gets [`Handler::on_exit`].
    Process,
    /// It can only be written. Closing it is the end of the child's input.
    Stdin,
    /// It can only be read.
    Stdout,
    /// It can only be read.
    Stderr,
}

/// The ids of a child process and of its pipes. Dropping it changes nothing.
///
/// [`Handler::on_exit`] comes when the process has ended and its output pipes have closed, so it
/// follows the last output. A grandchild that keeps a pipe open delays it until you close that pipe.
///
/// | On [`id`](Self::id) | The process gets |
/// |---|---|
/// | [`Context::end_output`] | SIGTERM. `on_exit` still follows. |
/// | [`Context::close`], as a shutdown does by default after half a second | SIGTERM, and SIGKILL after the close timeout |
/// | [`Context::abort`], or the end of the loop | SIGKILL |
///
/// A child that leads a [process group](std::os::unix::process::CommandExt::process_group) is signalled as
/// that group, so a shell goes together with its pipeline.
///
/// ```
/// use ioratio_std::{Builder, Child, Context, Error, Handler, Id, Shutdown};
/// use std::process::{Command, ExitStatus, Stdio};
///
/// struct Greeting(Vec<u8>);
///
/// impl Handler for Greeting {
///     type State = ();
///     type Task = ();
///     type Timer = ();
///
///     fn on_start(&mut self, cx: &mut Context<Self>) -> Result<(), Error> {
///         Child::spawn(cx, Command::new("echo").arg("hello").stdout(Stdio::piped()), |_| ())?;
///         Ok(())
///     }
///
///     fn on_read(&mut self, _: &mut Context<Self>, _: Id, _: &mut (), bytes: &[u8]) -> Result<usize, Error> {
///         self.0.extend(bytes);
///         Ok(bytes.len())
///     }
///
///     fn on_exit(&mut self, cx: &mut Context<Self>, _: Id, _: &mut (), status: ExitStatus) -> Result<(), Error> {
///         assert!(status.success());
///         cx.shut_down(Shutdown::default());
///         Ok(())
///     }
/// }
///
/// let mut event_loop = Builder::new().build(Greeting(Vec::new()))?;
/// event_loop.run()?;
/// assert_eq!(event_loop.handler().0, b"hello\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Child {
    id: Id,
    process_id: u32,
    stdin: Option<Id>,
    stdout: Option<Id>,
    stderr: Option<Id>,
}

impl Child {
    /// Starts `command`. The process and each of its [piped](std::process::Stdio::piped) streams
    /// become a connection, with a state from `state` and no idle timeout.
    ///
    /// Unless four slots are free, this is [`Error::Full`] and nothing is started. A program that
    /// cannot be started is its own error, such as [`Error::NotFound`]. Before Linux 5.3 it is
    /// [`Error::Unsupported`], and nothing is started either.
    pub fn spawn<H: Handler>(
        cx: &mut Context<H>,
        command: &mut Command,
        mut state: impl FnMut(ChildRole) -> H::State,
    ) -> Result<Self, Error> {
        cx.platform::<Os>().ok_or(Error::Unsupported)?;
        // A child may be silent for hours, and closing its id would end it.
        let options = Options::new().timeouts(Timeouts::new());
        cx.check_room_for(MOST_SLOTS, &options)?;

        let (mut child, exit) = Process::spawn(command).map_err(os_error)?;
        let pipes =
            child.child.as_mut().map(|it| (it.stdin.take(), it.stdout.take(), it.stderr.take()));
        let ((stdin, stdout, stderr), process_id) = (pipes.unwrap_or_default(), child.id());
        let id = cx.adopt_with(Own::Process(child, exit), &options, state(ChildRole::Process))?;
        let mut adopt = |pipe: Option<OwnedFd>, role| {
            let output_of = (role != ChildRole::Stdin).then_some(id);
            pipe.map(|pipe| cx.adopt_with(Own::Pipe(pipe, output_of), &options, state(role)))
                .transpose()
        };
        Ok(Self {
            id,
            process_id,
            stdin: adopt(stdin.map(Into::into), ChildRole::Stdin)?,
            stdout: adopt(stdout.map(Into::into), ChildRole::Stdout)?,
            stderr: adopt(stderr.map(Into::into), ChildRole::Stderr)?,
        })
    }

    /// The process itself.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The system's number for the process. After [`Handler::on_exit`] it may be another's.
    pub fn process_id(&self) -> u32 {
        self.process_id
    }

    /// Its standard input, if that is piped.
    pub fn stdin(&self) -> Option<Id> {
        self.stdin
    }

    /// Its standard output, if that is piped.
    pub fn stdout(&self) -> Option<Id> {
        self.stdout
    }

    /// Its standard error, if that is piped.
    pub fn stderr(&self) -> Option<Id> {
        self.stderr
    }
}
