//! Opening a serial port.

use crate::error::os_error;
use ioratio_core::{Error, FlowControl, Parity, SerialPort, StopBits};
use rustix::fs::{FlockOperation, Mode, OFlags, flock};
use rustix::io::{Errno, Result as SystemResult};
use rustix::termios::{
    ControlModes as Control, InputModes as Input, OptionalActions, SpecialCodeIndex, tcgetattr,
    tcsetattr,
};
use socket2::Socket;
use std::os::fd::OwnedFd;

/// A UART divides its clock by a whole number, and may miss a speed by up to this part of it.
const SPEED_TOLERANCE: u32 = 40;

/// Opens a port in raw mode. It neither waits for a carrier nor becomes the controlling terminal.
pub(super) fn open(port: SerialPort<'_>) -> Result<Socket, Error> {
    // To a terminal, a speed of zero means "hang up".
    if port.baud() == 0 {
        return Err(Error::InvalidArgument);
    }
    let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = rustix::fs::open(port.name(), flags, Mode::empty()).map_err(os_error)?;
    // First, since the settings belong to whoever holds the lock.
    match port.is_locked().then(|| flock(&file, FlockOperation::NonBlockingLockExclusive)) {
        Some(Err(Errno::WOULDBLOCK)) => return Err(Error::AddressInUse),
        Some(Err(error)) => return Err(os_error(error)),
        _ => {}
    }
    match configure(&file, port) {
        Ok(true) => Ok(file.into()),
        Ok(false) | Err(Errno::NOTTY) => Err(Error::Unsupported),
        Err(error) => Err(os_error(error)),
    }
}

/// Returns whether the port has taken the settings. A driver may drop some, and report success.
fn configure(file: &OwnedFd, port: SerialPort<'_>) -> SystemResult<bool> {
    let mut wanted = tcgetattr(file)?;
    wanted.make_raw();
    (wanted.special_codes[SpecialCodeIndex::VMIN], wanted.special_codes[SpecialCodeIndex::VTIME]) =
        (1, 0);
    let (control, input) = (&mut wanted.control_modes, &mut wanted.input_modes);
    control.set(Control::PARENB, port.parity() != Parity::None);
    control.set(Control::PARODD, port.parity() == Parity::Odd);
    control.set(Control::CSTOPB, port.stop_bits() == StopBits::Two);
    control.set(Control::CRTSCTS, port.flow_control() == FlowControl::RtsCts);
    input.set(Input::IXON | Input::IXOFF, port.flow_control() == FlowControl::XonXoff);
    // Receive, ignore the modem lines, and mark a byte that was damaged on the line.
    control.insert(Control::CREAD | Control::CLOCAL);
    input.insert(Input::INPCK | Input::PARMRK);
    // A zero with a framing error looks like a break.
    input.remove(Input::IGNPAR | Input::IGNBRK | Input::BRKINT | Input::ISTRIP | Input::IXANY);
    wanted.set_speed(port.baud())?;
    let applied = tcsetattr(file, OptionalActions::Now, &wanted);
    // macOS takes only the standard speeds that way.
    #[cfg(target_vendor = "apple")]
    let applied = applied.or_else(|_| {
        wanted.set_speed(9600)?;
        tcsetattr(file, OptionalActions::Now, &wanted)
            .and_then(|()| super::raw::set_any_speed(file, port.baud()))
    });
    applied?;

    let (taken, line) = (
        tcgetattr(file)?,
        Control::CSIZE | Control::PARENB | Control::PARODD | Control::CSTOPB | Control::CRTSCTS,
    );
    Ok(taken.control_modes & line == wanted.control_modes & line
        && taken.input_modes == wanted.input_modes
        && taken.output_speed().abs_diff(port.baud()) <= port.baud() / SPEED_TOLERANCE
        && (!port.is_rs485() || super::raw::turn_rs485_on(file)?))
}
