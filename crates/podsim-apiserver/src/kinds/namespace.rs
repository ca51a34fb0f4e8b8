//! Namespaces. One that is deleted stays until a controller has emptied `spec.finalizers`.

use podsim_kube::{
    jiff::Timestamp,
    names::{dns_label, qualified_name},
};
use serde_json::{Value, json};

use super::{
    printer::{AGE, NAME, Printer},
    push,
};
use crate::{
    ApiError, Subresource,
    json::Json,
    strategy::{Rules, Strategy},
    validation::{Field, metadata},
    write::WriteContext,
};

pub(super) struct Namespaces;

impl Strategy for Namespaces {
    fn rules(&self) -> Rules {
        Rules { returns_deleted_object: true, terminates_in_place: true, ..Rules::NONE }
    }

    fn default(&self, namespace: &mut Value) {
        label_with_name(namespace);
        super::default_text(&mut namespace["status"], "phase", "Active");
    }

    fn prepare_create(
        &self,
        namespace: &mut Value,
        _: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        label_with_name(namespace);
        namespace["status"] = json!({"phase": "Active"});
        if !namespace["spec"]["finalizers"].items().iter().any(|name| name == "kubernetes") {
            push(&mut namespace["spec"], "finalizers", "kubernetes");
        }
        Ok(())
    }

    fn prepare_update(
        &self,
        namespace: &mut Value,
        old: &Value,
        subresource: Option<Subresource>,
        _: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        namespace.copy_from(
            old,
            if subresource == Some(Subresource::Finalize) { "status" } else { "spec" },
        );
        Ok(())
    }

    fn validate_create(&self, root: Field) {
        metadata::core_object(root, dns_label);
        let finalizers = root.get("spec").get("finalizers");
        finalizers.items().for_each(|name| finalizer(finalizers.holding(name.value)));
    }

    fn validate_update(&self, root: Field, old: &Value, subresource: Option<Subresource>) {
        if subresource.is_none() {
            metadata::core_object(root, dns_label);
        }
        metadata::core_update(root, old);
        match subresource {
            Some(Subresource::Status) => phase(root),
            Some(_) => root.get("spec").get("finalizers").items().for_each(finalizer),
            None => {}
        }
    }

    fn mark_terminating(&self, namespace: &mut Value, _: Timestamp) {
        namespace["status"].set("phase", "Terminating");
    }

    fn holds_deletion(&self, namespace: &Value) -> bool {
        !namespace["spec"]["finalizers"].items().is_empty()
    }

    fn selectable_fields(&self) -> Vec<&str> {
        vec!["status.phase"]
    }

    fn table(&self) -> &'static [Printer] {
        const { &[NAME, Printer::at("Status", "/status/phase"), AGE] }
    }
}

fn label_with_name(namespace: &mut Value) {
    let meta = &mut namespace["metadata"];
    if let Some(name) = meta.get("name").cloned() {
        meta["labels"].set("kubernetes.io/metadata.name", name);
    }
}

fn finalizer(name: Field) {
    name.check(qualified_name);
    metadata::finalizer_domain(name);
}

fn phase(root: Field) {
    let phase = root.get("status").get("Phase").holding(&root.value["status"]["phase"]);
    let (wanted, state) = match root.value["metadata"]["deletionTimestamp"] {
        Value::Null => ("Active", "empty"),
        _ => ("Terminating", "not empty"),
    };
    if phase.str() != wanted {
        phase.invalid(format!("may only be '{wanted}' if `deletionTimestamp` is {state}"));
    }
}
