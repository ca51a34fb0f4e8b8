//! The `apply` step, on the client as kubectl does it or on the server.

use std::time::Duration;

use podsim_apiserver::{ResourceId, ThreeWayPatch, json::Json, three_way_patch};
use serde_json::{Value, json};

use super::{Address, Refusal, Runner, Stop};
use crate::{Check, Expect, Expectation, PatchType, Subject, kinds};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MANAGER: &str = "kubectl-client-side-apply";

/// Leaves room for other annotations within the 256 KiB that all of them may take.
const LARGEST_ANNOTATION: usize = 250 << 10;

impl Runner<'_> {
    /// Applies every manifest, as kubectl does, and reports the first that is refused.
    pub(super) async fn apply(
        &mut self,
        manifests: &[Value],
        server_side: bool,
    ) -> Result<(), Stop> {
        let mut outcome = Ok(());
        for (index, value) in manifests.iter().enumerate() {
            self.catch_up_with_reactions().await?;
            match self.apply_one(value, server_side).await {
                Ok(address) if address.kind.id == ResourceId::CUSTOM_RESOURCE_DEFINITIONS => {
                    self.await_established(&address).await?
                }
                Ok(_) => {}
                Err(refusal) => {
                    let origin =
                        self.scenario.places.manifest(self.step.unwrap_or_default(), index);
                    outcome = outcome.and(Err(Refusal { origin, ..refusal }))
                }
            }
        }
        Ok(outcome?)
    }

    async fn apply_one(&self, manifest: &Value, server_side: bool) -> Result<Address, Refusal> {
        let address = self.address_of(manifest)?;
        let mut object = manifest.clone();
        let namespace = address.kind.namespaced.then_some(address.namespace.as_str());
        object["metadata"].set("namespace", namespace);
        let annotated = with_last_applied(object.clone())?;
        // kubectl fails on a large definition, and its users then apply it on the server.
        let too_large = address.kind.id == ResourceId::CUSTOM_RESOURCE_DEFINITIONS
            && last_applied(&annotated).len() > LARGEST_ANNOTATION;
        if server_side || too_large {
            self.api.apply_on_server(&address, &object).await?;
        } else {
            self.apply_on_client(&address, annotated).await?;
        }
        Ok(address)
    }

    fn address_of(&self, manifest: &Value) -> Result<Address, Refusal> {
        let text =
            |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let Some(kind) = kinds::of_manifest(&self.kinds, manifest) else {
            let refusal = Refusal::with_code(
                404,
                format!(
                    "the cluster has no kind {} in {}",
                    manifest["kind"], manifest["apiVersion"]
                ),
            );
            return Err(refusal.help(kinds::manifest_advice(&self.kinds, manifest["kind"].text())));
        };
        let name = text(&manifest["metadata"]["name"])
            .ok_or_else(|| Refusal::new("the object has no `metadata.name`"))?;
        let namespace = text(&manifest["metadata"]["namespace"])
            .unwrap_or_else(|| self.scenario.cluster.namespace.clone());
        Ok(Address { kind: kind.clone(), namespace, name })
    }

    async fn apply_on_client(&self, address: &Address, mut desired: Value) -> Result<(), Refusal> {
        let live = match self.api.get(address).await {
            Err(refusal) if refusal.is_not_found() => {
                desired["metadata"].remove("resourceVersion");
                return self.api.create(address, MANAGER, &desired).await;
            }
            live => live?,
        };
        let before = serde_json::from_str(last_applied(&live)).unwrap_or_else(|_| json!({}));
        let (patch_type, patch) = match three_way_patch(
            &address.kind.api_version,
            &address.kind.kind,
            &before,
            &desired,
            &live,
        ) {
            ThreeWayPatch::Strategic(patch) => (PatchType::Strategic, patch),
            ThreeWayPatch::Merge(patch) => (PatchType::Merge, patch),
        };
        if patch == json!({}) {
            return Ok(());
        }
        self.api.patch(address, None, MANAGER, (patch_type, &patch)).await
    }

    async fn await_established(&mut self, definition: &Address) -> Result<(), Stop> {
        self.world.backend().hurry();
        let established =
            json!({"status": {"conditions": [{"type": "Established", "status": "True"}]}});
        let subject = Subject::named(definition.kind.id.to_string(), &definition.name);
        let expectation = Expectation::new(subject, [Check::Match(established)]);
        self.expect(&Expect { within: Duration::from_mins(1), ..expectation.into() }).await
    }
}

fn last_applied(object: &Value) -> &str {
    object["metadata"]["annotations"][LAST_APPLIED].text()
}

/// The object with a copy of itself in an annotation, by which the next apply knows what to remove.
fn with_last_applied(mut object: Value) -> Result<Value, Refusal> {
    let annotations = &mut object["metadata"]["annotations"];
    if annotations.is_null() {
        *annotations = json!({});
    }
    annotations
        .as_object_mut()
        .ok_or_else(|| Refusal::new("`metadata.annotations` is not a mapping"))?
        .remove(LAST_APPLIED);
    object["metadata"]["annotations"][LAST_APPLIED] = format!("{object}\n").into();
    Ok(object)
}
