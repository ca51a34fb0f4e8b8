//! Claims and volumes: a default class with a provisioner, binding, growing, and protection while
//! in use. A volume is only an object; it holds no data.

mod claims;
mod model;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::BTreeSet;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use podsim_apiserver::{ApiError, Object, ResourceId};
use podsim_kube::pod;
use serde_json::json;

pub(crate) use self::model::{Claim, Class, SELECTED_NODE, Volume, claim_names};
use super::controller_reference;
use crate::frame::{Client, Component, Context, Key, Observed, Queue, Sets, Worked, decode, time};

const CLAIMS: ResourceId = ResourceId::PERSISTENT_VOLUME_CLAIMS;
const VOLUMES: ResourceId = ResourceId::PERSISTENT_VOLUMES;
/// The provisioner of the default class. Other classes may name it too.
const PROVISIONER: &str = "podsim.dev/memory";
/// The binder passes over all claims this often. It learns of most changes to volumes and classes only then.
const RESYNC_SECS: i64 = 15;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    DefaultClass,
    Claim(Key),
    Volume(String),
    /// Make the claims of this pod's ephemeral volumes.
    Pod(Key),
}

#[derive(Default)]
pub(crate) struct Storage {
    /// The scheduled pods that mount each claim.
    users: Sets<Key, String>,
    /// Those that have no volume yet, or have lost theirs.
    unbound_claims: BTreeSet<Key>,
    unbound_volumes: BTreeSet<String>,
    /// The volumes whose `claimRef` names each claim.
    kept: Sets<Key, String>,
    tasks: Queue<Task>,
}

impl Component for Storage {
    type Task = Task;
    const SOURCE: &str = "persistentvolume-controller";

    fn observe(&mut self, change: &Observed, cx: &Context) {
        if let Some(pod) = change.pod() {
            self.observe_pod(change, pod, cx);
        } else if change.is(&CLAIMS) {
            let Some(claim) = Claim::of(change.object.clone()) else { return };
            let is_unbound = !claim.is_bound() || claim.status.phase == "Lost";
            keep_if(&mut self.unbound_claims, change.key(), is_unbound && !change.is_deletion());
            let kept = self.kept.get(&change.key()).into_iter().flatten();
            kept.for_each(|name| self.tasks.add(Task::Volume(name.clone()), cx.now));
            self.tasks.add(Task::Claim(change.key()), cx.now);
            if let Some(pod) = claim.object.meta.controller().filter(|it| it.kind == "Pod") {
                self.tasks
                    .add(Task::Pod(Key::new(&claim.object.meta.namespace, &pod.name)), cx.now);
            }
        } else if change.is(&VOLUMES) {
            self.observe_volume(change, cx);
        } else if change.is(&ResourceId::STORAGE_CLASSES) {
            self.retry_claims(cx);
        }
    }

    fn queue(&mut self) -> &mut Queue<Task> {
        &mut self.tasks
    }

    async fn work(&mut self, task: &Task, cx: &Client) -> Worked {
        match task {
            Task::DefaultClass => create_default_class(cx).await,
            Task::Claim(key) => match Claim::get(cx, key) {
                Some(claim) => self.sync_claim(cx, &claim).await,
                None => Ok(()),
            },
            Task::Volume(name) => match Volume::get(cx, name) {
                Some(volume) => volumes::sync(cx, &volume).await,
                None => Ok(()),
            },
            Task::Pod(key) => match cx.get(&ResourceId::PODS, key) {
                Some(pod) => create_claims(cx, &pod).await,
                None => Ok(()),
            },
        }
    }
}

impl Storage {
    pub fn new() -> Self {
        let mut tasks = Queue::default();
        tasks.add(Task::DefaultClass, Timestamp::MIN);
        Self { tasks, ..Self::default() }
    }

    fn observe_pod(&mut self, change: &Observed, pod: &Pod, cx: &Context) {
        let meta = &change.object.meta;
        for volume in model::pod_volumes(pod) {
            let Some(claim) = model::claim_name(pod, volume) else { continue };
            let (claim, is_ephemeral) =
                (Key::new(&meta.namespace, &claim), volume.ephemeral.is_some());
            if is_ephemeral && change.previous.is_none() {
                self.tasks.add(Task::Pod(change.key()), cx.now);
            }
            // A pod that waits for its own claim to go must not hold that claim.
            let is_done = change.is_deletion()
                || (is_ephemeral && meta.deletion_grace_period_seconds == Some(0));
            if pod::node_name(pod).is_some() && !is_done {
                self.users.insert(claim.clone(), meta.name.clone());
            } else {
                self.users.remove(&claim, &meta.name);
            }
            if is_done {
                self.tasks.add(Task::Claim(claim), cx.now);
            }
        }
    }

    fn observe_volume(&mut self, change: &Observed, cx: &Context) {
        let Some(volume) = Volume::of(change.object.clone()) else { return };
        let name = volume.name().to_owned();
        let is_unbound = volume.status.phase != "Bound" && !change.is_deletion();
        keep_if(&mut self.unbound_volumes, name.clone(), is_unbound);
        self.tasks.add(Task::Volume(name.clone()), cx.now);
        let previous = change.previous.clone().and_then(Volume::of);
        if let Some(former) = previous.and_then(|it| it.spec.claim_ref)
            && volume.spec.claim_ref.as_ref().is_none_or(|kept| kept.key() != former.key())
        {
            self.kept.remove(&former.key(), &name);
            self.tasks.add_at(Task::Claim(former.key()), next_resync(cx));
        }
        let Some(kept) = &volume.spec.claim_ref else { return self.retry_claims(cx) };
        if change.is_deletion() {
            self.kept.remove(&kept.key(), &name);
        } else {
            self.kept.insert(kept.key(), name);
        }
        let is_only_reserved = kept.uid.is_empty() && !change.is_deletion();
        let due = if is_only_reserved { next_resync(cx) } else { cx.now };
        self.tasks.add_at(Task::Claim(kept.key()), due);
    }

    fn retry_claims(&mut self, cx: &Context) {
        let due = next_resync(cx);
        self.unbound_claims.iter().for_each(|key| self.tasks.add_at(Task::Claim(key.clone()), due));
    }
}

fn next_resync(cx: &Context) -> Timestamp {
    time::next_tick(cx.clock.epoch(), RESYNC_SECS, cx.now)
}

/// Gives an object its finalizer back, or takes that off once it is deleted and not in use.
/// Tells whether it wrote.
async fn protect(
    cx: &Client,
    object: &Object,
    finalizer: &str,
    is_in_use: bool,
) -> Result<bool, ApiError> {
    let is_protected = object.meta.finalizers.iter().any(|it| it == finalizer);
    match (object.meta.is_terminating(), is_protected) {
        (false, false) => cx.add_finalizer(object, finalizer).await?,
        (true, true) if !is_in_use => cx.remove_finalizer(object, finalizer).await?,
        _ => return Ok(false),
    }
    Ok(true)
}

async fn create_default_class(cx: &Client) -> Worked {
    let annotations = json!({model::IS_DEFAULT: "true"});
    let class = json!({
        "metadata": {"name": "standard", "annotations": annotations},
        "provisioner": PROVISIONER,
        "allowVolumeExpansion": true,
    });
    match cx.writer.create(&ResourceId::STORAGE_CLASSES, "", class).await {
        Err(error) if error.reason != "AlreadyExists" => Err(error),
        _ => Ok(()),
    }
}

async fn create_claims(cx: &Client, object: &Object) -> Worked {
    let Some(pod) = decode::pod(object).filter(|pod| !pod::is_terminating(pod)) else {
        return Ok(());
    };
    let namespace = &object.meta.namespace;
    for volume in model::pod_volumes(&pod) {
        let template = volume.ephemeral.as_ref().and_then(|it| it.volume_claim_template.as_ref());
        let Some((template, name)) = template.zip(model::claim_name(&pod, volume)) else {
            continue;
        };
        if cx.server.get(&CLAIMS, namespace, &name).is_some() {
            continue;
        }
        let mut claim = json!(template);
        claim["metadata"]["name"] = name.into();
        claim["metadata"]["ownerReferences"] = json!([controller_reference(object)]);
        if let Err(error) = cx.writer.create(&CLAIMS, namespace, claim).await {
            let message = format!("ephemeral volume {}: {error}", volume.name);
            cx.warning(object, "FailedBinding", message);
            return Err(error);
        }
    }
    Ok(())
}

fn keep_if<T: Ord>(set: &mut BTreeSet<T>, item: T, belongs: bool) {
    if belongs {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}
