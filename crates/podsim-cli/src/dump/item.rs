//! One object of a dump, and the places of its mistakes.

use std::fmt::Display;
use std::rc::Rc;

use podsim_kube::yaml::{Content, Node, Place};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_path_to_error::Segment;

use super::Error;

const READ_KINDS: [&str; 3] = ["Pod", "Node", "Event"];

/// Where the text that is being parsed starts.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Origin {
    pub file: Rc<str>,
    pub lines_above: u32,
}

impl Origin {
    pub fn wrong(&self, place: Place, cause: impl Display) -> Error {
        Error::Content {
            file: self.file.to_string(),
            line: place.line.saturating_add(self.lines_above),
            column: place.column,
            cause: cause.to_string(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Item {
    /// Its own or its list's, as is `kind`. Either may be empty until it is checked.
    pub api_version: String,
    pub kind: String,
    pub object: Value,
    origin: Origin,
    /// The line and the column of each value of `object`, with a parent before its children.
    places: Vec<(u32, u32)>,
}

impl Item {
    pub(super) fn new(node: &Node, origin: &Origin) -> Self {
        let text = |key| node.get(key).and_then(Node::as_str).unwrap_or_default().to_owned();
        let mut places = Vec::new();
        list_places(node, &mut places);
        let (api_version, kind) = (text("apiVersion"), text("kind"));
        Self { api_version, kind, object: node.to_json(), origin: origin.clone(), places }
    }

    /// Its API group and its kind. Other groups have kinds of the same names as the core one.
    pub fn type_(&self) -> (&str, &str) {
        (self.api_version.split_once('/').map_or("", |(group, _)| group), &self.kind)
    }

    /// A text of its metadata, unless that is empty.
    pub fn meta(&self, key: &str) -> Option<&str> {
        self.object["metadata"][key].as_str().filter(|text| !text.is_empty())
    }

    /// What it shares only with a copy of itself, if a server wrote it.
    pub(super) fn version(&self) -> Option<String> {
        let namespace = self.meta("namespace").unwrap_or_default();
        let (uid, version) = (self.meta("uid")?, self.meta("resourceVersion")?);
        Some([&self.kind, namespace, self.meta("name")?, uid, version].join("/"))
    }

    /// Whether nothing about it suggests a Kubernetes object.
    pub(super) fn is_stranger(&self) -> bool {
        self.kind.is_empty() && ["metadata", "items"].iter().all(|key| self.object[key].is_null())
    }

    /// Other kinds are of no concern, unless they hide something that is.
    pub(super) fn check(&self, how: &str) -> Result<(), Error> {
        let has_items = self.object.get("items").is_some();
        let (group, kind) = self.type_();
        let meant = READ_KINDS.into_iter().find(|known| known.eq_ignore_ascii_case(kind));
        Err(self.wrong(match meant {
            _ if kind.is_empty() && has_items => {
                "this list has no `kind`, which kubectl writes last; is the dump cut short?".into()
            }
            _ if kind.is_empty() => {
                format!(
                    "this is not a Kubernetes object, as it has no `kind`; {}",
                    self.slip().unwrap_or(how)
                )
            }
            _ if !group.is_empty() || meant == Some(kind) => return Ok(()),
            Some(meant) => format!("no kind is named `{kind}`; write `{meant}`"),
            None if kind.ends_with("List") => format!("the `items` of a {kind} must be a list"),
            None if has_items => {
                format!("this has `items`, so its kind must be `List` and not `{kind}`")
            }
            None => return Ok(()),
        }))
    }

    /// What may have kept the text from being read as it looks.
    fn slip(&self) -> Option<&'static str> {
        let keys = self.object.as_object().into_iter().flat_map(|map| map.keys());
        self.object.as_str().into_iter().chain(keys.map(String::as_str)).find_map(|text| {
            if text.starts_with("//") {
                return Some("neither JSON nor YAML has comments that start with `//`");
            }
            text.contains('\u{a0}').then_some("YAML does not take its no-break spaces for spaces")
        })
    }

    pub fn decode<K: DeserializeOwned>(&self) -> Result<K, Error> {
        serde_path_to_error::deserialize(&self.object).map_err(|error| {
            let (path, kind) = (error.path(), &self.kind);
            let cause = format!("`{path}` of this {kind} is wrong: {}", error.inner());
            let field = path.iter().try_fold((0, &self.object), |(index, value), step| {
                child(value, step).map(|(offset, child)| (index + offset, child)).ok_or(index)
            });
            let (Ok((index, _)) | Err(index)) = field;
            self.wrong_at(index, cause)
        })
    }

    pub fn wrong(&self, cause: String) -> Error {
        self.wrong_at(0, cause)
    }

    fn wrong_at(&self, index: usize, cause: String) -> Error {
        let (line, column) = self.places.get(index).copied().unwrap_or((1, 1));
        self.origin.wrong(Place { line, column, width: 0 }, cause)
    }
}

fn list_places(node: &Node, places: &mut Vec<(u32, u32)>) {
    places.push((node.place.line, node.place.column));
    match &node.content {
        Content::List(items) => items.iter().for_each(|item| list_places(item, places)),
        Content::Map(entries) => entries.iter().for_each(|it| list_places(&it.value, places)),
        Content::Literal(_) | Content::Text(_) => {}
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let entries = value.as_object().into_iter().flat_map(|map| map.values());
    value.as_array().into_iter().flatten().chain(entries)
}

/// How many values this one is made of, itself included.
fn count(value: &Value) -> usize {
    1 + children(value).map(count).sum::<usize>()
}

/// The child, and how far after its parent it comes among the places.
fn child<'a>(value: &'a Value, step: &Segment) -> Option<(usize, &'a Value)> {
    let position = match step {
        Segment::Map { key } => value.as_object()?.keys().position(|it| it == key)?,
        Segment::Seq { index } => *index,
        _ => return None,
    };
    let skipped: usize = children(value).take(position).map(count).sum();
    Some((1 + skipped, children(value).nth(position)?))
}
