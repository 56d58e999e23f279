//! The memory of the futures. It is apart from their table, which a future uses while it is polled.

use super::FutureIndex;
use crate::base::slots::Slots;
use crate::futures::raw::{InlineBox, Spawned};
use core::cell::{RefCell, RefMut};
use core::pin::Pin;

pub(in crate::futures) struct Memory(pub Slots<RefCell<FutureBox>>);

impl Memory {
    /// Never fails: polls do not nest, and a future that is polled is neither vacant nor done.
    #[inline]
    pub fn of(&self, future: FutureIndex) -> RefMut<'_, FutureBox> {
        self.0[future.0 as usize].borrow_mut()
    }
}

/// The memory of one future.
pub(in crate::futures) enum FutureBox {
    Inline(InlineBox),
    #[cfg(feature = "std")]
    Heap(Option<Pin<alloc::boxed::Box<dyn Spawned>>>),
}

impl FutureBox {
    #[inline]
    pub fn get(&mut self) -> Option<Pin<&mut dyn Spawned>> {
        match self {
            Self::Inline(inline) => inline.get(),
            #[cfg(feature = "std")]
            Self::Heap(boxed) => Some(boxed.as_mut()?.as_mut()),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        match self {
            Self::Inline(inline) => inline.clear(),
            #[cfg(feature = "std")]
            Self::Heap(boxed) => drop(boxed.take()),
        }
    }

    pub fn put<F: Future<Output: 'static> + 'static>(&mut self, future: F) -> Result<(), F> {
        match self {
            Self::Inline(inline) => inline.put(future),
            #[cfg(feature = "std")]
            Self::Heap(boxed) => {
                *boxed = Some(alloc::boxed::Box::pin(crate::futures::raw::Stage::Running(future)));
                Ok(())
            }
        }
    }
}
