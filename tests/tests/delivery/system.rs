//! The same rules on the system's own sockets, pipes and children.

use crate::scene::{Watched, ms};
use crate::service::{self, Callbacks, OOPS};
use ioratio_std::futures::{Executor, Runtime, block_on, connect, sleep, spawn};
use ioratio_std::{
    Builder, Config, Error, EventLoop, Handler, Options, Shutdown, Source, Timeouts,
};
use std::io::{ErrorKind, Read, Write, pipe};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixStream;
use std::thread;
use support::PATIENCE;
use support::net::{self, ANY_PORT};

/// More than the kernel holds.
const LEN: usize = 16 << 20;

/// An output of each kind, and its other end.
fn outputs() -> [(Source, Box<dyn Read + Send>); 3] {
    let (listener, (reader, writer)) = (TcpListener::bind(ANY_PORT).unwrap(), pipe().unwrap());
    let (client, (ours, theirs)) =
        (net::connect(listener.local_addr().unwrap()), UnixStream::pair().unwrap());
    [
        (listener.accept().unwrap().0.into(), Box::new(client)),
        (ours.into(), Box::new(theirs)),
        (writer.into(), Box::new(reader)),
    ]
}

#[track_caller]
fn turn_until<H: Handler<Task: Send>>(event_loop: &mut EventLoop<H>, holds: impl Fn(&H) -> bool) {
    let deadline = event_loop.context().now() + PATIENCE;
    while !holds(event_loop.handler()) {
        assert!(event_loop.context().now() < deadline, "gave up");
        event_loop.turn(ms(10));
    }
}

fn listening<H: Handler<Task: Send>>(handler: H) -> (EventLoop<Watched<H>>, SocketAddr) {
    let mut event_loop = Builder::new().build(Watched::new(handler)).unwrap();
    let id = event_loop.context().listen(ANY_PORT).unwrap();
    let address = event_loop.context().local_address(id).unwrap();
    (event_loop, address)
}

#[test]
fn the_kernel_has_the_bytes_when_a_flush_returns() {
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    let reads = block_on(async move {
        let mut stream = Runtime::current().adopt(Source::from(ours))?;
        let mut read = || theirs.read(&mut [0; 100]).map_err(|it| it.kind());
        stream.write_all(b"last words").await?;
        stream.flush().await?;
        let flushed = read();
        stream.close().await?;
        Ok::<_, Error>([flushed, read()])
    });
    assert_eq!(reads, Ok(Ok([Ok(10), Ok(0)])));
}

#[test]
fn a_flush_to_a_reader_that_is_gone_fails() {
    for (ours, theirs) in outputs() {
        drop(theirs);
        let flushed = block_on(async move {
            let mut stream = Runtime::current().adopt(ours)?;
            // TCP learns of it from the answer to its first bytes.
            stream.write_all(&vec![0; LEN]).await?;
            stream.flush().await
        });
        assert_eq!(flushed, Ok(Err(Error::ConnectionReset)));
    }
}

#[test]
fn block_on_delivers_what_its_future_left_queued() {
    for (ours, mut theirs) in outputs() {
        let reader = thread::spawn(move || std::io::copy(&mut theirs, &mut std::io::sink()));
        let written =
            block_on(async move { Runtime::current().adopt(ours)?.write_all(&vec![0; LEN]).await });
        assert_eq!((written, reader.join().unwrap().unwrap()), (Ok(Ok(())), LEN as u64));
    }
}

#[test]
fn block_on_is_an_error_if_output_was_lost_and_its_future_was_not_told() {
    let (reader, writer) = pipe().unwrap();
    drop(reader);
    let ended = block_on(async move { Runtime::current().adopt(writer)?.write_all(b"lost").await });
    assert_eq!(ended, Err(Error::ConnectionReset));

    let (_deaf, writer) = pipe().unwrap();
    let config = Config::new().timeouts(Timeouts::new().close(ms(20)));
    let mut event_loop = Builder::new().config(config).build(Executor::new()).unwrap();
    let ended = event_loop.block_on(async move {
        let mut stream = Runtime::current().adopt(writer)?;
        while stream.with_context(|cx, id| Ok(cx.queued_bytes(id)))? == 0 {
            stream.write_all(&[0; 16 << 10]).await?;
        }
        Ok::<_, Error>(())
    });
    assert_eq!(ended, Err(Error::TimedOut));
}

#[test]
fn block_on_is_an_error_if_a_shutdowns_timeout_cuts_output() {
    for is_still_writing in [false, true] {
        let (_deaf, writer) = pipe().unwrap();
        let ended = block_on(async move {
            let mut stream = Runtime::current().adopt(writer)?;
            while stream.with_context(|cx, id| Ok(cx.queued_bytes(id)))? == 0 {
                stream.write_all(&[0; 16 << 10]).await?;
                sleep(ms(1)).await;
            }
            if is_still_writing {
                spawn(async move { stream.write_all(&vec![0; LEN]).await })?;
            }
            Runtime::current()
                .with_context(|cx| cx.shut_down(ioratio_std::Shutdown::within(ms(20))))
        });
        assert_eq!(ended, Err(Error::Shutdown));
    }
}

#[test]
fn a_pools_idle_connection_is_closed_in_order_when_block_on_ends() {
    let database = TcpListener::bind(ANY_PORT).unwrap();
    let address = database.local_addr().unwrap();
    let ended = block_on(async move {
        let mut stream = connect(address).await?;
        Ok::<_, Error>(spawn(async move { stream.read(&mut [0]).await }).map(drop)?)
    });
    assert_eq!(ended, Ok(Ok(())));
    assert_eq!(database.accept().unwrap().0.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_reply_that_fails_halfway_is_delivered_and_then_reset_over_tcp() {
    fn check<H: Handler<Task: Send>>(handler: H) {
        let (mut event_loop, address) = listening(handler);
        let client = thread::spawn(move || {
            let (mut client, mut reply) = (net::connect(address), Vec::new());
            writeln!(client, "fail {LEN}").unwrap();
            (client.read_to_end(&mut reply).map_err(|it| it.kind()), reply.len())
        });
        turn_until(&mut event_loop, |it| !it.closes.is_empty());
        assert_eq!(client.join().unwrap(), (Err(ErrorKind::ConnectionReset), LEN));
        assert_eq!(event_loop.handler().closes[0].1, Some(OOPS));
    }
    check(Callbacks);
    check(Executor::new().serve(service::futures));
}

#[test]
fn a_shutdown_finishes_a_download_over_tcp() {
    fn check<H: Handler<Task: Send + 'static>>(handler: H) {
        let (mut event_loop, address) = listening(handler);
        let handle = event_loop.handle().clone();
        let client = thread::spawn(move || {
            let (mut client, mut reply) = (net::connect(address), vec![0]);
            writeln!(client, "get {LEN}").unwrap();
            client.read_exact(&mut reply).unwrap();
            handle.shut_down(Shutdown::within(PATIENCE));
            client.read_to_end(&mut reply).map(|_| reply.len())
        });
        assert_eq!(event_loop.run(), Ok(Default::default()));
        assert_eq!(client.join().unwrap().unwrap(), LEN);
    }
    check(Callbacks);
    check(Executor::new().serve(service::futures));
}

#[test]
#[cfg(target_os = "linux")]
fn what_the_kernel_has_at_the_close_timeout_is_left_for_it_to_deliver() {
    const REPLY: usize = 60_000;
    let config = Config::new().timeouts(Timeouts::new().close(ms(50)));
    let mut event_loop = Builder::new().config(config).build(Watched::new(Callbacks)).unwrap();
    let options = Options::new().send_buffer_bytes(200_000);
    let id = event_loop.context().listen_with(ANY_PORT, &options).unwrap();
    let client = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    client.set_recv_buffer_size(4096).unwrap();
    client.connect(&event_loop.context().local_address(id).unwrap().into()).unwrap();
    writeln!(&client, "bye {REPLY}").unwrap();
    turn_until(&mut event_loop, |it| !it.closes.is_empty());
    assert_eq!(event_loop.handler().closes[0].1, Some(Error::TimedOut));
    assert_eq!((&client).read_to_end(&mut Vec::new()).unwrap(), REPLY);
}

/// The simulator has no pipes, and these timeouts cannot be shortened without setting them.
#[test]
#[ignore = "takes 33 s"]
fn a_child_and_a_pipe_can_take_longer_than_every_default_timeout() {
    use ioratio_std::Child;
    use std::process::{Command, Stdio};

    let slow_pipe = thread::spawn(|| {
        let (reader, writer) = pipe().unwrap();
        let mut counter = Command::new("sh");
        let counter = counter
            .args(["-c", "sleep 33; wc -c"])
            .stdin(reader)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let written =
            block_on(
                async move { Runtime::current().adopt(writer)?.write_all(&[0; 100_000]).await },
            );
        (written, String::from_utf8(counter.wait_with_output().unwrap().stdout).unwrap())
    });
    let mut event_loop = Builder::new().build(Watched::new(Callbacks)).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", "printf 'note '; sleep 33; echo 0; cat >/dev/null"]);
    let mut cx = event_loop.context();
    let child = Child::spawn(&mut cx, shell.stdin(Stdio::piped()).stdout(Stdio::piped()), |_| {
        Default::default()
    });
    let input = child.unwrap().stdin().unwrap();
    assert_eq!(cx.write_some(input, &[0; 100_000]), Ok(100_000));
    cx.close(input).unwrap();
    turn_until(&mut event_loop, |it| it.closes.len() == 3);
    assert!(event_loop.handler().closes.iter().all(|(_, cause)| cause.is_none()));
    let (written, count) = slow_pipe.join().unwrap();
    assert_eq!((written, count.trim()), (Ok(Ok(())), "100000"));
}
