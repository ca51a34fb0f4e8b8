//! The rules for requests and limits.

use std::collections::BTreeSet;

use podsim_kube::Quantity;
use podsim_kube::names::qualified_name;

use crate::validation::Field;

const COUNTED: [&str; 9] = [
    "pods",
    "resourcequotas",
    "services",
    "replicationcontrollers",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
    "services.nodeports",
    "services.loadbalancers",
];

pub(super) fn of_container(resources: Field, spec: Field) {
    requirements(resources, container_resource_name);
    let known: Vec<_> = spec
        .get("resourceClaims")
        .items()
        .filter_map(|c| c.value["name"].as_str())
        .filter(|name| !name.is_empty())
        .collect();
    let mut seen = BTreeSet::new();
    for claim in resources.get("claims").items() {
        let name = claim.holding(claim.get("name").value);
        if !name.present() {
            continue;
        }
        if !seen.insert((name.str(), claim.get("request").str())) {
            name.duplicate();
        }
        if !known.contains(&name.str()) {
            let names = if known.is_empty() {
                " which is empty".to_owned()
            } else {
                format!(": {}", known.join(", "))
            };
            name.not_found();
            name.because(format!("must be one of the names in pod.spec.resourceClaims{names}"));
        }
    }
}

/// Checks `spec.resources`, which bounds the containers together.
pub(super) fn of_pod(spec: Field) {
    let resources = spec.get("resources");
    if !resources.is_set() {
        return;
    }
    if !resources.get("claims").is_empty() {
        resources.get("claims").forbidden("claims may not be set for Resources at pod-level");
    }
    requirements(resources, |name| {
        if name.passes(qualified_name)
            && !name.str().starts_with("hugepages-")
            && !matches!(name.str(), "cpu" | "memory")
        {
            name.one_of(&["cpu", "hugepages-", "memory"]);
        }
    });
    let needed = crate::kinds::pod::container_total(spec.value, "requests");
    for (name, request) in resources.get("requests").entries() {
        let total = needed.get(name);
        if total > request.quantity() {
            request.invalid(format!(
                "must be greater than or equal to aggregate container requests of {total}"
            ));
        }
    }
    for (index, container) in spec.get("containers").items().enumerate() {
        for (name, limit) in container.get("resources").get("limits").entries() {
            let bound = resources.get("limits").key(name);
            if bound.is_set() && limit.quantity() > bound.quantity() {
                let place = resources.get("containers").index(index).key(name).get("limits");
                let detail = format!("must be less than or equal to pod limits of {}", bound.str());
                place.invalid_value(limit.str(), detail);
            }
        }
    }
}

fn requirements(resources: Field, check_name: impl Fn(Field)) {
    let (limits, requests) = (resources.get("limits"), resources.get("requests"));
    let check = |name: &str, amount: Field| {
        check_name(amount.holding(&name.into()));
        quantity_of_resource(name, amount);
    };
    for (name, limit) in limits.entries() {
        check(name, limit);
        whole_pages(name, limit);
    }
    for (name, request) in requests.entries() {
        check(name, request);
        let limit = limits.key(name);
        let can_overcommit = is_native(name) && !name.starts_with("hugepages-");
        let fail = |relation: &str| {
            let detail = format!("must be {relation} {name} limit of {}", limit.str());
            requests.invalid_value(request.str(), detail);
        };
        if !limit.is_set() {
            if !can_overcommit {
                limits.required("Limit must be set for non overcommitable resources");
            }
        } else if !can_overcommit && request.quantity() != limit.quantity() {
            fail("equal to");
        } else if request.quantity() > limit.quantity() {
            fail("less than or equal to");
        }
        whole_pages(name, request);
    }
    let names = || limits.keys().chain(requests.keys());
    if names().any(|name| name.starts_with("hugepages-"))
        && !names().any(|name| matches!(name, "cpu" | "memory"))
    {
        resources.forbidden("HugePages require cpu or memory");
    }
}

/// Checks an amount of the resource `name`.
pub(crate) fn quantity_of_resource(name: &str, amount: Field) {
    if amount.quantity().is_negative() {
        amount.invalid("must be greater than or equal to 0");
    }
    if (COUNTED.contains(&name) || is_extended(name)) && amount.quantity().millis() % 1000 != 0 {
        amount.invalid("must be an integer");
    }
}

fn whole_pages(name: &str, amount: Field) {
    let Some(size) = name.strip_prefix("hugepages-") else { return };
    let size = size.parse::<Quantity>().map_or(0, Quantity::units);
    if size <= 0 || amount.quantity().units() % size != 0 {
        amount.invalid(format!("{} is not positive integer multiple of {name}", amount.str()));
    }
}

fn container_resource_name(name: Field) {
    let text = name.str();
    let is_qualified = name.passes(qualified_name);
    if text.contains('/') {
        if !is_native(text) && !is_extended(text) {
            name.invalid("doesn't follow extended resource name standard");
        }
    } else if !matches!(text, "cpu" | "memory" | "ephemeral-storage")
        && !text.starts_with("hugepages-")
    {
        let is_for_quota = text == "storage"
            || COUNTED.contains(&text)
            || text.starts_with("requests.")
            || text.starts_with("limits.");
        if is_qualified && !is_for_quota {
            name.invalid("must be a standard resource type or fully qualified");
        }
        name.invalid("must be a standard resource for containers");
    }
}

fn is_native(name: &str) -> bool {
    !name.contains('/') || name.contains("kubernetes.io/")
}

fn is_extended(name: &str) -> bool {
    !is_native(name)
        && !name.starts_with("requests.")
        && qualified_name(&format!("requests.{name}")).is_empty()
}
