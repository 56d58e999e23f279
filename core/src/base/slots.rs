//! A slice that lives in a `static` or was allocated once. Every algorithm works on these.

use core::ops::{Deref, DerefMut};

pub(crate) enum Slots<T: 'static> {
    Static(&'static mut [T]),
    #[cfg(feature = "alloc")]
    Heap(alloc::boxed::Box<[T]>),
}

impl<T: Default> Slots<T> {
    /// Fills a vector that started empty, so that it sat in `.bss` and took no flash.
    #[inline(always)]
    pub fn filling<const N: usize>(vector: &'static mut heapless::Vec<T, N>) -> Self {
        // With the length known, the compiler turns the rest into a few stores. For entries that
        // have a destructor, this would link a loop that never runs.
        if !core::mem::needs_drop::<T>() {
            vector.clear();
        }
        while vector.push(T::default()).is_ok() {}
        Self::Static(vector)
    }

    #[cfg(feature = "alloc")]
    pub fn allocate(len: usize) -> Option<Self> {
        let mut vector = alloc::vec::Vec::new();
        vector.try_reserve_exact(len).ok()?;
        vector.resize_with(len, T::default);
        Some(Self::Heap(vector.into_boxed_slice()))
    }

    /// Moves to the heap, with `len` slots.
    #[cfg(all(feature = "futures", feature = "alloc"))]
    pub fn grow(&mut self, len: usize) {
        let values =
            self.iter_mut().map(core::mem::take).chain(core::iter::repeat_with(T::default));
        *self = Self::Heap(values.take(len).collect());
    }

    #[cfg(test)]
    pub fn for_test(len: usize) -> Self {
        Self::Static((0..len).map(|_| T::default()).collect::<std::vec::Vec<_>>().leak())
    }
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self::Static(&mut [])
    }
}

impl<T> Deref for Slots<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Self::Static(slice) => slice,
            #[cfg(feature = "alloc")]
            Self::Heap(slice) => slice,
        }
    }
}

impl<T> DerefMut for Slots<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Static(slice) => slice,
            #[cfg(feature = "alloc")]
            Self::Heap(slice) => slice,
        }
    }
}
