//! Holds manifests and partial objects to the schemas of the built-in kinds.

use podsim_apiserver::{Misfit, ResourceId, misfits};

use super::cursor::Cursor;
use crate::Diagnostic;
use crate::kinds::Kind;
use podsim_kube::alternatives;

/// Notes each field that the kind does not have, and each value of the wrong type.
pub(super) fn check(at: Cursor<'_>, api_version: &str, kind: &str) {
    let mut misfits = misfits(api_version, kind, at.node);
    // The server refuses those in its own words.
    misfits.retain(|misfit| !matches!(misfit, Misfit::UnknownWord { .. }));
    note(at, kind, misfits);
}

/// As [`check`], for the partial object of a `match`, which no server ever sees.
pub(super) fn check_partial(at: Cursor<'_>, kind: &Kind) {
    let mut misfits = misfits(&kind.api_version, &kind.kind, at.node);
    // It has a message of its own, which the key `phase` shares.
    let phase = at.node.get("status").and_then(|status| status.get("phase"));
    misfits.retain(|it| !matches!(it, Misfit::UnknownWord { node, .. } if Some(*node) == phase));
    note(at, &kind.kind, misfits);
    if let Some(entry) = at.node.entry("stringData").filter(|_| kind.id == ResourceId::SECRETS) {
        let error =
            Diagnostic::error(at.file.origin(entry.place), "no stored Secret has `stringData`");
        at.file.note(error.help("the server moves it to `data`, in base64"));
    }
}

fn note(at: Cursor<'_>, kind: &str, misfits: Vec<Misfit<'_>>) {
    for misfit in misfits {
        match misfit {
            Misfit::UnknownWord { node, known } => {
                at.file
                    .cursor(node)
                    .word(&format!("a value that this field of a {kind} can have"), &known);
            }
            Misfit::UnknownField { entry, known } => {
                let message = format!("unknown field `{}` in this {kind}", entry.key);
                let error = Diagnostic::error(at.file.origin(entry.place), message);
                at.file
                    .note(error.help(alternatives(&entry.key, known.iter().map(String::as_str))));
            }
            Misfit::Unquoted { node } => {
                let read = match at.file.source.is_secret(node.place) {
                    true => "something else".to_owned(),
                    false => node.to_json().to_string(),
                };
                let message = format!("this field of a {kind} is text, but YAML reads {read} here");
                at.file.cursor(node).advise::<()>(message, "put it in quotes");
            }
            Misfit::WrongType { node, wanted } => drop(at.file.cursor(node).expected::<()>(wanted)),
        }
    }
}
