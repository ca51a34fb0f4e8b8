//! The refusal of an apply that would change what others own.

use std::fmt;

use super::{
    element,
    entries::{Entries, Identity},
    set::{self, Tree},
};
use crate::{ApiError, FieldError};

/// Each manager's contested paths, by manager.
pub(super) struct Conflicts<'a>(Vec<(Identity<'a>, Vec<String>)>);

impl<'a> Conflicts<'a> {
    pub(super) fn over(written: &Tree, others: &'a Entries) -> Self {
        let contested = others
            .0
            .iter()
            .map(|entry| (entry.identity(), set::intersection(&entry.fields, written)));
        let mut conflicts: Vec<_> = contested
            .filter(|(_, set)| !set.is_empty())
            .map(|(owner, set)| (owner, element::paths(&set)))
            .collect();
        // The real server sorts identities as JSON, which puts a subresource before none.
        conflicts.sort_by_key(|(it, _)| {
            (it.name, it.updated_at_version, it.subresource.is_empty(), it.subresource)
        });
        Self(conflicts)
    }

    pub(super) fn into_result(self) -> Result<(), ApiError> {
        let each =
            self.0.iter().flat_map(|(owner, paths)| paths.iter().map(move |path| (owner, path)));
        let causes: Vec<_> = each
            .map(|(owner, path)| FieldError {
                reason: "FieldManagerConflict",
                message: format!("conflict with {owner}"),
                field: path.clone(),
            })
            .collect();
        let summary = match causes.as_slice() {
            [] => return Ok(()),
            [only] => format!("1 conflict: {}: {}", only.message, only.field),
            _ => {
                let lists = self.0.iter().map(|(owner, paths)| {
                    format!("conflicts with {owner}:\n- {}", paths.join("\n- "))
                });
                format!("{} conflicts: {}", causes.len(), lists.collect::<Vec<_>>().join("\n"))
            }
        };
        let error = ApiError::new(409, "Conflict", format!("Apply failed with {summary}"));
        Err(causes.into_iter().fold(error, ApiError::caused_by))
    }
}

impl fmt::Display for Identity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name)?;
        if !self.subresource.is_empty() {
            write!(f, " with subresource {:?}", self.subresource)?;
        }
        self.updated_at_version.map_or(Ok(()), |version| write!(f, " using {version}"))
    }
}
