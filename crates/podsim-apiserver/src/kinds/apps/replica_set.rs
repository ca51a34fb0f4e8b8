//! ReplicaSets, and the ReplicationControllers that came before them.

use podsim_kube::names::dns_subdomain;
use serde_json::Value;

use crate::{
    ApiError, FieldError, Subresource,
    json::Json,
    kinds::{
        pod,
        printer::{self, AGE, CONTAINERS, IMAGES, NAME, Printer, SELECTOR},
    },
    strategy::{Rules, Scale, Strategy},
    validation::{self, Field, check, metadata},
};

const DESIRED: Printer = Printer::number_at("Desired", "/spec/replicas");
const CURRENT: Printer = Printer::number_at("Current", "/status/replicas");
const READY: Printer = Printer::number_at("Ready", "/status/readyReplicas");

pub(in crate::kinds) struct ReplicaSets;

impl Strategy for ReplicaSets {
    fn rules(&self) -> Rules {
        super::RULES
    }

    fn default(&self, set: &mut Value) {
        super::drop_gated_status(set);
        set["spec"].set_default("replicas", 1);
        pod::defaults::template(&mut set["spec"]);
    }

    fn validate_create(&self, set: &Value) -> Vec<FieldError> {
        check(set, |root| {
            metadata::core_object(root, dns_subdomain);
            spec(root.get("spec"));
        })
    }

    fn validate_update(
        &self,
        set: &Value,
        old: &Value,
        subresource: Option<Subresource>,
    ) -> Vec<FieldError> {
        check(set, |root| {
            if subresource == Some(Subresource::Status) {
                return status(root, old);
            }
            metadata::core_update(root, old);
            spec(root.get("spec"));
            root.get("spec").unchanged("selector", &old["spec"]);
        })
    }

    fn warnings(&self, set: &Value, old: Option<&Value>) -> Vec<String> {
        super::warnings(set, old)
    }

    fn scale(&self, set: &Value) -> Result<Scale, ApiError> {
        Ok(super::scale(set))
    }

    fn selectable_fields(&self) -> Vec<&str> {
        vec!["status.replicas"]
    }

    fn table(&self) -> &'static [Printer] {
        &[NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES, SELECTOR]
    }
}

fn spec(spec: Field) {
    super::counters(spec, &["replicas", "minReadySeconds"]);
    super::replicated_pods(spec);
}

fn status(root: Field, old: &Value) {
    metadata::core_update(root, old);
    let status = root.get("status");
    super::counters(
        status,
        &[
            "replicas",
            "fullyLabeledReplicas",
            "readyReplicas",
            "availableReplicas",
            "observedGeneration",
        ],
    );
    super::counters_within(
        status,
        &[
            ("fullyLabeledReplicas", "replicas", "status.replicas"),
            ("readyReplicas", "replicas", "status.replicas"),
            ("availableReplicas", "replicas", "status.replicas"),
            ("availableReplicas", "readyReplicas", "readyReplicas"),
        ],
    );
}

pub(in crate::kinds) struct ReplicationControllers;

impl Strategy for ReplicationControllers {
    fn rules(&self) -> Rules {
        Rules { orphans_by_default: true, ..super::RULES }
    }

    fn default(&self, controller: &mut Value) {
        let labels = controller["spec"]["template"]["metadata"]["labels"].clone();
        controller["metadata"].set_default("labels", labels.clone());
        let spec = &mut controller["spec"];
        spec.set_default("selector", labels);
        spec.set_default("replicas", 1);
        if spec.get("template").is_some() {
            pod::defaults::template(spec);
        }
    }

    fn validate_create(&self, controller: &Value) -> Vec<FieldError> {
        check(controller, |root| {
            metadata::core_object(root, dns_subdomain);
            controller_spec(root.get("spec"));
        })
    }

    fn validate_update(
        &self,
        controller: &Value,
        old: &Value,
        subresource: Option<Subresource>,
    ) -> Vec<FieldError> {
        check(controller, |root| {
            if subresource == Some(Subresource::Status) {
                return status(root, old);
            }
            metadata::core_object(root, dns_subdomain);
            controller_spec(root.get("spec"));
            metadata::core_update(root, old);
            controller_spec(root.get("spec"));
        })
    }

    fn warnings(&self, controller: &Value, old: Option<&Value>) -> Vec<String> {
        super::warnings(controller, old)
    }

    fn scale(&self, controller: &Value) -> Result<Scale, ApiError> {
        Ok(Scale {
            selector: printer::labels(&controller["spec"]["selector"]),
            ..super::scale(controller)
        })
    }

    fn selectable_fields(&self) -> Vec<&str> {
        vec!["status.replicas"]
    }

    fn table(&self) -> &'static [Printer] {
        const LABELS: Printer =
            Printer::text("Selector", |object| printer::labels(&object["spec"]["selector"])).wide();
        &[NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES, LABELS]
    }
}

fn controller_spec(spec: Field) {
    spec.get("minReadySeconds").non_negative();
    spec.get("selector").present();
    spec.get("replicas").non_negative();
    let template = spec.get("template");
    if !template.present() {
        return;
    }
    let labels = template.get("metadata").get("labels");
    if spec.value["selector"].entries().any(|(key, value)| labels.value[key] != *value) {
        labels.invalid_value(labels.value, super::MISMATCH);
    }
    validation::pod::template(template);
    super::runs_for_ever(spec, "ReplicationController");
}
