//! What smoltcp does not tell of its own work, learnt by watching its calls to the device.

use core::net::IpAddr;
use smoltcp::phy::{self, Device, DeviceCapabilities, Medium, PacketMeta};
use smoltcp::socket::tcp::Socket;
use smoltcp::time::Instant;
use smoltcp::wire::ETHERNET_HEADER_LEN;

const PROTOCOL_TCP: u8 = 6;
const FLAG_FIN: u8 = 0x01;
const FLAG_SYN: u8 = 0x02;
const FLAG_ACK: u8 = 0x10;

/// A device, and notes on its last use.
pub(super) struct Monitor<D> {
    pub device: D,
    pub sending: Sending,
    pub arrival: Arrival,
}

#[derive(Default)]
pub(super) struct Sending {
    /// smoltcp asks for room to send and then leaves it unused when it lacks a hardware address.
    pub unused_tokens: u8,
    /// By how many times 256 bytes a probe is to be [moved back](move_probe_back).
    pub probe_lag: u8,
}

/// The last frame that was received.
#[derive(Clone, Copy)]
pub(super) enum Arrival {
    Tcp(Segment),
    Other,
    /// Its medium compresses the headers, so it can have come from any peer.
    Unreadable,
}

#[derive(Clone, Copy)]
pub(super) struct Segment {
    /// The last four bytes of the sender's address, of either version.
    sender: [u8; 4],
    sender_port: u16,
    pub port: u16,
    flags: u8,
    len: u16,
    /// The sequence number behind its last byte.
    pub end: u32,
    pub is_window_closed: bool,
}

impl Segment {
    #[inline(never)]
    fn of(packet: &[u8]) -> Option<Self> {
        // An IPv4 and a TCP header together are as long as an IPv6 header.
        let ip = packet.first_chunk::<40>()?;
        let length_at = |at: usize| usize::from(u16::from_be_bytes([ip[at], ip[at + 1]]));
        let (protocol, sender, header_len, total_len) = match ip[0] >> 4 {
            4 => (ip[9], &ip[12..], usize::from(ip[0] & 0x0F) * 4, length_at(2)),
            6 => (ip[6], &ip[20..], ip.len(), ip.len() + length_at(4)),
            _ => return None,
        };
        let tcp = packet.get(header_len..)?.first_chunk::<16>()?;
        let len = total_len.checked_sub(header_len + usize::from(tcp[12] >> 4) * 4)?;
        (protocol == PROTOCOL_TCP).then_some(Self {
            sender: *sender.first_chunk()?,
            sender_port: u16::from_be_bytes([tcp[0], tcp[1]]),
            port: u16::from_be_bytes([tcp[2], tcp[3]]),
            flags: tcp[13],
            len: len as u16,
            end: u32::from_be_bytes([tcp[4], tcp[5], tcp[6], tcp[7]]).wrapping_add(len as u32),
            is_window_closed: tcp[14] | tcp[15] == 0,
        })
    }

    /// Whether it is the first of a handshake.
    pub fn is_opening(&self) -> bool {
        self.flags & (FLAG_SYN | FLAG_ACK) == FLAG_SYN
    }

    pub fn has_syn(&self) -> bool {
        self.flags & FLAG_SYN != 0
    }

    pub fn has_fin(&self) -> bool {
        self.flags & FLAG_FIN != 0
    }

    pub fn belongs_to(&self, socket: &Socket<'_>) -> bool {
        let (Some(local), Some(remote)) = (socket.local_endpoint(), socket.remote_endpoint())
        else {
            return false;
        };
        let is_sender = match remote.addr.into() {
            IpAddr::V4(address) => address.octets() == self.sender,
            IpAddr::V6(address) => address.octets().ends_with(&self.sender),
        };
        is_sender && (remote.port, local.port) == (self.sender_port, self.port)
    }
}

pub(super) struct RxToken<'a, T> {
    token: T,
    medium: Medium,
    arrival: &'a mut Arrival,
}

pub(super) struct TxToken<'a, T> {
    token: T,
    sending: &'a mut Sending,
}

impl<'a, T> TxToken<'a, T> {
    fn new(token: T, sending: &'a mut Sending) -> Self {
        sending.unused_tokens = sending.unused_tokens.wrapping_add(1);
        Self { token, sending }
    }
}

/// smoltcp's probe repeats the place of the last byte sent, with a zero in it. A peer that lacks
/// that byte would take the zero for data. So the probe is moved to before all that is unacknowledged,
/// and its byte grows by as much, which keeps the checksum.
///
/// The frame ends with a TCP header of 20 bytes and that zero. Any other that looks so is only lost.
#[inline(never)]
fn move_probe_back(frame: &mut [u8], lag: u8) {
    let is_tcp = |start| frame.get(start..).and_then(Segment::of).is_some_and(|it| it.len == 1);
    if lag > 0
        && (is_tcp(ETHERNET_HEADER_LEN) || (cfg!(feature = "smoltcp-medium-ip") && is_tcp(0)))
        && let Some([_, _, _, _, a, b, c, d, _, _, _, _, 0x50, FLAG_ACK, .., byte @ 0]) =
            frame.last_chunk_mut::<21>()
    {
        let (place, wraps) =
            u32::from_be_bytes([*a, *b, *c, *d]).overflowing_sub(u32::from(lag) << 8);
        ([*a, *b, *c, *d], *byte) = ((place - u32::from(wraps)).to_be_bytes(), lag);
    }
}

impl<D: Device> Device for Monitor<D> {
    type RxToken<'a>
        = RxToken<'a, D::RxToken<'a>>
    where
        D: 'a;
    type TxToken<'a>
        = TxToken<'a, D::TxToken<'a>>
    where
        D: 'a;

    fn receive(&mut self, now: Instant) -> Option<(Self::RxToken<'_>, Self::TxToken<'_>)> {
        let medium = self.device.capabilities().medium;
        let (token, reply) = self.device.receive(now)?;
        let token = RxToken { token, medium, arrival: &mut self.arrival };
        Some((token, TxToken::new(reply, &mut self.sending)))
    }

    fn transmit(&mut self, now: Instant) -> Option<Self::TxToken<'_>> {
        Some(TxToken::new(self.device.transmit(now)?, &mut self.sending))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        self.device.capabilities()
    }
}

impl<T: phy::RxToken> phy::RxToken for RxToken<'_, T> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        let header_len = match self.medium {
            #[cfg(feature = "smoltcp-medium-ip")]
            Medium::Ip => Some(0),
            medium => (medium == Medium::Ethernet).then_some(ETHERNET_HEADER_LEN),
        };
        self.token.consume(|frame| {
            *self.arrival = header_len.map_or(Arrival::Unreadable, |len| {
                frame.get(len..).and_then(Segment::of).map_or(Arrival::Other, Arrival::Tcp)
            });
            read(frame)
        })
    }

    fn meta(&self) -> PacketMeta {
        self.token.meta()
    }
}

impl<T: phy::TxToken> phy::TxToken for TxToken<'_, T> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, fill: F) -> R {
        self.sending.unused_tokens = self.sending.unused_tokens.wrapping_sub(1);
        self.token.consume(len, |frame| {
            let result = fill(frame);
            move_probe_back(frame, self.sending.probe_lag);
            result
        })
    }

    fn set_meta(&mut self, meta: PacketMeta) {
        self.token.set_meta(meta);
    }
}
