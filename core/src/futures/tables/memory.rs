//! The memory of the futures. It is apart from their table, which a future uses while it is polled.

use super::FutureIndex;
use crate::base::error::{Error, Refused};
use crate::base::log::log;
use crate::base::slots::Slots;
use crate::futures::raw::{Arena, InlineBox, Spawned, Stage};
use core::alloc::Layout;
use core::cell::{RefCell, RefMut};
use core::pin::Pin;

pub(in crate::futures) struct Memory {
    pub boxes: Slots<RefCell<FutureBox>>,
    /// Without one, each future is allocated.
    pub arena: Option<Arena>,
}

impl Memory {
    /// Never fails: polls do not nest, and a future that is polled is neither vacant nor done.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn of(&self, future: FutureIndex) -> RefMut<'_, FutureBox> {
        self.boxes[future.0 as usize].borrow_mut()
    }

    pub fn has_room(&self, layout: Layout) -> bool {
        self.arena.as_ref().is_none_or(|arena| arena.find(layout).is_some())
    }

    pub fn put<F>(&self, index: FutureIndex, future: F) -> Result<(), Refused<F>>
    where
        F: Future<Output: 'static> + 'static,
    {
        let refuse = |future| Refused::new(future, self.refusal(Layout::new::<Stage<F>>()));
        *self.of(index) = match &self.arena {
            Some(arena) => FutureBox::Inline(arena.put(future).map_err(refuse)?),
            #[cfg(feature = "std")]
            None => FutureBox::Heap(alloc::boxed::Box::pin(Stage::Running(future))),
            #[cfg(not(feature = "std"))]
            None => return Err(refuse(future)),
        };
        Ok(())
    }

    /// Why a future finds no place.
    fn refusal(&self, layout: Layout) -> Error {
        let could_fit = self.arena.as_ref().is_some_and(|arena| arena.could_hold(layout));
        if could_fit { Error::Full } else { Self::too_large(layout) }
    }

    pub fn too_large(layout: Layout) -> Error {
        log!(warn, "a future of {} bytes does not fit in the FutureStorage", layout.size());
        Error::TooLarge
    }
}

/// The memory of one future.
#[derive(Default)]
pub(in crate::futures) enum FutureBox {
    #[default]
    Empty,
    Inline(InlineBox),
    #[cfg(feature = "std")]
    Heap(Pin<alloc::boxed::Box<dyn Spawned>>),
}

impl FutureBox {
    #[inline]
    pub fn get(&mut self) -> Option<Pin<&mut dyn Spawned>> {
        match self {
            Self::Empty => None,
            Self::Inline(inline) => Some(inline.get()),
            #[cfg(feature = "std")]
            Self::Heap(boxed) => Some(boxed.as_mut()),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        drop(core::mem::take(self));
    }
}
