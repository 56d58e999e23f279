//! From bytes to what a client asks for.

use super::fields::{BAD_REQUEST, Fields, NOT_IMPLEMENTED, is_host};

/// The longest request head. It fits the input limit of the smallest pool.
const LONGEST_HEAD: usize = 8 * 1024;
const MOST_HEADERS: usize = 64;

pub struct Request<'a> {
    /// How many bytes it took up.
    pub len: usize,
    /// The path that it asks for, or else the status to answer with.
    pub path: Result<&'a str, &'static str>,
    pub manner: Manner,
}

/// How to answer.
#[derive(Clone, Copy)]
pub struct Manner {
    /// A HEAD request gets the head alone.
    pub wants_body: bool,
    pub keeps_alive: bool,
}

/// Parses one request, or returns `None` if it is not complete yet. `scanned` remembers how far
/// earlier calls got, so that a head that trickles in is not parsed over and over.
pub fn parse<'a>(bytes: &'a [u8], scanned: &mut u16) -> Option<Request<'a>> {
    let head = &bytes[..bytes.len().min(LONGEST_HEAD)];
    let fresh = head.get(usize::from(*scanned)..).unwrap_or(head);
    let is_worth_parsing = *scanned == 0 || fresh.contains(&b'\n') || head.len() == LONGEST_HEAD;
    *scanned = head.len() as u16;
    if !is_worth_parsing {
        return None;
    }
    let mut headers = [const { std::mem::MaybeUninit::uninit() }; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut []);
    let parsed = match request.parse_with_uninit_headers(head, &mut headers) {
        Ok(httparse::Status::Complete(len)) => interpret(&request, len),
        Ok(httparse::Status::Partial) if head.len() < LONGEST_HEAD => return None,
        Ok(httparse::Status::Partial) if request.path.is_none() => Err("414 URI Too Long"),
        Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
            Err("431 Request Header Fields Too Large")
        }
        Err(_) => Err(BAD_REQUEST),
    };
    *scanned = 0;
    // After one of these, where the next request starts is anyone's guess.
    Some(parsed.unwrap_or_else(|status| Request {
        len: bytes.len(),
        path: Err(status),
        manner: Manner { wants_body: true, keeps_alive: false },
    }))
}

fn interpret<'a>(
    request: &httparse::Request<'_, 'a>,
    len: usize,
) -> Result<Request<'a>, &'static str> {
    let is_1_1 = request.version == Some(1);
    let fields = Fields::read(request.headers)?;
    if is_1_1 && !fields.has_host {
        return Err(BAD_REQUEST);
    }
    fields.refuse_body(is_1_1)?;
    let path = match request.method.unwrap_or_default() {
        "GET" | "HEAD" => path(request.path.unwrap_or_default()).ok_or(BAD_REQUEST),
        "POST" | "PUT" | "PATCH" | "DELETE" | "CONNECT" | "OPTIONS" | "TRACE" => {
            Err("405 Method Not Allowed\r\nAllow: GET, HEAD")
        }
        _ => Err(NOT_IMPLEMENTED),
    };
    let keeps_alive = is_1_1 && !fields.asks_to_close;
    let manner = Manner { wants_body: request.method != Some("HEAD"), keeps_alive };
    Ok(Request { len, path, manner })
}

/// The path of `/path?query`, or of `http://host/path?query` as a client sends it to a proxy.
fn path(target: &str) -> Option<&str> {
    let target =
        target.bytes().position(|byte| byte == b'?').map_or(target, |query| &target[..query]);
    if target.starts_with('/') {
        return Some(target);
    }
    let (scheme, rest) = target.split_once("://")?;
    let (host, path) = rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash));
    let is_http = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    let is_named = !host.is_empty() && !host.starts_with(':');
    (is_http && is_named && is_host(host.as_bytes())).then_some(path)
}
