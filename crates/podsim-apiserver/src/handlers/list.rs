//! Gets and lists. The pages of one list all show the revision of the first.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Handler;
use crate::{
    Answer, ApiError, FieldError, ListOptions, Object,
    json::Json,
    store::{self, Store},
};

const OLD_VERSION: &str = "The resourceVersion for the provided list is too old.";
const OLD_TOKEN: &str = "The provided continue parameter is too old to display a consistent list \
                         result. You can start a new list without the continue parameter.";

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

impl Handler<'_> {
    pub(super) async fn get(&self, asked: Option<u64>) -> Result<Answer, ApiError> {
        let target = &self.target;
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
        Ok(Answer::Object(self.present(object.ok_or_else(|| target.not_found())?).await?))
    }

    pub(super) async fn list(&self, mut options: ListOptions) -> Result<Answer, ApiError> {
        let ListOptions { resource_version: asked, limit, is_exact, .. } = options;
        let token = options.continue_token.take();
        let selection = self.selection(options)?;
        if token.is_some() && asked.is_some_and(|version| version > 0) {
            let message = "specifying resource version is not allowed when using continue";
            return Err(ApiError::bad_request(message));
        }
        let continuation = token.as_deref().map(Continuation::read).transpose()?;
        // A cache answers "any version" in one piece; an exact version with a limit is an older way to ask for a snapshot.
        let limit = limit.filter(|_| asked != Some(0) || continuation.is_some());
        let is_exact = is_exact.unwrap_or(limit.is_some());
        let exact = continuation.as_ref().map(|from| from.revision).or(asked.filter(|_| is_exact));
        let (revision, objects) = self.snapshot(asked, exact).await.map_err(|mut error| {
            if error.code == 410 && continuation.is_some() {
                error.message = OLD_TOKEN.to_owned();
            }
            error
        })?;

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
        Ok(self.presenter().list(page, metadata))
    }

    /// The collection, or the request's namespace of it, and the revision that it shows.
    pub(super) async fn snapshot(
        &self,
        asked: Option<u64>,
        exact: Option<u64>,
    ) -> Result<(u64, Vec<Arc<Object>>), ApiError> {
        let (revision, mut objects) = self.stored_snapshot(asked, exact)?;
        self.conversion.to_served(&self.target.resource, &mut objects).await?;
        Ok((revision, objects))
    }

    fn stored_snapshot(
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
        let objects = store.list_at(&self.target.resource.stored_as, self.namespace(), revision);
        Ok((revision, objects.map_err(|_| ApiError::new(410, "Expired", OLD_VERSION))?))
    }

    /// What a lagging handle shows, if the request lets it and the history reaches that far.
    fn stale_snapshot(&self, store: &Store, asked: Option<u64>) -> Option<(u64, Vec<Arc<Object>>)> {
        let revision = self.caller.as_of?.max(asked?).min(store.revision());
        Some((
            revision,
            store.list_at(&self.target.resource.stored_as, self.namespace(), revision).ok()?,
        ))
    }

    fn namespace(&self) -> Option<&str> {
        Some(self.target.namespace).filter(|namespace| !namespace.is_empty())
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
