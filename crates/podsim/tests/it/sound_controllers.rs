//! Correct controllers that a fault or a built-in check could wrongly fail, beside their flawed twins.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use k8s_openapi::api::{
    apps::v1::Deployment,
    coordination::v1::Lease,
    core::v1::{ConfigMap, Pod, Secret},
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use podsim::{Failure, FailureKind, Fault, FaultKind, Faults, PodDeath, Sim, Summary, Verb, Write};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::*;

const MINUTE: Duration = Duration::from_mins(1);

fn maps(client: &Client) -> Api<ConfigMap> {
    Api::default_namespaced(client.clone())
}

async fn merge(client: &Client, name: &str, patch: Value) -> kube::Result<ConfigMap> {
    maps(client).patch(name, &PatchParams::default(), &Patch::Merge(patch)).await
}

fn is_conflict<T>(result: &kube::Result<T>) -> bool {
    matches!(result, Err(kube::Error::Api(status)) if status.code == 409)
}

#[expect(clippy::disallowed_methods, reason = "the code under test reads the clock so")]
fn unix_time() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap()
}

/// How many conflicts `write` meets in twenty seeds. After each, the object must have moved on.
fn conflicts<F>(write: impl Fn(Client, String) -> F + Copy + Send + Sync + 'static) -> usize
where
    F: Future<Output = kube::Result<()>> + Send + 'static,
{
    let notes = Notes::default();
    let seen = notes.clone();
    Sim::new().faults(Faults::only([FaultKind::Error])).seeds(20).run(move |cluster| {
        let notes = seen.clone();
        async move {
            cluster.apply(&order("work")).await?;
            let test = cluster.client();
            cluster.controller("writer", move |client| {
                let (notes, test) = (notes.clone(), test.clone());
                async move {
                    for _ in 0..10 {
                        let before = maps(&test).get("work").await?;
                        let version = before.resource_version().unwrap();
                        if is_conflict(&write(client.clone(), version).await) {
                            let after = maps(&test).get("work").await?;
                            assert_ne!(after.resource_version(), before.resource_version());
                            assert_eq!(after.annotations(), before.annotations());
                            notes.add("conflict");
                        }
                    }
                    kube::Result::<()>::Ok(())
                }
            });
            Ok(())
        }
    });
    notes.lines().len()
}

async fn raw_patch(client: Client, media: &str, body: String) -> kube::Result<()> {
    let request =
        http::Request::patch("/api/v1/namespaces/default/configmaps/work?fieldManager=me")
            .header("content-type", format!("application/{media}"));
    client.request_text(request.body(body.into_bytes()).unwrap()).await.map(drop)
}

#[test]
fn a_conflict_follows_a_real_write_for_each_form_of_precondition() {
    let merged = conflicts(async |client, version| {
        merge(&client, "work", json!({"metadata": {"resourceVersion": version}})).await.map(drop)
    });
    let by_operation = conflicts(async |client, version| {
        let replace =
            json!([{"op": "replace", "path": "/metadata/resourceVersion", "value": version}]);
        raw_patch(client, "json-patch+json", replace.to_string()).await
    });
    let applied = conflicts(async |client, version| {
        let yaml = format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: work, resourceVersion: '{version}'}}}}"
        );
        raw_patch(client, "apply-patch+yaml", yaml).await
    });
    let deleted = conflicts(async |client, version| {
        let preconditions = Preconditions { resource_version: Some(version), uid: None };
        let params = DeleteParams::default().dry_run().preconditions(preconditions);
        maps(&client).delete("work", &params).await.map(drop)
    });
    assert!(![merged, by_operation, applied, deleted].contains(&0));
}

#[test]
fn a_request_without_a_precondition_meets_no_conflict() {
    let in_data = conflicts(async |client, version| {
        merge(&client, "work", json!({"data": {"resourceVersion": version}})).await.map(drop)
    });
    let empty = conflicts(async |client, _| {
        merge(&client, "work", json!({"metadata": {"resourceVersion": null}})).await.map(drop)
    });
    assert_eq!((in_data, empty), (0, 0));
}

/// It drops a conflict, since the write that caused it brings another reconcile.
async fn waits_out_conflicts(client: Client) {
    reconcile_orders(client, async |order, client| {
        let metadata = json!({"resourceVersion": order.resource_version()});
        let result = merge(
            &client,
            &order.name_any(),
            json!({"metadata": metadata, "data": {"done": "yes"}}),
        )
        .await;
        if is_conflict(&result) { Ok(()) } else { result.map(drop) }
    })
    .await;
}

#[test]
fn a_controller_may_wait_for_the_event_that_follows_a_conflict() {
    let standing = Fault::error(409).verb(Verb::Patch).during(..SECOND * 20);
    for faults in [Faults::only([FaultKind::Error]), standing.into()] {
        Sim::new().faults(faults).seeds(20).run(async |cluster| {
            cluster.ends_as_without_faults();
            cluster.controller("patient", waits_out_conflicts);
            cluster.apply(&order("tea")).await?;
            cluster
                .until("it is done", |state| state.get::<ConfigMap>("tea").unwrap().data.is_some())
                .await
        });
    }
}

#[test]
fn a_drawn_conflict_is_saved_as_one_that_needs_a_precondition() {
    let failure = Sim::new().faults(Faults::only([FaultKind::Error])).try_run(async |cluster| {
        cluster.every_write("nobody else writes", |write: &Write<ConfigMap>, _| {
            write.after.as_ref().is_none_or(|after| after.annotations().is_empty())
        });
        cluster.controller("patient", waits_out_conflicts);
        cluster.apply(&order("tea")).await
    });
    let fault = "{error: 409, controller: patient, verb: patch, kind: configmap, name: tea, precondition: true, nth: 1}";
    assert_eq!(failure.unwrap_err().faults()[0].to_string(), fault);
}

/// Draws a password once, and names a ConfigMap and a pod template after it. A `forgetful` one
/// gives the Deployment its second replica only in the life in which it made the Secret.
async fn with_a_password(client: Client, is_forgetful: bool) -> podsim::Result {
    let secrets = Api::<Secret>::default_namespaced(client.clone());
    let found = secrets.get_opt("login").await?;
    let replicas = if is_forgetful && found.is_some() { 1 } else { 2 };
    let login = match found {
        Some(login) => login,
        None => {
            let password = format!(
                "{:016x}",
                std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)
            );
            let login = Secret {
                string_data: Some([("password".into(), password)].into()),
                ..secret("login")
            };
            secrets.create(&Default::default(), &login).await?
        }
    };
    let bytes = &login.data.as_ref().unwrap()["password"].0;
    let sum = format!(
        "{:x}",
        bytes.iter().fold(0_u32, |sum, byte| sum.wrapping_mul(31) ^ u32::from(*byte))
    );
    let notes = json!({"checksum": sum, "version": login.resource_version(), "at": unix_time().as_secs().to_string()});
    let labels = json!({"app": "db"});
    let pod = json!({"containers": [{"name": "main", "image": "db:1"}]});
    let template = json!({"metadata": {"labels": labels, "annotations": notes}, "spec": pod});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "db"}, "spec": spec});
    let params = PatchParams::apply("me");
    Api::<Deployment>::default_namespaced(client.clone())
        .patch("db", &params, &Patch::Apply(deployment))
        .await?;
    let name = format!("settings-{sum}");
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    maps(&client).patch(&name, &params, &Patch::Apply(settings)).await?;
    Ok(())
}

#[test]
fn what_is_left_to_chance_is_no_part_of_an_ending() {
    let ending = |is_forgetful| {
        let faults = Faults::only([FaultKind::Crash, FaultKind::Latency]);
        Sim::new().faults(faults).seeds(12).try_run(move |cluster| async move {
            cluster.ends_as_without_faults();
            cluster.controller("db", move |client| with_a_password(client, is_forgetful));
            Ok(())
        })
    };
    assert!(ending(false).unwrap().endings_compared() > 3);
    assert_mentions(
        ending(true).unwrap_err(),
        &["deployment/db .spec.replicas is 1; without faults, 2"],
    );
}

/// Patches a ConfigMap with `patch(turn)` after each `pause`, under a fault.
fn writing(pause: Duration, turns: u32, patch: fn(u32) -> Value) -> Result<Summary, Failure> {
    Sim::new().faults(Fault::latency(SECOND).nth(1)).try_run(move |cluster| async move {
        cluster.apply(&order("state")).await?;
        cluster.controller("writer", move |client| async move {
            for turn in 0..turns {
                merge(&client, "state", patch(turn)).await?;
                sleep(pause).await;
            }
            kube::Result::<()>::Ok(())
        });
        Ok(())
    })
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_heartbeat_is_no_unrest() {
    let heartbeat = |_| json!({"data": {"seen": unix_time().as_millis().to_string()}});
    writing(MINUTE * 5, u32::MAX, heartbeat).unwrap();
    writing(SECOND * 10, u32::MAX, heartbeat).unwrap();
    let woken_by_itself = writing(SECOND / 4, u32::MAX, heartbeat);
    assert_eq!(*woken_by_itself.unwrap_err().kind(), FailureKind::Unsettled);
    let flapping = writing(
        MINUTE * 5,
        u32::MAX,
        |turn| json!({"data": {"seen": unix_time().as_secs().to_string(), "ready": (turn % 2).to_string()}}),
    );
    assert_eq!(*flapping.unwrap_err().kind(), FailureKind::Unsettled);
}

#[test]
fn work_that_ends_late_is_no_unrest() {
    writing(MINUTE * 8, 4, |turn| json!({"data": {"turn": turn.to_string()}})).unwrap();
}

#[test]
fn a_slow_reconcile_is_no_deadlock() {
    let taking = |time| {
        Sim::new().try_run(move |cluster| async move {
            cluster.controller("slow", move |client| {
                reconcile_orders(client, move |_, _| async move {
                    sleep(time).await;
                    Ok(())
                })
            });
            cluster.apply(&order("tea")).await?;
            cluster.wait(MINUTE * 6).await;
            Ok(())
        })
    };
    taking(MINUTE * 20).unwrap();
    assert_eq!(*taking(MINUTE * 600).unwrap_err().kind(), FailureKind::Deadlock);
}

#[test]
fn steady_polling_through_a_long_test_is_no_loop() {
    let polling = |sim: Sim| {
        sim.try_run(async |cluster| {
            cluster.controller("poller", async |client| {
                while maps(&client).get_opt("nothing").await.is_ok() {
                    sleep(SECOND).await;
                }
            });
            cluster.wait(Duration::from_hours(15)).await;
            Ok(())
        })
    };
    assert!(polling(Sim::new()).unwrap().requests() > 50_000);
    assert_eq!(*polling(Sim::new().request_budget(5_000)).unwrap_err().kind(), FailureKind::Loop);
}

#[test]
fn one_request_for_each_of_many_objects_is_no_loop() {
    Sim::new().request_budget(2_500).run(async |cluster| {
        for number in 0..400 {
            cluster.apply(&order(&format!("order-{number}"))).await?;
        }
        cluster.controller("reader", |client| {
            reconcile_orders(client, async |_, client| {
                maps(&client).get_opt("shared").await.map(drop)
            })
        });
        cluster.wait(MINUTE).await;
        Ok(())
    });
}

#[test]
fn an_error_that_a_dying_pod_caused_restarts_the_controller() {
    let summary = Sim::new().faults(Fault::kill_pod(PodDeath::Force, SECOND).nth(1)).run(async |cluster| {
        cluster.controller("keeper", async |client| -> podsim::Result {
            let pods = Api::<Pod>::default_namespaced(client);
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
            pods.patch("web", &PatchParams::apply("me"), &Patch::Apply(pod)).await?;
            sleep(SECOND * 10).await;
            Ok(pods.get("web").await.map(drop)?)
        });
        cluster.settle().await?;
        assert!(cluster.read(|state| state.get::<Pod>("web").is_some()));
        Ok(())
    });
    assert_eq!(summary.struck(FaultKind::KillPod), 1);
}

#[test]
fn a_leader_that_steps_down_after_a_fault_starts_again() {
    Sim::new().faults(Fault::error(500).kind("lease").nth(1)).run(async |cluster| {
        cluster.controller("leader", async |client| {
            let lease = Lease { metadata: named("leader"), ..Lease::default() };
            match Api::default_namespaced(client.clone()).create(&Default::default(), &lease).await
            {
                Ok(_) => create_secret(&client, "led").await,
                Err(_) => Ok(()),
            }
        });
        cluster.until("it has led", |state| secrets(state) == ["led"]).await
    });
}

#[test]
fn a_crash_may_take_the_place_of_a_scripted_fault() {
    let sim = Sim::new().faults(Fault::error(500).verb(Verb::Create).nth(1)).crash_at_every_write();
    let summary = sim.run(async |cluster| {
        cluster.controller("careful", careful);
        cluster.apply(&order("tea")).await
    });
    assert!(summary.crash_points() >= 4);
    assert_eq!(summary.warnings().count(), 0);
}
