//! The rules for a pod's spec, which pods and the templates of every workload share.

mod container;
mod env;
mod placement;
mod probe;
mod resources;
mod security;
mod volume;

use std::collections::BTreeSet;

use podsim_kube::names::{dns_label, dns_subdomain, qualified_name};

pub(crate) use self::container::image_without_spaces;
pub(crate) use self::placement::{PREFERRED, REQUIRED, node_selector, taint_effect, tolerations};
pub(crate) use self::resources::quantity_of_resource;
use super::{Field, formats, metadata};

/// Checks a pod template.
pub(crate) fn template(template: Field) {
    template_metadata(template);
    let pod_spec = template.get("spec");
    spec(pod_spec);
    let ephemeral = pod_spec.get("ephemeralContainers");
    if !ephemeral.is_empty() {
        ephemeral.forbidden("ephemeral containers not allowed in pod template");
    }
}

/// Checks a template's labels and annotations, which messages place outside its metadata.
pub(crate) fn template_metadata(template: Field) {
    let meta = template.get("metadata");
    metadata::labels(template.get("labels").holding(meta.get("labels").value));
    let annotations = template.get("annotations").holding(meta.get("annotations").value);
    metadata::annotations(annotations);
    special_annotations(annotations, template.get("spec"));
}

/// Checks the annotations that mean something on a pod.
pub(crate) fn special_annotations(annotations: Field, spec: Field) {
    if annotations.is_empty() {
        return;
    }
    let mirror = annotations.key("kubernetes.io/config.mirror");
    if mirror.is_set() && spec.get("nodeName").is_empty() {
        mirror.invalid("must set spec.nodeName if mirror pod annotation is set");
    }
    let cost = annotations.key("controller.kubernetes.io/pod-deletion-cost");
    let is_padded = |text: &str| text != "0" && text.starts_with(['+', '0']);
    if cost.is_set() && (is_padded(cost.str()) || cost.str().parse::<i32>().is_err()) {
        cost.invalid("must be a 32bit integer");
    }
}

/// Checks a pod's spec.
pub(crate) fn spec(spec: Field) {
    let volumes = volume::volumes(spec.get("volumes"));
    resource_claims(spec.get("resourceClaims"));
    container::all(spec, &volumes);
    resources::of_pod(spec);
    host_network_ports(spec);
    spec.get("restartPolicy").required_one_of(&["Always", "OnFailure", "Never"]);
    spec.get("dnsPolicy").required_one_of(&[
        "ClusterFirstWithHostNet",
        "ClusterFirst",
        "Default",
        "None",
    ]);
    metadata::labels(spec.get("nodeSelector"));
    security::of_pod(spec);
    placement::affinity(spec.get("affinity"));
    dns_config(spec);
    gates(spec);
    placement::spread(spec.get("topologySpreadConstraints"));
    security::host_users(spec);
    spec.get("serviceAccountName").check_unless_empty(dns_subdomain);
    spec.get("nodeName").check_unless_empty(dns_subdomain);
    spec.get("activeDeadlineSeconds").if_set(|deadline| deadline.between(1, i32::MAX.into()));
    spec.get("hostname").check_unless_empty(dns_label);
    spec.get("subdomain").check_unless_empty(dns_label);
    tolerations(spec.get("tolerations"));
    for alias in spec.get("hostAliases").items() {
        alias.get("ip").check(formats::ip_address);
        alias.get("hostnames").items().for_each(|name| name.check(dns_subdomain));
    }
    spec.get("priorityClassName").check_unless_empty(dns_subdomain);
    spec.get("runtimeClassName").if_set(|name| name.check(dns_subdomain));
    spec.get("preemptionPolicy").if_set(preemption_policy);
    operating_system(spec);
}

/// Checks a pod's or a priority class's `preemptionPolicy`.
pub(crate) fn preemption_policy(policy: Field) {
    policy.required_one_of(&["PreemptLowerPriority", "Never"]);
}

fn operating_system(spec: Field) {
    let (os, name) = (spec.get("os"), spec.get("os").get("name"));
    if os.is_set() && name.present() {
        os.holding(name.value).one_of(&["linux", "windows"]);
    }
    if name.str() == "windows" {
        for field in ["hostPID", "hostIPC", "shareProcessNamespace"].map(|name| spec.get(name)) {
            field.if_set(|field| field.forbidden("cannot be set for a windows pod"));
        }
    }
}

fn resource_claims(claims: Field) {
    let mut names = BTreeSet::new();
    for claim in claims.items() {
        let name = claim.get("name");
        if name.present() && name.unique(&mut names) {
            name.check(dns_label);
        }
        let sources = [claim.get("resourceClaimName"), claim.get("resourceClaimTemplateName")];
        match sources.map(Field::is_set) {
            [true, true] => claim.invalid(
                "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified",
            ),
            [false, false] => claim
                .invalid("must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"),
            _ => {}
        }
        for source in sources {
            source.if_set(|name| name.check(dns_subdomain));
        }
    }
}

fn host_network_ports(spec: Field) {
    if !spec.get("hostNetwork").is_true() {
        return;
    }
    for port in spec.get("containers").items().flat_map(|container| container.get("ports").items())
    {
        let host_port = port.get("hostPort");
        if host_port.int() != 0 && host_port.int() != port.get("containerPort").int() {
            host_port.invalid("must match `containerPort` when `hostNetwork` is true");
        }
    }
}

fn dns_config(spec: Field) {
    let config = spec.get("dnsConfig");
    let servers = config.get("nameservers");
    if spec.get("dnsPolicy").str() == "None" {
        if !config.is_set() {
            return config.required("must provide `dnsConfig` when `dnsPolicy` is None");
        }
        if servers.is_empty() {
            return servers
                .required("must provide at least one DNS nameserver when `dnsPolicy` is None");
        }
    }
    if servers.len() > 3 {
        servers.invalid("must not have more than 3 nameservers");
    }
    servers.items().for_each(|server| server.check(formats::ip_address));
    let searches = config.get("searches");
    if searches.len() > 32 {
        searches.invalid("must not have more than 32 search paths");
    }
    for search in searches.items().filter(|search| search.str() != ".") {
        let domain = search.str().strip_suffix('.').unwrap_or(search.str());
        search.holding(&domain.into()).check(formats::search_domain);
    }
    for option in config.get("options").items().filter(|option| option.get("name").is_empty()) {
        option.required("must not be empty");
    }
}

fn gates(spec: Field) {
    for gate in spec.get("readinessGates").items() {
        gate.get("conditionType").check(qualified_name);
    }
    let mut names = BTreeSet::new();
    for gate in spec.get("schedulingGates").items() {
        let name = gate.holding(gate.get("name").value);
        name.check(qualified_name);
        name.unique(&mut names);
    }
}
