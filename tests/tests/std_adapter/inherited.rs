//! Listeners that a process is started with.

use ioratio_std::inherited_listeners;
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use support::net::ANY_PORT;
use support::process::in_own_process;

#[test]
fn one_from_standard_input_is_closed_once_it_is_dropped() {
    in_own_process("one_from_standard_input_is_closed", || {
        let listener = TcpListener::bind(ANY_PORT).unwrap();
        let address = listener.local_addr().unwrap();
        rustix::stdio::dup2_stdin(OwnedFd::from(listener)).unwrap();
        let inherited = inherited_listeners().unwrap();
        assert!(inherited.len() == 1 && TcpStream::connect(address).is_ok());
        drop(inherited);
        assert!(TcpStream::connect(address).is_err());
    });
}
