//! The claims of a StatefulSet's pods.
//!
//! The controller never deletes one. It makes the set or a departing pod the claim's owner, as the
//! retention policy says, and the garbage collector does the rest.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::StatefulSetSpec;
use podsim_apiserver::{ApiError, Object, Owner, ResourceId};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::controllers::{
    common::{Synced, Turn},
    controller_reference, edit_list,
};

const CLAIMS: ResourceId = ResourceId::PERSISTENT_VOLUME_CLAIMS;

pub(super) struct Claims {
    templates: Vec<Value>,
    labels: BTreeMap<String, String>,
    go_with_set: bool,
    go_when_scaled: bool,
}

impl Claims {
    pub fn of(set: &Object, spec: &StatefulSetSpec) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Spec {
            #[serde(default, rename = "volumeClaimTemplates")]
            templates: Vec<Value>,
        }
        let policy = spec.persistent_volume_claim_retention_policy.clone().unwrap_or_default();
        Ok(Self {
            templates: set.spec::<Spec>()?.templates,
            labels: spec.selector.match_labels.clone().unwrap_or_default(),
            go_with_set: policy.when_deleted.as_deref() == Some("Delete"),
            go_when_scaled: policy.when_scaled.as_deref() == Some("Delete"),
        })
    }

    /// Each template, with the name of the claim that it gives `pod`.
    fn names<'a>(&'a self, pod: &'a str) -> impl Iterator<Item = (&'a Value, String)> {
        self.templates.iter().map(move |template| {
            (
                template,
                format!("{}-{pod}", template["metadata"]["name"].as_str().unwrap_or_default()),
            )
        })
    }

    /// Gives the pod a volume for each claim, in place of any of that name.
    pub fn mount(&self, pod: &mut Value, name: &str) {
        let volume = |(template, claim): (&Value, String)| json!({"name": template["metadata"]["name"], "persistentVolumeClaim": {"claimName": claim}});
        let claimed: Vec<Value> = self.names(name).map(volume).collect();
        if !claimed.is_empty() {
            edit_list(&mut pod["spec"], "volumes", |volumes| {
                volumes.retain(|volume| {
                    claimed.iter().all(|claimed| claimed["name"] != volume["name"])
                });
                volumes.splice(..0, claimed);
            });
        }
    }

    /// Whether the pod has the volumes that [`Self::mount`] gives.
    pub fn are_mounted_by(&self, pod: &Object) -> bool {
        #[derive(Default, Deserialize)]
        struct Spec {
            #[serde(default)]
            volumes: Vec<Value>,
        }
        if self.templates.is_empty() {
            return true;
        }
        let Spec { volumes } = pod.spec().unwrap_or_default();
        self.names(&pod.meta.name).all(|(template, claim)| {
            volumes.iter().any(|volume| {
                volume["name"] == template["metadata"]["name"]
                    && volume["persistentVolumeClaim"]["claimName"] == claim
            })
        })
    }

    pub async fn create_missing(&self, turn: &Turn<'_>, pod: &str) -> Result<(), ApiError> {
        for (template, name) in self.names(pod) {
            match turn.get(&CLAIMS, &name) {
                Some(claim) if claim.meta.is_terminating() => {
                    return Err(ApiError::new(
                        409,
                        "Conflict",
                        format!("pvc {name} is being deleted"),
                    ));
                }
                Some(_) => {}
                None => self.create(turn, template, &name, pod).await?,
            }
        }
        Ok(())
    }

    async fn create(
        &self,
        turn: &Turn<'_>,
        template: &Value,
        name: &str,
        pod: &str,
    ) -> Result<(), ApiError> {
        let mut claim = template.clone();
        claim["metadata"]["name"] = name.into();
        claim["metadata"]["namespace"] = turn.namespace.into();
        for (key, value) in &self.labels {
            claim["metadata"]["labels"][key] = value.as_str().into();
        }
        let set = turn.name;
        let created = turn.cx.writer.create(&CLAIMS, turn.namespace, claim).await;
        match &created {
            Ok(_) => {
                turn.normal(
                    "SuccessfulCreate",
                    format!("create Claim {name} Pod {pod} in StatefulSet {set} success"),
                );
            }
            Err(error) => turn.warning(
                "FailedCreate",
                format!(
                    "create Claim {name} for Pod {pod} in StatefulSet {set} failed error: {error}"
                ),
            ),
        }
        created.map(drop)
    }

    /// Whether a claim still belongs to an earlier pod of this name, and so is about to be deleted.
    pub fn are_stale(&self, turn: &Turn<'_>, pod: &str) -> bool {
        let mut claims = self.names(pod).filter_map(|(_, name)| turn.get(&CLAIMS, &name));
        self.go_when_scaled
            && claims.any(|claim| claim.meta.owners.iter().any(|owner| is_pod(owner, pod)))
    }

    /// Gives the claims of `pod` the owner that the policy asks for. `departing` is the pod, if it is scaled away.
    pub async fn assign(&self, turn: &Turn<'_>, pod: &str, departing: Option<&Object>) -> Synced {
        let wanted =
            departing.filter(|_| self.go_when_scaled).or(self.go_with_set.then_some(turn.owner));
        let is_ours = |owner: &Owner| {
            is_pod(owner, pod) || (owner.kind == "StatefulSet" && owner.name == turn.name)
        };
        for (_, name) in self.names(pod) {
            let Some(claim) = turn.get(&CLAIMS, &name) else { continue };
            let wanted = wanted.filter(|_| claim.meta.controller().is_none_or(is_ours));
            let ours: Vec<_> = claim
                .meta
                .owners
                .iter()
                .filter(|owner| is_ours(owner))
                .map(|owner| &owner.uid)
                .collect();
            if ours.iter().copied().eq(wanted.map(|owner| &owner.meta.uid)) {
                continue;
            }
            turn.edit(&claim, |claim| {
                edit_list(&mut claim["metadata"], "ownerReferences", |references| {
                    references.retain(|reference| ours.iter().all(|uid| reference["uid"] != **uid));
                    references.extend(wanted.map(controller_reference));
                });
            })
            .await?;
        }
        Ok(())
    }
}

fn is_pod(owner: &Owner, pod: &str) -> bool {
    owner.kind == "Pod" && owner.name == pod
}
