//! Holds manifests and partial objects to the schemas of the built-in kinds.

use podsim_apiserver::{ApiServer, Misfit, misfits};

use super::cursor::Cursor;
use crate::Diagnostic;
use crate::diagnostic::alternatives;
use crate::kinds::Kind;

pub(super) fn is_built_in(kind: &Kind) -> bool {
    ApiServer::built_in_resources().iter().any(|resource| resource.id == kind.id)
}

/// Notes each field that the kind does not have, and each value of the wrong type.
pub(super) fn check(at: Cursor<'_>, api_version: &str, kind: &str) {
    for misfit in misfits(api_version, kind, at.node) {
        match misfit {
            Misfit::UnknownField { entry, known } => {
                let message = format!("unknown field `{}` in this {kind}", entry.key);
                let error = Diagnostic::error(at.file.origin(entry.place), message);
                at.file
                    .note(error.help(alternatives(&entry.key, known.iter().map(String::as_str))));
            }
            Misfit::Unquoted { node } => {
                let message = format!(
                    "this field of a {kind} is text, but YAML reads {} here",
                    node.to_json()
                );
                at.file.cursor(node).advise::<()>(message, "put it in quotes");
            }
            Misfit::WrongType { node, wanted } => drop(at.file.cursor(node).expected::<()>(wanted)),
        }
    }
}
