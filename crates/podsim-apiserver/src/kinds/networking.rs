//! Ingresses, their classes, and network policies. No traffic flows, so they have no effect.

use podsim_kube::names::{dns_1035_label, dns_subdomain};
use serde_json::{Value, json};

use super::{
    if_present,
    printer::{self, AGE, NAME, Printer},
    simple::Simple,
};
use crate::{
    json::Json,
    strategy::Rules,
    validation::{Field, formats, metadata, selector},
};

const WITH_GENERATION: Simple =
    Simple { rules: Rules { has_generation: true, ..Rules::NONE }, ..Simple::STORED };

pub(super) const INGRESSES: Simple = Simple {
    create: |root| {
        metadata::core_object(root, dns_subdomain);
        ingress(root.get("spec"));
    },
    update: |root, old| {
        metadata::core_update(root, old);
        ingress(root.get("spec"));
    },
    table: &[
        NAME,
        Printer::at_or("Class", "/spec/ingressClassName", "<none>"),
        Printer::text("Hosts", |ingress| {
            let hosts =
                ingress["spec"]["rules"].items().iter().filter_map(|rule| rule["host"].as_str());
            printer::or(printer::abridged(hosts.map(str::to_owned)), "*")
        }),
        Printer::text("Address", |ingress| load_balancer_addresses(ingress).join(",")),
        Printer::text("Ports", |ingress| {
            if ingress["spec"]["tls"].is_null() { "80" } else { "80, 443" }.to_owned()
        }),
        AGE,
    ],
    ..WITH_GENERATION
};

pub(super) const INGRESS_CLASSES: Simple = Simple {
    defaults: |class| {
        if_present(&mut class["spec"], "parameters", |parameters| {
            parameters.set_default("scope", "Cluster")
        });
    },
    table: &[
        NAME,
        Printer::at("Controller", "/spec/controller"),
        Printer::text("Parameters", parameters),
        AGE,
    ],
    ..WITH_GENERATION
};

pub(super) const NETWORK_POLICIES: Simple = Simple {
    defaults: default_policy,
    create: |root| {
        metadata::core_object(root, dns_subdomain);
        policy(root.get("spec"));
    },
    update: |root, old| {
        metadata::core_object(root, dns_subdomain);
        policy(root.get("spec"));
        metadata::core_update(root, old);
        policy(root.get("spec"));
    },
    table: &[
        NAME,
        Printer::text("Pod-Selector", |policy| {
            printer::label_selector(&policy["spec"]["podSelector"])
        }),
        AGE,
    ],
    ..WITH_GENERATION
};

fn ingress(spec: Field) {
    if spec.count_set(&["rules", "defaultBackend"]) == 0 {
        spec.invalid_value(Value::Null, "either `defaultBackend` or `rules` must be specified");
    }
    spec.get("defaultBackend").if_set(backend);
    for rule in spec.get("rules").items() {
        rule.get("host")
            .check_unless_empty(|host| dns_subdomain(host.strip_prefix("*.").unwrap_or(host)));
        rule.get("http").if_set(|http| {
            http.get("paths").present();
            http.get("paths").items().for_each(route);
        });
    }
    spec.get("ingressClassName").if_set(|name| name.check(dns_subdomain));
}

fn route(route: Field) {
    let (type_, path) = (route.get("pathType"), route.get("path"));
    if !type_.is_set() {
        return type_.required("pathType must be specified");
    }
    type_.one_of(&["Exact", "ImplementationSpecific", "Prefix"]);
    let is_literal = matches!(type_.str(), "Exact" | "Prefix");
    if !path.str().starts_with('/')
        && (is_literal || (type_.str() == "ImplementationSpecific" && !path.is_empty()))
    {
        path.invalid("must be an absolute path");
    }
    for part in ["//", "/./", "/../", "%2f", "%2F"] {
        if is_literal && path.str().contains(part) {
            path.invalid(format!("must not contain '{part}'"));
        }
    }
    backend(route.get("backend"));
}

fn backend(backend: Field) {
    match backend.count_set(&["service", "resource"]) {
        0 => return backend.invalid_value("", "resource or service backend is required"),
        1 if backend.get("service").is_set() => {}
        1 => return,
        _ => return backend.invalid_value("", "cannot set both resource and service backends"),
    }
    let service = backend.get("service");
    service.get("name").required_and(dns_1035_label);
    let (name, number) = (service.get("port").get("name"), service.get("port").get("number"));
    match (name.is_set(), number.is_set()) {
        (true, true) => backend.invalid_value("", "cannot set both port name & port number"),
        (true, false) => name.check(formats::port_name),
        (false, true) => number.port_number(),
        (false, false) => backend.required("port name or number is required"),
    }
}

fn policy(spec: Field) {
    selector::label_selector(spec.get("podSelector"));
    for (direction, peers) in [("ingress", "from"), ("egress", "to")] {
        for rule in spec.get(direction).items() {
            for port in rule.get("ports").items() {
                port.get("protocol").one_of(&["TCP", "UDP", "SCTP"]);
                port.get("port").if_set(Field::port_number_or_name);
            }
            for peer in rule.get(peers).items() {
                selector::label_selector(peer.get("podSelector"));
                selector::label_selector(peer.get("namespaceSelector"));
                peer.get("ipBlock").if_set(|block| block.get("cidr").required_and(formats::cidr));
                if peer.is_empty() {
                    peer.required("must specify a peer");
                }
            }
        }
    }
    spec.get("policyTypes").items().for_each(|type_| type_.one_of(&["Ingress", "Egress"]));
}

fn default_policy(policy: &mut Value) {
    let spec = &mut policy["spec"];
    let types =
        if spec["egress"].is_null() { json!(["Ingress"]) } else { json!(["Ingress", "Egress"]) };
    spec.set_default("policyTypes", types);
    for direction in ["ingress", "egress"] {
        for port in spec.items_mut(direction).iter_mut().flat_map(|rule| rule.items_mut("ports")) {
            port.set_default("protocol", "TCP");
        }
    }
}

fn parameters(class: &Value) -> String {
    let Some(parameters) = class["spec"].get("parameters") else { return "<none>".to_owned() };
    let group =
        parameters["apiGroup"].as_str().map(|group| format!(".{group}")).unwrap_or_default();
    format!("{}{group}/{}", parameters["kind"].text(), parameters["name"].text())
}

/// The addresses in the status of an ingress or a service, sorted.
pub(super) fn load_balancer_addresses(object: &Value) -> Vec<&str> {
    let points = object["status"]["loadBalancer"]["ingress"].items().iter();
    let mut addresses: Vec<_> =
        points.filter_map(|p| p["ip"].as_str().or(p["hostname"].as_str())).collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}
