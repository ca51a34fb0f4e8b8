//! proptest strategies for whole scenarios and their parts, as the format writes them.
//!
//! A generated story has an end that can be checked. Every container behaves at last, every
//! disturbance is undone, and so every workload must come to be as its manifest asks.

mod behaviors;
mod disturbances;
mod workloads;

use std::fmt;

use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

pub use self::behaviors::behavior;
use self::{disturbances::Disturbance, workloads::Workload};

/// The text of a scenario file. It debug-prints as it is, so proptest's report can be saved and run.
#[derive(Clone)]
pub struct ScenarioText(String);

impl ScenarioText {
    /// The file's YAML. It ends with its steps, so more can be appended as `- …` lines.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for ScenarioText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{}", self.0)
    }
}

/// A cluster of one to three small nodes, with workloads that misbehave for a while, and then are
/// changed, deleted, evicted and lose their nodes. It ends by expecting all of them to recover.
pub fn scenario() -> impl Strategy<Value = ScenarioText> {
    let parts = (
        any::<u32>(),
        1..=3usize,
        vec(workloads::workload(), 1..=4),
        vec(disturbances::disturbance(), 0..10),
    );
    parts.prop_map(|(seed, nodes, workloads, disturbances)| {
        let (cluster, steps) = story(seed, nodes, workloads, &disturbances);
        // Writing plain JSON values as YAML cannot fail.
        let yaml = |part| podsim_kube::yaml::to_string(&part).unwrap_or_default();
        ScenarioText(yaml(cluster) + &yaml(json!({"steps": steps})))
    })
}

fn story(
    seed: u32,
    nodes: usize,
    mut workloads: Vec<Workload>,
    disturbances: &[Disturbance],
) -> (Value, Vec<Value>) {
    for (index, workload) in workloads.iter_mut().enumerate() {
        workload.name = format!("app{index}");
    }
    let urgent = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 100});
    let manifests = || workloads.iter().flat_map(Workload::manifests);
    let mut steps =
        vec![json!({"apply": std::iter::once(urgent).chain(manifests()).collect::<Vec<_>>()})];
    steps.extend(disturbances.iter().flat_map(|disturbance| disturbance.steps(nodes, &workloads)));

    // Room for every workload, whatever became of the other nodes.
    steps.push(json!({"addNode": {"name": "spare", "cpu": 32, "memory": "64Gi"}}));
    steps.extend(disturbances.iter().filter_map(|disturbance| disturbance.remedy(nodes)));
    steps.extend([
        json!({"wait": "30m"}),
        json!({"apply": manifests().collect::<Vec<_>>()}),
        json!({"wait": "1h"}),
    ]);
    steps.extend(workloads.iter().map(|workload| json!({"expect": workload.recovered()})));
    let cluster = json!({
        "version": 1,
        "description": "Generated workloads recover from what is done to them.",
        "seed": seed,
        "nodes": (1..=nodes).map(|number| json!({"name": format!("node-{number}"), "cpu": 2, "memory": "4Gi"})).collect::<Vec<_>>(),
        "behaviors": workloads.iter().flat_map(Workload::behaviors).collect::<Vec<_>>(),
    });
    (cluster, steps)
}

fn seconds(most: u32) -> impl Strategy<Value = String> + Clone {
    (0..=most).prop_map(|seconds| format!("{seconds}s"))
}
