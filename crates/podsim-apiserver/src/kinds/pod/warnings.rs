//! What the real server says of a pod's spec that is valid but probably a mistake.

use podsim_kube::{Quantity, names::dns_label};
use serde_json::Value;

use crate::{
    json::Json,
    validation::pod::{PREFERRED, REQUIRED},
};

const DEPRECATED_NODE_LABELS: [(&str, &str); 6] = [
    ("node-role.kubernetes.io/master", r#"use "node-role.kubernetes.io/control-plane" instead"#),
    ("beta.kubernetes.io/arch", r#"deprecated since v1.14; use "kubernetes.io/arch" instead"#),
    ("beta.kubernetes.io/os", r#"deprecated since v1.14; use "kubernetes.io/os" instead"#),
    (
        "failure-domain.beta.kubernetes.io/region",
        r#"deprecated since v1.17; use "topology.kubernetes.io/region" instead"#,
    ),
    (
        "failure-domain.beta.kubernetes.io/zone",
        r#"deprecated since v1.17; use "topology.kubernetes.io/zone" instead"#,
    ),
    (
        "beta.kubernetes.io/instance-type",
        r#"deprecated since v1.17; use "node.kubernetes.io/instance-type" instead"#,
    ),
];
const NULL_SELECTOR: &str = "a null labelSelector results in matching no pod";

/// Warns of a name that is no DNS label although it ends up in `used_in`.
pub(in crate::kinds) fn of_name(object: &Value, used_in: &str) -> Vec<String> {
    let problems = dns_label(object["metadata"]["name"].text());
    if problems.is_empty() {
        return problems;
    }
    vec![format!(
        "metadata.name: this is used in {used_in}, which can result in surprising behavior; a DNS \
         label is recommended: [{}]",
        problems.join(" ")
    )]
}

/// The warnings for a workload whose template is new or whose spec has changed.
pub(in crate::kinds) fn of_template(workload: &Value, old: Option<&Value>) -> Vec<String> {
    if old.is_some_and(|old| old["metadata"]["generation"] == workload["metadata"]["generation"]) {
        return Vec::new();
    }
    of_spec("spec.template.spec", &workload["spec"]["template"]["spec"])
}

pub(in crate::kinds) fn of_spec(path: &str, spec: &Value) -> Vec<String> {
    let mut found = Vec::new();
    placement(spec, &mut found);
    for (index, ip) in repeats(&spec["hostAliases"], "ip") {
        found.push(format!("hostAliases[{index}].ip: duplicate ip {ip}"));
    }
    for (index, name) in repeats(&spec["imagePullSecrets"], "name") {
        found.push(format!("imagePullSecrets[{index}].name: duplicate name {name}"));
    }
    for (index, secret) in spec["imagePullSecrets"].items().iter().enumerate() {
        if secret["name"].is_null() {
            found.push(format!("imagePullSecrets[{index}].name: invalid empty name \"\""));
        }
    }
    for list in ["initContainers", "containers"] {
        for (index, item) in spec[list].items().iter().enumerate() {
            found.extend(container(item).into_iter().map(|text| format!("{list}[{index}].{text}")));
        }
    }
    repeated_ports(path, spec, &mut found);
    if spec["terminationGracePeriodSeconds"].int() < 0 {
        found.push(
            "terminationGracePeriodSeconds: must be >= 0; negative values are invalid and will be \
             treated as 1"
                .to_owned(),
        );
    }
    null_affinity_selectors(&spec["affinity"], &mut found);
    found.into_iter().map(|text| format!("{path}.{text}")).collect()
}

fn repeated_ports(path: &str, spec: &Value, found: &mut Vec<String>) {
    let mut seen = std::collections::BTreeMap::<_, Vec<(String, &Value)>>::new();
    let ports = ["initContainers", "containers"].into_iter().flat_map(|list| {
        spec[list].items().iter().enumerate().flat_map(move |(container, item)| {
            let ports = item["ports"].items().iter().enumerate();
            ports.map(move |(index, port)| (format!("{list}[{container}].ports[{index}]"), port))
        })
    });
    let mut names = std::collections::BTreeMap::new();
    for (place, port) in ports {
        if let (Some(ip), Value::Null) = (port["hostIP"].as_str(), &port["hostPort"]) {
            found.push(format!(
        "{place}: hostIP set without hostPort: {{Name:{} HostPort:0 ContainerPort:{} Protocol:{} HostIP:{ip}}}",
        port["name"].text(), port["containerPort"], port["protocol"].text()
    ));
        }
        if let Some(name) = port["name"].as_str() {
            let first = names.entry(name).or_insert_with(|| place.clone());
            if *first != place {
                found.push(format!(
            "{place}: duplicate port name {name:?} with {path}.{first}, services and probes \
             that select ports by name will use {path}.{first}"
        ));
            }
        }
        let alike = seen.entry((port["containerPort"].int(), port["protocol"].text())).or_default();
        for (earlier, other) in alike.iter() {
            let is_same = |key| port[key] == other[key];
            let lacks = |key| port.get(key).is_none() || other.get(key).is_none();
            let problem = match (is_same("hostPort"), is_same("hostIP")) {
                (true, true) => "duplicate",
                _ if lacks("hostPort") => "overlapping",
                (true, false) if lacks("hostIP") => "dangerously ambiguous",
                _ => continue,
            };
            found.push(format!("{place}: {problem} port definition with {path}.{earlier}"));
        }
        // Bounded, as each is compared with every later one.
        if alike.len() < 8 {
            alike.push((place, port));
        }
    }
}

fn placement(spec: &Value, found: &mut Vec<String>) {
    for (label, advice) in DEPRECATED_NODE_LABELS {
        if !spec["nodeSelector"][label].is_null() {
            found.push(format!("nodeSelector[{label}]: {advice}"));
        }
    }
    let terms = spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"].items();
    for (position, term) in terms.iter().enumerate() {
        for (index, requirement) in term["matchExpressions"].items().iter().enumerate() {
            found.extend(deprecated_label(&requirement["key"]).map(|advice| format!(
            "affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms[{position}].matchExpressions[{index}].key: {advice}"
        )));
        }
    }
    for (index, constraint) in spec["topologySpreadConstraints"].items().iter().enumerate() {
        let place = format!("topologySpreadConstraints[{index}]");
        found.extend(
            deprecated_label(&constraint["topologyKey"])
                .map(|advice| format!("{place}.topologyKey: {advice}")),
        );
        if constraint["labelSelector"].is_null() {
            found.push(format!("{place}.labelSelector: {NULL_SELECTOR}"));
        }
    }
}

fn deprecated_label(key: &Value) -> Option<String> {
    let (label, advice) = DEPRECATED_NODE_LABELS.iter().find(|(label, _)| key == label)?;
    Some(format!("{label} is {advice}"))
}

fn null_affinity_selectors(affinity: &Value, found: &mut Vec<String>) {
    for side in ["podAffinity", "podAntiAffinity"] {
        for (list, inner) in [(REQUIRED, ""), (PREFERRED, ".podAffinityTerm")] {
            for (index, item) in affinity[side][list].items().iter().enumerate() {
                if item.get("podAffinityTerm").unwrap_or(item)["labelSelector"].is_null() {
                    found.push(format!(
                        "affinity.{side}.{list}[{index}]{inner}.labelSelector: {NULL_SELECTOR}"
                    ));
                }
            }
        }
    }
}

fn container(container: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for name in ["memory", "ephemeral-storage"] {
        for side in ["limits", "requests"] {
            let place = format!("resources.{side}[{name}]");
            found.extend(fractional_bytes(&place, &container["resources"][side][name]));
        }
    }
    let variables = container["env"].items();
    for (index, name) in repeats(&container["env"], "name") {
        // Defining a variable in terms of its earlier self is deliberate.
        if !variables[index]["value"].text().contains(&format!("$({})", name.text())) {
            found.push(format!(
                "env[{index}]: hides previous definition of {name}, which may be dropped when using apply"
            ));
        }
    }
    found
}

/// The items whose `key` an earlier item has too.
fn repeats<'a>(list: &'a Value, key: &'a str) -> impl Iterator<Item = (usize, &'a Value)> {
    let mut seen = std::collections::BTreeSet::new();
    let keys = list.items().iter().map(move |item| &item[key]).enumerate();
    keys.filter(move |(_, value)| !seen.insert(value.text()))
}

/// Warns of an amount such as `100m`, where megabytes were probably meant.
pub(in crate::kinds) fn fractional_bytes(place: &str, amount: &Value) -> Option<String> {
    let bytes: Quantity = amount.as_str()?.parse().ok()?;
    (bytes != Quantity::from_units(bytes.units()))
        .then(|| format!("{place}: fractional byte value {amount} is invalid, must be an integer"))
}
