//! Child processes.

use ioratio_std::*;
use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use support::process::{in_own_process, open_descriptors};
use support::{PATIENCE, eventually, through_both_waits};

through_both_waits!(
    the_exit_waits_for_paused_output_while_the_process_is_reaped_and_the_loop_sleeps,
    ending_the_output_of_a_process_terminates_it_and_its_status_still_comes,
    a_process_that_ignores_a_close_is_killed_after_the_close_timeout,
    an_abort_and_the_end_of_the_loop_leave_no_process,
    nothing_is_started_without_room_and_a_missing_program_takes_no_slot,
);

#[derive(Default, Debug, PartialEq)]
struct Story {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    status: Option<ExitStatus>,
    /// The process's own.
    close: Option<Option<Error>>,
}

/// Each child's story, by a number.
#[derive(Default)]
struct Parent(BTreeMap<usize, Story>);

type Tag = (usize, ChildRole);

impl Handler for Parent {
    type State = Tag;
    type Task = ();
    type Timer = ();

    fn on_read(
        &mut self,
        _: &mut Context<Self>,
        _: Id,
        tag: &mut Tag,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        let story = self.0.entry(tag.0).or_default();
        // A few at a time, so that bytes are still held when the process has long gone.
        let taken = bytes.len().min(1000);
        if story.status.is_none() {
            let kept =
                if tag.1 == ChildRole::Stdout { &mut story.stdout } else { &mut story.stderr };
            kept.extend(&bytes[..taken]);
        }
        Ok(taken)
    }

    fn on_exit(
        &mut self,
        _: &mut Context<Self>,
        _: Id,
        tag: &mut Tag,
        status: ExitStatus,
    ) -> Result<(), Error> {
        self.0.entry(tag.0).or_default().status = Some(status);
        Ok(())
    }

    fn on_close(&mut self, _: &mut Context<Self>, _: Id, tag: Tag, cause: Option<Error>) {
        if tag.1 == ChildRole::Process {
            self.0.entry(tag.0).or_default().close = Some(cause);
        }
    }
}

fn shell<H: Handler<State = Tag>>(
    cx: &mut Context<H>,
    number: usize,
    script: &str,
) -> Result<Child, Error> {
    let mut command = Command::new("sh");
    command
        .args(["-c", script])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Child::spawn(cx, &mut command, |role| (number, role))
}

#[track_caller]
fn turn_until(event_loop: &mut EventLoop<Parent>, holds: impl Fn(&Story) -> bool) -> &Story {
    let start = Instant::now();
    while !event_loop.handler().0.get(&0).is_some_and(&holds) {
        assert!(start.elapsed() < PATIENCE, "gave up after {:?}", event_loop.handler().0);
        event_loop.turn(Duration::from_millis(10));
    }
    &event_loop.handler().0[&0]
}

/// Starts a script that first prints its process id. Returns the folder that shows it, zombie or not.
fn started(builder: Builder, script: &str) -> (EventLoop<Parent>, Child, std::path::PathBuf) {
    let mut event_loop = builder.build(Parent::default()).unwrap();
    let child = shell(&mut event_loop.context(), 0, script).unwrap();
    let said = &turn_until(&mut event_loop, |it| it.stdout.ends_with(b"\n")).stdout;
    let folder = format!("/proc/{}", str::from_utf8(said).unwrap().trim()).into();
    (event_loop, child, folder)
}

#[test]
fn a_thousand_come_and_go_with_every_byte_and_status_and_leave_nothing_behind() {
    in_own_process("a_thousand_come_and_go", || {
        // As a part, beside another, on a table that holds sixteen at once.
        let builder = Builder::new().capacity(Capacity::new().connections(64).pool_bytes(64 << 10));
        let mut event_loop = builder.build((Parent::default(), Parent::default())).unwrap();
        let (descriptors, start) = (open_descriptors(), Instant::now());
        let input = |number: usize| support::net::pattern(number * 7);
        for number in 0..1000 {
            let script = format!("cat; printf {number} >&2; exit {}", number % 256);
            let spawn = |cx: &mut Context<Parent>| {
                let stdin = shell(cx, number, &script)?.stdin().unwrap();
                assert_eq!(cx.write_some(stdin, &input(number)), Ok(number * 7));
                cx.close(stdin)
            };
            while let Err(error) = event_loop.context().part::<1, _>(spawn) {
                assert!(error == Error::Full && start.elapsed() < PATIENCE, "{error}");
                event_loop.turn(PATIENCE);
            }
        }
        while event_loop.context().metrics().connections() > 0 {
            assert!(start.elapsed() < PATIENCE);
            event_loop.turn(Duration::from_millis(10));
        }
        let (other, own) = event_loop.handler();
        assert_eq!((other.0.len(), own.0.len()), (0, 1000));
        for (&number, story) in &own.0 {
            let status = Some(ExitStatus::from_raw((number as i32 % 256) << 8));
            let stderr = number.to_string().into();
            assert!(
                *story == Story { stdout: input(number), stderr, status, close: Some(None) },
                "{number}"
            );
        }
        // On Linux the loop keeps one pipe, through which it peeks the others.
        assert_eq!(open_descriptors(), descriptors + if cfg!(target_os = "linux") { 2 } else { 0 });
        let any_child = rustix::process::wait(rustix::process::WaitOptions::NOHANG);
        assert_eq!(any_child.err(), Some(rustix::io::Errno::CHILD));
    });
}

fn the_exit_waits_for_paused_output_while_the_process_is_reaped_and_the_loop_sleeps(
    builder: Builder,
) {
    let (mut event_loop, child, folder) =
        started(builder, "echo $$; read line; echo last >&2; exit 3");
    event_loop.context().pause(child.stderr().unwrap()).unwrap();
    event_loop.context().close(child.stdin().unwrap()).unwrap();
    eventually("it is reaped", || {
        event_loop.turn(Duration::ZERO);
        !folder.exists() && event_loop.context().metrics().connections() == 2
    });
    let start = Instant::now();
    let turns = (0..).take_while(|_| start.elapsed() < Duration::from_millis(100));
    assert!(turns.map(|_| event_loop.turn(Duration::from_millis(100))).count() <= 10);
    assert_eq!(event_loop.handler().0[&0].status, None);

    event_loop.context().resume(child.stderr().unwrap()).unwrap();
    let story = turn_until(&mut event_loop, |it| it.close.is_some());
    assert_eq!((&*story.stderr, story.status.unwrap().code()), (&b"last\n"[..], Some(3)));
}

fn ending_the_output_of_a_process_terminates_it_and_its_status_still_comes(builder: Builder) {
    // A child gets no idle timeout from its loop.
    let timeouts = Timeouts::new().idle(Idle::All, Duration::from_nanos(1));
    let builder = builder.config(Config::new().timeouts(timeouts));
    let (mut event_loop, child, _) = started(builder, "echo $$; exec sleep 600");
    event_loop.context().end_output(child.id()).unwrap();
    let story = turn_until(&mut event_loop, |it| it.close.is_some());
    assert_eq!((story.status.unwrap().signal(), story.close), (Some(libc::SIGTERM), Some(None)));
}

fn a_process_that_ignores_a_close_is_killed_after_the_close_timeout(builder: Builder) {
    let (mut event_loop, child, folder) = started(builder, "trap '' TERM; echo $$; exec sleep 600");
    let timeouts = Timeouts::new().close(Duration::from_millis(50));
    event_loop.context().set_timeouts(child.id(), &timeouts).unwrap();
    event_loop.context().close(child.id()).unwrap();
    let story = turn_until(&mut event_loop, |it| it.close.is_some());
    assert_eq!((story.status, story.close), (None, Some(Some(Error::TimedOut))));
    eventually("it is gone", || !folder.exists());
}

fn an_abort_and_the_end_of_the_loop_leave_no_process(builder: Builder) {
    let script = "trap '' TERM; echo $$; exec sleep 600";
    let (mut event_loop, child, aborted) = started(builder.clone(), script);
    event_loop.context().abort(child.id(), Error::Application(1)).unwrap();
    turn_until(&mut event_loop, |it| it.close.is_some());
    let (_, _, dropped) = started(builder, script);
    eventually("both are gone", || !aborted.exists() && !dropped.exists());
}

fn nothing_is_started_without_room_and_a_missing_program_takes_no_slot(builder: Builder) {
    let builder = builder.capacity(Capacity::new().connections(4));
    let mut event_loop = builder.build(Parent::default()).unwrap();
    let mut cx = event_loop.context();
    let missing =
        |cx: &mut _| Child::spawn::<Parent>(cx, &mut Command::new("/no/such"), |role| (1, role));
    assert_eq!(missing(&mut cx), Err(Error::NotFound));
    let child = Child::spawn(&mut cx, &mut Command::new("true"), |role| (0, role)).unwrap();
    assert_eq!([child.stdin(), child.stdout(), child.stderr()], [None; 3]);
    assert_eq!(missing(&mut cx), Err(Error::Full));
    assert!(turn_until(&mut event_loop, |it| it.close.is_some()).status.unwrap().success());
}

#[test]
fn a_child_that_leads_a_group_is_signalled_as_that_group_even_after_its_own_exit() {
    use std::os::unix::process::CommandExt;

    for (script, is_aborted) in
        [("true | sh -c 'echo $$; exec sleep 600'", false), ("sleep 600 & echo $!", true)]
    {
        let (mut event_loop, mut command) =
            (Builder::new().build(Parent::default()).unwrap(), Command::new("sh"));
        command.args(["-c", script]).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let child =
            Child::spawn(&mut event_loop.context(), &mut command, |role| (0, role)).unwrap();
        let said = &turn_until(&mut event_loop, |it| it.stdout.ends_with(b"\n")).stdout;
        let path = format!("/proc/{}/stat", str::from_utf8(said).unwrap().trim());
        assert!(
            std::fs::read_to_string(&path).unwrap().contains(&format!(" {} ", child.process_id()))
        );
        let mut cx = event_loop.context();
        if is_aborted { cx.abort(child.id(), Error::Cancelled) } else { cx.end_output(child.id()) }
            .unwrap();
        turn_until(&mut event_loop, |it| it.close.is_some());
        eventually("the worker ends", || {
            std::fs::read_to_string(&path).map_or(true, |it| it.contains(") Z"))
        });
    }
}

#[test]
fn killed_children_share_one_thread_and_none_runs_without_a_descriptor_to_watch_it() {
    in_own_process("killed_children_share_one_thread", || {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let (mut event_loop, before) =
            (Builder::new().build(Parent::default()).unwrap(), threads());
        for number in 0..50 {
            shell(&mut event_loop.context(), number, "exec sleep 600").unwrap();
        }
        drop(event_loop);
        assert!(threads() <= before + 2);

        let mut event_loop = Builder::new().build(Parent::default()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let limit = rustix::process::Rlimit { current: Some(64), maximum: Some(64) };
        rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
        let all: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect();
        let mut command = Command::new("mkdir");
        let refused = Child::spawn(
            &mut event_loop.context(),
            command.arg(folder.path().join("ran")),
            |role| (0, role),
        );
        drop(all);
        assert_eq!((refused, folder.path().join("ran").exists()), (Err(Error::Exhausted), false));
    });
}
