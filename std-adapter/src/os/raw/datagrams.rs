//! Receiving and sending datagrams together with their local address. Only Linux is asked for that.

use crate::os::kind::RECEIVE;
use socket2::{MaybeUninitSlice, SockAddr, Socket};
use std::io;
use std::mem::MaybeUninit;
use std::net::{IpAddr, SocketAddr};

pub(in crate::os) struct Arrived {
    pub len: usize,
    pub is_truncated: bool,
    pub sender: SockAddr,
    pub local: Option<IpAddr>,
}

fn as_uninit(bytes: &mut [u8]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: the layouts are the same, and `socket2`, which alone gets the result, promises to
    // write only initialised bytes.
    unsafe { &mut *(std::ptr::from_mut(bytes) as *mut [MaybeUninit<u8>]) }
}

#[cfg(target_os = "linux")]
pub(in crate::os) use linux::*;
#[cfg(not(target_os = "linux"))]
pub(in crate::os) use others::*;

#[cfg(target_os = "linux")]
mod linux {
    use super::*;
    use crate::os::kind::SEND;
    use crate::os::raw::socket_options::set_option;
    use libc::{IP_PKTINFO, IPPROTO_IP, IPPROTO_IPV6, IPV6_PKTINFO, c_int};
    use socket2::{MsgHdr, MsgHdrMut};
    use std::net::{Ipv4Addr, Ipv6Addr};

    /// A control message is a length of one word, a level, a type, and its data, padded to words.
    const WORD: usize = size_of::<usize>();
    const HEADER: usize = WORD + 2 * size_of::<c_int>();
    /// Both versions' messages, and some that the owner of an adopted socket may have asked for.
    const CONTROL_BYTES: usize = 256;

    pub(in crate::os) fn ask_for_local_addresses(socket: &Socket, is_ipv6: bool) -> io::Result<()> {
        if is_ipv6 {
            set_option(socket, IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, 1)?;
        }
        set_option(socket, IPPROTO_IP, IP_PKTINFO, 1)
    }

    pub(in crate::os) fn receive_from(socket: &Socket, buffer: &mut [u8]) -> io::Result<Arrived> {
        // The longer kind, since its length tells the kernel how much room there is.
        let mut sender = SockAddr::from(SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0)));
        let (mut buffers, mut control) =
            ([MaybeUninitSlice::new(as_uninit(buffer))], [0; CONTROL_BYTES]);
        let message = MsgHdrMut::new().with_addr(&mut sender).with_buffers(&mut buffers);
        let mut message = message.with_control(as_uninit(&mut control));
        let len = socket.recvmsg(&mut message, RECEIVE.bits() as c_int | libc::MSG_TRUNC)?;
        let (is_truncated, control_len) = (message.flags().is_truncated(), message.control_len());
        Ok(Arrived { len, is_truncated, sender, local: local_address(&control[..control_len]) })
    }

    fn local_address(mut control: &[u8]) -> Option<IpAddr> {
        let mut local = None;
        while let Some((len, rest)) = control.split_first_chunk() {
            let len = usize::from_ne_bytes(*len);
            let (level, rest) = rest.split_first_chunk()?;
            let (name, data) = (rest.first_chunk()?, control.get(HEADER..len)?);
            match (c_int::from_ne_bytes(*level), c_int::from_ne_bytes(*name)) {
                // `ipi_spec_dst`, which for a broadcast or a group is the interface's own address.
                (IPPROTO_IP, IP_PKTINFO) => {
                    return Some(Ipv4Addr::from(*data.get(4..)?.first_chunk::<4>()?).into());
                }
                (IPPROTO_IPV6, IPV6_PKTINFO) => {
                    local = Some(Ipv6Addr::from(*data.first_chunk::<16>()?))
                }
                _ => {}
            }
            control = control.get(len.next_multiple_of(WORD)..).unwrap_or_default();
        }
        local.filter(|local| !local.is_multicast()).map(IpAddr::V6)
    }

    pub(in crate::os) fn send_from(
        socket: &Socket,
        bytes: &[u8],
        local: IpAddr,
        receiver: SocketAddr,
    ) -> io::Result<usize> {
        let mut control = [0; HEADER + size_of::<libc::in6_pktinfo>()];
        let (header, data) = control.split_at_mut(HEADER);
        let (kind, len) = match local.to_canonical() {
            IpAddr::V4(local) => {
                data[4..8].copy_from_slice(&local.octets());
                ([IPPROTO_IP, IP_PKTINFO], HEADER + size_of::<libc::in_pktinfo>())
            }
            IpAddr::V6(local) => {
                data[..16].copy_from_slice(&local.octets());
                ([IPPROTO_IPV6, IPV6_PKTINFO], HEADER + data.len())
            }
        };
        header[..WORD].copy_from_slice(&len.to_ne_bytes());
        header[WORD..].copy_from_slice(kind.map(c_int::to_ne_bytes).as_flattened());
        let (receiver, buffers) = (receiver.into(), [io::IoSlice::new(bytes)]);
        let message = MsgHdr::new().with_addr(&receiver).with_buffers(&buffers);
        socket.sendmsg(&message.with_control(&control[..len]), SEND.bits() as _)
    }
}

#[cfg(not(target_os = "linux"))]
mod others {
    use super::*;

    pub(in crate::os) fn ask_for_local_addresses(_: &Socket, _: bool) -> io::Result<()> {
        Ok(())
    }

    pub(in crate::os) fn receive_from(socket: &Socket, buffer: &mut [u8]) -> io::Result<Arrived> {
        // Not every system has a flag for a datagram that was cut short, so one more byte tells.
        let (room, mut beyond) = (buffer.len(), [0]);
        let mut buffers = [buffer, &mut beyond].map(|it| MaybeUninitSlice::new(as_uninit(it)));
        let (len, _flags, sender) =
            socket.recv_from_vectored_with_flags(&mut buffers, RECEIVE.bits() as _)?;
        // Windows gives no count with it.
        #[cfg(windows)]
        let len = if _flags.is_truncated() { room + 1 } else { len };
        Ok(Arrived { len, is_truncated: len > room, sender, local: None })
    }

    pub(in crate::os) fn send_from(
        _: &Socket,
        _: &[u8],
        _: IpAddr,
        _: SocketAddr,
    ) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
