//! Futures that await a descriptor.

use crate::fixture::millis;
use ioratio_std::futures::{Executor, block_on, sleep, spawn, watch};
use ioratio_std::{Builder, Error, Source};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::rc::Rc;

#[test]
fn one_future_writes_and_two_read_until_all_has_arrived() {
    let (near, far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    let echo = std::thread::spawn(move || std::io::copy(&mut &far, &mut &far).unwrap());
    let total = block_on(async move {
        let shared = Rc::new((watch(Source::watch(&near)?)?, near));
        let reader = || {
            let shared = shared.clone();
            spawn(async move {
                let mut total = 0;
                loop {
                    shared.0.readable().await?;
                    match (&shared.1).read(&mut [0; 5000]) {
                        Ok(0) => return Ok::<_, Error>(total),
                        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                        count => total += count?,
                    }
                }
            })
            .map_err(Error::from)
        };
        let ((first, second), mut left) = ((reader()?, reader()?), 2_000_000);
        while left > 0 {
            shared.0.writable().await?;
            left -= (&shared.1).write(&vec![0; left]).unwrap_or(0);
        }
        shared.1.shutdown(std::net::Shutdown::Write)?;
        Ok::<_, Error>(first.await?? + second.await??)
    });
    assert_eq!((total, echo.join().unwrap()), (Ok(Ok(2_000_000)), 2_000_000));
}

#[test]
fn one_that_is_ready_and_not_awaited_costs_no_turns_and_its_drop_frees_its_slot() {
    let capacity = ioratio_std::Capacity::new().connections(1).listeners(0);
    let mut event_loop = Builder::new().capacity(capacity).build(Executor::new()).unwrap();
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"!").unwrap();
    let watching = async move {
        for _ in 0..3 {
            let source = watch(Source::watch(&reader)?)?;
            source.readable().await?;
            sleep(millis(20)).await;
            source.readable().await?;
        }
        Ok::<_, Error>(())
    };
    assert_eq!(event_loop.block_on(watching), Ok(Ok(())));
    assert!(event_loop.handle().metrics().turns() < 40);
}
