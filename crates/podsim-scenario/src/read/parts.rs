//! Reads the parts of a scenario that a test in Rust gives as text.

use std::path::Path;

use super::{Cursor, Loaded, Mistakes, Reader, files, read_document};
use crate::{Diagnostic, Kind, Origin, Registry, Scenario};

/// Reads a mapping with `namespace`, `nodes`, `behaviors` and `disable`. The scenario has no steps.
pub fn parse_cluster(text: &str) -> Result<Loaded, Mistakes> {
    parse_part("the cluster", text, |_, at| {
        let fields = at.fields("a cluster", &["namespace", "nodes", "behaviors", "disable"])?;
        Some(super::cluster_of(&fields))
    })
}

/// Reads a list of steps for a running cluster with these kinds and controllers.
pub(crate) fn parse_steps(
    text: &str,
    kinds: Vec<Kind>,
    controllers: Vec<String>,
) -> Result<Loaded, Mistakes> {
    parse_part("the steps", text, |reader, at| {
        reader.kinds.borrow_mut().0 = kinds;
        reader.controllers = controllers;
        Some(Scenario { steps: reader.steps(at)?, ..Scenario::default() })
    })
}

fn parse_part(
    name: &str,
    text: &str,
    read: impl FnOnce(&mut Reader<'_>, Cursor<'_>) -> Option<Scenario>,
) -> Result<Loaded, Mistakes> {
    let (source, documents) = files::parse(Path::new(name), text.as_bytes())?;
    match <[_; 1]>::try_from(documents) {
        Ok([document]) => read_document(source, document, &Registry::default(), read),
        Err(_) => {
            let message = format!("{name} must be one YAML document");
            Err(Diagnostic::error(Origin::default(), message).into())
        }
    }
}
