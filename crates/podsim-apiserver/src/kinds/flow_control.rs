//! Flow schemas and priority levels. They are stored, and no request is queued or refused for them.

use serde_json::Value;

use super::{
    condition, if_present, keep_metadata,
    printer::{self, AGE, NAME, Printer},
    simple::Simple,
};
use crate::{json::Json, strategy::Rules};

const COMMON: Simple = Simple {
    rules: Rules { has_generation: true, status_resets: &["metadata", "spec"], ..Rules::NONE },
    prepare_update: |object, old, subresource, _| {
        if subresource.is_some() {
            keep_metadata(object, old);
        }
    },
    ..Simple::STORED
};

pub(super) const SCHEMAS: Simple = Simple {
    defaults: |schema| default_number(&mut schema["spec"], "matchingPrecedence", 1000),
    table: &[
        NAME,
        Printer::at("PriorityLevel", "/spec/priorityLevelConfiguration/name"),
        Printer::number_at("MatchingPrecedence", "/spec/matchingPrecedence").typed("string"),
        Printer::at_or("DistinguisherMethod", "/spec/distinguisherMethod/type", "<none>"),
        AGE,
        Printer::text("MissingPL", |schema| {
            condition(schema, "Dangling").map_or("?".into(), |it| printer::plain(&it["status"]))
        }),
    ],
    ..COMMON
};

pub(super) const PRIORITY_LEVELS: Simple = Simple {
    defaults: |level| if_present(level, "spec", default_level),
    table: &[
        NAME,
        Printer::at("Type", "/spec/type"),
        Printer::value_at("NominalConcurrencyShares", "/spec/limited/nominalConcurrencyShares"),
        Printer::value_at("Queues", "/spec/limited/limitResponse/queuing/queues"),
        Printer::value_at("HandSize", "/spec/limited/limitResponse/queuing/handSize"),
        Printer::value_at(
            "QueueLengthLimit",
            "/spec/limited/limitResponse/queuing/queueLengthLimit",
        ),
        AGE,
    ],
    ..COMMON
};

fn default_level(spec: &mut Value) {
    for (type_, shares) in [("exempt", 0), ("limited", 30)] {
        if_present(spec, type_, |level| {
            level.set_default("nominalConcurrencyShares", shares);
            level.set_default("lendablePercent", 0);
        });
    }
    if let Some(queuing) = spec.pointer_mut("/limited/limitResponse/queuing") {
        for (key, number) in [("queues", 64), ("handSize", 8), ("queueLengthLimit", 50)] {
            default_number(queuing, key, number);
        }
    }
}

/// Sets `key` if it is missing or zero.
fn default_number(parent: &mut Value, key: &str, number: i64) {
    if parent[key].int() == 0 {
        parent.set(key, number);
    }
}
