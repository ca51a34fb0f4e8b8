//! The Table that `kubectl get` prints.

use std::sync::Arc;

use podsim_kube::jiff::Timestamp;
use serde_json::{Value, json};

use super::present::metadata_only;
use crate::{Object, RowContent, ServedResource, json::Json};

pub(super) fn table(
    resource: &ServedResource,
    stored: &[Arc<Object>],
    metadata: Value,
    content: RowContent,
    now: Timestamp,
) -> Value {
    let row = |stored: &Arc<Object>| {
        let object = resource.value_of(stored);
        let mut row = json!({"cells": resource.strategy.cells(&object, now)});
        row.set("conditions", resource.strategy.row_conditions(&object));
        row["object"] = match content {
            RowContent::None => Value::Null,
            RowContent::Metadata => metadata_only(&object),
            RowContent::Object => object,
        };
        row
    };
    let mut table = json!({"kind": "Table", "apiVersion": "meta.k8s.io/v1", "columnDefinitions": resource.strategy.columns()});
    table["metadata"] = metadata;
    table["rows"] = stored.iter().map(row).collect();
    table
}
