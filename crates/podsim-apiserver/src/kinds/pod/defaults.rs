//! The defaults of pods and of pod templates.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{CONTAINER_LISTS, container_total};
use crate::{
    json::Json,
    kinds::{default_text, if_present, round_resources, storage},
};

const FILE_MODE: i64 = 0o644;

/// What a pod gets on top of what a template gets.
pub(super) fn pod(pod: &mut Value) {
    let spec = &mut pod["spec"];
    let on_host_network = spec["hostNetwork"] == true;
    for list in CONTAINER_LISTS {
        for container in spec.items_mut(list) {
            if_present(container, "resources", requests_from_limits);
            for port in container.items_mut("ports").iter_mut().filter(|_| on_host_network) {
                if port["containerPort"] != 0 {
                    port.set_default("hostPort", port["containerPort"].clone());
                }
            }
        }
    }
    if !spec["resources"]["limits"].is_null() {
        pod_level_requests(spec);
    }
    spec.set_default("enableServiceLinks", true);
    if spec["terminationGracePeriodSeconds"].int() < 0 {
        spec.set("terminationGracePeriodSeconds", 1);
    }
    self::spec(spec);
    if_present(pod, "status", addresses);
}

/// Fills in the template under `parent`.
pub(in crate::kinds) fn template(parent: &mut Value) {
    spec(&mut parent["template"]["spec"]);
}

fn spec(spec: &mut Value) {
    default_text(spec, "dnsPolicy", "ClusterFirst");
    default_text(spec, "restartPolicy", "Always");
    default_text(spec, "schedulerName", "default-scheduler");
    spec.set_default("securityContext", json!({}));
    spec.set_default("terminationGracePeriodSeconds", 30);
    spec.set_default("serviceAccountName", spec["serviceAccount"].clone());
    spec.set("serviceAccount", spec["serviceAccountName"].clone());
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        spec.items_mut(list).iter_mut().for_each(container);
    }
    spec.items_mut("volumes").iter_mut().for_each(volume);
    round_resources(spec, "overhead");
    drop_gated_fields(spec);
    if_present(spec, "resources", round_requirements);
}

/// Kubernetes silently drops the fields whose feature gates are off by default.
fn drop_gated_fields(spec: &mut Value) {
    spec.remove("hostnameOverride");
    let images = spec["volumes"].items().iter().filter(|volume| !volume["image"].is_null());
    let images: BTreeSet<_> = images.map(|volume| volume["name"].text().to_owned()).collect();
    drop_named(spec, "volumes", &images);
    for list in CONTAINER_LISTS {
        for container in spec.items_mut(list) {
            drop_named(container, "volumeMounts", &images);
            container.remove("restartPolicyRules");
            if list == "containers" || container["restartPolicy"] != "Always" {
                container.remove("restartPolicy");
            }
            if_present(container, "lifecycle", |lifecycle| drop(lifecycle.remove("stopSignal")));
            for variable in container.items_mut("env") {
                if_present(variable, "valueFrom", |from| drop(from.remove("fileKeyRef")));
            }
        }
    }
}

fn drop_named(parent: &mut Value, list: &str, names: &BTreeSet<String>) {
    if let Some(Value::Array(items)) = parent.get_mut(list) {
        items.retain(|item| !names.contains(item["name"].text()));
        if items.is_empty() {
            parent.remove(list);
        }
    }
}

fn requests_from_limits(resources: &mut Value) {
    let limits = resources["limits"].as_object().cloned();
    for (name, limit) in limits.into_iter().flatten() {
        resources["requests"].set_default(&name, limit);
    }
}

/// A pod with limits of its own requests what its containers do, or else those limits.
fn pod_level_requests(spec: &mut Value) {
    let total = container_total(spec, "requests");
    let resources = &mut spec["resources"];
    for (name, amount) in total.iter().filter(|(name, _)| matches!(*name, "cpu" | "memory")) {
        resources["requests"].set_default(name, amount.to_string());
    }
    requests_from_limits(resources);
}

/// `podIP` is the first of `podIPs`, and wins if they disagree.
pub(crate) fn addresses(status: &mut Value) {
    let first = status["podIPs"][0]["ip"].clone();
    if status["podIP"].is_null() {
        status.set("podIP", first);
    } else if status["podIP"] != first {
        status["podIPs"] = json!([{"ip": status["podIP"]}]);
    }
}

fn container(container: &mut Value) {
    if container["imagePullPolicy"].is_null() {
        container.set("imagePullPolicy", pull_policy(container["image"].text()));
    }
    default_text(container, "terminationMessagePath", "/dev/termination-log");
    default_text(container, "terminationMessagePolicy", "File");
    for port in container.items_mut("ports") {
        default_text(port, "protocol", "TCP");
    }
    for variable in container.items_mut("env") {
        if_present(variable, "valueFrom", field_reference);
    }
    if_present(container, "resources", round_requirements);
    for name in ["livenessProbe", "readinessProbe", "startupProbe"] {
        if_present(container, name, probe);
    }
    if_present(container, "lifecycle", |lifecycle| {
        if_present(lifecycle, "postStart", handler);
        if_present(lifecycle, "preStop", handler);
    });
}

/// Only an image that names the tag `latest`, or neither a tag nor a digest, is always pulled. A
/// name that does not parse has no tag at all.
fn pull_policy(image: &str) -> &'static str {
    let (name, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    let (path, tag) = match name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
        Some((path, tag)) => (path, Some(tag)),
        None => (name, None),
    };
    let is_host = |first: &str| first.contains(['.', ':']) || first.contains(char::is_uppercase);
    let repository =
        path.split_once('/').filter(|(first, _)| is_host(first)).map_or(path, |(_, rest)| rest);
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let parses = repository.split('/').all(|part| {
        part.starts_with(is_letter)
            && part.ends_with(is_letter)
            && !part.contains("..")
            && part.chars().all(|c| is_letter(c) || "._-".contains(c))
    });
    if parses && tag.map_or(!has_digest, |tag| tag == "latest") { "Always" } else { "IfNotPresent" }
}

pub(in crate::kinds) fn round_requirements(resources: &mut Value) {
    round_resources(resources, "limits");
    round_resources(resources, "requests");
}

fn field_reference(parent: &mut Value) {
    if_present(parent, "fieldRef", |reference| default_text(reference, "apiVersion", "v1"));
}

fn probe(probe: &mut Value) {
    probe.set_default("timeoutSeconds", 1);
    probe.set_default("periodSeconds", 10);
    probe.set_default("successThreshold", 1);
    probe.set_default("failureThreshold", 3);
    if_present(probe, "grpc", |action| action.set_default("service", ""));
    handler(probe);
}

fn handler(handler: &mut Value) {
    if_present(handler, "httpGet", |action| {
        default_text(action, "path", "/");
        default_text(action, "scheme", "HTTP");
    });
}

fn volume(volume: &mut Value) {
    if volume.entries().all(|(key, _)| key == "name") {
        volume.set("emptyDir", json!({}));
    }
    for name in ["secret", "configMap", "downwardAPI", "projected"] {
        if_present(volume, name, |source| source.set_default("defaultMode", FILE_MODE));
    }
    downward_api(volume);
    if_present(volume, "hostPath", |source| source.set_default("type", ""));
    if_present(volume, "iscsi", |source| default_text(source, "iscsiInterface", "default"));
    if_present(volume, "projected", |projected| {
        for source in projected.items_mut("sources") {
            downward_api(source);
            if_present(source, "serviceAccountToken", |token| {
                token.set_default("expirationSeconds", 3600)
            });
        }
    });
    if_present(volume, "ephemeral", |source| {
        if_present(source, "volumeClaimTemplate", |claim| {
            storage::default_claim_spec(&mut claim["spec"])
        });
    });
}

fn downward_api(parent: &mut Value) {
    if_present(parent, "downwardAPI", |source| {
        source.items_mut("items").iter_mut().for_each(field_reference)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_floating_tag_is_always_pulled() {
        for image in ["web", "web:latest", "localhost:5000/team/web", "web:latest@sha256:00"] {
            assert_eq!(pull_policy(image), "Always", "{image}");
        }
        for image in ["web:2", "localhost:5000/web:2", "web@sha256:00", "Web", ""] {
            assert_eq!(pull_policy(image), "IfNotPresent", "{image}");
        }
    }
}
