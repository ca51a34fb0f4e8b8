//! What a real server's own controllers do for a definition: accept its names, serve its resource, and
//! on deletion remove its objects. They act within the write that calls for it, unless an admission
//! plugin holds them up or refuses them. Then they go on in a task of their own. A cluster beside the server
//! takes the establishing over, to give it time.

use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, future::ready};
use serde_json::{Value, json};

use super::{
    definition::{CLEANUP_FINALIZER, Condition},
    instance,
};
use crate::{
    ApiError, ApiServer, DeleteOptions, Object, PendingWrite, ResourceId, Subresource,
    json::Json,
    server::SELF,
    version_rank,
    write::{ServedTarget, Write},
};

const DEFINITIONS: ResourceId = ResourceId::CUSTOM_RESOURCE_DEFINITIONS;
const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(1000);

/// What calls for a look at a definition.
#[derive(Clone, Copy)]
enum Cause {
    DefinitionChanged,
    InstanceRemoved,
}

impl ApiServer {
    /// From now on, a new or changed definition takes effect only through [`Self::establish`].
    pub fn defer_establishing(&self) {
        self.state().defers_establishing = true;
    }

    /// Accepts the names of a definition and serves its resource, unless it is gone or going.
    pub fn establish(&self, name: &str) -> PendingWrite<()> {
        match self.get(&DEFINITIONS, "", name).filter(|it| !it.meta.is_terminating()) {
            Some(_) => start_sync(self.clone(), name.to_owned(), Cause::DefinitionChanged),
            None => PendingWrite::new(ready(Ok(()))),
        }
    }
}

pub(crate) fn follow_write(write: &mut Write<'_>, object: &Object) {
    if object.resource == DEFINITIONS
        && (object.meta.is_terminating() || !write.state().defers_establishing)
    {
        follow_up(write, &object.meta.name, Cause::DefinitionChanged);
    }
}

pub(crate) fn follow_removal(write: &mut Write<'_>, object: &Object) {
    if object.resource == DEFINITIONS {
        follow_up(write, &object.meta.name, Cause::DefinitionChanged);
    } else if let Some(definition) = write.cx.get(&DEFINITIONS, "", &object.resource.to_string())
        && definition.meta.is_terminating()
    {
        follow_up(write, &definition.meta.name, Cause::InstanceRemoved);
    }
}

fn follow_up(write: &mut Write<'_>, name: &str, cause: Cause) {
    if write.is_follow_up() {
        return;
    }
    let (server, name) = (write.server().clone(), name.to_owned());
    let mut attempt = start_sync(server.clone(), name.clone(), cause);
    match (&mut attempt).now_or_never() {
        Some(Ok(())) => return,
        // Without a plugin, the next attempt would fail in the same way.
        Some(Err(error)) if server.state().plugins.is_empty() => {
            return write.cx.warn(format!("the server could not follow this write up: {error}"));
        }
        Some(Err(error)) => attempt = PendingWrite::new(ready(Err(error))),
        None => {}
    }
    tokio::spawn(async move {
        let mut delay = FIRST_RETRY;
        while attempt.await.is_err() {
            server.clock().sleep(delay).await;
            delay = (2 * delay).min(LONGEST_RETRY);
            attempt = start_sync(server.clone(), name.clone(), cause);
        }
    });
}

fn start_sync(server: ApiServer, name: String, cause: Cause) -> PendingWrite<()> {
    PendingWrite::new(async move { server.serially(pin!(sync(&server, &name, cause))).await })
}

async fn sync(server: &ApiServer, name: &str, cause: Cause) -> Result<(), ApiError> {
    match (server.get(&DEFINITIONS, "", name), cause) {
        (None, _) => release(server, &declared_id(name)).await,
        (Some(stored), _) if !stored.meta.is_terminating() => establish(server, name).await,
        (Some(stored), Cause::DefinitionChanged) => start_cleanup(server, &stored).await,
        (Some(_), Cause::InstanceRemoved) => finish_cleanup(server, name).await,
    }
}

/// The custom resources whose objects are being removed with their definitions.
pub(crate) fn terminating(server: &ApiServer) -> Vec<ResourceId> {
    let definitions = server.list(&DEFINITIONS, None).into_iter();
    definitions
        .filter(|it| it.meta.is_terminating() && Condition::holds(&it.value(), "Terminating"))
        .map(|it| declared_id(&it.meta.name))
        .collect()
}

/// A definition's name is its plural and its group.
fn declared_id(name: &str) -> ResourceId {
    let (plural, group) = name.split_once('.').unwrap_or((name, ""));
    ResourceId::new(group, plural)
}

fn group_definitions(server: &ApiServer, group: &str) -> Vec<Arc<Object>> {
    let mut definitions = server.list(&DEFINITIONS, None);
    definitions.retain(|other| declared_id(&other.meta.name).group() == group);
    definitions
}

async fn edit_status(
    server: &ApiServer,
    name: &str,
    edit: impl FnOnce(&mut Value),
) -> Result<Arc<Object>, ApiError> {
    server.writer(SELF).edit(&DEFINITIONS, "", name, Some(Subresource::Status), edit).await
}

async fn establish(server: &ApiServer, name: &str) -> Result<(), ApiError> {
    let id = declared_id(name);
    let group = group_definitions(server, id.group());
    let taken = Taken::by(group.into_iter().filter(|other| other.meta.name != name));
    let now = server.clock().now();
    let stored = edit_status(server, name, |definition| {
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
    })
    .await?;
    let definition = stored.value();
    let is_served =
        server.state().registry.declared_generation(&id) == Some(stored.meta.generation);
    if Condition::holds(&definition, "Established") && !is_served {
        let mut versions = instance::resources(&definition, stored.meta.resource_version);
        versions.sort_by_key(|resource| version_rank(&resource.version));
        server.state().store.signal(&id).notify_waiters();
        server.state().registry.declare(id, stored.meta.generation, versions);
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
        let mut taken = Self::default();
        for status in definitions.filter_map(|definition| definition.status::<Value>().ok()) {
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

async fn start_cleanup(server: &ApiServer, definition: &Object) -> Result<(), ApiError> {
    let (name, now) = (&definition.meta.name, server.clock().now());
    if !definition.meta.finalizers.iter().any(|finalizer| finalizer == CLEANUP_FINALIZER) {
        return Ok(());
    }
    let progress = Condition::new(
        "Terminating",
        true,
        "InstanceDeletionInProgress",
        "CustomResource deletion is in progress",
    );
    edit_status(server, name, |definition| progress.set(definition, now)).await?;
    let id = declared_id(name);

    // Any version will do, also one that is no longer served.
    if let Some(resource) = instance::stored_resource(&definition.value()) {
        let writer = server.writer(SELF);
        for object in server.list(&id, None) {
            let (namespace, name) = (&object.meta.namespace, &object.meta.name);
            let target =
                ServedTarget { resource: resource.clone(), namespace, name, subresource: None };
            // A real server deletes them in its storage, where no admission applies.
            writer.without_plugins().delete(&target, &DeleteOptions::default()).await?;
        }
    }
    finish_cleanup(server, name).await
}

async fn finish_cleanup(server: &ApiServer, name: &str) -> Result<(), ApiError> {
    let id = declared_id(name);
    if !server.list(&id, None).is_empty() {
        return Ok(());
    }
    let done =
        Condition::new("Terminating", false, "InstanceDeletionCompleted", "removed all instances");
    let now = server.clock().now();
    edit_status(server, name, |definition| done.set(definition, now)).await?;
    let remove_finalizer = |definition: &mut Value| {
        let others = definition["metadata"]["finalizers"]
            .items()
            .iter()
            .filter(|finalizer| *finalizer != CLEANUP_FINALIZER);
        definition["metadata"]["finalizers"] = json!(others.collect::<Vec<_>>());
    };
    server.writer(SELF).edit(&DEFINITIONS, "", name, None, remove_finalizer).await?;
    if server.get(&DEFINITIONS, "", name).is_none() {
        release(server, &id).await?;
    }
    Ok(())
}

/// Stops serving a resource, whose names are then free for a definition that was refused them.
async fn release(server: &ApiServer, id: &ResourceId) -> Result<(), ApiError> {
    server.state().registry.withdraw(id);
    server.state().store.signal(id).notify_waiters();
    for other in group_definitions(server, id.group()) {
        let other_id = declared_id(&other.meta.name);
        let is_waiting = server.state().registry.declared_generation(&other_id).is_none();
        if is_waiting {
            establish(server, &other.meta.name).await?;
        }
    }
    Ok(())
}
