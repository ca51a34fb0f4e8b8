//! Deployments.

use podsim_kube::names::dns_subdomain;
use serde_json::Value;

use crate::{
    Subresource,
    json::Json,
    kinds::{
        default_text, pod,
        printer::{AGE, CONTAINERS, IMAGES, NAME, Printer, SELECTOR},
        simple::Simple,
    },
    strategy::Rules,
    validation::{Field, metadata},
};

pub(in crate::kinds) const DEPLOYMENTS: Simple = Simple {
    rules: Rules { status_resets: &["spec", "metadata.labels"], ..super::RULES },
    defaults,
    prepare_update: |deployment, old, subresource, _| {
        if subresource == Some(Subresource::Status) {
            deployment["metadata"].copy_from(&old["metadata"], "labels");
        }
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
    // Annotations count, because the controller copies them to its ReplicaSets.
    desired_state: &["/spec", "/metadata/annotations"],
    table: &[
        NAME,
        Printer::text("Ready", super::ready_of_desired),
        Printer::number_at("Up-to-date", "/status/updatedReplicas").typed("string"),
        Printer::number_at("Available", "/status/availableReplicas").typed("string"),
        AGE,
        CONTAINERS,
        IMAGES,
        SELECTOR,
    ],
    ..super::REPLICATED
};

fn defaults(deployment: &mut Value) {
    super::drop_gated_status(deployment);
    let spec = &mut deployment["spec"];
    spec.set_default("replicas", 1);
    spec.set_default("revisionHistoryLimit", 10);
    spec.set_default("progressDeadlineSeconds", 600);
    let strategy = &mut spec["strategy"];
    default_text(strategy, "type", "RollingUpdate");
    if strategy["type"] == "RollingUpdate" {
        strategy["rollingUpdate"].set_default("maxUnavailable", "25%");
        strategy["rollingUpdate"].set_default("maxSurge", "25%");
    }
    pod::defaults::template(spec);
}

fn spec(spec: Field) {
    spec.get("replicas").non_negative();
    super::replicated_pods(spec);
    strategy(spec.get("strategy"));
    super::counters(spec, &["minReadySeconds", "revisionHistoryLimit", "progressDeadlineSeconds"]);
    let deadline = spec.get("progressDeadlineSeconds");
    if deadline.int() <= spec.get("minReadySeconds").int() {
        deadline.invalid("must be greater than minReadySeconds");
    }
}

fn strategy(strategy: Field) {
    let rolling = strategy.get("rollingUpdate");
    match strategy.get("type").str() {
        "Recreate" => rolling.if_set(|rolling| {
            rolling.forbidden("may not be specified when strategy `type` is 'Recreate'")
        }),
        "RollingUpdate" => {
            let (unavailable, surge) = (rolling.get("maxUnavailable"), rolling.get("maxSurge"));
            super::amount(unavailable);
            super::amount(surge);
            if super::is_nothing(unavailable) && super::is_nothing(surge) {
                unavailable.invalid("may not be 0 when `maxSurge` is 0");
            }
            super::at_most_everything(unavailable);
        }
        _ => super::unknown_strategy(strategy, &["Recreate", "RollingUpdate"]),
    }
}

fn status(root: Field, old: &Value) {
    metadata::core_update(root, old);
    let status = root.get("status");
    super::counters(
        status,
        &[
            "observedGeneration",
            "replicas",
            "updatedReplicas",
            "readyReplicas",
            "availableReplicas",
            "unavailableReplicas",
            "collisionCount",
        ],
    );
    super::within_replicas(status, &["updatedReplicas", "readyReplicas"], "readyReplicas");
    super::collisions_only_rise(status, old);
}
