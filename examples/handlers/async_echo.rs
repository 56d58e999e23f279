//! The echo as a future. The desktop example and the firmware both compile this file.

use ioratio_core::Error;
use ioratio_core::futures::Stream;

/// Returns every byte. The loop lends its buffer for each read, so the future keeps none. After a
/// half-close the stream is dropped, which sends the rest and then closes.
pub async fn echo(mut stream: Stream) -> Result<(), Error> {
    let id = stream.id();
    while stream.read_with(|cx, bytes| cx.write_some(id, bytes)).await? > 0 {}
    Ok(())
}
