//! A YAML value that remembers where it was written.

use serde_json::Value;

use super::scalar;

/// Where something stands in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
    /// How many characters it covers; 0 for a list or a mapping.
    pub width: u32,
}

impl Place {
    /// The first character of a text.
    pub const START: Self = Self { line: 1, column: 1, width: 0 };

    /// Where one is after reading `text` from here.
    pub(super) fn after(self, text: &str) -> Self {
        text.chars().fold(self, |place, character| match character {
            '\n' => Self { line: place.line.saturating_add(1), ..Self::START },
            _ => Self { column: place.column.saturating_add(1), ..place },
        })
    }
}

/// A value with its place. Aliases and merges are already expanded.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Where the value starts.
    pub place: Place,
    /// The value.
    pub content: Content,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// A null, a boolean or a number, as it was spelt.
    Literal(String),
    /// A string.
    Text(String),
    /// A list.
    List(Vec<Node>),
    /// A mapping, sorted by key, with each key once.
    Map(Vec<Entry>),
}

/// One key of a mapping.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The key, as JSON has it.
    pub key: String,
    /// Where the key stands.
    pub place: Place,
    /// Its value.
    pub value: Node,
}

impl Node {
    /// The JSON that kubectl makes of this value.
    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Literal(spelling) => scalar::literal(spelling).unwrap_or_default(),
            Content::Text(text) => Value::String(text.clone()),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => {
                entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect()
            }
        }
    }

    /// Whether this is null, as is a key with nothing after it.
    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Literal(spelling) if scalar::is_null(spelling))
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The entry for `key`, if this is a mapping that has it.
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        let Content::Map(entries) = &self.content else { return None };
        entries.get(entries.binary_search_by(|entry| entry.key.as_str().cmp(key)).ok()?)
    }

    /// The value of `key`, if this is a mapping that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The items if this is a `List` or a typed list such as `PodList`, and otherwise itself.
    ///
    /// A server leaves `kind` and `apiVersion` out of a typed list's items, so they are filled in.
    pub fn into_objects(self) -> Vec<Self> {
        let item_kind = self.get("kind").and_then(|kind| kind.as_str()?.strip_suffix("List"));
        let (Some(item_kind), Some(items)) = (item_kind, self.get("items")) else {
            return vec![self];
        };
        if !matches!(items.content, Content::List(_)) && !items.is_null() {
            return vec![self];
        }
        let version = self.get("apiVersion").and_then(Self::as_str).unwrap_or_default();
        let implied = [("apiVersion", version.to_owned()), ("kind", item_kind.to_owned())];
        let typed = !item_kind.is_empty();
        let mut objects = Vec::new();
        for mut item in self.into_items() {
            if typed {
                implied.iter().for_each(|(key, text)| item.set_default(key, text));
            }
            objects.extend(item.into_objects());
        }
        objects
    }

    fn into_items(self) -> Vec<Self> {
        let Content::Map(entries) = self.content else { return Vec::new() };
        match entries
            .into_iter()
            .find(|entry| entry.key == "items")
            .map(|entry| entry.value.content)
        {
            Some(Content::List(items)) => items,
            _ => Vec::new(),
        }
    }

    fn set_default(&mut self, key: &str, text: &str) {
        let place = self.place;
        if let Content::Map(entries) = &mut self.content
            && let Err(index) = entries.binary_search_by(|entry| entry.key.as_str().cmp(key))
        {
            let value = Self { place, content: Content::Text(text.to_owned()) };
            entries.insert(index, Entry { key: key.to_owned(), place, value });
        }
    }
}
