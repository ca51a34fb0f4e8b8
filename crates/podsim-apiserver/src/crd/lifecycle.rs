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
    version_rank,
    write::{ServedTarget, Write, without_waiting},
};

const DEFINITIONS: ResourceId = ResourceId::CUSTOM_RESOURCE_DEFINITIONS;

pub(crate) fn follow_write(write: &mut Write<'_>, object: &Object) {
    if object.resource == DEFINITIONS {
        write.follow_up(|write| {
            if object.meta.is_terminating() {
                start_cleanup(write, object)
            } else {
                establish(write, &object.meta.name)
            }
        });
    }
}

pub(crate) fn follow_removal(write: &mut Write<'_>, object: &Object) {
    if object.resource == DEFINITIONS {
        write.follow_up(|write| release(write, &declared_id(&object.meta.name)));
    } else if let Some(definition) = write.cx.get(&DEFINITIONS, "", &object.resource.to_string())
        && definition.meta.is_terminating()
    {
        write.follow_up(|write| finish_cleanup(write, &definition.meta.name));
    }
}

/// A definition's name is its plural and its group.
fn declared_id(name: &str) -> ResourceId {
    let (plural, group) = name.split_once('.').unwrap_or((name, ""));
    ResourceId::new(group, plural)
}

fn group_definitions(write: &Write<'_>, group: &str) -> impl Iterator<Item = Arc<Object>> {
    write
        .cx
        .list(&DEFINITIONS, None)
        .filter(move |other| declared_id(&other.meta.name).group() == group)
}

fn edit_status(
    write: &mut Write<'_>,
    name: &str,
    edit: impl FnOnce(&mut Value),
) -> Result<Arc<Object>, ApiError> {
    let target = ServedTarget::of(write.server(), &DEFINITIONS, "", name)?;
    without_waiting(write.edit(&target.through(Some(Subresource::Status)), edit))
}

fn establish(write: &mut Write<'_>, name: &str) -> Result<(), ApiError> {
    let id = declared_id(name);
    let taken =
        Taken::by(group_definitions(write, id.group()).filter(|other| other.meta.name != name));
    let now = write.cx.now;
    let stored = edit_status(write, name, |definition| {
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
    let is_served = write.state().registry.declared_generation(&id) == Some(stored.meta.generation);
    if Condition::holds(&definition, "Established") && !is_served {
        let mut versions = instance::resources(&definition, stored.meta.resource_version);
        versions.sort_by_key(|resource| version_rank(&resource.version));
        write.state().store.signal(&id).notify_waiters();
        write.state().registry.declare(id, stored.meta.generation, versions);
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

fn start_cleanup(write: &mut Write<'_>, definition: &Object) -> Result<(), ApiError> {
    let (name, now) = (&definition.meta.name, write.cx.now);
    if !definition.meta.finalizers.iter().any(|finalizer| finalizer == CLEANUP_FINALIZER) {
        return Ok(());
    }
    let progress = Condition::new(
        "Terminating",
        true,
        "InstanceDeletionInProgress",
        "CustomResource deletion is in progress",
    );
    edit_status(write, name, |definition| progress.set(definition, now))?;
    let id = declared_id(name);
    let objects: Vec<_> = write.cx.list(&id, None).collect();
    // Any version will do, also one that is no longer served.
    if let Some(resource) = instance::stored_resource(&definition.value()) {
        for object in objects {
            let (namespace, name) = (&object.meta.namespace, &object.meta.name);
            let target =
                ServedTarget { resource: resource.clone(), namespace, name, subresource: None };
            without_waiting(write.delete(&target, &DeleteOptions::default()))?;
        }
    }
    finish_cleanup(write, name)
}

fn finish_cleanup(write: &mut Write<'_>, name: &str) -> Result<(), ApiError> {
    let id = declared_id(name);
    if write.cx.list(&id, None).next().is_some() {
        return Ok(());
    }
    let done =
        Condition::new("Terminating", false, "InstanceDeletionCompleted", "removed all instances");
    let now = write.cx.now;
    edit_status(write, name, |definition| done.set(definition, now))?;
    let target = ServedTarget::of(write.server(), &DEFINITIONS, "", name)?;
    without_waiting(write.edit(&target, |definition| {
        let others = definition["metadata"]["finalizers"]
            .items()
            .iter()
            .filter(|finalizer| *finalizer != CLEANUP_FINALIZER);
        definition["metadata"]["finalizers"] = json!(others.collect::<Vec<_>>());
    }))?;
    if write.cx.get(&DEFINITIONS, "", name).is_none() {
        release(write, &id)?;
    }
    Ok(())
}

/// Stops serving a resource, whose names are then free for a definition that was refused them.
fn release(write: &mut Write<'_>, id: &ResourceId) -> Result<(), ApiError> {
    write.state().registry.withdraw(id);
    write.state().store.signal(id).notify_waiters();
    let is_waiting = |other: &Arc<Object>| {
        write.state().registry.declared_generation(&declared_id(&other.meta.name)).is_none()
    };
    let waiting: Vec<_> = group_definitions(write, id.group()).filter(is_waiting).collect();
    waiting.iter().try_for_each(|other| establish(write, &other.meta.name))
}
