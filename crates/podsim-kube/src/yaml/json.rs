//! Reads JSON with `serde_json`, and notes where each value stands.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::build::{Builder, Halt, Shape};
use super::{Cause, Content, Error, Place, scalar};

/// What follows a value only in YAML: the start or the end of a document, or a comment.
const YAML_GOES_ON: [u8; 3] = *b"-.#";

/// Whether an input that starts with `head` is JSON, as far as that shows.
pub(super) fn opens(head: &[u8], is_whole: bool) -> bool {
    if !matches!(head.trim_ascii_start().first(), Some(b'{' | b'[')) {
        return false;
    }
    // A number that is cut in two may not be one.
    let cut = head.iter().rev().take_while(|byte| !is_whole && b"+-.eE".contains(byte)).count();
    let head = &head[..head.len() - cut];
    let mut values = serde_json::Deserializer::from_slice(head).into_iter::<IgnoredAny>();
    loop {
        match head[values.byte_offset()..].trim_ascii_start().first() {
            Some(next) if !YAML_GOES_ON.contains(next) => {}
            _ => return true,
        }
        if let Some(Err(error)) = values.next() {
            return !is_whole && error.is_eof();
        }
    }
}

/// Whether the writer had JSON in mind: the first key is quoted, and no `---` divides the text.
pub(super) fn is_meant(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace() && **byte != b'[');
    (marks.next(), marks.next()) == (Some(&b'{'), Some(&b'"'))
        && !head.windows(4).any(|window| window == b"\n---")
}

/// Reads values until the input ends or goes on as YAML, and returns that place.
pub(super) fn read(
    source: &mut BufReader<&mut dyn Read>,
    builder: &mut Builder<'_>,
) -> Result<Place, Halt> {
    let last = Cell::new(Byte { value: b'\n', place: Place { line: 0, ..Place::START } });
    let mut tap = Tap { source, last: &last };
    let mut walk = Walk { builder, last: &last, halt: None, failed_at: None };
    loop {
        let next = tap.skip_space();
        let next = next.map_err(|error| Error { place: last.get().place, cause: error.into() })?;
        if next.is_none_or(|next| YAML_GOES_ON.contains(&next)) {
            return Ok(last.get().then(b' ').place);
        }
        if let Err(error) = walk.deserialize(&mut serde_json::Deserializer::from_reader(&mut tap)) {
            let place = walk.failed_at.unwrap_or(last.get().place);
            return Err(walk.halt.unwrap_or_else(|| Error { place, cause: cause(error) }.into()));
        }
    }
}

fn cause(error: serde_json::Error) -> Cause {
    if error.is_io() {
        return io::Error::from(error).into();
    }
    if error.is_eof() {
        return Cause::Json("the text ends in the middle of a value".to_owned());
    }
    let message = error.to_string();
    match message.split(" at line ").next().unwrap_or_default() {
        "invalid unicode code point" => Cause::Encoding("UTF-8"),
        words => Cause::Json(words.to_owned()),
    }
}

#[derive(Clone, Copy)]
struct Byte {
    value: u8,
    place: Place,
}

impl Byte {
    fn then(self, value: u8) -> Self {
        let Place { line, column, .. } = self.place;
        let starts_a_character = value & 0xc0 != 0x80;
        let (line, column) = match self.value {
            b'\n' => (line.saturating_add(1), 1),
            _ => (line, column.saturating_add(starts_a_character.into())),
        };
        Self { value, place: Place { line, column, width: 0 } }
    }
}

/// `serde_json` takes one byte at a time and looks no further ahead, so `last` is where it stands.
struct Tap<'a, 'b> {
    source: &'a mut BufReader<&'b mut dyn Read>,
    last: &'a Cell<Byte>,
}

impl Tap<'_, '_> {
    /// Returns the next byte, and leaves it unread.
    fn skip_space(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.source.fill_buf()?.first() {
                Some(byte) if byte.is_ascii_whitespace() => self.read_exact(&mut [0])?,
                next => return Ok(next.copied()),
            }
        }
    }
}

impl Read for Tap<'_, '_> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(slot), Some(&byte)) = (buffer.first_mut(), self.source.fill_buf()?.first())
        else {
            return Ok(0);
        };
        *slot = byte;
        self.source.consume(1);
        self.last.set(self.last.get().then(byte));
        Ok(1)
    }
}

/// Passes one value on to the builder.
struct Walk<'a, 'b> {
    builder: &'a mut Builder<'b>,
    last: &'a Cell<Byte>,
    /// The builder's reason to stop, for which serde's errors have no room.
    halt: Option<Halt>,
    failed_at: Option<Place>,
}

impl<'b> Walk<'_, 'b> {
    fn build<E: de::Error>(
        &mut self,
        step: impl FnOnce(&mut Builder<'b>) -> Result<(), Halt>,
    ) -> Result<(), E> {
        step(self.builder).map_err(|halt| {
            self.halt = Some(halt);
            E::custom("halted")
        })
    }

    /// The parser reads on a little as it leaves each list or mapping, even after a mistake.
    fn noting_failure<T, E>(&mut self, result: Result<T, E>) -> Result<T, E> {
        result.inspect_err(|_| _ = self.failed_at.get_or_insert(self.last.get().place))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Walk<'_, '_> {
    type Value = ();

    /// To tell an option from null, the parser goes to the value's first byte and no further.
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for &mut Walk<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        let end = self.last.get().place;
        let place = Place { column: end.column.saturating_sub(3), width: 4, ..end };
        self.build(|builder| builder.scalar(Content::Literal("null".to_owned()), place, 0))
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        let Byte { value, place } = self.last.get();
        if matches!(value, b'{' | b'[') {
            return parser.deserialize_any(self);
        }
        let raw: Box<RawValue> = de::Deserialize::deserialize(parser)?;
        let width = u32::try_from(raw.get().chars().count()).unwrap_or(u32::MAX);
        let content = content(raw.get()).map_err(de::Error::custom)?;
        self.build(|builder| builder.scalar(content, Place { width, ..place }, 0))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let place = self.last.get().place;
        self.build(|builder| builder.open(Shape::List, place, 0))?;
        loop {
            let item = items.next_element_seed(&mut *self);
            if self.noting_failure(item)?.is_none() {
                return self.build(Builder::close);
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let place = self.last.get().place;
        self.build(|builder| builder.open(Shape::Map, place, 0))?;
        loop {
            let key = entries.next_key_seed(&mut *self);
            if self.noting_failure(key)?.is_none() {
                return self.build(Builder::close);
            }
            let value = entries.next_value_seed(&mut *self);
            self.noting_failure(value)?;
        }
    }
}

fn content(raw: &str) -> serde_json::Result<Content> {
    Ok(match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if !text.contains('\\') => Content::Text(text.to_owned()),
        Some(_) => Content::Text(serde_json::Deserializer::from_str(raw).deserialize_bytes(Text)?),
        None if scalar::literal(raw).is_some() => Content::Literal(raw.to_owned()),
        // A number out of range, as in YAML.
        None => Content::Text(raw.to_owned()),
    })
}

/// A string may hold half of a surrogate pair, which `serde_json` gives only as bytes.
struct Text;

impl Visitor<'_> for Text {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    /// Each half becomes one U+FFFD, as in kubectl. Of its three bytes, the first is 0xED.
    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        let mend = |flaw: &[u8]| if flaw == [0xed] { "\u{fffd}" } else { "" };
        Ok(bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), mend(chunk.invalid())]).collect())
    }
}
