//! What a codec is, and how decoders chain.

use crate::base::error::Error;

/// What a [`Decoder`] found at the front of the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoded<Frame> {
    /// A frame, and how many bytes it takes up: at least one.
    Frame(Frame, usize),
    /// This many bytes, at least one, hold no frame and are dropped.
    Skip(usize),
    /// More bytes must come first.
    Incomplete,
}

/// Finds frames in a stream.
///
/// A decoder holds no bytes: the loop keeps those of an incomplete frame. It is cloned before each
/// frame, to be put back if that frame is left for later, so keep it small.
pub trait Decoder: Clone {
    /// A frame, which can borrow from the bytes.
    type Frame<'a>;

    /// Looks at the front of `bytes`. After [`Decoded::Incomplete`] the next call starts at the
    /// same byte of the stream, so a decoder can remember how far it has searched. After the other
    /// two it starts behind the bytes that they count.
    fn decode<'a>(&mut self, bytes: &'a [u8]) -> Result<Decoded<Self::Frame<'a>>, Error>;

    /// Gives the next frame, if it is complete, to `handle`. Returns what
    /// [`on_read`](crate::Handler::on_read) should, which then repeats for the frames behind it.
    ///
    /// If `handle` fails with [`Error::Full`], the result is [`Error::Untaken`], and the decoder is
    /// as it was before. After a refused write the frame comes again once there is room. If something else
    /// was full, such as the timers, [pause](crate::Context::pause) the connection first, and resume
    /// it to get the frame again. With neither, `on_read` fails with that error.
    #[inline]
    fn take<'a>(
        &mut self,
        bytes: &'a [u8],
        handle: impl FnOnce(Self::Frame<'a>) -> Result<(), Error>,
    ) -> Result<usize, Error> {
        let before = self.clone();
        match self.decode(bytes)? {
            Decoded::Frame(frame, len) => match handle(frame) {
                Err(Error::Full) => {
                    *self = before;
                    Err(Error::Untaken)
                }
                handled => handled.map(|()| len),
            },
            Decoded::Skip(len) => Ok(len),
            Decoded::Incomplete => Ok(0),
        }
    }

    /// A pipeline that passes each frame through `stage`.
    ///
    /// ```
    /// # use ioratio_core::codec::{Decoded, Decoder, Lines, Utf8};
    /// let mut text = Lines::new(80).then(Utf8);
    /// assert_eq!(text.decode(b"one\r\ntw"), Ok(Decoded::Frame("one", 5)));
    /// ```
    fn then<S>(self, stage: S) -> Then<Self, S>
    where
        S: for<'a> Stage<Self::Frame<'a>>,
    {
        Then { decoder: self, stage }
    }
}

/// A later step of a pipeline: it checks, converts or drops whole frames.
///
/// Every [`Decoder`] is also a stage, for which each frame must hold exactly one of its own.
pub trait Stage<Frame>: Clone {
    /// What it makes of a frame.
    type Output;

    /// Converts a frame, or drops it with `None`.
    fn apply(&mut self, frame: Frame) -> Result<Option<Self::Output>, Error>;
}

impl<'a, D: Decoder> Stage<&'a [u8]> for D {
    type Output = D::Frame<'a>;

    fn apply(&mut self, outer: &'a [u8]) -> Result<Option<D::Frame<'a>>, Error> {
        match self.decode(outer)? {
            Decoded::Frame(frame, len) if len == outer.len() => Ok(Some(frame)),
            Decoded::Skip(len) if len == outer.len() => Ok(None),
            _ => Err(Error::Malformed),
        }
    }
}

/// A decoder followed by a stage, as made by [`Decoder::then`].
#[derive(Clone, Copy, Debug)]
pub struct Then<D, S> {
    decoder: D,
    stage: S,
}

impl<D: Decoder, S: for<'a> Stage<D::Frame<'a>>> Decoder for Then<D, S> {
    type Frame<'a> = <S as Stage<D::Frame<'a>>>::Output;

    #[inline]
    fn decode<'a>(&mut self, bytes: &'a [u8]) -> Result<Decoded<Self::Frame<'a>>, Error> {
        Ok(match self.decoder.decode(bytes)? {
            Decoded::Frame(frame, len) => match self.stage.apply(frame)? {
                Some(output) => Decoded::Frame(output, len),
                None => Decoded::Skip(len),
            },
            Decoded::Skip(len) => Decoded::Skip(len),
            Decoded::Incomplete => Decoded::Incomplete,
        })
    }
}

/// A stage that turns bytes into text. Anything but UTF-8 is [`Error::Malformed`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Utf8;

impl<'a> Stage<&'a [u8]> for Utf8 {
    type Output = &'a str;

    #[inline]
    fn apply(&mut self, frame: &'a [u8]) -> Result<Option<&'a str>, Error> {
        str::from_utf8(frame).map(Some).map_err(|_| Error::Malformed)
    }
}

/// Puts a frame into the form that it has on the wire.
pub trait Encoder {
    /// Gives `emit` the bytes of one frame, whose content is `parts` joined together.
    ///
    /// [`write_frame`](crate::Context::write_frame) calls this twice, to measure and then to
    /// write, and both calls must give the same bytes.
    fn encode(&self, parts: &[&[u8]], emit: &mut impl FnMut(&[u8])) -> Result<(), Error>;
}

#[inline]
pub(super) fn joined_len(parts: &[&[u8]]) -> usize {
    parts.iter().fold(0, |sum, part| part.len().saturating_add(sum))
}
