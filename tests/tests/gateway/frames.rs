//! Modbus frames, made without the gateway's code.

pub const ILLEGAL_FUNCTION: u8 = 0x01;
pub const NO_PATH: u8 = 0x0A;
pub const NO_RESPONSE: u8 = 0x0B;

pub fn rtu(message: &[u8]) -> Vec<u8> {
    let shift = |crc: u16, _| (crc >> 1) ^ if crc & 1 == 1 { 0xA001 } else { 0 };
    let crc = message.iter().fold(0xFFFF, |crc, &byte| (0..8).fold(crc ^ u16::from(byte), shift));
    [message, &crc.to_le_bytes()].concat()
}

pub fn tcp(transaction: u16, message: &[u8]) -> Vec<u8> {
    [&transaction.to_be_bytes(), &[0, 0], &(message.len() as u16).to_be_bytes(), message].concat()
}

/// Takes the first frame off the front, if it is all there.
pub fn take_tcp(bytes: &mut Vec<u8>) -> Option<(u16, Vec<u8>)> {
    let &[high, low, 0, 0, 0, len] = bytes.first_chunk()? else { panic!("header in {bytes:?}") };
    let message = bytes.get(6..6 + usize::from(len))?.to_vec();
    bytes.drain(..6 + message.len());
    Some((u16::from_be_bytes([high, low]), message))
}

pub fn read(unit: u8, address: u16, count: u16) -> Vec<u8> {
    [[unit, 0x03], address.to_be_bytes(), count.to_be_bytes()].concat()
}

pub fn write(unit: u8, address: u16, value: u16) -> Vec<u8> {
    [[unit, 0x06], address.to_be_bytes(), value.to_be_bytes()].concat()
}

/// What a healthy device says. Each of its registers holds its own address.
pub fn reply(request: &[u8]) -> Vec<u8> {
    let &[unit, function @ 1..=4, high, low, more, count] = request else {
        return request.to_vec();
    };
    let count = u16::from_be_bytes([more, count]);
    let len = if function <= 2 { count.div_ceil(8) } else { count * 2 } as u8;
    let values = (u16::from_be_bytes([high, low])..).flat_map(u16::to_be_bytes).take(len.into());
    [unit, function, len].into_iter().chain(values).collect()
}

/// A request for every public function with a length, and its reply. Both are made from `tag` as
/// far as the function lets them, and `data`, of an even length from 2 to 200, fills the replies.
pub fn public_exchanges(unit: u8, tag: u16, data: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
    let ([high, low], len) = (tag.to_be_bytes(), data.len() as u8);
    let (words, [bits_high, bits_low]) = (len / 2, (u16::from(len) * 8 - 3).to_be_bytes());
    let join = |head: &[u8], tail: &[u8]| [&[unit], head, tail].concat();
    let repeated = |request: Vec<u8>| (request.clone(), request);
    let confirmed = |request: Vec<u8>| (request.clone(), request[..6].to_vec());
    let two_objects = [&[0, len], data, &[1, 2, high, low]].concat();
    vec![
        (join(&[0x01, high, low, bits_high, bits_low], &[]), join(&[0x01, len], data)),
        (join(&[0x02, high, low, bits_high, bits_low], &[]), join(&[0x02, len], data)),
        (join(&[0x03, high, low, 0, words], &[]), join(&[0x03, len], data)),
        (join(&[0x04, high, low, 0, words], &[]), join(&[0x04, len], data)),
        repeated(join(&[0x05, high, low, 0xFF, 0], &[])),
        repeated(join(&[0x06, high, low], &data[..2])),
        (join(&[0x07], &[]), join(&[0x07], &data[..1])),
        repeated(join(&[0x08, 0, 0], data)),
        (join(&[0x08, 0, 0x0B, 0, 0], &[]), join(&[0x08, 0, 0x0B], &data[..2])),
        (join(&[0x0B], &[]), join(&[0x0B, 0, 0], &data[..2])),
        (join(&[0x0C], &[]), join(&[0x0C, 6 + len, 0, 0, high, low, 0, 9], data)),
        confirmed(join(&[0x0F, high, low, bits_high, bits_low, len], data)),
        confirmed(join(&[0x10, high, low, 0, words, len], data)),
        (join(&[0x11], &[]), join(&[0x11, len], data)),
        (
            join(&[0x14, 7, 6, 0, 1, high, low, 0, words], &[]),
            join(&[0x14, len + 2, len + 1, 6], data),
        ),
        repeated(join(&[0x15, 7 + len, 6, 0, 1, high, low, 0, words], data)),
        repeated(join(&[0x16, high, low, 0, 0xF2], &data[..2])),
        (join(&[0x17, high, low, 0, words, 0, 5, 0, 1, 2, 8, 9], &[]), join(&[0x17, len], data)),
        (join(&[0x18, high, low], &[]), join(&[0x18, 0, len + 2, 0, words], data)),
        (join(&[0x2B, 0x0E, 1, 0], &[]), join(&[0x2B, 0x0E, 1, 1, 0, 0, 2], &two_objects)),
    ]
}

/// Whether this is a whole frame that reads a table, as the gateway's own requests do.
pub fn is_table_read(frame: &[u8]) -> bool {
    matches!(frame, [_, 1..=4, _, _, _, _, _, _]) && frame == rtu(&frame[..6])
}

pub fn exception(request: &[u8], code: u8) -> Vec<u8> {
    vec![request[0], request[1] | 0x80, code]
}

#[test]
fn the_crc_is_the_one_in_the_specification() {
    assert_eq!(rtu(&[0x02, 0x07]), [0x02, 0x07, 0x41, 0x12]);
}
