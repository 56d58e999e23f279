//! The probe as the loop's whole handler, and as one part among others.

use super::probe::Probe;
use super::subject::{Opening, Order, Subject};
use ioratio_std::{Accepted, Context, Error, Failure, Handler};

/// A loop's handler that has a [`Probe`] in it, or is one.
pub trait HasProbe: Handler<Task: Send + 'static> {
    fn around(probe: Probe) -> Self;

    fn part(&mut self) -> &mut Probe;

    /// Lends the probe's own context.
    fn lend<R>(cx: &mut Context<Self>, act: impl FnOnce(&mut Context<Probe>) -> R) -> R;
}

impl<H: HasProbe> Subject for H {
    fn new() -> Self {
        Self::around(Probe::default())
    }

    fn probe(&mut self) -> &mut Probe {
        self.part()
    }

    fn open(&mut self, cx: &mut Context<Self>, opening: Opening) {
        let probe = self.part();
        let state = probe.ends.len();
        Self::lend(cx, |cx| {
            let opened = match opening {
                Opening::Listen(address, options) => {
                    let id = cx.listen_with(address, &options).unwrap();
                    return probe.listeners.push((Some(id), cx.local_address(id).unwrap()));
                }
                Opening::Connect(endpoint, options) => cx.connect_with(endpoint, &options, state),
                Opening::Bind(address) => cx.bind(address, state),
                Opening::Resolve(name) => cx.resolve(name, state),
            };
            let id = opened.unwrap();
            probe.add(Some(id));
            probe.ends[state].address = cx.local_address(id).ok();
        });
    }

    fn order(&mut self, cx: &mut Context<Self>, end: usize, order: Order) -> Result<(), Error> {
        let end = &mut self.part().ends[end];
        let id = end.id.unwrap();
        match order {
            Order::Pump => Self::lend(cx, |cx| end.pump(cx)),
            Order::Write(slices) => cx.write(id, slices),
            Order::SendTo(bytes, receiver) => {
                end.sent = Some(cx.send_to(id, bytes, receiver));
                Ok(())
            }
            Order::WatchDrain => cx.watch_drain(id),
            Order::Pause => cx.pause(id),
            Order::Resume => cx.resume(id),
            Order::EndOutput => cx.end_output(id),
            Order::Close => cx.close(id),
        }
    }

    fn close_listener(&mut self, cx: &mut Context<Self>, listener: usize) {
        let id = self.part().listeners[listener].0.unwrap();
        assert_eq!([cx.close(id), cx.close(id)], [Ok(()), Err(Error::UnknownId)]);
    }
}

impl HasProbe for Probe {
    fn around(probe: Probe) -> Self {
        probe
    }

    fn part(&mut self) -> &mut Probe {
        self
    }

    fn lend<R>(cx: &mut Context<Self>, act: impl FnOnce(&mut Context<Probe>) -> R) -> R {
        act(cx)
    }
}

pub type Composed = (Bystander, (Bystander, Probe, Bystander));

impl HasProbe for Composed {
    fn around(probe: Probe) -> Self {
        (Bystander(0), (Bystander(0), probe, Bystander(0)))
    }

    fn part(&mut self) -> &mut Probe {
        &mut self.1.1
    }

    fn lend<R>(cx: &mut Context<Self>, act: impl FnOnce(&mut Context<Probe>) -> R) -> R {
        cx.part::<1, _>(|cx| cx.part::<1, _>(act))
    }
}

/// Opens nothing, and counts the callbacks that reach it all the same. The others need a state.
pub struct Bystander(usize);

impl Handler for Bystander {
    type State = std::convert::Infallible;
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<Self::State, Error> {
        self.0 += 1;
        Err(Error::Unsupported)
    }

    fn on_failure(&mut self, _: &mut Context<Self>, _: Failure) {
        self.0 += 1;
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        assert!(self.0 == 0 || std::thread::panicking(), "a callback reached the wrong part");
    }
}
