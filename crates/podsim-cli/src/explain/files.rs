//! Reads what `kubectl get -o yaml` or `-o json` wrote.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{Event, EventSeries};
use k8s_openapi::api::events::v1 as events;
use podsim_kube::yaml::{self, Content, Node};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::snapshot::Snapshot;
use crate::terminal;

const HOW: &str = "give the output of `kubectl get pods,events,nodes -o yaml`";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {file}")]
    Open { file: String, source: io::Error },
    #[error("{file}:{}: {}", mistake.line, mistake.cause)]
    Content { file: String, mistake: Mistake },
    #[error("the input holds no pod, only {0}; {HOW}")]
    NoPods(String),
}

#[derive(Debug)]
pub struct Mistake {
    line: u32,
    cause: String,
}

impl Mistake {
    fn at(node: &Node, cause: String) -> Self {
        Self { line: node.place.line, cause }
    }
}

pub fn read(paths: &[PathBuf]) -> Result<Snapshot, Error> {
    let mut dump = Dump::default();
    for path in paths {
        let (file, bytes) = read_bytes(path);
        match bytes {
            Ok(bytes) => {
                dump.add_file(&bytes).map_err(|mistake| Error::Content { file, mistake })?
            }
            Err(source) => return Err(Error::Open { file, source }),
        }
    }
    let Dump { snapshot, kinds } = dump;
    if snapshot.pods.is_empty() && !kinds.is_empty() {
        return Err(Error::NoPods(Vec::from_iter(kinds).join(", ")));
    }
    // A dump may hold only some nodes, so it cannot show that one is gone.
    let missing = snapshot.unknown_nodes();
    if !snapshot.nodes.is_empty() && !missing.is_empty() {
        terminal::warning(&format!(
            "pods are bound to nodes that the input lacks, and that may be gone: {}",
            missing.join(", ")
        ));
    }
    Ok(snapshot)
}

fn read_bytes(path: &Path) -> (String, io::Result<Vec<u8>>) {
    if path == Path::new("-") {
        return ("<stdin>".to_owned(), yaml::read_bounded(io::stdin(), yaml::MAX_BYTES));
    }
    let bytes = File::open(path).and_then(|file| yaml::read_bounded(file, yaml::MAX_BYTES));
    (path.display().to_string(), bytes)
}

#[derive(Default)]
struct Dump {
    snapshot: Snapshot,
    kinds: BTreeSet<String>,
}

impl Dump {
    fn add_file(&mut self, bytes: &[u8]) -> Result<(), Mistake> {
        let documents = yaml::read(bytes)
            .map_err(|error| Mistake { line: error.place.line, cause: error.cause.to_string() })?;
        if documents.is_empty() {
            return Err(Mistake { line: 1, cause: format!("the input is empty; {HOW}") });
        }
        for document in documents {
            // Of two objects with nothing between them, the first would be lost.
            if let Some(again) = document.duplicates.iter().find(|again| again.key == "kind") {
                let cause = "`kind` is given twice; put a line of `---` between two objects".into();
                return Err(Mistake { line: again.place.line, cause });
            }
            self.add_document(document.root)?;
        }
        Ok(())
    }

    fn add_document(&mut self, root: Node) -> Result<(), Mistake> {
        let objects = match root.content {
            // As from `jq .items`.
            Content::List(items) => items.into_iter().flat_map(Node::into_objects).collect(),
            _ => root.into_objects(),
        };
        objects.iter().try_for_each(|object| self.add_object(object))
    }

    fn add_object(&mut self, object: &Node) -> Result<(), Mistake> {
        let field = |key| object.get(key).and_then(Node::as_str);
        let Some(kind) = field("kind") else {
            let cause = format!("this is not a Kubernetes object, as it has no `kind`; {HOW}");
            return Err(Mistake::at(object, cause));
        };
        // Other groups have kinds of the same names.
        let group = field("apiVersion").and_then(|v| v.split_once('/')).map_or("", |(g, _)| g);
        match (group, kind) {
            ("", "Pod") => self.snapshot.pods.push(decode(object)?),
            ("", "Node") => self.snapshot.add_node(decode(object)?),
            ("", "Event") => self.snapshot.add_event(decode(object)?),
            ("events.k8s.io", "Event") => self.snapshot.add_event(as_core(decode(object)?)),
            ("", _) => check_passed_over(object, kind)?,
            _ => {}
        }
        self.kinds.insert(kind.to_owned());
        Ok(())
    }
}

/// Other kinds are of no concern, unless they hide something that is.
fn check_passed_over(object: &Node, kind: &str) -> Result<(), Mistake> {
    let meant = ["Pod", "Node", "Event"].into_iter().find(|known| known.eq_ignore_ascii_case(kind));
    let cause = match meant {
        Some(meant) => format!("no kind is named `{kind}`; write `{meant}`"),
        None if kind.ends_with("List") => format!("the `items` of a {kind} must be a list"),
        None if object.get("items").is_some() => {
            format!("this has `items`, so its kind must be `List` and not `{kind}`")
        }
        None => return Ok(()),
    };
    Err(Mistake::at(object, cause))
}

fn decode<K: DeserializeOwned + k8s_openapi::Resource>(object: &Node) -> Result<K, Mistake> {
    serde_path_to_error::deserialize(object.to_json()).map_err(|error| {
        let field =
            error.path().iter().try_fold(object, |node, step| child(node, step).ok_or(node));
        let (Ok(field) | Err(field)) = field;
        Mistake::at(
            field,
            format!("`{}` of this {} is wrong: {}", error.path(), K::KIND, error.inner()),
        )
    })
}

fn child<'a>(node: &'a Node, step: &Segment) -> Option<&'a Node> {
    match (step, &node.content) {
        (Segment::Map { key }, _) => node.get(key),
        (Segment::Seq { index }, Content::List(items)) => items.get(*index),
        _ => None,
    }
}

/// The two Event APIs serve the same objects under other field names.
fn as_core(event: events::Event) -> Event {
    Event {
        metadata: event.metadata,
        involved_object: event.regarding.unwrap_or_default(),
        reason: event.reason,
        message: event.note,
        source: event.deprecated_source,
        reporting_component: event.reporting_controller,
        type_: event.type_,
        event_time: event.event_time,
        first_timestamp: event.deprecated_first_timestamp,
        last_timestamp: event.deprecated_last_timestamp,
        count: event.deprecated_count,
        series: event.series.map(|series| EventSeries {
            count: Some(series.count),
            last_observed_time: Some(series.last_observed_time),
        }),
        ..Event::default()
    }
}
