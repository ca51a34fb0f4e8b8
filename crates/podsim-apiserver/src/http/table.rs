//! The Table that `kubectl get` prints.

use std::sync::Arc;

use podsim_kube::jiff::Timestamp;
use serde_json::{Value, json};

use super::{answer::metadata_only, query::Query};
use crate::{ApiError, Object, Resource, json::Json};

/// How much of its object each row carries.
#[derive(Clone, Copy)]
pub(super) enum Included {
    Nothing,
    Metadata,
    Object,
}

impl Included {
    pub fn of(query: &Query) -> Result<Self, ApiError> {
        match query.text("includeObject") {
            "None" => Ok(Self::Nothing),
            "" | "Metadata" => Ok(Self::Metadata),
            "Object" => Ok(Self::Object),
            other => Err(ApiError::bad_request(format!(
                "Unable to convert to Table as requested: includeObject: Invalid value: {other:?}: must be 'Metadata', \
                 'Object', 'None', or empty"
            ))),
        }
    }
}

pub(super) fn table(
    resource: &Resource,
    stored: &[Arc<Object>],
    metadata: Value,
    included: Included,
    now: Timestamp,
) -> Value {
    let row = |stored: &Arc<Object>| {
        let object = resource.value_of(stored);
        let mut row = json!({"cells": resource.strategy.cells(&object, now)});
        row.set("conditions", resource.strategy.row_conditions(&object));
        row["object"] = match included {
            Included::Nothing => Value::Null,
            Included::Metadata => metadata_only(&object),
            Included::Object => object,
        };
        row
    };
    let mut table = json!({"kind": "Table", "apiVersion": "meta.k8s.io/v1", "columnDefinitions": resource.strategy.columns()});
    table["metadata"] = metadata;
    table["rows"] = stored.iter().map(row).collect();
    table
}
