//! Walks a YAML document, taking typed values out of it.
//!
//! A value that is wrong is noted and comes back as `None`, so that reading goes on and every
//! mistake is reported at once.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use podsim_kube::yaml::{Content, Duplicate, Entry, Node, Place};
use podsim_kube::{Quantity, duration};

use crate::diagnostic::{Source, alternatives};
use crate::{Diagnostic, Origin, Placed};

/// One file that is being read.
pub(crate) struct File<'a> {
    pub source: Arc<Source>,
    notes: &'a RefCell<Vec<Diagnostic>>,
    /// The repeated keys that have not been reported yet.
    repeats: RefCell<BTreeMap<Place, Duplicate>>,
}

impl<'a> File<'a> {
    pub fn new(
        source: Arc<Source>,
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

    pub fn placed<T>(self, value: T) -> Placed<T> {
        Placed { value, origin: self.origin() }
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
    fn spelling(self, wanted: &str) -> Option<&'a str> {
        match &self.node.content {
            Content::Literal(text) | Content::Text(text) if !self.node.is_null() => Some(text),
            _ => self.expected(wanted),
        }
    }

    pub fn text(self) -> Option<String> {
        self.spelling("text").map(str::to_owned)
    }

    /// Text in which `check`, one of Kubernetes' rules for names, finds no fault.
    pub fn valid(self, what: &str, check: fn(&str) -> Vec<String>) -> Option<String> {
        let text = self.spelling(what)?;
        match check(text).into_iter().next() {
            Some(rule) => self.advise(format!("`{text}` is not valid as {what}"), rule),
            None => Some(text.to_owned()),
        }
    }

    pub fn parsed<T: FromStr<Err: Display>>(self, what: &str) -> Option<T> {
        let text = self.spelling(what)?;
        text.parse().map_or_else(
            |cause| self.advise(format!("`{text}` is not {what}"), format!("{cause}")),
            Some,
        )
    }

    pub fn flag(self) -> Option<bool> {
        self.node.to_json().as_bool().or_else(|| self.expected("true or false"))
    }

    /// A whole number from `min` to `max`.
    pub fn between<T: TryFrom<u64>>(self, what: &str, min: u64, max: u64) -> Option<T> {
        let number = self.node.to_json().as_u64().filter(|number| (min..=max).contains(number));
        number.and_then(|number| number.try_into().ok()).or_else(|| match max {
            u64::MAX => self.expected(&format!("{what} of {min} or more")),
            _ => self.expected(&format!("{what} from {min} to {max}")),
        })
    }

    pub fn whole<T: TryFrom<u64>>(self) -> Option<T> {
        self.between("a whole number", 0, u64::MAX)
    }

    pub fn duration(self) -> Option<Duration> {
        let text = self.spelling("a duration such as `30s`")?;
        duration::parse(text).map_or_else(|cause| self.wrong(cause), Some)
    }

    pub fn quantity(self) -> Option<Quantity> {
        let wanted = "a quantity such as `500m` or `2Gi`";
        let quantity = self.spelling(wanted)?.parse::<Quantity>().ok();
        quantity.filter(|quantity| !quantity.is_negative()).or_else(|| self.expected(wanted))
    }

    /// What the word here stands for, among `words`.
    pub fn choice<T: Copy>(self, what: &str, words: &[(&str, T)]) -> Option<T> {
        let text = self.spelling(what)?;
        let found = words.iter().find(|(word, _)| *word == text).map(|(_, meaning)| *meaning);
        found.or_else(|| {
            self.advise(
                format!("`{text}` is not {what}"),
                alternatives(text, words.iter().map(|(word, _)| *word)),
            )
        })
    }

    /// One of `words`.
    pub fn word(self, what: &str, words: &[&str]) -> Option<String> {
        let words: Vec<_> = words.iter().map(|word| (*word, *word)).collect();
        self.choice(what, &words).map(str::to_owned)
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

    fn entries(self, wanted: &str) -> Option<&'a [Entry]> {
        let Content::Map(entries) = &self.node.content else { return self.expected(wanted) };
        entries.iter().for_each(|entry| self.file.forbid_repeat(entry));
        Some(entries)
    }

    /// A mapping with keys of the author's choosing.
    pub fn map<T>(self, value: impl Fn(Self) -> Option<T>) -> Option<BTreeMap<String, T>> {
        let read =
            |entry: &'a Entry| Some((entry.key.clone(), value(self.file.cursor(&entry.value))?));
        let entries: Vec<_> = self.entries("a mapping")?.iter().map(read).collect();
        entries.into_iter().collect()
    }

    /// A mapping that may have only these keys. `what` names it in messages: "a run".
    pub fn fields(self, what: &'a str, keys: &[&str]) -> Option<Fields<'a>> {
        let entries = self.entries(&format!("{what}, as a mapping"))?;
        let mut misspelt = BTreeSet::new();
        for entry in entries.iter().filter(|entry| !keys.contains(&entry.key.as_str())) {
            let message = format!("unknown key `{}` in {what}", entry.key);
            let error = Diagnostic::error(self.file.origin(entry.place), message);
            self.file.note(error.help(alternatives(&entry.key, keys.iter().copied())));
            misspelt.insert(entry.key.as_str());
        }
        Some(Fields { cursor: self, what, misspelt })
    }
}

/// A mapping whose keys have been checked.
pub(crate) struct Fields<'a> {
    pub cursor: Cursor<'a>,
    what: &'a str,
    misspelt: BTreeSet<&'a str>,
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<Cursor<'a>> {
        self.cursor.get(key)
    }

    /// The value of a key that may be left out.
    pub fn optional<T>(&self, key: &str, read: impl FnOnce(Cursor<'a>) -> Option<T>) -> Option<T> {
        self.get(key).and_then(read)
    }

    /// The value of a key, or the default of its type.
    pub fn or_default<T: Default>(
        &self,
        key: &str,
        read: impl FnOnce(Cursor<'a>) -> Option<T>,
    ) -> T {
        self.optional(key, read).unwrap_or_default()
    }

    /// The value of a key that must be there.
    pub fn required<T>(&self, key: &str, read: impl FnOnce(Cursor<'a>) -> Option<T>) -> Option<T> {
        self.get(key).or_else(|| self.lacks(&format!("`{key}`"))).and_then(read)
    }

    /// Notes that something is missing, unless an unknown key may be its misspelling.
    pub fn lacks<T>(&self, missing: &str) -> Option<T> {
        if self.has_unknown_keys() {
            None
        } else {
            self.cursor.wrong(format!("{} needs {missing}", self.what))
        }
    }

    pub fn has_unknown_keys(&self) -> bool {
        !self.misspelt.is_empty()
    }

    /// Notes a mistake at `key`, if that key is there.
    pub fn forbid(&self, key: &str, reason: &str) {
        if let Some(entry) = self.cursor.node.entry(key) {
            let file = self.cursor.file;
            file.note(Diagnostic::error(file.origin(entry.place), format!("`{key}` {reason}")));
        }
    }
}
