//! Reads what `kubectl get -o yaml` or `-o json` wrote.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use podsim_kube::yaml::{self, Content, Node};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {file}")]
    Open { file: String, source: io::Error },
    #[error("{file}:{}: {}", mistake.line, mistake.cause)]
    Content { file: String, mistake: Mistake },
}

#[derive(Debug)]
pub struct Mistake {
    line: u32,
    cause: String,
}

impl Mistake {
    pub fn at(node: &Node, cause: String) -> Self {
        Self { line: node.place.line, cause }
    }
}

/// One object of a dump.
pub struct Item<'a> {
    /// Its API group. Other groups have kinds of the same names as the core one.
    pub group: &'a str,
    pub kind: &'a str,
    pub object: &'a Node,
}

/// Shows `visit` each object of the files. `how` says how to make such a file.
pub fn read(
    paths: &[PathBuf],
    how: &str,
    mut visit: impl FnMut(Item<'_>) -> Result<(), Mistake>,
) -> Result<(), Error> {
    paths.iter().try_for_each(|path| {
        let (file, bytes) = read_file(path)?;
        let visited = objects(&bytes, how)
            .and_then(|objects| objects.iter().try_for_each(|object| visit(item(object, how)?)));
        visited.map_err(|mistake| Error::Content { file, mistake })
    })
}

/// The name to show for a file, or for `-`, and what it holds.
pub fn read_file(path: &Path) -> Result<(String, Vec<u8>), Error> {
    let (file, bytes) = if path == Path::new("-") {
        ("<stdin>".to_owned(), yaml::read_bounded(io::stdin(), yaml::MAX_BYTES))
    } else {
        let bytes = File::open(path).and_then(|file| yaml::read_bounded(file, yaml::MAX_BYTES));
        (path.display().to_string(), bytes)
    };
    match bytes {
        Ok(bytes) => Ok((file, bytes)),
        Err(source) => Err(Error::Open { file, source }),
    }
}

fn objects(bytes: &[u8], how: &str) -> Result<Vec<Node>, Mistake> {
    let documents = yaml::read(bytes)
        .map_err(|error| Mistake { line: error.place.line, cause: error.cause.to_string() })?;
    if documents.is_empty() {
        return Err(Mistake { line: 1, cause: format!("the input is empty; {how}") });
    }
    let mut objects = Vec::new();
    for document in documents {
        // Of two objects with nothing between them, the first would be lost.
        if let Some(again) = document.duplicates.iter().find(|again| again.key == "kind") {
            let cause = "`kind` is given twice; put a line of `---` between two objects".into();
            return Err(Mistake { line: again.place.line, cause });
        }
        let root = document.root;
        match root.content {
            // As from `jq .items`.
            Content::List(items) => objects.extend(items.into_iter().flat_map(Node::into_objects)),
            _ => objects.extend(root.into_objects()),
        }
    }
    Ok(objects)
}

fn item<'a>(object: &'a Node, how: &str) -> Result<Item<'a>, Mistake> {
    let field = |key| object.get(key).and_then(Node::as_str);
    let Some(kind) = field("kind") else {
        let cause = format!("this is not a Kubernetes object, as it has no `kind`; {how}");
        return Err(Mistake::at(object, cause));
    };
    let group = field("apiVersion").and_then(|v| v.split_once('/')).map_or("", |(g, _)| g);
    if group.is_empty() && !READ_KINDS.contains(&kind) {
        check_passed_over(object, kind)?;
    }
    Ok(Item { group, kind, object })
}

const READ_KINDS: [&str; 3] = ["Pod", "Node", "Event"];

/// Other kinds are of no concern, unless they hide something that is.
fn check_passed_over(object: &Node, kind: &str) -> Result<(), Mistake> {
    let meant = READ_KINDS.into_iter().find(|known| known.eq_ignore_ascii_case(kind));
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

pub fn decode<K: DeserializeOwned + k8s_openapi::Resource>(object: &Node) -> Result<K, Mistake> {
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
