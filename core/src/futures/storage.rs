//! Where an executor's tables come from: a static, or the allocator.

use super::raw::InlineBox;
use super::scheduler::Scheduler;
use super::tables::{
    FutureBox, FutureIndex, FutureSlot, Futures, Hold, Holds, Memory, Sleeps, Tables,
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
/// | `BYTES` | Each of those futures, with all that it keeps across an `await`. |
/// | `SOCKETS` | The loop's `connections` and `listeners` together, if its futures use any. |
/// | `SLEEPS` | Sleeps inside combinators that give each child its own waker. Others need no room. |
pub struct FutureStorage<
    const FUTURES: usize,
    const BYTES: usize,
    const SOCKETS: usize = 0,
    const SLEEPS: usize = 0,
> {
    memory: [Aligned<BYTES>; FUTURES],
    stack: Vec<WakeStack, 1>,
    #[cfg(not(feature = "std"))]
    scheduler: Vec<Scheduler, 1>,
    future_cells: Vec<WakeCell, FUTURES>,
    future_ids: Vec<IdSlot, FUTURES>,
    futures: Vec<FutureSlot, FUTURES>,
    boxes: Vec<RefCell<FutureBox>, FUTURES>,
    due: Vec<Next, FUTURES>,
    deadlines: (Vec<Entry, FUTURES>, Vec<Position, FUTURES>),
    socket_cells: Vec<WakeCell, SOCKETS>,
    holds: Vec<Hold, SOCKETS>,
    nested_ids: Vec<IdSlot, SLEEPS>,
    nested_wakers: Vec<Option<Waker>, SLEEPS>,
    nested_deadlines: (Vec<Entry, SLEEPS>, Vec<Position, SLEEPS>),
}

/// Most futures then need no padding in front.
#[repr(align(8))]
struct Aligned<const BYTES: usize>([MaybeUninit<u8>; BYTES]);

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
            memory: [const { Aligned([MaybeUninit::uninit(); BYTES]) }; FUTURES],
            stack: Vec::new(),
            #[cfg(not(feature = "std"))]
            scheduler: Vec::new(),
            future_cells: Vec::new(),
            future_ids: Vec::new(),
            futures: Vec::new(),
            boxes: Vec::new(),
            due: Vec::new(),
            deadlines: (Vec::new(), Vec::new()),
            socket_cells: Vec::new(),
            holds: Vec::new(),
            nested_ids: Vec::new(),
            nested_wakers: Vec::new(),
            nested_deadlines: (Vec::new(), Vec::new()),
        }
    }

    pub(super) fn build(&'static mut self, notify: Notify) -> Built {
        let stack = &fill(&mut self.stack, [WakeStack::new(notify)])[0];
        let cell = |owner| WakeCell::new(owner, Shared::Static(stack));
        let cells = Cells {
            stack: Shared::Static(stack),
            futures: CellTable::Static(fill(&mut self.future_cells, future_owners().map(cell))),
            sockets: CellTable::Static(fill(&mut self.socket_cells, socket_owners().map(cell))),
            #[cfg(feature = "std")]
            wakers: Default::default(),
        };
        let boxes = self.memory.iter_mut().map(|it| FutureBox::Inline(InlineBox::new(&mut it.0)));
        let memory = Memory(Slots::Static(fill(&mut self.boxes, boxes.map(RefCell::new))));
        let futures = Futures::new(
            Ids::new(Slots::filling(&mut self.future_ids)),
            Slots::filling(&mut self.futures),
            IndexQueue::new(Slots::filling(&mut self.due)),
        );
        let holds = Holds(Slots::filling(&mut self.holds));
        let (own, nested) = (&mut self.deadlines, &mut self.nested_deadlines);
        let sleeps = Sleeps::new(
            Heap::new(Slots::filling(&mut own.0), Slots::filling(&mut own.1)),
            Heap::new(Slots::filling(&mut nested.0), Slots::filling(&mut nested.1)),
            Ids::new(Slots::filling(&mut self.nested_ids)),
            Slots::filling(&mut self.nested_wakers),
        );
        let scheduler = Scheduler::new(cells, memory, Tables { futures, holds, sleeps });
        #[cfg(not(feature = "std"))]
        let scheduler = &fill(&mut self.scheduler, [scheduler])[0];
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
    values: impl IntoIterator<Item = T>,
) -> &'static mut [T] {
    values.into_iter().take(N).for_each(|value| _ = vector.push(value));
    vector
}

fn future_owners() -> impl Iterator<Item = Owner> {
    (0..).map(|index| Owner::Future(FutureIndex(index)))
}

fn socket_owners() -> impl Iterator<Item = Owner> {
    (0..).map(|index| Owner::Socket(Key(index)))
}

/// Gives `None` if the memory cannot be had. There is room for as many nested sleeps as futures.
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

    let ids = |len| Slots::allocate(len).map(Ids::new);
    let heap = || Some(Heap::new(Slots::allocate(futures)?, Slots::allocate(futures)?));
    let boxes = core::iter::repeat_with(|| RefCell::new(FutureBox::Heap(None)));
    let (memory, slots) =
        (Memory(Slots::Heap(collect(futures, boxes)?)), Slots::allocate(futures)?);
    let tables = Tables {
        futures: Futures::new(ids(futures)?, slots, IndexQueue::new(Slots::allocate(futures)?)),
        holds: Holds(Slots::allocate(sockets)?),
        sleeps: Sleeps::new(heap()?, heap()?, ids(futures)?, Slots::allocate(futures)?),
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
