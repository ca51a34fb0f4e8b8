//! Claims and volumes: a default class with a provisioner, binding, growing, and protection while
//! in use. A volume is only an object; it holds no data.

mod claims;
mod model;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::BTreeSet;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use podsim_apiserver::{Object, ResourceId};
use podsim_kube::pod;
use serde_json::json;

pub(crate) use self::model::{Claim, Class, SELECTED_NODE, Volume, claim_names};
use super::controller_reference;
use crate::frame::{Client, Component, Context, Key, Observed, Queue, Sets, Worked, decode};

const CLAIMS: ResourceId = ResourceId::PERSISTENT_VOLUME_CLAIMS;
const VOLUMES: ResourceId = ResourceId::PERSISTENT_VOLUMES;
/// The provisioner of the default class. Other classes may name it too.
const PROVISIONER: &str = "podsim.dev/memory";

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
    unbound_claims: BTreeSet<Key>,
    unbound_volumes: BTreeSet<String>,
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
            keep_if(
                &mut self.unbound_claims,
                change.key(),
                !claim.is_bound() && !change.is_deletion(),
            );
            self.tasks.add(Task::Claim(change.key()), cx.now);
            self.tasks.add(Task::Volume(claim.spec.volume_name), cx.now);
            if let Some(pod) = claim.object.meta.controller().filter(|it| it.kind == "Pod") {
                self.tasks
                    .add(Task::Pod(Key::new(&claim.object.meta.namespace, &pod.name)), cx.now);
            }
        } else if change.is(&VOLUMES) {
            let Some(volume) = Volume::of(change.object.clone()) else { return };
            let name = volume.name().to_owned();
            let is_unbound = volume.status.phase != "Bound" && !change.is_deletion();
            keep_if(&mut self.unbound_volumes, name.clone(), is_unbound);
            self.tasks.add(Task::Volume(name), cx.now);
            match &volume.spec.claim_ref {
                Some(claim) => {
                    self.tasks.add(Task::Claim(Key::new(&claim.namespace, &claim.name)), cx.now)
                }
                None => self.retry_claims(cx),
            }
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

    fn retry_claims(&mut self, cx: &Context) {
        self.unbound_claims.iter().for_each(|key| self.tasks.add(Task::Claim(key.clone()), cx.now));
    }
}

async fn create_default_class(cx: &Client) -> Worked {
    let annotations = json!({"storageclass.kubernetes.io/is-default-class": "true"});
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
