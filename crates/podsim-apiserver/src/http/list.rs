//! Gets and lists. The pages of one list all show the revision of the first.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Request, Response, query::check_options};
use crate::{
    ApiError, FieldError, Object,
    json::Json,
    store::{self, Store},
};

/// Where the next page starts.
#[derive(Serialize, Deserialize)]
struct Continuation {
    revision: u64,
    after: String,
}

impl Continuation {
    fn read(token: &str) -> Result<Self, ApiError> {
        let invalid = |cause: &dyn std::fmt::Display| {
            ApiError::bad_request(format!(
                "invalid continue token: continue key is not valid: {cause}"
            ))
        };
        let json = BASE64_URL_SAFE_NO_PAD.decode(token).map_err(|error| invalid(&error))?;
        serde_json::from_slice(&json).map_err(|error| invalid(&error))
    }

    fn token(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(json!(self).to_string())
    }
}

impl Request<'_> {
    pub(super) fn get(&self) -> Result<Response, ApiError> {
        let target = &self.target;
        let asked = self.query.resource_version()?;
        let object = {
            let store = &self.server.state().store;
            check_reached(store, asked)?;
            match self.stale_snapshot(store, asked) {
                Some((_, objects)) => {
                    objects.into_iter().find(|object| object.meta.name == target.name)
                }
                None => {
                    store.get(&target.resource.stored_as, target.namespace, target.name).cloned()
                }
            }
        };
        self.with_object(
            200,
            &object.ok_or_else(|| ApiError::not_found(&target.resource.id, target.name))?,
        )
    }

    pub(super) fn list(&self) -> Result<Response, ApiError> {
        let selection = self.selection()?;
        let asked = self.query.resource_version()?;
        let limit = self.query.limit()?;
        check_options("ListOptions", self.list_option_errors())?;
        let continuation = self.continuation(asked)?;
        // A cache answers "any version" in one piece; an exact version with a limit is an older way to ask for a snapshot.
        let limit = limit.filter(|_| asked != Some(0) || continuation.is_some());
        let is_exact = matches!(
            (self.query.text("resourceVersionMatch"), limit),
            ("Exact", _) | ("", Some(_))
        );
        let exact = continuation.as_ref().map(|from| from.revision).or(asked.filter(|_| is_exact));
        let (revision, objects) = self.snapshot(asked, exact)?;

        let key = |object: &Object| store::key(&object.meta.namespace, &object.meta.name);
        let start = continuation
            .map_or(0, |from| objects.partition_point(|object| key(object) <= from.after));
        let mut rest = objects[start..].iter();
        let page: Vec<_> = rest
            .by_ref()
            .filter(|object| selection.matches(object))
            .take(limit.unwrap_or(usize::MAX))
            .cloned()
            .collect();
        let mut metadata = json!({"resourceVersion": revision.to_string()});
        if let (Some(last), remaining @ 1..) =
            (page.last().filter(|_| !selection.is_one_object()), rest.len())
        {
            metadata.set("continue", Continuation { revision, after: key(last) }.token());
            metadata.set("remainingItemCount", (!selection.has_selectors()).then_some(remaining));
        }
        Ok(self.with_json(200, self.presenter()?.list(&page, metadata, self.server.clock().now())))
    }

    fn continuation(&self, asked: Option<u64>) -> Result<Option<Continuation>, ApiError> {
        match self.query.text("continue") {
            "" => Ok(None),
            _ if asked.is_some_and(|version| version > 0) => Err(ApiError::bad_request(
                "specifying resource version is not allowed when using continue",
            )),
            token => Continuation::read(token).map(Some),
        }
    }

    /// The collection, or the request's namespace of it, and the revision that it shows.
    pub(super) fn snapshot(
        &self,
        asked: Option<u64>,
        exact: Option<u64>,
    ) -> Result<(u64, Vec<Arc<Object>>), ApiError> {
        let store = &self.server.state().store;
        check_reached(store, asked.max(exact))?;
        if let Some(stale) = self.stale_snapshot(store, asked).filter(|_| exact.is_none()) {
            return Ok(stale);
        }
        let revision = exact.unwrap_or(store.revision());
        let objects = store.list_at(&self.target.resource.stored_as, self.namespace(), revision).map_err(|_| {
            let what = match self.query.text("continue") {
                "" => "The resourceVersion for the provided list is too old.",
                _ => {
                    "The provided continue parameter is too old to display a consistent list result. You can start a \
                     new list without the continue parameter."
                }
            };
            ApiError::new(410, "Expired", what)
        })?;
        Ok((revision, objects))
    }

    /// What a lagging handle shows, if the request lets it and the history reaches that far.
    fn stale_snapshot(&self, store: &Store, asked: Option<u64>) -> Option<(u64, Vec<Arc<Object>>)> {
        let revision = self.server.caller.as_of?.max(asked?).min(store.revision());
        Some((
            revision,
            store.list_at(&self.target.resource.stored_as, self.namespace(), revision).ok()?,
        ))
    }

    fn namespace(&self) -> Option<&str> {
        Some(self.target.namespace).filter(|namespace| !namespace.is_empty())
    }

    fn list_option_errors(&self) -> Vec<FieldError> {
        const MATCH: &str = "resourceVersionMatch";
        let (version, matching) = (self.query.text("resourceVersion"), self.query.text(MATCH));
        let mut errors = Vec::new();
        if !matching.is_empty() {
            if version.is_empty() {
                errors.push(FieldError::forbidden(
                    MATCH,
                    "resourceVersionMatch is forbidden unless resourceVersion is provided",
                ));
            }
            if !self.query.text("continue").is_empty() {
                errors.push(FieldError::forbidden(
                    MATCH,
                    "resourceVersionMatch is forbidden when continue is provided",
                ));
            }
            if !matches!(matching, "Exact" | "NotOlderThan") {
                errors.push(FieldError::unsupported(
                    MATCH,
                    matching,
                    &["Exact", "NotOlderThan", ""],
                ));
            }
            if matching == "Exact" && version == "0" {
                errors.push(FieldError::forbidden(
                    MATCH,
                    r#"resourceVersionMatch "exact" is forbidden for resourceVersion "0""#,
                ));
            }
        }
        if self.query.get("sendInitialEvents").is_some() {
            errors.push(FieldError::forbidden(
                "sendInitialEvents",
                "sendInitialEvents is forbidden for list",
            ));
        }
        errors
    }
}

/// Refuses a resourceVersion from the future.
fn check_reached(store: &Store, asked: Option<u64>) -> Result<(), ApiError> {
    let Some(asked) = asked.filter(|asked| *asked > store.revision()) else { return Ok(()) };
    let message =
        format!("Timeout: Too large resource version: {asked}, current: {}", store.revision());
    let cause = FieldError {
        reason: "ResourceVersionTooLarge",
        message: "Too large resource version".into(),
        field: String::new(),
    };
    Err(ApiError::new(504, "Timeout", message).caused_by(cause).retry_after(1))
}
