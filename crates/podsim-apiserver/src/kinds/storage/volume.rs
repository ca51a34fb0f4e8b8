//! PersistentVolumes.

use podsim_kube::names::dns_subdomain;
use serde_json::{Value, json};

use super::{ATTRIBUTES_CLASS, PHASE, RULES, STORAGE_CLASS, VOLUME_MODE, access_modes};
use crate::{
    FieldError,
    json::{Json, timestamp},
    kinds::{
        default_text, difference, if_present,
        printer::{AGE, NAME, Printer},
        round_resources,
        simple::Simple,
    },
    validation::{self, Field, claim, metadata},
};

const TIME: &str = "lastPhaseTransitionTime";

pub(in crate::kinds) const VOLUMES: Simple = Simple {
    rules: RULES,
    defaults: |volume| {
        default_text(&mut volume["status"], "phase", "Pending");
        let spec = &mut volume["spec"];
        default_text(spec, "persistentVolumeReclaimPolicy", "Retain");
        spec.set_default("volumeMode", "Filesystem");
        round_resources(spec, "capacity");
        if_present(spec, "hostPath", |source| source.set_default("type", ""));
    },
    prepare_create: |volume, now| {
        volume["status"] = json!({"phase": "Pending", TIME: timestamp(now)})
    },
    prepare_update: |volume, old, _, now| {
        let (status, old) = (&mut volume["status"], &old["status"]);
        status.set_default(TIME, old[TIME].clone());
        if status["phase"] != old["phase"] && status[TIME] == old[TIME] {
            status.set(TIME, timestamp(now));
        }
    },
    create: new_volume,
    update: |root, old| {
        new_volume(root);
        volume_changes(root, &old["spec"]);
    },
    table: &[
        NAME,
        Printer::at_or("Capacity", "/spec/capacity/storage", "0"),
        Printer::text("Access Modes", |volume| access_modes(&volume["spec"])),
        Printer::at("Reclaim Policy", "/spec/persistentVolumeReclaimPolicy"),
        PHASE,
        Printer::text("Claim", |volume| match &volume["spec"]["claimRef"] {
            Value::Null => String::new(),
            claim => format!("{}/{}", claim["namespace"].text(), claim["name"].text()),
        }),
        STORAGE_CLASS,
        ATTRIBUTES_CLASS,
        Printer::at("Reason", "/status/reason"),
        AGE,
        VOLUME_MODE,
    ],
    ..Simple::STORED
};

/// The fields of a volume's spec that do not say where its data is.
const BESIDE_THE_SOURCE: [&str; 9] = [
    "accessModes",
    "capacity",
    "claimRef",
    "mountOptions",
    "nodeAffinity",
    "persistentVolumeReclaimPolicy",
    "storageClassName",
    "volumeAttributesClassName",
    "volumeMode",
];

fn volume_changes(root: Field, old: &Value) {
    new_volume(root);
    let spec = root.get("spec");
    let mut rest = spec.value.clone();
    BESIDE_THE_SOURCE.iter().for_each(|name| rest.copy_from(old, name));
    if rest != *old {
        let difference = difference(old, &rest);
        spec.get("persistentvolumesource").forbidden(format!(
            "spec.persistentvolumesource is immutable after creation\n{difference}"
        ));
    }
    let unplaced = root.holding(spec.value);
    unplaced.unchanged("volumeMode", old);
    let affinity = unplaced.get("nodeAffinity");
    if !old["nodeAffinity"].is_null() && *affinity.value != old["nodeAffinity"] {
        affinity.invalid_value(
            affinity.value,
            "field is immutable, except for updating from beta label to GA",
        );
    }
}

fn new_volume(root: Field) {
    metadata::core_object(root, dns_subdomain);
    let spec = root.get("spec");
    spec.get("accessModes").present();
    claim::access_modes(spec.get("accessModes"));
    let capacity = spec.get("capacity");
    capacity.present();
    if !capacity.keys().eq(["storage"]) {
        capacity.report(FieldError::unsupported(capacity, capacity.value, &["storage"]));
    }
    capacity.entries().for_each(|(_, amount)| claim::positive_quantity(amount));
    spec.get("persistentVolumeReclaimPolicy").one_of(&["Delete", "Recycle", "Retain"]);
    let affinity = spec.get("nodeAffinity");
    if affinity.is_set() && affinity.is_empty() {
        affinity.get("required").required("must specify required node constraints");
    }
    affinity.get("required").if_set(validation::pod::node_selector);
    spec.get("hostPath").if_set(claim::host_path);
    spec.get("nfs").if_set(claim::nfs);
    if spec.get("local").is_set() && !affinity.is_set() {
        affinity.required("Local volume requires node affinity");
    }
    if spec.keys().all(|key| BESIDE_THE_SOURCE.contains(&key)) {
        spec.required("must specify a volume type");
    }
    spec.get("storageClassName").check_unless_empty(dns_subdomain);
    claim::volume_mode(spec.get("volumeMode"));
}
