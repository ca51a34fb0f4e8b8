//! The writes to a StatefulSet's pods, and what gives each its identity.

use podsim_apiserver::{ApiError, ResourceId};
use serde_json::Value;

use super::{SetSync, Stage};
use crate::controllers::common::{Member, REVISION_LABEL, Synced, Turn, size, template};

const NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
const INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";

impl SetSync<'_, '_> {
    /// Creates the pod and its claims, unless a claim of its predecessor has yet to be deleted.
    pub(super) async fn create(&mut self, ordinal: usize) -> Synced<Stage> {
        let name = format!("{}-{ordinal}", self.turn.name);
        if self.claims.are_stale(self.turn, &name) {
            return Ok(Stage::Waiting);
        }
        let created = match self.claims.create_missing(self.turn, &name).await {
            Ok(()) => self.turn.create(&ResourceId::PODS, self.manifest(&name, ordinal)).await,
            Err(refusal) => Err(refusal),
        };
        match created {
            Err(error) if error.reason == "AlreadyExists" => return Err(error.into()),
            created => announce(self.turn, "Create", &name, created.map(drop))?,
        }
        self.claims.assign(self.turn, &name, None).await?;
        Ok(Stage::Done)
    }

    fn manifest(&self, name: &str, ordinal: usize) -> Value {
        let held_back = self.partition().unwrap_or(size(self.stored.current_replicas));
        let is_held_back = self.is_rolling() && ordinal < self.ordinals().start + held_back;
        let revision = if is_held_back { self.current } else { self.update };
        let mut pod = template::pod(&revision.template, self.turn.name);
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["labels"][REVISION_LABEL] = revision.name().into();
        label(&mut pod, name, ordinal);
        pod["spec"]["hostname"] = name.into();
        pod["spec"]["subdomain"] = self.spec.service_name.clone().into();
        self.claims.mount(&mut pod, name);
        pod
    }

    /// Puts back the pod's labels, and the owners of its claims. As in Kubernetes it also tries to add
    /// missing volumes, which the server refuses, so such a pod holds up the set until it is deleted.
    pub(super) async fn repair(&mut self, ordinal: usize, pod: &Member) -> Synced {
        let lacks_volumes = !self.claims.are_mounted_by(&pod.object);
        if lacks_volumes || pod.label(NAME_LABEL) != Some(pod.name()) {
            let edited = async {
                if lacks_volumes {
                    self.claims.create_missing(self.turn, pod.name()).await?;
                }
                let edit = |object: &mut Value| {
                    label(object, pod.name(), ordinal);
                    if lacks_volumes {
                        self.claims.mount(object, pod.name());
                    }
                };
                self.turn.edit(&pod.object, edit).await.map(drop)
            };
            let edited = edited.await;
            announce(self.turn, "Update", pod.name(), edited)?;
        }
        self.claims.assign(self.turn, pod.name(), None).await
    }

    pub(super) async fn delete(&mut self, pod: &Member) -> Synced {
        if !pod.is_terminating() {
            let deleted = self.turn.delete(&pod.object).await;
            announce(self.turn, "Delete", pod.name(), deleted)?;
        }
        Ok(())
    }
}

fn label(pod: &mut Value, name: &str, ordinal: usize) {
    pod["metadata"]["labels"][NAME_LABEL] = name.into();
    pod["metadata"]["labels"][INDEX_LABEL] = ordinal.to_string().into();
}

fn announce(
    turn: &Turn<'_>,
    verb: &str,
    pod: &str,
    result: Result<(), ApiError>,
) -> Result<(), ApiError> {
    let action = format!("{} Pod {pod} in StatefulSet {}", verb.to_lowercase(), turn.name);
    match &result {
        Ok(()) => turn.normal(&format!("Successful{verb}"), format!("{action} successful")),
        Err(error) => {
            turn.warning(&format!("Failed{verb}"), format!("{action} failed error: {error}"))
        }
    }
    result
}
