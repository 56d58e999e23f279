//! The user's timers.
//!
//! Most resets push a deadline back, again and again, and the timer never fires. Such a reset only
//! notes the new deadline. Its entry in the heap is then stale, and moves when it comes first.

use super::schedule::Repeat;
use crate::base::error::{Error, Refused};
use crate::base::id::{Ids, TimerId};
use crate::base::slots::Slots;
use crate::base::time::{Instant, Nanos};
use crate::collections::heap::{Entry, Heap};

/// How many stale entries one look for a due timer moves ahead of time.
const MOVES_A_LOOK: usize = 64;

pub(crate) struct TimerSlot<V> {
    /// Absent while its callback runs.
    value: Option<V>,
    repeat: Option<Repeat>,
    due: Instant,
    /// The deadline of its entry in the heap; zero while its callback runs.
    placed_at: Instant,
    /// Of the last arming. An entry with another is stale.
    sequence: u32,
}

impl<V> Default for TimerSlot<V> {
    fn default() -> Self {
        Self {
            value: None,
            repeat: None,
            due: Instant::ZERO,
            placed_at: Instant::ZERO,
            sequence: 0,
        }
    }
}

/// A timer whose callback is to run. It goes back through [`Timers::finish`].
pub(crate) struct Firing<V> {
    pub id: TimerId,
    pub value: V,
    pub deadline: Instant,
}

pub(crate) struct Timers<V: 'static> {
    ids: Ids,
    slots: Slots<TimerSlot<V>>,
    heap: Heap,
    /// No timer is placed before the start of the turn, so one that keeps re-arming in the past
    /// cannot stay ahead of the others.
    turn_start: Instant,
    first_sequence_of_turn: u32,
}

impl<V> Timers<V> {
    pub fn new(ids: Ids, slots: Slots<TimerSlot<V>>, heap: Heap) -> Self {
        Self { ids, slots, heap, turn_start: Instant::ZERO, first_sequence_of_turn: 0 }
    }

    #[inline]
    pub fn begin_turn(&mut self, now: Instant) {
        self.turn_start = now;
        self.first_sequence_of_turn = self.heap.sequence();
    }

    #[inline(always)]
    pub fn has_slots(&self) -> bool {
        !self.slots.is_empty()
    }

    #[inline]
    pub fn turn_start(&self) -> Instant {
        self.turn_start
    }

    #[inline]
    pub fn next_deadline(&self) -> Instant {
        self.heap.next_deadline()
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn schedule(
        &mut self,
        due: Instant,
        repeat: Option<Repeat>,
        value: V,
    ) -> Result<TimerId, Refused<V>> {
        if repeat.is_some_and(|repeat| repeat.period == Nanos::ZERO) {
            return Err(Refused::new(value, Error::InvalidArgument));
        }
        let Some(id) = self.ids.issue() else { return Err(Refused::new(value, Error::Full)) };
        self.slots[id.index as usize] =
            TimerSlot { value: Some(value), repeat, ..TimerSlot::default() };
        self.arm(id.index, due);
        Ok(TimerId(id))
    }

    #[inline]
    pub fn reset(&mut self, id: TimerId, due: Instant) -> Result<(), Error> {
        self.index(id).map(|index| self.arm(index, due))
    }

    pub fn repeats(&self, id: TimerId) -> bool {
        self.index(id).is_ok_and(|index| self.slots[index as usize].repeat.is_some())
    }

    #[inline]
    pub fn cancel(&mut self, id: TimerId) -> Result<(), Error> {
        let index = self.index(id)?;
        self.heap.remove(index);
        self.ids.retire(index);
        // Last, since the value's destructor may panic.
        self.slots[index as usize].value = None;
        Ok(())
    }

    /// Takes the first timer if it is due at `now` and was armed before this turn.
    #[inline]
    pub fn take_due(&mut self, now: Instant) -> Option<Firing<V>> {
        let entry = self.first_fresh(now).filter(|entry| entry.deadline <= now)?;
        let armed_this_turn = self.heap.sequence().wrapping_sub(self.first_sequence_of_turn);
        if entry.sequence.wrapping_sub(self.first_sequence_of_turn) < armed_this_turn {
            return None;
        }
        self.heap.remove(entry.index);
        let id = TimerId(self.ids.at(entry.index)?);
        let slot = self.slots.get_mut(entry.index as usize)?;
        slot.placed_at = Instant::ZERO;
        Some(Firing { id, value: slot.value.take()?, deadline: entry.deadline })
    }

    /// Re-arms or frees a timer whose callback returned at `now`.
    pub fn finish(&mut self, Firing { id, value, .. }: Firing<V>, now: Instant, succeeded: bool) {
        // The callback may have cancelled it.
        let Ok(index) = self.index(id) else { return };
        let slot = &mut self.slots[index as usize];
        slot.value = Some(value);
        let was_reset = self.heap.deadline_of(index).is_some();
        let _ = match slot.repeat {
            _ if succeeded && was_reset => Ok(()),
            Some(repeat) if succeeded => {
                let due = repeat.next(slot.due, now);
                self.reset(id, due)
            }
            _ => self.cancel(id),
        };
    }

    pub fn clear(&mut self) {
        for index in 0..self.ids.reach() {
            if let Some(id) = self.ids.at(index) {
                let _ = self.cancel(TimerId(id));
            }
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn arm(&mut self, index: u32, due: Instant) {
        let slot = &mut self.slots[index as usize];
        (slot.due, slot.sequence) = (due, self.heap.next_sequence());
        // The first entry moves at once, so that the loop does not wake for its old deadline.
        let can_wait = due >= slot.placed_at.max(self.turn_start)
            && slot.placed_at > self.heap.next_deadline();
        if !can_wait {
            slot.placed_at = due.max(self.turn_start);
            self.heap.place(Entry { deadline: slot.placed_at, sequence: slot.sequence, index });
        }
    }

    /// Moves every stale entry that may hide a timer which is due at `now`, and a few more.
    #[inline]
    fn first_fresh(&mut self, now: Instant) -> Option<Entry> {
        // An entry that has moved is fresh, so the heap's size bounds this.
        for moves in 0.. {
            let entry = self.heap.first()?;
            let slot = self.slots.get_mut(entry.index as usize)?;
            if slot.sequence == entry.sequence {
                return Some(entry);
            } else if moves >= MOVES_A_LOOK && entry.deadline > now {
                break;
            }
            slot.placed_at = slot.due;
            self.heap.place(Entry { deadline: slot.due, sequence: slot.sequence, ..entry });
        }
        None
    }

    #[inline]
    fn index(&self, TimerId(id): TimerId) -> Result<u32, Error> {
        if self.ids.is_live(id) { Ok(id.index) } else { Err(Error::UnknownId) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::vec::Vec;

    const COUNT: usize = 100;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn after_any_resets_timers_fire_on_time_by_deadline_then_by_order_of_arming(
            resets in prop::collection::vec((0..COUNT, 0..20u64), 0..400),
        ) {
            let heap = Heap::new(Slots::for_test(COUNT), Slots::for_test(COUNT));
            let mut timers = Timers::new(Ids::new(Slots::for_test(COUNT)), Slots::for_test(COUNT), heap);
            let mut model: Vec<_> = (0..COUNT).map(|name| (name as u64 % 3, name)).collect();
            let arm = |&(due, name)| timers.schedule(Instant::from_nanos(due), None, name).unwrap();
            let ids: Vec<_> = model.iter().map(arm).collect();
            for (name, due) in resets {
                timers.reset(ids[name], Instant::from_nanos(due)).unwrap();
                model.retain(|timer| timer.1 != name);
                model.push((due, name));
            }
            model.sort_by_key(|timer| timer.0);

            let mut fired = Vec::new();
            for now in (0..20).map(Instant::from_nanos) {
                timers.begin_turn(now);
                while timers.next_deadline() <= now {
                    if let Some(firing) = timers.take_due(now) {
                        fired.push((now.as_nanos(), firing.value));
                        timers.finish(firing, now, true);
                    }
                }
            }
            prop_assert_eq!(fired, model);
        }
    }
}
