//! A write lands long after the controller has sent it again and gone on.

use std::time::Duration;

use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::Api;
use podsim::{Cluster, Fault, Sim, Verb};
use podsim_loadtest::{LoadTest, MockBackend, Progress, Registry, Settings, Spec};

use super::library::{phase, start};

const LATE: Duration = Duration::from_mins(5);

fn late(verb: Verb, kind: &str, nth: u32) -> Sim {
    Sim::new().faults(Fault::late_write(LATE).verb(verb).kind(kind).nth(nth))
}

/// Finishes a test with JMeter's objects while its Job and its worker still run.
async fn finish_early(cluster: &Cluster) -> podsim::Result<MockBackend> {
    let (mock, like) =
        (MockBackend::new("Mock"), LoadTest::new("mine", Spec::new("JMeter", 1, "plan")));
    mock.want(Registry::new(Settings::default()).objects(&like)?);
    start(cluster, Registry::empty(Settings::default()).with(mock.clone())?).await?;
    launch(cluster).await?;
    mock.report(Progress::Finished);
    cluster.wait(Duration::from_mins(1)).await;
    assert_eq!(cluster.read(|state| phase(state, "mine")), "finished");
    Ok(mock)
}

async fn launch(cluster: &Cluster) -> podsim::Result {
    cluster.apply(&LoadTest::new("mine", Spec::new("Mock", 1, ""))).await?;
    cluster.until("it runs", |state| phase(state, "mine") == "running").await
}

/// The versions of the test, its Jobs and its pods stay as they are while the write lands.
async fn nothing_changes(cluster: &Cluster) -> podsim::Result {
    let versions = || {
        cluster.read(|state| {
            let mut all: Vec<_> =
                state.list::<LoadTest>().iter().map(|it| it.metadata.clone()).collect();
            all.extend(state.list::<Job>().iter().map(|it| it.metadata.clone()));
            all.extend(state.list::<Pod>().iter().map(|it| it.metadata.clone()));
            all.into_iter().map(|it| (it.name, it.resource_version)).collect::<Vec<_>>()
        })
    };
    assert!(cluster.elapsed() < LATE, "the write may have landed already");
    let before = versions();
    cluster.wait(LATE).await;
    assert_eq!(versions(), before);
    Ok(())
}

fn spares_its_own_test(sim: Sim) {
    sim.run(async |cluster| {
        finish_early(&cluster).await?;
        nothing_changes(&cluster).await
    });
}

fn spares_a_namesake(sim: Sim) {
    sim.run(async |cluster| {
        let mock = finish_early(&cluster).await?;
        Api::<LoadTest>::all(cluster.client()).delete("mine", &Default::default()).await?;
        mock.report(Progress::Running);
        launch(&cluster).await?;
        cluster.wait(Duration::from_mins(2)).await;
        nothing_changes(&cluster).await
    });
}

#[test]
fn a_late_status_takes_no_phase_back() {
    spares_its_own_test(late(Verb::Update, "loadtest", 1));
}

#[test]
fn a_late_release_starts_no_stopped_job() {
    spares_its_own_test(late(Verb::Patch, "job", 1));
}

#[test]
fn a_late_stop_spares_the_job_of_a_namesake() {
    spares_a_namesake(late(Verb::Patch, "job", 2));
}

#[test]
fn a_late_stop_spares_the_worker_of_a_namesake() {
    spares_a_namesake(late(Verb::Patch, "pod", 1));
}
