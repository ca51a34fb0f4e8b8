//! One watcher stops, and another takes over: after a shutdown, or after an upgrade.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use podsim::{Cluster, Sim};
use podsim_report::{Memory, Settings, Watcher};
use serde_json::json;

fn pod() -> serde_json::Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "render", "labels": {"armada_job_id": "j", "armada_job_run_id": "r"}},
        "spec": {"nodeSelector": {"gpu": "true"}, "containers": [{"name": "main", "image": "render:1"}]},
    })
}

fn watcher(cluster: &Cluster, sink: &Memory) -> Watcher {
    let clock = cluster.clone();
    let settings: Settings = "pendingChecks: {enabled: true}".parse().unwrap();
    let watcher = Watcher::new(cluster.client(), sink.clone(), settings);
    watcher.clock(move || podsim_sim::EPOCH + clock.elapsed())
}

async fn run_for(seconds: u64, cluster: &Cluster, sink: &Memory) {
    let stop = cluster.wait(Duration::from_secs(seconds));
    watcher(cluster, sink).run_until(stop, Duration::from_secs(10)).await;
}

fn ids(sink: &Memory) -> Vec<String> {
    sink.events().into_iter().map(|event| event.id).collect()
}

#[test]
fn a_shutdown_sends_and_marks_what_was_waiting_for_its_batch() {
    Sim::new().run(async |cluster| {
        let sink = Memory::default();
        cluster.apply(&pod()).await?;
        run_for(1, &cluster, &sink).await;
        assert_eq!((ids(&sink), cluster.elapsed().as_secs()), (vec!["r/assigned".into()], 1));
        run_for(30, &cluster, &sink).await;
        assert_eq!(ids(&sink), ["r/assigned"]);
        Ok(())
    });
}

#[test]
fn a_shutdown_with_the_sink_down_ends_in_time_and_loses_nothing() {
    Sim::new().run(async |cluster| {
        let sink = Memory::default();
        sink.set_down(true);
        cluster.apply(&pod()).await?;
        run_for(1, &cluster, &sink).await;
        assert_eq!(cluster.elapsed().as_secs(), 11);
        sink.set_down(false);
        run_for(30, &cluster, &sink).await;
        assert_eq!(ids(&sink), ["r/assigned"]);
        Ok(())
    });
}

/// These texts are in users' clusters. They must never be changed to make the test pass.
#[test]
fn what_the_first_release_wrote_is_taken_up() {
    let lease = |run: &str| {
        format!(
            r#"{{"id":"{run}/outcome","type":"leaseReturned","sequence":4,"time":"2025-01-01T00:00:00Z",
            "run":"{run}","failure":{{"message":"no node","cause":"AppError","runAttempted":false}}}}"#
        )
    };
    Sim::new().run(move |cluster| async move {
        cluster.apply(&pod()).await?;
        let uid = cluster.api::<Pod>().get("render").await?.uid().unwrap();
        let mut judged = pod();
        judged["metadata"]["finalizers"] = json!(["report.podsim/outcome"]);
        judged["metadata"]["annotations"] = json!({
            "report.podsim/assigned": "r",
            "report.podsim/journal": format!(
                r#"{{"plan":{{"deleteThenReport":{{}}}},"pending":[{}],"uid":"{uid}"}}"#,
                lease("r")
            ),
        });
        cluster.apply(&judged).await?;
        let journal = format!(r#"{{"plan":"leave","pending":[{}],"uid":"u"}}"#, lease("gone"));
        let metadata = json!({
            "name": "report.podsim.u",
            "labels": {"report.podsim/outbox": "default"},
            "annotations": {"report.podsim/pod": "render"},
        });
        let record = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"journal": journal}});
        cluster.apply(&record).await?;

        let sink = Memory::default();
        run_for(30, &cluster, &sink).await;
        let mut events = sink.events();
        events.sort_by(|one, other| one.id.cmp(&other.id));
        assert_eq!(events, ["gone", "r"].map(|run| serde_json::from_str(&lease(run)).unwrap()));
        Ok(())
    });
}

#[test]
fn a_pod_with_little_room_for_annotations_is_reported_without_its_payload() {
    Sim::new().run(async |cluster| {
        let mut crowded = pod();
        crowded["metadata"]["annotations"] = json!({"notes": "x".repeat((256 << 10) - 800)});
        cluster.apply(&crowded).await?;
        let sink = Memory::default();
        run_for(330, &cluster, &sink).await;
        assert_eq!(ids(&sink), ["r/assigned", "r/outcome"]);
        assert_eq!(sink.events()[1].debug, None);
        Ok(())
    });
}
