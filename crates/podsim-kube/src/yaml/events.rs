//! Reads YAML, from the parser's events.

use std::cell::RefCell;
use std::io::BufRead;

use base64::Engine;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, Tag};
use serde_json::Value;

use super::build::{Builder, Halt, Shape};
use super::tape::Tape;
use super::{Cause, Content, Error, Place, scalar};

/// Reads the rest of `source`, which starts at `origin`.
pub(super) fn read(
    source: &mut dyn BufRead,
    origin: Place,
    builder: &mut Builder<'_>,
) -> Result<(), Halt> {
    let tape = RefCell::new(Tape::new(source, origin));
    let characters = std::iter::from_fn(|| tape.borrow_mut().next());
    let options = granit_parser::options! {
        emit_comments: false,
        block_scalar_eof_without_line_feed: true,
    };
    for event in Parser::new_from_iter_with_options(characters, options) {
        let mut tape = tape.borrow_mut();
        tape.check()?;
        let (event, span) = event.map_err(|error| syntax_error(&error, &tape))?;
        let place = tape.place(span);
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let text = tape.with_its_breaks(text.into_owned(), style, span);
                let content = resolve(text, style, tag.as_deref());
                builder.scalar(content.map_err(|cause| Error { place, cause })?, place, anchor)?;
            }
            Event::Alias(anchor) => builder.alias(anchor, place)?,
            Event::SequenceStart(_, anchor, _) => builder.open(Shape::List, place, anchor)?,
            Event::MappingStart(_, anchor, _) => builder.open(Shape::Map, place, anchor)?,
            Event::SequenceEnd | Event::MappingEnd => builder.close()?,
            _ => {}
        }
        tape.forget_before(span.start.index());
    }
    Ok(())
}

fn syntax_error(error: &ScanError, tape: &Tape<'_>) -> Error {
    let words = match error.kind() {
        // The parser would quote it, and it may be part of a password.
        ErrorKind::UnexpectedCharacter { character } if character.is_ascii_graphic() => {
            "a value cannot start with this character; quote it".to_owned()
        }
        ErrorKind::UnexpectedCharacter { .. } => "YAML does not allow this character".to_owned(),
        _ => error.info(),
    };
    let cause = match error.kind() {
        ErrorKind::RecursionLimitExceeded => Cause::TooDeep,
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInPlainScalar
        | ErrorKind::TabAtBlockScalarStart => Cause::Tab,
        // It looks like a space, and the parser often stops only on a later line.
        _ => Cause::Syntax(match tape.line_with_no_break_space() {
            Some(line) => format!(
                "{words}; line {line} has a no-break space, which YAML does not take for a space"
            ),
            None => words,
        }),
    };
    Error { place: tape.place(Span::empty(*error.marker())), cause }
}

fn resolve(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Content, Cause> {
    let Some(tag) = tag else {
        return match style {
            ScalarStyle::Plain if scalar::is_non_finite(&text) => Err(Cause::Scalar),
            ScalarStyle::Plain if scalar::literal(&text).is_some() => Ok(Content::Literal(text)),
            _ => Ok(Content::Text(text)),
        };
    };
    let name = tag.suffix_in_namespace("tag:yaml.org,2002:");
    match (name.as_deref(), scalar::literal(&text)) {
        (Some("null"), Some(Value::Null))
        | (Some("bool"), Some(Value::Bool(_)))
        | (Some("int" | "float"), Some(Value::Number(_))) => Ok(Content::Literal(text)),
        (Some("null" | "bool" | "int" | "float"), _) => Err(Cause::Scalar),
        (Some("binary"), _) => {
            let packed: String = text.split_whitespace().collect();
            let bytes = base64::prelude::BASE64_STANDARD.decode(packed);
            let bytes = bytes.map_err(|_| Cause::Scalar)?;
            Ok(Content::Text(String::from_utf8_lossy(&bytes).into_owned()))
        }
        _ => Ok(Content::Text(text)),
    }
}
