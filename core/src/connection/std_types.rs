//! The standard library's paths as endpoints, and its sockets and pipes as sources.

use super::endpoint::Endpoint;
use crate::reactor::selector::Source;
use std::path::{Path, PathBuf};

/// A Unix socket. Opening one whose path is not UTF-8 is [`Error::InvalidArgument`](crate::Error::InvalidArgument).
impl<'a> From<&'a Path> for Endpoint<'a> {
    fn from(path: &'a Path) -> Self {
        Self::Unix(path.to_str().unwrap_or_default())
    }
}

/// A Unix socket.
impl<'a> From<&'a PathBuf> for Endpoint<'a> {
    fn from(path: &'a PathBuf) -> Self {
        path.as_path().into()
    }
}

impl Source for std::io::Stdin {}
impl Source for std::net::TcpListener {}
impl Source for std::net::TcpStream {}
impl Source for std::net::UdpSocket {}

#[cfg(unix)]
mod unix {
    use super::Source;

    impl Source for std::fs::File {}
    impl Source for std::io::PipeReader {}
    impl Source for std::io::PipeWriter {}
    impl Source for std::os::fd::OwnedFd {}
    impl Source for std::os::unix::net::UnixListener {}
    impl Source for std::os::unix::net::UnixStream {}
    impl Source for std::process::ChildStderr {}
    impl Source for std::process::ChildStdin {}
    impl Source for std::process::ChildStdout {}
}
