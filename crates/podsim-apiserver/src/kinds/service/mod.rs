//! Services, in a cluster with one IPv4 range.

mod allocation;
mod validation;

use podsim_kube::names::dns_1035_label;
use serde_json::{Value, json};

use super::{
    default_text, if_present, networking,
    printer::{self, AGE, NAME, Printer},
};
use crate::{
    ApiError, Subresource,
    json::Json,
    strategy::{Rules, Strategy},
    validation::{Field, metadata},
    write::WriteContext,
};

pub(super) struct Services;

impl Strategy for Services {
    fn rules(&self) -> Rules {
        Rules { creates_on_update: true, returns_deleted_object: true, ..Rules::NONE }
    }

    fn default(&self, service: &mut Value) {
        let spec = &mut service["spec"];
        default_text(spec, "type", "ClusterIP");
        default_text(spec, "sessionAffinity", "None");
        if spec["sessionAffinity"] == "None" {
            spec.remove("sessionAffinityConfig");
        } else if spec["sessionAffinity"] == "ClientIP" {
            spec["sessionAffinityConfig"]["clientIP"].set_default("timeoutSeconds", 10800);
        }
        for port in spec.items_mut("ports") {
            default_text(port, "protocol", "TCP");
            if port["targetPort"].int() == 0 && port["targetPort"].text().is_empty() {
                port["targetPort"] = port["port"].clone();
            }
        }
        if is_reachable_from_outside(spec) {
            default_text(spec, "externalTrafficPolicy", "Cluster");
        }
        if has_cluster_ip(spec) {
            spec.set_default("internalTrafficPolicy", "Cluster");
        }
        if spec["type"] == "LoadBalancer" {
            spec.set_default("allocateLoadBalancerNodePorts", true);
            if_present(&mut service["status"], "loadBalancer", |balancer| {
                let points = balancer.items_mut("ingress").iter_mut();
                points
                    .filter(|point| !point["ip"].is_null())
                    .for_each(|point| point.set_default("ipMode", "VIP"));
            });
        }
    }

    fn prepare_create(
        &self,
        service: &mut Value,
        cx: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        follow_cluster_ip(&mut service["spec"], &Value::Null);
        allocation::allocate(service, &Value::Null, cx)
    }

    fn has_lost_allocation(&self, service: &Value, cx: &WriteContext<'_>) -> bool {
        allocation::is_taken_by_others(service, cx)
    }

    fn prepare_update(
        &self,
        service: &mut Value,
        old: &Value,
        subresource: Option<Subresource>,
        cx: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        if subresource.is_some() {
            return Ok(());
        }
        let spec = &mut service["spec"];
        keep_allocations(spec, &old["spec"]);
        follow_cluster_ip(spec, &old["spec"]);
        drop_what_the_type_lacks(spec, &old["spec"]);
        if spec["type"] != "LoadBalancer" {
            service["status"]["loadBalancer"] = json!({});
        }
        allocation::allocate(service, &old["spec"], cx)
    }

    fn validate_create(&self, root: Field) {
        metadata::core_object(root, dns_1035_label);
        validation::spec(root.get("spec"));
    }

    fn validate_update(&self, root: Field, old: &Value, subresource: Option<Subresource>) {
        metadata::core_update(root, old);
        if subresource.is_some() {
            return validation::status(root);
        }
        validation::changes(root.get("spec"), &old["spec"]);
        validation::spec(root.get("spec"));
    }

    fn warnings(&self, service: &Value, _: Option<&Value>) -> Vec<String> {
        let spec = &service["spec"];
        let has = |name| spec.get(name).is_some();
        let is_headless = spec["clusterIP"] == "None";
        let ignored = [
            (
                is_headless && has("loadBalancerIP"),
                "loadBalancerIP is ignored for headless services",
            ),
            (is_headless && has("externalIPs"), "externalIPs is ignored for headless services"),
            (
                is_headless && spec["sessionAffinity"] != "None",
                "SessionAffinity is ignored for headless services",
            ),
            (
                !has_cluster_ip(spec) && has("externalIPs"),
                r#"externalIPs is ignored when spec.type is "ExternalName""#,
            ),
            (
                has_cluster_ip(spec) && has("externalName"),
                r#"externalName is ignored when spec.type is not "ExternalName""#,
            ),
        ];
        ignored
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, text)| format!("spec.{text}"))
            .collect()
    }

    fn selectable_fields(&self) -> Vec<&str> {
        vec!["spec.clusterIP", "spec.type"]
    }

    fn table(&self) -> &'static [Printer] {
        TABLE
    }
}

fn has_cluster_ip(spec: &Value) -> bool {
    spec["type"] != "ExternalName"
}

fn has_node_ports(spec: &Value) -> bool {
    matches!(spec["type"].text(), "NodePort" | "LoadBalancer")
}

fn has_health_check(spec: &Value) -> bool {
    spec["type"] == "LoadBalancer" && spec["externalTrafficPolicy"] == "Local"
}

fn is_reachable_from_outside(spec: &Value) -> bool {
    has_node_ports(spec) || (spec["type"] == "ClusterIP" && !spec["externalIPs"].is_null())
}

/// An update that leaves out an address or a port keeps the one that it was given.
fn keep_allocations(spec: &mut Value, old: &Value) {
    if has_cluster_ip(spec) && has_cluster_ip(old) {
        for name in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
            spec.set_default(name, old[name].clone());
        }
    }
    if has_node_ports(spec) && has_node_ports(old) {
        let in_use: Vec<_> =
            spec["ports"].items().iter().map(|port| port["nodePort"].clone()).collect();
        for port in spec.items_mut("ports") {
            let previous = old["ports"].items().iter().find(|old| old["name"] == port["name"]);
            if let Some(previous) = previous.filter(|old| !in_use.contains(&old["nodePort"])) {
                port.set_default("nodePort", previous["nodePort"].clone());
            }
        }
    }
    if has_health_check(spec) && has_health_check(old) {
        spec.set_default("healthCheckNodePort", old["healthCheckNodePort"].clone());
    }
}

/// Clients that know only `clusterIP` get `clusterIPs` to match.
fn follow_cluster_ip(spec: &mut Value, old: &Value) {
    let is_stale = spec["clusterIP"] != old["clusterIP"] && spec["clusterIPs"] == old["clusterIPs"];
    if is_stale || spec["clusterIPs"].is_null() {
        spec.set("clusterIPs", spec.get("clusterIP").map(|ip| json!([ip])));
    }
}

/// A change of type clears what the server had set for the old type.
fn drop_what_the_type_lacks(spec: &mut Value, old: &Value) {
    type Feature = (fn(&Value) -> bool, &'static [&'static str]);
    const FEATURES: [Feature; 4] = [
        (
            has_cluster_ip,
            &["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy"],
        ),
        (has_health_check, &["healthCheckNodePort"]),
        (
            |spec| spec["type"] == "LoadBalancer",
            &["allocateLoadBalancerNodePorts", "loadBalancerClass"],
        ),
        (is_reachable_from_outside, &["externalTrafficPolicy"]),
    ];
    for (has, names) in FEATURES {
        if has(old) && !has(spec) {
            for name in names {
                if spec.get(name) == old.get(name) {
                    spec.remove(name);
                }
            }
        }
    }
    let is_old = |port: &Value| {
        port["nodePort"].is_null()
            || old["ports"].items().iter().any(|old| old["nodePort"] == port["nodePort"])
    };
    if has_node_ports(old) && !has_node_ports(spec) && spec["ports"].items().iter().all(is_old) {
        spec.items_mut("ports").iter_mut().for_each(|port| drop(port.remove("nodePort")));
    }
}

const TABLE: &[Printer] = &[
    NAME,
    Printer::at("Type", "/spec/type"),
    Printer::at_or("Cluster-IP", "/spec/clusterIP", "<none>"),
    Printer::text("External-IP", external_addresses),
    Printer::text("Port(s)", ports),
    AGE,
    Printer::text("Selector", |service| printer::labels(&service["spec"]["selector"])).wide(),
];

fn external_addresses(service: &Value) -> String {
    let spec = &service["spec"];
    let mut addresses = networking::load_balancer_addresses(service);
    addresses.extend(spec["externalIPs"].items().iter().map(Value::text));
    match spec["type"].text() {
        "ExternalName" => spec["externalName"].text().to_owned(),
        "LoadBalancer" => printer::or(addresses.join(","), "<pending>"),
        _ => printer::or(addresses.join(","), "<none>"),
    }
}

fn ports(service: &Value) -> String {
    let describe = |port: &Value| match port["nodePort"].as_i64() {
        Some(node_port) => format!("{}:{node_port}/{}", port["port"], port["protocol"].text()),
        None => format!("{}/{}", port["port"], port["protocol"].text()),
    };
    printer::or(printer::join(service["spec"]["ports"].items().iter().map(describe), ","), "<none>")
}
