//! proptest strategies for whole scenarios and their parts.
//!
//! A generated story has an end that can be checked. Every container behaves at last, every
//! disturbance is undone, and so every workload must come to be as its manifest asks.

mod behaviors;
mod disturbances;
mod workloads;

use std::{fmt, time::Duration};

use podsim_story::{Action, ClusterSpec, NodeSpec, Quantity, Step, Story, Wait};
use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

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

/// A [`story`] as the text of a file.
pub fn scenario() -> impl Strategy<Value = ScenarioText> {
    // Only an expectation with two checks of one kind cannot be written, and none is generated.
    story().prop_map(|story| ScenarioText(story.to_yaml().unwrap_or_default()))
}

/// A behavior without its `match`, as a file spells it: up to three bad runs and then a good one, after
/// a pull that may be slow or fail at first. With `finishes` the good run exits 0; otherwise it runs
/// until it is stopped.
pub fn behavior(finishes: bool) -> impl Strategy<Value = Value> {
    behaviors::behavior(finishes).prop_map(|behavior| json!(behavior))
}

/// A cluster of one to three small nodes, with workloads that misbehave for a while, and then are
/// changed, deleted, evicted and lose their nodes. It ends by expecting all of them to recover.
pub fn story() -> impl Strategy<Value = Story> {
    let parts = (
        any::<u32>(),
        1..=3usize,
        vec(workloads::workload(), 1..=4),
        vec(disturbances::disturbance(), 0..10),
    );
    parts.prop_map(|(seed, nodes, workloads, disturbances)| {
        assemble(seed, nodes, workloads, &disturbances)
    })
}

fn assemble(
    seed: u32,
    nodes: usize,
    mut workloads: Vec<Workload>,
    disturbances: &[Disturbance],
) -> Story {
    for (index, workload) in workloads.iter_mut().enumerate() {
        workload.name = format!("app{index}");
    }
    let urgent = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 100});
    let manifests = || workloads.iter().flat_map(Workload::manifests);
    let mut steps = vec![Action::Apply([urgent].into_iter().chain(manifests()).collect()).into()];
    steps.extend(disturbances.iter().flat_map(|disturbance| disturbance.steps(nodes, &workloads)));

    // Room for every workload, whatever became of the other nodes.
    steps.push(Action::AddNode(vec![node("spare", 32)]).into());
    steps.extend(disturbances.iter().filter_map(|disturbance| disturbance.remedy(nodes)));
    let wait = |minutes| Action::Wait(Wait::For(Duration::from_mins(minutes)));
    steps.extend([wait(30), Action::Apply(manifests().collect()), wait(60)].map(Step::from));
    steps.extend(workloads.iter().map(|workload| Step::from(workload.recovered())));
    let cluster = ClusterSpec {
        nodes: node("node", 2).times(nodes),
        behaviors: workloads.iter().flat_map(Workload::behaviors).collect(),
        ..ClusterSpec::default()
    };
    let description = "Generated workloads recover from what is done to them.".to_owned();
    Story { description, seed: seed.into(), cluster, steps, ..Story::default() }
}

/// A machine with 2Gi for each CPU.
fn node(name: &str, cpus: i64) -> NodeSpec {
    let (cpu, memory) = (Quantity::from_units(cpus), Quantity::from_bytes(cpus << 31));
    NodeSpec { cpu, memory, ..NodeSpec::named(name) }
}

fn seconds(most: u32) -> impl Strategy<Value = Duration> + Clone {
    (0..=most).prop_map(|seconds| Duration::from_secs(seconds.into()))
}
