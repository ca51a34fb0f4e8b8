//! DaemonSets.

use podsim_kube::names::dns_subdomain;
use serde_json::Value;

use crate::{
    json::Json,
    kinds::{
        default_text, pod,
        printer::{self, AGE, CONTAINERS, IMAGES, NAME, Printer, SELECTOR},
        simple::Simple,
    },
    validation::{self, Field, metadata, selector},
};

/// Counts the changes to the template. It stands in for a field of an older API version.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

pub(in crate::kinds) const DAEMON_SETS: Simple = Simple {
    rules: super::RULES,
    defaults,
    prepare_create: |set, _| set_template_generation(set, template_generation(set).max(1)),
    prepare_update: |set, old, _, _| {
        let has_changed = set["spec"]["template"] != old["spec"]["template"];
        set_template_generation(set, template_generation(old).saturating_add(has_changed.into()));
    },
    create: |root| {
        metadata::core_object(root, dns_subdomain);
        spec(root.get("spec"));
    },
    update: |root, old| {
        metadata::core_update(root, old);
        root.get("spec").unchanged("selector", &old["spec"]);
        spec(root.get("spec"));
    },
    status,
    warnings: pod::warnings::of_template,
    table: &[
        NAME,
        Printer::number_at("Desired", "/status/desiredNumberScheduled"),
        Printer::number_at("Current", "/status/currentNumberScheduled"),
        Printer::number_at("Ready", "/status/numberReady"),
        Printer::number_at("Up-to-date", "/status/updatedNumberScheduled"),
        Printer::number_at("Available", "/status/numberAvailable"),
        Printer::text("Node Selector", |set| {
            printer::labels(&set["spec"]["template"]["spec"]["nodeSelector"])
        }),
        AGE,
        CONTAINERS,
        IMAGES,
        SELECTOR,
    ],
    ..Simple::STORED
};

fn defaults(set: &mut Value) {
    set["metadata"]["annotations"].set_default(TEMPLATE_GENERATION, "0");
    let spec = &mut set["spec"];
    spec.set_default("revisionHistoryLimit", 10);
    let strategy = &mut spec["updateStrategy"];
    default_text(strategy, "type", "RollingUpdate");
    if strategy["type"] == "RollingUpdate" {
        strategy["rollingUpdate"].set_default("maxUnavailable", 1);
        strategy["rollingUpdate"].set_default("maxSurge", 0);
    }
    pod::defaults::template(spec);
}

fn template_generation(set: &Value) -> i64 {
    set["metadata"]["annotations"][TEMPLATE_GENERATION].text().parse().unwrap_or_default()
}

fn set_template_generation(set: &mut Value, generation: i64) {
    set["metadata"]["annotations"].set(TEMPLATE_GENERATION, generation.to_string());
}

fn spec(spec: Field) {
    let selector = spec.get("selector");
    selector::label_selector(selector);
    if !selector.is_set() || selector::parse(selector.value).is_some() {
        super::selects_template(spec);
    }
    if selector.is_set() && selector.is_empty() {
        selector.invalid("empty selector is invalid for daemonset");
    }
    validation::pod::template(spec.get("template"));
    super::runs_for_ever(spec, "DaemonSet");
    spec.get("minReadySeconds").non_negative();
    strategy(spec.get("updateStrategy"));
    spec.get("revisionHistoryLimit").non_negative();
}

fn strategy(strategy: Field) {
    match strategy.get("type").str() {
        "OnDelete" => return,
        "RollingUpdate" => {}
        _ => return super::unknown_strategy(strategy, &["RollingUpdate", "OnDelete"]),
    }
    let rolling = strategy.get("rollingUpdate");
    let amounts @ [unavailable, surge] = [rolling.get("maxUnavailable"), rolling.get("maxSurge")];
    amounts.into_iter().for_each(super::amount);
    amounts.into_iter().for_each(super::at_most_everything);
    match amounts.map(super::is_nothing) {
        [false, false] => surge.invalid("may not be set when maxUnavailable is non-zero"),
        [true, true] => unavailable.required("cannot be 0 when maxSurge is 0"),
        _ => {}
    }
}

fn status(root: Field, old: &Value) {
    metadata::core_update(root, old);
    let status = root.get("status");
    super::counters(
        status,
        &[
            "currentNumberScheduled",
            "numberMisscheduled",
            "desiredNumberScheduled",
            "numberReady",
            "observedGeneration",
            "updatedNumberScheduled",
            "numberAvailable",
            "numberUnavailable",
            "collisionCount",
        ],
    );
    super::collisions_only_rise(status, old);
}
