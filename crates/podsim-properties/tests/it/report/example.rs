//! The settings that the manual starts with.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use podsim::Sim;
use podsim_report::{EventKind, Memory, Watcher};
use serde_json::json;

const SETTINGS: &str = include_str!("../../../../podsim-report/examples/settings.yaml");

#[test]
fn the_examples_settings_delete_neither_a_slow_pod_nor_a_refused_one() {
    let behaviors = "behaviors: [{match: {container: restore}, runs: [{exitAfter: 6m}]}, \
                     {match: {container: main}, runs: [{exitAfter: 1s}]}]";
    Sim::new().cluster(behaviors).run(async |cluster| {
        for (name, cpu) in [("slow", "1"), ("refused", "500")] {
            let spec = json!({
                "restartPolicy": "Never",
                "nodeName": "node-1",
                "initContainers": [{"name": "restore", "image": "restore:1"}],
                "containers": [{"name": "main", "image": "nightly:1", "resources": {"requests": {"cpu": cpu}}}],
            });
            let metadata = json!({"name": name, "labels": {"report": "true"}});
            cluster.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).await?;
        }
        let (sink, clock) = (Memory::default(), cluster.clone());
        let watcher = Watcher::new(cluster.client(), sink.clone(), SETTINGS.parse()?);
        let watcher = watcher.clock(move || podsim_sim::EPOCH + clock.elapsed());
        watcher.run_until(cluster.wait(Duration::from_mins(20)), Duration::ZERO).await;

        let outcomes = sink.events().into_iter().filter(|event| event.kind.is_outcome());
        let outcomes: Vec<_> = outcomes.map(|it| (it.pod.unwrap().name, it.kind)).collect();
        assert_eq!(outcomes, [("refused".into(), EventKind::Failed), ("slow".into(), EventKind::Succeeded)]);
        assert_eq!(cluster.read(|state| state.list::<Pod>().len()), 2);
        Ok(())
    });
}
