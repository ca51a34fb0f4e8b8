//! Roles, their bindings, and service accounts.

use podsim_kube::names::dns_subdomain;
use serde_json::{Value, json};

use super::{
    default_text,
    printer::{self, AGE, NAME, Printer},
    simple::Simple,
};
use crate::{
    json::Json,
    strategy::Rules,
    validation::{Field, formats::path_segment, metadata, selector},
};

const GROUP: &str = "rbac.authorization.k8s.io";

pub(super) const SERVICE_ACCOUNTS: Simple = Simple {
    rules: Rules { returns_deleted_object: true, ..Rules::NONE },
    defaults: |account| {
        for secret in account.items_mut("secrets") {
            *secret = secret.get("name").map_or(json!({}), |name| json!({"name": name}));
        }
    },
    update: |root, old| {
        metadata::core_update(root, old);
        metadata::core_object(root, dns_subdomain);
    },
    table: &[
        NAME,
        Printer::number("Secrets", |account| printer::length(&account["secrets"])).typed("string"),
        AGE,
    ],
    ..Simple::STORED
};

pub(super) const ROLES: Simple = Simple {
    rules: Rules { creates_on_update: true, ..Rules::NONE },
    create: role,
    update: |root, old| {
        role(root);
        role(root);
        metadata::core_update(root, old);
    },
    ..Simple::STORED
};

pub(super) const ROLE_BINDINGS: Simple = Simple {
    defaults: default_binding,
    create: binding,
    update: |root, old| {
        binding(root);
        binding(root);
        metadata::core_update(root, old);
        let role = root.get("roleRef");
        if *role.value != old["roleRef"] {
            let shown = json!({"APIGroup": role.value["apiGroup"], "Kind": role.value["kind"], "Name": role.value["name"]});
            role.invalid_value(shown, "cannot change roleRef");
        }
    },
    table: &[
        NAME,
        Printer::text("Role", |binding| {
            format!("{}/{}", binding["roleRef"]["kind"].text(), binding["roleRef"]["name"].text())
        }),
        AGE,
        Printer::text("Users", |binding| subjects(binding, "User")).wide(),
        Printer::text("Groups", |binding| subjects(binding, "Group")).wide(),
        Printer::text("ServiceAccounts", |binding| subjects(binding, "ServiceAccount")).wide(),
    ],
    ..ROLES
};

fn is_namespaced(root: Field) -> bool {
    !root.get("metadata").get("namespace").is_empty()
}

fn role(root: Field) {
    metadata::core_object(root, path_segment);
    root.get("rules").items().for_each(|item| rule(item, is_namespaced(root)));
    root.get("aggregationRule").if_set(|aggregation| {
        let selectors = aggregation.get("clusterRoleSelectors");
        if selectors.is_empty() {
            selectors.required(
                "at least one clusterRoleSelector required if aggregationRule is non-nil",
            );
        }
        selectors.items().for_each(selector::label_selector);
    });
}

fn rule(rule: Field, is_namespaced: bool) {
    if rule.get("verbs").is_empty() {
        rule.get("verbs").required("verbs must contain at least one value");
    }
    let urls = rule.get("nonResourceURLs");
    if !urls.is_empty() {
        if is_namespaced {
            urls.invalid("namespaced rules cannot apply to non-resource URLs");
        }
        if rule.count_set(&["apiGroups", "resources", "resourceNames"]) > 0 {
            urls.invalid("rules cannot apply to both regular resources and non-resource URLs");
        }
        return;
    }
    for (name, noun) in [("apiGroups", "api group"), ("resources", "resource")] {
        if rule.get(name).is_empty() {
            rule.get(name).required(format!("resource rules must supply at least one {noun}"));
        }
    }
}

fn default_binding(binding: &mut Value) {
    default_text(&mut binding["roleRef"], "apiGroup", GROUP);
    for subject in binding.items_mut("subjects") {
        if matches!(subject["kind"].text(), "User" | "Group") {
            default_text(subject, "apiGroup", GROUP);
        }
    }
}

fn binding(root: Field) {
    metadata::core_object(root, path_segment);
    let role = root.get("roleRef");
    role.get("apiGroup").one_of(&[GROUP]);
    role.get("kind").one_of(if is_namespaced(root) {
        &["Role", "ClusterRole"]
    } else {
        &["ClusterRole"]
    });
    role.get("name").required_and(path_segment);
    for subject in root.get("subjects").items() {
        subject.get("name").present();
        match subject.get("kind").str() {
            "ServiceAccount" => {
                subject.get("name").check_unless_empty(dns_subdomain);
                subject.get("apiGroup").one_of(&[""]);
                if !is_namespaced(root) {
                    subject.get("namespace").present();
                }
            }
            "User" | "Group" => subject.get("apiGroup").one_of(&[GROUP]),
            _ => subject.get("kind").one_of(&["ServiceAccount", "User", "Group"]),
        }
    }
}

fn subjects(binding: &Value, kind: &str) -> String {
    let subjects = binding["subjects"].items().iter().filter(|subject| subject["kind"] == kind);
    let name = |subject: &Value| match kind {
        "ServiceAccount" => format!("{}/{}", subject["namespace"].text(), subject["name"].text()),
        _ => subject["name"].text().to_owned(),
    };
    printer::join(subjects.map(name), ", ")
}
