//! The rules for services.

use std::collections::BTreeSet;

use podsim_kube::names::{dns_label, dns_subdomain, qualified_name};
use serde_json::{Value, json};

use super::{has_cluster_ip, has_health_check, is_reachable_from_outside};
use crate::{
    json::Json,
    validation::{Field, formats, metadata},
};

pub(super) fn spec(spec: Field) {
    let is_headless = spec.get("clusterIP").str() == "None";
    if !is_headless && has_cluster_ip(spec.value) {
        spec.get("ports").present();
    }
    match spec.get("type").str() {
        type_ @ ("LoadBalancer" | "NodePort") if is_headless => {
            spec.get("clusterIPs")
                .index(0)
                .invalid(format!("may not be set to 'None' for {type_} services"));
        }
        "ExternalName" => external_name(spec),
        _ => {}
    }
    ports(spec.get("ports"));
    metadata::labels(spec.get("selector"));
    spec.get("sessionAffinity").one_of(&["ClientIP", "None"]);
    spec.get("sessionAffinityConfig").get("clientIP").get("timeoutSeconds").if_set(|timeout| {
        if !(1..=86400).contains(&timeout.int()) {
            timeout.invalid("must be greater than 0 and less than 86400");
        }
    });
    spec.get("externalIPs")
        .items()
        .filter(|address| address.passes(formats::ip_address))
        .for_each(|address| address.check(formats::reachable_address));
    spec.get("type").one_of(&["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
    port_clashes(spec);
    load_balancer(spec);
    traffic(spec);
}

fn external_name(spec: Field) {
    for name in ["clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
        spec.get(name).if_set(|field| field.forbidden("may not be set for ExternalName services"));
    }
    let name = spec.get("externalName");
    name.holding(&name.str().strip_suffix('.').unwrap_or(name.str()).into())
        .required_and(dns_subdomain);
}

fn ports(ports: Field) {
    let mut names = BTreeSet::new();
    for port in ports.items() {
        let name = port.get("name");
        if !name.is_empty() {
            name.check(dns_label);
            name.unique(&mut names);
        } else if ports.len() > 1 {
            name.required("");
        }
        port.get("port").port_number();
        port.get("protocol").one_of(formats::PROTOCOLS);
        port.get("targetPort").port_number_or_name();
        port.get("appProtocol").if_set(|protocol| protocol.check(qualified_name));
    }
}

fn port_clashes(spec: Field) {
    let ports = spec.get("ports");
    if spec.get("type").str() == "ClusterIP" {
        for port in ports.items() {
            port.get("nodePort")
                .if_set(|port| port.forbidden("may not be used when `type` is 'ClusterIP'"));
        }
    }
    let (mut node_ports, mut numbers) = (BTreeSet::new(), BTreeSet::new());
    for port in ports.items().filter(|port| port.get("nodePort").is_set()) {
        if !node_ports.insert((port.get("protocol").str(), port.get("nodePort").int())) {
            port.get("nodePort").duplicate();
        }
    }
    for port in ports.items() {
        if !numbers.insert((port.get("protocol").str(), port.get("port").int())) {
            let shown = json!({
                "Name": "", "Protocol": port.value["protocol"], "AppProtocol": null,
                "Port": port.value["port"], "TargetPort": 0, "NodePort": 0,
            });
            port.holding(&shown).duplicate();
        }
    }
}

/// What must hold before an address can be allocated.
pub(super) fn addresses(spec: Field) {
    let (single, list) = (spec.get("clusterIP"), spec.get("clusterIPs"));
    if single.is_empty() && !list.is_empty() {
        list.invalid("must be empty when `clusterIP` is not specified");
    } else if !single.is_empty() && list.value[0] != *single.value {
        list.invalid("first value must match `clusterIP`");
    }
    let mut families = BTreeSet::new();
    for family in spec.get("ipFamilies").items() {
        family.one_of(&["IPv4", "IPv6"]);
        family.unique(&mut families);
    }
    spec.get("ipFamilyPolicy")
        .if_set(|policy| policy.one_of(&["PreferDualStack", "RequireDualStack", "SingleStack"]));
    if single.str() != "None" {
        list.items().for_each(|address| address.check(formats::ip_address));
        if formats::repeat_a_family(list.items().map(Field::str)) {
            list.invalid("may specify no more than one IP for each IP family");
        }
    } else if list.len() > 1 {
        list.invalid("'None' must be the first and only value");
    }
}

fn load_balancer(spec: Field) {
    const ONLY: &str = "may only be used when `type` is 'LoadBalancer'";
    if spec.get("type").str() == "LoadBalancer" {
        for range in spec
            .get("LoadBalancerSourceRanges")
            .holding(&spec.value["loadBalancerSourceRanges"])
            .items()
        {
            range.check(|range| formats::cidr(range.trim()));
        }
        return spec.get("loadBalancerClass").if_set(|class| class.check(qualified_name));
    }
    if spec.get("loadBalancerSourceRanges").is_set() {
        spec.get("LoadBalancerSourceRanges").forbidden(ONLY);
    }
    for name in ["allocateLoadBalancerNodePorts", "loadBalancerClass"] {
        spec.get(name).if_set(|field| field.forbidden(ONLY));
    }
}

fn traffic(spec: Field) {
    let external = spec.get("externalTrafficPolicy");
    if is_reachable_from_outside(spec.value) {
        external.one_of(&["Cluster", "Local"]);
    } else if external.is_set() {
        external.invalid("may only be set for externally-accessible services");
    }
    if !has_health_check(spec.value) {
        spec.get("healthCheckNodePort").if_set(|port| {
            port.invalid("may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'");
        });
    }
    spec.get("internalTrafficPolicy").if_set(|policy| policy.one_of(&["Cluster", "Local"]));
    spec.get("trafficDistribution")
        .if_set(|policy| policy.one_of(&["PreferClose", "PreferSameZone", "PreferSameNode"]));
}

pub(super) fn changes(spec: Field, old: &Value) {
    let addresses = spec.get("clusterIPs");
    if has_cluster_ip(spec.value)
        && has_cluster_ip(old)
        && addresses.value[0] != old["clusterIPs"][0]
    {
        addresses.index(0).invalid_value(addresses.value, "may not change once set");
    }
    if spec.value["type"] == "LoadBalancer" && old["type"] == "LoadBalancer" {
        let class = spec.get("loadBalancerClass");
        if *class.value != old["loadBalancerClass"] {
            class.invalid_value(class.value, "may not change once set");
        }
    }
    let health = spec.get("healthCheckNodePort");
    if has_health_check(spec.value)
        && has_health_check(old)
        && *health.value != old["healthCheckNodePort"]
    {
        health.forbidden("field is immutable");
    }
}

pub(super) fn status(root: Field) {
    let points = root.get("status").get("loadBalancer").get("ingress");
    if root.value["spec"]["type"].text() != "LoadBalancer" && !points.is_empty() {
        return points.forbidden("may only be used when `spec.type` is 'LoadBalancer'");
    }
    for point in points.items() {
        point.get("ip").check_unless_empty(formats::ip_address);
        let mode = point.get("ipMode");
        if point.get("ip").is_empty() {
            mode.if_set(|mode| mode.forbidden("may not be specified when `ip` is not set"));
        } else {
            mode.one_of(&["Proxy", "VIP"]);
        }
        point.get("hostname").check_unless_empty(dns_subdomain);
    }
}
