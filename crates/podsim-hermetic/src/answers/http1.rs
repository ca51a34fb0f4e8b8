//! Finds where the requests of HTTP/1 begin, and where their responses end.

use httparse::Status;

use super::{ONLY, OtherProtocol, patience::Subject, waits::Waits};

const MOST_HEADERS: usize = 256;
const LONGEST_HEAD: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Exchanges {
    method: String,
    next: Part,
    /// What has come of a part that is made of lines.
    text: Vec<u8>,
}

/// A part of a response.
#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    /// No request is open.
    #[default]
    Nothing,
    Head,
    Body(u64),
    BodyUntilClosed,
    ChunkSize,
    /// With the line break after it.
    Chunk(u64),
    Trailer,
}

impl Exchanges {
    pub fn sent(&mut self, bytes: &[u8], waits: &mut Waits) -> Result<(), OtherProtocol> {
        match (request_line(bytes), self.next) {
            (Some((method, target)), Part::Nothing) if method != "CONNECT" => {
                (self.method, self.next) = (method.to_owned(), Part::Head);
                let is_fixed = |word: &&str| !word.contains(|it: char| it.is_ascii_digit());
                let words: Vec<_> = target.split(['/', '?', '&', '=']).filter(is_fixed).collect();
                waits.ask(ONLY, Subject::Http1(format!("{method} {}", words.join("/"))));
            }
            (Some(_), _) | (None, Part::Nothing) => return Err(OtherProtocol),
            (None, _) => waits.ask_on(ONLY),
        }
        Ok(())
    }

    pub fn received(&mut self, mut bytes: &[u8], waits: &mut Waits) -> Result<(), OtherProtocol> {
        while !bytes.is_empty() {
            self.next = match self.next {
                Part::Nothing => return Err(OtherProtocol),
                Part::BodyUntilClosed => break,
                Part::Body(left) => skip(&mut bytes, left).map_or(Part::Nothing, Part::Body),
                Part::Chunk(left) => skip(&mut bytes, left).map_or(Part::ChunkSize, Part::Chunk),
                Part::Head | Part::ChunkSize | Part::Trailer => self.read_line(&mut bytes)?,
            };
        }
        match self.next {
            Part::Nothing => waits.finish(ONLY),
            _ => waits.hear(ONLY),
        }
        Ok(())
    }

    fn read_line(&mut self, bytes: &mut &[u8]) -> Result<Part, OtherProtocol> {
        let line = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        *bytes = &bytes[line.len()..];
        self.text.extend_from_slice(line);
        let next = match self.next {
            _ if self.text.len() > LONGEST_HEAD => return Err(OtherProtocol),
            Part::Head => self.after_head()?,
            _ if !line.ends_with(b"\n") => None,
            Part::ChunkSize => match httparse::parse_chunk_size(&self.text) {
                Ok(Status::Complete((_, 0))) => Some(Part::Trailer),
                Ok(Status::Complete((_, size))) => Some(Part::Chunk(size.saturating_add(2))),
                Ok(Status::Partial) | Err(_) => return Err(OtherProtocol),
            },
            _ if self.text.trim_ascii().is_empty() => Some(Part::Nothing),
            _ => Some(Part::Trailer),
        };
        if next.is_some() {
            self.text.clear();
        }
        Ok(next.unwrap_or(self.next))
    }

    /// `None` until the head is whole.
    fn after_head(&self) -> Result<Option<Part>, OtherProtocol> {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut head = httparse::Response::new(&mut headers);
        if head.parse(&self.text).map_err(|_| OtherProtocol)?.is_partial() {
            return Ok(None);
        }
        let value_of = |name| {
            let header = head.headers.iter().rfind(|it| it.name.eq_ignore_ascii_case(name))?;
            Some(String::from_utf8_lossy(header.value).trim().to_ascii_lowercase())
        };
        let is_chunked = value_of("transfer-encoding").is_some_and(|it| it.ends_with("chunked"));
        Ok(Some(match (head.code, value_of("content-length").and_then(|it| it.parse().ok())) {
            (Some(101), _) => return Err(OtherProtocol),
            (Some(100..200), _) => Part::Head,
            (Some(204 | 304), _) => Part::Nothing,
            _ if self.method == "HEAD" => Part::Nothing,
            _ if is_chunked => Part::ChunkSize,
            (_, Some(0)) => Part::Nothing,
            (_, Some(length)) => Part::Body(length),
            (_, None) => Part::BodyUntilClosed,
        }))
    }
}

/// The method and the target, if `bytes` begin a request.
fn request_line(bytes: &[u8]) -> Option<(&str, &str)> {
    let mut request = httparse::Request::new(&mut []);
    // With no room for headers this fails, but only after the first line.
    _ = request.parse(bytes);
    request.version.and(request.method.zip(request.path))
}

/// Drops up to `count` bytes, and returns how many are still to come.
fn skip(bytes: &mut &[u8], count: u64) -> Option<u64> {
    let here = bytes.len().min(usize::try_from(count).unwrap_or(usize::MAX));
    *bytes = &bytes[here..];
    Some(count - here as u64).filter(|&left| left > 0)
}
