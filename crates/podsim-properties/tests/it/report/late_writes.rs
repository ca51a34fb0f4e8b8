//! A write lands long after the watcher has sent it.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use podsim::{Cluster, Fault, Sim, Verb};
use podsim_report::{Memory, Settings, Watcher};

const LATE: Duration = Duration::from_secs(20);

/// Its lease is returned after 5 s without a node.
const POD: &str = "
apiVersion: v1
kind: Pod
metadata: {name: render, labels: {armada_job_id: j, armada_job_run_id: r}}
spec: {nodeSelector: {gpu: 'true'}, containers: [{name: main, image: render}]}
";

async fn start(cluster: &Cluster) -> podsim::Result<Memory> {
    let settings: Settings = "pendingChecks: {deadlineForNodeAssignment: 5s}".parse().unwrap();
    let (sink, outer) = (Memory::default(), cluster.clone());
    let shared = sink.clone();
    cluster.controller("report", move |client| {
        let (watcher, clock) =
            (Watcher::new(client, shared.clone(), settings.clone()), outer.clone());
        watcher.clock(move || podsim_sim::EPOCH + clock.elapsed()).run()
    });
    cluster.apply_yaml(POD).await?;
    Ok(sink)
}

fn ids(sink: &Memory) -> Vec<String> {
    sink.events().into_iter().map(|event| event.id).collect()
}

fn outbox(cluster: &Cluster) -> Vec<String> {
    let all = cluster.read(|state| state.list::<ConfigMap>());
    all.iter().filter_map(|it| it.data.as_ref()?.get("journal").cloned()).collect()
}

#[test]
fn a_late_create_of_a_record_repeats_nothing() {
    for fault in [Fault::late_write(LATE), Fault::late_write_after_a_crash(LATE)] {
        Sim::new().faults(fault.verb(Verb::Create).kind("configmap").nth(1)).run(async |cluster| {
            let sink = start(&cluster).await?;
            cluster.wait(Duration::from_mins(2)).await;
            assert_eq!(ids(&sink), ["r/assigned", "r/outcome"]);
            assert_eq!(outbox(&cluster), [""; 0]);
            Ok(())
        });
    }
}

#[test]
fn a_late_update_of_a_record_brings_back_no_event() {
    let fault = Fault::late_write(LATE).verb(Verb::Update).kind("configmap").nth(1);
    Sim::new().faults(fault).run(async |cluster| {
        let sink = start(&cluster).await?;
        sink.set_down(true);
        cluster.wait(Duration::from_secs(10)).await;
        sink.set_down(false);
        for _ in 0..120 {
            let is_delivered = ids(&sink).len() == 2;
            cluster.wait(Duration::from_secs(1)).await;
            assert!(!is_delivered || outbox(&cluster).iter().all(|it| !it.contains("r/outcome")));
        }
        assert_eq!(ids(&sink), ["r/assigned", "r/outcome"]);
        Ok(())
    });
}

#[test]
fn a_late_delete_spares_a_pod_that_has_started() {
    let fault = Fault::latency(LATE).verb(Verb::Delete).kind("pod").nth(1);
    Sim::new().faults(fault).run(async |cluster| {
        let sink = start(&cluster).await?;
        cluster
            .steps("[{wait: 10s}, {addNode: {name: big, labels: {gpu: 'true'}}}, {wait: 1m}]")
            .await?;
        assert_eq!(ids(&sink), ["r/assigned", "r/running"]);
        assert!(cluster.read(|state| state.get::<Pod>("render").is_some()));
        Ok(())
    });
}
