//! What a controller sees of each fault.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{Node, Pod, Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use podsim::{CrashPoint, FailureKind, Fault, Faults, PodDeath, Sim, State, Verb};
use serde_json::json;
use tokio::time::Instant;

use crate::support::*;

/// What a controller notes as it creates `a` and `b`, with milliseconds; and the Secrets at the end.
fn creating(faults: impl Into<Faults>) -> (Vec<String>, Vec<String>) {
    let (notes, created) = (Notes::default(), Notes::default());
    let shared = (notes.clone(), created.clone());
    Sim::new().faults(faults).run(move |cluster| {
        let (notes, created) = shared.clone();
        async move {
            let start = Instant::now();
            cluster.controller("maker", move |client| {
                let notes = notes.clone();
                async move {
                    for name in ["a", "b"] {
                        let answer = match create_secret(&client, name).await {
                            Ok(()) => "ok".to_owned(),
                            Err(kube::Error::Api(status)) => status.reason,
                            Err(_) => "broken".to_owned(),
                        };
                        notes.add(format!("{} {name} {answer}", start.elapsed().as_millis()));
                    }
                }
            });
            cluster.settle().await?;
            cluster.read(secrets).into_iter().for_each(|name| created.add(name));
            Ok(())
        }
    });
    (notes.lines(), created.lines())
}

#[test]
fn an_error_strikes_only_where_it_is_aimed_and_writes_nothing() {
    let (notes, secrets) = creating(Fault::error(500).verb(Verb::Create).kind("secrets").nth(2));
    assert_eq!(notes, ["1 a ok", "2 b InternalError"]);
    assert_eq!(secrets, ["a"]);
    assert_eq!(creating(Fault::error(409).name("a")).0, ["1 a Conflict", "2 b ok"]);
    let later = Fault::error(500).during(Duration::from_millis(2)..);
    assert_eq!(creating(later).0, ["1 a ok", "2 b InternalError"]);
}

#[test]
fn the_client_retries_when_the_server_says() {
    assert_eq!(creating(Fault::error(429).nth(1)).0, ["1002 a ok", "1003 b ok"]);
}

#[test]
fn latency_delays_a_request() {
    assert_eq!(creating(Fault::latency(SECOND * 5)).0, ["5001 a ok", "10002 b ok"]);
}

#[test]
fn a_lost_answer_leaves_the_write() {
    let (notes, secrets) = creating(Fault::lost_answer().nth(1));
    assert_eq!(notes, ["1 a broken", "2 b ok"]);
    assert_eq!(secrets, ["a", "b"]);
    assert!(creating(Fault::timed_out_answer().nth(1)).0[0].ends_with("a AlreadyExists"));
}

#[test]
fn a_crash_comes_before_or_after_the_write_and_ends_in_a_restart() {
    let crash = |point| creating(Fault::crash(point, SECOND * 30).nth(1)).0;
    assert_eq!(crash(CrashPoint::Before), ["30002 a ok", "30003 b ok"]);
    assert_eq!(crash(CrashPoint::After), ["30002 a AlreadyExists", "30003 b ok"]);
}

#[test]
fn a_second_instance_runs_beside_the_first() {
    let mut notes = creating(Fault::second_instance(SECOND).nth(1)).0;
    notes.sort();
    assert_eq!(notes, ["1 a ok", "2 a AlreadyExists", "2 b ok", "3 b AlreadyExists"]);
}

#[test]
fn a_scripted_fault_that_never_strikes_fails_the_run() {
    let sim = Sim::new().faults(Fault::error(500).verb(Verb::Create).nth(3));
    let failure = sim.try_run(async |cluster| {
        cluster.controller("careful", careful);
        cluster.apply(&order("tea")).await
    });
    let failure = failure.unwrap_err();
    assert_eq!(*failure.kind(), FailureKind::UnstruckFault);
    assert_mentions(
        failure,
        &["{error: 500, verb: create, nth: 3} never struck: it matched 2 times"],
    );
}

/// Notes each event of one watch on the Secrets, with the second at which it arrives.
async fn watch_secrets(client: Client, notes: Notes) -> kube::Result<()> {
    let (secrets, start) = (Api::<Secret>::default_namespaced(client), Instant::now());
    let mut events = secrets.watch(&WatchParams::default().timeout(50), "").await?.boxed();
    let note = |what: String| notes.add(format!("{} {what}", start.elapsed().as_secs()));
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Added(secret) => note(secret.name_any()),
            WatchEvent::Error(status) => note(status.code.to_string()),
            _ => {}
        }
    }
    note("end".into());
    Ok(())
}

/// What a watch shows of Secrets that are made after 1, 2 and 3 seconds.
fn watching(faults: impl Into<Faults>, held: bool) -> Vec<String> {
    let notes = Notes::default();
    let shared = notes.clone();
    Sim::new().faults(faults).run(move |cluster| {
        let notes = shared.clone();
        async move {
            cluster.controller("watcher", move |client| watch_secrets(client, notes.clone()));
            cluster.hold("watcher", if held { "secret" } else { "pod" })?;
            for name in ["a", "b", "c"] {
                cluster.wait(SECOND).await;
                cluster.apply(&secret(name)).await?;
            }
            cluster.wait(SECOND * 4).await;
            cluster.release("watcher", "secret")?;
            cluster.settle().await
        }
    });
    notes.lines()
}

#[test]
fn events_wait_but_keep_their_order() {
    assert_eq!(watching(Faults::none(), false), ["1 a", "2 b", "3 c", "50 end"]);
    assert_eq!(watching(Faults::none(), true), ["7 a", "7 b", "7 c", "50 end"]);
    let lag = Fault::lag(SECOND * 10);
    assert_eq!(watching(lag.clone(), false), ["11 a", "12 b", "13 c", "50 end"]);
    assert_eq!(watching(lag.nth(2), false), ["1 a", "12 b", "12 c", "50 end"]);
}

#[test]
fn a_watch_closes_or_expires() {
    assert_eq!(watching(Fault::close_watch().nth(2), false), ["1 a", "2 b", "2 end"]);
    assert_eq!(watching(Fault::expire_watch(SECOND * 5).nth(2), false), ["1 a", "7 410", "7 end"]);
}

#[test]
fn only_a_read_that_allows_it_is_stale() {
    for fault in [Fault::stale_read(SECOND * 15), Fault::stale_read_missing(1)] {
        Sim::new().faults(fault).run(async |cluster| {
            for name in ["old", "new"] {
                cluster.apply(&secret(name)).await?;
                cluster.wait(SECOND * 10).await;
            }
            cluster.controller("reader", async |client| -> kube::Result<()> {
                let secrets = Api::<Secret>::default_namespaced(client.clone());
                let latest = secrets.list(&ListParams::default()).await?.items.len();
                let any = secrets.list(&ListParams::default().match_any()).await?.items.len();
                create_secret(&client, &format!("saw-{latest}-and-{any}")).await
            });
            cluster.settle().await?;
            assert_eq!(cluster.read(secrets), ["new", "old", "saw-2-and-1"]);
            Ok(())
        });
    }
}

fn with_a_pod(fault: Fault, outcome: fn(&State) -> Option<bool>) {
    Sim::new().faults(fault.nth(1)).run(move |cluster| async move {
        let spec = json!({"containers": [{"name": "main", "image": "web:1"}]});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec});
        cluster.apply(&pod).await?;
        cluster.until("the fault shows", move |state| outcome(state) == Some(true)).await?;
        assert!(cluster.elapsed() > SECOND * 10);
        Ok(())
    });
}

#[test]
fn pods_and_nodes_die() {
    let after = SECOND * 10;
    with_a_pod(Fault::kill_pod(PodDeath::Force, after), |state| {
        Some(state.get::<Pod>("web").is_none())
    });
    with_a_pod(Fault::kill_pod(PodDeath::Delete, after), |state| {
        Some(state.get::<Pod>("web")?.status.as_ref()?.phase.as_ref()? == "Succeeded")
    });
    with_a_pod(Fault::kill_pod(PodDeath::Process, after), |state| {
        Some(
            state.get::<Pod>("web")?.status.as_ref()?.container_statuses.as_ref()?[0].restart_count
                == 1,
        )
    });
    with_a_pod(Fault::kill_node(SECOND * 120, after), |state| {
        let node = state.get::<Node>("node-1")?;
        Some(
            node.spec
                .as_ref()?
                .taints
                .as_ref()?
                .iter()
                .any(|taint| taint.key.ends_with("unreachable")),
        )
    });
}
