//! The echo handler. The desktop example and the firmware both compile this file.

use ioratio_core::{Accepted, Context, Error, Handler, Id};

/// Returns every byte. After a half-close it sends the rest, then closes: that is the default.
pub struct Echo;

impl Handler for Echo {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<(), Error> {
        Ok(())
    }

    #[inline]
    fn on_read(
        &mut self,
        cx: &mut Context<Self>,
        id: Id,
        _: &mut (),
        bytes: &[u8],
    ) -> Result<usize, Error> {
        // What does not fit is offered again once it does, and reading waits until then.
        cx.write_some(id, bytes)
    }
}
