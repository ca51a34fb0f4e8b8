//! PodDisruptionBudgets. What spends one is the pod's `eviction` subresource.

use serde_json::Value;

use super::{
    apps,
    printer::{AGE, NAME, Printer},
};
use crate::{
    FieldError, Subresource,
    strategy::{Rules, Strategy},
    validation::{Field, check, metadata, selector},
};

pub(super) struct Budgets;

impl Strategy for Budgets {
    fn rules(&self) -> Rules {
        Rules { has_generation: true, needs_resource_version: true, ..Rules::NONE }
    }

    fn validate_create(&self, budget: &Value) -> Vec<FieldError> {
        check(budget, |root| spec(root.get("spec")))
    }

    fn validate_update(
        &self,
        budget: &Value,
        _: &Value,
        subresource: Option<Subresource>,
    ) -> Vec<FieldError> {
        if subresource.is_none() {
            return self.validate_create(budget);
        }
        check(budget, |root| {
            let status = root.get("status");
            metadata::conditions(status.get("conditions"));
            for name in ["disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"] {
                status.get(name).non_negative();
            }
        })
    }

    fn table(&self) -> &'static [Printer] {
        TABLE
    }
}

const TABLE: &[Printer] = &[
    NAME,
    Printer::at_or("Min Available", "/spec/minAvailable", "N/A"),
    Printer::at_or("Max Unavailable", "/spec/maxUnavailable", "N/A"),
    Printer::number_at("Allowed Disruptions", "/status/disruptionsAllowed"),
    AGE,
];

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
