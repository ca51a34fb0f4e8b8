//! PodDisruptionBudgets. What spends one is the pod's `eviction` subresource.

use super::{
    apps,
    printer::{AGE, NAME, Printer},
    simple::Simple,
};
use crate::{
    strategy::Rules,
    validation::{Field, metadata, selector},
};

pub(super) const BUDGETS: Simple = Simple {
    rules: Rules { has_generation: true, needs_resource_version: true, ..Rules::NONE },
    create: |root| spec(root.get("spec")),
    update: |root, _| spec(root.get("spec")),
    status: |root, _| {
        let status = root.get("status");
        metadata::conditions(status.get("conditions"));
        for name in ["disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"] {
            status.get(name).non_negative();
        }
    },
    table: &[
        NAME,
        Printer::at_or("Min Available", "/spec/minAvailable", "N/A"),
        Printer::at_or("Max Unavailable", "/spec/maxUnavailable", "N/A"),
        Printer::number_at("Allowed Disruptions", "/status/disruptionsAllowed"),
        AGE,
    ],
    ..Simple::STORED
};

fn spec(spec: Field) {
    let bounds = [spec.get("minAvailable"), spec.get("maxUnavailable")];
    if bounds.into_iter().all(Field::is_set) {
        spec.invalid_value(
            spec.in_go(&[
                "MinAvailable",
                "Selector",
                "MaxUnavailable",
                "UnhealthyPodEvictionPolicy",
            ]),
            "minAvailable and maxUnavailable cannot be both set",
        );
    }
    for bound in bounds {
        apps::amount(bound);
        apps::at_most_everything(bound);
    }
    selector::label_selector(spec.get("selector"));
    spec.get("unhealthyPodEvictionPolicy")
        .if_set(|policy| policy.one_of(&["AlwaysAllow", "IfHealthyBudget"]));
}
