//! Claims, volumes and the `storage.k8s.io` group.

use podsim_kube::names::{dns_subdomain, qualified_name};
use serde_json::{Value, json};

use super::{
    default_text, if_present, pod,
    printer::{self, AGE, NAME, Printer},
    round_resources,
    simple::Simple,
};
use crate::{
    ApiError, FieldError, Subresource,
    json::{Json, timestamp},
    strategy::{Rules, Strategy},
    validation::{self, Field, check, claim, metadata},
    write::Operation,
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

pub(super) struct Claims;

impl Strategy for Claims {
    fn rules(&self) -> Rules {
        RULES
    }

    fn default(&self, claim: &mut Value) {
        default_claim(claim);
    }

    fn prepare_create(&self, claim: &mut Value, _: &mut Operation<'_>) -> Result<(), ApiError> {
        default_claim(claim);
        let spec = &mut claim["spec"];
        spec.set_default("dataSourceRef", spec["dataSource"].clone());
        spec.set_default("dataSource", spec["dataSourceRef"].clone());
        Ok(())
    }

    fn validate_create(&self, claim: &Value) -> Vec<FieldError> {
        check(claim, new_claim)
    }

    fn validate_update(
        &self,
        claim: &Value,
        old: &Value,
        subresource: Option<Subresource>,
    ) -> Vec<FieldError> {
        check(claim, |root| {
            if subresource.is_some() {
                return metadata::core_update(root, old);
            }
            new_claim(root);
            metadata::core_update(root, old);
            new_claim(root);
            claim_changes(root.get("spec"), old);
        })
    }

    fn table(&self) -> &'static [Printer] {
        CLAIM_TABLE
    }
}

const CLAIM_TABLE: &[Printer] = &[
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
];

pub(super) fn default_claim(claim: &mut Value) {
    default_text(&mut claim["status"], "phase", "Pending");
    default_claim_spec(&mut claim["spec"]);
}

pub(super) fn default_claim_spec(spec: &mut Value) {
    spec.set_default("volumeMode", "Filesystem");
    if_present(spec, "resources", pod::defaults::round_requirements);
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
            super::difference(&old["spec"], &rest)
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
    spec.unchanged("volumeMode", &old["spec"]);
}

pub(super) struct Volumes;

impl Strategy for Volumes {
    fn rules(&self) -> Rules {
        RULES
    }

    fn default(&self, volume: &mut Value) {
        default_text(&mut volume["status"], "phase", "Pending");
        let spec = &mut volume["spec"];
        default_text(spec, "persistentVolumeReclaimPolicy", "Retain");
        spec.set_default("volumeMode", "Filesystem");
        round_resources(spec, "capacity");
        if_present(spec, "hostPath", |source| source.set_default("type", ""));
    }

    fn prepare_create(
        &self,
        volume: &mut Value,
        operation: &mut Operation<'_>,
    ) -> Result<(), ApiError> {
        volume["status"] =
            json!({"phase": "Pending", "lastPhaseTransitionTime": timestamp(operation.now)});
        Ok(())
    }

    fn prepare_update(
        &self,
        volume: &mut Value,
        old: &Value,
        _: Option<Subresource>,
        operation: &mut Operation<'_>,
    ) -> Result<(), ApiError> {
        const TIME: &str = "lastPhaseTransitionTime";
        let (status, old) = (&mut volume["status"], &old["status"]);
        status.set_default(TIME, old[TIME].clone());
        if status["phase"] != old["phase"] && status[TIME] == old[TIME] {
            status.set(TIME, timestamp(operation.now));
        }
        Ok(())
    }

    fn validate_create(&self, volume: &Value) -> Vec<FieldError> {
        check(volume, new_volume)
    }

    fn validate_update(
        &self,
        volume: &Value,
        old: &Value,
        subresource: Option<Subresource>,
    ) -> Vec<FieldError> {
        check(volume, |root| {
            if subresource.is_some() {
                return metadata::core_update(root, old);
            }
            new_volume(root);
            root.holding(&volume["spec"]).unchanged("volumeMode", &old["spec"]);
        })
    }

    fn table(&self) -> &'static [Printer] {
        VOLUME_TABLE
    }
}

const VOLUME_TABLE: &[Printer] = &[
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
];

fn new_volume(root: Field) {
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
