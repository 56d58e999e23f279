//! The stream under the firmware's TLS. It is plain Rust, so it is tested here, off the board.

#[path = "../../../core/src/bare_metal/tls/records.rs"]
mod records;

use embedded_io_async::{ErrorKind, ErrorType, Read, Write};
use records::Records;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::pending;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

/// What has arrived. With nothing there a read waits, and so does a write.
struct Socket<'a>(&'a RefCell<VecDeque<u8>>);

impl ErrorType for Socket<'_> {
    type Error = ErrorKind;
}

impl Read for Socket<'_> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        let count = std::io::Read::read(&mut *self.0.borrow_mut(), buffer).unwrap();
        if count == 0 { pending().await } else { Ok(count) }
    }
}

impl Write for Socket<'_> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        if self.0.borrow().is_empty() { pending().await } else { Ok(bytes.len()) }
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        Ok(())
    }
}

/// Cancels the future if it has to wait.
fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

fn record(kind: u8, len: u16) -> Vec<u8> {
    [kind, 3, 3].into_iter().chain(len.to_be_bytes()).chain((0..len).map(|n| n as u8)).collect()
}

/// Reads as `embedded-tls` does, which forgets the header if it is cancelled.
async fn next_record(stream: &mut Records<Socket<'_>>) -> Result<Vec<u8>, ErrorKind> {
    let mut bytes = vec![0; 5];
    assert_eq!(stream.read(&mut bytes).await?, 5);
    let mut given = 5;
    bytes.resize(5 + usize::from(u16::from_be_bytes([bytes[3], bytes[4]])), 0);
    while given < bytes.len() {
        given += stream.read(&mut bytes[given..]).await?;
    }
    Ok(bytes)
}

#[test]
fn short_records_come_whole_wherever_a_read_is_cancelled() {
    let records = [record(22, 90), record(20, 1), record(23, 17), record(23, 507), record(23, 21)];
    for piece in 1..700 {
        let arrived = RefCell::default();
        let (mut stream, mut seen) = (Records::new(Socket(&arrived)), Vec::new());
        for bytes in records.concat().chunks(piece) {
            arrived.borrow_mut().extend(bytes);
            while let Poll::Ready(record) = poll_once(next_record(&mut stream)) {
                seen.push(record.unwrap());
            }
        }
        assert_eq!(seen, records);
    }
}

#[test]
fn a_long_record_passes_unless_a_read_is_cancelled_in_it() {
    let long = record(23, 2000);
    let arrived = RefCell::new([&long[..], &long[..1000]].concat().into());
    let mut stream = Records::new(Socket(&arrived));
    assert_eq!(poll_once(next_record(&mut stream)), Poll::Ready(Ok(long.clone())));
    assert!(poll_once(next_record(&mut stream)).is_pending());
    arrived.borrow_mut().extend(&long[1000..]);
    assert_eq!(poll_once(next_record(&mut stream)), Poll::Ready(Err(ErrorKind::BrokenPipe)));
}

#[test]
fn nothing_is_written_after_a_write_that_was_cancelled() {
    let arrived = RefCell::default();
    let mut stream = Records::new(Socket(&arrived));
    assert!(poll_once(stream.write(b"first")).is_pending());
    arrived.borrow_mut().push_back(0);
    assert_eq!(poll_once(stream.write(b"same nonce")), Poll::Ready(Err(ErrorKind::BrokenPipe)));
}

#[test]
fn after_the_hello_plain_and_empty_records_are_refused() {
    for bad in [record(22, 36), record(21, 2), record(23, 16), record(24, 30)] {
        let arrived = RefCell::new([record(22, 90), bad].concat().into());
        let mut stream = Records::new(Socket(&arrived));
        assert_eq!(poll_once(next_record(&mut stream)), Poll::Ready(Ok(record(22, 90))));
        assert_eq!(poll_once(next_record(&mut stream)), Poll::Ready(Err(ErrorKind::InvalidData)));
    }
}
