//! Systems other than Linux tell nothing about a stream's own buffers, so there the pool has to
//! hold whatever waits.

use super::kind::Kind;
use ioratio_core::Error;
use ioratio_core::port::WriteRoom;
use socket2::Socket;
use std::time::Duration;

/// The BSDs and macOS have a mark, but there it also makes a peek below it fail.
pub(super) fn set_low_water(_: &Socket, _: Kind, _: usize) {}

pub(super) fn has_peer_ended(_: &Socket, _: Kind) -> Result<bool, Error> {
    Ok(false)
}

pub(super) fn write_room(_: &Socket, _: Kind, _: usize) -> Option<WriteRoom> {
    None
}

pub(super) fn time_since_delivery(_: &Socket, _: Kind) -> Option<Duration> {
    None
}
