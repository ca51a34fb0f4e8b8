//! PersistentVolumeClaims.

use podsim_kube::names::dns_subdomain;
use serde_json::Value;

use super::{ATTRIBUTES_CLASS, PHASE, RULES, STORAGE_CLASS, VOLUME_MODE, access_modes};
use crate::{
    json::Json,
    kinds::{
        default_text, difference, if_present, pod,
        printer::{AGE, NAME, Printer},
        simple::Simple,
    },
    validation::{Field, claim, metadata},
};

pub(in crate::kinds) const CLAIMS: Simple = Simple {
    rules: RULES,
    defaults: default_claim,
    prepare_create: |claim, _| {
        default_claim(claim);
        mirror_data_source(&mut claim["spec"]);
    },
    prepare_update: |claim, _, _, _| mirror_data_source(&mut claim["spec"]),
    create: new_claim,
    update: |root, old| {
        new_claim(root);
        metadata::core_update(root, old);
        new_claim(root);
        claim_changes(root.get("spec"), old);
        root.holding(&root.value["spec"]).unchanged("volumeMode", &old["spec"]);
    },
    warnings: |claim, _| {
        let size = &claim["spec"]["resources"]["requests"]["storage"];
        Vec::from_iter(pod::warnings::fractional_bytes("spec.resources.requests[storage]", size))
    },
    table: &[
        NAME,
        PHASE,
        Printer::at("Volume", "/spec/volumeName"),
        Printer::text("Capacity", |claim| match claim["spec"]["volumeName"] {
            Value::Null => String::new(),
            _ => claim["status"]["capacity"]["storage"].as_str().unwrap_or("0").to_owned(),
        }),
        Printer::text("Access Modes", |claim| access_modes(&claim["status"])),
        STORAGE_CLASS,
        ATTRIBUTES_CLASS,
        AGE,
        VOLUME_MODE,
    ],
    ..Simple::STORED
};

pub(in crate::kinds) fn default_claim(claim: &mut Value) {
    default_text(&mut claim["status"], "phase", "Pending");
    default_claim_spec(&mut claim["spec"]);
}

pub(in crate::kinds) fn default_claim_spec(spec: &mut Value) {
    spec.set_default("volumeMode", "Filesystem");
    if_present(spec, "resources", pod::defaults::round_requirements);
}

/// The two fields say the same, and the older one alone can name only a claim or a snapshot.
fn mirror_data_source(spec: &mut Value) {
    let source = &spec["dataSource"];
    let is_known = matches!(
        (source["apiGroup"].text(), source["kind"].text()),
        ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot")
    );
    if !is_known && spec["dataSourceRef"].is_null() {
        spec.remove("dataSource");
    }
    spec.set_default("dataSourceRef", spec["dataSource"].clone());
    spec.set_default("dataSource", spec["dataSourceRef"].clone());
}

fn new_claim(root: Field) {
    metadata::core_object(root, dns_subdomain);
    claim::spec(root.get("spec"));
}

fn claim_changes(spec: Field, old: &Value) {
    let mut rest = spec.value.clone();
    for name in
        ["volumeName", "storageClassName"].into_iter().filter(|name| old["spec"][name].is_null())
    {
        rest.remove(name);
    }
    let old_size = &old["spec"]["resources"]["requests"]["storage"];
    if old["status"]["phase"] == "Bound" {
        rest.copy_from(&old["spec"], "volumeAttributesClassName");
        rest["resources"]["requests"].set("storage", old_size.clone());
    }
    if rest != old["spec"] {
        spec.forbidden(format!(
            "spec is immutable after creation except resources.requests and \
             volumeAttributesClassName for bound claims\n{}",
            difference(&old["spec"], &rest)
        ));
    }
    let size = spec.get("resources").get("requests").get("storage");
    let is_at_most = |bound: &Value| size.quantity() <= size.holding(bound).quantity();
    if size.value != old_size
        && is_at_most(old_size)
        && is_at_most(&old["status"]["capacity"]["storage"])
    {
        size.forbidden("field can not be less than status.capacity");
    }
}
