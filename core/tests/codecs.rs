//! The codecs, on their own: no loop and no transport.

use ioratio_core::Error;
use ioratio_core::codec::LengthField::*;
use ioratio_core::codec::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

type Frames = Vec<Vec<u8>>;

/// Any of the built-in codecs.
#[derive(Clone, Debug)]
enum Codec {
    Lines(Lines),
    Delimited(Delimited),
    Length(LengthPrefixed),
    Fixed(FixedSize),
    Nested(Then<LengthPrefixed, Lines>),
}

impl Decoder for Codec {
    type Frame<'a> = &'a [u8];

    fn decode<'a>(&mut self, bytes: &'a [u8]) -> Result<Decoded<&'a [u8]>, Error> {
        match self {
            Self::Lines(it) => it.decode(bytes),
            Self::Delimited(it) => it.decode(bytes),
            Self::Length(it) => it.decode(bytes),
            Self::Fixed(it) => it.decode(bytes),
            Self::Nested(it) => it.decode(bytes),
        }
    }
}

fn encode(encoder: &impl Encoder, parts: &[&[u8]]) -> Result<Vec<u8>, Error> {
    let mut wire = Vec::new();
    encoder.encode(parts, &mut |bytes| wire.extend(bytes)).map(|()| wire)
}

/// Offers the stream as the loop does, in reads of the given sizes, refusing the frames that
/// `refusals` says to. Returns the frames, then the bytes left or the error.
fn feed(
    mut codec: Codec,
    stream: &[u8],
    reads: &[usize],
    refusals: &[bool],
) -> (Frames, Result<usize, Error>) {
    let (mut frames, mut start, mut end) = (Frames::new(), 0, 0);
    let (mut reads, mut refusals) = (reads.iter().cycle(), refusals.iter());
    let mut is_owed_an_offer = false;
    while end < stream.len() || is_owed_an_offer {
        end = stream.len().min(end + reads.next().unwrap());
        is_owed_an_offer = false;
        while start < end {
            let taken = codec.take(&stream[start..end], |frame| {
                is_owed_an_offer = refusals.next() == Some(&true);
                if is_owed_an_offer {
                    return Err(Error::Full);
                }
                frames.push(frame.to_vec());
                Ok(())
            });
            match taken {
                Ok(0) | Err(Error::Untaken) => break,
                Ok(count) => start += count,
                Err(error) => return (frames, Err(error)),
            }
        }
    }
    (frames, Ok(end - start))
}

fn limits() -> impl Strategy<Value = usize> {
    prop_oneof![0..40usize, Just(usize::MAX)]
}

fn fields() -> impl Strategy<Value = LengthField> {
    select(&[U8, U16Be, U16Le, U32Be, U32Le, U64Be, U64Le])
}

fn delimiters() -> impl Strategy<Value = &'static [u8]> {
    select(vec![&b"\0"[..], b"aa", b"\r\n", b"a\na", b"\r\n\r\n"])
}

fn codecs() -> impl Strategy<Value = Codec> {
    let adjustments = prop_oneof![8 => -9..9, 1 => Just(i32::MIN), 1 => Just(i32::MAX)];
    let length = (fields(), limits(), proptest::option::of(0..4u16), adjustments).prop_map(
        |(field, limit, offset, adjustment)| {
            let codec = LengthPrefixed::new(field, limit).adjust(adjustment);
            offset.map_or(codec, |offset| codec.in_header_at(offset))
        },
    );
    prop_oneof![
        limits().prop_map(|limit| Codec::Lines(Lines::new(limit))),
        (delimiters(), limits()).prop_map(|(it, max)| Codec::Delimited(Delimited::new(it, max))),
        length.prop_map(Codec::Length),
        (1..9usize).prop_map(|len| Codec::Fixed(FixedSize::new(len))),
        Just(Codec::Nested(LengthPrefixed::new(U8, 9).then(Lines::new(9)))),
    ]
}

/// Bytes that are often delimiters, parts of them, and small lengths.
fn telling_bytes(most: usize) -> impl Strategy<Value = Vec<u8>> {
    vec(select(&b"\0\0\0\0\x01\x02\r\r\n\naab\xff"[..]), 0..most)
}

fn assert_reads_back(codec: Codec, written: Vec<(Vec<u8>, Vec<u8>)>, reads: &[usize]) {
    let (frames, wires): (Frames, Frames) = written.into_iter().unzip();
    assert_eq!(feed(codec, &wires.concat(), reads, &[]), (frames, Ok(0)));
}

/// Each frame that the encoder accepts, given in two parts, beside its bytes on the wire.
fn accepted(encoder: &impl Encoder, frames: Frames, cut: usize) -> Vec<(Vec<u8>, Vec<u8>)> {
    let wire = |frame: &[u8]| {
        let (front, back) = frame.split_at(cut.min(frame.len()));
        encode(encoder, &[front, back]).ok()
    };
    frames.into_iter().filter_map(|frame| wire(&frame).map(|wire| (frame, wire))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(43),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_and_any_refusals_give_the_same_frames(
        codec in codecs(),
        stream in telling_bytes(120),
        reads in vec(1..20usize, 1..6),
        refusals in vec(any::<bool>(), 0..12),
    ) {
        let at_once = feed(codec.clone(), &stream, &[stream.len()], &[]);
        prop_assert_eq!(&feed(codec.clone(), &stream, &[1], &[]), &at_once);
        prop_assert_eq!(&feed(codec, &stream, &reads, &refusals), &at_once);
    }

    #[test]
    fn any_bytes_give_a_frame_or_an_error(
        mut codec in codecs(),
        // Unrelated offers break the contract, which must not cause a panic either.
        offers in vec(prop_oneof![vec(any::<u8>(), 0..60), vec(Just(0xff), 0..20)], 1..4),
    ) {
        for bytes in offers {
            match codec.decode(&bytes) {
                Ok(Decoded::Frame(frame, len)) => {
                    prop_assert!(frame.len() <= len && (1..=bytes.len()).contains(&len));
                }
                Ok(found) => prop_assert_eq!(found, Decoded::Incomplete),
                Err(error) => prop_assert!(matches!(error, Error::TooLarge | Error::Malformed)),
            }
        }
    }

    #[test]
    fn a_delimited_frame_that_is_written_reads_back_the_same(
        delimiter in delimiters(),
        frames in vec(telling_bytes(8), 0..8),
        cut in 0..8usize,
        reads in vec(1..20usize, 1..4),
    ) {
        let codec = Delimited::new(delimiter, 6);
        assert_reads_back(Codec::Delimited(codec), accepted(&codec, frames.clone(), cut), &reads);
        for lines in [Lines::new(6), Lines::new(6).crlf()] {
            assert_reads_back(Codec::Lines(lines), accepted(&lines, frames.clone(), cut), &reads);
        }
    }

    #[test]
    fn a_prefixed_frame_that_is_written_reads_back_the_same(
        field in fields(),
        offset in 0..4usize,
        adjustment in -9..3,
        frames in vec(vec(any::<u8>(), 13..40), 1..4),
        cut in 0..16usize,
        reads in vec(1..20usize, 1..4),
    ) {
        let plain = LengthPrefixed::new(field, 40).adjust(adjustment);
        let written = accepted(&plain, frames.clone(), cut);
        prop_assert_eq!(written.len(), frames.len());
        let width = written[0].1.len() - frames[0].len();
        assert_reads_back(Codec::Length(plain), written, &reads);

        let headed = plain.in_header_at(offset as u16);
        let mut written = accepted(&headed, frames.clone(), cut);
        prop_assert_eq!(written.len(), frames.len());
        for (frame, wire) in &mut written {
            frame[offset..][..width].copy_from_slice(&wire[offset..][..width]);
        }
        assert_reads_back(Codec::Length(headed), written, &reads);
    }
}

#[test]
fn a_frame_sent_a_byte_at_a_time_is_searched_once() {
    let delimited = Codec::Delimited(Delimited::new(b"\n\n", 999));
    for mut codec in [Codec::Lines(Lines::new(999)), delimited] {
        // Every byte turns into a delimiter once it has been offered, so a second look finds it.
        let mut bytes = Vec::new();
        for _ in 0..999 {
            bytes.fill(b'\n');
            bytes.push(b'x');
            assert_eq!(codec.take(&bytes, |_| panic!("it looked back")), Ok(0));
        }
        bytes.extend(b"\n\n");
        assert!(matches!(codec.decode(&bytes), Ok(Decoded::Frame(frame, _)) if frame.len() == 999));
    }
}

#[test]
fn lines_end_in_lf_or_crlf() {
    let (frames, left) = feed(Codec::Lines(Lines::new(3)), b"one\ntwo\r\n\na\rb\nc", &[99], &[]);
    assert_eq!(frames, [&b"one"[..], b"two", b"", b"a\rb"]);
    assert_eq!(left, Ok(1));
    assert_eq!(encode(&Lines::new(3), &[b"a", b"b"]).unwrap(), b"ab\n");
    assert_eq!(encode(&Lines::new(3).crlf(), &[b"ab"]).unwrap(), b"ab\r\n");
}

#[test]
fn lengths_have_every_width_and_byte_order() {
    let body = [7; 0x102];
    for (field, prefix) in [
        (U16Be, &[1, 2][..]),
        (U16Le, &[2, 1]),
        (U32Be, &[0, 0, 1, 2]),
        (U32Le, &[2, 1, 0, 0]),
        (U64Be, &[0, 0, 0, 0, 0, 0, 1, 2]),
        (U64Le, &[2, 1, 0, 0, 0, 0, 0, 0]),
    ] {
        let (mut codec, wire) = (LengthPrefixed::new(field, 999), [prefix, &body].concat());
        assert_eq!(encode(&codec, &[&body]).unwrap(), wire);
        assert_eq!(codec.decode(&wire), Ok(Decoded::Frame(&body[..], wire.len())));
    }
    assert_eq!(encode(&LengthPrefixed::new(U8, 999), &[b"ab"]).unwrap(), b"\x02ab");
    assert_eq!(encode(&LengthPrefixed::new(U8, 999), &[&body]), Err(Error::TooLarge));
}

#[test]
fn a_frame_past_the_limit_is_an_error_as_soon_as_that_is_known() {
    assert_eq!(Lines::new(3).decode(b"abc\r"), Ok(Decoded::Incomplete));
    assert_eq!(Lines::new(3).decode(b"abcd"), Err(Error::TooLarge));
    assert_eq!(Lines::new(3).decode(b"abc\r\r"), Err(Error::TooLarge));
    assert_eq!(Delimited::new(b"END", 3).decode(b"abcEN"), Ok(Decoded::Incomplete));
    assert_eq!(Delimited::new(b"END", 3).decode(b"abcd"), Err(Error::TooLarge));
    assert_eq!(Delimited::new(b"END", 3).decode(b"abcEE"), Err(Error::TooLarge));
    assert_eq!(LengthPrefixed::new(U8, 3).decode(&[3]), Ok(Decoded::Incomplete));
    assert_eq!(LengthPrefixed::new(U8, 3).decode(&[4]), Err(Error::TooLarge));
    assert_eq!(LengthPrefixed::new(U8, 3).in_header_at(0).decode(&[3]), Err(Error::TooLarge));
    assert_eq!(LengthPrefixed::new(U8, 3).adjust(-2).decode(&[1]), Err(Error::Malformed));
}

#[test]
fn a_frame_that_would_not_read_back_is_not_written() {
    assert_eq!(encode(&Lines::new(9), &[b"a\nb"]), Err(Error::Malformed));
    assert_eq!(encode(&Lines::new(2), &[b"a", b"bc"]), Err(Error::TooLarge));
    assert_eq!(encode(&Delimited::new(b"ab", 9), &[b"xa", b"bx"]), Err(Error::Malformed));
    assert_eq!(encode(&Delimited::new(b"aa", 9), &[b"xa"]), Err(Error::Malformed));
    assert_eq!(encode(&Delimited::new(b"ab", 9), &[b"xa"]).unwrap(), b"xaab");
    assert_eq!(encode(&FixedSize::new(2), &[b"a"]), Err(Error::Malformed));
    assert_eq!(encode(&FixedSize::new(2), &[b"a", b"b"]).unwrap(), b"ab");
    let headed = LengthPrefixed::new(U16Be, 9).in_header_at(1);
    assert_eq!(encode(&headed, &[b"ab"]), Err(Error::Malformed));
}

/// Numbers the lines, and drops the empty ones.
#[derive(Clone)]
struct Numbered(u32);

impl<'a> Stage<&'a str> for Numbered {
    type Output = (u32, &'a str);

    fn apply(&mut self, line: &'a str) -> Result<Option<(u32, &'a str)>, Error> {
        self.0 += 1;
        Ok((!line.is_empty()).then_some((self.0, line)))
    }
}

#[test]
fn a_refused_frame_leaves_every_stage_as_it_was() {
    let mut pipeline = Lines::new(9).then(Utf8).then(Numbered(0));
    assert_eq!(pipeline.take(b"\na\n", |_| panic!("an empty line is dropped")), Ok(1));
    assert_eq!(pipeline.take(b"a\n", |_| Err(Error::Full)), Err(Error::Untaken));
    assert_eq!(pipeline.decode(b"a\n"), Ok(Decoded::Frame((2, "a"), 2)));
    assert_eq!(pipeline.take(b"b\n", |_| Err(Error::Closed)), Err(Error::Closed));
    assert_eq!(pipeline.decode(b"\xff\n"), Err(Error::Malformed));
}

#[test]
fn an_inner_decoder_must_fill_its_outer_frame() {
    let nested = FixedSize::new(3).then(LengthPrefixed::new(U8, 9));
    assert_eq!({ nested }.decode(b"\x02ab"), Ok(Decoded::Frame(&b"ab"[..], 3)));
    assert_eq!({ nested }.decode(b"\x01ab"), Err(Error::Malformed));
    assert_eq!({ nested }.decode(b"\x03ab"), Err(Error::Malformed));
}
