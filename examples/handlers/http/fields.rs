//! The header fields that a server must look at, by RFC 9112.

use std::sync::LazyLock;

pub const BAD_REQUEST: &str = "400 Bad Request";
pub const NOT_IMPLEMENTED: &str = "501 Not Implemented";
const TOO_LARGE: &str = "413 Content Too Large";

#[derive(Default)]
pub struct Fields {
    pub has_host: bool,
    pub asks_to_close: bool,
    content_length: Option<u64>,
    codings: Option<Codings>,
}

/// What the `Transfer-Encoding` fields list, all together.
#[derive(Default)]
struct Codings {
    ends_in_chunked: bool,
    times_chunked: usize,
    has_other: bool,
}

impl Fields {
    /// An error is the status to answer with.
    pub fn read(headers: &[httparse::Header]) -> Result<Self, &'static str> {
        let mut fields = Self::default();
        for &httparse::Header { name, value } in headers {
            let is = |known: &str| name.eq_ignore_ascii_case(known);
            if is("host") {
                if std::mem::replace(&mut fields.has_host, true) || !is_host(value) {
                    return Err(BAD_REQUEST);
                }
            } else if is("connection") {
                fields.asks_to_close |= list(value).any(|it| it.eq_ignore_ascii_case(b"close"));
            } else if is("content-length") {
                let length = str::from_utf8(value).ok().and_then(number).ok_or(BAD_REQUEST)?;
                if *fields.content_length.get_or_insert(length) != length {
                    return Err(BAD_REQUEST);
                }
            } else if is("transfer-encoding") {
                let codings = fields.codings.get_or_insert_default();
                for coding in list(value) {
                    codings.ends_in_chunked = coding.eq_ignore_ascii_case(b"chunked");
                    codings.times_chunked += usize::from(codings.ends_in_chunked);
                    codings.has_other |= !codings.ends_in_chunked;
                }
            }
        }
        Ok(fields)
    }

    /// No route takes a body. The status says whether it was at least framed properly.
    pub fn refuse_body(&self, is_1_1: bool) -> Result<(), &'static str> {
        match (&self.codings, self.content_length) {
            (None, None | Some(0)) => Ok(()),
            (None, Some(_)) => Err(TOO_LARGE),
            (Some(Codings { ends_in_chunked: true, times_chunked: 1, has_other }), None)
                if is_1_1 =>
            {
                Err(if *has_other { NOT_IMPLEMENTED } else { TOO_LARGE })
            }
            // Where such a body ends is unknown, or two servers could disagree about it.
            (Some(_), _) => Err(BAD_REQUEST),
        }
    }
}

fn list(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// Whether it has only the characters of a host and a port.
pub fn is_host(text: &[u8]) -> bool {
    static IS_ALLOWED: LazyLock<[bool; 256]> = LazyLock::new(|| {
        let is_allowed =
            |byte: u8| byte.is_ascii_alphanumeric() || b"-._~%[]:!$&'()*+,;=".contains(&byte);
        std::array::from_fn(|byte| is_allowed(byte as u8))
    });
    let is_allowed = &*IS_ALLOWED;
    text.iter().all(|&byte| is_allowed[usize::from(byte)])
}

/// Digits alone: `parse` would also take a sign.
pub fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}
