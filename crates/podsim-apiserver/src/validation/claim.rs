//! The rules for storage that claims, volumes, pods and stateful sets share.

use podsim_kube::names::dns_subdomain;

use super::{Field, formats, selector};

/// Checks the spec of a claim.
pub(crate) fn spec(spec: Field) {
    let modes = spec.get("accessModes");
    if modes.is_empty() {
        modes.required("at least 1 access mode is required");
    }
    selector::label_selector(spec.get("selector"));
    access_modes(modes);
    let resources = spec.get("resources");
    let storage = resources.key("storage").holding(&resources.value["requests"]["storage"]);
    if storage.present() {
        positive_quantity(storage);
    }
    spec.get("storageClassName").check_unless_empty(dns_subdomain);
    spec.get("volumeMode").if_set(volume_mode);
    for name in ["dataSource", "dataSourceRef"] {
        spec.get(name).if_set(data_source);
    }
    spec.get("volumeAttributesClassName").check_unless_empty(dns_subdomain);
}

pub(crate) fn access_modes(modes: Field) {
    const SUPPORTED: &[&str] =
        &["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"];
    modes.items().for_each(|mode| modes.holding(mode.value).one_of(SUPPORTED));
    let has = |wanted: &&str| modes.items().any(|mode| mode.str() == *wanted);
    if has(&"ReadWriteOncePod") && SUPPORTED.iter().filter(|mode| has(mode)).count() > 1 {
        modes.forbidden("may not use ReadWriteOncePod with other access modes");
    }
}

pub(crate) fn volume_mode(mode: Field) {
    mode.one_of(&["Block", "Filesystem"]);
}

pub(crate) fn positive_quantity(amount: Field) {
    if amount.quantity().is_zero() || amount.quantity().is_negative() {
        amount.invalid("must be greater than zero");
    }
}

fn data_source(source: Field) {
    source.get("name").present();
    let (kind, group) = (source.get("kind"), source.get("apiGroup"));
    kind.present();
    if group.is_empty() && kind.str() != "PersistentVolumeClaim" {
        let detail = "must be 'PersistentVolumeClaim' when referencing the default apiGroup";
        source.invalid_value(kind.str(), detail);
    }
    group.check_unless_empty(dns_subdomain);
}

pub(crate) fn host_path(source: Field) {
    if source.get("path").present() {
        source.get("path").check(formats::path_without_backsteps);
        source.get("type").one_of(&[
            "",
            "BlockDevice",
            "CharDevice",
            "Directory",
            "DirectoryOrCreate",
            "File",
            "FileOrCreate",
            "Socket",
        ]);
    }
}

pub(crate) fn nfs(source: Field) {
    source.get("server").present();
    let path = source.get("path");
    path.present();
    if !path.str().starts_with('/') {
        path.invalid("must be an absolute path");
    }
}
