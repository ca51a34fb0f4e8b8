//! The rules for what the scheduler reads: affinity, tolerations and spread.

use std::collections::BTreeSet;

use podsim_kube::names::{dns_label, dns_subdomain, label_value, qualified_name};

use crate::{
    json::Json,
    validation::{Field, selector},
};

pub(crate) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(crate) const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub(super) fn affinity(affinity: Field) {
    if !affinity.is_set() {
        return;
    }
    let of_nodes = affinity.get("nodeAffinity");
    of_nodes.get(REQUIRED).if_set(node_selector);
    for term in of_nodes.get(PREFERRED).items() {
        weight(term);
        node_term(term.get("preference"), false);
    }
    for of_pods in [affinity.get("podAffinity"), affinity.get("podAntiAffinity")] {
        of_pods.get(REQUIRED).items().for_each(pod_term);
        for term in of_pods.get(PREFERRED).items() {
            weight(term);
            pod_term(term.get("podAffinityTerm"));
        }
    }
}

fn weight(term: Field) {
    let weight = term.get("weight");
    if !(1..=100).contains(&weight.int()) {
        weight.invalid_value(weight.int(), "must be in the range 1-100");
    }
}

/// Checks a `NodeSelector`.
pub(crate) fn node_selector(selector: Field) {
    let terms = selector.get("nodeSelectorTerms");
    if terms.is_empty() {
        terms.required("must have at least one node selector term");
    }
    terms.items().for_each(|term| node_term(term, true));
}

fn node_term(term: Field, values_are_labels: bool) {
    for requirement in term.get("matchExpressions").items() {
        let (operator, values) = (requirement.get("operator"), requirement.get("values"));
        match operator.str() {
            "Gt" | "Lt" if values.len() != 1 => {
                values.required("must be specified single value when `operator` is 'Lt' or 'Gt'");
            }
            "Gt" | "Lt" => {}
            _ => selector::operator_and_values(requirement),
        }
        requirement.get("key").check(qualified_name);
        if values_are_labels {
            values.items().for_each(|value| value.check(label_value));
        }
    }
    for requirement in term.get("matchFields").items() {
        let (operator, values) = (requirement.get("operator"), requirement.get("values"));
        if !matches!(operator.str(), "In" | "NotIn") {
            operator.invalid("not a valid selector operator");
        } else if values.len() != 1 {
            values.required(
                "must be only one value when `operator` is 'In' or 'NotIn' for node field selector",
            );
        }
        if requirement.get("key").str() == "metadata.name" {
            values.items().for_each(|value| value.check(dns_subdomain));
        } else {
            requirement.get("key").invalid("not a valid field selector key");
        }
    }
}

fn pod_term(term: Field) {
    selector::label_selector(term.get("labelSelector"));
    selector::label_selector(term.get("namespaceSelector"));
    for namespace in term.get("namespaces").items() {
        term.get("namespace").holding(namespace.value).check(dns_label);
    }
    label_keys(term, "matchLabelKeys");
    label_keys(term, "mismatchLabelKeys");
    keys_not_in_selector(term);
    for key in term.get("matchLabelKeys").items() {
        if term.get("mismatchLabelKeys").items().any(|other| other.value == key.value) {
            key.invalid("exists in both matchLabelKeys and mismatchLabelKeys");
        }
    }
    let key = term.get("topologyKey");
    if key.is_empty() {
        key.required("can not be empty");
    }
    key.check(qualified_name);
}

fn label_keys(term: Field, name: &'static str) {
    let keys = term.get(name);
    if !keys.is_empty() && !term.get("labelSelector").is_set() {
        return keys.forbidden("must not be specified when labelSelector is not set");
    }
    keys.items().for_each(|key| key.check(qualified_name));
}

/// Creating a pod adds one requirement for each key, so only a second one is a clash.
fn keys_not_in_selector(term: Field) {
    let (selector, keys) = (term.get("labelSelector"), term.get("matchLabelKeys"));
    let mut seen: BTreeSet<_> = selector.get("matchLabels").keys().collect();
    for key in selector.get("matchExpressions").items().map(|item| item.get("key").str()) {
        let position = keys.value.items().iter().rposition(|listed| listed == key);
        if let Some(index) = position.filter(|_| !seen.insert(key)) {
            term.index(index).invalid_value(key, "exists in both matchLabelKeys and labelSelector");
        }
    }
}

/// Checks a list of tolerations.
pub(crate) fn tolerations(tolerations: Field) {
    for toleration in tolerations.items() {
        let [key, operator, value, effect] =
            ["key", "operator", "value", "effect"].map(|name| toleration.get(name));
        key.check_unless_empty(qualified_name);
        if key.is_empty() && operator.str() != "Exists" {
            operator.invalid(
                "operator must be Exists when `key` is empty, which means \"match all values and all keys\"",
            );
        }
        if toleration.get("tolerationSeconds").is_set() && effect.str() != "NoExecute" {
            effect.invalid("effect must be 'NoExecute' when `tolerationSeconds` is set");
        }
        match operator.str() {
            "Equal" | "" => operator.holding(value.value).check_joined(label_value),
            "Exists" if !value.is_empty() => {
                operator
                    .invalid_value(value.str(), "value must be empty when `operator` is 'Exists'");
            }
            _ => operator.one_of(&["Equal", "Exists"]),
        }
        if !effect.is_empty() {
            taint_effect(effect);
        }
    }
}

/// Checks the effect of a taint or a toleration.
pub(crate) fn taint_effect(effect: Field) {
    effect.required_one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
}

pub(super) fn spread(constraints: Field) {
    for (index, constraint) in constraints.items().enumerate() {
        let [skew, key, action, domains] =
            ["maxSkew", "topologyKey", "whenUnsatisfiable", "minDomains"]
                .map(|name| constraint.get(name));
        if skew.int() <= 0 {
            skew.invalid_value(skew.int(), "must be greater than zero");
        }
        if key.is_empty() {
            key.required("can not be empty");
        }
        action.one_of(&["DoNotSchedule", "ScheduleAnyway"]);
        let repeats = |other: Field| {
            other.get("topologyKey").str() == key.str()
                && other.get("whenUnsatisfiable").str() == action.str()
        };
        if constraints.items().skip(index + 1).any(repeats) {
            let pair = format!("{{{}, {}}}", key.str(), action.str());
            constraint.get("{topologyKey, whenUnsatisfiable}").holding(&pair.into()).duplicate();
        }
        if domains.is_set() && domains.int() <= 0 {
            domains.invalid("must be greater than zero");
        }
        if domains.is_set() && action.str() != "DoNotSchedule" {
            domains.invalid(format!(
                "can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {}",
                action.str()
            ));
        }
        for name in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
            constraint.get(name).if_set(|policy| policy.one_of(&["Honor", "Ignore"]));
        }
        label_keys(constraint, "matchLabelKeys");
        keys_not_in_selector(constraint);
        selector::label_selector(constraint.get("labelSelector"));
    }
}
