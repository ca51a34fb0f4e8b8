//! Deployments.

use podsim_kube::names::dns_subdomain;
use serde_json::Value;

use crate::{
    ApiError, FieldError, Subresource,
    json::Json,
    kinds::{
        default_text, pod,
        printer::{AGE, CONTAINERS, IMAGES, NAME, Printer, SELECTOR},
    },
    strategy::{Rules, Scale, Strategy},
    validation::{Field, check, metadata},
    write::WriteContext,
};

pub(in crate::kinds) struct Deployments;

impl Strategy for Deployments {
    fn rules(&self) -> Rules {
        Rules { status_resets: Some(&["spec", "metadata.labels"]), ..super::RULES }
    }

    fn default(&self, deployment: &mut Value) {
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

    fn prepare_update(
        &self,
        deployment: &mut Value,
        old: &Value,
        subresource: Option<Subresource>,
        _: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        if subresource == Some(Subresource::Status) {
            deployment["metadata"].copy_from(&old["metadata"], "labels");
        }
        Ok(())
    }

    /// Annotations count, because the controller copies them to its ReplicaSets.
    fn changes_generation(&self, deployment: &Value, old: &Value) -> bool {
        deployment["spec"] != old["spec"]
            || deployment["metadata"]["annotations"] != old["metadata"]["annotations"]
    }

    fn validate_create(&self, deployment: &Value) -> Vec<FieldError> {
        check(deployment, |root| {
            metadata::core_object(root, dns_subdomain);
            spec(root.get("spec"));
        })
    }

    fn validate_update(
        &self,
        deployment: &Value,
        old: &Value,
        subresource: Option<Subresource>,
    ) -> Vec<FieldError> {
        check(deployment, |root| {
            metadata::core_update(root, old);
            if subresource == Some(Subresource::Status) {
                return status(root.get("status"), old);
            }
            spec(root.get("spec"));
            root.get("spec").unchanged("selector", &old["spec"]);
        })
    }

    fn warnings(&self, deployment: &Value, old: Option<&Value>) -> Vec<String> {
        super::warnings(deployment, old)
    }

    fn scale(&self, deployment: &Value) -> Result<Scale, ApiError> {
        Ok(super::scale(deployment))
    }

    fn table(&self) -> &'static [Printer] {
        TABLE
    }
}

const TABLE: &[Printer] = &[
    NAME,
    Printer::text("Ready", super::ready_of_desired),
    Printer::number_at("Up-to-date", "/status/updatedReplicas").typed("string"),
    Printer::number_at("Available", "/status/availableReplicas").typed("string"),
    AGE,
    CONTAINERS,
    IMAGES,
    SELECTOR,
];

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

fn status(status: Field, old: &Value) {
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
    super::counters_within(
        status,
        &[
            ("updatedReplicas", "replicas", "status.replicas"),
            ("readyReplicas", "replicas", "status.replicas"),
            ("availableReplicas", "replicas", "status.replicas"),
            ("availableReplicas", "readyReplicas", "readyReplicas"),
        ],
    );
    super::collisions_only_rise(status, old);
}
