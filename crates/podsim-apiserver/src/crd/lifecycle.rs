//! What a real server's own controllers do for a definition, done within the write that calls for it:
//! accept its names, serve its resource, and on deletion remove its objects.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{
    definition::{CLEANUP_FINALIZER, Condition},
    instance,
};
use crate::{
    ApiError, DeleteOptions, Object, ResourceId, Subresource,
    json::Json,
    resource::version_rank,
    server::SELF,
    write::{Operation, Target, WriteOptions},
};

const DEFINITIONS: ResourceId = ResourceId::CUSTOM_RESOURCE_DEFINITIONS;

pub(crate) fn follow_write(operation: &mut Operation<'_>, object: &Object) {
    if object.resource == DEFINITIONS {
        as_the_server(operation, |operation| {
            if object.meta.is_terminating() {
                start_cleanup(operation, object)
            } else {
                establish(operation, &object.meta.name)
            }
        });
    }
}

pub(crate) fn follow_removal(operation: &mut Operation<'_>, object: &Object) {
    if object.resource == DEFINITIONS {
        as_the_server(operation, |operation| release(operation, &declared_id(&object.meta.name)));
    } else if let Some(definition) = operation.get(&DEFINITIONS, "", &object.resource.to_string())
        && definition.meta.is_terminating()
    {
        as_the_server(operation, |operation| finish_cleanup(operation, &definition.meta.name));
    }
}

/// The server's own writes do not set off further rounds, and their failure is only a warning to the client.
fn as_the_server(
    operation: &mut Operation<'_>,
    write: impl FnOnce(&mut Operation<'_>) -> Result<(), ApiError>,
) {
    let writer: Arc<str> = SELF.into();
    if *operation.writer == writer {
        return;
    }
    let options = WriteOptions { manager: SELF.to_owned(), ..WriteOptions::default() };
    let mut own = Operation {
        state: operation.state,
        options: &options,
        writer: &writer,
        warnings: Vec::new(),
        ..*operation
    };
    if let Err(error) = write(&mut own) {
        operation.warn(format!("the server could not follow this write up: {error}"));
    }
}

/// A definition's name is its plural and its group.
fn declared_id(name: &str) -> ResourceId {
    let (plural, group) = name.split_once('.').unwrap_or((name, ""));
    ResourceId::new(group, plural)
}

fn group_definitions(operation: &Operation<'_>, group: &str) -> impl Iterator<Item = Arc<Object>> {
    operation
        .list(&DEFINITIONS, None)
        .filter(move |other| declared_id(&other.meta.name).group() == group)
        .cloned()
}

fn edit_status(
    operation: &mut Operation<'_>,
    name: &str,
    edit: impl FnOnce(&mut Value),
) -> Result<Arc<Object>, ApiError> {
    operation
        .edit(&operation.target(&DEFINITIONS, "", name)?.through(Some(Subresource::Status)), edit)
}

fn establish(operation: &mut Operation<'_>, name: &str) -> Result<(), ApiError> {
    let id = declared_id(name);
    let taken =
        Taken::by(group_definitions(operation, id.group()).filter(|other| other.meta.name != name));
    let now = operation.now;
    let stored = edit_status(operation, name, |definition| {
        let conflict = taken.accept_the_rest(definition);
        let was_established = Condition::holds(definition, "Established");
        let (accepted, established) = match &conflict {
            None => (
                Condition::new("NamesAccepted", true, "NoConflicts", "no conflicts found"),
                Condition::new(
                    "Established",
                    true,
                    "InitialNamesAccepted",
                    "the initial names have been accepted",
                ),
            ),
            Some((reason, message)) => (
                Condition::new("NamesAccepted", false, reason, message),
                Condition::new("Established", false, "NotAccepted", "not all names are accepted"),
            ),
        };
        accepted.set(definition, now);
        if !was_established {
            established.set(definition, now);
        }
    })?;
    let definition = stored.value();
    let is_served =
        operation.state.registry.declared_generation(&id) == Some(stored.meta.generation);
    if Condition::holds(&definition, "Established") && !is_served {
        let mut versions = instance::resources(&definition, stored.meta.resource_version);
        versions.sort_by_key(|resource| version_rank(&resource.version));
        operation.state.store.signal(&id).notify_waiters();
        operation.state.registry.declare(id, stored.meta.generation, versions);
    }
    Ok(())
}

/// The names that a group's other definitions hold.
#[derive(Default)]
struct Taken {
    resources: BTreeSet<String>,
    kinds: BTreeSet<String>,
}

impl Taken {
    fn by(definitions: impl Iterator<Item = Arc<Object>>) -> Self {
        #[derive(serde::Deserialize)]
        struct Definition {
            status: Value,
        }
        let mut taken = Self::default();
        for Definition { status } in definitions.filter_map(|definition| definition.decode().ok()) {
            let names = &status["acceptedNames"];
            let text = |name: &Value| name.text().to_owned();
            taken.resources.extend(
                [&names["plural"], &names["singular"]]
                    .into_iter()
                    .chain(names["shortNames"].items())
                    .map(text),
            );
            taken.kinds.extend([&names["kind"], &names["listKind"]].map(text));
        }
        taken
    }

    /// Accepts each name that is free, and returns the reason and message of the last conflict.
    fn accept_the_rest(&self, definition: &mut Value) -> Option<(&'static str, String)> {
        let wanted = definition["spec"]["names"].clone();
        let accepted = &mut definition["status"]["acceptedNames"];
        accepted.copy_from(&wanted, "categories");
        let mut conflict = None;
        for (key, taken, reason) in [
            ("plural", &self.resources, "PluralConflict"),
            ("singular", &self.resources, "SingularConflict"),
            ("shortNames", &self.resources, "ShortNamesConflict"),
            ("kind", &self.kinds, "KindConflict"),
            ("listKind", &self.kinds, "ListKindConflict"),
        ] {
            let mut names =
                wanted[key].items().iter().chain([&wanted[key]]).filter_map(Value::as_str);
            match names.find(|name| taken.contains(*name)) {
                Some(name) => conflict = Some((reason, format!("{name:?} is already in use"))),
                None => accepted.copy_from(&wanted, key),
            }
        }
        conflict
    }
}

fn start_cleanup(operation: &mut Operation<'_>, definition: &Object) -> Result<(), ApiError> {
    let (name, now) = (&definition.meta.name, operation.now);
    if !definition.meta.finalizers.iter().any(|finalizer| finalizer == CLEANUP_FINALIZER) {
        return Ok(());
    }
    let progress = Condition::new(
        "Terminating",
        true,
        "InstanceDeletionInProgress",
        "CustomResource deletion is in progress",
    );
    edit_status(operation, name, |definition| progress.set(definition, now))?;
    let id = declared_id(name);
    let objects: Vec<_> = operation.list(&id, None).cloned().collect();
    // Any version will do, also one that is no longer served.
    if let Some(resource) = instance::stored_resource(&definition.value()) {
        for object in objects {
            let (namespace, name) = (&object.meta.namespace, &object.meta.name);
            let target = Target { resource: resource.clone(), namespace, name, subresource: None };
            operation.delete(&target, &DeleteOptions::default())?;
        }
    }
    finish_cleanup(operation, name)
}

fn finish_cleanup(operation: &mut Operation<'_>, name: &str) -> Result<(), ApiError> {
    let id = declared_id(name);
    if operation.list(&id, None).next().is_some() {
        return Ok(());
    }
    let done =
        Condition::new("Terminating", false, "InstanceDeletionCompleted", "removed all instances");
    let now = operation.now;
    edit_status(operation, name, |definition| done.set(definition, now))?;
    operation.edit(&operation.target(&DEFINITIONS, "", name)?, |definition| {
        let others = definition["metadata"]["finalizers"]
            .items()
            .iter()
            .filter(|finalizer| *finalizer != CLEANUP_FINALIZER);
        definition["metadata"]["finalizers"] = json!(others.collect::<Vec<_>>());
    })?;
    if operation.get(&DEFINITIONS, "", name).is_none() {
        release(operation, &id)?;
    }
    Ok(())
}

/// Stops serving a resource, whose names are then free for a definition that was refused them.
fn release(operation: &mut Operation<'_>, id: &ResourceId) -> Result<(), ApiError> {
    operation.state.registry.withdraw(id);
    operation.state.store.signal(id).notify_waiters();
    let is_waiting = |other: &Arc<Object>| {
        operation.state.registry.declared_generation(&declared_id(&other.meta.name)).is_none()
    };
    let waiting: Vec<_> = group_definitions(operation, id.group()).filter(is_waiting).collect();
    waiting.iter().try_for_each(|other| establish(operation, &other.meta.name))
}
