//! The rules for volumes and their mounts. The fields of network and cloud volumes get schema
//! checks only.

use std::collections::{BTreeMap, BTreeSet};

use podsim_kube::names::{dns_label, dns_subdomain};

use super::env;
use crate::validation::{Field, claim, formats, metadata};

const FILE_MODE: &str = "must be a number between 0 and 0777 (octal), both inclusive";

/// The sources of a volume, in the order that decides which of two is reported as the extra one.
const SOURCES: [&str; 29] = [
    "emptyDir",
    "hostPath",
    "gitRepo",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "secret",
    "nfs",
    "iscsi",
    "glusterfs",
    "flocker",
    "persistentVolumeClaim",
    "rbd",
    "cinder",
    "cephfs",
    "quobyte",
    "downwardAPI",
    "fc",
    "flexVolume",
    "configMap",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "storageos",
    "projected",
    "scaleIO",
    "csi",
    "ephemeral",
];

/// The volumes that a container may mount, by name: the ones without a fault.
pub(super) type Usable<'a> = BTreeMap<&'a str, Field<'a>>;

pub(super) fn volumes(volumes: Field) -> Usable {
    let mut usable = Usable::new();
    for volume in volumes.items() {
        let faults_before = volume.fault_count();
        let mut sources = SOURCES.iter().filter(|name| !volume.value[name].is_null());
        match sources.next() {
            Some(name) => source(name, volume.get(name)),
            None => volume.required("must specify a volume type"),
        }
        sources.for_each(|extra| {
            volume.get(extra).forbidden("may not specify more than 1 volume type")
        });
        let name = volume.get("name");
        name.required_and(dns_label);
        if usable.contains_key(name.str()) {
            name.duplicate();
        }
        if volume.fault_count() == faults_before {
            usable.insert(name.str(), volume);
        }
    }
    usable
}

fn source(kind: &str, source: Field) {
    match kind {
        "emptyDir" if source.get("sizeLimit").quantity().is_negative() => {
            source.get("sizeLimit").forbidden("SizeLimit field must be a valid resource quantity");
        }
        "hostPath" => claim::host_path(source),
        "secret" | "configMap" => {
            source.get(if kind == "secret" { "secretName" } else { "name" }).present();
            file_mode(source.get("defaultMode"));
            source.get("items").items().for_each(key_to_path);
        }
        "nfs" => claim::nfs(source),
        "persistentVolumeClaim" => drop(source.get("claimName").present()),
        "downwardAPI" => {
            file_mode(source.get("defaultMode"));
            source.get("items").items().for_each(|item| downward_file(source.holding(item.value)));
        }
        "projected" => projected(source),
        "csi" => {
            source.get("driver").present();
            source.get("driver").check(|name| dns_subdomain(&name.to_lowercase()));
        }
        "ephemeral" => {
            let template = source.get("volumeClaimTemplate");
            if !template.is_set() {
                return template.required("");
            }
            metadata::annotations(template.get("metadata").get("annotations"));
            metadata::labels(template.get("metadata").get("labels"));
            claim::spec(template.get("spec"));
        }
        _ => {}
    }
}

fn file_mode(mode: Field) {
    if !(0..=0o777).contains(&mode.int()) {
        mode.invalid(FILE_MODE);
    }
}

fn file_path(path: Field) {
    path.present();
    path.check(formats::descending_path);
    if path.str().starts_with("..") && !path.str().starts_with("../") {
        path.invalid("must not start with '..'");
    }
}

fn key_to_path(item: Field) {
    item.get("key").present();
    file_path(item.get("path"));
    file_mode(item.get("mode"));
}

fn downward_file(item: Field) {
    file_path(item.get("path"));
    let (field, resource) = (item.get("fieldRef"), item.get("resourceFieldRef"));
    if field.is_set() {
        env::field_reference(field, env::VOLUME_FIELDS);
        if resource.is_set() {
            item.invalid_value(
                "resource",
                "fieldRef and resourceFieldRef can not be specified simultaneously",
            );
        }
    } else if !resource.is_set() {
        item.required("one of fieldRef and resourceFieldRef is required");
    } else if resource.get("containerName").present() {
        env::resource_reference(resource);
    }
    file_mode(item.get("mode"));
}

fn projected(projected: Field) {
    file_mode(projected.get("defaultMode"));
    let mut paths = BTreeSet::new();
    for source in projected.get("sources").items() {
        for kind in ["secret", "configMap", "downwardAPI"] {
            let (files, name) = (source.get(kind), source.get(kind).get("name"));
            let is_downward = kind == "downwardAPI";
            if files.is_set() && !is_downward {
                name.present();
            }
            for item in files.get("items").items() {
                let path = item.get("path").str();
                if is_downward {
                    downward_file(files.holding(item.value))
                } else {
                    key_to_path(item)
                }
                if !path.is_empty() && !paths.insert(path) {
                    let shown = if is_downward { path } else { name.str() };
                    projected.invalid_value(shown, "conflicting duplicate paths");
                }
            }
        }
        source.get("serviceAccountToken").if_set(|token| {
            let lifetime = token.get("expirationSeconds");
            if lifetime.int() < 600 {
                lifetime.invalid("may not specify a duration less than 10 minutes");
            } else if lifetime.int() > 1 << 32 {
                lifetime.invalid("may not specify a duration larger than 2^32 seconds");
            }
            let path = projected.get("path").holding(token.get("path").value);
            if path.present() {
                file_path(path);
            }
        });
        if source.len() > 1 {
            source.forbidden("may not specify more than 1 volume type per source");
        }
    }
}

pub(super) fn mounts(container: Field, volumes: &Usable) {
    let (mounts, devices) = (container.get("volumeMounts"), container.get("volumeDevices"));
    let mut paths = BTreeSet::new();
    for mount in mounts.items() {
        let (name, path) = (mount.get("name"), mount.get("mountPath"));
        name.present();
        if !volumes.contains_key(name.str()) {
            name.not_found();
        }
        path.present();
        if !paths.insert(path.str()) {
            path.invalid("must be unique");
        }
        if devices.has_item_with("name", name.str()) {
            name.invalid("must not already exist in volumeDevices");
        }
        if devices.has_item_with("devicePath", path.str()) {
            path.invalid("must not already exist as a path in volumeDevices");
        }
        mount_options(mount, mounts.holding(mount.value), container);
    }
}

/// Most faults in a mount's options are reported without the mount's index, as `unindexed`.
fn mount_options(mount: Field, unindexed: Field, container: Field) {
    unindexed.get("subPath").check_unless_empty(formats::descending_path);
    let expression = mount.get("subPathExpr");
    if !expression.is_empty() && !mount.get("subPath").is_empty() {
        expression.invalid("subPathExpr and subPath are mutually exclusive");
    }
    unindexed.get("subPathExpr").check_unless_empty(formats::descending_path);
    let propagation = unindexed.get("mountPropagation");
    propagation.if_set(|mode| mode.one_of(&["Bidirectional", "HostToContainer", "None"]));
    if propagation.str() == "Bidirectional"
        && !container.get("securityContext").get("privileged").is_true()
    {
        propagation.forbidden(
            "Bidirectional mount propagation is available only to privileged containers",
        );
    }
    let recursive = unindexed.get("recursiveReadOnly");
    recursive.if_set(|mode| mode.one_of(&["Disabled", "Enabled", "IfPossible"]));
    if matches!(recursive.str(), "Enabled" | "IfPossible") {
        if !mount.get("readOnly").is_true() {
            recursive.forbidden("may only be specified when readOnly is true");
        }
        if propagation.is_set() && propagation.str() != "None" {
            recursive
                .forbidden("may only be specified when mountPropagation is None or not specified");
        }
    }
}

pub(super) fn devices(container: Field, volumes: &Usable) {
    let mounts = container.get("volumeMounts");
    let (mut names, mut paths) = (BTreeSet::new(), BTreeSet::new());
    for device in container.get("volumeDevices").items() {
        let (name, path) = (device.get("name"), device.get("devicePath"));
        name.present();
        if !names.insert(name.str()) {
            name.invalid("must be unique");
        }
        match volumes.get(name.str()) {
            None => name.not_found(),
            Some(volume) if volume.count_set(&["persistentVolumeClaim", "ephemeral"]) == 0 => name
                .invalid("can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode"),
            Some(_) => {}
        }
        path.present();
        if !paths.insert(path.str()) {
            path.invalid("must be unique");
        }
        if path.str().split('/').any(|part| part == "..") {
            path.invalid("can not contain backsteps ('..')");
        }
        if mounts.has_item_with("name", name.str()) {
            name.invalid("must not already exist in volumeMounts");
        }
        if mounts.has_item_with("mountPath", path.str()) {
            path.invalid("must not already exist as a path in volumeMounts");
        }
    }
}
