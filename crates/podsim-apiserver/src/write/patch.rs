//! The four kinds of patch.

use serde_json::Value;

use super::{Attempt, ServedTarget, View, Write, current::Current, view::Undecodable};
use crate::{
    Answer, ApiError, FieldError, Patch, Subresource, fields,
    json::{DEEPEST, Json},
    schema, strategic,
};

const MOST_OPERATIONS: usize = 10_000;
const DECODING: &str = "error decoding patch: ";
const OBJECT: &str = "map[string]interface {}";

fn may_touch_managed_fields(patch: &Patch) -> bool {
    let reaches = |path: &Value| {
        path.as_str().is_some_and(|path| {
            matches!(path, "" | "/metadata") || path.starts_with("/metadata/managedFields")
        })
    };
    match patch {
        Patch::Json(steps) => {
            steps.items().iter().any(|it| reaches(&it["path"]) || reaches(&it["from"]))
        }
        // A directive has the field's name at its end.
        Patch::Merge(patch) | Patch::Strategic(patch) => {
            patch["metadata"].entries().any(|(key, _)| key.ends_with("managedFields"))
        }
        Patch::Apply { .. } => true,
    }
}

impl Write<'_> {
    pub async fn patch(&mut self, target: &ServedTarget<'_>, patch: Patch) -> Attempt<Answer> {
        let mut current = self.read(target).await?;
        if may_touch_managed_fields(&patch) {
            current.iter_mut().for_each(Current::parse_entries);
        }
        match (patch, current) {
            (Patch::Apply { config, force }, current) => {
                let object = self.applied(target, current.as_ref(), config, force)?;
                let stored = self.admit_and_commit(target, current.as_ref(), object.into()).await?;
                Ok(if current.is_some() { Answer::Object(stored) } else { Answer::Created(stored) })
            }
            (patch, Some(current)) => {
                let object = self.patched(target, &current, patch)?;
                self.update(target, current, object).await.map(Answer::Object)
            }
            (_, None) => Err(target.not_found().into()),
        }
    }

    fn patched(
        &mut self,
        target: &ServedTarget<'_>,
        current: &Current,
        patch: Patch,
    ) -> Result<Value, ApiError> {
        let shows_entries = !current.value["metadata"]["managedFields"].is_null();
        let view = View::of(target);
        let schema = view.schema()?;
        let mut object = current.shown(target)?;
        let is_strategic = matches!(patch, Patch::Strategic(_));
        match patch {
            Patch::Json(operations) => apply_operations(&mut object, operations)?,
            Patch::Merge(mut patch) if patch.is_object() => {
                drop_nulls_within_lists(&mut patch);
                json_patch::merge(&mut object, &patch);
            }
            Patch::Strategic(patch) if patch.is_object() || patch.is_null() => {
                strategic::apply(&mut object, patch, &schema)?
            }
            Patch::Merge(Value::Null) => return Err(ApiError::bad_request("Invalid JSON Patch")),
            Patch::Merge(other) => return Err(undecodable_patch(DECODING, &other, OBJECT)),
            Patch::Strategic(other) | Patch::Apply { config: other, .. } => {
                return Err(undecodable_patch("", &other, OBJECT));
            }
        }

        // Decoding changes the object, and a refusal quotes it as it was.
        let undecoded = serde_json::to_vec(&object).unwrap_or_default();
        let invalid = |cause: &str| {
            let mut patched: Value = serde_json::from_slice(&undecoded).unwrap_or_default();
            if let Some(metadata) =
                patched.get_mut("metadata").filter(|it| !shows_entries && it.is_object())
            {
                metadata.set("managedFields", current.stored.managed_fields());
            }
            let patched = schema::go::to_json(&patched);
            ApiError::invalid("", "", "", vec![FieldError::invalid("patch", &patched, cause)])
        };
        view.check_type(&mut object).map_err(|error| invalid(&error.message))?;
        self.decode(&view, &schema, &mut object).map_err(|cause| match cause {
            Undecodable::Malformed(error) if is_strategic => invalid(&error.converting()),
            other => invalid(&other.to_string()),
        })?;
        view.default(&mut object);
        target.claim(&mut object)?;
        Ok(object)
    }

    fn applied(
        &mut self,
        target: &ServedTarget<'_>,
        current: Option<&Current>,
        config: Value,
        force: bool,
    ) -> Result<Value, ApiError> {
        if current.is_none() && target.subresource.is_some() {
            return Err(target.not_found());
        }
        let view = View::of(target);
        check_applied_type(&view, &config)?;
        let schema = view.schema()?;
        let live = current.map(|current| current.shown(target)).transpose()?;
        let manager = self.manager(target, &view);
        let apply = |config| fields::apply(live.as_ref(), config, &schema, &manager, force);
        let mut object = match &live {
            Some(live)
                if target.resource.is_custom && target.subresource == Some(Subresource::Scale) =>
            {
                super::scale::apply_to_custom(live, config, apply)?
            }
            _ => apply(config)?,
        };
        self.decode(&view, &schema, &mut object).map_err(ApiError::bad_request)?;
        view.resource.iter().for_each(|resource| resource.strategy.default_applied(&mut object));
        target.claim(&mut object)?;
        if current.is_none() {
            let uid = object["metadata"]["uid"].text();
            if !uid.is_empty() {
                let cause = format!(
                    "uid mismatch: the provided object specified UID {uid}, and no existing object was found"
                );
                return Err(ApiError::conflict(&target.resource.id, target.name, cause));
            }
            object["metadata"].remove("resourceVersion");
        }
        Ok(object)
    }
}

fn check_applied_type(view: &View<'_>, config: &Value) -> Result<(), ApiError> {
    if !config.is_object() && !config.is_null() {
        let context = "error decoding YAML: error unmarshaling JSON: while decoding JSON: ";
        return Err(undecodable_patch(context, config, OBJECT));
    }
    let (api_version, kind) = (config["apiVersion"].text(), config["kind"].text());
    if api_version == view.api_version && kind == view.kind {
        return Ok(());
    }
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    Err(ApiError::bad_request(format!("invalid object type: {group}/{version}, Kind={kind}")))
}

/// The RFC takes a merge patch's lists as they are. Kubernetes drops the null keys within them.
fn drop_nulls_within_lists(patch: &mut Value) {
    match patch {
        Value::Object(entries) => entries.values_mut().for_each(drop_nulls_within_lists),
        other => strategic::drop_nulls(other),
    }
}

fn apply_operations(object: &mut Value, operations: Value) -> Result<(), ApiError> {
    let Some(count) = operations.as_array().map(Vec::len) else {
        return Err(undecodable_patch(DECODING, &operations, "[]handlers.jsonPatchOp"));
    };
    if count > MOST_OPERATIONS {
        return Err(ApiError::too_large(format!(
            "The allowed maximum operations in a JSON patch is {MOST_OPERATIONS}, got {count}"
        )));
    }

    let operations: json_patch::Patch =
        serde_json::from_value(operations).map_err(|_| ApiError::rejected())?;
    let mut copied = 0;
    for operation in operations.0 {
        let operation = lenient(operation, object);
        if let json_patch::PatchOperation::Copy(copy) = &operation {
            // Each copy can double the object.
            copied += object.pointer(copy.from.as_str()).map_or(0, |value| value.to_string().len());
        }
        let path = operation.path().to_buf();
        if copied > crate::MAX_BODY_BYTES || json_patch::patch_unsafe(object, &[operation]).is_err()
        {
            return Err(ApiError::rejected());
        }
        if object
            .pointer(path.as_str())
            .is_some_and(|placed| path.count() + placed.depth() > DEEPEST)
        {
            return Err(ApiError::rejected());
        }
    }
    Ok(())
}

/// Kubernetes departs from the RFC where the last key of a path is missing: `replace` adds it, and
/// `test` and `copy` see null.
fn lenient(operation: json_patch::PatchOperation, object: &Value) -> json_patch::PatchOperation {
    use json_patch::{AddOperation, PatchOperation as Op, TestOperation};
    let path = match &operation {
        Op::Copy(copy) => &copy.from,
        other => other.path(),
    };
    let parent = path
        .parent()
        .and_then(|parent| object.pointer(parent.as_str()))
        .filter(|parent| parent.is_object());
    let (Some(parent), None) = (parent, object.pointer(path.as_str())) else { return operation };
    match operation {
        Op::Replace(replace) => Op::Add(AddOperation { path: replace.path, value: replace.value }),
        Op::Copy(copy) => Op::Add(AddOperation { path: copy.path, value: Value::Null }),
        Op::Test(mut test) if test.value.is_null() => {
            test.path.pop_back();
            Op::Test(TestOperation { path: test.path, value: parent.clone() })
        }
        other => other,
    }
}

fn undecodable_patch(context: &str, patch: &Value, go_type: &str) -> ApiError {
    let found = schema::go::json_kind(patch);
    ApiError::bad_request(format!(
        "{context}json: cannot unmarshal {found} into Go value of type {go_type}"
    ))
}
