//! The descheduler with one of the original's flaws put back, by a layer on its client. Both the
//! properties and a plain exploration, which names no fault, have to find each.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{Request, Response};
use k8s_openapi::api::core::v1::Pod;
use kube::{Client, ResourceExt, client::Body};
use podsim::{Cluster, Failure, FailureKind, FaultKind, Faults, Sim, Summary};
use podsim_evict::{Descheduler, Policy};
use podsim_kube::Clock;
use serde_json::{Value, json};

use super::tap::status;
use super::{case::any_case, play::judge};
use crate::{coverage, support::seeded};

#[derive(Clone, Copy, Debug)]
pub enum Flaw {
    /// It sends no UID.
    EvictsByName,
    /// It takes an eviction that got no answer for one that did not happen.
    ForgetsLostAnswers,
}

impl Flaw {
    pub fn afflict(self, client: Client) -> Client {
        let denied = Arc::new(Mutex::new(None));
        let serve = move |request| self.serve(client.clone(), Arc::clone(&denied), request);
        Client::new(tower::service_fn(serve), "default")
    }

    /// `denied` has the UID of a pod that the next read is to show as staying.
    async fn serve(
        self,
        client: Client,
        denied: Arc<Mutex<Option<Value>>>,
        request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        if let Some(uid) = denied.lock().unwrap().take() {
            return Ok(Response::new(
                json!({"metadata": {"uid": uid}}).to_string().into_bytes().into(),
            ));
        }
        if !request.uri().path().ends_with("/eviction") {
            return client.send(request).await;
        }
        let (parts, body) = request.into_parts();
        let mut eviction: Value = serde_json::from_slice(&body.collect_bytes().await?).unwrap();
        let uid = &mut eviction["deleteOptions"]["preconditions"]["uid"];
        let uid = if matches!(self, Self::EvictsByName) { uid.take() } else { uid.clone() };
        let request = Request::from_parts(parts, eviction.to_string().into_bytes().into());
        match (self, client.send(request).await) {
            (Self::ForgetsLostAnswers, Err(error)) => {
                *denied.lock().unwrap() = Some(uid);
                status(403, &error.to_string())
            }
            (_, answer) => answer,
        }
    }
}

fn violation_by(flaw: Flaw) -> String {
    coverage::explore(seeded(1_000, 0), any_case(), |case, met| judge(case, Some(flaw), met))
        .unwrap_err()
}

#[test]
fn the_properties_catch_an_evictor_that_sends_no_uid() {
    let violation = violation_by(Flaw::EvictsByName);
    assert!(violation.starts_with("an eviction hit the successor"), "{violation}");
}

#[test]
fn the_properties_catch_an_evictor_that_does_not_count_lost_answers() {
    let violation = violation_by(Flaw::ForgetsLostAnswers);
    let first = violation.lines().next().unwrap();
    assert!(first.contains("passed its limit") || first.contains("count against"), "{violation}");
}

const POLICY: &str = "
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictTotal: 1
profiles:
- pluginConfig: [{name: PodLifeTime, args: {maxPodLifeTimeSeconds: 20}}]
  plugins: {deschedule: {enabled: [PodLifeTime]}}
";

const DATABASE: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}}
";

const ONLY_OLD: &str = "only old pods are evicted";
const ONE_A_CYCLE: &str = "one pod is evicted in a cycle";

/// The check tells cycles apart by a count, which two instances would share.
fn explore(flaw: Option<Flaw>, seeds: u64) -> Result<Summary, Failure> {
    let faults = Faults::all().without(FaultKind::SecondInstance);
    Sim::new()
        .faults(faults)
        .seeds(seeds)
        .never_settles()
        .try_run(move |cluster| story(cluster, flaw))
}

async fn story(cluster: Cluster, flaw: Option<Flaw>) -> podsim::Result {
    let cycles = Arc::new(Mutex::new(0));
    let begun = Arc::clone(&cycles);
    let clock = Clock::starting_at(podsim_sim::EPOCH);
    cluster.controller("evict", move |client| {
        let client = flaw.map_or(client.clone(), |flaw| flaw.afflict(client));
        run(
            Descheduler::new(client, POLICY.parse::<Policy>().unwrap()),
            clock.clone(),
            Arc::clone(&begun),
        )
    });
    let evicted =
        |write: &podsim::Write<Pod>| write.controller.as_ref().and(write.deleted().cloned());
    let mut victims = BTreeMap::new();
    cluster.every_write(ONLY_OLD, move |write, state| {
        let age = |pod: Pod| {
            (podsim_sim::EPOCH + state.elapsed())
                .duration_since(pod.creation_timestamp().unwrap().0)
        };
        evicted(write).is_none_or(|pod| age(pod).as_secs() > 20)
    });
    cluster.every_write(ONE_A_CYCLE, move |write, _| {
        let cycle = *cycles.lock().unwrap();
        evicted(write).is_none_or(|pod| *victims.entry(cycle).or_insert(pod.uid()) == pod.uid())
    });
    cluster.apply_yaml(DATABASE).await?;
    // Someone replaces a pod shortly after the first cycle.
    cluster.steps("[{wait: 30s}, {delete: pod/db-0, refused: maybe}, {wait: 30s}]").await?;
    Ok(())
}

async fn run(mut descheduler: Descheduler, clock: Clock, cycles: Arc<Mutex<u32>>) {
    loop {
        descheduler.pause(Duration::from_secs(27)).await;
        *cycles.lock().unwrap() += 1;
        drop(descheduler.cycle(clock.now()).await);
    }
}

#[test]
fn exploration_finds_both_flaws_and_nothing_without_them() {
    for (flaw, check) in [(Flaw::EvictsByName, ONLY_OLD), (Flaw::ForgetsLostAnswers, ONE_A_CYCLE)] {
        let failure = explore(Some(flaw), 2_000).unwrap_err();
        println!("{}\n{failure}", failure.summary());
        assert_eq!(*failure.kind(), FailureKind::Check(check.into()));
        assert!((1..=2).contains(&failure.faults().len()));
    }
    explore(None, 40).unwrap();
}
