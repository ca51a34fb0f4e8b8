//! Acts out a story on the simulator, and keeps what a controller would have seen along the way.

use podsim_scenario::Simulated;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Node, Pod};
use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Change, ChangeKind, DeleteOptions, Patch, ResourceId};
use podsim_sim::{EPOCH, Setup};
use serde_json::json;

use super::story::{Story, Trouble};

/// When trouble from outside strikes. The slowest pod is ready by then.
pub const STRIKE: Duration = Duration::from_mins(3);

/// Long enough for the longest back-off, and for the kubelet to throttle a loop's events.
const LENGTH: Duration = Duration::from_mins(25);

/// The pod, its node and its events at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub now: Timestamp,
    pub pod: Pod,
    pub node: Option<Node>,
    pub events: Vec<Rc<Event>>,
}

pub fn play(story: &Story) -> Vec<Snapshot> {
    let (seed, behaviors) = (story.seed, story.behaviors());
    let setup = Setup { seed, behaviors, keep_history: true, ..Setup::default() };
    let (manifest, trouble) = (story.manifest(), story.trouble);
    let report = Simulated::run(setup, move |world: Simulated| async move {
        world
            .server()
            .writer("test")
            .create(&ResourceId::PODS, "default", manifest)
            .poll_once()
            .unwrap();
        tokio::time::sleep(STRIKE).await;
        strike(&world, trouble);
        tokio::time::sleep(LENGTH - STRIKE).await;
        Ok(())
    });
    report.outcome.as_ref().unwrap();
    snapshots(&report.writes().cloned().collect::<Vec<_>>())
}

fn strike(world: &Simulated, trouble: Trouble) {
    let (writer, pods) = (world.server().writer("test"), &ResourceId::PODS);
    match trouble {
        Trouble::Deleted | Trouble::HeldByFinalizer => {
            writer
                .delete(pods, "default", "subject", &DeleteOptions::default())
                .poll_once()
                .unwrap();
        }
        Trouble::Evicted => writer.evict("default", "subject").poll_once().unwrap(),
        Trouble::Preempted => {
            let urgent = json!({"metadata": {"name": "urgent"}, "spec": {
                "priorityClassName": "system-cluster-critical",
                "containers": [{"name": "c", "image": "c:1", "resources": {"requests": {"cpu": "4"}}}],
            }});
            writer.create(pods, "default", urgent).poll_once().unwrap();
        }
        Trouble::Tainted => {
            let taint = json!({"spec": {"taints": [{"key": "retired", "effect": "NoExecute"}]}});
            writer
                .patch(&ResourceId::NODES, "", "node-1", None, Patch::Merge(taint))
                .poll_once()
                .unwrap();
        }
        Trouble::NodeStops => world.cluster().stop_node("node-1").unwrap(),
        _ => {}
    }
}

/// One for each version of the pod, with all else that was written at that instant; and one a
/// minute, since a threshold passes without a write.
fn snapshots(history: &[Change]) -> Vec<Snapshot> {
    let mut instants = BTreeMap::<Timestamp, Vec<&Change>>::new();
    for minute in 0..=LENGTH.as_secs() / 60 {
        instants.insert(EPOCH + Duration::from_mins(minute), Vec::new());
    }
    for change in history {
        instants.entry(change.at).or_default().push(change);
    }

    let (mut pod, mut node, mut events) = (None::<Pod>, None, BTreeMap::new());
    let mut snapshots = Vec::new();
    for (now, changes) in instants {
        let mut versions = Vec::new();
        for Change { object, kind, .. } in changes {
            if object.resource == ResourceId::PODS && &*object.meta.name == "subject" {
                versions.push(object.decode::<Pod>().unwrap());
                pod = versions.last().filter(|_| *kind != ChangeKind::Deleted).cloned();
            } else if object.resource == ResourceId::NODES {
                node = Some(object.decode().unwrap());
            } else if object.resource == ResourceId::EVENTS {
                events.insert(object.meta.name.clone(), Rc::new(object.decode().unwrap()));
            }
        }
        if versions.is_empty() {
            versions.extend(pod.clone());
        }
        snapshots.extend(versions.into_iter().map(|pod| Snapshot {
            now,
            pod,
            node: node.clone(),
            events: events.values().cloned().collect(),
        }));
    }
    snapshots
}
