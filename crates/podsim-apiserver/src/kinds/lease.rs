//! Leases.

use podsim_kube::names::dns_subdomain;

use super::{
    printer::{AGE, NAME, Printer},
    simple::Simple,
};
use crate::{
    json::Json,
    strategy::Rules,
    validation::{Field, metadata},
};

pub(super) const LEASES: Simple = Simple {
    rules: Rules { creates_on_update: true, needs_resource_version: true, ..Rules::NONE },
    defaults: |lease| {
        // Coordinated leader election is behind a feature gate that is off.
        lease["spec"].remove("strategy");
        lease["spec"].remove("preferredHolder");
    },
    create: |root| {
        metadata::object(root, dns_subdomain);
        spec(root.get("spec"));
    },
    update: |root, old| {
        metadata::update(root, old);
        spec(root.get("spec"));
    },
    table: &[NAME, Printer::at("Holder", "/spec/holderIdentity"), AGE],
    ..Simple::STORED
};

fn spec(spec: Field) {
    spec.get("leaseDurationSeconds").if_set(Field::positive);
    spec.get("leaseTransitions").non_negative();
}
