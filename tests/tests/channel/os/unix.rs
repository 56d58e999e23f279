//! Unix stream sockets.

use super::fixture::*;
use ioratio_std::*;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;
use support::unix::*;

support::through_both_waits!(
    a_unix_socket_echoes_through_the_smallest_pool,
    a_unix_connect_opens_and_an_adopted_listener_accepts,
    a_full_backlog_is_never_reported_as_open,
    a_bad_path_is_a_clear_error,
    what_a_closed_unix_socket_wrote_waits_for_its_reader,
);

fn a_unix_socket_echoes_through_the_smallest_pool(builder: Builder) {
    let config = Config::new().input_limit(2048).output_limit(2048);
    let mut event_loop =
        echoing(&builder.capacity(Capacity::new().pool_bytes(4096)).config(config));
    let path = SocketPath::new();
    let options = Options::new().send_buffer_bytes(4096);
    event_loop.context().listen_with(path.endpoint(), &options).unwrap();
    let clients = [(); 4].map(|()| send_all(&path, pattern(1 << 20)));
    // Readers that run whenever the loop has written would keep the buffers from ever filling.
    turn_until(&mut event_loop, |it| it.writability.contains(&false));
    for client in clients.map(read_all) {
        assert!(serve(&mut event_loop, client) == pattern(1 << 20));
    }
}

fn a_unix_connect_opens_and_an_adopted_listener_accepts(builder: Builder) {
    let mut event_loop = recording(&builder);
    let path = SocketPath::new();
    let listener = Source::from(UnixListener::bind(&path.0).unwrap());
    event_loop.context().adopt_listener(listener, &Options::new()).unwrap();
    let id = event_loop.context().connect(path.endpoint(), ()).unwrap();
    assert_eq!(event_loop.context().peer_address(id), Err(Error::Unsupported));
    send(&mut event_loop, id, b"hello".to_vec());
    turn_until(&mut event_loop, |it| it.told.len() == 5);
    let (end, close) = (Told::End, Told::Close(None));
    assert_eq!(event_loop.handler().told, [Told::Connect, end, close, end, close]);
    assert_eq!(event_loop.handler().received, b"hello");
}

fn a_full_backlog_is_never_reported_as_open(builder: Builder) {
    let mut event_loop = recording(&builder);
    let path = SocketPath::new();
    let options = Options::new().backlog(1);
    let listener = event_loop.context().listen_with(path.endpoint(), &options).unwrap();
    event_loop.context().pause(listener).unwrap();
    for _ in 0..8 {
        event_loop.context().connect(path.endpoint(), ()).unwrap();
    }
    turn_until(&mut event_loop, |it| it.told.len() == 8);
    let count = |told| event_loop.handler().told.iter().filter(|it| **it == told).count();
    let (open, refused) =
        (count(Told::Connect), count(Told::Close(Some(Error::ConnectionRefused))));
    assert!(refused > 0 && open + refused == 8, "{:?}", event_loop.handler().told);

    event_loop.context().resume(listener).unwrap();
    turn_until(&mut event_loop, |it| it.accepted.len() == open);
}

fn a_bad_path_is_a_clear_error(builder: Builder) {
    let mut event_loop = recording(&builder);
    let (taken, missing) = (SocketPath::new(), SocketPath::new());
    let mut cx = event_loop.context();
    cx.listen(taken.endpoint()).unwrap();
    assert_eq!(cx.listen(taken.endpoint()), Err(Error::AddressInUse));
    for path in [String::new(), format!("{}\0cut", missing.0), missing.0.clone() + &"x".repeat(200)]
    {
        assert_eq!(cx.listen(Endpoint::Unix(&path)), Err(Error::InvalidArgument), "{path:?}");
    }
    cx.connect(missing.endpoint(), ()).unwrap();
    turn_until(&mut event_loop, Recorder::has_closed);
    assert_eq!(event_loop.handler().told, [Told::Close(Some(Error::NotFound))]);
}

fn what_a_closed_unix_socket_wrote_waits_for_its_reader(builder: Builder) {
    let timeouts = Timeouts::new().close(Duration::from_millis(50));
    let mut event_loop = recording(&builder.config(Config::new().timeouts(timeouts)));
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    let id = adopt(&mut event_loop, OwnedFd::from(ours));
    event_loop.context().write(id, &[b"goodbye"]).unwrap();
    event_loop.context().close(id).unwrap();
    turn_until(&mut event_loop, Recorder::has_closed);
    assert_eq!(event_loop.handler().told, [Told::Close(None)]);
    let mut text = String::new();
    theirs.read_to_string(&mut text).unwrap();
    assert_eq!(text, "goodbye");
}

#[test]
fn only_a_socket_file_that_nobody_listens_on_is_replaced() {
    let (mut event_loop, path) = (recording(&Builder::new()), SocketPath::new());
    let replacing = Options::new().replace_stale_socket(true);
    let mut cx = event_loop.context();
    std::fs::write(&path.0, "precious").unwrap();
    assert_eq!(cx.listen_with(path.endpoint(), &replacing), Err(Error::AddressInUse));
    std::fs::remove_file(&path.0).unwrap();

    let first = cx.listen_with(path.endpoint(), &replacing).unwrap();
    assert_eq!(cx.listen_with(path.endpoint(), &replacing), Err(Error::AddressInUse));
    cx.close(first).unwrap();
    drop(UnixListener::bind(&path.0).unwrap());
    assert_eq!(cx.listen(path.endpoint()), Err(Error::AddressInUse));
    // A child that another test is starting has a copy of the listener for a moment.
    support::eventually("it is replaced", || cx.listen_with(path.endpoint(), &replacing).is_ok());
    cx.connect(path.endpoint(), ()).unwrap();
    turn_until(&mut event_loop, |it| it.accepted.len() == 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_path_is_an_endpoint_if_it_is_text() {
    use std::os::unix::ffi::OsStringExt;

    let (mut event_loop, name) = (recording(&Builder::new()), SocketPath::new());
    let [text, bytes] = [&b""[..], b"\xff"].map(|ending| {
        std::path::PathBuf::from(std::ffi::OsString::from_vec([name.0.as_bytes(), ending].concat()))
    });
    assert_eq!(event_loop.context().listen(&bytes), Err(Error::InvalidArgument));
    event_loop.context().listen(&text).unwrap();
    event_loop.context().connect(text.as_path(), ()).unwrap();
    turn_until(&mut event_loop, |it| it.accepted.len() == 1);
}

#[test]
fn a_listener_removes_its_file_however_it_ends() {
    let endings: [fn(Loop, Id) -> Option<Loop>; 3] = [
        |mut event_loop, listener| {
            event_loop.context().close(listener).unwrap();
            Some(event_loop)
        },
        |mut event_loop, _| {
            event_loop.context().shut_down(Shutdown::default());
            event_loop.run().unwrap();
            Some(event_loop)
        },
        |_dropped, _| None,
    ];
    let path = SocketPath::new();
    for end in endings {
        let mut event_loop = recording(&Builder::new());
        let listener = event_loop.context().listen(path.endpoint()).unwrap();
        let _kept = end(event_loop, listener);
        assert!(!std::fs::exists(&path.0).unwrap());
    }
}

#[test]
fn a_listener_leaves_a_file_that_it_did_not_make() {
    let [adopted, replaced, taken] = [(); 3].map(|()| SocketPath::new());
    let mut event_loop = recording(&Builder::new());
    let mut cx = event_loop.context();
    cx.adopt_listener(UnixListener::bind(&adopted.0).unwrap(), &Options::new()).unwrap();
    cx.listen(replaced.endpoint()).unwrap();
    std::fs::remove_file(&replaced.0).unwrap();
    let _others = [&replaced, &taken].map(|path| UnixListener::bind(&path.0).unwrap());
    assert_eq!(cx.listen(taken.endpoint()), Err(Error::AddressInUse));
    drop(event_loop);
    assert_eq!([adopted, replaced, taken].map(|it| std::fs::exists(&it.0).unwrap()), [true; 3]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_listener_finds_its_file_after_a_change_of_directory() {
    support::process::in_own_process("finds_its_file_after_a_change_of_directory", || {
        let folder = tempfile::tempdir().unwrap();
        std::env::set_current_dir(&folder).unwrap();
        let mut event_loop = recording(&Builder::new());
        event_loop.context().listen(Endpoint::Unix("socket")).unwrap();
        std::env::set_current_dir("/").unwrap();
        drop(event_loop);
        assert!(!folder.path().join("socket").exists());
    });
}
