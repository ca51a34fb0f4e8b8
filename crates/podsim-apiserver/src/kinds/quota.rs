//! Resource quotas and limit ranges. Both are stored, and neither is enforced.

use serde_json::Value;

use super::{
    if_present,
    printer::{self, AGE, NAME, Printer},
    round_resources,
    simple::Simple,
};
use crate::{json::Json, strategy::Rules};

pub(super) const RESOURCE_QUOTAS: Simple = Simple {
    rules: Rules { returns_deleted_object: true, ..Rules::NONE },
    defaults: |quota| if_present(quota, "spec", |spec| round_resources(spec, "hard")),
    table: &[
        NAME,
        Printer::text("Request", |quota| usage(quota, false)),
        Printer::text("Limit", |quota| usage(quota, true)),
        AGE,
    ],
    ..Simple::STORED
};

pub(super) const LIMIT_RANGES: Simple = Simple {
    rules: Rules { creates_on_update: true, ..Rules::NONE },
    defaults: |range| range["spec"].items_mut("limits").iter_mut().for_each(default_limit),
    ..Simple::STORED
};

fn default_limit(limit: &mut Value) {
    if limit["type"] != "Container" {
        return;
    }
    for (from, to) in [("max", "default"), ("default", "defaultRequest"), ("min", "defaultRequest")]
    {
        for (name, amount) in limit[from].clone().entries() {
            limit[to].set_default(name, amount.clone());
        }
    }
}

fn usage(quota: &Value, of_limits: bool) -> String {
    let status = &quota["status"];
    let shown =
        status["hard"].entries().filter(|(name, _)| name.starts_with("limits.") == of_limits);
    let mut parts: Vec<_> = shown
        .map(|(name, hard)| {
            format!("{name}: {}/{}", status["used"][name].as_str().unwrap_or("0"), hard.text())
        })
        .collect();
    parts.sort();
    printer::join(parts, ", ")
}
