//! Takes an input to the right parser, and hands over its documents or their items.

use std::cell::Cell;
use std::io::{self, BufReader, Read};
use std::ops::ControlFlow;

use super::build::{Builder, Grain, Halt};
use super::{Cause, Document, Error, Place, events, json};

/// The most that one piece of a [`stream`] may take up. An API server stores a tenth of it.
pub const MAX_PIECE_BYTES: usize = 16 << 20;

/// How much of a stream must be valid JSON for the rest to be read as JSON.
const HEAD_BYTES: usize = 1 << 20;

/// An item of a list of objects, or a document.
///
/// A list comes after its items, and without them. Only one that has an anchor, or that an alias
/// brings in, comes whole.
#[derive(Debug)]
pub struct Piece {
    /// The value.
    pub document: Document,
    /// How many lists and mappings it lies in.
    pub depth: usize,
    /// The list whose item it is.
    pub parent: Parent,
}

/// What has been read of the list that a [`Piece`] is an item of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parent {
    /// The piece is a document, or an item of a bare list.
    None,
    /// A `List`, or a typed list such as `PodList`.
    List {
        /// The list's `apiVersion`.
        api_version: String,
        /// The list's `kind`.
        kind: String,
    },
    /// It says what it is only after its items. It is the next piece of a lesser depth.
    Untold,
}

impl Parent {
    /// `None` if an object that starts so may have `items` as a field of its own.
    pub(super) fn of(api_version: Option<&str>, kind: Option<&str>) -> Option<Self> {
        match (api_version, kind) {
            (_, Some(kind)) if !kind.ends_with("List") => None,
            (Some(version), Some(kind)) => {
                Some(Self::List { api_version: version.to_owned(), kind: kind.to_owned() })
            }
            // The group of a custom resource has a dot.
            (Some(version), None) if version.contains('.') => None,
            _ => Some(Self::Untold),
        }
    }
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(Piece) -> ControlFlow<()>;

/// Every document of `text` that is not empty.
pub fn parse(text: &str) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    let mut keep = |piece: Piece| {
        documents.push(piece.document);
        ControlFlow::Continue(())
    };
    read(text.as_bytes(), None, Builder::new(Grain::Documents, &mut keep))?;
    Ok(documents)
}

/// Shows `visit` each piece of a UTF-8 text of any length, until it breaks. No piece is kept.
pub fn stream(
    source: &mut dyn Read,
    visit: &mut dyn FnMut(Piece) -> ControlFlow<()>,
) -> Result<(), Error> {
    let mut head = Vec::new();
    if let Err(error) = source.take(HEAD_BYTES as u64).read_to_end(&mut head) {
        let place = Place::START.after(&String::from_utf8_lossy(&head));
        return Err(Error { place, cause: error.into() });
    }
    let taken = Cell::new(0);
    let mut rest = Metered { source, taken: &taken };
    let mut visit = |piece| {
        taken.set(0);
        visit(piece)
    };
    let rest = (head.len() == HEAD_BYTES).then_some(&mut rest as &mut dyn Read);
    read(&head, rest, Builder::new(Grain::Items, &mut visit))
}

fn read(head: &[u8], rest: Option<&mut dyn Read>, mut builder: Builder<'_>) -> Result<(), Error> {
    let is_json = json::opens(head, rest.is_none());
    let mut nothing = io::empty();
    let mut whole = head.chain(rest.unwrap_or(&mut nothing));
    let mut source = BufReader::new(&mut whole as &mut dyn Read);
    let origin = if is_json { json::read(&mut source, &mut builder) } else { Ok(Place::START) };
    match origin.and_then(|origin| events::read(&mut source, origin, &mut builder)) {
        Ok(()) | Err(Halt::Stopped) => Ok(()),
        Err(Halt::Wrong(error)) => Err(match error.cause {
            Cause::Syntax(_) | Cause::Tab if !is_json => json_error(head).unwrap_or(error),
            _ => error,
        }),
    }
}

/// YAML reads on past most mistakes of JSON, so its own error is less exact.
fn json_error(mut head: &[u8]) -> Option<Error> {
    if !json::is_meant(head) {
        return None;
    }
    let mut ignore = |_| ControlFlow::Continue(());
    let mut builder = Builder::new(Grain::Items, &mut ignore);
    match json::read(&mut BufReader::new(&mut head), &mut builder) {
        Err(Halt::Wrong(error)) => Some(error),
        _ => None,
    }
}

/// Fails once `taken` passes [`MAX_PIECE_BYTES`].
struct Metered<'a> {
    source: &'a mut dyn Read,
    taken: &'a Cell<usize>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.taken.get() > MAX_PIECE_BYTES {
            return Err(io::Error::other(Cause::LargePiece));
        }
        let count = self.source.read(buffer)?;
        self.taken.set(self.taken.get() + count);
        Ok(count)
    }
}
