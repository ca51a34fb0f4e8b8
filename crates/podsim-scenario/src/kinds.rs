//! Advice for a kind that the cluster does not have.

use std::sync::Arc;

use podsim_apiserver::{Kinds, Resource};
use serde_json::Value;

/// One version of one kind of object.
pub type Kind = Arc<Resource>;

pub(crate) fn of_manifest<'a>(kinds: &'a Kinds, manifest: &Value) -> Option<&'a Kind> {
    kinds.of_type(manifest["apiVersion"].as_str()?, manifest["kind"].as_str()?)
}

/// Advice for a word that names none of `kinds`.
pub(crate) fn advice(kinds: &Kinds, word: &str) -> String {
    match podsim_kube::suggest(word, kinds.iter().flat_map(|kind| kind.names())) {
        Some(closest) => format!("did you mean `{closest}`?"),
        None => "a custom kind needs its CustomResourceDefinition applied first".to_owned(),
    }
}

/// Advice for a manifest whose `kind` is `name`, and that is of none of `kinds`.
pub(crate) fn manifest_advice(kinds: &Kinds, name: &str) -> String {
    let closest = podsim_kube::suggest(name, kinds.iter().map(|it| it.kind.as_str()));
    match kinds.iter().find(|it| Some(it.kind.as_str()) == closest) {
        Some(it) => format!("did you mean `apiVersion: {}`, `kind: {}`?", it.api_version, it.kind),
        None => advice(kinds, name),
    }
}
