//! The kind CustomResourceDefinition.

mod structural;
mod validate;

use podsim_kube::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    ApiError, Resource, ResourceId, ServedResource, Subresource,
    json::{Json, timestamp},
    kinds::{push, set_condition},
    strategy::{Rules, Strategy},
    validation::Field,
    write::WriteContext,
};

pub(super) const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

pub(crate) fn resource() -> ServedResource {
    let resource = Resource {
        namespaced: false,
        short_names: vec!["crd".into(), "crds".into()],
        categories: vec!["api-extensions".into()],
        subresources: vec![Subresource::Status],
        ..Resource::new(ResourceId::CUSTOM_RESOURCE_DEFINITIONS, "v1", "CustomResourceDefinition")
    };
    ServedResource::new(resource, Definitions)
}

pub(super) fn storage_version(definition: &Value) -> Option<&Value> {
    definition["spec"]["versions"].items().iter().find(|version| version["storage"] == true)
}

struct Definitions;

impl Strategy for Definitions {
    fn rules(&self) -> Rules {
        Rules {
            has_generation: true,
            needs_resource_version: true,
            terminates_in_place: true,
            status_resets: &["metadata", "spec"],
            ..Rules::NONE
        }
    }

    fn default(&self, definition: &mut Value) {
        let spec = &mut definition["spec"];
        let kind = spec["names"]["kind"].text().to_owned();
        if !kind.is_empty() {
            spec["names"].set_default("singular", kind.to_lowercase());
            spec["names"].set_default("listKind", kind + "List");
        }
        spec.set_default("conversion", json!({"strategy": "None"}));
        if let Some(service) = spec.pointer_mut("/conversion/webhook/clientConfig/service") {
            service.set_default("port", 443);
        }
    }

    fn prepare_create(
        &self,
        definition: &mut Value,
        _: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        note_storage_version(definition);
        Ok(())
    }

    fn prepare_update(
        &self,
        definition: &mut Value,
        _: &Value,
        subresource: Option<Subresource>,
        _: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        if subresource.is_none() {
            note_storage_version(definition);
        }
        Ok(())
    }

    fn validate_create(&self, root: Field) {
        validate::definition(root, &Value::Null);
    }

    fn validate_update(&self, root: Field, old: &Value, subresource: Option<Subresource>) {
        if subresource.is_none() {
            validate::definition(root, old);
        }
    }

    fn warnings(&self, definition: &Value, _: Option<&Value>) -> Vec<String> {
        let mut unchecked = Vec::new();
        for version in definition["spec"]["versions"].items() {
            super::instance::unchecked_rules(&version["schema"]["openAPIV3Schema"], &mut unchecked);
        }
        let rules = unchecked.into_iter().map(|rule| {
            format!("podsim cannot run this CEL rule, and does not check it: {rule:?}")
        });
        let text = "podsim does not call webhooks: converting between this resource's versions changes only apiVersion";
        let calls_webhook = definition["spec"]["conversion"]["strategy"] == "Webhook";
        rules.chain(calls_webhook.then(|| text.to_owned())).collect()
    }

    fn mark_terminating(&self, definition: &mut Value, now: Timestamp) {
        push(&mut definition["metadata"], "finalizers", CLEANUP_FINALIZER);
        let message =
            "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon";
        Condition::new("Terminating", true, "InstanceDeletionPending", message)
            .set(definition, now);
    }
}

fn note_storage_version(definition: &mut Value) {
    let Some(name) = storage_version(definition).map(|version| version["name"].clone()) else {
        return;
    };
    if !definition["status"]["storedVersions"].items().contains(&name) {
        push(&mut definition["status"], "storedVersions", name);
    }
}

pub(super) struct Condition(Value);

impl Condition {
    pub fn new(type_: &str, holds: bool, reason: &str, message: &str) -> Self {
        Self(
            json!({"type": type_, "status": if holds { "True" } else { "False" }, "reason": reason, "message": message}),
        )
    }

    pub fn holds(definition: &Value, type_: &str) -> bool {
        definition["status"]["conditions"]
            .items()
            .iter()
            .any(|own| own["type"] == type_ && own["status"] == "True")
    }

    pub fn set(mut self, definition: &mut Value, now: Timestamp) {
        self.0.set("lastTransitionTime", timestamp(now));
        set_condition(&mut definition["status"], self.0);
    }
}
