//! Reads YAML and JSON as kubectl does, and writes YAML that kubectl reads back unchanged.
//!
//! kubectl speaks YAML 1.1: `yes` is a boolean, `0644` is octal, `<<` merges, and of two equal keys
//! the last wins. Reading is bounded in size, in depth and in what aliases may expand to.
//!
//! What is valid JSON is read as JSON, for YAML refuses or changes some characters in its strings.

mod build;
mod events;
mod json;
mod node;
mod scalar;
mod stream;
mod tape;
#[cfg(test)]
mod tests;
mod write;

use std::borrow::Cow;
use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use serde_json::Value;

pub use build::{Document, Duplicate};
pub use node::{Content, Entry, Node, Place};
pub use stream::{MAX_PIECE_BYTES, Parent, Piece, parse, stream};
pub use write::{FlowMap, WriteError, to_line, to_string};

/// The largest input that is read, in bytes.
pub const MAX_BYTES: usize = 128 << 20;

/// How deeply lists and mappings may nest. It stays below what `serde_json` reads back.
pub const MAX_DEPTH: usize = 100;

/// Why some input could not be read, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {}: {cause}", place.line)]
pub struct Error {
    /// Where reading stopped.
    pub place: Place,
    /// What was wrong there.
    pub cause: Cause,
}

/// What was wrong with some input. It quotes no value, as that may be a Secret's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The input is longer than [`MAX_BYTES`].
    #[error("the input is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// One piece of a [`stream`] is longer than [`MAX_PIECE_BYTES`].
    #[error("one object, or one line of YAML, is larger than {} MiB", MAX_PIECE_BYTES >> 20)]
    LargePiece,
    /// The source of a [`stream`] failed.
    #[error("{0}")]
    Unreadable(String),
    /// The bytes are not text.
    #[error("this is not valid {0} text; save the file as UTF-8")]
    Encoding(&'static str),
    /// A tab stands where YAML wants spaces.
    #[error("YAML does not allow a tab here; indent with spaces")]
    Tab,
    /// Any other mistake of syntax, in the parser's words.
    #[error("invalid YAML: {0}")]
    Syntax(String),
    /// A mistake of syntax in what is meant as JSON, in the parser's words.
    #[error("invalid JSON: {0}")]
    Json(String),
    /// The nesting passes [`MAX_DEPTH`].
    #[error("lists and mappings nest more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// Aliases multiply the input beyond reason.
    #[error("aliases expand to far more than the input holds")]
    TooManyAliases,
    /// An alias stands inside the value that it names.
    #[error("this alias refers to a value that contains it")]
    CircularAlias,
    /// A key is null, a list or a mapping.
    #[error("a key must be text; if this is a template such as {{{{ x }}}}, render it first")]
    Key,
    /// The value of `<<` is not made of mappings.
    #[error("`<<` merges a mapping or a list of mappings")]
    Merge,
    /// A scalar has no JSON form, or contradicts its tag.
    #[error("this value cannot be converted to JSON; quote it if it is text")]
    Scalar,
}

impl From<std::io::Error> for Cause {
    fn from(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(|other| Self::Unreadable(other.to_string()))
    }
}

/// Reads `source` to its end, but fails rather than take in more than `max_bytes`.
pub fn read_bounded(source: impl Read, max_bytes: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        let message = format!("it is larger than the limit of {} MiB", max_bytes >> 20);
        return Err(std::io::Error::new(std::io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// The text that `bytes` hold: UTF-8, or what a byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error { place: Place::START, cause: Cause::TooLarge });
    }
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let (text, malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    // UTF-16 without its mark passes for UTF-8 that is full of zeros.
    let flaw = if malformed { text.find(char::REPLACEMENT_CHARACTER) } else { text.find('\0') };
    match flaw {
        None => Ok(text),
        Some(offset) => Err(Error {
            place: Place::START.after(&text[..offset]),
            cause: Cause::Encoding(encoding.name()),
        }),
    }
}

/// Every document of `bytes` that is not empty.
pub fn read(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    parse(&decode(bytes)?)
}

/// The objects that `bytes` hold, with their places, as `kubectl apply -f` finds them: one for
/// each document, or for each item of a `List`.
pub fn objects(bytes: &[u8]) -> Result<Vec<(Place, Value)>, Error> {
    let nodes = read(bytes)?.into_iter().flat_map(|document| document.root.into_objects());
    Ok(nodes.map(|node| (node.place, node.to_json())).collect())
}
