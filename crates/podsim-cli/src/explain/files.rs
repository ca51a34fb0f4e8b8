//! Gathers pods, nodes and Events from dumps.

use std::collections::BTreeSet;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::{Event, EventSeries};
use k8s_openapi::api::events::v1 as events;
use podsim_kube::pod;

use super::snapshot::{self, Snapshot};
use crate::dump::{self, Times, Wanted};
use crate::{outcome, terminal};

const HOW: &str = "give the output of `kubectl get pods,events,nodes -o yaml`";

pub fn read(paths: &[PathBuf], namespace: Option<&str>) -> outcome::Result<(Snapshot, Times)> {
    let mut snapshot = Snapshot::default();
    let (mut kinds, mut has_pods, mut busy_nodes) = (BTreeSet::new(), false, BTreeSet::new());
    let times = dump::read(paths, Wanted { how: HOW, max_pods: dump::MAX_PODS }, |item| {
        match item.type_() {
            ("", "Pod") => {
                let pod = item.decode()?;
                has_pods = true;
                if namespace.is_none_or(|wanted| wanted == snapshot::namespace(&pod)) {
                    let node = pod::node_name(&pod).filter(|_| !pod::is_terminal(&pod));
                    busy_nodes.extend(node.map(str::to_owned));
                    snapshot.add_pod(pod)?;
                }
            }
            ("", "Node") => snapshot.add_node(item.decode()?),
            ("", "Event") => snapshot.add_event(item.decode()?),
            ("events.k8s.io", "Event") => snapshot.add_event(as_core(item.decode()?)),
            _ => {}
        }
        kinds.insert(item.kind);
        Ok(())
    })?;
    if !has_pods && !kinds.is_empty() {
        let kinds = Vec::from_iter(kinds).join(", ");
        return Err(format!("the input holds no pod, only {kinds}; {HOW}").into());
    }
    // A dump may hold only some nodes, so it cannot show that one is gone.
    let missing = snapshot.unknown_nodes(&busy_nodes);
    if !snapshot.around.nodes.is_empty() && !missing.is_empty() {
        terminal::warning(&format!(
            "pods are bound to nodes that the input lacks, and that may be gone: {}",
            missing.join(", ")
        ));
    }
    Ok((snapshot, times))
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
