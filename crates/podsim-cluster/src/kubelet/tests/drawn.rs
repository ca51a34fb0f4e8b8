//! Pods, behaviors and interruptions drawn from a seed, in combinations that nobody wrote down.

use std::time::Duration;

use podsim_apiserver::{DeleteOptions, Patch, ResourceId, Seed, Stream};
use rand::{RngExt, seq::IndexedRandom};
use serde_json::{Value, json};

use super::start;
use crate::{
    behavior::{
        Behavior, Hook, Hooks, Matcher, OnTerm, ProbeKind, Pull, PullFailure, Run, Uses, Writes,
    },
    harness::Harness,
};

const IMAGES: usize = 16;
const PODS: usize = 24;

fn seconds(rng: &mut Stream) -> Duration {
    Duration::from_secs(*[0, 0, 1, 3, 12, 45].choose(rng).unwrap())
}

fn run(rng: &mut Stream) -> Run {
    let mut hook = || Hook { takes: seconds(rng), fails: rng.random_bool(0.2) };
    Run {
        hooks: Hooks { post_start: hook(), pre_stop: hook() },
        exit_after: rng.random_bool(0.6).then(|| seconds(rng)),
        exit_code: rng.random_bool(0.3).into(),
        start_error: rng.random_bool(0.1),
        ready_after: seconds(rng),
        on_term: match rng.random_bool(0.3) {
            true => OnTerm::Ignore,
            false => OnTerm::Exit { after: seconds(rng), code: rng.random_bool(0.5).into() },
        },
        uses: rng
            .random_bool(0.1)
            .then(|| Uses { after: seconds(rng), memory: "9Gi".parse().unwrap() }),
        writes: rng
            .random_bool(0.1)
            .then(|| Writes { size: "2Gi".parse().unwrap(), ..Writes::default() }),
        ..Run::default()
    }
}

fn behavior(number: usize, rng: &mut Stream) -> Behavior {
    let fails = rng.random_bool(0.5).then_some(PullFailure::Unreachable);
    Behavior {
        matcher: Matcher { image: Some(format!("app:{number}")), ..Matcher::default() },
        runs: (0..rng.random_range(0..4)).map(|_| run(rng)).collect(),
        pull: rng.random_bool(0.2).then(|| Pull { takes: seconds(rng), fails, times: Some(2) }),
        ..Behavior::default()
    }
}

fn image(rng: &mut Stream) -> String {
    format!("app:{}", rng.random_range(0..IMAGES))
}

fn container(name: &str, rng: &mut Stream) -> Value {
    let limits = json!({"ephemeral-storage": "1Gi"});
    let mut container = json!({"name": name, "image": image(rng), "resources": {"limits": limits}});
    if name.starts_with("init") {
        return container;
    }
    let action = json!({"exec": {"command": ["true"]}});
    for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
        if rng.random_bool(0.3) {
            container[probe] =
                json!({"tcpSocket": {"port": 80}, "periodSeconds": rng.random_range(2..12)});
        }
    }
    if rng.random_bool(0.3) {
        container["lifecycle"] = json!({"postStart": action, "preStop": action});
    }
    if name.starts_with("sidecar") {
        container["restartPolicy"] = "Always".into();
    }
    container
}

fn pod(number: usize, rng: &mut Stream) -> Value {
    let mut some = |names: &[&str]| -> Vec<_> {
        let chosen: Vec<_> = names.iter().filter(|_| rng.random_bool(0.3)).collect();
        chosen.into_iter().map(|name| container(name, rng)).collect()
    };
    let (init, mut apps) = (some(&["sidecar-a", "init", "sidecar-b"]), some(&["other"]));
    apps.push(container("app", rng));
    let spec = json!({
        "nodeName": "node-1",
        "restartPolicy": *["Always", "OnFailure", "Never"].choose(rng).unwrap(),
        "activeDeadlineSeconds": rng.random_bool(0.2).then(|| rng.random_range(1..200)),
        "initContainers": init,
        "containers": apps,
    });
    json!({"kind": "Pod", "metadata": {"name": format!("pod-{number}")}, "spec": spec})
}

/// Whatever is refused, because the pod is gone or its container is down, is passed over.
fn interrupt(harness: &Harness, rng: &mut Stream) {
    let (name, cluster) = (format!("pod-{}", rng.random_range(0..PODS)), &harness.cluster);
    match rng.random_range(0..12) {
        0 => cluster.stop_node("node-1").unwrap(),
        1..4 => cluster.start_node("node-1").unwrap(),
        4..6 => _ = cluster.kill_container("default", &name, Some("app")),
        6..8 => _ = cluster.set_probe("default", &name, Some("app"), ProbeKind::Liveness, false),
        8..10 => {
            let patch = Patch::Strategic(
                json!({"spec": {"containers": [{"name": "app", "image": image(rng)}]}}),
            );
            _ = harness.writer.patch(&ResourceId::PODS, "default", &name, None, patch).poll_once();
        }
        _ => {
            let grace_period_seconds = *[None, Some(0), Some(3)].choose(rng).unwrap();
            let options = DeleteOptions { grace_period_seconds, ..DeleteOptions::default() };
            _ = harness.writer.delete(&ResourceId::PODS, "default", &name, &options).poll_once();
        }
    }
}

fn assert_coherent(pod: &Value, previous: &Value) {
    let (status, phases) =
        (&pod["status"], [previous, pod].map(|pod| pod["status"]["phase"].as_str().unwrap()));
    let lists = ["initContainerStatuses", "containerStatuses"].map(|list| status[list].as_array());
    let running = lists
        .into_iter()
        .flatten()
        .flatten()
        .any(|container| container["state"]["running"].is_object());
    let ready = status["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|c| c["type"] == "Ready" && c["status"] == "True");
    match phases {
        [before @ ("Succeeded" | "Failed"), after] => assert_eq!(before, after, "{pod}"),
        ["Running", "Pending"] => panic!("it went back to Pending: {pod}"),
        _ => {}
    }
    assert!(matches!(phases[1], "Pending" | "Running") || !running, "it runs after its end: {pod}");
    assert!(phases[1] == "Running" || !ready, "it is Ready without running: {pod}");
}

#[tokio::test(start_paused = true)]
async fn every_status_is_coherent_and_every_deleted_pod_goes() {
    for seed in 0..2 {
        let rng = &mut Seed(seed).stream("test");
        let harness = start((0..IMAGES).map(|number| behavior(number, rng)).collect());
        let mut changes = harness.server.subscribe();
        for number in 0..PODS {
            harness.create(pod(number, rng));
        }
        for _ in 0..40 {
            harness.pass(rng.random_range(0..8)).await;
            interrupt(&harness, rng);
        }
        harness.cluster.start_node("node-1").unwrap();
        for name in harness.column(&ResourceId::PODS, "/metadata/name") {
            _ = harness
                .writer
                .delete(
                    &ResourceId::PODS,
                    "default",
                    name.as_str().unwrap(),
                    &DeleteOptions::default(),
                )
                .poll_once();
        }
        harness.pass(600).await;

        assert_eq!(harness.list(&ResourceId::PODS), [Value::Null; 0], "seed {seed}");
        assert_eq!(harness.cluster.warnings(), [""; 0], "seed {seed}");
        assert_eq!(harness.cluster.with_parts(|parts, _| parts.kubelets.workers.len()), 0);
        while let Ok(change) = changes.try_recv() {
            if let Some(previous) =
                change.previous.filter(|object| object.resource == ResourceId::PODS)
            {
                assert_coherent(&change.object.value(), &previous.value());
            }
        }
    }
}
