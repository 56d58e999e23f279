//! What a stream needs from an implementation of TLS.

use super::settings::{ServerName, TlsProfile};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::channel::transport::Transport;
use core::any::Any;
use core::panic::{RefUnwindSafe, UnwindSafe};

/// Turns plain bytes into records and back, for the streams of one loop. It keeps a session under
/// each such stream's key. The methods that a [`Transport`] also has keep its contract, on the
/// plain bytes, and move the records through `below`.
pub trait TlsLayer: Any + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// Checks that a listener can accept with this profile.
    fn check_server(&self, profile: TlsProfile) -> Result<(), Error>;

    /// Starts a session under an unused key. A client checks the certificate against `name`.
    fn begin(
        &mut self,
        key: Key,
        profile: TlsProfile,
        name: Option<ServerName<'_>>,
    ) -> Result<(), Error>;

    /// For a stream that was plain until now: bytes that must leave as they are, before any record.
    fn send_first(&mut self, key: Key, plain: &[u8]);

    /// For a stream that was plain until now: bytes that it had already read, and that must be the
    /// start of the peer's handshake.
    fn receive_first(&mut self, key: Key, records: &[u8]) -> Result<(), Error>;

    /// Takes the handshake as far as it goes. Until it is over, that is [`Error::WouldBlock`].
    fn handshake(&mut self, below: &mut dyn Transport, key: Key) -> Result<(), Error>;

    /// See [`Transport::read`]. Zero follows close_notify.
    fn read(
        &mut self,
        below: &mut dyn Transport,
        key: Key,
        into: &mut [u8],
    ) -> Result<usize, Error>;

    /// See [`Transport::peek`].
    fn peek(
        &mut self,
        below: &mut dyn Transport,
        key: Key,
        into: &mut [u8],
    ) -> Result<usize, Error>;

    /// See [`Transport::set_low_water`]. The mark applies to [`TlsStatus::has_input`].
    fn set_low_water(&mut self, key: Key, bytes: usize);

    /// See [`Transport::has_peer_ended`].
    fn has_peer_ended(&mut self, below: &mut dyn Transport, key: Key) -> Result<bool, Error>;

    /// See [`Transport::write`]. It may keep a few records, to [flush](Self::flush) later.
    fn write(&mut self, below: &mut dyn Transport, key: Key, bytes: &[u8]) -> Result<usize, Error>;

    /// Sends what it has kept, and returns how many bytes left.
    fn flush(&mut self, below: &mut dyn Transport, key: Key) -> Result<usize, Error>;

    /// Sends close_notify, and ends the transport's output once that has left.
    fn end_output(&mut self, below: &mut dyn Transport, key: Key) -> Result<(), Error>;

    /// What the session holds.
    fn status(&self, key: Key) -> TlsStatus;

    /// Drops the session.
    fn forget(&mut self, key: Key);
}

/// What a session holds, which the selector cannot know of.
#[derive(Clone, Copy, Debug, Default)]
pub struct TlsStatus {
    /// A read would find plain bytes up to the low water mark, the end, or an error.
    pub has_input: bool,
    /// Part of a record has arrived, and the peer has yet to send the rest.
    pub has_partial_record: bool,
    /// The size of the records that wait for the transport to have room.
    pub unsent_bytes: usize,
}

impl TlsStatus {
    #[inline]
    pub(crate) fn has_unsent(self) -> bool {
        self.unsent_bytes > 0
    }
}
