//! Pods and pod templates.

pub(super) mod defaults;
mod resize;
mod table;
mod update;
pub(super) mod warnings;

use podsim_kube::{Quantity, Resources, jiff::Timestamp, names::dns_subdomain};
use serde_json::{Value, json};

use super::{
    if_present,
    printer::{self, NAME, Printer},
    push,
    simple::Simple,
};
use crate::{
    ApiError, Subresource,
    json::{Json, timestamp},
    strategy::{Column, Rules, Strategy},
    validation::{self, Field, metadata},
    write::WriteContext,
};

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

pub(super) struct Pods;

impl Strategy for Pods {
    fn rules(&self) -> Rules {
        Rules {
            has_generation: true,
            returns_deleted_object: true,
            status_resets: &["spec", "metadata.deletionTimestamp", "metadata.ownerReferences"],
            ..Rules::NONE
        }
    }

    fn default(&self, pod: &mut Value) {
        defaults::pod(pod);
    }

    fn prepare_create(&self, pod: &mut Value, cx: &mut WriteContext<'_>) -> Result<(), ApiError> {
        pod["status"] = json!({"phase": "Pending", "qosClass": qos_class(&pod["spec"])});
        if !pod["spec"]["schedulingGates"].items().is_empty() {
            let mut gated = condition("PodScheduled", "False", cx.now);
            gated["reason"] = "SchedulingGated".into();
            gated["message"] = "Scheduling is blocked due to non-empty scheduling gates".into();
            push(&mut pod["status"], "conditions", gated);
        }
        resolve_label_keys(pod);
        Ok(())
    }

    fn prepare_update(
        &self,
        pod: &mut Value,
        old: &Value,
        subresource: Option<Subresource>,
        _: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        update::prepare(pod, old, subresource);
        Ok(())
    }

    fn validate_create(&self, root: Field) {
        metadata_and_spec(root);
        let spec = root.get("spec");
        if !spec.get("ephemeralContainers").is_empty() {
            spec.get("ephemeralContainers").forbidden("cannot be set on create");
        }
        if !spec.get("nodeName").is_empty() && !spec.get("schedulingGates").is_empty() {
            spec.get("nodeName")
                .forbidden("cannot be set until all schedulingGates have been cleared");
        }
    }

    fn validate_update(&self, root: Field, old: &Value, subresource: Option<Subresource>) {
        update::validate(root, old, subresource);
    }

    fn warnings(&self, pod: &Value, old: Option<&Value>) -> Vec<String> {
        if old.is_some() {
            return Vec::new();
        }
        let mut warnings = warnings::of_name(pod, "the Pod's hostname");
        warnings.extend(warnings::of_spec("spec", &pod["spec"]));
        warnings
    }

    fn grace_period(&self, pod: &Value, requested: Option<i64>) -> Option<i64> {
        if pod["spec"]["nodeName"].is_null() || is_finished(pod) {
            return Some(0);
        }
        let seconds =
            requested.unwrap_or_else(|| pod["spec"]["terminationGracePeriodSeconds"].int());
        Some(if seconds < 0 { 1 } else { seconds })
    }

    fn selectable_fields(&self) -> Vec<&str> {
        vec![
            "spec.nodeName",
            "spec.restartPolicy",
            "spec.schedulerName",
            "spec.serviceAccountName",
            "spec.hostNetwork",
            "status.phase",
            "status.podIP",
            "status.nominatedNodeName",
        ]
    }

    fn field(&self, pod: &Value, label: &str) -> String {
        super::field_or(pod, label, if label == "spec.hostNetwork" { "false" } else { "" })
    }

    fn columns(&self) -> Vec<Column> {
        table::columns()
    }

    fn cells(&self, pod: &Value, now: Timestamp) -> Vec<Value> {
        table::cells(pod, now)
    }

    fn row_conditions(&self, pod: &Value) -> Option<Value> {
        table::conditions(pod)
    }
}

pub(super) const TEMPLATES: Simple = Simple {
    rules: Rules { has_generation: true, returns_deleted_object: true, ..Rules::NONE },
    defaults: defaults::template,
    create: |root| {
        metadata::core_object(root, dns_subdomain);
        validation::pod::template(root.get("template"));
    },
    update: |root, old| {
        metadata::core_update(root, old);
        validation::pod::template(root.get("template"));
    },
    desired_state: &["/template"],
    table: &[
        NAME,
        Printer::text("Containers", |object| printer::of_containers(object, "name")),
        Printer::text("Images", |object| printer::of_containers(object, "image")),
        Printer::text("Pod Labels", |object| {
            printer::labels(&object["template"]["metadata"]["labels"])
        }),
    ],
    ..Simple::STORED
};

fn metadata_and_spec(root: Field) {
    let spec = root.get("spec");
    metadata::core_object(root, dns_subdomain);
    validation::pod::special_annotations(root.get("metadata").get("annotations"), spec);
    validation::pod::spec(spec);
    for list in CONTAINER_LISTS {
        spec.get(list).items().for_each(validation::pod::image_without_spaces);
    }
    if spec.get("serviceAccountName").is_empty() {
        let sources =
            spec.get("volumes").items().flat_map(|v| v.get("projected").get("sources").items());
        for source in sources {
            source.get("serviceAccountToken").if_set(|token| {
                token.forbidden("must not be specified when serviceAccountName is not set");
            });
        }
    }
}

pub(crate) fn is_finished(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].text(), "Succeeded" | "Failed")
}

pub(crate) fn condition(type_: &str, status: &str, now: Timestamp) -> Value {
    json!({"type": type_, "status": status, "lastProbeTime": null, "lastTransitionTime": timestamp(now)})
}

/// The most that the containers hold at one time; `side` is `requests` or `limits`.
pub(crate) fn container_total(spec: &Value, side: &str) -> Resources {
    let amounts = |container: &Value| {
        let mut amounts = Resources::default();
        for (name, amount) in container["resources"][side].entries() {
            amounts.set(name, amount.text().parse().unwrap_or_default());
        }
        amounts
    };
    let (mut running, mut peak) = (Resources::default(), Resources::default());
    for container in spec["initContainers"].items() {
        let mut during = running.clone();
        during.add(&amounts(container));
        peak.raise_to(&during);
        if container["restartPolicy"] == "Always" {
            running = during;
        }
    }
    spec["containers"].items().iter().for_each(|container| running.add(&amounts(container)));
    peak.raise_to(&running);
    peak
}

fn qos_class(spec: &Value) -> &'static str {
    let containers = spec["containers"].items().iter().chain(spec["initContainers"].items());
    let holders: Vec<_> =
        if spec["resources"].is_null() { containers.collect() } else { vec![spec] };
    let (mut asks_for_any, mut is_guaranteed) = (false, true);
    for (holder, name) in holders.iter().flat_map(|holder| [(holder, "cpu"), (holder, "memory")]) {
        let [request, limit] = ["requests", "limits"].map(|side| {
            let amount: Quantity =
                holder["resources"][side][name].text().parse().unwrap_or_default();
            amount.max(Quantity::default())
        });
        asks_for_any |= !request.is_zero() || !limit.is_zero();
        is_guaranteed &= !limit.is_zero() && request == limit;
    }
    match (asks_for_any, is_guaranteed) {
        (false, _) => "BestEffort",
        (true, true) => "Guaranteed",
        (true, false) => "Burstable",
    }
}

/// Turns `matchLabelKeys` and `mismatchLabelKeys` into requirements on the pod's own label values.
fn resolve_label_keys(pod: &mut Value) {
    if pod["spec"]["affinity"].is_null() && pod["spec"]["topologySpreadConstraints"].is_null() {
        return;
    }
    let labels = pod["metadata"]["labels"].clone();
    let resolve = |term: &mut Value| {
        for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
            for key in term[list].items().to_vec() {
                if let Some(value) = labels.get(key.text()) {
                    let requirement = json!({"key": key, "operator": operator, "values": [value]});
                    if_present(term, "labelSelector", |selector| {
                        push(selector, "matchExpressions", requirement)
                    });
                }
            }
        }
    };
    let spec = &mut pod["spec"];
    spec.items_mut("topologySpreadConstraints").iter_mut().for_each(resolve);
    if_present(spec, "affinity", |affinity| {
        for side in ["podAffinity", "podAntiAffinity"] {
            if_present(affinity, side, |terms| {
                terms.items_mut(validation::pod::REQUIRED).iter_mut().for_each(resolve);
                for weighted in terms.items_mut(validation::pod::PREFERRED) {
                    if_present(weighted, "podAffinityTerm", resolve);
                }
            });
        }
    });
}

/// Gives `spec` the affinity of `old`, if the two differ in nothing but their node affinity.
pub(super) fn forget_node_affinity(spec: &mut Value, old: &Value) {
    if ["podAffinity", "podAntiAffinity"]
        .iter()
        .all(|side| spec["affinity"][side] == old["affinity"][side])
    {
        spec.copy_from(old, "affinity");
    }
}
