//! Priority classes.

use podsim_kube::names::dns_subdomain;

use super::{
    printer::{AGE, NAME, Printer},
    simple::Simple,
};
use crate::{
    json::Json,
    strategy::Rules,
    validation::{self, Field, metadata},
};

const HIGHEST_FOR_USERS: i64 = 1_000_000_000;
const SYSTEM_CLASSES: [(&str, i64); 2] =
    [("system-node-critical", 2_000_001_000), ("system-cluster-critical", 2_000_000_000)];

pub(super) const PRIORITY_CLASSES: Simple = Simple {
    rules: Rules { has_generation: true, ..Rules::NONE },
    defaults: |class| class.set_default("preemptionPolicy", "PreemptLowerPriority"),
    create,
    update: |root, old| {
        metadata::core_update(root, old);
        if root.value["value"] != old["value"] {
            root.get("value").forbidden("may not be changed in an update.");
        }
        root.unchanged("preemptionPolicy", old);
    },
    table: &[
        NAME,
        Printer::number_at("Value", "/value"),
        Printer::flag_at("Global-Default", "/globalDefault"),
        AGE,
        Printer::at("PreemptionPolicy", "/preemptionPolicy"),
    ],
    ..Simple::STORED
};

fn create(root: Field) {
    metadata::core_object(root, dns_subdomain);
    let (name, value) = (root.get("metadata").get("name"), root.get("value"));
    if name.str().starts_with("system-") {
        if let Some(problem) = unlike_system_class(name.str(), root) {
            name.forbidden(format!(
                "priority class names with 'system-' prefix are reserved for system use only. error: {problem}"
            ));
        }
    } else if value.int() > HIGHEST_FOR_USERS {
        value.forbidden(format!(
            "maximum allowed value of a user defined priority is {HIGHEST_FOR_USERS}"
        ));
    }
    validation::pod::preemption_policy(root.get("preemptionPolicy"));
}

fn unlike_system_class(name: &str, class: Field) -> Option<String> {
    let Some((_, value)) = SYSTEM_CLASSES.iter().find(|(known, _)| *known == name) else {
        return Some(format!("{name} is not a known system priority class"));
    };
    if class.get("value").int() != *value {
        return Some(format!("value of {name} PriorityClass must be {value}"));
    }
    class
        .get("globalDefault")
        .is_true()
        .then(|| format!("globalDefault of {name} PriorityClass must be false"))
}
