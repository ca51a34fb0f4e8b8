//! IPAddresses and ServiceCIDRs. They are stored, and Services get their addresses without them.

use serde_json::Value;

use super::{
    keep_metadata,
    printer::{self, AGE, NAME, Printer},
    simple::Simple,
};
use crate::{
    json::Json,
    validation::{formats, metadata},
};

pub(super) const IP_ADDRESSES: Simple = Simple {
    create: |root| metadata::core_object(root, formats::ip_address),
    update: |root, old| {
        metadata::core_update(root, old);
        root.get("spec").unchanged("parentRef", &old["spec"]);
    },
    table: &[NAME, Printer::text("ParentRef", parent)],
    ..Simple::STORED
};

pub(super) const SERVICE_CIDRS: Simple = Simple {
    prepare_update: |range, old, subresource, _| {
        if subresource.is_some() {
            keep_metadata(range, old);
        }
    },
    table: &[
        NAME,
        Printer::text("CIDRs", |range| {
            printer::join(range["spec"]["cidrs"].items().iter().map(Json::text), ",")
        }),
        AGE,
    ],
    ..Simple::STORED
};

fn parent(address: &Value) -> String {
    let parent = &address["spec"]["parentRef"];
    let joined = |parts: &[&str], separator| {
        printer::join(parts.iter().filter(|part| !part.is_empty()), separator)
    };
    let resource = joined(&[parent["resource"].text(), parent["group"].text()], ".").to_lowercase();
    printer::or(
        joined(&[&resource, parent["namespace"].text(), parent["name"].text()], "/"),
        "<none>",
    )
}
