//! StatefulSets.

use podsim_kube::names::dns_label;
use serde_json::{Value, json};

use crate::{
    json::Json,
    kinds::{
        default_text, if_present, pod,
        printer::{AGE, CONTAINERS, IMAGES, NAME, Printer},
        push,
        simple::Simple,
        storage,
    },
    validation::{self, Field, claim, metadata, selector},
};

const ROLLING_FIELDS: &[&str] = &["Partition", "MaxUnavailable"];
const RETENTION: &str = "persistentVolumeClaimRetentionPolicy";
const MUTABLE: [&str; 7] = [
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "revisionHistoryLimit",
    RETENTION,
    "minReadySeconds",
];

pub(in crate::kinds) const STATEFUL_SETS: Simple = Simple {
    defaults,
    create: |root| {
        metadata::core_object(root, dns_label);
        spec(root.get("spec"), true);
    },
    update,
    status: |root, old| {
        status(root.get("status"));
        metadata::core_update(root, old);
        super::collisions_only_rise(root.get("status"), old);
    },
    warnings: |set, old| {
        let mut warnings = pod::warnings::of_template(set, old);
        if set["spec"]["revisionHistoryLimit"].int() < 0 {
            let advice =
                "a negative value retains all historical revisions; a value >= 0 is recommended";
            warnings.push(format!("spec.revisionHistoryLimit: {advice}"));
        }
        warnings
    },
    table: &[NAME, Printer::text("Ready", super::ready_of_desired), AGE, CONTAINERS, IMAGES],
    ..super::REPLICATED
};

fn defaults(set: &mut Value) {
    let spec = &mut set["spec"];
    default_text(spec, "podManagementPolicy", "OrderedReady");
    spec.set_default("replicas", 1);
    spec.set_default("revisionHistoryLimit", 10);
    default_text(&mut spec[RETENTION], "whenDeleted", "Retain");
    default_text(&mut spec[RETENTION], "whenScaled", "Retain");
    let strategy = &mut spec["updateStrategy"];
    if strategy["type"].is_null() {
        strategy.set("type", "RollingUpdate");
        strategy.set_default("rollingUpdate", json!({}));
    }
    let is_rolling = strategy["type"] == "RollingUpdate";
    if_present(strategy, "rollingUpdate", |rolling| {
        // Its feature gate is off.
        rolling.remove("maxUnavailable");
        if is_rolling {
            rolling.set_default("partition", 0);
        }
    });
    for claim in spec.items_mut("volumeClaimTemplates") {
        claim.set("apiVersion", "v1");
        claim.set("kind", "PersistentVolumeClaim");
        storage::default_claim(claim);
    }
    pod::defaults::template(spec);
}

fn update(root: Field, old: &Value) {
    metadata::core_update(root, old);
    spec(root.get("spec"), false);
    let mut rest = root.value["spec"].clone();
    MUTABLE.iter().for_each(|name| rest.copy_from(&old["spec"], name));
    if rest != old["spec"] {
        root.get("spec").forbidden(
            "updates to statefulset spec for fields other than 'replicas', 'ordinals', \
             'template', 'updateStrategy', 'revisionHistoryLimit', \
             'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden",
        );
    }
}

fn spec(spec: Field, is_new: bool) {
    let policy = spec.get("podManagementPolicy");
    if !matches!(policy.str(), "OrderedReady" | "Parallel") {
        policy.invalid("must be 'OrderedReady' or 'Parallel'");
    }
    strategy(spec.get("updateStrategy"));
    for name in ["whenDeleted", "whenScaled"] {
        spec.get(RETENTION).get(name).one_of(&["Retain", "Delete"]);
    }
    if is_new {
        spec.get("volumeClaimTemplates")
            .items()
            .for_each(|template| claim::spec(template.get("spec")));
    }
    super::counters(spec, &["replicas", "minReadySeconds"]);
    spec.get("ordinals").get("start").non_negative();
    if is_new {
        spec.get("serviceName").check_unless_empty(dns_label);
    }
    let selector = spec.get("selector");
    super::workload_selector(selector, "statefulset");
    if selector.is_set() && selector::parse(selector.value).is_none() {
        selector.invalid("");
    } else {
        super::selects_template(spec);
        validation::pod::template(spec.get("template").holding(&with_claims(spec.value)));
        validation::pod::template_metadata(spec.get("template"));
    }
    super::runs_for_ever(spec, "StatefulSet");
}

/// The template as the controller will use it: with a volume for each claim template.
fn with_claims(spec: &Value) -> Value {
    let mut template = spec["template"].clone();
    let pod = &mut template["spec"];
    let mut claims: Vec<_> =
        spec["volumeClaimTemplates"].items().iter().map(|c| &c["metadata"]["name"]).collect();
    claims.dedup();
    let own = pod.remove("volumes");
    for name in &claims {
        push(pod, "volumes", json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    }
    for volume in own.items().iter().filter(|volume| !claims.contains(&&volume["name"])) {
        push(pod, "volumes", volume.clone());
    }
    // The controller overwrites these.
    pod.remove("hostname");
    pod.remove("subdomain");
    template
}

fn strategy(strategy: Field) {
    let rolling = strategy.get("rollingUpdate");
    match strategy.get("type").str() {
        "OnDelete" => rolling.if_set(|rolling| {
            let shown = rolling.in_go(ROLLING_FIELDS);
            rolling.invalid_value(shown, "only allowed for updateStrategy 'RollingUpdate'");
        }),
        "RollingUpdate" => rolling.get("partition").non_negative(),
        _ => strategy.invalid_value(
            super::shown_strategy(strategy, ROLLING_FIELDS),
            "must be 'RollingUpdate' or 'OnDelete'",
        ),
    }
}

fn status(status: Field) {
    super::counters(
        status,
        &[
            "replicas",
            "readyReplicas",
            "currentReplicas",
            "updatedReplicas",
            "availableReplicas",
            "observedGeneration",
            "collisionCount",
        ],
    );
    let parts = ["readyReplicas", "currentReplicas", "updatedReplicas"];
    super::within_replicas(status, &parts, "status.readyReplicas");
}
