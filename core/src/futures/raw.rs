//! All of the crate's `unsafe`: a waker and a box that need no allocator, the context on loan, and
//! what a watchdog reads.

use super::{Executor, FutureStorage};
use crate::handler::Context;
use core::any::Any;
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::pin::Pin;
use core::ptr::{self, NonNull};
use core::task::{self, Poll, RawWaker, RawWakerVTable, Waker, ready};
#[cfg(feature = "std")]
use core::{
    panic::Location,
    sync::atomic::{AtomicPtr, Ordering},
};

/// What a waker can wake with no allocator: something that lives for ever.
pub(crate) trait StaticWake: Sync + 'static {
    fn wake(&self);
}

pub(crate) fn static_waker<T: StaticWake>(target: &'static T) -> Waker {
    fn raw<T: StaticWake>(target: *const ()) -> RawWaker {
        RawWaker::new(
            target,
            const { &RawWakerVTable::new(raw::<T>, wake::<T>, wake::<T>, |_| {}) },
        )
    }

    unsafe fn wake<T: StaticWake>(target: *const ()) {
        // SAFETY: only `static_waker` uses the vtable, so this was a `&'static T`.
        unsafe { &*target.cast::<T>() }.wake();
    }

    // SAFETY: the target lives for ever and any thread can use it, so a clone is a copy of the
    // pointer and a drop does nothing.
    unsafe { Waker::from_raw(raw::<T>(ptr::from_ref(target).cast())) }
}

/// Where futures find the context while they are polled. It cannot travel in the waker, since
/// combinators bring wakers of their own. The pointer keeps this type on one thread.
#[derive(Default)]
pub(super) struct LentContext(Cell<Option<NonNull<()>>>);

/// Puts back what the cell held before, even on a panic.
struct Restore<'a>(&'a LentContext, Option<NonNull<()>>);

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        self.0.0.set(self.1);
    }
}

impl LentContext {
    pub fn lend<R>(&self, cx: &mut Context<Executor>, run: impl FnOnce() -> R) -> R {
        let _restore = Restore(self, self.0.replace(Some(NonNull::from(cx).cast())));
        run()
    }

    #[inline]
    pub fn is_lent(&self) -> bool {
        self.0.get().is_some()
    }

    /// Gives `None` outside [`lend`](Self::lend), and inside another borrow.
    pub fn borrow<R>(&self, access: impl FnOnce(&mut Context<Executor>) -> R) -> Option<R> {
        let restore = Restore(self, self.0.take());
        // SAFETY: the pointer is there only while `lend`, further up this stack, holds the one
        // reference to the context and leaves it alone. Taking it out prevents a second borrow.
        // `access` must accept any lifetime, so it can neither keep nor swap what it is given.
        restore.1.map(|cx| access(unsafe { cx.cast().as_mut() }))
    }
}

/// A spawned future, with its type erased.
pub(super) trait Spawned {
    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()>;

    /// Moves the output to `place`, if that is an `Option` of its type.
    fn take_output(self: Pin<&mut Self>, place: &mut dyn Any);

    /// The output, once it is there and until it is taken.
    fn output(&self) -> Option<&dyn Any>;

    /// The name of the output's type, if that output is an `Err`.
    #[cfg(feature = "std")]
    fn failed_as(&self) -> Option<&'static str>;
}

/// A future, and then its output in the same memory.
pub(super) enum Stage<F: Future> {
    Running(F),
    Done(Option<F::Output>),
}

impl<F: Future<Output: 'static>> Spawned for Stage<F> {
    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        // SAFETY: nothing is moved through this reference.
        if let Self::Running(future) = unsafe { self.as_mut().get_unchecked_mut() } {
            // SAFETY: the future stays in place until `set`, or the stage's own drop, drops it.
            let output = ready!(unsafe { Pin::new_unchecked(future) }.poll(cx));
            self.set(Self::Done(Some(output)));
        }
        Poll::Ready(())
    }

    fn take_output(self: Pin<&mut Self>, place: &mut dyn Any) {
        // SAFETY: only the output is moved, and that was never pinned.
        if let Self::Done(output) = unsafe { self.get_unchecked_mut() }
            && let Some(place) = place.downcast_mut::<Option<F::Output>>()
        {
            *place = output.take();
        }
    }

    fn output(&self) -> Option<&dyn Any> {
        if let Self::Done(Some(output)) = self { Some(output) } else { None }
    }

    #[cfg(feature = "std")]
    fn failed_as(&self) -> Option<&'static str> {
        if let Self::Done(Some(output)) = self { super::outcome::name_if_err(output) } else { None }
    }
}

/// Two futures side by side. An `async fn` that pinned its arguments would hold each of them twice.
pub(super) struct Pair<A, B>(pub A, pub B);

impl<A, B> Pair<A, B> {
    pub fn pinned(self: Pin<&mut Self>) -> (Pin<&mut A>, Pin<&mut B>) {
        // SAFETY: a pair has no destructor, is `Unpin` only if both are, and never moves either.
        unsafe {
            let Self(first, second) = self.get_unchecked_mut();
            (Pin::new_unchecked(first), Pin::new_unchecked(second))
        }
    }
}

/// Static memory that holds one future at a time.
pub(super) struct InlineBox {
    memory: NonNull<[MaybeUninit<u8>]>,
    content: Option<NonNull<dyn Spawned>>,
}

impl InlineBox {
    pub fn new(memory: &'static mut [MaybeUninit<u8>]) -> Self {
        Self { memory: NonNull::from(memory), content: None }
    }

    /// Gives the future back if it does not fit, or the box is not empty.
    pub fn put<F: Future<Output: 'static> + 'static>(&mut self, future: F) -> Result<(), F> {
        let start = self.memory.cast::<u8>();
        let padding = start.align_offset(align_of::<Stage<F>>());
        let fits = padding.saturating_add(size_of::<Stage<F>>()) <= self.memory.len();
        if !fits || self.content.is_some() {
            return Err(future);
        }
        // SAFETY: the place is aligned and inside the memory, which is this box's alone, and unused.
        unsafe {
            let place = start.add(padding).cast::<Stage<F>>();
            place.write(Stage::Running(future));
            self.content = Some(place);
        }
        Ok(())
    }

    pub fn get(&mut self) -> Option<Pin<&mut dyn Spawned>> {
        // SAFETY: `put` wrote it. Its memory is static, and is used again only after `clear`.
        self.content.map(|mut content| unsafe { Pin::new_unchecked(content.as_mut()) })
    }

    pub fn clear(&mut self) {
        if let Some(content) = self.content.take() {
            // SAFETY: `put` wrote it, and with the pointer taken nothing reaches it again.
            unsafe { content.drop_in_place() }
        }
    }
}

// SAFETY: it holds no value until an executor borrows it, and that borrow never ends. So only an
// empty one can move. A `static` needs this.
unsafe impl<const FUTURES: usize, const BYTES: usize, const SOCKETS: usize, const SLEEPS: usize>
    Send for FutureStorage<FUTURES, BYTES, SOCKETS, SLEEPS>
{
}

/// Where the future that is being polled was spawned, for a watchdog on another thread. A lock
/// would cost as much as the rest of the poll.
#[cfg(feature = "std")]
#[derive(Debug, Default)]
pub struct AtomicLocation(AtomicPtr<Location<'static>>);

#[cfg(feature = "std")]
impl AtomicLocation {
    /// Replaces the location.
    #[inline]
    pub fn set(&self, location: &'static Location<'static>) {
        self.0.store(ptr::from_ref(location).cast_mut(), Ordering::Release);
    }

    /// The latest location, if there has been one.
    pub fn get(&self) -> Option<&'static Location<'static>> {
        // SAFETY: the pointer is null, or `set` made it of a `'static` reference.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }
}
