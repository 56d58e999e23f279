//! Where an executor's tables come from: a static, or the allocator.

use super::raw::{Arena, Share, Span, Stage};
use super::scheduler::Scheduler;
use super::tables::{
    Due, FutureBox, FutureIndex, FutureSlot, Futures, Hold, Holds, Line, Memory, Sleeps, Tables,
    Urgency,
};
use super::wake::{CellTable, Cells, Notify, Owner, Shared, WakeCell, WakeStack};
use crate::base::id::{IdSlot, Ids, Key};
use crate::base::slots::Slots;
use crate::collections::heap::{Entry, Heap, Position};
use crate::collections::index_queue::{IndexQueue, Next};
use core::cell::RefCell;
use core::mem::MaybeUninit;
use core::task::Waker;
use heapless::Vec;

/// All the memory of an [`Executor`](super::Executor) and its futures, for a `static`. It starts
/// empty, so it takes no flash.
///
/// | Parameter | Room for |
/// |---|---|
/// | `FUTURES` | Futures that are spawned and have not been joined or dropped. |
/// | `BYTES` | Each of those futures, on average. They share `FUTURES * BYTES`, and [`future_bytes`] gives the size of one. |
/// | `SOCKETS` | The loop's `connections` and `listeners` together, if its futures use any. |
/// | `SLEEPS` | Sleeps inside combinators that give each child its own waker. Others need no room. One too many is reported, and polled until it ends. |
pub struct FutureStorage<
    const FUTURES: usize,
    const BYTES: usize,
    const SOCKETS: usize = 0,
    const SLEEPS: usize = 0,
> {
    memory: [Share<BYTES>; FUTURES],
    spans: Vec<Span, FUTURES>,
    stack: MaybeUninit<WakeStack>,
    #[cfg(not(feature = "std"))]
    scheduler: MaybeUninit<Scheduler>,
    future_cells: Vec<WakeCell, FUTURES>,
    future_ids: Vec<IdSlot, FUTURES>,
    futures: Vec<FutureSlot, FUTURES>,
    boxes: Vec<RefCell<FutureBox>, FUTURES>,
    urgency: Vec<Urgency, FUTURES>,
    queues: [Vec<Next, FUTURES>; 4],
    deadlines: (Vec<Entry, FUTURES>, Vec<Position, FUTURES>),
    socket_cells: Vec<WakeCell, SOCKETS>,
    holds: Vec<Hold, SOCKETS>,
    nested_ids: Vec<IdSlot, SLEEPS>,
    nested_wakers: Vec<Option<Waker>, SLEEPS>,
    nested_deadlines: (Vec<Entry, SLEEPS>, Vec<Position, SLEEPS>),
}

/// How much of a [`FutureStorage`] the future takes that `make` returns.
///
/// ```
/// use ioratio_core::futures::{FutureStorage, Runtime, Stream, future_bytes};
///
/// async fn accept(runtime: Runtime) {}
/// async fn session(stream: Stream) {}
///
/// // One future that accepts, and three clients.
/// const BYTES: usize = (future_bytes(&accept) + 3 * future_bytes(&session)).div_ceil(4);
/// type Futures = FutureStorage<4, BYTES, 4>;
/// ```
pub const fn future_bytes<A, F: Future>(_make: &impl FnOnce(A) -> F) -> usize {
    size_of::<Stage<F>>().next_multiple_of(align_of::<Share<0>>())
}

#[cfg(feature = "std")]
type Built = Scheduler;
#[cfg(not(feature = "std"))]
type Built = &'static Scheduler;

impl<const FUTURES: usize, const BYTES: usize, const SOCKETS: usize, const SLEEPS: usize>
    FutureStorage<FUTURES, BYTES, SOCKETS, SLEEPS>
{
    /// Empty storage.
    #[expect(clippy::new_without_default, reason = "it belongs in a static, not on the stack")]
    pub const fn new() -> Self {
        const { assert!(FUTURES > 0, "`FUTURES` must be at least 1") };
        Self {
            memory: [Share::EMPTY; FUTURES],
            spans: Vec::new(),
            stack: MaybeUninit::uninit(),
            #[cfg(not(feature = "std"))]
            scheduler: MaybeUninit::uninit(),
            future_cells: Vec::new(),
            future_ids: Vec::new(),
            futures: Vec::new(),
            boxes: Vec::new(),
            urgency: Vec::new(),
            queues: [const { Vec::new() }; 4],
            deadlines: (Vec::new(), Vec::new()),
            socket_cells: Vec::new(),
            holds: Vec::new(),
            nested_ids: Vec::new(),
            nested_wakers: Vec::new(),
            nested_deadlines: (Vec::new(), Vec::new()),
        }
    }

    pub(super) fn build(&'static mut self, notify: Notify) -> Built {
        let stack = &*self.stack.write(WakeStack::new(notify));
        let cell = |owner| WakeCell::new(owner, Shared::Static(stack));
        let cells = Cells {
            stack: Shared::Static(stack),
            futures: CellTable::Static(fill(&mut self.future_cells, future_owners().map(cell))),
            sockets: CellTable::Static(fill(&mut self.socket_cells, socket_owners().map(cell))),
            #[cfg(feature = "std")]
            wakers: Default::default(),
        };
        let spans = fill(&mut self.spans, core::iter::repeat(Span::default()));
        let arena = Some(Arena::new(Share::joined(&mut self.memory), spans));
        let memory = Memory { boxes: Slots::filling(&mut self.boxes), arena };
        let [ordinary, prompt, spawners, sharers] = &mut self.queues;
        let queue = |links| IndexQueue::new(Slots::filling(links));
        let due = Due::new(Slots::filling(&mut self.urgency), [queue(ordinary), queue(prompt)]);
        let ids = Ids::new(Slots::filling(&mut self.future_ids));
        let futures = Futures::new(ids, Slots::filling(&mut self.futures), due, 0);
        let (spawners, sharers) = (Line::new(queue(spawners)), Line::new(queue(sharers)));
        let holds = Holds(Slots::filling(&mut self.holds));
        let (own, nested) = (&mut self.deadlines, &mut self.nested_deadlines);
        let sleeps = Sleeps::new(
            Heap::new(Slots::filling(&mut own.0), Slots::filling(&mut own.1)),
            Heap::new(Slots::filling(&mut nested.0), Slots::filling(&mut nested.1)),
            Ids::new(Slots::filling(&mut self.nested_ids)),
            Slots::filling(&mut self.nested_wakers),
        );
        let scheduler =
            Scheduler::new(cells, memory, Tables { futures, holds, sleeps, spawners, sharers });
        #[cfg(not(feature = "std"))]
        let scheduler = self.scheduler.write(scheduler);
        scheduler
    }
}

impl<const FUTURES: usize, const BYTES: usize, const SOCKETS: usize, const SLEEPS: usize>
    core::fmt::Debug for FutureStorage<FUTURES, BYTES, SOCKETS, SLEEPS>
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("FutureStorage").finish_non_exhaustive()
    }
}

fn fill<T, const N: usize>(
    vector: &'static mut Vec<T, N>,
    values: impl Iterator<Item = T>,
) -> &'static mut [T] {
    vector.clear();
    vector.extend(values.take(N));
    vector
}

fn future_owners() -> impl Iterator<Item = Owner> {
    (0..).map(|index| Owner::Future(FutureIndex(index)))
}

fn socket_owners() -> impl Iterator<Item = Owner> {
    (0..).map(|index| Owner::Socket(Key(index)))
}

/// Gives `None` if the memory cannot be had.
#[cfg(feature = "std")]
pub(super) fn allocate(futures: usize, sockets: usize, notify: Notify) -> Option<Scheduler> {
    use alloc::boxed::Box;
    use alloc::sync::Arc;

    fn collect<T>(len: usize, values: impl Iterator<Item = T>) -> Option<Box<[T]>> {
        let mut vector = alloc::vec::Vec::new();
        vector.try_reserve_exact(len).ok()?;
        vector.extend(values.take(len));
        Some(vector.into_boxed_slice())
    }

    /// This part of the futures is kept from new clients.
    const HEADROOM: usize = 16;

    let queue = || Slots::allocate(futures).map(IndexQueue::new);
    let memory = Memory { boxes: Slots::allocate(futures)?, arena: None };
    let due = Due::new(Slots::allocate(futures)?, [queue()?, queue()?]);
    let ids = Ids::new(Slots::allocate(futures)?);
    let deadlines = Heap::new(Slots::allocate(futures)?, Slots::allocate(futures)?);
    let tables = Tables {
        futures: Futures::new(ids, Slots::allocate(futures)?, due, futures / HEADROOM),
        holds: Holds(Slots::allocate(sockets)?),
        sleeps: Sleeps::new(
            deadlines,
            Heap::default(),
            Ids::new(Slots::default()),
            Slots::default(),
        ),
        spawners: Line::new(queue()?),
        sharers: Line::new(queue()?),
    };
    let stack = Arc::new(WakeStack::new(notify));
    let cell = |owner| Arc::new(WakeCell::new(owner, Shared::Counted(stack.clone())));
    let cells = collect(futures, future_owners().map(cell))?;
    let wakers = collect(futures, cells.iter().cloned().map(Waker::from))?;
    let futures = CellTable::Counted(cells);
    let sockets = CellTable::Counted(collect(sockets, socket_owners().map(cell))?);
    let cells = Cells { stack: Shared::Counted(stack), futures, sockets, wakers };
    Some(Scheduler::new(cells, memory, tables))
}
