//! A value in a YAML document, and the ways to note a mistake at its place.
//!
//! A value that is wrong is noted and comes back as `None`, so that reading goes on and every
//! mistake is reported at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use podsim_kube::yaml::{Content, Duplicate, Entry, Node, Place};
use podsim_story::Invalid;

use crate::{Diagnostic, Origin};
use podsim_kube::alternatives;
use podsim_sim::diagnostic::SourceFile;

/// One file that is being read.
pub(crate) struct File<'a> {
    pub source: Arc<SourceFile>,
    notes: &'a RefCell<Vec<Diagnostic>>,
    /// The repeated keys that have not been reported yet.
    repeats: RefCell<BTreeMap<Place, Duplicate>>,
}

impl<'a> File<'a> {
    pub fn new(
        source: Arc<SourceFile>,
        repeats: Vec<Duplicate>,
        notes: &'a RefCell<Vec<Diagnostic>>,
    ) -> Self {
        let repeats = repeats.into_iter().map(|repeat| (repeat.place, repeat)).collect();
        Self { source, notes, repeats: RefCell::new(repeats) }
    }

    pub fn cursor(&'a self, node: &'a Node) -> Cursor<'a> {
        Cursor { node, file: self }
    }

    /// Notes the repeats that are left, which are in manifests. kubectl lets those pass.
    pub fn finish(&self) {
        for Duplicate { key, first, place } in self.repeats.take().into_values() {
            let message =
                format!("`{key}` is repeated, and its value on line {} is lost", first.line);
            self.note(Diagnostic::warning(self.origin(place), message));
        }
    }

    pub fn origin(&self, place: Place) -> Origin {
        Origin::new(&self.source, place)
    }

    pub fn note(&self, diagnostic: Diagnostic) {
        self.notes.borrow_mut().push(diagnostic);
    }

    pub fn note_invalid(&self, place: Place, Invalid { message, help, .. }: Invalid) {
        self.note(Diagnostic { help, ..Diagnostic::error(self.origin(place), message) });
    }

    fn forbid_repeat(&self, entry: &Entry) {
        if let Some(Duplicate { key, first, place }) =
            self.repeats.borrow_mut().remove(&entry.place)
        {
            let error =
                Diagnostic::error(self.origin(place), format!("the key `{key}` is repeated"));
            self.note(error.help(format!("it is also on line {}; join the two", first.line)));
        }
    }
}

/// A value in a file.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub node: &'a Node,
    pub file: &'a File<'a>,
}

impl<'a> Cursor<'a> {
    pub fn origin(self) -> Origin {
        self.file.origin(self.node.place)
    }

    /// Where `key` stands in this mapping.
    pub fn key_origin(self, key: &str) -> Origin {
        self.file.origin(self.node.entry(key).map_or(self.node.place, |entry| entry.place))
    }

    /// Notes a mistake at `key`, if this mapping has that key.
    pub fn forbid(self, key: &str, reason: &str) {
        if self.get(key).is_some() {
            self.file.note(Diagnostic::error(self.key_origin(key), format!("`{key}` {reason}")));
        }
    }

    /// Notes a mistake here.
    pub fn wrong<T>(self, message: impl Display) -> Option<T> {
        self.file.note(Diagnostic::error(self.origin(), message.to_string()));
        None
    }

    /// Notes a mistake here, with what to do about it.
    pub fn advise<T>(self, message: impl Display, help: impl Into<String>) -> Option<T> {
        self.file.note(Diagnostic::error(self.origin(), message.to_string()).help(help));
        None
    }

    /// Notes something here that is allowed, but probably not meant.
    pub fn doubt(self, message: impl Display, help: impl Into<String>) {
        self.file.note(Diagnostic::warning(self.origin(), message.to_string()).help(help));
    }

    /// Notes that this is not `wanted`.
    pub fn expected<T>(self, wanted: &str) -> Option<T> {
        let found = match &self.node.content {
            _ if self.node.is_null() => "nothing".to_owned(),
            Content::Literal(text) | Content::Text(text) => self.quoted(text),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a mapping".to_owned(),
        };
        self.wrong(format!("expected {wanted}, found {found}"))
    }

    /// `text` as a message shows it, if that is what stands here.
    pub fn quoted(self, text: &str) -> String {
        match self.file.source.is_secret(self.node.place) {
            true => "something else".to_owned(),
            false => format!("`{text:.60}`"),
        }
    }

    pub fn is_map(self) -> bool {
        matches!(self.node.content, Content::Map(_))
    }

    pub fn is_list(self) -> bool {
        matches!(self.node.content, Content::List(_))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.node.get(key).map(|node| self.file.cursor(node))
    }

    /// The value at the end of these keys and indices.
    pub fn below(self, path: &[String]) -> Option<Self> {
        path.iter()
            .try_fold(self, |at, key| at.get(key).or_else(|| at.items().nth(key.parse().ok()?)))
    }

    /// The items, if this is a list.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items = if let Content::List(items) = &self.node.content { &items[..] } else { &[] };
        items.iter().map(|node| self.file.cursor(node))
    }

    /// Visits this value and all that it holds.
    pub fn walk(self, visit: &mut impl FnMut(Self)) {
        visit(self);
        match &self.node.content {
            Content::List(items) => items.iter().for_each(|it| self.file.cursor(it).walk(visit)),
            Content::Map(entries) => {
                entries.iter().for_each(|entry| self.file.cursor(&entry.value).walk(visit));
            }
            Content::Literal(_) | Content::Text(_) => {}
        }
    }

    /// A value of any shape that is no manifest, so that a key repeated in it is a mistake.
    pub fn json(self) -> serde_json::Value {
        self.walk(&mut |at| {
            if let Content::Map(entries) = &at.node.content {
                entries.iter().for_each(|entry| self.file.forbid_repeat(entry));
            }
        });
        self.node.to_json()
    }

    /// A scalar as it was spelt, so that a container may be called `y` without quotes.
    pub fn spelling(self, wanted: &str) -> Option<&'a str> {
        match &self.node.content {
            Content::Literal(text) | Content::Text(text) if !self.node.is_null() => Some(text),
            _ => self.expected(wanted),
        }
    }

    pub fn text(self) -> Option<String> {
        self.spelling("text").map(str::to_owned)
    }

    pub fn flag(self) -> Option<bool> {
        self.node.to_json().as_bool().or_else(|| self.expected("true or false"))
    }

    /// One of `words`.
    pub fn word(self, what: &str, words: &[&str]) -> Option<String> {
        let text = self.spelling(what)?;
        if words.contains(&text) {
            return Some(text.to_owned());
        }
        self.advise(format!("`{text}` is not {what}"), alternatives(text, words.iter().copied()))
    }

    /// The items of a list. A key with nothing after it is an empty list.
    pub fn list<T>(self, item: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        match &self.node.content {
            Content::List(items) => {
                // All are read before any mistake ends the list.
                let items: Vec<_> =
                    items.iter().map(|node| self.file.cursor(node)).map(item).collect();
                items.into_iter().collect()
            }
            _ if self.node.is_null() => Some(Vec::new()),
            _ => self.expected("a list"),
        }
    }

    /// The items of a list, or the one item that stands in its place.
    pub fn one_or_more<T>(self, mut item: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        if self.is_list() { self.list(item) } else { item(self).map(|item| vec![item]) }
    }

    /// The entries of a mapping, in which a repeated key is a mistake.
    pub fn entries(self, wanted: &str) -> Option<&'a [Entry]> {
        let Content::Map(entries) = &self.node.content else { return self.expected(wanted) };
        entries.iter().for_each(|entry| self.file.forbid_repeat(entry));
        Some(entries)
    }
}
