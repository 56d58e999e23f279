//! All of the crate's `unsafe`: a waker and a box that need no allocator, the context and input
//! on loan, and what a watchdog reads.

use super::outcome::Failed;
use super::{Executor, FutureStorage};
use crate::base::id::Key;
use crate::handler::Context;
use core::alloc::Layout;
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
    #[inline(always)]
    pub fn lend<R>(&self, cx: &mut Context<Executor>, run: impl FnOnce() -> R) -> R {
        let _restore = Restore(self, self.0.replace(Some(NonNull::from(cx).cast())));
        run()
    }

    #[inline]
    pub fn is_lent(&self) -> bool {
        self.0.get().is_some()
    }

    /// Gives `None` outside [`lend`](Self::lend), and inside another borrow.
    #[inline(always)]
    pub fn borrow<R>(&self, access: impl FnOnce(&mut Context<Executor>) -> R) -> Option<R> {
        let restore = Restore(self, self.0.take());
        // SAFETY: the pointer is there only while `lend`, further up this stack, holds the one
        // reference to the context and leaves it alone. Taking it out prevents a second borrow.
        // `access` must accept any lifetime, so it can neither keep nor swap what it is given.
        Some(access(unsafe { restore.1?.cast().as_mut() }))
    }
}

/// Where futures find the scheduler that polls them, which spares them a search and a count.
#[cfg(feature = "std")]
pub(super) mod running {
    use crate::futures::thread::Entry;
    use core::{cell::Cell, ptr};

    std::thread_local!(static RUNNING: Cell<*const Frame> = const { Cell::new(ptr::null()) });

    /// A callback that is under way. A future may run another loop, so there can be several.
    struct Frame {
        entry: Entry,
        outer: *const Frame,
    }

    impl Drop for Frame {
        #[inline]
        fn drop(&mut self) {
            RUNNING.set(self.outer);
        }
    }

    #[inline(always)]
    pub fn lend<R>(entry: Entry, run: impl FnOnce(&Entry) -> R) -> R {
        let frame = Frame { entry, outer: RUNNING.get() };
        RUNNING.set(&frame);
        run(&frame.entry)
    }

    /// Lends the innermost entry that `is_meant`.
    #[inline(always)]
    pub fn with<R>(is_meant: impl Fn(&Entry) -> bool, read: impl FnOnce(&Entry) -> R) -> Option<R> {
        let mut next = RUNNING.get();
        loop {
            // SAFETY: a frame can be reached only while its `lend`, further up this stack, runs.
            // The closures must accept any lifetime, so they cannot keep the entry.
            let frame = unsafe { next.as_ref() }?;
            if is_meant(&frame.entry) {
                return Some(read(&frame.entry));
            }
            next = frame.outer;
        }
    }
}

/// Where a future finds the input that the loop offers while it is polled.
#[derive(Default)]
pub(super) struct LentInput(Cell<Option<(Key, NonNull<[u8]>)>>);

impl LentInput {
    #[inline(always)]
    pub fn lend(&self, stream: Key, bytes: &[u8], run: impl FnOnce()) {
        struct Reclaim<'a>(&'a LentInput);

        impl Drop for Reclaim<'_> {
            fn drop(&mut self) {
                self.0.0.set(None);
            }
        }

        self.0.set(Some((stream, NonNull::from(bytes))));
        let _reclaim = Reclaim(self);
        run();
    }

    /// Gives the bytes once, and only to the stream that they are from.
    #[inline]
    pub fn take<R>(&self, stream: Key, access: impl FnOnce(&[u8]) -> R) -> Option<R> {
        let (_, bytes) = self.0.get().filter(|lent| lent.0 == stream)?;
        self.0.set(None);
        // SAFETY: the pointer is there only while `lend`, further up this stack, borrows the bytes.
        // `access` must accept any lifetime, so it cannot keep them.
        Some(access(unsafe { bytes.as_ref() }))
    }
}

/// A spawned future, with its type erased.
pub(super) trait Spawned {
    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()>;

    /// Moves the output to `place`, if that is an `Option` of its type.
    fn take_output(self: Pin<&mut Self>, place: &mut dyn Any);

    /// The error in its output, if that is there and is an `Err`.
    fn failure(&self) -> Option<Failed<'_>>;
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

    fn failure(&self) -> Option<Failed<'_>> {
        if let Self::Done(Some(output)) = self { Failed::find_in(output) } else { None }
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

/// Which bytes of an arena a future has. An empty one is unused.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: usize,
    end: usize,
}

/// Static memory in which each future takes just its own size.
pub(super) struct Arena {
    memory: NonNull<[MaybeUninit<u8>]>,
    spans: &'static [Cell<Span>],
}

impl Arena {
    /// It holds as many futures as there are `spans`.
    pub fn new(memory: &'static mut [MaybeUninit<u8>], spans: &'static mut [Span]) -> Self {
        Self { memory: NonNull::from(memory), spans: Cell::from_mut(spans).as_slice_of_cells() }
    }

    /// The first free place. Think of the memory as one equal share for each span. While no future is
    /// larger than that, each keeps within one, and so always finds a place. Beside a larger one they
    /// lie close together, since the memory was then sized by their sum.
    pub fn find(&self, layout: Layout) -> Option<Span> {
        let share = self.memory.len() / self.spans.len();
        let keeps_shares = self.spans.iter().all(|it| it.get().end - it.get().start <= share);
        let (mut best, mut best_rank) = (None, usize::MAX);
        // A place begins where a share does, or where a future ends.
        for candidate in 0..2 * self.spans.len() {
            let from = match self.spans.get(candidate) {
                Some(span) => span.get().end,
                None => (candidate - self.spans.len()) * share,
            };
            let Some(new) = self.place(from, layout) else { continue };
            let straddles = keeps_shares && new.start / share != (new.end - 1) / share;
            let rank = new.start + usize::from(straddles) * self.memory.len();
            let is_apart = |it: &Cell<Span>| it.get().end <= new.start || new.end <= it.get().start;
            if rank < best_rank && self.spans.iter().all(is_apart) {
                (best, best_rank) = (Some(new), rank);
            }
        }
        best
    }

    pub fn could_hold(&self, layout: Layout) -> bool {
        self.place(0, layout).is_some()
    }

    fn place(&self, from: usize, layout: Layout) -> Option<Span> {
        let base = self.memory.addr().get();
        let start = from + ((base + from).wrapping_neg() & (layout.align() - 1));
        let end = start.checked_add(layout.size().max(1))?;
        (end <= self.memory.len()).then_some(Span { start, end })
    }

    /// Gives the future back if it finds no place.
    pub fn put<F: Future<Output: 'static> + 'static>(&self, future: F) -> Result<InlineBox, F> {
        let Some(claim) = self.claim(Layout::new::<Stage<F>>()) else { return Err(future) };
        // SAFETY: the span is aligned and inside the memory, and overlaps no other that is claimed.
        unsafe {
            let content = self.memory.cast::<u8>().add(claim.0.get().start).cast::<Stage<F>>();
            content.write(Stage::Running(future));
            Ok(InlineBox { content, _claim: claim })
        }
    }

    fn claim(&self, layout: Layout) -> Option<Claim> {
        let unused = self.spans.iter().find(|it| it.get().end == 0)?;
        unused.set(self.find(layout)?);
        Some(Claim(unused))
    }
}

struct Claim(&'static Cell<Span>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.take();
    }
}

/// A future in an arena.
pub(super) struct InlineBox {
    content: NonNull<dyn Spawned>,
    /// Dropped after the future.
    _claim: Claim,
}

impl InlineBox {
    pub fn get(&mut self) -> Pin<&mut dyn Spawned> {
        // SAFETY: `put` wrote it. Its memory is static, and is used again only after its drop.
        unsafe { Pin::new_unchecked(self.content.as_mut()) }
    }
}

impl Drop for InlineBox {
    fn drop(&mut self) {
        // SAFETY: `put` wrote it, and nothing reaches it again.
        unsafe { self.content.drop_in_place() }
    }
}

/// Bytes for a static, aligned so that most futures need no padding in front.
#[repr(C, align(8))]
pub(super) struct Share<const BYTES: usize>([MaybeUninit<u8>; BYTES]);

impl<const BYTES: usize> Share<BYTES> {
    pub const EMPTY: Self = Self([MaybeUninit::uninit(); BYTES]);

    pub fn joined(shares: &mut [Self]) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the same memory, in which any byte may be uninitialised.
        unsafe { core::slice::from_raw_parts_mut(shares.as_mut_ptr().cast(), size_of_val(shares)) }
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
