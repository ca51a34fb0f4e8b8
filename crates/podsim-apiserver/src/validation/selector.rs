//! The rules for label selectors, and reading them from JSON.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use podsim_kube::{
    Selector,
    names::{label_value, qualified_name},
};
use serde::Deserialize;
use serde_json::Value;

use super::{Field, metadata};

/// Checks a `LabelSelector`, if there is one.
pub(crate) fn label_selector(selector: Field) {
    metadata::labels(selector.get("matchLabels"));
    for requirement in selector.get("matchExpressions").items() {
        operator_and_values(requirement);
        requirement.get("key").check(qualified_name);
        requirement.get("values").items().for_each(|value| value.check(label_value));
    }
}

pub(super) fn operator_and_values(requirement: Field) {
    let (operator, values) = (requirement.get("operator"), requirement.get("values"));
    match operator.str() {
        "In" | "NotIn" if values.is_empty() => {
            values.required("must be specified when `operator` is 'In' or 'NotIn'");
        }
        "Exists" | "DoesNotExist" if !values.is_empty() => {
            values.forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
        }
        "In" | "NotIn" | "Exists" | "DoesNotExist" => {}
        _ => operator.invalid("not a valid selector operator"),
    }
}

/// The selector, unless it is missing or invalid.
pub(crate) fn parse(selector: &Value) -> Option<Selector> {
    let is_valid = selector.is_object() && super::check(selector, label_selector).is_empty();
    Selector::try_from(&LabelSelector::deserialize(selector).ok().filter(|_| is_valid)?).ok()
}

/// Whether the selector picks these labels. One that is missing or invalid picks nothing.
pub(crate) fn selects(selector: &Value, labels: &Value) -> bool {
    parse(selector).is_some_and(|selector| selector.matches_with(|key| labels[key].as_str()))
}
