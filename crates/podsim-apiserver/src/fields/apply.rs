//! Server-side apply.

use serde_json::Value;

use super::{
    Manager, check,
    compare::Difference,
    conflict::Conflicts,
    entries::{Entries, Entry, Operation},
    last_applied, merge, prune, set,
};
use crate::{
    ApiError,
    json::{Json, timestamp},
    schema::Schema,
};

/// The object after `config` is applied to it, with its managed fields, decoded but not defaulted.
/// `config` is an object with the endpoint's `apiVersion` and `kind`.
pub(crate) fn apply(
    live: Option<&Value>,
    config: Value,
    schema: &Schema,
    manager: &Manager,
    force: bool,
) -> Result<Value, ApiError> {
    if !config["metadata"]["managedFields"].is_null() {
        return Err(ApiError::bad_request("metadata.managedFields must be nil"));
    }
    let ty = schema.root();
    if let Err(problems) = check::fits(&config, ty) {
        return Err(ApiError::unclassified(format!(
            "failed to create typed patch object ({}): {problems}",
            describe(&config)
        )));
    }
    let zero = schema.zero();
    let live = live.unwrap_or(zero);
    let mut entries = Entries::of(live);
    if entries.0.is_empty() {
        let so_far = Difference::between(zero, live, ty, manager.resets);
        entries.record_update(&so_far, &Manager { name: "before-first-apply", ..*manager });
    }
    entries.fit_to(schema);
    let identity = manager.identity(Operation::Apply);
    let previous = entries.take(identity);

    let mut applied = prune::fields_of(&config, ty).below;
    manager.resets.iter().for_each(|path| set::cut(&mut applied, path));
    let mut object = live.clone();
    merge::merge(&mut object, &config, ty);
    if let Some(previous) = &previous {
        let mut owned = applied.clone();
        entries.0.iter().for_each(|entry| set::add(&mut owned, entry.fields.clone()));
        prune::remove_abandoned(&mut object, ty, previous.fields.clone(), owned);
    }

    let difference = Difference::between(live, &object, ty, manager.resets);
    if !force {
        let mut contested = difference.written();
        if manager.name == last_applied::KUBECTL {
            set::subtract(&mut contested, &last_applied::untouched_fields(live, ty));
        }
        Conflicts::over(&contested, &entries).into_result()?;
    }
    entries.disown(&difference);
    super::drop_unowned(&mut applied);
    if !applied.is_empty() {
        let mut entry = Entry::new(identity, manager.api_version, applied);
        let earlier = previous.map(|mut previous| previous.header.remove("time"));
        entry
            .header
            .set("time", if object == *live { earlier } else { Some(timestamp(manager.now)) });
        entries.0.push(entry);
    }

    decode(&mut object, &config, schema)?;
    entries.write_to(&mut object);
    if manager.name == last_applied::KUBECTL {
        last_applied::refresh(&mut object, config);
    }
    Ok(object)
}

fn decode(object: &mut Value, config: &Value, schema: &Schema) -> Result<(), ApiError> {
    schema.decode(object).map(drop).map_err(|error| {
        ApiError::unclassified(format!(
            "failed to convert new object ({}) to proper version: unable to convert unstructured object to {}: {}",
            describe(config),
            kind_of(config),
            error.converting()
        ))
    })
}

fn describe(config: &Value) -> String {
    let metadata = &config["metadata"];
    format!("{}/{}; {}", metadata["namespace"].text(), metadata["name"].text(), kind_of(config))
}

fn kind_of(config: &Value) -> String {
    let api_version = config["apiVersion"].text();
    let core_group = if api_version.contains('/') { "" } else { "/" };
    format!("{core_group}{api_version}, Kind={}", config["kind"].text())
}
