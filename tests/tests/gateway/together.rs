//! The gateway and the other examples' handlers, unchanged, on one thread.

#[path = "../../../examples/handlers/echo.rs"]
mod echo;
#[path = "../../../examples/handlers/http/mod.rs"]
mod http;
#[path = "../../../examples/handlers/proxy.rs"]
mod proxy;

use crate::programs::{Folder, mbpoll, pymodbus};
use ioratio_gateway::{Gateway, Settings, Tables};
use ioratio_std::{
    Accepted, BlockingPool, Builder, Capacity, Context, Error, Handle, Handler, Id, Options,
    SerialPort, Shutdown,
};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::{Command, Stdio};
use std::thread;
use support::PATIENCE;
use support::net::{ANY_PORT, assert_echoes, connect};

/// Each listener keeps this many slots, and takes no more.
const SHARE: usize = 4;

struct Panics;

impl Handler for Panics {
    type State = ();
    type Task = ();
    type Timer = ();

    fn on_accept(&mut self, _: &mut Context<Self>, _: Accepted) -> Result<(), Error> {
        Ok(())
    }

    fn on_read(
        &mut self,
        _: &mut Context<Self>,
        _: Id,
        _: &mut (),
        _: &[u8],
    ) -> Result<usize, Error> {
        panic!("on purpose")
    }

    fn on_shutdown(&mut self, _: &mut Context<Self>) -> Result<(), Error> {
        panic!("on purpose")
    }
}

/// Ends the loop when the clients are done, or have failed.
struct Stop<T: 'static>(Handle<T>);

impl<T> Drop for Stop<T> {
    fn drop(&mut self) {
        self.0.shut_down(Shutdown::within(PATIENCE));
    }
}

fn listen<H: Handler>(cx: &mut Context<H>) -> SocketAddr {
    let options = Options::new().max_connections(SHARE).reserved_connections(SHARE);
    cx.listen_with(ANY_PORT, &options).and_then(|id| cx.local_address(id)).unwrap()
}

fn output(program: &str, flags: &[&str], input: &str) -> String {
    let mut command = Command::new(program);
    let mut child =
        command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

fn curl(server: SocketAddr, path: &str) -> String {
    output("curl", &["-sSf", "-m", "120", "--noproxy", "*", &format!("http://{server}{path}")], "")
}

fn socat(server: SocketAddr, text: &str) -> String {
    output("socat", &["-t", "120", "-", &format!("TCP:{server}")], text)
}

#[test]
#[ignore = "needs curl, mbpoll, socat and pymodbus"]
fn one_parts_panic_full_share_and_shutdown_leave_the_others_serving() {
    let folder = Folder::new("together");
    let (bus, _wire, _devices) = pymodbus(&folder);
    let mut tables = Tables::<16>::new();
    let settings = Settings::new(SerialPort::new(&bus, 19_200));
    let gateway = Gateway::new(Settings { response_timeout: PATIENCE, ..settings }, &mut tables);
    // The proxy stands in front of the HTTP server, and has to know its address first.
    let web_socket = TcpListener::bind(ANY_PORT).unwrap();
    let web = web_socket.local_addr().unwrap();
    let proxy = proxy::Proxy::new(web, SHARE);
    let pool = BlockingPool::new(2, 2).unwrap();

    // Five shares, the proxy's connections upstream, and the serial port.
    let capacity = Capacity::new().connections(6 * SHARE + 1).listeners(5);
    let built = Builder::new().capacity(capacity).build_with(|whole| {
        let http =
            http::Http { pool, loops: vec![whole.part::<1>()], own: 0, busy_task_cost: None };
        (Panics, http, echo::Echo, proxy, gateway)
    });
    let mut event_loop = built.unwrap();
    let mut cx = event_loop.context();
    let options = Options::new().max_connections(SHARE).reserved_connections(SHARE);
    cx.part::<1, _>(|cx| cx.adopt_listener(ioratio_std::Source::from(web_socket), &options))
        .unwrap();
    let (panics, echo) = (cx.part::<0, _>(listen), cx.part::<2, _>(listen));
    let (proxy, modbus) = (cx.part::<3, _>(listen), cx.part::<4, _>(listen));

    let stop = Stop(event_loop.handle().clone());
    let clients = thread::spawn(move || {
        let assert_others_serve = || {
            assert_eq!(curl(web, "/sleep/10"), "Slept\n");
            assert_eq!(curl(proxy, "/"), "Hello from ioratio\n");
            assert_eq!(mbpoll(modbus, "-a 2 -r 7 -c 2", &[]), Ok(vec![2007, 2008]));
        };
        assert_eq!(socat(echo, "hello"), "hello");
        assert_others_serve();

        assert_eq!(socat(panics, "boom"), "");
        assert!(curl(web, "/metrics").contains("ioratio_failures_total{loop=\"ioratio\"} 1\n"));
        assert_others_serve();

        let crowd = [(); 10 * SHARE].map(|()| connect(echo));
        crowd[..SHARE].iter().for_each(|client| assert_echoes(client, b"in"));
        assert_others_serve();

        // The first part panics, `echo` closes at once, and `http` finishes its response.
        let mut download = connect(web);
        download.write_all(b"GET /bytes/50000000 HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
        download.read_exact(&mut [0]).unwrap();
        drop(stop);
        assert_eq!(std::io::read_to_string(&crowd[0]).unwrap(), "");
        assert!(std::io::copy(&mut download, &mut std::io::sink()).unwrap() > 50_000_000);
    });
    let report = event_loop.run().unwrap();
    clients.join().unwrap();
    assert_eq!((report.timed_out(), report.connections_cut()), (false, 0));
}
