//! Claims, volumes and the `storage.k8s.io` group.

mod claim;
mod volume;

use podsim_kube::names::{dns_subdomain, qualified_name};
use serde_json::Value;

pub(super) use self::{
    claim::{CLAIMS, default_claim, default_claim_spec},
    volume::VOLUMES,
};
use super::{
    printer::{self, AGE, Printer},
    simple::Simple,
};
use crate::{
    json::Json,
    strategy::Rules,
    validation::{Field, metadata},
};

const RULES: Rules = Rules { returns_deleted_object: true, ..Rules::NONE };
const STORAGE_CLASS: Printer = Printer::at("StorageClass", "/spec/storageClassName");
const ATTRIBUTES_CLASS: Printer =
    Printer::at_or("VolumeAttributesClass", "/spec/volumeAttributesClassName", "<unset>");
const VOLUME_MODE: Printer = Printer::at("VolumeMode", "/spec/volumeMode").wide();
const PHASE: Printer =
    Printer::text("Status", |object| match object["metadata"]["deletionTimestamp"] {
        Value::Null => object["status"]["phase"].text().to_owned(),
        _ => "Terminating".to_owned(),
    });

fn access_modes(parent: &Value) -> String {
    let modes = [
        ("ReadWriteOnce", "RWO"),
        ("ReadOnlyMany", "ROX"),
        ("ReadWriteMany", "RWX"),
        ("ReadWriteOncePod", "RWOP"),
    ];
    let listed = modes
        .iter()
        .filter(|(long, _)| parent["accessModes"].items().iter().any(|mode| mode == long));
    printer::join(listed.map(|(_, short)| short), ",")
}

pub(super) const CLASSES: Simple = Simple {
    rules: RULES,
    defaults: |class| {
        class.set_default("reclaimPolicy", "Delete");
        class.set_default("volumeBindingMode", "Immediate");
    },
    create: new_class,
    update: |root, old| {
        new_class(root);
        metadata::core_update(root, old);
        for name in ["parameters", "provisioner", "reclaimPolicy"] {
            if root.value[name] != old[name] {
                root.get(name).forbidden(format!("updates to {name} are forbidden."));
            }
        }
        root.unchanged("volumeBindingMode", old);
    },
    table: &[
        Printer::text("Name", |class| {
            let is_default =
                class["metadata"]["annotations"][crate::admission::DEFAULT_STORAGE_CLASS] == "true";
            format!(
                "{}{}",
                class["metadata"]["name"].text(),
                if is_default { " (default)" } else { "" }
            )
        }),
        Printer::at("Provisioner", "/provisioner"),
        Printer::at("ReclaimPolicy", "/reclaimPolicy"),
        Printer::at("VolumeBindingMode", "/volumeBindingMode"),
        Printer::flag_at("AllowVolumeExpansion", "/allowVolumeExpansion").typed("string"),
        AGE,
    ],
    ..Simple::STORED
};

fn new_class(root: Field) {
    metadata::core_object(root, dns_subdomain);
    root.get("provisioner").required_and(|name| qualified_name(&name.to_lowercase()));
    root.get("reclaimPolicy").one_of(&["Delete", "Retain"]);
    root.get("volumeBindingMode").one_of(&["Immediate", "WaitForFirstConsumer"]);
}

/// The kinds that only storage drivers use.
pub(super) const FOR_DRIVERS: Simple =
    Simple { rules: Rules { needs_resource_version: true, ..RULES }, ..Simple::STORED };
