//! Builds documents from the parser's events, without recursion and within the limits.

use std::collections::BTreeMap;

use base64::Engine;
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, Tag};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Cause, Content, Entry, Error, MAX_DEPTH, Node, Place, scalar};

/// How many bytes of memory anchors and aliases may copy in one input.
const MAX_COPIED_BYTES: usize = 64 << 20;

/// One document of a YAML stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// Its value.
    pub root: Node,
    /// The keys that it repeats. kubectl keeps the last of each, and so does `root`.
    pub duplicates: Vec<Duplicate>,
}

/// A key that is written twice in one mapping.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Duplicate {
    /// The key.
    pub key: String,
    /// Where it was written before.
    pub first: Place,
    /// Where it is repeated.
    pub place: Place,
}

/// Every document of `text` that is not empty.
pub fn parse(text: &str) -> Result<Vec<Document>, Error> {
    let mut builder = Builder::new();
    for part in json_values(text).unwrap_or_else(|| vec![text]) {
        let options = granit_parser::options! {
            emit_comments: false,
            block_scalar_eof_without_line_feed: true,
        };
        for event in Parser::new_from_str_with_options(part, options) {
            let (event, span) = event.map_err(|error| builder.syntax_error(&error, text))?;
            let place = builder.place(span);
            builder.accept(event, place)?;
        }
        builder.origin = builder.origin.after(part);
    }
    Ok(builder.documents)
}

/// Splits JSON objects that follow one another, as `jq` prints them. YAML would refuse those.
fn json_values(text: &str) -> Option<Vec<&str>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(value) = stream.next() {
        value.ok()?;
        parts.push(text.get(start..stream.byte_offset())?);
        start = stream.byte_offset();
    }
    Some(parts)
}

/// A finished value, with what it costs to copy.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// A list or a mapping whose end has not been seen. A mapping's keys and values alternate.
struct Open {
    place: Place,
    anchor: usize,
    children: Vec<Node>,
    bytes: usize,
    depth: usize,
}

struct Builder {
    origin: Place,
    open: Vec<Open>,
    anchors: BTreeMap<usize, Measured>,
    copied_bytes: usize,
    duplicates: Vec<Duplicate>,
    documents: Vec<Document>,
}

impl Builder {
    fn new() -> Self {
        Self {
            origin: Place::START,
            open: Vec::new(),
            anchors: BTreeMap::new(),
            copied_bytes: 0,
            duplicates: Vec::new(),
            documents: Vec::new(),
        }
    }

    fn place(&self, span: Span) -> Place {
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let start: Marker = span.start;
        let indent = if start.line() <= 1 { self.origin.column } else { 1 };
        Place {
            line: narrow(start.line().saturating_sub(1)).saturating_add(self.origin.line),
            column: narrow(start.col()).saturating_add(indent),
            width: narrow(span.end.index().saturating_sub(start.index())),
        }
    }

    fn syntax_error(&self, error: &ScanError, text: &str) -> Error {
        let cause = match error.kind() {
            ErrorKind::RecursionLimitExceeded => Cause::TooDeep,
            ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar
            | ErrorKind::TabAtBlockScalarStart => Cause::Tab,
            // It looks like a space, and the parser often stops only on a later line.
            _ => Cause::Syntax(match text.lines().position(|line| line.contains('\u{a0}')) {
                Some(index) => format!(
                    "{}; line {} has a no-break space, which YAML does not take for a space",
                    error.info(),
                    index + 1
                ),
                None => error.info(),
            }),
        };
        Error { place: self.place(Span::empty(*error.marker())), cause }
    }

    fn accept(&mut self, event: Event<'_>, place: Place) -> Result<(), Error> {
        let here = |cause| Error { place, cause };
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let bytes = size_of::<Node>() + text.len();
                let content = resolve(text.into_owned(), style, tag.as_deref()).map_err(here)?;
                self.add(Measured { node: Node { place, content }, bytes, depth: 0 }, anchor)
            }
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).ok_or(here(Cause::CircularAlias))?.clone();
                self.charge(value.bytes, place)?;
                if self.open.len() + value.depth > MAX_DEPTH {
                    return Err(here(Cause::TooDeep));
                }
                self.add(value, 0)
            }
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                if self.open.len() >= MAX_DEPTH {
                    return Err(here(Cause::TooDeep));
                }
                let (place, bytes) = (Place { width: 0, ..place }, size_of::<Node>());
                self.open.push(Open { place, anchor, children: Vec::new(), bytes, depth: 1 });
                Ok(())
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                let content = match event {
                    Event::MappingEnd => Content::Map(self.entries(open.children)?),
                    _ => Content::List(open.children),
                };
                let node = Node { place: open.place, content };
                self.add(Measured { node, bytes: open.bytes, depth: open.depth }, open.anchor)
            }
            _ => Ok(()),
        }
    }

    fn charge(&mut self, bytes: usize, place: Place) -> Result<(), Error> {
        self.copied_bytes += bytes;
        if self.copied_bytes > MAX_COPIED_BYTES {
            return Err(Error { place, cause: Cause::TooManyAliases });
        }
        Ok(())
    }

    /// Hands a finished value to its parent. The parser numbers anchors from 1.
    fn add(&mut self, value: Measured, anchor: usize) -> Result<(), Error> {
        if anchor != 0 {
            self.charge(value.bytes, value.node.place)?;
            self.anchors.insert(anchor, value.clone());
        }
        if let Some(parent) = self.open.last_mut() {
            parent.bytes += value.bytes;
            parent.depth = parent.depth.max(value.depth + 1);
            parent.children.push(value.node);
            return Ok(());
        }
        self.anchors.clear();
        let mut duplicates = std::mem::take(&mut self.duplicates);
        duplicates.sort_by_key(|duplicate| duplicate.place);
        if !value.node.is_null() {
            self.documents.push(Document { root: value.node, duplicates });
        }
        Ok(())
    }

    /// Pairs keys with values. Whatever comes later wins, a merge included, as in kubectl.
    fn entries(&mut self, children: Vec<Node>) -> Result<Vec<Entry>, Error> {
        let mut all = Vec::with_capacity(children.len() / 2);
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            // A quoted "<<" is wider than its text, and is an ordinary key.
            if key.as_str() == Some("<<") && key.place.width == 2 {
                all.extend(merged(value)?.into_iter().map(|entry| (entry, Origin::Merged)));
            } else {
                let place = key.place;
                all.push((Entry { key: key_text(key)?, place, value }, Origin::Written));
            }
        }
        all.sort_by(|(a, _), (b, _)| a.key.cmp(&b.key));
        let mut entries: Vec<Entry> = Vec::with_capacity(all.len());
        let mut previous = Origin::Merged;
        for (entry, origin) in all {
            if let Some(first) = entries.pop_if(|last| last.key == entry.key)
                && (previous, origin) == (Origin::Written, Origin::Written)
            {
                let place = entry.place;
                self.duplicates.push(Duplicate { key: first.key, first: first.place, place });
            }
            previous = origin;
            entries.push(entry);
        }
        Ok(entries)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Written,
    Merged,
}

/// The entries that `<<: value` brings in. Of several mappings the first wins, so it comes last.
fn merged(value: Node) -> Result<Vec<Entry>, Error> {
    let sources = match value.content {
        Content::List(items) => items,
        _ => vec![value],
    };
    let mut entries = Vec::new();
    for source in sources.into_iter().rev() {
        match source.content {
            Content::Map(more) => entries.extend(more),
            _ => return Err(Error { place: source.place, cause: Cause::Merge }),
        }
    }
    Ok(entries)
}

fn key_text(key: Node) -> Result<String, Error> {
    match key.content {
        Content::Text(text) => Ok(text),
        Content::Literal(_) if !key.is_null() => Ok(key.to_json().to_string()),
        _ => Err(Error { place: key.place, cause: Cause::Key }),
    }
}

fn resolve(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Content, Cause> {
    let Some(tag) = tag else {
        return match style {
            ScalarStyle::Plain if scalar::is_non_finite(&text) => Err(Cause::Scalar(text)),
            ScalarStyle::Plain if scalar::literal(&text).is_some() => Ok(Content::Literal(text)),
            _ => Ok(Content::Text(text)),
        };
    };
    let name = tag.suffix_in_namespace("tag:yaml.org,2002:");
    match (name.as_deref(), scalar::literal(&text)) {
        (Some("null"), Some(Value::Null))
        | (Some("bool"), Some(Value::Bool(_)))
        | (Some("int" | "float"), Some(Value::Number(_))) => Ok(Content::Literal(text)),
        (Some("null" | "bool" | "int" | "float"), _) => Err(Cause::Scalar(text)),
        (Some("binary"), _) => {
            let packed: String = text.split_whitespace().collect();
            let bytes = base64::prelude::BASE64_STANDARD.decode(packed);
            let bytes = bytes.map_err(|_| Cause::Scalar(text))?;
            Ok(Content::Text(String::from_utf8_lossy(&bytes).into_owned()))
        }
        _ => Ok(Content::Text(text)),
    }
}
