//! The rules for regular, init and ephemeral containers.

use std::collections::BTreeSet;

use podsim_kube::names::dns_label;

use super::{env, probe, resources, security, volume};
use crate::validation::{Field, formats};

const HOOKS_AND_PROBES: [&str; 4] =
    ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"];

/// Checks all of a pod's containers, whose names share one namespace.
pub(super) fn all(spec: Field, volumes: &volume::Usable) {
    let mut names = BTreeSet::new();
    let containers = spec.get("containers");
    containers.present();
    for container in containers.items() {
        common(container, spec, volumes);
        container.get("name").unique(&mut names);
        probe::hooks_and_probes(container, spec);
    }
    host_port_conflicts(containers.items());
    for container in spec.get("initContainers").items() {
        init(container, spec, volumes, &mut names);
    }
    let targets = names.clone();
    for container in spec.get("ephemeralContainers").items() {
        common(container, spec, volumes);
        image_without_spaces(container);
        container.get("name").unique(&mut names);
        ephemeral(container, &targets);
    }
}

/// Pods are stricter than templates about an image's name.
pub(crate) fn image_without_spaces(container: Field) {
    let image = container.get("image");
    if image.str() != image.str().trim() {
        image.invalid("must not have leading or trailing whitespace");
    }
}

fn init<'a>(
    container: Field<'a>,
    spec: Field,
    volumes: &volume::Usable,
    names: &mut BTreeSet<&'a str>,
) {
    common(container, spec, volumes);
    let name = container.get("name");
    if !name.is_empty() || names.contains("") {
        name.unique(names);
    }
    host_port_conflicts([container].into_iter());
    if container.get("restartPolicy").str() == "Always" {
        return probe::hooks_and_probes(container, spec);
    }
    for field in HOOKS_AND_PROBES.map(|name| container.get(name)) {
        if field.is_set() {
            field.forbidden("may not be set for init containers without restartPolicy=Always");
        }
    }
    let resize_policy = container.get("resizePolicy");
    if resize_policy.items().any(|policy| policy.get("restartPolicy").str() == "RestartContainer") {
        resize_policy
            .invalid("must not be set to 'RestartContainer' for non-sidecar initContainers");
    }
}

fn ephemeral(container: Field, targets: &BTreeSet<&str>) {
    const DETAIL: &str = "cannot be set for an Ephemeral Container";
    let target = container.get("targetContainerName");
    if !target.is_empty() && !targets.contains(target.str()) {
        target.not_found();
    }
    for field in ["ports", "resources", "resizePolicy", "restartPolicy"].map(|n| container.get(n)) {
        if !field.is_empty() {
            field.forbidden(DETAIL);
        }
    }
    for name in ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle"] {
        container.get(name).if_set(|field| field.forbidden(DETAIL));
    }
    for mount in container.get("volumeMounts").items() {
        for path in [mount.get("subPath"), mount.get("subPathExpr")] {
            if !path.is_empty() {
                path.forbidden(DETAIL);
            }
        }
    }
}

fn common(container: Field, spec: Field, volumes: &volume::Usable) {
    container.get("name").required_and(dns_label);
    container.get("image").present();
    container.get("terminationMessagePolicy").required_one_of(&["File", "FallbackToLogsOnError"]);
    ports(container.get("ports"));
    env::variables(container.get("env"));
    env::sources(container.get("envFrom"));
    volume::mounts(container, volumes);
    volume::devices(container, volumes);
    container.get("imagePullPolicy").required_one_of(&["Always", "IfNotPresent", "Never"]);
    resources::of_container(container.get("resources"), spec);
    resize_policy(container.get("resizePolicy"), spec);
    container.get("securityContext").if_set(|context| security::of_container(context, spec));
}

fn ports(ports: Field) {
    let mut names = BTreeSet::new();
    for port in ports.items() {
        let name = port.get("name");
        if !name.is_empty() && name.passes(formats::port_name) {
            name.unique(&mut names);
        }
        let number = port.get("containerPort");
        if number.int() == 0 {
            number.required("");
        } else {
            number.port_number();
        }
        if port.get("hostPort").int() != 0 {
            port.get("hostPort").port_number();
        }
        port.get("protocol").required_one_of(formats::PROTOCOLS);
    }
}

fn host_port_conflicts<'a>(containers: impl Iterator<Item = Field<'a>>) {
    let mut taken = BTreeSet::new();
    for port in containers.flat_map(|container| container.get("ports").items()) {
        let host_port = port.get("hostPort");
        if host_port.int() == 0 {
            continue;
        }
        let (protocol, ip) = (port.get("protocol").str(), port.get("hostIP").str());
        let address = format!("{protocol}/{ip}/{}", host_port.int());
        if !taken.insert(address.clone()) {
            host_port.holding(&address.into()).duplicate();
        }
    }
}

fn resize_policy(policies: Field, spec: Field) {
    let mut seen = BTreeSet::new();
    for policy in policies.items() {
        let resource = policy.get("resourceName");
        policy.holding(resource.value).unique(&mut seen);
        policies.holding(resource.value).required_one_of(&["cpu", "memory"]);
        let restart = policies.holding(policy.get("restartPolicy").value);
        restart.required_one_of(&["NotRequired", "RestartContainer"]);
        if spec.get("restartPolicy").str() == "Never" && restart.str() != "NotRequired" {
            restart.invalid("must be 'NotRequired' when `restartPolicy` is 'Never'");
        }
    }
}
