//! Reads one mapping of a policy, so that no key goes unnoticed.

use std::cell::RefCell;
use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use podsim_kube::yaml::{Content, Node, Place};
use podsim_kube::{Selector, suggest};
use serde::de::DeserializeOwned;

use super::Mistake;

/// What reading a policy has found so far.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub mistakes: Vec<Mistake>,
    /// What is allowed, and has no effect.
    pub warnings: Vec<Mistake>,
}

/// A mapping in a policy, such as a plugin's `args`.
///
/// Mistakes are gathered, not returned: a wrong value reads as absent, and the policy is then
/// refused. So is one with a key that nobody asked for.
#[derive(Debug)]
pub struct Args<'a> {
    node: Option<&'a Node>,
    place: Place,
    path: String,
    asked: RefCell<BTreeSet<&'static str>>,
    findings: &'a RefCell<Findings>,
}

impl<'a> Args<'a> {
    pub(super) fn root(node: &'a Node, findings: &'a RefCell<Findings>) -> Self {
        Self::new(Some(node), node.place, String::new(), findings)
    }

    fn new(
        node: Option<&'a Node>,
        place: Place,
        path: String,
        findings: &'a RefCell<Findings>,
    ) -> Self {
        if node.is_some_and(|node| !matches!(node.content, Content::Map(_))) {
            let mistake = Mistake::new(place, &path, "this must be a mapping");
            findings.borrow_mut().mistakes.push(mistake);
        }
        Self { node, place, path, asked: RefCell::default(), findings }
    }

    /// The value of `key`, unless it is absent, null or not a `T`.
    pub fn get<T: DeserializeOwned>(&self, key: &'static str) -> Option<T> {
        let value = serde_json::from_value(self.value(key)?.to_json());
        value.map_err(|error| self.complain(key, &error.to_string())).ok()
    }

    /// Like [`get`](Self::get), but its absence is a mistake.
    pub fn require<T: DeserializeOwned>(&self, key: &'static str) -> Option<T> {
        if !self.has(key) {
            self.complain(key, "this is required");
        }
        self.get(key)
    }

    /// The mapping under `key`; an empty one if there is none.
    pub fn section(&self, key: &'static str) -> Self {
        Self::new(self.value(key), self.place_of(key), self.path_of(key), self.findings)
    }

    /// Records a mistake at `key`.
    pub fn complain(&self, key: &str, problem: &str) {
        self.complain_at(self.place_of(key), key, problem);
    }

    /// Records that what `key` says is allowed, and does not do what it seems to.
    pub(crate) fn warn(&self, key: &str, problem: &str) {
        let warning = Mistake::new(self.place_of(key), &self.path_of(key), problem);
        self.findings.borrow_mut().warnings.push(warning);
    }

    pub(crate) fn has(&self, key: &'static str) -> bool {
        self.value(key).is_some()
    }

    pub(crate) fn flag(&self, key: &'static str) -> bool {
        self.get(key).unwrap_or(false)
    }

    pub(crate) fn list<T: DeserializeOwned>(&self, key: &'static str) -> Vec<T> {
        self.get(key).unwrap_or_default()
    }

    /// The mappings in the list under `key`.
    pub(crate) fn sections(&self, key: &'static str) -> Vec<Self> {
        let section = |(index, item): (usize, &'a Node)| {
            let path = format!("{}[{index}]", self.path_of(key));
            Self::new(Some(item), item.place, path, self.findings)
        };
        self.items(key).iter().enumerate().map(section).collect()
    }

    /// The word under `key`, which must be one of `allowed`. An empty one is absent.
    pub(crate) fn word<'w>(&self, key: &'static str, allowed: &[&'w str]) -> Option<&'w str> {
        let node = self.value(key).filter(|node| node.as_str() != Some(""))?;
        self.among(key, node, allowed)
    }

    /// The list under `key`, whose words must be among `allowed`.
    pub(crate) fn words<'w>(&self, key: &'static str, allowed: &[&'w str]) -> Vec<&'w str> {
        self.items(key).iter().filter_map(|item| self.among(key, item, allowed)).collect()
    }

    /// Two lists of which only one may be given.
    pub(crate) fn either(&self, keys: [&'static str; 2]) -> [Vec<String>; 2] {
        let lists = keys.map(|key| self.list(key));
        if lists.iter().all(|list| !list.is_empty()) {
            self.complain(keys[1], &format!("give this or `{}`, not both", keys[0]));
        }
        lists
    }

    /// A selector written as for `kubectl -l`.
    pub(crate) fn selector_text(&self, key: &'static str) -> Selector {
        let text: String = self.get(key).unwrap_or_default();
        text.parse::<Selector>().map_err(|e| self.complain(key, &e.to_string())).unwrap_or_default()
    }

    /// A selector written as `matchLabels` and `matchExpressions`.
    pub(crate) fn selector(&self, key: &'static str) -> Selector {
        let section = self.section(key);
        let expressions = section.sections("matchExpressions");
        let selector = LabelSelector {
            match_labels: section.get("matchLabels"),
            match_expressions: Some(expressions.iter().filter_map(Self::requirement).collect()),
        };
        let selector = Selector::try_from(&selector);
        selector.map_err(|error| self.complain(key, &error.to_string())).unwrap_or_default()
    }

    fn requirement(&self) -> Option<LabelSelectorRequirement> {
        let (key, operator) = (self.require("key"), self.require::<String>("operator"));
        let values: Vec<String> = self.list("values");
        match (operator.as_deref()?, values.is_empty()) {
            ("In" | "NotIn", true) => self.complain("values", "this operator needs values"),
            ("Exists" | "DoesNotExist", false) => {
                self.complain("values", "this operator takes no values");
            }
            _ => {}
        }
        Some(LabelSelectorRequirement { key: key?, operator: operator?, values: Some(values) })
    }

    fn among<'w>(&self, key: &str, node: &Node, allowed: &[&'w str]) -> Option<&'w str> {
        let word = node.as_str().map_or_else(|| node.to_json().to_string(), str::to_owned);
        let found = allowed.iter().copied().find(|allowed| *allowed == word);
        if found.is_none() {
            let problem = format!("`{word}` is not known here; {}", advice(&word, allowed));
            self.complain_at(node.place, key, &problem);
        }
        found
    }

    fn items(&self, key: &'static str) -> &'a [Node] {
        match self.value(key).map(|node| &node.content) {
            Some(Content::List(items)) => items,
            Some(_) => {
                self.complain(key, "this must be a list");
                &[]
            }
            None => &[],
        }
    }

    fn value(&self, key: &'static str) -> Option<&'a Node> {
        self.asked.borrow_mut().insert(key);
        self.node?.get(key).filter(|value| !value.is_null())
    }

    fn place_of(&self, key: &str) -> Place {
        self.node.and_then(|node| node.entry(key)).map_or(self.place, |entry| entry.place)
    }

    fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    fn complain_at(&self, place: Place, key: &str, problem: &str) {
        self.findings.borrow_mut().mistakes.push(Mistake::new(place, &self.path_of(key), problem));
    }
}

/// Only once the reader is done is it known which keys it never asked for.
impl Drop for Args<'_> {
    fn drop(&mut self) {
        let Some(Node { content: Content::Map(entries), .. }) = self.node else { return };
        let known = Vec::from_iter(self.asked.take());
        for entry in entries.iter().filter(|entry| !known.contains(&entry.key.as_str())) {
            self.complain(&entry.key, &format!("unknown key; {}", advice(&entry.key, &known)));
        }
    }
}

fn advice(word: &str, known: &[&str]) -> String {
    match suggest(word, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "nothing belongs here".to_owned(),
        None => format!("the choices are {}", known.join(", ")),
    }
}
