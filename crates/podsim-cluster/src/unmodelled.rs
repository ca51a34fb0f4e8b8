//! Warns of objects that a real cluster would act on, and this one only stores.

use crate::frame::{Context, Observed};

/// Each group and resource, and what does not happen.
const INERT: [(&str, &str, &str); 3] = [
    ("", "replicationcontrollers", "it gets no pods; use a ReplicaSet"),
    ("", "resourcequotas", "its limits are not enforced"),
    ("autoscaling", "horizontalpodautoscalers", "it scales nothing"),
];

pub(crate) fn warn_of(change: &Observed, cx: &Context) {
    let id = &change.object.resource;
    let inert =
        INERT.iter().find(|(group, plural, _)| (*group, *plural) == (id.group(), id.plural()));
    if let Some((.., consequence)) = inert {
        cx.warn(format!("{} {} is only stored: {consequence}", change.object.kind(), change.key()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::harness::Harness;

    #[tokio::test(start_paused = true)]
    async fn a_quota_is_stored_with_a_warning() {
        let harness = Harness::only(&[]);
        harness.create(json!({"kind": "ResourceQuota", "metadata": {"name": "small"}}));
        let warning = "ResourceQuota default/small is only stored: its limits are not enforced";
        assert_eq!(harness.cluster.warnings(), [warning]);
    }
}
