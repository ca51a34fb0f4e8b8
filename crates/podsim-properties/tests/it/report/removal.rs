//! A watcher is removed for good, as the manual says.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use podsim::{Cluster, Controller, Fault, Sim, Verb};
use podsim_report::{Memory, RBAC, ReleaseError, Settings, Watcher, release};
use serde_json::json;

const OURS: &str = "report.podsim/outcome";
const FOREIGN: &str = "example.com/audit";

/// Leaves these pods held by a watcher that has stopped. The first has a second finalizer.
async fn abandon(cluster: &Cluster, names: &[&str]) -> podsim::Result {
    cluster.apply_yaml(RBAC).await?;
    for (index, name) in names.iter().enumerate() {
        let finalizers = Vec::from_iter((index == 0).then_some(FOREIGN));
        let metadata =
            json!({"name": name, "labels": {"armada_job_id": name}, "finalizers": finalizers});
        let spec = json!({"containers": [{"name": "main", "image": "render:1"}]});
        cluster
            .apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
            .await?;
    }
    let watcher = Watcher::new(cluster.client(), Memory::default(), Settings::default());
    watcher.run_until(cluster.wait(Duration::from_secs(10)), Duration::from_secs(10)).await;
    Ok(())
}

/// Each pod, with its finalizers.
fn pods(cluster: &Cluster) -> serde_json::Value {
    cluster.read(|state| {
        state.list::<Pod>().iter().map(|it| (it.name_any(), json!(it.finalizers()))).collect()
    })
}

/// Starts a release as the watcher's service account, and returns its result.
async fn release_as_watcher(cluster: &Cluster) -> Result<usize, ReleaseError> {
    let (done, result) = std::sync::mpsc::channel();
    let command = Controller::new("release", move |client| {
        let done = done.clone();
        async move { done.send(release(client, &Settings::default()).await).unwrap() }
    });
    cluster.start(command.service_account("report-system", "report"));
    cluster.wait(Duration::from_secs(10)).await;
    result.try_recv().unwrap()
}

#[test]
fn a_release_frees_every_pod_and_takes_nothing_else() {
    Sim::new().run(async |cluster| {
        abandon(&cluster, &["audited", "deleted", "unlabelled"]).await?;
        let steps = "
- delete: pod/deleted
- label: {object: pod/unlabelled, remove: [armada_job_id]}
- wait: 1m";
        cluster.steps(steps).await?;
        let held = json!({"audited": [FOREIGN, OURS], "deleted": [OURS], "unlabelled": [OURS]});
        assert_eq!(pods(&cluster), held);

        assert_eq!(release_as_watcher(&cluster).await?, 3);
        assert_eq!(pods(&cluster), json!({"audited": [FOREIGN], "unlabelled": []}));
        assert_eq!(release(cluster.client(), &Settings::default()).await?, 0);
        Ok(())
    });
}

#[test]
fn a_release_names_the_pod_that_it_cannot_free_and_frees_the_others() {
    let refusal = Fault::error(403).verb(Verb::Patch).name("a");
    Sim::new().faults(refusal).run(async |cluster| {
        abandon(&cluster, &["a", "b"]).await?;
        let error = release_as_watcher(&cluster).await.unwrap_err();
        assert!(matches!(&error, ReleaseError::Pod { pod, .. } if pod == "default/a"), "{error}");
        assert_eq!(pods(&cluster), json!({"a": [FOREIGN, OURS], "b": []}));
        Ok(())
    });
}

#[test]
fn the_manuals_patch_frees_one_pod() {
    Sim::new().run(async |cluster| {
        abandon(&cluster, &["a"]).await?;
        let manual = include_str!("../../../../../docs/report.md");
        let command = manual.lines().find(|line| line.starts_with("kubectl patch pod")).unwrap();
        let patch = command.split('\'').nth(1).unwrap();
        cluster.steps(&format!("- patch: {{object: pod/a, with: {patch}}}")).await?;
        assert_eq!(pods(&cluster), json!({"a": [FOREIGN]}));
        Ok(())
    });
}
