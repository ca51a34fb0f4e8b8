//! Gathers pods, nodes and Events from dumps.

use std::collections::BTreeSet;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::{Event, EventSeries};
use k8s_openapi::api::events::v1 as events;

use super::snapshot::Snapshot;
use crate::dump::{self, Item, decode};
use crate::{outcome, terminal};

const HOW: &str = "give the output of `kubectl get pods,events,nodes -o yaml`";

pub fn read(paths: &[PathBuf]) -> outcome::Result<Snapshot> {
    let (mut snapshot, mut kinds) = (Snapshot::default(), BTreeSet::new());
    dump::read(paths, HOW, |Item { group, kind, object }| {
        match (group, kind) {
            ("", "Pod") => snapshot.pods.push(decode(object)?),
            ("", "Node") => snapshot.add_node(decode(object)?),
            ("", "Event") => snapshot.add_event(decode(object)?),
            ("events.k8s.io", "Event") => snapshot.add_event(as_core(decode(object)?)),
            _ => {}
        }
        kinds.insert(kind.to_owned());
        Ok(())
    })?;
    if snapshot.pods.is_empty() && !kinds.is_empty() {
        let kinds = Vec::from_iter(kinds).join(", ");
        return Err(format!("the input holds no pod, only {kinds}; {HOW}").into());
    }
    // A dump may hold only some nodes, so it cannot show that one is gone.
    let missing = snapshot.unknown_nodes(|pod| !podsim_kube::pod::is_terminal(pod));
    if !snapshot.nodes.is_empty() && !missing.is_empty() {
        terminal::warning(&format!(
            "pods are bound to nodes that the input lacks, and that may be gone: {}",
            missing.join(", ")
        ));
    }
    Ok(snapshot)
}

/// The two Event APIs serve the same objects under other field names.
fn as_core(event: events::Event) -> Event {
    Event {
        metadata: event.metadata,
        involved_object: event.regarding.unwrap_or_default(),
        reason: event.reason,
        message: event.note,
        source: event.deprecated_source,
        reporting_component: event.reporting_controller,
        type_: event.type_,
        event_time: event.event_time,
        first_timestamp: event.deprecated_first_timestamp,
        last_timestamp: event.deprecated_last_timestamp,
        count: event.deprecated_count,
        series: event.series.map(|series| EventSeries {
            count: Some(series.count),
            last_observed_time: Some(series.last_observed_time),
        }),
        ..Event::default()
    }
}
