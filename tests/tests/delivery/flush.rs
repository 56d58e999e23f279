//! A flush and a close wait until the bytes have left the loop, and give the stream's error.

use crate::scene::*;
use ioratio_std::Error;
use ioratio_std::futures::Stream;
use std::io;

const LEN: usize = 5 * WINDOW;

/// Each way to wait for the output.
#[derive(Clone, Copy, Debug)]
enum Call {
    Flush,
    Close,
    EmbeddedFlush,
    #[cfg(feature = "async-crates")]
    Foreign(foreign::Call),
}

impl Call {
    fn all() -> Vec<Self> {
        let own = [Self::Flush, Self::Close, Self::EmbeddedFlush].into_iter();
        #[cfg(feature = "async-crates")]
        let own = own.chain(foreign::CALLS.map(Self::Foreign));
        own.collect()
    }

    fn ends_output(self) -> bool {
        match self {
            Self::Close => true,
            Self::Flush | Self::EmbeddedFlush => false,
            #[cfg(feature = "async-crates")]
            Self::Foreign((_, ends_output)) => ends_output,
        }
    }

    async fn on(self, stream: &mut Stream) -> io::Result<()> {
        match self {
            Self::Flush => Ok(stream.flush().await?),
            Self::Close => Ok(stream.close().await?),
            Self::EmbeddedFlush => Ok(embedded_io_async::Write::flush(stream).await?),
            #[cfg(feature = "async-crates")]
            Self::Foreign((call, _)) => {
                std::future::poll_fn(|task| call(std::pin::Pin::new(stream), task)).await
            }
        }
    }
}

#[cfg(feature = "async-crates")]
mod foreign {
    use ioratio_std::futures::Stream;
    use std::task::{Context, Poll};
    use std::{io, pin::Pin};

    /// A trait's method, and whether it ends the output.
    pub type Call = (fn(Pin<&mut Stream>, &mut Context) -> Poll<io::Result<()>>, bool);

    pub const CALLS: [Call; 6] = [
        (tokio::io::AsyncWrite::poll_flush, false),
        (tokio::io::AsyncWrite::poll_shutdown, true),
        (futures_util::io::AsyncWrite::poll_flush, false),
        (futures_util::io::AsyncWrite::poll_close, true),
        (hyper::rt::Write::poll_flush, false),
        (hyper::rt::Write::poll_shutdown, true),
    ];
}

fn with_each_call(test: impl Fn(Scene, Call)) {
    for (number, call) in Call::all().into_iter().enumerate() {
        println!("call {number}");
        on_each_wire(|wire| test(Scene::of_futures(wire), call));
    }
}

/// The stream comes back, so that nothing that follows is the work of its drop.
fn write_and(
    scene: &mut Scene,
    mut stream: Stream,
    len: usize,
    call: Call,
) -> Output<(Result<(), Error>, Stream)> {
    scene.begin(async move {
        let result = async {
            stream.write_all(&vec![1; len]).await?;
            Ok(call.on(&mut stream).await?)
        };
        (result.await, stream)
    })
}

#[test]
fn what_was_flushed_survives_an_abort_in_the_same_poll() {
    with_each_call(|mut scene, call| {
        let (mut stream, mut client) = scene.stream();
        scene.begin(async move {
            stream.write_all(b"last words").await.unwrap();
            call.on(&mut stream).await.unwrap();
            stream.with_context(|cx, id| cx.abort(id, Error::Cancelled)).unwrap();
        });
        assert_eq!(client.outcome().0, 10);
    });
}

#[test]
fn it_waits_for_a_peer_that_is_slow_to_read() {
    with_each_call(|mut scene, call| {
        let (stream, mut client) = scene.stream();
        client.peer.pause();
        let output = write_and(&mut scene, stream, LEN, call);
        // The second wait finds the rest in a TLS session, and the loop's own queue empty.
        for bytes in [0, LEN - WINDOW - 1000] {
            client.peer.allow(bytes);
            scene.run_for(ms(10_000));
            assert!(output.borrow().is_none(), "it returned with output left");
        }
        client.peer.resume();
        scene.sim.settle();
        assert_eq!(output.borrow().as_ref().unwrap().0, Ok(()));
        let ending = if call.ends_output() { Ending::Orderly } else { Ending::NotYet };
        assert_eq!(client.outcome(), (LEN, ending));
    });
}

#[test]
fn a_write_to_a_peer_that_has_reset_fails_by_the_flush() {
    for len in [5, 1 << 20] {
        with_each_call(|mut scene, call| {
            let (stream, client) = scene.stream();
            client.peer.reset();
            scene.run_for(ms(2000));
            let output = write_and(&mut scene, stream, len, call);
            assert_eq!(output.take().unwrap().0, Err(Error::ConnectionReset));
        });
    }
}

#[test]
fn a_reset_or_a_stall_during_the_wait_is_its_error() {
    for cause in [Error::ConnectionReset, Error::Stalled] {
        with_each_call(|mut scene, call| {
            let (stream, client) = scene.stream();
            client.peer.pause();
            let output = write_and(&mut scene, stream, LEN, call);
            if cause == Error::ConnectionReset {
                client.peer.reset();
            }
            scene.run_for(ms(33_000));
            assert_eq!(output.take().unwrap().0, Err(cause));
        });
    }
}

#[test]
fn the_reply_can_be_read_after_a_close() {
    on_each_wire(|wire| {
        let mut scene = Scene::of_futures(wire);
        let (mut stream, mut client) = scene.stream();
        let reply = scene.begin(async move {
            stream.close().await?;
            let mut reply = [0; 2];
            stream.read_exact(&mut reply).await.map(|()| reply)
        });
        assert_eq!(client.outcome(), (0, Ending::Orderly));
        client.send(b"ok");
        scene.sim.settle();
        assert_eq!(reply.take(), Some(Ok(*b"ok")));
    });
}
