//! ReplicaSets, and the ReplicationControllers that came before them.

use podsim_kube::names::dns_subdomain;
use serde_json::Value;

use crate::{
    json::Json,
    kinds::{
        pod,
        printer::{self, AGE, CONTAINERS, IMAGES, NAME, Printer, SELECTOR},
        simple::Simple,
    },
    strategy::{Rules, Scale},
    validation::{self, Field, metadata},
};

const DESIRED: Printer = Printer::number_at("Desired", "/spec/replicas");
const CURRENT: Printer = Printer::number_at("Current", "/status/replicas");
const READY: Printer = Printer::number_at("Ready", "/status/readyReplicas");
const LABELS: Printer =
    Printer::text("Selector", |object| printer::labels(&object["spec"]["selector"])).wide();

pub(in crate::kinds) const REPLICA_SETS: Simple = Simple {
    defaults: |set| {
        super::drop_gated_status(set);
        set["spec"].set_default("replicas", 1);
        pod::defaults::template(&mut set["spec"]);
    },
    create: |root| {
        metadata::core_object(root, dns_subdomain);
        spec(root.get("spec"));
    },
    update: |root, old| {
        metadata::core_update(root, old);
        spec(root.get("spec"));
        root.get("spec").unchanged("selector", &old["spec"]);
    },
    status,
    selectable_fields: &["status.replicas"],
    table: &[NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES, SELECTOR],
    ..super::REPLICATED
};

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
    super::within_replicas(status, &["fullyLabeledReplicas", "readyReplicas"], "readyReplicas");
}

pub(in crate::kinds) const REPLICATION_CONTROLLERS: Simple = Simple {
    rules: Rules { orphans_by_default: true, ..super::RULES },
    defaults: |controller| {
        let labels = controller["spec"]["template"]["metadata"]["labels"].clone();
        controller["metadata"].set_default("labels", labels.clone());
        let spec = &mut controller["spec"];
        spec.set_default("selector", labels);
        spec.set_default("replicas", 1);
        if spec.get("template").is_some() {
            pod::defaults::template(spec);
        }
    },
    create: new_controller,
    update: |root, old| {
        new_controller(root);
        metadata::core_update(root, old);
        controller_spec(root.get("spec"));
    },
    scale: Some(|controller| Scale {
        selector: printer::labels(&controller["spec"]["selector"]),
        ..super::scale(controller)
    }),
    table: &[NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES, LABELS],
    ..REPLICA_SETS
};

fn new_controller(root: Field) {
    metadata::core_object(root, dns_subdomain);
    controller_spec(root.get("spec"));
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
