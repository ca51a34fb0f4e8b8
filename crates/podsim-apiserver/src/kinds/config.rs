//! Config maps and secrets.

use base64::{Engine, prelude::BASE64_STANDARD};
use podsim_kube::names::dns_subdomain;
use serde_json::Value;

use super::{
    default_text,
    printer::{AGE, NAME, Printer, length},
    simple::Simple,
};
use crate::{
    FieldError,
    json::Json,
    validation::{Field, formats, metadata},
};

const MAX_BYTES: usize = 1 << 20;

pub(super) const CONFIG_MAPS: Simple = Simple {
    create: config_map,
    update: |root, old| {
        metadata::core_update(root, old);
        stays_immutable(root, old, &["data", "binaryData"]);
        config_map(root);
    },
    table: &[
        NAME,
        Printer::number("Data", |map| length(&map["data"]) + length(&map["binaryData"]))
            .typed("string"),
        AGE,
    ],
    ..Simple::STORED
};

pub(super) const SECRETS: Simple = Simple {
    defaults: |secret| {
        default_text(secret, "type", "Opaque");
        for (key, text) in secret.remove("stringData").entries() {
            secret["data"].set(key, BASE64_STANDARD.encode(text.text()));
        }
    },
    create: secret,
    update: |root, old| {
        metadata::core_update(root, old);
        root.unchanged("type", old);
        stays_immutable(root, old, &["data"]);
        secret(root);
    },
    selectable_fields: &["type"],
    table: &[
        NAME,
        Printer::at("Type", "/type"),
        Printer::number("Data", |secret| length(&secret["data"])).typed("string"),
        AGE,
    ],
    ..Simple::STORED
};

fn stays_immutable(root: Field, old: &Value, contents: &[&'static str]) {
    if old["immutable"] != true {
        return;
    }
    for name in ["immutable"].iter().chain(contents).filter(|name| root.value[name] != old[name]) {
        root.get(name).forbidden("field is immutable when `immutable` is set");
    }
}

fn config_map(root: Field) {
    metadata::core_object(root, dns_subdomain);
    let (text, binary) = (root.get("data"), root.get("binaryData"));
    let mut bytes = 0;
    for (key, value) in text.entries() {
        value.holding(&key.into()).check(formats::config_key);
        if !binary.value[key].is_null() {
            value.invalid_value(key, "duplicate of key present in binaryData");
        }
        bytes += value.len();
    }
    if bytes + binary_entries(binary) > MAX_BYTES {
        root.report(FieldError::too_long("[]", MAX_BYTES));
    }
}

/// Checks the keys, and returns the size of the decoded values.
fn binary_entries(data: Field) -> usize {
    let check = |(key, value): (&str, Field)| {
        value.holding(&key.into()).check(formats::config_key);
        value.str().trim_end_matches('=').len() * 3 / 4
    };
    data.entries().map(check).sum()
}

fn secret(root: Field) {
    metadata::core_object(root, dns_subdomain);
    let data = root.get("data");
    if binary_entries(data) > MAX_BYTES {
        data.too_long(MAX_BYTES);
    }
    let require = |key| {
        if !data.key(key).is_set() {
            data.key(key).required("");
        }
    };
    match root.get("type").str() {
        "kubernetes.io/service-account-token" => {
            root.get("metadata")
                .get("annotations")
                .key("kubernetes.io/service-account.name")
                .present();
        }
        "kubernetes.io/dockercfg" => json_document(data.key(".dockercfg")),
        "kubernetes.io/dockerconfigjson" => json_document(data.key(".dockerconfigjson")),
        "kubernetes.io/basic-auth" if data.count_set(&["username", "password"]) == 0 => {
            ["username", "password"].into_iter().for_each(require);
        }
        "kubernetes.io/ssh-auth" => drop(data.key("ssh-privatekey").present()),
        "kubernetes.io/tls" => ["tls.crt", "tls.key"].into_iter().for_each(require),
        _ => {}
    }
}

fn json_document(entry: Field) {
    if !entry.is_set() {
        return entry.required("");
    }
    let bytes = BASE64_STANDARD.decode(entry.str()).unwrap_or_default();
    if let Err(error) = crate::schema::parse_json(&bytes) {
        entry.invalid_value("<secret contents redacted>", error);
    }
}
