//! Builds documents from a parser's events, without recursion and within the limits.

use std::collections::BTreeMap;

use super::stream::{Parent, Piece, Visit};
use super::{Cause, Content, Entry, Error, MAX_DEPTH, Node, Place};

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

/// Why reading ended early.
pub(super) enum Halt {
    Wrong(Error),
    /// The visitor wants no more.
    Stopped,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Wrong(error)
    }
}

/// What the builder hands over at a time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grain {
    Documents,
    Items,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    List,
    Map,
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
    shape: Shape,
    place: Place,
    anchor: usize,
    children: Vec<Node>,
    bytes: usize,
    depth: usize,
    /// Set if the children are handed over, and not kept.
    items_of: Option<Parent>,
}

pub(super) struct Builder<'a> {
    grain: Grain,
    visit: Visit<'a>,
    open: Vec<Open>,
    anchors: BTreeMap<usize, Measured>,
    copied_bytes: usize,
    duplicates: Vec<Duplicate>,
}

impl<'a> Builder<'a> {
    pub fn new(grain: Grain, visit: Visit<'a>) -> Self {
        let (open, anchors, duplicates) = Default::default();
        Self { grain, visit, open, anchors, copied_bytes: 0, duplicates }
    }

    pub fn scalar(&mut self, content: Content, place: Place, anchor: usize) -> Result<(), Halt> {
        let length = match &content {
            Content::Literal(text) | Content::Text(text) => text.len(),
            _ => 0,
        };
        let bytes = size_of::<Node>() + length;
        self.add(Measured { node: Node { place, content }, bytes, depth: 0 }, anchor)
    }

    pub fn alias(&mut self, anchor: usize, place: Place) -> Result<(), Halt> {
        let here = |cause| Error { place, cause };
        let value = self.anchors.get(&anchor).ok_or(here(Cause::CircularAlias))?.clone();
        self.charge(value.bytes, place)?;
        if self.open.len() + value.depth > MAX_DEPTH {
            return Err(here(Cause::TooDeep).into());
        }
        self.add(value, 0)
    }

    pub fn open(&mut self, shape: Shape, place: Place, anchor: usize) -> Result<(), Halt> {
        if self.open.len() >= MAX_DEPTH {
            return Err(Error { place, cause: Cause::TooDeep }.into());
        }
        let may_be_split = self.grain == Grain::Items && shape == Shape::List && anchor == 0;
        let items_of = may_be_split.then(|| self.parent_of_items()).flatten();
        let (place, bytes) = (Place { width: 0, ..place }, size_of::<Node>());
        let children = Vec::new();
        self.open.push(Open { shape, place, anchor, children, bytes, depth: 1, items_of });
        Ok(())
    }

    /// Whose items the list that opens here holds, if it holds objects.
    fn parent_of_items(&self) -> Option<Parent> {
        let Some((map, outer)) = self.open.split_last() else { return Some(Parent::None) };
        let is_object = outer.last().is_none_or(|list| list.items_of.is_some());
        let is_items = map.children.len() % 2 == 1 && map.children.last()?.as_str()? == "items";
        // An alias would need the whole.
        if !is_object || !is_items || map.shape != Shape::Map || map.anchor != 0 {
            return None;
        }
        // A list has no more than four keys.
        let told = |key| {
            let mut pairs = map.children.chunks_exact(2).take(4);
            pairs.find(|pair| pair[0].as_str() == Some(key))?[1].as_str()
        };
        Parent::of(told("apiVersion"), told("kind"))
    }

    pub fn close(&mut self) -> Result<(), Halt> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let content = match open.shape {
            Shape::Map => Content::Map(self.entries(open.children)?),
            Shape::List => Content::List(open.children),
        };
        let node = Node { place: open.place, content };
        self.add(Measured { node, bytes: open.bytes, depth: open.depth }, open.anchor)
    }

    fn charge(&mut self, bytes: usize, place: Place) -> Result<(), Error> {
        self.copied_bytes += bytes;
        if self.copied_bytes > MAX_COPIED_BYTES {
            return Err(Error { place, cause: Cause::TooManyAliases });
        }
        Ok(())
    }

    /// Hands a finished value to its parent, or to the visitor. Anchors are numbered from 1.
    fn add(&mut self, value: Measured, anchor: usize) -> Result<(), Halt> {
        if anchor != 0 {
            self.charge(value.bytes, value.node.place)?;
            self.anchors.insert(anchor, value.clone());
        }
        let parent = match self.open.last_mut() {
            Some(Open { items_of: Some(parent), .. }) => parent.clone(),
            Some(parent) => {
                parent.bytes += value.bytes;
                parent.depth = parent.depth.max(value.depth + 1);
                parent.children.push(value.node);
                return Ok(());
            }
            None => {
                self.anchors.clear();
                if value.node.is_null() {
                    return Ok(());
                }
                Parent::None
            }
        };
        let mut duplicates = std::mem::take(&mut self.duplicates);
        duplicates.sort_by_key(|duplicate| duplicate.place);
        let document = Document { root: value.node, duplicates };
        let flow = (self.visit)(Piece { document, depth: self.open.len(), parent });
        flow.continue_value().ok_or(Halt::Stopped)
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
