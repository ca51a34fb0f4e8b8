//! A pool that keeps who has which pod in memory, as OpenSandbox's does, cut down to its grants.
//!
//! Its scenario names no fault. Exploration has to find that it lends one pod twice.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, CustomResource, ResourceExt,
    api::{Patch, PatchParams, PostParams},
    runtime::{WatchStreamExt, reflector, watcher},
};
use podsim::{Cluster, FailureKind, Sim};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::seen::{FINALIZER, GRANTED, parse_list};

const STORY: &str = "tests/it/recycle/two-borrowers.yaml";
const SHRUNK: &str = "tests/it/recycle/two-borrowers-shrunk.yaml";
const CHECK: &str = "no pod is held by two sandboxes";

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandbox.opensandbox.io", version = "v1alpha1", kind = "BatchSandbox", namespaced)]
struct SandboxSpec {
    replicas: usize,
}

fn granted(sandbox: &BatchSandbox) -> Vec<String> {
    parse_list(sandbox.annotations().get(GRANTED).map(String::as_str)).unwrap()
}

/// The sandbox that has each pod.
type Ledger = BTreeMap<String, String>;

async fn run(client: Client) -> kube::Result<()> {
    let pod_api = Api::<Pod>::default_namespaced(client.clone());
    let sandbox_api = Api::<BatchSandbox>::default_namespaced(client);
    let mut ledger = Ledger::new();
    for sandbox in sandbox_api.list(&Default::default()).await? {
        ledger.extend(granted(&sandbox).into_iter().map(|pod| (pod, sandbox.name_any())));
    }
    let ((pods, pod_writer), (sandboxes, sandbox_writer)) =
        (reflector::store(), reflector::store());
    let mut changes = stream::select(
        watcher(pod_api.clone(), Default::default())
            .default_backoff()
            .reflect(pod_writer)
            .map(drop)
            .boxed(),
        watcher(sandbox_api.clone(), Default::default())
            .default_backoff()
            .reflect(sandbox_writer)
            .map(drop)
            .boxed(),
    );
    loop {
        let _ = tokio::time::timeout(Duration::from_secs(5), changes.next()).await;
        let mut ready = Vec::new();
        for name in ["pool-1", "pool-2"] {
            match pods.find(|pod: &Pod| pod.name_any() == name) {
                Some(pod) => ready.extend(podsim_kube::pod::is_ready(&pod).then_some(name)),
                // The next pass sees whether it worked.
                None => drop(pod_api.create(&PostParams::default(), &pod(name)).await),
            }
        }
        let mut waiting = sandboxes.state();
        waiting.sort_by_key(|sandbox| sandbox.name_any());
        for sandbox in waiting {
            serve(&sandbox_api, &sandbox, &ready, &mut ledger).await;
        }
    }
}

fn pod(name: &str) -> Pod {
    let spec = json!({"containers": [{"name": "main", "image": "shell:1"}]});
    serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap()
}

async fn serve(
    api: &Api<BatchSandbox>,
    sandbox: &BatchSandbox,
    ready: &[&str],
    ledger: &mut Ledger,
) {
    let (name, old) = (sandbox.name_any(), granted(sandbox));
    let free = ready.iter().filter(|pod| !ledger.contains_key(**pod)).map(ToString::to_string);
    let need = sandbox.spec.replicas.saturating_sub(old.len());
    let new: Vec<_> = old.iter().cloned().chain(free.take(need)).collect();
    if new == old {
        return;
    }
    let annotations = json!({GRANTED: json!({"pods": new}).to_string()});
    let patch = json!({"metadata": {"finalizers": [FINALIZER], "annotations": annotations}});
    let patched = api.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await;
    let pods = if patched.is_ok() { new } else { old };
    ledger.retain(|_, holder| *holder != name);
    ledger.extend(pods.into_iter().map(|pod| (pod, name.clone())));
}

fn check(cluster: &Cluster) {
    cluster.always(CHECK, |state| {
        let sandboxes = state.list::<BatchSandbox>();
        let mut held: Vec<_> = sandboxes.iter().flat_map(|sandbox| granted(sandbox)).collect();
        held.sort();
        held.windows(2).all(|pair| pair[0] != pair[1])
    });
}

fn with_the_ledger(cluster: &Cluster) {
    cluster.controller("recycle", run);
    check(cluster);
}

#[test]
fn exploration_catches_the_ledger_lending_a_pod_twice() {
    let failure = Sim::new().seeds(2_000).try_run_scenario(STORY, with_the_ledger).unwrap_err();
    println!("{}\n{failure}", failure.summary());
    assert_eq!(*failure.kind(), FailureKind::Check(CHECK.into()));
    assert!((1..=2).contains(&failure.faults().len()));
}

#[test]
fn the_shrunk_scenario_still_catches_it() {
    let failure = Sim::new().try_run_scenario(SHRUNK, with_the_ledger).unwrap_err();
    assert_eq!(*failure.kind(), FailureKind::Check(CHECK.into()), "{failure}");
}

#[test]
fn claims_come_through_the_same_exploration() {
    Sim::new().seeds(20).run_scenario(STORY, check);
}
