//! The desktop program and the firmware, on pseudo-terminals.

use crate::frames::*;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{ControlModes, tcgetattr};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use support::eventually;
use support::example::{self, Server};
use support::net::{ANY_PORT, connect};

pub const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");

/// A folder that is removed when dropped.
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(name: &str) -> Self {
        let name = format!("gateway-{name}-{}", std::process::id());
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.join(name).to_str().unwrap().to_owned()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// A process that ends when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Makes a port appear at `path`, and returns its far end.
pub fn plug_in(path: &str) -> File {
    let far_end = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&far_end).and_then(|()| unlockpt(&far_end)).unwrap();
    let name = ptsname(&far_end, Vec::new()).unwrap().into_string().unwrap();
    std::os::unix::fs::symlink(name, path).unwrap();
    far_end.into()
}

/// Replies as a healthy device to the gateway's own read in front of `request`, and then to that.
#[track_caller]
fn serve_first(mut device: &File, request: &[u8]) {
    let mut probe = [0; 8];
    device.read_exact(&mut probe).unwrap();
    device.write_all(&rtu(&reply(&probe[..6]))).unwrap();
    expect(device, &rtu(request));
    device.write_all(&rtu(&reply(request))).unwrap();
}

#[track_caller]
pub fn expect(mut source: impl Read, expected: &[u8]) {
    let mut bytes = vec![0; expected.len()];
    source.read_exact(&mut bytes).unwrap();
    assert_eq!(bytes, expected);
}

/// The program on a free port, and its standard error.
pub fn start_logging(flags: &[&str]) -> (Server, Lines<BufReader<ChildStderr>>) {
    let mut command = Command::new(example::path("gateway"));
    command.args(["--listen", "127.0.0.1:0"]).args(flags).stderr(Stdio::piped());
    let mut server = Server::run(&mut command);
    let log = BufReader::new(server.child.stderr.take().unwrap()).lines();
    (server, log)
}

/// The address in the second line of a program that was given `--metrics`.
pub fn metrics_address(server: &mut Server) -> SocketAddr {
    let mut line = String::new();
    server.output.read_line(&mut line).unwrap();
    line.trim_end().strip_prefix("metrics on ").unwrap().parse().unwrap()
}

pub fn metric(address: SocketAddr, name: &str) -> u64 {
    let (mut scraper, mut page) = (connect(address), String::new());
    scraper.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    scraper.read_to_string(&mut page).unwrap();
    let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
}

fn reopens_a_port_that_vanishes(name: &str, flags: &[&str]) {
    let folder = Folder::new(name);
    let port = folder.path("port");
    let mut server = Server::run(
        Command::new(example::path("gateway"))
            .args(["--listen", "127.0.0.1:0", "--serial", &port, "--max-connections", "1"])
            .args(["--baud", "115200", "--stop-bits", "2", "--response-timeout-ms", "100000"])
            .args(flags)
            .stderr(Stdio::piped()),
    );
    let mut log = BufReader::new(server.child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(log.next().unwrap(), format!("{port}: not found; will keep trying"));
    let (mut client, request) = (connect(server.address()), read(1, 0, 125));
    for _ in 0..2 {
        client.write_all(&tcp(1, &request)).unwrap();
        expect(&client, &tcp(1, &exception(&request, NO_PATH)));

        let device = plug_in(&port);
        log.find(|line| line.ends_with("is open")).unwrap();
        let settings = tcgetattr(&device).unwrap();
        assert_eq!(settings.output_speed(), 115_200);
        assert!(settings.control_modes.contains(ControlModes::CSTOPB));
        client.write_all(&tcp(2, &request)).unwrap();
        serve_first(&device, &request);
        expect(&client, &tcp(2, &reply(&request)));

        fs::remove_file(&port).unwrap();
        drop(device);
        assert!(log.next().unwrap().ends_with("will keep trying"));
    }
    let pid = rustix::process::Pid::from_child(&server.child);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn the_program_reopens_a_port_that_vanishes() {
    reopens_a_port_that_vanishes("default", &[]);
}

#[test]
fn the_program_reopens_a_port_that_vanishes_through_the_portable_wait() {
    reopens_a_port_that_vanishes("portable", &["--portable"]);
}

#[test]
fn the_flags_take_a_host_name_and_capitals_and_give_the_version() {
    let flags = ["--listen", "localhost:0", "--metrics", "localhost:0", "--parity", "EVEN"];
    let mut command = Command::new(example::path("gateway"));
    let mut server = Server::run(command.args(flags).args(["--serial", "absent"]));
    assert!(server.address().ip().is_loopback() && metrics_address(&mut server).ip().is_loopback());
    let version = Command::new(example::path("gateway")).arg("--version").output().unwrap();
    assert!(version.status.success() && version.stdout.starts_with(b"gateway "));
}

#[test]
fn a_second_gateway_says_that_the_port_is_locked_and_waits_for_it() {
    let folder = Folder::new("second");
    let port = folder.path("port");
    let device = plug_in(&port);
    let start = || start_logging(&["--serial", &port, "--response-timeout-ms", "100000"]);
    let (first, mut log) = start();
    assert!(log.next().unwrap().unwrap().ends_with("is open"));
    let (second, mut log) = start();
    assert_eq!(
        log.next().unwrap().unwrap(),
        format!("{port}: locked by another program; will keep trying")
    );
    let (mut client, request) = (connect(second.address()), read(1, 0, 1));
    client.write_all(&tcp(1, &request)).unwrap();
    expect(&client, &tcp(1, &exception(&request, NO_PATH)));

    drop(first);
    assert!(log.next().unwrap().unwrap().ends_with("is open"));
    client.write_all(&tcp(2, &request)).unwrap();
    serve_first(&device, &request);
    expect(&client, &tcp(2, &reply(&request)));
}

#[test]
fn the_program_logs_traces_and_counts_what_a_device_does() {
    let folder = Folder::new("log");
    let port = folder.path("port");
    let mut device = plug_in(&port);
    let flags = ["--serial", &port, "--trace", "--adapter-echo", "--metrics", "127.0.0.1:0"];
    let (mut server, log) = start_logging(&[&flags[..], &["--response-timeout-ms", "50"]].concat());
    let (metrics, mut log) = (metrics_address(&mut server), log.map(Result::unwrap));
    assert!(log.next().unwrap().ends_with("is open"));
    let (mut client, request) = (connect(server.address()), write(7, 1, 2));
    client.write_all(&tcp(1, &request)).unwrap();
    expect(&device, &rtu(&request));
    device.write_all(&rtu(&request)).unwrap();
    expect(&client, &tcp(1, &exception(&request, NO_RESPONSE)));

    assert!(log.next().unwrap().ends_with(" sent 07 06 00 01 00 02 59 AD"));
    let fault = log.find(|line| !line.contains(" heard ")).unwrap();
    assert_eq!(fault, format!("{port}: unit 7, function 0x06: timeout, no reply"));
    let timeouts = r#"ioratio_gateway_requests_total{unit="7",outcome="timeout"}"#;
    assert_eq!((metric(metrics, timeouts), metric(metrics, "ioratio_gateway_port_open")), (1, 1));
}

#[test]
fn a_trace_that_nobody_reads_does_not_stop_the_bus() {
    let folder = Folder::new("unread");
    let port = folder.path("port");
    let mut device = plug_in(&port);
    let flags =
        ["--serial", &port, "--trace", "--baud", "4000000", "--response-timeout-ms", "100000"];
    let (server, mut log) = start_logging(&flags);
    assert!(log.next().unwrap().unwrap().ends_with("is open"));
    let (mut client, request) = (connect(server.address()), read(1, 0, 125));
    client.write_all(&tcp(1, &request)).unwrap();
    serve_first(&device, &request);
    expect(&client, &tcp(1, &reply(&request)));
    // Twice what a pipe holds. They are pipelined, and all are served.
    client.write_all(&tcp(1, &request).repeat(200)).unwrap();
    for _ in 0..200 {
        expect(&device, &rtu(&request));
        device.write_all(&rtu(&reply(&request))).unwrap();
        expect(&client, &tcp(1, &reply(&request)));
    }
}

/// Two pymodbus devices at the far end of the port that it returns.
pub fn pymodbus(folder: &Folder) -> (String, Process, Server) {
    let ends = ["bus", "devices"].map(|name| folder.path(name));
    let addresses = ["bus", "devices"].map(|name| format!("pty,raw,echo=0,link={name}"));
    let wire = Command::new("socat").args(addresses).current_dir(&folder.0).spawn();
    let wire = Process(wire.unwrap());
    eventually("socat has made both ends", || ends.iter().all(|end| Path::new(end).exists()));
    let [bus, far_end] = ends;
    let script = format!("{EXAMPLES}/gateway/device.py");
    (bus, wire, Server::run(Command::new("python-with-pymodbus").args([script, far_end])))
}

/// Runs mbpoll once. Returns the values that it read, or its complaint.
pub fn mbpoll(gateway: SocketAddr, flags: &str, values: &[u16]) -> Result<Vec<u16>, String> {
    let output = Command::new("mbpoll")
        .args(["-1", "-0", "-q", "-o", "10", "-p", &gateway.port().to_string()])
        .args(flags.split(' '))
        .arg("127.0.0.1")
        .args(values.iter().map(u16::to_string))
        .output()
        .unwrap();
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let text = String::from_utf8(output.stdout).unwrap();
    Ok(text.lines().filter_map(|line| line.split_once("]:")?.1.trim().parse().ok()).collect())
}

pub fn assert_mbpoll_reads_and_writes(gateway: SocketAddr) {
    let ask = |flags, values: &[u16]| mbpoll(gateway, flags, values);
    assert_eq!(ask("-a 1 -r 0 -c 125", &[]), Ok((1000..1125).collect()));
    assert_eq!(ask("-a 2 -r 7 -c 2", &[]), Ok(vec![2007, 2008]));

    // 123 registers are the most that one write can hold.
    let values: Vec<u16> = (0..123).map(|n| n * 257).collect();
    ask("-a 1 -r 200", &values).unwrap();
    ask("-a 1 -r 323", &[4242]).unwrap();
    assert_eq!(ask("-a 1 -r 200 -c 125", &[]), Ok([&values[..], &[4242, 1324]].concat()));
    ask("-a 2 -t 0 -r 3", &[1, 0, 1]).unwrap();
    assert_eq!(ask("-a 2 -t 0 -r 2 -c 5", &[]), Ok(vec![0, 1, 0, 1, 0]));

    assert!(ask("-a 1 -r 5000", &[]).unwrap_err().contains("Illegal data address"));
    let silent = mbpoll(gateway, "-a 9", &[]).unwrap_err();
    assert!(silent.contains("Target device failed to respond"), "{silent}");

    let clients: [TcpStream; 4] = [(); 4].map(|()| connect(gateway));
    for (n, mut client) in (0..).zip(&clients) {
        client.write_all(&tcp(1, &read(2, n * 125, 125))).unwrap();
    }
    for (n, client) in (0..).zip(&clients) {
        expect(client, &tcp(1, &reply(&read(2, 2000 + n * 125, 125))));
    }
}

#[test]
#[ignore = "needs mbpoll, socat and pymodbus"]
fn mbpoll_reaches_pymodbus_through_the_program() {
    let folder = Folder::new("program");
    let (bus, _wire, _devices) = pymodbus(&folder);
    let gateway = Server::start("gateway", &["--serial", &bus, "--response-timeout-ms", "2000"]);
    assert_mbpoll_reads_and_writes(gateway.address());
}

#[test]
#[ignore = "needs QEMU, mbpoll, socat and pymodbus"]
fn mbpoll_reaches_pymodbus_through_the_firmware() {
    let folder = Folder::new("firmware");
    let (bus, _wire, _devices) = pymodbus(&folder);
    let address = TcpListener::bind(ANY_PORT).unwrap().local_addr().unwrap();
    let qemu = Command::new(format!("{EXAMPLES}/firmware/run"))
        .args(["gateway", "--port", &address.port().to_string(), "--serial", &bus])
        .stdout(Stdio::piped())
        .spawn();
    let mut qemu = Process(qemu.unwrap());
    let mut log = BufReader::new(qemu.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    log.find(|line| *line == format!("listening on {address}")).expect("the firmware stopped");
    assert_mbpoll_reads_and_writes(address);
}
