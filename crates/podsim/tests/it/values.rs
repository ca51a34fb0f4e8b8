//! A test builds its cluster and its steps as values. The manual shows the first of these.

use std::time::Duration;

use podsim::Sim;
use podsim::story::behavior::{Behavior, Run};
use podsim::story::{Action, Bounds, Check, ClusterSpec, Expectation, NodeSpec, Step, Subject};

#[test]
fn a_server_that_crashes_once_recovers() {
    let crash = Run { exit_after: Some(Duration::from_secs(2)), exit_code: 1, ..Run::default() };
    let cluster = ClusterSpec {
        nodes: NodeSpec::named("worker").times(2),
        behaviors: vec![Behavior { runs: vec![crash, Run::default()], ..Behavior::default() }],
        ..ClusterSpec::default()
    };
    Sim::new().cluster(cluster).run(async |cluster| {
        let pod = serde_json::json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "shop"},
            "spec": {"containers": [{"name": "server", "image": "shop:1"}]}});
        let node = Check::Node("worker-2".into());
        let checks = [Check::Ready(true), Check::Restarts(Bounds::exactly(1)), node];
        let steps = [
            Step::from(Action::Cordon("worker-1".into())),
            Action::Apply(vec![pod]).into(),
            Expectation::new(Subject::named("pod", "shop"), checks).into(),
        ];
        cluster.steps(steps).await
    });
}

#[test]
fn the_manual_shows_that_test() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/scenarios.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let shown = manual.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(include_str!("values.rs").contains(shown));
}

#[test]
fn values_get_the_checks_of_a_file() {
    let nodes = vec![NodeSpec::named("twin"), NodeSpec::named("twin")];
    let sim = Sim::new().cluster(ClusterSpec { nodes, ..ClusterSpec::default() });
    let said = sim.try_run(async |_| Ok(())).unwrap_err().to_string();
    assert!(said.contains("there is already a node `twin`"), "{said}");

    for (kind, checks, words) in [
        ("pod", vec![], "checks nothing"),
        ("deploymnet", vec![Check::Ready(true)], "did you mean `deployment`?"),
        ("pod", vec![Check::Ready(true)], "expected: {object: pod/shop, ready: true}"),
    ] {
        let expectation = Expectation::new(Subject::named(kind, "shop"), checks);
        let failure = Sim::new().try_run(move |cluster| {
            let steps = [expectation.clone()];
            async move { cluster.steps(steps).await }
        });
        let said = failure.unwrap_err().to_string();
        assert!(said.contains(words), "{said}");
    }
}
