//! `embedded-io-async`.

use crate::base::error::Error;
use crate::futures::{ReadHalf, Stream, WriteHalf};
use embedded_io_async::{ErrorType, Read, Write};

macro_rules! implement {
    (ErrorType for $($type:ty),*) => {$(
        impl ErrorType for $type {
            type Error = Error;
        }
    )*};
    (Read for $($type:ty),*) => {$(
        impl Read for $type {
            async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
                Self::read(self, buffer).await
            }
        }
    )*};
    (Write for $($type:ty),*) => {$(
        impl Write for $type {
            async fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
                Self::write(self, bytes).await
            }

            async fn flush(&mut self) -> Result<(), Error> {
                Self::flush(self).await
            }
        }
    )*};
}

implement!(ErrorType for Stream, ReadHalf, WriteHalf);
implement!(Read for Stream, ReadHalf);
implement!(Write for Stream, WriteHalf);
