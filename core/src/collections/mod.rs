//! Queues and a heap whose capacity never changes.

pub(crate) mod heap;
pub(crate) mod index_queue;
pub(crate) mod lists;
pub(crate) mod ring;
