//! Claims and volumes: a default class with a provisioner, binding, growing, and protection while
//! in use. A volume is only an object; it holds no data.

mod claims;
mod model;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use podsim_apiserver::{ApiServer, Object, Patch, ResourceId, Subresource, Writer};
use podsim_kube::pod;
use serde_json::{Value, json};

pub(crate) use self::model::{Claim, Class, SELECTED_NODE, Volume, claim_names};
use super::{MANAGER, controller_reference};
use crate::frame::{Component, Context, Key, Observed, Queue, Recorder, Subject, decode};

const CLAIMS: ResourceId = ResourceId::PERSISTENT_VOLUME_CLAIMS;
const VOLUMES: ResourceId = ResourceId::PERSISTENT_VOLUMES;
/// The provisioner of the default class. Other classes may name it too.
const PROVISIONER: &str = "podsim.dev/memory";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    DefaultClass,
    Claim(Key),
    Volume(String),
    /// Make the claims of this pod's ephemeral volumes.
    Pod(Key),
}

pub(crate) struct Storage {
    writer: Writer,
    recorder: Recorder,
    /// The scheduled pods that mount each claim.
    users: BTreeMap<Key, BTreeSet<String>>,
    unbound_claims: BTreeSet<Key>,
    unbound_volumes: BTreeSet<String>,
    tasks: Queue<Task>,
}

impl Component for Storage {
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

    fn next_due(&self) -> Option<Timestamp> {
        self.tasks.next_due()
    }

    fn work(&mut self, cx: &Context) {
        match self.tasks.pop(cx.now) {
            Some(Task::DefaultClass) => self.create_default_class(),
            Some(Task::Claim(key)) => {
                Claim::get(cx, &key).iter().for_each(|it| self.sync_claim(cx, it))
            }
            Some(Task::Volume(name)) => {
                Volume::get(cx, &name).iter().for_each(|it| self.sync_volume(cx, it))
            }
            Some(Task::Pod(key)) => {
                cx.get(&ResourceId::PODS, &key).iter().for_each(|it| self.create_claims(cx, it))
            }
            None => {}
        }
    }
}

impl Storage {
    pub fn new(server: &ApiServer) -> Self {
        let mut tasks = Queue::default();
        tasks.add(Task::DefaultClass, Timestamp::MIN);
        Self {
            writer: server.writer(MANAGER),
            recorder: Recorder::new(server, "persistentvolume-controller"),
            users: BTreeMap::new(),
            unbound_claims: BTreeSet::new(),
            unbound_volumes: BTreeSet::new(),
            tasks,
        }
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
            let users = self.users.entry(claim.clone()).or_default();
            keep_if(users, meta.name.clone(), pod::node_name(pod).is_some() && !is_done);
            if users.is_empty() {
                self.users.remove(&claim);
            }
            if is_done {
                self.tasks.add(Task::Claim(claim), cx.now);
            }
        }
    }

    fn retry_claims(&mut self, cx: &Context) {
        self.unbound_claims.iter().for_each(|key| self.tasks.add(Task::Claim(key.clone()), cx.now));
    }

    fn create_default_class(&self) {
        let annotations = json!({"storageclass.kubernetes.io/is-default-class": "true"});
        let class = json!({
            "metadata": {"name": "standard", "annotations": annotations},
            "provisioner": PROVISIONER,
            "allowVolumeExpansion": true,
        });
        let _ = self.writer.create(&ResourceId::STORAGE_CLASSES, "", class);
    }

    fn create_claims(&mut self, cx: &Context, object: &Object) {
        let Some(pod) = decode::pod(object).filter(|pod| !pod::is_terminating(pod)) else { return };
        let namespace = &object.meta.namespace;
        for volume in model::pod_volumes(&pod) {
            let template =
                volume.ephemeral.as_ref().and_then(|it| it.volume_claim_template.as_ref());
            let Some((template, name)) = template.zip(model::claim_name(&pod, volume)) else {
                continue;
            };
            if cx.server.get(&CLAIMS, namespace, &name).is_some() {
                continue;
            }
            let mut claim = json!(template);
            claim["metadata"]["name"] = name.into();
            claim["metadata"]["ownerReferences"] = json!([controller_reference(object)]);
            if let Err(error) = self.writer.create(&CLAIMS, namespace, claim) {
                let message = format!("ephemeral volume {}: {error}", volume.name);
                self.recorder.warning(cx, &Subject::of(object), "FailedBinding", message);
            }
        }
    }

    fn merge(&self, object: &Object, patch: Value) {
        let meta = &object.meta;
        let through = patch.get("status").map(|_| Subresource::Status);
        let _ = self.writer.patch(
            &object.resource,
            &meta.namespace,
            &meta.name,
            through,
            Patch::Merge(patch),
        );
    }
}

fn keep_if<T: Ord>(set: &mut BTreeSet<T>, item: T, belongs: bool) {
    if belongs {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}
