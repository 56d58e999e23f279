//! Errors on their way to other crates, and back.

use ioratio_std::Error;
use std::io::{self, ErrorKind};

#[test]
fn an_error_has_the_nearest_kind_and_survives_the_way_back() {
    for (error, kind) in [
        (Error::ConnectionReset, ErrorKind::ConnectionReset),
        (Error::Closed, ErrorKind::BrokenPipe),
        (Error::Idle, ErrorKind::TimedOut),
        (Error::Application(7), ErrorKind::Other),
        (Error::Io(ErrorKind::Other), ErrorKind::Other),
    ] {
        let converted = io::Error::from(error);
        assert_eq!((converted.kind(), converted.to_string()), (kind, error.to_string()));
        assert_eq!(Error::from(converted), error);
        assert_eq!(format!("{:?}", embedded_io::Error::kind(&error)), format!("{kind:?}"));
    }
    assert_eq!(io::Error::from(Error::Os(9999)).raw_os_error(), Some(9999));
    assert_eq!(Error::from(io::Error::from_raw_os_error(9999)), Error::Os(9999));
}
